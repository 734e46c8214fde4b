"""Check a policy, this computer and the ROS topics before a flight.

Exits with status 1 if a check fails. It only listens: nothing is published.
"""

import argparse
from collections.abc import Iterator
from contextlib import closing
from dataclasses import asdict, replace

from narcp_ros import nodes
from narcp_ros.policy.arguments import add_pilot_arguments, pilot_from
from narcp_ros.policy.loading import FLYING_POLICY
from narcp_ros.sim.registry import SIMULATOR_HELP, check_simulator, make_simulator
from narcp_ros.sim.selfcheck import check_flight
from narcp_ros.support.console import add_json_argument, emit, positive_number, printable
from narcp_ros.support.errors import NarcpError
from narcp_ros.tools.doctor.findings import Finding, finding_from
from narcp_ros.tools.doctor.latency import check_latency
from narcp_ros.tools.doctor.readiness import check_readiness
from narcp_ros.tools.monitor.arguments import add_graph_arguments
from narcp_ros.tools.monitor.survey import COMMAND_TOPIC, OWN_TOPIC, NodeSettings

DISCOVERY_S = 5.0
LISTEN_S = 3.0


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add_pilot_arguments(parser)
    parser.set_defaults(policy=FLYING_POLICY)
    add_graph_arguments(parser)
    add("--rate-hz", type=positive_number, help="(default: the running node's, or 10)")
    add("--state-timeout", type=positive_number, help="(default: the running node's, or 0.5)")
    add("--no-topics", action="store_true", help="check only the policy and the installation")
    add("--sim", help=f"test-fly a simulator instead: {SIMULATOR_HELP.partition(' (')[0]}")
    add_json_argument(parser)


def run(args: argparse.Namespace) -> int:
    findings = _simulator(args.sim) if args.sim else [*_ros(args), *_policy(args)]
    passed = all(finding.result != "fail" for finding in findings)
    width = max(len(finding.name) for finding in findings)
    bridged, lines = any(finding.check == "vehicle" for finding in findings), []
    for finding in findings:
        result = finding.result if finding.result == "ok" else finding.result.upper()
        lines.append(printable(f"{result:4}  {finding.name:{width}}  {finding.detail}"))
        if finding.fix:
            lines.append(printable(f"{'':4}  {'':{width}}  fix: {finding.fix}"))
        if bridged and finding.result == "fail" and finding.check:
            lines.append(f"{'':4}  {'':{width}}  to waive it: {finding.check}")
    lines.append("No check failed." if passed else "Not ready to fly.")
    emit(args, {"passed": passed, "checks": list(map(asdict, findings))}, "\n".join(lines))
    return 0 if passed else 1


def _policy(args: argparse.Namespace) -> Iterator[Finding]:
    try:
        pilot = pilot_from(args)
    except NarcpError as error:
        yield finding_from("policy", str(error))
        return
    yield Finding("policy", "ok", f"{pilot.name} loads, with the engine {pilot.engine}")
    if pilot.shortfall:
        yield replace(finding_from("engine", pilot.shortfall), result="warn")
    yield check_latency(pilot, args.rate_hz or NodeSettings.rate_hz)


def _ros(args: argparse.Namespace) -> Iterator[Finding]:
    try:
        nodes.require_ros()
    except NarcpError as error:
        yield finding_from("ROS 2", str(error))
        return
    from narcp_ros.bridges.ros_messages import generated_messages
    from narcp_ros.nodes.watcher import watching

    if generated_messages():
        yield Finding("ROS 2", "ok", "rclpy and narcp_ros.msg load")
    else:
        fix = "Run `make setup` or `colcon build`, then `. install/setup.bash`."
        yield Finding("ROS 2", "warn", "narcp_ros.msg is missing, so telemetry is off", fix)
    if args.no_topics:
        return
    with watching(args.namespace, args.ros_args) as watcher:
        for _ in range(round(DISCOVERY_S / 0.2)):
            survey = watcher.listen(0.2)
            wanted = (OWN_TOPIC, survey.target_topic, COMMAND_TOPIC)
            if all(survey.topics[name].heard for name in wanted):
                break
        survey = watcher.listen(LISTEN_S)
        # The policy is timed against the same period afterwards.
        args.rate_hz = args.rate_hz or (survey.settings or NodeSettings()).rate_hz
        yield from check_readiness(survey, args.rate_hz, args.state_timeout)


def _simulator(name: str) -> list[Finding]:
    check_simulator(name)
    with closing(make_simulator(name)) as simulator:
        checks = check_flight(simulator)
    fix = "Do not train or fly in it; compare its set-up with docs/simulators.md."
    return [
        Finding(check.name, "ok", check.detail)
        if check.passed
        else Finding(check.name, "fail", check.detail, fix)
        for check in checks
    ]
