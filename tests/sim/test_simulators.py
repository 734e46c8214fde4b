"""What every simulator must do, and how one is chosen."""

import sys
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from narcp_ros import load_pilot
from narcp_ros.core.state import Commands, States, wrap
from narcp_ros.core.vehicle import TopSpeeds, Vehicle
from narcp_ros.evaluation.benchmark import fly_episodes
from narcp_ros.sim import rotorpy
from narcp_ros.sim.autopilot import Bodies, rotation_matrices
from narcp_ros.sim.builtin import BuiltinSimulator
from narcp_ros.sim.registry import check_simulator, make_simulator
from narcp_ros.sim.selfcheck import check_flight
from narcp_ros.support.errors import NarcpError
from narcp_ros.tasks.flight.scenarios import SCENARIOS, draw_episodes
from narcp_ros.tasks.pursuit.scores import rates


@pytest.fixture(scope="module", params=["rotorpy", "rotorpy:crazyflie", "isaac"])
def simulator(request, double):
    with closing(make_simulator(request.param)) as started:
        yield started


def hold(simulator, episodes, command, seconds, dt_s=0.1, wind=(0.0, 0.0, 0.0)):
    """The pursuers' states after holding one command from a reset."""
    own, target = simulator.reset(episodes)
    commands = Commands.from_array(np.zeros((len(episodes), 4)) + command)
    for step in range(round(seconds / dt_s)):
        wanted = episodes.target.advanced((step + 1) * dt_s)
        own, target = simulator.step(commands, wanted, np.tile(wind, (len(episodes), 1)), dt_s)
    np.testing.assert_allclose(target.position, wanted.position, atol=0.1)
    return own


def straight(count):
    return draw_episodes(SCENARIOS["straight"], 0, count)


def test_passes_the_check_flight(simulator):
    assert [check for check in check_flight(simulator) if not check.passed] == []


def test_it_flies_faster_than_the_benchmark_where_the_limits_allow(simulator):
    episodes, north = straight(1), np.array([[0.0, 9.0, 0.0]])
    episodes = replace(episodes, own=replace(episodes.own, velocity=north))
    fast = replace(episodes, top_speeds=TopSpeeds(15))
    assert hold(simulator, fast, (0, 10, 0, 0), 1.0).velocity[0, 1] > 9.3
    assert hold(simulator, episodes, (0, 10, 0, 0), 1.0).velocity[0, 1] < 7


def test_reset_honours_motion_at_any_batch_size(simulator):
    rng = np.random.default_rng(0)
    for count in (1, 4, 2):
        episodes = straight(count)
        command = rng.uniform(-1, 1, (count, 4)) * (3, 3, 1, 1)
        start = replace(episodes.own, velocity=command[:, :3], yaw_rate=command[:, 3])
        own = hold(simulator, replace(episodes, own=start), command, 0.2)
        np.testing.assert_allclose(own.position, start.advanced(0.2).position, atol=0.04)
        np.testing.assert_allclose(wrap(own.yaw - start.advanced(0.2).yaw), 0, atol=0.03)


@pytest.mark.parametrize("dt_s", [0.02, 0.01, 1 / 30, 1 / 250])
def test_the_step_size_does_not_change_the_flight(simulator, dt_s):
    coarse, fine = (hold(simulator, straight(1), (1, -1, 0.5, 1), 0.6, dt) for dt in (0.1, dt_s))
    np.testing.assert_allclose(fine.to_array(), coarse.to_array(), atol=0.03)


def test_wind_pushes_downwind_until_the_autopilot_cancels_it(simulator):
    own = hold(simulator, straight(1), 0.0, 2.5, wind=(0.0, 3.0, 0.0))
    assert 0.01 < own.position[0, 1] < 0.5
    assert np.abs(own.velocity).max() < 0.03


def test_commands_are_limited_and_the_extreme_keeps_its_height(simulator):
    own = hold(simulator, straight(1), (100, 0, 0, -100), 3.0)
    np.testing.assert_allclose(own.velocity[0], (6, 0, 0), atol=0.3)
    assert own.yaw_rate[0] == pytest.approx(-1.5, abs=0.1)
    assert own.position[0, 2] == pytest.approx(30, abs=0.3)


def test_the_lag_factor_slows_the_response(simulator):
    episodes = replace(straight(2), lag_factor=np.array([1.0, 2.0]))
    own = hold(simulator, episodes, (1, 0, 0, 0), 0.4)
    assert own.velocity[1, 0] < 0.75 * own.velocity[0, 0]


def test_a_pursuit_settles_on_its_target(simulator):
    episodes = draw_episodes(SCENARIOS["circle"], 0, 1)
    flights = fly_episodes(load_pilot("oracle"), episodes, simulator=simulator, steps=60)
    assert rates(flights.errors[40:])["precise"][0] == 100


@pytest.mark.parametrize("airframe", rotorpy.AIRFRAMES)
def test_rotorpys_two_models_agree(airframe):
    single, batched = (
        hold(rotorpy.RotorPySimulator(airframe), straight(count), (2, 1, 1, 1), 0.5, wind=(2, 0, 0))
        for count in (1, rotorpy.MIN_BATCH)
    )
    np.testing.assert_allclose(batched.to_array()[0], single.to_array()[0], atol=0.003)


def test_heading_rate_of_a_banked_body():
    # Rolled 60 degrees and pitching at 1 rad/s, the nose swings left at sin(60) rad/s.
    rolled = rotation_matrices(np.array([[0.5, 0.0, 0.0, np.sqrt(0.75)]]))
    states = Bodies(np.zeros((1, 3)), np.zeros((1, 3)), rolled, np.array([[0, 1.0, 0]])).to_states()
    np.testing.assert_allclose(states[0, 6:], (0, np.sqrt(0.75)), atol=1e-12)


class _Mirrored(BuiltinSimulator):
    """Reports velocities with north and south swapped."""

    def step(self, *arguments):
        own, target = super().step(*arguments)
        return States(own.position, own.velocity * (1, -1, 1), own.yaw, own.yaw_rate), target


@pytest.mark.parametrize(
    ("faulty", "failed"),
    [
        (BuiltinSimulator(), []),
        (_Mirrored(), ["frames"]),
        (BuiltinSimulator(Vehicle(velocity_lag_s=1.0)), ["step response", "climb response"]),
    ],
)
def test_the_check_flight_names_what_is_wrong(faulty, failed):
    assert [check.name for check in check_flight(faulty) if not check.passed] == failed


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("gazebo", "builtin, rotorpy, isaac"),
        ("", "builtin, rotorpy, isaac"),
        ("builtin:fast", "no options"),
        ("rotorpy:tello", "hummingbird, crazyflie"),
        ("rotorpy:crazyflie:hummingbird", "keep one"),
        ("isaac:window", "cpu, viewer"),
    ],
)
def test_a_bad_name_says_what_is_known(name, advice):
    with pytest.raises(NarcpError, match=advice):
        make_simulator(name)


def test_names_ignore_case_and_spaces():
    assert check_simulator(" RotorPy: Crazyflie") == ("rotorpy", ["crazyflie"])


def test_a_vehicle_is_refused_where_it_would_be_ignored():
    with pytest.raises(NarcpError, match="only the built-in"):
        check_simulator("rotorpy", Vehicle(delay_s=0.1))


def test_missing_rotorpy_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "rotorpy.vehicles.hummingbird_params", None)
    with pytest.raises(NarcpError, match=r"\[rotorpy\]"):
        make_simulator("rotorpy")
