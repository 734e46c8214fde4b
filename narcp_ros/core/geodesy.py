"""Latitude, longitude and altitude on WGS-84, to and from a local ENU frame.

A fix is (latitude in degrees, longitude in degrees, altitude in metres) on the last axis, so one
fix has shape (3,) and a track has shape (N, 3). Altitudes above the ellipsoid are exact. Altitudes
above sea level serve as well, if the origin's is one too: the geoid is level over a flying field.
"""

import numpy as np

from narcp_ros.core.state import Floats, Vector

EQUATOR_RADIUS_M = 6378137.0
FLATTENING = 1 / 298.257223563
ECCENTRICITY_SQUARED = FLATTENING * (2 - FLATTENING)
MAX_ALTITUDE_M = 1e5


def is_fix(fix: Vector) -> bool:
    """Whether one fix is a place on or near the Earth. NaN is not."""
    latitude, longitude, altitude = fix
    return bool(abs(latitude) <= 90 and abs(longitude) <= 180 and abs(altitude) < MAX_ALTITUDE_M)


def geodetic_to_enu(fix: Vector, origin: Vector) -> Floats:
    """Metres east, north and up from `origin`, in the plane that touches the Earth there."""
    enu: Floats = (_earth_centred(fix) - _earth_centred(origin)) @ _enu_axes(origin).T
    return enu


def enu_to_geodetic(position: Vector, origin: Vector) -> Floats:
    """The inverse of `geodetic_to_enu`."""
    centred = _earth_centred(origin) + np.asarray(position, dtype=float) @ _enu_axes(origin)
    x, y, z = np.moveaxis(centred, -1, 0)
    from_axis_m = np.hypot(x, y)
    latitude = np.arctan2(z, from_axis_m * (1 - ECCENTRICITY_SQUARED))
    for _ in range(4):  # each round gains two digits, from a start that is exact on the surface
        lift_m = ECCENTRICITY_SQUARED * _normal_radius_m(latitude) * np.sin(latitude)
        latitude = np.arctan2(z + lift_m, from_axis_m)
    surface_m = EQUATOR_RADIUS_M**2 / _normal_radius_m(latitude)
    altitude = from_axis_m * np.cos(latitude) + z * np.sin(latitude) - surface_m
    return np.stack([np.degrees(latitude), np.degrees(np.arctan2(y, x)), altitude], axis=-1)


def _normal_radius_m(latitude_rad: Floats) -> Floats:
    radius: Floats = EQUATOR_RADIUS_M / np.sqrt(
        1 - ECCENTRICITY_SQUARED * np.sin(latitude_rad) ** 2
    )
    return radius


def _earth_centred(fix: Vector) -> Floats:
    latitude_deg, longitude_deg, altitude = np.moveaxis(np.asarray(fix, dtype=float), -1, 0)
    latitude, longitude = np.radians(latitude_deg), np.radians(longitude_deg)
    radius = _normal_radius_m(latitude)
    from_axis_m = (radius + altitude) * np.cos(latitude)
    z = (radius * (1 - ECCENTRICITY_SQUARED) + altitude) * np.sin(latitude)
    return np.stack([from_axis_m * np.cos(longitude), from_axis_m * np.sin(longitude), z], axis=-1)


def _enu_axes(origin: Vector) -> Floats:
    """Rows: east, north and up at one fix, in Earth-centred axes."""
    latitude, longitude = np.radians(origin[0]), np.radians(origin[1])
    east = np.array([-np.sin(longitude), np.cos(longitude), 0.0])
    outward = np.array([np.cos(longitude), np.sin(longitude), 0.0])
    polar = np.array([0.0, 0.0, 1.0])
    north = np.cos(latitude) * polar - np.sin(latitude) * outward
    up = np.sin(latitude) * polar + np.cos(latitude) * outward
    return np.array([east, north, up])
