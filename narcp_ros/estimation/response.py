"""How a vehicle followed its commands in short windows of a flight, and the search for its like.

Each window is flown again by the built-in vehicle from its measured start, and the parameters are
moved until the velocities and yaw rates match. Unlike a regression on accelerations, this
differentiates no noisy signal. `narcp fit` does it after a flight, and a pilot during one. So that
a pilot can spread the work over many periods, it is written as generators that yield how many
sub-steps they have flown.
"""

from __future__ import annotations

import ctypes
import math
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import TypeVar

import numpy as np

from narcp_ros.core.state import Commands, Floats, Ints, Rows, States
from narcp_ros.core.vehicle import SUBSTEP_S, TopSpeeds, Vehicle, Vehicles, fly, fly_shaped
from narcp_ros.estimation.shortfall import Shortfall
from narcp_ros.inference.native import KERNELS, load_library
from narcp_ros.support.errors import NarcpError

WINDOW_S = 1.5
COMPARED_S = np.linspace(0.0, WINDOW_S - 0.3, 13)  # after a window's start; 0 is the start itself
LEAD_IN_S = 0.6  # flown before each window, to find the acceleration that it starts with
MAX_DELAY_S = 0.8
# Parameters are in the order of Vehicle's fields. A vehicle that is not shaped has the first four.
LOW = np.array([SUBSTEP_S, SUBSTEP_S, 0.1, 0.0, SUBSTEP_S, 0.1, 0.1])
HIGH = np.array([10.0, 10.0, 100.0, MAX_DELAY_S, 10.0, 100.0, 1000.0])
LEVEL, DELAY, VERTICAL, JERK = 2, 3, 5, 6
MOTION = [3, 4, 5, 7]  # in a row of states: what a command asks for

_STEPS, _EARLY, _WAITED = (round(s / SUBSTEP_S) for s in (WINDOW_S, LEAD_IN_S, MAX_DELAY_S))
_EDGES_S = SUBSTEP_S * np.arange(-_EARLY - _WAITED - 1, _STEPS + 1)
_ANY_SPEED = TopSpeeds(1e9, 1e9, 1e9)  # the commands were sent, so they were within the limits

Result = TypeVar("Result")
Work = Generator[int, None, Result]
Residuals = Callable[[Floats], Work[Floats]]  # from K sets of parameters to K rows of errors


@cache
def replay_kernel() -> Callable[..., None] | None:
    """`Windows.replay` in C, with the same bits a hundred times sooner. None with no compiler."""
    try:
        kernel = load_library(KERNELS / "replay.c").narcp_replay
    except NarcpError:
        return None
    kernel.restype = None
    kernel.argtypes = (*[ctypes.c_int] * 6, ctypes.c_double, *[ctypes.c_void_p] * 4)
    return kernel


def finish(work: Work[Result]) -> Result:
    while True:
        try:
            next(work)
        except StopIteration as done:
            result: Result = done.value
            return result


class SentCommands:
    """Commands (T, 4), each held from its time to the next one's."""

    def __init__(self, time_s: Floats, commands: Floats) -> None:
        steps = commands[:-1] * np.diff(time_s)[:, None]
        self._time_s = time_s
        self._integral = np.asfortranarray(np.vstack([np.zeros(4), np.cumsum(steps, axis=0)]))

    def means(self, edges_s: Floats) -> Floats:
        totals = [np.interp(edges_s, self._time_s, column) for column in self._integral.T]
        means: Floats = np.diff(totals).T / np.diff(edges_s)[:, None]
        return means


