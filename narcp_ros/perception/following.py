"""Following one thing through a video, where no pose and no calibration tell how it moves.

The grip holds it in every frame. The detector corrects the box, and finds it again after a loss.
"""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np

from narcp_ros.perception.boxed_thing import FINDABLE, RELIABLE, BoxedThing
from narcp_ros.perception.boxes import Box, Picture, size_of
from narcp_ros.perception.detection import Detection, Detector, Look, look_at
from narcp_ros.perception.grip import FAR_CELLS, Fit, Grip
from narcp_ros.perception.kinds import KINDS, UNSIZED
from narcp_ros.perception.looks import Attention
from narcp_ros.perception.motion import Patience
from narcp_ros.perception.picture_motion import BackgroundFlow, PictureMotion, VideoShot
from narcp_ros.perception.tracker import Tracker

LOOK_EVERY_S = 0.2  # about as often as the detector answers on board
PATIENCE = Patience(unseen_s=1.0, unconfirmed_s=1.5, remembered_s=10.0)
HOLDING, PLAIN, WHOLE = 0.45, 0.72, 0.95  # qualities of a fit
LEARNING_PER_S, DETECTED_RATE = 0.4, 0.06
LEAST_CLAIM = 0.3
GOLDEN_ANGLE_RAD = 2.4


