"""Keeping a target that is known only by sight in the camera's picture."""

import math
from dataclasses import replace

from narcp_ros.core.sight import CameraView
from narcp_ros.guidance.surroundings import Surroundings
from narcp_ros.orders.fields import HOLDING_VERBS, MAX_DISTANCE_M
from narcp_ros.orders.order import Order, OrderRefused

HALF_HEIGHT_M = 0.9  # of a person, whose head and feet must both show
LEAN_RAD = 0.07  # a drone tilts by about so much to keep up with a walker
STEEPEST_RAD = math.radians(89)


def heights_in_view_m(view: CameraView, distance_m: float) -> tuple[float, float]:
    """The least and the most above a target's middle, from that level distance."""
    top, bottom = (
        math.tan(min(max(angle_rad, -STEEPEST_RAD), STEEPEST_RAD))
        for angle_rad in (view.top_rad + LEAN_RAD, view.bottom_rad - LEAN_RAD)
    )
    sees_straight_down = view.bottom_rad - LEAN_RAD > math.pi / 2
    most_m = math.inf if sees_straight_down else distance_m * bottom - HALF_HEIGHT_M
    return distance_m * top + HALF_HEIGHT_M, most_m


def framed(said: Order, step: Order, around: Surroundings) -> Order:
    """What was left unsaid takes the drone further or higher, if it must. Else it is refused."""
    view, name = around.scene.camera, step.target or ""
    if not (view and name in around.targets and around.scene.tracks[name].by_sight):
        return step
    if step.verb == "pass" and step.side == "above" and heights_in_view_m(view, 0)[1] < math.inf:
        raise OrderRefused(
            "The camera cannot see straight down, so it would lose the target.", "limits"
        )
    if step.verb not in HOLDING_VERBS:
        return step
    if step.height_m is None:  # it will keep the height at which it begins, most likely this one
        above_m = min(max(round(around.own.z - around.targets[name].z, 1), 0.0), MAX_DISTANCE_M)
        fitted = framed(said, replace(step, height_m=above_m), around)
        return replace(step, distance_m=fitted.distance_m)
    distance_m, height_m = step.distance_m or 0.0, step.height_m
    furthest_m = min(view.range_m, MAX_DISTANCE_M)
    for halves in range(2 * int(furthest_m) if said.distance_m is None else 1):
        tried_m = distance_m + halves / 2
        least_m, most_m = heights_in_view_m(view, tried_m)
        raised_m = max(height_m, math.ceil(2 * least_m) / 2) if said.height_m is None else height_m
        if least_m <= raised_m <= most_m and math.hypot(tried_m, raised_m) <= furthest_m:
            return replace(step, distance_m=tried_m, height_m=raised_m)
    least_m, most_m = heights_in_view_m(view, distance_m)
    if math.hypot(distance_m, height_m) > furthest_m:
        fix = f"order less than {furthest_m:.0f} m from it"
    elif height_m < least_m <= most_m:
        fix = f"order a height of {math.ceil(least_m):g} m or more"
    else:
        fix = "order a greater distance, or a lower height"
    raise OrderRefused(
        f"From {distance_m:g} m out and {height_m:g} m up, the camera would not see {name}; {fix}.",
        "limits",
    )
