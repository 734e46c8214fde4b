"""All that makes one simulated flight, whether a file or a scenario of the benchmark gave it."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from narcp_ros.core.scene import ONLY_TARGET
from narcp_ros.core.state import State, States, Vector
from narcp_ros.core.vehicle import NOMINAL, TopSpeeds, Vehicle
from narcp_ros.estimation.sources import Sources
from narcp_ros.safety.limits import Limits
from narcp_ros.scenes.cues import UNTIMED_GAP_S, Cue, parse_script
from narcp_ros.sim.builtin import BuiltinSimulator
from narcp_ros.sim.scenery.camera import ColourCamera, is_only_seen
from narcp_ros.sim.scenery.landscape import OPEN_GROUND, Landscape
from narcp_ros.sim.scenery.sensors import RangeSensor
from narcp_ros.tasks.flight.scenarios import EPISODE_STEPS, STEP_S, Episodes, calm_episodes
from narcp_ros.tasks.flight.simulator import Simulator
from narcp_ros.tasks.flight.targets import Target
from narcp_ros.tasks.flight.world import World

MAX_SECONDS = 3600.0  # a whole flight is scored and plotted in memory
SPARE_S = 0.2  # in a time-out, beyond a report's period and delay


@dataclass(frozen=True)
class ScenePlan:
    """It holds no state, so it can be flown again and again.

    Attributes:
        episodes: The drone's start, the stand-off and the weather.
        vehicle: A name or a file, as `--vehicle` takes it. By default the nominal one.
        limits: Those fields of `Limits` that differ from the vehicle's usual ones.
        seconds: None for an episode of the benchmark, or as long as the orders need.
    """

    name: str
    episodes: Episodes
    targets: Mapping[str, Target]
    orders: tuple[Cue, ...] = ()
    vehicle: str = ""
    limits: Mapping[str, Any] = field(default_factory=dict)
    seconds: float | None = None
    landscape: Landscape = OPEN_GROUND
    sensors: tuple[RangeSensor, ...] = ()
    camera: ColourCamera | None = None
    may_refuse: tuple[str, ...] = ()  # the words of orders that are there to be refused

    @staticmethod
    def of(
        position: Vector,
        *,
        yaw: float = 0.0,
        orders: Iterable[str] = (),
        targets: Mapping[str, Target] | None = None,
        **others: Any,
    ) -> "ScenePlan":
        """A scene made in Python. Orders are as in "12: land", and `others` are attributes."""
        episodes = calm_episodes(States.of(State(position, yaw=yaw)))
        return ScenePlan("scene", episodes, targets or {}, parse_script(orders), **others)

    @property
    def reporting(self) -> dict[str, Target]:
        """The targets that tell where they are."""
        return {n: t for n, t in self.targets.items() if not (self.camera and is_only_seen(t))}

    def airframe(self) -> Vehicle | None:
        if not self.vehicle:
            return None
        from narcp_ros.core.vehicle_file import read_vehicle  # `ros2 launch` may lack pydantic

        return read_vehicle(self.vehicle)

    def all_limits(self) -> Limits:
        return replace(Limits.for_vehicle(self.airframe() or NOMINAL), **self.limits)

    def sources(self) -> Sources:
        """The node's settings for these targets, as its user would choose them."""
        sources = Sources(
            targets=() if list(self.reporting) == [ONLY_TARGET] else (*self.reporting,)
        )
        for reports in (target.reports for target in self.reporting.values()):
            name = "fix_timeout" if reports.source == "fix" else "state_timeout"
            silent_s = round(1 / (reports.rate_hz or math.inf) + reports.delay_s + SPARE_S, 3)
            sources = replace(sources, **{name: max(getattr(sources, name), silent_s)})
            if reports.source == "pose":  # which cannot declare its noise
                noise_m = max(sources.target_position_noise, reports.noise_m)
                sources = replace(sources, target_position_noise=noise_m)
        return sources

    def duration_s(self, usual_s: float = EPISODE_STEPS * STEP_S) -> float:
        last_s = self.orders[-1].time_s + UNTIMED_GAP_S if self.orders else 0.0
        return self.seconds or round(min(max(usual_s, last_s), MAX_SECONDS), 6)

    def world(self, simulator: Simulator | None = None, noise_seed: int = 0) -> World:
        """A new world, whose drone can fly as fast as the limits allow."""
        episodes = replace(self.episodes, top_speeds=top_speeds(self.all_limits()))
        simulator = simulator or BuiltinSimulator(self.airframe() or NOMINAL)
        return World(simulator, episodes, noise_seed, self.targets)


def top_speeds(limits: Limits) -> TopSpeeds:
    """Never below the benchmark's, so that it is the filter that keeps to a lower limit."""
    usual = TopSpeeds()
    return TopSpeeds(
        max(limits.max_speed, usual.level_mps),
        max(limits.max_climb, usual.vertical_mps),
        max(limits.max_yaw_rate, usual.yaw_radps),
    )
