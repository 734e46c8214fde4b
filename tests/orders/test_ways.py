"""Guidance among obstacles, zones and other drones. Flights are judged by the true geometry."""

import threading
from dataclasses import replace
from itertools import combinations, pairwise

import numpy as np
import pytest

from narcp_ros import State, load_pilot
from narcp_ros.control.loop import ControlLoop
from narcp_ros.core.scene import Scene, Track
from narcp_ros.core.zones import Zone
from narcp_ros.evaluation.flight import SceneFlight
from narcp_ros.guidance.progress import HeldBy
from narcp_ros.guidance.way import planner, zone_routes
from narcp_ros.guidance.way.path import Path
from narcp_ros.guidance.way.search import Lattice
from narcp_ros.orders.order import OrderRefused
from narcp_ros.safety.limits import Limits
from narcp_ros.scenes.plan import ScenePlan
from narcp_ros.scenes.routes import Standing, Travelling, Waypoint
from narcp_ros.sim.scenery import makers
from narcp_ros.sim.scenery.landscape import Landscape
from narcp_ros.sim.scenery.sensors import DepthCamera, Lidar
from narcp_ros.tasks.flight.targets import Target

LIDAR, CAMERA = (Lidar(),), (DepthCamera(),)
SAM = {"sam": Target(Standing((0, 0, 1.2)), {"kind": "person"})}
BLOCK = Zone(np.array([(8, -6), (16, -6), (16, 9), (8, 9)]), name="yard")


def flight_of(start, order, seconds, pilot="classical", **scene):
    plan = ScenePlan.of(start, orders=[f"0: {order}"] * bool(order), seconds=seconds, **scene)
    return SceneFlight(plan, ControlLoop(load_pilot(pilot), plan.all_limits()))


def fly(*arguments, **scene):
    """Until the order is done. Every flight must keep its clearance."""
    flight = flight_of(*arguments, **scene)
    while not (flight.ended or flight.step().progress.done):
        pass
    flown = flight.flown()
    assert flown.clearance_m.min() > 0.9
    return flown, flown.periods[-1].progress


def walls(corners, height_m):
    return Landscape().joined(*(makers.wall(a, b, height_m) for a, b in pairwise(corners)))


def test_the_search_finds_the_one_gap_in_a_wall_or_says_that_there_is_none():
    def search(gap_m):
        def cost(points):
            in_wall = (np.abs(points[:, 0] - 5) < 1) & ~(np.abs(points[:, 1] - 12) < gap_m)
            return np.where(in_wall | (np.abs(points[:, :2]).max(axis=1) > 20), np.inf, 1.0)

        goal = np.array([10.0, 0, 2])
        lattice = Lattice(np.array([0.0, 0, 2]), 0.5, (1, 3), cost)
        return lattice.search(goal, lambda at: np.linalg.norm(at - goal, axis=1) < 0.1)

    shortest_m = 2 * np.hypot(4, 11.5) + 2
    assert shortest_m - 1 < Path(search(0.6)).length_m < 1.1 * shortest_m
    assert search(0.0) is None


@pytest.mark.parametrize("seed", range(10))
def test_a_route_keeps_out_of_zones_of_any_size(seed):
    rng, scale_m = np.random.default_rng(seed), 10.0 ** (1 + seed % 3)
    zones = [
        Zone(scale_m * (rng.uniform(-3, 3, 2) + rng.uniform(-2, 2, (3, 2)))) for _ in range(6)
    ] + [Zone.circle((0, 0), scale_m)]
    start, goal = scale_m * np.array([(-6, 0, 0.1), (6, 0, 0.1)])
    path = Path(zone_routes.route(zones, start, goal))
    np.testing.assert_allclose(path.points[[0, -1]], [start, goal])
    assert min(zone.distance_m(path.sampled(0.2, np.inf)).min() for zone in zones) > 0.1
    assert path.length_m < 20 * scale_m


def test_where_nothing_is_in_the_way_a_sensor_changes_nothing():
    walker = {"sam": Target(Travelling((0, 0, 4), [Waypoint((9, 4, 4), 2.0)], 2.0))}
    blind, seeing = (
        fly((-5, 0, 5), "follow distance=5 height=1", 4, targets=walker, sensors=sensors)[0]
        for sensors in ((), LIDAR)
    )
    assert not any(period.progress.way for period in seeing.periods)
    np.testing.assert_allclose(seeing.own.position[-1], blind.own.position[-1], atol=0.1)


