"""The policy node's topics and services for orders. The executor serves them all."""

import json
import time
from collections import deque
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.qos import QoSProfile, ReliabilityPolicy
from rclpy.task import Future
from std_msgs.msg import String
from std_srvs.srv import SetBool

from narcp_ros.bridges.ros_messages import generated_services
from narcp_ros.control.loop import ControlLoop
from narcp_ros.control.order_desk import OrderDesk, Reply, typed_order
from narcp_ros.nodes import qos
from narcp_ros.nodes.control.inputs import PolledInputs
from narcp_ros.nodes.distros import steady_clock
from narcp_ros.nodes.runner import NarcpNode
from narcp_ros.orders.meaning import MAX_TEXT_LENGTH
from narcp_ros.orders.order import OrderRefused
from narcp_ros.orders.reader_process import ReaderProcess
from narcp_ros.support.console import printable

POLL_S = 0.025  # polled, so that a flood costs no more than this many looks
DEPTH = 32
MAX_UNSAID = 64
TWIN_S = 1.0  # within which the two subscriptions hear the same message
# Neither gets what was latched before the node started. The first loses nothing, and the second
# also hears a publisher that is not reliable.
ORDER_QOS = tuple(
    QoSProfile(depth=DEPTH, reliability=kind)
    for kind in (ReliabilityPolicy.RELIABLE, ReliabilityPolicy.BEST_EFFORT)
)


class Orders:
    def __init__(
        self,
        node: NarcpNode,
        loop: ControlLoop,
        targets: Sequence[str],
        on_order: Callable[[], None],
    ) -> None:
        flag = node.params.flag
        confirming = flag("confirm_orders", False, "Fly an order only after narcp/confirm.")
        preload = flag("preload_reader", False, "Load the reader now, not with the first words.")
        first = node.params.text("order", "", "An order to start with, in words or as a line.")
        self._node, self._guidance = node, loop.guidance
        self._reader = loop.guidance.read = ReaderProcess(loop.pilot.name)
        self._unsaid: deque[str] = deque(maxlen=MAX_UNSAID)
        self._unanswered: deque[tuple[Future, Reply]] = deque()
        self._twins: deque[tuple[float, int, str]] = deque(maxlen=4 * DEPTH)
        self._shown: object = None
        self.desk = OrderDesk(loop.guidance, targets, self._unsaid.append, on_order, confirming)

        self._heard = node.create_publisher(String, "narcp/heard", qos.RELIABLE)
        self._readback = node.create_publisher(
            String, "narcp/readback", QoSProfile(depth=MAX_UNSAID)
        )
        self._standing = node.create_publisher(String, "narcp/standing_order", qos.LATCHED)
        self._inputs = PolledInputs(node)
        for index, profile in enumerate(ORDER_QOS):
            self._inputs.add(String, "narcp/order", profile, partial(self._on_words, index))
        node.create_service(SetBool, "narcp/confirm", self._on_confirm)
        if services := generated_services():
            group = ReentrantCallbackGroup()  # a stop must get in while another order is read
            node.create_service(
                services.GiveOrder, "narcp/give_order", self._on_request, callback_group=group
            )
        node.create_timer(POLL_S, self._tick, clock=steady_clock())
        if preload:
            self._reader.start()
        if first:
            self._submit(first)

    def close(self) -> None:
        self.desk.close()
        self._reader.close()

    def _on_words(self, subscription: int, message: String, _arrival_s: float) -> None:
        now_s, key = time.monotonic(), message.data[: MAX_TEXT_LENGTH + 1]
        for twin in self._twins:
            if twin[1:] == (1 - subscription, key) and now_s - twin[0] < TWIN_S:
                self._twins.remove(twin)
                return
        self._twins.append((now_s, subscription, key))
        self._submit(message.data)

    def _submit(self, words: str) -> None:
        self._tell_heard(words)
        self.desk.submit(words)

    def _tell_heard(self, words: str) -> None:
        self._heard.publish(String(data=printable(words[: MAX_TEXT_LENGTH + 1])))

    async def _on_request(self, request: Any, response: Any) -> Any:
        if not request.check_only:
            self._tell_heard(request.words or request.typed)
        answered: Future = Future(executor=self._node.executor)
        try:
            if request.words and request.typed:
                raise OrderRefused("Give the order in `words` or in `typed`, not in both.")
            order = typed_order(request.typed) if request.typed else request.words
            self.desk.submit(
                order, request.check_only, lambda reply: self._unanswered.append((answered, reply))
            )
            reply = await answered
        except OrderRefused as error:
            reply = Reply.refusing(error)
        assert reply is not None
        response.accepted, response.awaits_confirmation = (
            bool(reply.order),
            reply.awaits_confirmation,
        )
        response.typed = json.dumps(reply.order.to_json()) if reply.order else ""
        response.readback, response.reason = reply.text, reply.reason
        return response

    def _on_confirm(self, request: SetBool.Request, response: SetBool.Response) -> SetBool.Response:
        response.success, response.message = self.desk.confirm(request.data)
        return response

    def _tick(self) -> None:
        self._inputs.poll(0.0, simulated=True)
        self.desk.report()
        while self._unanswered:
            answered, reply = self._unanswered.popleft()
            answered.set_result(reply)
        last = None
        while self._unsaid:
            text = self._unsaid.popleft()
            if text != last or not text.startswith("Refused"):  # a flood is refused once a look
                self._readback.publish(String(data=text))
            last = text
        if (standing := self._guidance.progress().standing) != self._shown:
            self._shown = standing
            self._standing.publish(String(data=standing.readback if standing else ""))
