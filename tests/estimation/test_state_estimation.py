import math
from dataclasses import replace

import numpy as np
import pytest
from estimated import scene_or_fault
from geometry_msgs.msg import PoseStamped
from sensor_msgs.msg import NavSatFix

from narcp_ros import State, load_pilot
from narcp_ros.bridges.ros_messages import odometry_from_state, stamp_at, state_from_odometry
from narcp_ros.core.faults import Reason
from narcp_ros.core.rotation import normalised, rotate, yaw_of, yaw_rate_of
from narcp_ros.estimation.altitude import AltitudeSteps
from narcp_ros.estimation.clock import ClockWatch
from narcp_ros.estimation.estimate import Measurement
from narcp_ros.estimation.estimator import Estimator
from narcp_ros.estimation.kalman import Kalman
from narcp_ros.estimation.sources import Sources
from narcp_ros.estimation.tracker import Tracker

OWN = State((0.0, 0.0, 30.0), (1.0, 0.0, 0.0))
TARGET = State((8.0, 1.0, 31.0), (0.0, 2.0, 0.0))
HALF = math.sqrt(0.5)


def odometry(state, stamp_s, frame="map", **options):
    return odometry_from_state(state, stamp_at(stamp_s), frame, **options)


def pose(position, stamp_s):
    message = PoseStamped()
    message.header.stamp, message.header.frame_id = stamp_at(stamp_s), "map"
    point = message.pose.position
    point.x, point.y, point.z = map(float, position)
    return message


def fix(latitude, longitude, altitude, stamp_s, status=0):
    message = NavSatFix(latitude=latitude, longitude=longitude, altitude=altitude)
    message.header.stamp, message.header.frame_id = stamp_at(stamp_s), "gps"
    message.status.status = status
    return message


def fed(time_s=100.0):
    estimator = Estimator()
    estimator.own.feed(odometry(OWN, time_s), time_s)
    estimator.targets["odom"].feed(odometry(TARGET, time_s), time_s)
    return estimator


def test_the_body_twist_is_turned_by_the_whole_attitude():
    message = odometry(State((0, 0, 0), (2, 0, 0)), 1)
    q = message.pose.pose.orientation
    q.y, q.w = math.sin(math.pi / 12), math.cos(math.pi / 12)  # the nose 30 degrees down
    assert state_from_odometry(message).velocity == pytest.approx((math.sqrt(3), 0, -1))
    assert state_from_odometry(message, "world").velocity == (2, 0, 0)


def test_rotation_keeps_lengths_and_the_yaw_rate_is_the_yaws_derivative():
    assert rotate((0, 0, HALF, HALF), (1, 0, 0)) == pytest.approx((0, 1, 0))
    rng = np.random.default_rng(0)
    for _ in range(200):
        raw, spin = rng.normal(size=4), rng.normal(size=3)
        q = normalised(raw / np.linalg.norm(raw) * 1.05)
        assert np.linalg.norm(rotate(q, spin)) == pytest.approx(np.linalg.norm(spin))
        east, north, _ = rotate((*(spin * 0.5e-7), 1.0), rotate(q, (1, 0, 0)))
        turned = math.remainder(math.atan2(north, east) - yaw_of(q), math.tau)
        assert yaw_rate_of(q, spin) == pytest.approx(turned / 1e-7, rel=1e-3, abs=1e-5)


def test_at_yaw_180_a_pilot_reads_from_odometry_what_it_reads_in_training():
    own, target = State((0, 0, 30), (-2, 1, 0), math.pi, 0.2), State((-8, 1, 31), (-1, 0, 0), 2.0)
    assert odometry(own, 1).twist.twist.linear.x == pytest.approx(2)
    direct, through = load_pilot("classical"), load_pilot("classical")
    direct.decide(own, target)
    through.decide(*(state_from_odometry(odometry(state, 1)) for state in (own, target)))
    assert through.decision.errors == pytest.approx(direct.decision.errors)
    assert through.decision.rates == pytest.approx(direct.decision.rates)


def test_states_are_moved_forward_across_the_yaw_seam():
    estimator = fed()
    turning = replace(OWN, yaw=math.radians(179), yaw_rate=math.radians(20))
    estimator.own.feed(odometry(turning, 100.1), 100.15)
    scene = scene_or_fault(estimator, 100.2)
    assert scene.own.one().position == pytest.approx((0.1, 0, 30))
    assert math.degrees(scene.own.one().yaw) == pytest.approx(-179)
    assert scene.state_of("target").position == pytest.approx((8, 1.4, 31))


