"""The policy node as a process, through its ROS interface."""

import importlib
import math
import signal
import subprocess
import sys
import time
from dataclasses import asdict, fields
from pathlib import Path

import numpy as np
import pytest
import yaml
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import PoseStamped, TwistStamped
from nav_msgs.msg import Odometry
from rcl_interfaces.srv import DescribeParameters, GetParameters, ListParameters, SetParameters
from rclpy.parameter import Parameter, parameter_value_to_python
from rclpy.qos import QoSProfile
from ros_support import wait_for
from sensor_msgs.msg import NavSatFix
from std_msgs.msg import Float64, String
from std_srvs.srv import SetBool

from narcp_ros import Command, State, load_pilot
from narcp_ros.bridges.ros_messages import command_from_twist, odometry_from_state, stamp_at
from narcp_ros.core.faults import Mode, Reason
from narcp_ros.core.state import States
from narcp_ros.core.vehicle_file import read_vehicle
from narcp_ros.nodes import qos
from narcp_ros.safety.limits import Limits
from narcp_ros.tools.processes import NARCP, node_command

ROOT = Path(__file__).parents[2]
OWN = State((0.0, 0.0, 30.0), (0.0, 0.5, 0.0), math.pi / 2)
TARGET = State((-1.0, 8.0, 31.0), (0.3, 0.0, 0.0))
ALL = QoSProfile(depth=1000)
PATIENT = {"state_timeout": 5, "decision_timeout": 5}  # a loaded machine is no fault


def feed(ros, prefix="", target=TARGET):
    states = {"uav": OWN, "target": target}
    topics = {who: ros.publisher(Odometry, f"{prefix}{who}/odom", qos.SENSOR) for who in states}

    def publish():
        for who, state in states.items():
            if state:
                topics[who].publish(odometry_from_state(state, stamp_at(time.time())))

    ros.repeat(publish, 25)


def moving(twist):
    return command_from_twist(twist) != Command()


def telemetry(ros, name):
    kind = getattr(importlib.import_module("narcp_ros.msg"), name)
    return ros.listen(kind, f"narcp/{name.lower()}", ALL)


def narcp_without(module):
    """The `narcp` command, where this module is not installed."""
    hide = f"import sys; sys.modules[{module!r}] = None"
    return [sys.executable, "-c", f"{hide}; from narcp_ros.cli.main import main; sys.exit(main())"]


def start_breakable(ros, folder, **parameters):
    arguments = node_command("policy", {"policy": "oracle", **parameters})[len(NARCP) :]
    return ros.run([sys.executable, ROOT / "benchmarks/breakable_narcp.py", folder, *arguments])


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_it_flies_in_a_namespace_and_a_signal_ends_it_with_zero(ros, number):
    commands = ros.listen(TwistStamped, "two/uav/cmd_vel", ALL)
    headings = ros.listen(Float64, "two/uav/cmd_heading", ALL)
    feed(ros, "two/")
    node = ros.start("policy", "two", policy="classical", rate_hz=20, standoff=5, **PATIENT)
    twist = commands.next(lambda twist: twist.twist.linear.y > 2)  # north, where the nose points
    assert twist.header.frame_id == "map" and twist.twist.angular.z > 0
    assert headings.next().data == pytest.approx(OWN.yaw + twist.twist.angular.z / 20, abs=0.01)
    node.process.send_signal(number)  # twice, as under ros2 launch
    assert node.stop(number) == 0
    wait_for(lambda: not moving(commands[-1]), "the last command")
    assert "Traceback" not in node.output


