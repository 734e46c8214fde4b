"""Gives a simulated flight its orders on time, as a person would: on narcp/order."""

from collections import deque
from collections.abc import Sequence

from std_msgs.msg import String

from narcp_ros.nodes.flight_logger import EVERY_MESSAGE
from narcp_ros.nodes.runner import NarcpNode
from narcp_ros.scenes.cues import Cue


class OrderGiver:
    def __init__(self, node: NarcpNode, cues: Sequence[Cue]) -> None:
        self._cues = deque(cues)
        self._publisher = node.create_publisher(String, "narcp/order", EVERY_MESSAGE)

    def give_due(self, episode_time_s: float) -> None:
        cues = self._cues
        while (
            cues and cues[0].time_s <= episode_time_s and self._publisher.get_subscription_count()
        ):
            self._publisher.publish(String(data=cues.popleft().words))
