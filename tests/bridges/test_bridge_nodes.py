"""The three bridge nodes as real processes, over real DDS."""

import importlib.util
import json
import math
import os
import shutil
import signal
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from geometry_msgs.msg import TwistStamped
from nav_msgs.msg import Odometry
from ros_support import wait_for
from sensor_msgs.msg import NavSatFix, Range
from std_msgs.msg import Float64, Header, String
from std_srvs.srv import SetBool

from narcp_ros.bridges import ros_messages
from narcp_ros.bridges.rehearsal import FIELD, free_port
from narcp_ros.core.rotation import tilt_of
from narcp_ros.core.state import Command, State
from narcp_ros.guidance.progress import HeldBy, OrderState, Progress
from narcp_ros.nodes import qos
from narcp_ros.nodes.autopilot_links import StandInLink
from narcp_ros.nodes.control.progress_topic import ProgressTopic
from narcp_ros.tools.processes import config_file

HERE = Path(__file__).parent
COMMAND = Command((1.0, 2.0, 0.5), 0.25)
PATIENT = {"command_timeout": 3, "link_timeout": 5, "resume_timeout": 60}  # for a loaded machine
NO_POLICY_NODE = "vehicle,confirm_orders,fence_radius,rates,clocks"  # and again a loaded machine
UNREAD_OVER_DDS = "take_over,loss_action,loss_timeout,autopilot_fence"


