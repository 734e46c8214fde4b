"""Following a target up a hill that is too steep for the drone."""

import math
from collections import deque

from narcp_ros.guidance.body import Body, capped

CLIMBING_MPS = 0.5  # a target that rises more slowly is never waited behind
SLACK_M = 0.75  # of height, that the drone may lack before it falls back
RUNG_M = 0.25
MAX_RUNGS = 4000


class Slope:
    """Remembers where the target was at each height, and holds the drone to its own height's.

    The ground under the target's trail is the only ground that is known to be low enough.
    """

    def __init__(self) -> None:
        self._rungs: deque[Body] = deque()
        self._lacked_m = math.inf  # the least so far: what it lacked from the start is no hill's

    def trailed(self, target: Body, reached_z: float, own_climb_mps: float) -> Body:
        """The target, or the point of its trail at the height that the drone is right for."""
        self._lacked_m = min(self._lacked_m, max(target.z - reached_z, 0.0))
        rungs, z = self._rungs, reached_z + self._lacked_m + SLACK_M
        while rungs and rungs[-1].z > target.z:  # it has come down again
            rungs.pop()
        rising = target.climb > CLIMBING_MPS and len(rungs) < MAX_RUNGS
        if rising and (not rungs or target.z > rungs[-1].z + RUNG_M):
            rungs.append(target)
        while len(rungs) > 1 and rungs[1].z <= z:
            rungs.popleft()
        if target.z <= z and not rising:
            rungs.clear()
        if target.z <= z or not rungs:
            return target
        low, high = rungs[0], rungs[1] if len(rungs) > 1 else target
        if z < low.z or high.z <= low.z:
            return Body(low.at, target.z, target.yaw, 0j, target.climb)
        run = (high.at - low.at) / (high.z - low.z)  # level metres for each metre of height
        velocity = capped(run * max(own_climb_mps, 0.0), abs(low.velocity))
        return Body(low.at + run * (z - low.z), target.z, target.yaw, velocity, target.climb)
