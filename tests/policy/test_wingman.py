"""The shipped `wingman`, on vehicles that it is not told and in every mode."""

import json
from dataclasses import replace
from functools import partial

import numpy as np
import pytest

from narcp_ros import ControlLoop, Scene, State, load_pilot
from narcp_ros.core.fleet import FLEET
from narcp_ros.core.state import Commands, States
from narcp_ros.core.vehicle import TopSpeeds, Vehicle, fly
from narcp_ros.estimation.vehicle_study import SLOW_GUESS
from narcp_ros.evaluation import evaluate
from narcp_ros.evaluation.flight import SimulatedFlight
from narcp_ros.inference.base_model import fetch
from narcp_ros.orders.order import Order
from narcp_ros.safety.limits import Limits
from narcp_ros.scenes.routes import Standing
from narcp_ros.sim.builtin import BuiltinSimulator
from narcp_ros.tasks.flight.scenarios import calm_episodes
from narcp_ros.tasks.flight.targets import Target
from narcp_ros.tasks.flight.world import World

OWN, TARGET = State((0, 0, 30)), State((8, 3, 33), (2, 0, 0))


@pytest.fixture(scope="module")
def loaded():
    return load_pilot("wingman")


@pytest.fixture
def wingman(loaded):
    loaded.reset()
    loaded.learner.start_from(SLOW_GUESS)
    loaded.limits = None
    return loaded


def settled(pilot, vehicle, scenario="circle"):
    """The share of precise steps, and the change of command, from 8 s to 14 s."""
    flown = []
    simulator = BuiltinSimulator(vehicle)
    evaluate(pilot, scenario, None, 2, 5, simulator, on_batch=flown.append, steps=140)
    changes = np.linalg.norm(np.diff(flown[0].commands[80:], axis=0), axis=2)
    return flown[0].outcomes.reward[80:].mean(), changes.mean()


@pytest.mark.parametrize("name", FLEET)
def test_it_settles_on_each_vehicle(wingman, name):
    precise, change = settled(wingman, FLEET[name])
    assert precise == 1 and change < 0.1


def test_it_does_not_keep_a_vehicle_swinging_that_rings_by_itself(wingman):
    episodes = replace(calm_episodes(States.of(OWN)), top_speeds=TopSpeeds(15))
    vehicle, car = Vehicle(0.24, 0.15, 7.8, 0.06, 0.3, 3.0, 4.7), Target(Standing((16, 12, 22)))
    world = World(BuiltinSimulator(vehicle), episodes, targets={"car": car})
    flight = SimulatedFlight(world, ControlLoop(wingman, Limits(max_speed=15)))
    flight.loop.order(Order("follow", distance_m=0, height_m=8), ["car"])
    for _ in range(450):
        flight.step()
    assert world.own.position[0] == pytest.approx((16, 12, 30), abs=0.5)
    assert np.linalg.norm(world.own.velocity) < 0.2


def test_the_same_error_gets_a_bolder_answer_on_a_quicker_vehicle(wingman):
    speeds_mps = []
    for name in ("offboard", "remote"):
        wingman.reset()
        wingman.learner.start_from(FLEET[name])
        speeds_mps.append(wingman.decide(OWN, State((5.5, 0, 30))).velocity[0])
    assert wingman.decision.prompts[2].endswith("vehicle delayed sharp brisk firm gap H = =")
    assert speeds_mps[0] > 1.5 * speeds_mps[1] > 0.5


@pytest.mark.parametrize("rate_hz", [5, 50])
def test_it_dashes_and_settles_on_a_late_vehicle_that_it_is_not_told(wingman, rate_hz):
    episodes = replace(calm_episodes(States.of(OWN)), top_speeds=TopSpeeds(15))
    vehicle, car = Vehicle(0.55, 0.2, 3.3, 0.55, 0.4, 2.0, 6.0), Target(Standing((50, 30, 22)))
    world = World(BuiltinSimulator(vehicle), episodes, targets={"car": car})
    flight = SimulatedFlight(world, ControlLoop(wingman, Limits(max_speed=15), 1 / rate_hz))
    flight.loop.order(Order("follow", distance_m=0, height_m=8), ["car"])
    off_m = []
    for _ in range(22 * rate_hz):
        flight.step()
        off_m.append(np.linalg.norm(world.own.position[0] - (50, 30, 30)))
    assert max(off_m[-5 * rate_hz :]) < 0.3
    assert wingman.seen["lag"].item() == "calm"