@pytest.fixture(scope="session")
def interfaces(pytestconfig):
    """Search paths with mavros_msgs and px4_msgs: those installed, or ours under their names."""
    if all(map(importlib.util.find_spec, ("mavros_msgs", "px4_msgs"))):
        return {}
    folder = pytestconfig.cache.mkdir("autopilot_test_msgs")
    prefixes = os.pathsep.join(filter(None, [os.environ.get("AMENT_PREFIX_PATH"), sys.prefix]))
    environment = {**os.environ, "AMENT_PREFIX_PATH": prefixes, "CMAKE_PREFIX_PATH": prefixes}
    options = f"-DCMAKE_INSTALL_PREFIX={folder}", f"-DPython3_EXECUTABLE={sys.executable}"
    build = ["--build", folder / "build", "--target", "install", "--parallel", "2"]
    for arguments in (["-S", HERE / "interfaces", "-B", folder / "build", *options], build):
        done = subprocess.run(
            [shutil.which("cmake"), *arguments], env=environment, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr
    python = next(folder.glob("**/*-packages/autopilot_test_msgs")).parent
    for package, kind in (("mavros_msgs", "msg"), ("mavros_msgs", "srv"), ("px4_msgs", "msg")):
        (python / package).mkdir(exist_ok=True)
        (python / package / f"{kind}.py").write_text(f"from autopilot_test_msgs.{kind} import *\n")
    return {"PYTHONPATH": python, "LD_LIBRARY_PATH": folder / "lib"}


class Operator:
    """Starts a bridge from its shipped file, and plays the policy and the person at the keys."""

    def __init__(self, ros, name, command_frame="", **parameters):
        self._ros = ros
        parameters["waive"] = f"{NO_POLICY_NODE},{UNREAD_OVER_DDS if name == 'px4_dds' else ''}"
        self.child = ros.start(name, files=[config_file(f"{name}.yaml")], **PATIENT, **parameters)
        self.statuses = ros.listen(DiagnosticStatus, "bridge/status", qos.LATCHED)
        commands = ros.publisher(TwistStamped, "uav/cmd_vel")
        self.command, stamp = COMMAND, ros_messages.stamp_at(0)
        self.policy = ros.repeat(
            lambda: commands.publish(
                ros_messages.twist_from_command(self.command, stamp, command_frame)
            ),
            10,
        )

    def wait(self, **wanted):
        def reached():
            assert self.child.process.poll() in (None, 0)
            values = {pair.key: pair.value for s in self.statuses[-1:] for pair in s.values}
            return wanted.items() <= values.items()

        wait_for(reached, f"the status {wanted}")

    def fly(self):
        wait_for(lambda: self.engage().success, "the checks to pass")
        self.wait(phase="flying")

    def engage(self, on=True):
        return self._ros.call(SetBool, "bridge/engage", data=on)


def land(ros, operator, cause, land_mode):
    """A landing that is stopped, and one that reaches the ground."""
    typed = land_mode == "LAND" and ros_messages.generated_messages()
    topic, progress = ProgressTopic(ros.node, typed or None, 0.1), [Progress()]
    reports = ros.repeat(lambda: topic.publish(Header(), progress[-1]), 10)
    for order_id in (1, 3):
        operator.fly()
        progress.append(Progress(order_id=order_id, state=OrderState.LANDING))
        operator.wait(phase="landing", landing="autopilot", mode=land_mode, on_ground="false")
        if order_id == 1:
            progress.append(replace(progress[-1], held_by=HeldBy.STOP_WORD))
            operator.wait(phase="disabled", reason="landing_stopped", landing="none")
    cause("ground", phase="disabled", reason="landed", landing="down", on_ground="true")
    assert "on the ground" in operator.engage().message
    reports.cancel()


def suffer(ros, operator, name, faults):
    """Each fault that this bridge can see, from a flight to a refusal to fly."""

    def cause(fault, **status):
        faults.publish(String(data=fault))
        operator.wait(**status)

    cause("", uav_estimator="ok", target_estimator="ok")
    operator.fly()
    cause("target_gps", phase="flying", target_estimator="invalid")
    counts = [{p.key: p.value for p in operator.statuses.next().values} for _ in range(2)]
    assert counts[0]["target_states"] == counts[1]["target_states"]
    cause("own_gps", phase="interrupted", reason="bad_estimate")
    assert "does not trust its position" in operator.engage().message
    cause("", phase="flying")
    if name == "mavros":
        row = ros.listen(DiagnosticArray, "/diagnostics").next().status[1]
        assert row.message.startswith("Height 30.0 m; the target is 78.9 m east")
        cause("uplink", phase="interrupted", reason="no_uplink")
        cause("", phase="flying")
        cause("goal", phase="disabled", reason="sent_elsewhere")
    cause("")
    land(ros, operator, cause, "LAND" if name == "mavros" else "AUTO.LAND")
    cause("failsafe", phase="disabled", obstacle="failsafe")
    assert not operator.engage().success


def fly_with_fake(ros, monkeypatch, interfaces, name, **parameters):
    """Check both states, engage, and hand back. Returns what the autopilot was sent until then."""
    for variable, path in interfaces.items():
        monkeypatch.setenv(variable, str(path), prepend=os.pathsep)
    autopilot = ros.run([sys.executable, HERE / "fake_autopilot.py", name], "autopilot")

    def sent():
        return [json.loads(line) for line in autopilot.output.split("\n")[:-1] if line[:1] == "{"]

    faults = ros.publisher(String, "fault", qos.LATCHED)
    faults.publish(String(data="stock"))
    operator = Operator(ros, name, **parameters)
    for role, position in (("uav", (0, 0, 30)), ("target", (78.851, 0, 32))):
        state = ros_messages.state_from_odometry(ros.listen(Odometry, f"{role}/odom").next())
        np.testing.assert_allclose(state.position, position, atol=0.01)
        np.testing.assert_allclose(state.velocity, (2, 0, 0), atol=1e-5)
        assert state.yaw_rate == pytest.approx(0.2, abs=1e-5)
        assert state.yaw == pytest.approx(math.pi / 2, abs=0.11)
    q = ros.listen(Odometry, "uav/odom").next().pose.pose.orientation
    assert tilt_of((q.x, q.y, q.z, q.w)) == pytest.approx((0, math.pi / 6), abs=1e-5)
    ground = ros.listen(Range, "uav/range").next()
    slant = {"map": 1, "base_link": math.cos(math.pi / 6)}[ground.header.frame_id]
    assert ground.range * slant == pytest.approx(12)
    if name == "mavros":  # whose vehicle is as it came, and which never asks the time
        operator.wait(obstacle="check_failed", failed_checks="uplink, loss_timeout")
        for service in ("bridge/enable", "bridge/engage"):
            answer = ros.call(SetBool, service, data=True)
            assert not answer.success and "Set GUID_TIMEOUT to 1." in answer.message
    faults.publish(String())
    operator.wait(phase="disabled", obstacle="none")
    assert sent() == []
    operator.fly()
    wait_for(lambda: sum(m["kind"] == "setpoint" and any(m["velocity"]) for m in sent()) > 2)
    operator.engage(False)
    operator.wait(phase="disabled", reason="requested")
    messages = sent()
    suffer(ros, operator, name, faults)
    assert operator.child.stop(signal.SIGINT) == 0
    moving = [m for m in messages if m["kind"] == "setpoint" and any(m["velocity"])]
    return messages, moving[-1], [m for m in messages if m["kind"] == "mode"]


def test_mavros(ros, monkeypatch, interfaces):
    headings = ros.publisher(Float64, "uav/cmd_heading")
    ros.repeat(lambda: headings.publish(Float64(data=1.5)), 20)
    messages, last, modes = fly_with_fake(
        ros, monkeypatch, interfaces, "mavros", yaw_control="heading", heading_lead=0
    )
    assert list(dict.fromkeys(m["custom_mode"] for m in modes)) == ["GUIDED", "BRAKE"]
    assert (last["velocity"], last["coordinate_frame"]) == ([1, 2, 0.5], 1), "MAVROS takes ENU"
    assert {(m["type_mask"], m["yaw"]) for m in messages if "yaw" in m} == {(2503, 1.5), (1479, 0)}


def test_px4_dds(ros, monkeypatch, interfaces):
    messages, last, modes = fly_with_fake(ros, monkeypatch, interfaces, "px4_dds")
    fields = ("command", "param1", "param2", "param3", "target_system", "from_external")
    requests = list(dict.fromkeys(tuple(m[field] for field in fields) for m in modes))
    assert requests == [(176, 1, 6, 0, 5, True), (176, 1, 4, 3, 5, True)]
    before = messages[: messages.index(modes[0])]
    assert {(m["kind"], m["velocity"], m["position"]) for m in before} == {
        ("keep_alive", True, False)
    }
    assert (last["velocity"], last["yawspeed"]) == ([2, 1, -0.5], -0.25)
    assert np.isnan([*last["position"], *last["acceleration"], last["yaw"]]).all()


def test_mavlink_flies_stops_without_commands_recovers_and_brakes_on_exit(ros):
    port, flown = free_port(), []
    link = StandInLink(ros.node, "ardupilot", port)
    own, target = State((0, 0, 30)), State((5, 0, 30))
    exchanges = ros.repeat(lambda: flown.append(link.exchange(own, target)), 25)
    operator = Operator(
        ros, "mavlink", connection=f"udpin:127.0.0.1:{port}", publish_fix=True, geoid_height=47
    )
    fix = ros.listen(NavSatFix, "uav/fix").next()
    assert (fix.latitude, fix.altitude) == pytest.approx((FIELD[0], FIELD[2] + 30 + 47))
    wait_for(lambda: link.engage() or link.flying, "the bridge to engage")
    wait_for(lambda: flown[-1] == COMMAND, "the command")
    passed = ros.listen(TwistStamped, "bridge/cmd_vel").next()
    assert ros_messages.command_from_twist(passed) == COMMAND
    operator.policy.cancel()
    operator.wait(phase="interrupted", reason="no_commands")
    assert operator.statuses[-1].level == DiagnosticStatus.ERROR
    wait_for(lambda: flown[-1] == Command(), "a hover")
    assert "policy node" in operator.engage().message
    operator.policy.reset()
    wait_for(lambda: flown[-1] == COMMAND, "recovery")
    assert ros.call(SetBool, "stand_in/mode_switch", data=False).success
    operator.wait(phase="disabled", reason="mode_changed")
    wait_for(lambda: ros.call(SetBool, "bridge/enable", data=True).success, "the checks to pass")
    operator.wait(phase="waiting", mode="LOITER")
    assert ros.call(SetBool, "stand_in/mode_switch", data=True).success
    wait_for(lambda: flown[-1] == COMMAND, "the pilot's switch to act")
    assert operator.child.stop(signal.SIGINT) == 0
    operator.wait(phase="disabled", reason="shutdown")
    wait_for(lambda: flown[-1] == Command(), "a hover")
    exchanges.cancel()
    link.close()


@pytest.mark.messages
def test_a_hovering_node_keeps_the_vehicle_while_there_is_a_target_to_keep_clear_of(ros):
    from narcp_ros.msg import Status

    connection, flown = f"udpin:127.0.0.1:{(port := free_port())}", []
    link = StandInLink(ros.node, "ardupilot", port)
    exchanges = ros.repeat(
        lambda: flown.append(link.exchange(State((0, 0, 30)), State((5, 0, 30)))), 25
    )
    statuses = ros.publisher(Status, "narcp/status")
    hovering = Status(mode=Status.MODE_HOVER, reason=Status.REASON_MODEL_FAILED)
    ros.repeat(lambda: statuses.publish(hovering), 10)
    operator = Operator(ros, "mavlink", connection=connection, hover_timeout=0.5)
    operator.fly()
    operator.command, start = Command(), len(flown)
    wait_for(lambda: len(flown) > start + 40, "three times hover_timeout")
    operator.command = COMMAND
    wait_for(lambda: flown[-1] == COMMAND, "the step out of the way")
    operator.command = Command()
    link.stand_in.target.set_gps(False)
    link.stand_in.target.behaviour = replace(link.stand_in.behaviour, dead_reckoning_s=0)
    operator.wait(phase="disabled", reason="long_hover", mode="BRAKE")
    exchanges.cancel()
    link.close()


def test_commands_match_a_frame_named_with_a_slash(ros):
    connection = f"udpin:127.0.0.1:{(port := free_port())}"
    link = StandInLink(ros.node, "ardupilot", port)
    exchanges = ros.repeat(lambda: link.exchange(State((0, 0, 30)), State((5, 0, 30))), 25)
    operator = Operator(ros, "mavlink", "map", connection=connection, frame_id="/map")
    operator.wait(obstacle="none", bad_commands="0")
    exchanges.cancel()
    link.close()


@pytest.mark.parametrize(
    ("parameters", "words"),
    [
        ({"connection": "COM3"}, "udpin:HOST:PORT"),
        ({"signing_key_file": "/"}, "64 hex digits"),
        ({"publish_fix": True}, "Without geoid_height"),
        ({"waive": "all"}, "by its own name"),
        ({"target_name": "a/b"}, "letters, digits and underscores"),
        ({"target_system_id": 1}, "system id 1"),
        ({"positions": "local", "publish_fix": True}, "needs origin"),
    ],
)
def test_bad_parameters_give_one_line(ros, parameters, words):
    child = ros.start("mavlink", **parameters)
    assert child.process.wait(60) == 2
    assert words in child.output and len(child.output.splitlines()) == 1
