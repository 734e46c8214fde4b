"""A typed order as a sentence. Nothing else goes into it, so it is what will be flown."""

from collections.abc import Sequence

from narcp_ros.orders.fields import OVERHEAD_HEIGHT_M, StepFields

SIDES = {
    "left": "on its left",
    "right": "on its right",
    "front": "in front of it",
    "behind": "behind it",
}
OWN_ARTICLES = ("the", "a", "an", "my", "our", "your", "his", "her", "their")


def sentence(steps: Sequence[StepFields]) -> str:
    """The steps have their defaults filled in."""
    clauses = [_clause(step) for step in steps]
    for index, step in enumerate(steps[:-1]):
        if step.verb == "orbit":
            clauses[index] += ", for one lap"
    text = "; then ".join(clauses)
    return f"{text[0].upper()}{text[1:]}."


def called(name: str | None) -> str:
    """ "the red van", but "Samira" and "my car"."""
    if name is None:
        return "the target"
    bare = name[0].isupper() or name.split()[0] in OWN_ARTICLES
    return name if bare else f"the {name}"


def _clause(step: StepFields) -> str:
    target, distance = called(step.target), f"{step.distance_m or 0:g} m"
    height_m = step.height_m or 0.0
    height = f"{abs(height_m):g} m {'above' if height_m > 0 else 'below'} it" if height_m else ""
    side = SIDES.get(step.side or "", "")
    match step.verb:
        case "follow" | "approach":
            start = f"{'following' if step.verb == 'follow' else 'going to'} {target}"
            if step.distance_m == 0:
                height = height or f"at least {OVERHEAD_HEIGHT_M:g} m above it"
                return f"{start}, {height.replace(' m ', ' m straight ')}"
            apart = f" at {distance}" if step.verb == "follow" else f", {distance} from it"
            return _listed(start + apart, side, height)
        case "orbit":
            way = "clockwise" if step.direction == "cw" else "anticlockwise"
            speed = "" if step.speed_mps == 1.5 else f"at {step.speed_mps:g} m/s"
            return _listed(f"circling {target} at {distance}", height, way, speed)
        case "face":
            return f"facing {target}"
        case "pass":
            return (
                f"passing {distance} to the {step.side} of {target}, "
                f"and stopping {step.beyond_m:g} m beyond it"
            )
        case "retreat":
            return f"backing {distance} further from {target}"
        case "move":
            return _move(step, distance)
        case "turn":
            return f"turning {step.angle_deg:g} degrees to the {step.direction}"
        case "land":
            place = f"{distance} from {target}" if step.distance_m else "here"
            return _listed(f"coming down to land {place}", side)
    return "stopping"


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
