"""Flights in which stopping is not enough, and flights that the filter must leave alone."""

from dataclasses import replace

import numpy as np
import pytest

from narcp_ros import Command, State, load_pilot
from narcp_ros.control.loop import ControlLoop
from narcp_ros.core.faults import Reason
from narcp_ros.core.fleet import FLEET
from narcp_ros.core.scene import Scene, Track
from narcp_ros.core.state import Commands, States
from narcp_ros.core.uncertainty import Uncertainty
from narcp_ros.core.vehicle import NOMINAL, Vehicles, fly_shaped
from narcp_ros.evaluation.feeds import Feed, Sensed
from narcp_ros.evaluation.flight import SimulatedFlight
from narcp_ros.evaluation.scripted import ScriptedPilot, world_of
from narcp_ros.evaluation.spoiled import follow
from narcp_ros.safety.assumptions import run_on_m
from narcp_ros.safety.braking import Motion
from narcp_ros.safety.filter import SafetyFilter
from narcp_ros.safety.following import safe_distance_m
from narcp_ros.safety.limits import Limits
from narcp_ros.safety.rollouts import roll_out
from narcp_ros.safety.vehicles import limits_for
from narcp_ros.scenes.routes import Circling, Travelling

GUIDED = FLEET["guided"]
OUTDOORS = replace(limits_for("guided"), min_separation=5, floor=5)


class Flight:
    """With no order, the pilot always wishes `wish`. `uncertainty` is the first target's."""

    def __init__(
        self,
        start,
        routes,
        seconds,
        order=None,
        limits=OUTDOORS,
        vehicle=GUIDED,
        wish=(0, 0, 0),
        uncertainty=None,
        dt_s=0.1,
    ):
        own = States.of(start if isinstance(start, State) else State(start))
        world = world_of(own, lambda *at: [r(*at) for r in routes], len(routes), vehicle, limits)
        scripted = ScriptedPilot(lambda: Commands.of(Command(wish)))
        loop = ControlLoop(load_pilot("classical") if order else scripted, limits, dt_s)

        def sense(world):
            scene = world.scene()
            told = Track(world.target, uncertainty or Uncertainty())
            return replace(scene, tracks={**scene.tracks, "target1": told})

        flight, self.periods, rows = SimulatedFlight(world, loop, sense), [], []
        if order:
            loop.order(order, list(world.targets))
        for _ in range(round(seconds / dt_s)):
            self.periods.append(flight.step())
            rows.append([world.own.position[0], *(s.position[0] for s in world.states.values())])
        self.own, self.offsets = np.array(rows)[:, 0], np.array(rows)[:, 1:] - np.array(rows)[:, :1]
        self.commands = np.array([period.command.velocity for period in self.periods])
        self.overridden = np.array([Reason.SEPARATION in p.overrides for p in self.periods])
        step = np.diff(self.offsets, axis=0)
        between = self.offsets[:-1] + np.linspace(0, 1, 10)[:, None, None, None] * step
        self.least_m = np.linalg.norm(between, axis=-1).min()


def going(start, velocity):
    return Travelling.straight(start, velocity, rolling=True)


def changing(start, from_mps, to_mps, at_s, over_s):
    """Along x."""

    def route(time_s, _own=None):
        ramp_s, rate = np.clip(time_s - at_s, 0, over_s), (to_mps - from_mps) / over_s
        way_m = from_mps * time_s + rate * ramp_s * (time_s - at_s - ramp_s / 2)
        return States.of(State(np.add(start, (way_m, 0, 0)), (from_mps + rate * ramp_s, 0, 0)))

    return route


@pytest.mark.parametrize("name", FLEET)
def test_a_rollout_follows_the_simulated_vehicle(name):
    rng, limits = np.random.default_rng(0), replace(limits_for(name), floor=-1e3)
    own, vehicles = States.from_array(np.zeros((100, 8))), Vehicles.of(FLEET[name])
    wishes = rng.uniform(-1, 1, (3, 100, 3)) * (4, 4, 2)
    acceleration = own.velocity
    for wish, seconds in zip(wishes, (2.0, 0.5), strict=False):
        own, acceleration = fly_shaped(
            own, acceleration, Commands(wish, own.yaw), seconds, vehicles
        )
    start = Motion(own.position, own.velocity, acceleration)
    paths = roll_out(start, wishes[2][:, None], np.array([0.0, 1.0, 2.0]), limits)
    for index in (1, 2):
        own, acceleration = fly_shaped(own, acceleration, Commands(wishes[2], own.yaw), 1, vehicles)
        off_m = np.linalg.norm(own.position - start.position - paths[:, index, :, 0].T, axis=1)
        assert np.median(off_m) < 0.12 * index and off_m.max() < 0.4 * index


def test_a_cars_way_to_a_stand_by_hand():
    # Down to 3 m/s at 8 m/s^2, and the rest at once: (12^2 - 3^2) / 16.
    assert run_on_m(np.array([12.0, 3.0, -5.0]), Limits()) == pytest.approx([8.4375, 0, 0])


