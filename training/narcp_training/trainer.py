"""A training run: rounds of episodes, a checkpoint after each, and the bundle at the end."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from accelerate import Accelerator

from narcp_ros.env.environment import Environment
from narcp_ros.policy.bundle import Bundle, open_bundle
from narcp_ros.sim.builtin import BuiltinSimulator
from narcp_ros.sim.registry import make_simulator
from narcp_ros.support.errors import NarcpError
from narcp_ros.tasks import FlightTask
from narcp_ros.tasks.flight.scenarios import TargetPath
from narcp_ros.tasks.flight.simulator import Simulator
from narcp_ros.tasks.observation import Observation
from narcp_ros.tasks.writer import Writer
from narcp_training.checkpoint import CHECKPOINT, KEPT, Position, restore, save_checkpoint
from narcp_training.config import Config
from narcp_training.continuous_head import fit_head
from narcp_training.from_bundle import adopt
from narcp_training.learner import Learner
from narcp_training.metrics import MetricsLog, evaluation_of
from narcp_training.models import Critic, LanguagePolicy, MlpPolicy, Policy
from narcp_training.publish import current_commit, write_bundle
from narcp_training.rollouts import Experience, RecordedFlights, collect
from narcp_training.run_folder import (
    POLICY,
    check_run_folder,
    claim,
    full_disk_in_one_line,
    set_bundle_aside,
)
from narcp_training.trainee import Trainee

OnRound = Callable[[dict[str, float], int], None]  # a round's metrics, and the run's states
MIN_LIVE_SHARE = 0.5  # of a round's episodes; with fewer left, new ones start
_ROUND, _HEAD, _PROBES = range(3)  # independent streams of random numbers


class Run:
    """One config's learner and sources of experience."""

    def __init__(self, config: Config, accelerator: Accelerator, start: Bundle | None) -> None:
        self.config, self.task = config, config.make_task()
        example = self.some_states(_PROBES)
        writer = Writer(config.language)
        self._recorded: RecordedFlights | None = None
        self._target_paths: list[TargetPath] = []
        if config.recordings.paths:
            self._read_recordings(writer)
        torch.manual_seed(config.seed)
        self.policy: Policy
        if config.model.kind == "mlp":
            self.policy = MlpPolicy(writer)
        else:
            self.policy = LanguagePolicy(config, accelerator.device, start)
            self.policy.check_language(example, config.rollout.colours)
        critic = Critic(self.task, example)
        self.learner = Learner(config, self.task, self.policy, critic, accelerator)
        self._simulator: Simulator = make_simulator(config.sim, config.vehicle.build())
        rollout = config.rollout
        self.round_states = rollout.environments * rollout.steps * rollout.collections
        self.planned_states = math.ceil(config.states / self.round_states) * self.round_states

    def _read_recordings(self, writer: Writer) -> None:
        from narcp_training.recordings import load_recordings

        if not isinstance(self.task, FlightTask):
            raise NarcpError(f"The task {self.task.name} flies no drone; leave out the recordings.")
        recorded = load_recordings(self.config.recordings.paths, self.task)
        self._target_paths = recorded.target_paths
        if recorded.episodes:
            steps, ppo = self.config.rollout.steps, self.config.update == "ppo"
            self._recorded = RecordedFlights(self.task, recorded.episodes, writer, steps, ppo)

    def close(self) -> None:
        self._simulator.close()

    def rng(self, stream: int, number: int = 0) -> np.random.Generator:
        return np.random.default_rng([self.config.seed, stream, number])

    def _start(self, count: int, rng: np.random.Generator) -> Environment:
        task = self.task
        if self._target_paths and rng.random() < self.config.recordings.share:
            assert isinstance(task, FlightTask)
            path = self._target_paths[rng.integers(len(self._target_paths))]
            task = task.changed(scenario=replace(task.scenario, path=path))
        return Environment(task, task.start_training(rng, count, self._simulator))

    def some_states(self, stream: int) -> Observation:
        """From the built-in simulator, whichever one trains: they need only be typical."""
        return self.task.start_training(self.rng(stream), 32, BuiltinSimulator()).observe()

    def _collections(
        self, number: int, rng: np.random.Generator, warm: bool = False
    ) -> Iterator[tuple[Experience, bool]]:
        """A round's experience, each piece with whether it was simulated."""
        rollout, environment = self.config.rollout, None
        share, behaviour = self.config.recordings.share, self.learner.behaviour
        if self._target_paths:  # they are recordings too, flown in the simulator
            share /= 2
        for index in range(number * rollout.collections, (number + 1) * rollout.collections):
            labels = self.task.training_labels(rng)
            if self._recorded and math.floor((index + 1) * share) > math.floor(index * share):
                yield self._recorded.collect(rollout.environments, labels, rng), False
                continue
            if environment is None or environment.live.mean() < MIN_LIVE_SHARE:
                environment = self._start(rollout.environments, rng)
            if warm and rollout.steps == rollout.collections == 1:  # nothing reads a step's result
                yield Experience(environment.seen.with_labels(**labels)), True
                continue
            writer = self.policy.writer
            yield collect(environment, behaviour, writer, rollout.steps, labels, rng), True

    def train_round(self, position: Position) -> tuple[Position, dict[str, float]]:
        started, rng = time.perf_counter(), self.rng(_ROUND, position.rounds)
        reports, states, simulated_states, used = [], 0, 0, set(position.updates_used)
        warm = position.states < self.config.warm_start_states
        for experience, simulated in self._collections(position.rounds, rng, warm):
            progress = min((position.states + states) / self.planned_states, 1.0)
            report = self.learner.learn(experience, progress, rng, warm)
            states += len(experience.seen)
            simulated_states += len(experience.seen) * simulated
            if simulated and (taken := experience.taken):
                scores = self.task.score(taken.outcomes, taken.live)
                report = {name: float(each.mean()) for name, each in scores.items()} | report
            used.add(self.config.update if experience.taken and not warm else "all_candidate")
            reports.append(report)
        seconds = time.perf_counter() - started
        position = Position(
            config=position.config,
            rounds=position.rounds + 1,
            updates=self.learner.updates,
            states=position.states + states,
            simulated_states=position.simulated_states + simulated_states,
            seconds=position.seconds + seconds,
            updates_used=tuple(sorted(used)),
        )
        names = dict.fromkeys(name for report in reports for name in report)
        means = {name: float(np.mean([r[name] for r in reports if name in r])) for name in names}
        counts = position.model_dump(include={"states", "simulated_states", "updates", "seconds"})
        trainee = Trainee(self.learner)
        if trainee.is_due(position.states - states, position.states, self.planned_states):
            means |= trainee.scores(self._simulator)
        return position, {**counts, "states_per_s": states / seconds, **means}

    def head_experience(self) -> Iterator[Experience]:
        for number in range(math.ceil(self.config.continuous.states / self.round_states)):
            yield from (part for part, _ in self._collections(number, self.rng(_HEAD, number)))

    def publish(
        self, folder: Path | None, config: Config, position: Position, commit: str | None
    ) -> None:
        """Fit the head and write the bundle. Processes with no folder help to fly for the head."""
        assert isinstance(self.policy, LanguagePolicy)
        head = None
        if config.continuous.states:
            head = fit_head(self.policy, self.task, self.head_experience(), config)
        if folder:
            probes = self.some_states(_PROBES)
            write_bundle(folder, self.policy, config, position, commit, head, probes)


