"""Fitting orders and places into the safety limits."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Protocol

from narcp_ros.guidance.body import Body, capped, clipped, moved
from narcp_ros.guidance.progress import HeldBy
from narcp_ros.orders.order import HOLDING_VERBS, Order, OrderRefused

MARGIN_M = 0.1  # the filter stops this far inside, so a place there can be reached
SPARE_M = 0.5  # a default grows this far past the least separation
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


@dataclass(frozen=True)
class Unbounded:
    min_separation: float = 0.0
    floor: float = -math.inf
    ceiling: float = math.inf
    fence_radius: float = 0.0
    fence_center: tuple[float, float] = (0.0, 0.0)
    max_speed: float = math.inf
    max_yaw_rate: float = math.inf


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


def fit_order(
    order: Order,
    limits: Bounds,
    own: Body | None = None,
    targets: Mapping[str, Body] | None = None,
) -> Order:
    """The order with its defaults filled in to suit the limits. Refuses what they forbid.

    Heights and moves are checked from where the drone and the targets are, as far as is known.
    """
    steps = []
    for said in order.steps:
        step = said.filled()
        if step.needs_target and step.verb not in ("face", "retreat"):
            step = _separated(said, step, limits)
        if step.verb == "orbit":
            step = _slowed(said, step, limits)
        target = (targets or {}).get(step.target or "")
        if target and said.height_m:
            _check_height(target.z + said.height_m, limits)
        if step.altitude_m is not None:
            _check_height(step.altitude_m, limits)
        if own and step.verb in ("move", "turn"):
            start, own = own, moved(own, step)
            if said.distance_m:
                _check_move(start, own, limits)
        elif step.verb != "stop":
            own = None
        steps.append(step)
    return Order.of(steps)


def _separated(said: Order, step: Order, limits: Bounds) -> Order:
    height_m = (step.height_m or 0.0) if step.verb in HOLDING_VERBS else 0.0
    apart_m = math.hypot(step.distance_m or 0.0, height_m)
    roomy_m = limits.min_separation + SPARE_M
    if said.distance_m is None:
        return replace(step, distance_m=roomy_m) if apart_m < roomy_m else step
    if said.distance_m == 0 and said.height_m is None:
        return replace(step, height_m=max(height_m, roomy_m))
    if apart_m < limits.min_separation:
        raise OrderRefused(
            f"That is {apart_m:.3g} m from the target, and min_separation is "
            f"{limits.min_separation:g} m; order a greater distance.",
            "limits",
        )
    return step


def _slowed(said: Order, step: Order, limits: Bounds) -> Order:
    turning_mps = limits.max_yaw_rate * (step.distance_m or 0.0)
    most_mps = min(limits.max_speed, turning_mps)
    if (step.speed_mps or 0.0) <= most_mps:
        return step
    if said.speed_mps is None:
        return replace(step, speed_mps=max(0.05, math.floor(80 * most_mps) / 100))
    name = "max_yaw_rate" if turning_mps < limits.max_speed else "max_speed"
    raise OrderRefused(
        f"On that circle, {name} allows {most_mps:.3g} m/s; order a lower speed.", "limits"
    )


def _check_height(z: float, limits: Bounds) -> None:
    if not limits.floor <= z <= limits.ceiling:
        raise OrderRefused(
            f"That is at an altitude of {z:.1f} m; order one between the floor, "
            f"{limits.floor:g} m, and the ceiling, {limits.ceiling:g} m.",
            "limits",
        )


def _check_move(start: Body, end: Body, limits: Bounds) -> None:
    # A move that starts outside the limits may always lead back towards them.
    if end.z < min(start.z - 1e-6, limits.floor) or end.z > max(start.z + 1e-6, limits.ceiling):
        _check_height(end.z, limits)
    centre = complex(*limits.fence_center)
    allowed_m = max(limits.fence_radius, abs(start.at - centre) + 1e-6)
    if limits.fence_radius and abs(end.at - centre) > allowed_m:
        raise OrderRefused(
            f"That ends outside the fence of {limits.fence_radius:g} m; order a shorter move.",
            "limits",
        )
