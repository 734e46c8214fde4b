"""A ground station's link to one simulated vehicle. Nothing else in narcp_ros can arm."""

import math
from collections import Counter
from typing import Any

from narcp_ros.bridges.firmware import ARDUPILOT, AUTOPILOT_COMPONENT, DO_SET_MODE, Firmware
from narcp_ros.bridges.health import Estimate
from narcp_ros.bridges.mavlink import messages
from narcp_ros.bridges.mavlink.channel import Channel, mav
from narcp_ros.bridges.mavlink.transport import Peer, Udp
from narcp_ros.bridges.rehearsal import FIELD
from narcp_ros.bridges.telemetry import euler_yaw_rate
from narcp_ros.core import frames
from narcp_ros.core.geodesy import geodetic_to_enu
from narcp_ros.core.rotation import Quaternion, from_euler, tilt_of, yaw_of
from narcp_ros.core.state import Command, State, Vector
from narcp_ros.support.errors import NarcpError

GROUND_STATION = 255, 190  # system and component
TRUTH_HZ = 100  # neither message has a time, so the newest must be recent
CLOCK_HZ = 2
CHORES_S = 0.5
HOME_WITHIN_M = 3.0  # PX4 keeps its start in 32-bit floats


class GroundLink:
    """Listens on a loopback port that the system has just chosen, and only its vehicle is told.

    It arms a vehicle only once that has sent a simulator's true state, from the place where it
    was told to start. No real vehicle sends one.
    """

    def __init__(self, firmware: Firmware, system: int, home_m: Vector) -> None:
        self.firmware, self.system, self._home_m = firmware, system, home_m
        transport = Udp(("127.0.0.1", 0), listen=True)
        self.port, self._channel = transport.port, Channel(transport, Counter())
        self.is_ours = self.armed = False
        self.mode = self.last_words = ""
        self.heard_s = -math.inf
        self.clock_s = 0.0  # the vehicle's own
        self.estimate = Estimate(True, True)  # until it is asked for
        self.accepted: set[int] = set()  # commands
        self.parameters: dict[str, float] = {}
        self._truth: Any = None
        self._peer: Peer = None
        self._now_s, self._chores_at_s = 0.0, -math.inf

    def poll(self, now_s: float) -> None:
        self._now_s = now_s
        for message, peer in self._channel.receive(now_s):
            sender = message.get_srcSystem(), message.get_srcComponent()
            if sender == (self.system, AUTOPILOT_COMPONENT) and self._peer in (None, peer):
                self._peer, self.heard_s = peer, now_s
                self._read(message)
        if self._peer and now_s - self._chores_at_s >= CHORES_S:
            self._chores_at_s = now_s
            self.send(messages.heartbeat(mav.MAV_TYPE_GCS))
            if self._truth is None or not self.clock_s:
                truth = "SIM_STATE" if self.firmware is ARDUPILOT else "HIL_STATE_QUATERNION"
                for name, rate_hz in ((truth, TRUTH_HZ), ("ATTITUDE", CLOCK_HZ)):
                    message_id = getattr(mav, f"MAVLINK_MSG_ID_{name}")
                    self.command(mav.MAV_CMD_SET_MESSAGE_INTERVAL, message_id, 1e6 / rate_hz)

    def truth(self) -> tuple[State, float]:
        """The simulator's own state in the world, and the angle from level in radians."""
        truth = self._truth
        if truth.get_type() == "SIM_STATE":
            fix = truth.lat_int / 1e7, truth.lon_int / 1e7, truth.alt
            velocity = truth.vn, truth.ve, truth.vd
            rates = truth.ygyro, truth.zgyro
        else:
            fix = truth.lat / 1e7, truth.lon / 1e7, truth.alt / 1e3
            velocity = truth.vx / 100, truth.vy / 100, truth.vz / 100
            rates = truth.pitchspeed, truth.yawspeed
        roll, pitch = tilt_of(attitude := self.attitude)
        state = State(
            geodetic_to_enu(fix, FIELD),
            frames.ned_to_enu(velocity),
            yaw_of(attitude),
            float(frames.yaw_rate_ned_to_enu(euler_yaw_rate(roll, -pitch, *rates))),
        )
        return state, math.acos(math.cos(roll) * math.cos(pitch))

    @property
    def attitude(self) -> Quaternion:
        """The true one, as ROS has it."""
        truth = self._truth
        if truth.get_type() == "SIM_STATE":
            w, x, y, z = truth.q1, truth.q2, truth.q3, truth.q4
        else:
            w, x, y, z = truth.attitude_quaternion
        (roll, pitch), heading = tilt_of((x, y, z, w)), yaw_of((x, y, z, w))
        return from_euler(roll, -pitch, float(frames.yaw_ned_to_enu(heading)))

    def arm(self) -> None:
        if not self.is_ours:
            raise NarcpError("The vehicle is not one that was started here, so it stays disarmed.")
        self.command(mav.MAV_CMD_COMPONENT_ARM_DISARM, 1)

    def fly(self, command: Command) -> None:
        self.send(messages.setpoint(self.system, command, None, self._now_s))

    def set_mode(self, mode: str) -> None:
        self.command(DO_SET_MODE, *self.firmware.mode_parameters(mode))

    def set_parameter(self, name: str, value: float) -> None:
        """A value of type int is sent as a whole number, which PX4 packs differently."""
        self.send(messages.parameter_set(self.system, name, value, self.firmware))

    def command(self, command: int, *parameters: float) -> None:
        self.send(messages.command(self.system, command, *parameters))

    def send(self, message: Any) -> None:
        self._channel.send(message, *GROUND_STATION, self._peer)

    def close(self) -> None:
        self._channel.transport.close()

    def _read(self, message: Any) -> None:
        kind = message.get_type()
        if kind in ("SIM_STATE", "HIL_STATE_QUATERNION"):
            self._truth = message
            if not (self.is_ours or self.armed) and self.mode:
                self.is_ours = math.dist(self.truth()[0].position, self._home_m) < HOME_WITHIN_M
        elif kind == "HEARTBEAT":
            if messages.copter_firmware_of(message) is not self.firmware:
                raise NarcpError(
                    f"The program is no multicopter of {self.firmware.name}; check --sim and "
                    "--firmware."
                )
            self.mode = self.firmware.mode_name(message.custom_mode)
            self.armed = bool(message.base_mode & mav.MAV_MODE_FLAG_SAFETY_ARMED)
        elif kind == "ATTITUDE":
            self.clock_s = message.time_boot_ms / 1e3
        elif kind == "COMMAND_ACK" and message.result == mav.MAV_RESULT_ACCEPTED:
            self.accepted.add(message.command)
        elif kind == "PARAM_VALUE":
            self.parameters[message.param_id] = messages.parameter_value(message, self.firmware)
        elif message.get_msgId() == self.firmware.estimator_message:
            self.estimate = Estimate.from_flags(message.flags)
        elif kind == "STATUSTEXT":
            self.last_words = message.text
