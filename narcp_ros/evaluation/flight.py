"""The one step loop for flight without ROS: a world and a control loop, a period at a time."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from narcp_ros.control.deciding import Answer
from narcp_ros.control.loop import ControlLoop
from narcp_ros.control.order_desk import Reply
from narcp_ros.control.period import Period
from narcp_ros.core.faults import Fault
from narcp_ros.core.scene import Scene
from narcp_ros.core.state import Bools, Commands, Floats, States
from narcp_ros.core.vehicle import substeps
from narcp_ros.evaluation.feeds import Feed, Sensed
from narcp_ros.guidance.progress import news
from narcp_ros.orders.order import OrderRefused
from narcp_ros.policy.pilot import Pilot
from narcp_ros.recordings.legs import OrderLeg, Truth, follow_legs
from narcp_ros.scenes.file import read_scene
from narcp_ros.scenes.plan import ScenePlan
from narcp_ros.sim.scenery.landscape import OPEN_GROUND, Landscape
from narcp_ros.sim.scenery.rig import SensorRig
from narcp_ros.sim.scenery.sweeps import MappedRig
from narcp_ros.tasks.flight.simulator import Simulator
from narcp_ros.tasks.flight.targets import EXACT
from narcp_ros.tasks.flight.world import World

Sense = Callable[[World], Scene | Fault]
Watch = Callable[[World], None]


class SimulatedFlight:
    """One flight, or as many as the world has drones. Give orders to `loop` between steps.

    Args:
        sense: Gives each period its scene. By default that is the truth.
        watch: Is shown the world after every 0.02 s, to feed sensors or to look for breaches.
    """

    def __init__(
        self,
        world: World,
        loop: ControlLoop,
        sense: Sense = World.scene,
        watch: Watch | None = None,
    ) -> None:
        self.world, self.loop, self._sense, self._watch = world, loop, sense, watch
        loop.colour = world.episodes.colours[0]

    def step(self, by_hand: Commands | None = None) -> Period:
        """Decide, and fly for a period. `by_hand` is flown in its place, and the loop not told."""
        world, loop = self.world, self.loop
        loop.standoff_m = world.standoff_m
        period = loop.step(self._sense(world))
        count, h_s = substeps(loop.period_s) if self._watch else (1, loop.period_s)
        for _ in range(count):
            world.step(by_hand or period.commands, h_s)
            if self._watch:
                self._watch(world)
        return period


@dataclass(frozen=True)
class FlownScene:
    """T periods, each with the true states at its start.

    Attributes:
        targets: A target's states are NaN while it is not there.
        said: (time, "heard" or "readback", text), as on the node's topics of those names.
    """

    time_s: Floats
    own: States
    targets: dict[str, States]
    periods: list[Period]
    said: list[tuple[float, str, str]]
    landscape: Landscape = OPEN_GROUND

    @property
    def readbacks(self) -> list[str]:
        return [text for _, kind, text in self.said if kind == "readback"]

    @property
    def truth(self) -> Truth:
        def poses(states: States) -> Floats:
            return np.column_stack([states.position, states.yaw])

        targets = {name: poses(states) for name, states in self.targets.items()}
        return Truth(self.time_s, poses(self.own), targets)

    @property
    def legs(self) -> list[OrderLeg]:
        """Each order, and how near the drone came to its place."""
        progress = (period.progress for period in self.periods)
        heard = [(time_s, text) for time_s, kind, text in self.said if kind == "heard"]
        return follow_legs(
            list(zip(self.time_s.tolist(), progress, strict=True)), self.truth, heard
        )

    def range_m(self, name: str) -> Floats:
        """From the drone to that target, in each period."""
        range_m: Floats = np.linalg.norm(self.targets[name].position - self.own.position, axis=1)
        return range_m

    @property
    def clearance_m(self) -> Floats:
        """The least in each period, from the nearest solid. The ground is none."""
        return self.landscape.clearance_along_m(self.own.position)

    @property
    def height_m(self) -> Floats:
        """Above the ground."""
        return self.landscape.height_m(self.own.position)

    def in_sight(self, name: str) -> Bools:
        """Whether nothing stands between the drone and that target, in each period."""
        return self.landscape.in_sight(self.own.position, self.targets[name].position)


class SceneFlight:
    """A scene's flight, a period at a time. See `fly_scene`."""

    def __init__(
        self,
        plan: ScenePlan,
        loop: ControlLoop,
        *,
        simulator: Simulator | None = None,
        sense: Sense | None = None,
        watch: Watch | None = None,
        seed: int = 0,
    ) -> None:
        self.plan, self.loop, self.world = plan, loop, plan.world(simulator)
        if sense is None and any(target.reports != EXACT for target in plan.targets.values()):
            sense, watch = _estimated(plan, loop, watch)
        self._sense, self._watch = sense or World.scene, watch
        self._flight = SimulatedFlight(self.world, loop, self._sense, watch)
        self.mapped = MappedRig(SensorRig(plan.sensors, plan.landscape, seed))
        if plan.sensors:
            self._flight = SimulatedFlight(self.world, loop, self._with_map, self._with_rig)
            self.mapped.rig.watch(self.world)
        self._cues = deque(plan.orders)
        self._count = max(1, round(plan.duration_s() / loop.period_s))
        self._paths = np.full((1 + len(plan.targets), self._count, 8), np.nan)
        self._periods: list[Period] = []
        self._said: list[tuple[float, str, str]] = []

    @property
    def ended(self) -> bool:
        return len(self._periods) == self._count

    def step(self) -> Period:
        loop, names, index = self.loop, list(self.plan.targets), len(self._periods)
        now_s = loop.period_s * index
        while self._cues and self._cues[0].time_s <= now_s + 1e-6:
            words = self._cues.popleft().words
            self._said += [
                (now_s, "heard", words),
                (now_s, "readback", _answer(loop, words, names)),
            ]
        self._paths[0, index] = self.world.own.to_array()[0]
        for name, states in self.world.present().items():
            self._paths[1 + names.index(name), index] = states.to_array()[0]
        before = loop.progress
        period = self._flight.step()
        self._periods.append(_without_maps(period))
        self._said += [(now_s, "readback", text) for text in news(period.progress, before)]
        return period

    def _with_map(self, world: World) -> Scene | Fault:
        scene = self._sense(world)
        return scene if isinstance(scene, Fault) else self.mapped.onto(scene)

    def _with_rig(self, world: World) -> None:
        self.mapped.rig.watch(world)
        if self._watch:
            self._watch(world)

    def flown(self) -> FlownScene:
        """So far."""
        count = len(self._periods)
        own, *paths = map(States.from_array, self._paths[:, :count])
        time_s = self.loop.period_s * np.arange(count, dtype=float)
        targets = dict(zip(self.plan.targets, paths, strict=True))
        return FlownScene(time_s, own, targets, self._periods, self._said, self.plan.landscape)


