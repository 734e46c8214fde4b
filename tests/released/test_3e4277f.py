"""What commit 3e4277f stored opens whole, and what its docs showed still works.

`make_3e4277f.py` wrote `3e4277f/` with that commit. If a test here fails, mend the code.
"""

import json
import shutil
import sys
from functools import partial
from pathlib import Path

import numpy as np
import program_3e4277f as program
import pytest
import yaml
from released_support import assert_holds, assert_resumes, choices, without_torch
from ros_support import wait_for

from narcp_ros import load_pilot
from narcp_ros.core.vehicle_file import read_vehicle
from narcp_training.cli import main as train
from narcp_training.reader.cli import main as train_reader

ROOT = Path(__file__).parents[2]
SAMPLES = Path(__file__).with_name("3e4277f")
ANSWERS = json.loads((SAMPLES / "answers.json").read_text())
NODES = yaml.safe_load(Path(__file__).with_name("nodes_3e4277f.yaml").read_text())


@pytest.fixture
def samples(tmp_path, monkeypatch):
    """A copy to work in, whose tasks are imported in place of any others of their names."""

    def forget_tasks():
        for name in [name for name in sys.modules if name.split(".")[0] in ("examples", "lift")]:
            del sys.modules[name]

    monkeypatch.chdir(shutil.copytree(SAMPLES, tmp_path / "samples"))
    monkeypatch.syspath_prepend(Path.cwd())
    program.lay_out()
    forget_tasks()
    yield
    forget_tasks()


@pytest.mark.parametrize("name", ANSWERS["blocks"])
def test_the_code_of_the_docs_runs_unchanged(samples, name, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)  # or transformers retries
    assert_holds(program.run_block(name), ANSWERS["blocks"][name])


def test_the_names_in_the_docs_prose_mean_the_same(samples):
    assert_holds(program.prose(), ANSWERS["prose"])


@pytest.mark.parametrize("name", ANSWERS["own tasks"])
def test_a_users_task_and_its_bundle_work_unchanged(samples, name):
    assert_holds(program.own_task(name), ANSWERS["own tasks"][name])


@pytest.mark.parametrize("name", ANSWERS["flights"])
def test_a_pilot_gives_the_same_commands(name):
    then = ANSWERS["flights"][name]
    np.testing.assert_allclose(program.fly(name, then), then, atol=1e-3)


def test_no_flag_is_lost():
    for line, flags in ANSWERS["flags"].items():
        assert set(flags) <= program.flags(line), line


@pytest.mark.parametrize("path", ANSWERS["fields"])
def test_a_message_or_service_keeps_its_fields(path):
    then = ANSWERS["fields"][path]
    # A new constant changes neither the type's hash nor its bytes.
    assert [line for line in program.fields(ROOT / path) if line in then or "=" not in line] == then


@pytest.mark.messages
@pytest.mark.parametrize("name", NODES)
def test_a_node_keeps_its_topics_services_and_parameters(ros, name):
    from rcl_interfaces.srv import ListParameters

    then = NODES[name]
    ros.start(name, **then["started with"])
    wanted = {(f"/{topic}", kind) for topic, kind in then["topics and services"].items()}

    def missing():
        found = ros.node.get_topic_names_and_types() + ros.node.get_service_names_and_types()
        return wanted - {(topic, kind) for topic, kinds in found for kind in kinds}

    try:
        wait_for(lambda: not missing(), "its topics and services")
    finally:
        assert not missing()
    parameters = ros.call(ListParameters, f"/{then['node']}/list_parameters").result.names
    assert set(then["parameters"].split()) <= set(parameters)


@pytest.mark.parametrize(("policy", "engine"), [("station", "torch"), ("exported", "onnx")])
def test_a_station_bundle_keeps_its_digest_and_its_choices(samples, policy, engine):
    pilot = load_pilot(policy, engine=engine, actions="discrete")
    assert pilot.bundle.digest == ANSWERS["digests"]["station"]
    assert choices(pilot, 100) == ANSWERS["choices"]


@pytest.mark.parametrize("engine", ["int8", "onnx"])
@pytest.mark.parametrize("folder", ["runs/reader", "exported/reader"])
def test_a_readers_folder_reads_the_same(samples, folder, engine):
    assert program.readings(folder, engine=engine) == ANSWERS["readings"]


def test_an_export_takes_orders_without_torch_or_its_base_and_is_not_compiled_again(tmp_path):
    shutil.copytree(SAMPLES / "exported", tmp_path / "exported")
    script = """
from narcp_ros import State, load_pilot
pilot = load_pilot("exported", engine="int8")
order = pilot.order("sube cinco metros", ["van"])
climbs = [pilot.decide(State((0, 0, 9)), State((9, 0, 9))).velocity[2] for _ in range(20)]
print(order.direction, order.distance_m, climbs[-1] > 0.2)
"""
    assert without_torch(tmp_path, "-c", script) == "up 5.0 True\n"


def test_an_unfinished_run_is_resumed_with_every_value_of_its_config(samples, narcp):
    assert_resumes(partial(narcp, program=train))
    now, then = (
        yaml.safe_load((root / "unfinished/config.yaml").read_text()) for root in (Path(), SAMPLES)
    )
    del then["model"]["base"]["relative_to"], then["format_version"]
    assert_holds(now, then)


def test_a_readers_run_is_not_trained_further_and_keeps_its_reader(samples, narcp):
    """A run only ever held while the shipped phrases stayed the same."""
    again = ("--out", "runs/reader", "--resume")
    assert "format 1, which still reads" in narcp(*again, program=train_reader, fails=True)
    assert program.readings("runs/reader") == ANSWERS["readings"]


def test_a_recording_with_orders_is_inspected_replayed_and_reported(samples, narcp):
    found = narcp("inspect", "ros_recording")
    assert_holds({**found["logs"][0], **found}, ANSWERS["recording"])
    replayed = narcp("replay", "ros_recording", "--policy", program.WINGMAN, "--engine", "onnx")
    assert replayed["steps"] == ANSWERS["recording"]["decisions"]
    assert replayed["different_steps"] <= 3  # it was flown in 8 bits
    assert narcp("replay", "ros_recording")["steps"] == replayed["steps"]  # by today's wingman
    narcp("report", "ros_recording", "--out", "report.html")
    page = Path("report.html").read_text()
    assert "Error and rate: aside" in page and "Circling the red van at 4 m" in page


def test_a_flight_log_of_version_2_gives_every_step_and_order(samples, narcp):
    found = narcp("inspect", "flight")
    flown = json.loads(Path("flight/result.json").read_text())["orders"]
    assert (found["steps"], found["logs"][0]["dropped"]) == (30, {})
    said = [order[key] for order in flown for key in ("words", "readback")]
    assert [each["text"] for each in found["orders"]] == said


def test_a_vehicle_file_of_version_2_keeps_every_value():
    then = yaml.safe_load((SAMPLES / "vehicle.yaml").read_text())
    assert then.pop("format_version") == 2
    vehicle = read_vehicle(SAMPLES / "vehicle.yaml")
    assert {name: getattr(vehicle, name) for name in then} == then
