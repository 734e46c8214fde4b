"""The safety filter's limits as parameters: logged at the start, and changeable in flight."""

import re
import sys
from collections.abc import Iterator
from dataclasses import fields, replace
from itertools import pairwise
from pathlib import Path
from typing import Any

from ruamel import yaml
from ruamel.yaml.error import YAMLError

from narcp_ros.nodes.control.log import DeferredLog
from narcp_ros.nodes.control.settings_topic import SettingsTopic
from narcp_ros.nodes.runner import NarcpNode
from narcp_ros.safety.limits import Limits
from narcp_ros.safety.vehicles import VEHICLE_NAMES, limits_for
from narcp_ros.support.errors import NarcpError, first_line
from narcp_ros.support.text import decode_text

NAMES = tuple(limit.name for limit in fields(Limits) if limit.name != "keep_out")
ASSUMED = tuple(name for name in NAMES if name.startswith("vehicle_"))


class LimitParameters:
    """Any thread may read `in_force`."""

    def __init__(self, node: NarcpNode, log: DeferredLog) -> None:
        self._node, self._log, params = node, log, node.params
        _refuse_limits_for_others(node)
        about = f"What the filter assumes: {', '.join(VEHICLE_NAMES)}, or a file from `narcp fit`."
        vehicle = params.text("vehicle", "nominal", about)
        usual = limits_for(vehicle)
        for limit in fields(Limits):
            if limit.metadata:
                default = getattr(usual, limit.name)
                params.number(limit.name, default, on_change=self._change, **limit.metadata)
        about = "The geofence's centre: x, y (m)."
        params.numbers("fence_center", usual.fence_center, about, self._change)
        params.refuse_misspelt(("vehicle", "keep_out", *NAMES))
        self.in_force = self._read()
        self._vehicle, self._usual = vehicle, usual
        params.check_together(self._check)

    def announce(self) -> None:
        """Once all parameters are accepted, so that a wrong one gets its one line alone."""
        node, vehicle, usual = self._node, self._vehicle, self._usual
        logger = node.get_logger()
        logger.info(f"Limits, for the vehicle {vehicle}: {self.in_force.describe()}.")
        overridden = [
            name for name in ASSUMED if getattr(self.in_force, name) != getattr(usual, name)
        ]
        if overridden and vehicle != "nominal":
            logger.warning(f"Set apart, and so not as for {vehicle}: {', '.join(overridden)}.")
        SettingsTopic(node, self._brakes_as_nominal)

    def _brakes_as_nominal(self) -> bool:
        nominal = limits_for("nominal")
        return all(getattr(self.in_force, name) == getattr(nominal, name) for name in ASSUMED)

    def _read(self) -> Limits:
        return Limits(**{name: self._node.get_parameter(name).value for name in NAMES})

    def _check(self, values: dict[str, Any]) -> Limits:
        return replace(self.in_force, **{name: values[name] for name in NAMES if name in values})

    def _change(self, _value: object) -> None:
        """All that were set together take effect together."""
        if (limits := self._read()) != self.in_force:
            self.in_force = limits
            self._log.say(limits, f"The limits are now: {limits.describe()}.", warning=False)


def _refuse_limits_for_others(node: NarcpNode) -> None:
    """ROS ignores a section of a parameter file in silence unless its name matches the node's.

    A file for several drones is fine, if each limit in it is also set under this node's own name.
    """
    ours = node.get_fully_qualified_name()
    for path in (Path(word) for flag, word in pairwise(sys.argv) if flag == "--params-file"):
        # Not loaded, since ROS takes what a loader refuses: a key twice, or launch_ros's tags.
        try:
            text = decode_text(path.read_bytes()).expandtabs(2)
            trees = list(yaml.YAML(typ="safe", pure=True).compose_all(text))
        except (OSError, YAMLError) as error:
            raise NarcpError(
                f"Cannot see whose limits {path} sets ({first_line(error)}); save it as plain YAML."
            ) from error
        sections = [section for tree in trees for section in _sections(tree, "")]
        own = {key for section, values in sections if section == ours for key in values}
        for section, values in sections:
            matched = _matches(section, ours)
            for name in sorted({*NAMES, "keep_out"} & values - own):
                # Not every distribution takes every wildcard.
                if not (matched and node.params.was_given(name)):
                    raise NarcpError(
                        f"{name} under {section} in {path} would not be in force, because this "
                        f"node is {ours}; put the limits under /** or {ours}."
                    )


def _matches(section: str, name: str) -> bool:
    wildcards = {"*": r"/\w+", "**": r"(/\w+)*"}
    parts = (wildcards.get(part, re.escape(f"/{part}")) for part in section.split("/") if part)
    return re.fullmatch("".join(parts), name) is not None


def _sections(tree: yaml.Node, name: str) -> Iterator[tuple[str, set[str]]]:
    """Each section's full name, and the parameters that it sets."""
    for key, value in tree.value if isinstance(tree, yaml.MappingNode) else ():
        if key.value == "ros__parameters" and isinstance(value, yaml.MappingNode):
            yield name, {str(parameter.value) for parameter, _ in value.value}
        else:
            yield from _sections(value, f"{name}/{str(key.value).strip('/')}")
