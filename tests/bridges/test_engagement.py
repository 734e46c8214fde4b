import math

import numpy as np
import pytest

from narcp_ros.bridges.bridge import Bridge
from narcp_ros.bridges.engagement import HOVER, Phase, Rules
from narcp_ros.bridges.firmware import ARDUPILOT, PX4, firmware_with_mode
from narcp_ros.bridges.goals import GoalWatch
from narcp_ros.bridges.health import Estimate
from narcp_ros.bridges.telemetry import ReportedState, SharedFrame, VehicleClock
from narcp_ros.bridges.vehicle_report import Cause
from narcp_ros.core.state import Command, State
from narcp_ros.support.errors import NarcpError

FORWARD = Command((2.0, 0.0, 0.0), 0.1)


class Bench:
    """A healthy vehicle that never changes mode by itself, and records what it is sent."""

    def __init__(self, firmware=PX4, mode="POSCTL", geodetic=True):
        self.firmware, self.mode, self.armed, self.height_m = firmware, mode, True, 10.0
        self.command, self.chosen, self.reports_mode, self.reports_state = (
            FORWARD,
            False,
            True,
            True,
        )
        self.setpoints, self.requests, self.now_s = [], [], 0.0
        self.bridge = Bridge(self, SharedFrame(), Rules(), lambda *report: None, geodetic)
        self.engagement = self.bridge.engagement
        self.run(0.1)

    def send_setpoint(self, command, heading):
        self.setpoints.append((self.now_s, command, heading))

    def request_mode(self, mode):
        self.requests.append((self.now_s, mode))

    def run(self, seconds):
        for _ in range(round(seconds / 0.05)):
            self.now_s += 0.05
            if self.reports_mode:
                self.bridge.report_mode(self.firmware, self.mode, self.armed, self.now_s)
            if self.reports_state:
                sample = ReportedState(State((0, 0, self.height_m)), self.now_s, geodetic=False)
                self.bridge.report_state("uav", sample)
            if self.command:
                self.engagement.command(self.command, self.now_s, self.chosen)
            self.bridge.step(self.now_s)
        return self.engagement.phase, self.engagement.reason

    def enable(self, change_mode=False):
        self.engagement.enable(self.now_s, change_mode)
        self.run(0.1)
        return self


def flying():
    return Bench(mode="OFFBOARD").enable()


def test_enable_streams_zeros_until_the_pilot_picks_the_mode():
    bench = Bench().enable()
    assert bench.run(20)[0] is Phase.WAITING
    assert {command for _, command, _ in bench.setpoints} == {HOVER}
    bench.mode = "OFFBOARD"
    assert bench.run(0.1) == (Phase.FLYING, Cause.CONFIRMED)
    assert bench.setpoints[-1][1] == FORWARD
    bench.engagement.disable(bench.now_s, change_mode=False)
    bench.run(5)
    assert bench.setpoints[-1][1] == HOVER and bench.requests == []


def test_engage_streams_for_a_second_first_and_gives_up_after_three_tries():
    bench = Bench().enable(change_mode=True)
    assert bench.run(6) == (Phase.DISABLED, Cause.MODE_REFUSED)
    assert [mode for _, mode in bench.requests] == ["OFFBOARD"] * 3
    assert bench.requests[0][0] - bench.setpoints[0][0] >= 1.0


@pytest.mark.parametrize(
    ("change", "reason"),
    [({"mode": "RTL"}, Cause.MODE_CHANGED), ({"reports_mode": False}, Cause.NO_LINK)],
)
def test_a_request_is_not_repeated_over_the_pilots_head(change, reason):
    bench = Bench(ARDUPILOT, "LOITER")
    bench.engagement.enable(bench.now_s, change_mode=True)
    bench.bridge.step(bench.now_s + 0.01)
    vars(bench).update(change)
    assert bench.run(5) == (Phase.DISABLED, reason)
    assert len(bench.requests) == 1


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"armed": False}, "disarmed"),
        ({"height_m": 0.2}, "take off"),
        ({"command": None}, "policy node"),
        ({"reports_state": False}, "stale"),
        ({"reports_mode": False}, "silent"),
    ],
)
def test_enabling_is_refused_with_the_cause(change, words):
    bench = Bench()
    vars(bench).update(change)
    bench.run(4)
    with pytest.raises(NarcpError, match=words):
        bench.enable(change_mode=True)
    bench.run(3)
    assert bench.setpoints == bench.requests == []


