"""The point that the pilot is shown among obstacles. It travels as the vehicle could.

Each period it tries out about a hundred ways of departing from its course for the next seconds,
and goes on by the one with most room, the best sight of the target and the least departure.
"""

from dataclasses import dataclass

import numpy as np

from narcp_ros.core.obstacles import SIGHT_M
from narcp_ros.core.state import Floats, Ints, cap_norm
from narcp_ros.guidance.way.outlook import STEPS_S, TIMES_S, Outlook, Watched
from narcp_ros.guidance.way.room import Movers, Room, length
from narcp_ros.guidance.way.timing import SETTLING_PER_S, Agility

LEASH_M, LEASH_MPS = 1.2, 0.6  # it waits for a drone that is held up
EASING_S = 0.3  # of its velocity
CATCHING_UP_S = 1.0  # in which the drone is taken to close on it
ROOMY_M, ROOMY_PER_MPS, MOST_ROOMY_M = 0.1, 0.14, 0.9  # the room that it likes beyond the needed
SIGHT_PER_MPS, MOST_SIGHT_M = 0.2, 0.9

# Costs, in metres off the course
TIGHT_COST, BLOCKED_COST, HIDDEN_COST, BRAKING_COST, CHANGE_COST = 10.0, 60.0, 12.0, 4.0, 0.3
UPRIGHT = np.array([1.0, 1.0, 1.5])
WEIGHTS = STEPS_S * np.exp(-TIMES_S[1:] / 2.5)
SIGHTED, BRAKED = np.array([2, 4, 6, 8]), np.array([2, 4, 6])  # of TIMES_S


def _resampling(times_s: Floats) -> Floats:
    """The matrix that takes a series at TIMES_S to those times."""
    return np.column_stack([np.interp(times_s, TIMES_S, row) for row in np.eye(len(TIMES_S))])


# Departures are ahead, left and up.
_ASIDE = [(0, side * m, 0) for m in (0.5, 1.0, 1.7, 2.6, 4.0) for side in (-1, 1)]
_UPRIGHT = [(0, 0, m) for m in (0.5, 1.2, 2.5, -0.6, -1.5)]
_SLANTED = [(0, side * 1.2, up) for side in (-1, 1) for up in (1.0, -1.0)]
FRESH = np.array([(0, 0, 0), *_ASIDE, *_UPRIGHT, *_SLANTED, (1.5, 0, 0), (-1.5, 0, 0)], dtype=float)
SLOWED = np.array([(0, 0, 0), *_ASIDE[2:8]], dtype=float)
SHARES = np.array([1.0, 0.65, 0.3, 0.0])  # of the course's speed
RETIMED = np.array([_resampling(share * TIMES_S) for share in SHARES])
_NUDGES = [(0.0, side * m, 0.0) for m in (0.25, 0.8, 1.8) for side in (-1, 1)]
_NUDGES += [(0, 0, -0.4), (0, 0, 0.4), (-0.7, 0, 0), (0.7, 0, 0)]
_SHAPES = [
    np.interp(TIMES_S, (0.0, 0.6, 1.3, 2.0), shape)
    for shape in ((1, 1, 1, 1), (1, 1, 0, 0), (0, 1, 1, 0), (0, 0, 1, 1))
]
NUDGES = np.einsum("st,nd->sntd", _SHAPES, _NUDGES).reshape(-1, len(TIMES_S), 3)
FADINGS = np.array([1.0, 0.85, 0.5])[:, None, None]


@dataclass(frozen=True)
class Setting:
    """What it travels through in one period."""

    room: Room
    movers: Movers
    watched: Watched | None
    agility: Agility


def _roomy_m(speed_mps: float) -> float:
    return min(ROOMY_M + ROOMY_PER_MPS * speed_mps, MOST_ROOMY_M)


def _sight_needed_m(watched: Watched) -> float:
    return min(SIGHT_M + SIGHT_PER_MPS * watched.speed_mps, MOST_SIGHT_M)


