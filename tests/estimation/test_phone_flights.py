"""Flights behind a rider whose positions come as phones, drivers and relays send them.

The drone is `guided` and outdoors, at (2, 3, 7.5). The rider starts at (12, 3, 1.5).
"""

from dataclasses import dataclass, replace

import numpy as np
import pytest

from narcp_ros import load_pilot
from narcp_ros.control.loop import ControlLoop
from narcp_ros.core.faults import Reason
from narcp_ros.core.fleet import FLEET
from narcp_ros.core.state import Floats, State, States
from narcp_ros.evaluation.feeds import PHONE_FEEDS, Feed, Sensed
from narcp_ros.evaluation.flight import SimulatedFlight
from narcp_ros.safety.limits import Limits
from narcp_ros.scenes.routes import Standing, Travelling, Waypoint
from narcp_ros.sim.builtin import BuiltinSimulator
from narcp_ros.tasks.flight.scenarios import calm_episodes
from narcp_ros.tasks.flight.targets import Target
from narcp_ros.tasks.flight.world import World

VEHICLE = FLEET["guided"]
OUTDOORS = replace(Limits.for_vehicle(VEHICLE), min_separation=5, floor=5)
START = (12, 3, 1.5)
RIDER = Travelling.straight(START, (4, 0, 0), 4 / 3)
FOLLOW = "follow target=rider distance=10 height=6"
FIXES, RELAYED = Feed("fix", 1), PHONE_FEEDS["relayed"]


@dataclass
class Flown:
    """Ten rows a second, from the order on. All is true."""

    own: States
    offset_m: Floats  # from the rider to the drone
    periods: list
    warnings: list[str]

    @property
    def faults(self):
        return {period.fault.reason for period in self.periods if period.fault}

    @property
    def level_m(self):
        return np.hypot(*self.offset_m[:, :2].T)

    @property
    def dodged(self):
        return any(period.filtered and period.filtered.evading[0] for period in self.periods)


def fly(feed, seconds, route=RIDER, order=FOLLOW, seed=0, own=(2, 3, 7.5), limits=OUTDOORS):
    """The order is given at 1.5 s, when the first messages have come."""
    episodes = calm_episodes(States.of(State(own)))
    world = World(BuiltinSimulator(VEHICLE), episodes, targets={"rider": Target(route)})
    rig = Sensed(Feed(rate_hz=10), {"rider": feed}, seed)
    rig.loop = loop = ControlLoop(load_pilot("classical"), limits)
    flight, rows = SimulatedFlight(world, loop, rig.observe, rig.watch), []
    loop.order("stop", ["rider"])
    for _ in range(15):
        flight.step()
    loop.order(order, ["rider"])
    for _ in range(round(10 * seconds)):
        rows.append((flight.step(), world.own.one(), world.own.position - world.target.position))
    periods, states, offsets = zip(*rows, strict=True)
    return Flown(States.of(*states), np.concatenate(offsets), periods, rig.estimator.warnings())


@pytest.fixture(scope="module")
def plain():
    """On exact fixes, each sent once."""
    return fly(FIXES, 28)


def drawn_relay(seed):
    rng = np.random.default_rng(seed)
    source = ("fix", "pose", "odom")[seed % 3]
    rate_hz, delay_s = rng.uniform(1, 4), rng.uniform(0, 0.15)
    if seed % 2:
        return Feed(source, rate_hz, delay_s, resent_before_s=rng.uniform(0.001, 0.02))
    return Feed(source, rate_hz, delay_s, 0.02, False, relay_hz=rate_hz * rng.uniform(2, 10))


@pytest.mark.parametrize("feed", [PHONE_FEEDS["resent"], RELAYED])
def test_copies_with_new_stamps_are_followed_as_the_fixes_alone_are(plain, feed):
    flown = fly(feed, 28)
    assert not flown.faults and not flown.dodged and not flown.warnings
    assert flown.offset_m[-50:] == pytest.approx(plain.offset_m[-50:], abs=1.0)


