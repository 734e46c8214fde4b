"""Estimating a vehicle's lags, limits and delay from how it followed a recording's commands."""

from dataclasses import dataclass, replace
from functools import partial
from itertools import product

import numpy as np

from narcp_ros.core.state import Floats
from narcp_ros.core.vehicle import NOMINAL, Vehicle
from narcp_ros.estimation.response import (
    COMPARED_S,
    HIGH,
    JERK,
    LEVEL,
    MAX_DELAY_S,
    MOTION,
    VERTICAL,
    WINDOW_S,
    Residuals,
    SentCommands,
    Windows,
    Work,
    finish,
    least_squares,
)
from narcp_ros.recordings.log import Series
from narcp_ros.recordings.recording import Recording
from narcp_ros.recordings.tracks import GAP_S, Stretch, runs
from narcp_ros.support.errors import NarcpError

MIN_WINDOWS, MAX_WINDOWS = 5, 400
MIN_CHANGE_MPS, MIN_CHANGE_RADPS = 0.05, 0.03  # root mean square, within the windows
MIN_EXPLAINED, GOOD_EXPLAINED = 0.3, 0.8
MAX_STRAY_SHARE = 0.3  # of windows; more are a poor fit, not a few mishaps
BETTER = 0.98  # a parameter must bring the error down to this share to be believed


@dataclass(frozen=True)
class Fit:
    vehicle: Vehicle
    windows: int
    velocity_error_mps: float  # root mean square, of the fitted vehicle
    nominal_error_mps: float  # and of the benchmark's
    explained: float  # share of the velocity's change within the windows
    warnings: list[str]


def fit_vehicle(recording: Recording) -> Fit:
    windows = _windows(recording)
    change = windows.change
    change_mps, change_radps = _rms(change[..., :3]), _rms(change[..., 3:])
    if change_mps < MIN_CHANGE_MPS:
        raise NarcpError(
            f"{recording.name}: the velocity hardly changes, so no lag shows; record a flight "
            "with steps in the commands."
        )
    turns = change_radps >= MIN_CHANGE_RADPS
    weights = np.array([*[1 / change_mps] * 3, 1 / change_radps if turns else 0.0])

    def residuals(parameters: Floats) -> Work[Floats]:
        misses = yield from windows.misses(parameters)
        weighted: Floats = (misses * weights).reshape(len(parameters), -1)
        return weighted

    vehicle, warnings = _best_vehicle(residuals, windows)
    # A pilot's takeover, a safety stop or a gust would otherwise outweigh all the other windows.
    missed_mps = np.array([_rms(each) for each in windows.residuals(vehicle)[..., :3]])
    changed_mps = np.array([_rms(each) for each in change[..., :3]])
    stray = missed_mps > np.maximum(0.5 * changed_mps, 5 * np.median(missed_mps) + MIN_CHANGE_MPS)
    # Those that overlap one are spoilt too.
    stray = (np.abs(windows.start_s[:, None] - windows.start_s[stray]) < WINDOW_S).any(axis=1)
    if 0 < stray.mean() <= MAX_STRAY_SHARE and (~stray).sum() >= MIN_WINDOWS:
        windows = windows.take(~stray)
        change_mps = _rms(change[~stray, :, :3]) or change_mps
        vehicle, warnings = _best_vehicle(residuals, windows)
        warnings.append(f"left out {stray.sum()} window(s) that did not follow their commands")
    if vehicle.shaped and _rms(change[..., 2:3]) < MIN_CHANGE_MPS:
        vehicle = replace(vehicle, vertical_lag_s=vehicle.velocity_lag_s)
        warnings.append("the flight hardly climbs, so the vertical lag is the level one")
    if not turns:
        vehicle = replace(vehicle, yaw_lag_s=NOMINAL.yaw_lag_s)
        warnings.append("the flight hardly turns, so the yaw lag is the nominal one")
    error_mps = _rms(windows.residuals(vehicle)[..., :3])
    explained = 1 - (error_mps / change_mps) ** 2
    poor = f"the fit explains only {100 * max(explained, 0):.0f}% of the changes in velocity"
    if explained < MIN_EXPLAINED:
        raise NarcpError(
            f"{recording.name}: {poor}; check that the vehicle was following these commands, that "
            "they are world velocities, and that they change by more than the noise."
        )
    if explained < GOOD_EXPLAINED:
        warnings.append(f"{poor}; fly larger steps, in calmer air")
    if vehicle.delay_s >= MAX_DELAY_S:
        warnings.append(f"the delay is at the fit's limit of {MAX_DELAY_S} s; check the clocks")
    nominal_mps = _rms(windows.residuals(NOMINAL)[..., :3])
    return Fit(vehicle, len(windows.start_s), error_mps, nominal_mps, explained, warnings)


