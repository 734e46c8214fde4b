"""A survey as one screen of text."""

import math
from typing import Any

from rich.console import Group
from rich.table import Table
from rich.text import Text

from narcp_ros.support.console import printable
from narcp_ros.tasks.pursuit.scores import SUBTASKS
from narcp_ros.tools.monitor.survey import COMMAND_TOPIC, OWN_TOPIC, Survey

LEVELS = (("ok", "green"), ("warn", "yellow"), ("error", "red"), ("stale", "red"))
ERRORS = (
    ("bearing", "rad", "direction"),
    ("elevation", "rad", "direction"),
    ("gap", "m", "distance"),
)


def plain(text: str, style: str = "") -> Text:
    """Unlike a string, a Text is never read as markup."""
    return Text(printable(text), style)


def snapshot(survey: Survey) -> dict[str, Any]:
    """What the screen shows, as JSON can hold it."""
    topics = survey.topics
    decision, whole, command = (
        topics[name].last if name in topics and topics[name].heard else None
        for name in ("narcp/decision", "narcp/task_decision", COMMAND_TOPIC)
    )
    chosen = whole or decision
    return {
        "namespace": survey.namespace,
        "rate_hz": {
            name: topics[name].rate_hz for name in (OWN_TOPIC, survey.target_topic, COMMAND_TOPIC)
        },
        "diagnostics": {
            name: {
                "level": LEVELS[3 if survey.is_stale(row) else min(row.level, 3)][0],
                "message": row.message,
                "values": row.values,
            }
            for name, row in survey.diagnostics.items()
        },
        "command": command and _numbers(command.twist),
        "decision": decision
        and {
            "standoff_m": decision.standoff_m,
            "errors": [decision.bearing_rad, decision.elevation_rad, decision.gap_m],
            **_choice(decision),
        },
        "choice": chosen and _choice(chosen),
    }


def _numbers(twist: Any) -> list[float] | None:
    numbers = [twist.linear.x, twist.linear.y, twist.linear.z, twist.angular.z]
    return numbers if all(map(math.isfinite, numbers)) else None


def _choice(decision: Any) -> dict[str, Any]:
    each = len(decision.probabilities) // max(len(decision.indices), 1)
    chosen = enumerate(decision.indices if each else ())
    return {
        "prompts": list(decision.prompts),
        "choices": list(decision.choices),
        "probabilities": [decision.probabilities[axis * each + index] for axis, index in chosen],
    }


def render(shown: dict[str, Any]) -> Group:
    rows = shown["diagnostics"]
    by_title = {name.rpartition(": ")[2]: row["values"] for name, row in rows.items()}
    control, latency = by_title.get("control", {}), by_title.get("latency", {})
    title = f"narcp_ros in {shown['namespace']}: waiting for the policy node"
    if control.keys() >= {"mode", "policy", "engine"}:
        title = "narcp_ros in {}: {mode}, policy {policy}, engine {engine}".format(
            shown["namespace"], **control
        )
    table = Table.grid(padding=(0, 2))
    table.add_column(style="bold", no_wrap=True)
    table.add_column(overflow="fold")
    for name, row in rows.items():
        colour = dict(LEVELS)[row["level"]]
        table.add_row(plain(name), plain(f"{row['level']:5}  {row['message']}", colour))
    table.add_row()
    if order := control.get("order"):
        table.add_row("order", plain(order, "bold"))
    table.add_row(
        "topics", plain("   ".join(f"{n} {r:.1f} Hz" for n, r in shown["rate_hz"].items()))
    )
    if "p99_ms" in latency:
        timing = (
            "p50 {p50_ms} ms, p99 {p99_ms} ms, period {deadline_ms} ms, {missed_deadlines} late"
        )
        table.add_row("latency", plain(timing.format(**latency)))
    if command := shown["command"]:
        table.add_row(
            "command",
            "east {:+.2f}  north {:+.2f}  up {:+.2f} m/s  yaw {:+.2f} rad/s".format(*command),
        )
    if decision := shown["decision"]:
        _add_errors(table, decision)
    if choice := shown["choice"]:
        _add_choice(table, choice)
    return Group(plain(title, "bold"), Text(), table)


def _add_errors(table: Table, decision: dict[str, Any]) -> None:
    table.add_row("stand-off", f"{decision['standoff_m']:.2f} m")
    for (name, unit, task), error in zip(ERRORS, decision["errors"], strict=True):
        limits = SUBTASKS[task]
        colour = LEVELS[(abs(error) > limits.precise) + (abs(error) > limits.general)][1]
        table.add_row(name, plain(f"{error:+.3f} {unit}", colour))


def _add_choice(table: Table, decision: dict[str, Any]) -> None:
    for prompt in decision["prompts"]:
        table.add_row("reads", plain(prompt))
    if chosen := list(zip(decision["choices"], decision["probabilities"], strict=False)):
        words = (f"{word.strip()} ({share:.0%})" for word, share in chosen)
        table.add_row("chooses", plain(", ".join(words)))
