"""The policy node as a process: its limits, its log, and states that are wrong."""

import time

import pytest
from nav_msgs.msg import Odometry
from rcl_interfaces.srv import SetParameters
from rclpy.parameter import Parameter
from ros_support import wait_for
from std_srvs.srv import SetBool

from narcp_ros import State
from narcp_ros.bridges.ros_messages import odometry_from_state, stamp_at
from narcp_ros.nodes import qos


def test_limits_are_logged_and_changed_and_the_last_line_is_the_state(ros, tmp_path):
    two_drones = tmp_path / "mine.yaml"
    two_drones.write_text(
        "{two/policy: {ros__parameters: {floor: 3.0}}, policy: {ros__parameters: {floor: 2.0}}}"
    )
    topics = ("uav/odom", "targets/red_van/odom", "targets/red_van/odom")
    publishers = [ros.publisher(Odometry, topic, qos.SENSOR) for topic in topics]
    places = [(0, 0, 30), (5, 0, 30), None]

    def publish():
        for publisher, place in zip(publishers, places, strict=True):
            if place:
                publisher.publish(odometry_from_state(State(place), stamp_at(time.time())))

    def says(words):
        wait_for(lambda: words in node.output.strip().rpartition("\n")[2], f"the line {words!r}")

    ros.repeat(publish, 25)
    patient = {"state_timeout": 5, "decision_timeout": 5}
    node = ros.start(
        "policy", files=[two_drones], policy="hold", vehicle="px4", targets="red_van", **patient
    )
    says("Flying")
    assert "for the vehicle px4: no fence" in node.output and "vehicle_jerk 20" in node.output
    assert "floor 2," in node.output

    changes = [("fence_center", [1, 2]), ("fence_radius", 40), ("ceiling", 0.0), ("ceiling", 20)]
    parameters = [Parameter(name, value=value).to_parameter_msg() for name, value in changes]
    results = ros.call(SetParameters, "policy/set_parameters", parameters=parameters).results
    assert [result.successful for result in results] == [True, True, False, True]
    assert "above the floor" in results[2].reason
    says("overrides the pilot: ceiling")
    assert "now: fence_radius 40 around [1, 2]" in node.output

    places[1] = (300, 0, 30)
    says("targets/red_van/odom: its position leapt by 295")
    ros.call(SetBool, "narcp/enable", data=True)
    says("overrides the pilot: ceiling")
    places[2] = (300.45, 0, 30)  # too near for a leap
    says("two publishers")


@pytest.mark.parametrize("section", ["pilot", "/**/pilot", "/two/policy"])
def test_limits_under_another_nodes_name_end_the_node(ros, tmp_path, section):
    (misnamed := tmp_path / "mine.yaml").write_text(
        f"{section}: {{ros__parameters: {{floor: 9.0}}}}\n" * 2  # ROS takes a key twice
    )
    node = ros.start("policy", files=[misnamed], policy="hold", floor=5.0)
    assert node.process.wait(60) == 2
    [line] = node.output.splitlines()
    assert "floor under /" in line and line.endswith("put the limits under /** or /policy.")


def test_a_misspelt_limit_ends_the_node(ros):
    node = ros.start("policy", policy="hold", min_seperation=5.0)
    wait_for(lambda: "write min_separation" in node.output, "the refusal")
    assert "Flying" not in node.output and "Limits" not in node.output
