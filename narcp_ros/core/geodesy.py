"""Latitude, longitude and altitude on WGS-84, to and from a local ENU frame.

A fix is (latitude in degrees, longitude in degrees, altitude in metres) on the last axis, so one
fix has shape (3,) and a track has shape (N, 3). Altitudes above the ellipsoid are exact. Altitudes
above sea level serve as well, if the origin's is one too: the geoid is level over a flying field.
"""

import numpy as np
import pymap3d

from narcp_ros.core.state import Floats, Vector

MAX_ALTITUDE_M = 1e5


def is_fix(fix: Vector) -> bool:
    """Whether one fix is a place on or near the Earth. NaN is not."""
    latitude, longitude, altitude = fix
    return bool(abs(latitude) <= 90 and abs(longitude) <= 180 and abs(altitude) < MAX_ALTITUDE_M)


def geodetic_to_enu(fix: Vector, origin: Vector) -> Floats:
    """Metres east, north and up from `origin`, in the plane that touches the Earth there."""
    parts = np.moveaxis(np.asarray(fix, dtype=float), -1, 0)
    return np.stack(pymap3d.geodetic2enu(*parts, *origin), -1)


def enu_to_geodetic(position: Vector, origin: Vector) -> Floats:
    """The inverse of `geodetic_to_enu`."""
    parts = np.moveaxis(np.asarray(position, dtype=float), -1, 0)
    return np.stack(pymap3d.enu2geodetic(*parts, *origin), -1)
