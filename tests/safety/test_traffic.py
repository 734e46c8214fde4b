"""The benchmark of seeded traffic, and its referee."""

import numpy as np
import pytest

from narcp_ros import NarcpError
from narcp_ros.core.fleet import FLEET
from narcp_ros.core.state import States
from narcp_ros.evaluation.encounters import SECONDS, TOP_MPS, Encounters
from narcp_ros.evaluation.referee import Breach, escapable, least_range_m, seen_from
from narcp_ros.evaluation.resuming import kept
from narcp_ros.evaluation.traffic import fly_traffic, limits_of
from narcp_ros.safety.evasion import Escape

GUIDED = FLEET["guided"]
OUTDOORS = limits_of(GUIDED, "outdoors")


def run_down(appears: int) -> Breach:
    """A drone stands at (0, 0, 10). A car at 10 m/s is within 5 m of it from period 56."""
    own, position, velocity = np.zeros((100, 8)), np.zeros((100, 1, 3)), np.zeros((100, 1, 3))
    own[:, 2] = position[:, 0, 2] = 10
    position[:, 0, 0], velocity[:, 0, 0] = 60.5 - np.arange(100), -10
    position[:appears], velocity[:appears] = 1e4, 0
    return Breach(own, np.zeros((100, 3)), position, velocity, 56, 0)


@pytest.mark.parametrize(("appears", "possible"), [(0, True), (28, True), (44, False)])
def test_the_referee_excuses_only_what_came_too_late(appears, possible):
    # At 2.5 m/s^2, stepping 5 m aside takes 2 s, and delay and jerk add 0.35 s.
    breach = run_down(appears)
    assert seen_from(breach, 5) == appears + 2
    assert escapable(breach, GUIDED, OUTDOORS) == possible


def test_a_pass_between_two_periods_counts():
    assert least_range_m(np.array([1.0, 0.3, 0]), np.array([-1.0, 0.3, 0])) == pytest.approx(0.3)


def test_the_traffic_meets_a_drone_that_stands():
    own = States.from_array(np.tile([0.0, 0, 10, 0, 0, 0, 0, 0], (200, 1)))
    encounters = Encounters(np.random.default_rng(0), own.position, 5)
    rows = [[s.to_array() for s in encounters(t, own)] for t in np.arange(0, SECONDS, 0.1)]
    range_m = np.linalg.norm(np.array(rows)[..., :3] - own.position, axis=-1)
    assert (range_m.min(axis=(0, 1)) < 5).mean() > 0.9
    assert 14 < np.linalg.norm(np.array(rows)[..., 3:5], axis=-1).max() <= TOP_MPS


@pytest.mark.parametrize("hostile", [False, True])
def test_no_breach_in_traffic_could_have_been_escaped(hostile):
    verdicts = fly_traffic(40, 0, GUIDED, OUTDOORS, hostile)
    assert not verdicts.escapable.any() and (verdicts.clearance_m < 0).sum() <= 4
    assert verdicts.bounds_m.min() > 0 and verdicts.evaded.mean() > 0.5


def test_a_filter_that_only_brakes_fails_there(monkeypatch):
    def never(_onset, _traffic, late, _wish, command, *_):
        return Escape(np.zeros_like(late), command)

    monkeypatch.setattr("narcp_ros.safety.filter.evade", never)
    assert fly_traffic(20, 0, GUIDED, OUTDOORS, hostile=False).escapable.sum() > 5


def test_a_kept_result_is_not_worked_out_again(tmp_path):
    assert [kept(tmp_path, "batch", work) for work in (lambda: [1], lambda: [2])] == [[1], [1]]
    (tmp_path / "batch.json").write_text("[")
    with pytest.raises(NarcpError, match="damaged"):
        kept(tmp_path, "batch", list)
