"""Estimating a vehicle's lags and delay from how it followed its commands.

Short windows of the flight are flown again by the built-in vehicle, each from its recorded start,
and the parameters are moved until the velocities and yaw rates match. Unlike a regression on
accelerations, this differentiates no noisy signal.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from narcp_ros.core.state import Commands, Floats, States
from narcp_ros.core.vehicle import NOMINAL, SUBSTEP_S, Vehicle, fly
from narcp_ros.recordings.log import Series
from narcp_ros.recordings.recording import Recording
from narcp_ros.recordings.tracks import GAP_S, runs
from narcp_ros.support.errors import NarcpError

WINDOW_S = 1.5
COMPARED_S = np.linspace(0.0, WINDOW_S - 0.3, 13)  # after a window's start; 0 is the start itself
MAX_DELAY_S = 0.8
MIN_WINDOWS, MAX_WINDOWS = 5, 400
MIN_CHANGE_MPS, MIN_CHANGE_RADPS = 0.05, 0.03  # root mean square, within the windows
MIN_EXPLAINED, GOOD_EXPLAINED = 0.3, 0.8
# Velocity lag, yaw lag, largest acceleration and delay.
_LOW = np.array([SUBSTEP_S, SUBSTEP_S, 0.1, 0.0])
_HIGH = np.array([10.0, 10.0, 100.0, MAX_DELAY_S])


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
    offset_s: Floats  # (W, samples): when real samples were taken
    measured: Floats  # (W, samples, 4): velocity and yaw rate
    command_time_s: Floats
    command_integral: Floats

    def residuals(self, vehicle: Vehicle) -> Floats:
        """Simulated less measured, shape (W, samples, 4)."""
        count = round(WINDOW_S / SUBSTEP_S)
        edges_s = self.start_s + SUBSTEP_S * np.arange(count + 1)[:, None] - vehicle.delay_s
        # Each sub-step gets its mean command, which makes the result smooth in the delay.
        totals = [np.interp(edges_s, self.command_time_s, x) for x in self.command_integral.T]
        states = [self.start]
        for command in np.diff(np.stack(totals, axis=2), axis=0) / SUBSTEP_S:
            states.append(fly(states[-1], Commands.from_array(command), SUBSTEP_S, vehicle))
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

    # A limit that is never reached has no gradient, so start from one that is.
    gained_mps = windows.measured[:, 2:, :3] - windows.measured[:, :-2, :3]
    seen_mps2 = np.linalg.norm(gained_mps, axis=2) / COMPARED_S[2]
    limit_mps2 = float(np.clip(np.percentile(seen_mps2, 90), 0.2, 50))
    starts = [np.array([0.4, 0.2, limit_mps2, delay_s]) for delay_s in (0.02, 0.15, 0.3, 0.5)]
    best = _least_squares(residuals, min(starts, key=lambda start: _rms(residuals(start)[:, None])))
    vehicle, warnings = Vehicle(*best.tolist()), []
    unlimited = _least_squares(residuals, np.array([*best[:2], _HIGH[2], best[3]]))
    if np.linalg.norm(residuals(unlimited)) < 1.02 * np.linalg.norm(residuals(best)) + 1e-3:
        limit_mps2 = float(
            np.clip(np.percentile(seen_mps2, 99), NOMINAL.max_acceleration_mps2, 100)
        )
        vehicle = replace(Vehicle(*unlimited.tolist()), max_acceleration_mps2=limit_mps2)
        warnings.append(f"the flight shows no limit on acceleration; kept {limit_mps2:.1f} m/s^2")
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


def _rms(vectors: Floats) -> float:
    return float(np.sqrt((vectors**2).sum(axis=-1).mean()))


def _windows(recording: Recording) -> _Windows:
    """Windows in which the states, and the commands from a delay earlier, are unbroken."""
    commands = recording.commands
    if commands is None:
        raise NarcpError(
            f"{recording.name} holds no velocity commands to fit to; name a TwistStamped topic "
            "with ,command_topic=NAME, or add columns cmd_vx, cmd_vy, cmd_vz and cmd_yaw_rate."
        )
    spans_s = _command_spans(commands)
    found = []
    for stretch in recording.own:
        starts_s = np.arange(stretch.start_s, stretch.end_s - WINDOW_S, WINDOW_S / 3)
        span_s = spans_s[np.maximum(np.searchsorted(spans_s[:, 0], starts_s) - 1, 0)]
        covered = (span_s[:, 0] + MAX_DELAY_S <= starts_s) & (starts_s + WINDOW_S <= span_s[:, 1])
        found += [(stretch, start_s) for start_s in starts_s[covered]]
    sampled = []
    for stretch, start_s in found[:: len(found) // MAX_WINDOWS + 1]:
        # Real samples only: interpolation would round off the corners that show the delay.
        stamps_s = stretch.track.time_s
        time_s = stamps_s[np.searchsorted(stamps_s, start_s + COMPARED_S - 1e-6)]
        if time_s[-1] - time_s[0] <= WINDOW_S:
            sampled.append(np.column_stack([time_s, stretch.at(time_s).to_array()]))
    if len(sampled) < MIN_WINDOWS:
        raise NarcpError(
            f"{recording.name} has too little flight with both states and commands, on one clock "
            "and at 5 Hz or more; record at least ten seconds."
        )
    table = np.array(sampled)
    steps = commands.values[:-1] * np.diff(commands.time_s)[:, None]
    return _Windows(
        table[:, 0, 0],
        States.from_array(table[:, 0, 1:]),
        table[..., 0] - table[:, :1, 0],
        table[..., [4, 5, 6, 8]],
        commands.time_s,
        np.asfortranarray(np.vstack([np.zeros(4), np.cumsum(steps, axis=0)])),
    )


def _command_spans(commands: Series) -> Floats:
    """First and last time of each unbroken run of commands, shape (runs, 2)."""
    time_s = commands.time_s
    return np.array([(time_s[r.start], time_s[r.stop - 1]) for r in runs(np.diff(time_s) > GAP_S)])


def _least_squares(residuals: Callable[[Floats], Floats], start: Floats) -> Floats:
    """Levenberg-Marquardt within the parameters' bounds."""
    best, errors, damping = start, residuals(start), 1e-2
    for _ in range(25):
        scale = np.maximum(best, 0.1)
        steps = np.diag(1e-3 * scale * np.where(best + 1e-3 * scale > _HIGH, -1, 1))
        slopes = np.column_stack([(residuals(best + step) - errors) / step.sum() for step in steps])
        slopes *= scale
        gradient = slopes.T @ errors
        # A parameter that pushes against its bound must not steer the others.
        slopes[:, ((best <= _LOW) & (gradient > 0)) | ((best >= _HIGH) & (gradient < 0))] = 0
        curvature = slopes.T @ slopes
        while damping < 1e4:
            stiffness = np.diag(damping * np.diag(curvature) + 1e-9)
            move = np.linalg.solve(curvature + stiffness, -slopes.T @ errors)
            trial = np.clip(best + scale * np.clip(move, -0.6, 1.0), _LOW, _HIGH)
            trial_errors = residuals(trial)
            if trial_errors @ trial_errors < errors @ errors:
                break
            damping *= 10
        else:
            break
        settled = (np.abs(trial - best) < 1e-3 * scale).all()
        best, errors, damping = trial, trial_errors, damping / 10
        if settled:
            break
    return best
