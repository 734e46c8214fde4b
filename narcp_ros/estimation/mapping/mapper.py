"""Sweeps in, and out a scene's obstacles, or the fault of a sensor."""

import math
import re
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from narcp_ros.core.faults import Fault, Reason
from narcp_ros.core.obstacles import Coverage, Obstacles
from narcp_ros.core.scene import Scene
from narcp_ros.core.state import Floats
from narcp_ros.estimation.mapping.ground import GroundTrail, mapped_ground
from narcp_ros.estimation.mapping.snapshot import MapSnapshot
from narcp_ros.estimation.mapping.sweep import SENSORS, Sweep
from narcp_ros.estimation.mapping.voxels import LEAP_BACK_S, NOTHING, Voxels
from narcp_ros.support.errors import NarcpError, check_choice

SILENT_S = 0.6
USUAL_PERIOD_S, LEAST_PERIOD_S, MOST_PERIOD_S = 0.1, 0.01, 0.5
GROUND_HOLDS_S = 2.0  # after the rangefinder's last return
# A target's body by its kind: a radius, how far it reaches below and above its position, and how
# far that circle is drawn out ahead and behind. What is left out of the map counts as free, so a
# vehicle has its size only while it drives: its heading is then known, and no wall is within it.
BODY_M = (0.9, 1.2, 2.1, 0.0)
BODIES_M = {
    "person": BODY_M,
    **dict.fromkeys(("cyclist", "bicycle", "bike", "motorcycle"), (0.9, 1.2, 2.1, 0.5)),
    **dict.fromkeys(("car", "boat"), (1.3, 1.5, 1.9, 1.6)),
    "van": (1.4, 2.0, 2.6, 2.0),
    **dict.fromkeys(("truck", "lorry"), (1.6, 2.0, 3.4, 2.9)),
    "bus": (1.6, 2.0, 3.4, 4.9),
}
DRIVING_MPS = 1.0
MOST_BLUR_M = 0.6  # of a target's uncertainty, that widens its body: more would hide trees
MAX_MOUNT_M = 2.0  # from the drone's centre


@dataclass(frozen=True)
class _Heard:
    stamp_s: float = -math.inf
    period_s: float = USUAL_PERIOD_S
    coverage: Coverage | None = None
    fault: Fault | None = None


