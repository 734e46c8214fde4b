"""The ground: a profile that is the same all across its heading, and round hills on it."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from narcp_ros.core.state import Floats, Vector
from narcp_ros.sim.scenery.solids import SPHERE, TINY

FAR_M = 1e7


@dataclass(frozen=True)
class Terrain:
    """By default it is level, at z = 0.

    Attributes:
        profile: (metres from the origin along the heading, z), in order. Beyond them it is level.
        hills: (x, y, radius at the foot, height). Each is the cap of a sphere, so on a slope it
            spreads downhill.
    """

    profile: tuple[tuple[float, float], ...] = ((0.0, 0.0),)
    heading_rad: float = 0.0
    hills: tuple[tuple[float, float, float, float], ...] = ()

    @cached_property
    def hill_spheres(self) -> Floats:
        x, y, foot_m, height_m = np.reshape(self.hills, (-1, 4)).T
        radius_m = (foot_m**2 + height_m**2) / (2 * height_m)
        return np.column_stack([x, y, self._profile_z(x, y) + height_m - radius_m, radius_m])

    def height_m(self, x: float | Floats, y: float | Floats) -> Floats:
        """The ground's z there."""
        z = self._profile_z(x, y)
        for hill_x, hill_y, hill_z, radius_m in self.hill_spheres:
            squared = radius_m**2 - (x - hill_x) ** 2 - (y - hill_y) ** 2
            z = np.where(squared > 0, np.maximum(z, hill_z + np.sqrt(abs(squared))), z)
        return z

    def distance_m(self, points: Floats) -> Floats:
        """From each of (N, 3) points. Negative under the ground."""
        x, y, z = points.T
        knots, here = self._knots, (self._along(x, y) + 1j * z)[:, None]
        start, run = knots[:-1], np.diff(knots)
        share = np.clip(((here - start) / run).real, 0, 1)
        distance_m = abs(here - start - share * run).min(axis=1)
        distance_m *= np.sign(z - self._profile_z(x, y))
        hills_m = SPHERE.distance(self.hill_spheres.T[:, None], points.T[:, :, None])
        nearest_m: Floats = np.minimum(distance_m, hills_m.min(axis=1, initial=np.inf))
        return nearest_m

    def hit_m(self, origins: Floats, directions: Floats) -> Floats:
        """Along each of (3, N) unit directions, from origins above the ground."""
        along_m, pace = self._along(*origins[:2]), self._along(*directions[:2])
        hit_m = np.full(directions.shape[1], np.inf)
        for start, end in zip(self._knots[:-1], self._knots[1:], strict=True):
            slope = (end.imag - start.imag) / (end.real - start.real)
            above_m = origins[2] - start.imag - slope * (along_m - start.real)
            reach_m = above_m / np.maximum(slope * pace - directions[2], TINY)
            there_m = along_m + pace * reach_m
            hits = (reach_m >= 0) & (reach_m < FAR_M)
            hits &= (there_m >= start.real - 1e-6) & (there_m <= end.real + 1e-6)
            np.minimum(hit_m, reach_m, out=hit_m, where=hits)
        for hill in self.hill_spheres:
            np.minimum(hit_m, SPHERE.hit_m(hill, origins, directions), out=hit_m)
        return hit_m

    def standing(self, place: Vector, height_m: float = 0.0) -> tuple[float, float, float]:
        """The point that far above the ground at (x, y)."""
        return place[0], place[1], float(self.height_m(place[0], place[1])) + height_m

    @cached_property
    def _knots(self) -> Floats:
        """As complex numbers: metres along, and z."""
        (_, first_z), (_, last_z) = self.profile[0], self.profile[-1]
        between = self.profile if len(self.profile) > 1 else ()
        knots = [(-FAR_M, first_z), *between, (FAR_M, last_z)]
        return np.array([complex(*knot) for knot in knots])

    def _along(self, x: float | Floats, y: float | Floats) -> Floats:
        return np.add(x * math.cos(self.heading_rad), y * math.sin(self.heading_rad))

    def _profile_z(self, x: float | Floats, y: float | Floats) -> Floats:
        return np.asarray(np.interp(self._along(x, y), self._knots.real, self._knots.imag))


LEVEL = Terrain()
