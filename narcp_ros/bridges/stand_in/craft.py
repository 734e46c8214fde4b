"""One autopilot's modes, time-outs and failsafes, and the velocity that follows from them."""

import math
from typing import Any

import numpy as np

from narcp_ros.bridges.stand_in.behaviours import Behaviour
from narcp_ros.core.state import Command, Floats, State, Vector, cap_norm

HOLD_GAIN_PER_S = 0.6  # slow enough for `guided`
TRAVEL_MPS, LAND_MPS = 3.0, 1.5
SLOW_DOWN_M = 10.0  # above home, in a landing
GROUND_M = 0.05  # the ground is level with home, and this near it the vehicle stands on it
DISARM_S = 2.0  # after a landing has touched down
YAW_GAIN_PER_S = 2.8  # PX4's MC_YAW_P
DRIFT_MPS = 0.2  # eastwards, of an estimate without GPS
PX4_LOSS_TO_HOLD = 5  # a value of COM_OBL_RC_ACT
IGNORE_POSITION, IGNORE_VELOCITY, IGNORE_YAW, IGNORE_YAW_RATE = 0x007, 0x038, 0x400, 0x800


class Craft:
    """Places are in the world. Call `sense`, pass on what was heard, then fly `command`."""

    def __init__(
        self, behaviour: Behaviour, system: int, home_m: Vector, origin_m: Vector, armed: bool
    ) -> None:
        self.behaviour, self.system = behaviour, system
        self.home_m, self.origin_m = home_m, origin_m  # the second is its estimator's zero
        self.armed, self.failsafe, self.mode = armed, False, behaviour.piloted_mode
        self.parameters = dict(behaviour.parameters)
        self.state = State(home_m)
        self.now_s = self.since_boot_s = 0.0
        self.goal_m: Floats | None = None  # from a ground station
        self.setpoint_at_s = -math.inf
        self._setpoint: Any = None
        self._held: Floats | None = None
        self._stream_from_s = self._gps_lost_s = self._touched_s = math.inf

    @property
    def height_m(self) -> float:
        return float(self.state.position[2] - self.home_m[2])

    @property
    def on_ground(self) -> bool:
        return self.height_m <= GROUND_M

    @property
    def is_lost(self) -> bool:
        return self.now_s - self._gps_lost_s > self.behaviour.dead_reckoning_s

    @property
    def believed_m(self) -> Floats:
        drift_m = DRIFT_MPS * max(0.0, self.now_s - self._gps_lost_s)
        believed: Floats = np.add(self.state.position, (drift_m, 0.0, 0.0))
        return believed

    def sense(self, state: State, now_s: float, since_boot_s: float) -> None:
        self.state, self.now_s, self.since_boot_s = state, now_s, since_boot_s
        has_gps = self.parameters[self.behaviour.gps_parameter]
        self._gps_lost_s = math.inf if has_gps else min(self._gps_lost_s, now_s)
        down = self.on_ground and self.mode == self.behaviour.land_mode
        self._touched_s = min(self._touched_s, now_s) if down else math.inf

    def set_gps(self, working: bool) -> None:
        name = self.behaviour.gps_parameter
        self.parameters[name] = self.behaviour.parameters[name] * working

    def switch_mode(self, mode: int) -> bool:
        """Change the custom mode, if the firmware would."""
        behaviour = self.behaviour
        streaming = self._setpoint_is_fresh() and self.now_s - self._stream_from_s >= 1.0
        if mode == behaviour.external_mode and behaviour.needs_stream and not streaming:
            return False
        known = (behaviour.external_mode, behaviour.piloted_mode, behaviour.hold_mode)
        if mode != behaviour.land_mode and (mode not in known or self.is_lost):
            return False
        if mode != self.mode:
            self.mode, self._setpoint, self.goal_m = mode, None, None
        self.failsafe = False
        return True

    def take_setpoint(self, message: Any) -> bool:
        behaviour = self.behaviour
        numbers = message.vx, message.vy, message.vz, message.yaw, message.yaw_rate
        if (
            message.type_mask & (IGNORE_POSITION | IGNORE_VELOCITY) != IGNORE_POSITION
            or message.coordinate_frame not in behaviour.world_frames + behaviour.heading_frames
            or not all(map(math.isfinite, numbers))
        ):
            return False
        if self.now_s - self.setpoint_at_s > 0.5:  # slower than 2 Hz is no stream
            self._stream_from_s = self.now_s
        self.setpoint_at_s = self.now_s
        if self.mode == behaviour.external_mode:
            self._setpoint, self.goal_m = message, None
        return True

    def go_to(self, goal_m: Floats) -> bool:
        """PX4 does this in Hold. ArduPilot does it in Guided, until the next setpoint."""
        behaviour = self.behaviour
        mode = behaviour.hold_mode if behaviour.needs_stream else behaviour.external_mode
        if accepted := self.armed and self.switch_mode(mode):
            self._setpoint, self.goal_m = None, goal_m
        return accepted

    def command(self) -> Command:
        """What the mode wants, as far as the ground allows it."""
        wanted = self._wanted()
        may_rise = self.goal_m is not None or self.behaviour.takes_off_on_a_climb
        return Command() if self.on_ground and not (may_rise and wanted.velocity[2] > 0) else wanted

    def _wanted(self) -> Command:
        behaviour = self.behaviour
        streamed = self.mode == behaviour.external_mode and behaviour.needs_stream
        if self.is_lost and self.armed:
            self._fail_to(behaviour.land_mode)
        elif streamed and not self._setpoint_is_fresh():
            to_hold = self.parameters["COM_OBL_RC_ACT"] == PX4_LOSS_TO_HOLD
            self._fail_to(behaviour.hold_mode if to_hold else behaviour.piloted_mode)
        held, self._held = self._held, None
        if self.mode == behaviour.land_mode:
            self.armed = self.armed and self.now_s - self._touched_s < DISARM_S
            down_mps = LAND_MPS if self.height_m > SLOW_DOWN_M else behaviour.touch_down_mps
            return Command((0.0, 0.0, -down_mps * self.armed))
        if not self.armed:
            return Command()
        if self._setpoint is not None and self._setpoint_is_fresh():
            return self._follow(self._setpoint)
        if self.goal_m is None and held is None and math.hypot(*self.state.velocity) > 0.2:
            return Command()  # it brakes, and holds the place where it stops
        self._held = np.array(self.state.position) if held is None else held
        way_m = (self._held if self.goal_m is None else self.goal_m) - self.state.position
        east, north, up = cap_norm(HOLD_GAIN_PER_S * way_m, TRAVEL_MPS).tolist()
        return Command((east, north, up))

    def _fail_to(self, mode: int) -> None:
        self.switch_mode(mode)
        self.failsafe = True

    def _setpoint_is_fresh(self) -> bool:
        return self.now_s - self.setpoint_at_s <= self.parameters[self.behaviour.timeout_parameter]

    def _follow(self, setpoint: Any) -> Command:
        heading = math.pi / 2 - self.state.yaw
        north, east = setpoint.vx, setpoint.vy
        if setpoint.coordinate_frame in self.behaviour.heading_frames:
            cos, sin = math.cos(heading), math.sin(heading)
            north, east = cos * north - sin * east, sin * north + cos * east
        clockwise = 0.0 if setpoint.type_mask & IGNORE_YAW_RATE else setpoint.yaw_rate
        if not setpoint.type_mask & IGNORE_YAW:
            clockwise += YAW_GAIN_PER_S * math.remainder(setpoint.yaw - heading, math.tau)
        return Command((east, north, -setpoint.vz), -clockwise)