def test_an_older_or_repeated_message_is_ignored_and_keeps_nothing_alive():
    estimator = fed()
    for stamp_s in (99.9, 100.0):
        estimator.own.feed(odometry(TARGET, stamp_s), 100.1)
    assert estimator.own.out_of_order == 2
    assert scene_or_fault(estimator, 100.0).own.one().position == OWN.position
    estimator.own.feed(odometry(OWN, 100.0), 100.6)
    assert scene_or_fault(estimator, 100.6).reason is Reason.STATE_STALE


def test_a_state_is_stale_by_its_arrival_even_with_a_young_stamp():
    estimator = Estimator()
    estimator.own.feed(odometry(OWN, 100.4), 100.0)
    assert "silent" in scene_or_fault(estimator, 100.6).detail


def test_a_stamp_from_the_future_does_not_lock_out_good_messages():
    estimator = fed()
    estimator.own.feed(odometry(OWN, 5000), 100.1)
    assert scene_or_fault(estimator, 100.1).reason is Reason.STATE_FROM_FUTURE
    estimator.own.feed(odometry(OWN, 100.2), 100.2)
    assert scene_or_fault(estimator, 100.2).own.one().position == OWN.position


@pytest.mark.parametrize("garbage", [math.nan, math.inf, 1e300])
@pytest.mark.parametrize(
    ("part", "reason"),
    [
        (lambda m: m.pose.pose.position, Reason.STATE_NOT_FINITE),
        (lambda m: m.twist.twist.linear, Reason.STATE_NOT_FINITE),
        (lambda m: m.twist.twist.angular, Reason.STATE_NOT_FINITE),
        (lambda m: m.pose.pose.orientation, Reason.BAD_QUATERNION),
    ],
)
def test_garbage_in_any_field_is_a_fault(part, reason, garbage):
    estimator, message = fed(), odometry(OWN, 100.1)
    part(message).z = garbage
    estimator.own.feed(message, 100.1)
    assert scene_or_fault(estimator, 100.1).reason is reason


def test_frames_must_agree_but_for_a_leading_slash():
    estimator = fed()
    estimator.own.feed(odometry(OWN, 100.1, "/map"), 100.1)
    assert scene_or_fault(estimator, 100.1).frame == "map"
    estimator.own.feed(odometry(OWN, 100.2, "odom"), 100.2)
    assert scene_or_fault(estimator, 100.2).reason is Reason.FRAME_MISMATCH


@pytest.mark.parametrize("sent", ["body", "world"])
@pytest.mark.parametrize("declared", ["body", "world"])
def test_a_twist_in_the_other_frame_is_warned_of(sent, declared):
    estimator, rng = Estimator(Sources(uav_twist_frame=declared)), np.random.default_rng(0)
    for time_s in np.arange(1, 4, 0.1):
        position = rng.normal((0, 2 * time_s, 30), 0.05)
        message = odometry(State(position, (0, 2, 0), math.pi / 2), time_s)
        if sent == "world":
            message.twist.twist.linear.x, message.twist.twist.linear.y = 0.0, 2.0
        estimator.own.feed(message, time_s)
    expected = [] if sent == declared else [True]
    assert [f"uav_twist_frame to {sent}" in text for text in estimator.warnings()] == expected


@pytest.mark.parametrize("rate_hz", [1, 5, 100])
def test_the_velocity_is_found_in_noisy_positions(rate_hz):
    stream, rng = Estimator(Sources(state_timeout=2)).targets["pose"], np.random.default_rng(1)
    velocity, errors = np.array([2, -1, 0.3]), []
    for time_s in np.arange(0, 9, 1 / rate_hz):
        stream.feed(pose(rng.normal(velocity * time_s, 0.05), time_s), time_s)
        errors += [stream.newest(time_s).state.velocity - velocity] * int(time_s >= 2)
    assert np.sqrt(np.mean(np.square(errors))) < 0.25
    assert np.abs(np.mean(errors, axis=0)).max() < 0.06


def test_the_noise_on_a_velocity_from_two_positions_is_that_of_their_difference():
    kalman = Kalman(0j, 0.001)
    kalman.update(1 + 0j, 0.1, 0.001)
    assert kalman.noise_gain_per_s == pytest.approx(math.sqrt(2) / 0.1, rel=0.01)


