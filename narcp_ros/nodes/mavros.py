"""The bridge to a PX4 or ArduPilot vehicle that MAVROS already serves."""

import time
from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import Any

from nav_msgs.msg import Odometry
from sensor_msgs.msg import NavSatFix

from narcp_ros.bridges import mavros, ros_messages
from narcp_ros.bridges.bridge import ROLES, Bridge, Role
from narcp_ros.bridges.firmware import firmware_with_mode
from narcp_ros.core.state import Command
from narcp_ros.nodes import qos
from narcp_ros.nodes.bridge import BridgeNode, require_messages
from narcp_ros.nodes.runner import run_node
from narcp_ros.support.errors import NarcpError

INSTALL = (
    "install MAVROS (`apt install ros-jazzy-mavros`) and source ROS 2, or use the mavlink node"
)
RATE_CHECK_S = 3.0


class MavrosNode(BridgeNode):
    def __init__(self) -> None:
        self._msg = require_messages("mavros_msgs.msg", INSTALL)
        self._srv = require_messages("mavros_msgs.srv", INSTALL)
        super().__init__()
        own = self.prefix("mavros_namespace", "mavros", "The pursuer's MAVROS")
        target = self.prefix("target_mavros_namespace", "target/mavros", "Empty: no target")
        if not own or own == target:
            raise NarcpError("Give mavros_namespace and target_mavros_namespace different names.")
        self._rate_hz = self.params.number("telemetry_hz", 25.0, "Asked of both vehicles", 5, 100)
        self._newest: dict[Role, Odometry] = {}
        self._intervals: dict[Role, Any] = {}
        self._pending: list[tuple[Any, Any]] = []
        self._counted: Counter[str] = Counter()
        for role, prefix in zip(ROLES, filter(None, (own, target)), strict=False):
            on_odometry, on_fix = partial(self._on_odometry, role), partial(self._on_fix, role)
            self.create_subscription(
                Odometry, f"{prefix}/local_position/odom", on_odometry, qos.SENSOR
            )
            if self.geodetic:
                self.create_subscription(
                    NavSatFix, f"{prefix}/global_position/global", on_fix, qos.SENSOR
                )
            self._intervals[role] = self.create_client(
                self._srv.MessageInterval, f"{prefix}/set_message_interval"
            )
        self.create_subscription(self._msg.State, f"{own}/state", self._on_state, qos.LATCHED)
        self.create_subscription(
            self._msg.HomePosition, f"{own}/home_position/home", self._on_home, qos.LATCHED
        )
        self._setpoints = self.create_publisher(
            self._msg.PositionTarget, f"{own}/setpoint_raw/local", qos.SENSOR
        )
        self._set_mode = self.create_client(self._srv.SetMode, f"{own}/set_mode")
        self.start(Bridge(self, self.frame, self.rules, self.publish), has_target=bool(target))
        self.every(RATE_CHECK_S, self._ask_for_telemetry)

    def send_setpoint(self, command: Command, heading: float | None) -> None:
        message = self._msg.PositionTarget()
        message.header.stamp = ros_messages.stamp_at(self.now_s())
        mavros.fill_position_target(message, command, heading)
        self._setpoints.publish(message)

    def request_mode(self, mode: str) -> None:
        self._call(self._set_mode, self._srv.SetMode.Request(custom_mode=mode))

    def _on_state(self, message: Any) -> None:
        if message.connected:
            mode = message.mode
            self.bridge.report_mode(firmware_with_mode(mode), mode, message.armed, time.monotonic())

    def _on_home(self, message: Any) -> None:
        self.frame.offer_home(mavros.fix_of(message.geo))

    def _on_odometry(self, role: Role, message: Odometry) -> None:
        self._newest[role] = message
        if not self.geodetic:
            self._on_fix(role, None)

    def _on_fix(self, role: Role, fix: NavSatFix | None) -> None:
        sample = mavros.sample_from(self._newest.get(role), fix, self.now_s(), time.monotonic())
        self.bridge.report_sample(role, sample)

    def _ask_for_telemetry(self) -> None:
        for client, future in self._pending:  # rclpy would wait for ever on a MAVROS that died
            client.remove_pending_request(future)
        self._pending.clear()
        recent, self._counted = self.bridge.counts - self._counted, self.bridge.counts.copy()
        for role, client in self._intervals.items():
            if recent[f"{role}_states"] < 0.7 * self._rate_hz * RATE_CHECK_S:
                request = partial(self._srv.MessageInterval.Request, message_rate=self._rate_hz)
                for message_id in mavros.TELEMETRY_IDS:
                    self._call(client, request(message_id=message_id))

    def _call(self, client: Any, request: Any) -> None:
        """An answer means only "sent", so it is not read."""
        if client.service_is_ready():
            self._pending.append((client, client.call_async(request)))


def main(argv: Sequence[str] | None = None) -> int:
    return run_node(MavrosNode, argv)
