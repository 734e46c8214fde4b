"""The safety filter: any pilot's commands in, commands that keep to the limits out."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from narcp_ros.core.faults import Reason
from narcp_ros.core.obstacles import over_ground
from narcp_ros.core.scene import ONLY_TARGET, Scene, Track
from narcp_ros.core.state import OVERHEAD_M, Bools, Commands, Floats, Ints, States, cap_norm
from narcp_ros.safety import boundaries
from narcp_ros.safety.boundaries import Sights
from narcp_ros.safety.braking import Motion, length, response_of
from narcp_ros.safety.confines import Confines
from narcp_ros.safety.evasion import Escape, evade
from narcp_ros.safety.limits import Limits, limit_speed
from narcp_ros.safety.memory import Memory
from narcp_ros.safety.slowness import SlownessWatch
from narcp_ros.safety.steering import Brakes
from narcp_ros.safety.traffic import Traffic

OVERRIDES = tuple(reason for reason in Reason if reason >= Reason.COMMAND_NOT_FINITE)
_ROW = {reason: row for row, reason in enumerate(OVERRIDES)}
_BOUNDARY_ROWS = [_ROW[reason] for reason in boundaries.REASONS]

OVERHEAD_SLOPE = 0.1  # within this cone above or below, noise swings the bearing too far
MAX_COMMAND = 1e9  # anything larger is garbage, like NaN
ROUNDING = 1e-9


@dataclass(frozen=True)
class Filtered:
    commands: Commands
    overridden: Bools  # (len(OVERRIDES), N)
    track: Ints  # (N,): the index in `names` of the track behind a SEPARATION, or else -1
    names: tuple[str, ...]  # of the tracks that were kept clear of
    evading: Bools  # (N,): whether it is getting out of that track's way, not just stopping short

    def reasons(self, row: int = 0) -> tuple[Reason, ...]:
        """Why one command was changed, the gravest reason first."""
        flags = self.overridden[:, row].tolist()
        return tuple(reason for reason, flag in zip(OVERRIDES, flags, strict=True) if flag)

    def cause(self, row: int = 0) -> str | None:
        """The name of the track for which one command was changed."""
        return self.names[self.track[row]] if self.track[row] >= 0 else None


class SafetyFilter:
    """Filters the successive commands of one flight, or of one batch of flights.

    The class itself serves as `evaluate`'s `make_guard`. `limits` may be replaced at any time.
    """

    def __init__(self, limits: Limits | None = None) -> None:
        self.limits = limits or Limits()
        self._slowness = SlownessWatch()
        self._memory = Memory()
        self._last: tuple[Motion, float] | None = None  # the newest onset, and the period
        self._traffic: Traffic | None = None
        self._escape: Escape | None = None

    def note_hover(self) -> None:
        """Take note that this period's command was a zero, sent past the filter."""
        self._slowness.interrupt()
        self._traffic = self._escape = None
        if self._last:
            last, dt_s = self._last
            onset = response_of(self.limits).hold(last, self._memory.sent[0], dt_s)
            self._remember(np.zeros_like(onset.velocity), onset, dt_s)

    def apply(
        self,
        scene: Scene,
        commands: Commands,
        dt_s: float,
        faced: str | None = None,
        hover: bool = False,
    ) -> Filtered:
        """Filter N commands, each to be held for `dt_s`. The scene's states must be finite.

        Args:
            faced: The name of the target in use.
            hover: The commands are a fault's zeros. Only a track may change them.
        """
        limits, memory, own = over_ground(self.limits, scene.obstacles), self._memory, scene.own
        age_s = np.asarray(scene.own_uncertainty.age_s)
        if len(own) == 1:
            self._slowness.update(own.velocity, float(age_s.max()), memory, dt_s, limits)
        overridden = np.zeros((len(OVERRIDES), len(own)), dtype=bool)
        target = scene.tracks.get(faced) if faced else None
        wish, yaw_rate = _limited(commands, own, target, overridden, limits)
        sane = ~overridden[_ROW[Reason.COMMAND_NOT_FINITE]]
        last = memory.sent[0] if memory.sent else np.zeros_like(wish)
        velocity, too_sudden = _ramp(wish, last, own, dt_s, limits)
        ramped = sane & (not hover)
        overridden[_ROW[Reason.ACCELERATION]] = too_sudden & ramped
        velocity = velocity * ramped[:, None]  # a fault's zero passes the ramp

        traffic = Traffic.of(scene, faced, self._traffic, dt_s, limits)
        brakes = Brakes(own, age_s, traffic, memory, dt_s, limits)
        confines = Confines(brakes, scene.obstacles, memory, dt_s, self.limits)
        velocity, met = confines.keep(velocity)
        index = traffic.names.index(faced) if faced in traffic.names else None
        begun = self._begun(traffic, last)
        late = brakes.too_late(met[:-3])
        wish = confines.crept(wish) if traffic.names else wish
        escape = evade(
            brakes.onset, traffic, late, wish, velocity, begun, index, dt_s, limits, confines.cut
        )
        evading = np.asarray(escape.threats.any(axis=0))
        if evading.any():
            # The escape was judged against every track, and stopping short of them would spoil it.
            escaping, stopped = confines.keep(escape.velocity, evading)
            stopped[:-3] = escape.threats & (escape.velocity != wish).any(axis=1)
            velocity = np.where(evading[:, None], escaping, velocity)
            met = np.where(evading, stopped, met)
            overridden[_ROW[Reason.ACCELERATION]] &= ~evading
        if hover:
            dodging = np.asarray(met[:-3].any(axis=0))
            velocity, met = velocity * dodging[:, None], met & dodging
        overridden[_BOUNDARY_ROWS] = boundaries.by_reason(met)
        for reason, row in confines.overrides():
            overridden[_ROW[reason], row] |= not hover or met[:-3, row].any()

        self._traffic, self._escape = traffic, escape
        self._remember(velocity, brakes.onset, dt_s)
        track = _nearest(met[:-3], brakes.sights)
        return Filtered(Commands(velocity, yaw_rate), overridden, track, traffic.names, evading)

    def warnings(self) -> list[str]:
        """Whether a single vehicle has lately been slower than the limits assume."""
        return self._slowness.warnings()

    def __call__(
        self,
        own: States,
        target: States | None,
        commands: Commands,
        dt_s: float,
        others: Sequence[States] = (),
    ) -> Commands:
        """`apply` for exact states, of which `target` is the one in use."""
        tracks = {} if target is None else {ONLY_TARGET: Track(target)}
        tracks |= {f"other {k}": Track(states) for k, states in enumerate(others)}
        return self.apply(Scene(own, tracks), commands, dt_s, ONLY_TARGET).commands

    def _begun(self, traffic: Traffic, last: Floats) -> Escape:
        if not (self._escape and self._traffic):
            return Escape(np.zeros_like(traffic.driving), last)
        return Escape(traffic.carried(self._escape.threats, self._traffic), self._escape.velocity)

    def _remember(self, velocity: Floats, onset: Motion, dt_s: float) -> None:
        self._memory = self._memory.then(velocity, onset, dt_s)
        self._last = onset, dt_s


