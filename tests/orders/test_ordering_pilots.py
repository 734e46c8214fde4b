"""Orders through the Python interface, on real pilots and the benchmark's vehicle."""

import numpy as np
import pytest

from narcp_ros import Command, NarcpError, Order, OrderRefused, State, load_pilot
from narcp_ros.core.state import Commands, States, wrap
from narcp_ros.core.vehicle import fly
from narcp_ros.evaluation import evaluate
from narcp_ros.policy.decision_messages import Decided
from narcp_ros.safety.limits import Limits

OWN = State((0, 0, 10))
TARGETS = {"red drone": State((9, 0, 10)), "blue drone": State((0, 9, 8))}


def flown(pilot, seconds, targets=TARGETS, own=OWN):
    for _ in range(round(10 * seconds)):
        own = fly(States.of(own), Commands.of(pilot.decide(own, targets)), 0.1).one()
    return own


@pytest.fixture
def classical():
    return load_pilot("classical")


@pytest.fixture(scope="module")
def fast():
    return load_pilot("fast", threads=1)


def test_a_typed_order_is_flown_and_reset_forgets_it(classical):
    order = classical.order(Order(verb="follow", target="blue drone", distance_m=6, side="left"))
    assert order.readback == "Following the blue drone at 6 m, on its left."
    assert flown(classical, 15).position == pytest.approx((-6, 9, 10), abs=0.1)
    assert len(classical.decision.actions) == 4
    classical.reset()
    assert classical.progress.standing is None
    assert classical.decide(OWN, TARGETS) == load_pilot("classical").decide(OWN, State((9, 0, 10)))
    assert len(classical.decision.actions) == 3


def test_a_refusal_or_a_check_leaves_the_standing_order(classical):
    order = classical.order("orbit target=blue_drone", targets=list(TARGETS))
    with pytest.raises(OrderRefused, match="red drone, blue drone"):
        classical.order(Order("follow", "green drone"))
    assert classical.check("change distance=7").distance_m == 7
    assert classical.progress.standing == order
    assert classical.order("Stop!") == Order("stop")


def test_words_go_to_the_reader_with_the_names_and_the_standing_order(classical):
    heard = []
    classical.read = lambda *asked: heard.append(asked) or Order("face", "blue drone")
    classical.decide(OWN, TARGETS, standoff=7)
    classical.order("watch the blue one")
    assert heard == [("watch the blue one", list(TARGETS), Order("follow", "red drone", 7))]


@pytest.mark.parametrize("order", [None, Order("follow", "red drone")])
def test_a_lost_target_gives_a_hover(classical, order):
    classical.give(order)
    assert classical.decide(OWN, {**TARGETS, "red drone": None}) == Command()
    assert (classical.progress.lost, classical.decision) == ("red drone", None)
    assert flown(classical, 8).position == pytest.approx((4, 0, 10), abs=0.1)
    assert classical.decide(OWN, {"blue drone": TARGETS["blue drone"]}) == Command()


def test_an_order_needs_no_names_with_one_target_or_none(classical):
    for targets in (State((9, 0, 10)), {"van": State((9, 0, 10))}):
        classical.reset()
        classical.order("approach distance=3")
        assert flown(classical, 8, targets).position == pytest.approx((6, 0, 10), abs=0.1)
    classical.order("move direction=left distance=2")
    assert flown(classical, 6, {}).position == pytest.approx((0, 2, 10), abs=0.1)
    assert (classical.progress.note, classical.progress.target) == ("Done.", None)


def test_resuming_keeps_the_order_but_does_not_fly_back_to_a_stop(classical):
    classical.order("stop")
    flown(classical, 1)
    classical.resume()
    assert flown(classical, 3, own=State((40, 0, 10))).position == pytest.approx((40, 0, 10))
    assert classical.progress.standing == Order("stop")


def test_the_limits_are_applied_to_orders(classical):
    classical.limits = Limits(min_separation=3)
    assert classical.order(Order("approach", "red drone"), TARGETS).distance_m == 3.5
    classical.decide(OWN, TARGETS)
    with pytest.raises(OrderRefused, match="floor"):
        classical.order("move direction=down distance=9.5")


@pytest.mark.parametrize(
    "line",
    ["orbit distance=5", "follow side=left", "follow distance=0", "move direction=left"],
)
def test_fast_refuses_what_needs_a_fourth_axis(fast, line):
    with pytest.raises(OrderRefused, match="sideways"):
        fast.order(line, ["van"])


@pytest.mark.parametrize(
    ("line", "position", "yaw"),
    [
        ("follow target=red_drone distance=3 height=2", (6, 0, 12), 0),
        ("turn angle=90 ; move direction=back distance=6", (0, -6, 10), np.pi / 2),
        ("move direction=up slope=30 distance=8", (6.93, 0, 14), 0),
        ("face target=blue_drone ; retreat distance=2", (0, -2, 10), np.pi / 2),
    ],
)
def test_fast_flies_what_three_axes_can(fast, line, position, yaw):
    fast.reset()
    fast.order(line, TARGETS)
    own = flown(fast, 11)
    assert np.linalg.norm(np.subtract(own.position, position)) < 0.5
    assert abs(wrap(own.yaw - yaw)) < 0.2


def test_behind_a_walker_the_papers_pilots_follow_steadily_above_the_floor(classical):
    classical.limits = Limits(floor=6)
    own = flown(classical, 10, State((12, 0, 0)))
    assert own.position == pytest.approx((7, 0, 6.1), abs=0.05)


@pytest.mark.parametrize("scenario", ["beside", "overhead", "orbit"])
def test_stations_need_a_pilot(classical, fast, scenario):
    assert evaluate(classical, scenario, episodes=4)["general"] > 95
    assert evaluate(load_pilot("hold"), scenario, episodes=4)["precise"] < 5
    with pytest.raises(NarcpError, match="sideways"):
        evaluate(fast, scenario)


def test_the_published_gap_is_from_the_range_that_was_ordered():
    pilot = load_pilot("classical")
    step = pilot.order(Order("follow", distance_m=8, height_m=6), ["van"])
    pilot.decide(State((0, 0, 30)), {"van": State((12, 0, 30))}, standoff=5.0)
    decided = Decided(pilot, pilot.flight_task, pilot.seen, pilot.decision, np.zeros(4), 0.1, step)
    fields = decided.messages()["Decision"]
    assert (fields["standoff_m"], fields["gap_m"]) == (10, 2)
