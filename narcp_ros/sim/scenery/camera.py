"""A simulated drone's colour camera, as plain data."""

import math
from dataclasses import dataclass

from narcp_ros.sim.scenery.bodies import SIZES_M
from narcp_ros.tasks.flight.targets import EXACT, Target

RENDERED = "mujoco"  # the simulator that has one


@dataclass(frozen=True)
class ColourCamera:
    """Fixed at the drone's centre."""

    size: tuple[int, int] = (640, 360)
    across_rad: float = math.radians(84)
    pitch_rad: float = 0.35
    rate_hz: float = 10.0

    @property
    def matrix(self) -> list[float]:
        """CameraInfo's `k`."""
        width, height = self.size
        focal_px = width / 2 / math.tan(self.across_rad / 2)
        return [focal_px, 0.0, (width - 1) / 2, 0.0, focal_px, (height - 1) / 2, 0.0, 0.0, 1.0]


def is_only_seen(target: Target) -> bool:
    """With a camera, a person or a vehicle carries no tracker unless its scene gives it one."""
    return target.attributes.get("kind") in SIZES_M and target.reports == EXACT
