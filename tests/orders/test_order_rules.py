"""The rules that every order obeys, flown through the whole control period."""

from dataclasses import replace

import numpy as np
import pytest
from flight_rig import OUTDOORS, Flight, going
from order_rules import check_sequences

from narcp_ros import Command, ControlLoop, Order, OrderRefused, State, load_pilot
from narcp_ros.control.in_charge import BridgeReport
from narcp_ros.core.faults import Fault, Reason
from narcp_ros.core.uncertainty import Uncertainty
from narcp_ros.guidance.progress import HeldBy, OrderState, news
from narcp_ros.orders import stops
from narcp_ros.orders.meaning import parse_meaning


def behind_the_rider(**limits):
    flight = Flight((2, 3, 7.5), {"rider": going((12, 3, 1.5), (4, 0, 0))}, **limits)
    flight.loop.order("follow target=rider distance=10 height=6")
    return flight.fly(8)


def test_a_new_order_on_the_same_target_keeps_its_distance_and_height():
    flight = behind_the_rider()
    order = flight.loop.order("orbit target=rider")
    assert order.readback == "Circling the rider at 10 m, 6 m above it, anticlockwise."
    assert flight.fly(10).offset("rider") == pytest.approx((10, 6), abs=0.4)


@pytest.mark.parametrize(
    ("lines", "distance_m", "height_m"),
    [
        (["follow target=van"], 5, 7),
        (["follow target=kite"], 5, 0),
        (["follow target=van distance=12 height=3", "approach target=van"], 2.5, 3),
        (["follow target=van distance=12 height=3", "stop", "orbit target=van"], 12, 7),
        (["follow target=van distance=12 height=3", "follow target=kite"], 5, 0),
        (["follow target=van distance=0 height=3", "orbit target=van"], 5, 3),
        (["follow target=van distance=12 height=9", "follow distance=0"], 0, 9),
        (["follow target=kite height=0", "change target=van"], 5, 7),
        (["move direction=up distance=4 ; orbit target=van"], 5, 11),
        (["retreat target=van distance=4 ; follow target=van"], 24, 7),
        (["change height=more"], 5, 9),
    ],
)
def test_what_is_unsaid(lines, distance_m, height_m):
    pilot = load_pilot("classical")
    pilot.decide(State((0, 0, 8)), {"van": State((20, 0, 1)), "kite": State((0, 9, 30))})
    last = [pilot.order(line) for line in lines][-1].steps[-1]
    assert (last.distance_m, last.height_m) == (distance_m, height_m)


def test_a_height_that_cannot_be_known_yet_is_settled_when_the_step_begins():
    pilot = load_pilot("classical")
    assert pilot.order("orbit target=van", ["van"]).height_m is None
    before = pilot.progress
    assert pilot.decide(State((0, 0, 8)), {"van": State((5, 0, 1))}).velocity[2] == 0
    assert news(pilot.progress, before) == ["Circling the van at 5 m, 7 m above it, anticlockwise."]


@pytest.mark.parametrize(("bridged", "height_m"), [(False, 0), (True, 12)])
def test_behind_a_bridge_the_pursuit_keeps_the_height_at_which_it_is_engaged(bridged, height_m):
    flight = Flight((0, 0, 8), {"van": going((9, 0, 2))})
    flight.loop = flight._flight.loop = ControlLoop(load_pilot("classical"))
    flight.loop.bridge = BridgeReport.of({"phase": "disabled"}) if bridged else None
    flight.fly(3, by_hand=(0, 0, 2)).fly(1.5, by_hand=(0, 0, 0))
    flight.loop.bridge = BridgeReport.of({"phase": "flying"}) if bridged else None
    assert flight.fly(12).offset("van") == pytest.approx((5, height_m), abs=0.2)


