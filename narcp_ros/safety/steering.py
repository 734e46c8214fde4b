"""The two steps that keep a command inside the boundaries.

`steer` is smooth, and is all that acts in steady flight. `curb` keeps the promise: after any
command that it passes, a zero would still stop the vehicle in time.
"""

from collections.abc import Sequence

import numpy as np

from narcp_ros.core.state import Floats, Rows
from narcp_ros.safety.boundaries import Flags, Sights, spare_m
from narcp_ros.safety.braking import Motion, dot, response_of
from narcp_ros.safety.limits import MARGIN_M, Limits

RETURN_MPS = 1.0  # the most at which a vehicle beyond a boundary is brought back
EASE_S = 0.1  # keeps the gain on the room left moderate
LAST_MARGIN_M = MARGIN_M / 2  # what steering along a boundary may not use up
SHARES = np.array([0.0, 0.25, 0.5, 0.7, 0.85, 0.95])  # of a command, to try in its place


def closing_time_s(dt_s: float, limits: Limits) -> float:
    """The time in which the room left may be used up."""
    return max(dt_s + min(limits.vehicle_delay, EASE_S), EASE_S)


def steer(
    motion: Motion, sights: Sights, command: Floats, dt_s: float, limits: Limits
) -> tuple[Floats, Flags]:
    """Take from the command what it has too much of towards each boundary, and keep the rest."""
    response, closing_s = response_of(limits), closing_time_s(dt_s, limits)
    stop = response.stop(motion)
    spare, towards = spare_m(motion, stop, sights, limits)
    spare -= MARGIN_M
    spare[:-3] -= sights.closing_mps * (closing_s + limits.vehicle_delay + limits.vehicle_lag)
    retreat_mps = np.full_like(spare, RETURN_MPS)
    retreat_mps[:-3] += sights.closing_mps

    # The stopping point moves at gain * command - credit. The gain is over 1 where braking
    # saturates or jerk delays it; a filter that left it out would overcorrect, and chatter.
    gain = stop.slope_s / response.lag_s * (1 + stop.swing_s / dt_s)
    credit = (gain - 1) * motion.velocity
    credit += (gain * response.lag_s - stop.slope_s) * motion.acceleration
    credit = response.by_part(towards * credit)
    leaving = response.by_part(towards * stop.offset_m) <= 0
    allowed_mps = spare / closing_s + response.total(np.where(leaving & (credit < 0), 0.0, credit))
    # Room beyond what full acceleration could use up is not rationed.
    usable_mps = response.size(motion.velocity) + stop.slope_s * response.braking_mps2
    ample_mps = np.maximum(spare / closing_s - usable_mps.max(axis=1), 0.0)
    allowed_mps += (gain.max(axis=1) - 1) * ample_mps

    slopes = towards * gain
    overridden = np.zeros(spare.shape, dtype=bool)
    for boundary in range(len(spare)):  # targets first, so that fixed boundaries win a conflict
        excess_mps = dot(slopes[boundary], command) - allowed_mps[boundary]
        if excess_mps.max() > 0:
            normal = towards[boundary]
            excess_mps /= np.maximum(dot(slopes[boundary], normal), 1.0)
            excess_mps = np.minimum(excess_mps, dot(normal, command) + retreat_mps[boundary])
            overridden[boundary] = excess_mps > 0
            command = command - np.maximum(excess_mps, 0.0)[:, None] * normal
    return command, overridden


def curb(
    cases: Sequence[Motion], sights: Sights, command: Floats, dt_s: float, limits: Limits
) -> tuple[Floats, Flags]:
    """Shorten a command after whose period a zero would no longer stop the vehicle in time.

    Where it is too late already, only a command that does worse than stopping now counts.
    """
    response = response_of(limits)

    def spare_after(rows: Rows, flown: Floats) -> Floats:
        """Shape (cases, boundaries, rows)."""
        seen, spares = sights.take(rows), []
        for case in cases:
            before = Motion(case.position[rows], case.velocity[rows], case.acceleration[rows])
            after = response.hold(before, flown, dt_s)
            spares.append(spare_m(after, response.stop(after), seen, limits)[0])
        return np.array(spares)

    spare = spare_after(slice(None), command)
    curbed = np.zeros(spare.shape[1:], dtype=bool)
    rows = np.flatnonzero(spare.min(axis=(0, 1)) < LAST_MARGIN_M)
    if len(rows):
        shorter = (SHARES[:, None, None] * command[rows]).reshape(-1, 3)
        tried = spare_after(np.tile(rows, len(SHARES)), shorter)
        tried = tried.reshape(*spare.shape[:2], len(SHARES), len(rows))
        needed_m = np.minimum(tried[:, :, 0], LAST_MARGIN_M) - 1e-9
        curbed[:, rows] = (spare[..., rows] < needed_m).any(axis=0)
        passed = (tried >= needed_m[:, :, None]).all(axis=(0, 1))
        share = np.where(curbed[:, rows].any(axis=0), (SHARES[:, None] * passed).max(axis=0), 1.0)
        command = command.copy()
        command[rows] *= share[:, None]
    return command, curbed
