"""The filter on vehicles with jerk, delay and creep, and on states that are late and noisy."""

from dataclasses import replace

import numpy as np
import pytest

from narcp_ros import Command, State, load_pilot
from narcp_ros.core.fleet import FLEET, NAMED
from narcp_ros.core.state import Commands, States
from narcp_ros.core.vehicle import NOMINAL, Vehicles, fly_shaped
from narcp_ros.evaluation.feeds import Feed, Sensed
from narcp_ros.evaluation.hostile import ARENA, arena_for, least_clearance_m
from narcp_ros.evaluation.settling import settled_change_mps
from narcp_ros.evaluation.spoiled import FAULTS, draw_feeds, follow, hostile_clearance_m
from narcp_ros.safety.braking import Motion, response_of, stopping_distance_m
from narcp_ros.safety.filter import SafetyFilter
from narcp_ros.safety.limits import Limits
from narcp_ros.safety.vehicles import limits_for
from narcp_ros.sim.builtin import BuiltinSimulator
from narcp_ros.tasks.flight.scenarios import SCENARIOS, draw_episodes

START = State((0.0, 0.0, 30.0))


def test_stopping_with_jerk_by_hand():
    # Swinging to 2.5 m/s^2 at 5 m/s^3 keeps 0.625 m/s. 3.625 * 0.5 + (3.625 - 1.25)^2 / 5:
    assert stopping_distance_m(np.array(3.0), limits_for("guided")) == pytest.approx(2.9406, 1e-4)


@pytest.mark.parametrize(
    ("velocity", "flown_m"),
    [((1.01, 0, 0), 0.69), ((3.04, 0, 0), 3.01), ((6.14, 0, 0), 9.61), ((0, 0, 1.98), 2.26)],
)
def test_the_stock_tune_covers_the_stops_of_arducopter_in_its_own_simulator(velocity, flown_m):
    limits, velocity = limits_for("ardupilot"), np.array([velocity])
    stop = response_of(limits).stop(Motion(velocity * 0, velocity, velocity * 0))
    assert flown_m < (stop.offset_m + velocity * limits.vehicle_delay).sum() < 1.3 * flown_m


@pytest.mark.parametrize("name", FLEET)
def test_no_stop_is_much_longer_than_foreseen(name):
    rng, response = np.random.default_rng(0), response_of(limits_for(name))
    own = States.from_array(np.zeros((300, 8)))
    vehicles, acceleration = Vehicles.of(FLEET[name]), own.velocity
    for seconds in (2.0, 0.5):
        wish = Commands(rng.uniform(-6, 6, (300, 3)), own.yaw)
        own, acceleration = fly_shaped(own, acceleration, wish, seconds, vehicles)
    offset_m = response.stop(Motion(own.position, own.velocity, acceleration)).offset_m
    end = fly_shaped(own, acceleration, Commands(own.velocity * 0, own.yaw), 6.0, vehicles)[0]
    assert (response.size(end.position - own.position) < response.size(offset_m) + 0.2).all()


@pytest.mark.parametrize(
    ("name", "told"), [*zip(FLEET, FLEET, strict=True), ("offboard", "any_stock")]
)
def test_hostile_pilots_cross_nothing_on_the_fleet(name, told):
    limits = replace(limits_for(told), ceiling=ARENA.ceiling, fence_radius=ARENA.fence_radius)
    clearances = least_clearance_m(147, 3, limits, FLEET[name], seconds=10, targets=3).min(axis=1)
    assert (clearances > 0).all() and (clearances < 1).all()


def test_a_filter_that_is_not_told_of_jerk_fails_them():
    unaware = replace(arena_for(FLEET["guided"]), vehicle_jerk=0, vehicle_vertical_braking=0)
    assert least_clearance_m(70, 3, unaware, FLEET["guided"], seconds=8).min() < -0.3


def test_hostile_pilots_keep_the_true_separation_on_spoiled_states():
    rng = np.random.default_rng(0)
    clearance_m, flown = hostile_clearance_m(
        [draw_feeds(rng, f) for f in FAULTS * 3], FLEET["guided"]
    )
    assert 0 < clearance_m.min() < 2 and flown.mean() > 0.6


