"""The road benchmark: its world, its scores and its command."""

import numpy as np
import pytest

from narcp_ros.evaluation import road_world as road


def test_vehicles_and_cars_keep_to_their_ranges_and_do_not_depend_on_their_number():
    vehicles, cars = road.draw_road_vehicles(3, 2000), road.draw_cars(3, 50)
    table = vehicles.to_array()[:, [0, 2, 6, 3]]
    assert table.min(axis=0) == pytest.approx([0.2, 2, 4, 0], rel=0.1, abs=0.02)
    assert table.max(axis=0) == pytest.approx([1, 8, 60, 0.6], rel=0.1)
    assert np.median(table, axis=0) == pytest.approx([0.2**0.5, 4, 240**0.5, 0.3], rel=0.15)
    np.testing.assert_array_equal(road.draw_road_vehicles(3, 2).to_array(), vehicles.to_array()[:2])
    np.testing.assert_array_equal(road.draw_cars(3, 2), cars[:, :2])

    speed_mps = np.linalg.norm(cars[:, :, 3:], axis=2)
    assert not speed_mps[0].any() and not speed_mps[road.STANDING :].any()
    assert 7 < np.median(speed_mps[road.SCORED : road.BRAKING]) < 9 and speed_mps.max() < 11.6
    assert np.linalg.norm(np.diff(cars[:, :, 3:], axis=0), axis=2).max() < 0.1 * 1.2 * 2**0.5 + 0.01
    moved = np.diff(cars[:, :, :3], axis=0)
    assert np.linalg.norm(moved[road.DASH - 1], axis=1) == pytest.approx(60)
    driven = 0.05 * (cars[1:, :, 3:] + cars[:-1, :, 3:])
    np.testing.assert_allclose(moved[: road.DASH - 1], driven[: road.DASH - 1], atol=1e-9)


def test_scores_by_hand():
    offsets_m = np.zeros((road.END + 1, 2, 2))
    offsets_m[: road.SCORED + 1] = 9  # not scored
    offsets_m[road.SCORED + 1 : road.SCORED + 151] = 0.6, 0.8  # 1 m for a quarter of the time
    offsets_m[road.DASH : road.DASH + 70, :, 0] = -60
    offsets_m[road.DASH + 89, 0] = 0.7, 0.4  # it was there, and is 0.7 m beyond at 8.9 s
    offsets_m[road.END - 5, 1, 1] = 0.35
    scores = road.score_road(offsets_m)
    assert scores.road_m == pytest.approx([0.5, 0.5])
    assert scores.dash_s == pytest.approx([9, 7])
    assert scores.overshoot_m == pytest.approx([0.7, 0])
    assert scores.settled.tolist() == [True, False]


def test_the_command_sets_a_pilot_beside_a_control_that_beats_it(narcp):
    result = narcp("eval", "--policy", "classical", "--scenario", "road", "--episodes", 2)
    late, prompt = result["flights"]
    assert (late["delay_s"], prompt["delay_s"]) == pytest.approx((0.39, 0.16), abs=0.01)
    assert result["control"]["never_settle"] == 0 and result["control"]["road_m"]["worst"] < 0.35
    assert 60 / 15 < prompt["control_dash_s"] < 10 and prompt["dash_s"] > 60 / (2.5 * 2**0.5)
    assert (late["settled"], prompt["settled"], result["never_settle"]) == (False, True, 1)
    assert result["ratio"]["road"]["worst"] == late["road_m"] / late["control_road_m"] > 2


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (("--policy", "classical", "--task", "pursuit"), "cannot fly sideways"),
        (("--policy", "hold", "--safety", "--standoff", 3), "leave out --standoff, --safety"),
        (("--policy", "hold", "--episodes", 201), "ask for 1 to 200"),
    ],
)
def test_what_the_road_cannot_do_is_refused(narcp, words, message):
    assert message in narcp("eval", "--scenario", "dash", *words, fails=True)
