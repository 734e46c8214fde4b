"""Where the targets stand that are named beside a scenario's own."""

import itertools

import numpy as np

from narcp_ros.core.state import Floats, State
from narcp_ros.tasks.flight.scenarios import Episodes
from narcp_ros.tasks.flight.targets import TargetMotion

SPACING_M = 11.0  # from each other, from the drone's start and from the first target's path
FORESEEN_S = 160  # the slowest lap of `circle`
GOLDEN_RAD = 2.39996  # spreads the points of a spiral evenly


def place_extra_targets(episode: Episodes, count: int) -> list[State]:
    """At the drone's height, as near to its start as that spacing allows."""
    motion, start = TargetMotion(episode), episode.own.position[0]
    path = [motion.advance(episode.own, 1.0).position[0] for _ in range(FORESEEN_S * bool(count))]
    taken: list[Floats] = [start, *path]
    places: list[State] = []
    for index in itertools.takewhile(lambda _: len(places) < count, itertools.count()):
        angle_rad, radius_m = index * GOLDEN_RAD, np.sqrt(index)
        place = start + radius_m * np.array([np.cos(angle_rad), np.sin(angle_rad), 0.0])
        if np.hypot(*(np.array(taken) - place)[:, :2].T).min() >= SPACING_M:
            taken.append(place)
            places.append(State(tuple(place.tolist())))
    return places
