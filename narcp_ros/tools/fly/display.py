"""What `narcp fly` prints, during a flight and after it."""

import sys
from collections.abc import Mapping, Sequence
from typing import Any

from narcp_ros.recordings.legs import describe_legs, describe_pursuit
from narcp_ros.support.console import printable
from narcp_ros.tasks.flight.task import FlightTask
from narcp_ros.tools.fly.firmware_figures import describe_firmware
from narcp_ros.tools.fly.log import Row
from narcp_ros.tools.fly.run import Flight
from narcp_ros.tools.fly.scenery_figures import describe_scenery
from narcp_ros.tools.fly.summary import errors, scene
from narcp_ros.tools.sitl.programs import program_of

RATED = ("orders", "pursuit")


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
        printed_s, shown, ordered = 0.0, 0, False

        def show(rows: Sequence[Row]) -> None:
            nonlocal printed_s, shown, ordered
            news, shown = rows[shown:], len(rows)
            for row in news:
                said = [f"> {words}" for words in row.orders] + [f"  {t}" for t in row.readbacks]
                for text in said:
                    console.print(
                        f"{row.time_s:5.1f} s {text}",
                        markup=False,
                        highlight=False,
                        emoji=False,
                        soft_wrap=True,
                    )
            ordered = ordered or any(told["order"] for row in news for told in row.progress)
            if rows and (ordered or not rows[-1].target):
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
    scores = "general {general:.1f}%, precise {precise:.1f}%, " * (result["scored_by"] in RATED)
    return ("{policy} on {scenario}, {sim} simulator: " + scores + "{rate_hz:.1f} Hz").format(
        **result
    )


def describe(result: dict[str, Any], units: Mapping[str, str]) -> str:
    """`units` are those of a task's own scores."""
    cut = "" if result["complete"] else " (cut short)"
    heading = "{policy} on {scenario}, seed {seed}, {seconds:g} s".format(**result) + cut
    own = result.get("scores", {}).items()
    scores = [f"  {name:10} {value:.3g} {units.get(name, '')}".rstrip() for name, value in own]
    lines = []
    scores += map(printable, describe_legs(result.get("orders", ())))
    if result["scored_by"] == "orders":
        scores += describe_pursuit(result["pursuit"])
        lines.append("  general    {general:.1f}% of the time within 1 m of the place, once there")
        lines.append("  precise    {precise:.1f}% within 0.25 m and 0.141 rad")
    elif result["scored_by"] == "pursuit":
        lines.append("  general    {general:.1f}%")
        lines.append("  precise    {precise:.1f}%  (both errors at once: {both_precise:.1f}%)")
    lines += describe_scenery(result)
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
