import math
from dataclasses import replace

import numpy as np
import pytest

from narcp_ros import Command, NarcpError, State, load_pilot
from narcp_ros.core.faults import Reason
from narcp_ros.core.fleet import FLEET
from narcp_ros.core.scene import ONLY_TARGET, Scene
from narcp_ros.core.state import Commands, States
from narcp_ros.core.vehicle import NOMINAL, Vehicle, fly
from narcp_ros.evaluation import evaluate
from narcp_ros.evaluation.hostile import ARENA, arena_for, least_clearance_m
from narcp_ros.safety import evasion
from narcp_ros.safety.braking import stopping_distance_m
from narcp_ros.safety.filter import SafetyFilter
from narcp_ros.safety.limits import Limits
from narcp_ros.safety.steering import Brakes
from narcp_ros.tasks.flight.scenarios import SCENARIOS

FAR = State((100.0, 0.0, 30.0))
STILL = State((0.0, 0.0, 30.0))
NO_RAMP = Limits(max_acceleration=100, vehicle_delay=0)


def once(own, target, command, limits=NO_RAMP):
    result = SafetyFilter(limits).apply(
        Scene.of(own, target), Commands.of(command), 0.1, ONLY_TARGET
    )
    return result.commands.one(), result.reasons()


def flight(own, target, command, limits, steps=100):
    guard, own, target = SafetyFilter(limits), States.of(own), States.of(target)
    for _ in range(steps):
        own = fly(own, guard(own, target, Commands.of(command), 0.1), 0.1)
        target = target.advanced(0.1)
        yield own.one(), target.one()


def test_stopping_distance_by_hand():
    # 1 m/s decays over 1 * 0.3 m. From 5.5 m/s: (5.5^2 - 1.5^2) / (2 * 5) = 2.8 m, then 0.45 m.
    assert stopping_distance_m(np.array([1.0, 5.5]), Limits()) == pytest.approx([0.3, 3.25])


def test_a_harmless_command_passes_unchanged():
    command = Command((1.0, -0.5, 0.25), 0.3)
    assert once(STILL, FAR, command, Limits()) == (command, ())


def test_speed_and_yaw_rate_are_limited_and_the_course_is_kept():
    command, reasons = once(STILL, FAR, Command((30.0, 40.0, -9.0), -7.0))
    assert (*command.velocity, command.yaw_rate) == pytest.approx((3.6, 4.8, -2.0, -1.5))
    assert reasons == (Reason.SPEED, Reason.YAW_RATE)


def test_the_floor_takes_only_the_descent_and_counts_the_speed():
    # 0.6 m of clearance, less 0.3 m to stop and 0.1 m of margin, may be used in 0.1 s: 2 m/s.
    assert once(State((0, 0, 1.6), (0, 0, -1)), FAR, Command((1, 0, -2)))[0].velocity == (
        pytest.approx((1, 0, -2))
    )
    command, reasons = once(State((0, 0, 1.45), (0, 0, -1)), FAR, Command((1, 0, -2)))
    assert command.velocity == pytest.approx((1, 0, -0.5))
    assert reasons == (Reason.FLOOR,)


@pytest.mark.parametrize(
    ("position", "wish", "reason"),
    [
        ((98.45, 0, 30), (2, 0, 0), Reason.SEPARATION),
        ((0, 0, 119.95), (0, 0, 2), Reason.CEILING),
        ((10, 199.95, 30), (0, 2, 0), Reason.FENCE),
    ],
)
def test_each_boundary_gives_its_reason(position, wish, reason):
    limits = replace(NO_RAMP, fence_radius=200, fence_center=(10, 0))
    command, reasons = once(State(position), FAR, Command(wish), limits)
    assert reasons == (reason,)
    assert np.dot(command.velocity, wish) <= 0


def test_the_vehicles_acceleration_is_limited():
    path = flight(STILL, FAR, Command((6, 0, 0)), Limits(max_acceleration=1.0), steps=80)
    speeds = [0.0] + [own.velocity[0] for own, _ in path]
    assert np.diff(speeds).max() < 1.05 * 0.1
    assert speeds[-1] == pytest.approx(6, abs=0.05)


def test_the_ramp_reaches_the_command_even_if_the_twist_stays_zero():
    guard, states = SafetyFilter(), (States.of(STILL), States.of(FAR))
    speeds = [
        guard(*states, Commands.of(Command((6, 0, 0))), 0.1).velocity[0, 0] for _ in range(12)
    ]
    assert np.diff(speeds).max() == pytest.approx(0.5)
    assert speeds[-1] == 6


