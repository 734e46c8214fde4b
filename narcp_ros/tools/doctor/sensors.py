"""Judges the range sensors, by the policy node's own row of /diagnostics."""

from collections.abc import Iterator

from narcp_ros.estimation.mapping.intake import TOPICS
from narcp_ros.tools.doctor.findings import Finding
from narcp_ros.tools.monitor.survey import Survey

NAME = "obstacle sensors"
MOST_AGE_MS = 250.0


def check_sensors(survey: Survey) -> Iterator[Finding]:
    """A sensor's fault is an error among the diagnostics, and fails there."""
    values = row.values if (row := survey.row("obstacles")) else {}
    heard = [sensor for sensor in TOPICS if f"{sensor} accepted" in values]
    seeing = [sensor for sensor in heard if sensor != "range"]
    if survey.settings and survey.sensors_elsewhere and not seeing:
        others = ", ".join(survey.sensors_elsewhere[:5])
        fix = f"Remap {TOPICS['points']} or {TOPICS['scan']} to one of: {others}."
        yield Finding(NAME, "warn", "none is heard, so the drone avoids nothing", fix)
    if not row or row.level >= 2:
        return
    if unlisted := [s for s in seeing if s not in values.get("obstacle_sensors", "")]:
        detail = f"it would fly blind if {unlisted[0]} were silent from the start"
        yield Finding(NAME, "warn", detail, f"Set obstacle_sensors to [{', '.join(heard)}].")
    elif (age_ms := float(values.get("p99_ms", 0))) > MOST_AGE_MS:
        detail = f"messages are {age_ms:.0f} ms old when they reach a command"
        yield Finding(NAME, "warn", detail, "Thin them, free the CPU, or check the sensor's clock.")
    else:
        covered = "; a cloud covers {obstacle_range} m over [{obstacle_view}] degrees"
        detail = ", ".join(heard) + (covered.format_map(values) if "points" in heard else "")
        yield Finding(NAME, "ok", detail)
