"""`narcp vehicle` and `narcp call`: the rehearsal of docs/vehicle.md, without `ros2`."""

import json
import signal
import subprocess
from pathlib import Path

import pytest
from rcl_interfaces.srv import SetParameters
from rclpy.parameter import Parameter
from ros_support import wait_for
from std_srvs.srv import SetBool

from narcp_ros.bridges.rehearsal import free_port
from narcp_ros.cli.main import main
from narcp_ros.support.errors import NarcpError
from narcp_ros.tools.processes import NARCP
from narcp_ros.tools.vehicle.plan import vehicle_environment, vehicle_nodes


def call(*words):
    done = subprocess.run([*NARCP, "call", *words], capture_output=True, text=True)
    return done.returncode, done.stdout + done.stderr


def test_the_rehearsal_starts_disabled_engages_and_ends_on_ctrl_c(ros, tmp_path, capfd):
    port, patient = free_port(), tmp_path / "patient.yaml"  # for a loaded machine
    patient.write_text("/**: {ros__parameters: {command_timeout: 3, link_timeout: 5}}")
    options = [f"--connection=udpin:127.0.0.1:{port}", f"--bridge-params={patient}"]
    options += ["--fence-radius=100", "--policy=classical", "--targets=red van", "--waive=rates"]
    vehicle = ros.run([*NARCP, "vehicle", *options], cwd=tmp_path)
    wait_for(lambda: "The autopilot is silent" in vehicle.output, "the bridge's first word")
    status, text = call("bridge/engage", "true")
    assert status == 1 and text.startswith("Refused. The autopilot is silent")
    sim = ros.start("sim", sim="mavlink:ardupilot", mavlink_port=port, standoff=10)
    wait_for(lambda: "Not enabled yet" in vehicle.output, "a bridge that is ready")
    assert call("narcp/enable", "true")[0] == 0
    wait_for(lambda: call("/bridge/engage", "ON")[0] == 0, "the checks to pass")
    wait_for(lambda: "the episode starts" in sim.output, "the flight")

    no_fence = [Parameter("fence_radius", value=0.0).to_parameter_msg()]
    ros.call(SetParameters, "policy/set_parameters", parameters=no_fence)
    wait_for(lambda: "disabled: A check before flight fails" in vehicle.output, "the hold mode")
    assert "the filter has no fence" in call("bridge/enable", "true")[1]
    assert main(["doctor", "--policy=hold", "--json"]) == 1
    checks = json.loads(capfd.readouterr().out)["checks"]
    results = {each["name"]: each["result"] for each in checks}
    assert results["targets/red_van/odom"] == results["vehicle"] == results["GUID_TIMEOUT"] == "ok"
    assert results["fence_radius"] == "fail"
    assert vehicle.stop(signal.SIGINT) == 130
    assert "Stopped, with a zero command" in vehicle.output
    assert len(list(tmp_path.glob("runs/vehicle-*/metadata.yaml"))) == 1


def test_a_bridge_does_not_engage_behind_the_simulators_defaults(ros):
    port = free_port()
    ros.start("sim", sim="mavlink:px4", mavlink_port=port)
    ros.start("policy", policy="hold", state_timeout=5)
    link = {"connection": f"udpin:127.0.0.1:{port}", "command_timeout": 3, "link_timeout": 5}
    ros.start("mavlink", waive="rates", **link)
    wanted = "start the bridge with waive:=vehicle,confirm_orders,fence_radius."
    for service in ("bridge/engage", "bridge/enable"):

        def refuses(service=service):
            answer = ros.call(SetBool, service, data=True)
            assert not answer.success
            return answer.message.endswith(wanted) and "nominal vehicle" in answer.message

        wait_for(refuses, "the three settings alone to fail")


def test_the_plan_puts_the_users_file_last_and_keeps_the_policy_disabled(tmp_path):
    (own := tmp_path / "mine.yaml").touch()
    given = {"fence_radius": "80", "policy_params": str(own), "record": str(tmp_path / "bag")}
    recorder, policy, bridge = vehicle_nodes("px4_dds", {**given, "policy": "~/run"})
    assert (recorder.name, bridge.name, bridge.parameters) == ("recorder", "px4_dds", {})
    assert [file.name for file in policy.files] == ["vehicle.yaml", "mine.yaml"]
    expected = {"policy": str(Path.home() / "run"), "fence_radius": 80.0, "enabled": False}
    assert policy.parameters == expected


@pytest.mark.parametrize(
    ("given", "targets", "link"),
    [
        ({"targets": "cyclist, van"}, "cyclist,van", {"target_name": "cyclist"}),
        ({"targets": "van", "bridge_target": "cyclist"}, "cyclist,van", {"target_name": "cyclist"}),
        ({"targets": "van", "bridge_target": "none"}, "van", {"target_system_id": 0}),
    ],
)
def test_the_bridges_target_is_one_of_the_nodes(given, targets, link):
    policy, bridge = vehicle_nodes("mavlink", {"fence_radius": "9", "record": "False", **given})
    assert (policy.parameters["targets"], bridge.parameters) == (targets, link)


@pytest.mark.parametrize(("distro", "only"), [("humble", "1"), ("jazzy", None)])
def test_ros_is_kept_to_this_computer_unless_told(distro, only):
    base = {"ROS_DISTRO": distro, "ROS_DOMAIN_ID": "42", "ROS_STATIC_PEERS": "laptop"}
    base |= {"ROS_AUTOMATIC_DISCOVERY_RANGE": "SUBNET", "ROS_LOCALHOST_ONLY": "0"}
    kept = vehicle_environment({}, base)
    assert kept.pop("ROS_LOCALHOST_ONLY", None) == only
    assert sorted(kept.values()) == sorted([distro, "42", "LOCALHOST"])
    assert vehicle_environment({"network": "True"}, base) == base
    with pytest.raises(NarcpError, match="--network true"):
        vehicle_environment({}, {**base, "RMW_IMPLEMENTATION": "rmw_zenoh_cpp"})


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["vehicle"], "--fence-radius METRES"),
        (["vehicle", "--fence-radius=nan"], "--fence-radius METRES"),
        (["vehicle", "--fence-radius=9", "--policy-params=absent.yaml"], "no file absent.yaml"),
        (["vehicle", "--fence-radius=9", "--bridge=mavros", "--connection=/dev/x"], "drop it"),
        (["vehicle", "--fence-radius=9", "--waive=all"], "by its own name"),
        (["vehicle", "--fence-radius=9", "--network=perhaps"], "value of network"),
        (["vehicle", "--fence-radius=9", "--record=/dev/null/bag"], "Cannot record"),
        (["call", "bridge/engage", "maybe"], "invalid choice"),
        (["call", "no such name", "true"], "bridge/engage"),
    ],
)
def test_bad_arguments_give_one_line(capsys, arguments, words):
    assert main(arguments) == 2
    [line] = capsys.readouterr().err.splitlines()
    assert words in line
