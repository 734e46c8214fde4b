"""The experiments' figures: reward curves, error densities and a sample flight."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from narcp_ros.support.files import atomic_path
from narcp_ros.tasks.flight.scenarios import STEP_S
from narcp_ros.tasks.pursuit.scores import SUBTASKS
from narcp_training.experiments.plan import DRAWN_FLIGHTS, METHODS, Trial
from narcp_training.experiments.results import ERROR_BINS, ERROR_RANGES, Result, Results

_TASK_REWARDS = {
    "direction": ("reward_turn", "reward_climb"),
    "distance": ("reward_speed",),
    "integrated": ("reward",),
}
_DENSITIES = ("untuned", "twosome", "twosome_dr", "neither", "narcp", "classical")
_COLOURS = {name: f"C{index}" for index, name in enumerate(METHODS)} | {"classical": "black"}


def _label(name: str) -> str:
    return METHODS[name].label.replace("`", "")


def _rewards(results: Results) -> Figure:
    figure = Figure(figsize=(11, 4), layout="constrained")
    for plot, (task, parts) in zip(figure.subplots(1, 3), _TASK_REWARDS.items(), strict=True):
        for name in (name for name in METHODS if name != "fast_without_cp"):  # a longer run
            seeds = [result.curves for result in results.get(name, ()) if result.curves]
            if seeds and (states := seeds[0]["states"]):
                curves = np.array([[seed[part] for part in parts] for seed in seeds]).sum(axis=1)
                colour = _COLOURS[name]
                plot.plot(states, curves.mean(axis=0), color=colour, label=_label(name))
                low, high = curves.min(axis=0), curves.max(axis=0)
                plot.fill_between(states, low, high, color=colour, alpha=0.15, linewidth=0)
        plot.set(title=task, xlabel="states")
        plot.grid(alpha=0.3)
    figure.axes[0].set_ylabel("expected normalised reward")
    return _with_legend(figure)


def _errors(results: Results) -> Figure:
    figure = Figure(figsize=(11, 4), layout="constrained")
    for plot, task in zip(figure.subplots(1, 3), SUBTASKS.values(), strict=True):
        edges = np.linspace(*ERROR_RANGES[task.name], ERROR_BINS + 1)
        for zone, bound, alpha in (("general", task.general, 0.08), ("precise", task.precise, 0.2)):
            start = max(-bound, edges[0])
            plot.axvspan(start, bound, color="green", alpha=alpha, lw=0, label=f"{zone} zone")
        for name in (name for name in _DENSITIES if name in results):
            key = Trial(task.name).key
            shares = [seed.scores[key].error_shares for seed in results[name] if key in seed.scores]
            density = np.mean(shares, axis=0) / np.diff(edges)
            plot.stairs(density, edges, color=_COLOURS[name], label=_label(name), baseline=None)
        sign = ", with the gap's sign" if edges[0] < 0 else ""
        plot.set(title=task.name, xlabel=f"error{sign}", yscale="log", ylim=(0.01, 100))
    figure.axes[0].set_ylabel("density over all steps")
    return _with_legend(figure)


def _with_legend(figure: Figure) -> Figure:
    handles, labels = figure.axes[0].get_legend_handles_labels()
    if handles:
        figure.legend(handles, labels, loc="outside lower center", ncols=5, frameon=False)
    return figure


def _flight(result: Result) -> Figure:
    rows = np.array(result.flight)
    figure = Figure(figsize=(11, 4), layout="constrained")
    above, errors = figure.subplots(1, 2, width_ratios=(2, 3))
    for column, name in ((0, _label(result.method)), (3, "target")):
        above.plot(*rows[:, column : column + 2].T, label=name, marker="o", markevery=[0])
    above.set(xlabel="east (m)", ylabel="north (m)", title="circle, from above")
    above.set_aspect("equal", adjustable="datalim")
    for column, name in enumerate(("bearing (rad)", "elevation (rad)", "gap (m)"), 6):
        errors.plot(STEP_S * np.arange(len(rows)), rows[:, column], label=name)
    errors.set(xlabel="time (s)", title="errors")
    for plot in (above, errors):
        plot.grid(alpha=0.3)
        plot.legend()
    return figure


def draw_figures(results: Results, folder: Path) -> list[Path]:
    figures = {"rewards": _rewards(results), "errors": _errors(results)}
    for name in DRAWN_FLIGHTS:
        if name in results and results[name][0].flight:
            figures.setdefault("flight", _flight(results[name][0]))
    for name, figure in figures.items():
        with atomic_path(folder / f"{name}.png") as draft:
            figure.savefig(draft, dpi=100)
    return [folder / f"{name}.png" for name in figures]
