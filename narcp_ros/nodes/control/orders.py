"""The policy node's topics, services and action for orders.

A thread of its own reads the topic and tells the news. On a timer, the executor would take Python
from the control thread for over a millisecond each time, so it is woken only to answer a caller.
"""

import json
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from functools import partial
from types import SimpleNamespace
from typing import Any

from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.qos import QoSProfile, ReliabilityPolicy
from rclpy.task import Future
from std_msgs.msg import String
from std_srvs.srv import SetBool

from narcp_ros.bridges.ros_messages import generated_actions, generated_messages, generated_services
from narcp_ros.control.loop import ControlLoop
from narcp_ros.control.order_desk import MAX_UNSAID, OrderDesk, Reply, Ticket, typed_order
from narcp_ros.guidance.itinerary import STOP
from narcp_ros.nodes import qos
from narcp_ros.nodes.control.inputs import PolledInputs
from narcp_ros.nodes.control.order_action import OrderAction
from narcp_ros.nodes.plain_orders import SERVICE, PlainOrder, words_in
from narcp_ros.nodes.runner import NarcpNode
from narcp_ros.orders.meaning import MAX_TEXT_LENGTH
from narcp_ros.orders.order import Order, OrderRefused, find_target
from narcp_ros.orders.reader_process import ReaderProcess
from narcp_ros.support.console import printable
from narcp_ros.support.errors import NarcpError

