"""Train a policy with NAR-CP. With no arguments: the paper's PPO on the `fast` model."""

import argparse
import logging
import re
import shlex
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from narcp_ros.core.fleet import VEHICLE_HELP
from narcp_ros.core.vehicle_file import read_vehicle
from narcp_ros.policy.bundle import open_bundle
from narcp_ros.support.console import (
    INTERRUPTED,
    Parser,
    add_json_argument,
    emit,
    run_guarded,
    whole_number,
)
from narcp_ros.support.errors import NarcpError, require
from narcp_ros.tasks.registry import DEFAULT_TASK
from narcp_training.config import Config, load_config, names_task, setting
from narcp_training.metrics import evaluation_of

if TYPE_CHECKING:
    from narcp_training.trainer import OnRound

RUNS = Path("runs")

USUAL_CONFIGS = {"pursuit": "fast"}  # any other task starts from its own defaults


def _parser() -> Parser:
    parser = Parser(prog="narcp-train", description=__doc__)
    add = parser.add_argument
    add("--config", metavar="FILE", help="YAML, or a committed config's name (default: fast)")
    add("--out", metavar="DIR", type=Path, help="the run's folder (default: a new one in runs/)")
    add("--resume", action="store_true", help="continue the run in --out, or the newest in runs/")
    add("--bundle", metavar="CHECKPOINT", type=Path, help="make a bundle of it, or of a run's last")
    add("--seed", metavar="K", type=whole_number(0))
    add("--recordings", metavar="PATH", nargs="+", help="recorded flights to learn from")
    add("--init", metavar="POLICY", help="start from this bundle")
    add("--vehicle", metavar="NAME|FILE", help=VEHICLE_HELP)
    add("--set", metavar="KEY=VALUE", action="append", default=[], help="change one config key")
    add_json_argument(parser)
    return parser


def _out(args: argparse.Namespace) -> Path:
    if not args.resume:
        return Path(args.out or RUNS / time.strftime("train-%Y%m%d-%H%M%S"))
    folders = [args.out] if args.out else sorted(RUNS.glob("train-*"))
    if not (runs := [folder for folder in folders if (folder / "config.yaml").is_file()]):
        raise NarcpError(
            f"There is no run to resume in {args.out or RUNS}; name a run's folder with --out, "
            "or leave out --resume to start a new one."
        )
    return Path(runs[-1])


def _config(args: argparse.Namespace, out: Path) -> Config:
    changes: list[dict[str, Any]] = [setting(text) for text in args.set]
    changes += [{key: vars(args)[key]} for key in ("seed", "init") if vars(args)[key] is not None]
    if args.recordings:
        changes.append({"recordings": {"paths": args.recordings}})
    if args.vehicle:
        changes.append({"vehicle": asdict(read_vehicle(args.vehicle))})
    name = args.config or (out / "config.yaml" if args.resume else None)
    tasks = [change["task"] for change in changes if "task" in change]
    if args.init and not tasks and not (name and names_task(name)):
        tasks = [open_bundle(args.init).task.name]
        changes.append({"task": tasks[0]})
    usual = USUAL_CONFIGS.get(str(tasks[-1]) if tasks else DEFAULT_TASK)
    return load_config(name or usual, changes, "the command line")


@contextmanager
def progress_bar(title: str) -> Iterator["OnRound"]:
    """A bar on a terminal; in a log, a line for each tenth of the run."""
    from rich import progress
    from rich.console import Console

    console = Console(stderr=True)
    columns = [
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(),
    ]
    with progress.Progress(*columns, console=console, disable=not console.is_terminal) as bar:
        task, shown = bar.add_task(f"{title}: preparing", total=None), -1

        def update(record: dict[str, float], total: int) -> None:
            nonlocal shown
            text = f"{title}: reward {record['reward']:.2f}, {record['states_per_s']:.0f} states/s"
            bar.update(task, completed=record["states"], total=total, description=text)
            if scores := evaluation_of(record):
                listed = ", ".join(f"{name} {value:.1f}" for name, value in scores.items())
                line = f"{title}: after {record['states']} states it scores {listed}"
                console.print(line, markup=False, highlight=False, soft_wrap=True)
            if not console.is_terminal and shown < (tenth := int(10 * record["states"] / total)):
                print(f"{text}, {record['states']}/{total} states", file=sys.stderr)
                shown = tenth

        yield update


def _run(argv: Sequence[str] | None) -> int:
    args = _parser().parse_args(argv)
    logging.basicConfig(format="narcp-train: %(message)s")
    if args.bundle:
        _make_bundle(args)
        return 0
    out = _out(args)
    try:
        _train(args, out)
    except KeyboardInterrupt:
        fate = f"the run is in {out}. To go on: narcp-train --out {shlex.quote(str(out))} --resume"
        fate = fate if (out / "config.yaml").exists() else "nothing was written."
        print(f"narcp-train: Stopped; {fate}", file=sys.stderr)
        return INTERRUPTED
    except (MemoryError, RuntimeError) as error:  # torch raises the second
        if isinstance(error, RuntimeError) and not re.search("out of memory|allocate", str(error)):
            raise
        raise NarcpError(
            "Training ran out of memory; lower optimiser.batch_states, rollout.environments or "
            "model.base.layers, or set model.gradient_checkpointing to true."
        ) from None
    return 0


def _make_bundle(args: argparse.Namespace) -> None:
    others = (args.config, args.resume, args.seed is not None, args.recordings, args.init)
    if not args.out or any(others) or args.vehicle:
        raise NarcpError("--bundle needs a new folder as --out, and takes only --set beside it.")
    maker = require("narcp_training.from_checkpoint", "train")
    position = maker.bundle_checkpoint(args.bundle, args.out, [setting(text) for text in args.set])
    result = {"policy": str(args.out), "states": position.states, "update": position.update_name}
    emit(args, result, f"Wrote {args.out}, the policy after {position.states} states.")


def _train(args: argparse.Namespace, out: Path) -> None:
    config = _config(args, out)
    trainer = require("narcp_training.trainer", "train")
    title = f"warm start and {config.update}" if config.warm_start_states else config.update
    with progress_bar(title) as on_round:
        position = trainer.train(config, out, args.resume, on_round)
    policy = out / "policy" if config.model.kind == "language" else None
    result = {
        **position.model_dump(include={"states", "simulated_states", "seconds"}),
        "update": position.update_name,
        "states_per_s": position.states / max(position.seconds, 1e-9),
        "policy": policy and str(policy),
    }
    text = (
        f"Trained on {position.states} states ({result['update']}) in {position.seconds:.0f} s, "
        f"{result['states_per_s']:.0f} a second. Curves: {out / 'reward.png'}"
    )
    named = f" --task {config.task}" if ":" in config.task else ""
    scoring = f"\nScore it: narcp eval --policy {policy}{named}" if policy else ""
    emit(args, result, text + scoring)


def main(argv: Sequence[str] | None = None) -> int:
    return run_guarded("narcp-train", lambda: _run(argv))
