"""The desk with a real pilot. Its reader is a gate, so that a test decides when reading ends."""

import queue
import threading

import pytest

from narcp_ros import Order, State
from narcp_ros.control.order_desk import CONFIRM_S, MAX_WAITING, OrderDesk, Ticket, typed_order
from narcp_ros.guidance.progress import HeldBy
from narcp_ros.orders.meaning import parse_meaning
from narcp_ros.orders.order import OrderRefused
from narcp_ros.policy.loading import load_pilot
from narcp_ros.safety.limits import Limits

TARGETS = {"van": State((8, 0, 30)), "kite": State((0, 9, 30))}
MEANINGS = {"circle": "orbit target=van", "wider": "change distance=9", "rest": "stop"}
MEANINGS |= {"please stop now": "stop", "no, wider": "change distance=9"}


class Office:
    def __init__(self, confirming):
        self.pilot, self.gate, self.now_s = load_pilot("classical"), threading.Event(), 0.0
        self.pilot.read, self.pilot.limits = self._read, Limits()
        self.gate.set()
        self._said, self.replies, self.resumed = [], queue.SimpleQueue(), []
        self.desk = OrderDesk(
            self.pilot.guidance,
            list(TARGETS),
            lambda: self.resumed.append(True),
            confirming,
            lambda: self.now_s,
        )

    def _read(self, words, targets, standing):
        self.gate.wait()
        return parse_meaning(MEANINGS[words], targets, standing)

    def submit(self, order, **options):
        self.desk.submit(Ticket(order, answer=self.replies.put, **options))

    def give(self, order, **options):
        self.submit(order, **options)
        reply = self.replies.get(timeout=30)
        self._said += self.desk.sentences()
        return reply

    @property
    def said(self):
        self._said += self.desk.sentences()
        return self._said

    @property
    def flying(self):
        return self.pilot.progress.order


@pytest.fixture
def office(request):
    made = Office(getattr(request, "param", False))
    yield made
    made.gate.set()
    made.desk.close()


def test_orders_are_taken_in_turn(office):
    office.gate.clear()
    office.submit("circle")
    office.submit("wider")
    assert office.flying is None
    office.gate.set()
    replies = [office.replies.get(timeout=30) for _ in range(2)]
    assert [reply.text for reply in replies] == office.said
    assert (office.flying.verb, office.flying.distance_m, len(office.resumed)) == ("orbit", 9, 2)


def test_a_stop_overtakes_the_order_being_read_and_those_waiting(office):
    office.gate.clear()
    office.submit("circle")
    office.submit("circle")
    assert office.give("Halt!").order == office.flying == Order("stop")
    assert [office.replies.get_nowait().reason for _ in range(2)] == ["overtaken"] * 2
    office.gate.set()
    assert office.give("face target=kite", check_only=True).order.verb == "face"
    assert office.flying == Order("stop")


@pytest.mark.parametrize("text", ["", " \n", "\x00\x07", "go " * 1_000_000])
def test_what_cannot_be_an_order_is_refused_without_waiting(office, text):
    office.gate.clear()
    office.submit("circle")
    office.submit(text)
    assert office.replies.get_nowait().order is None and office.said[0].startswith("Refused")


def test_a_flood_is_refused_and_a_broken_reader_leaves_the_desk_open(office):
    office.gate.clear()
    for _ in range(MAX_WAITING + 1):
        office.submit("unknown words")
    assert office.replies.get_nowait().reason == "busy"
    office.gate.set()
    assert {office.replies.get(timeout=30).reason for _ in range(MAX_WAITING)} == {"failed"}
    assert office.flying is None and office.give("circle").order


def test_the_limits_refuse_what_was_said_and_grow_a_default(office):
    office.pilot.limits = Limits(min_separation=6)
    assert office.give("orbit target=van distance=3").reason == "limits" and not office.flying
    assert office.give("circle").order.distance_m > 6


@pytest.mark.parametrize("office", [True], indirect=True)
def test_an_order_is_flown_only_once_confirmed_and_a_stop_never_waits(office):
    assert office.give("circle").awaits_confirmation and office.flying is None
    assert office.desk.confirm(False)[0] and not office.desk.confirm(True)[0]
    office.give("circle")
    office.now_s += CONFIRM_S
    assert not office.desk.confirm(True)[0] and office.flying is None
    office.give("circle")
    assert office.desk.confirm(True)[0] and office.flying.verb == "orbit"
    for stop in ("rest", "stop", Order("stop")):
        office.give("face target=kite")
        assert not office.give(stop).awaits_confirmation and office.flying == Order("stop")
        assert not office.desk.confirm(True)[0]


