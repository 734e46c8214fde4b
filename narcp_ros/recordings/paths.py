"""The parts of a log that a simulated target can fly again."""

from dataclasses import dataclass

import numpy as np

from narcp_ros.core.state import Bools, Floats, States
from narcp_ros.core.vehicle import MAX_HORIZONTAL_MPS, MAX_VERTICAL_MPS
from narcp_ros.recordings.tracks import runs
from narcp_ros.tasks.flight.scenarios import EPISODE_STEPS, STEP_S, TargetPath

MIN_PATH_S = 2.0
STILL_MPS = 0.15  # a parked receiver's fixes wander more slowly
STILL_SPAN_S = 2.0
MAX_PAUSE_S = 15.0  # a longer one parts two flights
MAX_FAST_SHARE = 0.02


@dataclass(frozen=True)
class RecordedPath(TargetPath):
    source: str  # the file
    start_s: float  # after the start of its log
    moves: bool

    @property
    def name(self) -> str:
        return f"{self.start_s:.1f} to {self.start_s + self.time_s[-1]:.1f} s of {self.source}"

    def cautions(self) -> list[str]:
        """What would make a score on this path mislead."""
        found = [] if self.moves else ["it hardly moves, and no other part of the log does"]
        if (length_s := self.time_s[-1]) < EPISODE_STEPS * STEP_S - 1e-6:
            found.append(
                f"it ends after {length_s:.1f} s, so the target hovers for the rest of each "
                f"{EPISODE_STEPS * STEP_S:g} s episode"
            )
        east, north, up = self.states.velocity.T
        for way, speeds, limit in (
            ("level", np.hypot(east, north), MAX_HORIZONTAL_MPS),
            ("vertical", np.abs(up), MAX_VERTICAL_MPS),
        ):
            if (share := (speeds > limit).mean()) > MAX_FAST_SHARE:
                found.append(
                    f"it is too fast for the vehicle: its {way} speed reaches "
                    f"{np.percentile(speeds, 99):.1f} m/s, and is over the vehicle's {limit:g} m/s "
                    f"for {share:.0%} of the time"
                )
        return found


def cut_paths(source: str, time_s: Floats, states: States) -> list[RecordedPath]:
    """One stretch without its long stops, or the whole of it if it never moves."""
    still = _still(states.position)
    parked = np.zeros(len(still), dtype=bool)
    for rows in runs(np.diff(still)):
        at_an_end = rows.start == 0 or rows.stop == len(still)
        longest_s = STILL_SPAN_S if at_an_end else MAX_PAUSE_S
        parked[rows] = still[rows.start] and (rows.stop - rows.start) * STEP_S > longest_s
    moving = [
        rows
        for rows in runs(np.diff(parked))
        if not still[rows].all() and (rows.stop - rows.start) * STEP_S > MIN_PATH_S
    ]
    return [
        RecordedPath(
            np.arange(rows.stop - rows.start, dtype=float) * STEP_S,
            states.take(rows),
            source,
            float(time_s[rows.start]),
            bool(moving),
        )
        for rows in moving or [slice(0, len(still))]
    ]


def _still(position: Floats) -> Bools:
    rows, half = np.arange(len(position)), round(STILL_SPAN_S / 2 / STEP_S)
    before, after = np.maximum(rows - half, 0), np.minimum(rows + half, len(rows) - 1)
    moved_m = np.linalg.norm(position[after] - position[before], axis=1)
    still: Bools = moved_m < STILL_MPS * STEP_S * (after - before)
    return still
