"""The bridge's bytes, against frames built here from the MAVLink specification alone."""

import math
import os
import select
import socket
import struct
from collections import Counter
from contextlib import closing
from itertools import pairwise

import numpy as np
import pytest
from ros_support import wait_for

from narcp_ros.bridges.engagement import Rules
from narcp_ros.bridges.mavlink.channel import Channel
from narcp_ros.bridges.mavlink.client import MavlinkClient, MavlinkOptions
from narcp_ros.bridges.mavlink.transport import connect
from narcp_ros.bridges.rehearsal import free_port
from narcp_ros.bridges.telemetry import SharedFrame
from narcp_ros.bridges.vehicle_report import Cause
from narcp_ros.core.state import Command
from narcp_ros.support.errors import NarcpError

CRC_EXTRA = {
    0: 50,
    30: 39,
    33: 104,
    76: 152,
    84: 143,
    111: 34,
    132: 85,
    193: 71,
    230: 163,
    242: 104,
}
ARMED, QUADROTOR, ROVER, PX4, ARDUPILOT = 129, 2, 10, 12, 3


def crc(data):
    """CRC-16/MCRF4XX."""
    value = 0xFFFF
    for byte in data:
        value ^= byte
        for _ in range(8):
            value = value >> 1 ^ (0x8408 if value & 1 else 0)
    return value


def frame(message_id, payload, system=1, component=1, sequence=0, version=2):
    if version == 2:
        payload = payload.rstrip(b"\0") or b"\0"
        head = bytes([0xFD, len(payload), 0, 0, sequence, system, component])
        head += message_id.to_bytes(3, "little")
    else:
        head = bytes([0xFE, len(payload), sequence, system, component, message_id])
    checked = head[1:] + payload + bytes([CRC_EXTRA.get(message_id, 0)])
    return head + payload + struct.pack("<H", crc(checked))


def heartbeat(autopilot=PX4, mode=0, kind=QUADROTOR, **header):
    return frame(0, struct.pack("<I5B", mode, kind, autopilot, ARMED, 4, 3), **header)


def position(boot_ms, lat, lon, alt_mm, velocity_cm=(0, 0, 0), **header):
    return frame(
        33, struct.pack("<I4i3hH", boot_ms, lat, lon, alt_mm, 0, *velocity_cm, 0), **header
    )


def attitude(boot_ms, *angles_and_rates):
    return frame(30, struct.pack("<I6f", boot_ms, *angles_and_rates))


def home(lat, lon, alt_mm):
    return frame(242, struct.pack("<3i10f", lat, lon, alt_mm, *[0] * 10))


class Wire:
    """A bridge, and a plain socket in the autopilot's place."""

    def __init__(self):
        self.socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        self.socket.bind(("127.0.0.1", 0))
        self.published = []
        self.client = MavlinkClient(
            MavlinkOptions(f"udpout:127.0.0.1:{self.socket.getsockname()[1]}"),
            SharedFrame(),
            Rules(),
            lambda *report: self.published.append(report),
        )
        self.client.poll(0.0)
        self.greeting, self._bridge = self.socket.recvfrom(300)

    def tell(self, *frames, at_s=2.0):
        self.socket.sendto(b"".join(frames), self._bridge)
        self.client.poll(at_s)

    def heard(self):
        frames = []
        while select.select([self.socket], [], [], 0)[0]:
            frames.append(self.socket.recv(300))
        return frames


@pytest.fixture
def wire():
    wire = Wire()
    with wire.socket, closing(wire.client):
        yield wire


def assert_sent(frames, message_id, payload):
    expected = (frame(message_id, payload, 1, 191, sent[4]) for sent in frames)
    assert any(map(bytes.__eq__, frames, expected)), [sent.hex() for sent in frames]


def command_long(command, *parameters, system=1):
    padded = [*parameters, *[0] * 7][:7]
    return struct.pack("<7fH3B", *padded, command, system, 1, 0)


def test_the_checksum_here_has_the_standard_check_value():
    assert crc(b"123456789") == 0x6F91


def test_it_introduces_itself_as_an_onboard_computer(wire):
    assert wire.greeting == frame(0, bytes([0, 0, 0, 0, 18, 8, 0, 4, 3]), 1, 191)


def test_a_setpoint_with_a_yaw_rate_byte_for_byte(wire):
    wire.client.poll(0.5)
    wire.client.send_setpoint(Command((1.0, 2.0, 0.5), 0.25), None)
    payload = bytes.fromhex(
        "f4010000"  # 500 ms
        "00000000 00000000 00000000"  # position
        "00000040 0000803f 000000bf"  # north 2, east 1, down -0.5
        "00000000 00000000 00000000"  # acceleration
        "00000000 000080be"  # yaw, and yaw rate -0.25
        "c705 01 01 01"  # mask 1479, system, component, MAV_FRAME_LOCAL_NED
    )
    assert wire.heard() == [frame(84, payload, 1, 191, sequence=1)]