@pytest.mark.messages
def test_decisions_replay_exactly_as_the_standoff_and_colour_change(ros):
    ros.publisher(Float64, "narcp/standoff", qos.LATCHED).publish(Float64(data=6.0))
    decisions, latencies = telemetry(ros, "Decision"), telemetry(ros, "Latency")
    standoff = ros.publisher(Float64, "narcp/standoff")
    node = ros.start("policy", policy="fast", rate_hz=20, **PATIENT)
    feed(ros)
    decisions.next(timeout_s=240)  # a first start compiles the engine
    wait_for(standoff.get_subscription_count)
    ros.publisher(String, "narcp/colour", qos.LATCHED).publish(String(data="teal"))
    decisions.next(lambda decision: (decision.standoff_m, decision.colour) == (6.0, "teal"))
    for metres in (6.01, 6.02):
        standoff.publish(Float64(data=metres))
        decisions.next(lambda decision, metres=metres: decision.standoff_m == metres)
    for wrong in (math.nan, -1.0, 0.0, math.inf):
        standoff.publish(Float64(data=wrong))
    wait_for(lambda: "Ignoring nan on narcp/standoff" in node.output, "the warning")
    assert decisions.next().standoff_m == 6.02

    recorded = [decision for decision in decisions if decision.colour == "teal"]
    assert set(np.diff([decision.sequence for decision in recorded])) == {1}
    pilot = load_pilot("fast", engine=recorded[0].engine)
    assert recorded[0].reset and any(decision.standoff_rate_mps for decision in recorded)
    for decision in recorded:
        if decision.reset:
            pilot.reset(decision.colour)
        both = States.from_array(np.array([decision.own, decision.target]))
        command = pilot.decide(both.one(0), both.one(1), decision.standoff_m, decision.dt_s)
        assert [*command.velocity, command.yaw_rate] == list(decision.command)
        assert pilot.decision.indices == tuple(decision.indices)
        assert pilot.decision.prompts == tuple(decision.prompts) != ()
        assert np.ravel(pilot.decision.probabilities) == pytest.approx(decision.probabilities)
        assert np.ravel(pilot.candidates).tolist() == decision.candidates
    latency = latencies.next(lambda latency: latency.fresh and latency.decided)
    assert 0 < latency.model_ms < latency.total_ms < latency.state_age_ms
    assert 0 < latency.fresh_decisions < latency.periods and latency.deadline_ms == 50


@pytest.mark.messages
def test_it_starts_disabled_if_told_and_reports_overrides(ros):
    statuses, commands = telemetry(ros, "Status"), ros.listen(TwistStamped, "uav/cmd_vel", ALL)
    feed(ros)
    ros.start("policy", policy="classical", enabled=False, ceiling=30.05, **PATIENT)
    assert statuses.next().mode == Mode.DISABLED and not moving(commands.next())
    assert ros.call(SetBool, "narcp/enable", data=True).success
    status = statuses.next(lambda status: status.mode == Mode.POLICY)
    assert status.reason == Reason.CEILING and Reason.CEILING in status.overrides
    assert commands.next(moving).twist.linear.z <= 0
    ros.call(SetBool, "narcp/enable", data=False)
    commands.next(lambda twist: not moving(twist))


@pytest.mark.messages
def test_a_slow_model_gets_fresh_states_and_a_hung_one_yields_to_the_fallback(ros, tmp_path):
    statuses, latencies = telemetry(ros, "Status"), telemetry(ros, "Latency")
    decisions, commands = telemetry(ros, "Decision"), ros.listen(TwistStamped, "uav/cmd_vel", ALL)
    feed(ros)
    (tmp_path / "slow").touch()
    node = start_breakable(ros, tmp_path, fallback="classical", state_timeout=5, decision_timeout=1)
    latencies.next(lambda latency: latency.missed_deadlines > 3 and latency.fresh_decisions > 3)
    # Still true of later decisions, so states do not queue up behind the model.
    latencies.next(lambda latency: latency.total_ms > 150 and 0 < latency.state_age_ms < 400)
    (tmp_path / "hang").touch()
    statuses.next(lambda s: (s.mode, s.reason) == (Mode.FALLBACK, Reason.MODEL_OVERRUN))
    assert decisions.next().policy == "classical" and moving(commands.next())
    assert node.stop() == 0
    wait_for(lambda: statuses[-1].mode == Mode.STOPPED and not moving(commands[-1]), "the end")


@pytest.mark.parametrize("source", ["pose", "fix"])
def test_a_target_known_by_position_is_pursued_without_the_generated_messages(ros, source):
    commands = ros.listen(TwistStamped, "uav/cmd_vel", ALL)
    reports = ros.listen(DiagnosticArray, "/diagnostics", ALL)
    feed(ros, target=None)
    if source == "pose":
        message = PoseStamped()
        message.header.frame_id = "map"
        message.pose.position.y, message.pose.position.z = 11.0, 30.0
    else:
        message = NavSatFix(latitude=1e-4, altitude=30.0)
        ros.publisher(NavSatFix, "narcp/origin", qos.LATCHED).publish(NavSatFix())
    topic = ros.publisher(type(message), f"target/{source}", qos.SENSOR)

    def publish():
        message.header.stamp = stamp_at(time.time())
        topic.publish(message)

    ros.repeat(publish, 5)
    arguments = node_command("policy", {"policy": "classical", **PATIENT})[len(NARCP) :]
    node = ros.run([*narcp_without("narcp_ros.msg"), *arguments])
    commands.next(lambda twist: twist.twist.linear.y == pytest.approx(2.5))
    rows = {row.name: row for row in reports.next().status}
    assert list(rows) == [f"/policy: {row}" for row in ("control", "states", "latency", "vehicle")]
    assert rows["/policy: states"].values[0].value == f"target/{source}"
    assert node.output.count("telemetry is off") == 1


