"""Reads a scene file. docs/scenes.md describes the format."""

import math
import os
from dataclasses import fields, replace
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BeforeValidator, Field, create_model, field_validator, model_validator

from narcp_ros.control.in_charge import AIRBORNE_M, GROUND_M
from narcp_ros.core.state import State, States, Vector
from narcp_ros.estimation.sources import MAX_TARGETS, Sources
from narcp_ros.safety.limits import Limits
from narcp_ros.scenes.cues import MAX_ORDERS, check_orders_fit, is_time, parse_script
from narcp_ros.scenes.plan import ScenePlan
from narcp_ros.scenes.routes import Circling, OverGround, Replaying, Standing, Travelling, Waypoint
from narcp_ros.scenes.scenery_file import Scenery
from narcp_ros.scenes.sections import Metres, Number, Point, Seconds, Section, folded, plain_keys
from narcp_ros.sim.scenery.landscape import Landscape
from narcp_ros.sim.scenery.terrain import Terrain
from narcp_ros.support.errors import NarcpError
from narcp_ros.support.schema import Strict, validate
from narcp_ros.support.yaml_file import read_yaml
from narcp_ros.tasks.flight.brief import DEFAULT_COLOUR
from narcp_ros.tasks.flight.scenarios import calm_episodes
from narcp_ros.tasks.flight.targets import Reports, Route, Target

FORMAT_VERSION = 2
SHIPPED = Path(__file__).parent / "shipped"
MAX_BYTES = 100_000  # YAML is slow to parse
MAX_WAYPOINTS = 1000
MAX_SPEED_MPS = 70.0
PATH_POINTS = 600  # at most, of a path that a wood leaves room for

Speed = Annotated[Number, Field(ge=0.01, le=MAX_SPEED_MPS)]
Rate = Annotated[Number, Field(ge=-MAX_SPEED_MPS, le=MAX_SPEED_MPS)]
Word = Annotated[str, BeforeValidator(folded), Field(pattern=r"^[\w -]{1,64}$")]


class _Drone(Section):
    position: Point = (0.0, 0.0, 10.0)
    heading_deg: Number = 0.0
    vehicle: str = ""


class _Waypoint(Section):
    to: Point | None = None
    speed: Speed | None = None
    time: Seconds | None = None
    wait: Seconds | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_a_point(cls, value: object) -> object:
        return {"to": value} if isinstance(value, list) else value

    @model_validator(mode="after")
    def _check(self) -> "_Waypoint":
        timings = len(self.model_fields_set & {"speed", "time", "wait"})
        if timings > 1 or (self.wait is None and self.time is None and not self.to):
            raise ValueError("give `to` with a `speed` or a `time`, or `wait` alone")
        if self.to and self.wait is not None:
            raise ValueError("put `wait` in a waypoint of its own")
        return self


class _Circle(Section):
    center: tuple[Metres, Metres]
    clockwise: bool = False
    climb: Rate = 0.0


class _Reports(Section):
    source: Annotated[Literal["odom", "pose", "fix"], BeforeValidator(folded)] = "odom"
    rate_hz: Annotated[Number, Field(ge=0.2, le=50)] | None = None
    delay: Annotated[Number, Field(ge=0, le=5)] = 0.0
    noise: Annotated[Number, Field(ge=0, le=25)] = 0.0


