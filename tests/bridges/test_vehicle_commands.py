"""`narcp vehicle` and `narcp call`: the rehearsal of docs/vehicle.md, without `ros2`."""

import signal
import subprocess
from pathlib import Path

import pytest
from ros_support import wait_for

from narcp_ros.bridges.rehearsal import free_port
from narcp_ros.cli.main import main
from narcp_ros.tools.fly.processes import NARCP
from narcp_ros.tools.vehicle.plan import vehicle_nodes


def call(*words):
    done = subprocess.run([*NARCP, "call", *words], capture_output=True, text=True)
    return done.returncode, done.stdout + done.stderr


def test_the_rehearsal_starts_disabled_engages_and_ends_on_ctrl_c(ros, tmp_path):
    port, patient = free_port(), tmp_path / "patient.yaml"  # for a loaded machine
    patient.write_text("/**: {ros__parameters: {command_timeout: 3, link_timeout: 5}}")
    options = [f"--connection=udpin:127.0.0.1:{port}", f"--bridge-params={patient}"]
    vehicle = ros.run([*NARCP, "vehicle", "--fence-radius=100", "--policy=classical", *options])
    wait_for(lambda: "The autopilot is silent" in vehicle.output, "the bridge's first word")
    status, text = call("bridge/engage", "true")
    assert status == 1 and text.startswith("Refused. The autopilot is silent")
    sim = ros.start("sim", sim="mavlink:ardupilot", mavlink_port=port, standoff=10)
    wait_for(lambda: "Not enabled yet" in vehicle.output, "a bridge that is ready")
    assert call("narcp/enable", "true")[0] == call("/bridge/engage", "ON")[0] == 0
    wait_for(lambda: "the episode starts" in sim.output, "the flight")
    assert vehicle.stop(signal.SIGINT) == 130
    assert "The bridge is shutting down" in vehicle.output


def test_the_plan_puts_the_users_file_last_and_keeps_the_policy_disabled(tmp_path):
    (own := tmp_path / "mine.yaml").touch()
    given = {"fence_radius": "80", "policy_params": str(own), "record": str(tmp_path / "bag")}
    recorder, policy, bridge = vehicle_nodes("px4_dds", {**given, "policy": "~/run"})
    assert (recorder.name, bridge.name, bridge.parameters) == ("recorder", "px4_dds", {})
    assert [file.name for file in policy.files] == ["vehicle.yaml", "mine.yaml"]
    expected = {"policy": str(Path.home() / "run"), "fence_radius": 80.0, "enabled": False}
    assert policy.parameters == expected


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["vehicle"], "--fence-radius METRES"),
        (["vehicle", "--fence-radius=nan"], "--fence-radius METRES"),
        (["vehicle", "--fence-radius=9", "--policy-params=absent.yaml"], "no file absent.yaml"),
        (["vehicle", "--fence-radius=9", "--bridge=mavros", "--connection=/dev/x"], "drop it"),
        (["call", "bridge/engage", "maybe"], "invalid choice"),
        (["call", "no such name", "true"], "bridge/engage"),
    ],
)
def test_bad_arguments_give_one_line(capsys, arguments, words):
    assert main(arguments) == 2
    [line] = capsys.readouterr().err.splitlines()
    assert words in line
