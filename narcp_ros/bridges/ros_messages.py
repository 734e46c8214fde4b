"""States, commands and clouds as standard ROS messages, and back."""

import array
import importlib
from collections.abc import Sequence
from types import ModuleType

import numpy as np
from builtin_interfaces.msg import Time
from geometry_msgs.msg import Point, TwistStamped
from nav_msgs.msg import Odometry
from sensor_msgs.msg import PointCloud2, PointField
from std_msgs.msg import Header

from narcp_ros.core.rotation import Quaternion, from_yaw, inverse, rotate
from narcp_ros.core.state import Command, Floats, State, Vector
from narcp_ros.estimation.odometry import InvalidState, stamp_seconds, state_from_odometry

__all__ = [
    "InvalidState",
    "cloud_message",
    "command_from_twist",
    "float_bytes",
    "generated_messages",
    "generated_services",
    "odometry_from_state",
    "point_message",
    "stamp_at",
    "stamp_seconds",
    "state_from_odometry",
    "twist_from_command",
]


def generated_messages() -> ModuleType | None:
    """narcp_ros.msg, or None where colcon has not built it."""
    return _generated("msg", "SeenTracks")  # the newest, so that a stale build counts as none


def generated_services() -> ModuleType | None:
    return _generated("srv", "GiveOrder")


def generated_actions() -> ModuleType | None:
    return _generated("action", "FlyOrder")


def _generated(package: str, name: str) -> ModuleType | None:
    try:
        module = importlib.import_module(f"narcp_ros.{package}")
        getattr(module, name).__class__.__import_type_support__()
    except Exception:  # a half-built package fails with rosidl's own kinds of error
        return None
    return module


def stamp_at(seconds: float) -> Time:
    sec, nanosec = divmod(round(seconds * 1e9), 1_000_000_000)
    return Time(sec=sec, nanosec=nanosec)


def odometry_from_state(
    state: State,
    stamp: Time,
    frame_id: str = "map",
    child_frame_id: str = "base_link",
    attitude: Quaternion | None = None,
) -> Odometry:
    """Odometry with its twist in the body frame. The body is level unless `attitude` is given."""
    attitude = attitude or from_yaw(state.yaw)
    to_body = inverse(attitude)
    message = Odometry(child_frame_id=child_frame_id)
    message.header.stamp, message.header.frame_id = stamp, frame_id
    pose, twist = message.pose.pose, message.twist.twist
    q = pose.orientation
    q.x, q.y, q.z, q.w = map(float, attitude)
    for field, values in (
        (pose.position, state.position),
        (twist.linear, rotate(to_body, state.velocity)),
        (twist.angular, rotate(to_body, (0.0, 0.0, state.yaw_rate))),
    ):
        field.x, field.y, field.z = map(float, values)
    return message


def twist_from_command(command: Command, stamp: Time, frame_id: str = "map") -> TwistStamped:
    message = TwistStamped()
    message.header.stamp, message.header.frame_id = stamp, frame_id
    linear = message.twist.linear
    linear.x, linear.y, linear.z = map(float, command.velocity)
    message.twist.angular.z = float(command.yaw_rate)
    return message


def command_from_twist(message: TwistStamped) -> Command:
    """The numbers as they came: the caller decides what to do about NaN."""
    linear = message.twist.linear
    return Command((linear.x, linear.y, linear.z), message.twist.angular.z)


def float_bytes(values: Floats) -> "array.array[int]":
    """As rclpy takes them without looking at each."""
    return array.array("B", np.asarray(values, "<f4").tobytes())


def point_message(position: Vector) -> Point:
    x, y, z = map(float, position)
    return Point(x=x, y=y, z=z)


def cloud_message(header: Header, rows: Floats, names: Sequence[str] = "xyz") -> PointCloud2:
    fields = [
        PointField(name=name, offset=4 * index, datatype=PointField.FLOAT32, count=1)
        for index, name in enumerate(names)
    ]
    cloud = PointCloud2(header=header, height=1, width=len(rows), fields=fields, is_dense=True)
    cloud.point_step, cloud.row_step, cloud.data = 4 * len(names), 4 * rows.size, float_bytes(rows)
    return cloud
