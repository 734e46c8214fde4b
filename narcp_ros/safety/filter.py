"""The safety filter: any pilot's commands in, commands that keep to the limits out."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from narcp_ros.core.faults import Reason
from narcp_ros.core.state import OVERHEAD_M, Commands, Floats, States, cap_norm
from narcp_ros.core.uncertainty import CERTAIN, Uncertainty
from narcp_ros.safety import boundaries
from narcp_ros.safety.boundaries import Flags, Sights
from narcp_ros.safety.braking import Motion, length, response_of
from narcp_ros.safety.limits import MARGIN_M, Limits
from narcp_ros.safety.memory import LEVEL, Memory
from narcp_ros.safety.slowness import SlownessWatch
from narcp_ros.safety.steering import closing_time_s, curb, steer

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
    onset: Motion  # of the vehicle, when these commands begin to act

    def reasons(self, row: int = 0) -> tuple[Reason, ...]:
        """Why one command was changed, the gravest reason first."""
        flags = self.overridden[:, row].tolist()
        return tuple(reason for reason, flag in zip(OVERRIDES, flags, strict=True) if flag)


def filter_commands(
    own: States,
    target: States | None,
    wanted: Commands,
    memory: Memory,
    dt_s: float,
    limits: Limits,
    others: Sequence[States] = (),
    doubts: Sequence[Uncertainty] = (),
) -> Filtered:
    """Filter N commands, each of which will be held for `dt_s`.

    Args:
        others: More targets to keep clear of. Only `target` is faced.
        doubts: Of `own`, `target` if there is one, and `others`. Any left out are perfect states.
    """
    overridden = np.zeros((len(OVERRIDES), len(own)), dtype=bool)
    velocity, yaw_rate = wanted.velocity, wanted.yaw_rate
    sane = np.abs(velocity).max(axis=1) < MAX_COMMAND
    sane &= np.abs(yaw_rate) < MAX_COMMAND
    if not sane.all():
        overridden[_ROW[Reason.COMMAND_NOT_FINITE]] = ~sane
        velocity, yaw_rate = np.where(sane[:, None], velocity, 0.0), np.where(sane, yaw_rate, 0.0)

    overridden[_ROW[Reason.YAW_RATE]] = np.abs(yaw_rate) > limits.max_yaw_rate
    yaw_rate = np.minimum(np.maximum(yaw_rate, -limits.max_yaw_rate), limits.max_yaw_rate)
    if target is not None:
        offset = np.abs(target.position - own.position)
        beside = length(offset[:, :2]) >= np.maximum(OVERHEAD_SLOPE * offset[:, 2], OVERHEAD_M)
        overridden[_ROW[Reason.OVERHEAD]], yaw_rate = ~beside, yaw_rate * beside

    velocity, overridden[_ROW[Reason.SPEED]] = _limit_speed(velocity, limits)
    last = memory.sent[0] if memory.sent else np.zeros_like(velocity)
    ramped, too_sudden = _ramp(velocity, last, own, dt_s, limits)
    overridden[_ROW[Reason.ACCELERATION]] = too_sudden & sane
    velocity = ramped * sane[:, None]  # a fault's zero passes the ramp

    targets = [*others] if target is None else [target, *others]
    own_doubt, *target_doubts = [*doubts, *[CERTAIN] * (1 + len(targets))]
    sights = Sights.of(own, own_doubt, targets, target_doubts, limits)
    age_s = np.asarray(own_doubt.age_s)
    measured = own.position - own.velocity * age_s[..., None]

    def after(delay_s: float) -> Motion:
        replay = response_of(limits).replay
        return replay(measured, own.velocity, memory.sent, memory.onsets, age_s + delay_s, dt_s)

    onset = after(limits.vehicle_delay)
    if _near_a_boundary(own, age_s, sights, velocity, dt_s, limits):
        # The command may act at once, or only when those still on their way have had their turn.
        cases = [after(0.0), onset] if limits.vehicle_delay else [onset]
        if limits.vehicle_creep:
            made = memory.made_of(velocity, limits)
            allowed, steered = steer(onset, sights, made, dt_s, limits)
            velocity = velocity + (allowed - made) / (1 - limits.vehicle_creep * LEVEL)
            overridden[_BOUNDARY_ROWS] |= boundaries.by_reason(steered)
        for case in cases:
            velocity, steered = steer(case, sights, velocity, dt_s, limits)
            overridden[_BOUNDARY_ROWS] |= boundaries.by_reason(steered)
        velocity, curbed = curb(cases, sights, _limit_speed(velocity, limits)[0], dt_s, limits)
        overridden[_BOUNDARY_ROWS] |= boundaries.by_reason(curbed)
    return Filtered(Commands(velocity, yaw_rate), overridden, onset)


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
    own: States, age_s: Floats, sights: Sights, velocity: Floats, dt_s: float, limits: Limits
) -> bool:
    """A quick bound that spares most periods the exact work."""
    response, closing_s = response_of(limits), closing_time_s(dt_s, limits)
    lag_s, most_mps2 = response.lag_s.max(), response.braking_mps2.max()
    blind_s = age_s + limits.vehicle_delay + dt_s
    swing_s = 2 * most_mps2 / limits.vehicle_jerk if limits.vehicle_jerk else 0.0
    speed_mps = length(own.velocity) + most_mps2 * (blind_s + swing_s)
    slope_s = np.maximum(speed_mps / response.braking_mps2.min(), lag_s)
    reach_m = speed_mps * ((slope_s + lag_s) / 2 + blind_s + age_s) + MARGIN_M
    reach_m += closing_s * (2 * speed_mps + slope_s * most_mps2 + length(velocity))
    to_targets_m = sights.room_m - 2 * length(sights.flown_m)
    to_targets_m -= sights.closing_mps * (closing_s + limits.vehicle_delay + lag_s)
    to_the_rest_m = boundaries.room_m(own.position, np.empty(0), limits)
    return bool((to_targets_m < reach_m).any() or (to_the_rest_m < reach_m).any())


class SafetyFilter:
    """Filters the successive commands of one flight, or of one batch of flights.

    The class itself serves as `evaluate`'s `make_guard`. `limits` may be replaced at any time.
    """

    def __init__(self, limits: Limits | None = None) -> None:
        self.limits = limits or Limits()
        self._slowness = SlownessWatch()
        self._memory = Memory()
        self._last: tuple[Motion, float] | None = None  # the newest onset, and the period

    def note_hover(self) -> None:
        """Take note that this period's command was a zero, sent past the filter."""
        self._slowness.interrupt()
        if self._last:
            last, dt_s = self._last
            onset = response_of(self.limits).hold(last, self._memory.sent[0], dt_s)
            self._remember(np.zeros_like(onset.velocity), onset, dt_s)

    def apply(
        self,
        own: States,
        target: States | None,
        commands: Commands,
        dt_s: float,
        others: Sequence[States] = (),
        doubts: Sequence[Uncertainty] = (),
        hovering: Flags | None = None,
    ) -> Filtered:
        """All states must be finite, and `dt_s`, the control period, positive.

        Args:
            hovering: `note_hover` for some rows of a batch. Their states are not read.
        """
        limits, memory = self.limits, self._memory
        if len(own) == 1:
            age_s = float(np.max(doubts[0].age_s)) if doubts else 0.0
            self._slowness.update(own.velocity, age_s, memory, dt_s, limits)
        result = filter_commands(own, target, commands, memory, dt_s, limits, others, doubts)
        if hovering is not None:
            result.commands.velocity[hovering], result.commands.yaw_rate[hovering] = 0.0, 0.0
            if self._last:
                blind = vars(response_of(limits).hold(self._last[0], memory.sent[0], dt_s))
                seen = vars(result.onset)
                onset = Motion(*(np.where(hovering[:, None], blind[k], seen[k]) for k in seen))
                result = Filtered(result.commands, result.overridden, onset)
        self._remember(result.commands.velocity, result.onset, dt_s)
        return result

    def warnings(self) -> list[str]:
        """Whether a single vehicle has lately been slower than the limits assume."""
        return self._slowness.warnings()

    def _remember(self, velocity: Floats, onset: Motion, dt_s: float) -> None:
        self._memory = self._memory.then(velocity, onset, dt_s)
        self._last = onset, dt_s

    def __call__(
        self,
        own: States,
        target: States | None,
        commands: Commands,
        dt_s: float,
        others: Sequence[States] = (),
    ) -> Commands:
        return self.apply(own, target, commands, dt_s, others).commands
