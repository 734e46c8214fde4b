"""Puts the reports of two vehicles, each with its own origin and clock, into one frame and time."""

import math
from collections import deque
from dataclasses import dataclass, replace

import numpy as np

from narcp_ros.core.geodesy import geodetic_to_enu, is_fix
from narcp_ros.core.state import State, Vector
from narcp_ros.support.errors import NarcpError

CLOCK_WINDOW_S = 2.0  # short enough to follow a simulator that runs slower than real time
RESTART_S = 1.0  # a clock that goes back further has restarted; less is a reordered message
SET_BACK_S = 0.07  # or has been set back, if it has run on from there for this long
ATTITUDE_TIMEOUT_S = 0.5
DISTANCE_SENSOR, RANGE_HZ = 132, 20.0  # MAVLink's id for a rangefinder, and what we ask of it


@dataclass(frozen=True)
class ReportedState:
    """One vehicle at one moment of our monotonic clock."""

    state: State
    time_s: float
    geodetic: bool  # whether the position is a fix, or else local ENU
    tilt_rad: tuple[float, float] = (0.0, 0.0)  # roll and pitch, as ROS has them


@dataclass(frozen=True)
class ReportedRange:
    """The pursuer's distance to the ground. Infinite, or outside the span, for no reading."""

    range_m: float
    span_m: tuple[float, float]
    time_s: float
    plumb: bool = False  # straight down, and not along the body's axis


class SharedFrame:
    """The ENU frame of both odometries, and so of the filter's floor, ceiling and fence.

    Its zero is a given origin, or else the pursuer's home, which autopilots set where they arm.
    """

    def __init__(self, origin: Vector | None = None) -> None:
        if origin is not None and not (len(origin) == 3 and is_fix(origin)):
            raise NarcpError(
                f"The origin {list(origin)} is no place on Earth; give [latitude, longitude, "
                "altitude] in degrees and metres."
            )
        self.origin = None if origin is None else tuple(origin)
        self._given = origin is not None
        self.locked = False  # keeps the fence still when somebody moves home in flight

    @property
    def follows_home(self) -> bool:
        return not (self._given or self.locked)

    def offer_home(self, home: Vector) -> None:
        if self.follows_home and _is_real_fix(home):
            self.origin = tuple(home)

    def place(self, reported: ReportedState) -> State | None:
        """The measurement in this frame, unless it is invalid or the origin is not known yet."""
        state = reported.state
        if not np.isfinite([*state.position, *state.velocity, state.yaw, state.yaw_rate]).all():
            return None
        if not reported.geodetic:
            return state
        if self.origin is None or not _is_real_fix(state.position):
            return None
        return replace(state, position=tuple(geodetic_to_enu(state.position, self.origin).tolist()))


def _is_real_fix(fix: Vector) -> bool:
    """Autopilots send latitude and longitude 0 until they have a fix."""
    return is_fix(fix) and (fix[0] != 0 or fix[1] != 0)


class VehicleClock:
    """Turns a vehicle's timestamps into our time, so that a message that queued looks old.

    The quickest recent message sets the offset. Its own time on the way is half the quickest
    round trip, where the protocol measures those, and otherwise counts as zero.
    """

    def __init__(self) -> None:
        self._offsets: deque[tuple[float, float]] = deque()  # arrival and offset, both rising
        self._round_trips_s: deque[float] = deque(maxlen=10)
        self._newest_s = self._last_s = -math.inf
        self._behind_since_s = math.inf

    @property
    def latency_s(self) -> float:
        return min(self._round_trips_s, default=0.0) / 2

    def note_round_trip(self, seconds: float) -> None:
        self._round_trips_s.append(seconds)

    def measured_at(self, vehicle_s: float, now_s: float) -> float:
        if vehicle_s >= self._newest_s:
            self._behind_since_s = math.inf
        elif vehicle_s <= self._last_s:
            self._behind_since_s = now_s
        self._last_s = vehicle_s
        if vehicle_s < self._newest_s - RESTART_S or now_s - self._behind_since_s > SET_BACK_S:
            self._offsets.clear()
            self._newest_s, self._behind_since_s = vehicle_s, math.inf
        offset_s = now_s - vehicle_s
        if vehicle_s > self._newest_s or not self._offsets:  # a stopped clock must grow stale
            self._newest_s = vehicle_s
            while self._offsets and self._offsets[-1][1] >= offset_s:
                self._offsets.pop()
            self._offsets.append((now_s, offset_s))
            while self._offsets[0][0] < now_s - CLOCK_WINDOW_S:
                self._offsets.popleft()
        return vehicle_s + self._offsets[0][1] - self.latency_s


def euler_yaw_rate(roll: float, pitch: float, pitch_speed: float, yaw_speed: float) -> float:
    """The heading's rate, from rates about the body's y and z axes. A tilt mixes the two."""
    if not math.isfinite(roll + pitch):
        return math.nan
    return (pitch_speed * math.sin(roll) + yaw_speed * math.cos(roll)) / max(math.cos(pitch), 0.1)
