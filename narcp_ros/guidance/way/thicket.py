"""Beside a target in a wood, trunk after trunk comes between. On its trail, none does."""

import math

from narcp_ros.core.obstacles import SIGHT_M
from narcp_ros.guidance.way.outlook import Outlook, Watched
from narcp_ros.guidance.way.room import Room

SOON = 5  # of TIMES_S: in about a second
MEMORY_S = 10.0
THICK, OPEN = 0.07, 0.02  # shares of that time in which the ordered place is blocked or hidden
MOST = 0.12  # so that the side is taken up again within 20 s of leaving the wood
MOVING_MPS = 0.8


class Thicket:
    """One post does not make a thicket; a second, soon after, does."""

    def __init__(self) -> None:
        self._share, self._thick = 0.0, False

    def is_thick(self, ordered: Outlook, watched: Watched, room: Room, dt_s: float) -> bool:
        moving, then = watched.speed_mps > MOVING_MPS, min(SOON, watched.sure - 1)
        sight_m = room.sight_m(ordered.position[then], watched.eyes[then], 2 * SIGHT_M)
        # A trunk hides a quick target for less time, but a drone can do less about it.
        hidden = moving * float(sight_m < SIGHT_M) * max(watched.speed_mps / 2, 1.0)
        self._share += (hidden - self._share) * -math.expm1(-dt_s / MEMORY_S)
        self._share = min(self._share, MOST)
        self._thick = moving and self._share > (OPEN if self._thick else THICK)
        return self._thick
