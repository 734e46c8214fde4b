"""Every expected number here can be redone on paper."""

import math

import numpy as np
import pytest
import torch

from narcp_ros import State
from narcp_ros.core.state import States
from narcp_ros.tasks.pursuit.actions import CANDIDATE_VALUES
from narcp_ros.tasks.pursuit.language import LANGUAGE
from narcp_ros.tasks.pursuit.lookahead import candidate_rewards
from narcp_ros.tasks.pursuit.observation import observe
from narcp_ros.tasks.rewards import normalise
from narcp_ros.tasks.writer import Writer
from narcp_training import losses
from narcp_training.config import ConsistencyConfig, load_config
from narcp_training.rewards import joint_rewards


def seen(position):
    return observe(States.of(State((0, 0, 0))), States.of(State(position)), np.array([5.0]))


def test_normalised_reward():
    # Mean 3 and deviation 4; then a tie; then the first row a thousand times smaller.
    rewards = np.array([[1, 1, 1, 1, 11], [7] * 5, [0.001, 0.001, 0.001, 0.001, 0.011]])
    z = [-0.5, -0.5, -0.5, -0.5, 2.0]
    np.testing.assert_allclose(normalise(rewards), [z, [0] * 5, z], atol=0.01)
    np.testing.assert_allclose(normalise(rewards, min_std=0.04)[2], np.array(z) / 10, atol=1e-3)


def test_dense_reward_of_one_substep():
    # In 0.02 s the yaw moves by rate * 0.02 / 0.15 * 0.02, and the bearing falls by as much.
    rewards = candidate_rewards(seen((5, 5, 0)), CANDIDATE_VALUES, (0.02,) * 3)
    np.testing.assert_allclose(rewards[0, 0], np.array(CANDIDATE_VALUES[0]) * 0.0004 / 0.15)


def test_a_target_behind_does_not_reverse_speeds_rewards():
    ahead, behind = (candidate_rewards(seen((x, 0, 0)), CANDIDATE_VALUES) for x in (9, -9))
    np.testing.assert_allclose(behind[0, 2], ahead[0, 2])
    assert behind[0, 2].argmax() == 4


def test_a_joint_actions_reward_is_the_sum_of_its_axes():
    one, config, values = seen((6, 1, -1)), load_config(None), np.array(CANDIDATE_VALUES)
    z = normalise(candidate_rewards(one, CANDIDATE_VALUES, config.reward.lookahead_s))[0]
    joint, _ = joint_rewards(config.make_task(), one, values, config.reward)
    assert joint[0, 25 * 3 + 5 * 0 + 4].item() == pytest.approx(z[0, 3] + z[1, 0] + z[2, 4])


def test_gae_bootstraps_at_the_cut():
    # δ = 1 + .5·2 - 1 = 1;  0 + .5·4 - 2 = 0;  2 + .5·8 - 4 = 2.  γλ = 0.25.
    rewards, values = torch.tensor([[1.0], [0], [2]]), torch.tensor([[1.0], [2], [4], [8]])
    never = torch.zeros(3, 1, dtype=bool)
    assert losses.advantages(rewards, values, never, 0.5, 0.5).flatten().tolist() == [1.125, 0.5, 2]


def test_gae_takes_nothing_from_beyond_a_termination():
    # The second step ends the episode: δ = 0 - 2 = -2, and the first is 1 + 0.25·-2.
    rewards, values = torch.tensor([[1.0], [0], [2]]), torch.tensor([[1.0], [2], [4], [8]])
    ended = torch.tensor([[False], [True], [True]])
    assert losses.advantages(rewards, values, ended, 0.5, 0.5)[:2, 0].tolist() == [0.5, -2]


def test_clipped_ratio():
    ratio, advantage = torch.tensor([1.5, 1.5, 0.5, 0.5, 1.1]), torch.tensor([2.0, -2, 2, -2, 2])
    loss = losses.clipped_ppo(ratio.log(), advantage, 0.2)
    assert loss.tolist() == pytest.approx([-2.4, 3.0, -1.0, 1.6, -2.2])


def test_entropy_and_the_all_candidate_loss():
    log_probs = torch.tensor([[0.5, 0.25, 0.25]]).log()
    assert losses.entropy(log_probs).item() == pytest.approx(1.5 * math.log(2))
    # The target is softmax(log 1, log 1, log 2): a quarter, a quarter and a half.
    rewards = 0.25 * torch.tensor([[1.0, 1, 2]]).log()
    assert losses.all_candidate(log_probs, rewards, 0.25).item() == pytest.approx(
        1.75 * math.log(2)
    )


def test_consistency_compares_the_top_k_and_distinct_extras():
    indices, rng = Writer(LANGUAGE).joint_indices, torch.Generator().manual_seed(0)
    log_probs, noise = torch.rand(2, 50, 125, generator=rng)
    config = ConsistencyConfig(top_k=4, neighbours=3, random=2)
    actions = losses.compared_actions(log_probs, indices, config, noise)
    assert actions[:, :4].equal(log_probs.topk(4).indices)
    assert all(len(set(row)) == 9 for row in actions.tolist())
    assert ((indices[actions[:, 4:7]] != indices[actions[:, :1]]).sum(axis=2) == 1).all()


def test_normalising_can_change_the_optimal_policy():
    """The counter-example of docs/method.md to the paper's equations 10 to 13."""

    def stay_and_move(rewards):
        (stay, move), in_b = rewards
        return stay / (1 - 0.99), move + 0.99 * in_b.max() / (1 - 0.99)

    rewards = np.array([[0.001, -0.001], [0.005, -0.005]])
    assert stay_and_move(rewards) == pytest.approx((0.1, 0.494))
    assert stay_and_move(normalise(rewards)) == pytest.approx((99.0, 97.8), abs=0.02)


def test_actions_are_drawn_by_their_probabilities():
    log_probs = torch.tensor([[0.2, 0.0, 0.8]]).log()
    drawn = losses.drawn_actions(log_probs, torch.tensor([[0.0, 0.19, 0.21, 0.999]]).double())
    assert drawn.tolist() == [[0, 0, 2, 2]]


def test_a_groups_advantages_are_over_the_others_and_vanish_at_the_best_policy():
    rewards = torch.tensor([[1.0, 2.0, 6.0]])
    assert losses.group_advantages(rewards, torch.zeros(1, 3), 0.5).tolist() == [[-3, -1.5, 4.5]]
    best = (rewards / 0.5).log_softmax(dim=1)
    np.testing.assert_allclose(losses.group_advantages(rewards, best, 0.5), 0, atol=1e-6)
