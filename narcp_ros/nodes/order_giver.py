"""Gives a simulated flight its orders on time, as a person would: on narcp/order."""

from collections import deque
from collections.abc import Sequence

from std_msgs.msg import String

from narcp_ros.nodes.flight_logger import EVERY_MESSAGE, FlightLogger
from narcp_ros.nodes.runner import NarcpNode
from narcp_ros.scenes.cues import Cue, parse_script


def scripted_orders(node: NarcpNode) -> Sequence[Cue]:
    about = 'Orders to give, one a line, such as "12: circle it"'
    return parse_script(node.params.text("orders", "", about).splitlines())


class OrderGiver:
    def __init__(self, node: NarcpNode, cues: Sequence[Cue], log: FlightLogger | None) -> None:
        self._cues, self._log = deque(cues), log
        self._publisher = node.create_publisher(String, "narcp/order", EVERY_MESSAGE)

    def give_due(self, episode_time_s: float) -> None:
        cues = self._cues
        while (
            cues and cues[0].time_s <= episode_time_s and self._publisher.get_subscription_count()
        ):
            words = cues.popleft().words
            self._publisher.publish(String(data=words))
            if self._log:
                self._log.order_given(words)
