"""docs/your-own-task.md, followed from top to bottom, and the examples that it points to."""

import re
import shlex
import subprocess
import sys
from functools import partial
from pathlib import Path

import gymnasium
import numpy as np
import pytest

import narcp_ros
from narcp_ros.core.state import State, States
from narcp_ros.evaluation import evaluate
from narcp_ros.tasks import Brief
from narcp_ros.tasks.registry import make_task
from narcp_training.cli import main as train

ROOT = Path(__file__).parents[2]
BLOCKS = re.findall(r"```(\w+)\n(.*?)```", (ROOT / "docs/your-own-task.md").read_text(), re.DOTALL)
PYTHON = [text for kind, text in BLOCKS if kind == "python"]
COMMANDS = [line for kind, text in BLOCKS if kind == "sh" for line in text.splitlines()]
TINY = ("--set", f"model.base={{name: {ROOT}/tests/released/v0.1/base, layers: 2}}")
LANDING, ACROBOT = "examples.landing:Landing", "examples.acrobot:Acrobot"


@pytest.fixture(autouse=True)
def checkout(tmp_path, monkeypatch):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])


def follow(narcp, line, *training):
    """One of the guide's commands. Engine torch saves the time to compile."""
    if line.startswith("python training/train.py"):
        return narcp(*shlex.split(line)[2:], *training, program=train)
    return narcp(*shlex.split(line)[1:], "--engine", "torch")


def test_the_guide_trains_a_lift(narcp, monkeypatch, capsys):
    Path("lift.py").write_text(PYTHON[0])
    oracle, random, _, trained, longer = (follow(narcp, c) for c in COMMANDS if "lift" in c)
    assert random["return"] < -20 and trained["return"] > oracle["return"] - 3 > -10
    assert longer["states"] >= 3500
    monkeypatch.setattr(narcp_ros, "load_pilot", partial(narcp_ros.load_pilot, engine="torch"))
    exec(PYTHON[1], {})
    assert capsys.readouterr().out == "('Metres above the floor: +0.8',) [[-1.]]\n"


def test_the_guides_landing_trains_and_is_scored(narcp):
    training, scoring, _ = (line for line in COMMANDS if LANDING in line)
    assert follow(narcp, training, *TINY, "--set", "states=1")["update"] == "ppo"
    assert 0 <= follow(narcp, scoring.replace("200", "2"))["landed"] <= 100


@pytest.mark.messages
def test_the_landing_flies_through_the_node(narcp):
    (flying,) = (line for line in COMMANDS if line.startswith("narcp fly"))
    result = follow(narcp, flying.replace("runs/landing", "oracle"))
    assert result["terminated"] and result["scores"]["landed"] == 100


@pytest.mark.parametrize("safety", [(), ("--safety",)])
def test_the_landings_rewards_land_it(narcp, safety):
    assert narcp("eval", "--task", LANDING, "--policy", "oracle", *safety)["landed"] == 100


@pytest.mark.parametrize(
    ("position", "velocity", "landed", "ended"),
    [
        ((0.2, 0.2, 2), (1, 0, -0.4), 1, True),
        ((0.2, 0.25, 2), (1, 0, -0.4), 0, True),  # 0.32 m off
        ((0, 0, 1.99), (1.35, 0, -0.4), 0, True),  # 0.53 m/s
        ((0, 0, 2.01), (1, 0, 0), 0, False),
    ],
)
def test_what_counts_as_a_landing(position, velocity, landed, ended):
    pad = States.of(State((0, 0, 2), (1, 0, 0)))
    scene = Brief(States.of(State(position, velocity)), pad, np.ones(1), ("red",))
    outcome = make_task(LANDING).judge(scene)
    assert (outcome.reward.item(), outcome.terminated.item()) == (landed, ended)


def test_acrobots_return_is_gymnasiums_own():
    pilot = narcp_ros.load_pilot("oracle", task=ACROBOT)
    env, batch, total, ended = (
        gymnasium.make("Acrobot-v1"),
        pilot.task.start(0, 1, 0, None),
        0,
        False,
    )
    env.reset(seed=0)
    while not ended:
        choice = pilot.choose(batch.observe())
        batch.step(choice.actions)
        _, reward, terminated, truncated, _ = env.step(int(choice.indices[0, 0]))
        total, ended = total + reward, terminated or truncated
    assert evaluate(pilot, episodes=1)["return"] == total > -200


def test_acrobot_trains_into_a_bundle(narcp):
    short = ("--set", "states=1", "--set", "rollout.collections=1")
    narcp("--set", f"task={ACROBOT}", *TINY, *short, "--out", "run", program=train)
    pilot = narcp_ros.load_pilot("run", task=ACROBOT, engine="torch")
    assert pilot.choose(pilot.task.start(0, 2, 0, None).observe()).probabilities.shape == (2, 1, 3)


def test_the_package_does_not_name_the_examples():
    command = [
        "grep",
        "-rlP",
        r"(?i:acrobot|examples[./]landing)|(from|import) examples",
        "--include=*.py",
    ]
    found = subprocess.run([*command, "narcp_ros", "training"], cwd=ROOT, capture_output=True)
    assert (found.returncode, found.stdout) == (1, b"")
