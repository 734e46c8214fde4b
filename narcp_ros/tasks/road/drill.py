"""Training episodes: vehicles of every description, near a moving place or on their way to one."""

from dataclasses import replace

import numpy as np

from narcp_ros.core.place import Place
from narcp_ros.core.state import Commands, Floats, States
from narcp_ros.core.vehicle import TopSpeeds, Vehicle, Vehicles
from narcp_ros.tasks.flight.brief import Brief
from narcp_ros.tasks.flight.scenarios import STEP_S, Episodes
from narcp_ros.tasks.flight.simulator import Simulator
from narcp_ros.tasks.interface import Outcome
from narcp_ros.tasks.observation import Observation
from narcp_ros.tasks.road import description
from narcp_ros.tasks.road.language import ACCELERATION, ANGLE, DISTANCE, SPEED
from narcp_ros.tasks.road.observation import CLEAR, NOISY, SIGNAL
from narcp_ros.tasks.station.observation import measure_place
from narcp_ros.tasks.station.scenarios import PRECISE_M

TOP_MPS = 15.0
# Ahead, aside and up.
FARTHEST_M, FASTEST_MPS = np.array([110.0, 110.0, 110.0]), np.array([18.0, 18.0, 4.0])
NEAR_SHARE, APPROACH_SHARE = 0.62, 0.32  # the rest are anywhere, at any speed
NEAR_SPREAD, PULL_SPREAD_MPS2 = (0.03, 1.3), (0.12, 3.2)
BRAKING_SHARE = 0.4  # of its acceleration, on the way to a far place
UNKNOWN_SHARE = 0.1  # are not described, as at the start of a first flight
NOISY_SHARE = 0.25
ALIKE = 4  # episodes share each description, so that the start of their prompts is computed once


class RoadDrill:
    """The nose starts east, and the place is the simulator's target.

    Each state is just what its letters say, so that rounding adds no noise to the rewards.
    """

    def __init__(
        self,
        episodes: Episodes,
        simulator: Simulator,
        rng: np.random.Generator,
        vehicle: Vehicle | None = None,
    ) -> None:
        count, zero = len(episodes), np.zeros(len(episodes))
        self._description = _draw_descriptions(rng, count, vehicle)
        vehicles = description.as_described(self._description[description.DESCRIBED])
        errors_m, rates_mps = _draw_errors(rng, BRAKING_SHARE * vehicles.max_acceleration_mps2)
        spread_mps2 = _log_uniform(rng, *PULL_SPREAD_MPS2, (count, 1))
        self._pull = ACCELERATION.nearest(spread_mps2 * rng.normal(size=(count, 3)) * [1, 1, 0])
        heading = ANGLE.nearest(_log_uniform(rng, 0.02, 2.0, (count,)) * rng.normal(size=count))
        own = States(episodes.own.position, -rates_mps, zero, zero)
        episodes = replace(episodes, own=own, vehicles=vehicles, top_speeds=TopSpeeds(TOP_MPS))
        self._simulator, (self._own, _) = simulator, simulator.reset(episodes)
        self._place = States(own.position + errors_m, 0 * rates_mps, heading, zero)

    def observe(self) -> Observation:
        at = self._place
        brief = Brief(self._own, at, np.zeros(len(at)))
        place = Place(at.position, at.velocity, at.yaw, at.yaw_rate)
        return measure_place(brief, place, self._pull, TOP_MPS).with_columns(**self._description)

    def step(self, commands: Floats) -> Outcome:
        velocity = self._place.velocity + self._pull * STEP_S
        self._place = replace(self._place, velocity=velocity).advanced(STEP_S)
        self._own, _ = self._simulator.step(
            Commands.from_array(commands), self._place, 0 * velocity, STEP_S
        )
        precise = np.linalg.norm(self._place.position - self._own.position, axis=1) <= PRECISE_M
        return Outcome(precise.astype(float), np.zeros(len(precise), bool))


def _draw_descriptions(
    rng: np.random.Generator, count: int, vehicle: Vehicle | None
) -> description.Columns:
    known, noisy = rng.random(count) >= UNKNOWN_SHARE, rng.random(count) < NOISY_SHARE
    if vehicle:
        columns = description.describe(Vehicles.of(*[vehicle] * count), known)
    else:
        columns = description.draw_descriptions(rng, known)
    columns[SIGNAL] = np.where(noisy, NOISY, CLEAR).astype(object)
    return {name: column[np.arange(count) // ALIKE] for name, column in columns.items()}


def _log_uniform(
    rng: np.random.Generator, low: float, high: float | Floats, shape: tuple[int, ...]
) -> Floats:
    drawn: Floats = low * (high / low) ** rng.random(shape)
    return drawn


def _draw_errors(rng: np.random.Generator, braking_mps2: Floats) -> tuple[Floats, Floats]:
    """Errors and their rates. Each axis draws its own kind."""
    shape = (len(braking_mps2), 3)
    near = _log_uniform(rng, *NEAR_SPREAD, shape) * rng.normal(size=(2, *shape))
    far_m = _log_uniform(rng, 0.7, FARTHEST_M, shape)
    closing_mps = np.minimum(np.sqrt(2 * braking_mps2[:, None] * far_m), FASTEST_MPS)
    approach = np.array([far_m, -closing_mps * rng.uniform(-0.3, 1.2, shape)])
    anywhere = np.array(
        [_log_uniform(rng, 0.05, most, shape) for most in (FARTHEST_M, FASTEST_MPS)]
    )
    signs, kind = rng.choice([-1, 1], (2, *shape)), rng.random(shape)
    kinds = [kind < NEAR_SHARE, kind < NEAR_SHARE + APPROACH_SHARE]
    errors, rates = np.select(kinds, [near, signs[0] * approach], signs * anywhere)
    return DISTANCE.nearest(errors), SPEED.nearest(rates)
