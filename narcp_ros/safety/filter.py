"""The safety filter: any pilot's commands in, commands that keep to the limits out."""

import math
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from narcp_ros.core.faults import Reason
from narcp_ros.core.state import OVERHEAD_M, Commands, Floats, States, cap_norm
from narcp_ros.safety import boundaries
from narcp_ros.safety.boundaries import Flags
from narcp_ros.safety.braking import hold, length, stopping_distance_m
from narcp_ros.safety.limits import MARGIN_M, Limits

OVERRIDES = tuple(reason for reason in Reason if reason >= Reason.COMMAND_NOT_FINITE)
_ROW = {reason: row for row, reason in enumerate(OVERRIDES)}
_BOUNDARY_ROWS = [_ROW[reason] for reason in boundaries.REASONS]

OVERHEAD_SLOPE = 0.1  # within this cone above or below, noise swings the bearing too far
MAX_COMMAND = 1e9  # anything larger is garbage, like NaN
ROUNDING = 1e-9


@dataclass(frozen=True)
class Filtered:
    commands: Commands
    overridden: Flags  # (len(OVERRIDES), N)

    def reasons(self, row: int = 0) -> tuple[Reason, ...]:
        """Why one command was changed, the gravest reason first."""
        flags = self.overridden[:, row].tolist()
        return tuple(reason for reason, flag in zip(OVERRIDES, flags, strict=True) if flag)


def filter_commands(
    own: States,
    target: States | None,
    wanted: Commands,
    sent: Sequence[Floats],
    dt_s: float,
    limits: Limits,
    others: Sequence[States] = (),
) -> Filtered:
    """Filter N commands, each of which will be held for `dt_s`.

    Args:
        sent: The velocities (N, 3) of the periods before, the newest first. Any that are left
            out count as zero.
        others: More targets to keep clear of. Only `target` is faced.
    """
    target = replace(own, position=own.position + boundaries.FAR_M) if target is None else target
    overridden = np.zeros((len(OVERRIDES), len(own)), dtype=bool)
    velocity, yaw_rate = wanted.velocity, wanted.yaw_rate
    sane = np.abs(velocity).max(axis=1) < MAX_COMMAND
    sane &= np.abs(yaw_rate) < MAX_COMMAND
    if not sane.all():
        overridden[_ROW[Reason.COMMAND_NOT_FINITE]] = ~sane
        velocity, yaw_rate = np.where(sane[:, None], velocity, 0.0), np.where(sane, yaw_rate, 0.0)

    offset = np.abs(target.position - own.position)
    beside = length(offset[:, :2]) >= np.maximum(OVERHEAD_SLOPE * offset[:, 2], OVERHEAD_M)
    overridden[_ROW[Reason.OVERHEAD]] = ~beside
    overridden[_ROW[Reason.YAW_RATE]] = np.abs(yaw_rate) > limits.max_yaw_rate
    yaw_rate = np.minimum(np.maximum(yaw_rate, -limits.max_yaw_rate), limits.max_yaw_rate) * beside

    velocity, overridden[_ROW[Reason.SPEED]] = _limit_speed(velocity, limits)
    last = sent[0] if sent else np.zeros_like(velocity)
    ramped, too_sudden = _ramp(velocity, last, own, dt_s, limits)
    overridden[_ROW[Reason.ACCELERATION]] = too_sudden & sane
    velocity = ramped * sane[:, None]  # a fault's zero passes the ramp
    targets = [target, *others]
    if any(_near_a_boundary(own, each, velocity, dt_s, limits) for each in targets):
        velocity, overridden[_BOUNDARY_ROWS] = _keep_inside(
            own, targets, velocity, sent, dt_s, limits
        )
    return Filtered(Commands(velocity, yaw_rate), overridden)


def _limit_speed(velocity: Floats, limits: Limits) -> tuple[Floats, Flags]:
    too_fast = length(velocity[:, :2]) > limits.max_speed + ROUNDING
    too_fast |= np.abs(velocity[:, 2]) > limits.max_climb
    if too_fast.any():
        climb = np.clip(velocity[:, 2], -limits.max_climb, limits.max_climb)
        velocity = np.column_stack([cap_norm(velocity[:, :2], limits.max_speed), climb])
    return velocity, too_fast


