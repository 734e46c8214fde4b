"""The rolling grid: its memory, and the calls into voxels.c."""

import ctypes
import math
from ctypes import c_float, c_int, c_int32, c_void_p
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from narcp_ros.core.obstacles import Coverage, Grid
from narcp_ros.core.state import Floats
from narcp_ros.estimation.mapping.sweep import Points, Sweep
from narcp_ros.inference.errors import Unavailable
from narcp_ros.inference.native import load_library
from narcp_ros.support.errors import NarcpError

# As in voxels.c
SHAPE, CELL_M, BLOCK = (160, 160, 48), 0.4, 4
AZIMUTHS, ELEVATIONS = 180, 90
STRAY_SHARE, LONELY_M = 0.02, 6.0
VOXEL_BYTES = 72

MAX_VOXELS = 400_000
SPARSE_POINTS = 6000  # a cloud of fewer is given longer to show a surface
MAX_FREED_M = 24.0  # from the sensor; returns count from anywhere in the grid
ROLL_CELLS = np.array([8, 8, 3])  # that the drone may be off the middle
LEAP_BACK_S = 2.0  # a stamp so much older than the newest shows that one to have been wrong
FADING_SWEEPS = 2.8  # of the slowest sensor: the time constant with which hits fade


class _Map(ctypes.Structure):
    _fields_ = (
        *((name, c_void_p) for name in ("voxels", "slots", "free_s")),
        *((name, c_int32) for name in ("count", "capacity")),
    )


class _Sweep(ctypes.Structure):
    _fields_ = (
        *((name, c_void_p) for name in ("points", "limits", "bodies")),
        *((name, c_int32) for name in ("point_count", "body_count", "planar", "sparse")),
        ("geometry", c_float * 15),
        *((name, c_float) for name in ("range_m", "dt_s", "fading", "strays", "sweeps")),
        *((name, c_float) for name in ("lowest", "highest")),
        ("lonely", c_int32),
    )


@cache
def kernel() -> ctypes.CDLL:
    try:
        library = load_library(Path(__file__).with_name("voxels.c"))
    except Unavailable as error:
        cause = str(error).partition(";")[0]
        raise NarcpError(f"{cause}; the obstacle map needs gcc or clang, and a cache.") from None
    library.snapshot.argtypes = [c_void_p] * 5
    library.nearest.argtypes = [c_void_p, c_void_p, c_void_p, c_int, c_float, c_void_p, c_void_p]
    return library


@dataclass(frozen=True)
class Contents:
    """A copy of the grid. Places are from its corner."""

    grid: Grid
    points: Points  # one for each occupied cell, block by block
    firsts: NDArray[np.int32]  # where each block's begin
    ground: NDArray[np.float32]  # the z of each column, or NaN


NOTHING = Contents(
    Grid(np.zeros((1, 1, 1), dtype=np.uint8), np.zeros(3), CELL_M),
    np.empty((0, 3), dtype=np.float32),
    np.empty(0, dtype=np.int32),
    np.full((1, 1), np.nan, dtype=np.float32),
)


