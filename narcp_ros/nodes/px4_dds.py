"""The bridge to PX4 through its uXRCE-DDS client."""

import math
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from narcp_ros.bridges import px4_dds
from narcp_ros.bridges.bridge import ROLES, Bridge, Role
from narcp_ros.bridges.firmware import PX4
from narcp_ros.bridges.telemetry import VehicleClock
from narcp_ros.core.state import Command
from narcp_ros.nodes import qos
from narcp_ros.nodes.bridge import BridgeNode, require_messages
from narcp_ros.nodes.runner import run_node
from narcp_ros.support.errors import NarcpError

INSTALL = "build and source the px4_msgs branch of your firmware, or use the mavlink node"


class Px4DdsNode(BridgeNode):
    def __init__(self) -> None:
        self._msg = msg = require_messages("px4_msgs.msg", INSTALL)
        super().__init__()
        own = self.prefix("fmu_namespace", "/fmu", "The pursuer's topics, up to in/ and out/")
        target = self.prefix("target_fmu_namespace", "/px4_1/fmu", "The same; empty: no target")
        if not own or own == target:
            raise NarcpError("Give fmu_namespace and target_fmu_namespace different names.")
        self._system_id = 0
        self._newest: dict[Role, Any] = {}
        self._vehicle_clocks = {role: VehicleClock() for role in ROLES}

        def listen(prefix: str, name: str, kind: Any, action: Callable[[Any], None]) -> None:
            topic = px4_dds.topic(prefix, f"out/{name}", kind)
            self.create_subscription(kind, topic, action, qos.SENSOR)

        def publisher(name: str, kind: Any) -> Any:
            return self.create_publisher(kind, px4_dds.topic(own, f"in/{name}", kind), qos.SENSOR)

        for role, prefix in zip(ROLES, filter(None, (own, target)), strict=False):
            keep, read = partial(self._newest.__setitem__, role), partial(self._on_position, role)
            listen(prefix, "vehicle_odometry", msg.VehicleOdometry, keep)
            listen(prefix, "vehicle_local_position", msg.VehicleLocalPosition, read)
        listen(own, "vehicle_status", msg.VehicleStatus, self._on_vehicle_status)
        if hasattr(msg, "VehicleLandDetected"):  # `narcp doctor` says so if it never comes
            listen(own, "vehicle_land_detected", msg.VehicleLandDetected, self._on_land_detected)
        if hasattr(msg, "BatteryStatus"):
            listen(own, "battery_status", msg.BatteryStatus, self._on_battery)
        self._keep_alive = publisher("offboard_control_mode", msg.OffboardControlMode)
        self._setpoints = publisher("trajectory_setpoint", msg.TrajectorySetpoint)
        self._commands = publisher("vehicle_command", msg.VehicleCommand)
        self.start(
            Bridge(self, self.frame, self.rules, self.publish, self.geodetic),
            has_target=bool(target),
        )

    def send_setpoint(self, command: Command, heading: float | None) -> None:
        self._keep_alive.publish(self._msg.OffboardControlMode(velocity=True))
        # In any other mode PX4 writes this topic itself, and cannot tell its messages from ours.
        if self.bridge.vehicle.mode == PX4.external_mode:
            fields = px4_dds.setpoint_fields(command, heading)
            self._setpoints.publish(self._msg.TrajectorySetpoint(**fields))

    def request_mode(self, mode: str) -> None:
        fields = px4_dds.mode_request_fields(mode, self._system_id)
        self._commands.publish(self._msg.VehicleCommand(**fields))

    def _on_vehicle_status(self, message: Any) -> None:
        self._system_id = message.system_id
        firmware = PX4 if message.vehicle_type == px4_dds.ROTARY_WING else None
        armed = message.arming_state == px4_dds.ARMED
        mode, failsafe = px4_dds.mode_of(message), getattr(message, "failsafe", False)
        self.bridge.report_mode(firmware, mode, armed, time.monotonic(), failsafe)

    def _on_battery(self, message: Any) -> None:
        self.bridge.report_battery(message.remaining if message.connected else -1, time.monotonic())

    def _on_land_detected(self, message: Any) -> None:
        self.bridge.report_landed(message.landed, time.monotonic())

    def _on_position(self, role: Role, message: Any) -> None:
        # Not every release exports its home, but all export where their estimator started.
        if role == "uav" and self.geodetic and (reference := px4_dds.reference_of(message)):
            self.frame.offer_home(reference)
        self.bridge.report_estimate(role, px4_dds.estimate_of(message))
        odometry, clock = self._newest.get(role), self._vehicle_clocks[role]
        reported = px4_dds.state_from(message, odometry, self.geodetic, clock, time.monotonic())
        self.bridge.report_state(role, reported)
        if role == "uav" and reported:
            ground = px4_dds.range_from(message, reported.time_s)
            if self.bridge.counts["ranges"] or math.isfinite(ground.range_m):  # else it has none
                self.bridge.report_range(ground)


def main(argv: Sequence[str] | None = None) -> int:
    return run_node(Px4DdsNode, argv)
