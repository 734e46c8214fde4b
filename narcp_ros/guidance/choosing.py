"""Choosing a target by where it is, or by who it is."""

import cmath
import math

from narcp_ros.guidance.body import unit
from narcp_ros.guidance.surroundings import Surroundings
from narcp_ros.orders.order import OrderRefused, name_token

CLEAR_M, CLEAR_RAD = 1.0, math.radians(5)  # by less than this, a choice would be chance


def choose_target(
    which: str,
    description: str | None,
    in_use: str | None,
    around: Surroundings | None,
    operator: str | None,
) -> str:
    """Among the targets that have each word of the description in their name, kind or colour."""
    if which == "operator":
        if not operator:
            raise OrderRefused("No target is the operator; set operator.", "unknown_target")
        return operator
    if around is None:
        raise OrderRefused("Nothing is known yet of where the targets are.", "unknown_target")
    wanted = _words(description or "")
    fitting = [
        name
        for name in around.targets
        if wanted <= _words(" ".join([name, *around.scene.tracks[name].attributes.values()]))
    ]
    chosen = _chosen(which, fitting, in_use, around)
    if not chosen:
        known = ", ".join(around.targets) or "none"
        raise OrderRefused(f"No target fits that; those in sight are: {known}.", "unknown_target")
    if len(chosen) > 1:
        raise OrderRefused(f"That could be any of: {', '.join(chosen)}; name one.", "ambiguous")
    return chosen[0]


def _words(text: str) -> set[str]:
    return set(filter(None, name_token(text).casefold().split("_")))


def _chosen(which: str, names: list[str], in_use: str | None, around: Surroundings) -> list[str]:
    own, targets = around.own, around.targets
    if which == "other":
        return [name for name in names if name != in_use]
    if which in ("left", "right"):
        sign = 1 if which == "left" else -1
        bearings = {n: sign * cmath.phase((targets[n].at - own.at) / unit(own.yaw)) for n in names}
        return [name for name in names if CLEAR_RAD < bearings[name] < math.pi - CLEAR_RAD]
    sign = 1 if which == "nearest" else -1
    ranges_m = {name: sign * own.distance_m(targets[name]) for name in names}
    return [name for name in names if ranges_m[name] < min(ranges_m.values()) + CLEAR_M]
