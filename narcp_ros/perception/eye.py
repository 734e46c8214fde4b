"""A drone's camera at work: pictures and late detections in, things in the world out."""

import math
import zlib
from collections import deque
from collections.abc import Sequence

import numpy as np

from narcp_ros.core.sight import Sighting
from narcp_ros.perception.boxes import Box, Picture, Size, size_of
from narcp_ros.perception.detection import Detection, Look
from narcp_ros.perception.drawing import annotated
from narcp_ros.perception.ground_motion import GroundMotion
from narcp_ros.perception.kinds import KINDS
from narcp_ros.perception.lens import CameraShot, Viewpoint
from narcp_ros.perception.looks import Attention
from narcp_ros.perception.motion import Patience
from narcp_ros.perception.ranging import completed, sized
from narcp_ros.perception.tracker import STARTING_SCORE, Tracker
from narcp_ros.support.errors import NarcpError

PATIENCE = Patience(unseen_s=1.5, unconfirmed_s=2.5, remembered_s=30.0)
LEAST_SHOWN = 0.38  # of a person: a head alone does not tell who it is
DARK, BLANK = 24, 6  # of 255: what the brightest hundredth must reach, and differ from the darkest
FROZEN_S, MOVED_M, TURNED_RAD, MOVING_MPS = 0.5, 0.15, 0.015, 0.7
SLOWEST_LOOK_S = 1.05  # with slower answers, a new thing is given up before it is confirmed


class Eye:
    """One thread gives it each shot in turn. The detector may work on an older one meanwhile."""

    def __init__(self) -> None:
        self._tracker = Tracker(
            GroundMotion.start, PATIENCE, return_misfit=GroundMotion.return_misfit
        )
        self._attention: tuple[Size, Attention] | None = None
        self._still: tuple[int, float, Viewpoint, bool] | None = None  # since the last change
        self.stamp_s = self._detected_s = -math.inf
        self._look_gaps_s = deque([0.0] * 3, maxlen=3)

    @property
    def is_too_slow(self) -> bool:
        """Whether detections come too seldom to make a track."""
        return min(self._look_gaps_s) > SLOWEST_LOOK_S

    def follow(self, name: str) -> None:
        """That one gets up to half of the detector's looks."""
        self._tracker.followed = next(
            (t for t in self._tracker.things if name and t.name == name), None
        )

    def forget(self) -> None:
        """After a jump of the clock. No name is used again."""
        self._tracker.things.clear()
        self._tracker.followed = self._still = None
        self.stamp_s = self._detected_s = -math.inf

    def see(self, shot: CameraShot) -> None:
        """Raises NarcpError for a picture that cannot be trusted. An older shot is passed over."""
        if shot.picture is not None:
            self._check(shot.picture, shot)
        if shot.stamp_s > self.stamp_s:
            self.stamp_s = shot.stamp_s
            self._tracker.advance(shot, most_held=4)

    def next_look(self, shot: CameraShot) -> Look:
        """At the shot that it has just seen."""
        size = shot.viewpoint.lens.size
        if not self._attention or self._attention[0] != size:
            self._attention = size, Attention(size)
        return self._attention[1].next(self._tracker.things, self._tracker.followed, shot.stamp_s)

    def take(self, shot: CameraShot, found: Sequence[Detection], window: Box | None = None) -> None:
        """What our detector has found in that window of a shot, or the user's in all of it."""
        if self._detected_s < shot.stamp_s <= self.stamp_s:
            self._look_gaps_s.append(shot.stamp_s - self._detected_s)
            self._detected_s = shot.stamp_s
            whole = (sized(completed(each, shot), shot) for each in found if each.kind in KINDS)
            placeable = [each for each in whole if each.shown >= LEAST_SHOWN]
            least = STARTING_SCORE if window else 0.0  # theirs has a threshold of its own
            self._tracker.detected(shot, placeable, window or shot.whole, least)

    def sightings(self) -> tuple[Sighting, ...]:
        return tuple(
            Sighting(
                thing.name,
                thing.attributes,
                thing.seen_s,
                thing.last_seen.position,
                thing.last_seen.velocity,
                thing.last_seen.uncertainty_m,
                KINDS[thing.kind].reach_m,
                thing.lost,
            )
            for thing in self._tracker.things
            if thing.name
        )

    def annotated(self, picture: Picture) -> Picture:
        return annotated(picture, self._tracker.things, self._tracker.followed)

    def _check(self, picture: Picture, shot: CameraShot) -> None:
        size, view = size_of(picture), shot.viewpoint
        if size != view.lens.size:
            raise NarcpError(
                f"The picture's size is {size[0]} x {size[1]}, and its calibration's "
                f"{view.lens.size[0]} x {view.lens.size[1]}; publish the two alike."
            )
        step = max(size[1] // 90, 1)
        sample = np.ascontiguousarray(picture[::step, ::step])
        darkest, brightest = np.percentile(sample[..., 1], (0.1, 99.9))
        if np.percentile(sample, 99) < DARK:
            raise NarcpError("The picture is dark; check the lens cap, the exposure and the light.")
        if brightest - darkest < BLANK and np.ptp(picture[..., 1]) < BLANK:
            raise NarcpError("The picture is blank; check the lens and the exposure.")
        # A simulator's picture may stay the same, but not while something moves.
        checksum = zlib.crc32(sample.data)
        if not self._still or self._still[0] != checksum:
            seen = (t.last_seen for t in self._tracker.things if t.name and not t.lost)
            moving = any(math.hypot(*motion.velocity) > MOVING_MPS for motion in seen)
            self._still = checksum, shot.stamp_s, view, moving
        _, since_s, then, moving = self._still
        moved = math.dist(then.position, view.position) > MOVED_M
        turned = abs(then.axes - view.axes).max() > TURNED_RAD
        if shot.stamp_s - since_s >= FROZEN_S and (moving or moved or turned):
            raise NarcpError("The picture is frozen; restart the camera's driver.")
