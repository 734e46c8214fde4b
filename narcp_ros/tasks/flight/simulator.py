"""What every simulator provides."""

from typing import Protocol

from narcp_ros.core.state import Commands, Floats, States
from narcp_ros.tasks.flight.scenarios import Episodes


class Simulator(Protocol):
    """N independent pairs of drones. Both methods return (pursuers, targets) in world ENU."""

    def reset(self, episodes: Episodes) -> tuple[States, States]:
        """Place the drones at `episodes.own` and `episodes.target`. N may change between calls."""

    def step(
        self, commands: Commands, target: States, wind_mps: Floats, dt_s: float
    ) -> tuple[States, States]:
        """Hold the pursuers' commands for `dt_s`.

        `target` is where the scenario wants the targets after the step. A simulator may put
        them there or fly them there.
        """

    def close(self) -> None:
        """Release processes and devices. Safe to call twice."""
