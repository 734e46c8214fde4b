"""How a sensor sits on the drone."""

import math
from collections.abc import Iterable
from typing import NamedTuple

from narcp_ros.core.rotation import (
    OPTICAL,
    Quaternion,
    composed,
    from_euler,
    inverse,
    tilt_of,
    yaw_of,
)
from narcp_ros.core.state import Vector
from narcp_ros.support.errors import NarcpError

MAX_OFFSET_M = 2.0


class Mount(NamedTuple):
    """A sensor's place in the body's frame. It looks along its x, whatever its messages' axes."""

    position: Vector = (0.0, 0.0, 0.0)
    attitude: Quaternion = (0.0, 0.0, 0.0, 1.0)

    @staticmethod
    def from_tf2(frame: str, position: Vector, attitude: Quaternion, optical: bool) -> "Mount":
        if not (offset_m := math.hypot(*position)) <= MAX_OFFSET_M:
            raise NarcpError(
                f"tf2 puts its frame {frame!r:.40} {offset_m:.3g} m from the body; give that "
                f"transform in metres, within {MAX_OFFSET_M:g}."
            )
        return Mount(position, composed(attitude, inverse(OPTICAL)) if optical else attitude)

    def text(self, frame: str) -> str:
        numbers = (*self.position, *tilt_of(self.attitude), yaw_of(self.attitude))
        return " ".join([frame, *(f"{round(number, 5) + 0.0:g}" for number in numbers)])


def is_optical(frame: str) -> bool:
    """By ROS's convention, the name tells."""
    return "optical" in frame.lower()


def parse_mounts(texts: Iterable[str]) -> dict[str, Mount]:
    """Each text is `FRAME X Y Z ROLL PITCH YAW`. The angles may be left out."""
    mounts = {}
    for text in texts:
        frame, *words = text.split() or [""]
        try:
            numbers = [float(word) for word in words]
        except ValueError:
            numbers = []
        position, angles = numbers[:3], numbers[3:] or [0.0] * 3
        sound = math.hypot(*position) <= MAX_OFFSET_M and all(abs(a) <= 6.3 for a in angles)
        if len(numbers) not in (3, 6) or not sound or frame.lstrip("/") in mounts:
            raise NarcpError(
                f"{text!r:.80} in obstacle_mounts is no mount; give each frame once, as 'FRAME X Y "
                f"Z ROLL PITCH YAW', in radians and within {MAX_OFFSET_M:g} m of the body."
            )
        mounts[frame.lstrip("/")] = Mount(position, from_euler(*angles))
    return mounts
