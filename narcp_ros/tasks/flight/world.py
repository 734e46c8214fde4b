"""The one simulated world: a batch of drones in a simulator, and any number of targets."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from narcp_ros.core.faults import Fault, Reason
from narcp_ros.core.scene import ONLY_TARGET, Scene, Track
from narcp_ros.core.state import Commands, Floats, States
from narcp_ros.tasks.flight.brief import Brief
from narcp_ros.tasks.flight.errors import true_errors
from narcp_ros.tasks.flight.scenarios import STEP_S, Episodes
from narcp_ros.tasks.flight.sensor import Sensor
from narcp_ros.tasks.flight.simulator import Simulator
from narcp_ros.tasks.flight.targets import Route, Target, TargetMotion

SCENARIOS_TARGET: Mapping[str, Target] = {ONLY_TARGET: Target()}


class World:
    """Resets the simulator to the episodes and steps them.

    The simulator places or flies the first target, and the scenario's link spoils its states and
    the drones'. The other targets are exactly on their routes.

    Attributes:
        own: The drones' true states.
        target: The first target's, even while it is not there.
        states: Every target's by name, likewise.
    """

    def __init__(
        self,
        simulator: Simulator,
        episodes: Episodes,
        noise_seed: int = 0,
        targets: Mapping[str, Target] = SCENARIOS_TARGET,
    ) -> None:
        self._simulator, self.targets = simulator, targets
        self._first = next(iter(targets), None)
        self._routes = {name: target.route for name, target in targets.items() if target.route}
        self._motion = TargetMotion(episodes) if targets.keys() - self._routes else None
        self.time_s, self.own = 0.0, episodes.own
        self.states = self._on_routes(0.0)
        start = self._motion.states if self._motion else self._first_or(episodes.target)
        self.episodes = replace(episodes, target=start)
        self._take(*simulator.reset(self.episodes))
        rng = np.random.default_rng(noise_seed)
        self.own_sensor = Sensor(episodes.scenario.sensing, rng, self.own)
        self.target_sensor = Sensor(episodes.scenario.sensing, rng, self.target)

    @property
    def standoff_m(self) -> Floats:
        return self.episodes.standoff_m(self.time_s)

    def present(self) -> dict[str, States]:
        """The true states of the targets that are there now."""
        return {n: self.states[n] for n, t in self.targets.items() if t.is_there(self.time_s)}

    def errors(self) -> Floats:
        """True bearing, elevation and gap, shape (N, 3)."""
        return true_errors(self.own, self.target, self.standoff_m)

    def sensed(self) -> tuple[States, States]:
        """What a pilot gets: the delivered states, moved forward to now as the node moves them."""
        return self.own_sensor.now(self.time_s), self.target_sensor.now(self.time_s)

    def sensed_brief(self) -> Brief:
        return Brief(*self.sensed(), self.standoff_m, self.episodes.colours)

    def true_brief(self) -> Brief:
        return Brief(self.own, self.target, self.standoff_m, self.episodes.colours)

    def scene(self) -> Scene:
        """The truth, or what the scenario's link leaves of it. An absent target is lost."""
        own, first = self.sensed()
        tracks = {
            name: Track(first if name == self._first else states, attributes=target.attributes)
            for name, states in self.present().items()
            for target in [self.targets[name]]
        }
        lost = {
            name: Fault(Reason.STATE_MISSING, f"There is no state of {name!r}.")
            for name in self.targets
            if name not in tracks
        }
        return Scene(own, tracks, self.time_s, tuple(self.targets), lost)

    def step(self, commands: Commands, dt_s: float = STEP_S) -> None:
        self.states = self._on_routes(self.time_s + dt_s)
        motion = self._motion
        wanted = motion.advance(self.own, dt_s) if motion else self._first_or(self.episodes.target)
        wind_mps = self.episodes.wind_mps(self.time_s)
        self._take(*self._simulator.step(commands, wanted, wind_mps, dt_s))
        self.time_s += dt_s
        self.own_sensor.feed(self.own, self.time_s)
        self.target_sensor.feed(self.target, self.time_s)

    def _on_routes(self, time_s: float) -> dict[str, States]:
        return {name: self._on(route, time_s) for name, route in self._routes.items()}

    def _on(self, route: Route, time_s: float) -> States:
        states, count = route(time_s, self.own), len(self.own)
        return states if len(states) == count else states.take(np.zeros(count, dtype=int))

    def _first_or(self, spare: States) -> States:
        return spare if self._first is None else self.states[self._first]

    def _take(self, own: States, target: States) -> None:
        self.own, self.target = own, target
        if self._first is not None:
            self.states[self._first] = target
