"""A file's zones in the odometry's frame, once a fix ties that frame to the Earth."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from narcp_ros.core.faults import Fault, Reason
from narcp_ros.core.geodesy import geodetic_to_enu
from narcp_ros.core.state import Floats, Vector
from narcp_ros.core.zones import Zone
from narcp_ros.estimation.fixes import Anchor
from narcp_ros.estimation.zone_file import place_zones, read_zones
from narcp_ros.support.errors import NarcpError

DRIFT_M = 0.25  # of the odometry against the Earth, after which the zones are moved along
REPLACED_M = 2000.0  # the origin has leapt, so the zones are placed afresh
MOST_INSIDE_M = 30.0  # from deeper it does not set off to leave a zone: the file may be wrong
UNPLACED = Fault(
    Reason.NO_FIX, "The keep_out zones cannot be placed; publish uav/fix or narcp/origin."
)


class KeepOut:
    """Its `zones` are the same tuple until they move."""

    def __init__(self, path: Path | str) -> None:
        self.zones: tuple[Zone, ...] = ()
        self._on_earth = read_zones(path)
        self._origin: Vector | None = None  # the fix about which they were placed
        self._placed: tuple[Zone, ...] | Fault = UNPLACED
        self._anchor: Anchor | None = None
        self._shift_m = np.full(2, np.inf)
        self._begun = False

    def update(self, anchor: Anchor | None, position: Floats) -> Fault | None:
        """Why the drone, which is at that position, must not fly, if so."""
        if anchor and anchor is not self._anchor and not anchor.fix.is_null:
            self._anchor = anchor
            self._follow(anchor)
        if isinstance(self._placed, Fault):
            return self._placed
        for zone in () if self._begun else self.zones:
            if (depth_m := -float(zone.distance_m(position))) > MOST_INSIDE_M:
                side = "outside" if zone.inverted else "inside"
                return Fault(
                    Reason.KEEP_OUT,
                    f"The drone is {depth_m:.0f} m {side} the zone {zone.name} of keep_out; "
                    "check the file, or take the drone to where it may fly.",
                )
        self._begun = True
        return None

    def _follow(self, anchor: Anchor) -> None:
        fix = anchor.fix.place
        if self._origin is None or np.hypot(*geodetic_to_enu(fix, self._origin)[:2]) > REPLACED_M:
            self._origin, self._shift_m = fix, np.full(2, np.inf)
            try:
                self._placed = place_zones(self._on_earth, fix)
            except NarcpError as error:
                self._placed = Fault(Reason.KEEP_OUT, str(error))
        shift_m = np.subtract(anchor.position, geodetic_to_enu(fix, self._origin))[:2]
        if not isinstance(self._placed, Fault) and np.hypot(*(shift_m - self._shift_m)) > DRIFT_M:
            self._shift_m = shift_m
            self.zones = tuple(
                replace(zone, corners=zone.corners + shift_m) for zone in self._placed
            )
