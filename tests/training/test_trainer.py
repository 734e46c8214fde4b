import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import torch
import yaml
from accelerate import Accelerator
from safetensors.torch import load_file
from small_models import MLP, SECOND_FAMILY, on, small_config

from narcp_ros import State, load_pilot
from narcp_ros.support.errors import NarcpError
from narcp_training import llama, losses
from narcp_training.checkpoint import CHECKPOINT, Position, read_position, restore
from narcp_training.cli import main
from narcp_training.config import load_config
from narcp_training.metrics import read_metrics
from narcp_training.trainer import Run, train

TRAIN = Path(__file__).parents[2] / "training/train.py"
SAMPLE = Path(__file__).parents[1] / "samples/run_v1"


def saved(config, path):
    path.write_text(yaml.safe_dump(config.model_dump(mode="json")))
    return str(path)


def assert_same_weights(one, other, tolerance=0.0):
    first, second = (load_file(run / CHECKPOINT) for run in (one, other))
    names = [name for name in first if "/" not in name]
    assert any(first[name].any() for name in names if "lora_B" in name or "nets" in name)
    for name in names:
        assert (first[name] - second[name]).abs().mean() <= tolerance, name


@pytest.mark.parametrize(("update", "states"), [("ppo", 1536), ("all_candidate", 768)])
def test_the_real_models_reward_rises(tmp_path, update, states):
    changes = {"update": update, "states": states, "rollout": {"collections": 3}}
    plain = {"consistency": {"weight": 0}, "continuous": {"states": 0}, "evaluation": {"times": 0}}
    train(load_config("fast", [changes, plain]), tmp_path)
    rewards = [record["reward"] for record in read_metrics(tmp_path)]
    assert np.mean(rewards[-2:]) > rewards[0] + 0.4
    assert (tmp_path / "reward.png").exists() and any((tmp_path / "tensorboard").iterdir())
    training = load_pilot(tmp_path, engine="torch").bundle.manifest.training
    assert (training.update, training.states_seen) == (update, states)


@pytest.mark.parametrize("view", ["joint", "composite"])
def test_the_ratio_is_one_before_the_first_update(monkeypatch, view):
    ratios, clipped_ppo = [], losses.clipped_ppo

    def spy(log_ratio, *rest):
        ratios.append(log_ratio.detach().exp())
        return clipped_ppo(log_ratio, *rest)

    monkeypatch.setattr(losses, "clipped_ppo", spy)
    config = small_config({"model": {"view": view}, "consistency": {"weight": 0}})
    Run(config, Accelerator(), None).train_round(Position(config={}))
    # The second collection starts at the third batch, with an adapter that is no longer zero.
    firsts = torch.cat([ratios[0], ratios[2]])
    torch.testing.assert_close(firsts, torch.ones(8, 1), atol=1e-4, rtol=0)
    assert (ratios[1] - 1).abs().max() > 1e-3


def test_consistency_teaches_the_composite_prompt():
    run = Run(small_config(), Accelerator(), None)
    seen = run.some_states(0).take(slice(4))
    teacher = run.policy(seen).detach()
    noise = torch.rand(teacher.shape, generator=torch.Generator().manual_seed(0))
    curve = []
    for _ in range(15):
        loss = run.learner._consistency(seen, teacher, noise).mean()
        run.learner._step(loss, 5e-4)
        curve.append(loss.item())
    assert curve[-1] < curve[0] / 2


def test_a_killed_run_resumes_as_the_same_run(tiny_qwen2, tmp_path, narcp):
    config = small_config(on(tiny_qwen2), {"states": 160})
    command = [sys.executable, TRAIN, "--config", saved(config, tmp_path / "config.yaml")]
    cut = tmp_path / "cut"
    with subprocess.Popen([*command, "--out", cut]) as process:
        while not (cut / CHECKPOINT).exists() or read_position(cut).rounds < 2:
            assert process.poll() is None
            time.sleep(0.01)
        process.kill()
    assert process.returncode == -signal.SIGKILL and read_position(cut).states < 160

    changed = narcp(
        "--out", cut, "--resume", "--seed", 1, "--set=ppo.clip=0.3", fails=True, program=main
    )
    assert "seed (was 0, now 1), ppo.clip (was 0.2, now 0.3)" in changed
    narcp("--out", cut, "--resume", program=main)
    train(config, tmp_path / "whole")
    assert_same_weights(cut, tmp_path / "whole", 1e-7)
    assert [record["states"] for record in read_metrics(cut)] == list(range(16, 161, 16))


