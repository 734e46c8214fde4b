"""Recording simulator flights without ROS, in the same format as the recorder node."""

from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from narcp_ros.core.rotation import from_yaw, inverse, rotate
from narcp_ros.core.state import Bools, Floats, States, wrap
from narcp_ros.env.environment import Environment
from narcp_ros.policy.decision_messages import TOPICS, Decided
from narcp_ros.policy.pilot import Choice, Pilot
from narcp_ros.recordings.writer import BagWriter, typestore
from narcp_ros.support.files import atomic_path, check_unused
from narcp_ros.tasks.flight.scenarios import (
    EPISODE_STEPS,
    STEP_S,
    Episodes,
    Scenario,
)
from narcp_ros.tasks.flight.simulator import Simulator
from narcp_ros.tasks.observation import Observation

BATCH_STEPS = 15_000  # flown together; bounds the memory
PAUSE_STEPS = 20  # between episodes, so that any reader sees a gap
STEP_NS = round(STEP_S * 1e9)
NOISE_MEMORY_S = 0.5  # white noise would average out in the vehicle's lag


@dataclass(frozen=True)
class Plan:
    scenario: Scenario
    episodes: int = 20
    steps: int = EPISODE_STEPS
    seed: int = 0
    noise: float = 0.0  # added to each action, as a share of its largest candidate
    varied_starts: bool = False


@dataclass(frozen=True)
class ChosenStep:
    """One step of a batch of episodes, with the pilot's choice."""

    seen: Observation
    choice: Choice
    commands: Floats  # (N, 4), as flown
    live: Bools


def record_flights(pilot: Pilot, simulator: Simulator, plan: Plan, folder: Path) -> None:
    """Fly the plan, and write its episodes one after the other into a new bag."""
    check_unused(folder)
    rng, task = np.random.default_rng(plan.seed), pilot.flight_task.changed(scenario=plan.scenario)
    batch = max(1, BATCH_STEPS // plan.steps)
    with atomic_path(folder.resolve()) as draft, closing(BagWriter(draft)) as bag:
        writer = FlightWriter(bag, pilot, plan.seed)
        for first in range(0, plan.episodes, batch):
            episodes = task.draw(plan.seed, min(batch, plan.episodes - first), first)
            if plan.varied_starts:
                episodes = _varied(episodes, rng)
            environment = Environment(task, task.fly(episodes, simulator, plan.seed + first))
            steps = _fly(pilot, environment, plan, rng)
            for row, colour in enumerate(episodes.colours):
                writer.write_episode([step for step in steps if step.live[row]], row, colour)
                bag.flush()


def _varied(episodes: Episodes, rng: np.random.Generator) -> Episodes:
    """Pursuers that start displaced, moving and facing anywhere, as after an upset."""
    own, count = episodes.own, len(episodes)
    size = rng.uniform(0, 1, (count, 1))
    position = own.position + size * rng.uniform(-3, 3, (count, 3))
    velocity = size * rng.uniform(-1, 1, (count, 3)) * (3.0, 3.0, 1.0)
    yaw = wrap(own.yaw + size[:, 0] * rng.uniform(-np.pi, np.pi, count))
    return replace(episodes, own=States(position, velocity, yaw, own.yaw_rate))


def _fly(
    pilot: Pilot, environment: Environment, plan: Plan, rng: np.random.Generator
) -> list[ChosenStep]:
    spread = plan.noise * np.abs(pilot.values).max(axis=1)
    kept = np.exp(-STEP_S / NOISE_MEMORY_S)
    noise = rng.standard_normal((len(environment.seen), len(spread)))
    decided: list[ChosenStep] = []
    while environment.steps < plan.steps and environment.live.any():
        seen = pilot.told_of_vehicle(environment.seen, decided[-1].commands if decided else None)
        choice = pilot.choose(seen)
        noise = kept * noise + np.sqrt(1 - kept**2) * rng.standard_normal(noise.shape)
        step = environment.step(choice.actions + spread * noise)
        decided.append(ChosenStep(seen, choice, step.commands, step.live))
    return decided


class FlightWriter:
    """Writes steps as the messages that the nodes would have published."""

    def __init__(self, bag: BagWriter, pilot: Pilot, seed: int = 0, step_ns: int = STEP_NS) -> None:
        self._bag, self._pilot, self._seed, self._step_ns = bag, pilot, seed, step_ns
        self._types = {name.rpartition("/")[2]: kind for name, kind in typestore().types.items()}
        self._types["String"] = typestore().types["std_msgs/msg/String"]
        self._time_ns = self._sequence = 0

    def write_episode(self, steps: list[ChosenStep], row: int, colour: str) -> None:
        make, write = self._types, self._bag.write_message
        self._time_ns += PAUSE_STEPS * STEP_NS
        write("/narcp/colour", self._time_ns, make["String"](colour))
        for index, step in enumerate(steps):
            now_ns, seen = self._time_ns, step.seen
            header = make["Header"](make["Time"](*divmod(now_ns, 10**9)), "map")
            own, target = seen["own"][row].copy(), seen["target"][row].copy()
            *velocity, yaw_rate = step.commands[row].tolist()
            write("/uav/odom", now_ns, self._odometry(header, "uav/base_link", own))
            write("/target/odom", now_ns, self._odometry(header, "target/base_link", target))
            write("/narcp/standoff", now_ns, make["Float64"](float(seen["standoff_m"][row])))
            messages = self._decided(step, row).messages(
                header=header,
                sequence=self._sequence,
                reset=index == 0,
                flown=True,
                seed=self._seed % 2**32,
            )
            for kind, fields in messages.items():
                write(f"/{TOPICS[kind]}", now_ns, make[kind](**fields))
            write(
                "/uav/cmd_vel",
                now_ns,
                make["TwistStamped"](header, self._twist(velocity, yaw_rate)),
            )
            self._time_ns += self._step_ns
            self._sequence += 1

    def _twist(self, velocity: Any, yaw_rate: float) -> Any:
        vector = self._types["Vector3"]
        return self._types["Twist"](vector(*velocity), vector(0.0, 0.0, yaw_rate))

    def _odometry(self, header: Any, child_frame: str, state: Floats) -> Any:
        make, attitude, unknown = self._types, from_yaw(state[6]), np.zeros(36)
        pose = make["Pose"](make["Point"](*state[:3].tolist()), make["Quaternion"](*attitude))
        twist = self._twist(rotate(inverse(attitude), state[3:6].tolist()), state[7])
        return make["Odometry"](
            header,
            child_frame,
            make["PoseWithCovariance"](pose, unknown),
            make["TwistWithCovariance"](twist, unknown),
        )

    def _decided(self, step: ChosenStep, row: int) -> Decided:
        pilot, seen = self._pilot, step.seen.take([row])
        decision = pilot.describe(seen, step.choice, row)
        command, dt_s = step.commands[row].copy(), self._step_ns * 1e-9
        return Decided(pilot, pilot.flight_task, seen, decision, command, dt_s)
