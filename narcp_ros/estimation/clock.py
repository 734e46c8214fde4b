"""Tells when ROS time cannot be trusted, by watching it against a steady clock."""

from narcp_ros.core.faults import Fault, Reason

MAX_SLIP_S = 0.25  # of the system's clock against the steady one, between two readings


class ClockWatch:
    """Simulated time may run at any speed, but may not stand for `timeout_s`, rewind or leap."""

    def __init__(self, timeout_s: float, period_s: float) -> None:
        self._timeout_s, self._period_s = timeout_s, period_s
        self._last: tuple[float, float] | None = None
        self._moved_steady_s = 0.0

    def check(self, ros_s: float, steady_s: float, simulated: bool) -> Fault | None:
        """Take a reading of both clocks. A jump is reported once, a pause as long as it lasts."""
        last, self._last = self._last, (ros_s, steady_s)
        if last is None or ros_s != last[0]:
            self._moved_steady_s = steady_s
        if simulated and ros_s == 0:
            return Fault(
                Reason.CLOCK_PAUSED,
                "Simulated time is zero; publish /clock, or unset use_sim_time.",
            )
        if last is None:
            return None
        step_s, steady_step_s = ros_s - last[0], steady_s - last[1]
        if simulated:
            jumped = not 0 <= step_s <= steady_step_s + self._timeout_s + self._period_s
        else:
            jumped = abs(step_s - steady_step_s) > MAX_SLIP_S
        if jumped:
            return Fault(
                Reason.CLOCK_JUMP, f"The clock jumped by {step_s:+.2f} s; waiting for new states."
            )
        if steady_s - self._moved_steady_s > self._timeout_s:
            return Fault(Reason.CLOCK_PAUSED, "Simulated time stands still; resume the simulator.")
        return None