@pytest.mark.parametrize(("swing_m", "most_m"), [(0.0, 3.0), (4.0, 8.0)])
def test_the_radius_covers_the_error_of_a_noisy_target_calm_or_not(swing_m, most_m):
    tracker, rng, shares, radii_m = Tracker("fix", 1.5), np.random.default_rng(0), [], []
    for second in range(300):
        true = (10 + second, swing_m * math.sin(0.8 * second), 30)
        told = Measurement(State(rng.normal(true, 1.0).tolist()), False, (1.0, 1.0))
        estimate = tracker.update(told, second, second, "map")
        radii_m.append(estimate.uncertainty(second).radius_m)
        shares.append(math.dist(estimate.at(second).position[:2], true[:2]) / radii_m[-1])
    assert np.mean(np.greater(shares[20:], 1)) < 0.1 and np.median(radii_m) < most_m


def test_noise_in_the_first_altitudes_is_taken_for_neither_a_step_nor_a_climb():
    for seed in range(100):
        tracker, rng = Tracker("fix", 1.5, steps=AltitudeSteps()), np.random.default_rng(seed)
        for second in range(15):
            told = State(rng.normal((5 + 1.4 * second, 0, 10), 3.0).tolist())
            estimate = tracker.update(Measurement(told, False, (3.0, 3.0)), second, second, "map")
        assert estimate.at(14.9).position[2] == pytest.approx(10, abs=6)


def test_odometry_is_preferred_and_poses_take_over_when_it_stops():
    estimator = fed()
    for time_s in (100.0, 100.2, 100.4, 100.6):
        estimator.own.feed(odometry(OWN, time_s), time_s)
        estimator.targets["pose"].feed(pose((time_s - 92, 1, 31), time_s), time_s)
        velocity = scene_or_fault(estimator, time_s).state_of("target").velocity
        assert velocity == pytest.approx((0, 2, 0) if time_s < 100.5 else (1, 0, 0), abs=0.02)


@pytest.mark.parametrize("anchor", ["origin", "own fix"])
def test_fixes_at_1_hz_are_placed_in_the_odometrys_frame(anchor):
    # On the equator 1e-5 degrees is 1.1132 m east, and 1.1057 m north.
    estimator, still = Estimator(), State((0.0, 11.057, 30.0))
    for second in range(4):
        time_s = 100.0 + second
        estimator.own.feed(odometry(still, time_s), time_s)
        if anchor == "origin":
            estimator.feed_origin(fix(0.0, 0.0, 50.0, 0), time_s)
        else:
            estimator.feed_own_fix(fix(1e-4, 0.0, 80.0, time_s), time_s)
        estimator.targets["fix"].feed(fix(0.0, second * 1e-5, 75.0, time_s), time_s)
    estimator.own.feed(odometry(still, 103.9), 103.9)
    target = scene_or_fault(estimator, 103.9).state_of("target")
    assert target.position == pytest.approx((3.9 * 1.1132, 0, 25), abs=0.02)
    assert target.velocity == pytest.approx((1.1132, 0, 0), abs=0.02)


@pytest.mark.parametrize(
    ("message", "words"),
    [
        (fix(1.0, 0.0, 0.0, 100), "uav/fix"),
        (fix(0.0, 0.0, 0.0, 100, status=-1), "no fix"),
        (fix(0.0, 0.0, math.nan, 100), "altitude"),
    ],
)
def test_a_fix_that_cannot_be_used_says_why(message, words):
    estimator = Estimator(Sources(target_source="fix"))
    estimator.own.feed(odometry(OWN, 100), 100)
    estimator.targets["fix"].feed(message, 100)
    assert words in scene_or_fault(estimator, 100).detail


@pytest.mark.parametrize(
    ("simulated", "ros_times", "last"),
    [
        (True, [0], Reason.CLOCK_PAUSED),
        (True, [5] * 5, None),
        (True, [5] * 8, Reason.CLOCK_PAUSED),
        (True, [5] * 8 + [5.01], None),
        (True, [5, 4.99], Reason.CLOCK_JUMP),
        (True, [5, 9], Reason.CLOCK_JUMP),
        (True, [5, 5.001, 5.5], None),
        (False, [5, 5.1], None),
        (False, [5, 4.7], Reason.CLOCK_JUMP),
        (False, [5, 6], Reason.CLOCK_JUMP),
        (False, [5, 6, 6.1], None),
    ],
)
def test_the_clock_is_watched(simulated, ros_times, last):
    watch = ClockWatch(timeout_s=0.5, period_s=0.1)
    faults = [watch.check(ros_s, 0.1 * i, simulated) for i, ros_s in enumerate(ros_times)]
    assert (faults[-1] and faults[-1].reason) == last
