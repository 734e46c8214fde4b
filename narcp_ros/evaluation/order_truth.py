"""Whether a path obeys an order, worked out apart from the geometry that the pilots use.

The targets stand still during the order. Then they drift a little, to show whether the drone
goes along: that tells following from having merely stopped there.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from narcp_ros.core.state import Floats, States, wrap
from narcp_ros.orders.fields import COMPASS_DEG, HOLDING_VERBS, OVERHEAD_HEIGHT_M, key_of
from narcp_ros.orders.order import Order
from narcp_ros.tasks.station.scenarios import END_M, END_RAD

PASSED_M, PASSED_RAD = 1.0, 0.4  # for a step before the last, which the drone does not wait at
SPEED_SHARE = 0.2  # of an orbit's speed, that it may be off by
NEAR_SIDE_RAD = np.pi / 4
# Counter-clockwise from the line of sight to a standing target, or from the nose.
SIDE_DEG = {"left": 90, "right": -90, "front": 180, "behind": 0}
MOVE_DEG = {"forward": 0, "left": 90, "back": 180, "right": -90}
JUDGED = {
    "follow": "target distance height side",
    "approach": "target distance height side",
    "orbit": "target distance height speed direction",
    "face": "target",
    "pass": "target side distance beyond",
    "retreat": "target distance",
    "move": "direction distance angle slope altitude",
    "turn": "direction angle",
    "land": "target distance side",
    "stop": "",
}


@dataclass(frozen=True)
class Flown:
    path: States  # from the moment of the order until the drone has settled
    step_starts: list[int]  # the rows at which the pilot went on to another step
    drift_m: Floats  # of all targets, after that
    end: States  # the drone after the drift
    lowest_z: float = 0.0  # where the limits end a landing


def can_judge(order: Order) -> bool:
    """Whether its places alone say what it means, with no time, rule or compass in it."""
    return all(
        step.verb in JUDGED
        and set(map(key_of, step.said)) <= set(JUDGED[step.verb].split())
        and step.side in (None, *SIDE_DEG)
        and step.direction not in COMPASS_DEG
        for step in order.steps
    )


def obeys(
    meaning: Order, flown: Flown, targets: Mapping[str, Floats], standing: Order | None = None
) -> bool:
    """What the words leave open, such as which way to circle, may be flown either way."""
    return any(_Judge(flown, targets, standing).passes(steps) for steps in _readings(meaning))


def _readings(meaning: Order) -> Iterator[tuple[Order, ...]]:
    open_to = {"orbit": ("direction", "cw", "ccw"), "pass": ("side", "left", "right")}
    open_to["turn"] = ("direction", "left", "right")
    choices = []
    for step in meaning.steps:
        key, *words = open_to.get(step.verb, ("",))
        said = [{key: word, **step.said} for word in words] or [step.said]
        choices.append(dict.fromkeys(Order(step.verb, **each) for each in said))
    return product(*choices)


def _towards(angle_rad: float, length_m: float, up_m: float = 0.0) -> Floats:
    return np.array([length_m * math.cos(angle_rad), length_m * math.sin(angle_rad), up_m])


def _bearing(start: Floats, end: Floats) -> float:
    return math.atan2(end[1] - start[1], end[0] - start[0])


class _Judge:
    def __init__(self, flown: Flown, targets: Mapping[str, Floats], standing: Order | None) -> None:
        self._flown, self._targets, self._standing = flown, targets, standing
        self._position: Floats = flown.path.position[0]
        self._yaw = float(flown.path.yaw[0])
        self._row = 0
        self._held = standing if standing and standing.verb in HOLDING_VERBS else None

    def passes(self, steps: tuple[Order, ...]) -> bool:
        *before, last = steps
        return all(self._went_by(self._meant(s)) for s in before) and self._ended(self._meant(last))

    def _meant(self, step: Order) -> Order:
        """With what is unsaid filled in, for a step that begins where the judge now is."""
        held = self._held if self._held and self._held.target == step.target else None
        if held and step.distance_m is None and step.verb in ("follow", "orbit", "pass"):
            stays_overhead = step.verb == "follow" and not step.side and step.height_m != 0
            if held.distance_m or stays_overhead:
                step = replace(step, distance_m=held.distance_m)
        step = step.filled()
        if step.verb in HOLDING_VERBS:
            if step.height_m is None:
                above_m = float(self._position[2] - self._targets[str(step.target)][2])
                height_m = above_m if held else max(above_m, 0.0)
                if step.distance_m == 0 and not (held and held.distance_m == 0):
                    height_m = max(height_m, OVERHEAD_HEIGHT_M)
                step = replace(step, height_m=height_m)
            self._held = step
        elif step.verb == "retreat":
            range_m = math.dist(self._position[:2], self._targets[str(step.target)][:2])
            self._held = Order("follow", step.target, range_m + (step.distance_m or 0.0))
        return step

    def _went_by(self, step: Order) -> bool:
        path = self._flown.path.take(slice(self._row, None))
        if step.verb == "orbit":
            return self._lapped(step, path)
        later = (start for start in self._flown.step_starts if start > self._row + 1)
        nose_counts = self._advance(step, next(later, -1))
        there = np.linalg.norm(path.position - self._position, axis=1) <= PASSED_M
        if nose_counts:
            there &= np.abs(wrap(path.yaw - self._yaw)) <= PASSED_RAD
        if step.verb == "turn":
            there &= np.abs(np.unwrap(path.yaw) - path.yaw[0] - _turn_rad(step)) < np.pi
        self._row += int(there.argmax())
        return bool(there.any())

    def _lapped(self, step: Order, path: States) -> bool:
        """A lap ends wherever it began, so the next step starts from where the pilot left it."""
        off_m, angle_rad = self._on_circle(step, path.position)
        swept_rad = np.cumsum(np.r_[0, wrap(np.diff(angle_rad))] * (off_m < 2 * PASSED_M))
        for row in (start - self._row for start in self._flown.step_starts if start > self._row):
            if swept_rad[row] * _sense(step) > 0.9 * math.tau and off_m[row] <= PASSED_M:
                self._position, self._yaw = path.position[row], float(path.yaw[row])
                self._row += row
                return True
        return False

    def _ended(self, step: Order) -> bool:
        flown = self._flown
        position, yaw = flown.end.position[0], float(flown.end.yaw[0])
        nose_counts = self._advance(step, -1)
        if step.verb in HOLDING_VERBS:
            position = position - flown.drift_m
        off_m = float(np.linalg.norm(position - self._position))
        if step.verb == "orbit":
            off_m = float(self._on_circle(step, position[None])[0][0])
            self._yaw = _bearing(position, self._targets[str(step.target)])
        if step.verb == "face":
            self._yaw = _bearing(position, self._targets[str(step.target)] + flown.drift_m)
        if step.verb == "turn":
            yaws = np.unwrap(flown.path.yaw[self._row :])
            if abs(yaws[-1] - yaws[0] - _turn_rad(step)) > np.pi:
                return False
        nose_rad = abs(math.remainder(yaw - self._yaw, math.tau)) * nose_counts
        return off_m <= END_M and nose_rad <= END_RAD and self._moves_rightly(step)

    def _moves_rightly(self, step: Order) -> bool:
        velocity = self._flown.path.velocity[-1]
        if step.verb != "orbit":
            return bool(np.linalg.norm(velocity) < END_M)
        angle_rad = self._on_circle(step, self._flown.path.position[-1:])[1][0]
        along_mps = velocity @ _towards(angle_rad + np.pi / 2, _sense(step))
        return bool(abs(along_mps / step.speed_mps - 1) <= SPEED_SHARE)

    def _on_circle(self, step: Order, positions: Floats) -> tuple[Floats, Floats]:
        """How far each position is from the step's circle, and its angle on it."""
        east, north, up = (positions - self._targets[str(step.target)]).T
        off_m = np.hypot(np.hypot(east, north) - step.distance_m, up - step.height_m)
        return off_m, np.arctan2(north, east)

    def _advance(self, step: Order, end_row: int) -> bool:
        """Move to where the step ends. Returns whether it says where the nose points.

        With no side said, the side is the one that the drone is on at `end_row`: any for follow,
        and otherwise one near to where it came from.
        """
        start, distance_m = self._position, step.distance_m or 0.0
        standing, self._standing = self._standing, None
        if step.target is None:
            self._position = np.array(_moved(step, start, self._yaw))
            self._position[2] += self._flown.lowest_z * (step.verb == "land")
            self._yaw += _turn_rad(step) if step.verb == "turn" else 0.0
            return step.verb != "land"
        target = self._targets[step.target]
        overhead = math.dist(start[:2], target[:2]) < 0.2
        sight_rad = self._yaw if overhead else _bearing(start, target)
        if step.verb == "pass":
            aside = _towards(sight_rad + math.radians(SIDE_DEG[str(step.side)]), distance_m)
            beyond = _towards(sight_rad, step.beyond_m or 0.0, start[2] - target[2])
            self._position = target + aside + beyond
            return False
        taken_rad = _bearing(self._flown.path.position[end_row], target)
        near = abs(math.remainder(taken_rad - sight_rad, math.tau)) <= NEAR_SIDE_RAD
        if not step.side and distance_m and (near or overhead or step.verb == "follow"):
            sight_rad = taken_rad
        if step.verb == "retreat":
            range_m = math.dist(start[:2], target[:2]) + distance_m
            self._position = target + _towards(sight_rad, -range_m, start[2] - target[2])
        elif step.verb != "face":
            kept = standing and all(
                getattr(standing, key) == getattr(step, key) for key in ("verb", "target", "side")
            )
            side_rad = math.radians(SIDE_DEG["front" if kept else step.side or "front"])
            up_m = self._flown.lowest_z - target[2] if step.verb == "land" else step.height_m or 0.0
            self._position = target + _towards(sight_rad + side_rad, distance_m, up_m)
        self._yaw = sight_rad if step.distance_m == 0 else _bearing(self._position, target)
        return step.verb not in ("retreat", "land") and step.distance_m != 0


def _moved(step: Order, start: Floats, yaw: float) -> Floats:
    if step.verb == "land" or step.altitude_m is not None:
        return np.array([start[0], start[1], step.altitude_m or 0.0])
    if step.verb != "move":
        return start
    length_m = step.distance_m or 0.0
    if step.direction in MOVE_DEG:
        aimed = step.angle_deg is not None
        off_rad = _turn_rad(step) if aimed else math.radians(MOVE_DEG[step.direction])
        return start + _towards(yaw + off_rad, length_m)
    slope_rad = math.radians(90 if step.slope_deg is None else step.slope_deg)
    up_m = length_m * math.sin(slope_rad) * (1 if step.direction == "up" else -1)
    return start + _towards(yaw, length_m * math.cos(slope_rad), up_m)


def _turn_rad(step: Order) -> float:
    return math.radians(step.angle_deg or 0.0) * (-1 if step.direction == "right" else 1)


def _sense(orbit: Order) -> int:
    return -1 if orbit.direction == "cw" else 1
