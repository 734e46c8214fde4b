"""Trying an engine on the states that were stored with a compiled policy."""

import time

import numpy as np

from narcp_ros.policy.engines.compiled import Compiled
from narcp_ros.policy.engines.interface import Engine
from narcp_ros.tasks.writer import Prefixes

TIMED_DECISIONS = 20


def agreement(engine: Engine, compiled: Compiled, prefixes: Prefixes) -> float:
    """The share of a flight's states in which the engine makes all of PyTorch's choices."""
    prompts = compiled.manifest.check_prompts
    chosen = [engine.read([texts], [prefixes]).logits[0].argmax(axis=1) for texts in prompts]
    return float((np.array(chosen) == compiled.manifest.check_choices).all(axis=1).mean())


def median_ms(engine: Engine, compiled: Compiled, prefixes: Prefixes) -> float:
    times_s = []
    for texts in compiled.manifest.check_prompts[:TIMED_DECISIONS]:
        started = time.perf_counter()
        engine.read([texts], [prefixes])
        times_s.append(time.perf_counter() - started)
    return 1e3 * float(np.median(times_s))
