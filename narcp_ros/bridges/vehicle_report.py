"""The newest word from the pursuer, and what in it keeps a bridge from flying."""

import math
from collections import deque
from dataclasses import dataclass, field
from enum import Enum
from itertools import pairwise
from statistics import median

from narcp_ros.bridges.firmware import Firmware

MODE_REPORT_TIMEOUT_S = 3.0  # three heartbeats
BATTERY_TIMEOUT_S = 10.0


class Cause(Enum):
    """Why the bridge is in its phase. The name is published for programs, the text for people."""

    NOT_ENABLED = "Not enabled yet; call bridge/engage or bridge/enable."
    REQUESTED = "As requested."
    CONFIRMED = "The autopilot has confirmed the mode."
    NO_LINK = "The autopilot is silent; check the connection and the system id."
    NO_UPLINK = "The autopilot talks but does not hear the bridge; check the wire or radio to it."
    UNSUPPORTED = "The vehicle is not known to be a PX4 or ArduPilot multicopter."
    NO_STATE = "The pursuer's position is missing or stale; check its fix, its home and the link."
    BAD_ESTIMATE = "The pursuer's estimator does not trust its position; check its GPS."
    FAILSAFE = "The autopilot is flying a failsafe; let it finish, or have the pilot take over."
    NO_COMMANDS = "No valid command arrives on uav/cmd_vel; check the policy node."
    DISARMED = "The vehicle is disarmed; arm it and take off yourself."
    ON_GROUND = "The vehicle is on the ground; take off yourself first."
    TOO_LOW = "The vehicle is below engage_height; take off yourself first."
    CHECK_FAILED = "A check before flight fails; run `narcp doctor`."
    MODE_CHANGED = "The pilot or a failsafe changed the mode; the bridge has let go."
    SENT_ELSEWHERE = (
        "A ground station sent the vehicle to a place, so the bridge has let go; "
        "if the vehicle hovers, send it again."
    )
    MODE_REFUSED = "The autopilot did not take the mode; see its messages in the ground station."
    LONG_HOVER = "The policy only hovered for hover_timeout, so the autopilot holds position."
    LANDING = "The autopilot is landing; let it finish, or stop it first."
    LAND_ORDERED = "The autopilot flies the ordered landing; a stop ends it."
    LANDED = "The ordered landing has touched down."
    LANDING_STOPPED = "The landing's order has ended, so the autopilot holds; engage to go on."
    LANDING_BLOCKED = (
        "A target came too near the landing, so the autopilot holds; engage, and order it again."
    )
    LANDING_UNWATCHED = "The policy node no longer watches the landing, so the autopilot holds."
    SHUTDOWN = "The bridge is shutting down."


@dataclass
class VehicleReport:
    """A protocol writes it through `Bridge`, and `Engagement` reads it."""

    firmware: Firmware | None = None
    mode: str = ""
    armed: bool = False
    failsafe: bool = False
    mode_at_s: float = -math.inf
    landed: bool | None = None
    landed_at_s: float = -math.inf
    battery_share: float = math.nan  # of a full charge
    battery_at_s: float = -math.inf
    height_m: float = math.nan  # in the shared frame
    state_at_s: float = -math.inf
    trusts_position: bool = True  # until its estimator says otherwise
    has_global_position: bool = True
    goal_at_s: float = -math.inf  # when it last said that it flies to a place, which we never ask
    answers_s: deque[float] = field(default_factory=lambda: deque(maxlen=8))  # to TIMESYNC

    def is_heard(self, now_s: float) -> bool:
        return now_s - self.mode_at_s <= MODE_REPORT_TIMEOUT_S

    def on_ground(self, now_s: float) -> bool | None:
        """None if unknown. Old word of the ground still counts, but not old word of the air."""
        if self.landed or (self.mode and not self.armed):
            return True
        return self.landed if now_s - self.landed_at_s <= MODE_REPORT_TIMEOUT_S else None

    def battery_percent(self, now_s: float) -> int | None:
        """An autopilot that does not know its charge gives a share under 0, or NaN."""
        known = 0 <= self.battery_share <= 1 and now_s - self.battery_at_s <= BATTERY_TIMEOUT_S
        return round(100 * self.battery_share) if known else None

    def answers(self, now_s: float) -> bool:
        """Whether it answers TIMESYNC, without which a cut uplink goes unseen."""
        return len(self.answers_s) >= 2 and now_s - self.answers_s[-1] <= MODE_REPORT_TIMEOUT_S

    def fault(self, now_s: float, link_timeout_s: float) -> Cause | None:
        if not self.is_heard(now_s):
            return Cause.NO_LINK
        if self.firmware is None:
            return Cause.UNSUPPORTED
        if not self.trusts_position:
            return Cause.BAD_ESTIMATE
        if now_s - self.state_at_s > link_timeout_s:
            return Cause.NO_STATE
        if self._is_deaf(now_s, link_timeout_s):
            return Cause.NO_UPLINK
        if not self.armed:
            return Cause.DISARMED
        if self.landed:
            return Cause.ON_GROUND
        # PX4 calls it a failsafe when our own stream has stopped, and that must not lock us out.
        if self.failsafe and self.mode not in self.firmware.resting_modes:
            return Cause.FAILSAFE
        return None

    def _is_deaf(self, now_s: float, link_timeout_s: float) -> bool:
        """Whether its answers have stopped. MAVROS asks at a rate of its own, or not at all."""
        if len(self.answers_s) < 2:
            return False
        usual_s = median(later - earlier for earlier, later in pairwise(self.answers_s))
        return now_s - self.answers_s[-1] > link_timeout_s + 2 * usual_s
