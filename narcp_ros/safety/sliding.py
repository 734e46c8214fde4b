"""Keeps a drone's command to those after which it can stop clear of hazards, in space it has seen.

A command is judged by the path of a stop that begins one period later. Sliding takes from it what
it has too much of towards a hazard, and is all that acts in steady flight. The curb keeps the
promise.
"""

from collections.abc import Sequence

import numpy as np

from narcp_ros.core.faults import Reason
from narcp_ros.core.obstacles import Obstacles
from narcp_ros.core.state import Bools, Floats, cap_norm
from narcp_ros.safety.braking import Motion, length, response_of
from narcp_ros.safety.hazards import AMPLE_M, Hazard, way_out
from narcp_ros.safety.limits import MARGIN_M, Limits, limit_speed
from narcp_ros.safety.rollouts import roll_out
from narcp_ros.safety.steering import LATE_M, RETURN_MPS, closing_time_s
from narcp_ros.safety.unseen import creep_mps, seen_speed_mps, stops_unseen

STOP_TIMES = np.array([0.0, 0.1, 0.22, 0.38, 0.6, 10.0])  # as shares of a stop's duration
BLENDS = np.array([0.0, 0.1, 0.22, 0.36, 0.52, 0.7, 0.85, 1.0])[:, None]  # towards a sure command
SHARES = np.array([1.0, 0.9, 0.75, 0.55, 0.3, 0.0])[:, None]
SAME_WAY = 0.9  # the cosine above which two ways out are one
PER_SHORT_MPS = 20.0  # the cost, in m/s off the wish, of using up room too fast by 1 m/s
LEAD_S = 0.4
PUSHING_BACK = 2.0  # times harder within the clearance, as against a wind
RESERVE = 1.2  # times the stopping distance: a wall, unlike a fence, forgives no gust
ROUNDING_M = 1e-4
SWERVES = np.array([(0, 0), (1, 0), (-1, 0), (0, 1), (1, 1), (-1, 1)])  # left, and up


