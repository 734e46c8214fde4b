"""Runs as researchers use them: longer, cut short, moved, shared and mistyped."""

import json
import resource
import shutil
from pathlib import Path

import pytest
import torch
import yaml
from huggingface_hub import ModelCard, constants
from small_models import ONE_ROUND
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from narcp_ros import NarcpError, State, load_pilot
from narcp_ros.policy.bundle import open_bundle
from narcp_training import trainer
from narcp_training.cli import main
from narcp_training.config import ModelConfig, merge
from narcp_training.metrics import read_metrics
from narcp_training.models import training_dtype

RELEASED = Path(__file__).parents[1] / "released/v0.1"


@pytest.fixture
def train(tmp_path, monkeypatch, narcp):
    """The command, in a project that has a config, and a tiny model at the relative path `base`."""
    shutil.copytree(RELEASED / "base", tmp_path / "project/base")
    monkeypatch.chdir(tmp_path / "project")
    config = merge(ONE_ROUND, {"model": {"base": {"name": "base", "layers": None}}})
    Path("mine.yaml").write_text(yaml.safe_dump(config))

    def run(*words, fails=False):
        given = () if {"--resume", "--bundle"} & set(words) else ("--config", "mine.yaml")
        return narcp(*given, *words, fails=fails, program=main)

    return run


def probabilities(policy):
    pilot = load_pilot(policy, engine="torch")
    pilot.decide(State((0, 0, 30)), State((5.1, 0.2, 30)))
    return pilot.decision.probabilities


def states_of(policy):
    return open_bundle(policy).manifest.training.states_seen


def test_a_finished_run_takes_a_larger_budget_and_keeps_its_bundle(train):
    train("--out", "run")
    first = probabilities("run")
    assert train("--out", "run", "--resume", "--set", "states=48")["states"] == 48
    assert (states_of("run"), states_of("run/policy-16")) == (48, 16)
    assert probabilities("run/policy-16") == first != probabilities("run")
    assert train("--out", "run", "--resume")["states"] == 48 and not Path("run/policy-48").exists()
    smaller = train("--out", "run", "--resume", "--set", "states=32", fails=True)
    assert "states (was 48, now 32)" in smaller
    board = EventAccumulator("run/tensorboard").Reload().Scalars("reward")
    assert [event.step for event in board] == [16, 32, 48]
    assert board[-1].value == pytest.approx(read_metrics(Path("run"))[-1]["reward"])


def test_any_checkpoint_becomes_a_bundle(train):
    train("--out", "first", "--set", "model.logit_scale=1")
    train("--out", "run", "--init", "first", "--set=states=48", "--set=keep_every_states=32")
    shutil.rmtree("first")
    assert [path.name for path in Path("run/checkpoints").iterdir()] == ["32.safetensors"]
    assert train("--bundle", "run", "--out", "last")["states"] == 48
    head = ("--set", "continuous.states=16", "--set", "continuous.updates=1")
    train("--bundle", "run/checkpoints/32.safetensors", "--out", "earlier", *head)
    assert probabilities("last") == probabilities("run") != probabilities("earlier")
    assert states_of("earlier") == 32 and Path("earlier/continuous_head.safetensors").exists()
    for words, message in (
        (("run", "--out", "last"), "already exists"),
        (("run",), "needs a new folder as --out"),
        (("base", "--out", "new"), "no checkpoint at"),
        (("mine.yaml", "--out", "new"), "is damaged"),
        (("run", "--out", "new", "--set", "seed=1"), "fixes seed"),
    ):
        assert message in train("--bundle", *words, fails=True)


def test_an_unfinished_run_of_the_release_becomes_a_bundle(train, narcp):
    shutil.copytree(RELEASED / "unfinished", "run")
    assert "--bundle run" in narcp("eval", "--policy", "run/policy", fails=True)
    train("--bundle", "run", "--out", "early")
    assert states_of("early") == 16 and len(probabilities("early")) == 3


def test_a_checkpoint_alone_imports_no_module(train):
    task = "task=narcp_ros.tasks.pursuit.task:Pursuit"
    train("--out", "run", "--set", task, "--set", "states=0")
    train("--bundle", "run", "--out", "with_its_config")
    shutil.copy("run/checkpoint.safetensors", "sent.safetensors")
    assert f"add --set {task}" in train("--bundle", "sent.safetensors", "--out", "b", fails=True)
    train("--bundle", "sent.safetensors", "--out", "b", "--set", task)


def test_a_base_model_at_a_relative_path_is_found_from_elsewhere(train, tmp_path, monkeypatch):
    train("--out", "runs/mine")
    expected = probabilities("runs/mine")
    shutil.copytree("runs/mine", tmp_path / "copy")
    monkeypatch.chdir(tmp_path)
    assert probabilities("copy") == expected
    assert train("--out", "copy", "--resume", "--set", "states=32")["states"] == 32
    Path("project").rename("moved")
    assert probabilities("moved/runs/mine") == expected
    assert len(probabilities(RELEASED / "exported")) == 3  # which has no folder on record


