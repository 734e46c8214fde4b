"""The step loop, without ROS."""

from dataclasses import replace

import numpy as np
import pytest

from narcp_ros import Order, load_pilot
from narcp_ros.control.loop import ControlLoop
from narcp_ros.core.faults import Fault, Mode, Reason
from narcp_ros.core.state import Command, Commands, State, States
from narcp_ros.evaluation.flight import SimulatedFlight, fly_scene
from narcp_ros.orders.order import OrderRefused
from narcp_ros.recordings.legs import rates_of
from narcp_ros.scenes.file import read_scene
from narcp_ros.scenes.routes import Standing
from narcp_ros.sim.builtin import BuiltinSimulator
from narcp_ros.tasks.flight.scenarios import calm_episodes
from narcp_ros.tasks.flight.targets import Target
from narcp_ros.tasks.flight.world import World
from narcp_ros.tools.fly.rehearsal import rehearse


@pytest.fixture
def scene(tmp_path):
    def write(text):
        (tmp_path / "scene.yaml").write_text(text)
        return tmp_path / "scene.yaml"

    return write


def test_the_drone_flies_as_fast_as_the_scenes_limits_allow(scene):
    fast = read_scene(scene("limits: {max_speed: 15, max_climb: 4}")).world()
    usual = read_scene(scene("seconds: 5")).world()
    for world, expected in ((fast, [15, 0, 4]), (usual, [6, 0, 2])):
        world.step(Commands.of(Command((40, 0, 9))), 8.0)
        np.testing.assert_allclose(world.own.velocity[0], expected, atol=1e-3)


def test_a_target_is_lost_until_it_appears_and_after_it_vanishes(scene):
    path = scene("""
        seconds: 16
        targets:
          - {name: post, position: [-30, 0, 0]}
          - {name: red van, position: [8, 0, 8], velocity: [1, 0, 0], appears: 2, vanishes: 14}
        orders: ["0: follow target=red_van distance=6 height=2", "1: follow target=nobody"]
    """)
    flown = fly_scene(path, load_pilot("classical"))
    van = flown.targets["red van"].position
    assert np.isnan(van[[19, 140]]).all() and van[[20, 120], 0] == pytest.approx([8, 18])
    assert [flown.periods[row].progress.lost for row in (19, 20, 140)] == [
        *("red van", None, "red van")
    ]
    np.testing.assert_allclose(flown.own.position[139], van[139] + (-6, 0, 2), atol=0.3)
    assert [text.split()[0] for text in flown.readbacks[:3]] == ["Following", "Lost", "Refused:"]


def test_a_target_that_reports_late_is_estimated_and_scored_where_it_truly_is(scene):
    path = scene("""
        seconds: 20
        targets:
          - {name: rider, position: [15, 0, 0], velocity: [3, 0, 0], acceleration: 0.1,
             reports: {source: pose, rate_hz: 1, delay: 1}}
        orders: {0: follow target=rider distance=15 height=10}
    """)
    flown = fly_scene(path, load_pilot("classical"))
    rider, last = flown.targets["rider"].position[-1], flown.periods[-1].progress
    assert rider[0] - last.anchor[0] > 0.1  # the estimate lags while it gathers speed
    place = np.add(last.place, rider - last.anchor)
    assert flown.legs[0].off_m[-1] == pytest.approx(np.linalg.norm(flown.own.position[-1] - place))
    assert flown.range_m("rider")[-1] == pytest.approx(np.hypot(15, 10), abs=2)


def test_the_tour_is_obeyed_but_for_its_question_and_its_refusal():
    legs = fly_scene("tour", load_pilot("classical")).legs
    assert [leg.summary()["obeyed"] for leg in legs] == [True, True, False, True, False, True, True]
    assert rates_of(legs)["precise"] > 80


def test_the_tour_passes_its_rehearsal_but_not_with_an_unforeseen_refusal():
    pilot, tour = load_pilot("classical"), read_scene("tour")
    rehearse(pilot, tour)
    with pytest.raises(OrderRefused, match="lights"):
        rehearse(pilot, replace(tour, may_refuse=()))


def test_a_batch_flies_each_its_own_order_among_shared_targets():
    own = States.of(State((0, 0, 10)), State((0, 5, 10)))
    post = {"post": Target(Standing((20, 0, 10)))}
    world = World(BuiltinSimulator(), calm_episodes(own), targets=post)
    flight = SimulatedFlight(world, ControlLoop(load_pilot("classical"), flights=2))
    for row, direction in enumerate(("up", "down")):
        flight.loop.order(Order("move", direction=direction, distance_m=3), row=row)
    for _ in range(80):
        flight.step()
    np.testing.assert_allclose(world.own.position, [(0, 0, 13), (0, 5, 7)], atol=0.1)


def test_scenes_may_come_from_elsewhere_and_every_sub_step_is_watched(scene):
    watched, blind = [], Fault(Reason.STATE_MISSING, "No odometry.")
    flown = fly_scene(
        scene("seconds: 1\ntargets: [{name: van, position: [20, 0, 10]}]"),
        load_pilot("classical"),
        sense=lambda world: blind,
        watch=lambda world: watched.append(world.time_s),
    )
    assert {period.mode for period in flown.periods} == {Mode.HOVER}
    assert watched == pytest.approx(0.02 * np.arange(1, 51))
