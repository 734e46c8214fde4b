"""The checks of a drone's topics and nodes. Each one that does not pass names its fix."""

from collections.abc import Iterator
from dataclasses import replace

from narcp_ros.core.faults import Reason
from narcp_ros.tools.doctor.findings import Finding, finding_from, under
from narcp_ros.tools.doctor.sensors import check_sensors
from narcp_ros.tools.monitor.survey import (
    COMMAND_TOPIC,
    OWN_TOPIC,
    TARGET_TOPICS,
    NodeSettings,
    Survey,
)

LATENCY_SHARE = 0.5  # of the period; the rest is for the states, the filter and other work
MIN_DECISIONS = 100  # of fewer, the 99th percentile is the first, which is always slow
RATE_TOLERANCE = 0.1
CLOCK_TOLERANCE_S = 0.1  # that a stamp may lie ahead
FRAME_FAULTS = (
    Reason.STATE_NOT_FINITE,
    Reason.BAD_QUATERNION,
    Reason.FRAME_MISMATCH,
    Reason.NO_FIX,
)


def check_graph(survey: Survey, rate_hz: float, state_timeout_s: float) -> list[Finding]:
    """Judge the topics against what a policy node with these two parameters needs."""
    findings: list[Finding] = []
    fix_timeout_s = (survey.settings or NodeSettings()).fix_timeout
    for name, check, wanted_hz in (
        (OWN_TOPIC, "odometry", rate_hz),
        (survey.target_topic, "target", 0),
    ):
        timeout_s = fix_timeout_s if name.endswith("fix") else state_timeout_s
        found = _target(survey) if check == "target" else _presence(survey, name)
        findings += under(check, found)
        if survey.topics[name].heard:
            findings += under("rates", _rate(survey, name, wanted_hz, timeout_s))
            findings += under("clocks", _clock(survey, name, timeout_s))
    if survey.topics[OWN_TOPIC].heard and survey.topics[survey.target_topic].heard:
        findings += under("frames", _frames(survey))
    deaf = list(_qos(survey))
    return [
        *findings,
        *under("qos", *deaf or [Finding("QoS", "ok", "every subscription can connect")]),
        *under("commands", _commands(survey)),
        *under("rates", *_command_rate(survey, rate_hz)),
        *under("clocks", *_command_clock(survey)),
        *under("diagnostics", *_diagnostics(survey)),
        *check_sensors(survey),
        *under("latency", *_node_latency(survey)),
    ]


def judge_latency(name: str, p50_ms: float, p99_ms: float, period_ms: float) -> Finding:
    detail = f"p50 {p50_ms:.2f} ms, p99 {p99_ms:.2f} ms, in a period of {period_ms:g} ms"
    if p99_ms <= LATENCY_SHARE * period_ms:
        return Finding(name, "ok", detail)
    most_hz = LATENCY_SHARE * 1e3 / p99_ms
    fix = f"Free the CPU, choose a smaller policy, or lower rate_hz below {most_hz:.3g}."
    return Finding(name, "fail", detail, fix)


def _presence(survey: Survey, name: str) -> Finding:
    topic, full_name = survey.topics[name], survey.full_name(name)
    nodes = ", ".join(sorted(publisher.node for publisher in topic.publishers))
    if wrong := [each for each in topic.publishers if each.type != topic.type]:
        detail = f"{wrong[0].node} publishes it as {wrong[0].type}"
        return Finding(name, "fail", detail, f"Publish {topic.type} on {full_name}.")
    if not topic.publishers:
        fix = "Start the bridge or the simulator, with the same ROS_DOMAIN_ID and --namespace."
        if survey.elsewhere:
            fix = f"Set --namespace, or remap one of: {', '.join(survey.elsewhere[:5])}."
        return Finding(name, "fail", f"nothing publishes {full_name}", fix)
    if not topic.heard:
        fix = "Check that node's own source, and that no firewall blocks UDP from it."
        return Finding(name, "fail", f"{nodes} offers it but sends nothing", fix)
    if len(topic.publishers) > 1:
        fix = "Stop all but one, or give each drone a namespace."
        return Finding(name, "fail", f"several publishers: {nodes}", fix)
    return Finding(name, "ok", f"from {nodes}")


def _target(survey: Survey) -> Finding:
    """With a camera's node, an unnamed target need not report. That node's faults fail anyway."""
    name = survey.target_topic
    topic = survey.topics[name]
    if topic.heard or name not in TARGET_TOPICS or not survey.row("camera"):
        return _presence(survey, name)
    if not topic.publishers:
        return Finding("target", "ok", "none reports, so the camera must find it")
    found = _presence(survey, name)
    return replace(found, fix=f"{found.fix} By sight alone, pass --bridge-target none.")