class Mapper:
    """One thread may feed it, while any other calls `onto`.

    Args:
        sensors: Those without which the drone must not fly. One that is heard joins them.
        timeout_s: For which a sensor may be silent.

    Attributes:
        obstacles: The newest snapshot, or None before any sweep.
    """

    def __init__(self, sensors: Iterable[str] = (), timeout_s: float = SILENT_S) -> None:
        self._heard = dict.fromkeys(sensors, _Heard())  # replaced, never changed
        for sensor in self._heard:
            check_choice("obstacle sensor", sensor, SENSORS)
        self._timeout_s = timeout_s
        self.forget()

    def forget(self) -> None:
        """For when the clock or the odometry has leapt. The sensors are still needed."""
        self._heard = dict.fromkeys(self._heard, _Heard())
        self.obstacles: Obstacles | None = None
        self._voxels: Voxels | None = None
        self._contents = NOTHING
        self._marks: deque[object] = deque(maxlen=32)
        self._trail, self._ground_m = GroundTrail(), 0.0

    def add(self, sweep: Sweep, scene: Scene | None = None) -> None:
        """A recent `scene` tells which returns are the drone's own legs, or a target's body."""
        before = self._heard.get(sweep.sensor, _Heard())
        if not math.isfinite(sweep.stamp_s):
            return self.refuse(sweep.sensor, "Its stamp is not finite; check its driver.")
        mark = sweep.sensor, sweep.stamp_s, sweep.pose.rotation.tobytes()
        if mark in self._marks:  # a repeat is no second witness, and no sign of life
            return None
        self._marks.append(mark)
        overtaken = 0 < before.stamp_s - sweep.stamp_s < LEAP_BACK_S
        stamp_s = before.stamp_s if overtaken else sweep.stamp_s
        period_s = min(max(sweep.stamp_s - before.stamp_s, LEAST_PERIOD_S), MOST_PERIOD_S)
        period_s = period_s if before.coverage else USUAL_PERIOD_S
        heard = {**self._heard, sweep.sensor: _Heard(stamp_s, period_s, sweep.coverage)}
        seeing = [heard[name] for name in sorted(heard) if name != "range"]
        drone, bodies = _drone(sweep, scene), _bodies(sweep.stamp_s, scene)
        if sweep.sensor == "range":
            if self._trail.is_stuck(sweep):
                detail = "Its range stays the same while the height changes; clean or unblock it."
                return self.refuse(sweep.sensor, detail)
            for point in sweep.in_world():
                if not _in_a_body(point, bodies):
                    self._trail.add(sweep.stamp_s, point)
        elif not sweep.blank:
            slowest_s = max(USUAL_PERIOD_S, *(sensor.period_s for sensor in seeing))
            try:
                self._voxels = self._voxels or Voxels()  # a rangefinder needs no compiler
                self._voxels.add(sweep, drone, bodies, period_s, slowest_s)
            except NarcpError as error:
                return self.refuse(sweep.sensor, str(error))
            self._contents = self._voxels.contents()
        coverage = tuple(sensor.coverage for sensor in seeing if sensor.coverage)
        self._publish(coverage, drone, max(sensor.stamp_s for sensor in heard.values()))
        self._heard = heard
        return None

    def refuse(self, sensor: str, detail: str) -> None:
        """Its message was nonsense. That is a fault until it gives a sound one."""
        fault = Fault(Reason.SENSOR_INVALID, f"The {sensor} sensor is unusable. {detail}")
        self._heard = {
            **self._heard,
            sensor: replace(self._heard.get(sensor, _Heard()), fault=fault),
        }

    def fault(self, now_s: float) -> Fault | None:
        for sensor, heard in self._heard.items():
            if heard.fault:
                return heard.fault
            if heard.stamp_s - now_s > self._timeout_s:
                detail = f"The {sensor} sensor's stamps lie in the future; set its clock."
                return Fault(Reason.SENSOR_INVALID, detail)
            if now_s - heard.stamp_s > self._timeout_s:
                since = f"for over {self._timeout_s:g} s" if heard.coverage else "yet"
                return Fault(
                    Reason.SENSOR_SILENT,
                    f"The {sensor} sensor has sent nothing new {since}; check it and its stamps.",
                )
        return None

    def onto(self, scene: Scene) -> Scene:
        """The scene with its obstacles. With no sensor, it is the very same scene."""
        if not self._heard:
            return scene
        fault = self.fault(scene.time_s)  # first: a sensor counts as heard once it is in the map
        return replace(scene, obstacles=self.obstacles, sensor_fault=fault)

    def _publish(self, coverage: tuple[Coverage, ...], drone: Floats, stamp_s: float) -> None:
        ranged = stamp_s - self._trail.stamp_s < GROUND_HOLDS_S
        plane = self._trail.plane if ranged else mapped_ground(self._contents, drone)
        self._ground_m = float(plane.point[2]) if plane else min(self._ground_m, 0.0)
        self.obstacles = MapSnapshot(self._contents, plane, coverage, self._ground_m, stamp_s)


def _drone(sweep: Sweep, scene: Scene | None) -> Floats:
    """Its centre at the sweep's stamp."""
    if scene:
        position = scene.own.position[0] + scene.own.velocity[0] * (sweep.stamp_s - scene.time_s)
        if math.dist(position, sweep.pose.position) < MAX_MOUNT_M:
            return np.asarray(position)
    return sweep.pose.position


def _bodies(stamp_s: float, scene: Scene | None) -> Floats:
    """Rows of x, y, radius, lowest z and highest z. A lost target's place is only a guess."""
    rows = []
    for name, track in scene.tracks.items() if scene else ():
        if scene and name not in scene.lost:
            states, words = track.states, f"{track.attributes.get('kind', '')} {name}".lower()
            kind = next((word for word in re.findall("[a-z]+", words) if word in BODIES_M), "")
            x, y, z = states.position[0] + states.velocity[0] * (stamp_s - scene.time_s)
            speed_mps = math.hypot(*states.velocity[0, :2])
            body_m = BODIES_M.get(kind, BODY_M) if speed_mps > DRIVING_MPS else BODY_M
            radius_m, below_m, above_m, ahead_m = body_m
            radius_m += min(float(np.max(track.uncertainty.radius_m)), MOST_BLUR_M)
            east, north = states.velocity[0, :2] / max(speed_mps, DRIVING_MPS)
            rows += [
                (x + east * along_m, y + north * along_m, radius_m, z - below_m, z + above_m)
                for along_m in np.linspace(-ahead_m, ahead_m, 2 * math.ceil(ahead_m) + 1)
            ]
    return np.array(rows, dtype=float).reshape(-1, 5)


def _in_a_body(point: Floats, bodies: Floats) -> bool:
    """Of the ground on which a target stands, the rangefinder takes none."""
    x, y, radius_m, low_m, high_m = bodies.T
    beside_m = np.hypot(x - point[0], y - point[1])
    return bool(((beside_m < radius_m) & (low_m < point[2]) & (point[2] < high_m)).any())
