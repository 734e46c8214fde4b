"""A simulated sensor's messages, handed straight to the map."""

import numpy as np

from narcp_ros.core.obstacles import Coverage
from narcp_ros.core.rotation import composed
from narcp_ros.core.scene import Scene
from narcp_ros.estimation.mapping.intake import DOWN
from narcp_ros.estimation.mapping.mapper import Mapper
from narcp_ros.estimation.mapping.sweep import SensorPose, Sweep
from narcp_ros.sim.scenery.rig import Capture, SensorRig
from narcp_ros.sim.scenery.sensors import DepthCamera, LevelScan, Rangefinder, timeout_s
from narcp_ros.support.errors import NarcpError


def sweep_of(capture: Capture) -> Sweep:
    sensor, stamp_s = capture.sensor, capture.stamp_s
    span_m = sensor.nearest_m, sensor.range_m
    if isinstance(sensor, Rangefinder):
        pose = SensorPose.of(capture.position, composed(capture.attitude, DOWN))
        return Sweep.from_range(stamp_s, pose, capture.range_m, span_m)
    pose = SensorPose.of(capture.position, capture.attitude)
    if isinstance(sensor, DepthCamera):
        return Sweep.from_depth(stamp_s, pose, capture.depth_m, sensor.intrinsics, sensor.range_m)
    if isinstance(sensor, LevelScan):
        first_rad = sensor.angles_rad[0]
        return Sweep.from_scan(stamp_s, pose, capture.ranges_m, first_rad, sensor.step_rad, span_m)
    returns = capture.points[np.isfinite(capture.ranges_m)]
    return Sweep.from_points(stamp_s, pose, returns, Coverage(sensor.range_m, *sensor.view_deg))


class MappedRig:
    """Does for a rig what the policy node does for its topics."""

    def __init__(self, rig: SensorRig) -> None:
        self.rig = rig
        kinds = [sensor.kind for sensor in rig.sensors]
        self.mapper = Mapper(kinds, timeout_s(rig.sensors))

    def onto(self, scene: Scene) -> Scene:
        """The scene, with the map of all that has arrived by its time."""
        for capture in self.rig.arrived(scene.time_s):
            try:
                self.mapper.add(sweep_of(capture), scene)
            except NarcpError as error:
                self.mapper.refuse(capture.sensor.kind, str(error))
        return self.mapper.onto(scene)
