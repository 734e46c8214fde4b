import math

import numpy as np
import pytest

from narcp_ros import NarcpError
from narcp_ros.core.state import State, States
from narcp_ros.scenes.routes import Circling, Replaying, Travelling, Waypoint

OWN = States.of(State((0, 0, 0)))


def along_x(route, *times_s):
    """Position and velocity."""
    return np.array([route(time_s, OWN).to_array()[0, [0, 3]] for time_s in times_s])


def test_a_target_gathers_speed_from_rest():
    rider = Travelling.straight((12, 3, 1.5), (4, 0, 0), acceleration_mps2=4 / 3)
    expected = [[12, 0], [13.5, 2], [18, 4], [58, 4]]  # a t^2 / 2, and then 4 m/s
    np.testing.assert_allclose(along_x(rider, 0, 1.5, 3, 13), expected, atol=1e-6)


def test_a_rolling_target_turns_back_short_of_its_waypoint():
    there_and_back = [Waypoint((40, 0, 0), 4), Waypoint((0, 0, 0), 4)]
    route = Travelling((0, 0, 0), there_and_back, 8 / 3, rolling=True)
    expected = [[0, 4], [34, 4], [37, 0], [34, -4], [0, 0]]  # it turns from 8.5 s to 11.5 s
    np.testing.assert_allclose(along_x(route, 0, 8.5, 10, 11.5, 30), expected, atol=1e-9)
    assert [abs(route(time_s, OWN).yaw[0]) for time_s in (0, 30)] == pytest.approx([0, math.pi])


def test_times_and_waits_are_kept_at_rest():
    waypoints = [Waypoint((16, 0, 0), time_s=10), Waypoint(wait_s=5), Waypoint((100, 0, 0), 2)]
    route = Travelling((0, 0, 0), waypoints, 1.0)
    expected = [[2, 2], [16, 0], [16, 0], [18, 2]]  # 2 s to 2 m/s, 6 s at it, and 2 s to stop
    np.testing.assert_allclose(along_x(route, 2, 10, 15, 17), expected, atol=1e-6)


def test_any_route_keeps_to_its_acceleration_and_ends_at_its_last_waypoint():
    rng, time_s = np.random.default_rng(0), np.arange(0, 400, 0.5)
    for _ in range(5):
        points = np.cumsum(rng.choice([-1, 1], (4, 3)) * rng.uniform(40, 60, (4, 3)), axis=0)
        route = Travelling((0, 0, 0), [Waypoint(p, rng.uniform(2, 8)) for p in points], 2.0)
        rows = np.array([route(each, OWN).to_array()[0] for each in time_s])
        assert np.linalg.norm(np.diff(rows[:, 3:6], axis=0), axis=1).max() <= 1 + 1e-9
        moved_m = (rows[1:, 3:6] + rows[:-1, 3:6]) / 4
        np.testing.assert_allclose(np.diff(rows[:, :3], axis=0), moved_m, atol=0.07)
        np.testing.assert_allclose(rows[-1, :6], [*points[-1], 0, 0, 0], atol=1e-6)


@pytest.mark.parametrize("waypoint", [Waypoint((5, 0, 0), 4), Waypoint((50, 0, 0), time_s=3)])
def test_a_leg_that_cannot_be_flown_is_refused(waypoint):
    with pytest.raises(NarcpError, match="waypoint 1"):
        Travelling((0, 0, 0), [waypoint], 1.0)


def test_a_quarter_of_a_circle():
    state = Circling((10, 0, 2), (0, 0), -math.pi, climb_mps=0.2)(5, OWN).one()
    np.testing.assert_allclose(state.position, (0, -10, 3), atol=1e-9)
    np.testing.assert_allclose(state.velocity, (-math.pi, 0, 0.2), atol=1e-9)


def test_a_recorded_track_is_moved_to_its_start_and_stands_at_its_end():
    states = States.of(State((100, 0, 0), (2, 0, 0)), State((120, 0, 0), (2, 0, 0)))
    route = Replaying((1, 0, 0), np.array([50.0, 60.0]), states)
    np.testing.assert_allclose(along_x(route, 0, 5, 11), [[1, 2], [11, 2], [21, 0]])
