import math

import numpy as np
import pytest

from narcp_ros import State
from narcp_ros.core.state import Commands, States, wrap
from narcp_ros.core.vehicle import limit
from narcp_ros.guidance.standoff import StandoffRate
from narcp_ros.tasks.flight.errors import true_errors
from narcp_ros.tasks.pursuit.actions import decode
from narcp_ros.tasks.pursuit.observation import observe


def look(own, target, standoff_m=5.0, standoff_rate_mps=0.0):
    return observe(
        States.of(own), States.of(target), np.array([standoff_m]), np.array([standoff_rate_mps])
    )


def random_states(rng, count=500):
    return States.from_array(rng.normal(0, [10, 10, 10, 3, 3, 1, 2, 1], (count, 8)))


def test_errors_by_hand():
    # Due north at 4 m and 3 m up, with the nose east: a quarter turn left, and 5 m away.
    seen = look(State((1, 1, 10)), State((1, 5, 13)), standoff_m=2.0)
    np.testing.assert_allclose(seen.errors[0], [math.pi / 2, math.atan(3 / 4), 3.0])


def test_rates_are_the_errors_derivatives():
    rng = np.random.default_rng(0)
    own, target, standoff_m = random_states(rng), random_states(rng), np.full(500, 5.0)
    seen, dt_s = observe(own, target, standoff_m, np.full(500, 0.4)), 1e-6
    later = true_errors(own.advanced(dt_s), target.advanced(dt_s), standoff_m + 0.4 * dt_s)
    np.testing.assert_allclose(wrap(later - seen.errors) / dt_s, seen.rates, atol=1e-3)


def test_turning_and_moving_the_world_changes_nothing():
    rng = np.random.default_rng(1)
    own, target, angle = random_states(rng), random_states(rng), 2.1
    turn = np.array(
        [[np.cos(angle), np.sin(angle), 0], [-np.sin(angle), np.cos(angle), 0], [0, 0, 1]]
    )

    def moved(states):
        position = states.position @ turn + (100, -50, 7)
        return States(position, states.velocity @ turn, states.yaw + angle, states.yaw_rate)

    before = observe(own, target, np.full(500, 5.0))
    after = observe(moved(own), moved(target), np.full(500, 5.0))
    np.testing.assert_allclose(after.errors, before.errors, atol=1e-9)
    np.testing.assert_allclose(after.rates, before.rates, atol=1e-9)


@pytest.mark.parametrize("offset", [(0, 0, 0), (0, 0, 5), (0.01, -0.01, -5)])
def test_a_target_overhead_has_no_bearing(offset):
    seen = look(State((0, 0, 0), yaw=1.0), State(offset, (1, 2, 3)))
    assert np.isfinite([seen.errors, seen.rates]).all()
    assert seen.errors[0, 0] == 0


def test_the_decoder_by_hand():
    # The nose is north. The target recedes at 2 m/s, and the stand-off grows at 0.5 m/s.
    seen = look(State((0, 0, 0), yaw=math.pi / 2), State((9, 0, 0), (2, 7, 1)), 5.0, 0.5)
    command = decode(np.array([[0.3, -0.5, 0.3]]), seen).to_array()[0]
    np.testing.assert_allclose(command, [0, 0.3 + 2 - 0.5, -0.5, 0.3], atol=1e-12)


def test_the_decoder_has_no_gain_on_any_error():
    still = States.from_array(
        random_states(np.random.default_rng(2)).to_array() * [1, 1, 1, 0, 0, 0, 1, 0]
    )
    seen = observe(random_states(np.random.default_rng(3)), still, np.full(500, 5.0))
    assert not decode(np.zeros((500, 3)), seen).to_array().any()


def test_limits_keep_the_horizontal_direction():
    limited = limit(Commands.from_array(np.array([[6.0, 8.0, -3.0, 2.0]])))
    np.testing.assert_allclose(limited.to_array()[0], [3.6, 4.8, -2.0, 1.5])


def test_the_standoffs_rate_follows_a_ramp_and_ignores_a_jump():
    estimator = StandoffRate(np.array([5.0]))
    rates = [estimator.update(np.array([metres]), 0.1)[0] for metres in (5.05, 5.1, 9.0, 9.0)]
    np.testing.assert_allclose(rates, [0.5, 0.5, 0.0, 0.0])
