"""What release 0.1 stored and promised still holds. `make_samples.py` wrote `v0.1/` with it."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import released_program
import yaml
from safetensors.numpy import load_file

from narcp_ros import load_pilot
from narcp_training.cli import main as train

SAMPLES = Path(__file__).with_name("v0.1")
ANSWERS = json.loads((SAMPLES / "answers.json").read_text())


@pytest.fixture
def samples(tmp_path, monkeypatch):
    """A copy to work in, since the samples name their base model as the folder `base`."""
    monkeypatch.chdir(shutil.copytree(SAMPLES, tmp_path / "samples"))
    return Path.cwd()


def assert_holds(now, then, where=""):
    """All that was there is there still, and equal. Keys may have been added."""
    if isinstance(then, dict):
        assert set(then) <= set(now), where
        for key in then:
            assert_holds(now[key], then[key], f"{where}/{key}")
    elif isinstance(then, list):
        assert len(now) == len(then), where
        for index, pair in enumerate(zip(now, then, strict=True)):
            assert_holds(*pair, f"{where}/{index}")
    else:
        assert now == (pytest.approx(then, abs=2e-4) if isinstance(then, float) else then), where


def test_a_program_written_against_the_docs_gets_the_same_results():
    assert_holds(released_program.results(SAMPLES), ANSWERS["program"])


def test_no_flag_argument_or_message_field_is_lost():
    for name, flags in released_program.flags().items():
        assert set(ANSWERS["flags"][name]) <= set(flags), name
    for name, arguments in released_program.arguments().items():
        then = ANSWERS["arguments"][name]
        assert arguments[: len(then)] == then, name
    for name, lines in released_program.messages(Path(__file__).parents[2]).items():
        then = ANSWERS["messages"][name]
        # A new constant changes neither the type's hash nor its bytes.
        assert [line for line in lines if line in then or "=" not in line] == then, name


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
    assert released_program.choices(pilot, count).split() == then


def test_the_composite_view_keeps_its_choices():
    count = 100 if os.environ.get("NARCP_TEST_ALL_STATES") else 20
    now = released_program.choices(load_pilot("fast", view="composite"), count)
    assert now.split() == ANSWERS["composite"].split()[:count]


@pytest.mark.parametrize("engine", ["auto", "int8"])
def test_an_exported_bundle_flies_without_torch_and_is_not_compiled_again(tmp_path, engine):
    """This holds only while the digest and the seal in `compiled.json` are worked out as then."""
    for name in ("torch", "transformers", "peft"):  # a file, so that child processes lack them too
        (tmp_path / f"{name}.py").write_text("raise ImportError('not on this drone')")
    path = os.pathsep.join([str(tmp_path), *filter(None, sys.path)])
    command = ["-m", "narcp_ros", "eval", "--policy", SAMPLES / "exported", "--engine", engine]
    done = subprocess.run(
        [sys.executable, *command, "--episodes", "2", "--bias-states", "0", "--json"],
        env={**os.environ, "PYTHONPATH": path, "NARCP_CACHE": str(tmp_path / "cache")},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert "damaged" not in done.stderr and not list(tmp_path.glob("cache/**/compiled.json"))
    assert json.loads(done.stdout)["general"] >= 90


def test_an_unfinished_run_is_resumed(samples, narcp):
    before = load_file("unfinished/checkpoint.safetensors")
    result = narcp("--out", "unfinished", "--resume", program=train)
    assert (result["states"], result["update"]) == (32, "ppo")
    after = load_file("unfinished/checkpoint.safetensors")
    steps = [name for name in before if name.startswith("policy.") and name.endswith("/step")]
    assert steps and all(after[name] == 2 * before[name] for name in steps)
    lines = Path("unfinished/metrics.jsonl").read_text().splitlines()
    assert lines[0] == (SAMPLES / "unfinished/metrics.jsonl").read_text().strip()
    assert set(json.loads(lines[0])) <= set(json.loads(lines[1]))
    assert len(released_program.choices(load_pilot("unfinished", engine="torch"), 1)) == 3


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
    assert replayed["steps"] == sum(ANSWERS["program"]["recording"]["steps"])
    assert replayed["different_steps"] <= 2  # it was flown in 8 bits
    narcp("report", "ros_recording", "--out", "report.html")
    assert "deg and rate: bearing" in Path("report.html").read_text()
    words = ("--config", "unfinished/config.yaml", "--recordings", "ros_recording", "--out", "run")
    result = narcp(*words, program=train)
    assert (result["states"], result["simulated_states"]) == (32, 0)
