"""The policy node's /diagnostics and log lines: why it does what it does, in standard messages."""

import math
import time
from collections import Counter, deque
from collections.abc import Mapping

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from std_msgs.msg import Header

from narcp_ros.control.loop import ControlLoop
from narcp_ros.control.period import Period
from narcp_ros.core.faults import Fault, Mode, Reason
from narcp_ros.core.scene import ONLY_TARGET
from narcp_ros.estimation.estimator import Estimator
from narcp_ros.estimation.sightings import NOBODY_CHOSEN
from narcp_ros.nodes import qos
from narcp_ros.nodes.camera_messages import TRACKS_TOPIC
from narcp_ros.nodes.control.log import DeferredLog
from narcp_ros.nodes.control.obstacles import ObstacleInputs
from narcp_ros.nodes.control.telemetry import Counts
from narcp_ros.nodes.runner import NarcpNode
from narcp_ros.safety import boundaries

REPORT_EVERY_S = 1.0
LATENCY_WINDOW_S = 60.0
OK, WARN, ERROR = DiagnosticStatus.OK, DiagnosticStatus.WARN, DiagnosticStatus.ERROR


class Health:
    def __init__(
        self,
        node: NarcpNode,
        log: DeferredLog,
        estimator: Estimator,
        loop: ControlLoop,
        obstacles: ObstacleInputs,
    ) -> None:
        self._obstacles = obstacles
        self._node, self._pilot, self._estimator = node, loop.pilot, estimator
        self._period_s = period_s = loop.period_s
        self._publisher = node.create_publisher(DiagnosticArray, "/diagnostics", qos.RELIABLE)
        self._latencies_ms: deque[float] = deque(maxlen=math.ceil(LATENCY_WINDOW_S / period_s))
        self._overrides: Counter[Reason] = Counter()
        self._reported: tuple[Mode, Reason] | None = None
        self._reported_steady_s = -math.inf
        self._reported_misses = 0
        self._log, self._loop = log, loop
        self._warned: dict[str, list[str]] = {}

    def update(self, header: Header, period: Period, counts: Counts, in_use: str | None) -> None:
        """Take note of a period. Reports once a second, and at once when something changes."""
        if answer := period.timed:
            self._latencies_ms.append(answer.total_ms)
        self._overrides.update(period.overrides)
        # Limits on speed and acceleration come and go in normal flight; they are only counted.
        notable = period.fault or period.reason in boundaries.REASONS
        state = (period.mode, period.reason if notable else Reason.NONE)
        steady_s = time.monotonic()
        level, text = self._describe(period, state[1])
        self._log.state(text, warning=level != OK)
        changed = state != self._reported
        if not changed and steady_s - self._reported_steady_s < REPORT_EVERY_S:
            return
        self._reported, self._reported_steady_s = state, steady_s
        if (warnings := self._loop.warnings()) and level == OK:
            level = WARN
        self._warn("vehicle", warnings)
        text = " ".join([text, *warnings])
        control = {
            "mode": period.mode.name,
            "reason": period.reason.name,
            "policy": self._pilot.name,
            "engine": self._pilot.engine,
            "order": standing.readback if (standing := period.progress.standing) else "",
            **{f"overrides_{r.name.lower()}": count for r, count in self._overrides.items()},
        }
        rows = [
            self._row("control", level, text, control),
            self._states(in_use),
            self._latency(counts),
            self._vehicle(),
            *self._sensors(),
        ]
        self._publisher.publish(DiagnosticArray(header=header, status=rows))

    def _warn(self, about: str, warnings: list[str]) -> None:
        """Log each when it begins. /diagnostics shows it for as long as it lasts."""
        for warning in set(warnings).difference(self._warned.get(about, ())):
            self._log.say(warning, warning)
        self._warned[about] = warnings

    def _describe(self, period: Period, reason: Reason) -> tuple[bytes, str]:
        if period.fault is None:
            if reason is Reason.NONE:
                return OK, f"Flying with {self._pilot.name}."
            return WARN, f"The safety filter overrides the pilot: {reason.name.lower()}."
        detail = period.fault.detail
        if period.mode is Mode.FALLBACK:
            return ERROR, f"The classical pilot flies. {detail}"
        if period.mode is Mode.HOVER:
            return WARN if period.fault is NOBODY_CHOSEN else ERROR, f"Hovering. {detail}"
        return (OK if period.mode is Mode.STOPPED else WARN), detail

    def _states(self, in_use: str | None) -> DiagnosticStatus:
        now_s = self._node.now_s()
        source = TRACKS_TOPIC if in_use else "none"
        if in_use in self._estimator.names:
            source = self._estimator.target_stream(now_s, in_use).topic
        values: dict[str, object] = {"target_source": source}
        for stream in self._estimator.streams:
            if math.isfinite(stream.arrival_s):
                values[f"{stream.topic} accepted"] = stream.accepted
                values[f"{stream.topic} rejected"] = stream.rejected
                values[f"{stream.topic} out_of_order"] = stream.out_of_order
        warnings = self._estimator.warnings()
        self._warn("states", warnings)
        if isinstance(scene := self._estimator.scene(now_s, in_use), Fault):
            return self._row("states", ERROR, scene.detail, values)
        if in_use and in_use in scene.lost and scene.lost[in_use] is not NOBODY_CHOSEN:
            return self._row("states", ERROR, scene.lost[in_use].detail, values)
        lost = [scene.lost.get(name) for name in self._estimator.names]
        if scene.camera and self._estimator.names == (ONLY_TARGET,):  # none has to report
            lost = []
        faults = [*lost, self._estimator.seen.fault(now_s, scene.frame)]
        warnings = [*warnings, *(fault.detail for fault in faults if fault)]
        text = " ".join(warnings) or "The states are fresh."
        return self._row("states", WARN if warnings else OK, text, values)

    def _latency(self, counts: Counts) -> DiagnosticStatus:
        values: dict[str, object] = {**vars(counts), "deadline_ms": f"{1e3 * self._period_s:g}"}
        values |= _percentiles(self._latencies_ms)
        misses = counts.missed_deadlines + counts.missed_periods
        new_misses, self._reported_misses = misses - self._reported_misses, misses
        if new_misses:
            text = f"{new_misses} late periods; free the CPU, or lower rate_hz."
            return self._row("latency", WARN, text, values)
        if self._pilot.shortfall:
            return self._row("latency", WARN, self._pilot.shortfall, values)
        return self._row("latency", OK, "On time.", values)

    def _vehicle(self) -> DiagnosticStatus:
        """Its values are the keys of a vehicle file."""
        learner = self._pilot.learner
        values = {name: f"{each[0]:.3g}" for name, each in vars(learner.so_far).items()}
        learned = f"Learned from {learner.windows} stretches of this flight."
        text = learned if learner.windows else "Assumed; no manoeuvre has shown it yet."
        return self._row("vehicle", OK, text, values)

    def _sensors(self) -> list[DiagnosticStatus]:
        """No row for a drone without range sensors."""
        obstacles, intake = self._obstacles, self._obstacles.intake
        fault, snapshot = intake.mapper.fault(self._node.now_s()), intake.mapper.obstacles
        if not (fault or snapshot):
            return []
        values = {**intake.report(), "skipped": obstacles.skipped}
        values |= _percentiles(obstacles.ages_ms)
        text = fault.detail if fault else "The sensors are fresh."
        return [self._row("obstacles", ERROR if fault else OK, text, values)]

    def _row(
        self, name: str, level: bytes, text: str, values: Mapping[str, object]
    ) -> DiagnosticStatus:
        return DiagnosticStatus(
            level=level,
            name=f"{self._node.get_fully_qualified_name()}: {name}",
            message=text,
            hardware_id=self._node.get_namespace(),
            values=[KeyValue(key=key, value=str(value)) for key, value in values.items()],
        )


def _percentiles(times_ms: deque[float]) -> dict[str, str]:
    ordered = np.sort(np.fromiter(times_ms, float))
    return {f"p{q}_ms": f"{ordered[len(ordered) * q // 100]:.3f}" for q in (50, 99) if times_ms}