def test_parameters_are_described_checked_and_as_the_shipped_file_says(ros):
    shipped = yaml.safe_load((ROOT / "config/policy.yaml").read_text())["/**"]["ros__parameters"]
    node = ros.start("policy", policy="hold", standof=3)
    listed = ros.call(ListParameters, "policy/list_parameters").result.names
    names = [
        name for name in listed if name not in ("use_sim_time", "start_type_description_service")
    ]
    values = ros.call(GetParameters, "policy/get_parameters", names=names).values
    assert dict(zip(names, map(parameter_value_to_python, values), strict=True)) == {
        **asdict(Limits()),
        **shipped,
        "policy": "hold",
    }
    described = ros.call(DescribeParameters, "policy/describe_parameters", names=names).descriptors
    assert all(descriptor.description for descriptor in described)
    assert {limit.name for limit in fields(Limits)} <= set(names)
    manual = (ROOT / "docs/ros.md").read_text() + (ROOT / "docs/safety.md").read_text()
    assert [name for name in names if f"`{name}`" not in manual] == []

    changes = [("standoff", 8), ("standoff", -1.0), ("standoff", math.nan), ("floor", 130.0)]
    parameters = [Parameter(name, value=value).to_parameter_msg() for name, value in changes]
    results = ros.call(SetParameters, "policy/set_parameters", parameters=parameters).results
    assert [result.successful for result in results] == [True, False, False, False]
    assert "did you mean standoff?" in node.output


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("policy --ros-args -p standoff:=-1", "standoff is -1; set it to a number"),
        ("policy --ros-args -p rate_hz:=fast", "rate_hz is 'fast'"),
        ("policy --ros-args -p floor:=130", "ceiling"),
        ("policy --ros-args -p policy:=/no/such/bundle", "/no/such/bundle"),
        ("policy stray", "stray"),
        ("pilot", "Unknown node 'pilot'"),
    ],
)
def test_bad_input_gives_one_line_and_status_2(arguments, words):
    run = subprocess.run([*NARCP, "node", *arguments.split()], capture_output=True, text=True)
    ours = [line for line in run.stderr.splitlines() if "[rcl]" not in line]
    assert run.returncode == 2 and len(ours) == 1 and words in ours[0], run.stderr


def test_without_rclpy_it_says_how_to_get_it():
    command = [*narcp_without("rclpy"), "node", "policy"]
    run = subprocess.run(command, capture_output=True, text=True)
    assert run.returncode == 2 and "[ros]" in run.stderr and run.stderr.count("\n") == 1


def test_the_enums_are_those_of_the_status_message():
    lines = (ROOT / "msg/Status.msg").read_text().splitlines()
    constants = dict(line.split()[1].split("=") for line in lines if "=" in line.split("#")[0])
    assert constants == {
        f"{kind.__name__.upper()}_{member.name}": str(member.value)
        for kind in (Mode, Reason)
        for member in kind
    }


def test_it_shows_and_saves_the_vehicle_that_it_learns(ros, tmp_path):
    reports, path = ros.listen(DiagnosticArray, "/diagnostics", ALL), tmp_path / "mine.yaml"
    node = ros.start("policy", policy="classical", save_vehicle=str(path), **PATIENT)
    ros.start("sim", vehicle="heavy", scenario="reverse")
    learned = reports.next(lambda report: "Learned" in report.status[-1].message, timeout_s=90)
    assert learned.status[-1].values[0].key == "velocity_lag_s"
    assert node.stop() == 0 and f"Wrote {path}" in node.output
    assert read_vehicle(path).velocity_lag_s == pytest.approx(0.9, rel=0.3)
    again = ros.start("policy", policy="classical", save_vehicle=str(path))
    assert again.process.wait(60) == 2 and "already exists" in again.output
