"""Where the detector looks next. It misses what is small, so it looks closely."""

import itertools
import math
from typing import Any

from narcp_ros.perception.boxes import Box, Size
from narcp_ros.perception.detection import Look
from narcp_ros.perception.thing import Thing

WIDE_PIXELS = 448 * 256
TILE_PIXELS = 288 * 288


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


class Attention:
    """Shares the looks between the followed thing, the others, and the rest of the picture."""

    def __init__(self, size: Size) -> None:
        self._size, self._turn = size, 0
        wide, *tiles = sweep(size)
        self._sweep = itertools.cycle([look for tile in tiles for look in (wide, tile)])

    def next(self, things: list[Thing[Any]], followed: Thing[Any] | None) -> Look:
        self._turn += 1
        if followed and self._turn % 2 and (look := self.close(followed)):
            return look
        others = [thing for thing in things if not thing.lost and thing is not followed]
        others.sort(key=lambda thing: (bool(thing.name), thing.looked_s))
        sweeps = self._turn % 4 == 0
        return next(
            itertools.chain(filter(None, map(self.close, [] if sweeps else others)), self._sweep)
        )

    def close(self, thing: Thing[Any]) -> Look | None:
        """Where it should be, if that is in the picture."""
        box, spread_px = thing.motion.box, thing.motion.spread_px
        if not box or box.share_in(Box.whole(self._size)) < 0.3:
            return None
        if thing.lost:  # round and round that place, further out as it gets less sure
            angle, out_px = 2.4 * self._turn, min(spread_px, 2 * box.side) * (self._turn % 3) / 2
            box = box._replace(
                x=box.x + out_px * math.cos(angle), y=box.y + out_px * math.sin(angle)
            )
        return Look.close(box, self._size, spread_px)