@pytest.mark.parametrize("order", ["", "follow side=left distance=4 height=1"])
def test_it_follows_a_runner_through_a_wood_with_or_without_an_order(order):
    path = [(0, 0), (12, 5), (24, -4), (40, 2)]
    route = Travelling((0, 0, 1.5), [Waypoint((*at, 1.5), 4.0) for at in path[1:]], 3.0)
    landscape = makers.wood(3, 6.0, ((2, -15), (44, 15)), paths=[path])
    scene = {"targets": {"sam": Target(route)}, "landscape": landscape, "sensors": LIDAR}
    flown, _ = fly((-5, 0, 2), order, 11, **scene)
    assert flown.range_m("sam").max() < 9 and flown.in_sight("sam").mean() > 0.95


def test_it_leaves_a_blind_alley_that_is_deeper_than_it_sees():
    alley = walls([(6, 4), (24, 4), (24, -4), (6, -4)], 30)
    flown, end = fly(
        (0, 0, 3), "move direction=forward distance=32 speed=5", 35, landscape=alley, sensors=CAMERA
    )
    assert end.done and np.linalg.norm(flown.own.position[-1] - (32, 0, 3)) < 0.5
    inside = (flown.own.position[:, 0] > 8) & (np.abs(flown.own.position[:, 1]) < 4)
    assert np.diff(inside & (flown.own.position[:, 0] < 24)).sum() == 2  # in once, and out once
    assert flown.own.position[:, 2].max() < 6  # it does not climb walls whose top it has not seen
    assert any(len(period.progress.way) > 3 for period in flown.periods)


def test_it_goes_over_a_long_low_wall():
    low = walls([(8, -90), (8, 90)], 4)
    flown, end = fly(
        (0, 0, 2), "move direction=forward distance=16", 15, landscape=low, sensors=LIDAR
    )
    assert end.done and np.abs(flown.own.position[:, 1]).max() < 3


def test_an_orbit_through_a_house_carries_on():
    scene = {"targets": SAM, "landscape": makers.building((0, -8), (7, 7, 7)), "sensors": LIDAR}
    flown, end = fly((-8, 0, 3), "orbit distance=8 height=2 laps=1 speed=3", 25, **scene)
    turned_rad = np.unwrap(np.arctan2(*flown.own.position.T[1::-1]))
    assert end.done and abs(turned_rad[-1] - turned_rad[0]) == pytest.approx(2 * np.pi, abs=0.3)


def test_a_hidden_place_gives_way_to_one_that_sees_the_target_and_it_stays_there():
    scene = {"targets": SAM, "landscape": walls([(-3, -3), (-3, 4)], 8), "sensors": LIDAR}
    flown, end = fly((-9, 0, 2), "follow side=west distance=6 height=1", 12, **scene)
    assert flown.in_sight("sam")[-40:].all() and end.in_sight
    assert end.held_by is HeldBy.OBSTACLE and end.arrived
    assert np.ptp(flown.own.position[-30:], axis=0).max() < 0.3
    assert np.linalg.norm(flown.own.position[-1] - (-6, 0, 2.2)) < 6.5


def test_a_move_into_a_trunk_ends_beside_it():
    flown, end = fly(
        (0, 0, 3),
        "move direction=forward distance=9",
        12,
        landscape=makers.tree((9, 0)),
        sensors=LIDAR,
    )
    assert end.note == "Done, as far as the obstacle allows."
    assert np.linalg.norm(flown.own.position[-1] - (9, 0, 3)) < 2.5


def test_with_a_camera_it_looks_before_it_goes_and_then_turns_back():
    wall = walls([(-3, 6), (3, 6)], 8)
    order = "move direction=left distance=12"
    flown, end = fly((0, 0, 3), order, 18, landscape=wall, sensors=CAMERA)
    set_off = (flown.own.position[:, 1] > 0.5).argmax()
    assert flown.own.yaw[set_off] > 0.8 and end.done and abs(flown.own.yaw[-1]) < 0.2


def test_walled_in_it_holds_and_says_so_within_five_seconds():
    yard = walls([(-6, -6), (6, -6), (6, 6), (-6, 6), (-6, -6)], 9)
    scene = {"landscape": yard, "sensors": LIDAR, "limits": {"ceiling": 6}}
    flown, end = fly((0, 0, 3), "move direction=forward distance=20", 8, **scene)
    said = [time_s for time_s, _, text in flown.said if "no way" in text]
    assert end.held_by is HeldBy.NO_WAY and len(said) == 1 and said[0] < 5
    assert np.ptp(flown.own.position[-30:], axis=0).max() < 0.2