def test_a_run_that_diverges_keeps_its_last_good_checkpoint(tmp_path):
    config = small_config(MLP, {"states": 160, "optimiser": {"learning_rate": 1e12}})
    with pytest.raises(NarcpError, match="diverged"):
        train(config, tmp_path)
    assert all(tensor.isfinite().all() for tensor in load_file(tmp_path / CHECKPOINT).values())


def test_a_checkpoint_and_config_of_format_1_open_whole(tmp_path):
    run = shutil.copytree(SAMPLE, tmp_path / "run", ignore=shutil.ignore_patterns("policy"))
    config = load_config(run / "config.yaml")
    learner = Run(config, Accelerator(), None).learner
    restore(run, learner)
    assert learner.updates == 4 and learner.optimiser.state
    assert train(config, run, resume=True).states == 16
    ours, theirs = (load_file(r / "policy/adapter_model.safetensors") for r in (run, SAMPLE))
    assert all(ours[name].equal(theirs[name]) for name in theirs)


def test_training_from_a_bundle_starts_as_that_bundle(tmp_path):
    train(small_config({"init": "fast", "states": 0}), tmp_path)
    answers = []
    for policy in ("fast", tmp_path):
        pilot = load_pilot(policy, engine="torch")
        pilot.decide(State((0, 0, 30)), State((5.1, 0.2, 30)))
        answers.append(pilot.decision.probabilities)
    np.testing.assert_allclose(*answers, atol=1e-5)


def test_a_second_family_trains_and_flies(tmp_path, caplog, monkeypatch):
    monkeypatch.setenv("NARCP_CACHE", str(tmp_path / "cache"))
    train(small_config(on(SECOND_FAMILY, 2)), tmp_path / "run")
    pilot = load_pilot(tmp_path / "run")
    assert pilot.engine == "torch" and "its model is a gpt_neox" in caplog.text
    assert np.isfinite(pilot.decide(State((0, 0, 30)), State((8, 1, 31))).velocity).all()


def test_the_papers_scale_config_on_a_tiny_qwen2(tiny_qwen2, tmp_path, monkeypatch):
    """In bf16, with gradient checkpointing, which must change nothing but the memory."""
    monkeypatch.setattr(llama, "FAMILIES", ())  # as on a GPU, both run on transformers' layers
    for name, checkpointing in (("with", True), ("without", False)):
        model = {"model": {"precision": "bf16", "gradient_checkpointing": checkpointing}}
        train(small_config(on(tiny_qwen2), model, name="qwen2.5-3b"), tmp_path / name)
    assert_same_weights(tmp_path / "with", tmp_path / "without", 2e-5)
    assert load_pilot(tmp_path / "with", engine="torch").bundle.manifest.training.consistency


def test_two_processes_learn_what_one_does(tiny_qwen2, tmp_path):
    config = small_config(on(tiny_qwen2), {"states": 32})
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    group = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(port), "GLOO_SOCKET_IFNAME": "lo"}
    shared = {
        **os.environ,
        **group,
        "WORLD_SIZE": "2",
        "ACCELERATE_USE_CPU": "1",
        "OMP_NUM_THREADS": "1",
    }
    command = [sys.executable, TRAIN, "--config", saved(config, tmp_path / "config.yaml")]
    command += ["--out", tmp_path / "two"]
    processes = [
        subprocess.Popen(command, env={**shared, "RANK": r, "LOCAL_RANK": r}) for r in "01"
    ]
    try:
        assert [process.wait(120) for process in processes] == [0, 0]
    finally:
        for process in processes:
            process.kill()
    train(config, tmp_path / "one")
    assert_same_weights(tmp_path / "one", tmp_path / "two", 1e-5)
    assert len(read_metrics(tmp_path / "two")) == 2
