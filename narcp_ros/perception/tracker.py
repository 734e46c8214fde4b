"""Who is who, from one picture to the next. Where that is not clear, a thing is lost.

A detection goes to a thing that was seen a moment ago, or else starts a new one. A new one that is
confirmed takes the name of a lost one only if it looks the same, could have got there, and has no
rival.
"""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import combinations
from typing import Any, Generic, TypeVar

import numpy as np

from narcp_ros.perception.appearance import Appearance
from narcp_ros.perception.boxes import Box
from narcp_ros.perception.detection import Detection
from narcp_ros.perception.kinds import family_of
from narcp_ros.perception.motion import Patience, Shot
from narcp_ros.perception.thing import CONFIRMING_HITS, UNLIKE, AnyMotion, Thing

ThisShot = TypeVar("ThisShot", bound=Shot)

MAX_THINGS = 48
STARTING_SCORE, SURE_SCORE = 0.7, 0.85
MAX_MISFIT = 16.0
# Costs are negative log-likelihoods.
UNLIKENESS_COST = 15.0  # of a likeness of 0
CLEAR_COST = 1.5  # by less than this, a choice between two would be a guess
SAME, SAME_MUCH_LATER, MUCH_LATER_S = 0.72, 0.85, 10.0  # the likeness of one that comes back
UNSEEN_RETURN_S = 3.0  # without pictures, nothing later can be known again
LONGEST_WAIT_S = 3.0  # before one that comes back at an odd place or pace is believed
TENTATIVE_S = 3.0  # for which an unconfirmed thing waits for its next detection


class Tracker(Generic[ThisShot, AnyMotion]):
    """Call `advance` with each shot in turn, and `detected` with any recent shot.

    Args:
        start: The motion of a new thing, or None for what is not to be tracked.
        return_misfit: From where one was last detected, and where another was first and is now:
            the misfit of their being one, and a cost for its vagueness. By default, by their boxes.
    """

    def __init__(
        self,
        start: Callable[[Detection, ThisShot], AnyMotion | None],
        patience: Patience,
        return_misfit: Callable[[AnyMotion, AnyMotion, AnyMotion], tuple[float, float]]
        | None = None,
    ) -> None:
        self._return_misfit = return_misfit
        self.things: list[Thing[AnyMotion]] = []
        self.followed: Thing[AnyMotion] | None = None  # which is never forgotten for room
        self._start, self._patience = start, patience
        self._counts: Counter[str] = Counter()

    def advance(self, shot: ThisShot, most_held: int = 6) -> None:
        """Only so many get a correlation filter's time: the followed one, then the largest."""
        self._forget(shot.stamp_s)
        for thing in self.things:
            thing.move_to(shot)
        boxes = self._boxes(shot)
        holdable = [thing for thing in self.things if self._may_be_held(thing, shot.stamp_s)]
        holdable.sort(key=lambda t: (t is not self.followed, -boxes[t].area if t in boxes else 0))
        for thing in holdable[:most_held]:
            thing.hold(shot, boxes, thing is self.followed)
        for thing in self.things:
            thing.lost |= shot.stamp_s - thing.seen_s > self._patience.unseen_s

    def detected(
        self,
        shot: ThisShot,
        detections: Sequence[Detection],
        window: Box,
        starting_score: float = STARTING_SCORE,
    ) -> None:
        """What a look through `window` found, in a shot no newer than the last."""
        picture, stamp_s, boxes = shot.picture, shot.stamp_s, self._boxes(shot)
        looks = [
            None if picture is None else Appearance.of(picture, d.box, d.shown == 1)
            for d in detections
        ]
        things = list(boxes)
        costs = np.array(
            [[_cost(t, shot, *two) for two in zip(detections, looks, strict=True)] for t in things]
        ).reshape(len(things), len(detections))
        clear, unclear = _pairs(
            costs,
            lambda first, second: things[first] in things[second].strangers,
            lambda first, second: detections[first].box.overlap(detections[second].box) < 0.1,
        )
        looked_at = [
            thing for thing, box in boxes.items() if _is_shown(box.within(shot.whole), window)
        ]
        for thing in looked_at:
            thing.looked_s, thing.misses = stamp_s, thing.misses + 1
        for column, (detection, look) in enumerate(zip(detections, looks, strict=True)):
            if column in clear:
                thing, sure = things[clear[column]], detection.score >= starting_score
                thing.note_detected(detection, shot, look, boxes)
                thing.evidence += 1.0 if sure else 0.25
            elif column not in unclear and detection.score >= starting_score:
                known = any(detection.box.share_in(box.scaled(1.5)) > 0.3 for box in boxes.values())
                if not (known and detection.is_coarse):
                    self._add(detection, shot)
        for thing in looked_at:
            was_close = math.dist(window[:2], boxes[thing][:2]) < boxes[thing].side
            thing.vain_looks += was_close and thing.misses > 0
        self._drop_twins(shot)
        self._recognise(shot)
        for thing in self.things:
            if not thing.name and thing.is_confirmed:
                self._counts[thing.kind] += 1
                thing.name = f"{thing.kind} {self._counts[thing.kind]}"

    def _add(self, detection: Detection, shot: ThisShot) -> None:
        if len(self.things) >= MAX_THINGS:
            spare = [thing for thing in self.things if thing.lost and thing is not self.followed]
            if not spare:
                return
            self._drop(min(spare, key=lambda thing: thing.seen_s))
        if motion := self._start(detection, shot):
            self.things.append(thing := Thing(motion, shot, detection))
            thing.votes[detection.kind] = thing.hits = 1

    def _drop_twins(self, shot: ThisShot) -> None:
        """Two boxes for one thing may have started two. `things` has the older first."""
        for (old, its), (new, box) in combinations(self._boxes(shot).items(), 2):
            same = family_of(old.kind) == family_of(new.kind) and new not in old.strangers
            twin = same and old.detected_s == shot.stamp_s and box.overlap(its) > 0.3
            if twin and new in self.things and new is not self.followed:
                self._drop(new)

    def _drop(self, thing: Thing[AnyMotion]) -> None:
        self.things.remove(thing)
        for other in self.things:
            other.strangers.discard(thing)

    def _boxes(self, shot: ThisShot) -> dict[Thing[AnyMotion], Box]:
        """Of those that are not lost."""
        motions = ((thing, thing.motion_at(shot)) for thing in self.things if not thing.lost)
        return {thing: motion.box for thing, motion in motions if motion and motion.box}

    def _may_be_held(self, thing: Thing[AnyMotion], stamp_s: float) -> bool:
        return not thing.lost and stamp_s - thing.detected_s <= self._patience.unconfirmed_s

    def _forget(self, stamp_s: float) -> None:
        for thing in list(self.things):
            if thing.name:
                gone = stamp_s - thing.seen_s > self._patience.remembered_s
            else:
                gone = thing.misses >= 5 or stamp_s - thing.detected_s > TENTATIVE_S
            if gone and thing is not self.followed:
                self._drop(thing)

    def _recognise(self, shot: ThisShot) -> None:
        missing = [t for t in self.things if t.name and (t.lost or t.is_missed)]
        present = [t for t in self.things if t.hits >= 2 and t not in missing and not t.lost]
        fits = [[self._as_return(old, new, shot) for new in present] for old in missing]
        costs, waits_s = np.reshape(fits, (len(missing), len(present), 2)).transpose(2, 0, 1)
        for column, row in _pairs(costs)[0].items():
            new = present[column]
            waited = shot.stamp_s - new.first_s >= waits_s[row, column]
            if new.hits >= CONFIRMING_HITS and new.detected_s == shot.stamp_s and waited:
                missing[row].become(new)
                self._drop(new)

    def _as_return(
        self, old: Thing[AnyMotion], new: Thing[AnyMotion], shot: ThisShot
    ) -> tuple[float, float]:
        """The cost of taking `new` for `old`, and for how long to wait for a likelier one."""
        motion, found = old.motion_at(shot), new.motion_at(shot)
        if new in old.strangers or not (motion and found and found.box and _is_alike(old, new)):
            return np.inf, 0.0
        unlike = UNLIKENESS_COST * (1 - (old.likeness(new.lately) or 1.0))
        if not self._return_misfit:
            misfit = motion.misfit(found.box)
            return (misfit / 2 + unlike if misfit <= MAX_MISFIT else np.inf), 0.0
        misfit, vague = self._return_misfit(old.last_detected, new.first, found)
        return misfit / 2 + vague + unlike, LONGEST_WAIT_S * min(misfit / MAX_MISFIT, 1.0)


