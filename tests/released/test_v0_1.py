"""What commit 4506c54 stored still opens whole. `make_v0_1.py` wrote `v0.1/` with it."""

import json
import os
import shutil
from functools import partial
from pathlib import Path

import program_v0_1
import pytest
import yaml
from released_support import assert_holds, assert_resumes, choices, without_torch

from narcp_ros import load_pilot
from narcp_training.cli import main as train

SAMPLES = Path(__file__).with_name("v0.1")
ANSWERS = json.loads((SAMPLES / "answers.json").read_text())


@pytest.fixture
def samples(tmp_path, monkeypatch):
    """A copy to work in, since the samples name their base model as the folder `base`."""
    monkeypatch.chdir(shutil.copytree(SAMPLES, tmp_path / "samples"))
    return Path.cwd()


def test_a_program_written_against_the_docs_gets_the_same_results():
    assert_holds(program_v0_1.results(SAMPLES), ANSWERS["program"])


@pytest.mark.parametrize(
    ("policy", "engine", "count"),
    [
        ("fast", "onnx", 1000),
        ("exported", "onnx", 1000),
        ("exported", "torch", 100),
        ("full", "torch", 1000 if os.environ.get("NARCP_TEST_ALL_STATES") else 20),
    ],
)
def test_a_bundle_keeps_its_digest_and_its_choices(samples, policy, engine, count):
    pilot = load_pilot(policy, engine=engine)
    assert pilot.bundle.digest == ANSWERS["digests"][policy]
    then = ANSWERS["choices"][policy].split()[:count]
    assert choices(pilot, count).split() == then


def test_the_composite_view_keeps_its_choices():
    count = 100 if os.environ.get("NARCP_TEST_ALL_STATES") else 20
    now = choices(load_pilot("fast", view="composite"), count)
    assert now.split() == ANSWERS["composite"].split()[:count]


@pytest.mark.parametrize("engine", ["auto", "int8"])
def test_an_exported_bundle_flies_without_torch_and_is_not_compiled_again(tmp_path, engine):
    """This holds only while the digest and the seal in `compiled.json` are worked out as then."""
    command = ["-m", "narcp_ros", "eval", "--policy", SAMPLES / "exported", "--engine", engine]
    output = without_torch(tmp_path, *command, "--episodes", "2", "--bias-states", "0", "--json")
    assert json.loads(output)["general"] >= 90


def test_an_unfinished_run_is_resumed(samples, narcp):
    assert_resumes(partial(narcp, program=train))
    lines = Path("unfinished/metrics.jsonl").read_text().splitlines()
    assert lines[0] == (SAMPLES / "unfinished/metrics.jsonl").read_text().strip()
    assert set(json.loads(lines[0])) <= set(json.loads(lines[1]))
    assert len(choices(load_pilot("unfinished", engine="torch"), 1)) == 3


@pytest.mark.parametrize("config", ["config.yaml", "unfinished/config.yaml"])
def test_a_config_and_a_fitted_vehicle_keep_every_value(samples, narcp, config):
    changes = ("--set", "states=0", "--set", "continuous.states=0", "--vehicle", "vehicle.yaml")
    narcp("--config", config, "--out", "run", *changes, program=train)
    then, vehicle = (yaml.safe_load(Path(name).read_text()) for name in (config, "vehicle.yaml"))
    for key in ("extends", "format_version", "states", "continuous"):
        then.pop(key, None)
    del vehicle["format_version"]
    assert_holds(yaml.safe_load(Path("run/config.yaml").read_text()), {**then, "vehicle": vehicle})


def test_a_ros_recording_is_replayed_reported_and_trained_on(samples, narcp):
    replayed = narcp("replay", "ros_recording", "--policy", "fast", "--engine", "onnx")
    assert replayed["steps"] == ANSWERS["program"]["inspect"]["steps"]
    assert replayed["different_steps"] <= 2  # it was flown in 8 bits
    narcp("report", "ros_recording", "--out", "report.html")
    assert "deg and rate: bearing" in Path("report.html").read_text()
    words = ("--config", "unfinished/config.yaml", "--recordings", "ros_recording", "--out", "run")
    result = narcp(*words, program=train)
    assert (result["states"], result["simulated_states"]) == (32, 0)