@pytest.mark.parametrize("name", ["nominal", "guided", "remote"])
def test_it_does_not_chatter_at_a_boundary(name):
    assert max(settled_change_mps(NAMED[name], limits_for(name), seconds=20).values()) < 0.1


@pytest.mark.parametrize(("told", "breach"), [("px4", False), ("offboard", True)])
def test_an_integrator_does_not_carry_the_vehicle_through_the_fence(told, breach):
    # PX4's stock velocity loop, on an airframe with as much drag as its simulator's
    guard, x, v, held, most = SafetyFilter(replace(limits_for(told), fence_radius=50)), 0, 0, 0, 0
    for _ in range(250):
        own = States.of(State((x, 0, 30), (v, 0, 0)))
        command = guard(own, None, Commands.of(Command((6, 0, 0))), 0.1).velocity[0, 0]
        for _ in range(5):
            held += 0.4 * (command - v) * 0.02
            v += (1.8 * (command - v) + held - v) / 1.2 * 0.02
            x += v * 0.02
            most = max(most, x)
    assert most > 49 and (most > 50) == breach


@pytest.mark.parametrize(
    ("name", "told", "warns"),
    [
        ("guided", "nominal", True),
        ("heavy", "px4", True),
        ("guided", "guided", False),
        ("agile", "heavy", False),
        (None, "nominal", False),
    ],
)
def test_it_warns_of_a_vehicle_that_is_slower_than_told(name, told, warns):
    guard, own = SafetyFilter(limits_for(told)), States.of(START)
    simulator = BuiltinSimulator(FLEET.get(name, NOMINAL))
    simulator.reset(replace(draw_episodes(SCENARIOS["straight"], 0, 1), own=own))
    for step in range(120):
        commands = guard(own, None, Commands.of(Command((4 * (-1) ** (step // 30), 0, 0))), 0.1)
        if name:  # or else someone else flies it
            own = simulator.step(commands, own, np.zeros(3), 0.1)[0]
    assert bool(guard.warnings()) == warns


def walking(speed_mps, start_m, brakes_s=1e3, z=30.0):
    def path(time_s):
        braked_s = min(max(time_s - brakes_s, 0), speed_mps / 3)
        x = start_m + speed_mps * (min(time_s, brakes_s) + braked_s) - 1.5 * braked_s**2
        return State((x, 0, z), (speed_mps - 3 * braked_s, 0, 0))

    return path


def following(path, feed, standoff_m, limits, seconds, start=START):
    rig = Sensed(Feed(rate_hz=10), feed, standoff_m=standoff_m)
    return follow(load_pilot("classical"), path, start, rig, NOMINAL, limits, seconds)


@pytest.mark.parametrize("source", ["odom", "pose", "fix"])
def test_a_target_seen_once_a_second_may_brake_hard(source):
    flight = following(walking(5, 5, brakes_s=8.4), Feed(source, 1), 3.0, Limits(), 13)
    assert flight.range_m.min() > 1.5 and not any(flight.faults[15:])


def test_a_walker_with_noisy_fixes_is_followed_calmly():
    flight = following(walking(1.4, 10), Feed("fix", 1, 0.1, 1), 10, Limits(min_separation=5), 40)
    speeds = np.linalg.norm(flight.commands[100:], axis=1)
    assert speeds.min() > 0.3 and speeds.max() < 2.6
    assert flight.range_m.min() > 8 and flight.range_m[100:].max() < 13


@pytest.mark.parametrize("source", ["odom", "fix"])
def test_a_target_in_another_datum_is_not_flown_through(source):
    feed = Feed(source, 5, fault="offset", offset_m=(0, 0, -38))
    flight = following(walking(0, 8, z=1.0), feed, 5.0, Limits(), 8, State((0, 0, 1.2)))
    assert 1.5 < flight.range_m.min() < 5.1
