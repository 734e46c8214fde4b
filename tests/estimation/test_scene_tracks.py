"""What the safety filter is given. The drone stands at (1, 0, 30)."""

import math

import numpy as np
import pytest

from narcp_ros import NarcpError
from narcp_ros.core.faults import Reason
from narcp_ros.estimation.estimator import Estimator
from narcp_ros.estimation.sources import Sources
from narcp_ros.evaluation.feeds import message


def tell(estimator, time_s, source="odom", in_use=None, own=(1, 0, 30), **rows):
    """One message from the drone and from each of these targets, and the scene."""
    estimator.feed_origin(message("fix", 0, (0, 0, 0)), time_s)
    estimator.own.feed(message("odom", time_s, [*own, 0, 0, 0, 0]), time_s)
    for name, row in rows.items():
        estimator.named[name][source].feed(message(source, time_s, [*row, 0, 0, 0, 0]), time_s)
    return estimator.scene(time_s, in_use)


def places(scene, axis):
    return sorted(track.states.position[0, axis] for track in scene.tracks.values())


def test_a_lost_target_goes_on_for_ten_seconds_and_grows_older():
    estimator = Estimator(Sources(targets=("van", "dog")))
    tell(estimator, 1.0, van=(3, 0, 30, 2, 0, 0))
    for time_s in (2.0, 11.4):
        scene = tell(estimator, time_s, dog=(9, 0, 30))
        assert scene.lost["van"].reason is Reason.STATE_STALE and scene.target("van") is None
        assert scene.state_of("van").position == pytest.approx((3 + 2 * (time_s - 1), 0, 30))
        assert scene.tracks["van"].uncertainty.age_s == pytest.approx(time_s - 1)
    assert list(tell(estimator, 11.6, dog=(9, 0, 30)).tracks) == ["dog"]


@pytest.mark.parametrize("in_use", [None, "target"])
@pytest.mark.parametrize("source", ["odom", "pose", "fix"])
def test_a_target_that_leaps_is_at_both_places_until_that_is_settled(source, in_use):
    estimator = Estimator()
    for step in range(600):
        row = (10 + step / 10, 12 * (step >= 30), 30, 1, 0, 0)
        scene = tell(estimator, step / 10, source, in_use, target=row)
        assert places(scene, 1) == pytest.approx([0, 12] if step >= 30 else [0], abs=0.05)
    assert places(scene, 0) == pytest.approx([69.9] * 2, abs=0.05)
    estimator.resume()
    scene = estimator.scene(59.9, in_use)
    assert not scene.lost and places(scene, 1) == pytest.approx([12], abs=0.05)


def test_both_publishers_of_a_topic_are_avoided():
    estimator = Estimator()
    for step in range(40):
        scene = tell(estimator, step / 20, target=(10, 20 * (step % 2), 30))
        assert step < 8 or {round(y) for y in places(scene, 1)} == {0, 20}
    assert scene.lost["target"].reason is Reason.TWO_PUBLISHERS


@pytest.mark.parametrize(
    ("position", "reason"),
    [((800, 0, 30), Reason.TARGET_TOO_FAR), ((9, 0, -47), Reason.TARGET_TOO_LOW)],
)
def test_a_target_that_cannot_be_flown_to_is_avoided_where_it_says_it_is(position, reason):
    scene = tell(Estimator(Sources(give_up_distance=100)), 1.0, in_use="target", target=position)
    assert scene.lost["target"].reason is reason
    assert scene.state_of("target").position == position
    assert math.isinf(scene.tracks["target"].uncertainty.height_m) == (position[2] < 0)


def test_a_first_fix_that_was_wild_is_no_leap():
    estimator = Estimator()
    for second in range(6):
        scene = tell(estimator, second, "fix", target=(10 + second, 300 * (second == 0), 30))
    assert not scene.lost and places(scene, 1) == pytest.approx([0], abs=0.05)


