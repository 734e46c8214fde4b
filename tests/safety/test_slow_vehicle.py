"""A control loop whose vehicle is slower than its limits say."""

from dataclasses import replace

import numpy as np
import pytest

from narcp_ros import ControlLoop, Scene, State, load_pilot
from narcp_ros.control.slow_vehicle import no_quicker_than
from narcp_ros.core.fleet import NAMED
from narcp_ros.core.state import States
from narcp_ros.core.vehicle import Vehicle
from narcp_ros.safety.limits import Limits
from narcp_ros.sim.builtin import BuiltinSimulator
from narcp_ros.tasks.flight.scenarios import calm_episodes

QUICK = ("nominal", "agile")


def test_an_estimate_never_makes_the_filter_bolder():
    told = Limits(vehicle_lag=0.5, vehicle_braking=3, vehicle_jerk=10, max_speed=9)
    assert no_quicker_than(told, Vehicle(0.2, 0.1, 8, 0.0)) == replace(
        told, vehicle_vertical_lag=0.5, vehicle_vertical_braking=3
    )
    slow = Vehicle(0.9, 0.1, 2, 0.3, 0.7, 1, 4)
    assert no_quicker_than(told, slow) == replace(Limits.for_vehicle(slow), max_speed=9)


@pytest.mark.parametrize(
    ("policy", "name"),
    [*(("wingman", name) for name in NAMED), ("classical", "nominal"), ("classical", "heavy")],
)
def test_it_keeps_the_fence_on_a_vehicle_that_it_was_not_told(policy, name):
    limits = Limits(fence_radius=50)
    loop, own = ControlLoop(load_pilot(policy), limits), States.of(State((0, 0, 30)))
    simulator, furthest_m = BuiltinSimulator(NAMED[name]), 0.0
    simulator.reset(calm_episodes(own))
    for time_s in np.arange(160) / 10:
        car = State((12 + 5 * time_s, 0, 30), (5, 0, 0))
        period = loop.step(Scene.of(own.one(0), car, time_s))
        own = simulator.step(period.commands, own, np.zeros(3), 0.1)[0]
        furthest_m = max(furthest_m, own.position[0, 0])
    assert 48 < furthest_m < 50
    assert loop.limits is limits
    assert bool(loop.warnings()) == (loop.guidance.limits != limits) == (name not in QUICK)