def _rate(survey: Survey, name: str, wanted_hz: float, timeout_s: float) -> Finding:
    topic = survey.topics[name]
    gap_s = topic.longest_gap_s(survey.now_s)
    label, detail = f"{name} rate", f"{topic.rate_hz:.1f} Hz, longest gap {1e3 * gap_s:.0f} ms"
    if gap_s > timeout_s:
        fix = f"The node hovers after {timeout_s:g} s of silence; publish faster or mend the link."
        return Finding(label, "fail", detail, fix)
    if topic.rate_hz < (1 - RATE_TOLERANCE) * wanted_hz:
        fix = f"Publish at {wanted_hz:g} Hz or more, so that each decision has a new state."
        return Finding(label, "warn", detail, fix)
    return Finding(label, "ok", detail)


def _clock(survey: Survey, name: str, timeout_s: float) -> Finding:
    age_s, clock = survey.topics[name].age_s, "/clock" if survey.simulated_time else "this clock"
    side = "behind" if age_s >= 0 else "ahead of"
    label, detail = f"{name} clock", f"stamps are {abs(age_s):.3f} s {side} {clock}"
    if -CLOCK_TOLERANCE_S <= age_s <= timeout_s:
        return Finding(label, "ok", detail)
    fix = "Synchronise the computers' clocks, with chrony for one, and check the link's delay."
    if abs(age_s) > 86_400:  # no drift: another time base, or none
        fix = "Stamp messages with ROS time; a simulator must also publish /clock."
    return Finding(label, "fail", detail, fix)


def _frames(survey: Survey) -> Finding:
    if survey.fault and survey.fault.reason in FRAME_FAULTS:
        return finding_from("frames", survey.fault.detail)
    if survey.warnings:
        detail, _, fix = survey.warnings[0].partition(". ")
        return Finding("frames", "warn", detail, fix)
    frame = survey.topics[OWN_TOPIC].last.header.frame_id
    return Finding("frames", "ok", f"both states are valid, in {frame!r}")


def _qos(survey: Survey) -> Iterator[Finding]:
    for name, topic in survey.topics.items():
        for publisher in topic.publishers:
            # A node may subscribe twice, to hear either kind of publisher.
            hearing = {each.node for each in topic.subscribers if each.hears(publisher)}
            deaf = {each.node: each for each in topic.subscribers if each.node not in hearing}
            for node, subscription in sorted(deaf.items()):
                wanted = subscription.reliable > publisher.reliable
                offer, ask = (
                    ("reliable", "best-effort") if wanted else ("transient-local", "volatile")
                )
                detail = f"{node} cannot hear {publisher.node} on {name}"
                yield Finding("QoS", "fail", detail, f"Publish it {offer}, or subscribe {ask}.")


def _commands(survey: Survey) -> Finding:
    topic = survey.topics[COMMAND_TOPIC]
    if wrong := [each for each in topic.subscribers if each.type != topic.type]:
        detail = f"{wrong[0].node} expects {wrong[0].type}"
        return Finding(COMMAND_TOPIC, "fail", detail, f"Have it subscribe to {topic.type}.")
    if all(each.node.endswith(("/recorder", "/markers")) for each in topic.subscribers):
        fix = f"Start the bridge, or remap your controller to {survey.full_name(COMMAND_TOPIC)}."
        return Finding(COMMAND_TOPIC, "fail", "nothing takes the commands", fix)
    if not topic.publishers:
        fix = "Start it, with enabled:=false, and check again."
        return Finding(COMMAND_TOPIC, "warn", "the policy node is not running", fix)
    return _presence(survey, COMMAND_TOPIC)


def _command_rate(survey: Survey, rate_hz: float) -> Iterator[Finding]:
    topic = survey.topics[COMMAND_TOPIC]
    if topic.heard and not survey.simulated_time:
        label, detail = f"{COMMAND_TOPIC} rate", f"{topic.rate_hz:.1f} Hz"
        if abs(topic.rate_hz - rate_hz) <= RATE_TOLERANCE * rate_hz:
            yield Finding(label, "ok", detail)
        else:
            fix = "Free the CPU, or lower the node's rate_hz."
            yield Finding(label, "fail", f"{detail}, not {rate_hz:g}", fix)


def _command_clock(survey: Survey) -> Iterator[Finding]:
    for node in sorted({each.node for each in survey.topics[COMMAND_TOPIC].publishers}):
        if survey.simulated_time != (node in survey.clock_readers):
            has, wanted = ("ignores", "true") if survey.simulated_time else ("waits for", "false")
            fix = f"Start it with use_sim_time:={wanted}."
            yield Finding("use_sim_time", "fail", f"{node} {has} /clock", fix)


def _diagnostics(survey: Survey) -> Iterator[Finding]:
    """The nodes' own errors. Their warnings include being disabled, which is right for now."""
    for name, row in survey.diagnostics.items():
        # A bridge's error tells why it last stopped, and must not keep it from starting again.
        is_past = row.values.get("phase") == "disabled" or survey.is_stale(row)
        if row.level >= 2 and not is_past:
            yield finding_from(name, row.message)


def _node_latency(survey: Survey) -> Iterator[Finding]:
    values = row.values if (row := survey.row("latency")) else {}
    if "p99_ms" in values and int(values.get("fresh_decisions", 0)) >= MIN_DECISIONS:
        times_ms = (float(values[key]) for key in ("p50_ms", "p99_ms", "deadline_ms"))
        yield judge_latency("node's latency", *times_ms)
