"""The Status, Latency, Decision and TaskDecision messages."""

from dataclasses import dataclass
from types import ModuleType
from typing import Any

from rclpy.node import Node
from std_msgs.msg import Header

from narcp_ros.bridges.ros_messages import stamp_at, stamp_seconds
from narcp_ros.control.controller import Outcome
from narcp_ros.control.deciding import Answer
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

    def add(self, outcome: Outcome, missed_periods: int) -> None:
        self.periods += 1 + missed_periods
        self.missed_periods += missed_periods
        self.missed_deadlines += outcome.missed_deadline
        self.fresh_decisions += outcome.fresh


class Telemetry:
    def __init__(self, node: Node, messages: ModuleType, period_s: float, seed: int) -> None:
        self._messages, self._period_s, self._seed = messages, period_s, seed
        self._status = node.create_publisher(messages.Status, "narcp/status", qos.LATCHED)
        self._latency = node.create_publisher(messages.Latency, "narcp/latency", qos.RELIABLE)
        self._decisions: dict[str, Any] = {
            kind: node.create_publisher(getattr(messages, kind), topic, qos.RELIABLE)
            for kind, topic in TOPICS.items()
            if hasattr(messages, kind)  # a workspace that was built before an upgrade lacks one
        }
        self._sequence = 0

    def publish(self, header: Header, outcome: Outcome, counts: Counts) -> None:
        """`header` is that of the period's command."""
        self._status.publish(
            self._messages.Status(
                header=header,
                mode=int(outcome.mode),
                reason=int(outcome.reason),
                overrides=[int(reason) for reason in outcome.overrides],
                detail=outcome.fault.detail if outcome.fault else "",
            )
        )
        self._publish_latency(header, outcome, counts)
        for answer in outcome.answers:
            self._publish_decision(answer, flown=answer is outcome.flown)

    def _publish_latency(self, header: Header, outcome: Outcome, counts: Counts) -> None:
        message = self._messages.Latency(
            header=header,
            fresh=outcome.fresh,
            filter_ms=outcome.filter_ms,
            deadline_ms=1e3 * self._period_s,
            **vars(counts),
        )
        if answer := outcome.timed:
            message.decided, message.total_ms = True, answer.total_ms
            for stage in STAGES:
                setattr(
                    message, f"{stage}_ms", float(answer.decided.decision.stage_ms.get(stage, 0.0))
                )
        if outcome.flown:
            situation, sent_s = outcome.flown.request.situation, stamp_seconds(header.stamp)
            message.state_age_ms = 1e3 * (sent_s - situation.own_stamp_s)
            message.target_age_ms = 1e3 * (sent_s - situation.target_stamp_s)
        self._latency.publish(message)

    def _publish_decision(self, answer: Answer, flown: bool) -> None:
        situation = answer.request.situation
        messages = answer.decided.messages(
            header=Header(stamp=stamp_at(situation.time_s), frame_id=situation.frame),
            sequence=self._sequence,
            reset=answer.was_reset,
            flown=flown,
            seed=self._seed,
        )
        self._sequence += 1
        for kind, fields in messages.items():
            if publisher := self._decisions.get(kind):
                # rosidl checks the types of a sequence's items, which numpy's would fail.
                lists = {k: fields[k].tolist() for k in SEQUENCES if k in fields}
                publisher.publish(publisher.msg_type(**(fields | lists)))
