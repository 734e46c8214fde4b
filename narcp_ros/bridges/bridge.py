"""What the three bridges share: the frame, the engagement and the report on both."""

from collections import Counter
from collections.abc import Callable
from typing import Literal

from narcp_ros.bridges.engagement import Autopilot, Engagement, Phase, Rules, VehicleReport
from narcp_ros.bridges.firmware import Firmware
from narcp_ros.bridges.telemetry import Sample, SharedFrame
from narcp_ros.core.state import State

Role = Literal["uav", "target"]
ROLES: tuple[Role, Role] = ("uav", "target")
Publish = Callable[[Role, State, float], None]


class Bridge:
    """A protocol calls `report_*` with what it hears, and is called back as the `Autopilot`.

    Args:
        publish: Takes each valid state in the shared frame, with the time of its measurement.
    """

    def __init__(
        self,
        autopilot: Autopilot,
        frame: SharedFrame,
        rules: Rules,
        publish: Publish,
    ) -> None:
        self.frame, self._publish = frame, publish
        self.vehicle = VehicleReport()
        self.engagement = Engagement(autopilot, self.vehicle, rules)
        self.counts: Counter[str] = Counter(uav_states=0, target_states=0, unusable_states=0)

    def report_mode(self, firmware: Firmware | None, mode: str, armed: bool, now_s: float) -> None:
        vehicle = self.vehicle
        vehicle.firmware = firmware or vehicle.firmware
        vehicle.mode, vehicle.armed, vehicle.mode_at_s = mode, armed, now_s

    def report_sample(self, role: Role, sample: Sample | None) -> None:
        """Pass on a sample. None counts a message that gave none."""
        state = None if sample is None else self.frame.place(sample)
        if sample is None or state is None:
            self.counts["unusable_states"] += 1
            return
        self.counts[f"{role}_states"] += 1
        if role == "uav" and sample.time_s >= self.vehicle.state_at_s:
            self.vehicle.height_m, self.vehicle.state_at_s = state.position[2], sample.time_s
        self._publish(role, state, sample.time_s)

    def step(self, now_s: float) -> None:
        self.engagement.step(now_s)
        enabled = self.engagement.phase is not Phase.DISABLED
        self.frame.locked = self.vehicle.armed and (self.frame.locked or enabled)

    def status(self, now_s: float) -> dict[str, str]:
        engagement, vehicle = self.engagement, self.vehicle
        obstacle = engagement.obstacle(now_s)
        values = {
            "phase": engagement.phase.value,
            "reason": engagement.reason.name.lower(),
            "obstacle": obstacle.name.lower() if obstacle else "none",
            "firmware": vehicle.firmware.name if vehicle.firmware else "unknown",
            "mode": vehicle.mode,
            "armed": str(vehicle.armed).lower(),
            "height_m": f"{vehicle.height_m:.1f}",
            "origin": ", ".join(f"{x:.10g}" for x in self.frame.origin or ()) or "none",
            "bad_commands": engagement.bad_commands,
            **self.counts,
        }
        return {key: str(value) for key, value in values.items()}