@pytest.mark.parametrize("seed", range(6))
def test_so_are_copies_of_any_source_at_any_rate(seed):
    flown = fly(drawn_relay(seed), 18, seed=seed)
    assert not flown.faults and not flown.dodged and not flown.warnings
    assert np.ptp(flown.offset_m[-50:], axis=0).max() < 2.5
    assert flown.level_m.min() > 9 and flown.level_m[-1] < 22


def test_a_declared_noise_costs_little_distance_and_that_is_read_back(plain):
    flown = fly(PHONE_FEEDS["relayed, claiming 3 m"], 28)
    assert not flown.faults and not flown.dodged
    progress = flown.periods[-1].progress
    assert 5 + 6 < flown.level_m[-1] < plain.level_m[-1] + 3
    assert progress.safe_distance_m == pytest.approx(flown.level_m[-1], abs=2)
    assert f"Keeping {progress.safe_distance_m:g} m" in progress.note


@pytest.mark.parametrize(
    ("feed", "step_m", "from_s"),
    [
        *((RELAYED, -15, 9), (FIXES, 4, 9), (Feed("fix", 5, 0.1, 0.1), -3, 7)),
        *((RELAYED, 47, 0), (FIXES, -47, 0), (FIXES, -5, 0), (FIXES, 20, 0), (FIXES, -500, 0)),
    ],
)
def test_a_step_or_another_datum_does_not_move_the_drone(feed, step_m, from_s):
    flown = fly(replace(feed, fault="offset", offset_m=(0, 0, step_m), from_s=from_s), 13)
    assert not flown.faults and flown.own.position[:, 2] == pytest.approx(7.5, abs=0.5)
    assert flown.own.velocity[-1, 0] > 3
    assert ["datum" in text for text in flown.warnings] == [True] * (from_s == 0)


@pytest.mark.parametrize(("feed", "datum_m", "rise_m"), [(RELAYED, 0, 12), (FIXES, -30, 8)])
def test_a_hill_does(feed, datum_m, rise_m):
    hill = [
        Waypoint((30, 3, 1.5), 3),
        Waypoint((70, 3, 1.5 + rise_m), 3),
        Waypoint((200, 3, 1.5 + rise_m), 3),
    ]
    feed = replace(feed, fault="offset", offset_m=(0, 0, datum_m))
    flown = fly(feed, 27, Travelling(START, hill, 2.0))
    assert not flown.faults and flown.offset_m[:, 2].min() > 3.5
    assert flown.offset_m[-1, 2] == pytest.approx(6, abs=0.5)


def test_a_drone_on_a_hill_is_not_drawn_into_it_by_another_datum():
    feed = replace(FIXES, fault="offset", offset_m=(0, 0, -30))
    flown = fly(feed, 8, Standing((12, 3, 60)), own=(2, 3, 66))
    assert flown.own.position[:, 2] == pytest.approx(66, abs=0.3)


@pytest.mark.parametrize(
    ("feed", "fault", "size_m", "count"),
    [(FIXES, "wild", 8, 1), (RELAYED, "wild", 60, 2), (FIXES, "offset", 40, 3)],
)
def test_after_a_few_wild_fixes_it_is_back_in_place_in_seconds(plain, feed, fault, size_m, count):
    wild = replace(feed, fault=fault, offset_m=(0, size_m, -9), from_s=14, until_s=14 + count)
    flown = fly(wild, 28)
    assert flown.faults == ({Reason.STATE_LEAP} if count > 2 else set())
    assert flown.own.position[:, 1:] == pytest.approx(np.tile((3, 7.5), (280, 1)), abs=1.0)
    assert flown.level_m[-30:] == pytest.approx(plain.level_m[-30:], abs=1.5)


@pytest.mark.parametrize(("source", "rate_hz"), [("odom", 10), ("pose", 20), ("fix", 5)])
def test_wild_points_of_any_source_are_flown_past(source, rate_hz):
    feed = Feed(source, rate_hz, 0.05, 0.05, wild_share=0.03, offset_m=(35, 0, 10))
    flown = fly(feed, 15)
    assert not flown.faults and flown.own.position[:, 1:] == pytest.approx(
        np.tile((3, 7.5), (150, 1)), abs=1.0
    )


