"""Takes orders in turn, beside the control loop: each is read, read back and put in force."""

import json
import math
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from narcp_ros.guidance.guidance import QUESTION, Guidance, stop_stands
from narcp_ros.guidance.itinerary import STOP
from narcp_ros.guidance.progress import Progress, news
from narcp_ros.orders.fields import HOLDING_VERBS
from narcp_ros.orders.meaning import MAX_LINE_LENGTH, is_meaning, read_without_model
from narcp_ros.orders.order import Order, OrderRefused
from narcp_ros.support.errors import NarcpError, first_line

MAX_WAITING = 8
MAX_UNSAID = 64
CONFIRM_S = 15.0


@dataclass(frozen=True)
class Reply:
    text: str  # the read-back, or why the order was refused
    order: Order | None = None  # None: refused
    reason: str = ""  # of a refusal
    awaits_confirmation: bool = False

    @staticmethod
    def refusing(error: Exception) -> "Reply":
        why = error if isinstance(error, NarcpError) else f"Reading failed: {first_line(error)}"
        reason = getattr(error, "reason", "failed")
        return Reply(str(why) if reason == QUESTION else f"Refused: {why}", reason=reason)


@dataclass(eq=False)
class Ticket:
    """An order on its way through the desk."""

    order: Order | str | OrderRefused  # the last for what could not even be decoded
    check_only: bool = False
    answer: Callable[[Reply], None] = lambda _: None  # called once, perhaps from another thread
    lapses: bool = True  # whether a confirmation can come too late
    holds: bool = False  # the drone is held until these words have been read
    reply: Reply | None = None
    order_id: int | None = None  # once it is in force
    unconfirmed: bool = False  # it was read back, but will never be flown


