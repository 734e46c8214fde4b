"""When a bridge streams setpoints, asks for a mode, and lets go. The same for every protocol.

Times are seconds on a monotonic clock: an autopilot's time-outs do not follow ROS time.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import Enum
from typing import Protocol

from narcp_ros.bridges.firmware import PX4, Firmware
from narcp_ros.bridges.landing import Landing, LandingStage
from narcp_ros.bridges.vehicle_report import Cause, VehicleReport
from narcp_ros.core.state import Command
from narcp_ros.support.errors import NarcpError

HOVER = Command()
MAX_SPEED = 50.0  # m/s and rad/s; more is a broken sender, and may not fit a 32-bit float
REPEAT_S = 0.1  # the longest gap in a running stream, give or take a tick
BRAKE_S = 0.12  # zeros before a stream stops: ArduPilot would fly the last velocity for 3 s
MODE_WAIT_S = 1.2  # after a request: longer than a heartbeat, so a repeat never acts on old news
MODE_TRIES = 3
PX4_LOSS_S = 1.0  # the default of COM_OF_LOSS_T
HEADING_TIMEOUT_S = 0.4
MODE_CHANGE_S = 0.4  # after a request, a report may still name the old mode for this long
TAKE_OVER_S = 0.5  # and after our first setpoint, a goal from before it
GOAL_CHECK_S = 0.3


class Phase(Enum):
    DISABLED = "disabled"  # sends nothing
    WAITING = "waiting"  # streams zeros until the vehicle is in the external mode
    FLYING = "flying"  # streams the commands
    INTERRUPTED = "interrupted"  # a fault has stopped the stream, for now
    HANDING_OVER = "handing_over"  # streams zeros until the vehicle is in its hold mode
    LANDING = "landing"  # the autopilot flies an ordered landing, and the bridge watches it


@dataclass(frozen=True)
class Rules:
    command_timeout_s: float = 0.4
    link_timeout_s: float = 0.4
    resume_timeout_s: float = 3.0
    hover_timeout_s: float = 10.0  # 0 never hands over
    engage_height_m: float = 1.0
    # An autopilot turns at its gain times the heading's error: 2.8/s on PX4. A heading that is only
    # one period ahead would give under a third of the commanded rate.
    heading_lead_s: float = 0.25


class Commandable(Protocol):
    """All that a bridge can do to a vehicle. There is no way to arm."""

    def send_setpoint(self, command: Command, heading: float | None) -> None:
        """With a heading (ENU yaw), send that in place of the command's yaw rate."""

    def request_mode(self, mode: str) -> None:
        """Ask once. Only the vehicle's next report says whether it worked."""


@dataclass
class _ModeRequest:
    mode: str
    from_mode: str
    due_s: float
    tries: int = 0