@pytest.mark.parametrize("office", [True], indirect=True)
def test_the_drone_holds_until_the_order_that_it_started_with_is_confirmed(office):
    office.desk.start_with("orbit target=van distance=30")
    office.give("face target=kite", check_only=True)  # read after it
    assert office.flying == Order("stop") and office.said[0].endswith("Confirm to begin.")
    office.now_s += 3600
    assert office.desk.confirm(True)[0] and office.flying.distance_m == 30


@pytest.mark.parametrize("office", [True], indirect=True)
def test_limits_that_changed_since_the_read_back_count(office):
    office.give("orbit target=van distance=3")
    office.pilot.limits = Limits(min_separation=6)
    assert not office.desk.confirm(True)[0] and office.flying is None


def test_the_later_of_an_order_and_a_standoff_counts(office):
    office.give("follow target=kite side=left distance=8")
    office.desk.keep_standoff(5.0, repeated=True)
    assert office.flying.distance_m == 8
    office.desk.keep_standoff(5.0, repeated=False)
    assert office.flying == Order("follow", "kite", 5, side="left")
    office.give("stop")
    office.desk.keep_standoff(5.0, repeated=True)
    assert office.flying == Order("stop")
    office.desk.keep_standoff(6.0, repeated=False)
    assert office.flying is None


def test_a_lost_target_and_its_return_are_each_said_once(office):
    office.give("circle")
    for lost in (None, "van", "van", None, None):
        office.pilot.decide(State((0, 0, 30)), {**TARGETS, **({lost: None} if lost else {})})
        assert office.said
    assert [text.split()[0] for text in office.said] == ["Circling", "Lost", "The"]


def holding(office):
    return office.pilot.progress.held_by is HeldBy.STOP_WORD


def test_stop_words_hold_behind_a_full_queue_and_are_read_first(office):
    office.give("follow target=kite")
    office.gate.clear()
    for words in ["circle"] * MAX_WAITING + ["please stop now"]:
        office.submit(words)
    assert holding(office)
    office.gate.set()
    replies = [office.replies.get(timeout=30) for _ in range(MAX_WAITING + 1)]
    assert sum(reply.reason == "overtaken" for reply in replies) >= MAX_WAITING - 1
    office.give("face target=kite", check_only=True)
    assert office.flying == Order("stop") and not holding(office)


def test_stop_words_that_are_something_else_wait_for_their_turn(office):
    office.give("follow target=kite")
    office.gate.clear()
    for words in ("face target=van", "circle", "no, wider"):
        office.submit(words)
    assert holding(office)
    office.gate.set()
    assert all(office.replies.get(timeout=30).order for _ in range(3))
    assert (office.flying.verb, office.flying.distance_m, holding(office)) == ("orbit", 9, False)


@pytest.mark.parametrize("words", ["wait, what?", "don't circle it", "stop " * 200])
def test_a_stop_stands_when_its_words_are_refused(office, words):
    office.give("circle")
    assert "stop stands" in office.give(words).text and office.flying == Order("stop")


@pytest.mark.parametrize("office", [True], indirect=True)
def test_a_stop_does_not_wait_for_the_rule_that_it_carries(office):
    assert office.give("stop ; limit floor=3").awaits_confirmation
    assert office.flying == Order("stop") and not office.pilot.guidance.rules.all


def test_checking_never_holds(office):
    office.give("circle")
    office.gate.clear()
    office.submit("please stop now", check_only=True)
    assert not holding(office) and office.flying.verb == "orbit"


@pytest.mark.parametrize("office", [True], indirect=True)
@pytest.mark.parametrize("words", ["circle", "unknown words", "no, wider"])
def test_new_words_withdraw_the_order_that_waits(office, words):
    office.give("move direction=down distance=4")
    office.gate.clear()
    office.submit(words)
    assert not office.desk.confirm(True)[0] and office.flying is None
    assert "Withdrawn" in office.said[-1]


@pytest.mark.parametrize("office", [True], indirect=True)
def test_an_order_cannot_be_confirmed_before_its_read_back_has_gone_out(office):
    office.submit("circle")
    assert office.replies.get(timeout=30).awaits_confirmation and not office.desk.confirm(True)[0]
    assert office.said and office.desk.confirm(True)[0]


def test_a_typed_order_is_a_line_or_json():
    assert typed_order('{"verb": "face", "target": "van"}') == Order("face", "van")
    assert typed_order("face target=van") == "face target=van"
    for text in ('{"verb": ', '{"verb": "stop", "floor": 0}', '{"then": ' * 5000):
        with pytest.raises(OrderRefused):
            typed_order(text)
