"""Choosing a target by where it is, by who it is, or by how it looks."""

import cmath
import math

from narcp_ros.guidance.body import Body, unit
from narcp_ros.guidance.surroundings import Surroundings
from narcp_ros.orders.description import Candidate, Description
from narcp_ros.orders.order import OrderRefused, find_target, name_token

CLEAR_M, CLEAR_RAD = 1.0, math.radians(5)  # by less than this, a choice would be chance
TOLD = ("kind", "colour")


def choose_target(
    which: str,
    description: str | None,
    in_use: str | None,
    around: Surroundings | None,
    operator: str | None,
) -> str:
    """Among the targets that have each word of the description in their name, kind or colour.

    With a camera, what names none of those describes one that is seen. Without one, a description
    with no `which` comes back as it is, for the caller to refuse as an unknown name.
    """
    fault = around.scene.camera_fault if around and not around.targets else None
    if fault and which != "operator":
        raise OrderRefused(f"The camera sees nothing. {fault.detail}", "unknown_target")
    if not which and not (around and around.scene.camera):
        return str(description)
    if which == "operator":
        if not operator:
            raise OrderRefused("No target is the operator; set operator.", "unknown_target")
        return operator
    if around is None:
        raise OrderRefused("Nothing is known yet of where the targets are.", "unknown_target")
    wanted = _words(description or "")
    tracks = around.scene.tracks
    fitting = [
        name
        for name in around.targets
        if wanted <= _words(" ".join([name, *(tracks[name].attributes.get(k, "") for k in TOLD)]))
    ]
    named = which and wanted and fitting and not any(tracks[name].by_sight for name in fitting)
    if around.scene.camera and not named:
        return _by_sight(which, description or "", in_use, around)
    chosen = _chosen(which, fitting, in_use, around)
    if not chosen:
        known = ", ".join(around.targets) or "none"
        raise OrderRefused(f"No target fits that; those in sight are: {known}.", "unknown_target")
    if len(chosen) > 1:
        raise OrderRefused(f"That could be any of: {', '.join(chosen)}; name one.", "ambiguous")
    return chosen[0]


def _by_sight(which: str, words: str, in_use: str | None, around: Surroundings) -> str:
    if any(letter.isdigit() for letter in words):  # a name, such as "person 7"
        return find_target(words, list(around.targets))
    own, scene = around.own, around.scene
    candidates = [
        Candidate(name, track.attributes, _bearing_rad(own, body), own.distance_m(body))
        for name, track in scene.tracks.items()
        if name in around.targets or (track.by_sight and name not in scene.lost)
        for body in [around.tracks[name]]
    ]
    return Description.read(words, which).pick(candidates, in_use)


def _bearing_rad(own: Body, target: Body) -> float:
    return cmath.phase((target.at - own.at) / unit(own.yaw))


def _words(text: str) -> set[str]:
    return set(filter(None, name_token(text).casefold().split("_")))


def _chosen(which: str, names: list[str], in_use: str | None, around: Surroundings) -> list[str]:
    own, targets = around.own, around.targets
    if which == "other":
        return [name for name in names if name != in_use]
    if which in ("left", "right"):
        sign = 1 if which == "left" else -1
        bearings = {n: sign * _bearing_rad(own, targets[n]) for n in names}
        return [name for name in names if CLEAR_RAD < bearings[name] < math.pi - CLEAR_RAD]
    sign = 1 if which == "nearest" else -1
    ranges_m = {name: sign * own.distance_m(targets[name]) for name in names}
    return [name for name in names if ranges_m[name] < min(ranges_m.values()) + CLEAR_M]