@pytest.mark.parametrize("garbage", [np.nan, np.inf, -1e300])
def test_a_command_that_is_not_finite_becomes_zero_past_the_ramp(garbage):
    fast = State((0, 0, 30), (6, 0, 0))
    for command in (Command((6, garbage, 0), 1), Command((6, 0, 0), garbage)):
        assert once(fast, FAR, command, Limits()) == (Command(), (Reason.COMMAND_NOT_FINITE,))


@pytest.mark.parametrize("offset", [(0, 0, 5), (0.3, 0.1, 5), (0.1, 0, -2), (0, 0, 0)])
def test_the_heading_is_held_under_or_over_the_target(offset):
    command, reasons = once(STILL, State(np.add(STILL.position, offset)), Command(yaw_rate=1.2))
    assert command.yaw_rate == 0 and Reason.OVERHEAD in reasons
    assert np.isfinite(command.velocity).all()


def test_a_vehicle_outside_is_brought_back_gently():
    path = list(flight(State((33, 0, 0)), FAR, Command((0, 0, -2)), ARENA))
    assert max(np.abs(own.velocity).max() for own, _ in path) <= 1.01
    x, _, z = path[-1][0].position
    assert x < 30 and z > 1


def test_it_slides_along_the_fence_instead_of_sticking():
    own, _ = list(flight(State((29, 0, 10)), FAR, Command((3, 3, 0)), ARENA))[-1]
    assert own.position[1] > 12


def test_it_gives_way_to_a_target_that_closes_in():
    path = flight(STILL, State((8, 0, 30), (-2, 0, 0)), Command(), Limits())
    assert min(math.dist(target.position, own.position) for own, target in path) > 1.5


SLOW = Vehicle(velocity_lag_s=0.6, max_acceleration_mps2=3, delay_s=0.2)
FOR_SLOW = arena_for(SLOW)


@pytest.mark.parametrize(
    ("limits", "vehicle", "dt_s"),
    [
        (ARENA, NOMINAL, 0.1),
        (ARENA, NOMINAL, 0.02),
        (FOR_SLOW, SLOW, 0.1),
        (FOR_SLOW, NOMINAL, 0.1),
    ],
    ids=["nominal", "50 Hz", "slow", "quicker than assumed"],
)
def test_hostile_pilots_reach_every_boundary_and_cross_none(limits, vehicle, dt_s):
    clearances = least_clearance_m(350, 5, limits, vehicle, seconds=12, dt_s=dt_s).min(axis=1)
    assert (clearances > 0).all() and (clearances < 0.3).all()


def test_without_the_filter_the_same_pilots_cross_them_all():
    assert (least_clearance_m(70, 5, seconds=12, filtered=False).min(axis=1) < -1).all()


@pytest.mark.parametrize("vehicle", [NOMINAL, FLEET["offboard"]])
def test_the_shortcut_far_from_boundaries_changes_nothing(monkeypatch, vehicle):
    rng, limits = np.random.default_rng(0), arena_for(vehicle)

    def draw():
        own = State(rng.uniform((-25, -25, 1), (25, 25, 25)), rng.uniform(-2, 2, 3))
        target = State(own.position + rng.uniform(-12, 12, 3), rng.uniform(-3, 3, 3))
        return Scene.of(own, target), Commands(rng.uniform(-6, 6, (1, 3)), np.zeros(1)), 0.1

    def filtered():
        guard = SafetyFilter(limits)
        return [guard.apply(*case).commands.velocity for case in cases]

    cases = [draw() for _ in range(200)]
    quick = filtered()
    monkeypatch.setattr(Brakes, "_near_a_boundary", lambda *_: np.array([True]))
    monkeypatch.setattr(evasion, "_within_reach", lambda *_: True)
    np.testing.assert_allclose(filtered(), quick)


def test_it_costs_a_bang_bang_policy_under_a_point():
    without, filtered = (
        evaluate(load_pilot("oracle"), SCENARIOS["distance"], make_guard=guard)["precise"]
        for guard in (None, SafetyFilter)
    )
    assert filtered >= without - 1 and filtered > 90


@pytest.mark.parametrize(
    "wrong",
    [
        {"floor": 200},
        {"max_speed": np.nan},
        {"fence_radius": 0.1},
        {"min_separation": -1},
        {"fence_center": (0, np.inf)},
    ],
)
def test_impossible_limits_are_refused_by_name(wrong):
    with pytest.raises(NarcpError, match=next(iter(wrong))):
        Limits(**wrong)
