"""Estimating a vehicle's lags, limits and delay from how it followed its commands.

Short windows of the flight are flown again by the built-in vehicle, each from its recorded start,
and the parameters are moved until the velocities and yaw rates match. Unlike a regression on
accelerations, this differentiates no noisy signal.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from narcp_ros.core.state import Bools, Commands, Floats, States
from narcp_ros.core.vehicle import NOMINAL, SUBSTEP_S, Vehicle, Vehicles, fly, fly_shaped
from narcp_ros.recordings.log import Series
from narcp_ros.recordings.recording import Recording
from narcp_ros.recordings.tracks import GAP_S, runs
from narcp_ros.support.errors import NarcpError

WINDOW_S = 1.5
COMPARED_S = np.linspace(0.0, WINDOW_S - 0.3, 13)  # after a window's start; 0 is the start itself
LEAD_IN_S = 0.6  # flown before each window, to find the acceleration that it starts with
MAX_DELAY_S = 0.8
MIN_WINDOWS, MAX_WINDOWS = 5, 400
MIN_CHANGE_MPS, MIN_CHANGE_RADPS = 0.05, 0.03  # root mean square, within the windows
MIN_EXPLAINED, GOOD_EXPLAINED = 0.3, 0.8
MAX_STRAY_SHARE = 0.3  # of windows; more are a poor fit, not a few mishaps
BETTER = 0.98  # a parameter must bring the error down to this share to be believed
# In the order of Vehicle's fields. A vehicle that is not shaped has the first four.
_LOW = np.array([SUBSTEP_S, SUBSTEP_S, 0.1, 0.0, SUBSTEP_S, 0.1, 0.1])
_HIGH = np.array([10.0, 10.0, 100.0, MAX_DELAY_S, 10.0, 100.0, 1000.0])
_LEVEL, _VERTICAL, _JERK = 2, 5, 6  # the limits among them

Residuals = Callable[[Floats], Floats]


@dataclass(frozen=True)
class Fit:
    vehicle: Vehicle
    windows: int
    velocity_error_mps: float  # root mean square, of the fitted vehicle
    nominal_error_mps: float  # and of the benchmark's
    explained: float  # share of the velocity's change within the windows
    warnings: list[str]


@dataclass(frozen=True)
class _Windows:
    start_s: Floats  # (W,)
    start: States
    lead_in: States
    lead_in_acceleration: Floats
    offset_s: Floats  # (W, samples): when real samples were taken
    measured: Floats  # (W, samples, 4): velocity and yaw rate
    command_time_s: Floats
    command_integral: Floats

    def take(self, rows: Bools) -> "_Windows":
        kept = {
            name: value.take(rows) if isinstance(value, States) else value[rows]
            for name, value in vars(self).items()
            if not name.startswith("command")
        }
        return replace(self, **kept)  # type: ignore[arg-type]

    def residuals(self, vehicle: Vehicle) -> Floats:
        """Simulated less measured, shape (W, samples, 4)."""
        count = round(WINDOW_S / SUBSTEP_S)
        early = round(LEAD_IN_S / SUBSTEP_S) if vehicle.shaped else 0
        edges_s = self.start_s + SUBSTEP_S * np.arange(-early, count + 1)[:, None] - vehicle.delay_s
        # Each sub-step gets its mean command, which makes the result smooth in the delay.
        totals = [np.interp(edges_s, self.command_time_s, x) for x in self.command_integral.T]
        means = np.diff(np.stack(totals, axis=2), axis=0) / SUBSTEP_S
        state, acceleration, batch = self.lead_in, self.lead_in_acceleration, Vehicles.of(vehicle)
        states = [self.start]
        for step, command in enumerate(map(Commands.from_array, means), -early):
            state = state if step else self.start
            if vehicle.shaped:
                state, acceleration = fly_shaped(state, acceleration, command, SUBSTEP_S, batch)
            else:
                state = fly(state, command, SUBSTEP_S, vehicle)
            states += [state] * (step >= 0)
        flown = np.stack([np.column_stack([s.velocity, s.yaw_rate]) for s in states], axis=1)
        place = self.offset_s / SUBSTEP_S
        before = np.minimum(place.astype(int), count - 1)
        rows, share = np.arange(len(place))[:, None], (place - before)[..., None]
        simulated = (1 - share) * flown[rows, before] + share * flown[rows, before + 1]
        residuals: Floats = simulated - self.measured
        return residuals


def fit_vehicle(recording: Recording) -> Fit:
    windows = _windows(recording)
    change = windows.measured - windows.measured[:, :1]
    change_mps, change_radps = _rms(change[..., :3]), _rms(change[..., 3:])
    if change_mps < MIN_CHANGE_MPS:
        raise NarcpError(
            f"{recording.name}: the velocity hardly changes, so no lag shows; record a flight "
            "with steps in the commands."
        )
    turns = change_radps >= MIN_CHANGE_RADPS
    weights = np.array([*[1 / change_mps] * 3, 1 / change_radps if turns else 0.0])

    def residuals(parameters: Floats) -> Floats:
        return np.ravel(windows.residuals(Vehicle(*parameters.tolist())) * weights)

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


def _best_vehicle(residuals: Residuals, windows: _Windows) -> tuple[Vehicle, list[str]]:
    """The simplest vehicle that fits, and which limits the flight never reached."""

    def error(parameters: Floats) -> float:
        return float(np.linalg.norm(residuals(parameters))) + 1e-3 / (1 - BETTER)

    # A limit that is never reached has no gradient, so start from one that is.
    seen_mps2 = (windows.measured[:, 2:, :3] - windows.measured[:, :-2, :3]) / COMPARED_S[2]
    seen = {_LEVEL: np.linalg.norm(seen_mps2, axis=2), _VERTICAL: np.abs(seen_mps2[..., 2])}
    level, vertical = (np.clip(np.percentile(each, 90), 0.2, 50) for each in seen.values())
    delays_s = (0.02, 0.15, 0.3, 0.5)
    best = _least_squares(
        residuals, min((np.array([0.4, 0.2, level, d]) for d in delays_s), key=error)
    )
    starts = [
        np.array([lag_s, best[1], level, delay_s, lag_s, vertical, jerk_mps3])
        for lag_s, delay_s, jerk_mps3 in product((0.25, 0.6), delays_s, (4.0, 10.0, 30.0))
    ]
    fits = (_least_squares(residuals, start) for start in sorted(starts, key=error)[:2])
    if error(shaped := min(fits, key=error)) < BETTER * error(best):
        best = shaped
    kept, warnings = {}, []
    for index, name in (
        (_LEVEL, "acceleration"),
        (_VERTICAL, "vertical acceleration"),
        (_JERK, "jerk"),
    ):
        if index >= len(best):
            break
        lifted = np.where(np.arange(len(best)) == index, _HIGH[index], best)
        if error(best) >= BETTER * error(lifted := _least_squares(residuals, lifted, rounds=4)):
            best, warning = lifted, f"the flight shows no limit on {name}"
            if index != _JERK:
                least = NOMINAL.max_acceleration_mps2
                kept[index] = float(np.clip(np.percentile(seen[index], 99), least, 100))
            warnings.append(warning + (f"; kept {kept[index]:.1f} m/s^2" if index in kept else ""))
    vehicle = Vehicle(*(kept.get(index, value) for index, value in enumerate(best.tolist())))
    unlimited = vehicle.max_jerk_mps3 == _HIGH[_JERK]
    return replace(vehicle, max_jerk_mps3=None) if unlimited else vehicle, warnings


def _rms(vectors: Floats) -> float:
    return float(np.sqrt((vectors**2).sum(axis=-1).mean()))


def _windows(recording: Recording) -> _Windows:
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
    sampled, lead_ins = [], []
    for stretch, start_s in found[:: len(found) // MAX_WINDOWS + 1]:
        # Real samples only: interpolation would round off the corners that show the delay.
        stamps_s = stretch.track.time_s
        time_s = stamps_s[np.searchsorted(stamps_s, start_s + COMPARED_S - 1e-6)]
        if time_s[-1] - time_s[0] <= WINDOW_S:
            sampled.append(np.column_stack([time_s, stretch.at(time_s).to_array()]))
            lead_ins.append(stretch.at(time_s[0] - LEAD_IN_S + np.array([-0.1, 0, 0.1])).to_array())
    if len(sampled) < MIN_WINDOWS:
        raise NarcpError(
            f"{recording.name} has too little flight with both states and commands, on one clock "
            "and at 5 Hz or more; record at least ten seconds."
        )
    table, lead_in = np.array(sampled), np.array(lead_ins)
    steps = commands.values[:-1] * np.diff(commands.time_s)[:, None]
    return _Windows(
        table[:, 0, 0],
        States.from_array(table[:, 0, 1:]),
        States.from_array(lead_in[:, 1]),
        (lead_in[:, 2, 3:6] - lead_in[:, 0, 3:6]) / 0.2,
        table[..., 0] - table[:, :1, 0],
        table[..., [4, 5, 6, 8]],
        commands.time_s,
        np.asfortranarray(np.vstack([np.zeros(4), np.cumsum(steps, axis=0)])),
    )


def _command_spans(commands: Series) -> Floats:
    """First and last time of each unbroken run of commands, shape (runs, 2)."""
    time_s = commands.time_s
    return np.array([(time_s[r.start], time_s[r.stop - 1]) for r in runs(np.diff(time_s) > GAP_S)])


def _least_squares(residuals: Residuals, start: Floats, rounds: int = 25) -> Floats:
    """Levenberg-Marquardt within the parameters' bounds."""
    best, errors, damping = start, residuals(start), 1e-2
    low, high = _LOW[: len(start)], _HIGH[: len(start)]
    for _ in range(rounds):
        scale = np.maximum(best, 0.1)
        steps = np.diag(1e-3 * scale * np.where(best + 1e-3 * scale > high, -1, 1))
        slopes = np.column_stack([(residuals(best + step) - errors) / step.sum() for step in steps])
        slopes *= scale
        gradient = slopes.T @ errors
        # A parameter that pushes against its bound must not steer the others.
        slopes[:, ((best <= low) & (gradient > 0)) | ((best >= high) & (gradient < 0))] = 0
        curvature = slopes.T @ slopes
        while damping < 1e4:
            stiffness = np.diag(damping * np.diag(curvature) + 1e-9)
            move = np.linalg.solve(curvature + stiffness, -slopes.T @ errors)
            trial = np.clip(best + scale * np.clip(move, -0.6, 1.0), low, high)
            trial_errors = residuals(trial)
            if trial_errors @ trial_errors < errors @ errors:
                break
            damping *= 10
        else:
            break
        settled = (np.abs(trial - best) < 1e-3 * scale).all()
        settled |= trial_errors @ trial_errors > 0.9999 * (errors @ errors)
        best, errors, damping = trial, trial_errors, damping / 10
        if settled:
            break
    return best
