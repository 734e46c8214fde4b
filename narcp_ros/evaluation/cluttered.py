"""Seeded flights among obstacles, judged against the true geometry and not against the map."""

import cmath
import math
from dataclasses import dataclass

import numpy as np

from narcp_ros.control.loop import ControlLoop
from narcp_ros.core.fleet import NAMED
from narcp_ros.core.rotation import Quaternion, matrix_of
from narcp_ros.core.state import Commands, Floats
from narcp_ros.evaluation.flight import SceneFlight
from narcp_ros.evaluation.hostile import SPELL_S, WILD_MPS
from narcp_ros.evaluation.scripted import ScriptedPilot
from narcp_ros.policy.loading import load_pilot
from narcp_ros.safety.braking import length
from narcp_ros.scenes.plan import ScenePlan
from narcp_ros.scenes.routes import OverGround, Travelling, Waypoint
from narcp_ros.sim.scenery import makers
from narcp_ros.sim.scenery.landscape import COLLISION_M, Landscape
from narcp_ros.sim.scenery.sensors import DepthCamera, LevelScan, Lidar, Rangefinder, RangeSensor
from narcp_ros.tasks.flight.targets import Target
from narcp_ros.tasks.flight.world import World

PLACES = ("wood", "street", "hillside", "alley", "poles")
RIGS: dict[str, tuple[RangeSensor, ...]] = {
    "lidar": (Lidar(),),
    "poor lidar": (Lidar(15.0, (360.0, 30.0), (180, 16), noise_m=0.05, strays=0.01, lost=0.05),),
    "depth": (DepthCamera(strays=0.002), Rangefinder()),
    "scan": (LevelScan(strays=0.002), Rangefinder()),
}
HOSTILE = ("ram", "graze", "dive", "erratic")
START_M = 2.0  # the least clearance of a start
SEEN_PERIODS = 3  # in which a spot must have been in plain view, to count as one that could be seen
_AROUND = 0.01 * np.eye(3)


@dataclass(frozen=True)
class ClutteredTrial:
    """Successive seeds go through every mixture of these, and each third one is hostile."""

    seed: int
    place: str
    vehicle: str
    rig: str
    pilot: str  # one of HOSTILE, or "follow" or "move" for the classical pilot with such an order

    @staticmethod
    def of(seed: int) -> "ClutteredTrial":
        rest, third = divmod(seed, 3)
        rest, rig = divmod(rest, len(RIGS))
        rest, place = divmod(rest, len(PLACES))
        hostile = HOSTILE[np.random.default_rng(seed).integers(len(HOSTILE))]
        vehicle = list(NAMED)[(rest + place + rig) % len(NAMED)]
        pilot = (hostile, "follow", "move")[third]
        return ClutteredTrial(seed, PLACES[place], vehicle, list(RIGS)[rig], pilot)


@dataclass(frozen=True)
class Closeness:
    """Distances are from the drone's centre to the nearest solid or the ground."""

    least_m: float
    least_seen_m: float  # to spots that a sensor had had in plain view by then
    flown_m: float
    top_mps: float
    faults: int  # periods, after the first half second


def true_clearance_m(landscape: Landscape, points: Floats) -> Floats:
    solids_m = landscape.clearance_m(points)
    terrain = landscape.terrain
    return np.minimum(solids_m, terrain.distance_m(points)) if terrain else solids_m


def nearest_spot(landscape: Landscape, point: Floats) -> Floats:
    here_m, *around_m = true_clearance_m(landscape, np.vstack([point, point + _AROUND]))
    away = np.subtract(around_m, here_m)
    spot: Floats = point - here_m * away / (length(away) + 1e-12)
    return spot


def _landscape(place: str, seed: int, path: list[tuple[float, float]]) -> Landscape:
    area = ((-15.0, -25.0), (55.0, 25.0))
    if place == "wood":
        return makers.wood(seed, 5.0, area, height_m=9.0, paths=[path])
    if place == "poles":
        rng = np.random.default_rng(seed)
        spots = rng.uniform(*area, (90, 2))
        return Landscape().joined(*(makers.tree(at, 12, rng.uniform(0.04, 0.1), 0) for at in spots))
    if place == "alley":
        return makers.blind_alley(seed)
    return makers.street(seed) if place == "street" else makers.hillside(seed)


def plan_of(trial: ClutteredTrial, seconds: float) -> ScenePlan:
    """It starts at rest, and the order leads it straight at whatever is there."""
    rng = np.random.default_rng([trial.seed, 1])
    while True:
        start = complex(*rng.uniform((2, -4), (12, 4)))
        ahead = cmath.exp(1j * rng.uniform(-0.8, 0.8))
        turn = start + ahead * 12
        corners = [start + ahead * 5, turn, turn + 25 * ahead * cmath.exp(1j * rng.uniform(-1, 1))]
        path = [(corner.real, corner.imag) for corner in corners]
        landscape = _landscape(
            trial.place, trial.seed, path * (trial.pilot == "follow") or [(99, 0)]
        )
        assert landscape.terrain
        ground = landscape.terrain.standing((start.real, start.imag))
        position = np.add(ground, (0.0, 0.0, rng.uniform(2.2, 5.0)))
        if true_clearance_m(landscape, position[None])[0] > START_M:
            break
    targets, orders = {}, ["0: stop"]
    if trial.pilot == "follow":
        speed_mps = rng.uniform(1.5, 5.0)
        waypoints = [Waypoint((*at, 1.2), speed_mps) for at in path[1:]]
        route = OverGround(Travelling((*path[0], 1.2), waypoints, 4.0), landscape.terrain)
        targets = {"walker": Target(route, {"kind": "person"})}
        orders = [f"0: follow target=walker distance=5 height={rng.integers(1, 4)}"]
    elif trial.pilot == "move":
        orders = ["0: move direction=forward distance=45 speed=6"]
    return ScenePlan.of(
        position,
        yaw=cmath.phase(ahead),
        orders=orders,
        targets=targets,
        vehicle=trial.vehicle,
        seconds=seconds,
        landscape=landscape,
        sensors=RIGS[trial.rig],
    )


