"""From a box to a place in the world.

A box fixes the direction. The range comes from the usual size of such a thing, from where its feet
meet the ground, and from depth if there is any. Each is weighed by how wrong it may be.
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from narcp_ros.core.state import Floats
from narcp_ros.perception.boxes import Box
from narcp_ros.perception.detection import Detection
from narcp_ros.perception.kinds import KINDS
from narcp_ros.perception.lens import CameraShot, Viewpoint

# Standard deviations. A bias lasts from one picture to the next, so no filter removes it.
GROUND_BIAS_M, GROUND_SLOPE, TILT_BIAS_RAD, HEADING_BIAS_RAD = 0.25, 0.02, 0.015, 0.02
EDGE_NOISE, EDGE_NOISE_PX = 0.04, 1.0  # the first is a share of the box's height
WIDTH_SPREAD, UNSIZED_SPREAD, DEPTH_SPREAD = 0.4, 0.7, 0.03
CUT_PX = 3  # an edge this near to the picture's is not the thing's
# The top of a person is shorter than this share of a whole one, so much squatter, and no wider.
PART_HEIGHT, PART_SQUATNESS, PART_WIDTH = 0.68, 1.5, 1.5
LOWEST_TRUCK_M = 2.0
STOOP_M = 0.45  # by which such a head may be lower than usual, as when someone sits


class Located(NamedTuple):
    foot: Floats  # the point of the ground under its middle
    scale: float  # of its size to the usual
    noise: Floats  # the covariance of x and y
    bias_m: float


class _Cue(NamedTuple):
    """The logarithm of the scale, as one way of ranging has it."""

    value: float
    bias: float
    noise: float


@cache
def shape_of(kind: str) -> Floats:
    """Points on a barrel that stands on the origin."""
    height_m, radius_m = KINDS[kind][:2]
    angles = np.arange(8) * np.pi / 4
    rings = ((0.0, 0.7), (0.6, 1.0), (1.0, 0.35))
    return np.array(
        [
            [r * radius_m * np.cos(a), r * radius_m * np.sin(a), z * height_m]
            for z, r in rings
            for a in angles
        ]
    )


def completed(found: Detection, shot: CameraShot) -> Detection:
    """With the whole person's box, if it shows only what is above a wall or another's shoulder.

    By its size and by its lower edge, such a part would seem several times as far as it is.
    """
    view, height_m = shot.viewpoint, KINDS["person"].height_m
    seen, above_m = view.lens.ideal(found.box), view.position[2] - view.ground_z - height_m
    to_head = view.axes @ (seen.x, seen.edges[1], 1.0)
    is_cut = found.box.edges[3] > shot.whole.height - CUT_PX
    looks_down = above_m > 2 * STOOP_M and to_head[2] < -0.03
    if found.kind != "person" or is_cut or not looks_down or _depth_m(found.box, shot):
        return found
    foot = view.position + to_head * above_m / -to_head[2] - (0, 0, height_m)
    if not (whole := view.outline(foot + shape_of("person"))):
        return found
    shown, width = seen.height / whole.height, seen.width / whole.width
    if shown < PART_HEIGHT and PART_SQUATNESS * shown < width < PART_WIDTH:
        return found._replace(box=view.lens.real(whole), shown=shown)
    return found


def sized(found: Detection, shot: CameraShot) -> Detection:
    """From above, a detector often calls a car a truck. Its height tells."""
    place = locate(found, shot) if found.kind == "truck" else None
    is_low = place and place.scale * KINDS["truck"].height_m < LOWEST_TRUCK_M
    return found._replace(kind="car") if is_low else found


def locate(found: Detection, shot: CameraShot) -> Located | None:
    box, kind, view = found.box, found.kind, shot.viewpoint
    cut = [abs(ours - its) < CUT_PX for ours, its in zip(box.edges, shot.whole.edges, strict=True)]
    if (foot := _at_usual_size(view.lens.ideal(box), cut, kind, view)) is None:
        return None
    offset, usual = foot - view.position, KINDS[kind]
    edge_px = max(EDGE_NOISE * box.height + EDGE_NOISE_PX, found.blur_px)
    is_short, is_narrow = cut[1] or cut[3], cut[0] or cut[2]
    size_bias = UNSIZED_SPREAD if is_narrow else WIDTH_SPREAD
    size = _Cue(0.0, size_bias, size_bias / 2) if is_short else None
    cues = [size or _Cue(0.0, usual.size_spread, 1.4 * edge_px / box.height)]
    above_m, drop_m, range_m = view.position[2] - view.ground_z, -offset[2], math.hypot(*offset)
    if above_m > 0.3 and drop_m > 0.02 * range_m:
        per_rad, level_m = math.hypot(*offset[:2]) / drop_m, math.hypot(*offset[:2])
        ground_m = math.hypot(
            GROUND_BIAS_M + GROUND_SLOPE * level_m, 0.3 * usual.radius_m * drop_m / range_m
        )
        unseen = size_bias * usual.height_m / above_m if cut[3] else 0.0
        bias = math.hypot(ground_m / above_m, TILT_BIAS_RAD * per_rad, unseen)
        noise = math.hypot(edge_px / view.lens.focal_px * per_rad, unseen / 2)
        cues.append(_Cue(math.log(above_m / drop_m), bias, noise))
    if depth_m := _depth_m(box, shot):
        middle_m = (offset + np.array([0, 0, usual.height_m / 2])) @ view.axes[:, 2]
        bias = math.hypot(DEPTH_SPREAD, 0.3 * usual.radius_m / depth_m)
        cues.append(_Cue(math.log((depth_m + 0.6 * usual.radius_m) / middle_m), bias, 0.02))
    scale, bias, noise = _weighed(cues)
    if found.shown < 1:  # both cues then rest on the height of its head
        bias, noise = math.hypot(bias, STOOP_M / (above_m - usual.height_m)), 2.5 * noise
    offset, range_m = offset * scale, range_m * scale
    across_m = math.hypot(
        edge_px / view.lens.focal_px * range_m, 0.3 * usual.radius_m * (1 + 2 * is_narrow)
    )
    covariance = noise**2 * np.outer(offset[:2], offset[:2]) + across_m**2 * np.eye(2)
    bias_m = range_m * math.hypot(bias, HEADING_BIAS_RAD)
    return Located(view.position + offset, scale, covariance, bias_m)


def _weighed(cues: list[_Cue]) -> tuple[float, float, float]:
    values, biases, noises = np.array(cues).T
    spreads = np.hypot(biases, noises)
    weights = spreads**-2 / (spreads**-2).sum()
    mean = float(weights @ values)
    # Where they disagree, as for a child or on a hill, either may be the right one.
    gaps = np.abs(values - mean)
    disagreement = (gaps * np.clip(gaps / spreads - 1, 0, 1)).max() / 2
    bias = math.hypot(*weights * biases, disagreement)
    return math.exp(mean), bias, math.hypot(*weights * noises)


def _at_usual_size(seen: Box, cut: list[bool], kind: str, view: Viewpoint) -> Floats | None:
    """The foot of a usual thing that would fill the ideal box, but for edges that are cut."""
    shape, middle = shape_of(kind), np.array([0, 0, KINDS[kind].height_m / 2])
    ray, ahead_m = np.array([seen.x, seen.y, 1.0]), KINDS[kind].height_m / seen.height
    for _ in range(6):
        foot = view.position + view.axes @ ray * ahead_m - middle
        if not (drawn := view.outline(foot + shape)):
            return None
        ratios = drawn.width / seen.width, drawn.height / seen.height
        ratio = min(ratios) if cut[1] or cut[3] else ratios[1]
        ratio = min(max(ratio, 0.5), 2.0)
        shrunk = drawn.scaled(1 / ratio)
        gaps = np.subtract(seen.edges, shrunk.edges).reshape(2, 2)
        weights = np.where(cut, 1e-6, 1.0).reshape(2, 2)
        ray[:2] += (gaps * weights).sum(axis=0) / weights.sum(axis=0)
        ahead_m *= ratio
    return np.asarray(view.position + view.axes @ ray * ahead_m - middle)


def _depth_m(box: Box, shot: CameraShot) -> float | None:
    """Of the near third of the box's middle, as the rest may be what lies behind."""
    if (depth := shot.depth) is None:
        return None
    scales = np.divide(depth.shape[::-1], shot.viewpoint.lens.size)
    left, top, right, bottom = np.maximum(box.scaled(0.5).edges * np.tile(scales, 2), 0).astype(int)
    part = depth[top : bottom + 1, left : right + 1] * (1e-3 if depth.dtype.kind == "u" else 1.0)
    sound = part[(part > 0.3) & (part < 200)]
    return float(np.percentile(sound, 33)) if len(sound) > part.size / 3 else None
