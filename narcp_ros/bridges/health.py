"""What an autopilot says of its own position estimate, and of being on the ground.

Both firmwares keep sending positions, freshly stamped, long after they have stopped trusting them.
"""

from dataclasses import dataclass

# Bits that ArduPilot's EKF_STATUS_REPORT and PX4's ESTIMATOR_STATUS share.
LEVEL_VELOCITY, VERTICAL_VELOCITY, LOCAL_POSITION, GLOBAL_POSITION, HEIGHT = 2, 4, 8, 16, 32
EKF_STATUS_REPORT, ESTIMATOR_STATUS = 193, 230  # the messages' ids
EXTENDED_SYS_STATE = 245  # the message with the landed state
LANDED_STATE_UNDEFINED, LANDED_STATE_ON_GROUND = 0, 1  # the others are in the air
HEALTH_HZ = 5.0


@dataclass(frozen=True)
class Estimate:
    """Which of its positions, each with the velocity, an estimator vouches for."""

    has_local: bool
    has_global: bool

    @staticmethod
    def from_flags(flags: int) -> "Estimate":
        needed = LEVEL_VELOCITY | VERTICAL_VELOCITY | HEIGHT
        level = flags if flags & needed == needed else 0
        return Estimate(
            bool(level & (LOCAL_POSITION | GLOBAL_POSITION)), bool(level & GLOBAL_POSITION)
        )

    def vouches(self, geodetic: bool) -> bool:
        return self.has_global if geodetic else self.has_local


def is_landed(landed_state: int) -> bool | None:
    """From a MAV_LANDED_STATE, as MAVLink and MAVROS give it. None if the autopilot cannot tell."""
    known = landed_state != LANDED_STATE_UNDEFINED
    return landed_state == LANDED_STATE_ON_GROUND if known else None
