"""Following one thing through a video."""

import math

import numpy as np

from narcp_ros.perception.boxes import Box, Picture, size_of
from narcp_ros.perception.detection import Detection, Look, Looker
from narcp_ros.perception.looks import Attention
from narcp_ros.perception.motion import Patience
from narcp_ros.perception.picture_motion import BackgroundFlow, PictureMotion, VideoShot
from narcp_ros.perception.thing import CONFIRMING_HITS, Thing
from narcp_ros.perception.tracker import SURE_SCORE, Tracker

LOOK_EVERY_S = 0.2  # about as often as the detector answers on board
PATIENCE = Patience(unseen_s=1.0, unconfirmed_s=math.inf, remembered_s=10.0)


class Follower:
    """Give it the first picture and the box there, then each later picture in turn."""

    def __init__(self, picture: Picture, box: Box, look_at: Looker, period_s: float) -> None:
        self._look_at, self._period_s, self._count = look_at, period_s, 0
        self._flow, self._attention = BackgroundFlow(), Attention(size_of(picture))
        self.tracker = Tracker(PictureMotion.start, PATIENCE, resizing=True)
        shot = self._flow.shot(picture, 0.0)
        found = self._found_in(picture, box)
        # People draw boxes more loosely than a detector. It is followed by the tight one.
        self._looseness = np.divide(box[2:], found.box[2:]) ** 0.7 if found else np.ones(2)
        first = Detection(
            box.scaled(*(1 / self._looseness).tolist()), found.kind if found else "", 1
        )
        self.target = self.tracker.followed = Thing(PictureMotion.start(first, shot), shot, first)
        self.target.name = "target"
        if found:
            self.target.votes[found.kind] = self.target.hits = CONFIRMING_HITS
        self.tracker.things.append(self.target)

    def follow(self, picture: Picture) -> Box | None:
        """Its box in the next picture, or None while it is lost."""
        self._count += 1
        shot = self._flow.shot(picture, self._count * self._period_s)
        self.tracker.advance(shot, most_held=3)
        if self._count % max(round(LOOK_EVERY_S / self._period_s), 1) == 0:
            self._look(shot)
        box = self.target.motion.box.scaled(*self._looseness.tolist()).within(shot.whole)
        return None if self.target.lost or min(box[2:]) < 1 else box

    def _found_in(self, picture: Picture, box: Box) -> Detection | None:
        """What the detector makes of the first box: the mean of three looks, if two agree."""
        found = []
        for zoom in (0.85, 1.0, 1.2):
            seen = self._look_at(picture, Look.close(box.scaled(zoom), size_of(picture)))
            sure = [each for each in seen if each.score >= SURE_SCORE]
            best = max(sure, key=lambda each: each.box.overlap(box), default=None)
            if best and best.box.overlap(box) > 0.4 and best.box.height < 1.4 * box.height:
                found.append(best)
        if len(found) < 2:
            return None
        return found[0]._replace(box=Box(*np.mean([each.box for each in found], axis=0).tolist()))

    def _look(self, shot: VideoShot) -> None:
        looks = [self._attention.close(self.target)]
        if self.target.hits and (self.target.lost or self.target.is_missed):
            looks.append(self._attention.next(self.tracker.things, None, shot.stamp_s))
        for look in filter(None, looks):
            self.tracker.detected(shot, self._look_at(shot.picture, look), look.window)
