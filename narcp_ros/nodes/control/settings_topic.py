"""narcp/settings: how the policy node is set up, for a bridge, the doctor and the monitor."""

from collections.abc import Callable
from dataclasses import fields

from diagnostic_msgs.msg import DiagnosticStatus, KeyValue

from narcp_ros.estimation.sources import Sources
from narcp_ros.nodes import qos
from narcp_ros.nodes.distros import steady_clock
from narcp_ros.nodes.runner import NarcpNode
from narcp_ros.nodes.state_topics import TARGET_TYPES
from narcp_ros.policy.decision_messages import TOPICS as DECISION_TOPICS
from narcp_ros.tools.monitor.survey import COMMAND_TOPIC, OWN_TOPIC, SETTINGS_TOPIC, NodeSettings

LOOK_S = 0.25
FIXED_TOPICS = (OWN_TOPIC, COMMAND_TOPIC, "uav/fix", "narcp/origin", "narcp/standoff")


class SettingsTopic:
    """It first publishes once the node spins, when all parameters have been declared."""

    def __init__(self, node: NarcpNode, brakes_as_nominal: Callable[[], bool]) -> None:
        self._node, self._brakes_as_nominal = node, brakes_as_nominal
        self._publisher = node.create_publisher(DiagnosticStatus, SETTINGS_TOPIC, qos.LATCHED)
        self._published: NodeSettings | None = None
        node.create_timer(LOOK_S, self._publish_on_change, clock=steady_clock())

    def _publish_on_change(self) -> None:
        node = self._node
        given = {
            each.name: node.get_parameter(each.name).value
            for each in fields(NodeSettings)
            if node.has_parameter(each.name)
        }
        given["targets"] = targets = tuple(filter(None, given["targets"]))
        topics = self._published.topics if self._published else self._resolve(targets)
        settings = NodeSettings(**given, brakes_as_nominal=self._brakes_as_nominal(), topics=topics)
        if settings != self._published:
            self._published = settings
            values = [KeyValue(key=key, value=text) for key, text in settings.to_texts().items()]
            name = f"{node.get_fully_qualified_name()}: settings"
            self._publisher.publish(DiagnosticStatus(name=name, values=values))

    def _resolve(self, targets: tuple[str, ...]) -> dict[str, str]:
        prefixes = Sources(targets=targets).prefixes().values()
        names = [*FIXED_TOPICS, *DECISION_TOPICS.values()]
        names += [f"{prefix}/{source}" for prefix in prefixes for source in TARGET_TYPES]
        return {name: self._node.resolve_topic_name(name) for name in names}
