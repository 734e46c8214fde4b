"""The thing in the user's box: which detection is its own, and what that tells."""

import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from narcp_ros.perception.appearance import Appearance
from narcp_ros.perception.boxes import Box
from narcp_ros.perception.detection import Detection
from narcp_ros.perception.kinds import PEOPLE, family_of
from narcp_ros.perception.picture_motion import PictureMotion, VideoShot
from narcp_ros.perception.thing import Thing

RELIABLE, FINDABLE = 0.5, 0.3  # from which the detector is missed, and may end a loss
CORRECTING = 0.35  # the share of the way to a reliable detector's box
FIRST_LOOKS = 4  # of a kind, which show its convention however late they come
GAP_S, LEAST_LIKENESS = 0.35, 0.6  # after such a gap, it must look so alike
WAITING_S = 4.0  # after which it may be one that seemed too far: the camera may have jumped
TOO_FAR_SIDES = 1.5
# Costs are negative log-likelihoods.
MOST_COST, CLEAR_COST = 9.0, 1.0
UNLIKENESS_COST = 12.0  # of a likeness of 0
ANYWHERE_COST, RESIZED_COST, TOO_FAR_COST = 5.5, 3.0, 4.0


class Convention:
    """How the user's box lies round the detector's: often looser, or round a rider alone."""

    def __init__(self) -> None:
        self._total, self._weight, self.count = np.zeros(4), 1.5, 0

    def learn(self, ours: Box, found: Box, age_s: float) -> None:
        """The older our box is, the less it is still the user's."""
        self.count += 1
        weight = max(math.exp(-age_s), 0.4 * (self.count <= FIRST_LOOKS))
        offset = np.subtract(ours[:2], found[:2]) / found[2:]
        self._total += weight * np.array([*offset, *np.log(np.divide(ours[2:], found[2:]))])
        self._weight += weight

    def applied(self, box: Box) -> Box:
        right, down, wider, higher = (self._total / self._weight).tolist()
        moved = box._replace(x=box.x + right * box.width, y=box.y + down * box.height)
        return moved.scaled(math.exp(wider), math.exp(higher))


