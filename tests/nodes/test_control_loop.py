"""The policy node's logic, with a model that finishes only when the test lets it."""

import threading
import time
from dataclasses import replace

import pytest

from narcp_ros import Command, ControlLoop, Scene, State, load_pilot
from narcp_ros.control.pacing import Pacer
from narcp_ros.core.faults import Fault, Mode, Reason
from narcp_ros.policy.baselines import Classical
from narcp_ros.safety.limits import Limits

AMPLE_S = 30.0
STALE = Fault(Reason.STATE_STALE, "")


class Gated(Classical):
    def __init__(self):
        super().__init__("gated")
        self.gate = threading.Event()
        self.gate.set()
        self.scale = 1.0

    def choose(self, seen):
        self.gate.wait()
        choice = super().choose(seen)
        choice.actions[:] *= self.scale
        return choice


@pytest.fixture
def make():
    made = []

    def make(timeout_s=AMPLE_S, fallback=None):
        pilot = Gated()
        made.append(
            (pilot, ControlLoop(pilot, Limits(), fallback=fallback, decision_timeout_s=timeout_s))
        )
        return made[-1]

    yield make
    for pilot, loop in made:
        pilot.gate.set()
        assert loop.close()


def step(loop, time_s, budget_s=AMPLE_S, stamp_s=None, colour="red"):
    own, target = State((0, 0, 30)), State((5.5, 0, 30))
    loop.colour = colour
    scene = replace(Scene.of(own, target, time_s), own_stamp_s=stamp_s or time_s)
    return loop.step(scene, budget_s)


def test_only_a_new_decision_on_a_new_state_is_fresh(make):
    _, loop = make()
    assert [step(loop, t, stamp_s=s).fresh for t, s in [(1, 1), (2, 1), (3, 3)]] == [1, 0, 1]


def test_a_late_decision_leaves_the_last_in_force_and_is_flown_when_it_comes(make):
    pilot, loop = make()
    first = step(loop, 1.0)
    pilot.gate.clear()
    late = step(loop, 1.1, budget_s=0.01)
    assert late.command == first.command != Command()
    assert (late.mode, late.fresh, late.missed_deadline) == (Mode.POLICY, False, True)
    threading.Timer(0.2, pilot.gate.set).start()
    answer = step(loop, 1.2).answers[0]
    assert (answer.request.scene.time_s, answer.decided.dt_s) == (1.1, pytest.approx(0.1))


@pytest.mark.parametrize("fallback", [None, "classical"])
def test_a_hung_model_is_replaced_until_a_decision_comes_in_time(make, fallback):
    pilot, loop = make(timeout_s=0.5, fallback=fallback and load_pilot(fallback))
    step(loop, 1.0)
    pilot.gate.clear()
    hung = step(loop, 1.1)
    assert hung.reason is Reason.MODEL_OVERRUN and hung.timed is None
    assert hung.mode is (Mode.FALLBACK if fallback else Mode.HOVER)
    assert (hung.command != Command()) == bool(fallback)
    time.sleep(0.2)
    pilot.gate.set()
    while (period := step(loop, 2.0)).mode is not Mode.POLICY:
        time.sleep(0.01)
    assert period.flown.request.scene.time_s == 2.0  # not the one that overran


def test_a_model_that_gives_nan_has_failed_and_is_reset(make):
    pilot, loop = make()
    step(loop, 1.0)
    pilot.scale = float("nan")
    failed = step(loop, 1.1)
    assert (failed.reason, failed.command) == (Reason.MODEL_FAILED, Command())
    pilot.scale = 1.0
    assert step(loop, 1.2).flown.was_reset


def test_a_decision_from_before_a_fault_is_never_flown(make):
    pilot, loop = make()
    pilot.gate.clear()
    step(loop, 1.0, budget_s=0.0)
    assert loop.step(STALE).command == Command()
    threading.Timer(0.2, pilot.gate.set).start()
    period = step(loop, 5.0)
    assert period.answers[0].request.scene.time_s == 1.0
    assert period.flown is not period.answers[0]


def test_the_pilot_is_reset_by_a_fault_or_a_new_colour_only(make):
    pilot, loop = make()
    resets = [step(loop, 1.0).flown.was_reset, step(loop, 1.1).flown.was_reset]
    loop.step(STALE)
    resets += [step(loop, t, colour=c).flown.was_reset for t, c in [(0.2, "red"), (1, "tan")]]
    assert resets == [True, False, True, True] and pilot.colours == ("tan",)


def test_periods_follow_simulated_time_and_count_those_missed():
    readings = iter([1.0, 1.05, 1.1, 1.15, 1.45, 1.49, 1.5])
    seen = []
    pacer = Pacer(0.1, AMPLE_S, lambda: seen.append(next(readings)) or seen[-1], lambda: True)
    periods = [(pacer.wait(), seen[-1], pacer.missed_periods)[1:] for _ in range(4)]
    assert periods == [(1.0, 0), (1.1, 0), (1.45, 2), (1.5, 0)]
    pacer.stopped.set()
    assert not pacer.wait()
