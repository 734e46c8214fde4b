"""What the three bridges share: the frame, the engagement and the report on both."""

import math
from collections import Counter
from collections.abc import Callable
from typing import Literal

from narcp_ros.bridges.engagement import Commandable, Engagement, Phase, Rules
from narcp_ros.bridges.firmware import Firmware
from narcp_ros.bridges.health import Estimate
from narcp_ros.bridges.telemetry import ReportedRange, ReportedState, SharedFrame
from narcp_ros.bridges.vehicle_report import VehicleReport
from narcp_ros.core.state import State, Vector

Role = Literal["uav", "target"]
ROLES: tuple[Role, Role] = ("uav", "target")
Publish = Callable[[Role, State, float], None]


def word_for(flag: bool | None) -> str:
    """As a diagnostic's value."""
    return "unknown" if flag is None else str(flag).lower()


class Bridge:
    """A protocol calls `report_*` with what it hears, and is called back as the `Commandable`.

    Args:
        publish: Takes each valid state in the shared frame, with the time of its measurement.
        geodetic: Whether the protocol reads global positions, or else local ones.
    """

    def __init__(
        self,
        autopilot: Commandable,
        frame: SharedFrame,
        rules: Rules,
        publish: Publish,
        geodetic: bool = True,
    ) -> None:
        self.frame, self._publish, self.geodetic = frame, publish, geodetic
        self.vehicle = VehicleReport(has_global_position=geodetic)
        self.engagement = Engagement(autopilot, self.vehicle, rules)
        self.counts: Counter[str] = Counter(uav_states=0, target_states=0, unusable_states=0)
        self.estimates: dict[Role, Estimate] = {}
        self.parameters: dict[Role, dict[str, float]] = {role: {} for role in ROLES}
        self.positions: dict[Role, Vector] = {}  # the newest that were passed on
        self.tilts_rad: dict[Role, tuple[float, float]] = {}  # likewise
        self.on_range: Callable[[ReportedRange], None] = lambda _: None
        self._newest_s = dict.fromkeys(ROLES, -math.inf)

    def report_mode(
        self,
        firmware: Firmware | None,
        mode: str,
        armed: bool,
        now_s: float,
        failsafe: bool = False,
    ) -> None:
        vehicle = self.vehicle
        vehicle.firmware = firmware or vehicle.firmware
        vehicle.mode, vehicle.armed, vehicle.failsafe = mode, armed, failsafe
        vehicle.mode_at_s = now_s

    def report_estimate(self, role: Role, estimate: Estimate) -> None:
        """It stands until the next. A vehicle that never reports one is believed."""
        self.estimates[role] = estimate
        if role == "uav":
            self.vehicle.trusts_position = estimate.vouches(self.geodetic)
            self.vehicle.has_global_position = estimate.has_global

    def report_landed(self, landed: bool | None, now_s: float) -> None:
        """The pursuer's landed state. None: it says that it cannot tell."""
        self.vehicle.landed, self.vehicle.landed_at_s = landed, now_s

    def report_battery(self, share: float, now_s: float) -> None:
        self.vehicle.battery_share, self.vehicle.battery_at_s = share, now_s

    def report_answer(self, now_s: float) -> None:
        """The pursuer has answered, so it hears us."""
        self.vehicle.answers_s.append(now_s)

    def report_goal(self, now_s: float) -> None:
        """The pursuer says that it flies to a place."""
        self.vehicle.goal_at_s = now_s

    def report_state(self, role: Role, reported: ReportedState | None) -> None:
        """Pass it on, unless it is no newer than the last. None counts an unusable one."""
        state = None if reported is None else self.frame.place(reported)
        if reported is None or state is None or self.estimator(role) == "invalid":
            self.counts["unusable_states"] += 1
            return
        self.counts[f"{role}_states"] += 1
        if reported.time_s > self._newest_s[role]:
            self._newest_s[role], self.positions[role] = reported.time_s, state.position
            self.tilts_rad[role] = reported.tilt_rad
            if role == "uav":
                self.vehicle.height_m, self.vehicle.state_at_s = state.position[2], reported.time_s
            self._publish(role, state, reported.time_s)

    def report_range(self, reported: ReportedRange) -> None:
        """The pursuer's rangefinder, if it has one that points down."""
        self.counts["ranges"] += 1
        self.on_range(reported)

    def estimator(self, role: Role) -> Literal["ok", "invalid", "unknown"]:
        if (estimate := self.estimates.get(role)) is None:
            return "unknown"
        return "ok" if estimate.vouches(self.geodetic) else "invalid"

    def step(self, now_s: float) -> None:
        self.engagement.step(now_s)
        enabled = self.engagement.phase is not Phase.DISABLED
        self.frame.locked = self.vehicle.armed and (self.frame.locked or enabled)

    def status(self, now_s: float) -> dict[str, str]:
        engagement, vehicle = self.engagement, self.vehicle
        obstacle = engagement.obstacle(now_s)
        battery = vehicle.battery_percent(now_s)
        values = {
            "phase": engagement.phase.value,
            "reason": engagement.reason.name.lower(),
            "obstacle": obstacle.name.lower() if obstacle else "none",
            "firmware": vehicle.firmware.name if vehicle.firmware else "unknown",
            "mode": vehicle.mode,
            "armed": word_for(vehicle.armed),
            "on_ground": word_for(vehicle.on_ground(now_s)),
            "landing": engagement.landing.stage.value,
            "height_m": f"{vehicle.height_m:.1f}",
            "battery_percent": "unknown" if battery is None else battery,
            "origin": ", ".join(f"{x:.10g}" for x in self.frame.origin or ()) or "none",
            **{f"{role}_estimator": self.estimator(role) for role in ROLES},
            "bad_commands": engagement.bad_commands,
            **self.counts,
        }
        return {key: str(value) for key, value in values.items()}
