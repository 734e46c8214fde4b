"""A landing that the policy node has ordered, and the autopilot flies: when it begins and ends."""

import math
from dataclasses import dataclass
from enum import Enum

from narcp_ros.bridges.vehicle_report import Cause, VehicleReport

ORDER_REPORT_S = 1.0  # the longest that a live policy node keeps silent about its order


class LandingStage(Enum):
    NONE = "none"
    AUTOPILOT = "autopilot"  # a landing that the bridge began is under way
    DOWN = "down"  # and has touched down


@dataclass(frozen=True)
class OrderReport:
    """What the policy node says of its standing order."""

    order_id: int
    over_spot: bool = False  # of a `land`
    done: bool = False
    blocked: bool = False  # by a target within the separation


class Landing:
    def __init__(self, vehicle: VehicleReport, command_timeout_s: float) -> None:
        self._vehicle, self._timeout_s = vehicle, ORDER_REPORT_S + command_timeout_s
        self.stage = LandingStage.NONE
        self._report, self._report_at_s = OrderReport(0), -math.inf
        self._begun_for: int | None = None  # the standing order's id, once it has had its landing
        self._objection: Cause | None = None

    def hear(self, report: OrderReport, now_s: float) -> None:
        self._report, self._report_at_s = report, now_s
        if report.order_id != self._begun_for:
            self._begun_for = None
        if self._begun_for is None or not (report.over_spot or report.done):
            self.object_to(Cause.LANDING_BLOCKED if report.blocked else Cause.LANDING_STOPPED)
        elif report.blocked:
            self.object_to(Cause.LANDING_BLOCKED)

    def object_to(self, cause: Cause) -> None:
        """The first objection to a landing stands, however soon its cause is gone."""
        self._objection = self._objection or cause

    def is_due(self, now_s: float) -> bool:
        report = self._report
        fresh = now_s - self._report_at_s <= self._timeout_s
        return fresh and report.over_spot and not report.blocked and self._begun_for is None

    def begin(self) -> None:
        self.stage, self._objection = LandingStage.AUTOPILOT, None
        self._begun_for = self._report.order_id

    def objection(self, now_s: float) -> Cause | None:
        """Why it must not go on. A silent node would hear no stop, and see no target come."""
        silent = now_s - self._report_at_s > self._timeout_s
        return self._objection or (Cause.LANDING_UNWATCHED if silent else None)

    def follow(self, now_s: float, asking: bool) -> None:
        """Keep the stage true to the vehicle. `asking`: a request for a mode is unanswered."""
        vehicle, on_ground = self._vehicle, self._vehicle.on_ground(now_s)
        if self.stage is LandingStage.DOWN and on_ground is False:
            self.stage = LandingStage.NONE
        elif self.stage is LandingStage.AUTOPILOT:
            firmware = vehicle.firmware
            assert firmware is not None
            unanswered = asking and vehicle.mode == firmware.external_mode
            if on_ground:
                self.stage = LandingStage.DOWN
            elif self.loss(now_s) or not (unanswered or vehicle.mode == firmware.land_mode):
                self.stage = LandingStage.NONE

    def loss(self, now_s: float) -> Cause | None:
        """Why the landing may now be somebody else's, although the mode has not changed."""
        vehicle = self._vehicle
        if not vehicle.is_heard(now_s):
            return Cause.NO_LINK
        if not vehicle.trusts_position:
            return Cause.BAD_ESTIMATE
        landing = vehicle.firmware is not None and vehicle.mode == vehicle.firmware.land_mode
        return Cause.FAILSAFE if vehicle.failsafe and landing else None