def _nearest(met: Bools, sights: Sights) -> Ints:
    """Of the tracks that changed each command."""
    if not met.any():
        return np.full(met.shape[1], -1)
    return np.where(met.any(axis=0), np.where(met, sights.clearance_m, np.inf).argmin(axis=0), -1)


def _limited(
    wanted: Commands, own: States, target: Track | None, overridden: Bools, limits: Limits
) -> tuple[Floats, Floats]:
    """A finite velocity and yaw rate within their limits. Notes each change in `overridden`."""
    velocity, yaw_rate = wanted.velocity, wanted.yaw_rate
    sane = np.abs(velocity).max(axis=1) < MAX_COMMAND
    sane &= np.abs(yaw_rate) < MAX_COMMAND
    if not sane.all():
        overridden[_ROW[Reason.COMMAND_NOT_FINITE]] = ~sane
        velocity, yaw_rate = np.where(sane[:, None], velocity, 0.0), np.where(sane, yaw_rate, 0.0)

    overridden[_ROW[Reason.YAW_RATE]] = np.abs(yaw_rate) > limits.max_yaw_rate
    yaw_rate = np.minimum(np.maximum(yaw_rate, -limits.max_yaw_rate), limits.max_yaw_rate)
    if target is not None:
        offset = np.abs(target.states.position - own.position)
        beside = length(offset[:, :2]) >= np.maximum(OVERHEAD_SLOPE * offset[:, 2], OVERHEAD_M)
        overridden[_ROW[Reason.OVERHEAD]], yaw_rate = ~beside, yaw_rate * beside

    too_fast = length(velocity[:, :2]) > limits.max_speed + ROUNDING
    too_fast |= np.abs(velocity[:, 2]) > limits.max_climb
    overridden[_ROW[Reason.SPEED]] = too_fast
    return limit_speed(velocity, limits) if too_fast.any() else velocity, yaw_rate


def _ramp(
    velocity: Floats, last: Floats, own: States, dt_s: float, limits: Limits
) -> tuple[Floats, Bools]:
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
        velocity = np.where(too_sudden[:, None], limit_speed(ramped, limits), velocity)
    return velocity, too_sudden