def _ramp(
    velocity: Floats, last: Floats, own: States, dt_s: float, limits: Limits
) -> tuple[Floats, Flags]:
    """Limit the vehicle's acceleration, rather than the command's.

    A lagging vehicle keeps to the limit if the command ramps at it, and also if the command stays
    near the vehicle's velocity. Allowing either leaves a pilot its quick small corrections.
    """
    step_mps = limits.max_acceleration * dt_s
    lead_mps = step_mps / -math.expm1(-dt_s / limits.vehicle_lag)
    over_step_mps = length(velocity - last) - step_mps
    over_lead_mps = length(velocity - own.velocity) - lead_mps
    too_sudden = np.minimum(over_step_mps, over_lead_mps) > ROUNDING
    if too_sudden.any():
        ramped = np.where(
            (over_step_mps < over_lead_mps)[:, None],
            last + cap_norm(velocity - last, step_mps),
            own.velocity + cap_norm(velocity - own.velocity, lead_mps),
        )
        velocity = np.where(too_sudden[:, None], _limit_speed(ramped, limits)[0], velocity)
    return velocity, too_sudden


def _near_a_boundary(
    own: States, target: States, velocity: Floats, dt_s: float, limits: Limits
) -> bool:
    """A quick bound that spares most periods the exact work."""
    reaction_s = boundaries.reaction_time_s(dt_s, limits)
    speed_mps = length(own.velocity) + limits.vehicle_braking * reaction_s
    reach_m = stopping_distance_m(speed_mps, limits) + (speed_mps + length(velocity)) * reaction_s
    room = boundaries.room_m(own.position, target.position, limits)
    room[boundaries.SEPARATION] -= boundaries.intrusion_m(own, target, reaction_s, limits)
    return bool((room < reach_m + MARGIN_M).any())


def _keep_inside(
    own: States,
    targets: Sequence[States],
    velocity: Floats,
    sent: Sequence[Floats],
    dt_s: float,
    limits: Limits,
) -> tuple[Floats, Flags]:
    """Steer along the boundaries, and stop outright where that would not be enough."""
    # The command may act at once, or only when those still on their way have had their turn.
    on_the_way = np.zeros_like(velocity)
    for periods_ago, earlier in enumerate(sent):
        if (left_s := limits.vehicle_delay - periods_ago * dt_s) > 0:
            on_the_way += earlier * (min(left_s, dt_s) / limits.vehicle_delay)
    delayed = hold(own.position, own.velocity, on_the_way, limits.vehicle_delay, limits)
    cases = (own, States(*delayed, own.yaw, own.yaw_rate))
    steered = np.zeros((len(boundaries.REASONS), len(own)), dtype=bool)
    too_late = steered.copy()
    for target, case in product(targets, cases):
        velocity, changed = boundaries.steer(case, target, velocity, dt_s, limits)
        steered |= changed
    velocity = _limit_speed(velocity, limits)[0]
    for target, case in product(targets, cases):
        too_late |= boundaries.cannot_stop(case, target, velocity, dt_s, limits)
    return np.where(too_late.any(axis=0, keepdims=True).T, 0.0, velocity), steered | too_late


class SafetyFilter:
    """Filters the successive commands of one flight, or of one batch of flights.

    The class itself serves as `evaluate`'s `make_guard`.
    """

    def __init__(self, limits: Limits | None = None) -> None:
        self.limits = limits or Limits()
        self._sent: deque[Floats] = deque()

    def note_hover(self) -> None:
        """Take note that this period's command was a zero, sent past the filter."""
        if self._sent:
            self._sent.appendleft(np.zeros_like(self._sent[0]))
            self._sent.pop()

    def apply(
        self,
        own: States,
        target: States | None,
        commands: Commands,
        dt_s: float,
        others: Sequence[States] = (),
    ) -> Filtered:
        """All states must be finite, and `dt_s`, the control period, positive."""
        filtered = filter_commands(own, target, commands, self._sent, dt_s, self.limits, others)
        self._sent.appendleft(filtered.commands.velocity)
        while len(self._sent) > 1 + self.limits.vehicle_delay / dt_s:
            self._sent.pop()
        return filtered

    def __call__(self, own: States, target: States, commands: Commands, dt_s: float) -> Commands:
        return self.apply(own, target, commands, dt_s).commands
