"""What the safety filter remembers of the commands that went out."""

import math
from dataclasses import dataclass

import numpy as np

from narcp_ros.core.state import Floats
from narcp_ros.safety.braking import Motion
from narcp_ros.safety.limits import Limits

MEMORY_S = 5.0
CREEP_S = 7.0  # the time constant of PX4's velocity integrator
LEVEL = np.array([1.0, 1.0, 0.0])


@dataclass(frozen=True)
class Memory:
    """Arrays have shape (N, 3), and the newest comes first."""

    sent: tuple[Floats, ...] = ()  # velocities, one for each period
    onsets: tuple[Floats, ...] = ()  # the acceleration at which each began to act
    habit_mps: Floats | float = 0.0  # their mean over CREEP_S

    def then(self, velocity: Floats, onset: Motion, dt_s: float) -> "Memory":
        kept = math.ceil(MEMORY_S / dt_s)
        return Memory(
            (velocity, *self.sent[:kept]),
            (onset.acceleration, *self.onsets[:kept]),
            self.habit_mps + (velocity - self.habit_mps) * (dt_s / CREEP_S),
        )

    def made_of(self, velocity: Floats, limits: Limits) -> Floats:
        """What a creeping vehicle flies for this command: its integrator adds past ones."""
        crept: Floats = limits.vehicle_creep * LEVEL * (self.habit_mps - velocity)
        return velocity + crept