class Slider:
    """One drone in one period.

    Args:
        cases: The vehicle when the command begins to act, at the soonest and at the latest.
        seen: The map, if the drone must keep to what that shows to be free.

    Attributes:
        reasons: Why it has changed commands so far.
    """

    def __init__(
        self,
        cases: Motion,
        hazards: Sequence[Hazard],
        seen: Obstacles | None,
        dt_s: float,
        limits: Limits,
    ) -> None:
        self._cases, self.hazards, self._seen = cases, hazards, seen
        self._dt_s, self._limits, self._response = dt_s, limits, response_of(limits)
        self._share = dt_s / closing_time_s(dt_s, limits)  # of the room, that one period may use
        self.reasons: set[Reason] = set()
        self._position, self._speed_mps = cases.position[0], float(length(cases.velocity).max())
        response = self._response
        braked_s = (response.size(cases.velocity) / response.braking_mps2).max()
        self._times_s = STOP_TIMES * (braked_s + 2 * response.lag_s.max())

    def crept(self, command: Floats) -> Floats:
        """The command, slowed to what the way that has been seen in its direction allows."""
        speed_mps = float(length(command))
        if not self._seen or speed_mps <= self._limits.unseen_speed:
            return command
        most_mps = seen_speed_mps(self._seen, self._position, command, self._dt_s, self._limits)
        return cap_norm(command, most_mps) if most_mps < speed_mps - 1e-6 else command

    def keep(self, command: Floats, dodging: bool) -> Floats:
        """The same array, unless it had to change. A drone that is `dodging` need not creep."""
        paths = self._paths(np.array([0 * command, command]))
        kept = self._slide(command, paths)
        if not dodging and (slower := self.crept(kept)) is not kept:
            self.reasons.add(Reason.UNSEEN)
            kept = slower
        if kept is command and (dodging or not self._overruns(paths[1:], command[None])[0]):
            return command
        return self.curb(kept, dodging)

    def curb(self, command: Floats, dodging: bool) -> Floats:
        """Shorten a command after which a zero would not stop the vehicle in time.

        Where it is too late already, only a command that does worse than stopping now counts.
        """
        creep = cap_norm(command, creep_mps(self._speed_mps, self._limits))
        options = np.vstack([creep, SHARES * command])
        paths = self._paths(options)
        spare_m = self._spare_m(paths)[..., 0]
        failed = (spare_m - np.minimum(spare_m[:, -1:], 0.0)).min(axis=2) < -ROUNDING_M
        overruns = np.zeros(len(options), dtype=bool) if dodging else self._overruns(paths, options)
        if not (failed[:, 1].any() or overruns[1]):
            return command
        self.reasons |= {h.reason for h, no in zip(self.hazards, failed[:, 1], strict=True) if no}
        self.reasons |= {Reason.UNSEEN} if overruns[1] else set()
        best: Floats = options[
            np.where(failed.any(axis=0) | overruns, -1, length(options)).argmax()
        ]
        return best

    def _slide(self, wish: Floats, paths: Floats) -> Floats:
        """`paths` are those of a zero and of the wish."""
        leads = np.array([0 * self._cases.velocity, wish - self._cases.velocity])
        stopping_m, wished_m = self._spare_m(paths, leads).swapaxes(0, 1)
        if (late := stopping_m[..., 0].min(axis=1) < -LATE_M).any():
            hazards = [
                hazard for hazard, is_late in zip(self.hazards, late, strict=True) if is_late
            ]
            now_m = np.array([hazard.spare_m(self._position, self._position) for hazard in hazards])
            if (stopping_m[late, :, 0].min(axis=1) < now_m - LATE_M).any():
                self.reasons |= {hazard.reason for hazard in hazards}
                return self._emergency()
        needed_m = self._needed_m(stopping_m)
        short_m = (needed_m - wished_m).max(axis=2)  # (H, C)
        if not (short_m > ROUNDING_M).any():
            return wish
        failed = (short_m > ROUNDING_M).any(axis=1)
        self.reasons |= {h.reason for h, no in zip(self.hazards, failed, strict=True) if no}

        outs: list[Floats] = []
        best, least_cost, path = 0 * wish, np.inf, paths[1]
        for attempt in range(3):
            hazard, case = np.unravel_index(short_m.argmax(), short_m.shape)
            if attempt < 2:
                outs.append(way_out(self.hazards[hazard], path[case]))
            sure = limit_speed(_sure_command(wish, outs, attempt == 2), self._limits)
            options = wish + BLENDS * (sure - wish)
            paths = self._paths(options)
            spare_m = self._spare_m(paths, options[:, None] - self._cases.velocity)
            shorts_m = (needed_m[:, None] - spare_m).max(axis=3)  # (H, E, C)
            worst_m = shorts_m.max(axis=(0, 2))
            if first := int((worst_m <= ROUNDING_M).argmax()):
                share = worst_m[first - 1] / (worst_m[first - 1] - min(worst_m[first], 0.0))
                slid: Floats = options[first - 1] + share * (options[first] - options[first - 1])
                return slid
            costs = length(options - wish) + PER_SHORT_MPS * worst_m / self._dt_s
            if costs.min() < least_cost:
                best, least_cost = options[costs.argmin()], costs.min()
            short_m, path = shorts_m[:, -1], paths[-1]
        return best

    def _needed_m(self, stopping_m: Floats) -> Floats:
        """Room beyond the margin is used up gently, and a stop within it is moved out."""
        back_m = MARGIN_M - stopping_m + PUSHING_BACK * np.maximum(-stopping_m, 0.0)
        most_m = RETURN_MPS * (self._dt_s + LEAD_S * self._share)
        # No command moves a path's start, so only its end can be asked to gain room.
        needed: Floats = stopping_m + np.minimum(self._share * back_m, (0.0, most_m))
        return np.minimum(needed, AMPLE_M / 2)

    def _emergency(self) -> Floats:
        """Something has appeared in the stopping path: brake hard, and swerve if that helps."""
        velocity, limits = self._cases.velocity[-1], self._limits
        back = -velocity * max(RETURN_MPS / (float(length(velocity)) + 1e-9), 1.0)
        left = np.array([-velocity[1], velocity[0], 0.0])
        aside = SWERVES[:, :1] * 2 * left + SWERVES[:, 1:] * (0.0, 0.0, limits.max_climb)
        options = limit_speed(back + aside, limits)
        spare_m = self._spare_m(self._paths(options))[..., 0].min(axis=(0, 2))
        # Within a wall all paths are as bad, but for the chance of where its points lie.
        telling = spare_m > 0.4 - limits.obstacle_clearance
        best: Floats = options[np.where(telling, spare_m, -np.inf).argmax()]
        return best

    def _overruns(self, paths: Floats, commands: Floats) -> Bools:
        """Which commands leave a stop that ends in the unseen, and are no creep."""
        fast = length(commands) > creep_mps(self._speed_mps, self._limits) + 1e-9
        if not (self._seen and fast.any() and self._speed_mps > self._limits.unseen_speed):
            return np.zeros(len(commands), dtype=bool)
        return fast & stops_unseen(self._seen, self._position, paths[:, -1])

    def _paths(self, commands: Floats) -> Floats:
        """Of a stop after each of E commands, in each of C cases: shape (E, C, V, 3)."""
        count = len(self._cases.position)
        cases = self._cases.take(np.arange(len(commands) * count) % count)
        after = self._response.hold(cases, commands.repeat(count, axis=0), self._dt_s)
        zeros = np.zeros((len(after.position), 1, 3))
        offsets = roll_out(after, zeros, self._times_s, self._limits)[..., 0].transpose(2, 1, 0)
        return (RESERVE * offsets + after.position[:, None]).reshape(len(commands), count, -1, 3)

    def _spare_m(self, paths: Floats, leads_mps: Floats | float = 0.0) -> Floats:
        """Shape (H, E, C, 2): the least room along each path, and that at its end.

        Once the vehicle's acceleration or jerk saturates, a stronger command changes no path, and
        judging by that alone would chatter. So the end is moved on by how far the command leads.
        """
        end = (paths[..., -1, :] + LEAD_S * self._share * leads_mps)[..., None, :]
        ends = np.concatenate([paths[..., 1:, :], end], axis=-2)
        paths = np.concatenate([paths[..., :-1, :], end], axis=-2)
        spare_m = np.empty((len(self.hazards), *paths.shape[:2], 2))
        for of_hazard, hazard in zip(spare_m, self.hazards, strict=True):
            by_line = hazard.spare_m(paths, ends)
            of_hazard[..., 0], of_hazard[..., 1] = by_line.min(axis=-1), by_line[..., -1]
        return spare_m


def _sure_command(wish: Floats, outs: Sequence[Floats], stopping: bool) -> Floats:
    """One that leaves the hazards at RETURN_MPS, and keeps the wish's motion along them."""
    out = np.sum(outs, axis=0)
    out = out / max(float(length(out)), 1.0)
    if stopping:
        return np.asarray(RETURN_MPS * out)
    if len(outs) == 1:
        return np.asarray(wish + max(RETURN_MPS - wish @ out, RETURN_MPS / 2) * out)
    if abs(outs[0] @ outs[1]) > SAME_WAY:
        along = (wish - (wish @ outs[0]) * outs[0]) / 2
    else:  # in a corner
        crease = np.cross(outs[0], outs[1])
        along = crease * (wish @ crease) / (crease @ crease)
    return np.asarray(along + RETURN_MPS * out)
