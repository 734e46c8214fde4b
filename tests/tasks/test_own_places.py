"""A task from outside the package that sets `holds_places`, as docs/your-own-task.md says."""

import numpy as np
import pytest

from narcp_ros import load_pilot
from narcp_ros.evaluation import evaluate
from narcp_ros.evaluation.flight import fly_scene
from narcp_ros.tasks import FlightTask, Language, NumberFormat, Observation, Outcome, SubPolicy
from narcp_ros.tasks.flight.task import scene_columns
from narcp_ros.tools.fly.log import Row
from narcp_ros.tools.fly.plot import plot_flight
from narcp_ros.tools.fly.summary import summarise

AXES = ("east", "north", "up")
WORDS, VALUES = ("back", "less", "hold", "more", "go"), (-2.0, -0.3, 0.0, 0.3, 2.0)


class Keep(FlightTask):
    name, steps, holds_places = "keep", 30, True
    language = Language(
        axes={
            axis: SubPolicy(prompt=f"Off by {{{axis}}}", words=WORDS, values=VALUES)
            for axis in AXES
        },
        numbers=dict.fromkeys(AXES, NumberFormat(scale=10)),
    )

    def measure(self, scene):
        errors = dict(zip(AXES, (scene.place.position - scene.own.position).T, strict=True))
        return Observation({**scene_columns(scene), **errors, "along": scene.place.velocity})

    def decode(self, actions, seen):
        return np.column_stack([seen["along"] + actions, np.zeros(len(seen))])

    def candidate_rewards(self, seen, values):
        return -np.abs(seen.table(AXES)[:, :, None] - 0.8 * values)

    def judge(self, truth):
        off_m = np.linalg.norm(truth.place.position - truth.own.position, axis=1)
        return Outcome(-off_m, np.zeros(len(off_m), bool))


def test_it_is_judged_by_its_place_and_obeys_an_order(tmp_path):
    pilots = [load_pilot(name, task=Keep) for name in ("oracle", "hold")]
    best, idle = (evaluate(pilot, episodes=2)["return"] for pilot in pilots)
    assert idle < best < 0
    (path := tmp_path / "scene.yaml").write_text(
        "seconds: 6\norders: [move direction=left distance=3]"
    )
    assert fly_scene(path, pilots[0]).own.position[-1] == pytest.approx([0, 3, 10], abs=0.3)


def test_fly_scores_and_plots_it_with_no_order(tmp_path):
    rows = [Row(time_s, time_s, [0] * 8, [7, *[0] * 7], 5.0) for time_s in (0.1, 0.2)]
    assert summarise(rows, Keep())["return"] == pytest.approx(-2 * (7 - 5))
    plot_flight(rows, "keep", 100.0, tmp_path / "flight.png", Keep())
    assert (tmp_path / "flight.png").stat().st_size


def test_fly_gives_it_no_score_in_a_scene_without_a_target():
    assert summarise([Row(0.1, 0.1, [0] * 8, [], 5.0)], Keep())["scored_by"] is None
