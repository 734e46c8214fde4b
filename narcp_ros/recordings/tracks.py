"""Checking one vehicle's samples, splitting them into unbroken stretches, and resampling."""

from bisect import bisect_right
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from narcp_ros.core.state import Bools, Floats, Ints, Rows, States, wrap
from narcp_ros.estimation.repeats import held_rows
from narcp_ros.recordings.log import MAX_PERIOD_S, Log, Series, Trajectory

GAP_S = 0.5  # a longer silence splits a track; a slow log may miss two samples
MAX_LATE_SHARE = 0.01
MAX_STRAY_SHARE = 0.2  # of stamps from another clock
FASTEST_DRONE_MPS = 50.0
BURST_SHARE = 0.25  # of the mean period; samples closer than this came in one burst
MAX_POSITION_M = 1e8
MAX_SPEED_MPS = 1e3
JUMP_M = 1.0  # of position that the velocity does not explain
JUMP_MPS2 = 5.0  # allowed on top, for manoeuvres between samples
DIFFERENCE_S = 0.05  # rates that a log lacks are taken over this much time to either side


@dataclass(frozen=True)
class Stretch:
    """Valid samples in order of time, with no gap or reset among them."""

    track: Trajectory

    @property
    def start_s(self) -> float:
        return float(self.track.time_s[0])

    @property
    def end_s(self) -> float:
        return float(self.track.time_s[-1])

    def at(self, time_s: Floats) -> States:
        """The states at these times, by linear interpolation."""
        # Only nearby samples are touched, so that many short requests cost no more than one long.
        margin_s = max(MAX_PERIOD_S, self.track.gap_s) * 3 + DIFFERENCE_S
        span = np.searchsorted(
            self.track.time_s, [time_s.min() - margin_s, time_s.max() + margin_s]
        )
        track = take(self.track, slice(*span))

        def value(samples: Floats, at_s: Floats = time_s) -> Floats:
            columns = samples.reshape(len(samples), -1).T
            return np.column_stack([np.interp(at_s, track.time_s, axis) for axis in columns])

        def rate(logged: Floats | None, samples: Floats) -> Floats:
            if logged is not None:
                return value(logged)
            before_s = np.maximum(time_s - DIFFERENCE_S, self.start_s)
            after_s = np.minimum(time_s + DIFFERENCE_S, self.end_s)
            change = value(samples, after_s) - value(samples, before_s)
            slope: Floats = change / (after_s - before_s)[:, None]
            return slope

        yaw = np.zeros(len(track.time_s)) if track.yaw is None else np.unwrap(track.yaw)
        return States(
            value(track.position),
            rate(track.velocity, track.position),
            wrap(value(yaw)[:, 0]),
            rate(track.yaw_rate, yaw)[:, 0],
        )


def take(track: Trajectory, rows: Rows) -> Trajectory:
    arrays = {name: v[rows] for name, v in vars(track).items() if isinstance(v, np.ndarray)}
    return replace(track, **arrays)  # type: ignore[arg-type]


def split_track(track: Trajectory, log: Log) -> list[Stretch]:
    """Drop and count what is invalid, and split the rest at gaps and estimator resets."""
    track = _spread_bursts(_valid_samples(track, log), log)
    dt_s = np.diff(track.time_s)
    period_s = float(np.median(dt_s))
    if period_s > (most_s := max(MAX_PERIOD_S, track.gap_s)):
        raise log.error(
            f"the samples of {track.name} are {period_s:.3g} s apart, and a flight needs one at "
            f"least every {most_s:g} s; check the time unit."
        )
    gaps = dt_s > max(GAP_S, 3 * period_s, track.gap_s) + 1e-6
    if (longest_s := dt_s[~gaps].max()) > 3 * MAX_PERIOD_S:
        log.assumed.append(f"straight lines between samples up to {longest_s:.0f} s apart")
    if track.velocity is not None and not _velocity_fits(track, track.velocity, gaps, period_s):
        log.warnings.append(
            f"the velocities of {track.name} disagree with its positions (another frame or "
            "unit?), so they are derived from the positions"
        )
        track = replace(track, velocity=None)
    resets = np.zeros_like(gaps) if track.estimate is None else np.diff(track.estimate) != 0
    track, held = _fill_held(track, gaps | resets, log)
    _check_speed(track, period_s, log)
    if len(measured := np.flatnonzero(~held)) > 1:
        resets[measured[1:] - 1] |= _jumps(take(track, measured) if held.any() else track)
    for count, what in ((gaps.sum(), "gap"), ((resets & ~gaps).sum(), "estimator reset")):
        if count:
            log.notes.append(f"{track.name}: split at {count} {what}{'s' * int(count > 1)}")
    # Nothing tells where the vehicle went after a stretch's last measurement.
    parts = [
        slice(rows.start, int(measured[np.searchsorted(measured, rows.stop) - 1]) + 1)
        for rows in runs(gaps | resets)
    ]
    log.drop(f"{track.name}: alone between gaps", sum(r.stop - r.start == 1 for r in parts))
    return [Stretch(take(track, rows)) for rows in parts if rows.stop - rows.start > 1]