@pytest.mark.parametrize("pilot", ["classical", "oracle"])
def test_the_pursuit_goes_round_a_zone_with_no_sensor(pilot):
    target = {"sam": Target(Standing((28, 0, 3)))}
    flown, _ = fly((0, 0, 3), "", 14, pilot, targets=target, limits={"keep_out": (BLOCK,)})
    assert BLOCK.distance_m(flown.own.position).min() > 0 and flown.own.position[:, 1].min() < -6
    assert flown.range_m("sam")[-1] == pytest.approx(5, abs=0.5)


def test_an_order_into_a_zone_is_refused_or_fitted():
    target = {"sam": Target(Standing((14, 0, 3)))}
    flight = flight_of(
        (0, 0, 3), "follow distance=3", 7, targets=target, limits={"keep_out": (BLOCK,)}
    )
    while not flight.ended:
        end = flight.step().progress
    assert end.held_by is HeldBy.ZONE and 0 < BLOCK.distance_m(flight.world.own.position) < 1
    with pytest.raises(OrderRefused, match="ends in the zone yard"):
        flight.loop.order("move direction=forward distance=4")


def test_a_period_does_not_wait_for_a_long_plan(monkeypatch):
    begun, release, find_way = threading.Event(), threading.Event(), planner.find_way

    def slowly(*arguments):
        begun.set()
        release.wait()
        return find_way(*arguments)

    monkeypatch.setattr(planner, "find_way", slowly)
    loop = ControlLoop(load_pilot("classical"), Limits(keep_out=(BLOCK,)), decision_timeout_s=60)
    scene = Scene.of(State((0, 0, 3)), State((28, 0, 3)))
    try:
        periods = [loop.step(scene) for _ in range(3)]
        assert begun.wait(30) and not any(period.fault for period in periods)
    finally:
        release.set()
    planner._thread().submit(int).result()
    assert loop.step(scene).progress.way[1][1] < -6
    loop.close()


@pytest.mark.parametrize(
    "order", ["follow side=behind distance=6 height=2", "orbit distance=6 height=2"]
)
def test_three_drones_with_one_order_take_different_places(order):
    walker = {"sam": Target(Travelling((0, 0, 1.2), [Waypoint((60, 0, 1.2), 1.5)], 2.0))}
    flights = []

    def sense(number):
        def scene(world):
            others = {f"drone {k}": k for k in range(3) if k != number}
            tracks = {name: Track(flights[k].world.own) for name, k in others.items()}
            plain, peers = world.scene(), {name: k < number for name, k in others.items()}
            return replace(plain, tracks={**plain.tracks, **tracks}, peers=peers)

        return scene

    for number, start in enumerate([(-16, 5, 3), (-10, 0, 3), (-12, -5, 3)]):
        plan = ScenePlan.of(start, orders=[f"0: {order}"], targets=walker, seconds=14)
        flights.append(SceneFlight(plan, ControlLoop(load_pilot("classical")), sense=sense(number)))
    while not flights[0].ended:
        for flight in flights:
            flight.step()
    flown = [flight.flown() for flight in flights]
    for a, b in combinations(flown, 2):
        apart_m = np.linalg.norm(a.own.position - b.own.position, axis=1)
        assert apart_m.min() > 1.5 and apart_m[-30:].min() > 2.2
    assert all(each.range_m("sam")[-30:].max() < 11 for each in flown)
    assert not any(period.filtered.evading.any() for each in flown for period in each.periods[-30:])
    if "follow" in order:
        causes = [each.periods[-1].progress.held_by for each in flown]
        assert causes == [HeldBy.NOTHING, HeldBy.SEPARATION, HeldBy.SEPARATION]


def test_an_ordered_speed_is_kept_after_a_sensor_was_silent():
    sensors = (Lidar(rays=(90, 12), silent_s=(3.0, 5.0)),)
    order = "move direction=forward distance=30 speed=1.5"
    flown, _ = fly((0, 0, 4), order, 9, sensors=sensors)
    speeds_mps = flown.own.velocity[:, 0]
    assert speeds_mps[49] < 0.2 and 1.3 < speeds_mps[50:].max() < 1.8


def test_noise_on_its_own_position_is_no_take_over():
    pilot, rng = load_pilot("classical"), np.random.default_rng(0)
    pilot.order("approach distance=4 height=2")
    for noise_m in rng.normal(0.0, 0.05, (1000, 3)):
        pilot.decide(State(np.add((-4, 0, 3), noise_m)), State((0, 0, 1)), dt_s=0.02)
    assert pilot.progress.done
