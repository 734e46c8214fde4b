"""What a check finds, and the names by which checks are waived."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Literal

from narcp_ros.support.errors import NarcpError

CHECKS = (
    *("vehicle", "confirm_orders", "fence_radius"),  # the policy node's settings
    *("take_over", "loss_action", "loss_timeout", "autopilot_fence"),  # the autopilot's
    *("uplink", "landed_state", "estimator", "target_estimator"),  # what it reports
    *("odometry", "target", "commands", "rates", "clocks", "frames", "qos"),  # the topics
    *("diagnostics", "latency"),  # how the nodes say that they are
)


@dataclass(frozen=True)
class Finding:
    name: str
    result: Literal["ok", "warn", "fail"]
    detail: str
    fix: str = ""
    check: str = ""  # of CHECKS; empty where it cannot be waived


def finding_from(name: str, error: str) -> Finding:
    """A failure from one of our error lines, which read "cause; fix"."""
    cause, found, fix = error.rpartition("; ")
    if not found:
        return Finding(name, "fail", error, "See the node's log.")
    return Finding(name, "fail", cause, fix[:1].upper() + fix[1:])


def under(check: str, *findings: Finding) -> Iterator[Finding]:
    return (replace(finding, check=check) for finding in findings)


def read_waivers(names: Iterable[str]) -> tuple[str, ...]:
    """Each check once. No word stands for several."""
    waived = tuple(dict.fromkeys(filter(None, (name.strip().lower() for name in names))))
    for name in waived:
        if name not in CHECKS:
            raise NarcpError(
                f"{name!r:.40} is no check; waive each by its own name: {', '.join(CHECKS)}."
            )
    return waived


def waive(findings: Iterable[Finding], waived: Collection[str]) -> list[Finding]:
    """A waived failure is still shown, as a warning."""
    return [
        replace(each, result="warn", detail=f"{each.detail} (waived)")
        if each.result == "fail" and each.check in waived
        else each
        for each in findings
    ]


def refusal(failures: Collection[Finding]) -> str:
    """One line that names each failure and its fix. Empty with none."""
    causes = " ".join(f"{each.name}: {each.detail}. {each.fix}" for each in failures)
    checks = ",".join(dict.fromkeys(each.check for each in failures if each.check))
    way_out = f" To fly in spite of that, start the bridge with waive:={checks}." if checks else ""
    return f"Not ready to fly. {causes}{way_out}" if failures else ""
