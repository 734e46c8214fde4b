"""The action narcp/fly_order: an order as the goal, its progress as feedback."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from types import ModuleType
from typing import Any

from rclpy.action.server import ActionServer, CancelResponse
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.task import Future
from std_msgs.msg import Header

from narcp_ros.bridges.ros_messages import stamp_at
from narcp_ros.control.order_desk import Ticket
from narcp_ros.guidance.progress import BOUNDARIES, OrderState, Progress
from narcp_ros.nodes.control.progress_topic import EVERY_S, progress_message
from narcp_ros.nodes.runner import NarcpNode

CLOSING_S = 0.3  # for the last results to go out


@dataclass
class _Goal:
    handle: Any
    ticket: Ticket
    ended: Future
    fed_s: float = 0.0


class OrderAction:
    """`take` hands a request's order to the desk. The executor serves all of this."""

    def __init__(
        self,
        node: NarcpNode,
        actions: ModuleType,
        messages: ModuleType,
        take: Callable[[str, str], Ticket],
        stop: Callable[[], object],
    ) -> None:
        self._node, self._kind, self._messages = node, actions.FlyOrder, messages
        self._take, self._stop = take, stop
        self._goals: list[_Goal] = []
        self._server = ActionServer(
            node,
            self._kind,
            "narcp/fly_order",
            self._execute,
            callback_group=ReentrantCallbackGroup(),
            cancel_callback=lambda _: CancelResponse.ACCEPT,
        )

    @property
    def has_goals(self) -> bool:
        return bool(self._goals)

    def update(self, progress: Callable[[], Progress], frame: str) -> None:
        """Give feedback, and end the goals that are over."""
        for goal in list(self._goals):
            order_id = goal.ticket.order_id  # read first, so that the progress is no older
            now = progress()
            header = Header(stamp=stamp_at(self._node.now_s()), frame_id=frame)
            if (code := self._code(goal, order_id, now)) is not None:
                self._end(goal, code, progress_message(self._messages, now, header))
            elif order_id is not None and time.monotonic() >= goal.fed_s + EVERY_S:
                goal.fed_s, message = (
                    time.monotonic(),
                    progress_message(self._messages, now, header),
                )
                goal.handle.publish_feedback(self._kind.Feedback(progress=message))

    def close(self) -> None:
        if self._goals and (executor := self._node.executor):
            for goal in list(self._goals):
                self._end(goal, self._kind.Result.SHUT_DOWN, self._messages.Progress())
            until_s = time.monotonic() + CLOSING_S
            while time.monotonic() < until_s:
                executor.spin_once(timeout_sec=CLOSING_S / 10)

    async def _execute(self, handle: Any) -> Any:
        ticket = self._take(handle.request.words, handle.request.typed)
        self._goals.append(goal := _Goal(handle, ticket, Future(executor=self._node.executor)))
        return await goal.ended

    def _code(self, goal: _Goal, order_id: int | None, now: Progress) -> int | None:
        codes, ticket = self._kind.Result, goal.ticket
        code: int | None = None
        if goal.handle.is_cancel_requested:
            self._stop()
            code = codes.CANCELLED
        elif ticket.reply and not ticket.reply.order:
            code = codes.REPLACED if ticket.reply.reason == "overtaken" else codes.REFUSED
        elif ticket.unconfirmed:
            code = codes.NOT_CONFIRMED
        elif order_id is None or not ticket.reply:
            code = None
        elif ticket.reply.order and not ticket.reply.order.flown:  # only rules
            code = codes.DONE
        elif now.order_id != order_id:
            code = codes.REPLACED
        elif now.state is OrderState.DROPPED:
            code = codes.DROPPED
        elif now.done:
            code = codes.LIMITED if now.held_by in BOUNDARIES else codes.DONE
        return code

    def _end(self, goal: _Goal, code: int, progress: Any) -> None:
        self._goals.remove(goal)
        codes, handle, reply = self._kind.Result, goal.handle, goal.ticket.reply
        {codes.DONE: handle.succeed, codes.CANCELLED: handle.canceled}.get(code, handle.abort)()
        readback, reason = (reply.text, reply.reason) if reply else ("", "")
        goal.ended.set_result(codes(code=code, readback=readback, reason=reason, progress=progress))
