"""The fields of one step of an order."""

from dataclasses import dataclass, fields

OVERHEAD_HEIGHT_M = 5.0  # the least, for a distance of 0 with no height


@dataclass(frozen=True)
class StepFields:
    """One that is None was not said. A distance to a target is level, and a height is above it."""

    verb: str
    target: str | None = None
    distance_m: float | None = None
    height_m: float | None = None
    side: str | None = None
    speed_mps: float | None = None
    direction: str | None = None
    beyond_m: float | None = None
    angle_deg: float | None = None
    slope_deg: float | None = None
    altitude_m: float | None = None


FIELDS = tuple(field.name for field in fields(StepFields))[1:]
