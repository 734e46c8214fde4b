"""Finding a described thing in one picture."""

from collections import Counter

from narcp_ros.orders.description import Candidate, Description
from narcp_ros.orders.order import find_target
from narcp_ros.perception.appearance import Appearance
from narcp_ros.perception.boxes import Box, Picture, size_of
from narcp_ros.perception.detection import Detection, Look, Looker, tidied
from narcp_ros.perception.kinds import DRESSED, KINDS
from narcp_ros.perception.looks import sweep
from narcp_ros.perception.tracker import STARTING_SCORE, SURE_SCORE

SMALLEST_TILE_PX = 200


def find(picture: Picture, wanted: Description | str, look_at: Looker) -> tuple[Box, Candidate]:
    """By looks, or by a name that a refusal gave. Raises OrderRefused unless just one fits."""
    size = size_of(picture)
    counts: Counter[str] = Counter()
    boxes = {}
    candidates = []
    for box, kind, *_ in sorted(_everything(picture, look_at)):
        counts[kind] += 1
        name = f"{kind} {counts[kind]}"
        attributes = {"kind": kind, **Appearance.of(picture, box).colours(kind in DRESSED)}
        # A usual lens takes in about a radian.
        left_rad, distance = 0.5 - box.x / size[0], KINDS[kind].height_m / box.height
        candidates.append(Candidate(name, attributes, left_rad, distance))
        boxes[name] = box, candidates[-1]
    name = find_target(wanted, list(boxes)) if isinstance(wanted, str) else wanted.pick(candidates)
    return boxes[name]


def _everything(picture: Picture, look_at: Looker) -> list[Detection]:
    """What a sweep finds, if a close look agrees."""
    size, whole = size_of(picture), Box.whole(size_of(picture))
    looks = sweep(size, depth=2 if min(size) >= 3 * SMALLEST_TILE_PX else 1)
    glimpsed = tidied([each for look in looks for each in look_at(picture, look)], whole)
    confirmed = [
        closer
        for first in glimpsed
        if first.kind in KINDS and first.score >= STARTING_SCORE
        for closer in look_at(picture, Look.close(first.box, size))
        if closer.kind in KINDS
        and closer.score >= SURE_SCORE
        and closer.box.overlap(first.box) > 0.4
    ]
    return tidied(confirmed, whole)
