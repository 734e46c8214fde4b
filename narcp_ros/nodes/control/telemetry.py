"""The Status, Latency, Decision and TaskDecision messages."""

from dataclasses import dataclass
from types import ModuleType
from typing import Any

from rclpy.node import Node
from std_msgs.msg import Header

from narcp_ros.bridges.ros_messages import stamp_at, stamp_seconds
from narcp_ros.control.deciding import Answer
from narcp_ros.control.period import Period
from narcp_ros.nodes import qos
from narcp_ros.policy.decision_messages import TOPICS

SEQUENCES = ("numbers", "probabilities", "indices", "action_values")
STAGES = ("observe", "text", "tokens", "model", "decode")


@dataclass
class Counts:
    """The fields of these names in Latency.msg."""

    periods: int = 0
    missed_periods: int = 0
    missed_deadlines: int = 0
    fresh_decisions: int = 0

    def add(self, period: Period, missed_periods: int) -> None:
        self.periods += 1 + missed_periods
        self.missed_periods += missed_periods
        self.missed_deadlines += period.missed_deadline
        self.fresh_decisions += period.fresh


class Telemetry:
    def __init__(self, node: Node, messages: ModuleType, period_s: float, seed: int) -> None:
        self._messages, self._period_s, self._seed = messages, period_s, seed
        self._status = node.create_publisher(messages.Status, "narcp/status", qos.LATCHED)
        self._latency = node.create_publisher(messages.Latency, "narcp/latency", qos.RELIABLE)
        self._decisions: dict[str, Any] = {
            kind: node.create_publisher(getattr(messages, kind), topic, qos.RELIABLE)
            for kind, topic in TOPICS.items()
        }
        self._sequence = 0

    def publish(self, header: Header, period: Period, counts: Counts) -> None:
        """`header` is that of the period's command."""
        self._status.publish(
            self._messages.Status(
                header=header,
                mode=int(period.mode),
                reason=int(period.reason),
                overrides=[int(reason) for reason in period.overrides],
                detail=period.fault.detail if period.fault else "",
            )
        )
        self._publish_latency(header, period, counts)
        # These messages cost as much as the decision itself, and none is kept for a late reader.
        heard = any(each.get_subscription_count() for each in self._decisions.values())
        for answer in period.answers:
            if heard:
                self._publish_decision(answer, flown=answer is period.flown)
            self._sequence += 1

    def _publish_latency(self, header: Header, period: Period, counts: Counts) -> None:
        message = self._messages.Latency(
            header=header,
            fresh=period.fresh,
            filter_ms=period.filter_ms,
            deadline_ms=1e3 * self._period_s,
            **vars(counts),
        )
        if (answer := period.timed) and answer.decided:
            message.decided, message.total_ms = True, answer.total_ms
            for stage in STAGES:
                setattr(
                    message, f"{stage}_ms", float(answer.decided.decision.stage_ms.get(stage, 0.0))
                )
        if period.flown:
            request, sent_s = period.flown.request, stamp_seconds(header.stamp)
            scene = request.scene
            track = scene.target(request.progress.target)
            message.state_age_ms = 1e3 * (sent_s - (scene.own_stamp_s or scene.time_s))
            message.target_age_ms = 1e3 * (sent_s - ((track and track.stamp_s) or scene.time_s))
        self._latency.publish(message)

    def _publish_decision(self, answer: Answer, flown: bool) -> None:
        scene = answer.request.scene
        assert answer.decided  # the node flies one drone
        messages = answer.decided.messages(
            header=Header(stamp=stamp_at(scene.time_s), frame_id=scene.frame),
            sequence=self._sequence,
            reset=answer.was_reset,
            flown=flown,
            seed=self._seed,
        )
        for kind, fields in messages.items():
            if publisher := self._decisions.get(kind):
                # rosidl checks the types of a sequence's items, which numpy's would fail.
                lists = {k: fields[k].tolist() for k in SEQUENCES if k in fields}
                publisher.publish(publisher.msg_type(**(fields | lists)))
