"""When each control period begins: by the steady clock, or by simulated time."""

import threading
import time
from collections.abc import Callable

from narcp_ros.core.faults import Fault, Reason
from narcp_ros.estimation.clock import ClockWatch

LOOKS_PER_PERIOD = 10  # at simulated time, which cannot be slept on


class Pacer:
    """Periods on a fixed grid, so that lateness does not add up.

    Unlike a ROS timer it goes on when simulated time stops, so that a hover can be commanded.
    """

    def __init__(
        self,
        period_s: float,
        timeout_s: float,
        ros_time_s: Callable[[], float],
        is_simulated: Callable[[], bool],
    ) -> None:
        self._period_s, self._ros_time_s, self._is_simulated = period_s, ros_time_s, is_simulated
        self._watch = ClockWatch(timeout_s, period_s)
        self._due_s: float | None = None
        self.stopped = threading.Event()
        self.clock_fault: Fault | None = None
        self.missed_periods = 0  # just before this one

    def slide(self, seconds: float) -> None:
        """Move the grid of periods to come. Simulated time has no sensor's delay to follow."""
        if seconds and self._due_s is not None and not self._is_simulated():
            self._due_s += seconds

    def wait(self) -> bool:
        """Sleep until the next period. False once `stopped` is set."""
        paused = self.clock_fault and self.clock_fault.reason is Reason.CLOCK_PAUSED
        sleep_s = self._period_s if paused else 0.0
        while not self.stopped.wait(sleep_s):
            simulated, ros_s, steady_s = self._is_simulated(), self._ros_time_s(), time.monotonic()
            self.clock_fault = self._watch.check(ros_s, steady_s, simulated)
            now_s = ros_s if simulated else steady_s
            if self._due_s is None or self.clock_fault:
                self._due_s = now_s
            if (early_s := self._due_s - now_s) <= 1e-6:
                self.missed_periods = int(max(-early_s, 0.0) / self._period_s)
                self._due_s += (1 + self.missed_periods) * self._period_s
                return True
            sleep_s = self._period_s / LOOKS_PER_PERIOD if simulated else early_s
        return False
