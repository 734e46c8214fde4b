"""The ground station of two simulated vehicles: it takes both to their starts, and flies the
target."""

import math

import numpy as np

from narcp_ros.bridges.firmware import ARDUPILOT, Firmware
from narcp_ros.bridges.mavlink.channel import mav
from narcp_ros.bridges.rehearsal import FIELD
from narcp_ros.core.geodesy import enu_to_geodetic
from narcp_ros.core.state import Command, State, Vector
from narcp_ros.tools.sitl.ground_link import GroundLink
from narcp_ros.tools.sitl.programs import Berth

SETPOINT_S = 0.04
ORDERS_S = 0.25
TAKE_OFF_M, AIRBORNE_M = 5.0, 2.0
GAIN_PER_S, YAW_GAIN_PER_S = 0.5, 1.0  # slow enough for ArduPilot's 1 m/s² upwards
MAX_SPEED_MPS, MAX_YAW_RATE_RADPS = 2.5, 0.8
IN_PLACE_M = {"ardupilot": 0.3, "px4": 1.0}  # PX4's simulated sensors make it wander
IN_PLACE_MPS, IN_PLACE_RAD = 0.5, 0.1


class GroundStation:
    """Call `poll` at 25 Hz or more. Once `ready`, the pursuer is in its hold mode, for a bridge."""

    def __init__(self, firmware: Firmware, own: State, target: State) -> None:
        self._firmware, self._starts = firmware, (own, target)
        self._homes_m = [(*start.position[:2], 0.0) for start in self._starts]
        self.links = [GroundLink(firmware, n, home) for n, home in enumerate(self._homes_m, 1)]
        self.own, self.target = self.links
        self.ready = False
        self.target_velocity: Vector | None = None  # None holds it at its start
        self._in_place = False
        self._airborne: set[int] = set()
        self._setpoints_at_s = self._orders_at_s = -math.inf

    def berths(self, bridge_port: int) -> list[Berth]:
        return [
            Berth(link.system, enu_to_geodetic(home_m, FIELD), link.port, bridge_port)
            for link, home_m in zip(self.links, self._homes_m, strict=True)
        ]

    def poll(self, now_s: float) -> None:
        for link in self.links:
            link.poll(now_s)
        if not all(link.is_ours for link in self.links):
            return
        if now_s - self._setpoints_at_s >= SETPOINT_S:
            self._setpoints_at_s = now_s
            if not self._in_place:
                self._steer(self.own, self._starts[0])
            if self.target_velocity is None:
                self._steer(self.target, self._starts[1])
            else:
                self.target.fly(Command(tuple(np.asarray(self.target_velocity))))
        if not self.ready and now_s - self._orders_at_s >= ORDERS_S:
            self._orders_at_s = now_s
            self._in_place = self._in_place or all(map(_is_at, self.links, self._starts))
            if self._in_place:
                self._hand_over()
            else:
                for link in self.links:
                    self._take_off(link)

    def close(self) -> None:
        for link in self.links:
            link.close()

    def _take_off(self, link: GroundLink) -> None:
        """Each order is repeated until the vehicle's checks let it through."""
        if link.mode != self._firmware.external_mode:
            link.set_mode(self._firmware.external_mode)
        elif not link.armed:
            link.accepted.discard(mav.MAV_CMD_NAV_TAKEOFF)
            link.arm()
        elif self._firmware is ARDUPILOT and mav.MAV_CMD_NAV_TAKEOFF not in link.accepted:
            link.command(mav.MAV_CMD_NAV_TAKEOFF, 0, 0, 0, 0, 0, 0, TAKE_OFF_M)

    def _steer(self, link: GroundLink, goal: State) -> None:
        state, _ = link.truth()
        # PX4 takes off on a velocity, whereas one would cancel ArduPilot's take-off.
        if self._firmware is not ARDUPILOT or state.position[2] > AIRBORNE_M:
            self._airborne.add(link.system)
        if link.system in self._airborne:
            velocity = GAIN_PER_S * np.subtract(goal.position, state.position)
            turn = YAW_GAIN_PER_S * math.remainder(goal.yaw - state.yaw, math.tau)
            turn = np.clip(turn, -MAX_YAW_RATE_RADPS, MAX_YAW_RATE_RADPS)
            link.fly(Command(tuple(velocity.clip(-MAX_SPEED_MPS, MAX_SPEED_MPS)), float(turn)))

    def _hand_over(self) -> None:
        hurried = [
            link
            for link in self.links
            if self._firmware is ARDUPILOT and link.parameters.get("SIM_SPEEDUP") != 1
        ]
        for link in hurried:
            link.set_parameter("SIM_SPEEDUP", 1.0)
        if self.own.mode != self._firmware.hold_mode:
            self.own.set_mode(self._firmware.hold_mode)
        else:
            self.ready = not hurried


def _is_at(link: GroundLink, goal: State) -> bool:
    state, _ = link.truth()
    return (
        math.dist(state.position, goal.position) < IN_PLACE_M[link.firmware.name]
        and math.hypot(*state.velocity) < IN_PLACE_MPS
        and abs(math.remainder(goal.yaw - state.yaw, math.tau)) < IN_PLACE_RAD
    )