def runs(breaks: Bools) -> list[slice]:
    """The rows between breaks, where `breaks[i]` parts row i from row i + 1."""
    edges = [0, *(np.flatnonzero(breaks) + 1).tolist(), len(breaks) + 1]
    return [slice(start, stop) for start, stop in pairwise(edges)]


def clean_series(name: str, series: Series, valid: Bools, log: Log) -> Series | None:
    rows = np.flatnonzero(valid & np.isfinite(series.time_s))
    log.drop(f"{name}: invalid", len(valid) - len(rows))
    rows = rows[np.argsort(series.time_s[rows], kind="stable")]
    return Series(series.time_s[rows], series.values[rows]) if len(rows) else None


def in_order(name: str, time_s: Floats, log: Log) -> Ints:
    """The rows whose stamps advance. A few may be late or from another clock; more is an error."""
    rows = np.arange(len(time_s))
    behind_s = np.maximum.accumulate(time_s)[:-1] - time_s[1:]
    if (late := behind_s > 0).any():
        worst = int(behind_s.argmax())
        where = (
            f"the stamps of {name} run backwards, by {behind_s[worst]:.3g} s at sample {worst + 2}"
        )
        if behind_s[worst] > GAP_S:
            rows, most = _longest_advance(time_s), MAX_STRAY_SHARE
        else:
            rows, most = rows[np.append(True, ~late)], MAX_LATE_SHARE
        if (count := len(time_s) - len(rows)) > most * len(late):
            raise log.error(f"{where}; if the clock was restarted, split the recording there.")
        log.warnings.append(f"{where}; dropped {count} samples")
        log.drop(f"{name}: out of order", count)
    advances = np.append(True, np.diff(time_s[rows]) > 0)
    log.drop(f"{name}: repeated stamp", (~advances).sum())
    return np.compress(advances, rows)


def _longest_advance(time_s: Floats) -> Ints:
    """The most rows whose stamps never go back, by patience sorting."""
    ends: list[float] = []
    places = np.empty(len(time_s), dtype=np.int64)
    for row, stamp in enumerate(time_s.tolist()):
        places[row] = place = bisect_right(ends, stamp)
        ends[place : place + 1] = [stamp]
    kept: list[int] = []
    for row in reversed(range(len(time_s))):
        if places[row] == len(ends) - 1 - len(kept):
            kept.append(row)
    return np.array(kept[::-1], dtype=np.int64)


def _spread_bursts(track: Trajectory, log: Log) -> Trajectory:
    """Samples that a link held back are stamped together, though they were taken evenly."""
    dt_s = np.diff(track.time_s)
    period_s = np.minimum(dt_s, MAX_PERIOD_S).mean()
    close = dt_s < BURST_SHARE * period_s
    step_m = np.linalg.norm(np.diff(track.position, axis=0), axis=1)
    # Under true stamps, a short step in time is a short step in space.
    if close.mean() < 0.01 or close.all() or step_m[close].mean() <= step_m[~close].mean() / 2:
        return track
    rows = np.arange(len(track.time_s))
    last = np.append(~close, True)  # a burst's last sample is the least late
    last[: np.argmin(close) + 1] = False
    last[0] = True
    even_s = np.interp(rows, rows[last], track.time_s[last])
    following = rows[last][np.searchsorted(rows[last], rows)]
    # Where samples were lost, the gap stays.
    earliest_s = track.time_s[following] - 2 * period_s * (following - rows)
    log.notes.append(f"{track.name}: spread out {close.sum():,} stamps that came in bursts")
    return replace(track, time_s=np.maximum(even_s, earliest_s))


def _check_speed(track: Trajectory, period_s: float, log: Log) -> None:
    """Over half seconds, so that noise is no speed, and three of them, so that a reset is none."""
    rows = slice(None, None, max(1, round(0.5 / period_s)))
    moved_m = np.linalg.norm(np.diff(track.position[rows], axis=0), axis=1)
    speeds = moved_m / np.diff(track.time_s[rows])
    kept = np.minimum(np.minimum(speeds[2:], speeds[1:-1]), speeds[:-2])
    if (speed := kept.max(initial=0)) > FASTEST_DRONE_MPS:
        log.warnings.append(
            f"{track.name} moves at {speed:,.0f} m/s, faster than drones fly; check the units "
            "(a table takes ,length_unit= and ,time_unit=)"
        )