class Lead:
    """`ahead` is where it means to be at each of TIMES_S."""

    def __init__(self, position: Floats, velocity: Floats) -> None:
        self.position, self.velocity = position, velocity
        self.ahead = position + TIMES_S[:, None] * velocity
        self._aims: Floats | None = None  # the points that drew it there
        self._departure = np.zeros_like(self.ahead)
        self._slowing, self._facing = 0, np.array([1.0, 0.0])

    def move(self, own: Floats, own_velocity: Floats, agility: Agility, dt_s: float) -> None:
        """On to the present."""
        moved = self.position + self.velocity * dt_s * (self._aims is not None)
        self.position = own + cap_norm(moved - own, LEASH_M)
        slack_mps = LEASH_MPS + agility.level_mps2 * agility.reacting_s
        self.velocity = own_velocity + cap_norm(self.velocity - own_velocity, slack_mps)
        later = _resampling(TIMES_S + dt_s)
        self.ahead, self._departure = later @ self.ahead, later @ self._departure
        self._aims = None if self._aims is None else later @ self._aims

    def steer(self, course: Outlook, own: Floats, setting: Setting, dt_s: float) -> None:
        """Choose how to go on, and take up the velocity for this period."""
        slowings, departures = self._options(course, setting.room)
        velocities = (SHARES[:, None, None] * RETIMED @ course.velocity)[slowings]
        aims = (RETIMED @ course.position)[slowings] + departures
        aims[..., 2] = aims[..., 2].clip(*setting.room.heights_m)
        paths, speeds = self._roll_out(aims, velocities, setting.agility)
        flown = paths + np.exp(-TIMES_S / CATCHING_UP_S)[:, None] * (own - self.position)
        costs = np.hypot(length((paths - course.position) * UPRIGHT), 0.2)
        costs += CHANGE_COST * length(paths - self.ahead)
        best = int((costs[:, 1:] @ WEIGHTS + _dangers(flown, speeds, setting)).argmin())
        self.ahead, self._aims = paths[best], aims[best]
        self._departure, self._slowing = departures[best], int(slowings[best])
        change = (speeds[best, 1] - speeds[best, 0]) * min(dt_s / STEPS_S[0], 2.0)
        self.velocity = self.velocity + change

    def _options(self, course: Outlook, room: Room) -> tuple[Ints, Floats]:
        """For each, which of SHARES it goes at, and its departure at each time."""
        level = (course.position[5] - self.position)[:2]
        if (level_m := float(length(level))) > 0.3:
            self._facing = level / level_m
        east, north = self._facing
        axes = np.array([(east, north, 0.0), (-north, east, 0.0), (0.0, 0.0, 1.0)])
        axes[2] *= room.view_deg()[1] > 0  # a level scan shows nothing above or below
        kept = self._departure
        if self._aims is not None:  # the course may have shifted sideways under it
            shifted = self._aims - RETIMED[self._slowing] @ course.position
            kept = kept + np.outer((shifted - kept) @ axes[1], axes[1])
        steady = np.vstack([FRESH, SLOWED, SLOWED, np.zeros(3)]) @ axes
        varied = np.vstack([kept + NUDGES @ axes, FADINGS * kept, FADINGS * kept])
        slowings = np.repeat(
            [0, 1, 2, 3, self._slowing, 0],
            [len(FRESH), len(SLOWED), len(SLOWED), 1, len(varied) - len(FADINGS), len(FADINGS)],
        )
        return slowings, np.vstack([steady[:, None].repeat(len(TIMES_S), axis=1), varied])

    def _roll_out(self, aims: Floats, rates: Floats, agility: Agility) -> tuple[Floats, Floats]:
        """Positions and velocities, each of shape (K, T, 3)."""
        paths, speeds = np.empty((2, len(TIMES_S), len(aims), 3))
        paths[0], speeds[0] = self.position, self.velocity
        for k, step_s in enumerate(STEPS_S.tolist()):
            rate = (rates[:, k] + rates[:, k + 1] * (2 * EASING_S / step_s)) / (
                1 + 2 * EASING_S / step_s
            )
            off = aims[:, k] - paths[k]
            # No faster than it can stop from, or a sluggish vehicle's point would swing.
            stopping_mps = np.sqrt(agility.level_mps2 * length(off))[:, None]
            wished = rate + cap_norm(SETTLING_PER_S * off, stopping_mps)
            change = _capped(wished, agility.speed_mps, agility.climb_mps) - speeds[k]
            change *= min(step_s / EASING_S, 1.0)
            change = _capped(change, agility.level_mps2 * step_s, agility.vertical_mps2 * step_s)
            speeds[k + 1] = speeds[k] + change
            paths[k + 1] = paths[k] + (speeds[k] + change / 2) * step_s
        return paths.swapaxes(0, 1), speeds.swapaxes(0, 1)