@pytest.mark.parametrize(
    ("words", "holds"),
    [
        *[
            (words, True)
            for words in ("Please STOP now!", "no no no", "wait.", "abort the landing")
        ],
        *[(words, True) for words in ("don't land", "Don\u2019t land!", "do not touch down")],
        *[(words, False) for words in ("nonstop", "go north", "land by the bus stop", "land now")],
        ("don't circle", False),
        ("stop by the bus stop", True),
    ],
)
def test_which_words_hold(words, holds):
    standing = Order("land") if holds else Order("face")
    assert stops.calls_for_hold(words, ["bus stop"], standing) == holds


def test_on_the_way_down_all_words_hold_but_a_question_and_a_typed_line():
    said = ("go north", "how high are you?", "land speed=1")
    assert [stops.calls_for_hold(each, [], Order("land")) for each in said] == [True, False, False]
    assert stops.calls_for_hold("the ground is coming up", [], Order("move", altitude_m=3))


@pytest.mark.parametrize(
    "words", ["who told you to land", "what a bad spot", "what are you doing, that's too close"]
)
def test_a_protest_in_the_form_of_a_question_holds(words):
    assert stops.calls_for_hold(words, [], Order("land"))


@pytest.mark.parametrize(
    ("words", "read", "flown"),
    [
        ("stop circling", "orbit", "stop"),
        ("don't circle so close", "change distance=more", "orbit distance=10"),
        ("no, circle the other way", "change direction=reverse", "orbit direction=cw"),
        ("no closer", "change distance=less", "orbit distance=8"),
        ("no, make it 4", "change distance=4", "orbit distance=4"),
    ],
)
def test_words_with_a_stop_hold_while_they_are_read(words, read, flown):
    flight = Flight((0, 0, 9), {"van": going((8, 0, 9))})
    flight.loop.order("orbit target=van distance=8")

    def slow_reader(_words, targets, standing):
        assert np.linalg.norm(flight.fly(2).world.own.velocity) < 0.2
        return parse_meaning(read, targets, standing)

    flight.fly(5).loop.guidance.read = slow_reader
    order, wanted = flight.loop.order(words), parse_meaning(flown, ["van"])
    assert order.verb == wanted.verb and wanted.said.items() <= order.said.items()
    assert (np.linalg.norm(flight.fly(4).world.own.velocity) > 1) == (flown != "stop")


def test_from_python_too_the_stop_stands_when_its_words_are_refused():
    pilot = load_pilot("classical")
    pilot.order("land", [])
    pilot.read = lambda *_: parse_meaning("refuse harm", [])
    with pytest.raises(OrderRefused, match="stop stands"):
        pilot.order("abort the landing")
    assert pilot.progress.order == Order("stop")


@pytest.mark.parametrize("line", ["stop", "move direction=forward distance=6", "turn angle=3000"])
def test_flown_away_untold_it_stays_there(line):
    flight = Flight((0, 0, 10))
    flight.loop.order(line if "=" in line else Order(line))
    flight.fly(1).fly(4, (0, 4, 0)).fly(3, (0, 0, 0)).fly(4, (0, 4, 0)).fly(1, (0, 0, 0))
    left_at = flight.position
    assert left_at[1] > 30 and flight.fly(10).position == pytest.approx(left_at, abs=1.2)
    assert flight.loop.progress.state is OrderState.DROPPED and "dropped" in flight.said[-1]


def test_after_a_gust_it_returns():
    flight = Flight((0, 0, 10)).fly(2, (0, 3, 0))
    assert flight.fly(8).position == pytest.approx((0, 0, 10), abs=0.1)


@pytest.mark.parametrize("order", [Order("land"), Order("turn", angle_deg=900)])
@pytest.mark.parametrize("how", ["disabled", "bridge"])
def test_an_unfinished_step_is_dropped_when_someone_else_flies(order, how):
    flight = Flight((0, 0, 30))
    flight.loop.order(order)
    flight.fly(2)
    if how == "disabled":
        flight.loop.enabled = False
    flight.loop.bridge = BridgeReport.of({"phase": "disabled"}) if how == "bridge" else None
    left_at = flight.fly(8, (5, 0, 0)).fly(2, (0, 0, 0)).position
    flight.loop.enabled, flight.loop.bridge = True, flight.loop.bridge and BridgeReport()
    assert flight.fly(6).position == pytest.approx(left_at, abs=1.2)
    assert flight.loop.progress.state is OrderState.DROPPED
    assert any("dropped" in text for text in flight.said)


