"""A simulated scene's named targets. The first flies the scenario; the others stand by."""

import itertools
from collections.abc import Sequence

import numpy as np

from narcp_ros.core.state import Floats, State
from narcp_ros.estimation.sources import Sources
from narcp_ros.support.errors import NarcpError
from narcp_ros.tasks.flight.scenarios import Episodes
from narcp_ros.tasks.flight.targets import TargetMotion
from narcp_ros.tools.fly.autopilots import firmware_of

APART_M = 11.0  # from each other, from the drone's start and from the first target's path
FORESEEN_S = 160  # the slowest lap of `circle`
GOLDEN_RAD = 2.39996  # spreads the points of a spiral evenly


def target_prefixes(names: Sequence[str], sim: str) -> dict[str, str]:
    """Each target's name in words, and what its topics begin with."""
    if names and firmware_of(sim):
        raise NarcpError(
            "With an autopilot there is one target, the second vehicle; leave out the targets, "
            "and give orders that name none."
        )
    return Sources(targets=tuple(names)).prefixes()


def place_extra_targets(episode: Episodes, count: int) -> list[State]:
    """At the drone's height, as near to its start as there is room."""
    motion, start = TargetMotion(episode), episode.own.position[0]
    path = [motion.advance(episode.own, 1.0).position[0] for _ in range(FORESEEN_S * bool(count))]
    taken: list[Floats] = [start, *path]
    places: list[State] = []
    for index in itertools.takewhile(lambda _: len(places) < count, itertools.count()):
        angle_rad, radius_m = index * GOLDEN_RAD, np.sqrt(index)
        place = start + radius_m * np.array([np.cos(angle_rad), np.sin(angle_rad), 0.0])
        if np.hypot(*(np.array(taken) - place)[:, :2].T).min() >= APART_M:
            taken.append(place)
            places.append(State(tuple(place.tolist())))
    return places