class Follower:
    """Give it the first picture and the box there, then each later picture in turn."""

    def __init__(self, picture: Picture, box: Box, detector: Detector, period_s: float) -> None:
        self._look_at = partial(look_at, detector=partial(_anything, detector))
        self._period_s, self._count, self._looked_s = period_s, 0, 0.0
        self._flow, self._attention = BackgroundFlow(picture), Attention(size_of(picture))
        shot = VideoShot(picture, 0.0, np.eye(3))
        looks = (Look.close(box.scaled(zoom), size_of(picture)) for zoom in (0.85, 1.0, 1.3))
        self.target = BoxedThing(shot, box, [self._look_at(picture, look) for look in looks])
        self.others = Tracker(PictureMotion.start, PATIENCE)
        self._grip = Grip(shot, box)
        self._hint: Box | None = None  # a poor fit, which the detector might confirm

    def follow(self, picture: Picture) -> Box | None:
        """Its box in the next picture, or None while it is lost."""
        self._count += 1
        target = self.target
        shot = self._flow.shot(picture, self._count * self._period_s, target.motion.box)
        self.others.advance(shot, most_held=0)  # a filter might slide from one of them onto ours
        target.strangers.intersection_update(self.others.things)
        target.move_on(shot)
        fit = self._search(shot)
        if (claim := target.claim(shot, fit.box) if fit else 0.0) < LEAST_CLAIM:
            fit = None
        rate = self._hold(shot, fit, claim) if fit else 0.0
        urgent = not (fit or target.lost) and target.reliability > RELIABLE
        is_due = shot.stamp_s - self._looked_s > LOOK_EVERY_S / (1 + urgent) - self._period_s / 2
        if is_detected := is_due and self._look(shot, fit.quality if fit else 0.0):
            if not fit or fit.box.overlap(target.motion.box) < 0.3:
                self._grip.go_back()
                fit = None
            rate = max(rate, DETECTED_RATE * (1 if fit else 2))
        self._grip.learn(shot, target.motion.box, 0.0 if target.is_crowded else rate, fit)
        if is_detected:
            self._grip.remember()
        target.lost |= shot.stamp_s - target.seen_s > PATIENCE.unseen_s
        box = target.motion.box.within(shot.whole)
        return None if target.lost or min(box[2:]) < 1 else box

    def _search(self, shot: VideoShot) -> Fit | None:
        """Where it should be, and further off if it is not plainly there."""
        target, near, grip = self.target, self.target.motion.box, self._grip
        spread_px = 3 * target.motion.spread_px + 0.3 * near.side
        best = self._hint = None
        if near.share_in(shot.whole) > 0.3 and not target.lost:
            fit = grip.find(shot, near, spread_px)
            if fit.quality >= PLAIN:
                return fit
            if fit.quality >= (grip.unmistakable if target.is_missed else HOLDING):
                best = fit
        least = grip.unmistakable + 0.1 * (target.reliability > RELIABLE)
        for place in self._places(shot):
            far = grip.find(shot, place, max(2 * near.side, spread_px), FAR_CELLS)
            if any(far.box.overlap(its) > 0.3 for its in target.beside):
                continue
            if far.quality >= max(least, best.quality + 0.2 if best else 0):
                best = grip.find(shot, far.box, 0.2 * near.side)
            elif far.quality > HOLDING:
                self._hint = far.box
            least += 0.1  # the less likely the place, the surer the fit must be
        return best

    def _places(self, shot: VideoShot) -> Iterator[Box]:
        """Where it should be, then where it was in the picture: whoever films keeps it there."""
        expected = _inside(self.target.motion.box, shot.whole)
        yield expected
        x, y, _, _ = self.target.last_seen.box
        if self.target.lost and self._count % 4:  # or round and round that
            out_px = 3 * expected.side * math.sqrt(self._count % 48)
            x += out_px * math.cos(GOLDEN_ANGLE_RAD * self._count)
            y += out_px * math.sin(GOLDEN_ANGLE_RAD * self._count)
        if math.dist((x, y), expected[:2]) > 2 * expected.side:
            yield _inside(expected._replace(x=x, y=y), shot.whole)

    def _hold(self, shot: VideoShot, fit: Fit, claim: float) -> float:
        """Returns the rate at which to learn from this picture."""
        target, box = self.target, fit.box
        if not target.is_crowded and box.share_in(shot.whole) > 0.9:
            box = self._grip.resized(shot.picture, box)
        sure = min(fit.quality / PLAIN, 1.0) ** 3
        if target.is_crowded:  # what fits may be the other one, so it goes on by its own motion
            sure *= min(fit.quality, 1.0) ** 6 * claim**3
        rate = max(LEARNING_PER_S * min(self._period_s, 0.2), 0.02) * sure
        target.note_held(shot, box, sure, min(fit.quality / WHOLE, 1.0) ** 6, rate)
        return 0.3 * rate if target.is_missed else rate

    def _look(self, shot: VideoShot, quality: float) -> bool:
        """Whether the detector has found it. All else that it finds is tracked too."""
        target, self._looked_s = self.target, shot.stamp_s
        for look in self._looks(shot):
            found = self._look_at(shot.picture, look)
            own = target.own_among(shot, found, quality)
            ours = own.box if own else target.motion.box if target.is_crowded else None
            rest = (each for each in found if not (ours and each.box.overlap(ours) > 0.15))
            self.others.detected(shot, [each for each in rest if each.kind in KINDS], look.window)
            if own:
                self._note_others(shot, own.box, quality > PLAIN)
                target.note_own(shot, own)
                return True
        target.note_missed(shot, self.others.things)
        if quality > PLAIN:  # so the detector is at fault
            target.reliability *= 0.93
        return False

    def _looks(self, shot: VideoShot) -> Iterator[Look]:
        target, size = self.target, size_of(shot.picture)
        box = _inside(target.motion.box, shot.whole)
        if target.lost and target.reliability < FINDABLE:
            return
        if target.lost and self._hint and target.misses % 2:
            yield Look.close(self._hint, size)
        else:
            box = target.last_seen.box if target.lost and target.misses % 4 == 2 else box
            # What a close look misses is often found with more round it.
            yield Look.close(
                box.scaled(1 + 0.6 * (target.misses % 3 == 1)), size, target.motion.spread_px
            )
        if target.lost or (target.is_missed and target.seen_s < shot.stamp_s):
            yield self._attention.next(self.others.things, None, shot.stamp_s)

    def _note_others(self, shot: VideoShot, own: Box, is_plain: bool) -> None:
        for other in list(self.others.things):
            overlap = other.motion.box.overlap(own)
            if other.detected_s == shot.stamp_s:
                if is_plain and not overlap:
                    self.target.strangers.add(other)
            elif overlap > 0.2 and other not in self.target.strangers:
                self.others.things.remove(other)  # it was ours, while that was in doubt


def _anything(detector: Detector, picture: Picture) -> Iterator[Detection]:
    """From above, a car is often taken for a suitcase, and its box is right all the same."""
    for box, kind, score, *_ in detector(picture):
        yield Detection(box, kind if kind in (*KINDS, "bicycle") else UNSIZED[0], score)


def _inside(box: Box, whole: Box) -> Box:
    """What has left the picture comes back at its edge."""
    return box._replace(x=min(max(box.x, 0), whole.width), y=min(max(box.y, 0), whole.height))