def test_a_follow_goes_on_after_someone_else_has_flown():
    flight = behind_the_rider()
    flight.loop.enabled = False
    flight.fly(3, (4, 5, 0)).loop.enabled = True
    assert flight.fly(15).offset("rider") == pytest.approx((10, 6), abs=0.3)


def test_a_place_that_another_target_stands_on_is_said_and_so_is_its_clearing():
    dog = going((17.5, 0, 5), (0, 3, 0), from_s=14)
    flight = Flight((0, 0, 5), {"van": going((20, 0, 5)), "dog": dog})
    flight.loop.order("approach target=van")
    progress = flight.fly(5).loop.progress
    assert (progress.held_by, progress.blocker) == (HeldBy.SEPARATION, "dog")
    assert flight.fly(22).loop.progress.done
    assert "clear of the dog" in flight.said[1] and "Nothing holds it back now." in flight.said


def test_a_target_that_is_too_fast_and_a_drone_that_does_not_answer_are_said_within_5_s():
    flight = Flight((0, 0, 9), {"car": going((9, 0, 1), (9, 0, 0))})
    flight.loop.order("follow target=car")
    assert flight.fly(7).loop.progress.held_by is HeldBy.SPEED
    flight = Flight((0, 0, 9))
    flight.loop.order("move direction=up distance=5")
    assert flight.fly(5, (0, 0, 0)).loop.progress.held_by is HeldBy.UNKNOWN
    flight.sense = lambda _: Fault(Reason.STATE_STALE, "")
    assert flight.fly(2).loop.progress.held_by is HeldBy.FAULT and len(flight.said) >= 2


def test_an_uncertain_target_is_followed_as_near_as_is_safe_and_that_is_read_back():
    def uncertain(world):
        scene = world.scene()
        track = replace(scene.tracks["rider"], uncertainty=Uncertainty(1.0, 6.0, np.inf))
        return replace(scene, tracks={"rider": track})

    flight = Flight((-9, 3, 7.5), {"rider": going((12, 3, 1.5), (4, 0, 0), 2)}, **OUTDOORS)
    flight.sense = uncertain
    order = flight.fly(0.1).loop.order("follow target=rider distance=10")
    assert order.distance_m > 11
    told_m = flight.fly(30).loop.progress.safe_distance_m or order.distance_m
    assert flight.offset("rider")[0] == pytest.approx(told_m, abs=2.5)


@pytest.mark.parametrize("speed_mps", [0, 1, 8, -1])
def test_a_retreat_never_moves_towards_its_target(speed_mps):
    flight = Flight((0, 0, 5), {"car": going((8, 0, 1), (speed_mps, 0, 0), from_s=-3)})
    before_m = flight.offset("car")[0]
    flight.loop.order("retreat target=car distance=4")
    assert (flight.fly(6).path[:, 0] - np.minimum.accumulate(flight.path[:, 0])).max() < 0.2
    assert flight.loop.progress.done and (speed_mps < 0 or flight.offset("car")[0] > before_m + 3.7)


@pytest.mark.parametrize("line", ["land", "land target=van"])
def test_a_landing_never_climbs(line):
    flight = Flight((0, 0, -15), {"van": going((9, 0, -18))}, floor=-30)
    flight.loop.order(parse_meaning(line, ["van"]))
    assert flight.fly(10).path[:, 2].max() < -14.99 and flight.loop.progress.done


def test_behind_a_bridge_a_landing_is_handed_over_and_watched():
    dog = going((6.5, -9, 0.4), (0, 1, 0), from_s=10)
    flight = Flight((0, 0, 8), {"van": going((9, 0, 1)), "dog": dog})
    flight.loop.bridge = BridgeReport()
    flight.loop.order("land target=van")
    assert flight.fly(8).position == pytest.approx((6.5, 0, 8), abs=0.3)
    flight.loop.bridge = BridgeReport.of({"phase": "landing", "landing": "autopilot"})
    progress = flight.fly(5, (0, 0, -0.5)).loop.progress
    assert (progress.state, progress.held_by) == (OrderState.LANDING, HeldBy.NOTHING)
    assert flight.fly(7, (0, 0, -0.5)).loop.progress.blocker == "dog"
    flight.loop.bridge = BridgeReport.of({"landing": "down", "on_ground": "true"})
    assert flight.fly(3, (0, 0, 0)).loop.progress.done and flight.said[-1] == "Landed."