def _is_shown(box: Box, window: Box) -> bool:
    return box.area > 0 and box.share_in(window) > 0.95


def _cost(thing: Thing[Any], shot: Shot, found: Detection, looks: Appearance | None) -> float:
    motion = thing.motion_at(shot)
    if not motion or family_of(thing.kind) != family_of(found.kind):
        return np.inf
    if (misfit := motion.misfit(found.box)) > MAX_MISFIT:
        return np.inf
    likeness = thing.likeness(looks)
    # After a gap, its place says less, so its looks must say more.
    least = UNLIKE + (SAME - UNLIKE) * min(max(shot.stamp_s - thing.seen_s - 0.2, 0.0) / 0.6, 1.0)
    if likeness is not None and likeness < least:
        return np.inf
    unlike = UNLIKENESS_COST * (1 - (likeness or SAME))
    vague = math.log1p((motion.spread_px / (0.25 * found.box.side)) ** 2)
    return float(misfit / 2 + vague + unlike + 2 * CLEAR_COST * (not thing.name))


def _is_alike(old: Thing[Any], new: Thing[Any]) -> bool:
    only_a_shirt = new.lately and not new.lately.is_whole
    if only_a_shirt or family_of(old.kind) != family_of(new.kind):
        return False
    gap_s, likeness = new.detected_s - old.detected_s, old.likeness(new.lately)
    if likeness is None:
        return gap_s <= UNSEEN_RETURN_S
    return likeness >= SAME + (SAME_MUCH_LATER - SAME) * min(gap_s / MUCH_LATER_S, 1.0)


def _pairs(
    costs: np.ndarray,
    rows_differ: Callable[[int, int], bool] = lambda *_: True,
    columns_differ: Callable[[int, int], bool] = lambda *_: True,
) -> tuple[dict[int, int], set[int]]:
    """Each column's row, cheapest first; and the columns that could as well go to another.

    Two that may be one and the same thing are no rivals.
    """
    left, chosen = costs.copy(), {}
    while left.size and np.isfinite(left.min()):
        row, column = divmod(int(left.argmin()), left.shape[1])
        chosen[column] = row
        left[row], left[:, column] = np.inf, np.inf
    column_of, unclear = {row: column for column, row in chosen.items()}, set()
    for column, row in chosen.items():
        for rival in set(range(len(costs))) - {row}:
            extra = costs[rival, column] - costs[row, column]
            if (its := column_of.get(rival)) is not None:
                extra += costs[row, its] - costs[rival, its]
            if extra < CLEAR_COST and rows_differ(row, rival):
                unclear.add(column)
        for spare in set(range(costs.shape[1])) - chosen.keys():
            if costs[row, spare] - costs[row, column] < CLEAR_COST and columns_differ(
                column, spare
            ):
                unclear |= {column, spare}
    return {column: row for column, row in chosen.items() if column not in unclear}, unclear
