import numpy as np
import pytest

from narcp_ros import State, load_pilot
from narcp_ros.core.state import Commands, States
from narcp_ros.core.vehicle import fly
from narcp_ros.evaluation import evaluate
from narcp_ros.evaluation.benchmark import interval
from narcp_ros.tasks.flight.errors import true_errors
from narcp_ros.tasks.flight.scenarios import SCENARIOS, draw_episodes
from narcp_ros.tasks.pursuit.scores import SUBTASKS, rates


def test_one_substep_of_the_vehicle_by_hand():
    # 0.6 / 0.3 = 2 m/s² is under the cap; 6 / 0.3 = 20 is cut to 5.
    commands = Commands.from_array(np.array([[0.6, 0, 0, 1.5], [0, 6.0, 0, 0]]))
    after = fly(States.of(State((0, 0, 0)), State((0, 0, 0))), commands, 0.02).to_array()
    np.testing.assert_allclose(after[0], [0.0008, 0, 0, 0.04, 0, 0, 0.004, 0.2], atol=1e-12)
    np.testing.assert_allclose(after[1], [0, 0.002, 0, 0, 0.1, 0, 0, 0], atol=1e-12)


def test_rates_by_hand():
    # The sums are 0.1, 0.22 (the gap borrows from the direction), 1.0 and 2.5.
    errors = np.array([[0.03, 0.04, 0.05], [0, 0.02, -0.2], [0.3, 0.4, 0.5], [0.3, 0.4, -2.0]])
    assert rates(errors) == {"general": 75, "precise": 50, "both_precise": 25}
    assert rates(errors, SUBTASKS["direction"])["precise"] == 50
    assert rates(errors, SUBTASKS["distance"])["precise"] == 25


def test_the_interval_is_about_two_standard_errors():
    values = np.random.default_rng(0).normal(50, 10, 100)
    low, high = interval(values)
    assert low < values.mean() < high
    assert high - low == pytest.approx(2 * 1.96 * values.std() / 10, rel=0.1)
    assert interval(values[:1]) is None


def test_starts_fill_their_ranges():
    drawn = draw_episodes(SCENARIOS["straight"], 0, 500)
    errors = true_errors(drawn.own, drawn.target, drawn.standoff_m(0))
    speed_mps = np.hypot(*drawn.target.velocity[:, :2].T)
    columns = np.column_stack([errors, speed_mps, drawn.target.velocity[:, 2]])
    np.testing.assert_allclose(columns.min(axis=0), [-0.8, -0.25, -1, 1, -0.3], rtol=0.05)
    np.testing.assert_allclose(columns.max(axis=0), [0.8, 0.25, 3, 3, 0.3], rtol=0.05)
    assert set(drawn.standoff_m(0)) == {5, 10}


def test_an_episode_does_not_depend_on_its_batch():
    alone = draw_episodes(SCENARIOS["complex"], 3, 1, first=7)
    together = draw_episodes(SCENARIOS["complex"], 3, 10)
    np.testing.assert_array_equal(alone.target.to_array()[0], together.target.to_array()[7])
    assert alone.colours[0] == together.colours[7]


# From a separate implementation of the benchmark, over 200 episodes.
@pytest.mark.parametrize(
    ("pilot", "task", "scenario", "general", "precise", "tolerance"),
    [
        ("classical", "integrated", "straight", 98.4, 95.2, 0.7),
        ("classical", "direction", "straight", 100, 98.4, 0.7),
        ("classical", "distance", "straight", 97.8, 94.1, 0.7),
        ("classical", "integrated", "complex", 98.3, 94.8, 0.7),
        ("oracle", "integrated", "circle", 98.4, 95.0, 0.7),
        ("random", "integrated", "straight", 4.9, 0.1, 2),
        ("hold", "integrated", "distance", 9.4, 0.2, 3),
    ],
)
def test_reference_scores(pilot, task, scenario, general, precise, tolerance):
    scores = evaluate(load_pilot(pilot), SCENARIOS[scenario], SUBTASKS[task], episodes=100)
    assert scores["general"] == pytest.approx(general, abs=tolerance)
    assert scores["precise"] == pytest.approx(precise, abs=0.7)
