"""Joins the hazards round each of N drones to the filter's other boundaries."""

import numpy as np

from narcp_ros.core.faults import Reason
from narcp_ros.core.obstacles import Obstacles
from narcp_ros.core.state import Bools, Floats, Ints
from narcp_ros.safety.braking import Motion, length, stopping_distance_m
from narcp_ros.safety.hazards import cut_short, hazards_near
from narcp_ros.safety.limits import Limits, limit_speed
from narcp_ros.safety.memory import LEVEL, Memory
from narcp_ros.safety.rollouts import Paths
from narcp_ros.safety.sliding import Slider
from narcp_ros.safety.steering import Brakes

CHASED_MPS = 0.3  # a target that closes this fast may drive the drone into the unseen
ESCAPE_S = 3.0  # at top speed: how far beyond a stop a zone can matter to an escape


class Confines:
    """One period's `Brakes`, and a `Slider` for each drone that has a map, or a zone near by.

    With neither, it changes nothing that the brakes give. `limits.floor` is a height here.
    """

    def __init__(
        self,
        brakes: Brakes,
        obstacles: Obstacles | None,
        memory: Memory,
        dt_s: float,
        limits: Limits,
    ) -> None:
        self._brakes, self._memory, self._limits = brakes, memory, limits
        self._sliders: dict[int, Slider] = {}
        if not (obstacles or limits.keep_out):
            return
        seen = obstacles if obstacles and obstacles.coverage else None
        fields = np.array([list(vars(case).values()) for case in brakes.cases])  # (C, 3, N, 3)
        reach_m = np.full(fields.shape[2], ESCAPE_S * limits.max_speed)
        if limits.keep_out:
            reach_m += stopping_distance_m(length(brakes.onset.velocity), limits)
        for row, position in enumerate(brakes.onset.position):
            if hazards := hazards_near(obstacles, position, reach_m[row], limits):
                cases = Motion(*fields[:, :, row].swapaxes(0, 1))
                self._sliders[row] = Slider(cases, hazards, seen, dt_s, limits)

    def keep(self, velocity: Floats, evading: Bools | None = None) -> tuple[Floats, Bools]:
        """As `Brakes.keep`. Where they conflict, a hazard wins over every other boundary."""
        velocity, met = self._brakes.keep(velocity, evading)
        if not self._sliders:
            return velocity, met
        chased = np.asarray((met[:-3] & (self._brakes.sights.closing_mps > CHASED_MPS)).any(axis=0))
        dodging, slid = chased if evading is None else evading, velocity.copy()
        sliders = {k: s for k, s in self._sliders.items() if evading is None or evading[k]}
        for row, slider in sliders.items():
            slider.reasons.clear()
            slid[row] = slider.keep(velocity[row], dodging[row])
        if (changed := (slid != velocity).any(axis=1)).any():
            again, met_again = self._brakes.keep(slid, evading)
            for row in np.flatnonzero(changed & (again != slid).any(axis=1)).tolist():
                slid[row] = sliders[row].curb(again[row], dodging[row])
            met = met | (met_again & changed)
        if self._limits.vehicle_creep:
            made, share = self._memory.made_of(slid, self._limits), self._limits.vehicle_creep
            for row, slider in sliders.items():
                slid[row] += (slider.keep(made[row], True) - made[row]) / (1 - share * LEVEL)
            slid = limit_speed(slid, self._limits)
        return slid, met

    def crept(self, wish: Floats) -> Floats:
        """A pilot's wishes, as slow as the unseen makes them."""
        wish = wish.copy()
        for row, slider in self._sliders.items():
            wish[row] = slider.crept(wish[row])
        return wish

    def cut(self, paths: Paths, origin: Floats, rows: Ints) -> Paths:
        """Those rows' paths, each as far as the hazards let it go."""
        if not self._sliders:
            return paths
        hazards = [self._sliders[row].hazards if row in self._sliders else () for row in rows]
        return cut_short(paths, origin, hazards)

    def overrides(self) -> list[tuple[Reason, int]]:
        """Why the hazards changed which row's command."""
        return [(reason, row) for row, slider in self._sliders.items() for reason in slider.reasons]