class Engagement:
    """Call `step` at 20 Hz or more, and after each command."""

    def __init__(self, autopilot: Commandable, vehicle: VehicleReport, rules: Rules) -> None:
        self._autopilot, self._vehicle, self._rules = autopilot, vehicle, rules
        self.phase, self.reason = Phase.DISABLED, Cause.NOT_ENABLED
        self.landing = Landing(vehicle, rules.command_timeout_s)
        self.failed_checks = ""  # in words; whoever can see the whole set-up keeps it up to date
        self.bad_commands = 0
        self.on_passed: Callable[[Command], None] = lambda command: None  # each that is flown
        self._command, self._command_at_s, self._command_sent = HOVER, -math.inf, True
        self._active_at_s = self._since_s = self._sent_at_s = self._brake_until_s = -math.inf
        self._heading, self._heading_at_s = 0.0, -math.inf
        self._request: _ModeRequest | None = None
        self._believe_from_s = -math.inf  # only a later report confirms the mode
        self._ours_from_s = self._goal_check_s = math.inf
        self._caused_failsafe = False  # by stopping the stream under PX4

    def command(self, command: Command, now_s: float, chosen: bool = False) -> None:
        """Take a command. `chosen` says that a zero is a pilot's choice, not a fault's hover."""
        if not all(abs(number) <= MAX_SPEED for number in (*command.velocity, command.yaw_rate)):
            self.refuse_command()
            return
        self._command, self._command_at_s, self._command_sent = command, now_s, False
        if chosen or command != HOVER:
            self._active_at_s = now_s

    def refuse_command(self) -> None:
        """Hover in its place. It does not count as a sign of life."""
        self.bad_commands += 1
        self._command, self._command_sent = HOVER, False

    def heading(self, yaw_rad: float, now_s: float) -> None:
        """Steer to this ENU yaw, for as long as such headings keep coming."""
        if math.isfinite(yaw_rad):
            self._heading, self._heading_at_s = yaw_rad, now_s

    def enable(self, now_s: float, change_mode: bool) -> None:
        """Start streaming, and ask for the external mode or leave that to the pilot."""
        self._believe_from_s = max(self._believe_from_s, now_s)
        if self.phase is Phase.FLYING:
            self.reason = Cause.REQUESTED  # the pilot may have left the mode a moment ago
            return
        if obstacle := self.obstacle(now_s):
            raise NarcpError(
                self.failed_checks if obstacle is Cause.CHECK_FAILED else obstacle.value
            )
        if self.phase is not Phase.WAITING:
            self._enter(Phase.WAITING, Cause.REQUESTED, now_s)
            self._ours_from_s = math.inf
        if change_mode and self._request is None:
            due_s = self._since_s + self._firmware.lead_in_s
            self._request = _ModeRequest(self._firmware.external_mode, self._vehicle.mode, due_s)

    def disable(self, now_s: float, change_mode: bool, reason: Cause = Cause.REQUESTED) -> None:
        """Stop, and ask for the hold mode or leave the vehicle to its failsafe."""
        landing = self.landing.stage is LandingStage.AUTOPILOT
        change_mode = change_mode or landing  # it would go on with nobody to stop it
        if self.phase is Phase.DISABLED or (change_mode and self.phase is Phase.HANDING_OVER):
            return
        # A vehicle that is in any other mode belongs to the pilot.
        vehicle, firmware = self._vehicle, self._firmware
        if landing or (change_mode and vehicle.mode == firmware.external_mode):
            self._enter(Phase.HANDING_OVER, reason, now_s)
            hold = firmware.hold_mode if vehicle.has_global_position else firmware.local_hold_mode
            self._request = _ModeRequest(hold, vehicle.mode, now_s)
        else:
            self._enter(Phase.DISABLED, reason, now_s)

    def obstacle(self, now_s: float) -> Cause | None:
        """What would keep the bridge from being enabled now."""
        if fault := self._fault(now_s):
            return fault
        # PX4 pauses in Hold before other failsafes too, and a change of mode would cancel them.
        if self._vehicle.failsafe and not self._caused_failsafe:
            return Cause.FAILSAFE
        ours = self.landing.stage is LandingStage.AUTOPILOT
        if ours or self._vehicle.mode == self._firmware.land_mode:
            return Cause.LANDING
        if self._is_low:
            return Cause.TOO_LOW
        return Cause.CHECK_FAILED if self.failed_checks else None

    @property
    def is_checking_goal(self) -> bool:
        return self._goal_check_s < math.inf

    def step(self, now_s: float) -> None:
        if self._caused_failsafe and not self._vehicle.failsafe:
            self._caused_failsafe = self._vehicle.mode == self._firmware.external_mode
        ours = self.landing.stage is LandingStage.AUTOPILOT
        self.landing.follow(now_s, asking=self._request is not None)
        if ours and self.phase in (Phase.LANDING, Phase.HANDING_OVER):
            self._watch_landing(now_s)
        elif self.phase is not Phase.DISABLED:
            self._advance(now_s)
        self._check_goal(now_s)
        if self.phase is Phase.FLYING:
            if not self._command_sent or now_s - self._sent_at_s >= REPEAT_S:
                self._send(self._without_take_off(self._command, now_s), now_s)
        elif self.phase is Phase.WAITING or self._request is not None:
            if now_s - self._sent_at_s >= REPEAT_S:
                self._send(HOVER, now_s)
        elif now_s < self._brake_until_s:
            self._send(HOVER, now_s)
        self._ask_for_mode(now_s)

    @property
    def _firmware(self) -> Firmware:
        assert self._vehicle.firmware is not None, "only a vehicle that is heard is asked about"
        return self._vehicle.firmware

    @property
    def _is_low(self) -> bool:
        return not self._vehicle.height_m >= self._rules.engage_height_m

    def _without_take_off(self, command: Command, now_s: float) -> Command:
        """A vehicle that is low, and does not say that it flies, may be on the ground."""
        east, north, up = command.velocity
        if up > 0 and self._is_low and self._vehicle.on_ground(now_s) is None:
            return replace(command, velocity=(east, north, 0.0))
        return command

    def _fault(self, now_s: float) -> Cause | None:
        silent = now_s - self._command_at_s > self._rules.command_timeout_s
        fault = self._vehicle.fault(now_s, self._rules.link_timeout_s)
        return fault or (Cause.NO_COMMANDS if silent else None)

    def _advance(self, now_s: float) -> None:
        vehicle, fault = self._vehicle, self._fault(now_s)
        if self.phase is Phase.WAITING:
            self._wait(now_s)
        elif vehicle.mode != self._firmware.external_mode:
            # After a fault or a hand-over, the change of mode is the effect and not the cause.
            why = fault if fault in (Cause.BAD_ESTIMATE, Cause.FAILSAFE) else Cause.MODE_CHANGED
            self._enter(Phase.DISABLED, why if self.phase is Phase.FLYING else self.reason, now_s)
        elif fault in (Cause.DISARMED, Cause.ON_GROUND):
            self._enter(Phase.DISABLED, fault, now_s)
        elif self._firmware.takes_goals and vehicle.goal_at_s > self._ours_from_s:
            self._enter(Phase.DISABLED, Cause.SENT_ELSEWHERE, now_s)
            self._brake_until_s, self._goal_check_s = -math.inf, now_s + GOAL_CHECK_S
        elif self.phase is Phase.INTERRUPTED:
            if now_s - self._since_s > self._rules.resume_timeout_s:
                self._enter(Phase.DISABLED, self.reason, now_s)
            elif not fault and self._mode_is_certain(now_s):
                self._enter(Phase.FLYING, Cause.CONFIRMED, now_s)
        elif self.phase is Phase.FLYING:
            if fault:
                self._enter(Phase.INTERRUPTED, fault, now_s)
            elif self.landing.is_due(now_s):
                self.landing.begin()
                self._enter(Phase.LANDING, Cause.LAND_ORDERED, now_s)
                self._request = _ModeRequest(self._firmware.land_mode, vehicle.mode, now_s)
            elif 0 < self._rules.hover_timeout_s < now_s - max(self._active_at_s, self._since_s):
                self.disable(now_s, change_mode=True, reason=Cause.LONG_HOVER)
            elif vehicle.mode_at_s > self._believe_from_s:
                self.reason = Cause.CONFIRMED

    def _watch_landing(self, now_s: float) -> None:
        """Only while it is still ours may it be stopped: not a pilot's, nor a failsafe's."""
        landing, stopping = self.landing, self.phase is Phase.HANDING_OVER
        if landing.stage is LandingStage.DOWN:
            self._enter(Phase.DISABLED, Cause.LANDED, now_s)
        elif landing.stage is LandingStage.NONE:
            changed = self.reason if stopping else Cause.MODE_CHANGED
            self._enter(Phase.DISABLED, landing.loss(now_s) or changed, now_s)
        elif not stopping:
            if objection := landing.objection(now_s):
                self.disable(now_s, change_mode=True, reason=objection)
            elif self._vehicle.mode == self._firmware.land_mode:
                self._request = None

    def _wait(self, now_s: float) -> None:
        vehicle, request, external = self._vehicle, self._request, self._firmware.external_mode
        if obstacle := self.obstacle(now_s):
            self._enter(Phase.DISABLED, obstacle, now_s)
        elif vehicle.mode == external:
            if vehicle.mode_at_s > self._believe_from_s:
                self._enter(Phase.FLYING, Cause.CONFIRMED, now_s)
                self._ours_from_s = now_s + TAKE_OVER_S
        elif request and request.from_mode == external:  # it had left, and we had not heard
            request.from_mode = vehicle.mode
        elif request and vehicle.mode != request.from_mode:
            self._enter(Phase.DISABLED, Cause.MODE_CHANGED, now_s)

    def _check_goal(self, now_s: float) -> None:
        """If our last setpoint cancelled the ground station's goal, the vehicle still flies it."""
        if now_s >= self._goal_check_s:
            self._goal_check_s = math.inf
            if now_s - self._vehicle.goal_at_s > GOAL_CHECK_S / 2:
                self._brake_until_s = now_s + BRAKE_S

    def _mode_is_certain(self, now_s: float) -> bool:
        """After a long gap a failsafe may be acting unreported, and a new stream could undo it."""
        loss_s = self._since_s + PX4_LOSS_S
        return now_s < loss_s or self._vehicle.mode_at_s > loss_s + 2 * BRAKE_S

    def _ask_for_mode(self, now_s: float) -> None:
        request = self._request
        if request is None or now_s < request.due_s:
            return
        if request.tries == MODE_TRIES:
            self._enter(Phase.DISABLED, Cause.MODE_REFUSED, now_s)
        elif request.tries and self._vehicle.mode_at_s < request.due_s - MODE_WAIT_S:
            # Nothing was heard since the last try, and the pilot may have taken over meanwhile.
            self._enter(Phase.DISABLED, Cause.NO_LINK, now_s)
        else:
            request.tries, request.due_s = request.tries + 1, now_s + MODE_WAIT_S
            if self.phase is Phase.HANDING_OVER:
                self._believe_from_s = now_s + MODE_CHANGE_S
            self._autopilot.request_mode(request.mode)

    def _enter(self, phase: Phase, reason: Cause, now_s: float) -> None:
        if self._vehicle.mode != self._firmware.external_mode:
            self._brake_until_s = -math.inf
        elif self.phase is Phase.FLYING:
            self._brake_until_s = now_s + BRAKE_S
        if self.phase is Phase.FLYING or phase is Phase.FLYING:
            stopped = phase in (Phase.INTERRUPTED, Phase.DISABLED) and not self._vehicle.failsafe
            self._caused_failsafe = stopped and self._firmware is PX4
        self.phase, self.reason, self._since_s = phase, reason, now_s
        self._request, self._sent_at_s, self._goal_check_s = None, -math.inf, math.inf

    def _send(self, command: Command, now_s: float) -> None:
        steered = command != HOVER and now_s - self._heading_at_s <= HEADING_TIMEOUT_S
        ahead = self._heading + command.yaw_rate * self._rules.heading_lead_s
        self._autopilot.send_setpoint(command, math.remainder(ahead, math.tau) if steered else None)
        self._sent_at_s, self._command_sent = now_s, True
        if self._vehicle.mode == self._firmware.external_mode:
            self.on_passed(command)
