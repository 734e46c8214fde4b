"""Writes the sim node's log: the truth, the commands' arrivals and the policy's own timing."""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray
from rclpy.qos import QoSProfile
from std_msgs.msg import String

from narcp_ros.bridges.ros_messages import generated_messages
from narcp_ros.core.state import State, States
from narcp_ros.nodes.control.inputs import PolledInputs
from narcp_ros.tasks.flight.scenarios import STEP_S
from narcp_ros.tasks.flight.world import World
from narcp_ros.tools.fly.log import LogWriter, Row

EVERY_MESSAGE = QoSProfile(depth=200)  # reliable, with room for a stall of this process
COUNTS = ("periods", "fresh_decisions", "missed_deadlines")


class FlightLogger:
    def __init__(
        self,
        inputs: PolledInputs,
        namespace: str,
        path: Path,
        names: Sequence[str] = (),
        bystanders: Sequence[State] = (),
    ) -> None:
        """`names` are the scenario's target's and then the bystanders', or none."""
        self._names = names
        self._bystanders = States.of(*bystanders).to_array().tolist() if bystanders else []
        self._writer = LogWriter(path)
        self._row = Row()
        self._rows = 0
        self._started_wall_s: float | None = None
        self._prefix = f"{namespace.rstrip('/')}/policy: "
        inputs.add(String, "narcp/readback", EVERY_MESSAGE, self._on_readback)
        if messages := generated_messages():
            inputs.add(messages.Latency, "narcp/latency", EVERY_MESSAGE, self._on_latency)
        else:
            inputs.add(DiagnosticArray, "/diagnostics", EVERY_MESSAGE, self._on_diagnostics)

    def command_arrived(self, episode_time_s: float) -> None:
        self._row.command_times_s.append(episode_time_s)

    def order_given(self, words: str) -> None:
        self._row.orders.append(words)

    def stepped(self, world: World, measures: dict[str, float]) -> None:
        """Call after each step of a running episode."""
        if self._started_wall_s is None:
            self._started_wall_s = time.monotonic() - world.time_s
        if world.time_s < (self._rows + 1) * STEP_S - 1e-6:
            return
        row, self._row = self._row, Row()
        row.time_s, row.wall_s = world.time_s, time.monotonic() - self._started_wall_s
        row.own, row.target = (s.to_array()[0].tolist() for s in (world.own, world.target))
        row.standoff_m, row.measures = float(world.standoff_m[0]), measures
        row.targets = dict(zip(self._names, [row.target, *self._bystanders], strict=False))
        self._writer.write(row)
        self._rows += 1

    def close(self) -> None:
        self._writer.close()

    def _on_readback(self, message: String, _arrival_s: float) -> None:
        self._row.readbacks.append(message.data)

    def _on_latency(self, message: Any, _arrival_s: float) -> None:
        if self._started_wall_s is None:
            return
        if message.decided:
            self._row.latency_ms.append(message.total_ms)
        if message.state_age_ms:
            self._row.state_age_ms.append(message.state_age_ms)
        self._row.counts = {name: getattr(message, name) for name in COUNTS}

    def _on_diagnostics(self, message: DiagnosticArray, _arrival_s: float) -> None:
        for status in message.status:
            if status.name == f"{self._prefix}latency" and self._started_wall_s is not None:
                self._row.reported = {pair.key: pair.value for pair in status.values}
                self._row.counts = {name: int(self._row.reported[name]) for name in COUNTS}
