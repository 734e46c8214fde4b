"""When to ask ArduPilot for its goal, which is how a ground station's "fly to here" is seen.

Our next setpoint cancels such a goal, so it must be reported often. That costs nothing while we
steer, since there is no goal to report, but it would fill the link in a mission or a return.
"""

import math

from narcp_ros.bridges.engagement import Engagement, Phase
from narcp_ros.bridges.vehicle_report import VehicleReport

GOAL_MESSAGE = 87  # POSITION_TARGET_GLOBAL_INT
RATE_FACTOR = 4  # times telemetry_hz
DEFAULT_RATE = 0.0  # asks for the vehicle's own
REPEAT_S = 1.0  # a request may be lost
UNDO_TRIES = 3


class GoalWatch:
    def __init__(self, engagement: Engagement, vehicle: VehicleReport, telemetry_hz: float) -> None:
        self._engagement, self._vehicle = engagement, vehicle
        self._rate_hz = RATE_FACTOR * telemetry_hz
        self._asked_at_s = -math.inf
        self._undo_tries = 0

    def rate_to_ask(self, now_s: float) -> float | None:
        """The rate to ask for `GOAL_MESSAGE` now, if any."""
        firmware = self._vehicle.firmware
        steering = self._engagement.phase in (Phase.FLYING, Phase.INTERRUPTED)
        due = now_s - self._asked_at_s >= REPEAT_S
        if steering and firmware and firmware.takes_goals:
            if due or self._undo_tries < UNDO_TRIES:
                self._asked_at_s, self._undo_tries = now_s, UNDO_TRIES
                return self._rate_hz
            return None
        due = due or self._undo_tries == UNDO_TRIES
        if due and self._undo_tries and not self._engagement.is_checking_goal:
            self._asked_at_s, self._undo_tries = now_s, self._undo_tries - 1
            return DEFAULT_RATE
        return None
