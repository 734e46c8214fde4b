import math

import numpy as np
import pytest

from narcp_ros import Command, load_pilot
from narcp_ros.evaluation.benchmark import fly_episodes
from narcp_ros.scenes.routes import Standing
from narcp_ros.sim.builtin import BuiltinSimulator
from narcp_ros.tasks.flight.scenarios import SCENARIOS, draw_episodes
from narcp_ros.tasks.flight.targets import Reports, Target, TargetMotion
from narcp_ros.tasks.flight.world import World
from narcp_ros.tools.fly.episode import PATIENCE_S, LiveEpisode, draw_episode

EAST = Command((1.0, 0.0, 0.0))


def live(scenario="straight", timeout_s=0.5):
    return LiveEpisode(World(BuiltinSimulator(), draw_episode(scenario, seed=3)), 0.02, timeout_s)


def advance(episode, seconds):
    for _ in range(round(seconds / episode.step_s)):
        episode.step()


def test_both_drones_wait_at_rest_until_a_pilot_flies():
    episode = live()
    start = episode.world.target.position.copy()
    advance(episode, 10)
    (own_s, own), [(_, (_, target))] = episode.deliver()
    assert episode.started_s is None
    assert own_s == pytest.approx(10)
    assert own.velocity == target.velocity == (0, 0, 0)
    np.testing.assert_array_equal(target.position, start[0])

    episode.receive(EAST, episode.time_s)
    advance(episode, 1)
    assert episode.started_s == pytest.approx(10)
    assert episode.world.time_s == pytest.approx(1)


def test_a_pilot_that_only_hovers_is_scored_too():
    episode = live()
    episode.receive(Command(), 0.0)
    advance(episode, PATIENCE_S + 1)
    assert episode.started_s == pytest.approx(PATIENCE_S, abs=0.03)


def test_punctual_commands_fly_exactly_the_benchmark():
    flown = fly_episodes(load_pilot("oracle"), draw_episode("circle", seed=3), steps=40)
    episode = live("circle")
    advance(episode, 0.7)
    for (*velocity, yaw_rate), errors in zip(flown.commands[:, 0], flown.errors, strict=True):
        episode.receive(Command(tuple(velocity), yaw_rate), episode.time_s)
        advance(episode, 0.1)
        np.testing.assert_allclose(episode.world.errors(), errors, atol=1e-6)


def test_a_command_does_not_act_before_it_arrived():
    episode = live()
    episode.receive(EAST, 0.2)  # heard by a process that is ten steps behind
    advance(episode, 0.22)
    # One sub-step: a = 1 / 0.3, for 0.02 s.
    assert episode.world.own.velocity[0, 0] == pytest.approx(0.02 / 0.3)


@pytest.mark.parametrize("then", [None, Command((math.nan, 0.0, 0.0)), Command(yaw_rate=math.inf)])
def test_silence_and_garbage_end_in_a_hover(then):
    episode = live(timeout_s=10 if then else 0.5)
    episode.receive(EAST, 0.0)
    advance(episode, 0.4)
    assert episode.world.own.velocity[0, 0] > 0.5
    if then:
        episode.receive(then, episode.time_s)
    advance(episode, 3)
    np.testing.assert_allclose(episode.world.own.to_array()[0, [3, 4, 5, 7]], 0, atol=1e-3)


def test_late_states_carry_the_time_of_their_measurement():
    episode = live("noisy")
    advance(episode, 1)
    episode.deliver()
    episode.receive(EAST, episode.time_s)
    ages_s = []
    for _ in range(510):
        episode.step()
        ages_s += [episode.time_s - stamp_s for _, (stamp_s, _) in episode.deliver()[1]]
    np.testing.assert_allclose(ages_s, 0.2, atol=1e-6)
    assert 430 < len(ages_s) < 470  # a tenth of the 500 that had time to arrive are lost


def test_a_target_reports_as_its_scene_says_and_only_while_it_is_there():
    phone = Target(Standing((9, 0, 0)), {}, 2, 102, Reports("fix", 2, delay_s=0.3, noise_m=1.5))
    targets = {"van": Target(), "phone": phone}
    episode = LiveEpisode(World(BuiltinSimulator(), draw_episode("circle", 0), 0, targets), 0.1, 1)
    episode.receive(EAST, 0.0)
    reports = []
    for _ in range(1100):
        episode.step()
        heard = [report for name, report in episode.deliver()[1] if name == "phone"]
        reports += [(episode.time_s, stamp_s, state.position[0]) for stamp_s, state in heard]
    arrived_s, stamp_s, east_m = np.transpose(reports)
    np.testing.assert_allclose(stamp_s, np.arange(2, 102, 0.5))
    np.testing.assert_allclose(arrived_s - stamp_s, 0.3)
    assert (east_m.mean(), east_m.std()) == pytest.approx((9, 1.5), abs=0.3)


def test_a_fixed_standoff_replaces_a_moving_one():
    episode = draw_episode("complex", seed=0, standoff_m=7)
    assert [episode.standoff_m(time_s)[0] for time_s in (0, 4)] == [7, 7]


@pytest.mark.parametrize("scenario", ["straight", "circle", "weave", "stop", "evade"])
def test_a_target_left_flying_stays_clear_of_the_ground(scenario):
    episodes = draw_episodes(SCENARIOS[scenario], seed=0, count=50)
    motion = TargetMotion(episodes)
    heights_m = np.array([motion.advance(episodes.own, 2.0).position[:, 2] for _ in range(500)])
    assert heights_m.min() > 8 and np.ptp(heights_m[50:], axis=0).max() == 0
