"""Simulated range sensors, as data. Each sits at the drone's centre, and tilts with it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import ClassVar

import numpy as np

from narcp_ros.core.state import Floats
from narcp_ros.estimation.mapping.mapper import SILENT_S

SPARE_S = 0.2


@dataclass(frozen=True)
class RangeSensor:
    """The defaults of each kind are those of a small real one, with fewer rays.

    Attributes:
        view_deg: Level and vertical, about its axis.
        rays: Columns and rows.
        noise_m: The standard deviation of a range.
        dropouts: The share of rays that get no return, whatever they meet.
        strays: The share of rays that return from thin air, as from dust.
        lost: The share of whole messages that never arrive.
        silent_s: It sends nothing from the first time until the second.
    """

    kind: ClassVar[str]  # as in the parameter obstacle_sensors
    range_m: float = 20.0
    view_deg: tuple[float, float] = (360.0, 120.0)
    rays: tuple[int, int] = (240, 24)
    rate_hz: float = 10.0
    delay_s: float = 0.05
    noise_m: float = 0.02
    dropouts: float = 0.01
    strays: float = 0.0
    lost: float = 0.0
    silent_s: tuple[float, float] = (math.inf, math.inf)
    nearest_m: float = 0.1

    def directions(self, rng: np.random.Generator) -> Floats:
        """Of one message's rays, row by row, in the body's frame. Shape (3, N)."""
        raise NotImplementedError


@dataclass(frozen=True)
class Lidar(RangeSensor):
    """Its pattern shifts from one cloud to the next, so that thin things are soon met."""

    kind = "points"

    def directions(self, rng: np.random.Generator) -> Floats:
        level, vertical = (
            math.radians(view_deg) * ((np.arange(count) + rng.random()) / count - 0.5)
            for view_deg, count in zip(self.view_deg, self.rays, strict=True)
        )
        flat, up = np.cos(vertical)[:, None], np.sin(vertical).repeat(len(level))
        return np.array([(flat * np.cos(level)).ravel(), (flat * np.sin(level)).ravel(), up])


@dataclass(frozen=True)
class DepthCamera(RangeSensor):
    kind = "depth"
    range_m: float = 10.0
    view_deg: tuple[float, float] = (87.0, 58.0)
    rays: tuple[int, int] = (96, 56)
    nearest_m: float = 0.3

    @property
    def focal_px(self) -> Floats:
        focal_px: Floats = np.divide(self.rays, 2 * np.tan(np.radians(self.view_deg) / 2))
        return focal_px

    @property
    def intrinsics(self) -> tuple[float, ...]:
        """fx, fy, cx and cy."""
        return *self.focal_px.tolist(), *((count - 1) / 2 for count in self.rays)

    def directions(self, rng: np.random.Generator) -> Floats:
        return _pixel_directions(self)


@lru_cache(8)
def _pixel_directions(camera: DepthCamera) -> Floats:
    left, up = np.meshgrid(
        *(
            ((count - 1) / 2 - np.arange(count)) / focal_px
            for count, focal_px in zip(camera.rays, camera.focal_px, strict=True)
        )
    )
    rays = np.array([np.ones(left.size), left.ravel(), up.ravel()])
    units: Floats = rays / np.linalg.norm(rays, axis=0)
    return units


@dataclass(frozen=True)
class LevelScan(RangeSensor):
    kind = "scan"
    range_m: float = 12.0
    view_deg: tuple[float, float] = (360.0, 0.0)
    rays: tuple[int, int] = (720, 1)

    @property
    def step_rad(self) -> float:
        return math.radians(self.view_deg[0]) / self.rays[0]

    @property
    def angles_rad(self) -> Floats:
        return self.step_rad * (np.arange(self.rays[0], dtype=float) - (self.rays[0] - 1) / 2)

    def directions(self, rng: np.random.Generator) -> Floats:
        return np.array([np.cos(self.angles_rad), np.sin(self.angles_rad), np.zeros(self.rays[0])])


@dataclass(frozen=True)
class Rangefinder(RangeSensor):
    kind = "range"
    range_m: float = 40.0
    view_deg: tuple[float, float] = (0.0, 0.0)
    rays: tuple[int, int] = (1, 1)
    rate_hz: float = 20.0
    delay_s: float = 0.02

    def directions(self, rng: np.random.Generator) -> Floats:
        return np.array([[0.0], [0.0], [-1.0]])


SENSORS: dict[str, type[RangeSensor]] = {
    "lidar": Lidar,
    "depth": DepthCamera,
    "scan": LevelScan,
    "rangefinder": Rangefinder,
}


def timeout_s(sensors: Sequence[RangeSensor]) -> float:
    """The obstacle_timeout that their user would set."""
    return round(
        max([SILENT_S, *(each.delay_s + 1 / each.rate_hz + SPARE_S for each in sensors)]), 3
    )