def _valid_samples(track: Trajectory, log: Log) -> Trajectory:
    # NaN fails every comparison.
    valid = np.isfinite(track.time_s) & (np.abs(track.position) < MAX_POSITION_M).all(axis=1)
    if track.velocity is not None:
        valid &= (np.abs(track.velocity) < MAX_SPEED_MPS).all(axis=1)
    for angles in (track.yaw, track.yaw_rate):
        if angles is not None:
            valid &= np.abs(angles) < MAX_POSITION_M
    log.drop(f"{track.name}: invalid", (~valid).sum())
    rows = np.flatnonzero(valid)
    if len(rows) > 1:
        moved = np.zeros(len(rows) - 1, dtype=bool)
        repeated = np.flatnonzero(np.diff(track.time_s[rows]) == 0)
        step_m = track.position[rows[repeated + 1]] - track.position[rows[repeated]]
        moved[repeated] = step_m.any(axis=1)
        if moved.mean() > 0.25:
            raise log.error(
                f"{track.name} has different positions at the same stamp; give each vehicle its "
                "own topic or columns, and keep the stamps' fractions of a second."
            )
        rows = rows[in_order(track.name, track.time_s[rows], log)]
    if len(rows) < 2:
        raise log.error(
            f"only {len(rows)} of the {len(valid)} samples of {track.name} are valid; a flight "
            "needs a valid position estimate, finite numbers and unit quaternions."
        )
    return track if len(rows) == len(valid) else take(track, rows)


def _velocity_fits(track: Trajectory, velocity: Floats, gaps: Bools, period_s: float) -> bool:
    """Compare the velocity's integral with the distance moved, a second at a time."""
    count = max(1, round(1 / period_s))
    starts = np.arange(0, len(gaps) - count + 1, count)
    if not len(starts):
        return True
    steps_m = 0.5 * (velocity[1:] + velocity[:-1]) * np.diff(track.time_s)[:, None]
    used = slice(starts[-1] + count)
    whole = ~gaps[used].reshape(-1, count).any(axis=1)
    told_m = steps_m[used].reshape(-1, count, 3).sum(axis=1)[whole]
    moved_m = (track.position[starts + count] - track.position[starts])[whole]
    size_m = np.maximum(np.linalg.norm(moved_m, axis=1), np.linalg.norm(told_m, axis=1))
    moving = size_m > 0.5
    wrong = np.linalg.norm(moved_m - told_m, axis=1)[moving] > 0.4 * size_m[moving]
    return bool(wrong.sum() < 3 or wrong.mean() < 0.5)


def _fill_held(track: Trajectory, breaks: Bools, log: Log) -> tuple[Trajectory, Bools]:
    """Interpolates positions that change more slowly than the rows. Velocities and yaws stay.

    Heights are judged apart, since they often come from another sensor.

    Returns:
        The samples, and which of them held their level position.
    """
    time_s, position = track.time_s, track.position.copy()
    first, part = np.append(True, breaks), np.append(0, np.cumsum(breaks))
    for axes in ([2], [0, 1]):
        velocity = None if track.velocity is None else track.velocity[:, axes]
        held = held_rows(time_s, position[:, axes], velocity) & ~first
        measured = np.flatnonzero(~held)
        rows = np.flatnonzero(held[: measured[-1]])
        rows = rows[part[rows] == part[measured[np.searchsorted(measured, rows)]]]
        for axis in axes:
            position[rows, axis] = np.interp(
                time_s[rows], time_s[measured], position[measured, axis]
            )
    if count := (position != track.position).any(axis=1).sum():
        log.notes.append(
            f"{track.name}: interpolated {count:,} positions that repeat an earlier one"
        )
    return replace(track, position=position), held


def _jumps(track: Trajectory) -> Bools:
    """Resets that the log does not announce: steps that the motion around them can't explain."""
    step_m, dt_s = np.diff(track.position, axis=0), np.diff(track.time_s)
    if track.velocity is not None:
        velocity = 0.5 * (track.velocity[1:] + track.velocity[:-1])
    else:
        velocity = _median_around(step_m / dt_s[:, None])
    unexplained_m = np.linalg.norm(step_m - velocity * dt_s[:, None], axis=1)
    jumps: Bools = unexplained_m > JUMP_M + JUMP_MPS2 * dt_s**2
    if jumps.any():  # a step like its neighbours is none, whatever its stamps say
        jumps &= np.linalg.norm(step_m - _median_around(step_m), axis=1) > JUMP_M / 2
    return jumps


def _median_around(steps: Floats) -> Floats:
    around = np.pad(steps, ((2, 2), (0, 0)), mode="reflect")
    median: Floats = np.median(np.lib.stride_tricks.sliding_window_view(around, 5, axis=0), axis=2)
    return median
