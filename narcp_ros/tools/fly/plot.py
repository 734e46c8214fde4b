"""The picture of a flight: both paths, the errors and the latency."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from narcp_ros.core.state import Floats
from narcp_ros.support.files import atomic_path
from narcp_ros.tasks.flight.task import FlightTask
from narcp_ros.tasks.pursuit.scores import SUBTASKS
from narcp_ros.tools.fly.log import Row
from narcp_ros.tools.fly.summary import errors, paths, scene

BLUE, ORANGE, GREEN, GREY = "#0072b2", "#d55e00", "#009e73", "#777777"  # colour-blind safe
SIGHT_LINES = 12


def plot_flight(
    rows: Sequence[Row], title: str, period_ms: float, path: Path, task: FlightTask | None = None
) -> None:
    """With a task, its own errors and rates take the place of the pursuit's."""
    figure = Figure(figsize=(12, 6.5), layout="constrained")
    axes = figure.subplot_mosaic(
        [["map", "angles"], ["map", "gap"], ["height", "latency"]], width_ratios=[1, 1.25]
    )
    time_s = np.array([row.time_s for row in rows])
    _plot_paths(axes["map"], axes["height"], time_s, rows)
    if task:
        seen = task.measure(scene(rows))
        for key, names in (("angles", task.errors or task.language.numbers), ("gap", task.rates)):
            for name in names:
                axes[key].plot(time_s, seen[name], label=name)
    else:
        _plot_errors(axes["angles"], axes["gap"], time_s, errors(rows))
    _plot_latency(axes["latency"], rows, period_ms)
    for name, panel in axes.items():
        panel.grid(alpha=0.25)
        panel.spines[["top", "right"]].set_visible(False)
        if name != "map":
            panel.set_xlim(0, time_s[-1])
        if panel.get_legend_handles_labels()[0]:
            panel.legend(
                loc="lower right", bbox_to_anchor=(1, 1), ncols=3, frameon=False, borderaxespad=0
            )
    figure.suptitle(title, fontweight="bold", parse_math=False)
    with atomic_path(path) as draft:
        figure.savefig(draft, dpi=110)


def _plot_paths(top: Axes, side: Axes, time_s: Floats, rows: Sequence[Row]) -> None:
    own, target = (states.position for states in paths(rows))
    marks = np.linspace(0, len(rows) - 1, SIGHT_LINES).astype(int)
    east, north = np.stack([own[marks, :2], target[marks, :2]]).transpose(2, 0, 1)
    top.plot(east, north, color=GREY, linewidth=0.7)[0].set_label("line of sight")
    for position, colour, name, style in (
        (own, BLUE, "pursuer", "-"),
        (target, ORANGE, "target", "--"),
    ):
        top.plot(position[:, 0], position[:, 1], style, color=colour, label=name)
        top.plot(position[marks, 0], position[marks, 1], ".", color=colour)
        top.plot(position[0, 0], position[0, 1], "o", color=colour, markerfacecolor="white")
        side.plot(time_s, position[:, 2], style, color=colour)
    top.annotate("start", (own[0, 0], own[0, 1]), (6, -12), textcoords="offset points", color=GREY)
    top.set(xlabel="east (m)", ylabel="north (m)")
    top.set_aspect("equal", adjustable="datalim")
    side.set(xlabel="time (s)", ylabel="height (m)")


def _plot_errors(angles: Axes, gap: Axes, time_s: Floats, error: Floats) -> None:
    angles.plot(time_s, error[:, 0], color=BLUE, label="bearing")
    angles.plot(time_s, error[:, 1], color=ORANGE, label="elevation")
    gap.plot(time_s, error[:, 2], color=BLUE, label="range less stand-off")
    for panel, task, label in ((angles, "direction", "error (rad)"), (gap, "distance", "gap (m)")):
        limit = SUBTASKS[task].precise
        panel.axhspan(-limit, limit, color=GREEN, alpha=0.15, linewidth=0, label="precise")
        panel.set_ylabel(label)


def _plot_latency(panel: Axes, rows: Sequence[Row], period_ms: float) -> None:
    points = [(row.time_s, value) for row in rows for value in row.latency_ms]
    label = "each decision"
    if not points:
        reports = [row for row in rows if "p50_ms" in row.reported]
        points = [(row.time_s, float(row.reported["p50_ms"])) for row in reports]
        label = "running median"
    panel.plot(*np.reshape(points, (-1, 2)).T, ".", color=BLUE, markersize=3, label=label)
    panel.axhline(period_ms, color=ORANGE, linestyle="--", label="control period")
    panel.set(xlabel="time (s)", ylabel="latency (ms)", yscale="log")
    panel.yaxis.set_major_formatter("{x:g}")
