"""Satellite fixes, and what ties them to the odometry's frame."""

import math
from dataclasses import dataclass
from typing import Any

from narcp_ros.core.faults import Reason
from narcp_ros.core.geodesy import geodetic_to_enu, is_fix
from narcp_ros.core.state import State, Vector
from narcp_ros.estimation.altitude import AltitudeSteps
from narcp_ros.estimation.estimate import Measurement, added
from narcp_ros.estimation.odometry import InvalidState
from narcp_ros.estimation.streams import Incomplete, Stream, declared_noise_m
from narcp_ros.estimation.tracker import Tracker
from narcp_ros.estimation.trail import LEAP_M, LEAP_NOISES

NO_FIX = -1  # drivers that never set the status leave 0 or -2, UNKNOWN
MAX_RANGE_M = 2e5  # latitude 0, longitude 0 is further than this from any land
ANCHOR_MEMORY_S = 3.0
USUAL_INTERVAL_S = 1.0  # of phones and most receivers


@dataclass(frozen=True)
class Fix:
    place: Vector  # latitude, longitude and altitude
    noise_m: tuple[float, float]

    @property
    def is_null(self) -> bool:
        """What receivers send before they have a fix."""
        return not (self.place[0] or self.place[1])


def read_fix(message: Any, max_noise_m: float) -> Fix:
    """A NavSatFix, or InvalidState."""
    place = (message.latitude, message.longitude, message.altitude)
    if message.status.status == NO_FIX:
        raise InvalidState(Reason.NO_FIX, "the receiver has no fix; wait for satellites")
    if not is_fix(place):
        if is_fix((*place[:2], 0.0)):
            raise Incomplete(Reason.STATE_NOT_FINITE, "it has no altitude; wait for a 3D fix")
        raise InvalidState(
            Reason.STATE_NOT_FINITE, "latitude, longitude and altitude are not a place on Earth"
        )
    return Fix(place, declared_noise_m(message.position_covariance[::4], max_noise_m))


@dataclass(frozen=True)
class Anchor:
    """One place, known both on the Earth and in the odometry's frame."""

    fix: Fix
    position: Vector
    stamp_s: float = -math.inf

    def placed(self, fix: Fix) -> Vector:
        return added(self.position, geodetic_to_enu(fix.place, self.fix.place).tolist())

    def followed_by(self, new: "Anchor") -> "Anchor":
        """Averages the noise of the drone's own fixes, and passes on a leap whole."""
        # The drone has flown on since a fix that is only held.
        held = new.fix.place == self.fix.place and math.isfinite(new.stamp_s + self.stamp_s)
        if new.fix.is_null or held:
            return self
        miss_m = added(self.placed(new.fix), new.position, -1)
        allowed_m = [LEAP_M + LEAP_NOISES * noise_m for noise_m in new.fix.noise_m]
        leapt = math.hypot(miss_m[0], miss_m[1]) > allowed_m[0] or abs(miss_m[2]) > allowed_m[1]
        if leapt or not new.stamp_s > self.stamp_s:
            return new
        kept = math.exp((self.stamp_s - new.stamp_s) / ANCHOR_MEMORY_S)
        return Anchor(new.fix, added(new.position, miss_m, kept), new.stamp_s)


class FixStream(Stream):
    """NavSatFix, brought into the odometry's frame through `anchor`."""

    anchor: Anchor | None = None

    def _new_tracker(self, accepts_leaps: bool) -> Tracker:
        steps = None if self._sources.trust_height == "always" else AltitudeSteps()
        return Tracker(
            self.topic, self.timeout_s, accepts_leaps, usual_s=USUAL_INTERVAL_S, steps=steps
        )

    def _read(self, message: Any) -> Measurement:
        fix, anchor = read_fix(message, self._sources.max_position_noise), self.anchor
        if fix.is_null:
            raise InvalidState(
                Reason.NO_FIX, "latitude and longitude are 0, which is no fix; wait for satellites"
            )
        if anchor is None:
            raise InvalidState(
                Reason.NO_FIX, "it cannot be placed; publish uav/fix or narcp/origin as well"
            )
        position = anchor.placed(fix)
        if (range_m := math.dist(position, anchor.position)) > MAX_RANGE_M:
            raise InvalidState(
                Reason.NO_FIX,
                f"it is {range_m / 1e3:.0f} km from uav/fix or narcp/origin; check that both "
                "receivers have a fix",
            )
        level_m, vertical_m = (
            max(math.hypot(*both), self._sources.target_position_noise)
            for both in zip(fix.noise_m, anchor.fix.noise_m, strict=True)
        )
        # A phone's altitude may come from its barometer, between fixes.
        return Measurement(State(position), False, (level_m, vertical_m), fix.place[:2])
