"""Train the reader of orders. With no arguments: the shipped one."""

import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from narcp_ros.evaluation.order_sets import read_cases
from narcp_ros.orders.bundle import CHOSEN, SUBFOLDER
from narcp_ros.support.console import Parser, add_json_argument, emit, run_guarded
from narcp_ros.support.errors import NarcpError, require
from narcp_training.config import setting
from narcp_training.reader.config import load_config

PROGRAM = "narcp-train-reader"


def _parser() -> Parser:
    parser = Parser(prog=PROGRAM, description=__doc__)
    add = parser.add_argument
    add("--config", metavar="FILE", help="YAML with the keys that differ from the shipped reader's")
    add("--out", metavar="DIR", type=Path, help="the run's folder (default: a new one in runs/)")
    add("--resume", action="store_true", help="continue the run in --out")
    add("--phrases", metavar="FILE", nargs="+", help="phrases of your own, to learn as well")
    add("--set", metavar="KEY=VALUE", action="append", default=[], help="change one config key")
    add_json_argument(parser)
    return parser


def _run(argv: Sequence[str] | None) -> None:
    args = _parser().parse_args(argv)
    if args.resume and not args.out:
        raise NarcpError("--resume needs the run's folder; name it with --out.")
    out = args.out or Path("runs") / time.strftime("reader-%Y%m%d-%H%M%S")
    changes = [*map(setting, args.set), *([{"phrases": args.phrases}] if args.phrases else [])]
    saved = out / "config.yaml"
    config = load_config(
        args.config or (saved if args.resume and saved.exists() else "reader"), changes
    )
    if config.tuning:
        read_cases(config.tuning)  # so that a fault in it shows now, not after the run

    def report(record: dict[str, Any]) -> None:
        done = f"{record['updates']}/{config.all_updates} updates, {record['examples']} examples"
        print(f"{done}, loss {record['loss']:.3f}", file=sys.stderr, flush=True)

    trainer = require("narcp_training.reader.trainer", "train").train(
        config, out, args.resume, report
    )
    scores = require("narcp_training.reader.publish", "train").publish(trainer, out / SUBFOLDER)
    text = (
        f"Trained on {trainer.record['examples']} examples. Of {scores['orders']} tuning orders, "
        f"{scores['obeyed']:.1f}% are read rightly and {scores['wrong']:.1f}% wrongly.\n"
        f"Use it: export {CHOSEN}={out / SUBFOLDER}"
    )
    emit(args, {**trainer.record, "tuning": scores, "reader": str(out / SUBFOLDER)}, text)


def main(argv: Sequence[str] | None = None) -> int:
    return run_guarded(PROGRAM, lambda: _run(argv))