def test_a_setpoint_with_a_heading(wire):
    wire.client.send_setpoint(Command((1.0, 2.0, 0.5), 0.25), heading=0.0)  # east
    numbers = [0, 0, 0, 2, 1, -0.5, 0, 0, 0, math.pi / 2, 0]
    assert_sent(wire.heard(), 84, struct.pack("<I11fH3B", 0, *numbers, 0b100111000111, 1, 1, 1))


@pytest.mark.parametrize(
    ("autopilot", "mode", "parameters", "reported"),
    [
        (PX4, "OFFBOARD", (1, 6, 0), 393216),
        (PX4, "AUTO.LOITER", (1, 4, 3), 50593792),
        (ARDUPILOT, "GUIDED", (1, 4, 0), 4),
        (ARDUPILOT, "BRAKE", (1, 17, 0), 17),
    ],
)
def test_modes_are_asked_for_and_recognised(wire, autopilot, mode, parameters, reported):
    wire.tell(heartbeat(autopilot, reported))
    assert (wire.client.bridge.vehicle.mode, wire.client.bridge.vehicle.armed) == (mode, True)
    wire.client.request_mode(mode)
    assert_sent(wire.heard(), 76, command_long(176, *parameters))


def test_only_the_pursuers_downward_rangefinder_is_passed_on(wire):
    def distance(centimetres, orientation=25, quality=0, **header):
        fields = 0, 20, 4000, centimetres, 0, 0, orientation, 0, quality
        return frame(132, struct.pack("<I3H4B24xB", *fields), **header)

    heard = []
    wire.client.bridge.on_range = heard.append
    wire.tell(heartbeat(), distance(750), distance(300, orientation=0), distance(300, system=2))
    wire.tell(distance(750, quality=1), distance(0))
    assert [each.range_m for each in heard] == [7.5, math.inf, math.inf]
    assert heard[0].span_m == (0.2, 40)
    assert_sent(wire.heard(), 76, command_long(511, 132, 50000))


def test_a_nose_that_is_up_for_the_autopilot_has_a_negative_pitch_in_ros(wire):
    wire.tell(heartbeat(), home(1, 1, 0), attitude(9, 0.25, 0.5, 0, 0, 0, 0), position(9, 1, 1, 0))
    assert wire.client.bridge.tilts_rad["uav"] == (0.25, -0.5)


def test_telemetry_is_asked_of_both_vehicles(wire):
    wire.tell(heartbeat(), heartbeat(system=2, version=1))
    frames = wire.heard()
    for system in (1, 2):
        for message_id in (30, 33):
            assert_sent(frames, 76, command_long(511, message_id, 40000, system=system))
    assert_sent(frames, 76, command_long(512, 242))


@pytest.mark.parametrize(
    ("autopilot", "message_id", "layout"), [(ARDUPILOT, 193, "<20xH"), (PX4, 230, "<40xH")]
)
def test_a_target_is_believed_only_while_its_estimator_is(wire, autopilot, message_id, layout):
    wire.tell(heartbeat(autopilot, kind=ROVER, system=2), home(1, 1, 0))
    assert_sent(wire.heard(), 76, command_long(511, message_id, 200000, system=2))
    for second, flags in enumerate((0x33F, 0x0A7, 0x33F), start=3):
        health = frame(message_id, struct.pack(layout, flags), system=2)
        wire.tell(health, position(1000 * second, 1, 1, 0, system=2), at_s=second)
    assert [time_s for *_, time_s in wire.published] == [3, 5]


def test_a_position_is_read_in_its_units_and_axes(wire):
    # Banked 60 degrees and facing north: the heading turns at 0.2 sin 60 + 0.4 cos 60 rad/s.
    wire.tell(
        home(450000000, 100000000, 300000),
        attitude(5000, math.pi / 3, 0, 0, 0, 0.2, 0.4),
        position(5000, 450010000, 100010000, 325000, (100, -250, -50)),
    )
    [(role, state, time_s)] = wire.published
    assert (role, time_s) == ("uav", 2.0)
    np.testing.assert_allclose(state.position, (78.849, 111.138, 25.0), atol=0.003)
    np.testing.assert_allclose(state.velocity, (-2.5, 1.0, 0.5))
    assert (state.yaw, state.yaw_rate) == pytest.approx((math.pi / 2, -0.37321), abs=1e-5)


