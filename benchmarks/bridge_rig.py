"""The MAVLink bridge between two simulated vehicles and a steady command, on a link that fails.

The tests fly the same rig with stand-in vehicles on a simulated clock.
"""

import math
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import Any

from narcp_ros.bridges.engagement import Phase, Rules
from narcp_ros.bridges.landing import OrderReport
from narcp_ros.bridges.mavlink.channel import Channel
from narcp_ros.bridges.mavlink.client import MavlinkClient, MavlinkOptions
from narcp_ros.bridges.mavlink.transport import Peer, Udp
from narcp_ros.bridges.rehearsal import FIELD, free_port
from narcp_ros.bridges.telemetry import SharedFrame
from narcp_ros.core.state import Command, State
from narcp_ros.support.errors import NarcpError
from narcp_ros.tools.fly.episode import draw_episode
from narcp_ros.tools.sitl.ground_station import GroundStation
from narcp_ros.tools.sitl.programs import program_of
from narcp_ros.tools.sitl.simulator import FirmwareSimulator

TICK_S = 0.02
COMMAND_S = 0.095
SPEED_MPS = 4.0
PATIENCE_S = 30.0


class Relay:
    """Carries datagrams between the vehicles, which send to `port`, and a bridge."""

    def __init__(self) -> None:
        self.uplink = self.downlink = True
        self.clock_shift_ms = 0  # of both vehicles
        self.bridge_port = free_port()
        self._vehicles = Udp(("127.0.0.1", 0), listen=True)
        self.port = self._vehicles.port
        self._ends: dict[Peer, Udp] = {}  # one for each vehicle, so the bridge can tell them apart

    def carry(self, now_s: float) -> None:
        for data, peer in self._vehicles.read(now_s):
            if peer not in self._ends:
                self._ends[peer] = Udp(("127.0.0.1", self.bridge_port), listen=False)
            if self.downlink:
                self._ends[peer].write(self._shifted(data) if self.clock_shift_ms else data, None)
        for peer, end in self._ends.items():
            for data, _ in end.read(now_s):
                if self.uplink:
                    self._vehicles.write(data, peer)

    def _shifted(self, data: bytes) -> bytes:
        tape = _Tape(data)
        channel = Channel(tape, Counter())
        for message, _ in channel.receive(0.0):
            if hasattr(message, "time_boot_ms"):
                message.time_boot_ms += self.clock_shift_ms
                channel.send(message, message.get_srcSystem(), message.get_srcComponent())
            else:
                tape.write(message.get_msgbuf(), None)
        return tape.written

    def close(self) -> None:
        for end in (self._vehicles, *self._ends.values()):
            end.close()


@dataclass
class _Tape:
    data: bytes
    written: bytes = b""
    is_stream = False

    def read(self, now_s: float) -> list[tuple[bytes, Peer]]:
        return [(self.data, None)]

    def write(self, data: bytes, peer: Peer) -> None:
        self.written += data


class Rig:
    """`tick` lets the vehicles and their ground station run for a moment, and returns the time."""

    def __init__(self, station: GroundStation, relay: Relay, tick: Callable[[], float]) -> None:
        self.station, self.relay, self._tick = station, relay, tick
        self.now_s = self._command_at_s = tick()
        self.command: Command | None = Command()  # None is a dead policy node
        self.order = OrderReport(0)  # what the policy node says with each command
        self.newest: dict[str, tuple[State, float]] = {}
        self.stamps: Counter[str] = Counter(all=0, not_later=0)
        self.client: Any = None
        self.start_bridge()

    def start_bridge(self, **options: Any) -> None:
        if self.client:
            self.client.close()
        self.newest.clear()
        chosen = MavlinkOptions(f"udpin:127.0.0.1:{self.relay.bridge_port}", **options)
        self.client = MavlinkClient(chosen, SharedFrame(FIELD), Rules(), self._publish)
        self.bridge, self.engagement = self.client.bridge, self.client.bridge.engagement

    @property
    def own(self) -> State:
        return self.station.own.truth()[0]

    @property
    def speed_mps(self) -> float:
        return math.hypot(*self.own.velocity[:2])

    @property
    def status(self) -> dict[str, str]:
        return {**self.bridge.status(self.now_s), **self.client.status()}

    def run(self, seconds: float, until: Callable[[], object] = lambda: False) -> float | None:
        """Returns how long it took for `until` to hold, or None if it never did."""
        started_s = self.now_s
        while self.now_s - started_s < seconds:
            self.now_s = self._tick()
            self.relay.carry(self.now_s)
            self.client.poll(self.now_s)
            if self.command and self.now_s - self._command_at_s >= COMMAND_S:
                self._command_at_s = self.now_s
                self.engagement.command(self.command, self.now_s, chosen=True)
                self.engagement.landing.hear(self.order, self.now_s)
            self.bridge.step(self.now_s)
            self.relay.carry(self.now_s)
            if until():
                return self.now_s - started_s
        return None

    def engage(self, speed_mps: float = SPEED_MPS) -> None:
        """Mend the link, and fly east or west, whichever leads home, at a steady speed."""
        self.relay.uplink = self.relay.downlink = True
        self.command = Command((-math.copysign(speed_mps, self.own.position[0]), 0.0, 0.0))

        def steady() -> bool:
            if self.status["phase"] == Phase.DISABLED.value and self.status["obstacle"] == "none":
                self.engagement.enable(self.now_s, change_mode=True)
            error_mps = abs(self.own.velocity[0] - self.command.velocity[0])
            return self.status["reason"] == "confirmed" and error_mps < 0.3

        if self.run(PATIENCE_S, steady) is None:
            raise RuntimeError(f"The bridge did not fly: {self.status}")
        self.run(1.0)

    def _publish(self, role: str, state: State, time_s: float) -> None:
        self.stamps["all"] += 1
        self.stamps["not_later"] += role in self.newest and time_s <= self.newest[role][1]
        self.newest[role] = state, time_s

    def close(self) -> None:
        self.client.close()


@contextmanager
def firmware_rig(sim: str) -> Iterator[Rig]:
    """Two vehicles of a SITL program, in the air and in real time."""
    if (program := program_of(sim)) is None:
        raise NarcpError(f"{sim!r} is no firmware; give ardupilot:PATH or px4:PATH.")
    with closing(Relay()) as relay, closing(FirmwareSimulator(program, relay.port)) as simulator:
        simulator.reset(draw_episode("circle", seed=0, standoff_m=30.0))

        def tick() -> float:
            time.sleep(TICK_S - time.monotonic() % TICK_S)
            simulator.poll()
            return time.monotonic()

        with closing(Rig(simulator.station, relay, tick)) as rig:
            yield rig