class Voxels:
    """One thread at a time may use it."""

    def __init__(self) -> None:
        self._kernel = kernel()
        self._voxels = np.zeros(MAX_VOXELS * VOXEL_BYTES, dtype=np.uint8)
        self._slots = np.zeros(SHAPE, dtype=np.int32)
        self._free_s = np.zeros(SHAPE, dtype=np.uint8)
        arrays = (self._voxels, self._slots, self._free_s)
        self._map = _Map(*(array.ctypes.data for array in arrays), 0, MAX_VOXELS)
        self._first = np.zeros(3, dtype=np.int64)  # the corner's cell, counted from the zero
        self._elevations: dict[str, tuple[float, float]] = {}
        self._lonely: dict[str, float] = {}
        self._last_s = math.inf

    @property
    def _corner(self) -> Floats:
        # Level ground at z = 0 lies in the middle of a layer, where noise does not split it.
        return (self._first - (0.0, 0.0, 0.5)) * CELL_M

    def add(
        self, sweep: Sweep, drone: Floats, bodies: Floats, dt_s: float, slowest_s: float
    ) -> None:
        """`bodies` has rows of x, y, radius, lowest z and highest z.

        Args:
            dt_s: Since this sensor's last sweep.
            slowest_s: The greatest such time among the sensors.
        """
        self._centre_on(drone)
        fading_s, corner, coverage = FADING_SWEEPS * slowest_s, self._corner, sweep.coverage
        passed_s = self._pass_time(sweep.stamp_s)
        bodies32 = (bodies - (*corner[:2], 0.0, corner[2], corner[2])).astype(np.float32)
        limits, pose = _limits_m(coverage), sweep.pose
        geometry = [*(pose.position - corner), *pose.rotation.T.flat, *(drone - corner)]
        arguments = _Sweep(
            *(sweep.points.ctypes.data, limits.ctypes.data, bodies32.ctypes.data),
            *(len(sweep.points), len(bodies32), not coverage.vertical_deg),
            not sweep.beams and coverage.vertical_deg > 0 and len(sweep.points) < SPARSE_POINTS,
            (c_float * 15)(*geometry),
            *(min(coverage.range_m, MAX_FREED_M), dt_s, math.exp(-passed_s / fading_s)),
            *(
                _strays(sweep, self._lonely.get(sweep.sensor, 0.0)),
                -1 / math.expm1(-dt_s / fading_s),
            ),
            *self._elevations.get(sweep.sensor, (math.inf, -math.inf)),
        )
        dropped = self._kernel.add_sweep(ctypes.byref(self._map), ctypes.byref(arguments))
        self._elevations[sweep.sensor] = arguments.lowest, arguments.highest
        lonely = self._lonely.get(sweep.sensor, arguments.lonely)
        self._lonely[sweep.sensor] = lonely + (arguments.lonely - lonely) / FADING_SWEEPS
        if dropped:
            raise NarcpError(
                f"Its returns fill over {MAX_VOXELS:,} cells, as no real scene does; check it."
            )

    def contents(self) -> Contents:
        cells, ground = np.empty(SHAPE, dtype=np.uint8), np.empty(SHAPE[:2], dtype=np.float32)
        points = np.empty((self._map.count, 3), dtype=np.float32)
        firsts = np.empty(cells.size // BLOCK**3 + 1, dtype=np.int32)
        arrays = (cells, points, firsts, ground)
        count = self._kernel.snapshot(ctypes.byref(self._map), *(a.ctypes.data for a in arrays))
        for array in arrays:
            array.flags.writeable = False
        return Contents(Grid(cells, self._corner, CELL_M), points[:count], firsts, ground)

    def _pass_time(self, stamp_s: float) -> float:
        last_s = self._last_s if self._last_s - stamp_s < LEAP_BACK_S else stamp_s
        self._last_s = max(last_s, stamp_s)
        if seconds := math.floor(self._last_s) - math.floor(last_s):
            self._kernel.age(ctypes.byref(self._map), min(seconds, 255))
        return self._last_s - last_s

    def _centre_on(self, drone: Floats) -> None:
        shift = np.floor(drone / CELL_M).astype(np.int64) - np.array(SHAPE) // 2 - self._first
        if (np.abs(shift) <= ROLL_CELLS).all():
            return
        self._first = self._first + shift
        steps = np.clip(shift, np.negative(SHAPE), SHAPE).tolist()
        self._kernel.roll(ctypes.byref(self._map), *steps)

        def overlap(sign: int) -> tuple[slice, ...]:
            pairs = zip(steps, SHAPE, strict=True)
            return tuple(slice(max(sign * k, 0), size + min(sign * k, 0)) for k, size in pairs)

        kept = self._free_s[overlap(1)].copy()
        self._free_s.fill(0)
        self._free_s[overlap(-1)] = kept


@lru_cache(maxsize=8)
def _limits_m(coverage: Coverage) -> NDArray[np.float32]:
    """How far the sensor sees in each bin of elevation and azimuth."""
    azimuth = np.radians((np.arange(AZIMUTHS) + 0.5) * 360 / AZIMUTHS - 180)
    elevation = np.radians((np.arange(ELEVATIONS)[:, None] + 0.5) * 180 / ELEVATIONS - 90)
    if coverage.level_deg < 180:
        elevation = np.arctan2(np.tan(elevation), np.cos(azimuth))
    half_level, half_vertical = np.radians([coverage.level_deg, coverage.vertical_deg]) / 2
    upright = np.abs(elevation) <= (max(half_vertical, math.radians(1.01)) if half_vertical else 4)
    covered = (np.abs(azimuth) <= half_level) & upright
    return np.array(covered * min(coverage.range_m, MAX_FREED_M), dtype=np.float32)


def _strays(sweep: Sweep, lonely: float) -> float:
    """For each steradian, or a scan's for each radian, and metre of range.

    A cloud does not tell how many beams met nothing, so the strays lately caught count too.
    """
    coverage = sweep.coverage
    view = math.radians(coverage.level_deg)
    if coverage.vertical_deg:
        view *= 2 * math.sin(math.radians(coverage.vertical_deg) / 2)
        lonely *= 4  # most are missed, as they crowd near the sensor
    else:
        lonely /= 2  # but each of a scan's is caught in several layers
    assumed = STRAY_SHARE * max(len(sweep.points), sweep.beams) / min(coverage.range_m, MAX_FREED_M)
    return max(assumed, lonely / LONELY_M) / view
