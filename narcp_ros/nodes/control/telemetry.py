"""The Status, Latency and Decision messages."""

from dataclasses import dataclass
from types import ModuleType

import numpy as np
from rclpy.node import Node
from std_msgs.msg import Header

from narcp_ros.bridges.ros_messages import stamp_at, stamp_seconds
from narcp_ros.control.controller import Outcome
from narcp_ros.control.deciding import Answer
from narcp_ros.core.state import States
from narcp_ros.nodes import qos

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
        self._decision = node.create_publisher(messages.Decision, "narcp/decision", qos.RELIABLE)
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
                setattr(message, f"{stage}_ms", float(answer.decision.stage_ms.get(stage, 0.0)))
        if outcome.flown:
            situation, sent_s = outcome.flown.request.situation, stamp_seconds(header.stamp)
            message.state_age_ms = 1e3 * (sent_s - situation.own_stamp_s)
            message.target_age_ms = 1e3 * (sent_s - situation.target_stamp_s)
        self._latency.publish(message)

    def _publish_decision(self, answer: Answer, flown: bool) -> None:
        pilot, decision, situation = answer.pilot, answer.decision, answer.request.situation
        own, target = States.of(situation.own, situation.target or situation.own).to_array()
        bearing_rad, elevation_rad, gap_m = decision.errors
        message = self._messages.Decision(
            header=Header(stamp=stamp_at(situation.time_s), frame_id=situation.frame),
            sequence=self._sequence,
            reset=answer.was_reset,
            flown=flown,
            policy=pilot.name,
            engine=pilot.engine,
            view=pilot.view,
            actions=pilot.actions,
            sampled=pilot.sample,
            seed=self._seed,
            own=own,
            target=target,
            standoff_m=decision.standoff_m,
            dt_s=answer.dt_s,
            colour=answer.request.colour,
            standoff_rate_mps=decision.standoff_rate_mps,
            bearing_rad=bearing_rad,
            elevation_rad=elevation_rad,
            gap_m=gap_m,
            error_rates=np.array(decision.rates),
            prompts=list(decision.prompts),
            candidates=[word for axis in decision.candidates for word in axis],
            probabilities=[share for axis in decision.probabilities for share in axis],
            choices=list(decision.choices),
            indices=list(decision.indices),
            action_values=np.array(decision.actions),
            command=np.array([*answer.command.velocity, answer.command.yaw_rate]),
        )
        self._sequence += 1
        self._decision.publish(message)