class BoxedThing(Thing[PictureMotion]):
    """It may be anything, so the detector is believed only as far as it has proved to know it."""

    def __init__(self, shot: VideoShot, box: Box, looks: Sequence[list[Detection]]) -> None:
        """`looks` has what each of several looks has found round the box."""
        first = Detection(box, "", 1.0)
        super().__init__(PictureMotion.start(first, shot), shot, first)
        self.name = "target"
        self._confirmed = self.motion  # where it would be, going on from its last detection
        self._detected_height = box.height
        self._too_far: set[Thing[PictureMotion]] = set()
        self._conventions: defaultdict[str, Convention] = defaultdict(Convention)
        for found in looks:
            best = max(found, key=lambda each: each.box.overlap(box), default=None)
            if best and best.box.overlap(box) > 0.35 and best.box.height < 1.4 * box.height:
                self._convention(best).learn(box, best.box, 0.0)
                self.votes[best.kind] += 1
                self.reliability += best.score / (len(looks) + 0.5)

    @property
    def is_missed(self) -> bool:
        return self.misses >= 2 and self.reliability > RELIABLE

    @property
    def is_crowded(self) -> bool:
        """Then nothing is learned: it might be another's looks."""
        box = self.motion.box
        return any(box.share_in(its) > 0.25 and box.area > its.area / 4 for its in self.beside)

    @property
    def beside(self) -> list[Box]:
        """Where the strangers are."""
        return [other.motion.box for other in self.strangers if not other.lost]

    def move_on(self, shot: VideoShot) -> None:
        if not self.motion.stamp_s:
            self.motion = self._confirmed = self.motion.perhaps_filmed(shot)
        self.motion, self._confirmed = self.motion.ahead(shot), self._confirmed.ahead(shot)

    def claim(self, shot: VideoShot, box: Box) -> float:
        """From 0 to 1: how likely it is that what has its shape at that box is no stranger."""
        after_gap = shot.stamp_s - self.seen_s > GAP_S
        if not (after_gap or self.strangers):
            return 1.0
        looks = Appearance.of(shot.picture, box)
        if after_gap and self._is_unlike(looks):
            return 0.0
        ours = _place_cost(self.motion, box) + _looks_cost(self, looks)
        theirs = self._strangers_cost(box, looks, family_of(self.kind))
        return 1 / (1 + math.exp(min(ours - theirs + CLEAR_COST * after_gap, 30)))

    def note_held(self, shot: VideoShot, box: Box, sure: float, whole: float, rate: float) -> None:
        self._note_seen(self.motion.held(box, sure, whole), shot.stamp_s)
        if self.lately and self.reliability < RELIABLE:  # no detection will do it
            self.lately = self.lately.towards(Appearance.of(shot.picture, box), rate)

    def note_missed(self, shot: VideoShot, others: Sequence[Thing[PictureMotion]]) -> None:
        """Who shows where it could not yet be is another, even when it could have got there."""
        self.misses += 1
        self._too_far.intersection_update(others)
        fresh = (other for other in others if other.detected_s == shot.stamp_s)
        self._too_far.update(other for other in fresh if self._is_too_far(other.motion.box))

    def own_among(
        self, shot: VideoShot, found: Sequence[Detection], quality: float
    ) -> Detection | None:
        """None where it would be a guess. `quality` is that with which it is held."""
        costs = {each: self._cost(shot, each, quality) for each in found}
        best = min(costs, key=costs.__getitem__, default=None)
        if not best or costs[best] > MOST_COST:
            return None
        rivals = (each for each, cost in costs.items() if cost < costs[best] + CLEAR_COST)
        return None if any(each.box.overlap(best.box) < 0.2 for each in rivals) else best

    def note_own(self, shot: VideoShot, found: Detection) -> None:
        ours, convention = self.motion.box, self._convention(found)
        is_held = self.seen_s == shot.stamp_s
        if is_held and convention.applied(found.box).overlap(ours) > 0.3:
            # A box that another kind's detections have kept right is as good as the first.
            kept = self.hits > 2 * convention.count + FIRST_LOOKS and convention.count < FIRST_LOOKS
            convention.learn(ours, found.box, shot.stamp_s - kept * self.detected_s)
        box = convention.applied(found.box)
        if is_held and box.overlap(ours) > 0.2:
            # One box of another height is likely round a part of it, or round its shadow too.
            odd = min(abs(math.log(box.height / h)) for h in (ours.height, self._detected_height))
            trust = max(self.reliability, 0.2) ** 2 / (1 + (odd / 0.25) ** 2)
            motion = self.motion.towards(box, CORRECTING * trust)
        elif self.lost:
            motion = PictureMotion.start(found._replace(box=box), shot)
        else:
            motion = min(self.motion, self._confirmed, key=lambda each: _place_cost(each, box))
            motion = motion.detected(found._replace(box=box), shot)
        self._note_seen(motion, shot.stamp_s)
        self._confirmed, self._detected_height, self.detected_s = motion, box.height, shot.stamp_s
        self.votes[found.kind] += 1
        self.reliability += 0.2 * (found.score / math.sqrt(self.misses + 1) - self.reliability)
        self.hits, self.misses = self.hits + 1, 0
        self._too_far.clear()
        if self.usual and self.lately and not self.is_crowded:
            looks = Appearance.of(shot.picture, box)
            self.usual = self.usual.towards(looks, max(1 / (self.hits + 1), 0.02))
            self.lately = self.lately.towards(looks, 0.3)

    def _cost(self, shot: VideoShot, found: Detection, quality: float) -> float:
        ours, box = self.motion.box, self._convention(found).applied(found.box)
        family, is_held = family_of(found.kind), self.seen_s == shot.stamp_s
        kin = sum(count for kind, count in self.votes.items() if family_of(kind) == family)
        belief = found.score * (kin + 0.2) / (self.votes.total() + 0.6)
        if self.reliability < (RELIABLE if is_held else FINDABLE):  # it may only refine our box
            least = 0.25 if belief > 0.6 and self.hits else 0.4
            fits = box.overlap(ours) > least and not self.lost
            return 8 * (1 - box.overlap(ours)) - math.log(belief) if fits else math.inf
        if belief < 0.05 or self._is_too_far(box):
            return math.inf
        places = [_place_cost(self.motion, box)]
        if self.is_missed or not is_held:
            places.append(_place_cost(self._confirmed, box))
        if (
            is_held
            and box.overlap(ours) > 0.2
            and max(ours.share_in(box), box.share_in(ours)) > 0.7
        ):
            places.append(RESIZED_COST)
        if self.lost:  # the camera's motion may have been misjudged too
            places.append(ANYWHERE_COST + (2 * math.log(box.side / ours.side)) ** 2)
        looks = Appearance.of(shot.picture, box)
        if not is_held and self._is_unlike(looks):
            return math.inf
        cost = min(places) + _looks_cost(self, looks) - math.log(belief)
        # A firm hold speaks for the detection that it lies on, and against any other.
        cost += min(max(6 * (quality - 0.65), 0), 3) * (-1 if box.overlap(ours) > 0.3 else 1)
        theirs = self._strangers_cost(found.box, looks, family)
        return cost if cost + CLEAR_COST * (not is_held) < theirs else math.inf

    def _is_too_far(self, box: Box) -> bool:
        """Until it is lost, it is more likely hidden than to have leapt."""
        return not self.lost and all(
            _place_cost(motion, box) > TOO_FAR_COST
            and math.dist(box[:2], motion.box[:2]) > TOO_FAR_SIDES * box.side
            for motion in (self.motion, self._confirmed)
        )

    def _is_unlike(self, looks: Appearance) -> bool:
        return (self.likeness(looks) or 0.0) < LEAST_LIKENESS

    def _strangers_cost(self, box: Box, looks: Appearance, family: str) -> float:
        patient = self.motion.stamp_s - self.seen_s < WAITING_S
        others = self.strangers | self._too_far if patient else self.strangers
        alike = (other for other in others if family_of(other.kind) == family)
        costs = (_place_cost(other.motion, box) + _looks_cost(other, looks) for other in alike)
        return min(costs, default=math.inf)

    def _convention(self, found: Detection) -> Convention:
        """A rider's box is not that of rider and cycle, but a car's is the same under any label."""
        return self._conventions[found.kind if found.kind in PEOPLE else ""]


def _place_cost(motion: PictureMotion, box: Box) -> float:
    vague = math.log1p((motion.spread_px / (0.4 * box.side)) ** 2)
    return motion.misfit(box) / 2 + min(vague, 4.0)


def _looks_cost(thing: Thing[PictureMotion], looks: Appearance) -> float:
    likeness = thing.likeness(looks)
    return UNLIKENESS_COST * (0.2 if likeness is None else 1 - likeness)
