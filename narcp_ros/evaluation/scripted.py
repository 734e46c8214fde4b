"""Flights that check the safety filter: a pilot that wishes what it is told, on any routes."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from narcp_ros.core.scene import Scene, Track
from narcp_ros.core.state import Commands, Floats, States
from narcp_ros.core.vehicle import Vehicle
from narcp_ros.guidance.guidance import Aim, Guidance
from narcp_ros.guidance.hindrance import Holdup
from narcp_ros.orders.order import Order
from narcp_ros.policy.pilot import Choice, Pilot
from narcp_ros.safety.limits import Limits
from narcp_ros.scenes.plan import top_speeds
from narcp_ros.sim.builtin import BuiltinSimulator
from narcp_ros.support.errors import NarcpError
from narcp_ros.tasks.flight.brief import Brief
from narcp_ros.tasks.flight.scenarios import calm_episodes
from narcp_ros.tasks.flight.targets import Target
from narcp_ros.tasks.flight.world import World
from narcp_ros.tasks.observation import Observation

# From the time and the drones' states to those of K targets
Routes = Callable[[float, States], Sequence[States]]


class _Unheeded(Guidance):
    """Guides only a batch's first flight: places that nobody reads are most of a step's work."""

    def reset(self, orders: Iterable[Order | None] = (None,)) -> None:
        super().reset()

    def note_override(self, cause: Holdup, row: int = 0) -> None:
        pass

    def aim(self, scene: Scene, standoff_m: Floats, dt_s: float) -> Aim:
        tracks = {name: Track(track.states.take([0])) for name, track in scene.tracks.items()}
        first = Scene(scene.own.take([0]), tracks, scene.time_s, scene.targets, scene.lost)
        return super().aim(first, standoff_m[:1], dt_s)


class ScriptedPilot(Pilot):
    """Takes no notice of its place."""

    def __init__(self, wishes: Callable[[], Commands]) -> None:
        super().__init__("scripted")
        self._wishes, self.guidance = wishes, _Unheeded()

    def commands(self, brief: Brief | None, dt_s: float, started_s: float) -> Commands:
        return self._wishes()

    def choose(self, seen: Observation) -> Choice:
        raise NarcpError("A scripted pilot has no candidates; fly it in a ControlLoop.")


def target_name(index: int) -> str:
    return f"target{index + 1}"


def world_of(own: States, routes: Routes, count: int, vehicle: Vehicle, limits: Limits) -> World:
    """With `count` targets, whose routes are asked together, once a step."""
    states: list[States] = []

    def first(time_s: float, drones: States) -> States:
        states[:] = routes(time_s, drones)
        return states[0]

    def later(index: int) -> Target:
        return Target(lambda *_: states[index])

    targets = {target_name(k): later(k) if k else Target(first) for k in range(count)}
    episodes = replace(calm_episodes(own), top_speeds=top_speeds(limits))
    return World(BuiltinSimulator(vehicle), episodes, targets=targets)
