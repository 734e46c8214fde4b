"""The language-model pilot: observations to prompts, scores to actions."""

from __future__ import annotations

import math
import os
import time
from collections.abc import Mapping, Sequence
from os import PathLike
from typing import TYPE_CHECKING, cast

import numpy as np

from narcp_ros.core.state import Floats, Ints
from narcp_ros.policy.bundle import HEAD_FILE, Bundle, open_bundle
from narcp_ros.policy.continuous import ContinuousHead
from narcp_ros.policy.engines.interface import PolicyEngine
from narcp_ros.policy.engines.selection import open_engine
from narcp_ros.policy.pilot import Choice, Pilot
from narcp_ros.support.errors import NarcpError
from narcp_ros.tasks.flight.brief import DEFAULT_COLOUR
from narcp_ros.tasks.interface import values_at
from narcp_ros.tasks.observation import Observation
from narcp_ros.tasks.registry import TaskChoice
from narcp_ros.tasks.writer import Writer

if TYPE_CHECKING:
    from narcp_ros.policy.engines.torch_engine import TorchEngine

MAX_THREADS = 256


class ModelPilot(Pilot):
    def __init__(
        self,
        bundle: Bundle,
        engine: PolicyEngine,
        view: str = "joint",
        actions: str = "discrete",
        sample_seed: int | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(name or str(bundle.folder), bundle.task)
        self.language = bundle.manifest.language
        self.bundle, self.runner, self.writer = bundle, engine, Writer(self.language)
        self.engine, self.view, self.actions = engine.name, view, actions
        self.candidates, self.shortfall = self.writer.words, engine.shortfall
        self.sample = sample_seed is not None
        self._rng = np.random.default_rng(sample_seed)
        self._head = None
        if actions == "continuous" and HEAD_FILE in bundle.files:
            self._head = ContinuousHead(bundle.folder / HEAD_FILE, self.writer.values)
        self.reset()

    def restart(self, colour: str | Sequence[str] = DEFAULT_COLOUR) -> None:
        super().restart(colour)
        for word in set(self.colours):
            self.runner.prepare(self.writer.prefixes_for(colour=word))

    def _prepare_prompts(self, labels: Mapping[str, str]) -> None:
        seen, names = (
            self.seen,
            self.language.labels,
        )  # the words that the task itself measures stay
        measured = {name: seen[name].item() for name in names if seen and name in seen}
        words = {**measured, "colour": self.colours[0], **labels}
        self.runner.prepare(self.writer.prefixes_for(**words))

    def choose(self, seen: Observation) -> Choice:
        started = time.perf_counter()
        if self.view == "composite":
            return self._choose_composite(seen, started)
        prompts = self.writer.prompts(seen)
        prefixes = self.writer.prefixes(seen)
        written = time.perf_counter()
        reading = self.runner.read(prompts, prefixes)
        probabilities = reading.probabilities
        indices = None if self._head else self._pick(probabilities)
        if self._head:
            actions = self._head(reading.hidden)
        elif self.actions == "continuous":
            actions = (probabilities * self.values).sum(axis=2)
        else:
            actions = values_at(self.values, indices)
        stage_ms = _stages(started, written, reading.tokens_ms)
        return Choice(actions, indices, probabilities, prompts, stage_ms)

    def _choose_composite(self, seen: Observation, started: float) -> Choice:
        prompts = self.writer.composite_prompts(seen)
        written = time.perf_counter()
        joint = cast("TorchEngine", self.runner).read_composite(prompts)
        indices = self.writer.joint_indices[self._pick(joint)]
        holds = self.writer.joint_indices[:, :, None] == np.arange(self.values.shape[1])
        marginals = np.tensordot(joint, holds, axes=1)
        actions, stage_ms = values_at(self.values, indices), _stages(started, written, 0.0)
        return Choice(actions, indices, marginals, [[text] for text in prompts], stage_ms)

    def _pick(self, probabilities: Floats) -> Ints:
        if not math.isfinite(probabilities.sum()):
            raise NarcpError("The model's scores are not finite; restore or retrain the bundle.")
        if self.sample:  # the largest of p / Exp(1) is a draw from p
            probabilities = probabilities / self._rng.exponential(size=probabilities.shape)
        indices: Ints = probabilities.argmax(axis=-1)
        return indices


def _stages(started: float, written: float, tokens_ms: float) -> dict[str, float]:
    model_ms = 1e3 * (time.perf_counter() - written) - tokens_ms
    return {"text": 1e3 * (written - started), "tokens": tokens_ms, "model": model_ms}


def allowed_threads(wanted: int) -> int:
    if not 1 <= wanted <= MAX_THREADS:
        raise NarcpError(f"Cannot use {wanted} threads; ask for 1 to {MAX_THREADS}.")
    allowed = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, min(wanted, int(allowed))) if allowed.isdecimal() else wanted


def load_model_pilot(
    policy: str | PathLike[str],
    engine: str,
    view: str,
    actions: str,
    sample: bool,
    seed: int,
    threads: int,
    task: TaskChoice | None,
) -> ModelPilot:
    bundle = open_bundle(policy, task)
    threads = allowed_threads(threads)
    usual = bundle.manifest.actions
    if actions == "auto":
        actions = usual if view == "joint" and not sample else "discrete"
    if actions == "continuous" != usual and HEAD_FILE not in bundle.files:
        raise NarcpError(
            f"{policy} has no continuous head; train it with continuous.states above 0, "
            "or use discrete actions."
        )
    if actions == "continuous" and view == "composite":
        raise NarcpError("The continuous head reads each axis's own prompt; use the joint view.")
    if view == "composite" and not bundle.manifest.language.composite:
        raise NarcpError(f"{policy} has no composite prompt; use the joint view.")
    if sample and (actions, view) != ("discrete", "joint"):
        raise NarcpError("Sampling needs discrete actions and the joint view; turn one off.")
    runner = open_engine(bundle, engine, threads, composite=view == "composite")
    return ModelPilot(bundle, runner, view, actions, seed if sample else None, str(policy))
