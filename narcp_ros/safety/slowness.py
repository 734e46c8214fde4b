"""Notices a vehicle that follows its commands more slowly than the limits assume."""

import math
import statistics
from collections import deque

import numpy as np

from narcp_ros.core.state import Floats
from narcp_ros.safety.braking import length, response_of
from narcp_ros.safety.limits import Limits
from narcp_ros.safety.memory import LEVEL, Memory

MIN_CHANGE_MPS = 0.4  # smaller changes drown in noise
SLOW_SHARE = 0.75  # of the change that was due
DEAF_SHARE = 0.05  # with less, the commands do not reach it: someone else flies, or it has landed
VOTES, MIN_VOTES = 9, 4
PARTS = {"level": LEVEL, "vertical": 1 - LEVEL}
SLOWER = (
    "The vehicle answers {part} commands more slowly than the safety filter was told, so it may "
    "not stop in time; set vehicle to its autopilot's name or to a file from `narcp fit`."
)


class SlownessWatch:
    """Compares one vehicle's changes of velocity with those that its commands should have made."""

    def __init__(self) -> None:
        self._velocities: deque[Floats] = deque()
        self._shares: dict[str, deque[float]] = {part: deque(maxlen=VOTES) for part in PARTS}

    def interrupt(self) -> None:
        """A period has passed without a state."""
        self._velocities.clear()

    def update(
        self,
        velocity: Floats,
        age_s: float,
        memory: Memory,
        dt_s: float,
        limits: Limits,
    ) -> None:
        """Take this period's velocity, shape (1, 3), and the commands before it."""
        self._velocities.append(velocity)
        window_s = min(max(1.5 * limits.vehicle_lag, 0.4), 1.5)
        periods, waiting = (
            math.ceil(window_s / dt_s),
            math.ceil((limits.vehicle_delay + age_s) / dt_s),
        )
        if len(self._velocities) <= periods:
            return
        start = self._velocities[-1 - periods]
        for _ in range(max(periods // 2, 1)):
            self._velocities.popleft()
        sent = memory.sent[: waiting + periods]
        # Whether the vehicle creeps as much as it may is not known, so both count.
        readings = [sent, [memory.made_of(command, limits) for command in sent]]
        readings = readings[: 1 + bool(limits.vehicle_creep)]
        replay, onsets = response_of(limits).replay, memory.onsets[waiting:]
        due = np.concatenate(
            [
                replay(start, start, commands[waiting:], onsets, periods * dt_s, dt_s).velocity
                for commands in readings
            ]
        )
        asked = np.array(readings)[:, :, 0] - due[:, None]
        for part, axes in PARTS.items():
            changes = (due - start) * axes
            change = changes[length(changes).argmin()]
            size = float(change @ change)
            # Only a steady demand tells: a quicker vehicle turns back sooner, too.
            if size > MIN_CHANGE_MPS**2 and (asked @ change).min() > -0.1 * size:
                share = float((velocity - start)[0] @ change) / size
                if share > DEAF_SHARE:
                    self._shares[part].append(share)

    def warnings(self) -> list[str]:
        return [
            SLOWER.format(part=part)
            for part, shares in self._shares.items()
            if len(shares) >= MIN_VOTES and statistics.median(shares) < SLOW_SHARE
        ]
