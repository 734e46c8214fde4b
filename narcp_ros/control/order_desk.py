"""Takes orders in turn, beside the control loop: each is read, read back and put in force."""

import json
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from narcp_ros.guidance.guidance import Guidance
from narcp_ros.guidance.progress import Progress
from narcp_ros.orders.meaning import MAX_LINE_LENGTH, is_meaning, read_without_model
from narcp_ros.orders.order import HOLDING_VERBS, Order, OrderRefused
from narcp_ros.support.errors import NarcpError, first_line

MAX_WAITING = 8
CONFIRM_S = 15.0
STOP = Order("stop")


@dataclass(frozen=True)
class Reply:
    text: str  # the read-back, or why the order was refused
    order: Order | None = None  # None: refused
    reason: str = ""  # of a refusal
    awaits_confirmation: bool = False

    @staticmethod
    def refusing(error: Exception) -> "Reply":
        why = error if isinstance(error, NarcpError) else f"Reading failed: {first_line(error)}"
        return Reply(f"Refused: {why}", reason=getattr(error, "reason", "failed"))


@dataclass(frozen=True)
class _Ticket:
    order: Order | str
    check_only: bool
    answer: Callable[[Reply], None]


def typed_order(text: str) -> Order | str:
    """An order as JSON, or a line that needs no reader."""
    if is_meaning(text) or not text.lstrip().startswith("{"):
        return text
    try:
        return Order.from_json(json.loads(text[:MAX_LINE_LENGTH]))
    except (json.JSONDecodeError, RecursionError):
        raise OrderRefused(
            f'That is not JSON of up to {MAX_LINE_LENGTH} characters, such as {{"verb": "stop"}}.'
        ) from None


class OrderDesk:
    """No method waits for the reader, and any thread may call any of them.

    Args:
        say: Gets each sentence for whoever gives the orders. It must not block.
        on_order: Called whenever an order is put in force.
        confirming: Whether an order waits for `confirm`. A stop never does.
    """

    def __init__(
        self,
        guidance: Guidance,
        targets: Sequence[str],
        say: Callable[[str], None],
        on_order: Callable[[], None],
        confirming: bool = False,
        clock_s: Callable[[], float] = time.monotonic,
    ) -> None:
        self._guidance, self._targets = guidance, targets
        self._say, self._on_order = say, on_order
        self._confirming, self._clock_s = confirming, clock_s
        self._changed = threading.Condition()
        self._waiting: deque[_Ticket] = deque()  # the first is being read
        self._unconfirmed: tuple[Order, float] | None = None  # with when it lapses
        self._told = Progress()
        self._open = True
        threading.Thread(target=self._work, name="orders", daemon=True).start()

    def submit(
        self,
        order: Order | str,
        check_only: bool = False,
        answer: Callable[[Reply], None] | None = None,
    ) -> None:
        """`answer` is called once, perhaps at once and perhaps from another thread."""
        ticket = _Ticket(order, check_only, answer or (lambda _: None))
        with self._changed:
            try:
                if self._is_stop(order):
                    self._finish(ticket, STOP)
                    for overtaken in () if check_only else self._take_all():
                        self._refuse(overtaken, OrderRefused("A stop came after it.", "overtaken"))
                elif len(self._waiting) >= MAX_WAITING:
                    raise OrderRefused("Too many orders are waiting; give fewer at once.", "busy")
                else:
                    self._waiting.append(ticket)
                    self._changed.notify()
            except OrderRefused as error:
                self._refuse(ticket, error)

    def confirm(self, fly: bool) -> tuple[bool, str]:
        """Fly or drop the order that was read back. Returns whether that was done, and a word."""
        with self._changed:
            self._lapse()
            if not self._unconfirmed:
                return False, "No order is waiting to be confirmed."
            order, self._unconfirmed = self._unconfirmed[0], None
            done, text = True, f"Dropped: {order.readback}"
            try:
                if fly:  # the drone has moved since, and the limits may have changed
                    if self._guidance.check(order, self._targets).readback != order.readback:
                        raise OrderRefused("The limits no longer allow it as it was read back.")
                    self._put_in_force(order)
                    text = f"Confirmed: {order.readback}"
            except OrderRefused as error:
                done, text = False, Reply.refusing(error).text
            self._say(text)
            return done, text

    def keep_standoff(self, standoff_m: float, repeated: bool) -> None:
        """The later of an order and a stand-off counts, but a repeat undoes no stop or move."""
        with self._changed:
            if not (order := self._guidance.progress().standing):
                return
            if order.verb in HOLDING_VERBS and order.distance_m != round(standoff_m, 2):
                try:
                    changed = self._guidance.check(
                        replace(order, distance_m=standoff_m), self._targets
                    )
                except OrderRefused as error:
                    self._say(Reply.refusing(error).text)
                    return
                self._guidance.give(changed)
                self._say(changed.readback)
            elif order.verb not in HOLDING_VERBS and not repeated:
                self._guidance.give(None)
                self._say(f"Following again, at the stand-off of {standoff_m:g} m.")

    def report(self) -> None:
        """Say what is new of the standing order."""
        with self._changed:
            self._lapse()
            before, self._told = self._told, self._guidance.progress()
            if before.order_id != self._told.order_id:
                before = Progress()
            if self._told.order and (text := self._told.news_since(before)):
                self._say(text)

    def close(self) -> None:
        with self._changed:
            self._open = False
            for ticket in self._take_all():
                self._refuse(ticket, OrderRefused("The node is stopping.", "stopping"))
            self._changed.notify()

    def _is_stop(self, order: Order | str) -> bool:
        """Also refuses, at once, text that cannot be an order."""
        if isinstance(order, str) and not is_meaning(order[: MAX_LINE_LENGTH + 1]):
            return read_without_model(order, self._targets) == STOP
        return order == STOP

    def _take_all(self) -> list[_Ticket]:
        return [self._waiting.popleft() for _ in range(len(self._waiting))]

    def _work(self) -> None:
        while ticket := self._next():
            result: Order | Exception
            try:
                result = self._guidance.check(ticket.order, self._targets)
            except Exception as error:  # whatever a reader raises, the next order must be heard
                result = error
            with self._changed:
                if not (self._waiting and self._waiting[0] is ticket):  # a stop overtook it
                    continue
                self._waiting.popleft()
                if isinstance(result, Order):
                    self._finish(ticket, result)
                else:
                    self._refuse(ticket, result)

    def _next(self) -> _Ticket | None:
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or not self._open)
            return self._waiting[0] if self._open else None

    def _finish(self, ticket: _Ticket, order: Order) -> None:
        awaits = self._confirming and order != STOP and not ticket.check_only
        if not ticket.check_only:
            self._unconfirmed = (order, self._clock_s() + CONFIRM_S) if awaits else None
            if not awaits:
                self._put_in_force(order)
            self._say(order.readback + (f" Confirm within {CONFIRM_S:g} s." if awaits else ""))
        ticket.answer(Reply(order.readback, order, awaits_confirmation=awaits))

    def _refuse(self, ticket: _Ticket, error: Exception) -> None:
        reply = Reply.refusing(error)
        if not ticket.check_only:
            self._say(reply.text)
        ticket.answer(reply)

    def _put_in_force(self, order: Order) -> None:
        self._guidance.give(order)
        self._on_order()

    def _lapse(self) -> None:
        if self._unconfirmed and self._clock_s() >= self._unconfirmed[1]:
            self._say(f"Not confirmed in time, so dropped: {self._unconfirmed[0].readback}")
            self._unconfirmed = None
