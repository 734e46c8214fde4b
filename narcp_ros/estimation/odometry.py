"""Odometry's numbers as a State. Works on rclpy's messages and on those read from a bag."""

from typing import Any

from narcp_ros.core.faults import Fault, Reason
from narcp_ros.core.rotation import Triple, normalised, rotate, yaw_of, yaw_rate_of
from narcp_ros.core.state import State
from narcp_ros.support.errors import NarcpError

TWIST_FRAMES = ("body", "world")
MAX_MAGNITUDE = 1e9  # m or m/s: more than any map's coordinates, so only garbage exceeds it


class InvalidState(NarcpError):
    """A message that holds no usable state."""

    def __init__(self, reason: Reason, detail: str) -> None:
        super().__init__(detail)
        self.fault = Fault(reason, detail)


def finite_xyz(vector: Any, name: str) -> Triple:
    """The x, y and z fields of a message, or InvalidState."""
    x, y, z = vector.x, vector.y, vector.z
    if not abs(x) + abs(y) + abs(z) < MAX_MAGNITUDE:
        raise InvalidState(
            Reason.STATE_NOT_FINITE, f"its {name} is not finite; check the estimator"
        )
    return x, y, z


def stamp_seconds(stamp: Any) -> float:
    """A builtin_interfaces/Time in seconds."""
    return float(stamp.sec + stamp.nanosec * 1e-9)


def state_from_odometry(message: Any, twist_frame: str = "body") -> State:
    """Read a nav_msgs/Odometry, whose twist is in the body frame unless `twist_frame` is world.

    Raises:
        InvalidState: A number is not finite, or the orientation is no rotation.
    """
    pose, twist = message.pose.pose, message.twist.twist
    position = finite_xyz(pose.position, "position")
    velocity = finite_xyz(twist.linear, "velocity")
    rates = finite_xyz(twist.angular, "angular velocity")
    q = pose.orientation
    attitude = normalised((q.x, q.y, q.z, q.w))
    if attitude is None:
        raise InvalidState(
            Reason.BAD_QUATERNION, "its orientation is not a unit quaternion; level is w = 1"
        )
    if twist_frame == "body":
        velocity, rates = rotate(attitude, velocity), rotate(attitude, rates)
    return State(position, velocity, yaw_of(attitude), yaw_rate_of(attitude, rates))
