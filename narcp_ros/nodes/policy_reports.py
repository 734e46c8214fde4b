"""What a bridge hears from the policy node, besides its commands."""

import json
import time
from contextlib import suppress
from typing import Any

from rclpy.node import Node
from std_msgs.msg import String

from narcp_ros.bridges.landing import Landing, OrderReport
from narcp_ros.bridges.ros_messages import generated_messages
from narcp_ros.bridges.vehicle_report import Cause
from narcp_ros.core.faults import Mode, Reason
from narcp_ros.guidance.progress import HeldBy, OrderState
from narcp_ros.nodes import qos


class PolicyReports:
    def __init__(self, node: Node, landing: Landing) -> None:
        self._landing = landing
        self._mode, self._reason, self._held_by = -1, -1, -1  # nothing heard
        node.create_subscription(String, "narcp/progress_json", self._on_json, qos.SENSOR)
        if messages := generated_messages():
            node.create_subscription(messages.Status, "narcp/status", self._on_status, qos.SENSOR)
            node.create_subscription(
                messages.Progress, "narcp/progress", self._on_typed, qos.SENSOR
            )

    @property
    def is_piloted(self) -> bool:
        return self._mode in (Mode.POLICY, Mode.FALLBACK)

    @property
    def stands_by(self) -> bool:
        """It hovers for a fault that leaves it able to get out of a target's way."""
        no_model = self._reason in (Reason.MODEL_OVERRUN, Reason.MODEL_FAILED)
        return self._mode == Mode.HOVER and (no_model or self._held_by == HeldBy.LOST_TARGET)

    def _on_status(self, message: Any) -> None:
        self._mode, self._reason = message.mode, message.reason
        if message.mode in (Mode.DISABLED, Mode.STOPPED):
            self._landing.object_to(Cause.LANDING_UNWATCHED)

    def _on_typed(self, message: Any) -> None:
        self._hear(message.order_id, message.state, message.held_by)

    def _on_json(self, message: String) -> None:
        with suppress(ValueError, KeyError, TypeError):  # then it counts as silence
            fields = json.loads(message.data)
            self._hear(fields["order_id"], fields["state"], fields["held_by"])

    def _hear(self, order_id: int, state: int, held_by: int) -> None:
        self._held_by = held_by
        stopped = held_by == HeldBy.STOP_WORD  # which acts before the words have been read
        report = OrderReport(
            order_id,
            over_spot=state == OrderState.LANDING and not stopped,
            done=state == OrderState.DONE and not stopped,
            blocked=held_by == HeldBy.SEPARATION,
        )
        self._landing.hear(report, time.monotonic())
