import math

import numpy as np
import pytest

from narcp_ros.core import frames
from narcp_ros.core.geodesy import enu_to_geodetic, geodetic_to_enu, is_fix


@pytest.mark.parametrize(
    ("latitude", "east_m", "north_m"),
    # A degree of longitude is N cos(latitude) pi / 180, and one of latitude is M pi / 180.
    [(0, 111319.49, 110574.28), (45, 78846.84, 111131.78), (-60, 55800.00, 111412.29)],
)
def test_a_thousandth_of_a_degree_has_its_textbook_length(latitude, east_m, north_m):
    fixes = [(latitude, 10.001, 0), (latitude + 0.001, 10, 0), (latitude, 10, 25)]
    enu = geodetic_to_enu(fixes, (latitude, 10, 0))
    np.testing.assert_allclose(enu, np.diag([east_m / 1e3, north_m / 1e3, 25]), atol=2e-3)


def test_the_date_line_is_no_seam():
    east_m = geodetic_to_enu((0, -179.9995, 0), (0, 179.9995, 0))[0]
    assert east_m == pytest.approx(111.319, abs=1e-3)


def test_positions_survive_the_round_trip_anywhere():
    rng = np.random.default_rng(0)
    origins = [*rng.uniform((-90, -180, -400), (90, 180, 5000), (50, 3)), (90, 0, 0)]
    for origin in origins:
        positions = rng.uniform(-2e4, 2e4, (20, 3))
        back = geodetic_to_enu(enu_to_geodetic(positions, origin), origin)
        np.testing.assert_allclose(back, positions, atol=1e-5)


def test_only_places_near_the_earth_are_fixes():
    assert is_fix((-33.9, 151.2, 40))
    assert not any(map(is_fix, [(91, 0, 0), (0, 181, 0), (0, 0, 1e6), (math.nan, 0, 0)]))


def test_ned_and_enu_by_hand():
    np.testing.assert_array_equal(frames.enu_to_ned((1, 2, 3)), (2, 1, -3))
    np.testing.assert_array_equal(frames.ned_to_enu([(2, 1, -3)] * 2), [(1, 2, 3)] * 2)
    north_east_southwest = np.radians([0, 90, -135])
    np.testing.assert_allclose(
        np.degrees(frames.yaw_ned_to_enu(north_east_southwest)), [90, 0, -135], atol=1e-12
    )
    assert frames.yaw_rate_enu_to_ned(0.5) == -0.5
