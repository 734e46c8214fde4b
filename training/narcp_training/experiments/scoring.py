"""Flies a job's trials."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch

from narcp_ros import load_pilot
from narcp_ros.core.state import Floats
from narcp_ros.evaluation import evaluate
from narcp_ros.evaluation.benchmark import Flights, fly_episodes
from narcp_ros.evaluation.bias import VisitedStates, measure_bias
from narcp_ros.policy.bundle import open_bundle
from narcp_ros.policy.engines.torch_engine import TorchEngine
from narcp_ros.policy.model_pilot import ModelPilot
from narcp_ros.policy.pilot import Choice, Pilot
from narcp_ros.tasks.flight.scenarios import SCENARIOS, draw_episodes
from narcp_ros.tasks.interface import values_at
from narcp_ros.tasks.observation import Observation
from narcp_ros.tasks.pursuit.observation import ERRORS
from narcp_ros.tasks.pursuit.scores import SUBTASKS, Subtask
from narcp_ros.tasks.writer import Writer
from narcp_training.checkpoint import load_weights
from narcp_training.config import Config
from narcp_training.experiments.plan import PLAIN, Job, Preset, Trial
from narcp_training.experiments.results import ERROR_BINS, ERROR_RANGES, Score
from narcp_training.models import MlpPolicy, training_dtype

SEED = 0  # of the episodes, the same for every method


class MlpPilot(Pilot):
    """The control: it has no bundle, so it flies from its run's checkpoint."""

    def __init__(self, config: Config, run: Path) -> None:
        super().__init__("mlp", config.make_task())
        self._policy = MlpPolicy(Writer(config.language))
        load_weights(run, self._policy)

    @torch.no_grad()
    def choose(self, seen: Observation) -> Choice:
        writer = self._policy.writer
        indices = writer.joint_indices[self._policy(seen).argmax(dim=1).numpy()]
        return Choice(values_at(writer.values, indices), indices)


def pilots(job: Job, run: Path) -> Callable[[Trial], Pilot]:
    """Shipped policies fly on the tuned engine, as users fly them; the others on PyTorch."""
    if not job.method.trained:
        name = job.method.name
        return lambda trial: load_pilot(name, view=trial.view or "joint", actions=trial.actions)
    config = job.config()
    if config.model.kind == "mlp":
        return lambda trial: MlpPilot(config, run)
    bundle = open_bundle(run)
    engine, cpu = TorchEngine(bundle), torch.device("cpu")
    if config.model.view == "composite" and training_dtype(config.model, cpu) == torch.bfloat16:
        engine.to_bf16("cpu")  # as it was trained, and twice as fast
    return lambda trial: ModelPilot(bundle, engine, trial.view or config.model.view)


def signed_errors(errors: Floats, task: Subtask) -> Floats:
    error = task.error(errors)
    return np.where(errors[..., 2] < 0, -error, error) if 2 in task.axes else error


def score(pilot: Pilot, trial: Trial, job: Job) -> Score:
    preset = job.preset
    task, visited = SUBTASKS[trial.task], VisitedStates(preset.bias_states * (trial == PLAIN))
    counts = np.zeros(ERROR_BINS)

    def watch(flights: Flights) -> None:
        visited.add(flights)
        errors = signed_errors(flights.errors, task)
        counts[:] += np.histogram(errors, ERROR_BINS, ERROR_RANGES[task.name])[0]

    scenario = SCENARIOS[trial.scenario]
    rates = evaluate(pilot, scenario, task, job.episodes, SEED, on_batch=watch, steps=preset.steps)
    shares = np.round(counts / (job.episodes * preset.steps), 5).tolist()
    drawn = trial == Trial(trial.task)
    return Score(**{**rates, **measure_bias(pilot, visited)}, error_shares=shares if drawn else ())


def sample_flight(pilot: Pilot, preset: Preset) -> tuple[tuple[float, ...], ...]:
    flights = fly_episodes(pilot, draw_episodes(SCENARIOS["circle"], SEED, 1), steps=preset.steps)
    rows = [[*s["own"][0, :3], *s["target"][0, :3], *s.table(ERRORS)[0]] for s in flights.seen]
    return tuple(map(tuple, np.round(rows, 3).tolist()))
