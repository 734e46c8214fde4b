"""Who flies the drone, and whether it is in the air at all."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from narcp_ros.core.obstacles import Obstacles
from narcp_ros.core.state import States
from narcp_ros.guidance.itinerary import InCharge

GROUND_M, AIRBORNE_M = 0.3, 0.6  # above the measured ground, or the frame's zero
RESTING_MPS = 0.2
HOVERING_MPS, LET_GO_S = 0.4, 2.0
SUNK_M = 0.2  # the safety filter would not have let the drone so far under the floor
OURS = ("flying", "interrupted")  # phases of a bridge; in the second, nobody has taken over


@dataclass(frozen=True)
class BridgeReport:
    """What a bridge to an autopilot says."""

    in_charge: InCharge = InCharge.US
    on_ground: bool | None = None
    interrupted: bool = False  # our commands do not reach the vehicle just now
    battery_percent: int | None = None

    @staticmethod
    def of(values: Mapping[str, str]) -> "BridgeReport":
        """From those of bridge/status."""
        landings = {"autopilot": InCharge.AUTOPILOT_LANDING, "down": InCharge.LANDED}
        phase = values.get("phase")
        usual = InCharge.US if phase in OURS else InCharge.OTHER_PILOT
        in_charge = usual if phase == "flying" else landings.get(values.get("landing", ""), usual)
        on_ground = {"true": True, "false": False}.get(values.get("on_ground", ""))
        battery = re.fullmatch(r"\d{1,3}", values.get("battery_percent", ""))
        percent = int(battery[0]) if battery else None
        return BridgeReport(in_charge, on_ground, phase == "interrupted", percent)


class GroundWatch:
    """Unless an autopilot tells, a drone at rest at the ground's height is taken to stand there."""

    def __init__(self) -> None:
        self.on_ground = self._has_flown = False
        self._settling_s = 0.0

    @property
    def taking_off(self) -> bool:
        """Whoever took it off flies it until they let it hover."""
        return self._settling_s > 0

    def update(
        self, own: States, floor_m: float, dt_s: float, obstacles: Obstacles | None = None
    ) -> None:
        z, speed_mps = float(own.position[:, 2].max()), float(abs(own.velocity).max())
        z -= obstacles.ground_below_m if obstacles else 0.0
        if z > AIRBORNE_M or floor_m < -AIRBORNE_M:  # such a floor puts the zero in the air
            self.on_ground, self._has_flown = False, True
        elif z < GROUND_M and speed_mps < RESTING_MPS:
            self.on_ground |= not self._has_flown or z < floor_m - SUNK_M
        if self.on_ground or (self.taking_off and speed_mps > HOVERING_MPS):
            self._settling_s = LET_GO_S
        else:
            self._settling_s = max(self._settling_s - dt_s, 0.0)