def fly_scene(
    scene: ScenePlan | Path | str,
    pilot: Pilot,
    *,
    simulator: Simulator | None = None,
    sense: Sense | None = None,
    watch: Watch | None = None,
    seed: int = 0,
) -> FlownScene:
    """Fly a scene, a shipped one's name or a file. A refused order is read back as refused.

    Unless `sense` is given, targets that do not report exactly are seen through the estimator.
    The scene's range sensors add their map to whatever is sensed, and `seed` picks their noise.
    """
    plan = scene if isinstance(scene, ScenePlan) else read_scene(scene)
    loop = ControlLoop(pilot, plan.all_limits())
    flight = SceneFlight(plan, loop, simulator=simulator, sense=sense, watch=watch, seed=seed)
    while not flight.ended:
        flight.step()
    return flight.flown()


def _without_maps(period: Period) -> Period:
    """Each period has a map of its own, and a minute's would take a gigabyte."""

    def lighter(answer: Answer) -> Answer:
        scene = replace(answer.request.scene, obstacles=None)
        return replace(answer, request=replace(answer.request, scene=scene))

    flown = lighter(period.flown) if period.flown else None
    return replace(period, flown=flown, answers=tuple(map(lighter, period.answers)))


def _estimated(plan: ScenePlan, loop: ControlLoop, also: Watch | None) -> tuple[Sense, Watch]:
    told = {name: target.reports for name, target in plan.targets.items()}
    feeds = {
        name: Feed(each.source, each.rate_hz or Feed.rate_hz, each.delay_s, each.noise_m)
        for name, each in told.items()
    }
    sensed = Sensed(Feed(), feeds)
    sensed.loop = loop

    def watch(world: World) -> None:
        sensed.watch(world)
        if also:
            also(world)

    return sensed.observe, watch


def _answer(loop: ControlLoop, words: str, names: list[str]) -> str:
    try:
        return loop.order(words, names).readback
    except OrderRefused as refusal:
        return Reply.refusing(refusal).text
