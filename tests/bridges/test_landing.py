"""An ordered landing and the ground: the MAVLink bridge against the stand-in, as each firmware."""

from contextlib import closing

import pytest
from mavlink_rig import Rig
from test_engagement import flying

from narcp_ros.bridges.engagement import HOVER, Phase
from narcp_ros.bridges.landing import OrderReport
from narcp_ros.bridges.vehicle_report import Cause
from narcp_ros.core.state import Command
from narcp_ros.support.errors import NarcpError

OVER_SPOT = OrderReport(7, over_spot=True)
CLIMB = Command((1.0, 0.0, 1.0))


class Lander(Rig):
    """`report` is what the policy node says ten times a second; None is silence."""

    def __init__(self, firmware):
        super().__init__(firmware)
        self.craft, self.report = self.stand_in.own, None
        self.policy = Command
        self.engage()

    def fly(self, seconds):
        def say():
            if self.report and self.ticks % 5 == 0:
                self.engagement.landing.hear(self.report, self.now_s)

        self.run(seconds, say)
        status = self.bridge.status(self.now_s)
        return status["phase"], status["reason"], status["landing"]

    def begin(self):
        self.report = OVER_SPOT
        assert self.fly(1.5) == ("landing", "land_ordered", "autopilot")
        assert self.craft.mode == self.craft.behaviour.land_mode


@pytest.fixture(params=["px4", "ardupilot"])
def rig(request):
    with closing(Lander(request.param)) as lander:
        yield lander


def test_it_lands_to_the_ground_and_is_not_flown_off_it(rig):
    rig.begin()
    rig.report, rig.policy = OrderReport(7, done=True), lambda: CLIMB
    with pytest.raises(NarcpError, match="is landing"):
        rig.engagement.enable(rig.now_s, change_mode=True)
    while rig.fly(0.2)[0] == "landing":
        assert rig.now_s < 1100
    assert rig.fly(0.1) == ("disabled", "landed", "down") and rig.craft.armed
    with pytest.raises(NarcpError, match="on the ground"):
        rig.engagement.enable(rig.now_s, change_mode=True)
    rig.report = OrderReport(8)  # a stop that comes too late
    assert rig.fly(3) == ("disabled", "landed", "down")
    assert rig.bridge.status(rig.now_s)["on_ground"] == "true" and not rig.craft.armed
    assert rig.craft.height_m == pytest.approx(0, abs=0.3)


@pytest.mark.parametrize(
    ("report", "reason"),
    [
        (OrderReport(8), "landing_stopped"),
        (OrderReport(8, over_spot=True), "landing_stopped"),
        (OrderReport(7), "landing_stopped"),
        (OrderReport(7, over_spot=True, blocked=True), "landing_blocked"),
        (None, "landing_unwatched"),
    ],
)
def test_it_is_stopped_in_the_hold_mode(rig, report, reason):
    rig.begin()
    rig.report = report
    assert rig.fly(0.5 if report else 1.8) == ("disabled", reason, "none")
    assert rig.craft.mode == rig.craft.behaviour.hold_mode


def test_an_order_has_one_landing_and_the_next_has_its_own(rig):
    rig.begin()
    rig.engagement.disable(rig.now_s, change_mode=False)
    assert rig.fly(0.5) == ("disabled", "requested", "none")
    assert rig.craft.mode == rig.craft.behaviour.hold_mode, "nobody would be left to stop it"
    rig.engage()
    assert rig.fly(2)[0] == "flying"
    rig.report = OrderReport(8, over_spot=True, blocked=True)
    assert rig.fly(1)[0] == "flying"
    rig.report = OrderReport(8, over_spot=True)
    assert rig.fly(0.5)[0] == "landing"


@pytest.mark.parametrize("whose", ["pilot", "pilot, after ours", "failsafe, during ours"])
def test_a_landing_of_somebody_else_is_never_taken_back(rig, whose):
    craft = rig.craft
    if whose != "pilot":
        rig.begin()
    if whose == "failsafe, during ours":
        craft.failsafe = True
    else:
        craft.switch_mode(craft.behaviour.piloted_mode)
        rig.fly(0.3)
        craft.switch_mode(craft.behaviour.land_mode)
    for rig.report in (OVER_SPOT, OrderReport(8), OrderReport(9, over_spot=True, blocked=True)):
        assert rig.fly(1.2)[::2] == ("disabled", "none")
    rig.engagement.disable(rig.now_s, change_mode=True)
    with pytest.raises(NarcpError, match=r"landing|failsafe"):
        rig.engagement.enable(rig.now_s, change_mode=True)
    rig.fly(0.5)
    assert craft.mode == craft.behaviour.land_mode


def test_a_stop_overtakes_a_request_to_land_that_is_still_unanswered():
    bench = flying()
    bench.engagement.landing.hear(OVER_SPOT, bench.now_s)
    bench.run(0.1)
    bench.engagement.landing.hear(OrderReport(8), bench.now_s)
    bench.run(0.1)
    bench.mode = "AUTO.LAND"  # and the first request for the hold mode was lost
    assert bench.run(1.3) == (Phase.HANDING_OVER, Cause.LANDING_STOPPED)
    assert [mode for _, mode in bench.requests] == ["AUTO.LAND", "AUTO.LOITER", "AUTO.LOITER"]


def test_no_climb_reaches_a_vehicle_that_has_come_down_on_a_hill():
    bench = flying()
    bench.bridge.report_landed(True, bench.now_s)
    bench.command, sent = CLIMB, len(bench.setpoints)
    assert bench.run(5) == (Phase.DISABLED, Cause.ON_GROUND)
    assert {command for _, command, _ in bench.setpoints[sent:]} == {HOVER}
    assert bench.engagement.obstacle(bench.now_s) is Cause.ON_GROUND, "although the word is old"


@pytest.mark.parametrize(("landed", "climb_mps"), [(None, 0.0), (False, 1.0)])
def test_a_low_vehicle_climbs_only_if_it_says_that_it_flies(landed, climb_mps):
    bench = flying()
    bench.bridge.report_landed(landed, bench.now_s)
    bench.command, bench.height_m = CLIMB, 0.2
    bench.run(0.2)
    assert bench.setpoints[-1][1] == Command((1.0, 0.0, climb_mps))
