"""The safety limits, as far as places must keep to them."""

import math
from dataclasses import dataclass, replace
from typing import Protocol

from narcp_ros.core.vehicle import MAX_VERTICAL_MPS, NOMINAL
from narcp_ros.core.zones import Zone
from narcp_ros.guidance.body import Body, capped, clipped
from narcp_ros.guidance.progress import HeldBy

MARGIN_M = 0.1  # the filter stops this far inside, so a place there can be reached
NOTICED_M = 0.3  # a smaller shortfall is not worth a word


class Bounds(Protocol):
    """What orders need of the safety filter's `Limits`."""

    @property
    def min_separation(self) -> float: ...
    @property
    def floor(self) -> float: ...
    @property
    def ceiling(self) -> float: ...
    @property
    def fence_radius(self) -> float: ...
    @property
    def fence_center(self) -> tuple[float, float]: ...
    @property
    def max_speed(self) -> float: ...
    @property
    def max_yaw_rate(self) -> float: ...
    @property
    def max_climb(self) -> float: ...
    @property
    def max_acceleration(self) -> float: ...
    @property
    def vehicle_lag(self) -> float: ...
    @property
    def vehicle_delay(self) -> float: ...
    @property
    def vehicle_braking(self) -> float: ...
    @property
    def vehicle_vertical_braking(self) -> float: ...
    @property
    def vehicle_jerk(self) -> float: ...
    @property
    def obstacle_clearance(self) -> float: ...
    @property
    def unseen_speed(self) -> float: ...
    @property
    def keep_out(self) -> tuple[Zone, ...]: ...


@dataclass(frozen=True)
class Unbounded:
    min_separation: float = 0.0
    floor: float = -math.inf
    ceiling: float = math.inf
    fence_radius: float = 0.0
    fence_center: tuple[float, float] = (0.0, 0.0)
    max_speed: float = math.inf
    max_yaw_rate: float = math.inf
    keep_out: tuple[Zone, ...] = ()
    # Only a way round obstacles is planned with these.
    max_climb: float = MAX_VERTICAL_MPS
    max_acceleration: float = NOMINAL.max_acceleration_mps2
    vehicle_lag: float = NOMINAL.velocity_lag_s
    vehicle_delay: float = 0.0
    vehicle_braking: float = NOMINAL.max_acceleration_mps2
    vehicle_vertical_braking: float = 0.0
    vehicle_jerk: float = 0.0
    obstacle_clearance: float = 1.0
    unseen_speed: float = 1.0


UNBOUNDED = Unbounded()


def reachable_z(z: float, limits: Bounds) -> float:
    return clipped(z, limits.floor + MARGIN_M, limits.ceiling - MARGIN_M)


def inside(place: Body, limits: Bounds) -> tuple[Body, HeldBy]:
    """The nearest place within the limits, and which of them is in the way, if any."""
    held_by = HeldBy.NOTHING
    if (z := reachable_z(place.z, limits)) != place.z:
        if abs(z - place.z) > NOTICED_M:
            held_by = HeldBy.FLOOR if z > place.z else HeldBy.CEILING
        place = replace(place, z=z, climb=0.0)
    if limits.fence_radius:
        centre = complex(*limits.fence_center)
        outward = place.at - centre
        if (beyond_m := abs(outward) - limits.fence_radius + MARGIN_M) > 0:
            held_by = HeldBy.FENCE if beyond_m > NOTICED_M else held_by
            normal = outward / abs(outward)
            leaving_mps = max(0.0, (place.velocity * normal.conjugate()).real)
            at = centre + capped(outward, limits.fence_radius - MARGIN_M)
            place = replace(place, at=at, velocity=place.velocity - leaving_mps * normal)
    return place, held_by
