"""Looking for a target that the camera has lost."""

import cmath

import numpy as np

from narcp_ros.core.faults import Reason
from narcp_ros.guidance.body import LEFT, Body, capped, unit
from narcp_ros.guidance.bounds import inside
from narcp_ros.guidance.framing import heights_in_view_m
from narcp_ros.guidance.progress import SEARCH_S
from narcp_ros.guidance.surroundings import Surroundings

PREDICTED_S = 4.0  # after so long it may as well have stopped or turned
LOOKING_BACK_S = (6.0, 8.0)  # then the drone faces where it was lost
CLIMB_M, STEP_M, CLEAR_M = 2.5, 0.7, 1.5
TURNS_RAD = np.radians([0, 20, -20, 40, -40, 60, -60, 90, -90])


class Search:
    """Call `note` in each period in which the target is there, and else `next`."""

    def __init__(self) -> None:
        self._last: tuple[Body, Body] | None = None  # the drone and the target
        self._lost_s = self._turn_rad = 0.0

    def note(self, around: Surroundings, name: str | None) -> None:
        by_sight = name in around.targets and around.scene.tracks[str(name)].by_sight
        self._last = (around.own, around.targets[name]) if name and by_sight else None
        self._lost_s = self._turn_rad = 0.0

    def next(self, around: Surroundings, name: str, dt_s: float) -> Body | None:
        """The next point on the way to a better view. None once it has given up."""
        self._lost_s += dt_s
        fault, view = around.scene.lost.get(name), around.scene.camera
        blind = fault and fault.reason is Reason.CAMERA_FAULT
        if blind or not (self._last and view) or self._lost_s > SEARCH_S:
            self._last = None
            return None
        own, (start, target) = around.own, self._last
        walked = target.velocity * min(self._lost_s, PREDICTED_S)
        expected, offset = Body(target.at + walked, target.z, 0.0), start.at - target.at
        highest_z = target.z + heights_in_view_m(view, abs(offset))[1]
        z = max(start.z, min(start.z + CLIMB_M, highest_z))
        velocity = target.velocity * (self._lost_s < PREDICTED_S)
        if (at := self._with_a_view(around, expected, offset, z)) is None:
            # Something hides it, and no map shows what: go along beside it, but never towards it.
            across = LEFT * unit(cmath.phase(offset))
            at = start.at + (walked / across).real * across
            velocity = (velocity / across).real * across
        looks_back = LOOKING_BACK_S[0] < self._lost_s < LOOKING_BACK_S[1]
        yaw = cmath.phase((target if looks_back else expected).at - own.at)
        way = Body(own.at + capped(at - own.at, STEP_M), min(z, own.z + STEP_M), yaw, velocity)
        return inside(way, around.limits)[0]

    def _with_a_view(
        self, around: Surroundings, expected: Body, offset: complex, z: float
    ) -> complex | None:
        """The place least far round the target that has a clear way to it and a clear line."""
        obstacles = around.scene.obstacles
        if not (obstacles and obstacles.coverage):
            return None
        turns_rad = np.array([self._turn_rad, *TURNS_RAD])  # the last choice first
        ats = expected.at + offset * np.exp(1j * turns_rad)
        places = np.column_stack([ats.real, ats.imag, np.full(len(ats), z)])
        here, there = (np.tile(each.position, (len(ats), 1)) for each in (around.own, expected))
        good = obstacles.in_sight(places, there + np.array([0, 0, 0.5]))
        good &= obstacles.clearance_m(here, places, 2 * CLEAR_M) > CLEAR_M
        if not good.any():
            return None
        self._turn_rad = float(turns_rad[good.argmax()])
        return complex(ats[good.argmax()])
