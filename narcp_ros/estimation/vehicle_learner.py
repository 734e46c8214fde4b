"""Learns vehicles in flight, from the commands that were sent and the motion that followed."""

import math
from collections import deque
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np

from narcp_ros.core.state import Bools, Floats, States
from narcp_ros.core.vehicle import Vehicle, Vehicles
from narcp_ros.core.vehicle_file import read_vehicle
from narcp_ros.estimation.response import (
    HIGH,
    LEAD_IN_S,
    LOW,
    MAX_DELAY_S,
    MOTION,
    WINDOW_S,
    SentCommands,
    Windows,
    Work,
    replay_kernel,
)
from narcp_ros.estimation.vehicle_study import MIN_CHANGE, SLOW_GUESS, VehicleStudy
from narcp_ros.support.errors import NarcpError

STRIDE_S = 0.5  # between two windows
SPAN_S = MAX_DELAY_S + LEAD_IN_S + WINDOW_S  # of the flight that one of them needs
GAP_S = 0.3  # a longer one between two states is a break in the flight
MANY_GAPS = 5  # with no window between them, they are the way that it is called
LONGEST_PAUSE_S = 1e4  # that counts, or a wild one would leave the clock too coarse for a period
LEAP_M = 5.0  # states so much further apart than their speed explains are not of one flight
RESTING_MPS = 0.2
STEPS_PER_S = 1200  # of a replay, for each second of flight; one takes 0.1 ms without the kernel
MAX_WAITING = 120  # windows; older ones are dropped unstudied
MAX_BEHIND = 8  # likewise while `work` is called, so that the estimate is of the present

Noted = tuple[float, Floats, Floats]  # a time, N states then, and the commands that led to them