@pytest.mark.parametrize("number", [math.nan, math.inf, 1e39])
def test_a_broken_command_is_a_hover_and_no_sign_of_life(number):
    bench = flying()
    bench.command, sent = Command((0.0, number, 0.0)), len(bench.setpoints)
    assert bench.run(1) == (Phase.INTERRUPTED, Cause.NO_COMMANDS)
    assert {command for _, command, _ in bench.setpoints[sent:]} == {HOVER}


def test_after_a_long_gap_the_stream_waits_for_word_of_the_mode():
    bench = flying()
    bench.reports_mode = bench.reports_state = False
    bench.run(2)
    bench.reports_state = True
    assert bench.run(0.3)[0] is Phase.INTERRUPTED
    bench.reports_mode = True
    assert bench.run(0.1)[0] is Phase.FLYING


def test_only_a_report_from_after_the_request_confirms_the_mode():
    bench = Bench(mode="OFFBOARD")
    bench.reports_mode = False
    assert bench.enable(change_mode=True).run(0.8)[0] is Phase.WAITING
    bench.mode, bench.reports_mode = "POSCTL", True  # it had left before the request
    assert bench.run(0.5)[0] is Phase.WAITING and bench.requests[0][1] == "OFFBOARD"
    bench.mode = "OFFBOARD"
    assert bench.run(0.1) == (Phase.FLYING, Cause.CONFIRMED)
    bench.engagement.disable(bench.now_s, change_mode=True)
    bench.run(0.05)
    assert bench.enable().run(0.1)[0] is Phase.WAITING, "the request for Hold is still on its way"


@pytest.mark.parametrize(("has_global", "mode"), [(True, "AUTO.LOITER"), (False, "POSCTL")])
def test_px4_is_handed_to_a_mode_that_its_position_allows(has_global, mode):
    bench = Bench(mode="OFFBOARD", geodetic=False).enable()
    bench.bridge.report_estimate("uav", Estimate(True, has_global))
    bench.engagement.disable(bench.now_s, change_mode=True)
    bench.run(0.1)
    assert bench.requests[0][1] == mode


@pytest.mark.parametrize("goal_stands", [True, False])
def test_a_ground_stations_goal_is_left_alone_or_else_the_vehicle_is_stopped(goal_stands):
    bench = Bench(ARDUPILOT, "GUIDED").enable()
    watch = GoalWatch(bench.engagement, bench.bridge.vehicle, telemetry_hz=25)
    bench.bridge.report_goal(bench.now_s)  # from before our first setpoint
    assert bench.run(1)[0] is Phase.FLYING and watch.rate_to_ask(bench.now_s) == 100
    bench.setpoints.clear()
    rates = []
    for step in range(80):
        if goal_stands or not step:
            bench.bridge.report_goal(bench.now_s)
        assert bench.run(0.05) == (Phase.DISABLED, Cause.SENT_ELSEWHERE)
        rates.append(watch.rate_to_ask(bench.now_s))
    assert {command for _, command, _ in bench.setpoints} == (set() if goal_stands else {HOVER})
    assert [rate for rate in rates if rate is not None] == [0, 0, 0]


def test_a_policy_that_chooses_to_stand_still_keeps_the_vehicle():
    bench = flying()
    bench.command, bench.chosen = HOVER, True
    assert bench.run(30)[0] is Phase.FLYING
    bench.chosen = False
    assert bench.run(10.5) == (Phase.HANDING_OVER, Cause.LONG_HOVER)
    assert bench.requests[0][1] == "AUTO.LOITER"


def test_a_heading_leads_by_the_yaw_rate_and_a_hover_never_turns_to_one():
    bench = flying()
    bench.engagement.heading(1.0, bench.now_s)
    bench.run(0.05)
    bench.command = HOVER
    bench.run(0.05)
    expected = [(FORWARD, pytest.approx(1.0 + 0.25 * 0.1)), (HOVER, None)]
    assert [setpoint[1:] for setpoint in bench.setpoints[-2:]] == expected


