"""Where the detector looks next. It misses what is small, so it looks closely."""

import itertools
import math
from typing import Any

from narcp_ros.perception.boxes import Box, Size
from narcp_ros.perception.detection import Look
from narcp_ros.perception.thing import Thing

WIDE_PIXELS = 448 * 256
TILE_PIXELS = 288 * 288
DUE_S, FOLLOWED_DUE_S, SWEEP_EVERY_S = 0.9, 0.55, 0.8
GOLDEN_ANGLE_RAD = 2.4  # turns by it never repeat
ASIDE = 0.65  # in the longer sides of a box that has stepped back
STEPS_BACK = (1.0, 1.6, 2.3)  # what a close look misses is often found with more round it


def sweep(size: Size, depth: int = 1) -> list[Look]:
    """The whole picture, and then overlapping squares of it that halve `depth` times."""
    looks = [Look.of(Box.whole(size), WIDE_PIXELS)]
    for level in range(depth):
        side = min(size) * 0.66 / 2**level
        counts = (min(math.ceil((length - side) / (0.8 * side)) + 1, 12) for length in size)
        xs, ys = (
            [side / 2 + (length - side) * i / (count - 1) for i in range(count)]
            for length, count in zip(size, counts, strict=True)
        )
        looks += [Look.of(Box(x, y, side, side), TILE_PIXELS) for y in ys for x in xs]
    return looks


def _wants_a_look(followed: Thing[Any], things: list[Thing[Any]], now_s: float) -> bool:
    """Less often while the filter holds it, and nobody is beside it."""
    box, others = (
        followed.motion.box,
        (t.motion.box for t in things if not (t.lost or t is followed)),
    )
    crowded = box and any(its and its.share_in(box.scaled(3, 1)) > 0 for its in others)
    unsure = crowded or followed.misses > 0 or followed.seen_s < now_s
    return unsure or now_s - followed.looked_s > FOLLOWED_DUE_S


class Attention:
    """Shares the looks between the followed thing, the others, and the rest of the picture."""

    def __init__(self, size: Size) -> None:
        self._size, self._turn, self._swept_s = size, 0, -math.inf
        self._its_turn = False  # whether the last look was the followed one's
        wide, *tiles = sweep(size)
        self._sweep = itertools.cycle([look for tile in tiles for look in (wide, tile)])

    def next(self, things: list[Thing[Any]], followed: Thing[Any] | None, now_s: float) -> Look:
        self._turn += 1
        was_its_turn, self._its_turn = self._its_turn, False
        if (
            followed
            and not was_its_turn
            and _wants_a_look(followed, things, now_s)
            and (look := self.close(followed))
        ):
            self._its_turn = True
            return look
        others = [thing for thing in things if not thing.lost and thing is not followed]
        due = [t for t in others if not t.name or t.misses == 1 or now_s - t.looked_s > DUE_S]
        due.sort(key=lambda thing: thing.looked_s - DUE_S * (not thing.name))
        if due and now_s - self._swept_s < SWEEP_EVERY_S:
            for look in filter(None, map(self.close, due)):
                return look
        self._swept_s = now_s
        return next(self._sweep)

    def close(self, thing: Thing[Any]) -> Look | None:
        """Where it should be, if that is in the picture."""
        box, spread_px = thing.motion.box, thing.motion.spread_px
        if not box or box.share_in(Box.whole(self._size)) < 0.3:
            return None
        step = thing.vain_looks % len(STEPS_BACK)
        wider, angle = box.scaled(STEPS_BACK[step]), GOLDEN_ANGLE_RAD * self._turn
        if thing.lost:  # round and round that place, further out as it gets less sure
            out_px = min(spread_px, 2 * box.side) * (self._turn % 3) / 2
        else:  # alone in the middle of a look, a figure in red may pass for a hydrant
            out_px = ASIDE * max(wider.width, wider.height) * (step > 0)
        x, y = box.x + out_px * math.cos(angle), box.y + out_px * math.sin(angle)
        return Look.close(wider._replace(x=x, y=y), self._size, spread_px)