class VehicleLearner:
    """Call `note` every period: it only remembers. `work` and `vehicle` do the fitting.

    Each of a batch's flights learns by itself.
    """

    def __init__(self, start: Vehicle = SLOW_GUESS) -> None:
        replay_kernel()  # built now, and not in flight
        self.start_from(start)

    def start_from(self, start: Vehicle | Path | str) -> None:
        """Forget what it has learned, for this vehicle, a vehicle file or one of the fleet."""
        if not isinstance(start, Vehicle | Path | str):
            raise NarcpError(f"Cannot start from {start!r:.60}; pass a Vehicle, a name or a file.")
        self.start = start if isinstance(start, Vehicle) else read_vehicle(start)
        self._rows: list[_Row] = []
        self._time_s, self._gaps = 0.0, 0
        self._resize(1)
        self.interrupt()

    def interrupt(self) -> None:
        """What follows has nothing to do with the commands so far. The estimate stays."""
        self._noted: deque[Noted] = deque()
        self._due_s = math.inf

    def note(self, own: States, sent: Floats | None, dt_s: float) -> None:
        """States `dt_s` after the last. `sent` (N, 4) was in force between, if that is known."""
        self._gaps += sent is not None and dt_s > GAP_S
        if sent is None or dt_s > GAP_S or len(own) != len(self._rows):
            self._resize(len(own))
            self.interrupt()
        states, self._time_s = own.to_array(), self._time_s + min(dt_s, LONGEST_PAUSE_S)
        if sent is None or not self._noted:
            return self._begin(states)
        if dt_s > 0:
            self._noted.append((self._time_s, states, sent))
        if self._time_s >= self._due_s - 1e-6:
            self._due_s, self._gaps = self._time_s + STRIDE_S, 0
            self._set_aside()

    def work(self, dt_s: float) -> None:
        """Fit for the share of the processor that so much flight allows."""
        for row in self._rows:
            while len(row.waiting) > MAX_BEHIND:
                row.waiting.popleft()
            row.work(STEPS_PER_S * min(dt_s, GAP_S))

    @property
    def so_far(self) -> Vehicles:
        """The estimates as far as `work` has come."""
        return Vehicles.from_array(np.array([row.study.parameters for row in self._rows]))

    @property
    def fingerprint(self) -> bytes:
        """Changes when `so_far` does, and is far cheaper."""
        return b"".join([row.study.parameters.tobytes() for row in self._rows])

    @property
    def known(self) -> Bools:
        """Which of them were measured or named, and so are more than the slow guess."""
        named = self.start is not SLOW_GUESS
        return np.array([named or row.study.windows > 0 for row in self._rows])

    @property
    def starved(self) -> bool:
        """Whether a vehicle is still unknown, and states come too seldom to show it."""
        return self._gaps >= MANY_GAPS and not self.known.all()

    @property
    def windows(self) -> int:
        """How many the first flight's estimate rests on. With none, it is still `start`."""
        return self._rows[0].study.windows

    def vehicle(self, row: int = 0) -> Vehicle:
        """The estimate from all that was noted. What `work` has left is done now."""
        self._rows[row].work(math.inf)
        return Vehicle(*self._rows[row].study.parameters.tolist())

    def _resize(self, count: int) -> None:
        start = np.clip(Vehicles.of(self.start).to_array()[0], LOW, HIGH)
        self._rows = self._rows[:count] + [_Row(start) for _ in range(count - len(self._rows))]

    def _begin(self, states: Floats) -> None:
        """A drone at rest has no commands waiting, so its first seconds count too."""
        motion, now_s = states[:, MOTION], self._time_s
        resting = np.abs(motion).max() < RESTING_MPS
        times_s = (now_s - SPAN_S, now_s) if resting else (now_s,)
        self._noted.extend((time_s, states, motion) for time_s in times_s)
        self._due_s = now_s + (WINDOW_S if resting else SPAN_S)

    def _set_aside(self) -> None:
        noted = self._noted
        while noted[1][0] <= self._time_s - SPAN_S:
            noted.popleft()
        span = tuple(noted)
        glimpsed = span[:: -max(1, len(span) // 8)]
        states = np.array([states for _, states, _ in glimpsed])
        changed = np.ptp(states[..., MOTION], axis=0).max(axis=1) > MIN_CHANGE
        apart_s = max((later[0] - sooner[0] for later, sooner in pairwise(glimpsed)), default=0)
        moved_m = np.abs(states[1:, :, :3] - states[:-1, :, :3]).max(axis=(0, 2), initial=0)
        flown = moved_m < apart_s * np.abs(states[..., 3:6]).max(axis=(0, 2)) + LEAP_M
        for index in (changed & flown).nonzero()[0].tolist():
            self._rows[index].waiting.append((span, index))


class _Row:
    def __init__(self, start: Floats) -> None:
        self.study = VehicleStudy(start)
        self.waiting: deque[tuple[tuple[Noted, ...], int]] = deque(maxlen=MAX_WAITING)
        self._work: Work[None] | None = None
        self._allowed, self._owed = 0.0, 0  # sub-steps: to spare, and flown ahead of their time

    def work(self, steps: float) -> None:
        self._allowed += steps
        while self._allowed >= 1 and (self._work or self.waiting):
            if not self._owed:
                self._work = self._work or self._study(*self.waiting.popleft())
                if not (flown := next(self._work, 0)):
                    self._work = None
                self._owed = max(flown, 1)
            paid = int(min(self._owed, self._allowed))
            self._owed, self._allowed = self._owed - paid, self._allowed - paid
        self._allowed = min(self._allowed, 1.0)

    def _study(self, span: tuple[Noted, ...], row: int) -> Work[None]:
        time_s = np.array([noted[0] for noted in span])
        motion = np.array([noted[1][row] for noted in span])[:, MOTION]
        yield 1
        sent = SentCommands(time_s, np.array([noted[2][row] for noted in (*span[1:], span[-1])]))
        motion_at = partial(_interpolated, time_s, motion)
        if window := Windows.cut(time_s[-1] - WINDOW_S, time_s, motion_at, sent):
            yield from self.study.take(window)


def _interpolated(time_s: Floats, motion: Floats, at_s: Floats) -> Floats:
    return np.column_stack([np.interp(at_s, time_s, column) for column in motion.T])