@dataclass
class _Offer:
    """An order that waits to be confirmed."""

    ticket: Ticket
    order: Order
    lapses_s: float
    heard: bool = False  # its read-back has gone out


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
        on_order: Called whenever an order is put in force.
        confirming: Whether an order waits for `confirm`. A stop never does.
    """

    def __init__(
        self,
        guidance: Guidance,
        targets: Sequence[str],
        on_order: Callable[[], None],
        confirming: bool = False,
        clock_s: Callable[[], float] = time.monotonic,
    ) -> None:
        self._guidance, self._targets, self._on_order = guidance, targets, on_order
        self._confirming, self._clock_s = confirming, clock_s
        self._changed = threading.Condition()
        self._waiting: list[Ticket] = []  # in the order of arrival, the one being read included
        self._newest: Ticket | None = None  # that was no mere check
        self._offer: _Offer | None = None
        self._unsaid: deque[str] = deque(maxlen=MAX_UNSAID)
        self._told = Progress()
        self._open = True
        threading.Thread(target=self._work, name="orders", daemon=True).start()

    def submit(self, ticket: Ticket) -> Ticket:
        order = ticket.order
        with self._changed:
            if not ticket.check_only:
                self._newest = ticket
                self._withdraw("Withdrawn, as new words came")
                ticket.holds = isinstance(order, str) and self.calls_for_hold(order)
            self._waiting.append(ticket)
            try:
                if self._is_stop(order):
                    self._settle(ticket, STOP)
                elif sum(each.holds == ticket.holds for each in self._waiting) > MAX_WAITING:
                    raise OrderRefused("Too many orders are waiting; give fewer at once.", "busy")
            except OrderRefused as error:
                self._settle(ticket, error)
            self._hold_if_needed()
            self._changed.notify()
        return ticket

    def start_with(self, words: str) -> None:
        """Nobody is in the air yet to confirm it, and nothing else was asked for meanwhile."""
        if self._confirming:
            self._guidance.give(STOP)
        self.submit(Ticket(words, lapses=False))

    def calls_for_hold(self, words: str) -> bool:
        return self._guidance.calls_for_hold(words, self._targets)

    def confirm(self, fly: bool) -> tuple[bool, str]:
        """Fly or drop the order that was read back. Returns whether that was done, and a word."""
        with self._changed:
            self._lapse()
            if not (offer := self._offer) or (fly and not offer.heard):
                return False, "No order is waiting to be confirmed."
            self._offer, order = None, offer.order
            done, text = True, f"Dropped: {order.readback}"
            if fly and self._guidance.still_allows(order):
                self._put_in_force(offer.ticket, order)
                text = f"Confirmed: {order.readback}"
            elif fly:
                done, text = False, "Refused: The limits no longer allow it as it was read back."
            offer.ticket.unconfirmed = offer.ticket.order_id is None
            self._unsaid.append(text)
            return done, text

    def keep_standoff(self, standoff_m: float, repeated: bool) -> None:
        """The later of an order and a stand-off counts, but a repeat undoes no order."""
        with self._changed:
            if repeated or not (order := self._guidance.progress().standing):
                return
            changed: Order | None = None
            text = f"Following again, at the stand-off of {standoff_m:g} m."
            if order.verb in HOLDING_VERBS:
                try:
                    wanted = replace(order, distance_m=standoff_m)
                    changed = self._guidance.check(wanted, self._targets)
                except OrderRefused as error:
                    self._refuse(Ticket(order), error)
                    return
                text = changed.readback
            if not changed or changed.distance_m != order.distance_m:
                self._withdraw("Withdrawn, as the stand-off changed")
                self._guidance.give(changed)
                self._unsaid.append(text)

    def sentences(self) -> list[str]:
        """What there is to say since the last call. An order can be confirmed only after that."""
        with self._changed:
            self._lapse()
            before, self._told = self._told, self._guidance.progress()
            said = [*self._unsaid, *news(self._told, before)]
            self._unsaid.clear()
            if self._offer:
                self._offer.heard = True
            return said

    def close(self) -> None:
        with self._changed:
            self._open = False
            self._withdraw("Withdrawn, as the node is stopping")
            while self._waiting:
                self._refuse(self._waiting.pop(), OrderRefused("The node is stopping.", "stopping"))
            self._changed.notify()

    def _is_stop(self, order: Order | str | OrderRefused) -> bool:
        """Also refuses, at once, what cannot be an order."""
        if isinstance(order, OrderRefused):
            raise order
        if isinstance(order, str) and not is_meaning(order[: MAX_LINE_LENGTH + 1]):
            return read_without_model(order, self._targets) == STOP
        return order == STOP

    def _work(self) -> None:
        while ticket := self._next():
            result: Order | Exception
            try:
                assert not isinstance(ticket.order, OrderRefused)
                result = self._guidance.check(ticket.order, self._targets)
            except Exception as error:  # whatever a reader raises, the next order must be heard
                result = error
            with self._changed:
                if ticket not in self._waiting:  # a stop overtook it
                    continue
                is_other = isinstance(result, Order) and result.flown != STOP
                if is_other and ticket is not self._waiting[0]:
                    ticket.holds = False  # it was read out of turn, and now waits for its own
                else:
                    self._settle(ticket, result)
                self._hold_if_needed()

    def _next(self) -> Ticket | None:
        """Words that hold the drone are read first."""
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or not self._open)
            return min(self._waiting, key=lambda each: not each.holds) if self._open else None

    def _hold_if_needed(self) -> None:
        self._guidance.hold(any(ticket.holds for ticket in self._waiting))

    def _settle(self, ticket: Ticket, result: Order | Exception) -> None:
        index = self._waiting.index(ticket)
        del self._waiting[index]
        refused_hold = ticket.holds and isinstance(result, Exception)
        is_stop = isinstance(result, Order) and result.flown == STOP  # its rules wait as usual
        stops = refused_hold or (is_stop and not ticket.check_only)
        if stops:
            self._put_in_force(ticket, STOP)
        if isinstance(result, Exception):
            self._refuse(ticket, stop_stands(result) if refused_hold else result)
        else:
            self._read_back(ticket, result)
        for _ in range(index * stops):
            self._refuse(self._waiting.pop(0), OrderRefused("A stop came after it.", "overtaken"))

    def _read_back(self, ticket: Ticket, order: Order) -> None:
        text = order.readback
        if self._guidance.is_as_near_as_is_safe(order):
            text += " That is as near as is safe."
        flies = order != STOP and not ticket.check_only
        if flies and self._confirming and ticket is not self._newest:
            withdrawn = OrderRefused("New words came before it was read back.", "overtaken")
            self._refuse(ticket, withdrawn)
            return
        awaits = flies and self._confirming
        if awaits:
            wait_s = CONFIRM_S if ticket.lapses else math.inf
            self._offer = _Offer(ticket, order, self._clock_s() + wait_s)
        elif flies:
            self._put_in_force(ticket, order)
        if not ticket.check_only:
            when = f"within {CONFIRM_S:g} s" if ticket.lapses else "to begin"
            self._unsaid.append(text + f" Confirm {when}." * awaits)
        self._answer(ticket, Reply(text, order, awaits_confirmation=awaits))

    def _refuse(self, ticket: Ticket, error: Exception) -> None:
        reply = Reply.refusing(error)
        # A flood is refused once a look, so that it cannot push out what matters.
        if not ticket.check_only and reply.text not in self._unsaid:
            self._unsaid.append(reply.text)
        self._answer(ticket, reply)

    def _answer(self, ticket: Ticket, reply: Reply) -> None:
        ticket.reply = reply
        ticket.answer(reply)

    def _put_in_force(self, ticket: Ticket, order: Order) -> None:
        ticket.order_id = self._guidance.give(order)
        if order.flown:
            self._on_order()

    def _lapse(self) -> None:
        if self._offer and self._clock_s() >= self._offer.lapses_s:
            self._withdraw("Not confirmed in time, so dropped")

    def _withdraw(self, why: str) -> None:
        if offer := self._offer:
            self._offer, offer.ticket.unconfirmed = None, True
            self._unsaid.append(f"{why}: {offer.order.readback}")
