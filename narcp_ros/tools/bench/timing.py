"""Times whole decisions, state in to command out, with every way interleaved in one run."""

import resource
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from narcp_ros.core.state import State
from narcp_ros.evaluation import fly_episodes
from narcp_ros.policy.engines.cache import compiled_policy
from narcp_ros.policy.engines.native import cpu_description
from narcp_ros.policy.engines.selection import COMPILED_ENGINES
from narcp_ros.policy.engines.tail_engine import TailEngine
from narcp_ros.policy.model_pilot import ModelPilot
from narcp_ros.policy.pilot import Decision, Pilot
from narcp_ros.support.errors import NarcpError, require
from narcp_ros.tasks.observation import concatenate

TURN_DECISIONS = 20  # that one way makes before the next has its turn
SLOW_WAYS = {"per_action": 4, "generate": 4}  # these take one state in so many
SETTLE_S = 0.02
FLIGHT_STEPS = 100
FEATURES = ("avx2", "avx512f", "avx512_vnni", "avx_vnni", "avx512_bf16", "amx_int8", "asimddp")

Encounter = tuple[State, State, float]


def _stream(pilot: Pilot, subtask: str | None, count: int) -> list[Encounter]:
    """Different states from the pilot's own flights, approaches included."""
    task = pilot.flight_task.changed(scenario=pilot.task.typical_scenario)
    flights = fly_episodes(
        pilot, task.draw(0, -(-count // FLIGHT_STEPS)), subtask, steps=FLIGHT_STEPS
    )
    seen = concatenate(flights.seen).take(flights.live.ravel())
    own, target = seen.states("own"), seen.states("target")
    rows = np.random.default_rng(0).permutation(len(seen))[:count].tolist()
    return [(own.one(i), target.one(i), float(seen["standoff_m"][i])) for i in rows]


def _ways(
    tuned: ModelPilot, threads: int, peers: bool
) -> tuple[dict[str, ModelPilot], dict[str, str]]:
    """The pilots to time, and why any is left out."""
    baselines = require("narcp_ros.tools.bench.baselines", "torch")
    from narcp_ros.tools.bench.llama_peer import fastest_llama_peer
    from narcp_ros.tools.bench.openvino_peer import OpenVinoPeer

    bundle, reference = tuned.bundle, baselines.TorchEngine(tuned.bundle, threads)
    ways = {
        "tuned": tuned,
        "torch": ModelPilot(bundle, baselines.Eager(reference, per_action=False)),
        "per_action": ModelPilot(bundle, baselines.Eager(reference, per_action=True)),
    }
    if tuned.language.composite:
        ways["generate"] = baselines.Generating(bundle, reference)
    others: dict[str, Callable[..., Any]] = dict(COMPILED_ENGINES)
    others.pop(tuned.engine, None)
    if peers:
        llama_peer = partial(fastest_llama_peer, prefixes=tuned.writer.prefixes_for())
        others |= {"llama_cpp": llama_peer, "openvino": OpenVinoPeer}
    left_out = {}
    for name, make in others.items():
        try:
            runner = tuned.runner
            compiled = (
                runner.compiled if isinstance(runner, TailEngine) else compiled_policy(bundle)
            )
            ways[name] = ModelPilot(bundle, make(compiled, threads))
        except NarcpError as error:
            left_out[name] = str(error)
    return ways, left_out


def _settle() -> None:
    """Wait, a second at most, until the last way's threads have stopped spinning."""
    for _ in range(round(1 / SETTLE_S)):
        used_s = time.process_time()
        time.sleep(SETTLE_S)
        if time.process_time() - used_s < SETTLE_S / 20:
            return


def _time(
    ways: dict[str, ModelPilot], stream: list[Encounter]
) -> dict[str, dict[int, tuple[float, Decision]]]:
    """For each way and state, the milliseconds and the decision."""
    timed: dict[str, dict[int, tuple[float, Decision]]] = {name: {} for name in ways}
    for pilot in ways.values():
        pilot.decide(State((0, 0, 30)), State((7, 2, 31)))  # a first call compiles kernels
    for first in range(0, len(stream), TURN_DECISIONS):
        end = min(first + TURN_DECISIONS, len(stream))
        for name, pilot in ways.items():
            _settle()
            for index in range(first, end, SLOW_WAYS.get(name, 1)):
                started = time.perf_counter()
                pilot.decide(*stream[index])
                took_ms = 1e3 * (time.perf_counter() - started)
                assert pilot.decision is not None
                timed[name][index] = took_ms, pilot.decision
    return timed


def _peak_mb() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def _summary(times_ms: list[float]) -> dict[str, float]:
    p50, p99, most = np.percentile(times_ms, [50, 99, 100]).tolist()
    mean = float(np.mean(times_ms))
    return {"p50": p50, "p99": p99, "max": most, "mean": mean, "decisions": len(times_ms)}


def bench(
    tuned: ModelPilot, subtask: str | None, decisions: int, threads: int, peers: bool
) -> dict[str, Any]:
    stream = _stream(tuned, subtask, decisions)
    tuned_mb = _peak_mb()
    ways, left_out = _ways(tuned, threads, peers)
    timed = _time(ways, stream)
    agreements = {
        name: float(
            np.mean([d.indices == timed["torch"][i][1].indices for i, (_, d) in rows.items()])
        )
        for name, rows in timed.items()
    }
    stages = [decision.stage_ms for _, decision in timed["tuned"].values()]
    memory = {"tuned": tuned_mb, "all_ways": _peak_mb()}
    terms = None
    if isinstance(tuned.runner, TailEngine):
        from narcp_ros.tools.bench.limit import limit_terms

        terms = limit_terms(tuned.runner.compiled.shape, tuned.engine, threads)
    model, features = cpu_description()
    return {
        "policy": tuned.name,
        "engine": tuned.engine,
        "task": subtask or tuned.task.label,
        "threads": threads,
        "latency_ms": {
            name: _summary([ms for ms, _ in rows.values()]) for name, rows in timed.items()
        },
        "stage_ms": {
            name: float(np.median([stage[name] for stage in stages])) for name in stages[0]
        },
        "agreement": agreements["tuned"],
        "agreements": agreements,
        "limit_ms": terms and max(terms["compute_ms"], terms["memory_ms"]),
        "limit": terms,
        "settings": {
            n: s for n, way in ways.items() if (s := getattr(way.runner, "setting", None))
        },
        "left_out": left_out,
        "peak_memory_mb": memory,
        "cpu": {"model": model, "features": [name for name in FEATURES if name in features]},
    }
