"""All that makes one simulated flight, whether a file or a scenario of the benchmark gave it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from narcp_ros.core.vehicle import NOMINAL, TopSpeeds, Vehicle
from narcp_ros.safety.limits import Limits
from narcp_ros.scenes.cues import UNTIMED_GAP_S, Cue
from narcp_ros.sim.builtin import BuiltinSimulator
from narcp_ros.tasks.flight.scenarios import EPISODE_STEPS, STEP_S, Episodes
from narcp_ros.tasks.flight.simulator import Simulator
from narcp_ros.tasks.flight.targets import Target
from narcp_ros.tasks.flight.world import World

MAX_SECONDS = 3600.0  # a whole flight is scored and plotted in memory


@dataclass(frozen=True)
class ScenePlan:
    """It holds no state, so it can be flown again and again.

    Attributes:
        episodes: The drone's start, the stand-off and the weather.
        limits: Those fields of `Limits` that differ from the vehicle's usual ones.
        seconds: None for an episode of the benchmark, or as long as the orders need.
    """

    name: str
    episodes: Episodes
    targets: Mapping[str, Target]
    orders: tuple[Cue, ...] = ()
    vehicle: Vehicle | None = None
    limits: Mapping[str, float | tuple[float, float]] = field(default_factory=dict)
    seconds: float | None = None

    def all_limits(self) -> Limits:
        return replace(Limits.for_vehicle(self.vehicle or NOMINAL), **self.limits)  # type: ignore[arg-type]

    def duration_s(self, usual_s: float = EPISODE_STEPS * STEP_S) -> float:
        last_s = self.orders[-1].time_s + UNTIMED_GAP_S if self.orders else 0.0
        return self.seconds or round(min(max(usual_s, last_s), MAX_SECONDS), 6)

    def world(self, simulator: Simulator | None = None, noise_seed: int = 0) -> World:
        """A new world, whose drone can fly as fast as the limits allow."""
        episodes = replace(self.episodes, top_speeds=top_speeds(self.all_limits()))
        simulator = simulator or BuiltinSimulator(self.vehicle or NOMINAL)
        return World(simulator, episodes, noise_seed, self.targets)


def top_speeds(limits: Limits) -> TopSpeeds:
    """Never below the benchmark's, so that it is the filter that keeps to a lower limit."""
    usual = TopSpeeds()
    return TopSpeeds(
        max(limits.max_speed, usual.level_mps),
        max(limits.max_climb, usual.vertical_mps),
        max(limits.max_yaw_rate, usual.yaw_radps),
    )
