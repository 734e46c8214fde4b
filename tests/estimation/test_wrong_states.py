"""Each kind of wrong state, on each source. A drone stands; its target walks east from 10 m."""

import math
from dataclasses import replace

import pytest
from estimated import scene_or_fault

from narcp_ros.core.faults import Fault, Reason
from narcp_ros.estimation.estimator import Estimator
from narcp_ros.estimation.sources import Sources
from narcp_ros.evaluation.feeds import Feed, Sensed, message

SOURCES = ("odom", "pose", "fix")
GOOD = Feed("odom", 10)


def watch(rig, from_s, until_s, speed=1.0):
    """The scenes, 0.1 s apart. Both noses point north."""
    seen = []
    for step in range(round(from_s * 50), round(until_s * 50)):
        time_s = step / 50
        target = [10 + speed * time_s, 0, 30, speed, 0, 0, math.pi / 2]
        rig.sense(time_s, [1, 0, 30, 0, 0, 0, math.pi / 2], target)
        if step % 5 == 4:
            rig.scene(time_s)
            seen.append(scene_or_fault(rig.estimator, time_s))
    return seen


def reasons(seen):
    return {each.reason for each in seen if isinstance(each, Fault)}


def spoiled(source, **fault):
    """Flown to 3 s, when the fault begins. The source `own` is the drone's odometry."""
    feed = Feed(source.replace("own", "odom"), 10, from_s=3, **fault)
    rig = Sensed(feed, GOOD) if source == "own" else Sensed(GOOD, feed)
    assert not reasons(watch(rig, 0, 3)[3:])
    return rig


def tell(estimator, time_s, target, source="odom", name=None):
    """One message from each, and the scene. The drone is at (1, 0, 30)."""
    estimator.feed_origin(message("fix", 0, (0, 0, 0)), time_s)
    estimator.own.feed(message("odom", time_s, [1, 0, 30, 0, 0, 0, 0]), time_s)
    stream = estimator.named[name or estimator.names[0]][source]
    stream.feed(message(source, time_s, [*target, 0, 0, 0, 0]), time_s)
    return scene_or_fault(estimator, time_s, name or "")


@pytest.mark.parametrize("source", ["own", *SOURCES])
def test_a_large_leap_holds_until_it_is_accepted(source):
    rig = spoiled(source, fault="offset", offset_m=(0, 12, 0))
    seen = watch(rig, 3, 5)[2:]
    assert all(each.reason is Reason.STATE_LEAP for each in seen)
    assert "leapt by 12.0 m" in seen[-1].detail and "narcp/enable" in seen[-1].detail
    rig.estimator.resume()
    scene = watch(rig, 5, 5.1)[-1]
    assert scene.own.one().position[1] + scene.state_of("target").position[1] == pytest.approx(
        12, abs=0.1
    )
    assert scene.state_of("target").velocity == pytest.approx((1, 0, 0), abs=0.1)


@pytest.mark.parametrize("source", ["own", *SOURCES])
@pytest.mark.parametrize(("size_m", "until_s", "left_m"), [(40, 4, 0), (2, math.inf, 2)])
def test_a_leap_that_is_undone_or_small_resumes_by_itself(source, size_m, until_s, left_m):
    seen = watch(spoiled(source, fault="offset", offset_m=(0, size_m, 0), until_s=until_s), 3, 5)
    assert reasons(seen) == {Reason.STATE_LEAP} and not reasons(seen[-5:])
    if source == "own":
        assert seen[-1].own_uncertainty.radius_m == pytest.approx(left_m, abs=0.3)
    else:
        places = [track.states.position[0, 1] for track in seen[-1].tracks.values()]
        assert places == pytest.approx([2, 0] if left_m else [0], abs=0.05)


@pytest.mark.parametrize("source", SOURCES)
def test_targets_may_be_switched_on_one_topic_if_that_is_allowed(source):
    estimator = Estimator(Sources(accept_leaps="target"))
    seen = [tell(estimator, i / 10, (10, 40 * (i > 10), 30), source) for i in range(13)]
    assert not reasons(seen) and seen[-1].state_of("target").position == pytest.approx(
        (10, 40, 30), abs=0.01
    )


def test_a_worse_source_that_disagrees_is_a_leap_too():
    estimator = Estimator()
    for step in range(20):
        if step < 10:
            tell(estimator, step / 10, (10, 0, 30))
        last = tell(estimator, step / 10, (10, 40, 30), "pose")
    assert last.reason is Reason.STATE_LEAP and "target/pose" in last.detail


def test_a_sudden_speed_is_not_a_run_of_leaps():
    estimator = Estimator()
    seen = [tell(estimator, i / 10, (10 + 3 * max(i - 10, 0), 0, 30), "pose") for i in range(20)]
    assert seen[-1].state_of("target").velocity == pytest.approx((30, 0, 0), abs=0.5)


@pytest.mark.parametrize("source", ["own", *SOURCES])
def test_zeros_are_no_measurement_however_long_they_last(source):
    seen = watch(spoiled(source, fault="nothing", until_s=8), 3, 9)
    assert all(each.reason is Reason.NO_FIX for each in seen[2:48]) and not reasons(seen[-5:])


def test_a_target_that_stands_at_zero_is_believed_until_it_says_more():
    estimator = Estimator()
    assert tell(estimator, 1.0, (0, 0, 0), "pose").state_of("target").position == (0, 0, 0)
    assert "exactly zero" in estimator.warnings()[0]
    assert tell(estimator, 1.1, (40, 0, 0), "pose").state_of("target").position == (40, 0, 0)