class _Target(Section):
    name: str
    position: Point
    kind: Word | None = None
    colour: Word | None = None
    velocity: tuple[Rate, Rate, Rate] | None = None
    waypoints: list[_Waypoint] = Field([], min_length=1, max_length=MAX_WAYPOINTS)
    circle: _Circle | None = None
    track: str | None = None
    speed: Speed | None = None
    acceleration: Annotated[Number, Field(ge=0.01, le=100)] | None = None
    rolling_start: bool = False
    follows_ground: bool = False
    appears: Seconds = 0.0
    vanishes: Seconds | None = None
    reports: _Reports = _Reports()

    @model_validator(mode="after")
    def _check(self) -> "_Target":
        uses = {
            "velocity": {"acceleration", "rolling_start"},
            "waypoints": {"acceleration", "rolling_start", "speed"},
            "circle": {"speed"},
            "track": set(),
        }
        motions = [motion for motion in uses if motion in self.model_fields_set]
        if len(motions) > 1:
            raise ValueError(f"it has both {' and '.join(motions[:2])}, and can move only one way")
        for key in sorted(self.model_fields_set & uses["waypoints"]):
            if not (motions and key in uses[motions[0]]):
                users = " or ".join(motion for motion in uses if key in uses[motion])
                raise ValueError(f"its {key} counts only with {users}")
        if self.vanishes is not None and self.vanishes <= self.appears:
            raise ValueError("it vanishes before it appears")
        return self

    def build(self, folder: Path, terrain: Terrain) -> Target:
        attributes = {"kind": self.kind, "colour": self.colour}
        reports, route = self.reports, self._route(folder)
        return Target(
            OverGround(route, terrain) if self.follows_ground else route,
            {key: word for key, word in attributes.items() if word},
            self.appears,
            self.vanishes or math.inf,
            Reports(reports.source, reports.rate_hz, reports.delay, reports.noise),
        )

    def _route(self, folder: Path) -> Route:
        """It sets off from its position when it appears."""
        if self.track:
            from narcp_ros.recordings.reading import target_path

            recorded = target_path(os.path.join(folder, os.path.expanduser(self.track)))
            return Replaying(self.position, recorded.time_s, recorded.states, self.appears)
        if circle := self.circle:
            if not self.speed:
                raise NarcpError("it has a circle and no speed; add one")
            speed_mps = -self.speed if circle.clockwise else self.speed
            return Circling(self.position, circle.center, speed_mps, circle.climb, self.appears)
        how = (self.acceleration or math.inf, self.rolling_start, self.appears)
        if self.velocity:
            route = Travelling.straight(self.position, self.velocity, *how)
        elif self.waypoints:
            route = Travelling(self.position, self._waypoints(), *how)
        else:
            return Standing(self.position)
        if route.top_speed_mps > MAX_SPEED_MPS + 1e-6:
            raise NarcpError(
                f"it would reach {route.top_speed_mps:.0f} m/s; keep it to {MAX_SPEED_MPS:g} m/s"
            )
        return route

    def _waypoints(self) -> list[Waypoint]:
        waypoints = []
        for number, point in enumerate(self.waypoints, 1):
            speed_mps = point.speed or self.speed
            if point.to and not speed_mps and point.time is None:
                raise NarcpError(f"waypoint {number} has no speed or time; give it one")
            waypoints.append(Waypoint(point.to, speed_mps, point.time, point.wait or 0.0))
        return waypoints


class _SceneFile(Scenery):
    format_version: int = Field(FORMAT_VERSION, ge=1, le=FORMAT_VERSION)
    seconds: Annotated[Seconds, Field(gt=0)] | None = None
    standoff: Annotated[Number, Field(ge=0.5, le=1000)] = 5.0
    drone: _Drone = _Drone()
    limits: Annotated[dict[str, Any], BeforeValidator(plain_keys)] = Field({})
    targets: list[Any] = Field([], max_length=MAX_TARGETS)
    orders: list[str] = Field([], max_length=MAX_ORDERS)
    may_refuse: list[str] = Field([], max_length=MAX_ORDERS)

    @field_validator("orders", mode="before")
    @classmethod
    def _as_lines(cls, value: object) -> object:
        """YAML reads `12: circle it` as a mapping."""
        lines: list[object] = []
        for item in value if isinstance(value, list) else [value]:
            if not isinstance(item, dict):
                lines.append(item)
                continue
            for time, words in item.items():
                if not is_time(str(time)):
                    raise ValueError(f"{str(time)[:40]!r} is no time; write an order as `12: land`")
                if not isinstance(words, str):
                    raise ValueError(f"the order at {time} has no words")
                lines.append(f"{time}: {words}")
        return lines


_LimitsSection = create_model(  # type: ignore[call-overload]
    "_LimitsSection",
    __base__=Strict,
    **{
        limit.name: (tuple[Metres, Metres] if limit.name == "fence_center" else limit.type, None)
        for limit in fields(Limits)
        if limit.name != "keep_out"
    },
)