@pytest.mark.parametrize(
    ("name", "speed_mps", "order", "dt_s"),
    [("guided", 12, "stop", 0.1), ("heavy", 15, None, 0.1), ("remote", 15, None, 0.02)],
)
def test_it_steps_aside_for_a_car_that_comes_head_on(name, speed_mps, order, dt_s):
    limits = replace(limits_for(name), min_separation=5, floor=5)
    car = going((10 * speed_mps, 0.3, 10), (-speed_mps, 0, 0))
    flight = Flight((0, 0, 10), [car], 12, order, limits, FLEET[name], dt_s=dt_s)
    assert flight.least_m > 5.3 and flight.own[:, 2].min() > 9.9
    assert np.linalg.norm(flight.own - (0, 0, 10), axis=1).max() < 12
    assert (
        min(flight.own[:, 1].max(), -flight.own[:, 1].min()) < 0.1
    )  # it keeps to the side that it chose
    assert {period.filtered.cause() for period in flight.periods} == {None, "target1"}
    changes = np.linalg.norm(np.diff(flight.commands, axis=0), axis=1)
    assert (changes > 0.8).sum() <= 3


def test_it_leaves_from_between_two_that_close_in_and_comes_back():
    pair = [going((-6, 0, 5), (0.5, 0, 0)), going((6, 0, 5), (-0.5, 0, 0))]
    flight = Flight((0, 0, 5), pair, 24, "stop", Limits(), NOMINAL)
    assert flight.least_m > 1.5 and flight.own[:, 2].min() > 4.9
    assert np.linalg.norm(flight.own[-1] - (0, 0, 5)) < 0.3


@pytest.mark.parametrize(
    ("z", "lane"), [(50, (0, 0.6)), (8, (0, 0.6)), (10, (8, 10))], ids=["high", "low", "beside"]
)
def test_it_stays_for_a_car_that_will_pass_well_clear(z, lane):
    flight = Flight((0, 0, z), [going((70, *lane), (-12, 0, 0))], 8)
    assert not flight.commands.any() and not flight.overridden.any()


def test_it_escapes_within_the_ceiling_and_the_fence():
    limits = replace(OUTDOORS, ceiling=11, fence_radius=40)
    flight = Flight((0, 39, 10), [going((80, 38, 10), (-12, 0, 0))], 9, limits=limits)
    assert flight.least_m > 5 and 9.9 < flight.own[:, 2].min() <= flight.own[:, 2].max() < 11
    assert np.linalg.norm(flight.own[:, :2], axis=1).max() < 40


def test_it_goes_down_only_if_there_is_no_other_way():
    high = [going((60, 0, 21), (-10, 0, 0))]
    free, penned = (
        Flight((0, 0, 20), high, 8, limits=replace(OUTDOORS, **changes))
        for changes in ({}, {"ceiling": 21, "fence_radius": 1})
    )
    assert free.least_m > 5 and free.own[:, 2].min() > 19.9
    assert penned.least_m > 5 and penned.own[:, 2].min() < 16


def test_a_target_above_costs_level_speed_and_not_height():
    flight = Flight((0, 0, 10), [going((14, 0, 13), (0, 0, 0))], 8, wish=(4, 0, 0))
    assert flight.least_m > 5 and flight.overridden.any() and flight.commands[:, 2].min() >= 0


def test_it_gets_out_of_the_way_of_a_stale_and_noisy_track():
    told = Uncertainty(age_s=3, radius_m=4, height_m=np.inf)
    flight = Flight((0, 0, 30), [going((90, 1, 1), (-10, 0, 0))], 11, uncertainty=told)
    assert np.linalg.norm(flight.offsets[:, 0, :2], axis=1).min() > 5 + 4


@pytest.mark.parametrize("told", [Uncertainty(age_s=9), Uncertainty(radius_m=500)])
def test_an_uncertain_track_neither_freezes_the_drone_nor_throws_it(told):
    gone = [going((15, 8, 10), (6, 0, 0))]
    hovering = Flight((0, 0, 10), gone, 4, uncertainty=told)
    assert np.linalg.norm(hovering.commands, axis=1).max() <= (1.01 if told.radius_m else 1e-9)
    assert Flight((0, 0, 10), gone, 4, wish=(-3, 0, 0), uncertainty=told).own[-1, 0] < -8


def test_a_car_is_followed_15_m_behind_and_8_m_above_even_if_it_brakes_hard():
    limits, car = replace(OUTDOORS, max_speed=15), changing((15, 0, 0.6), 12, 0, 10, 1.5)
    start, order = State((0, 0, 8.6), (12, 0, 0)), "follow target=target1 distance=15 height=8"
    flight = Flight(start, [car], 18, order, limits)
    assert flight.offsets[60:100, 0] == pytest.approx(np.tile((15, 0, -8), (40, 1)), abs=0.3)
    assert not flight.overridden[:100].any() and flight.least_m > 5


def test_level_behind_a_car_it_can_stop_when_the_car_does():
    limits, car = replace(OUTDOORS, max_speed=15), changing((45, 0, 10), 12, 0, 12, 1.5)
    flight = Flight(State((0, 0, 10), (12, 0, 0)), [car], 20, limits=limits, wish=(15, 0, 0))
    assert flight.least_m > 5 and flight.offsets[115, 0, 0] < 36


