import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import narcp_ros.env  # noqa: F401
from narcp_ros import NarcpError, load_pilot
from narcp_ros.evaluation.benchmark import fly_episodes
from narcp_ros.tasks.flight.scenarios import SCENARIOS, draw_episodes

HOLD = np.array([2, 2, 2])


@pytest.mark.filterwarnings("error")
def test_the_pursuit_passes_gymnasiums_checker():
    check_env(gymnasium.make("narcp/Pursuit-v0").unwrapped)


def test_an_episode_is_the_benchmarks():
    env = gymnasium.make("narcp/Pursuit-v0", scenario="circle")
    _, info = env.reset(seed=3)
    assert info["prompts"][0].startswith("Target red, deg and rate: bearing")
    steps = [env.step(HOLD) for _ in range(300)]
    flown = fly_episodes(load_pilot("hold"), draw_episodes(SCENARIOS["circle"], 3, 1))
    np.testing.assert_allclose([step[0][:3] for step in steps], flown.errors[:, 0], atol=1e-4)
    assert [step[3] for step in steps] == [False] * 299 + [True]
    _, reward, terminated, _, info = steps[0]
    assert reward == pytest.approx(info["candidate_rewards"][:, 2].sum()) and not terminated
    with pytest.raises(NarcpError, match="take one from MultiDiscrete"):
        env.step([0, 0, -1])


def test_the_vector_face_is_one_batch_and_restarts_by_itself():
    vector = gymnasium.make_vec("narcp/Pursuit-v0", 3)
    first, info = vector.reset(seed=3)
    np.testing.assert_array_equal(first[0], gymnasium.make("narcp/Pursuit-v0").reset(seed=3)[0])
    assert len(info["prompts"]) == 3 and first in vector.observation_space
    for _ in range(300):
        *_, truncated, info = vector.step(np.tile(HOLD, (3, 1)))
    assert truncated.all() and info["candidate_rewards"].shape == (3, 3, 5)
    again, reward, _, truncated, _ = vector.step(np.tile(HOLD, (3, 1)))
    assert not (truncated.any() or reward.any()) and (again != first).any()


def test_episodes_that_terminate_restart_one_by_one():
    vector = gymnasium.make_vec("narcp/Task-v0", 2, task="toy_tasks:Line")
    vector.reset(seed=0)
    assert vector.step([[0], [1]])[2].tolist() == [True, False]
    assert vector.step([[2], [2]])[0].tolist() == [[1], [2]]
