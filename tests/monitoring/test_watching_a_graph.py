"""`narcp doctor`, `narcp monitor` and the markers node, beside real nodes."""

import json
import math
import signal
import time

import pytest
from nav_msgs.msg import Odometry, Path
from ros_support import wait_for
from std_msgs.msg import String
from visualization_msgs.msg import MarkerArray

from narcp_ros import State
from narcp_ros.bridges.ros_messages import odometry_from_state, stamp_at
from narcp_ros.cli.main import main
from narcp_ros.nodes import qos
from narcp_ros.tools.processes import NARCP


def narcp(capfd, *words):
    status = main([*words, "--json"])
    return status, json.loads(capfd.readouterr().out)


@pytest.mark.messages
def test_a_running_flight_is_checked_shown_and_drawn(ros, capfd):
    sim = ros.start("sim", "two", standoff=6.0, scenario="complex")
    ros.start("policy", "two", policy="oracle")
    ros.start("markers", "two")
    screen = ros.run([*NARCP, "monitor", "--namespace", "two"], "monitor")

    status, shown = narcp(capfd, "monitor", "--namespace", "two", "--wait", "60")
    assert status == 0 and shown["diagnostics"]["policy: control"]["values"]["policy"] == "oracle"
    wait_for(lambda: "6.00 m" in screen.output and "bearing" in screen.output, "the live view")
    assert screen.stop(signal.SIGINT) == 0

    # A loaded machine may stall a node, which is not what this test is about.
    options = ["--namespace", "/two", "--policy", "oracle", "--state-timeout", "5"]
    _, report = narcp(capfd, "doctor", *options)
    results = {check["name"]: check["result"] for check in report["checks"]}
    for name in (
        "ROS 2",
        "uav/odom",
        "target/odom clock",
        "frames",
        "QoS",
        "uav/cmd_vel",
        "policy",
    ):
        assert results[name] == "ok", report

    inbox = ros.listen(MarkerArray, "/two/narcp/markers")
    markers = {each.ns: each for each in inbox.next(lambda m: len(m.markers) == 5).markers}
    assert markers["standoff"].scale.x == 12 and markers["uav"].header.frame_id == "map"
    ends = [(point.x, point.y, point.z) for point in markers["sight"].points]
    assert math.dist(*ends) == pytest.approx(6, abs=2)
    assert ros.listen(Path, "/two/target/path").next(lambda path: len(path.poses) > 2)
    colours = ros.listen(String, "/two/narcp/colour", qos.LATCHED)
    assert wait_for(lambda: colours, "the latched colour")[0].data != "red"
    assert sim.stop(signal.SIGINT) == 0


def test_doctor_finds_what_is_wrong_with_real_topics(ros, capfd):
    own = ros.publisher(Odometry, "uav/odom", qos.SENSOR)
    target = ros.publisher(Odometry, "target/odom")
    ros.listen(Odometry, "uav/odom", qos.RELIABLE)  # deaf to a best-effort publisher

    def publish():
        own.publish(odometry_from_state(State((0, 0, 5)), stamp_at(time.time()), "odom"))
        target.publish(odometry_from_state(State((5, 0, 5)), stamp_at(time.time()), "map"))

    ros.repeat(publish, 50)
    status, report = narcp(capfd, "doctor", "--policy", "nowhere")
    failed = {check["name"]: check for check in report["checks"] if check["result"] == "fail"}
    assert status == 1 and not report["passed"]
    assert set(failed) >= {"frames", "QoS", "uav/cmd_vel", "policy"}
    assert failed["frames"]["fix"] == "Publish both in one ENU frame."
    assert failed["QoS"]["detail"] == "/test cannot hear /test on uav/odom"


def test_remapped_topics_are_found_by_the_nodes_word_or_the_users(ros, capfd):
    remap = {"uav/odom": "/ekf/odom", "target/odom": "/van/odom", "uav/cmd_vel": "/drive"}
    ros.start("sim", remap=remap)
    options = ["--policy", "hold", "--state-timeout", "5", "--json"]

    def found(*more):
        main(["doctor", *options, *more])
        checks = json.loads(capfd.readouterr().out)["checks"]
        return {check["name"] for check in checks if check["result"] == "ok"} & set(remap)

    rules = [word for old, new in remap.items() for word in ("-r", f"{old}:={new}")]
    assert found("--ros-args", *rules) == {"uav/odom", "target/odom"}
    ros.start("policy", remap={**remap, "__node": "pilot"}, policy="hold")
    status, shown = narcp(capfd, "monitor", "--wait", "60")
    assert status == 0 and "pilot: control" in shown["diagnostics"]
    assert found() == set(remap)


def test_doctor_test_flies_a_simulator(capfd):
    status, report = narcp(capfd, "doctor", "--sim", "builtin")
    assert status == 0 and {"hover", "frames"} < {check["name"] for check in report["checks"]}


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("monitor --once --wait 0.2", "No policy node was heard"),
        ("monitor --namespace 2nd", "no ROS namespace"),
        ("monitor --ros-args -r nonsense", "write -r OLD:=NEW"),
        ("doctor --sim gazebo", "Unknown simulator"),
    ],
)
def test_bad_input_is_one_line(ros, capfd, command, cause):
    assert main(command.split()) == 2
    (line,) = capfd.readouterr().err.splitlines()
    assert cause in line
