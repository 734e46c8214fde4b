"""What a bridge tells people: one line on how it is, and the set-up that `narcp doctor` judges."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from narcp_ros.bridges.bridge import Bridge, Role, word_for
from narcp_ros.bridges.engagement import Phase
from narcp_ros.bridges.vehicle_report import Cause

OK, WARN, ERROR = 0, 1, 2  # a diagnostic's levels
CALM = (
    *(Cause.NOT_ENABLED, Cause.REQUESTED, Cause.CONFIRMED, Cause.SHUTDOWN),
    *(Cause.LAND_ORDERED, Cause.LANDED),
)
HANDED_BACK = (
    *(Cause.MODE_CHANGED, Cause.SENT_ELSEWHERE, Cause.LONG_HOVER, Cause.DISARMED, Cause.ON_GROUND),
    *(Cause.LANDING, Cause.LANDING_STOPPED, Cause.LANDING_BLOCKED, Cause.CHECK_FAILED),
)
TARGET_INVALID = "The target's estimator does not trust its position, so its odometry has stopped."
RATE_WINDOW_S = 2.0


def headline(bridge: Bridge, now_s: float) -> tuple[int, str]:
    """A diagnostic's level and message."""
    phase, reason = bridge.engagement.phase, bridge.engagement.reason
    # Before the first flight, what is missing says more than "not enabled".
    obstacle = bridge.engagement.obstacle(now_s) if reason is Cause.NOT_ENABLED else None
    if obstacle or reason in HANDED_BACK or phase is Phase.WAITING:
        level = WARN
    else:
        level = OK if reason in CALM else ERROR
    message = f"{phase.value}: {(obstacle or reason).value}"
    if bridge.estimator("target") == "invalid":
        return max(level, WARN), f"{message} {TARGET_INVALID}"
    return level, message


def whereabouts(bridge: Bridge) -> str:
    """Where the vehicles were last heard of, for a check on the ground."""
    own, target = bridge.positions.get("uav"), bridge.positions.get("target")
    if own is None:
        return "No position of the pursuer yet."
    if target is None:
        return f"Height {own[2]:.1f} m."
    east, north, up = np.subtract(target, own)
    return (
        f"Height {own[2]:.1f} m; the target is {east:.1f} m east, {north:.1f} north, {up:.1f} up."
    )


class SetUp:
    """The vehicles' parameters, and how fast their states come."""

    def __init__(self, bridge: Bridge, roles: Sequence[Role], telemetry_hz: float) -> None:
        self._bridge, self._roles, self._telemetry_hz = bridge, roles, telemetry_hz
        self._counted: tuple[float, Counter[str]] | None = None
        self._rates: dict[str, str] = {}

    def values(self, now_s: float) -> dict[str, str]:
        bridge = self._bridge
        since_s, before = self._counted = self._counted or (now_s, bridge.counts.copy())
        if now_s - since_s >= RATE_WINDOW_S:
            new, self._counted = bridge.counts - before, (now_s, bridge.counts.copy())
            for role in self._roles:
                self._rates[f"{role}_hz"] = f"{new[f'{role}_states'] / (now_s - since_s):.1f}"
        vehicle = bridge.vehicle
        return {
            "firmware": vehicle.firmware.name if vehicle.firmware else "unknown",
            "positions": "global" if bridge.geodetic else "local",
            "has_global_position": word_for(vehicle.has_global_position),
            "on_ground": word_for(vehicle.on_ground(now_s) if vehicle.landed is not None else None),
            "answers": word_for(vehicle.answers(now_s)),
            "telemetry_hz": f"{self._telemetry_hz:g}",
            **self._rates,
            **{f"{role}_estimator": bridge.estimator(role) for role in self._roles},
            **{
                f"{role}/{name}": f"{value:g}"
                for role in self._roles
                for name, value in bridge.parameters[role].items()
            },
        }
