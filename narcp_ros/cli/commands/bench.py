"""Time a decision, state in to command out, in every way of running the model."""

import argparse
from typing import Any

from narcp_ros.policy.arguments import TASK_OR_SUBTASK, add_task_argument, take_subtask
from narcp_ros.policy.loading import ENGINES, load_pilot
from narcp_ros.support.console import add_json_argument, emit, whole_number
from narcp_ros.support.errors import NarcpError

MAX_DECISIONS = 100_000
ORDERS = 12


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--policy", default="fast", help="a shipped name or a bundle's folder (default: fast)")
    add("--engine", choices=ENGINES, default="auto", help="what `tuned` runs on")
    add("--decisions", type=whole_number(1), default=300, help="states (default: 300)")
    add_task_argument(parser, TASK_OR_SUBTASK)
    add("--threads", type=whole_number(1), default=2, help="for every way (default: 2)")
    add("--no-peers", action="store_true", help="leave out the peers extra and llama.cpp")
    add("--no-reader", action="store_true", help="leave out the reading of orders")
    add("--avx2", action="store_true", help="hold every way to AVX2, with `tuned` on int8")
    add_json_argument(parser)


def run(args: argparse.Namespace) -> None:
    from narcp_ros.policy.model_pilot import ModelPilot, allowed_threads
    from narcp_ros.tasks.registry import BUILT_IN
    from narcp_ros.tools.bench import reading
    from narcp_ros.tools.bench.timing import bench

    subtask, threads = take_subtask(args), allowed_threads(args.threads)
    if args.decisions > MAX_DECISIONS:
        raise NarcpError(
            f"Cannot time {args.decisions} decisions; ask for {MAX_DECISIONS} at most."
        )
    pilot = load_pilot(args.policy, engine=args.engine, threads=threads, task=args.task)
    if not isinstance(pilot, ModelPilot):
        raise NarcpError(f"{args.policy} has no model to time; name a bundle, such as fast.")
    result = bench(pilot, subtask, args.decisions, threads, not args.no_peers, args.avx2)
    text = _describe(result)
    if not (args.no_reader or args.avx2) and pilot.task.name in BUILT_IN:
        result["reading"] = reading.bench_reading(args.policy, min(args.decisions, ORDERS))
        text += "\n\n" + reading.describe(result["reading"])
    emit(args, result, text)


def _describe(result: dict[str, Any]) -> str:
    cpu, tuned_ms = result["cpu"], result["latency_ms"]["tuned"]["p50"]
    lines = [
        f"{result['policy']} on {cpu['model']} ({' '.join(cpu['features'])}), "
        f"{result['threads']} threads; tuned is engine {result['engine']}, and agreement is of "
        f"{result['agreement_states']} states{'; held to AVX2' * result['held_to_avx2']}",
        f"{'ms':14}{'p50':>9}{'p99':>9}{'max':>9}{'model':>9}{'/ tuned':>9}{'agrees':>8}",
    ]
    for name, times in result["latency_ms"].items():
        cells = [times["p50"], times["p99"], times["max"], result["model_ms"][name]]
        share = result["agreements"][name]
        mark = "!" if share < result["min_agreement"] else " "
        note = (
            f"{times['p50'] / tuned_ms:9.1f}{share:8.1%}{mark} {result['settings'].get(name, '')}"
        )
        lines.append(f"{name:14}{''.join(f'{ms:9.2f}' for ms in cells)}{note}".rstrip())
    peer = result["fastest_peer"]
    ratio = result["latency_ms"][peer]["p50"] / tuned_ms
    lines.append(
        f"! agrees with PyTorch in under {result['min_agreement']:.0%} of the states. Of the rest, "
        f"{peer} is the fastest peer: it takes {ratio:.2f} times as long."
    )
    lines += [f"{name}: left out. {why}" for name, why in result["left_out"].items()]
    stages = ", ".join(f"{name} {ms:.3f}" for name, ms in result["stage_ms"].items())
    lines.append(f"Stages of tuned, median ms: {stages}")
    if terms := result["limit"]:
        limit_ms = result["limit_ms"]
        lines += [
            f"Limit: {limit_ms:.3f} ms; tuned takes {tuned_ms / limit_ms:.2f} times that, and its "
            f"model {result['model_ms']['tuned'] / limit_ms:.2f} times. It is the greater of",
            f"  {terms['operations'] / 1e6:.0f} M {terms['number_type']} operations at "
            f"{terms['operations_per_s'] / 1e9:.0f} G/s = {terms['compute_ms']:.3f} ms",
            f"  {terms['weight_bytes'] / 1e6:.1f} MB of weights at "
            f"{terms['bytes_per_s'] / 1e9:.1f} GB/s = {terms['memory_ms']:.3f} ms",
        ]
    memory = result["peak_memory_mb"]
    lines.append(
        f"Peak memory: {memory['tuned']:.0f} MB tuned alone, {memory['all_ways']:.0f} MB with all"
    )
    return "\n".join(lines)
