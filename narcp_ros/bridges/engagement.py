"""When a bridge streams setpoints, asks for a mode, and lets go. The same for every protocol.

Times are seconds on a monotonic clock: an autopilot's time-outs do not follow ROS time.
"""

import math
from dataclasses import dataclass
from enum import Enum
from typing import Protocol

from narcp_ros.bridges.firmware import Firmware
from narcp_ros.core.state import Command
from narcp_ros.support.errors import NarcpError

HOVER = Command()
MAX_SPEED = 50.0  # m/s and rad/s; more is a broken sender, and may not fit a 32-bit float
REPEAT_S = 0.1  # the longest gap in a running stream, give or take a tick
BRAKE_S = 0.12  # zeros before a stream stops: ArduPilot would fly the last velocity for 3 s
MODE_REPORT_TIMEOUT_S = 3.0  # three heartbeats
MODE_WAIT_S = 1.2  # after a request: longer than a heartbeat, so a repeat never acts on old news
MODE_TRIES = 3
PX4_LOSS_S = 1.0  # the default of COM_OF_LOSS_T
HEADING_TIMEOUT_S = 0.4


class Phase(Enum):
    DISABLED = "disabled"  # sends nothing
    WAITING = "waiting"  # streams zeros until the vehicle is in the external mode
    FLYING = "flying"  # streams the commands
    INTERRUPTED = "interrupted"  # a fault has stopped the stream, for now
    HANDING_OVER = "handing_over"  # streams zeros until the vehicle is in its hold mode


class Cause(Enum):
    """Why the bridge is in its phase. The name is published for programs, the text for people."""

    NOT_ENABLED = "Not enabled yet; call bridge/engage or bridge/enable."
    REQUESTED = "As requested."
    CONFIRMED = "The autopilot has confirmed the mode."
    NO_LINK = "The autopilot is silent; check the connection and the system id."
    UNSUPPORTED = "The vehicle is not known to be a PX4 or ArduPilot multicopter."
    NO_STATE = "The pursuer's position is missing or stale; check its fix, its home and the link."
    NO_COMMANDS = "No valid command arrives on uav/cmd_vel; check the policy node."
    DISARMED = "The vehicle is disarmed; arm it and take off yourself."
    TOO_LOW = "The vehicle is below engage_height; take off yourself first."
    MODE_CHANGED = "The pilot or a failsafe changed the mode; the bridge has let go."
    MODE_REFUSED = "The autopilot did not take the mode; see its messages in the ground station."
    LONG_HOVER = "The policy only hovered for hover_timeout, so the autopilot holds position."
    SHUTDOWN = "The bridge is shutting down."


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


@dataclass
class VehicleReport:
    """The newest word from the pursuer. A protocol writes it, and `Engagement` reads it."""

    firmware: Firmware | None = None
    mode: str = ""
    armed: bool = False
    mode_at_s: float = -math.inf
    height_m: float = math.nan  # in the shared frame
    state_at_s: float = -math.inf


