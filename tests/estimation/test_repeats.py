import numpy as np
import pytest

from narcp_ros.estimation.repeats import Cadence, Novelty, Repeats, held_rows

NEW, HELD, UNCHANGED = Novelty


def live(time_s, position, speed_mps=None):
    repeats = Repeats()
    return [repeats.take(place, at, speed_mps) for at, place in zip(time_s, position, strict=True)]


def along_x(*metres):
    return np.array([(x, 5.0, 40.0) for x in metres])


def test_a_repeat_is_held_for_one_and_a_half_intervals_and_then_stands():
    # It changes every 0.3 s until 0.6 s, so it is held until 1.05 s.
    time_s, position = np.arange(13) / 10, along_x(0, 0, 0, 1, 1, 1, *[2] * 7)
    assert live(time_s, position)[3:] == [NEW, HELD, HELD, NEW, *[HELD] * 4, *[UNCHANGED] * 2]
    assert np.flatnonzero(~held_rows(time_s, position)).tolist() == [0, 3, 6, 11, 12]


@pytest.mark.parametrize(("speed_mps", "held"), [(0.0, 0), (3.0, 4)])
def test_a_speed_says_whether_it_stands(speed_mps, held):
    time_s, position = np.arange(9) / 4, along_x(0, 1, *[2] * 7)
    assert live(time_s, position, speed_mps).count(HELD) == held
    assert held_rows(time_s, position, np.full((9, 1), speed_mps)).sum() == held


@pytest.mark.parametrize("rows", [0, 1, 50])
def test_what_never_moved_is_never_held(rows):
    time_s, position = np.arange(rows) / 10, np.ones((rows, 3))
    assert HELD not in live(time_s, position) and not held_rows(time_s, position).any()


def test_a_copy_that_was_overtaken_is_held_but_two_places_in_turn_are_not():
    assert live([0, 1, 2, 2.002, 3], along_x(0, 4, 8, 4, 12)) == [NEW, NEW, NEW, HELD, NEW]
    assert live([0, 0.002, 0.1, 0.102, 0.2, 0.202], along_x(0, 4, 0, 4, 0, 4)) == [NEW] * 6


@pytest.mark.parametrize("seed", range(10))
def test_live_and_logged_find_just_the_measurements_of_a_steady_flight(seed):
    rng = np.random.default_rng(seed)
    interval_s = rng.uniform(0.05, 0.8)
    time_s = np.arange(200) * interval_s / rng.uniform(2, 10)
    measured = time_s // interval_s
    position, copies = along_x(*25 * interval_s * measured), np.diff(measured, prepend=-1) == 0
    assert (held_rows(time_s, position) == copies).all()
    assert [each is HELD for each in live(time_s, position)][12:] == copies[12:].tolist()


def test_a_sensors_pace_is_found_behind_a_relay_of_another():
    # It measures every 0.35 s, and is heard at the next tick of 0.15 s: after 0.3 or 0.45 s.
    heard_s, cadence = np.ceil((0.01 + 0.35 * np.arange(40)) / 0.15) * 0.15, Cadence()
    measured_s = np.array([cadence.measured_s(at, at - 0.15) for at in heard_s])
    assert np.diff(measured_s)[16:] == pytest.approx(0.35, abs=0.02)
    assert (heard_s - 0.15 <= measured_s).all() and (measured_s <= heard_s).all()
