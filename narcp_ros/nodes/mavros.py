"""The bridge to a PX4 or ArduPilot vehicle that MAVROS already serves."""

import time
from collections.abc import Sequence
from typing import Any

from sensor_msgs.msg import BatteryState, Range

from narcp_ros.bridges import mavros, ros_messages
from narcp_ros.bridges.bridge import ROLES, Bridge
from narcp_ros.bridges.goals import GOAL_MESSAGE, GoalWatch
from narcp_ros.bridges.health import is_landed
from narcp_ros.core.state import Command
from narcp_ros.nodes import qos
from narcp_ros.nodes.bridge import BridgeNode, require_messages
from narcp_ros.nodes.mavros_vehicle import CHORES_S, MavrosVehicle
from narcp_ros.nodes.runner import run_node
from narcp_ros.support.errors import NarcpError

INSTALL = (
    "install MAVROS (`apt install ros-jazzy-mavros`) and source ROS 2, or use the mavlink node"
)


class MavrosNode(BridgeNode):
    ABOVE_SEA_LEVEL = False

    def __init__(self) -> None:
        self._msg = require_messages("mavros_msgs.msg", INSTALL)
        self._srv = require_messages("mavros_msgs.srv", INSTALL)
        super().__init__()
        own = self.prefix("mavros_namespace", "mavros", "The pursuer's MAVROS")
        target = self.prefix("target_mavros_namespace", "target/mavros", "Empty: no target")
        if not own or own == target:
            raise NarcpError("Give mavros_namespace and target_mavros_namespace different names.")
        self._rate_hz = self.params.number("telemetry_hz", 25.0, "Asked of both vehicles", 5, 100)
        self._vehicles = [
            MavrosVehicle(self, role, prefix, self._msg, self._srv)
            for role, prefix in zip(ROLES, filter(None, (own, target)), strict=False)
        ]
        self._own = self._vehicles[0]
        self._own.listen("TimesyncStatus", f"{own}/timesync_status", self._on_timesync)
        self._own.listen("ExtendedState", f"{own}/extended_state", self._on_extended_state)
        self._own.listen("GlobalPositionTarget", f"{own}/setpoint_raw/target_global", self._on_goal)
        self.create_subscription(
            self._msg.HomePosition, f"{own}/home_position/home", self._on_home, qos.LATCHED
        )
        self.create_subscription(BatteryState, f"{own}/battery", self._on_battery, qos.SENSOR)
        about = "The topic of the rangefinder that points down; empty: as MAVROS comes"
        given = self.prefix("range_topic", "", about)
        for topic in [given] if given else [f"{own}/{name}" for name in mavros.RANGE_TOPICS]:
            self.create_subscription(Range, topic, self._on_range, qos.SENSOR)
        self._setpoints = self.create_publisher(
            self._msg.PositionTarget, f"{own}/setpoint_raw/local", qos.SENSOR
        )
        self._set_mode = self.create_client(self._srv.SetMode, f"{own}/set_mode")
        bridge = Bridge(self, self.frame, self.rules, self.publish, self.geodetic)
        self._goals = GoalWatch(bridge.engagement, bridge.vehicle, self._rate_hz)
        self.start(bridge, bool(target), self._rate_hz)
        self.every(CHORES_S, self._do_chores)

    def poll(self, now_s: float) -> None:
        if (rate_hz := self._goals.rate_to_ask(now_s)) is not None:
            self._own.ask_for(GOAL_MESSAGE, rate_hz)

    def send_setpoint(self, command: Command, heading: float | None) -> None:
        message = self._msg.PositionTarget()
        message.header.stamp = ros_messages.stamp_at(self.now_s())
        mavros.fill_position_target(message, command, heading)
        self._setpoints.publish(message)

    def request_mode(self, mode: str) -> None:
        """Its answer means only "sent", so it is not read."""
        self._own.call(self._set_mode, self._srv.SetMode.Request(custom_mode=mode))

    def _on_home(self, message: Any) -> None:
        self.frame.offer_home(mavros.fix_of(message.geo))

    def _on_timesync(self, _message: Any) -> None:
        self.bridge.report_answer(time.monotonic())

    def _on_extended_state(self, message: Any) -> None:
        self.bridge.report_landed(is_landed(message.landed_state), time.monotonic())

    def _on_battery(self, message: BatteryState) -> None:
        self.bridge.report_battery(message.percentage, time.monotonic())

    def _on_range(self, message: Range) -> None:
        self._own.ranges += 1
        self.bridge.report_range(mavros.range_from(message, self.now_s(), time.monotonic()))

    def _on_goal(self, _message: Any) -> None:
        self.bridge.report_goal(time.monotonic())

    def _do_chores(self) -> None:
        for vehicle in self._vehicles:
            vehicle.do_chores(self._rate_hz)


def main(argv: Sequence[str] | None = None) -> int:
    return run_node(MavrosNode, argv)
