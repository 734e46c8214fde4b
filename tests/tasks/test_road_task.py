"""The road task: its letters, its words for a vehicle, its reward, and how they reach a pilot."""

import threading

import numpy as np
import pytest

from narcp_ros import State, load_pilot
from narcp_ros.core.fleet import FLEET
from narcp_ros.core.vehicle import Vehicles
from narcp_ros.policy.description import VehicleWords
from narcp_ros.sim.builtin import BuiltinSimulator
from narcp_ros.tasks import Observation
from narcp_ros.tasks.language import Language, NumberFormat, SubPolicy
from narcp_ros.tasks.road.description import WORDS, describe
from narcp_ros.tasks.road.lookahead import AxisResponse
from narcp_ros.tasks.road.observation import Signal, Slip
from narcp_ros.tasks.road.task import Road
from narcp_ros.tasks.writer import Writer


def words_for(vehicle):
    return {label: describe(Vehicles.of(vehicle))[label].item() for label in WORDS}


def test_a_number_as_one_letter():
    axis = SubPolicy(prompt="At {x}", words=("a", "b"), values=(0, 1))
    language = Language(axes={"go": axis}, numbers={"x": NumberFormat(scale=2, letter=True)})
    seen = Observation({"x": np.array([0.2, 0.5, -0.5, 1.6, -12.4, 99, -99])})
    assert [text[-1] for (text,) in Writer(language).prompts(seen)] == list("=AaCyZz")
    assert "letter" not in NumberFormat(scale=2).model_dump()


def test_the_words_err_towards_slow():
    assert (
        " ".join(words_for(FLEET["guided"]).values()) == "prompt soft calm modest easy light poor"
    )


@pytest.mark.parametrize(("named", "lag"), [(None, "unknown"), ("heavy", "lazy")])
def test_a_vehicle_is_unknown_until_it_is_measured_or_named(named, lag):
    pilot = load_pilot("hold", task="road")
    if named:
        pilot.learner.start_from(FLEET[named])
    pilot.decide(State((0, 0, 30)), State((9, 0, 30)))
    assert pilot.seen["lag"].item() == lag


def test_the_look_ahead_by_hand():
    vehicle = AxisResponse(np.array(0.2), np.array(10.0), 0.5, 2.0, np.array(False))
    assert vehicle.hold_s(np.array(1.0)) == pytest.approx(0.115 + 0.212 + 0.045 + 0.095 + 0.1)
    # From 2.5 m/s: 0.247 s for the delay, 1.359 for the acceleration, and 0.448 for the jerk.
    assert vehicle.braking_m(np.array(-2.5)) == pytest.approx(-2.5 * 1.452, rel=1e-3)
    # It keeps that speed if it is told to, and as much more as it trails an accelerating place.
    way_m = vehicle.way_m(np.array(1.0), np.array(-2.5), 1.0, np.array(2.5 + 0.483))
    assert way_m == pytest.approx(2.5 * (0.567 + 1.452), rel=1e-3)


def test_a_mirrored_state_has_mirrored_rewards():
    task = Road()
    seen = task.start_training(np.random.default_rng(0), 64, BuiltinSimulator()).observe()
    mirrored = seen.with_columns(**{name: -seen[name] for name in task.language.numbers})
    values = np.array(task.language.values)
    rewards = task.candidate_rewards(seen, values)
    np.testing.assert_allclose(task.candidate_rewards(mirrored, values)[..., ::-1], rewards)
    assert len(np.unique(rewards.argmax(axis=2))) == 9


@pytest.mark.parametrize("rate_hz", [5, 100])
@pytest.mark.parametrize(("noise_m", "noisy"), [(0.02, False), (0.15, True)])
def test_a_signal_is_noisy_by_its_scatter_and_not_by_motion_or_a_leap(rate_hz, noise_m, noisy):
    signal, rng = Signal(), np.random.default_rng(0)
    for time_s in np.arange(0, 6, 1 / rate_hz):
        x_m, y_m = rng.normal((1.5 * time_s**2 + 60 * (time_s > 5), 0.3 * time_s), noise_m)
        signal.update([0] * 6, [x_m, y_m, 0, 3 * time_s, 0, 0], 1 / rate_hz)
    assert signal.noisy == noisy


@pytest.mark.parametrize("rate_hz", [2, 10, 100])
@pytest.mark.parametrize(("true_mps", "found_mps"), [(0.3j, 0.3j), (-1.0, -0.6)])
def test_a_slip_is_how_much_faster_the_position_moves(rate_hz, true_mps, found_mps):
    slip = Slip()
    for time_s in np.arange(0, 8, 1 / rate_hz):
        slip.update((2 + true_mps) * time_s, 2, 1 / rate_hz)
    assert slip.mps == pytest.approx(found_mps, abs=0.01)


def test_a_target_that_turns_back_at_once_has_not_slipped():
    slip = Slip()
    for time_s in np.arange(0, 2, 0.1):
        slip.update(-3 * abs(time_s - 1.01), -3 * np.sign(time_s - 1.01), 0.1)
        assert abs(slip.mps) < 0.01


@pytest.mark.parametrize(("order", "east_mps"), [("follow", 0.36), ("stop", 0.06)])
def test_a_place_takes_the_slip_of_its_target_only_if_it_moves_with_it(order, east_mps):
    pilot = load_pilot("hold", task="road")
    pilot.order(order)
    for time_s in np.arange(0, 5, 0.1):  # both report that they stand still
        command = pilot.decide(State((-0.1 * time_s, 0, 30)), State((9 + 0.3 * time_s, 0, 30)))
    assert command.velocity == pytest.approx((east_mps, 0, 0), abs=0.01)


@pytest.mark.parametrize(("task", "reach_m"), [("station", 12), ("road", 100)])
def test_a_pilot_is_shown_a_place_within_its_reach(task, reach_m):
    pilot = load_pilot("hold", task=task)
    pilot.decide(State((0, 0, 30)), State((300, 0, 30)))
    assert pilot.seen["ahead"].item() == pytest.approx(reach_m)
    pilot.reset()
    pilot.order("move direction=forward distance=90")
    pilot.decide(State((0, 0, 30)), State((300, 0, 30)))
    assert pilot.seen["ahead"].item() == pytest.approx(4 * (reach_m / 12) ** 0.5)


def test_the_old_words_stay_until_the_new_ones_are_prepared():
    may_finish, prepared = threading.Event(), []

    def prepare(labels):
        assert labels["lag"] == "lazy" or may_finish.wait(60)
        prepared.append(labels["lag"])

    description, seen = VehicleWords(prepare), Observation({"x": np.zeros(1)})
    description.update(describe(Vehicles.of(FLEET["heavy"])), wait=True)
    for _ in range(2):
        description.update(describe(Vehicles.of(FLEET["agile"])), wait=False)
        assert description.added_to(seen)["lag"].item() == "lazy"
    may_finish.set()
    description._preparing.join()
    assert description.added_to(seen)["lag"].item() == "rapid" and prepared == ["lazy", "rapid"]
