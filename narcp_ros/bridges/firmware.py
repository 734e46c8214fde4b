"""The flight modes of PX4 and ArduPilot Copter, and the MAVLink numbers that all bridges use.

Modes' names are the ones that MAVROS prints, so all three bridges report a mode alike.
"""

from collections.abc import Mapping
from dataclasses import dataclass

from narcp_ros.bridges.health import EKF_STATUS_REPORT, ESTIMATOR_STATUS

CUSTOM_MODE_ENABLED = 1  # MAV_MODE_FLAG: the mode's number is the firmware's own
DO_SET_MODE = 176  # MAV_CMD, and the same number in PX4's VehicleCommand
FAILSAFE_STATES = (5, 6, 8)  # MAV_STATE: critical, emergency, flight termination
AUTOPILOT_COMPONENT = 1
COMPANION_COMPONENT = 191  # MAV_COMP_ID_ONBOARD_COMPUTER
# A setpoint's mask says what to ignore: position (7), acceleration (448), and one of yaw (1024)
# and yaw rate (2048).
VELOCITY_AND_YAW_RATE = 1479
VELOCITY_AND_YAW = 2503


@dataclass(frozen=True, eq=False)
class Firmware:
    name: str
    autopilot_id: int  # MAV_AUTOPILOT, in the heartbeat
    modes: Mapping[str, int]  # the heartbeat's custom_mode
    external_mode: str  # flies our setpoints
    hold_mode: str  # holds position wherever the sticks are
    local_hold_mode: str  # for a vehicle that has no global position
    land_mode: str  # comes down where it is, and finds the ground
    resting_modes: tuple[str, ...]  # in which no failsafe is taking the vehicle anywhere
    lead_in_s: float  # how long setpoints must flow before the external mode is accepted
    takes_goals: bool  # whether a ground station can send it to a place within the external mode
    estimator_message: int
    parameters: tuple[str, ...]  # those that `narcp doctor` judges

    def mode_name(self, custom_mode: int) -> str:
        names = (name for name, number in self.modes.items() if number == custom_mode)
        return next(names, f"CMODE({custom_mode})")

    def mode_parameters(self, mode: str) -> tuple[int, int, int]:
        """The first three parameters of DO_SET_MODE."""
        number = self.modes[mode]
        if self is PX4:
            return CUSTOM_MODE_ENABLED, number >> 16 & 0xFF, number >> 24
        return CUSTOM_MODE_ENABLED, number, 0


def _px4(main: int, sub: int = 0) -> int:
    return main << 16 | sub << 24


PX4 = Firmware(
    name="px4",
    autopilot_id=12,
    modes={
        "MANUAL": _px4(1),
        "ALTCTL": _px4(2),
        "POSCTL": _px4(3),
        "AUTO.TAKEOFF": _px4(4, 2),
        "AUTO.LOITER": _px4(4, 3),
        "AUTO.MISSION": _px4(4, 4),
        "AUTO.RTL": _px4(4, 5),
        "AUTO.LAND": _px4(4, 6),
        "ACRO": _px4(5),
        "OFFBOARD": _px4(6),
        "STABILIZED": _px4(7),
    },
    external_mode="OFFBOARD",
    hold_mode="AUTO.LOITER",
    local_hold_mode="POSCTL",  # Hold needs a global position
    land_mode="AUTO.LAND",
    resting_modes=("OFFBOARD", "AUTO.LOITER", "POSCTL"),
    lead_in_s=1.1,
    takes_goals=False,
    estimator_message=ESTIMATOR_STATUS,
    parameters=(
        *("COM_RC_OVERRIDE", "MAN_OVERRIDE_SPD", "COM_RC_IN_MODE"),
        *("COM_OF_LOSS_T", "COM_OBL_RC_ACT", "GF_MAX_HOR_DIST", "GF_ACTION"),
        *("MAV_0_RATE", "MAV_1_RATE", "MAV_2_RATE"),
    ),
)
ARDUPILOT = Firmware(
    name="ardupilot",
    autopilot_id=3,
    modes={
        "STABILIZE": 0,
        "ACRO": 1,
        "ALT_HOLD": 2,
        "AUTO": 3,
        "GUIDED": 4,
        "LOITER": 5,
        "RTL": 6,
        "LAND": 9,
        "POSHOLD": 16,
        "BRAKE": 17,
    },
    external_mode="GUIDED",
    hold_mode="BRAKE",  # LOITER obeys the throttle stick, and descends if that was left low
    local_hold_mode="BRAKE",
    land_mode="LAND",
    resting_modes=("GUIDED", "BRAKE", "LOITER", "POSHOLD"),
    lead_in_s=0.0,
    takes_goals=True,
    estimator_message=EKF_STATUS_REPORT,
    parameters=("GUID_TIMEOUT", "FENCE_ENABLE", "FENCE_TYPE", "FENCE_ACTION"),
)
FIRMWARES = {firmware.name: firmware for firmware in (PX4, ARDUPILOT)}


def firmware_with_mode(mode: str) -> Firmware | None:
    """The firmware that a mode's name gives away, if only one has it."""
    owners = [firmware for firmware in FIRMWARES.values() if mode in firmware.modes]
    return owners[0] if len(owners) == 1 else None
