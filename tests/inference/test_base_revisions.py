"""A hub's cache is laid out by hand, so that its main branch can move on."""

import json
import logging
import shutil
from pathlib import Path

import pytest
import yaml
from huggingface_hub import ModelCard, constants
from safetensors.numpy import load_file, save_file
from small_models import on, small_config

from narcp_ros import load_pilot
from narcp_ros.inference.base_model import DEFAULT_BASE, REVISIONS, Base, locate
from narcp_ros.orders.bundle import SHIPPED, open_reader
from narcp_ros.policy.bundle import open_bundle, shipped_names
from narcp_ros.support.errors import NarcpError
from narcp_training.trainer import train

TINY = Path(__file__).parents[1] / "released/v0.1/base"
NAME, FIRST, LATER = "someone/tiny", "a" * 40, "b" * 40


@pytest.fixture
def push(tmp_path, monkeypatch):
    """Makes a commit the main branch of a repository. Any but FIRST has other weights."""
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)

    def push(name, commit):
        repository = tmp_path / "hub" / f"models--{name.replace('/', '--')}"
        file = shutil.copytree(TINY, repository / "snapshots" / commit) / "model.safetensors"
        if commit != FIRST:
            save_file({key: -array for key, array in load_file(file).items()}, file)
        (repository / "refs").mkdir(exist_ok=True)
        (repository / "refs/main").write_text(commit)

    return push


def test_what_we_ship_keeps_its_base_model_when_the_hub_moves_on(push):
    push(DEFAULT_BASE, REVISIONS[DEFAULT_BASE]), push(DEFAULT_BASE, LATER)
    for bundle in map(open_bundle, shipped_names()):
        assert locate(bundle.manifest.base).name == REVISIONS[DEFAULT_BASE]
    assert len(open_reader(SHIPPED).manifest.base.hub_name[1]) == len(LATER)
    assert locate(Base(name=f"{DEFAULT_BASE}@main")).name == LATER


def test_a_run_records_its_base_models_commit_and_its_bundle_keeps_to_it(push, tmp_path, caplog):
    push(NAME, FIRST)
    config, run = small_config(on(NAME), {"states": 0}), tmp_path / "run"
    train(config, run)
    adapter = json.loads((run / "policy/adapter_config.json").read_text())
    assert (adapter["base_model_name_or_path"], adapter["revision"]) == (NAME, FIRST)
    assert ModelCard.load(run / "policy/README.md").data.base_model == NAME

    push(NAME, LATER)
    assert load_pilot(run, engine="torch").bundle.manifest.base.name == f"{NAME}@{FIRST}"
    with pytest.raises(NarcpError, match=f"was {NAME}@{FIRST}, now {NAME}@{LATER}"):
        train(config, run, resume=True)
    with caplog.at_level(logging.WARNING):
        train(config.model_copy(update={"init": str(run)}), tmp_path / "next")
    assert open_bundle(tmp_path / "next").manifest.base.name == f"{NAME}@{FIRST}"
    assert "drops your" not in caplog.text


def test_a_run_that_recorded_no_commit_is_resumed(push, tmp_path):
    push(NAME, FIRST)
    config, run = small_config(on(NAME), {"states": 0}), tmp_path / "run"
    run.mkdir()
    (run / "config.yaml").write_text(yaml.safe_dump(config.model_dump(mode="json")))
    train(config, run, resume=True)
    assert open_bundle(run).manifest.base.name == f"{NAME}@{FIRST}"


def test_a_folder_is_not_pinned(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(TINY, "models/tiny@2")
    for name in ("models/tiny@2", str(TINY), "~/models/tiny", "../tiny"):
        assert Base(name=name).pinned().name == name