def with_base_found(config: Config, owner: Path) -> Config:
    """So that the same base model is found later, from any folder and whatever the hub has then."""
    base = config.model.base.found_from(owner).pinned()
    model = config.model.model_copy(update={"base": base})
    return config.model_copy(update={"model": model})


def train(
    config: Config, out: Path, resume: bool = False, on_round: OnRound | None = None
) -> Position:
    """Train into the folder `out`. A language policy's bundle lands in `out/policy`.

    With `resume`, a run that is there goes on, and otherwise a new one starts.
    """
    start = open_bundle(config.init, config.task) if config.init else None
    config = with_base_found(adopt(config, start) if start else config, out)
    position = check_run_folder(out, config, resume)
    accelerator, commit = Accelerator(), current_commit()
    if accelerator.num_processes > 1 and config.sim.startswith("isaac"):
        raise NarcpError("Several processes need a deterministic simulator; run Isaac with one.")
    with ExitStack() as stack:
        run = stack.enter_context(closing(Run(config, accelerator, start)))
        resumed, log = (out / CHECKPOINT).exists(), None
        finished = position.states >= config.states and (out / POLICY).exists()
        accelerator.wait_for_everyone()  # all have looked at the folder before one writes to it
        stack.enter_context(full_disk_in_one_line(out))
        if accelerator.is_main_process:
            stack.enter_context(claim(out, config))
            log = MetricsLog(out, position.states)
        if resumed:
            restore(out, run.learner)
        elif log:
            save_checkpoint(out / CHECKPOINT, run.learner, position)
        if log and not finished:
            set_bundle_aside(out)
        while position.states < config.states:
            before, (position, record) = position, run.train_round(position)
            if log:
                log.add(record)
                run.learner.check_finite()
                every = config.keep_every_states
                if every and position.states // every > before.states // every:
                    kept = out / KEPT / f"{position.states}.safetensors"
                    save_checkpoint(kept, run.learner, position)
                save_checkpoint(out / CHECKPOINT, run.learner, position)
                if evaluation_of(record) and position.states < config.states:
                    log.plot(config.language.axes)
                if on_round:
                    on_round(record, run.planned_states)
        if config.model.kind == "language" and not finished:
            run.publish(out / POLICY if log else None, config, position, commit)
        if log:
            log.plot(config.language.axes)
    return position
