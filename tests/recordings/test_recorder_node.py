"""The recorder as a real process."""

import signal
import time

import pytest
from ros_support import wait_for
from rosbags.highlevel import AnyReader

from narcp_ros import NarcpError, load_pilot
from narcp_ros.recordings import read_recording
from narcp_ros.tools.replay import replay
from narcp_ros.tools.report.page import report_page


def so_far(folder, what):
    try:
        return read_recording(folder, quiet=True).summary()[what]
    except NarcpError:
        return 0


@pytest.mark.messages
def test_a_flight_is_recorded_and_replays(ros, tmp_path):
    bag = tmp_path / "bag"
    ros.start("sim", namespace="one", standoff=7.0)
    recorder = ros.start("recorder", namespace="one", directory=str(bag))
    ros.start("policy", namespace="one", policy="oracle", rate_hz=20)
    wait_for(lambda: time.sleep(0.3) or so_far(bag, "decisions") >= 30, "30 decisions on disk")
    assert recorder.stop(signal.SIGINT) == 0

    recording = read_recording(bag, timing=True)
    assert not recording.logs[0].warnings
    assert {"commands", "stand-off", "latency", "overrides"} <= set(recording.logs[0].used)
    assert replay(recording, load_pilot("oracle"))["agreement"] == 1
    assert '"latencyPercentiles":[' in report_page(recording)
    with AnyReader([bag]) as other_reader:
        assert other_reader.topics["/one/narcp/decision"].msgcount >= 30

    before = (bag / "flight_0.mcap").read_bytes()
    second = ros.start("recorder", directory=str(bag))
    assert second.process.wait(60) == 2 and "already exists" in second.output
    assert (bag / "flight_0.mcap").read_bytes() == before


def test_an_origin_published_before_the_start_is_recorded(ros, tmp_path):
    from sensor_msgs.msg import NavSatFix

    from narcp_ros.nodes import qos

    ros.publisher(NavSatFix, "narcp/origin", qos.LATCHED).publish(NavSatFix(latitude=47.0))
    ros.start("recorder", directory=str(tmp_path / "bag"))
    metadata = tmp_path / "bag" / "metadata.yaml"
    wait_for(lambda: metadata.exists() and "/narcp/origin" in metadata.read_text(), "the origin")


def test_a_setting_that_is_not_latched_is_recorded_without_a_warning(ros, tmp_path):
    from std_msgs.msg import Float64

    from narcp_ros.nodes import qos

    publisher = ros.publisher(Float64, "narcp/standoff", qos.RELIABLE)
    recorder = ros.start("recorder", directory=str(tmp_path / "bag"))
    metadata = tmp_path / "bag" / "metadata.yaml"

    def recorded():
        publisher.publish(Float64(data=7.0))
        return metadata.exists() and "/narcp/standoff" in metadata.read_text()

    wait_for(recorded, "the stand-off")
    assert recorder.stop(signal.SIGINT) == 0 and "incompatible" not in recorder.output


def test_named_targets_are_recorded(ros, tmp_path):
    from nav_msgs.msg import Odometry

    publisher = ros.publisher(Odometry, "targets/red_drone/odom")
    ros.repeat(lambda: publisher.publish(Odometry()), 10)
    ros.start("recorder", directory=str(tmp_path / "bag"), targets=["red drone", "van"])
    metadata = tmp_path / "bag" / "metadata.yaml"
    wait_for(lambda: metadata.exists() and "/targets/red_drone/odom" in metadata.read_text())


def test_a_killed_recorder_leaves_a_readable_bag(ros, tmp_path):
    bag = tmp_path / "bag"
    ros.start("sim")
    recorder = ros.start("recorder", directory=str(bag))
    ros.start("policy", policy="classical")
    wait_for(lambda: time.sleep(0.3) or so_far(bag, "commands") >= 10, "10 commands on disk")
    flushed = so_far(bag, "commands")
    assert recorder.stop(signal.SIGKILL) == -signal.SIGKILL

    summary = read_recording(bag).summary()
    assert summary["commands"] >= flushed and "cut" in summary["logs"][0]["warnings"][0]
    assert "/uav/cmd_vel" in (bag / "metadata.yaml").read_text()
