"""What the filter foresees of a track, and flights on noisy fixes that rest on it."""

from dataclasses import replace

import numpy as np
import pytest

from narcp_ros import State, load_pilot
from narcp_ros.control.loop import ControlLoop
from narcp_ros.core.faults import Reason
from narcp_ros.core.fleet import FLEET
from narcp_ros.core.scene import Scene
from narcp_ros.core.state import States
from narcp_ros.evaluation.feeds import Feed, Sensed
from narcp_ros.evaluation.flight import SimulatedFlight
from narcp_ros.evaluation.scripted import world_of
from narcp_ros.safety.traffic import Traffic
from narcp_ros.safety.tubes import Tubes
from narcp_ros.safety.vehicles import limits_for
from narcp_ros.scenes.routes import Travelling

OUTDOORS = replace(limits_for("guided"), min_separation=5, floor=5)


def after(speeds_mps):
    """A track at the origin that had these speeds along x, a period apart."""
    traffic = None
    for speed_mps in speeds_mps:
        scene = Scene.of(State((0, 30, 0)), State((0, 0, 0), (speed_mps, 0, 0)))
        traffic = Traffic.of(scene, None, traffic, 0.1, OUTDOORS)
    return traffic


def test_an_acceleration_counts_in_full_once_two_periods_agree_on_it():
    assert after([4.4, 4.4, 4.2, 4.0]).acceleration[0, 0, 0] == pytest.approx(-2)
    assert abs(after([4.0, 4.2, 4.0, 4.2, 4.0]).acceleration[0, 0, 0]) < 0.5


def test_only_an_escape_allows_for_a_braking_track_coming_back():
    asked = after([4.4, 4.2, 4.0]), np.array([0]), np.array([[True]]), np.zeros((1, 3))
    times_s = np.array([0.0, 3.0, 8.0])
    # From 4 m/s at -2 m/s^2: 12 - 9 m after 3 s. At 6 s it is at -12 m, and goes on at -8 m/s.
    back = Tubes.of(*asked, times_s, escaping=True).centre[0, :, -1, 0]
    assert back == pytest.approx([0, 3, -28], abs=1e-3)
    assert Tubes.of(*asked, times_s).centre[0].min() >= 0


def fly(route, feed, order, seconds, seed=0):
    """The drone's true states and the periods, from (0, 0, 10)."""
    own = States.of(State((0, 0, 10)))
    world = world_of(own, lambda *at: [route(*at)], 1, FLEET["guided"], OUTDOORS)
    rig = Sensed(Feed(rate_hz=10), {"target1": feed}, seed)
    rig.loop = loop = ControlLoop(load_pilot("classical"), OUTDOORS)
    flight, rows = SimulatedFlight(world, loop, rig.observe, rig.watch), []
    for words, periods in (("stop", 15), (order, 10 * seconds)):
        loop.order(words, ["target1"])
        rows += [(flight.step(), world.own.one()) for _ in range(periods)]
    return States.of(*(state for _, state in rows)), [period for period, _ in rows]


@pytest.mark.parametrize(("noise_m", "seed"), [(0.5, 3), (1.0, 1)])
def test_a_walker_on_noisy_fixes_is_let_by_and_does_not_drive_the_drone_before_it(noise_m, seed):
    walker = Travelling.straight((21, 0.2, 10), (-1.5, 0, 0), rolling=True)
    own, _ = fly(walker, Feed("fix", 1, 0, noise_m), "stop", 20, seed)
    assert own.position[:, 0].min() > -8 and np.abs(own.position[:, 1]).max() > 5


def test_a_follower_on_slightly_noisy_fixes_is_left_in_peace_and_does_not_surge():
    rider = Travelling.straight((10, 0, 4), (4, 0, 0), 4 / 3)
    order = "follow target=target1 distance=10 height=6"
    own, periods = fly(rider, Feed("fix", 2.91, 0.04, 0.02), order, 25)
    assert not any(Reason.SEPARATION in period.overrides for period in periods[-100:])
    assert own.velocity[-100:, 0] == pytest.approx(4, abs=0.35)