def test_states_without_a_fix_a_home_or_an_attitude_are_not_published(wire):
    level, good = attitude(10, *[0] * 6), position(10, 450000000, 100000000, 0)
    wire.tell(level, good)
    wire.tell(home(450000000, 100000000, 0), position(10, 0, 0, 0), position(10, 2**31 - 1, 0, 0))
    wire.tell(attitude(10, math.inf, 0, math.nan, 0, 0, 0), good)
    wire.tell(level, position(2000, 450000000, 100000000, 0))
    assert wire.published == []
    assert wire.client.bridge.counts["unusable_states"] == 5


def test_the_measured_latency_dates_a_slow_links_states(wire):
    answer = frame(111, struct.pack("<2q", 77, 1_800_000_000), system=2)
    wire.tell(home(1, 1, 0), answer, position(9000, 1, 1, 0, system=2))
    assert wire.published[0][::2] == ("target", pytest.approx(2.0 - 0.1))


def test_planes_and_gimbals_are_not_taken_for_the_copter(wire):
    wire.tell(heartbeat(component=154))
    assert wire.client.bridge.engagement.obstacle(2.0) is Cause.NO_LINK
    wire.tell(heartbeat(ARDUPILOT, mode=4, kind=1))  # 4 is Acro on a plane
    assert wire.client.bridge.engagement.obstacle(2.0) is Cause.UNSUPPORTED


class Pieces:
    is_stream = True

    def __init__(self, pieces):
        self._pieces = iter(pieces)

    def read(self, now_s):
        return ((piece, None) for piece in self._pieces)


@pytest.mark.parametrize("seed", range(5))
def test_frames_survive_noise_and_any_cutting_of_a_stream(seed):
    rng = np.random.default_rng(seed)
    noise = [rng.bytes(rng.integers(30)) + b"\xfd\x80\0" for _ in range(100)]
    frames = [heartbeat(mode=n, version=1 + n % 2) for n in range(100)]
    data = b"".join(map(bytes.__add__, noise, frames)) + bytes(300)
    cuts = [0, *sorted(rng.integers(len(data), size=200)), len(data)]
    channel = Channel(Pieces(data[a:b] for a, b in pairwise(cuts)), Counter())
    modes = [message.custom_mode for message, _ in channel.receive(0.0)]
    assert modes == list(range(100))


def test_another_dialects_messages_are_neither_garbage_nor_in_the_way():
    counts = Counter()
    channel = Channel(Pieces([heartbeat() + frame(60123, b"\xfe\xfd" * 9) + heartbeat()]), counts)
    assert [message.get_type() for message, _ in channel.receive(0.0)] == ["HEARTBEAT"] * 2
    assert counts["garbage_bytes"] == 0


def reader(channel):
    """Reads at a time that advances fast, so that no test waits for a reopening."""
    clock = iter(range(10**6))
    return lambda: [message.custom_mode for message, _ in channel.receive(next(clock))]


def test_tcp_connects_late_and_again():
    with socket.socket() as server:
        server.bind(("127.0.0.1", 0))
        with closing(connect(f"tcp:127.0.0.1:{server.getsockname()[1]}")) as transport:
            read = reader(Channel(transport, Counter()))
            wait_for(lambda: read() or transport.error, "a refusal")
            server.listen()
            for mode in (1, 2):
                wait_for(lambda: read() or select.select([server], [], [], 0)[0], "a connection")
                with server.accept()[0] as connection:
                    connection.send(heartbeat(mode=mode))
                    assert wait_for(read) == [mode]


def test_a_serial_port_is_opened_again_after_it_was_unplugged(tmp_path):
    device = tmp_path / "ttyUSB0"
    with closing(connect(f"{device}, 57600")) as transport:
        read = reader(Channel(transport, Counter()))
        for mode in (1, 2):
            wait_for(lambda: read() or transport.error, "an error")
            autopilot, port = os.openpty()
            device.symlink_to(os.ttyname(port))
            read()
            os.write(autopilot, heartbeat(mode=mode))
            assert wait_for(read) == [mode]
            transport.write(b"hello", None)
            assert os.read(autopilot, 9) == b"hello"
            device.unlink()
            os.close(autopilot)
            os.close(port)


@pytest.mark.parametrize(
    "text", ["", "14540", "udpin:127.0.0.1", "udp://:14540", "tcp:127.0.0.1:99999", "/dev/x,fast"]
)
def test_a_bad_connection_names_the_forms(text):
    with pytest.raises(NarcpError, match="udpin:HOST:PORT"):
        connect(text)


def test_a_port_in_use_is_refused_and_not_shared():
    address = f"udpin:127.0.0.1:{free_port()}"
    with closing(connect(address)), pytest.raises(NarcpError, match="no other program"):
        connect(address)