@dataclass(frozen=True)
class Windows:
    """W windows. A motion is a velocity and a yaw rate."""

    start_s: Floats
    offset_s: Floats  # (W, samples): when real samples were taken
    measured: Floats  # (W, samples, 4): the motion then
    lead_in: Floats  # (W, 3, 4): the motion 0.1 s before the lead-in, at its start and 0.1 s later
    commands: Floats  # (W, sub-steps, 4): the mean one in each

    @staticmethod
    def cut(
        start_s: float, stamps_s: Floats, motion_at: Callable[[Floats], Floats], sent: SentCommands
    ) -> Windows | None:
        """One window, unless its samples are too far apart."""
        # Real samples only: interpolation would round off the corners that show the delay.
        time_s = stamps_s[np.searchsorted(stamps_s, start_s + COMPARED_S - 1e-6)]
        if time_s[-1] - time_s[0] > WINDOW_S:
            return None
        lead_in = motion_at(time_s[0] - LEAD_IN_S + np.array([-0.1, 0, 0.1]))
        parts = time_s - time_s[0], motion_at(time_s), lead_in, sent.means(time_s[0] + _EDGES_S)
        return Windows(time_s[:1], *(part[None] for part in parts))

    @staticmethod
    def join(parts: Sequence[Windows]) -> Windows:
        columns = zip(*(part._columns() for part in parts), strict=True)
        return Windows(*map(np.concatenate, columns))

    def __len__(self) -> int:
        return len(self.start_s)

    def take(self, rows: Rows) -> Windows:
        return Windows(*(column[rows] for column in self._columns()))

    @property
    def change(self) -> Floats:
        """Of the motion since each window's start."""
        return self.measured - self.measured[:, :1]

    @cached_property
    def shortfall(self) -> Shortfall:
        return Shortfall(self.offset_s, self.measured[..., :2])

    @cached_property
    def _steps(self) -> int:
        return max(1, math.ceil(self.offset_s.max() / SUBSTEP_S - 1e-6))

    @cached_property
    def _between(self) -> tuple[Ints, Ints, Floats, Floats]:
        """The sub-steps round each sample, with the windows end to end, and their two shares."""
        place = self.offset_s / SUBSTEP_S
        before = np.minimum(place.astype(int), self._steps - 1)
        share = (place - before)[..., None].repeat(4, axis=2)
        before += (self._steps + 1) * np.arange(len(self))[:, None]
        return before, before + 1, share, 1 - share

    @cached_property
    def _for_the_kernel(self) -> tuple[Floats, Floats]:
        lead_in = self.lead_in[:, 1:].astype(float, order="C")
        lead_in[:, 1] = (self.lead_in[:, 2] - self.lead_in[:, 0]) / 0.2
        return lead_in, np.ascontiguousarray(self.commands, float)

    def _columns(self) -> tuple[Floats, ...]:
        return self.start_s, self.offset_s, self.measured, self.lead_in, self.commands

    def residuals(self, vehicle: Vehicle) -> Floats:
        """Simulated less measured, shape (W, samples, 4)."""
        row = Vehicles.of(vehicle).to_array()[:, : None if vehicle.shaped else DELAY + 1]
        residuals: Floats = finish(self.misses(row))[0]
        return residuals

    def misses(self, parameters: Floats) -> Work[Floats]:
        """`residuals` for each of K sets of parameters, shape (K, W, samples, 4)."""
        flown = yield from self.replay(parameters)
        before, after, share, rest = self._between
        flat = flown.reshape(len(flown), -1, 4)
        simulated = rest * flat.take(before, axis=1) + share * flat.take(after, axis=1)
        misses: Floats = simulated - self.measured
        return misses

    def replay(self, parameters: Floats) -> Work[Floats]:
        """The motion at each window's start and after every sub-step, shape (K, W, any, 4)."""
        count, shaped = len(parameters), parameters.shape[1] > DELAY + 1
        steps = self._steps
        if shaped and (kernel := replay_kernel()):
            flown = self._replay_on(kernel, parameters, steps)
            yield _EARLY + steps
            return flown
        if count > 1 and not shaped:  # `fly` takes one vehicle at a time
            each = []
            for row in parameters:
                each.append((yield from self.replay(row[None])))
            return np.concatenate(each)
        lead_in = np.tile(self.lead_in, (count, 1, 1))
        start, state = _moving(np.tile(self.measured[:, 0], (count, 1))), _moving(lead_in[:, 1])
        acceleration = (lead_in[:, 2, :3] - lead_in[:, 0, :3]) / 0.2
        vehicles = Vehicles.from_array(parameters.repeat(len(self), axis=0)) if shaped else None
        plain = None if shaped else Vehicle(*parameters[0].tolist())
        commands = np.concatenate([self._delayed(delay_s) for delay_s in parameters[:, DELAY]])
        flown = np.empty((len(commands), steps + 1, 4))
        flown[:, 0, :3], flown[:, 0, 3] = start.velocity, start.yaw_rate
        for step in range(-_EARLY * shaped, steps):
            state, acting = (
                state if step else start,
                Commands.from_array(commands[:, _EARLY + step]),
            )
            if vehicles:
                state, acceleration = fly_shaped(
                    state, acceleration, acting, SUBSTEP_S, vehicles, top=_ANY_SPEED
                )
            elif plain:
                state = fly(state, acting, SUBSTEP_S, plain, top=_ANY_SPEED)
            if step >= 0:
                flown[:, step + 1, :3], flown[:, step + 1, 3] = state.velocity, state.yaw_rate
            yield 1
        return flown.reshape(count, len(self), -1, 4)

    def _replay_on(self, kernel: Callable[..., None], parameters: Floats, steps: int) -> Floats:
        flown = np.empty((len(parameters), len(self), steps + 1, 4))
        flown[:, :, 0] = self.measured[:, 0]
        vehicles = np.ascontiguousarray(parameters, float)
        arrays = vehicles, *self._for_the_kernel, flown
        sizes = len(vehicles), *self.commands.shape[:2], _WAITED, _EARLY, steps
        kernel(*sizes, SUBSTEP_S, *(array.ctypes.data for array in arrays))
        return flown

    def _delayed(self, delay_s: float) -> Floats:
        share, whole = math.modf(min(delay_s, MAX_DELAY_S) / SUBSTEP_S)
        spanned = self.commands[:, _WAITED - int(whole) :][:, : _EARLY + _STEPS + 1]
        return share * spanned[:, :-1] + (1 - share) * spanned[:, 1:]


