"""Markdown tables from raw results, with the paper's figures beside ours."""

import re
from collections.abc import Sequence

import numpy as np

from narcp_training.experiments import paper
from narcp_training.experiments.plan import (
    COMPOSITE,
    CONTINUOUS,
    METHODS,
    ON_TASKS,
    ON_UNSEEN,
    PLAIN,
    Trial,
)
from narcp_training.experiments.results import Result, Results

_PILOTS = ("fast", "full", "classical", "oracle", "random", "hold")
_COMPARED = ("untuned", "twosome", "twosome_dr", "narcp", "all_candidate", "random_weights", "mlp")
_UPDATES = {"ppo": "PPO", "all_candidate": "all-candidate", None: ""}


def _markdown(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    lines = [f"| {' | '.join(row)} |" for row in (header, *rows)]
    return "\n".join([lines[0], "|" + "---|" * len(header), *lines[1:]])


def _figure(seeds: list[Result], trial: Trial, name: str, decimals: int) -> str:
    """The mean, with the standard deviation over seeds where there are several."""
    values = [getattr(r.scores[trial.key], name) for r in seeds if trial.key in r.scores]
    if not values or None in values:
        return ""
    spread = f" ± {np.std(values, ddof=1):.{decimals}f}" if len(values) > 1 else ""
    return f"{np.mean(values):.{decimals}f}{spread}"


def _rates(seeds: list[Result], trial: Trial) -> str:
    return " / ".join(_figure(seeds, trial, name, 1) for name in ("general", "precise"))


def _who(seeds: list[Result]) -> list[str]:
    first = seeds[0]
    count = f", {len(seeds)} seeds" if len(seeds) > 1 else ""
    return [METHODS[first.method].label + count, _UPDATES.get(first.update, str(first.update))]


def _flown(results: Results, names: Sequence[str], trial: Trial) -> list[list[Result]]:
    return [results[n] for n in names if n in results and trial.key in results[n][0].scores]


def _beside_paper(results: Results, trials: Sequence[Trial], with_bias: bool) -> list[list[str]]:
    rows = []
    for seeds in _flown(results, (*_COMPARED, *_PILOTS), trials[0]):
        name = seeds[0].method
        bias = [_figure(seeds, PLAIN, "policy_bias", 3)] * with_bias
        rows.append([*_who(seeds), *(_rates(seeds, trial) for trial in trials), *bias])
        if trials[0].key in (theirs := paper.RATES.get(name, {})):
            cells = ["*{:.1f} / {:.1f}*".format(*theirs[trial.key]) for trial in trials]
            rows.append(["*in the paper*", "", *cells, *[f"*{paper.BIAS[name]}*"] * with_bias])
    return rows


def _ablation(results: Results) -> str:
    rows = []
    for seeds in _flown(results, (*paper.ABLATION, "fast", "fast_without_cp"), PLAIN):
        biases = [_figure(seeds, PLAIN, name, 4) for name in ("policy_bias", "policy_bias_all")]
        theirs = ["", ""]
        if found := paper.ABLATION.get(seeds[0].method):
            theirs = ["*{:.1f} / {:.1f}*".format(*found), f"*{found[2]}*"]
        rows.append([_who(seeds)[0], _rates(seeds, PLAIN), *biases, *theirs])
    header = ["PPO with", "integrated", "bias, top 4", "bias, all", "*the paper*", "*its bias*"]
    return _markdown(header, rows)


def _views(results: Results) -> str:
    rows = [
        [
            *_who(seeds),
            _rates(seeds, PLAIN),
            _rates(seeds, COMPOSITE),
            _figure(seeds, PLAIN, "policy_bias_all", 3),
        ]
        for seeds in _flown(results, list(METHODS), COMPOSITE)
    ]
    return _markdown(["policy", "update", "joint view", "composite view", "bias, all"], rows)


def _smoothness(results: Results) -> str:
    rows = []
    for seeds in _flown(results, list(METHODS), PLAIN):
        for trial, note in ((PLAIN, ""), (CONTINUOUS, ", continuous")):
            if trial.key in seeds[0].scores:
                label, update = _who(seeds)
                both = _figure(seeds, trial, "both_precise", 1)
                change = _figure(seeds, trial, "command_change", 3)
                rows.append([label + note, update, _rates(seeds, trial), both, change])
    return _markdown(["pilot", "update", "integrated", "both precise", "change a step"], rows)


def tables(results: Results) -> dict[str, str]:
    tasks = [trial.task for trial in ON_TASKS]
    scenarios = [f"`{trial.scenario}`" for trial in ON_UNSEEN]
    return {
        "comparison": _markdown(
            ["pilot", "update", *tasks, "bias, top 4"], _beside_paper(results, ON_TASKS, True)
        ),
        "generalisation": _markdown(
            ["pilot", "update", *scenarios], _beside_paper(results, ON_UNSEEN, False)
        ),
        "ablation": _ablation(results),
        "views": _views(results),
        "smoothness": _smoothness(results),
    }


def fill_page(page: str, made: dict[str, str]) -> str:
    """Replace the table that follows each `<!-- table: NAME -->`."""

    def replacement(found: re.Match[str]) -> str:
        return f"{found[1]}{made[found[2]]}\n" if found[2] in made else found[0]

    return re.sub(r"(<!-- table: (\w+) -->\n)(?:\|.*\n)*", replacement, page)