class Autopilot(Protocol):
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

    def __init__(self, autopilot: Autopilot, vehicle: VehicleReport, rules: Rules) -> None:
        self._autopilot, self._vehicle, self._rules = autopilot, vehicle, rules
        self.phase, self.reason = Phase.DISABLED, Cause.NOT_ENABLED
        self.bad_commands = 0
        self._command, self._command_at_s, self._command_sent = HOVER, -math.inf, True
        self._active_at_s = self._since_s = self._sent_at_s = self._brake_until_s = -math.inf
        self._heading, self._heading_at_s = 0.0, -math.inf
        self._request: _ModeRequest | None = None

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
        if self.phase is Phase.FLYING:
            return
        if obstacle := self.obstacle(now_s):
            raise NarcpError(obstacle.value)
        if self.phase is not Phase.WAITING:
            self._enter(Phase.WAITING, Cause.REQUESTED, now_s)
        if change_mode and self._request is None:
            due_s = self._since_s + self._firmware.lead_in_s
            self._request = _ModeRequest(self._firmware.external_mode, self._vehicle.mode, due_s)

    def disable(self, now_s: float, change_mode: bool, reason: Cause = Cause.REQUESTED) -> None:
        """Stop, and ask for the hold mode or leave the vehicle to its failsafe."""
        if self.phase is Phase.DISABLED or (change_mode and self.phase is Phase.HANDING_OVER):
            return
        # A vehicle that is in any other mode belongs to the pilot.
        if change_mode and self._vehicle.mode == self._firmware.external_mode:
            self._enter(Phase.HANDING_OVER, reason, now_s)
            self._request = _ModeRequest(self._firmware.hold_mode, self._vehicle.mode, now_s)
        else:
            self._enter(Phase.DISABLED, reason, now_s)

    def obstacle(self, now_s: float) -> Cause | None:
        """What would keep the bridge from being enabled now."""
        high_enough = self._vehicle.height_m >= self._rules.engage_height_m
        return self._fault(now_s) or (None if high_enough else Cause.TOO_LOW)

    def step(self, now_s: float) -> None:
        if self.phase is not Phase.DISABLED:
            self._advance(now_s)
        if self.phase is Phase.FLYING:
            if not self._command_sent or now_s - self._sent_at_s >= REPEAT_S:
                self._send(self._command, now_s)
        elif self.phase in (Phase.WAITING, Phase.HANDING_OVER):
            if now_s - self._sent_at_s >= REPEAT_S:
                self._send(HOVER, now_s)
        elif now_s < self._brake_until_s:
            self._send(HOVER, now_s)
        self._ask_for_mode(now_s)

    @property
    def _firmware(self) -> Firmware:
        assert self._vehicle.firmware is not None, "only an enabled bridge asks"
        return self._vehicle.firmware

    def _fault(self, now_s: float) -> Cause | None:
        vehicle, rules = self._vehicle, self._rules
        if now_s - vehicle.mode_at_s > MODE_REPORT_TIMEOUT_S:
            return Cause.NO_LINK
        if vehicle.firmware is None:
            return Cause.UNSUPPORTED
        if now_s - vehicle.state_at_s > rules.link_timeout_s:
            return Cause.NO_STATE
        if not vehicle.armed:
            return Cause.DISARMED
        if now_s - self._command_at_s > rules.command_timeout_s:
            return Cause.NO_COMMANDS
        return None

    def _advance(self, now_s: float) -> None:
        mode, fault, request = self._vehicle.mode, self._fault(now_s), self._request
        external = mode == self._firmware.external_mode
        if self.phase is Phase.WAITING:
            if obstacle := self.obstacle(now_s):
                self._enter(Phase.DISABLED, obstacle, now_s)
            elif external:
                self._enter(Phase.FLYING, Cause.CONFIRMED, now_s)
            elif request and mode != request.from_mode:
                self._enter(Phase.DISABLED, Cause.MODE_CHANGED, now_s)
        elif not external:
            # After a fault or a hand-over, the change of mode is the effect and not the cause.
            reason = Cause.MODE_CHANGED if self.phase is Phase.FLYING else self.reason
            self._enter(Phase.DISABLED, reason, now_s)
        elif fault is Cause.DISARMED:
            self._enter(Phase.DISABLED, fault, now_s)
        elif self.phase is Phase.INTERRUPTED:
            if now_s - self._since_s > self._rules.resume_timeout_s:
                self._enter(Phase.DISABLED, self.reason, now_s)
            elif not fault and self._mode_is_certain(now_s):
                self._enter(Phase.FLYING, Cause.CONFIRMED, now_s)
        elif self.phase is Phase.FLYING:
            if fault:
                self._enter(Phase.INTERRUPTED, fault, now_s)
            elif 0 < self._rules.hover_timeout_s < now_s - max(self._active_at_s, self._since_s):
                self.disable(now_s, change_mode=True, reason=Cause.LONG_HOVER)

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
            self._autopilot.request_mode(request.mode)

    def _enter(self, phase: Phase, reason: Cause, now_s: float) -> None:
        if self._vehicle.mode != self._firmware.external_mode:
            self._brake_until_s = -math.inf
        elif self.phase is Phase.FLYING:
            self._brake_until_s = now_s + BRAKE_S
        self.phase, self.reason, self._since_s = phase, reason, now_s
        self._request, self._sent_at_s = None, -math.inf

    def _send(self, command: Command, now_s: float) -> None:
        steered = command != HOVER and now_s - self._heading_at_s <= HEADING_TIMEOUT_S
        ahead = self._heading + command.yaw_rate * self._rules.heading_lead_s
        self._autopilot.send_setpoint(command, math.remainder(ahead, math.tau) if steered else None)
        self._sent_at_s, self._command_sent = now_s, True