def test_a_stop_during_the_autopilots_landing_waits_for_the_bridge():
    flight = Flight((0, 0, 8))
    flight.loop.bridge = BridgeReport()
    flight.loop.order(Order("land"))
    flight.fly(1).loop.bridge = BridgeReport.of({"phase": "landing", "landing": "autopilot"})
    flight.fly(2, (0, 0, -1)).loop.order("stop")
    progress = flight.fly(2, (0, 0, 0)).loop.progress
    assert (progress.state, progress.held_by) == (OrderState.UNDER_WAY, HeldBy.OTHER_PILOT)


@pytest.mark.parametrize("policy", ["classical", "wingman"])
def test_on_a_slope_it_gives_up_level_speed_and_not_height(policy):
    hiker = going((10, 0, 1.5), (4.5, 0, 2.7), from_s=1)
    flight = Flight((0, 0, 7.5), {"hiker": hiker}, policy=policy, **OUTDOORS)
    flight.loop.order("follow target=hiker distance=10 height=6")
    x, _, z = flight.fly(30).path.T
    assert (z - 1.5 - np.maximum(0.6 * (x - 10), 0)).min() > 5.5 and x[-1] > 60
    assert flight.loop.progress.held_by is HeldBy.CLIMB


@pytest.mark.parametrize("line", ["stop", "follow target=van", "move direction=up"])
def test_nothing_climbs_from_the_ground_and_a_take_off_is_left_to_its_pilot(line):
    flight = Flight((0, 0, 0), {"van": going((5, 0, 1))})
    flight.loop.order(line)
    flight.fly(2)
    periods = flight.periods + flight.fly(5, (0, 0, 2)).periods
    assert {(p.reason, p.command) for p in periods} == {(Reason.ON_GROUND, Command())}
    assert flight.fly(9).position[2] == pytest.approx(12 if "move" in line else 10, abs=0.2)


@pytest.mark.parametrize(
    ("line", "seconds"), [("move direction=down distance=3", 6), ("land", 1), ("approach", 1)]
)
def test_no_lower_goes_no_further(line, seconds):
    flight = Flight((0, 0, 30), {"van": going((30, 0, 1))})
    flight.loop.order(parse_meaning(line, ["van"]))
    flight.fly(seconds).loop.guidance.read = lambda *_: Order("move", direction="down")
    assert flight.loop.order("No lower!") == Order("stop")


@pytest.mark.parametrize("line", ["face", "turn", "move direction=up", "land"])
def test_a_step_on_the_spot_does_not_fly_back_after_braking(line):
    flight = Flight((0, 0, 30), {"van": going((0, 30, 1))}, vehicle="guided")
    flight.loop.order("move direction=forward distance=99 speed=5.5")
    flight.fly(8).loop.order(parse_meaning(line, ["van"]))
    x = flight.fly(9).path[:, 0]
    assert x.max() - x[0] > 6 and x.max() - x[-1] < 1.6


def test_the_rules_hold_in_random_sequences():
    result = check_sequences(60)
    assert not result["broken"] and set(result["checks"]) == set("12457")


def test_a_warning_stops_a_follow_that_is_still_closing_in():
    following = Order("follow", target="child", distance_m=3)
    said = ("watch out, wires below", ["child"], following)
    assert stops.calls_for_hold(*said, closing=True) and not stops.calls_for_hold(*said)
    further = Order("follow", target="child", distance_m=5)
    for in_place, flown in ((True, further), (False, Order("stop"))):
        assert stops.despite_misreading(further, "too close!", [], following, in_place) == flown
