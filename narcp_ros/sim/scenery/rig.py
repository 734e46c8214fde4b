"""A drone's range sensors at work in a simulated world."""

import heapq
import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from narcp_ros.core.rotation import Quaternion, from_euler, matrix_of
from narcp_ros.core.state import Floats, Vector
from narcp_ros.sim.scenery.bodies import bodies
from narcp_ros.sim.scenery.landscape import Landscape
from narcp_ros.sim.scenery.sensors import RangeSensor
from narcp_ros.tasks.flight.world import World

GRAVITY_MPS2 = 9.81
TILT_LAG_S = 0.1  # the built-in vehicles can change their acceleration at once; a body cannot


@dataclass(frozen=True)
class Capture:
    """One message of a sensor, and where the body truly was.

    Attributes:
        directions: In the body's frame, shape (3, N).
        ranges_m: Infinite where nothing is in range, and NaN where a ray got no return.
    """

    sensor: RangeSensor
    stamp_s: float
    position: Floats
    attitude: Quaternion
    directions: Floats
    ranges_m: Floats

    @property
    def points(self) -> Floats:
        """In the body's frame, shape (N, 3). NaN for no return."""
        return (self.directions * np.where(np.isinf(self.ranges_m), np.nan, self.ranges_m)).T

    @property
    def depth_m(self) -> Floats:
        """A camera's picture: how far ahead each pixel is."""
        ahead_m: Floats = self.directions[0] * self.ranges_m
        return ahead_m.reshape(self.sensor.rays[::-1])

    @property
    def range_m(self) -> float:
        """A rangefinder's, which reports no return as out of its range."""
        return math.inf if np.isnan(self.ranges_m[0]) else float(self.ranges_m[0])


class Tilt:
    """The attitude of a multirotor, for simulators that tell only its velocity and yaw."""

    def __init__(self) -> None:
        self._last: tuple[float, Floats] | None = None
        self._acceleration = np.zeros(3)

    def update(self, time_s: float, velocity: Floats, yaw: float) -> Quaternion:
        if self._last and (dt_s := time_s - self._last[0]) > 0:
            change = (velocity - self._last[1]) / dt_s - self._acceleration
            self._acceleration += change * -math.expm1(-dt_s / TILT_LAG_S)
        self._last = time_s, velocity
        (east, north, up), cos, sin = self._acceleration.tolist(), math.cos(yaw), math.sin(yaw)
        ahead, left, lift = cos * east + sin * north, cos * north - sin * east, up + GRAVITY_MPS2
        return from_euler(math.atan2(-left, math.hypot(ahead, lift)), math.atan2(ahead, lift), yaw)


class SensorRig:
    """Call `watch` after each step of the world, and take what has `arrived`.

    Attributes:
        attitude: The drone's, as of the last `watch`.
    """

    def __init__(self, sensors: Sequence[RangeSensor], landscape: Landscape, seed: int = 0) -> None:
        self.sensors, self.landscape = sensors, landscape
        self.attitude: Quaternion = (0.0, 0.0, 0.0, 1.0)
        self._rng, self._tilt = np.random.default_rng(seed), Tilt()
        self._due_s = [-math.inf] * len(sensors)
        self._on_the_way: list[tuple[float, int, Capture]] = []
        self._numbers = itertools.count()

    def watch(
        self, world: World, now_s: float | None = None, attitude: Quaternion | None = None
    ) -> None:
        """By default the time is the world's, and the attitude follows from the acceleration."""
        now_s, own = world.time_s if now_s is None else now_s, world.own
        self.attitude = attitude or self._tilt.update(now_s, own.velocity[0], float(own.yaw[0]))
        seen = None
        for index, sensor in enumerate(self.sensors):
            if now_s < self._due_s[index] - 1e-6:
                continue
            period_s = 1 / sensor.rate_hz
            late = now_s - self._due_s[index] >= period_s
            self._due_s[index] = (now_s if late else self._due_s[index]) + period_s
            silent = sensor.silent_s[0] <= world.time_s < sensor.silent_s[1]
            if silent or self._rng.random() < sensor.lost:
                continue
            landscape = self.landscape
            seen = seen or landscape + bodies(world.present(), world.targets, landscape.terrain)
            taken = capture(sensor, seen, now_s, own.position[0], self.attitude, self._rng)
            heapq.heappush(self._on_the_way, (now_s + sensor.delay_s, next(self._numbers), taken))

    def arrived(self, now_s: float) -> list[Capture]:
        """Those whose delay has passed since the last call, in order."""
        captures = []
        while self._on_the_way and self._on_the_way[0][0] <= now_s + 1e-6:
            captures.append(heapq.heappop(self._on_the_way)[2])
        return captures


def capture(
    sensor: RangeSensor,
    landscape: Landscape,
    stamp_s: float,
    position: Vector,
    attitude: Quaternion,
    rng: np.random.Generator,
) -> Capture:
    directions = sensor.directions(rng)
    ranges_m = landscape.cast(position, matrix_of(attitude) @ directions, sensor.range_m)
    count, hits = len(ranges_m), np.flatnonzero(np.isfinite(ranges_m))
    ranges_m[hits] += rng.normal(0.0, sensor.noise_m, len(hits))
    strays = rng.integers(count, size=rng.binomial(count, sensor.strays))
    ranges_m[strays] = np.minimum(ranges_m[strays], sensor.range_m) * rng.random(len(strays))
    ranges_m[rng.integers(count, size=rng.binomial(count, sensor.dropouts))] = np.nan
    ranges_m[ranges_m < sensor.nearest_m] = np.nan
    return Capture(sensor, stamp_s, np.array(position, dtype=float), attitude, directions, ranges_m)