def test_the_steps_of_a_slow_sensor_that_sets_off_behind_a_relay_are_no_lasting_leap():
    estimator = Estimator()
    for step in range(70):
        scene = tell(estimator, step / 10, "pose", target=(10 + 4 * max(step // 10 - 2, 0), 0, 30))
    assert not scene.lost and list(scene.tracks) == ["target"]
    assert scene.state_of("target").velocity == pytest.approx((4, 0, 0), abs=0.3)


def test_a_held_fix_of_the_drones_own_does_not_drag_the_target_along():
    estimator = Estimator()
    for step in range(40):
        time_s = step / 10
        estimator.own.feed(message("odom", time_s, [5 * time_s, 1, 30, 5, 0, 0, 0]), time_s)
        estimator.feed_own_fix(message("fix", time_s, (5 * (step // 10), 1, 30)), time_s)
        estimator.targets["fix"].feed(message("fix", time_s, (40, 0, 30)), time_s)
        assert places(estimator.scene(time_s), 0) == pytest.approx([40], abs=0.01)


def test_the_drone_does_not_fly_on_a_position_of_its_own_that_has_frozen():
    estimator = Estimator()
    for step in range(25):
        row = [min(step, 10) / 2, 1, 30, 5, 0, 0, 0]
        estimator.own.feed(message("odom", step / 10, row), step / 10)
    fault = estimator.scene(2.4)
    assert fault.reason is Reason.STATE_STALE and "stopped changing" in fault.detail


def test_a_lowered_datum_rises_with_a_drone_that_is_flown_up_to_its_target():
    estimator = Estimator()
    estimator.height_m = 6.0
    heights = []
    for step in range(300):
        own = (1, 0, step / 10)
        scene = tell(estimator, step / 10, "fix", "target", own, target=(10, 0, 15))
        heights.append(scene.state_of("target").position[2])
    # On the ground at first, then 2 m under what would keep the drone's height, then as it says.
    assert [heights[0], heights[150], heights[-1]] == pytest.approx([0, 7, 15], abs=0.01)


def test_with_trust_height_always_an_altitude_is_taken_as_it_comes():
    scene = tell(Estimator(Sources(trust_height="always")), 1.0, "fix", target=(10, 0, 77))
    assert scene.state_of("target").position[2] == pytest.approx(77, abs=0.01)


def test_targets_come_and_go_in_flight():
    estimator = Estimator(Sources(targets=("van",)))
    tell(estimator, 1.0, van=(3, 0, 30))
    assert estimator.add_target("red_car", {"colour": "red"}) == "red car"
    stream = estimator.named["red car"]["fix"]
    stream.feed(message("fix", 1.1, (9, 0, 30)), 1.1)
    scene = estimator.scene(1.1)
    assert stream.topic == "targets/red_car/fix" and scene.targets == ("van", "red car")
    assert scene.target("red car").attributes == {"colour": "red"}
    with pytest.raises(NarcpError, match="twice"):
        estimator.add_target("Van")
    for name, left in (("van", ("red car",)), ("red car", ())):
        estimator.forget_target(name)
        scene = estimator.scene(1.1)
        assert scene.targets == tuple(scene.tracks) == left and not scene.lost


@pytest.mark.parametrize(
    ("first_z", "climb_mps", "is_known"),
    [(-3, 0, True), (12, 0, True), (1, -3, True), (1, 3, True), (-30, 0, False), (130, 0, False)],
)
def test_odometry_that_has_been_near_the_frames_zero_keeps_its_height(first_z, climb_mps, is_known):
    estimator = Estimator()
    for step in range(100):
        row = (10, 0, first_z + climb_mps * step / 10, 0, 0, climb_mps)
        scene = tell(estimator, step / 10, own=(1, 0, 80), target=row)
    assert math.isfinite(scene.tracks["target"].uncertainty.height_m) == is_known


def test_a_walker_on_noisy_fixes_is_seen_to_come():
    speeds_mps = []
    for seed in range(20):
        estimator, noise_m = Estimator(), np.random.default_rng(seed).normal(0, 0.5, (16, 3))
        for second in range(16):
            row = noise_m[second] + (40 - 1.5 * second, 0, 30)
            scene = tell(estimator, second, "fix", target=row.tolist())
            speeds_mps += [-scene.state_of("target").velocity[0]] * (second >= 8)
    assert np.quantile(speeds_mps, 0.03) > 0.6


@pytest.mark.parametrize(
    "sunk_m",
    [
        {second: 8 * (second > 12) for second in (*range(12), *range(15, 25))},
        {second: 15 * (1 - 0.5 ** max(second - 12, 0)) for second in range(25)},
    ],
    ids=["across a gap", "smoothed by the receiver"],
)
def test_a_step_down_in_a_fixs_altitude_is_not_followed(sunk_m):
    estimator = Estimator()
    for second, down_m in sunk_m.items():
        scene = tell(estimator, second, "fix", target=(10 + 4 * second, 0, 25 - down_m))
        assert scene.state_of("target").position[2] == pytest.approx(25, abs=1.5)
