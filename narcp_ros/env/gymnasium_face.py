"""Any task as a Gymnasium environment, single or vectorised."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, SyncVectorEnv, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray

from narcp_ros.core.state import Bools, Floats
from narcp_ros.core.vehicle_file import read_vehicle
from narcp_ros.env.environment import Environment
from narcp_ros.sim.registry import make_simulator
from narcp_ros.support.errors import NarcpError
from narcp_ros.tasks.interface import FIRST_TRAINING_SEED, values_at
from narcp_ros.tasks.registry import BUILT_IN, TaskChoice, make_task
from narcp_ros.tasks.rewards import normalise
from narcp_ros.tasks.writer import Writer

Singles = NDArray[np.float32]
Info = dict[str, Any]
LARGEST = 1e6  # of an observed quantity; a space without bounds cannot be sampled well


class _Episodes:
    """What both faces share: a batch that takes candidates' indices and gives arrays."""

    def __init__(
        self,
        task: TaskChoice,
        sim: str = "builtin",
        vehicle: str | None = None,
        normalise_rewards: bool = False,
        **setup: Any,
    ) -> None:
        if vehicle:
            setup["vehicle"] = read_vehicle(vehicle)
        self.task = make_task(task).changed(**setup)
        self._writer, self._normalise = Writer(self.task.language), normalise_rewards
        self._quantities = list(self.task.language.numbers)
        self.simulator = make_simulator(sim, self.task.setup.vehicle)
        axes, candidates = self._writer.values.shape
        self.action_space = spaces.MultiDiscrete([candidates] * axes)
        self.observation_space = spaces.Box(-LARGEST, LARGEST, (len(self._quantities),), np.float32)
        self._environment: Environment | None = None

    def reset(self, seed: int | None, rng: np.random.Generator, count: int) -> tuple[Singles, Info]:
        """With a seed, the episodes are those of `narcp eval --seed`."""
        seed = int(rng.integers(FIRST_TRAINING_SEED, 2**62)) if seed is None else seed
        self._environment = Environment(self.task, self.task.start(seed, count, 0, self.simulator))
        return self._observe(self._environment)

    def step(self, indices: Any) -> tuple[Singles, Floats, Bools, Bools, Info]:
        environment, values = self._environment, self._writer.values
        if environment is None:
            raise NarcpError("The environment has no episode yet; call reset first.")
        if not all(self.action_space.contains(np.asarray(row)) for row in indices):
            raise NarcpError(f"The action is {indices}; take one from {self.action_space}.")
        indices = np.asarray(indices)
        rewards = self.task.candidate_rewards(environment.seen, values)
        paid = normalise(rewards) if self._normalise else rewards
        outcome = environment.step(values_at(values, indices)).outcome
        observation, info = self._observe(environment)
        info |= {"candidate_rewards": rewards, "task_reward": outcome.reward, **outcome.measures}
        reward = np.take_along_axis(paid, indices[:, :, None], axis=2).sum(axis=(1, 2))
        truncated = ~outcome.terminated & (environment.steps >= self.task.steps)
        return observation, reward, outcome.terminated, truncated, info

    def _observe(self, environment: Environment) -> tuple[Singles, Info]:
        seen = environment.seen
        prompts = np.empty(len(seen), dtype=object)
        prompts[:] = [tuple(row) for row in self._writer.prompts(seen)]
        numbers = seen.table(self._quantities).clip(-LARGEST, LARGEST)
        return numbers.astype(np.float32), {"prompts": prompts}


class TaskEnv(gymnasium.Env[Singles, Any]):
    """One episode at a time. An action is one candidate's index on each axis."""

    def __init__(self, task: TaskChoice, render_mode: None = None, **options: Any) -> None:
        self._episodes = _Episodes(task, **options)
        self.action_space = self._episodes.action_space
        self.observation_space = self._episodes.observation_space

    def reset(
        self, *, seed: int | None = None, options: Info | None = None
    ) -> tuple[Singles, Info]:
        super().reset(seed=seed)
        observation, info = self._episodes.reset(seed, self.np_random, 1)
        return observation[0], _first(info)

    def step(self, action: Any) -> tuple[Singles, float, bool, bool, Info]:
        observation, reward, terminated, truncated, info = self._episodes.step([action])
        ended, cut = bool(terminated[0]), bool(truncated[0])
        return observation[0], float(reward[0]), ended, cut, _first(info)

    def close(self) -> None:
        self._episodes.simulator.close()


class TaskVectorEnv(VectorEnv[Singles, Any, Any]):
    """N episodes in one batch, for a task whose episodes all run to the time limit."""

    def __init__(self, num_envs: int, task: TaskChoice, **options: Any) -> None:
        self.metadata = {"autoreset_mode": AutoresetMode.NEXT_STEP}
        self.num_envs, self._episodes, self._over = num_envs, _Episodes(task, **options), False
        self.single_action_space = self._episodes.action_space
        self.single_observation_space = self._episodes.observation_space
        self.action_space = batch_space(self.single_action_space, num_envs)
        self.observation_space = batch_space(self.single_observation_space, num_envs)

    def reset(
        self, *, seed: int | None = None, options: Info | None = None
    ) -> tuple[Singles, Info]:
        super().reset(seed=seed)
        self._over = False
        observation, info = self._episodes.reset(seed, self.np_random, self.num_envs)
        return observation, self._masked(info)

    def step(self, actions: Any) -> tuple[Singles, Any, Any, Any, Info]:
        if self._over:
            observation, info = self.reset()
            terminated, truncated = np.zeros((2, self.num_envs), dtype=bool)
            return observation, np.zeros(self.num_envs), terminated, truncated, info
        observation, reward, terminated, truncated, info = self._episodes.step(actions)
        self._over = bool(truncated.any())
        return observation, reward, terminated, truncated, self._masked(info)

    def _masked(self, info: Info) -> Info:
        """Gymnasium's wrappers expect to be told which environments have each key."""
        return info | {f"_{key}": np.ones(self.num_envs, dtype=bool) for key in info}

    def close_extras(self, **kwargs: Any) -> None:
        self._episodes.simulator.close()


def make_vector(num_envs: int, task: TaskChoice, **options: Any) -> VectorEnv[Any, Any, Any]:
    if make_task(task).terminates:  # a batch cannot restart one of its episodes
        return SyncVectorEnv([lambda: TaskEnv(task, **options)] * num_envs)
    return TaskVectorEnv(num_envs, task, **options)


def register_tasks() -> None:
    """`narcp/Pursuit-v0` and so on, and `narcp/Task-v0`, which takes any task as `task=`."""
    for name, arguments in (("task", {}), *((name, {"task": name}) for name in BUILT_IN)):
        gymnasium.register(
            f"narcp/{name.title()}-v0",
            f"{__name__}:TaskEnv",
            vector_entry_point=f"{__name__}:make_vector",
            kwargs=arguments,
        )


def _first(info: Info) -> Info:
    return {key: column[0] for key, column in info.items()}