POLL_S = 0.025  # polled, so that a flood costs no more than this many looks
DEPTH = 2048  # so that a stop is not pushed out by what follows it before the next look
MAX_TAKEN = 32  # of one look's messages; of the rest, only those with a stop in them count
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
        if operator := node.params.text("operator", "", "The target that gives the orders."):
            try:
                loop.guidance.operator = find_target(operator, targets)
            except OrderRefused as error:
                raise NarcpError(f"The parameter operator is wrong. {error}") from None
        self._node, self._guidance = node, loop.guidance
        self._reader = loop.guidance.read = ReaderProcess(loop.pilot.name)
        self.frame = ""
        self._unanswered: deque[tuple[Future, Reply]] = deque()
        self._twins: dict[tuple[int, str], deque[float]] = {}  # when each was heard, and by which
        self._taken = 0  # in this look
        self._shown: object = None
        self.desk = OrderDesk(loop.guidance, targets, on_order, confirming)

        self._heard = node.create_publisher(String, "narcp/heard", qos.RELIABLE)
        self._readback = node.create_publisher(
            String, "narcp/readback", QoSProfile(depth=MAX_UNSAID)
        )
        self._standing = node.create_publisher(String, "narcp/standing_order", qos.LATCHED)
        self._inputs = PolledInputs(node)
        for index, profile in enumerate(ORDER_QOS):
            self._inputs.add(String, "narcp/order", profile, partial(self._on_words, index))
        node.create_service(SetBool, "narcp/confirm", self._on_confirm)
        group = ReentrantCallbackGroup()  # a stop must get in while another order is read
        node.create_service(PlainOrder, SERVICE, self._on_plain_request, callback_group=group)
        if services := generated_services():
            node.create_service(
                services.GiveOrder, "narcp/give_order", self._on_request, callback_group=group
            )
        actions, messages = generated_actions(), generated_messages()
        self._action = None
        if actions and messages:
            self._action = OrderAction(node, actions, messages, self._take, self._stop)
        self._wake = node.create_guard_condition(self._answer)
        self._turn, self._closing = threading.Lock(), threading.Event()
        self._lookout = threading.Thread(
            target=self._look_out, args=[min(POLL_S, loop.period_s / 2)], name="words", daemon=True
        )
        if preload:
            self._reader.start()
        if first:
            self.desk.start_with(first)
            self._tell_heard(first)
        self._lookout.start()

    def close(self) -> None:
        self._closing.set()
        self._lookout.join()
        self.desk.close()
        self._reader.close()
        if self._action:
            self._action.close()

    def _on_words(self, subscription: int, message: String, _arrival_s: float) -> None:
        now_s, words = time.monotonic(), message.data[: MAX_TEXT_LENGTH + 1]
        if heard_s := self._twins.get((1 - subscription, words)):
            heard_s.popleft()
            return
        self._twins.setdefault((subscription, words), deque()).append(now_s)
        self._taken += 1
        if self._taken <= MAX_TAKEN or self.desk.calls_for_hold(message.data):
            self._take(message.data)

    def _look_out(self, every_s: float) -> None:
        told_s = 0.0
        try:
            while not self._closing.wait(every_s):
                self._look()
                if time.monotonic() - told_s >= POLL_S:
                    told_s = time.monotonic()
                    self._tell()
                    if self._unanswered or (self._action and self._action.has_goals):
                        self._wake.trigger()
        except Exception as error:  # the node must not fly on deaf
            self._node.stop(error)

    def _look(self) -> None:
        with self._turn:
            self._taken, stale_s = 0, time.monotonic() - TWIN_S
            for key, heard_s in list(self._twins.items()):
                while heard_s and heard_s[0] < stale_s:
                    heard_s.popleft()
                if not heard_s:
                    del self._twins[key]
            self._inputs.poll(0.0, simulated=True)

    def _take(
        self,
        words: str,
        typed: str = "",
        check_only: bool = False,
        answer: Callable[[Reply], None] = lambda _: None,
    ) -> Ticket:
        order: Order | str | OrderRefused
        try:
            if words and typed:
                raise OrderRefused("Give the order in `words` or in `typed`, not in both.")
            order = typed_order(typed) if typed else words
        except OrderRefused as error:
            order = error
        ticket = self.desk.submit(Ticket(order, check_only, answer))
        if not check_only:
            self._tell_heard(words or typed)
        return ticket

    def _tell_heard(self, text: str) -> None:
        self._heard.publish(String(data=printable(text[: MAX_TEXT_LENGTH + 1])))

    def _stop(self) -> None:
        self.desk.submit(Ticket(STOP))

    async def _on_request(self, request: Any, response: Any) -> Any:
        answered: Future = Future(executor=self._node.executor)

        def answer(reply: Reply) -> None:
            self._unanswered.append((answered, reply))

        self._take(request.words, request.typed, request.check_only, answer)
        reply = await answered
        assert reply is not None
        response.accepted, response.awaits_confirmation = (
            bool(reply.order),
            reply.awaits_confirmation,
        )
        response.typed = json.dumps(reply.order.to_json()) if reply.order else ""
        response.readback, response.reason = reply.text, reply.reason
        return response

    async def _on_plain_request(self, request: Any, response: Any) -> Any:
        try:
            words, check_only = words_in(request)
        except OrderRefused as error:
            response.message = str(error)
            return response
        asked = SimpleNamespace(words=words, typed="", check_only=check_only)
        answer = await self._on_request(asked, SimpleNamespace())
        response.success, response.message = answer.accepted, json.dumps(vars(answer))
        return response

    def _on_confirm(self, request: SetBool.Request, response: SetBool.Response) -> SetBool.Response:
        self._look()  # words that came before this withdraw the order
        response.success, response.message = self.desk.confirm(request.data)
        return response

    def _answer(self) -> None:
        # Taken first, so that no answer goes out before its order can be confirmed.
        answers = [self._unanswered.popleft() for _ in range(len(self._unanswered))]
        self._tell()
        for answered, reply in answers:
            answered.set_result(reply)
        if self._action:
            self._action.update(self._guidance.progress, self.frame)

    def _tell(self) -> None:
        with self._turn:
            for text in self.desk.sentences():
                self._readback.publish(String(data=text))
            if (standing := self._guidance.progress().standing) != self._shown:
                self._shown = standing
                self._standing.publish(String(data=standing.readback if standing else ""))
