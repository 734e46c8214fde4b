import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from small_models import MLP, on, small_config
from toy_tasks import Line

from narcp_ros import NarcpError, State, load_pilot
from narcp_ros.env.environment import Environment
from narcp_ros.evaluation import evaluate
from narcp_ros.policy.bundle import SHIPPED, open_bundle
from narcp_ros.policy.manifest_v1 import lost_a_minus
from narcp_ros.sim.builtin import BuiltinSimulator
from narcp_ros.tasks import Observation
from narcp_ros.tasks.observation import concatenate
from narcp_ros.tasks.writer import Writer
from narcp_training.cli import main
from narcp_training.metrics import read_metrics
from narcp_training.trainee import SEED
from narcp_training.trainer import train


def test_columns_are_stored_whatever_they_hold():
    seen = Observation({"x": np.arange(3.0), "memory": np.eye(3)}).with_labels(order="circle")
    both = concatenate([seen.take([2]), seen.take([0])])
    assert both["x"].tolist() == [2, 0] and both["order"].tolist() == ["circle"] * 2
    assert both["memory"].tolist() == [[0, 0, 1], [1, 0, 0]]
    with pytest.raises(NarcpError, match="measures no 'y'"):
        seen["y"]


def test_an_episode_that_terminated_is_neither_asked_nor_scored():
    asked = []

    def act(seen):
        asked.append(seen["x0"].tolist())
        return -np.ones((len(seen), 1))

    steps = list(Environment(Line(), Line().start(0, 3, 0, None)).run(act))
    assert asked == [[1, 2, 3], [1, 2], [1]] and len(steps) == 3
    # Each step away from home costs 1: 0, 1, ... 5 for those that arrive, and 6 for the other two.
    assert evaluate(load_pilot("oracle", task=Line), episodes=8)["return"] == -27 / 8


def test_ppo_learns_a_task_that_terminates(tmp_path):
    changes = {"task": "toy_tasks:Line", "states": 2000, "rollout": {"environments": 16}}
    quick = {"optimiser": {"learning_rate": 0.01, "batch_states": 32}, "ppo": {"entropy": [0, 0]}}
    assert train(small_config(MLP, changes, quick, name=None), tmp_path).states >= 2000
    records = read_metrics(tmp_path)
    assert records[0]["reward"] < 0.5 and records[-1]["reward"] > 1.1  # the best is √1.5
    returns = {row["states"]: row["eval_return"] for row in records if "eval_return" in row}
    assert len(returns) == 5 and max(returns) == records[-1]["states"]
    oracle = evaluate(load_pilot("oracle", task=Line), episodes=4, seed=SEED)
    assert returns[max(returns)] == oracle["return"]


@pytest.fixture(scope="module")
def space(tiny_qwen2, tmp_path_factory):
    out = tmp_path_factory.mktemp("space")
    changes = {"task": "toy_tasks:Space", "model": {"logit_scale": 1}}
    train(small_config(on(tiny_qwen2), changes, name=None), out)
    return out / "policy"


def test_every_engine_takes_five_prompts(space, tmp_path, monkeypatch):
    monkeypatch.setenv("NARCP_CACHE", str(tmp_path))
    seen = Observation({f"x{i}": np.arange(-4.0, 5) - i for i in range(5)})
    pilots = [
        load_pilot(space, engine=e, task="toy_tasks:Space") for e in ("torch", "onnx", "int8")
    ]
    expected, onnx, int8 = (pilot.choose(seen).probabilities for pilot in pilots)
    assert expected.shape == (9, 5, 3)
    np.testing.assert_allclose(onnx, expected, atol=1e-3)
    assert np.abs(int8 - expected).mean() < 0.02
    with pytest.raises(NarcpError, match="does not fly a drone"):
        pilots[0].decide(State((0, 0, 30)), State((5, 0, 30)))


def test_a_bundle_never_imports_a_module(space, tmp_path, narcp, monkeypatch):
    bundle = shutil.copytree(space, tmp_path / "policy")
    manifest = json.loads((bundle / "policy.json").read_text())
    (tmp_path / "planted.py").write_text("")
    monkeypatch.syspath_prepend(tmp_path)
    for key in ("module", "name"):
        manifest["task"][key] = "planted:Task"
        (bundle / "policy.json").write_text(json.dumps(manifest))
        assert "add --task 'planted:Task'" in narcp("eval", "--policy", bundle, fails=True)
    assert "planted" not in sys.modules


def test_an_installed_package_registers_a_task_and_a_simulator(space, tmp_path, narcp, monkeypatch):
    info = tmp_path / "toys-1.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Name: toys\nVersion: 1\n")
    (info / "entry_points.txt").write_text(
        "[narcp_ros.tasks]\nspace = toy_tasks:Space\n"
        f"[narcp_ros.simulators]\nmine = {BuiltinSimulator.__module__}:BuiltinSimulator\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    assert narcp("eval", "--policy", space, "--engine", "torch", "--episodes", 2)["task"] == "space"
    for sim in ("mine", f"{BuiltinSimulator.__module__}:BuiltinSimulator"):
        assert narcp("eval", "--policy", "classical", "--episodes", 1, "--sim", sim)["precise"] > 90


@pytest.mark.parametrize(
    ("task", "message"),
    [
        ("lnding", "Unknown task 'lnding'"),
        ("no_such_module:Task", "Cannot import the task"),
        ("toy_tasks:Walkers", "is not a task"),
        ("toy_tasks:Unfinished", "give it language, steps, candidate_rewards, start"),
    ],
)
def test_a_wrong_task_is_refused_in_one_line(narcp, tmp_path, task, message):
    assert message in narcp("eval", "--policy", "random", "--task", task, fails=True)
    assert message in narcp("--out", tmp_path, f"--set=task={task}", fails=True, program=main)


def test_a_bundle_is_refused_for_another_task_or_decoder(space):
    with pytest.raises(NarcpError, match="is for the task 'space', not 'pursuit'"):
        open_bundle(space, "pursuit")

    class Reversed(type(open_bundle(space, "toy_tasks:Space").task)):
        def decode(self, actions, seen):
            return -actions

    with pytest.raises(NarcpError, match="decodes to wrong commands"):
        open_bundle(space, Reversed)


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("index", [0, 1])
def test_a_lost_minus_sign_is_caught(tiny_bundle, tmp_path, version, index):
    bundle = shutil.copytree(SHIPPED / "fast" if version == 1 else tiny_bundle, tmp_path / "copy")
    manifest = json.loads(Path(bundle, "policy.json").read_text())
    assert manifest["format_version"] == version
    manifest["language"]["speed"]["values"][index] *= -1
    Path(bundle, "policy.json").write_text(json.dumps(manifest))
    with pytest.raises(NarcpError, match="decodes to wrong commands"):
        load_pilot(bundle)


@pytest.mark.parametrize("values", [(-1, 0, 2), (2, 0, -1), (0, -1, 1), (0, 1, -2), (0.5, 1, 2)])
def test_a_released_bundle_may_list_its_values_in_any_order(values):
    assert not lost_a_minus(values)


def test_prompts_need_no_labels():
    writer, seen = Writer(Line.language), Observation({"x0": np.array([-3.0])})
    assert writer.prompts(seen) == [["Axis 0 is at -3"]]
    assert writer.prefixes(seen) == [("Axis 0 is at",)]
