"""A pilot learns its vehicle in flight, and only from its own flying."""

from dataclasses import replace

import numpy as np
import pytest

from narcp_ros import Command, ControlLoop, NarcpError, Scene, State, load_pilot
from narcp_ros.control.in_charge import BridgeReport
from narcp_ros.core.fleet import FLEET
from narcp_ros.core.state import Commands, States
from narcp_ros.core.vehicle import TopSpeeds
from narcp_ros.core.vehicle_file import write_vehicle
from narcp_ros.estimation import response
from narcp_ros.estimation.vehicle_learner import VehicleLearner
from narcp_ros.estimation.vehicle_study import SLOW_GUESS
from narcp_ros.guidance.itinerary import InCharge
from narcp_ros.safety.vehicles import limits_for
from narcp_ros.sim.builtin import BuiltinSimulator
from narcp_ros.tasks.flight.scenarios import calm_episodes

START = State((0, 0, 30))
FAR = State((0, 400, 30))
LEVEL = ("velocity_lag_s", "delay_s", "max_acceleration_mps2", "max_jerk_mps3")


class Drone:
    def __init__(self, vehicle, dt_s=0.1):
        self.dt_s, self._rng = dt_s, np.random.default_rng(0)
        self._own = States.of(START)
        self.become(vehicle)

    def become(self, vehicle):
        self._simulator = BuiltinSimulator(vehicle)
        self._simulator.reset(replace(calm_episodes(self._own), top_speeds=TopSpeeds(15)))

    @property
    def sensed(self):
        return replace(self._own, velocity=self._rng.normal(self._own.velocity, 0.02))

    def fly(self, command):
        self._own, _ = self._simulator.step(Commands.of(command), self._own, 0.0, self.dt_s)

    def steps(self, seconds, size_mps=4.0, seed=1):
        """The commands of a lively flight, which change every 2 s."""
        rng, each = np.random.default_rng(seed), round(2 / self.dt_s)
        drawn = rng.uniform(-1, 1, (seconds // 2, 4)) * [size_mps, size_mps, 1, 1]
        return [Command(tuple(row[:3]), row[3]) for row in drawn.repeat(each, axis=0)]

    def teach(self, learner, sent, flown=None):
        for command, really in zip(sent, flown or sent, strict=True):
            self.fly(really)
            learner.note(self.sensed, Commands.of(command).to_array(), self.dt_s)
            learner.work(self.dt_s)


def assert_like(found, true):
    assert found.delay_s == pytest.approx(true.delay_s, abs=0.06)
    assert found.velocity_lag_s == pytest.approx(true.velocity_lag_s, rel=0.15)
    assert found.max_acceleration_mps2 == pytest.approx(true.max_acceleration_mps2, rel=0.1)
    assert 0.5 < found.max_jerk_mps3 / true.max_jerk_mps3 < 1.3


@pytest.mark.parametrize(("name", "rate_hz"), [("heavy", 5), ("guided", 10), ("remote", 100)])
def test_it_learns_within_the_work_that_a_flight_allows(name, rate_hz):
    drone, learner = Drone(FLEET[name], 1 / rate_hz), VehicleLearner()
    drone.teach(learner, drone.steps(24))
    assert_like(type(SLOW_GUESS)(*learner.so_far.to_array()[0]), FLEET[name])
    assert learner.vehicle().yaw_lag_s == pytest.approx(FLEET[name].yaw_lag_s, abs=0.07)


def test_a_limit_that_the_flight_never_reached_is_not_overrated():
    drone, learner = Drone(FLEET["offboard"]), VehicleLearner()
    drone.teach(learner, drone.steps(16, size_mps=0.6))
    found = learner.vehicle()
    assert found.velocity_lag_s == pytest.approx(0.55, rel=0.15)
    assert found.max_acceleration_mps2 < 2.5 and found.max_jerk_mps3 < 24


def test_it_ignores_a_take_over_that_it_is_not_told_of_and_follows_a_payload():
    drone, learner = Drone(FLEET["offboard"]), VehicleLearner()
    drone.teach(learner, drone.steps(16))
    drone.teach(learner, [Command()] * 50)
    before = learner.vehicle()
    assert_like(before, FLEET["offboard"])
    drone.teach(learner, drone.steps(20, seed=2), drone.steps(20, seed=3))
    drone.teach(learner, drone.steps(4, seed=4), [Command()] * 40)
    assert learner.vehicle().given() == pytest.approx(before.given(), rel=0.15, abs=0.02)
    drone.become(FLEET["heavy"])
    drone.teach(learner, drone.steps(16, seed=5))
    assert_like(learner.vehicle(), FLEET["heavy"])


def test_decide_takes_its_own_command_as_sent_unless_told_and_a_reset_keeps_the_estimate():
    pilot, drone = load_pilot("classical"), Drone(FLEET["guided"])
    assert pilot.learner.vehicle() == SLOW_GUESS
    for step in range(160):
        drone.fly(pilot.decide(drone.sensed.one(), State((12, 6 * (step // 40 % 2), 30))))
    assert pilot.learner.vehicle().velocity_lag_s == pytest.approx(0.5, rel=0.15)
    learned = pilot.learner.vehicle()
    pilot.reset()
    assert pilot.learner.vehicle() == learned

    pilot, drone = load_pilot("hold"), Drone(FLEET["remote"])
    for command in drone.steps(12):
        drone.fly(command)
        pilot.decide(drone.sensed.one(), FAR, sent=command)
    assert_like(pilot.learner.vehicle(), FLEET["remote"])
    with pytest.raises(NarcpError, match="sent must be finite"):
        pilot.decide(START, FAR, sent=Command((0, np.nan, 0)))
    for bare in ((1, 0, 0), np.zeros(4), ()):
        with pytest.raises(NarcpError, match="pass a Command"):
            pilot.decide(START, FAR, sent=bare)


def test_it_starts_from_a_name_or_a_saved_estimate_and_a_bad_one_changes_nothing(tmp_path):
    learner = VehicleLearner()
    learner.start_from("guided")
    assert learner.vehicle() == FLEET["guided"]
    write_vehicle(path := tmp_path / "mine.yaml", FLEET["heavy"])
    learner.start_from(path)
    for bad in ("nonesuch", tmp_path / "missing.yaml", None):
        with pytest.raises(NarcpError):
            learner.start_from(bad)
    assert learner.vehicle() == FLEET["heavy"] and learner.known.all()


def test_it_still_learns_after_a_wild_jump_in_time():
    drone, learner = Drone(FLEET["guided"]), VehicleLearner()
    learner.note(drone.sensed, None, 1.8e18)
    drone.teach(learner, drone.steps(8))
    assert learner.windows


@pytest.mark.parametrize("time_s", [np.inf, np.nan, 1.8e18])
def test_a_time_that_would_stop_the_loops_clock_is_refused(time_s):
    with pytest.raises(NarcpError, match="time in seconds"):
        Scene.of(START, FAR, time_s)


@pytest.mark.parametrize("in_charge", [InCharge.US, InCharge.OTHER_PILOT])
def test_the_loop_starts_from_the_named_vehicle_and_learns_only_while_it_flies(in_charge):
    """The other pilot happens to fly our commands, so only being told can stop the learning."""
    loop, drone = (
        ControlLoop(load_pilot("classical"), limits_for("ardupilot")),
        Drone(FLEET["heavy"]),
    )
    named, loop.bridge = loop.pilot.learner.vehicle(), BridgeReport(in_charge)
    assert [named.given()[key] for key in LEVEL] == [0.5, 0.15, 2.5, 5]
    for step in range(140):
        target = State((0, 12 + 6 * (step // 40 % 2), 30))
        drone.fly(loop.step(Scene.of(drone.sensed.one(), target)).command)
    found = loop.pilot.learner.vehicle()
    if in_charge is InCharge.US:
        assert found.velocity_lag_s == pytest.approx(0.9, rel=0.15)
    else:
        assert found == named


def test_it_learns_the_same_bits_at_the_same_moments_without_a_c_compiler(monkeypatch):
    def estimates():
        drone, learner = Drone(FLEET["guided"]), VehicleLearner()
        for command in drone.steps(10):
            drone.teach(learner, [command])
            yield learner.fingerprint

    assert response.replay_kernel()
    on_the_kernel = list(estimates())
    monkeypatch.setattr(response, "replay_kernel", lambda: None)
    assert list(estimates()) == on_the_kernel and len(set(on_the_kernel)) > 1


@pytest.mark.parametrize(("leap_m", "studied"), [(2.0, True), (20.0, False)])
def test_states_that_leap_are_no_flight_and_cost_no_fitting(leap_m, studied):
    learner = VehicleLearner()
    for step in range(60):
        own = State((leap_m * (step // 10), 0, 30), (np.sin(step / 5), 0, 0))
        learner.note(States.of(own), np.zeros((1, 4)), 0.1)
    assert bool(learner._rows[0].waiting) == studied


@pytest.mark.parametrize("seed", range(3))
def test_drag_is_not_taken_for_a_long_lag(seed):
    """A velocity loop like PX4's, with a lag of 0.55 s and a slow integrator, on a circle."""
    learner, rng = VehicleLearner(FLEET["offboard"]), np.random.default_rng(seed)
    at = velocity = thrust = integral = waiting = 0j
    for time_s in np.arange(0, 25, 0.1):
        command = 2.5 * np.exp(-0.125j * time_s) + complex(*rng.normal(0, 0.3, 2))
        for _ in range(5):
            integral += 0.4 * (waiting - velocity) * 0.02
            thrust += (1.8 * (waiting - velocity) + integral - thrust) * 0.02 / 0.15
            velocity += (thrust - velocity) * 0.02  # the drag is 1 m/s^2 for each m/s
            at += velocity * 0.02
        waiting = command
        own = State((at.real, at.imag, 30), (velocity.real, velocity.imag, 0))
        learner.note(States.of(own), np.array([[command.real, command.imag, 0, 0]]), 0.1)
        learner.work(0.1)
    assert learner.windows and 0.35 < learner.vehicle().velocity_lag_s < 0.85
