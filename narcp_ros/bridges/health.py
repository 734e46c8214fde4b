"""What an autopilot says of its own position estimate.

Both firmwares keep sending positions, freshly stamped, long after they have stopped trusting them.
"""

from dataclasses import dataclass

# Bits that ArduPilot's EKF_STATUS_REPORT and PX4's ESTIMATOR_STATUS share.
LEVEL_VELOCITY, VERTICAL_VELOCITY, LOCAL_POSITION, GLOBAL_POSITION, HEIGHT = 2, 4, 8, 16, 32
EKF_STATUS_REPORT, ESTIMATOR_STATUS = 193, 230  # the messages' ids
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
