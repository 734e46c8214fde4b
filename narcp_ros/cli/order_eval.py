"""`narcp eval --orders`."""

import argparse
from typing import Any

from narcp_ros import load_pilot
from narcp_ros.evaluation.order_scores import SHARES, score_orders
from narcp_ros.evaluation.order_sets import read_cases
from narcp_ros.support.console import emit
from narcp_ros.tasks.flight.simulator import Simulator

SHOWN_MISSES = 20


def run(args: argparse.Namespace, simulator: Simulator) -> None:
    from rich.console import Console
    from rich.progress import Progress

    cases = read_cases(args.orders)
    options = {name: getattr(args, name) for name in ("engine", "view", "actions", "seed")}
    pilot = load_pilot(args.policy, **options)
    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as progress:
        bar = progress.add_task("flying the orders", total=len(cases))
        scores = score_orders(
            cases,
            pilot,
            simulator,
            args.seed,
            args.typed,
            lambda: progress.advance(bar),
            quick=args.quick,
        )
    settings = ("policy", "seed", "sim", "vehicle", "typed", "quick")
    about = {name: getattr(args, name) for name in settings}
    result = {**about, "set": args.orders, **scores}
    emit(args, result, _describe(result))


def _describe(result: dict[str, Any]) -> str:
    lines = [
        f"{result['policy']} on {result['set']}{', given the meanings' * result['typed']}",
        f"  {'':10}{'orders':>7}" + "".join(f"{share + ' %':>13}" for share in SHARES),
    ]
    for name, row in {**result["verbs"], "all": result}.items():
        shares = "".join(f"{row[share]:13.1f}" for share in SHARES)
        lines.append(f"  {name:10}{row['orders']:7}{shares}")
    misses = sorted(
        result["misses"], key=lambda miss: (not miss["dangerous"], miss["outcome"] != "wrong")
    )
    for miss in misses[:SHOWN_MISSES]:
        how = "dangerous" if miss["dangerous"] else miss["outcome"]
        lines.append("  line {line}, {0}: {words!r:.80} -> {answer}".format(how, **miss))
    if len(misses) > SHOWN_MISSES:
        lines.append(f"  --json lists the other {len(misses) - SHOWN_MISSES}.")
    return "\n".join(lines)