def test_the_drones_own_fix_at_zero_does_not_move_the_target():
    estimator, null = Estimator(), message("fix", 1.0, (0, 0, 0))
    null.latitude = null.longitude = 0.0
    tell(estimator, 1.0, (10, 0, 30), "fix")
    estimator.feed_own_fix(null, 1.0)
    estimator.targets["fix"].feed(message("fix", 1.1, (10, 0, 30)), 1.1)
    assert scene_or_fault(estimator, 1.1).state_of("target").position == pytest.approx(
        (10, 0, 30), abs=0.01
    )


def test_a_fix_without_altitude_spends_no_stamp_and_stops_nothing():
    assert not reasons(watch(spoiled("fix", fault="no altitude"), 3, 4))
    estimator = Estimator()
    tell(estimator, 1.0, (10, 0, 30), "fix")
    for time_s, faults in ((1.1, set()), (1.5, {Reason.STATE_NOT_FINITE})):
        flat = message("fix", time_s, (10, 0, 30))
        flat.altitude = math.nan
        estimator.targets["fix"].feed(flat, time_s)
        assert reasons([scene_or_fault(estimator, time_s)]) == faults


@pytest.mark.parametrize("source", ["odom", "fix"])
@pytest.mark.parametrize(("variance", "most_m"), [(4, 25), (1e6, 0), (-1, 25), (1e6, 25)])
def test_the_covariance_is_read(source, variance, most_m):
    estimator = Estimator(Sources(max_position_noise=most_m))
    tell(estimator, 1.0, (10, 0, 30), source)
    estimator.targets[source].feed(message(source, 1.1, [10, 0, 30, 0, 0, 0, 0], variance), 1.1)
    scene = scene_or_fault(estimator, 1.1)
    if (variance, most_m) == (1e6, 25):
        assert scene.reason is Reason.NO_FIX
    else:
        assert scene.tracks["target"].uncertainty.radius_m == pytest.approx(
            6 * (variance == 4), abs=0.16
        )


@pytest.mark.parametrize("source", ["own", *SOURCES])
@pytest.mark.parametrize("apart_m", [0.0, 0.7, 30.0])
def test_two_publishers_are_named_unless_they_agree(source, apart_m):
    seen = watch(spoiled(source, fault="rival", offset_m=(0, apart_m, 0), until_s=5), 3, 8)
    assert reasons(seen[10:20]) == ({Reason.TWO_PUBLISHERS} if apart_m else set())
    assert Reason.TWO_PUBLISHERS not in reasons(seen[-2:])


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize("later_s", [0.0, 0.03])
def test_two_publishers_show_in_the_positions_alone(source, later_s):
    estimator = Estimator()
    for step in range(20):
        tell(estimator, step / 10, (10, 0, 30), source)
        last = tell(estimator, step / 10 + later_s, (10, 6, 30), source)
    assert last.reason is Reason.TWO_PUBLISHERS and f"target/{source}" in last.detail


def test_with_a_twist_in_the_wrong_frame_the_positions_are_trusted():
    rig = Sensed(GOOD, replace(GOOD, fault="world twist"))
    for scene in watch(rig, 0, 3, speed=3)[7:]:
        assert scene.state_of("target").velocity == pytest.approx((3, 0, 0), abs=0.1)
    assert "target_twist_frame to world" in rig.estimator.warnings()[0]


@pytest.mark.parametrize("source", SOURCES)
def test_a_target_far_below_or_far_away_is_a_fault(source):
    def scene(target, floor_m=1.0, **sources):
        estimator = Estimator(Sources(trust_height="always", **sources))
        estimator.floor_m = floor_m
        return tell(estimator, 1.0, target, source)

    assert scene((10, 0, -47)).reason is Reason.TARGET_TOO_LOW
    assert scene((800, 0, 30), give_up_distance=100).reason is Reason.TARGET_TOO_FAR
    assert not reasons(
        [
            scene((10, 0, -30)),
            scene((10, 0, -47), max_target_depth=0),
            scene((10, 0, -47), floor_m=-50),
            scene((800, 0, 30)),
            scene((105, 0, 30), give_up_distance=100),
        ]
    )


@pytest.mark.parametrize(
    ("source", "z", "trust", "unknown"),
    [
        ("fix", 25, "auto", True),
        ("fix", 25, "always", False),
        ("odom", 25, "auto", False),
        ("odom", 25, "never", True),
        ("pose", -18, "auto", True),
        ("odom", 60, "auto", True),
        ("odom", 0.6, "auto", False),
        ("fix", 0.6, "auto", False),
        ("fix", -30, "auto", True),
    ],
)
def test_where_height_is_unknown(source, z, trust, unknown):
    scene = tell(Estimator(Sources(trust_height=trust)), 1.0, (10, 0, z), source)
    assert math.isinf(scene.tracks["target"].uncertainty.height_m) == unknown


def test_a_publisher_that_stops_is_not_blamed_on_the_clocks():
    seen = watch(spoiled("odom", fault="silence", delay_s=0.1), 3, 4)
    assert {"silent" in each.detail for each in seen if isinstance(each, Fault)} == {True}


@pytest.mark.parametrize("source", SOURCES)
def test_noise_that_nobody_declared_is_no_fault(source):
    seen = watch(Sensed(GOOD, Feed(source, 10, 0.1, 0.7, declared=False)), 0, 20)
    assert not reasons(seen[3:]) and seen[-1].tracks[
        "target"
    ].uncertainty.radius_m == pytest.approx(2, abs=1)
