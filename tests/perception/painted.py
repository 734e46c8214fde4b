"""Flat figures on a textured ground, and a detector that knows them by their trousers."""

import cv2
import numpy as np

from narcp_ros.perception.boxes import Box
from narcp_ros.perception.detection import Detection

RED, GREEN, YELLOW, BLUE = (30, 30, 210), (40, 170, 40), (30, 210, 220), (200, 40, 20)
SIZE = (320, 180)
_NOISE = np.random.default_rng(0).integers(90, 170, (40, 120, 1), dtype=np.uint8)
GROUND = cv2.resize(np.repeat(_NOISE, 3, axis=2), (960, 400), interpolation=cv2.INTER_CUBIC)


def picture(*figures, pan=0, wall=None, size=SIZE):
    """Each figure is a box and a shirt's colour; later ones are in front."""
    image = GROUND[: size[1], pan : pan + size[0]].copy()
    for box, shirt in figures:
        left, top, right, bottom = (round(edge) for edge in box.edges)
        middle = (top + bottom) // 2
        cv2.rectangle(image, (left, top), (right - 1, middle - 1), shirt, -1)
        cv2.rectangle(image, (left, middle), (right - 1, bottom - 1), BLUE, -1)
    if wall:
        image[:, wall[0] : wall[1]] = 235
    return image


def detect(image):
    trousers = cv2.inRange(image, np.subtract(BLUE, 40).clip(0), np.add(BLUE, 40))
    _, _, blobs, _ = cv2.connectedComponentsWithStats(trousers)
    return [
        Detection(Box.from_corner(x, y - h, w, 2 * h), "person", 0.95)
        for x, y, w, h, _ in blobs[1:].tolist()
        if w > h / 3
    ]


def walker(x, y=90):
    return Box(x, y, 16, 44)


def broken(image):
    raise ValueError("out of order")
