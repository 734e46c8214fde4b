"""A typed order as a sentence. Nothing else goes into it, so it is what will be flown."""

from collections.abc import Sequence

from narcp_ros.core.sight import is_seen_name
from narcp_ros.orders.fields import COMPASS_DEG, OVERHEAD_HEIGHT_M, RULE_VERBS, StepFields

SIDES = {
    "left": "on its left",
    "right": "on its right",
    "front": "in front of it",
    "behind": "behind it",
}
EVENTS = {"stopped": "has stopped", "moving": "moves off", "lost": "is lost"}
OWN_ARTICLES = ("the", "a", "an", "my", "our", "your", "his", "her", "their")


def sentence(steps: Sequence[StepFields]) -> str:
    """The steps have their defaults filled in."""
    flown = [step for step in steps if step.verb not in RULE_VERBS]
    clauses = [
        _listed(_start(step) + _clause(step), _speed(step), _end(step, index + 1 < len(flown)))
        for index, step in enumerate(flown)
    ]
    rules = [_rule(step) for step in steps if step.verb in RULE_VERBS]
    texts = filter(None, ["; then ".join(clauses), *rules])
    return " ".join(f"{text[0].upper()}{text[1:]}." for text in texts)


def called(name: str | None) -> str:
    """ "the red van", but "Samira", "my car" and "person 2"."""
    if name is None:
        return "the target"
    bare = name[0].isupper() or name.split()[0] in OWN_ARTICLES or is_seen_name(name)
    return name if bare else f"the {name}"


def _clause(step: StepFields) -> str:
    target, distance = called(step.target), f"{step.distance_m or 0:g} m"
    height_m = step.height_m or 0.0
    height = f"{abs(height_m):g} m {'above' if height_m > 0 else 'below'} it" if height_m else ""
    side = _side(step)
    match step.verb:
        case "follow" | "approach":
            start = f"{'following' if step.verb == 'follow' else 'going to'} {target}"
            if step.distance_m == 0:
                height = height or f"at least {OVERHEAD_HEIGHT_M:g} m above it"
                return f"{start}, {height.replace(' m ', ' m straight ')}"
            how_far = f" at {distance}" if step.verb == "follow" else f", {distance} from it"
            return _listed(start + how_far, side, height)
        case "orbit":
            way = "clockwise" if step.direction == "cw" else "anticlockwise"
            growth = f"spiralling {step.growth_m:g} m out and up" if step.growth_m else ""
            return _listed(f"circling {target} at {distance}", height, way, growth)
        case "face":
            return f"facing {target}"
        case "pass":
            where = f"{distance} to the {step.side} of"
            where = f"at least {distance} above" if step.side == "above" else where
            return f"passing {where} {target}, and stopping {step.beyond_m:g} m beyond it"
        case "retreat":
            rising = f"rising {step.growth_m:g} m" if step.growth_m else ""
            return _listed(f"backing {distance} further from {target}", rising)
        case "move":
            return _move(step, distance)
        case "turn" if step.heading_deg is not None:
            points = [name for name, deg in COMPASS_DEG.items() if deg == step.heading_deg % 360]
            return _listed(f"turning to heading {step.heading_deg:g}", *points)
        case "turn":
            return f"turning {step.angle_deg:g} degrees to the {step.direction}"
        case "land":
            place = f"{distance} from {target}" if step.distance_m else "here"
            return _listed(f"coming down to land {place}", side)
    return {
        "wait": "waiting",
        "home": "flying home, at this height",
        "resume": "resuming",
        "ask": f"asking about the {step.about}",
    }.get(step.verb, "stopping")


def _side(step: StepFields) -> str:
    if step.side in COMPASS_DEG:
        return f"to the {step.side} of it"
    if step.side and step.angle_deg is not None:
        return f"{step.angle_deg:g} degrees {step.side} of its front"
    return SIDES.get(step.side or "", "")


def _speed(step: StepFields) -> str:
    if step.speed_mps == (1.5 if step.verb == "orbit" else None):
        return ""
    return f"{'closing in ' * (step.verb == 'follow')}at {step.speed_mps:g} m/s"


def _event(event: str, step: StepFields) -> str:
    return f"{called(step.watched) if step.watched else 'it'} {EVENTS[event]}"


def _start(step: StepFields) -> str:
    if step.when:
        return f"when {_event(step.when, step)}, "
    return f"after {step.after_s:g} s, " if step.after_s else ""


def _end(step: StepFields, is_followed: bool) -> str:
    if step.until:
        return f"until {_event(step.until, step)}"
    if step.duration_s:
        return f"for {step.duration_s:g} s"
    laps = step.laps or (step.verb == "orbit" and is_followed)
    return "for one lap" if laps == 1 else f"for {laps:g} laps" if laps else ""


def _rule(step: StepFields) -> str:
    if step.verb == "avoid":
        return f"keeping {step.distance_m:g} m clear of {called(step.target)}"
    if step.verb == "lift":
        return "lifting the last rule" if step.which == "last" else "lifting all rules"
    bounds = (("above", step.floor_m), ("below", step.ceiling_m))
    return "staying " + " and ".join(f"{way} {z:g} m" for way, z in bounds if z is not None)


def _move(step: StepFields, distance: str) -> str:
    if step.altitude_m is not None:
        return f"going to an altitude of {step.altitude_m:g} m"
    if step.angle_deg is not None:
        return f"moving {distance}, {step.angle_deg:g} degrees {step.direction} of the nose"
    if step.slope_deg is not None:
        return f"moving {distance} forward, {step.direction} a slope of {step.slope_deg:g} degrees"
    return f"moving {distance} {step.direction}"


def _listed(*parts: str) -> str:
    return ", ".join(part for part in parts if part)
