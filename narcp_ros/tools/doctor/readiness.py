"""The one set of checks of a running drone: `narcp doctor` shows it, and a bridge obeys it."""

from narcp_ros.tools.doctor.autopilot import check_autopilot
from narcp_ros.tools.doctor.findings import Finding, waive
from narcp_ros.tools.doctor.graph import check_graph
from narcp_ros.tools.doctor.settings import check_settings
from narcp_ros.tools.monitor.survey import NodeSettings, Survey


def check_readiness(
    survey: Survey, rate_hz: float | None = None, state_timeout_s: float | None = None
) -> list[Finding]:
    """By default for the rate and the time-out of the policy node that runs."""
    node = survey.settings or NodeSettings()
    findings = check_graph(survey, rate_hz or node.rate_hz, state_timeout_s or node.state_timeout)
    if (bridge := survey.row("vehicles")) is None:
        return findings
    findings += [*check_settings(survey.settings), *check_autopilot(bridge.values)]
    return waive(findings, bridge.values.get("waived", "").replace(",", " ").split())
