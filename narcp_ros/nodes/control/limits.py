"""The safety filter's limits as parameters: logged at the start, and changeable in flight."""

import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import fields, replace
from itertools import pairwise
from typing import Any

from narcp_ros.nodes.control.log import DeferredLog
from narcp_ros.nodes.runner import NarcpNode
from narcp_ros.safety.limits import Limits
from narcp_ros.safety.vehicles import VEHICLE_NAMES, limits_for
from narcp_ros.support.errors import NarcpError
from narcp_ros.support.yaml_file import read_yaml

NAMES = tuple(limit.name for limit in fields(Limits))


class LimitParameters:
    """Any thread may read `in_force`."""

    def __init__(self, node: NarcpNode, log: DeferredLog) -> None:
        self._node, self._log, params = node, log, node.params
        about = f"What the filter assumes: {', '.join(VEHICLE_NAMES)}, or a file from `narcp fit`."
        vehicle = params.text("vehicle", "nominal", about)
        usual = limits_for(vehicle)
        for limit in fields(Limits):
            if limit.metadata:
                default = getattr(usual, limit.name)
                params.number(limit.name, default, on_change=self._change, **limit.metadata)
        about = "The geofence's centre: x, y (m)."
        params.numbers("fence_center", usual.fence_center, about, self._change)
        self.in_force = self._read()
        self._vehicle, self._usual = vehicle, usual
        params.check_together(self._check)

    def announce(self) -> None:
        """Once all parameters are accepted, so that a wrong one gets its one line alone."""
        node, vehicle, usual = self._node, self._vehicle, self._usual
        logger = node.get_logger()
        logger.info(f"Limits, for the vehicle {vehicle}: {self.in_force.describe()}.")
        apart = [
            name
            for name in NAMES
            if name.startswith("vehicle_") and getattr(self.in_force, name) != getattr(usual, name)
        ]
        if apart and vehicle != "nominal":
            logger.warning(f"Set apart, and so not as for {vehicle}: {', '.join(apart)}.")
        for path, section in _sections_for_others(node):
            logger.warning(
                f"The limits under {section} in {path} are not in force, because this node is "
                f"{node.get_fully_qualified_name()}; put them under /**."
            )

    def _read(self) -> Limits:
        return Limits(**{name: self._node.get_parameter(name).value for name in NAMES})

    def _check(self, values: dict[str, Any]) -> Limits:
        return replace(self.in_force, **{name: values[name] for name in NAMES if name in values})

    def _change(self, _value: object) -> None:
        """All that were set together take effect together."""
        if (limits := self._read()) != self.in_force:
            self.in_force = limits
            self._log.say(limits, f"The limits are now: {limits.describe()}.", warning=False)


def _sections_for_others(node: NarcpNode) -> Iterator[tuple[str, str]]:
    """Where a parameter file sets limits under a name that ROS did not match with this node."""
    for flag, path in pairwise(sys.argv):
        if flag == "--params-file":
            with suppress(NarcpError):  # ROS has accepted the file
                for section, values in _sections(read_yaml(path), ""):
                    ours = "*" in section or section == node.get_fully_qualified_name()
                    unset = (name in values and not node.params.was_given(name) for name in NAMES)
                    if any(unset) if ours else not values.keys().isdisjoint(NAMES):
                        yield path, section


def _sections(tree: Mapping[Any, Any], name: str) -> Iterator[tuple[str, Mapping[Any, Any]]]:
    for key, value in tree.items():
        if key == "ros__parameters" and isinstance(value, Mapping):
            yield name, value
        elif isinstance(value, Mapping):
            yield from _sections(value, f"{name}/{str(key).strip('/')}")
