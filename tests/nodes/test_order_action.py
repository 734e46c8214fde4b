"""Typed progress, narcp/fly_order and stops, against the real node."""

import importlib
import time

import pytest
from diagnostic_msgs.msg import DiagnosticStatus, KeyValue
from geometry_msgs.msg import TwistStamped
from rclpy.action import ActionClient
from ros_support import wait_for
from std_msgs.msg import String
from test_orders_in_the_node import ALL, NODE, feed, flies

from narcp_ros import State
from narcp_ros.core.faults import Reason
from narcp_ros.guidance.progress import HeldBy, OrderState
from narcp_ros.nodes import qos

pytestmark = pytest.mark.messages


def generated(package, name):
    return getattr(importlib.import_module(f"narcp_ros.{package}"), name)


def done(future):
    wait_for(future.done, "the action")
    return future.result()


def test_the_enums_are_numbered_as_the_messages():
    progress, status = generated("msg", "Progress"), generated("msg", "Status")
    for message, prefix, enum in [
        (progress, "STATE", OrderState),
        (progress, "HELD_BY", HeldBy),
        (status, "REASON", Reason),
    ]:
        assert all(getattr(message, f"{prefix}_{each.name}") == each for each in enum)


def test_an_order_as_a_goal_ends_with_a_code(ros):
    fly_order = generated("action", "FlyOrder")
    codes, states, feedback = fly_order.Result, feed(ros), []
    progress = ros.listen(generated("msg", "Progress"), "narcp/progress")
    node = ros.start("policy", policy="classical", **NODE)
    client = ActionClient(ros.node, fly_order, "narcp/fly_order")
    assert client.wait_for_server(60)
    progress.next(lambda message: message.has_place and message.target == "red van")

    def goal(**order):
        feedback.clear()
        handle = done(client.send_goal_async(fly_order.Goal(**order), feedback.append))
        return handle, handle.get_result_async()

    def under_way(**order):
        sent = goal(**order)
        wait_for(lambda: any(each.feedback.progress.has_place for each in feedback), "feedback")
        return sent

    refused = done(goal(typed="face target=moon")[1]).result
    assert (refused.code, refused.reason) == (codes.REFUSED, "unknown_target")

    _, result = under_way(typed='{"verb": "move", "direction": "up", "distance_m": 1}')
    told = feedback[-1].feedback.progress
    assert (told.verb, told.place.z, told.distance_m) == ("move", 31, 1)
    states["uav"] = State((0, 0, 30.5))
    time.sleep(0.3)
    states["uav"] = State((0, 0, 30.9))
    assert done(result).result.code == codes.DONE and result.result().status == 4  # succeeded

    _, first = under_way(words="follow target=kite")
    handle, second = goal(typed="orbit target=kite")
    assert done(first).result.code == codes.REPLACED
    done(handle.cancel_goal_async())
    assert done(second).result.code == codes.CANCELLED
    progress.next(lambda message: message.verb == "stop")

    _, result = under_way(typed="move direction=left distance=9")
    taken = DiagnosticStatus(values=[KeyValue(key="phase", value="disabled")])
    ros.publisher(DiagnosticStatus, "bridge/status", qos.LATCHED).publish(taken)
    assert done(result).result.code == codes.DROPPED

    _, result = under_way(typed="follow target=kite")
    assert node.stop() == 0 and done(result).result.code == codes.SHUT_DOWN
    client.destroy()


def test_a_stop_in_other_words_holds_before_a_flood_and_before_the_reader_has_loaded(ros):
    feed(ros)
    commands, said = (
        ros.listen(TwistStamped, "uav/cmd_vel"),
        ros.listen(String, "narcp/readback", ALL),
    )
    progress = ros.listen(generated("msg", "Progress"), "narcp/progress")
    orders = ros.publisher(String, "narcp/order", ALL)
    ros.start("policy", policy="classical", **NODE)
    flies(commands, lambda command: command.velocity[0] > 1)
    wait_for(lambda: orders.get_subscription_count() == 2, "the node")
    for words in [*["nice weather"] * 50, "please stop now", *["nice weather today"] * 300]:
        orders.publish(String(data=words))
    wait_for(lambda: any(each.held_by == HeldBy.STOP_WORD for each in progress), "the hold")
    flies(commands, lambda command: max(map(abs, command.velocity)) < 0.01)
    wait_for(lambda: any(each.data == "Stopping." for each in said), "the read-back")
    assert progress.next().verb == "stop"
