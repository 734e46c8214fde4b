"""Looking at a part of a picture with a detector, which may be the user's own."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from narcp_ros.perception.boxes import Box, Picture, Size, cut_out, size_of
from narcp_ros.perception.kinds import KINDS, UNSIZED, family_of

LEAST_SCORE = 0.3
CLOSE_SIZE = (224, 224)
CLOSE_ZOOM = 2.3  # a close look's side, in the thing's longer sides
SMALLEST_LOOK_PX = 48
BLUR_PX = 4.0  # in the picture that the detector is shown
MAX_DETECTIONS = 32  # of one look; the best are kept
_RIDDEN = {"bicycle": "cyclist", "motorcycle": "motorcycle"}


class Detection(NamedTuple):
    box: Box
    kind: str  # one of KINDS, or one of COCO's labels
    score: float
    blur_px: float = 0.0  # by which its edges may be off, because the look was a wide one
    shown: float = 1.0  # the share of the box, from its top, that nothing hides

    @property
    def is_coarse(self) -> bool:
        return self.blur_px > 0.09 * max(self.box.width, self.box.height)


Detector = Callable[[Picture], Iterable[Detection]]


class Look(NamedTuple):
    window: Box
    size: Size  # at which the detector is shown it

    @staticmethod
    def close(box: Box, picture: Size, spread_px: float = 0.0) -> "Look":
        """Round a box that may be `spread_px` from its place, and inside the picture."""
        side = max(CLOSE_ZOOM * max(box.width, box.height), SMALLEST_LOOK_PX)
        side += min(2 * spread_px, side / 2)
        width, height = min(side, picture[0]), min(side, picture[1])
        x = min(max(box.x, width / 2), picture[0] - width / 2)
        y = min(max(box.y, height / 2), picture[1] - height / 2)
        return Look.of(Box(x, y, width, height), CLOSE_SIZE[0] * CLOSE_SIZE[1])

    @staticmethod
    def of(window: Box, pixels: int) -> "Look":
        """At about so many pixels, with sides that are multiples of 32."""
        scale = (pixels / window.area) ** 0.5
        width, height = (32 * min(max(round(side * scale / 32), 2), 24) for side in window[2:])
        return Look(window, (width, height))


Looker = Callable[[Picture, Look], list[Detection]]  # `look_at`, with its detector


def look_at(picture: Picture, look: Look, detector: Detector) -> list[Detection]:
    """In the picture's pixels. What the window cuts through is left out, as its box is wrong."""
    window, (width, height) = look
    left, top, _, _ = window.edges
    across, down = window.width / width, window.height / height
    blur_px = BLUR_PX * down
    found = [
        Detection(
            Box(left + x * across, top + y * down, w * across, h * down), kind, score, blur_px
        )
        for (x, y, w, h), kind, score, *_ in detector(cut_out(picture, window, look.size))
    ]
    whole = Box.whole(size_of(picture))
    return [each for each in tidied(found, whole) if not _is_cut(each.box, window, whole)]


def tidied(detections: Iterable[Detection], whole: Box) -> list[Detection]:
    """One sound box for each thing, with a rider and what is ridden as one."""
    kept: list[Detection] = []
    sound = filter(_is_sound, detections)
    for found in sorted(sound, key=lambda each: -each.score)[: 4 * MAX_DETECTIONS]:
        new = found._replace(box=found.box.within(whole))
        if min(new.box.width, new.box.height) >= 2 and not any(_is_twin(new, old) for old in kept):
            kept.append(new)
    for cycle in [each for each in kept if each.kind in _RIDDEN]:
        if riders := [each for each in kept if each.kind == "person" and _rides(each, cycle)]:
            kept = [each for each in kept if each not in (cycle, riders[0])]
            both = _union(cycle.box, riders[0].box)
            kept.append(riders[0]._replace(box=both, kind=_RIDDEN[cycle.kind]))
    cyclists = [each for each in kept if each.kind == "cyclist"]
    return [
        each
        for each in kept
        if each.kind != "bicycle"
        and not (each.kind == "person" and any(each.box.share_in(c.box) > 0.8 for c in cyclists))
    ][:MAX_DETECTIONS]


def _is_sound(found: Detection) -> bool:
    known = found.kind in (*KINDS, *UNSIZED, *_RIDDEN)
    return known and found.score >= LEAST_SCORE and all(abs(number) < 1e6 for number in found.box)


def _is_twin(new: Detection, old: Detection) -> bool:
    if new.kind != old.kind and "person" in (new.kind, old.kind):
        return False  # no box of another thing hides a person
    inside = max(new.box.share_in(old.box), old.box.share_in(new.box))
    alike = family_of(new.kind) == family_of(old.kind)
    return new.box.overlap(old.box) > 0.5 or (alike and inside > 0.85)


def _rides(person: Detection, cycle: Detection) -> bool:
    rider, below = person.box, cycle.box
    only_legs = below.share_in(rider) > 0.7 and cycle.score < 0.8  # which look like a bicycle
    return (
        not only_legs
        and rider.share_in(below) > 0.2
        and abs(rider.x - below.x) < 0.35 * below.width
        and rider.y < below.y
        and 0.7 < rider.height / below.height < 2.5
    )


def _union(first: Box, second: Box) -> Box:
    lefts, tops, rights, bottoms = zip(first.edges, second.edges, strict=True)
    return Box.from_corner(
        min(lefts), min(tops), max(rights) - min(lefts), max(bottoms) - min(tops)
    )


def _is_cut(box: Box, window: Box, whole: Box) -> bool:
    margin = 0.02 * window.side
    return any(
        inward * (edge - limit) < margin and abs(limit - end) > 1
        for edge, limit, end, inward in zip(
            box.edges, window.edges, whole.edges, (1, 1, -1, -1), strict=True
        )
    )
