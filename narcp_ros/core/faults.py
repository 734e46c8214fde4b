"""Modes and reasons, numbered as in msg/Status.msg but usable without it."""

from dataclasses import dataclass
from enum import IntEnum


class Mode(IntEnum):
    HOVER = 0
    POLICY = 1
    FALLBACK = 2
    DISABLED = 3
    STOPPED = 4


class Reason(IntEnum):
    NONE = 0
    DISABLED = 1
    SHUTDOWN = 2
    STATE_MISSING = 10
    STATE_STALE = 11
    STATE_NOT_FINITE = 12
    BAD_QUATERNION = 13
    FRAME_MISMATCH = 14
    STATE_FROM_FUTURE = 15
    NO_FIX = 16
    STATE_LEAP = 17
    TWO_PUBLISHERS = 18
    CLOCK_PAUSED = 20
    CLOCK_JUMP = 21
    TARGET_TOO_LOW = 25
    TARGET_TOO_FAR = 26
    ON_GROUND = 27
    SENSOR_SILENT = 28
    SENSOR_INVALID = 29
    MODEL_OVERRUN = 30
    MODEL_FAILED = 31
    CAMERA_FAULT = 32
    COMMAND_NOT_FINITE = 40
    OBSTACLE = 49  # overrides stand in the order of their gravity
    SEPARATION = 41
    FLOOR = 42
    CEILING = 43
    FENCE = 44
    KEEP_OUT = 50
    UNSEEN = 51
    OVERHEAD = 45
    SPEED = 46
    YAW_RATE = 47
    ACCELERATION = 48


@dataclass(frozen=True)
class Fault:
    """Why the policy cannot fly now. `detail` names the cause and the fix."""

    reason: Reason
    detail: str
