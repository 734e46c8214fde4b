"""The states of a flight for a node that only looks on, and is not told the targets' names."""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from rclpy.node import Node
from rclpy.qos import QoSProfile

from narcp_ros.estimation.estimator import Estimator
from narcp_ros.estimation.sources import WATCHING, Sources
from narcp_ros.nodes.control.inputs import Handler, PolledInputs
from narcp_ros.nodes.state_topics import TARGET_TYPES, state_topics
from narcp_ros.orders.order import MAX_TARGETS

Subscribe = Callable[[PolledInputs, Any, str, QoSProfile, Handler], None]


def named_targets(node: Node) -> tuple[str, ...]:
    """Each NAME for which the node's namespace has a topic targets/NAME/…."""
    prefix = re.escape(node.get_namespace().rstrip("/"))
    pattern = rf"{prefix}/targets/([A-Za-z]\w{{0,63}})/(?:{'|'.join(TARGET_TYPES)})"
    found = (re.fullmatch(pattern, name) for name, _ in node.get_topic_names_and_types())
    names = {match[1].lower().strip("_"): match[1] for match in found if match}
    return tuple(sorted(names.values()))[:MAX_TARGETS]


class WatchedStates:
    def __init__(self, node: Node, subscribe: Subscribe = PolledInputs.add) -> None:
        self._node, self._subscribe = node, subscribe
        self._follow(WATCHING)

    def look_for_targets(self) -> None:
        """When the names have changed, the estimator starts afresh."""
        if (sources := replace(WATCHING, targets=named_targets(self._node))) != self._sources:
            self.start_afresh(sources)

    def start_afresh(self, sources: Sources) -> None:
        self.inputs.close()
        self._follow(sources)

    def _follow(self, sources: Sources) -> None:
        self._sources, self.inputs = sources, PolledInputs(self._node)
        self.estimator = Estimator(sources)
        for topic in state_topics(self.estimator):
            self._subscribe(self.inputs, *topic)
