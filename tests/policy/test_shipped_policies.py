import math
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from narcp_ros import State, load_pilot
from narcp_ros.core.state import States
from narcp_ros.evaluation import evaluate
from narcp_ros.evaluation.benchmark import fly_episodes
from narcp_ros.support.errors import NarcpError
from narcp_ros.tasks.flight.scenarios import SCENARIOS, draw_episodes
from narcp_ros.tasks.pursuit.scores import SUBTASKS

OWN, TARGET = State((0, 0, 30)), State((8, 3, 33), (2, 0, 0))


@pytest.fixture(scope="module")
def fast():
    return load_pilot("fast")


def test_a_decision_shows_its_prompts_and_probabilities(fast):
    fast.reset(colour="purple")
    command = fast.decide(OWN, TARGET, standoff=5.0)
    assert command.velocity[0] > 2 and command.velocity[2] > 0 and command.yaw_rate > 0
    decision = fast.decision
    assert all("purple" in prompt for prompt in decision.prompts)
    for words, shares, choice in zip(
        decision.candidates, decision.probabilities, decision.choices, strict=True
    ):
        assert sum(shares) == pytest.approx(1) and words[np.argmax(shares)] == choice


@pytest.mark.parametrize(
    ("scenario", "precise"), [("straight", 92), ("distance", 92), ("circle", 92), ("complex", 85)]
)
def test_fast_meets_its_targets(fast, scenario, precise):
    scores = evaluate(fast, SCENARIOS[scenario], episodes=10, seed=5)
    assert scores["general"] >= 97 and scores["precise"] >= precise


def test_full_flies():
    scores = evaluate(load_pilot("full", engine="torch"), episodes=1, seed=5, steps=40)
    assert scores["precise"] >= 40


def test_continuous_actions_are_smoother(fast):
    discrete = evaluate(fast, episodes=5)
    continuous = evaluate(load_pilot("fast", actions="continuous"), episodes=5)
    assert continuous["precise"] >= 92
    assert continuous["command_change"] <= discrete["command_change"] / 2


def test_the_composite_prompt_flies():
    pilot = load_pilot("fast", view="composite")
    assert evaluate(pilot, episodes=2, steps=100)["precise"] >= 70
    pilot.decide(OWN, TARGET)
    assert len(pilot.decision.prompts) == 1 and len(pilot.decision.choices) == 3


@pytest.mark.parametrize("position", [(200, 0, 30), (-8, 0, 30), (-60, -100, 90), (0, 0.1, 40)])
def test_a_target_far_away_behind_or_overhead_is_caught(fast, position):
    start = draw_episodes(replace(SCENARIOS["straight"], standoff=5.0), 0, 1)
    start = replace(start, own=States.of(OWN), target=States.of(State(position, (1, 0, 0))))
    errors = fly_episodes(fast, start, steps=1200).errors[-50:]
    assert SUBTASKS["integrated"].error(errors).mean() < 0.241


@pytest.mark.parametrize("position", [(0, 0, 30), (0, 0, 35)])
def test_zero_range_and_overhead_give_a_limited_command(fast, position):
    command = fast.decide(OWN, State(position, (50, 0, 0)))
    assert math.hypot(*command.velocity[:2]) <= 6 and abs(command.yaw_rate) <= 1.5


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((OWN, TARGET, 0), "positive number"),
        ((OWN, TARGET, math.nan), "positive number"),
        ((OWN, State((1, math.inf, 0))), "target state must be finite"),
        ((OWN, TARGET, 5, -1), "dt_s"),
    ],
)
def test_bad_input_to_a_decision(fast, arguments, message):
    with pytest.raises(NarcpError, match=message):
        fast.decide(*arguments)


def test_eval_reports_the_bias_and_the_update(narcp):
    result = narcp("eval", "--episodes", 2, "--bias-states", 16)
    assert result["update"] == "ppo" and 0 <= result["policy_bias"] < 0.2
    assert result["interval"]["precise"][0] <= result["precise"] >= 90


@pytest.mark.parametrize(
    "options",
    [("--scenario", "spiral"), ("--task", "x"), ("--standoff", "-1"), ("--episodes", "999999")],
)
def test_eval_refuses_bad_options(narcp, options):
    assert options[1] in narcp("eval", "--policy", "hold", *options, fails=True)


def test_the_baselines_and_the_help_load_neither_torch_nor_ros():
    code = (
        "import sys; from narcp_ros.cli.main import build_parser, main;"
        "build_parser().format_help();"
        "main(['eval', '--policy', 'classical', '--episodes', '1']);"
        "sys.exit(sorted({'torch', 'rclpy', 'narcp_training'} & set(sys.modules)) or 0)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
