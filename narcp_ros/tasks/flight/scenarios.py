"""Named scenarios, and the seeded episodes drawn from them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from narcp_ros.core.state import Floats, States
from narcp_ros.core.vehicle import BENCHMARK_SPEEDS, TopSpeeds, Vehicles
from narcp_ros.support.errors import NarcpError, check_choice
from narcp_ros.tasks.flight.brief import DEFAULT_COLOUR

STEP_S = 0.1
EPISODE_STEPS = 300
START_POSITION_M = (0.0, 0.0, 30.0)
UNSEEN_COLOURS = ("purple", "orange", "pink", "brown", "silver", "turquoise", "magenta", "beige")
GUST_WAVES = 4
SPARE_TARGET_M = (-50.0, -50.0, 0.0)


@dataclass(frozen=True)
class Sensing:
    """How states are spoiled on their way to the pilot. Scores use the true states."""

    position_noise_m: float = 0.0
    velocity_noise_mps: float = 0.0
    delay_s: float = 0.0
    lost_share: float = 0.0


@dataclass(frozen=True, eq=False)
class TargetPath:
    """A recorded flight for the target to repeat: times (T,) from zero, and T states."""

    time_s: Floats
    states: States


@dataclass(frozen=True)
class Scenario:
    name: str
    standoff: Literal["5 or 10", "uniform", "moving"] | float = "5 or 10"
    path: Literal["straight", "circle", "weave", "stop", "reverse", "evade"] | TargetPath = (
        "straight"
    )
    colours: tuple[str, ...] = (DEFAULT_COLOUR,)
    target_speed_mps: tuple[float, float] = (1.0, 3.0)
    gust_mps: float = 0.0  # root mean square of the wind's speed
    lag_factor: float = 1.0  # times the built-in vehicle's lags
    sensing: Sensing = Sensing()


BENCHMARK_SCENARIOS = (
    Scenario("straight"),
    Scenario("distance", standoff="uniform"),
    Scenario("circle", path="circle"),
    Scenario("complex", standoff="moving", path="circle", colours=UNSEEN_COLOURS),
)
HARDER_SCENARIOS = (
    Scenario("gusts", gust_mps=3.0),
    Scenario("noisy", sensing=Sensing(0.05, 0.1, 0.2, 0.1)),
    Scenario("sluggish", lag_factor=2.0),
    Scenario("twitchy", lag_factor=0.5),
    Scenario("weave", path="weave", target_speed_mps=(2.0, 4.0)),
    Scenario("stop", path="stop", target_speed_mps=(2.0, 4.0)),
    Scenario("reverse", path="reverse", target_speed_mps=(2.0, 4.0)),
    Scenario("evade", path="evade", target_speed_mps=(2.0, 4.0)),
)
SCENARIOS = {scenario.name: scenario for scenario in BENCHMARK_SCENARIOS + HARDER_SCENARIOS}


def get_scenario(name: str) -> Scenario:
    check_choice("scenario", name, SCENARIOS)
    return SCENARIOS[name]


@dataclass(frozen=True)
class Episodes:
    """The drawn start and parameters of N episodes."""

    scenario: Scenario
    own: States
    target: States
    colours: tuple[str, ...]
    standoff_terms: Floats  # (N, 3): base (m), swing (m), period (s)
    turn_radius_m: Floats  # signed: positive turns left
    manoeuvre_period_s: Floats
    path_start: Floats  # in [0, 1): where on a recorded path the target starts
    gust_waves: Floats  # (N, 2, GUST_WAVES, 3): frequency (rad/s) and phase for each wind axis
    lag_factor: Floats
    vehicles: Vehicles | None = None  # each episode's own, in place of the built-in simulator's
    top_speeds: TopSpeeds = BENCHMARK_SPEEDS

    def __len__(self) -> int:
        return len(self.own)

    def begun_aside(self, offset_m: Sequence[float]) -> Episodes:
        """With each drone's start moved."""
        return replace(self, own=replace(self.own, position=self.own.position + offset_m))

    def standoff_m(self, time_s: float) -> Floats:
        base_m, swing_m, period_s = self.standoff_terms.T
        standoff_m: Floats = base_m + swing_m * np.sin(2 * np.pi * time_s / period_s)
        return standoff_m

    def wind_mps(self, time_s: float) -> Floats:
        """Gusts as a sum of slow waves, so that they do not depend on the step size."""
        if not self.scenario.gust_mps:
            return np.zeros((len(self), 3))
        waves = np.sin(self.gust_waves[:, 0] * time_s + self.gust_waves[:, 1])
        share = np.sqrt([0.48, 0.48, 0.04])  # of the wind's power: little is vertical
        wind: Floats = self.scenario.gust_mps * share * np.sqrt(2 / GUST_WAVES) * waves.sum(axis=1)
        return wind