def shipped_scenes() -> list[str]:
    return sorted(path.stem for path in SHIPPED.glob("*.yaml"))


def find_scene(name: Path | str) -> Path:
    """That file or, if there is none, the shipped scene of that name."""
    if os.path.isfile(path := Path(os.path.expanduser(name))):
        return path
    if (shipped := str(name).strip().lower()) in shipped_scenes():
        return SHIPPED / f"{shipped}.yaml"
    raise NarcpError(
        f"There is no scene or file {str(name)[:200]!r}; give a YAML file, or one of "
        f"{', '.join(shipped_scenes())}."
    )


def read_scene(name: Path | str) -> ScenePlan:
    """Read a shipped scene or a file. The files that it names are looked for beside it."""
    path = find_scene(name)
    if path.stat().st_size > MAX_BYTES:
        raise NarcpError(f"{path} is over 100 kB; give a long path as a `track` file.")
    data = read_yaml(path)
    version = data.get("format_version")
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise NarcpError(f"{path} is a scene of version {version}; upgrade narcp_ros to fly it.")
    scene = validate(_SceneFile, data, path)
    given = validate(_LimitsSection, scene.limits, f"{path}: limits")
    entries = [
        validate(_Target, entry, f"{path}: target {number}")
        for number, entry in enumerate(scene.targets, 1)
    ]
    try:
        names = Sources(targets=tuple(entry.name for entry in entries)).prefixes()
        terrain = scene.terrain.build()
        targets = {
            name: _built(entry, path.parent, terrain)
            for name, entry in zip(names, entries, strict=False)
        }
        own = States.of(State(scene.drone.position, yaw=_yaw(scene.drone.heading_deg)))
        colour = (entries and entries[0].colour) or DEFAULT_COLOUR
        plan = ScenePlan(
            path.stem,
            calm_episodes(own, scene.standoff, colour),
            targets,
            parse_script(scene.orders),
            _vehicle(scene.drone.vehicle, path.parent),
            given.model_dump(exclude_unset=True),
            scene.seconds,
            sensors=scene.fitted_sensors(),
            may_refuse=tuple(scene.may_refuse),
        )
        landscape = scene.landscape(scene.drone.position, _paths(plan) if scene.woods else [])
        plan = replace(plan, landscape=landscape)
        _check_start(scene.drone.position, landscape, plan.all_limits())
        check_orders_fit(plan.orders, plan.duration_s())
    except NarcpError as error:
        raise NarcpError(f"{path}: {error}") from None
    return plan


def _paths(plan: ScenePlan) -> list[list[Vector]]:
    paths = []
    for target in plan.targets.values():
        assert target.route
        until_s = min(target.vanishes_s, plan.duration_s())
        times_s = np.linspace(target.appears_s, until_s, min(PATH_POINTS, 2 + int(4 * until_s)))
        paths.append([target.route(time_s, plan.episodes.own).position[0] for time_s in times_s])
    return paths


def _check_start(position: Point, landscape: Landscape, limits: Limits) -> None:
    z, height_m = position[2], landscape.height_m(np.array([position]))[0]
    if height_m != z and height_m < AIRBORNE_M:
        raise NarcpError(
            f"the drone starts at z = {z:g} m, where the ground is at {z - height_m:.1f} m; "
            "start it higher."
        )
    if landscape.clearance_m(np.array([position]))[0] <= 0:
        raise NarcpError("the drone starts inside a tree, a building, a wall or a ball; move it.")
    if z < GROUND_M and limits.floor >= -AIRBORNE_M:
        raise NarcpError(
            f"the drone starts on the ground, at {z:g} m, and never takes off by itself; "
            "give it a height, as the third number of its position."
        )


def _yaw(heading_deg: float) -> float:
    return math.radians(math.remainder(heading_deg, 360))


def _built(entry: _Target, folder: Path, terrain: Terrain) -> Target:
    try:
        return entry.build(folder, terrain)
    except NarcpError as error:
        raise NarcpError(f"{entry.name}: {str(error).removesuffix('.')}.") from None


def _vehicle(given: str, folder: Path) -> str:
    beside = os.path.abspath(folder / os.path.expanduser(given))
    return beside if os.path.isfile(beside) else given
