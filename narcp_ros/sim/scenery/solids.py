"""Rays and distances for three kinds of solid. Each solid is a row of numbers, in world metres.

The functions take columns, so that they broadcast: `x, y, z = points`, and likewise for solids.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from narcp_ros.core.state import Floats

TINY = 1e-12  # in place of a zero divisor, for a ray that runs along a face

Span = tuple[Floats, Floats]  # how far along a ray it enters and leaves; a miss has them reversed


class SolidKind(NamedTuple):
    columns: int
    span: Callable[[Floats, Floats, Floats], Span]  # from solids, origins and unit directions
    distance: Callable[[Floats, Floats], Floats]  # from solids and points; negative inside
    radius: Callable[[Floats], Floats]  # of a circle round it, seen from above

    def hit_m(self, solids: Floats, origins: Floats, directions: Floats) -> Floats:
        """Infinite for a miss, and zero from inside."""
        enters, leaves = self.span(solids, origins, directions)
        enters = np.maximum(enters, 0.0)
        return np.where(leaves > enters, enters, np.inf)


def _slab(middle: Floats, half: Floats, step: Floats) -> Span:
    per_step = 1 / np.where(step == 0, TINY, step)
    centre, reach = middle * per_step, half * abs(per_step)
    return centre - reach, centre + reach


def _round(along: Floats, outside: Floats, pace: Floats | float) -> Span:
    """The roots of pace t^2 - 2 along t + outside. With none, the span is empty."""
    root = np.sqrt(np.maximum(along * along - pace * outside, 0.0))
    return (along - root) / pace, (along + root) / pace


def _sphere_span(spheres: Floats, origins: Floats, directions: Floats) -> Span:
    x, y, z = (spheres[axis] - origins[axis] for axis in range(3))
    along = x * directions[0] + y * directions[1] + z * directions[2]
    return _round(along, x * x + y * y + z * z - spheres[3] ** 2, 1.0)


def _cylinder_span(cylinders: Floats, origins: Floats, directions: Floats) -> Span:
    x, y, z = (cylinders[axis] - origins[axis] for axis in range(3))
    east, north, up = directions
    east = np.where(abs(east) + abs(north) < 1e-6, 1e-6, east)  # a plumb line has no roots
    level = _round(x * east + y * north, x * x + y * y - cylinders[3] ** 2, east**2 + north**2)
    upright = _slab(z, cylinders[4], up)
    return np.maximum(level[0], upright[0]), np.minimum(level[1], upright[1])


def _box_span(boxes: Floats, origins: Floats, directions: Floats) -> Span:
    x, y, z = (boxes[axis] - origins[axis] for axis in range(3))
    (east, north, up), cos, sin = directions, np.cos(boxes[6]), np.sin(boxes[6])
    a = _slab(cos * x + sin * y, boxes[3], cos * east + sin * north)
    b = _slab(cos * y - sin * x, boxes[4], cos * north - sin * east)
    c = _slab(z, boxes[5], up)
    return np.maximum(np.maximum(a[0], b[0]), c[0]), np.minimum(np.minimum(a[1], b[1]), c[1])


def _beyond(*overshoots: Floats) -> Floats:
    """The signed distance, from how far a point is past each pair of faces."""
    past = np.array(overshoots)
    distance_m: Floats = np.linalg.norm(np.maximum(past, 0), axis=0) + np.minimum(past.max(0), 0)
    return distance_m


def _sphere_distance(spheres: Floats, points: Floats) -> Floats:
    distance_m: Floats = np.linalg.norm(points - spheres[:3], axis=0) - spheres[3]
    return distance_m


def _cylinder_distance(cylinders: Floats, points: Floats) -> Floats:
    x, y, z = points - cylinders[:3]
    return _beyond(np.hypot(x, y) - cylinders[3], abs(z) - cylinders[4])


def _box_distance(boxes: Floats, points: Floats) -> Floats:
    (x, y, z), cos, sin = points - boxes[:3], np.cos(boxes[6]), np.sin(boxes[6])
    along, across = abs(cos * x + sin * y), abs(cos * y - sin * x)
    return _beyond(along - boxes[3], across - boxes[4], abs(z) - boxes[5])


SPHERE = SolidKind(4, _sphere_span, _sphere_distance, lambda spheres: spheres[3])
CYLINDER = SolidKind(5, _cylinder_span, _cylinder_distance, lambda cylinders: cylinders[3])
BOX = SolidKind(7, _box_span, _box_distance, lambda boxes: np.hypot(boxes[3], boxes[4]))
