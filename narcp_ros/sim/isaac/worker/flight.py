"""Flies both drones of every environment with the autopilot, from one reset to the next."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ...autopilot import PERIOD_S, Airframe, Autopilot
from .protocol import STATES_COLUMNS

if TYPE_CHECKING:
    from narcp_ros.core.state import Floats

    from .scene import IsaacWorld

TILT_RESPONSE_RADPS = 20.0  # critically damped
AIR_DRAG_PER_S = 0.3  # Isaac Gym has no air. A guess, typical of small quadrotors
PATH_GAIN_PER_S = 1.5  # pulls a target back to its path
PURSUERS, TARGETS = slice(0, None, 2), slice(1, None, 2)


class Formation:
    """Takes and gives the rows that `protocol` describes."""

    def __init__(self, scene: IsaacWorld, rows: Floats) -> None:
        self._scene = scene
        scene.place(rows[:, :16].reshape(-1, 8))
        self._path_velocity = rows[:, 11:14]
        lag_factor = np.column_stack([rows[:, 16], np.ones(len(rows))]).ravel()
        airframe = Airframe(
            scene.mass_kg, scene.inertia_kgm2, TILT_RESPONSE_RADPS**2, 2 * TILT_RESPONSE_RADPS
        )
        self._autopilot = Autopilot(airframe, lag_factor)

    def step(self, rows: Floats, periods: int) -> Floats:
        scene = self._scene
        end_position, end_velocity = rows[:, 4:7], rows[:, 7:10]
        wind_mps = rows[:, 12:15].repeat(2, axis=0)
        commands, feed_mps2 = np.zeros((2 * len(rows), 4)), np.zeros((2 * len(rows), 3))
        commands[PURSUERS] = rows[:, :4]
        commands[TARGETS, 3] = rows[:, 11]
        feed_mps2[TARGETS] = (end_velocity - self._path_velocity) / (periods * PERIOD_S)
        self._path_velocity = end_velocity
        for left_s in PERIOD_S * np.arange(periods, 0, -1):
            bodies = scene.bodies()
            path_velocity = end_velocity - feed_mps2[TARGETS] * left_s
            path_position = end_position - 0.5 * (path_velocity + end_velocity) * left_s
            astray_m = path_position - bodies.position[TARGETS]
            commands[TARGETS, :3] = path_velocity + PATH_GAIN_PER_S * astray_m
            thrust_n, torques_nm = self._autopilot.update(bodies, commands, PERIOD_S, feed_mps2)
            drag_n = scene.mass_kg * AIR_DRAG_PER_S * (wind_mps - bodies.velocity)
            forces_n = thrust_n[:, None] * bodies.rotation[:, :, 2] + drag_n
            scene.push(forces_n, np.einsum("nij,nj->ni", bodies.rotation, torques_nm))
        return scene.bodies().to_states().reshape(-1, STATES_COLUMNS)
