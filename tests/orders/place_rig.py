"""Flies guidance with a plain proportional pilot, so that the geometry is tested alone."""

import numpy as np

from narcp_ros.core.scene import Scene, Track
from narcp_ros.core.state import Commands, States, wrap
from narcp_ros.core.vehicle import fly
from narcp_ros.guidance.guidance import Guidance

DT_S = 0.1


def batch(state, count):
    return state if isinstance(state, States) else States.of(*[state] * count)


class Rig:
    def __init__(self, orders, own, limits=None, noise_mps=0.0, **targets):
        self.guidance = Guidance(orders, limits)
        self.own = batch(own, len(orders))
        self.targets = {name: batch(state, len(orders)) for name, state in targets.items()}
        self.path, self.commands, self.nearest_m = [], [], np.full(len(orders), np.inf)
        self._noise_mps, self._rng = noise_mps, np.random.default_rng(0)

    def fly(self, seconds):
        for _ in range(round(seconds / DT_S)):
            seen = {name: self._noisy(states) for name, states in self.targets.items()}
            scene = Scene(self.own, {name: Track(states) for name, states in seen.items()})
            place = self.guidance.aim(scene, np.full(len(self.own), 5), DT_S).place
            top = np.array([2.5, 2.5, 2.0])
            commands = Commands(
                place.velocity + np.clip(1.5 * (place.position - self.own.position), -top, top),
                place.heading_rate + np.clip(3 * wrap(place.heading - self.own.yaw), -1.2, 1.2),
            )
            self.own = fly(self.own, commands, DT_S)
            self.targets = {name: states.advanced(DT_S) for name, states in self.targets.items()}
            self.path.append(self.own.to_array())
            self.commands.append(commands.to_array())
            for states in self.targets.values():
                apart_m = np.linalg.norm(states.position - self.own.position, axis=1)
                self.nearest_m = np.minimum(self.nearest_m, apart_m)
        return self

    def _noisy(self, states):
        noise = self._noise_mps * self._rng.standard_normal(states.velocity.shape)
        return States(states.position, states.velocity + noise, states.yaw, states.yaw_rate)

    @property
    def position(self):
        return self.own.position[0]

    @property
    def progress(self):
        return self.guidance.progress()
