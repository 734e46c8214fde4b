"""The limits for a vehicle that proves slower than the safety filter was told."""

from dataclasses import replace

from narcp_ros.control.suitability import named_vehicle
from narcp_ros.core.vehicle import Vehicle
from narcp_ros.estimation.vehicle_learner import VehicleLearner
from narcp_ros.safety.limits import Limits
from narcp_ros.safety.slowness import SLOWER

LATE_S = 0.2  # more than a busy computer and the estimate's error add


def no_quicker_than(limits: Limits, vehicle: Vehicle) -> Limits:
    """The slower of the two in each respect, so that the filter can only brake earlier."""
    lag_s = limits.vehicle_vertical_lag or limits.vehicle_lag
    braking_mps2 = limits.vehicle_vertical_braking or limits.vehicle_braking
    other = Limits.for_vehicle(vehicle)
    return replace(
        limits,
        vehicle_lag=max(limits.vehicle_lag, other.vehicle_lag),
        vehicle_delay=max(limits.vehicle_delay, other.vehicle_delay),
        vehicle_braking=min(limits.vehicle_braking, other.vehicle_braking),
        vehicle_vertical_lag=max(lag_s, other.vehicle_vertical_lag or other.vehicle_lag),
        vehicle_vertical_braking=min(
            braking_mps2, other.vehicle_vertical_braking or other.vehicle_braking
        ),
        vehicle_jerk=min(filter(None, (limits.vehicle_jerk, other.vehicle_jerk)), default=0.0),
    )


class SlowVehicle:
    """An estimate of low braking is no evidence, since a gentle flight gives one too.

    Attributes:
        warnings: The first evidence. It stays, though the filter's new limits silence its own.
    """

    def __init__(self, learner: VehicleLearner) -> None:
        self._learner = learner
        self.warnings: list[str] = []
        self._last: tuple[Limits, bytes, Limits] | None = None

    def watch(self, told: Limits, filter_warnings: list[str]) -> None:
        """The filter sees a weak vehicle, but hardly one that is only late."""
        self.warnings = self.warnings or filter_warnings
        if self.warnings or not self._learner.windows:
            return
        found = self._learner.so_far
        late_s = found.velocity_lag_s[0] + found.delay_s[0] - told.vehicle_lag - told.vehicle_delay
        if late_s > LATE_S and len(found.delay_s) == 1 and not named_vehicle(told):
            self.warnings = [SLOWER.format(part="level")]

    def limits(self, told: Limits) -> Limits:
        """The same object while nothing changes."""
        if not self.warnings:
            return told
        fingerprint = self._learner.fingerprint
        if not self._last or self._last[0] is not told or self._last[1] != fingerprint:
            vehicle = Vehicle(*self._learner.so_far.to_array()[0].tolist())
            self._last = told, fingerprint, no_quicker_than(told, vehicle)
        return self._last[2]
