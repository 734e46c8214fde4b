"""Filling in what an order leaves unsaid, and refusing what the limits forbid.

Nothing unsaid takes the drone lower or nearer.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from narcp_ros.guidance.body import Body, moved
from narcp_ros.guidance.bounds import Bounds, reachable_z
from narcp_ros.guidance.framing import framed
from narcp_ros.guidance.rules import OrderRules
from narcp_ros.guidance.surroundings import Surroundings
from narcp_ros.orders.fields import HOLDING_VERBS, MAX_DISTANCE_M, OVERHEAD_HEIGHT_M
from narcp_ros.orders.order import (
    TOUCHING_M,
    Order,
    OrderRefused,
)

SPARE_M = 0.5  # a default grows this far past the least separation
LEVEL_M = 0.2  # a drone that is less far above its target is level with it
KEEPING_DISTANCE = ("follow", "orbit", "pass")
KEEPING_NEAR = (*HOLDING_VERBS, "land")


@dataclass(frozen=True)
class Kept:
    """What a later order on the same target keeps.

    A stop or a move between them ends only the height, because the drone's own then counts.
    """

    target: str | None = None
    distance_m: float | None = None
    height_m: float | None = None

    def after(self, step: Order, range_m: float = 0.0) -> "Kept":
        """`range_m` is the level distance at which the step begins, if that is known."""
        if step.verb in HOLDING_VERBS:
            end_m = min((step.distance_m or 0.0) + (step.growth_m or 0.0), MAX_DISTANCE_M)
            return Kept(step.target, end_m, None if step.growth_m else step.height_m)
        if not step.needs_target:
            return replace(self, height_m=None)
        distance_m = self.distance_m if step.target == self.target else None
        if step.verb == "retreat" and (start_m := range_m or distance_m):
            distance_m = min(round(start_m + (step.distance_m or 0.0), 1), MAX_DISTANCE_M)
        return Kept(step.target, distance_m)


def height_kept_m(step: Order, above_m: float, limits: Bounds) -> float:
    """For a step with no height, begun `above_m` over its target: as high, or else level."""
    height_m = round(min(above_m, MAX_DISTANCE_M), 1) if above_m >= LEVEL_M else 0.0
    if step.distance_m == 0:
        return max(height_m, OVERHEAD_HEIGHT_M, limits.min_separation + SPARE_M)
    return height_m


def fit_order(
    order: Order,
    limits: Bounds,
    around: Surroundings | None = None,
    kept: Kept | None = None,
    keeps_height: bool = True,
    rules: OrderRules | None = None,
) -> Order:
    """The order as it will be flown.

    Args:
        around: Heights and moves are checked from there, as far as is known.
        keeps_height: False leaves an unsaid height until its step begins, as does a lost target.
    """
    kept, own = kept or Kept(), around.own if around else None
    rules = rules or OrderRules()
    z = own.z if own and keeps_height else None  # where each step begins
    steps = []
    for said in order.steps:
        if said.is_rule:
            steps.append(said.filled())
            continue
        target = around.targets.get(said.target or "") if around else None
        step = _with_kept(said, kept).filled()
        if step.verb in HOLDING_VERBS and step.height_m is None and target and z is not None:
            step = replace(step, height_m=height_kept_m(step, z - target.z, limits))
        if step.needs_target and step.verb not in ("face", "retreat"):
            step = _separated(said, step, limits)
        step = rules.fitted(said, step)
        if around and target and step.verb in KEEPING_NEAR and step.distance_m:
            step = _widened(step, around)
        step = framed(said, step, around) if around else step
        if step.verb == "orbit":
            step = _slowed(said, step, limits)
        elif (step.speed_mps or 0.0) > limits.max_speed:
            raise OrderRefused(f"max_speed is {limits.max_speed:g} m/s; order less.", "limits")
        if target and said.height_m and said.height_m != kept.height_m:
            _check_height(target.z + said.height_m, limits)
        if step.altitude_m is not None:
            _check_height(step.altitude_m, limits)
        kept = kept.after(step, abs(target.at - own.at) if target and own else 0.0)
        z = _end_z(step, z, target, limits)
        if own and step.verb in ("move", "turn"):
            start, own = own, moved(own, step)
            rules.check_move(start, own, around.targets if around else {})
            if said.distance_m:
                _check_move(start, own, limits)
        elif step.verb not in ("stop", "wait"):
            own = None
        steps.append(step)
    return Order.of(steps)


def least_distance_m(step: Order, name: str, around: Surroundings) -> float:
    """The nearest level distance at which the safety filter will leave this step in peace."""
    target = around.targets[name]
    z = max(around.own.z, target.z) if step.height_m is None else target.z + step.height_m
    z = min(z, around.ground_m) if step.verb == "land" else z
    return around.safe_distance_m(name, reachable_z(z, around.limits) - target.z)


def _with_kept(step: Order, kept: Kept) -> Order:
    if step.target != kept.target:
        return step
    if step.distance_m is None and step.verb in KEEPING_DISTANCE and kept.distance_m is not None:
        high = step.height_m is None or abs(step.height_m) >= TOUCHING_M
        if kept.distance_m >= TOUCHING_M or (step.verb == "follow" and high and not step.side):
            step = replace(step, distance_m=kept.distance_m)
    if step.verb in HOLDING_VERBS and step.height_m is None and kept.height_m is not None:
        level_m = step.filled().distance_m or 0.0
        rises_over = level_m < TOUCHING_M and level_m != kept.distance_m
        height_m = max(kept.height_m, OVERHEAD_HEIGHT_M) if rises_over else kept.height_m
        step = replace(step, height_m=height_m)
    return step


def _end_z(step: Order, z: float | None, target: Body | None, limits: Bounds) -> float | None:
    if step.verb in HOLDING_VERBS:
        z = target.z + step.height_m if target and step.height_m is not None else None
    elif step.verb == "land" or z is None:
        z = None
    elif step.verb == "move":
        z = moved(Body(0j, z, 0.0), step).z
    return (
        None
        if z is None or step.side == "above"
        else reachable_z(z + (step.growth_m or 0.0), limits)
    )


def _separated(said: Order, step: Order, limits: Bounds) -> Order:
    height_m = (step.height_m or 0.0) if step.verb in HOLDING_VERBS else 0.0
    apart_m = math.hypot(step.distance_m or 0.0, height_m)
    roomy_m = limits.min_separation + SPARE_M
    if step.distance_m == 0 and said.height_m is None:
        return step if step.height_m is None else replace(step, height_m=max(height_m, roomy_m))
    if said.distance_m is None:
        return replace(step, distance_m=roomy_m) if apart_m < roomy_m else step
    if apart_m < limits.min_separation:
        raise OrderRefused(
            f"That is {apart_m:.3g} m from the target, and min_separation is "
            f"{limits.min_separation:g} m; order a greater distance.",
            "limits",
        )
    return step


def _widened(step: Order, around: Surroundings) -> Order:
    least_m = least_distance_m(step, str(step.target), around)
    if least_m <= (step.distance_m or 0.0) + SPARE_M:
        return step
    return replace(step, distance_m=min(math.ceil(2 * least_m) / 2, MAX_DISTANCE_M))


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
    for zone in limits.keep_out:
        start_m, end_m = zone.distance_m(np.array([start.position, end.position]))
        if end_m < min(start_m - 1e-6, 0.0):
            where = "outside" if zone.inverted else "in"
            called = f"{'the zone' if zone.name else 'a zone'} {zone.name}".strip()
            raise OrderRefused(
                f"That ends {where} {called} of keep_out; order another move.", "limits"
            )
    centre = complex(*limits.fence_center)
    allowed_m = max(limits.fence_radius, abs(start.at - centre) + 1e-6)
    if limits.fence_radius and abs(end.at - centre) > allowed_m:
        raise OrderRefused(
            f"That ends outside the fence of {limits.fence_radius:g} m; order a shorter move.",
            "limits",
        )