def draw_episodes(scenario: Scenario, seed: int, count: int, first: int = 0) -> Episodes:
    """Episodes `first` onwards of a seed. Each is the same however many are drawn with it."""
    if seed < 0:
        raise NarcpError(f"The seed must be 0 or more, not {seed}.")
    rngs = [np.random.default_rng([seed, first + index]) for index in range(count)]

    def uniform(low: float, high: float, shape: tuple[int, ...] | None = None) -> Floats:
        return np.array([rng.uniform(low, high, shape) for rng in rngs])

    def sign() -> Floats:
        return np.where(uniform(0, 1) < 0.5, -1.0, 1.0)

    yaw = uniform(-np.pi, np.pi)
    sight_rad = yaw + uniform(-0.8, 0.8)
    elevation_rad = uniform(-0.25, 0.25)
    bases_m = {"5 or 10": 7.5 + 2.5 * sign(), "uniform": uniform(3, 15), "moving": uniform(5, 13)}
    kind = scenario.standoff
    base_m = bases_m[kind] if isinstance(kind, str) else np.full(count, kind)
    swing_m = sign() * uniform(1, 2) * (kind == "moving")
    range_m = base_m + uniform(-1, 3)
    course_rad = sight_rad + uniform(-np.pi / 3, np.pi / 3)
    speed_mps = uniform(*scenario.target_speed_mps)
    velocity = np.column_stack(
        [speed_mps * np.cos(course_rad), speed_mps * np.sin(course_rad), uniform(-0.3, 0.3)]
    )
    position = np.tile(START_POSITION_M, (count, 1))
    offset = range_m[:, None] * direction(sight_rad, elevation_rad)
    waves = (GUST_WAVES, 3)
    return Episodes(
        scenario=scenario,
        own=States(position, np.zeros((count, 3)), yaw, np.zeros(count)),
        target=States(position + offset, velocity, course_rad, np.zeros(count)),
        colours=tuple(scenario.colours[rng.integers(len(scenario.colours))] for rng in rngs),
        standoff_terms=np.column_stack([base_m, swing_m, uniform(15, 30)]),
        turn_radius_m=sign() * uniform(10, 25),
        manoeuvre_period_s=uniform(6, 12),
        path_start=uniform(0, 1),
        gust_waves=np.stack([uniform(0.2, 2.0, waves), uniform(0, 2 * np.pi, waves)], axis=1),
        lag_factor=np.full(count, scenario.lag_factor),
    )


def calm_episodes(own: States, standoff_m: float = 5.0, colour: str = DEFAULT_COLOUR) -> Episodes:
    """Drones that start at `own` in still air, for a world that brings its own targets.

    A simulator needs one target for each drone, so a spare one stands out of the way.
    """
    count = len(own)
    ones = np.ones(count)
    return Episodes(
        scenario=Scenario("scene", standoff_m),
        own=own,
        target=States(own.position + SPARE_TARGET_M, np.zeros((count, 3)), 0 * ones, 0 * ones),
        colours=(colour,) * count,
        standoff_terms=np.tile([standoff_m, 0.0, 1.0], (count, 1)),
        turn_radius_m=ones,
        manoeuvre_period_s=ones,
        path_start=0 * ones,
        gust_waves=np.zeros((count, 2, GUST_WAVES, 3)),
        lag_factor=ones,
    )


def direction(azimuth_rad: Floats, elevation_rad: Floats) -> Floats:
    """Unit vectors, shape (N, 3)."""
    level = np.cos(elevation_rad)
    return np.column_stack(
        [level * np.cos(azimuth_rad), level * np.sin(azimuth_rad), np.sin(elevation_rad)]
    )
