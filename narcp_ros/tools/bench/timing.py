"""Times whole decisions, state in to command out, with every way interleaved in one run."""

import os
import resource
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from narcp_ros.core.state import State
from narcp_ros.evaluation.benchmark import fly_episodes
from narcp_ros.inference.errors import Unavailable
from narcp_ros.inference.machine import cpu_description
from narcp_ros.inference.native import AVX2, THIS_CPU
from narcp_ros.policy.engines.cache import compiled_policy
from narcp_ros.policy.engines.compiled import Compiled
from narcp_ros.policy.engines.contest import MIN_AGREEMENT
from narcp_ros.policy.engines.int8 import Int8Engine
from narcp_ros.policy.engines.interface import PolicyEngine
from narcp_ros.policy.engines.selection import COMPILED_ENGINES
from narcp_ros.policy.engines.tail_engine import TailEngine
from narcp_ros.policy.engines.trials import EngineCheck, agreement
from narcp_ros.policy.model_pilot import ModelPilot
from narcp_ros.policy.pilot import Decision, Pilot
from narcp_ros.support.errors import NarcpError, require
from narcp_ros.tasks.observation import Observation, concatenate
from narcp_ros.tasks.writer import Prefixes

TURN_DECISIONS = 20  # that one way makes before the next has its turn
SLOW_WAYS = {"per_action": 4, "generate": 4}  # these take one state in so many
EAGER_WAYS = ("torch", *SLOW_WAYS)  # too slow to be checked on more states than are timed
SETTLE_S = 0.02
FLIGHT_STEPS = 100
AGREEMENT_STATES = 500  # at least, however few are timed
REFERENCE_BATCH = 20
FEATURES = ("avx2", "avx512f", "avx512_vnni", "avx_vnni", "avx512_bf16", "amx_int8", "asimddp")

Encounter = tuple[State, State, float]
Maker = Callable[[Compiled, int], PolicyEngine]  # from a number of threads too


class Timed(NamedTuple):
    ms: float
    decision: Decision
    seen: Observation


