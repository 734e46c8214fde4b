import importlib
import json
import subprocess
import time

import pytest
from geometry_msgs.msg import TwistStamped
from nav_msgs.msg import Odometry
from rclpy.qos import QoSProfile
from ros_support import wait_for
from std_msgs.msg import String
from visualization_msgs.msg import MarkerArray

from narcp_ros import Command, State
from narcp_ros.bridges.ros_messages import command_from_twist, odometry_from_state, stamp_at
from narcp_ros.nodes import qos
from narcp_ros.recordings import read_recording
from narcp_ros.tools.processes import NARCP

pytestmark = pytest.mark.messages
ALL = QoSProfile(depth=1000)
NODE = {"targets": ["red_van", "kite"], "state_timeout": 2, "decision_timeout": 2}


def feed(ros):
    """The van is to the east, where the nose points, and the kite to the north."""
    states = {
        "uav": State((0, 0, 30)),
        "targets/red_van": State((12, 0, 30)),
        "targets/kite": State((0, 12, 30)),
    }
    topics = {who: ros.publisher(Odometry, f"{who}/odom", qos.SENSOR) for who in states}

    def publish():
        for who, state in list(states.items()):
            topics[who].publish(odometry_from_state(state, stamp_at(time.time())))

    ros.repeat(publish, 20)
    return states


def flies(commands, condition):
    return commands.next(lambda twist: condition(command_from_twist(twist)))


def say(*words, text=None):
    return subprocess.run([*NARCP, "say", *words, "--wait", "60"], capture_output=True, input=text)


def test_orders_by_topic_are_flown_shown_and_recorded(ros, tmp_path, narcp):
    ros.publisher(String, "narcp/order", qos.LATCHED).publish(String(data="stop"))  # too old
    states, commands = feed(ros), ros.listen(TwistStamped, "uav/cmd_vel")
    said, markers = (
        ros.listen(String, "narcp/readback", ALL),
        ros.listen(MarkerArray, "narcp/markers"),
    )
    ready = ros.listen(importlib.import_module("std_msgs.msg").Bool, "narcp/recording", qos.LATCHED)
    recorder = ros.start("recorder", directory=str(tmp_path / "bag"))
    ros.start("markers")
    ros.start("policy", policy="classical", **NODE)
    flies(commands, lambda command: command.velocity[0] > 1)
    wait_for(lambda: ready, "the recorder")

    for profile, line in ((qos.SENSOR, "move direction=up"), (qos.RELIABLE, "follow target=kite")):
        orders, before = ros.publisher(String, "narcp/order", profile), len(said)
        wanted = 1 + (profile is qos.RELIABLE)
        wait_for(lambda o=orders, n=wanted: o.get_subscription_count() >= n, "the node")
        while len(said) == before:  # a best-effort message may be lost
            orders.publish(String(data=line))
            time.sleep(0.5 if profile is qos.SENSOR else 0.0)
            if profile is qos.RELIABLE:
                wait_for(lambda n=before: len(said) > n, "the read-back")
    flies(commands, lambda command: command.velocity[1] > 1 and command.yaw_rate > 0)
    shown = markers.next(lambda array: any("kite at" in m.text for m in array.markers))
    assert {"red van", "kite"} <= {marker.text for marker in shown.markers}

    del states["targets/kite"]
    said.next(lambda message: message.data.startswith("Lost the kite"))
    flies(commands, lambda command: command == Command())  # and not after the van
    texts = [message.data for message in said]
    assert sum(text.startswith("Following the kite") for text in texts) == 1
    assert not any(text.startswith("Stop") for text in texts)

    assert recorder.stop() == 0
    recording = read_recording(tmp_path / "bag")
    assert {"follow target=kite", texts[-2]} <= {row["text"] for row in recording.orders()}
    assert "/targets/red_van/odom" in recording.logs[0].found
    assert {len(episode.decisions.flyer.axes) for episode in recording.episodes} >= {4}
    assert narcp("replay", tmp_path / "bag", "--policy", "classical")["agreement"] == 1


def test_the_service_the_confirmation_and_narcp_say(ros):
    give_order = importlib.import_module("narcp_ros.srv").GiveOrder
    feed(ros)
    commands = ros.listen(TwistStamped, "uav/cmd_vel")
    ros.start("policy", policy="classical", confirm_orders=True, **NODE)
    flies(commands, lambda command: command.velocity[0] > 1)

    typed = '{"verb": "orbit", "target": "kite", "distance_m": 4}'
    checked = ros.call(give_order, "narcp/give_order", typed=typed, check_only=True)
    assert checked.accepted and json.loads(checked.typed)["distance_m"] == 4
    assert checked.readback == "Circling the kite at 4 m, anticlockwise."
    refused = ros.call(give_order, "narcp/give_order", typed="orbit target=kite distance=1")
    assert (refused.accepted, refused.reason) == (False, "limits")

    waiting = json.loads(say("move direction=back distance=9", "--json").stdout)
    assert waiting["awaits_confirmation"] and not waiting["flying"]
    assert command_from_twist(commands.next()).velocity[0] > 1
    assert say("--confirm").stdout.startswith(b"Confirmed: Moving")
    flies(commands, lambda command: command.velocity[0] < -1)

    console = say(text=b"face target=moon\n\xff\x00\nstop\n")
    assert console.returncode == 0 and b"Stopping" in console.stdout
    flies(commands, lambda command: max(map(abs, command.velocity)) < 0.1)
    failed = say("face target=moon")
    assert failed.returncode == 2 and b"red van, kite" in failed.stderr
