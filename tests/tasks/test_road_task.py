"""The road task: its letters, its words for a vehicle, its reward, and how they reach a pilot."""

import threading

import numpy as np
import pytest

from narcp_ros import State, load_pilot
from narcp_ros.core.fleet import FLEET
from narcp_ros.core.vehicle import Vehicles
from narcp_ros.policy.description import Description
from narcp_ros.tasks import Observation
from narcp_ros.tasks.language import Language, NumberFormat, SubPolicy
from narcp_ros.tasks.road.description import WORDS, describe
from narcp_ros.tasks.writer import Writer


def words_for(vehicle):
    return {label: describe(Vehicles.of(vehicle))[label].item() for label in WORDS}


def test_a_number_as_one_letter():
    axis = SubPolicy(prompt="At {x}", words=("a", "b"), values=(0, 1))
    language = Language(axes={"go": axis}, numbers={"x": NumberFormat(scale=2, letter=True)})
    seen = Observation({"x": np.array([0.2, 0.5, -0.5, 1.6, -12.4, 99, -99])})
    assert [text[-1] for (text,) in Writer(language).prompts(seen)] == list("=AaCyZz")
    assert "letter" not in NumberFormat(scale=2).model_dump()


def test_the_words_err_towards_slow():
    assert " ".join(words_for(FLEET["guided"]).values()) == "prompt soft calm modest"


@pytest.mark.parametrize(("task", "reach_m"), [("station", 12), ("road", 100)])
def test_a_pilot_is_shown_a_place_within_its_reach(task, reach_m):
    pilot = load_pilot("hold", task=task)
    pilot.decide(State((0, 0, 30)), State((300, 0, 30)))
    assert pilot.seen["ahead"].item() == pytest.approx(reach_m)
    pilot.reset()
    pilot.order("move direction=forward distance=90")
    pilot.decide(State((0, 0, 30)), State((300, 0, 30)))
    assert pilot.seen["ahead"].item() == pytest.approx(4 * (reach_m / 12) ** 0.5)


def test_the_old_words_stay_until_the_new_ones_are_prepared():
    may_finish, prepared = threading.Event(), []

    def prepare(labels):
        assert may_finish.wait(60)
        prepared.append(labels["lag"])

    description, seen = Description(prepare), Observation({"x": np.zeros(1)})
    description.update(describe(Vehicles.of(FLEET["heavy"])), wait=True)
    for _ in range(2):
        description.update(describe(Vehicles.of(FLEET["agile"])), wait=False)
        assert description.added_to(seen)["lag"].item() == "lazy"
    may_finish.set()
    description._preparing.join()
    assert description.added_to(seen)["lag"].item() == "rapid" and prepared == ["rapid"]