def _best_vehicle(residuals: Residuals, windows: Windows) -> tuple[Vehicle, list[str]]:
    """The simplest vehicle that fits, and which limits the flight never reached."""

    def error(parameters: Floats) -> float:
        return float(np.linalg.norm(finish(residuals(parameters[None])))) + 1e-3 / (1 - BETTER)

    def improved(start: Floats, rounds: int = 25) -> Floats:
        return finish(least_squares(residuals, start, rounds))

    # A limit that is never reached has no gradient, so start from one that is.
    seen_mps2 = (windows.measured[:, 2:, :3] - windows.measured[:, :-2, :3]) / COMPARED_S[2]
    seen = {LEVEL: np.linalg.norm(seen_mps2, axis=2), VERTICAL: np.abs(seen_mps2[..., 2])}
    level, vertical = (np.clip(np.percentile(each, 90), 0.2, 50) for each in seen.values())
    delays_s = (0.02, 0.15, 0.3, 0.5)
    best = improved(min((np.array([0.4, 0.2, level, d]) for d in delays_s), key=error))
    starts = [
        np.array([lag_s, best[1], level, delay_s, lag_s, vertical, jerk_mps3])
        for lag_s, delay_s, jerk_mps3 in product((0.25, 0.6), delays_s, (4.0, 10.0, 30.0))
    ]
    fits = (improved(start) for start in sorted(starts, key=error)[:2])
    if error(shaped := min(fits, key=error)) < BETTER * error(best):
        best = shaped
    kept, warnings = {}, []
    for index, name in (
        (LEVEL, "acceleration"),
        (VERTICAL, "vertical acceleration"),
        (JERK, "jerk"),
    ):
        if index >= len(best):
            break
        lifted = np.where(np.arange(len(best)) == index, HIGH[index], best)
        if error(best) >= BETTER * error(lifted := improved(lifted, rounds=4)):
            best, warning = lifted, f"the flight shows no limit on {name}"
            if index != JERK:
                least = NOMINAL.max_acceleration_mps2
                kept[index] = float(np.clip(np.percentile(seen[index], 99), least, 100))
            warnings.append(warning + (f"; kept {kept[index]:.1f} m/s^2" if index in kept else ""))
    vehicle = Vehicle(*(kept.get(index, value) for index, value in enumerate(best.tolist())))
    unlimited = vehicle.max_jerk_mps3 == HIGH[JERK]
    return replace(vehicle, max_jerk_mps3=None) if unlimited else vehicle, warnings


def _rms(vectors: Floats) -> float:
    return float(np.sqrt((vectors**2).sum(axis=-1).mean()))


def _windows(recording: Recording) -> Windows:
    """Windows in which the states, and the commands from a delay earlier, are unbroken."""
    commands = recording.commands
    if commands is None:
        kind = recording.logs[0].format
        fix = "its format holds none, so record the flight with `narcp node recorder`"
        if "bag" in kind:
            fix = "name a TwistStamped topic with ,command_topic=NAME"
        elif kind.startswith("CSV"):
            fix = "add columns cmd_vx, cmd_vy, cmd_vz and cmd_yaw_rate"
        elif kind == "PX4 ULog":
            fix = "log a flight in Offboard mode with velocity setpoints alone"
        raise NarcpError(f"{recording.name} holds no velocity commands to fit to; {fix}.")
    spans_s = _command_spans(commands)
    found = []
    for stretch in recording.own:
        starts_s = np.arange(stretch.start_s, stretch.end_s - WINDOW_S, WINDOW_S / 3)
        span_s = spans_s[np.maximum(np.searchsorted(spans_s[:, 0], starts_s) - 1, 0)]
        covered = (span_s[:, 0] + MAX_DELAY_S <= starts_s) & (starts_s + WINDOW_S <= span_s[:, 1])
        found += [(stretch, start_s) for start_s in starts_s[covered]]
    sent = SentCommands(commands.time_s, commands.values)
    sampled = [
        window
        for stretch, start_s in found[:: len(found) // MAX_WINDOWS + 1]
        if (window := Windows.cut(start_s, stretch.track.time_s, partial(_motion, stretch), sent))
    ]
    if len(sampled) < MIN_WINDOWS:
        raise NarcpError(
            f"{recording.name} has too little flight with both states and commands, on one clock "
            "and at 5 Hz or more; record at least ten seconds."
        )
    return Windows.join(sampled)


def _motion(stretch: Stretch, time_s: Floats) -> Floats:
    return stretch.at(time_s).to_array()[:, MOTION]


def _command_spans(commands: Series) -> Floats:
    """First and last time of each unbroken run of commands, shape (runs, 2)."""
    time_s = commands.time_s
    return np.array([(time_s[r.start], time_s[r.stop - 1]) for r in runs(np.diff(time_s) > GAP_S)])