def _moving(motion: Floats) -> States:
    return States(np.zeros((len(motion), 3)), motion[:, :3], np.zeros(len(motion)), motion[:, 3])


def least_squares(
    residuals: Residuals, start: Floats, rounds: int = 25, settled_share: float = 1e-3
) -> Work[Floats]:
    """Levenberg-Marquardt within the bounds, until no parameter moves by `settled_share`."""
    low, high = LOW[: len(start)], HIGH[: len(start)]
    moves = np.eye(len(start) + 1, len(start), -1)  # none, and then each parameter alone

    def probe(at: Floats) -> Work[tuple[Floats, Floats]]:
        """The errors, and their slopes by each parameter's share of its size."""
        scale = np.maximum(at, 0.1)
        shares = np.full(len(at), 1e-3)
        # Any part of a large command saturates its sub-step, so the errors are a stair in this.
        shares[DELAY] = SUBSTEP_S / scale[DELAY]
        shares[at + shares * scale > high] *= -1
        found = yield from residuals(at + moves * (shares * scale))
        return found[0], (found[1:] - found[0]).T / shares

    best, damping = start, 1e-2
    errors, slopes = yield from probe(best)
    for _ in range(rounds):
        scale, gradient = np.maximum(best, 0.1), slopes.T @ errors
        # A parameter that pushes against its bound must not steer the others.
        slopes[:, ((best <= low) & (gradient > 0)) | ((best >= high) & (gradient < 0))] = 0
        curvature = slopes.T @ slopes
        while damping < 1e4:
            stiffness = moves[1:] * (damping * curvature.diagonal() + 1e-9)
            move = np.linalg.solve(curvature + stiffness, -slopes.T @ errors)
            trial = best + scale * np.minimum(np.maximum(move, -0.6), 1.0)
            trial = np.minimum(np.maximum(trial, low), high)
            if (np.abs(trial - best) < settled_share * scale).all():
                return best
            trial_errors, trial_slopes = yield from probe(trial)
            if trial_errors @ trial_errors < errors @ errors:
                break
            damping *= 10
        else:
            break
        settled = trial_errors @ trial_errors > (1 - settled_share / 10) * (errors @ errors)
        best, errors, slopes, damping = trial, trial_errors, trial_slopes, damping / 10
        if settled:
            break
    return best