def is_free(lead: Lead, course: Outlook, setting: Setting, crowded: bool) -> bool:
    """Whether the course needs no departure. Tracks count only where other drones fly."""
    room, watched, agility = setting.room, setting.watched, setting.agility
    stopping_s = agility.reacting_s + length(lead.velocity) / agility.level_mps2
    stop = lead.position + stopping_s * lead.velocity
    liked_m = _roomy_m(float(length(course.velocity).max())) - ROOMY_M
    points = room.lifted(np.vstack([stop, lead.position, course.position]), liked_m + 0.1)
    if room.along(points[:-1], points[1:], liked_m).min() < liked_m - 0.05:
        return False
    if watched:
        needed_m, sure = _sight_needed_m(watched), slice(watched.sure)
        if room.sight_m(course.position[sure], watched.eyes[sure], needed_m).min() < 0.8 * needed_m:
            return False
    return not crowded or bool(setting.movers.spare_m(course.position, TIMES_S).min() > 0)


def _dangers(paths: Floats, velocities: Floats, setting: Setting) -> Floats:
    """The cost of each path's lack of room and of sight."""
    room, agility, watched = setting.room, setting.agility, setting.watched
    speeds_mps = length(velocities)
    liked_m = _roomy_m(float(speeds_mps[:, :6].mean()))
    lifted = room.lifted(paths, liked_m)
    spare_m = room.along(lifted[:, :-1], lifted[:, 1:], liked_m)
    least_m = spare_m if (lifted == paths).all() else room.along(paths[:, :-1], paths[:, 1:], 0.0)
    from_movers_m = setting.movers.spare_m(paths, TIMES_S)
    # What it lacks already is no path's fault.
    lacking_m = np.maximum(
        min(float(room.at(paths[0, 0], 0.0)), 0.0) - least_m,
        min(from_movers_m[0, 0], 0.0) - from_movers_m[:, 1:],
    )
    lacking_m = np.maximum.accumulate(lacking_m.clip(0.0, 1.0), axis=1)  # there is no way through
    tight_m = (liked_m - np.minimum(spare_m, from_movers_m[:, 1:])).clip(0.0, 2.0)
    urgency = np.exp(-TIMES_S[1:] / (0.7 + speeds_mps[0, 0] / (2 * agility.level_mps2)))
    costs: Floats = (TIGHT_COST * tight_m**2 + BLOCKED_COST * lacking_m * urgency) @ WEIGHTS

    # The filter brakes a drone that is heading for something.
    stopping_s = agility.reacting_s + speeds_mps[:, BRAKED, None] / (2 * agility.braking_mps2)
    stops = room.lifted(paths[:, BRAKED] + stopping_s * velocities[:, BRAKED], 0.0)
    short_m = -room.along(room.lifted(paths[:, BRAKED], 0.0), stops, 0.0)
    costs += BRAKING_COST * short_m.clip(0.0, 1.0) @ urgency[BRAKED - 1]
    if watched and len(times := SIGHTED[max(watched.sure, 3) > SIGHTED]):
        needed_m = _sight_needed_m(watched)
        hidden = 1 - room.sight_m(paths[:, times], watched.eyes[times], needed_m) / needed_m
        costs += HIDDEN_COST * hidden**2 @ (WEIGHTS[times - 1] + WEIGHTS[times - 2])
    return costs


def _capped(vectors: Floats, level: float, vertical: float) -> Floats:
    """In place."""
    vectors[:, :2] *= (level / np.maximum(np.hypot(vectors[:, 0], vectors[:, 1]), level))[:, None]
    vectors[:, 2] = np.minimum(np.maximum(vectors[:, 2], -vertical), vertical)
    return vectors
