"""Training episodes: the scenario's own starts, with more near the goal and far from it."""

from dataclasses import replace

import numpy as np

from narcp_ros.core.state import States, wrap
from narcp_ros.tasks.flight.scenarios import Episodes, Scenario, Sensing, direction, draw_episodes
from narcp_ros.tasks.interface import FIRST_TRAINING_SEED
from narcp_ros.tasks.setup import Variety

MAX_RANGE_M = 200.0


def training_episodes(
    scenario: Scenario, variety: Variety, count: int, rng: np.random.Generator
) -> Episodes:
    spread = variety.randomise
    sensing = [
        spread.position_noise_m,
        spread.velocity_noise_mps,
        spread.delay_s,
        spread.lost_share,
    ]
    if any(sensing):
        scenario = replace(scenario, sensing=Sensing(*(rng.random(4) * sensing)))
    scenario = replace(scenario, gust_mps=scenario.gust_mps + rng.random() * spread.gust_mps)
    drawn = draw_episodes(scenario, int(rng.integers(FIRST_TRAINING_SEED, 2**62)), count)

    # Evenly spaced, so that every round has each kind in its share.
    place = (rng.permutation(count) + rng.random()) / count
    near, wide = place < variety.near_share, place > 1 - variety.wide_share
    size = np.exp(rng.uniform(np.log(0.1), 0.0, (3, count)))  # small errors decide the score
    standoff_m = drawn.standoff_m(0.0)
    bearing_rad = np.where(wide, rng.uniform(-np.pi, np.pi, count), rng.normal(0, 0.6 * size[0]))
    elevation_rad = np.where(wide, rng.uniform(-1.3, 1.3, count), rng.normal(0, 0.3 * size[1]))
    far_m = np.exp(rng.uniform(0.0, np.log(MAX_RANGE_M), count))
    range_m = np.where(wide, far_m, np.maximum(standoff_m + rng.normal(0, size[2]), 0.5))

    course_rad = np.arctan2(drawn.target.velocity[:, 1], drawn.target.velocity[:, 0])
    sight_rad = course_rad + rng.uniform(-1, 1, count) * np.where(wide, np.pi, 1.3)
    sight = direction(sight_rad, elevation_rad)
    velocity = drawn.target.velocity + rng.normal(0, 1, (count, 3)) * size[2][:, None]
    own = States(
        drawn.own.position, velocity, wrap(sight_rad - bearing_rad), rng.normal(0, 0.6 * size[0])
    )
    target = replace(drawn.target, position=own.position + range_m[:, None] * sight)

    def moved(new: States, old: States) -> States:
        return States.from_array(np.where((near | wide)[:, None], new.to_array(), old.to_array()))

    return replace(
        drawn,
        own=moved(own, drawn.own),
        target=moved(target, drawn.target),
        lag_factor=drawn.lag_factor * spread.lag_factor ** rng.uniform(-1, 1, count),
    )
