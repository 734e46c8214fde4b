"""Trying an engine on the states of a flight, against what PyTorch chose in them."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from narcp_ros.core.state import Floats
from narcp_ros.env.environment import Environment
from narcp_ros.policy.bundle import Bundle
from narcp_ros.policy.engines.compiled import Compiled
from narcp_ros.policy.engines.interface import PolicyEngine
from narcp_ros.sim.builtin import BuiltinSimulator
from narcp_ros.tasks.interface import Controller, values_at
from narcp_ros.tasks.observation import Observation, concatenate
from narcp_ros.tasks.writer import Prefixes, Writer

TIMED_DECISIONS = 20
TIMING_BUDGET_S = 5.0
FLIGHT_SEED, FLIGHT_STEPS = 2**31, 64


@dataclass(frozen=True)
class EngineCheck:
    """The prompts of some states, with default labels, and the reference's choices."""

    prompts: Sequence[Sequence[str]]
    choices: Sequence[Sequence[int]]

    @staticmethod
    def of(compiled: Compiled) -> "EngineCheck":
        return EngineCheck(compiled.manifest.check_prompts, compiled.manifest.check_choices)


def visited_states(
    bundle: Bundle, act: Controller, episodes: int, steps: int, first: int = 0
) -> Observation:
    """From the first steps of some episodes, with the labels at their defaults."""
    task = bundle.task.changed(scenario=bundle.task.typical_scenario)
    environment = Environment(task, task.start(FLIGHT_SEED, episodes, first, BuiltinSimulator()))
    seen = concatenate([step.seen.take(step.live) for step in environment.run(act, steps)])
    return seen.with_labels(**bundle.manifest.language.labels)


def flown_check(bundle: Bundle, reference: PolicyEngine, states: int) -> EngineCheck:
    """At least so many states of the reference's own flights."""
    writer = Writer(bundle.manifest.language)
    prompts: list[list[str]] = []
    choices: list[list[int]] = []

    def act(seen: Observation) -> Floats:
        texts = writer.prompts(seen.with_labels(**writer.language.labels))
        chosen = reference.read(texts, [writer.prefixes_for()] * len(texts)).logits.argmax(axis=2)
        prompts.extend(texts)
        choices.extend(chosen.tolist())
        return values_at(writer.values, chosen)

    first, episodes = 0, -(-states // FLIGHT_STEPS)
    while len(prompts) < states:  # a task's episodes may end early
        visited_states(bundle, act, episodes, FLIGHT_STEPS, first)
        first += episodes
    return EngineCheck(prompts, choices)


def agreement(engine: PolicyEngine, check: EngineCheck, prefixes: Prefixes) -> float:
    """The share of the states in which the engine makes all of the reference's choices."""
    chosen = [engine.read([texts], [prefixes]).logits[0].argmax(axis=1) for texts in check.prompts]
    return float((np.array(chosen) == np.array(check.choices)).all(axis=1).mean())


def best_ms(engine: PolicyEngine, check: EngineCheck, prefixes: Prefixes) -> float:
    """The shortest of a few decisions, which other work on the machine changes least."""
    engine.prepare(prefixes)
    times_s: list[float] = []
    for texts in check.prompts[:TIMED_DECISIONS]:
        started = time.perf_counter()
        engine.read([texts], [prefixes])
        times_s.append(time.perf_counter() - started)
        if sum(times_s[1:]) > TIMING_BUDGET_S:
            break
    return 1e3 * min(times_s)
