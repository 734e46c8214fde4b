"""Writes the sim node's log: the truth, the commands' arrivals, and what the policy node tells."""

import json
import time
from pathlib import Path
from typing import Any

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray
from nav_msgs.msg import Odometry
from rclpy.qos import QoSProfile
from std_msgs.msg import String

from narcp_ros.bridges.ros_messages import generated_messages
from narcp_ros.core.scene import ONLY_TARGET
from narcp_ros.core.state import Floats, States
from narcp_ros.nodes import qos
from narcp_ros.nodes.control.inputs import PolledInputs
from narcp_ros.nodes.sensor_topics import VIEW_TYPES
from narcp_ros.recordings.formats.progress import POINTS, fields_of
from narcp_ros.recordings.map_record import (
    MAP_TOPIC,
    SIGHT_TOPIC,
    WAY_TOPIC,
    Line,
    MapRecord,
    dots_in,
    line_of,
    sight_in,
    way_in,
)
from narcp_ros.tasks.flight.scenarios import STEP_S
from narcp_ros.tasks.flight.world import World
from narcp_ros.tools.fly.log import LogWriter, Row

EVERY_MESSAGE = QoSProfile(depth=200)  # reliable, with room for a stall of this process
COUNTS = ("periods", "fresh_decisions", "missed_deadlines")


class FlightLogger:
    def __init__(self, inputs: PolledInputs, namespace: str, path: Path, bridged: bool) -> None:
        """`bridged`: an autopilot gives the odometry, whose origin is not the world's."""
        self._writer = LogWriter(path)
        self._row = Row()
        self._rows = 0
        self._started_wall_s: float | None = None
        self._prefix = f"{namespace.rstrip('/')}/policy: "
        inputs.add(String, "narcp/readback", EVERY_MESSAGE, self._on_readback)
        inputs.add(String, "narcp/heard", EVERY_MESSAGE, self._on_heard)
        self._origin_m: Floats | None = None if bridged else np.zeros(3)  # of the node's frame
        self._odometry_m: Floats | None = None
        if bridged:
            inputs.add(Odometry, "uav/odom", qos.SENSOR, self._on_odometry)
        self._map = MapRecord()
        for topic, take in (
            (MAP_TOPIC, self._on_map),
            (WAY_TOPIC, self._on_way),
            (SIGHT_TOPIC, self._on_sight),
        ):
            inputs.add(VIEW_TYPES[topic], topic, qos.SENSOR, take)
        if messages := generated_messages():
            inputs.add(messages.Progress, "narcp/progress", EVERY_MESSAGE, self._on_progress)
            inputs.add(messages.Latency, "narcp/latency", EVERY_MESSAGE, self._on_latency)
        else:
            inputs.add(String, "narcp/progress_json", EVERY_MESSAGE, self._on_progress)
            inputs.add(DiagnosticArray, "/diagnostics", EVERY_MESSAGE, self._on_diagnostics)

    def command_arrived(self, episode_time_s: float) -> None:
        self._row.command_times_s.append(episode_time_s)

    def stepped(self, world: World, stamp_s: float, measures: dict[str, float]) -> None:
        """Call after each step of a running episode."""
        if self._started_wall_s is None:
            self._started_wall_s = time.monotonic() - world.time_s
        if self._origin_m is None and self._odometry_m is not None:  # it starts from a hover
            self._origin_m = world.own.position[0] - self._odometry_m
        if world.time_s < (self._rows + 1) * STEP_S - 1e-6:
            return
        row, self._row = self._row, Row()
        row.time_s, row.wall_s = world.time_s, time.monotonic() - self._started_wall_s
        row.own, row.stamp_s = _numbers(world.own), stamp_s
        row.target = _numbers(world.target) if world.targets else []
        row.standoff_m, row.measures = float(world.standoff_m[0]), measures
        there = world.present()
        if list(world.targets) != [ONLY_TARGET] or not there:
            row.targets = {n: _numbers(there[n]) if n in there else [] for n in world.targets}
        self._writer.write(row)
        self._rows += 1

    def close(self) -> None:
        self._writer.close()

    def _on_heard(self, message: String, _arrival_s: float) -> None:
        self._row.orders.append(message.data)

    def _on_odometry(self, message: Odometry, _arrival_s: float) -> None:
        at = message.pose.pose.position
        self._odometry_m = np.array([at.x, at.y, at.z])

    def _on_progress(self, message: Any, _arrival_s: float) -> None:
        if self._started_wall_s is None or self._origin_m is None:
            return
        fields = json.loads(message.data) if isinstance(message, String) else fields_of(message)
        for name in POINTS:
            fields[name] = fields[name] and (self._origin_m + fields[name]).tolist()
        self._row.progress.append(fields)

    def _on_map(self, message: Any, _arrival_s: float) -> None:
        self._row.mapped += self._map.add_dots(0.0, self._in_world(dots_in(message)))

    def _on_way(self, message: Any, _arrival_s: float) -> None:
        self._row.way = self._in_world(way_in(message))

    def _on_sight(self, message: Any, _arrival_s: float) -> None:
        line, clear = sight_in(message)
        self._row.sight = self._in_world(line), clear

    def _in_world(self, points: Any) -> Line:
        origin_m = self._origin_m
        return [] if origin_m is None else line_of(np.reshape(points, (-1, 2)) + origin_m[:2])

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


def _numbers(states: States) -> list[float]:
    numbers: list[float] = states.to_array()[0].tolist()
    return numbers
