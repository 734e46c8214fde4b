"""The numbers in clouds and depth pictures, from rclpy's messages and from those of a bag."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from narcp_ros.estimation.mapping.sweep import MAX_PIXELS, MAX_POINTS
from narcp_ros.support.errors import NarcpError

FLOAT_FIELDS = {7: "f4", 8: "f8"}  # by PointField's datatype
DEPTH_ENCODINGS = {"16UC1": "u2", "mono16": "u2", "32FC1": "f4"}


def cloud_points(cloud: Any, names: Sequence[str] = "xyz") -> NDArray[Any]:
    """Three of a PointCloud2's fields, shape (N, 3), whatever else its points and rows hold."""
    rows, columns, step = cloud.height, cloud.width, cloud.point_step
    if rows * columns > MAX_POINTS:
        raise NarcpError(
            f"The cloud has {rows * columns:,} points; thin it to {MAX_POINTS:,} or fewer."
        )
    data, fields = memoryview(cloud.data), {field.name: field for field in cloud.fields}
    if not rows * columns and not data.nbytes:
        return np.empty((0, 3), dtype=np.float32)
    row_step = cloud.row_step if rows > 1 else columns * step  # some drivers leave it unset
    if not (columns * step <= row_step and 0 < rows * row_step == data.nbytes):
        raise NarcpError(
            f"The cloud's {data.nbytes:,} bytes do not make {rows:,} by {columns:,} points of "
            f"{step} bytes; check its driver."
        )
    axes, taken = [], set[int]()
    for name in names:
        field = fields.get(name)
        if field is None or field.datatype not in FLOAT_FIELDS:
            raise NarcpError(f"The cloud has no field {name} of floats; publish x, y and z.")
        kind = _ordered(FLOAT_FIELDS[field.datatype], cloud.is_bigendian)
        span = range(field.offset, field.offset + kind.itemsize)
        if span.stop > step or taken.intersection(span):
            raise NarcpError(f"The cloud's field {name} has a wrong offset; check its driver.")
        taken.update(span)
        axes.append(np.ndarray((rows, columns), kind, data, field.offset, (row_step, step)))
    return np.stack(axes, axis=-1).reshape(-1, 3)


def depth_pixels(image: Any) -> NDArray[Any]:
    """An Image's rows and columns: whole millimetres, or metres."""
    rows, columns, data = image.height, image.width, memoryview(image.data)
    if image.encoding not in DEPTH_ENCODINGS:
        raise NarcpError(f"The depth picture is {image.encoding!r:.40}; publish 16UC1 or 32FC1.")
    if rows * columns > MAX_PIXELS:
        raise NarcpError(
            f"The depth picture has {rows * columns:,} pixels; scale it to {MAX_PIXELS:,} or fewer."
        )
    kind = _ordered(DEPTH_ENCODINGS[image.encoding], image.is_bigendian)
    if not (0 < columns * kind.itemsize <= image.step and 0 < rows * image.step == data.nbytes):
        raise NarcpError(
            f"The depth picture's {data.nbytes:,} bytes do not make {rows:,} rows of {columns:,} "
            "pixels; check its driver."
        )
    return np.ndarray((rows, columns), kind, data, 0, (image.step, kind.itemsize))


def intrinsics_of(info: Any, rows: int, columns: int) -> tuple[float, float, float, float]:
    """A CameraInfo's fx, fy, cx and cy, for a picture that may have been scaled to that size."""
    matrix = info.k if hasattr(info, "k") else info.K  # ROS 1
    fx, _, cx, _, fy, cy = map(float, matrix[:6])
    across, down = columns / (info.width or columns), rows / (info.height or rows)
    if abs(across / down - 1) > 0.05:
        raise NarcpError(
            f"The depth picture is {columns} by {rows}, and its camera_info is for {info.width} "
            f"by {info.height}; publish that camera's own."
        )
    return fx * across, fy * down, (cx + 0.5) * across - 0.5, (cy + 0.5) * down - 0.5


def _ordered(kind: str, big_endian: object) -> np.dtype[Any]:
    return np.dtype((">" if big_endian else "<") + kind)