def test_a_bundle_has_a_card_and_loads_by_its_hub_name(train, tmp_path, monkeypatch):
    prompt = "``` <b>Turn {bearing}"
    train("--out", "run", "--seed", 7, "--set", f"language.turn.prompt='{prompt}'")
    card = ModelCard.load("run/policy/README.md")
    assert card.data.library_name == "peft" and card.data.base_model is None
    assert f"\n    turn: {prompt}\n" in card.text and "PPO, with the consistency loss" in card.text

    repository, commit = tmp_path / "hub/models--someone--policy", "a" * 40
    shutil.copytree("run/policy", repository / "snapshots" / commit)
    (repository / "refs").mkdir()
    for revision in ("main", "v1"):
        (repository / "refs" / revision).write_text(commit)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert probabilities("someone/policy") == probabilities("run")
    assert states_of("someone/policy@v1") == 16
    with pytest.raises(NarcpError, match="Hugging Face does not give it"):
        open_bundle("someone/policy@v2")
    Path("someone").mkdir()  # now the name is a path
    with pytest.raises(NarcpError, match=r"policy\.json does not exist;"):
        open_bundle("someone/policy")


def test_init_says_what_it_drops(train, caplog):
    train("--out", "first", "--set", "states=0", "--set", "language.turn.prompt=Turn {bearing}")
    train("--out", "same", "--set", "states=0", "--init", "first")
    assert "drops" not in caplog.text
    other = ("--set", "language.climb.prompt=Up {elevation}", "--set", "model.lora_rank=2")
    train("--out", "other", "--set", "states=0", "--init", "first", *other)
    assert "drops your model.lora_rank, language.climb.prompt;" in caplog.text


def test_init_brings_its_task(train):
    train("--out", "first", "--set", "states=0", "--set", "task=station")
    train("--out", "next", "--set", "states=0", "--init", "first")
    assert open_bundle("next").task.name == "station"


def test_ctrl_c_names_the_run_and_cut_metrics_do_not_block_it(train, monkeypatch, capsys):
    train_round = trainer.Run.train_round

    def interrupted(run, position):
        if position.rounds == 2:
            raise KeyboardInterrupt
        return train_round(run, position)

    with monkeypatch.context() as patch:
        patch.setattr(trainer.Run, "train_round", interrupted)
        assert main(["--config", "mine.yaml", "--set", "states=48"]) == 130
    (run,) = Path("runs").iterdir()
    assert capsys.readouterr().err.endswith(f"narcp-train --out {run} --resume\n")
    metrics = run / "metrics.jsonl"
    metrics.write_bytes(metrics.read_bytes()[:-40] + b"\0\xff")
    assert train("--resume")["states"] == 48
    assert [json.loads(line)["states"] for line in metrics.read_text().splitlines()] == [16, 48]


def test_a_full_disk_gives_one_line_and_keeps_the_checkpoint(train):
    train("--out", "run")
    before, limits = (
        Path("run/checkpoint.safetensors").read_bytes(),
        resource.getrlimit(resource.RLIMIT_FSIZE),
    )
    resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, limits[1]))
    try:
        message = train("--out", "run", "--resume", "--set", "states=32", fails=True)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert "make room, then run `narcp-train --out run --resume`" in message
    assert Path("run/checkpoint.safetensors").read_bytes() == before
    assert train("--out", "run", "--resume")["states"] == states_of("run") == 32


@pytest.mark.parametrize(
    "setting",
    [
        "seed=99999999999999999999999",
        "states=1e30",
        "model.lora_rank=1000000000",
        "model.logit_scale=1e300",
        "rollout.steps=100000",
        "rollout.randomise.delay_s=1e9",
        "optimiser.learning_rate=1e300",
        "reward.power=1000",
        "continuous.width=1000000000",
        "ppo.clipp=0.1",
    ],
)
def test_an_absurd_value_or_a_slip_is_blamed_on_the_command_line(train, setting):
    message = train("--out", "run", "--set", setting, fails=True)
    assert "the command line: " in message and setting.split("=")[0] in message
    assert "mine.yaml" not in message and not Path("run").exists()


def test_a_slip_in_the_file_is_still_blamed_on_it(train):
    Path("mine.yaml").write_text("ppo: {clipp: 0.1}")
    assert "mine.yaml: ppo.clipp" in train("--out", "run", "--set", "states=16", fails=True)


def test_a_wrong_stand_in_for_the_base_model_is_named(train, tiny_qwen2, monkeypatch):
    train("--out", "run", "--set", "states=0")
    other = shutil.copytree("base", "other")
    config = json.loads(Path(other, "config.json").read_text())
    Path(other, "config.json").write_text(json.dumps({**config, "rms_norm_eps": 100.0}))
    for folder, fault in (
        ("/no/model", "is no folder"),
        (tiny_qwen2, "does not fit"),
        (other, "probes"),
    ):
        monkeypatch.setenv("NARCP_BASE_MODEL", str(folder))
        with pytest.raises(NarcpError, match=f"^NARCP_BASE_MODEL is .*{fault}.*; unset it"):
            probabilities("run")


def test_emulated_bf16_is_not_chosen(monkeypatch):
    """A GPU from before Ampere, as PyTorch describes it."""
    monkeypatch.setattr(
        torch.cuda, "is_bf16_supported", lambda including_emulation=True: including_emulation
    )
    assert training_dtype(ModelConfig(), torch.device("cuda")) == torch.float32
