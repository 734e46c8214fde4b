"""One thing that is being tracked: where it is, how it looks, and how sure that is."""

from __future__ import annotations

from collections import Counter, deque
from collections.abc import Mapping
from typing import Any, Generic, TypeVar

from narcp_ros.perception.appearance import Appearance
from narcp_ros.perception.boxes import Box, Picture
from narcp_ros.perception.correlation import CorrelationFilter
from narcp_ros.perception.detection import Detection
from narcp_ros.perception.kinds import DRESSED, PEOPLE
from narcp_ros.perception.motion import Motion, Shot

AnyMotion = TypeVar("AnyMotion", bound=Motion[Any])

CONFIRMING_HITS = 3
KEPT_SHOTS = 64  # for detections that come late
LEAST_STRENGTH = 0.2  # of the correlation filter's answer
HOLDING, LEARNING = 0.55, 0.8  # shares of its usual strength, from which it is believed and learns
UNLIKE = 0.55  # a likeness below this is another thing's
LEARNING_PER_S = 0.4
TAUGHT_EVERY_S = 0.35  # for one that is not followed: learning takes most of a filter's time


class Thing(Generic[AnyMotion]):
    """Attributes:
    name: Given once it is confirmed.
    strangers: Those that were seen elsewhere at the same time, and so can never be this one.
    """

    def __init__(self, motion: AnyMotion, shot: Shot, found: Detection) -> None:
        box = found.box
        self.name = ""
        self.motion = self.last_seen = motion
        self.first = self.last_detected = motion  # the first since it last came into sight
        self.first_s = shot.stamp_s
        self.past: deque[tuple[float, AnyMotion]] = deque([(shot.stamp_s, motion)], KEPT_SHOTS)
        self.seen_s = self.detected_s = self.looked_s = self._taught_s = shot.stamp_s
        self.hits = self.misses = 0  # detections in all, and looks without one since the last
        self.reliability = 0.0  # how often the detector has found it of late, before those misses
        self.evidence = 1.0  # its hits, of which a weak one counts for little
        self.lost = False
        self.vain_looks = 0  # close ones. After each, the next is from another distance
        self.votes: Counter[str] = Counter()
        self.strangers: set[Thing[AnyMotion]] = set()
        self.usual = self.lately = (
            None if shot.picture is None else Appearance.of(shot.picture, box, found.shown == 1)
        )
        self._filter = None if shot.picture is None else CorrelationFilter(shot.picture, box)
        self._strength, self._learned = 0.6, int(not found.is_coarse)

    @property
    def kind(self) -> str:
        """A rider's cycle is often missed, and seldom imagined."""
        weighed = {k: votes * (3 if k in PEOPLE[1:] else 1) for k, votes in self.votes.items()}
        return max(weighed, key=weighed.__getitem__, default="")

    @property
    def is_confirmed(self) -> bool:
        """Its name tells its kind for good, so that waits while the detector wavers."""
        agreed = self.hits >= CONFIRMING_HITS * min(len(self.votes), 2)
        return agreed and self.evidence >= CONFIRMING_HITS

    @property
    def attributes(self) -> dict[str, str]:
        colours = self.usual.colours(self.kind in DRESSED) if self.usual else {}
        return {"kind": self.kind, **colours}

    @property
    def is_missed(self) -> bool:
        """The detector used to find it and no longer does, so the filter may have slipped."""
        return self.misses >= 3 and self.reliability > 0.5

    def motion_at(self, shot: Shot) -> AnyMotion | None:
        """None if that was before it was first seen, or too long ago."""
        for then_s, motion in reversed(self.past):
            if then_s <= shot.stamp_s:
                moved: AnyMotion = motion if then_s == shot.stamp_s else motion.ahead(shot)
                return moved
        return None

    def likeness(self, other: Appearance | None) -> float | None:
        """None until there has been a sharp picture of it."""
        if not (other and self.usual and self.lately and self._learned):
            return None
        return max(self.usual.likeness(other), self.lately.likeness(other))

    def move_to(self, shot: Shot) -> None:
        self.motion = self.motion.ahead(shot)
        self.past.append((shot.stamp_s, self.motion))

    def hold(self, shot: Shot, others: Mapping[Thing[AnyMotion], Box], followed: bool) -> None:
        """Find it in the newest shot by the correlation filter. `others` are expected there."""
        picture, near = shot.picture, self.motion.box
        if picture is None or not (self._filter and near) or near.share_in(shot.whole) < 0.3:
            return
        crowded = self._is_crowded(near, others)
        spread_px = 3 * self.motion.spread_px + 0.3 * near.side
        box, strength = self._filter.find(picture, near, spread_px)
        wary = crowded or self.is_missed
        if strength < max(LEAST_STRENGTH, (LEARNING if wary else HOLDING) * self._strength):
            return
        looks = Appearance.of(picture, box)
        rivals = [t for t, its in others.items() if t in self.strangers and its.overlap(box) > 0.2]
        least = max([UNLIKE + 0.15 * wary, *((t.likeness(looks) or 0.0) + 0.05 for t in rivals)])
        if self._learned and (self.likeness(looks) or 0.0) < least:
            return
        sure = min(strength / (LEARNING * self._strength), 1.0) ** 3
        self._note_seen(self.motion.held(box, sure), shot.stamp_s)
        seconds = min(shot.stamp_s - self._taught_s, 0.2 if followed else 2 * TAUGHT_EVERY_S)
        if not (crowded or self.is_missed) and (followed or seconds >= TAUGHT_EVERY_S):
            self._taught_s = shot.stamp_s
            self._filter.learn(picture, box, max(LEARNING_PER_S * seconds, 0.02) * sure)
            self._strength += 0.05 * sure * (strength - self._strength)
            # No detector will do it.
            if self.lately and self.lately.is_whole and self.reliability < 0.5:
                self.lately = self.lately.towards(looks, LEARNING_PER_S * seconds * sure)

    def note_detected(
        self,
        detection: Detection,
        shot: Shot,
        looks: Appearance | None,
        others: Mapping[Thing[AnyMotion], Box],
    ) -> None:
        """Goes back to that shot: what was held since then came from the box that this corrects."""
        before = self.motion_at(shot) or self.motion
        agrees = before.box is not None and before.box.overlap(detection.box) > 0.45
        was_held = agrees and self.seen_s >= shot.stamp_s
        self.votes[detection.kind] += 1 if detection.is_coarse else 3
        self._note_seen(before.detected(detection._replace(kind=self.kind), shot), shot.stamp_s)
        self.last_detected = self.motion
        self.reliability += 0.25 * (1 / max(self.misses, 1) - self.reliability)
        self.detected_s = self.looked_s = shot.stamp_s
        self.hits, self.misses = self.hits + 1, 0
        for other, its in others.items():
            if other is not self and its.overlap(detection.box) < 0.05 and other.misses <= 1:
                self.strangers.add(other)
                other.strangers.add(self)
        crowded = self._is_crowded(detection.box, others)
        if (
            shot.picture is not None
            and looks
            and not (crowded or detection.is_coarse)
            and (box := self.motion.box)
        ):
            self._learn(shot.picture, box, looks, was_held)

    def become(self, other: Thing[AnyMotion]) -> None:
        """Go on from where `other` is, which has turned out to be this one."""
        self.motion, self.last_seen = other.motion, other.last_seen
        self.past, self.last_detected = other.past, other.last_detected
        self.first, self.first_s = other.first, other.first_s
        self.seen_s, self.detected_s, self.looked_s = other.seen_s, other.detected_s, other.looked_s
        self.lately, self._filter, self._strength = other.lately, other._filter, other._strength
        self.lost, self.misses = False, 0
        self.strangers |= other.strangers
        for stranger in other.strangers:
            stranger.strangers.add(self)

    def _is_crowded(self, box: Box, others: Mapping[Thing[AnyMotion], Box]) -> bool:
        """Then nothing is learned: it might be another's looks."""
        near = (its for other, its in others.items() if other in self.strangers)
        return any(box.share_in(its) > 0.25 and box.area > its.area / 4 for its in near)

    def _note_seen(self, motion: AnyMotion, stamp_s: float) -> None:
        self.motion = self.last_seen = motion
        while self.past and self.past[-1][0] >= stamp_s:
            self.past.pop()
        self.past.append((stamp_s, motion))
        self.seen_s, self.lost = stamp_s, False

    def _learn(self, picture: Picture, box: Box, looks: Appearance, was_held: bool) -> None:
        self._learned += 1
        was_whole = self.usual and self.usual.is_whole
        self.usual = (self.usual or looks).towards(looks, max(1 / self._learned, 0.02))
        self.lately = (self.lately or looks).towards(looks, max(1 / self._learned, 0.3))
        if self._filter is None or self._learned == 1 or not was_whole:
            self._filter = CorrelationFilter(picture, box)
        elif looks.is_whole:
            self._filter.learn(picture, box, 0.1 if was_held else 0.5)
