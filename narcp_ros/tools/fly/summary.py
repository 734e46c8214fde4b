"""A flight's figures, from its log."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from narcp_ros.core.sight import is_seen_name
from narcp_ros.core.state import Floats, States
from narcp_ros.recordings.formats.flights import timeline_of, truth_of
from narcp_ros.recordings.legs import OrderLeg, follow_legs, score_flight, under_orders
from narcp_ros.tasks.flight.brief import Brief
from narcp_ros.tasks.flight.errors import true_errors
from narcp_ros.tasks.flight.scenarios import STEP_S
from narcp_ros.tasks.flight.task import FlightTask
from narcp_ros.tasks.interface import Outcome
from narcp_ros.tools.fly.firmware_figures import firmware_figures
from narcp_ros.tools.fly.log import Row


def paths(rows: Sequence[Row]) -> tuple[States, States]:
    """The pursuer's and the target's true states."""
    return (
        States.from_array(np.array([row.own for row in rows])),
        States.from_array(np.array([row.target for row in rows])),
    )


def errors(rows: Sequence[Row]) -> Floats:
    """Bearing, elevation and gap, shape (rows, 3)."""
    return true_errors(*paths(rows), np.array([row.standoff_m for row in rows]))


def scene(rows: Sequence[Row]) -> Brief:
    """The true scenes, as one batch."""
    own, target = paths(rows)
    return Brief(own, target, np.array([row.standoff_m for row in rows]))


def legs_of(rows: Sequence[Row]) -> list[OrderLeg]:
    plain = [vars(row) for row in rows]
    heard = [(row.time_s - STEP_S, words) for row in rows for words in row.orders]
    timeline = timeline_of(plain)
    return follow_legs(timeline, truth_of(plain), heard) if timeline else []


def _pursued(rows: Sequence[Row]) -> list[Row]:
    """Those under no order, in which the first target was there."""
    answered_s = next((row.time_s for row in rows if row.readbacks), np.inf)
    timeline, time_s = timeline_of(list(map(vars, rows))), np.array([row.time_s for row in rows])
    return [
        row
        for row, ordered in zip(rows, under_orders(timeline, time_s, answered_s), strict=True)
        if not ordered and next(iter(row.targets.values()), row.target)
    ]


def _after_waiting(rows: Sequence[Row], legs: Sequence[OrderLeg]) -> Sequence[Row]:
    """By sight alone, there is nothing to pursue or to decide until the first order."""
    first = next((leg for leg in legs if leg.flown and leg.order), None)
    if not (first and first.order and is_seen_name(first.order.target or "")):
        return rows
    early = [row for row in rows[:-1] if row.time_s < first.start_s]
    decided = any(row.counts and row.counts["fresh_decisions"] for row in early[:-1])
    return rows if decided else rows[len(early) + 1 :] or rows


def _scores(
    rows: Sequence[Row], legs: Sequence[OrderLeg], task: FlightTask | None
) -> dict[str, Any]:
    if task is None or not rows[0].target or any(leg.flown for leg in legs):
        pursued = _pursued(rows)
        scored = score_flight(legs, errors(pursued) if pursued else np.empty((0, 3)))
        result = scored["scores"] or dict.fromkeys(("general", "precise", "both_precise"))
        orders = {"orders": scored["legs"], "pursuit": scored["pursuit"]} if legs else {}
        return {"scored_by": scored["scored_by"], **result, **orders}
    outcomes = Outcome.stack([task.judge(scene([row])) for row in rows])
    scores = task.score(outcomes, np.ones((len(rows), 1), dtype=bool))
    named = {name: float(values[0]) for name, values in scores.items()}
    terminated = bool(outcomes.terminated[-1, 0])
    return {"scored_by": "task", **named, "scores": named, "terminated": terminated}


def summarise(rows: Sequence[Row], task: FlightTask | None = None) -> dict[str, Any]:
    """The scores of the orders, the pursuit or the task, and the timing. None was not measured."""
    last, legs = rows[-1], legs_of(rows)
    times_s = [time_s for row in rows for time_s in row.command_times_s]
    # Silence at either end is a gap too: commands that stop must not look regular.
    gaps_s = np.diff([0.0, *times_s, max([last.time_s, *times_s])])
    busy = _after_waiting(rows, legs)
    return {
        **_scores(busy, legs, task),
        "seconds": round(last.time_s, 6),
        "real_time_factor": last.time_s / last.wall_s,
        "rate_hz": len(times_s) / last.time_s,
        "max_gap_ms": 1e3 * float(gaps_s.max()),
        **_counted(busy),
        **_latency(rows),
        **(firmware_figures(rows, errors(rows), legs) if last.measures else {}),
    }


def _counted(rows: Sequence[Row]) -> dict[str, Any]:
    counts = [row.counts for row in rows if row.counts]
    rise = {name: counts[-1][name] - first for name, first in counts[0].items()} if counts else {}
    if not rise.get("periods"):
        return {"fresh_share": None, "missed_deadlines": None}
    return {
        "fresh_share": rise["fresh_decisions"] / rise["periods"],
        "missed_deadlines": rise["missed_deadlines"],
    }


def _latency(rows: Sequence[Row]) -> dict[str, Any]:
    each_ms = [value for row in rows for value in row.latency_ms]
    latency, source = _percentiles(each_ms), "narcp/latency"
    if not each_ms:  # without the generated messages, only the node's own summary is there
        reports = [row.reported for row in rows if "p50_ms" in row.reported]
        source = "/diagnostics"
        if reports:
            latency = {name: float(reports[-1][f"{name}_ms"]) for name in ("p50", "p99")}
    return {
        "latency_ms": latency,
        "latency_source": source,
        "state_age_ms": _percentiles([value for row in rows for value in row.state_age_ms]),
    }


def _percentiles(values: Sequence[float]) -> dict[str, float | None]:
    return {f"p{q}": float(np.percentile(values, q)) if values else None for q in (50, 99)}
