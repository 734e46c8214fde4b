"""Range sensors in the policy node: between processes, and the timing by itself."""

import sys
import time

import numpy as np
import pytest
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import TwistStamped
from nav_msgs.msg import Odometry
from ros_support import wait_for
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import Header

from narcp_ros import Command, State
from narcp_ros.bridges.ros_messages import (
    cloud_message,
    command_from_twist,
    odometry_from_state,
    stamp_at,
)
from narcp_ros.control.sensor_timing import SensorTiming
from narcp_ros.estimation.mapping.decoding import cloud_points
from narcp_ros.nodes import qos
from narcp_ros.tools.processes import NARCP, node_command

PATIENT = {"state_timeout": 5, "decision_timeout": 5, "obstacle_timeout": 2}
WALL = np.mgrid[8:9, -2:2:0.1, -2:2:0.1].reshape(3, -1).T  # 8 m along the lidar's axis


def test_it_flies_only_while_its_sensor_is_sound(ros):
    commands = ros.listen(TwistStamped, "uav/cmd_vel")
    reports, maps = (
        ros.listen(DiagnosticArray, "/diagnostics"),
        ros.listen(PointCloud2, "narcp/map"),
    )
    states = {"uav": State((0, 0, 30)), "target": State((15, 0, 30))}
    topics = {who: ros.publisher(Odometry, f"{who}/odom", qos.SENSOR) for who in states}
    clouds, sending = ros.publisher(PointCloud2, "obstacles/points", qos.SENSOR), [None]

    def publish():
        stamp = stamp_at(time.time())
        for who, state in states.items():
            topics[who].publish(odometry_from_state(state, stamp))
        if (changes := sending[-1]) is not None:
            cloud = cloud_message(Header(stamp=stamp, frame_id="lidar"), WALL)
            for name, value in changes.items():
                setattr(cloud, name, value)
            cloud.header.stamp = stamp
            clouds.publish(cloud)

    def expect(changes, words, flies):
        sending.append(changes)
        reports.next(lambda r: any(words in s.message and "obstacles" in s.name for s in r.status))
        commands.next(lambda twist: (command_from_twist(twist) != Command()) == flies)

    ros.repeat(publish, 10)
    sensor = {"obstacle_sensors": ["points"], "obstacle_mounts": ["lidar 0 0 0.2 0 0 1.5708"]}
    node = ros.start("policy", policy="classical", obstacle_view=[360, 120], **sensor, **PATIENT)
    expect(None, "has sent nothing new yet", flies=False)
    expect({}, "fresh", flies=True)
    mapped = cloud_points(maps.next(lambda cloud: cloud.width > 50))
    np.testing.assert_allclose(mapped.mean(axis=0), (0, 8, 30.2), atol=0.25)
    expect({"header": Header(frame_id="mast")}, "'mast' is neither", flies=False)
    expect({"width": 2_000_000}, "thin it", flies=False)
    expect({}, "fresh", flies=True)
    expect(None, "for over 2 s", flies=False)

    def is_heard(reliability):
        readers = ros.node.get_subscriptions_info_by_topic("/obstacles/points")
        return [reader.qos_profile.reliability for reader in readers] == [reliability]

    assert is_heard(qos.SENSOR.reliability)
    ros.node.destroy_publisher(clouds)
    clouds = ros.publisher(PointCloud2, "obstacles/points", qos.RELIABLE)
    wait_for(lambda: is_heard(qos.RELIABLE.reliability), "a reliable subscription")
    expect({}, "fresh", flies=True)
    assert node.stop() == 0 and "Traceback" not in node.output


@pytest.mark.parametrize(
    ("parameter", "cause"),
    [({"obstacle_sensors": "lidar"}, "points"), ({"obstacle_sensor": "scan"}, "obstacle_sensors")],
)
def test_a_wrong_sensor_ends_the_node_with_one_line(ros, parameter, cause):
    node = ros.start("policy", policy="classical", **parameter)
    wait_for(lambda: not node.running)
    assert node.process.returncode == 2 and cause in node.output
    assert len(node.output.strip().splitlines()) == 1


def test_the_recorder_drops_clouds_before_they_fill_the_disk(ros, tmp_path):
    clouds = ros.publisher(PointCloud2, "obstacles/points")
    ros.repeat(lambda: clouds.publish(cloud_message(Header(), WALL)), 10)
    script = "import sys, narcp_ros.nodes.recorder as r; r.SPARE_GB = 1e9; sys.exit(r.main())"
    arguments = node_command("recorder", {"directory": str(tmp_path / "bag")})[len(NARCP) + 2 :]
    node = ros.run([sys.executable, "-c", script, *arguments])
    wait_for(lambda: "clouds are no longer recorded" in node.output, "the warning")
    wait_for(lambda: not clouds.get_subscription_count(), "the subscription to end")
    assert node.stop() == 0


@pytest.mark.parametrize(("sensor_s", "follows"), [(0.1, True), (0.1005, True), (1 / 15, False)])
def test_periods_slide_behind_a_sensor_of_their_own_rate(sensor_s, follows):
    timing, began_s, mapped_s = SensorTiming(0.1), 0.0, 0.037
    for _ in range(100):
        while mapped_s < began_s + 0.025:
            timing.note_mapped("points", mapped_s + 1e9, mapped_s)
            mapped_s += sensor_s
        slide_s = timing.slide_s(began_s)
        assert abs(slide_s) <= 0.004
        began_s += 0.1 + slide_s
    assert began_s == pytest.approx(mapped_s if follows else 10.0, abs=0.003)