@pytest.mark.parametrize(
    ("periods_s", "start", "warns"),
    [
        ([0.5] * 8, SLOW_GUESS, True),
        ([0.5] * 8, "guided", False),
        ([0.5] * 8 + [0.2] * 20, SLOW_GUESS, False),
        (([2.0] + [0.2] * 16) * 6, SLOW_GUESS, False),
    ],
)
def test_it_warns_while_it_decides_too_seldom_to_learn(wingman, periods_s, start, warns):
    wingman.learner.start_from(start)
    loop = ControlLoop(wingman)
    for time_s in np.cumsum(periods_s):
        loop.step(Scene.of(OWN, TARGET, time_s))
    assert any("cannot learn its vehicle" in text for text in loop.warnings()) == warns


def test_decide_logs_that_warning_once(wingman, caplog):
    for _ in range(10):
        wingman.decide(OWN, TARGET, dt_s=0.5)
    assert caplog.text.count("cannot learn its vehicle") == 1


def test_it_holds_a_side_on_a_slow_vehicle(wingman):
    scores = evaluate(wingman, "beside", episodes=2, simulator=BuiltinSimulator(FLEET["guided"]))
    assert scores["precise"] >= 90


@pytest.mark.parametrize("rate_hz", [5, 100])
def test_it_does_not_back_into_a_target_astern_at_any_rate(wingman, rate_hz):
    own, target, dt_s = States.of(OWN), State((-2, 0.1, 30)), 1 / rate_hz
    for _ in range(5 * rate_hz):
        own = fly(own, Commands.of(wingman.decide(own.one(), target, dt_s=dt_s)), dt_s)
        assert np.linalg.norm(own.position[0] - target.position) > 1.95
    assert np.abs(wingman.decision.errors).max() < 0.15


@pytest.mark.parametrize(
    ("options", "draws"),
    [({"actions": "discrete"}, 1), ({"sample": True}, 20), ({"view": "composite"}, 1)],
)
def test_its_other_modes_make_for_the_place(options, draws):
    pilot = load_pilot("wingman", **options)
    commands = [pilot.decide(OWN, State((12, 8, 36))) for _ in range(draws)]
    assert np.mean([(*each.velocity, each.yaw_rate) for each in commands], axis=0).min() > 0.3
    assert pilot.actions == "discrete" and len(pilot.decision.choices) == 4


def test_stock_transformers_and_peft_make_its_choices(wingman):
    """As docs/method.md does it: nothing of ours but the prompts and the bundle's files."""
    import torch
    from peft import PeftModel
    from transformers import AutoModelForCausalLM, AutoTokenizer

    folder = wingman.bundle.folder
    manifest = json.loads((folder / "policy.json").read_text())
    layers = manifest["base"]["layers"]
    base = AutoModelForCausalLM.from_pretrained(
        fetch(), num_hidden_layers=layers, dtype=torch.float32
    )
    model = PeftModel.from_pretrained(base, folder)
    encode = partial(AutoTokenizer.from_pretrained(fetch()).encode, add_special_tokens=False)
    rng, same = np.random.default_rng(0), []
    for _ in range(10):
        wingman.decide(OWN, State(rng.normal((5, 0, 30), 0.7), rng.normal(0, 0.3, 3)))
        decision = wingman.decision
        for axis, name in enumerate(("turn", "climb", "forward", "sideways")):
            words, values = (manifest["language"][name][key] for key in ("words", "values"))
            with torch.no_grad():
                logits = model(torch.tensor([encode(decision.prompts[axis])])).logits[0, -1]
            shares = logits[[encode(f" {word}")[0] for word in words]].softmax(0).numpy()
            assert decision.probabilities[axis] == pytest.approx(shares, abs=0.05)
            assert decision.actions[axis] == pytest.approx(shares @ values, rel=0.05, abs=0.05)
            same.append(words[shares.argmax()] == decision.choices[axis])
    assert np.mean(same) >= 0.9  # an 8-bit engine may break a near tie the other way
