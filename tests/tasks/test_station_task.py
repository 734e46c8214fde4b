"""The four-axis task: prompts and decoder by hand, and rewards against the simulator itself."""

from dataclasses import replace

import numpy as np
import pytest

from narcp_ros import State, load_pilot
from narcp_ros.core.fleet import FLEET
from narcp_ros.core.place import Place
from narcp_ros.core.state import Commands, States
from narcp_ros.core.vehicle import Vehicles, fly
from narcp_ros.evaluation import evaluate
from narcp_ros.sim.builtin import BuiltinSimulator
from narcp_ros.tasks import Brief
from narcp_ros.tasks.station import lookahead
from narcp_ros.tasks.station.observation import ERRORS, RATES, Differentiator, measure_place
from narcp_ros.tasks.station.task import Station
from narcp_ros.tasks.writer import Writer

TASK, WRITER = Station(), Writer(Station.language)


def seen_from(own, place, acceleration=(0, 0, 0), **limit):
    own, at = States.of(own), States.of(place)
    scene, place = Brief(own, at, np.array([5.0])), Place(*vars(at).values())
    return measure_place(scene, place, np.array([acceleration], dtype=float), **limit)


def facing_north(**limit):
    """The place is 1 m ahead, 0.1 m to the right and 10 m up, and flies west."""
    own = State((0, 0, 30), (0, 1, 0), np.pi / 2)
    place = State((0.1, 1, 40), (-2, 0, 0.5), np.pi / 2 - 0.05, 0.2)
    return seen_from(own, place, (0, 1, 0), **limit)


def test_prompts_by_hand():
    # 30 asinh(-0.05 / 0.3) = -5.0; 24 asinh(10 / 0.4) = 93.9; 32 asinh(0.5 / 0.8) = 18.9 ...
    assert WRITER.prompts(facing_north())[0] == [
        "Error and rate: heading -05",
        "Error and rate: height +94 +19",
        "Error and rate: ahead +40 -34 +4",
        "Error and rate: aside -06 +53 +0",
    ]


def test_the_decoder_by_hand():
    seen, actions = facing_north(), np.array([[0.5, -0.7, 1.0, 0.3]])
    commands = TASK.decode(actions, seen)
    assert commands[0] == pytest.approx([-2.3, 1.0, -0.2, 0.7])
    assert TASK.encode(commands, seen) == pytest.approx(actions)


@pytest.mark.parametrize("max_speed_mps", [2.0, 12.0])
def test_the_decoder_is_limited_by_max_speed(max_speed_mps):
    commands = TASK.decode(np.array([[9, 9, 20, 20]]), facing_north(max_speed_mps=max_speed_mps))
    assert [np.hypot(*commands[0, :2]), *commands[0, 2:]] == pytest.approx([max_speed_mps, 2, 1.5])


def test_the_decoder_has_no_gain_on_an_error_or_its_rate():
    rng = np.random.default_rng(0)
    seen = TASK.start_training(rng, 50, BuiltinSimulator()).observe()
    actions = rng.normal(size=(50, 4))
    other = seen.with_columns(**{name: rng.normal(size=50) for name in (*ERRORS, *RATES)})
    assert (TASK.decode(actions, seen) == TASK.decode(actions, other)).all()
    assert evaluate(load_pilot("hold", task="station"), "circle", episodes=5)["precise"] < 5


@pytest.mark.parametrize("rate_hz", [5, 10, 100])
def test_a_steady_acceleration_reads_the_same_at_any_rate(rate_hz):
    differentiator = Differentiator()
    for step in range(3 * rate_hz):
        read = differentiator.update(np.array([[4 + 2 * step / rate_hz, 0, 0]]), 1 / rate_hz)
    assert read[0] == pytest.approx([2, 0, 0], abs=1e-3)


@pytest.mark.parametrize("name", FLEET)
def test_rewards_foretell_the_episodes_own_vehicle(name):
    """Commands are waiting, and the vehicle is accelerating, when the candidate is chosen."""
    drawn = TASK.draw(0, 7)
    own = States.of(*[State((0, 0, 30))] * 7)
    episodes = replace(drawn, own=own, vehicles=Vehicles.of(*[FLEET[name]] * 7))
    simulator, values = BuiltinSimulator(), WRITER.values[2]
    simulator.reset(episodes)

    def flown(speeds_mps):
        commands = Commands(np.outer(speeds_mps, [1, 0, 0]), np.zeros(7))
        return simulator.step(commands, own, np.zeros(3), 0.1)[0]

    for speed_mps in (1, 2, 3, 2, -1):
        now = flown(np.full(7, speed_mps))
    seen = seen_from(now.one(), State((2, 0, 30)))
    vehicles, then, acceleration = simulator.foresee()
    truth = lookahead.vehicle_columns(vehicles, now, then, acceleration)
    seen = seen.with_columns(**{key: column[:1] for key, column in truth.items()})
    rewards = TASK.changed(lookahead_s=(0.6,) * 4, power=2).candidate_rewards(seen, WRITER.values)

    steps = round(FLEET[name].delay_s / 0.1) + 6
    errors = np.array([2 - flown(values).position[:, 0] for _ in range(steps)])[-6:]
    cost = (errors**2).mean(axis=0) + (lookahead.EFFORT_S[2] * values) ** 2
    assert rewards[0, 2] == pytest.approx(seen["ahead"][0] ** 2 - cost)


def test_without_the_truth_the_chosen_vehicle_gives_the_rewards():
    seen = seen_from(State((0, 0, 30), (2.2, 0, 0)), State((1, 0, 30)))
    best = {
        name: TASK.changed(vehicle=FLEET[name], power=2).best_actions(seen, WRITER.values)[0, 2]
        for name in ("agile", "remote")
    }
    assert best["remote"] < 0 < best["agile"]  # only the late one must brake already


def test_training_draws_vehicles_unless_one_is_chosen():
    def delays(task):
        simulator = BuiltinSimulator(task.setup.vehicle)
        batch = task.start_training(np.random.default_rng(0), 64, simulator)
        return Vehicles.from_array(batch.observe()["vehicle"]).delay_s

    assert np.ptp(delays(TASK)) > 0.3
    assert set(delays(TASK.changed(vehicle=FLEET["heavy"]))) == {0.2}


@pytest.mark.parametrize("name", ["classical", "oracle"])
def test_a_target_astern_and_too_near_is_not_backed_into(name):
    pilot, own = load_pilot(name, task="station"), States.of(State((0, 0, 30)))
    for _ in range(60):
        own = fly(own, Commands.of(pilot.decide(own.one(), State((-2, 0.1, 30)))), 0.1)
        assert np.hypot(own.position[0, 0] + 2, own.position[0, 1] - 0.1) > 1.99
    assert np.abs(pilot.decision.errors).max() < 0.2