@pytest.mark.parametrize("told", ["ardupilot", "any_stock"])
def test_flying_abreast_of_a_target_is_not_closing_on_it(told):
    target, order = Circling((5, 0, 30), (5, -21), -2.6), "follow target=target1 side=left height=2"
    flight = Flight((0, 0, 30), [target], 25, order, limits_for(told))
    assert not flight.overridden[150:].any()
    assert np.linalg.norm(flight.offsets[150:, 0], axis=1) == pytest.approx(29**0.5, abs=0.3)


@pytest.mark.parametrize(
    ("name", "feed", "turns_s"),
    [
        ("guided", Feed("fix", 1), 12.0),
        ("guided", Feed("fix", 1), 12.65),
        ("guided", Feed("odom", 10), 8.0),
        ("heavy", Feed("odom", 10), 8.0),
    ],
)
def test_told_10_m_it_trails_far_enough_to_escape_a_target_that_turns_back(name, feed, turns_s):
    limits = replace(limits_for(name), min_separation=5, floor=5)
    told = Uncertainty(1 / feed.rate_hz, 0.0, np.inf if feed.source == "fix" else 0.0)
    distance_m = safe_distance_m(limits, told, 4, 0)
    route = changing((distance_m, 0, 10), 4, -4, turns_s, 3)
    rig, start = Sensed(Feed(), feed, standoff_m=10), State((0, 0, 10), (4, 0, 0))
    pilot = load_pilot("classical")
    flight = follow(pilot, lambda t: route(t).one(), start, rig, FLEET[name], limits, turns_s + 8)
    assert flight.range_m[int(turns_s * 10) - 1] == pytest.approx(distance_m, abs=0.5)
    assert flight.range_m.min() > 5 and not flight.evading[: int(turns_s * 10)].any()


@pytest.mark.parametrize("name", ["nominal", "guided", "remote"])
@pytest.mark.parametrize(("speed_mps", "height_m"), [(1.4, 0), (3, 2), (4, 6), (5.5, 0)])
def test_at_the_safe_distance_a_follower_is_left_in_peace(name, speed_mps, height_m):
    limits, told = replace(limits_for(name), min_separation=5), Uncertainty(0.3, 0.2)
    distance_m = safe_distance_m(limits, told, speed_mps, height_m) + 0.01
    velocity, guard = (speed_mps, 0, 0), SafetyFilter(limits)
    target = Track(States.of(State((distance_m, 0, 20), velocity)), told)
    scene = Scene(States.of(State((0, 0, 20 + height_m), velocity)), {"it": target})
    periods = [guard.apply(scene, Commands.of(Command(velocity)), 0.1, "it") for _ in range(20)]
    assert periods[-1].reasons() == ()


def test_plain_flights_need_no_more_distance_than_they_are_ordered_to():
    fresh = Uncertainty(age_s=0.1)
    assert safe_distance_m(Limits(), fresh, 3, 0) < 4
    assert safe_distance_m(OUTDOORS, fresh, 4, 6) < 10
    assert safe_distance_m(replace(OUTDOORS, max_speed=15), fresh, 12, 8) == 0


def test_a_hover_is_exactly_zero_unless_a_track_is_coming():
    own, zero = State((0, 0, 4), (5, 0, 0)), Commands.of(Command())
    calm = SafetyFilter(OUTDOORS).apply(Scene.of(own, State((0, 50, 4))), zero, 0.1, hover=True)
    assert calm.commands.one() == Command() and calm.reasons() == ()
    scene = Scene.of(own, {"far": State((0, 50, 4)), "car": State((50, 0, 4), (-12, 0, 0))})
    dodge = SafetyFilter(OUTDOORS).apply(scene, zero, 0.1, hover=True)
    assert dodge.commands.velocity.any() and dodge.evading[0]
    assert (dodge.track[0], dodge.cause()) == (1, "car")


def test_a_target_that_only_stops_is_not_dodged():
    route = changing((11, 0, 10), 4, 0, 4, 1)
    order = "follow target=target1 distance=11 height=0"
    flight = Flight(State((0, 0, 10), (4, 0, 0)), [route], 9, order)
    assert not any(period.filtered.evading[0] for period in flight.periods)
    assert flight.least_m > 5


@pytest.mark.parametrize("climb_mps", [1.2, 2.7])
def test_on_a_slope_it_takes_no_height(climb_mps):
    target = Travelling.straight((10, 0, 1), (climb_mps / 0.6, 0, climb_mps), 1.0)
    flight = Flight((0, 0, 7), [target], 25, "follow target=target1 distance=10 height=6")
    wished = np.array([period.flown.commands.velocity[0, 2] for period in flight.periods])
    assert (flight.commands[:, 2] >= np.minimum(wished, 2) - 0.01)[flight.overridden].all()
    above_slope_m = flight.own[:, 2] - 1 - 0.6 * np.maximum(flight.own[:, 0] - 10, 0)
    assert above_slope_m.min() > 5 and flight.least_m > 5
