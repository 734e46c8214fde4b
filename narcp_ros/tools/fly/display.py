"""What `narcp fly` prints, during a flight and after it."""

import sys
from collections.abc import Mapping, Sequence
from typing import Any

from narcp_ros.tasks.flight.task import FlightTask
from narcp_ros.tools.fly.log import Row
from narcp_ros.tools.fly.run import Flight
from narcp_ros.tools.fly.summary import errors, scene
from narcp_ros.tools.sitl.figures import describe_firmware
from narcp_ros.tools.sitl.programs import program_of


def fly_with_progress(flight: Flight, task: FlightTask | None) -> None:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn

    plan = flight.plan
    print(
        f"Flying {plan.policy} for {plan.seconds:g} s. To watch, or give orders, from another "
        "terminal:\n"
        f"  ROS_DOMAIN_ID={flight.domain} narcp monitor --namespace {flight.namespace}\n"
        f"  ROS_DOMAIN_ID={flight.domain} narcp say --namespace {flight.namespace}",
        file=sys.stderr,
    )
    if program_of(plan.sim):
        print("First the two vehicles start and take off, in about a minute.", file=sys.stderr)
    console = Console(stderr=True)
    columns = (BarColumn(), TextColumn("{task.description}", markup=False))
    with Progress(*columns, console=console, auto_refresh=False, transient=True) as progress:
        bar = progress.add_task("starting the nodes", total=plan.seconds)
        printed_s, told = 0.0, 0

        def show(rows: Sequence[Row]) -> None:
            nonlocal printed_s, told
            for row in rows[told:]:
                said = [f"> {words}" for words in row.orders] + [f"  {t}" for t in row.readbacks]
                for text in said:
                    console.print(
                        f"{row.time_s:5.1f} s {text}",
                        markup=False,
                        highlight=False,
                        emoji=False,
                        soft_wrap=True,
                    )
            told = len(rows)
            if rows and plan.orders:
                clock = f"{rows[-1].time_s:4.1f}/{plan.seconds:g} s"
                progress.update(bar, completed=rows[-1].time_s, description=clock)
            elif rows:
                line = f"{rows[-1].time_s:4.1f}/{plan.seconds:g} s  {_errors(rows[-1], task)}"
                progress.update(bar, completed=rows[-1].time_s, description=line)
                if not console.is_terminal and rows[-1].time_s >= printed_s + plan.seconds / 6:
                    printed_s += plan.seconds / 6
                    print(line, file=sys.stderr)
            progress.refresh()

        flight.run(show)


def _errors(row: Row, task: FlightTask | None) -> str:
    if task:
        seen = task.measure(scene([row]))
        return "  ".join(f"{name} {seen[name].item():+.2f}" for name in task.errors)
    bearing, elevation, gap = errors([row])[0]
    return f"bearing {bearing:+.2f}  elevation {elevation:+.2f} rad  gap {gap:+.2f} m"


def title(result: dict[str, Any]) -> str:
    scores = "" if "scores" in result else "general {general:.1f}%, precise {precise:.1f}%, "
    return ("{policy} on {scenario}, {sim} simulator: " + scores + "{rate_hz:.1f} Hz").format(
        **result
    )


def _order_line(number: int, order: dict[str, Any]) -> str:
    if order["start_s"] is None:
        return f"  {number}. {order['words']}\n     not flown: the node did not read it back so"
    after_s = order["reached_after_s"]
    reached = "never there" if after_s is None else f"there after {after_s:.1f} s"
    return (
        f"  {number}. {order['readback']}\n     {'obeyed' if order['obeyed'] else 'missed'}: "
        f"{reached}; {order['end_error_m']:.2f} m and {order['end_error_rad']:.2f} rad off at last"
    )


def describe(result: dict[str, Any], units: Mapping[str, str]) -> str:
    """`units` are those of a task's own scores."""
    cut = "" if result["complete"] else " (cut short)"
    heading = "{policy} on {scenario}, seed {seed}, {seconds:g} s".format(**result) + cut
    own = result.get("scores", {}).items()
    scores = [f"  {name:10} {value:.3g} {units.get(name, '')}".rstrip() for name, value in own]
    lines = []
    if "orders" in result:
        scores = [_order_line(number, order) for number, order in enumerate(result["orders"], 1)]
        lines.append("  general    {general:.1f}% of the time within 1 m of the place, once there")
        lines.append("  precise    {precise:.1f}% within 0.25 m and 0.141 rad")
    elif not scores:
        lines.append("  general    {general:.1f}%")
        lines.append("  precise    {precise:.1f}%  (both errors at once: {both_precise:.1f}%)")
    lines.append("  commands   {rate_hz:.2f} Hz, longest gap {max_gap_ms:.0f} ms")
    if result["fresh_share"] is not None:
        lines.append("  fresh      {fresh_share:.1%} of periods had a new decision on a new state")
    if result["latency_ms"]["p50"] is not None:
        lines.append("  latency    p50 {latency_ms[p50]:.2f} ms, p99 {latency_ms[p99]:.2f} ms")
    lines += describe_firmware(result)
    if result["real_time_factor"] < 0.95:
        lines.append("  simulator  {real_time_factor:.2f} times real time")
    lines.append("  plot       {plot}")
    if result["animation"]:
        lines.append("  animation  {animation}")
    if result["recording"]:
        lines.append("  recording  {recording}")
    return "\n".join([heading, *scores, "\n".join(lines).format(**result)])