def encounters(
    pilot: Pilot, subtask: str | None, count: int, shuffled: bool = True
) -> list[Encounter]:
    """Different states from the pilot's own flights, approaches included.

    Only those that are not `shuffled` give a pilot a vehicle to learn.
    """
    task = pilot.flight_task.changed(scenario=pilot.task.typical_scenario)
    flights = fly_episodes(
        pilot, task.draw(0, -(-count // FLIGHT_STEPS)), subtask, steps=FLIGHT_STEPS
    )
    seen = concatenate(flights.seen).take(flights.live.ravel())
    own, target = seen.states("own"), seen.states("target")
    by_flight = np.argsort(flights.live.nonzero()[1], kind="stable")
    order = np.random.default_rng(0).permutation(len(seen)) if shuffled else by_flight
    rows = order[:count].tolist()
    return [(own.one(i), target.one(i), float(seen["standoff_m"][i])) for i in rows]


def _compiled(pilot: ModelPilot) -> Compiled:
    runner = pilot.runner
    return runner.compiled if isinstance(runner, TailEngine) else compiled_policy(pilot.bundle)


def _held_to_avx2(pilot: ModelPilot, threads: int) -> ModelPilot:
    """The pilot on our AVX2 kernel. Call it before PyTorch and OpenVINO load, to hold them too."""
    if "avx2" not in cpu_description()[1]:
        raise NarcpError("This CPU has no AVX2; leave out --avx2.")
    os.environ.update(
        ONEDNN_MAX_CPU_ISA="AVX2", ATEN_CPU_CAPABILITY="avx2", MKL_ENABLE_INSTRUCTIONS="AVX2"
    )
    return ModelPilot(pilot.bundle, Int8Engine(_compiled(pilot), threads, AVX2), name=pilot.name)


def _reference_choices(
    tuned: ModelPilot, reference: PolicyEngine, stream: list[Encounter]
) -> dict[Prefixes, EngineCheck]:
    """The prompts that `tuned` writes in these states and PyTorch's choices, by their start."""
    written = defaultdict(list)
    for encounter in stream:
        tuned.decide(*encounter)
        assert tuned.decision is not None and tuned.seen is not None
        written[tuned.writer.prefixes(tuned.seen)[0]].append(tuned.decision.prompts)
    _start_afresh(tuned)
    checks = {}
    for prefixes, prompts in written.items():
        choices = []
        for first in range(0, len(prompts), REFERENCE_BATCH):
            some = prompts[first : first + REFERENCE_BATCH]
            choices += reference.read(some, [prefixes] * len(some)).logits.argmax(axis=2).tolist()
        checks[prefixes] = EngineCheck(prompts, choices)
    return checks


def _agreement(engine: PolicyEngine, checks: dict[Prefixes, EngineCheck]) -> float:
    shares = [agreement(engine, check, prefixes) for prefixes, check in checks.items()]
    return float(np.average(shares, weights=[len(check.prompts) for check in checks.values()]))


def _start_afresh(pilot: Pilot) -> None:
    """So that it writes the same prompts as a pilot that was just loaded."""
    pilot.reset()
    pilot.learner.start_from(pilot.learner.start)


def _peers(tuned: ModelPilot, checks: dict[Prefixes, EngineCheck], avx2: bool) -> dict[str, Maker]:
    from narcp_ros.tools.bench import llama_peer, onnx_peer, openvino_peer

    usual = tuned.writer.prefixes_for()
    makers: dict[str, Maker] = {
        "onnx_int8": onnx_peer.OnnxInt8Peer,
        "onnx_uint8": partial(onnx_peer.OnnxInt8Peer, unsigned=True),
        "onnx_blocks": onnx_peer.OnnxBlocksPeer,
        "openvino": openvino_peer.OpenVinoPeer,
        "openvino_int8": partial(openvino_peer.OpenVinoInt8Peer, prefixes=usual),
        "openvino_w8": openvino_peer.OpenVinoWeightsPeer,
    }
    fastest = partial(llama_peer.fastest_llama_peer, checks=checks, avx2=avx2)
    return makers | {"llama_cpp": fastest}


def _contenders(
    tuned: ModelPilot, reference: PolicyEngine, peers: dict[str, Maker], threads: int, avx2: bool
) -> tuple[dict[str, ModelPilot], dict[str, str]]:
    """The pilots to time, and why any is left out."""
    baselines, bundle = require("narcp_ros.tools.bench.baselines", "torch"), tuned.bundle
    contenders = {
        "tuned": tuned,
        "torch": ModelPilot(bundle, baselines.Eager(reference, per_action=False)),
        "per_action": ModelPilot(bundle, baselines.Eager(reference, per_action=True)),
    }
    if tuned.language.composite:
        contenders["generate"] = baselines.Generating(bundle, reference)
    others = {name: make for name, make in COMPILED_ENGINES.items() if name != tuned.engine}
    left_out = {}
    for name, make in (others | peers).items():
        try:
            if avx2 and name.startswith("onnx"):
                raise Unavailable("ONNX Runtime cannot be held to AVX2.")
            contenders[name] = ModelPilot(bundle, make(_compiled(tuned), threads))
        except NarcpError as error:
            left_out[name] = str(error)
    return contenders, left_out


def _settle() -> None:
    """Wait, a second at most, until the last way's threads have stopped spinning."""
    for _ in range(round(1 / SETTLE_S)):
        used_s = time.process_time()
        time.sleep(SETTLE_S)
        if time.process_time() - used_s < SETTLE_S / 20:
            return


def _time(
    contenders: dict[str, ModelPilot], stream: list[Encounter]
) -> dict[str, dict[int, Timed]]:
    """For each way, by the state's place in the stream."""
    timed: dict[str, dict[int, Timed]] = {name: {} for name in contenders}
    for pilot in contenders.values():
        pilot.decide(State((0, 0, 30)), State((7, 2, 31)))  # a first call compiles kernels
    for first in range(0, len(stream), TURN_DECISIONS):
        end = min(first + TURN_DECISIONS, len(stream))
        for name, pilot in contenders.items():
            _settle()
            for index in range(first, end, SLOW_WAYS.get(name, 1)):
                started = time.perf_counter()
                pilot.decide(*stream[index])
                took_ms = 1e3 * (time.perf_counter() - started)
                assert pilot.decision is not None and pilot.seen is not None
                timed[name][index] = Timed(took_ms, pilot.decision, pilot.seen)
    return timed


def _same_choices(name: str, timed: dict[str, dict[int, Timed]], eager: ModelPilot) -> float:
    same = []
    for index, row in timed[name].items():
        expected = timed["torch"][index].decision
        if name in SLOW_WAYS:  # it skipped states, so a task with a memory showed it other numbers
            expected = eager.describe(row.seen, eager.choose(row.seen))
        same.append(row.decision.indices == expected.indices)
    return float(np.mean(same))


def _peak_mb() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def _summary(times_ms: list[float]) -> dict[str, float]:
    p50, p99, most = np.percentile(times_ms, [50, 99, 100]).tolist()
    mean = float(np.mean(times_ms))
    return {"p50": p50, "p99": p99, "max": most, "mean": mean, "decisions": len(times_ms)}


def bench(
    tuned: ModelPilot,
    subtask: str | None,
    decisions: int,
    threads: int,
    peers: bool,
    avx2: bool = False,
) -> dict[str, Any]:
    tuned = _held_to_avx2(tuned, threads) if avx2 else tuned
    stream = encounters(tuned, subtask, max(decisions, AGREEMENT_STATES))
    tuned_mb = _peak_mb()
    _start_afresh(tuned)
    reference = require("narcp_ros.tools.bench.baselines", "torch").TorchEngine(
        tuned.bundle, threads
    )
    checks = _reference_choices(tuned, reference, stream)
    makers = _peers(tuned, checks, avx2) if peers else {}
    contenders, left_out = _contenders(tuned, reference, makers, threads, avx2)
    for way, prefixes in product(contenders.values(), checks):
        way.runner.prepare(prefixes)  # as `tuned` has by now
    timed = _time(contenders, stream[:decisions])
    agreements = {
        name: _same_choices(name, timed, contenders["torch"])
        if name in EAGER_WAYS
        else _agreement(way.runner, checks)
        for name, way in contenders.items()
    }
    latency = {name: _summary([row.ms for row in rows.values()]) for name, rows in timed.items()}
    by_speed = sorted(set(timed) - {"tuned", "int8"}, key=lambda name: latency[name]["p50"])
    stages = [row.decision.stage_ms for row in timed["tuned"].values()]
    memory = {"tuned": tuned_mb, "all_ways": _peak_mb()}
    terms = None
    with suppress(Unavailable):  # a model that cannot be compiled, or no C compiler
        from narcp_ros.tools.bench.limit import limit_terms

        terms = limit_terms(_compiled(tuned).shape, threads, AVX2 if avx2 else THIS_CPU)
    model, features = cpu_description()
    return {
        "policy": tuned.name,
        "engine": tuned.engine,
        "task": subtask or tuned.task.label,
        "threads": threads,
        "held_to_avx2": avx2,
        "latency_ms": latency,
        "model_ms": {
            name: float(np.median([row.decision.stage_ms["model"] for row in rows.values()]))
            for name, rows in timed.items()
        },
        "stage_ms": {
            name: float(np.median([stage[name] for stage in stages])) for name in stages[0]
        },
        "agreement": agreements["tuned"],
        "agreement_states": len(stream),
        "agreements": agreements,
        "min_agreement": MIN_AGREEMENT,
        "fastest_peer": next(name for name in by_speed if agreements[name] >= MIN_AGREEMENT),
        "limit_ms": terms and max(terms["compute_ms"], terms["memory_ms"]),
        "limit": terms,
        "settings": {
            n: s for n, way in contenders.items() if (s := getattr(way.runner, "setting", None))
        },
        "left_out": left_out,
        "peak_memory_mb": memory,
        "cpu": {"model": model, "features": [name for name in FEATURES if name in features]},
    }
