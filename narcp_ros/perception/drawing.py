"""Annotated pictures."""

from collections.abc import Iterable
from typing import Any

import cv2

from narcp_ros.orders.description import with_colours
from narcp_ros.perception.boxes import Box, Picture, size_of
from narcp_ros.perception.thing import Thing

FOLLOWED, OTHER, LOST = (0, 220, 255), (255, 255, 255), (60, 60, 255)


def annotated(
    picture: Picture, things: Iterable[Thing[Any]], followed: Thing[Any] | None
) -> Picture:
    """A copy, with a box and a name for each confirmed thing. The followed one's is yellow."""
    drawn = picture.copy()
    scale = max(max(picture.shape[:2]) / 1400, 0.4)
    for thing in things:
        box = thing.motion.box
        if thing.name and not thing.lost and box and box.share_in(Box.whole(size_of(picture))):
            colour, label = OTHER, with_colours(thing.name, thing.attributes)
            _draw(drawn, box, label, FOLLOWED if thing is followed else colour, scale)
    if followed and followed.lost:
        _write(drawn, f"{followed.name}: lost", (8, round(50 * scale)), LOST, 1.5 * scale)
    return drawn


def _draw(picture: Picture, box: Box, label: str, colour: tuple[int, ...], scale: float) -> None:
    left, top, right, bottom = (round(min(max(edge, -1e4), 1e5)) for edge in box.edges)
    cv2.rectangle(picture, (left, top), (right, bottom), colour, 2 if colour == FOLLOWED else 1)
    (width, _), _ = cv2.getTextSize(label, cv2.FONT_HERSHEY_SIMPLEX, scale, 1)
    left = min(left, picture.shape[1] - width)
    _write(picture, label, (max(left, 0), max(top - 4, round(25 * scale))), colour, scale)


def _write(
    picture: Picture, text: str, at: tuple[int, int], colour: tuple[int, ...], scale: float
) -> None:
    for shift, ink in ((1, (0, 0, 0)), (0, colour)):
        place = at[0] + shift, at[1] + shift
        cv2.putText(picture, text, place, cv2.FONT_HERSHEY_SIMPLEX, scale, ink, 1, cv2.LINE_AA)
