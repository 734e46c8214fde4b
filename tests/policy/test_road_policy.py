"""The shipped `road`: it learns its vehicle, says so in its prompts, and flies by that."""

from dataclasses import replace

import numpy as np
import pytest

from narcp_ros import ControlLoop, State, load_pilot
from narcp_ros.core.fleet import FLEET
from narcp_ros.core.state import States
from narcp_ros.core.vehicle import TopSpeeds, Vehicle
from narcp_ros.estimation.vehicle_study import SLOW_GUESS
from narcp_ros.evaluation.flight import SimulatedFlight
from narcp_ros.orders.order import Order
from narcp_ros.safety.limits import Limits
from narcp_ros.scenes.routes import Standing
from narcp_ros.sim.builtin import BuiltinSimulator
from narcp_ros.tasks.flight.scenarios import calm_episodes
from narcp_ros.tasks.flight.targets import Target
from narcp_ros.tasks.flight.world import World

OWN = State((0, 0, 30))


@pytest.fixture(scope="module")
def road():
    return load_pilot("road")


def test_the_same_error_gets_a_bolder_answer_on_a_quicker_vehicle(road):
    speeds_mps = []
    for name in ("agile", "heavy"):
        road.reset()
        road.learner.start_from(FLEET[name])
        speeds_mps.append(road.decide(OWN, State((5.5, 0, 30))).velocity[0])
    assert road.decision.prompts[2] == "Vehicle: timely smooth lazy weak gap G = ="
    assert speeds_mps == pytest.approx([1.25, 0.73], rel=0.15)  # the rewarded speeds, by hand


@pytest.mark.parametrize("rate_hz", [5, 50])
def test_it_dashes_and_settles_on_a_late_vehicle_that_it_is_not_told(road, rate_hz):
    road.learner.start_from(SLOW_GUESS)
    episodes = replace(calm_episodes(States.of(OWN)), top_speeds=TopSpeeds(15))
    vehicle, car = Vehicle(0.55, 0.2, 3.3, 0.55, 0.4, 2.0, 6.0), Target(Standing((50, 30, 22)))
    world = World(BuiltinSimulator(vehicle), episodes, targets={"car": car})
    flight = SimulatedFlight(world, ControlLoop(road, Limits(max_speed=15), 1 / rate_hz))
    flight.loop.order(Order("follow", distance_m=0, height_m=8), ["car"])
    off_m = []
    for _ in range(20 * rate_hz):
        flight.step()
        off_m.append(np.linalg.norm(world.own.position[0] - (50, 30, 30)))
    assert max(off_m[-5 * rate_hz :]) < 0.3
    assert road.seen["lag"].item() == "calm"