@pytest.mark.parametrize("braking_mps2", [1.5, np.inf])
@pytest.mark.parametrize("feed", [RELAYED, Feed("pose", 10)])
def test_a_rider_who_stops_and_repeats_her_position_is_stood_beside(feed, braking_mps2):
    flown = fly(feed, 20, Travelling(START, [Waypoint((42, 3, 1.5), 4)], braking_mps2))
    assert not flown.faults and np.linalg.norm(flown.offset_m, axis=1).min() > 5
    assert (flown.level_m[-1], flown.offset_m[-1, 2]) == pytest.approx((10, 6), abs=0.5)


@pytest.mark.parametrize("source", ["fix", "odom"])
def test_a_dead_phone_behind_a_relay_is_not_chased_and_is_followed_when_it_is_back(source):
    feed = Feed(source, 1, relay_hz=10, fault="dead", from_s=10, until_s=18)
    flown = fly(feed, 22)
    last_x = RIDER(10.0, None).position[0, 0]
    assert flown.own.position[160, 0] < last_x and abs(flown.own.velocity[160, 0]) < 2
    assert np.linalg.norm(flown.own.position[:165] - (last_x, 3, 1.5), axis=1).min() > 5
    assert flown.faults == ({Reason.STATE_STALE} if source == "odom" else set())
    assert flown.own.velocity[-1, 0] > 4


@pytest.mark.parametrize("fault", ["dead", "silence"])
def test_a_rider_whose_phone_dies_on_her_way_to_the_drone_is_still_avoided(fault):
    feed = replace(RELAYED, fault=fault, from_s=6)
    route = Travelling.straight((50, 3.2, 7.5), (-4, 0, 0), rolling=True)
    flown = fly(feed, 14, route, "stop")
    assert np.linalg.norm(flown.offset_m, axis=1).min() >= 5


@pytest.mark.parametrize("seed", range(3))
def test_a_standing_target_with_noisy_fixes_is_not_taken_to_charge(seed):
    feed = Feed("fix", (1, 5, 10)[seed], 0.1, 2.0, declared=seed != 1)
    flown = fly(feed, 15, Standing((22, 3, 1.5)), "stop", seed)
    assert not flown.dodged and np.ptp(flown.own.position, axis=0).max() < 0.1


@pytest.mark.parametrize("source", ["odom", "pose"])
@pytest.mark.parametrize(("true_y", "told_y"), [(0.0, 3.0), (3.0, 0.0)])
def test_a_bystander_that_leaps_is_avoided_at_both_places(source, true_y, told_y):
    # The drone is to fly along y = 0. One of the two places is in its way, and the other is not.
    feed = Feed(source, 10, fault="offset", offset_m=(0, told_y - true_y, 0), until_s=2)
    route, order = Standing((12, true_y, 5)), "move direction=forward distance=20"
    limits = Limits.for_vehicle(VEHICLE)
    flown = fly(feed, 12, route, order, own=(0, 0, 5), limits=limits)
    assert not flown.faults and flown.own.position[-1, 0] > 8
    assert np.linalg.norm(flown.own.position - (12, 0, 5), axis=1).min() >= 1.5


def test_a_slowly_sinking_altitude_does_not_take_the_drone_down():
    """The fixes say that the rider sinks 8 m in 30 s, as a receiver's error may."""
    sinking = [Waypoint((20, 3, 21.5), 4), Waypoint((140, 3, 13.5), 4)]
    flown = fly(FIXES, 34, Travelling((12, 3, 21.5), sinking, 2.0), own=(2, 3, 27.5))
    assert flown.own.position[:, 2] == pytest.approx(27.5, abs=0.3)


def test_a_descent_that_no_drift_explains_is_followed_to_the_bottom():
    hill = [Waypoint((20, 3, 21.5), 4), Waypoint((80, 3, 9.5), 4), Waypoint((200, 3, 9.5), 4)]
    flown = fly(FIXES, 30, Travelling((12, 3, 21.5), hill, 2.0), own=(2, 3, 27.5))
    assert flown.offset_m[:, 2].min() > 4.5
    assert flown.offset_m[-1, 2] == pytest.approx(6, abs=0.7)