@pytest.mark.parametrize("seed", range(10))
def test_whatever_happens_motion_needs_the_mode_and_fresh_inputs(seed):
    rng, bench = np.random.default_rng(seed), flying()
    choices = {
        "mode": ["OFFBOARD"] * 4 + ["POSCTL"],
        "armed": [True] * 5 + [False],
        "command": [FORWARD] * 3 + [HOVER, None],
        "reports_state": [True] * 3 + [False],
    }
    alive_s, moved = bench.now_s, 0
    for _ in range(3000):
        name = rng.choice(list(choices))
        if rng.random() < 0.1:
            setattr(bench, name, choices[name][rng.integers(len(choices[name]))])
        if rng.random() < 0.05 and not bench.engagement.obstacle(bench.now_s):
            bench.engagement.enable(bench.now_s, change_mode=False)
        bench.setpoints.clear()
        bench.requests.clear()
        bench.run(0.05)
        alive_s = bench.now_s if bench.command else alive_s
        if any(command != HOVER for _, command, _ in bench.setpoints):
            moved += 1
            assert bench.mode == "OFFBOARD" and bench.armed
            assert bench.now_s - min(alive_s, bench.bridge.vehicle.state_at_s) <= 0.4 + 1e-6
        assert all(mode == "AUTO.LOITER" for _, mode in bench.requests)
    assert moved > 100


def test_the_frame_follows_home_until_it_is_flown_in_and_again_after_landing():
    bench = Bench(mode="OFFBOARD")
    frame = bench.bridge.frame
    frame.offer_home((1, 1, 0))
    frame.offer_home((2, 2, 0))
    bench.enable().engagement.disable(bench.now_s, change_mode=False)
    bench.run(1)
    frame.offer_home((3, 3, 0))
    assert frame.origin == (2, 2, 0)
    bench.armed = False
    bench.run(0.1)
    frame.offer_home((3, 3, 0))
    assert frame.origin == (3, 3, 0)


def test_a_given_origin_is_checked_and_kept():
    frame = SharedFrame([5.0, 6.0, 7.0])
    frame.offer_home((1, 1, 0))
    assert frame.origin == (5, 6, 7)
    with pytest.raises(NarcpError, match="latitude"):
        SharedFrame([151.2, -33.9, 0.0])


def test_the_clock_dates_queued_reordered_and_frozen_messages_and_follows_a_restart():
    clock = VehicleClock()
    assert clock.measured_at(50.0, now_s=10.0) == 10.0
    assert clock.measured_at(50.2, now_s=10.9) == pytest.approx(10.2)
    assert clock.measured_at(50.1, now_s=11.0) == pytest.approx(10.1)
    assert clock.measured_at(50.2, now_s=30.0) == pytest.approx(10.2)
    assert clock.measured_at(1.0, now_s=31.0) == 31.0


def test_a_clock_that_is_set_back_is_followed_within_three_messages():
    clock, now_s = VehicleClock(), 0.04 * np.arange(20)
    dated_s = [clock.measured_at(50 + t - 0.6 * (t > 0.3), t) for t in now_s]
    np.testing.assert_allclose(now_s - dated_s, [0] * 8 + [0.6] * 2 + [0] * 10, atol=1e-9)


def test_a_burst_of_states_never_steps_back_in_time():
    published = []
    bridge = Bridge(None, SharedFrame(), Rules(), lambda role, state, at_s: published.append(at_s))
    for time_s in (1.0, 1.0, 1.0 - 1e-6, 1.04):
        bridge.report_state("target", ReportedState(State((0, 0, 0)), time_s, geodetic=False))
    assert published == [1.0, 1.04]


def test_mode_names_give_the_firmware_away():
    found = map(firmware_with_mode, ["POSCTL", "LOITER", "ACRO", ""])
    assert list(found) == [PX4, ARDUPILOT, None, None]


@pytest.mark.parametrize("ours", [True, False])
def test_px4_holding_for_a_failsafe_is_engaged_only_if_our_silence_caused_it(ours):
    bench = flying()
    bench.command = None if ours else FORWARD
    bench.run(1)
    bench.command, bench.reports_mode = FORWARD, False
    bench.bridge.report_mode(PX4, "AUTO.LOITER", True, bench.now_s, failsafe=True)
    assert bench.run(0.2)[0] is Phase.DISABLED
    assert bench.engagement.obstacle(bench.now_s) is (None if ours else Cause.FAILSAFE)
    for failsafe in (False, True):  # the pilot takes over, and then the battery runs low
        bench.bridge.report_mode(PX4, "AUTO.LOITER", True, bench.now_s, failsafe)
        bench.run(0.1)
    assert bench.engagement.obstacle(bench.now_s) is Cause.FAILSAFE