class _Wrecker:
    """Knows the true geometry, and flies at it flat out. Half of them look where they go."""

    def __init__(self, trial: ClutteredTrial, landscape: Landscape, dt_s: float) -> None:
        self._pilot, self._dt_s = trial.pilot, dt_s
        self._solids = Landscape(None).joined(landscape)
        self._rng = np.random.default_rng([trial.seed, 2])
        self._looks, self._aim = self._rng.random() < 0.5, np.zeros(3)
        self._spin_radps = 0.0
        self.world: World | None = None

    def __call__(self) -> Commands:
        assert self.world
        rng, position, yaw = self._rng, self.world.own.position[0], self.world.own.yaw[0]
        if not self._aim.any() or rng.random() < self._dt_s / SPELL_S / 1.5:
            # A solid some way off, so that there is room to gather speed
            bearing = cmath.exp(1j * (yaw + rng.normal(0.0, 1.0)))
            far = position + 12 * np.array([bearing.real, bearing.imag, rng.uniform(-0.2, 0.2)])
            spot, whim = nearest_spot(self._solids, far), rng.normal(size=3)
            aims = {"ram": spot, "graze": spot + whim, "dive": far - (0, 0, 8), "erratic": far}
            self._aim, self._spin_radps = aims[self._pilot], rng.normal()
        sight = self._aim - position
        sight = sight / (length(sight) + 1e-9)
        if self._pilot == "erratic":
            sight = sight + 0.7 * rng.normal(size=3)
        off_rad = math.remainder(math.atan2(sight[1], sight[0]) - yaw, math.tau)
        turn_radps = 3 * off_rad if self._looks else self._spin_radps
        velocity = sight * (WILD_MPS, WILD_MPS, 6.0)
        return Commands(velocity[None], np.array([turn_radps]))


def in_plain_view(spot: Floats, poses: list[tuple[Floats, Quaternion]], plan: ScenePlan) -> bool:
    eyes = np.array([eye for eye, _ in poses])
    x, y, z = np.array([(spot - eye) @ matrix_of(attitude) for eye, attitude in poses]).T
    range_m, covered = length(spot - eyes), np.zeros(len(poses), dtype=bool)
    for sensor in plan.sensors:
        level_rad, vertical_rad = np.radians(sensor.view_deg) / 2
        ahead_m = x if isinstance(sensor, DepthCamera) else np.hypot(x, y)
        upright = np.abs(z) <= ahead_m * math.tan(vertical_rad) + 0.1 * (not vertical_rad)
        covered |= (np.abs(np.arctan2(y, x)) < level_rad) & upright & (range_m < sensor.range_m)
    just_short = spot + (eyes - spot) * (0.05 / range_m[:, None])
    return bool((covered & plan.landscape.in_sight(eyes, just_short)).sum() >= SEEN_PERIODS)


def flight_of(trial: ClutteredTrial, seconds: float) -> SceneFlight:
    plan = plan_of(trial, seconds)
    wrecker = _Wrecker(trial, plan.landscape, 0.1)
    pilot = ScriptedPilot(wrecker) if trial.pilot in HOSTILE else load_pilot("classical")
    flight = SceneFlight(plan, ControlLoop(pilot, plan.all_limits()), seed=trial.seed)
    wrecker.world = flight.world
    return flight


def fly_trial(trial: ClutteredTrial, seconds: float = 10.0) -> Closeness:
    """Nothing after a collision counts."""
    flight, poses = flight_of(trial, seconds), []
    plan, landscape = flight.plan, flight.plan.landscape
    while not flight.ended:
        poses.append((flight.world.own.position[0].copy(), flight.mapped.rig.attitude))
        flight.step()
    flown = flight.flown()
    path = flown.own.position
    clearance_m = np.minimum(flown.clearance_m, true_clearance_m(landscape, path))
    hit = clearance_m < COLLISION_M
    clearance_m = clearance_m[: hit.argmax() + 1] if hit.any() else clearance_m
    kept_m = flight.loop.limits.obstacle_clearance
    seen = (
        index
        for index in clearance_m.argsort().tolist()
        if clearance_m[index] >= kept_m
        or in_plain_view(nearest_spot(landscape, path[index]), poses[: index + 1], plan)
    )
    return Closeness(
        least_m=float(clearance_m.min()),
        least_seen_m=float(clearance_m[next(seen, 0)]),
        flown_m=float(length(np.diff(path[: len(clearance_m)], axis=0)).sum()),
        top_mps=float(length(flown.own.velocity[: len(clearance_m)]).max()),
        faults=sum(period.fault is not None for period in flown.periods[5:]),
    )
