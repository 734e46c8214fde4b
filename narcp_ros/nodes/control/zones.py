"""The parameter keep_out: its zones join the limits, and until they can, the drone hovers."""

from dataclasses import replace

from narcp_ros.core.faults import Fault
from narcp_ros.core.scene import Scene
from narcp_ros.estimation.estimator import Estimator
from narcp_ros.nodes.parameters import Parameters
from narcp_ros.safety.limits import Limits


class ZoneParameter:
    def __init__(self, params: Parameters, estimator: Estimator) -> None:
        self._estimator, self._keep_out = estimator, None
        self._joined: tuple[Limits, Limits] | None = None  # without the zones, and with them
        if path := params.text("keep_out", "", "A GeoJSON or QGroundControl file of zones."):
            from narcp_ros.estimation.keep_out import KeepOut  # shapely is slow to import

            self._keep_out, estimator.needs_anchor = KeepOut(path), True

    def onto(self, scene: Scene | Fault) -> Scene | Fault:
        if not self._keep_out or isinstance(scene, Fault):
            return scene
        fault = self._keep_out.update(self._estimator.anchor, scene.own.position[0])
        return replace(scene, sensor_fault=fault) if fault else scene

    def within(self, limits: Limits) -> Limits:
        """The same object while nothing changes."""
        if not self._keep_out:
            return limits
        zones = self._keep_out.zones
        if not (self._joined and self._joined[0] is limits and self._joined[1].keep_out is zones):
            self._joined = limits, replace(limits, keep_out=zones)
        return self._joined[1]
