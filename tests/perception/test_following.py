"""Keeping the same one through a video."""

import numpy as np
import pytest
from painted import GREEN, RED, YELLOW, detect, picture, walker

from narcp_ros.perception.appearance import Appearance
from narcp_ros.perception.boxed_thing import Convention
from narcp_ros.perception.boxes import Box, cut_out
from narcp_ros.perception.correlation import CorrelationFilter
from narcp_ros.perception.detection import Detection, Look, look_at, tidied
from narcp_ros.perception.following import Follower
from narcp_ros.perception.motion import Drift

WHOLE = Box.whole((320, 180))


def follow(pictures, first, detector=detect):
    follower = Follower(pictures[0], first, detector, 0.1)
    return [first, *map(follower.follow, pictures[1:])]


def test_overlap_by_hand():
    # They share 5 x 10 of 100 + 100.
    assert Box(5, 5, 10, 10).overlap(Box(10, 5, 10, 10)) == pytest.approx(50 / 150)
    assert Box(5, 5, 10, 10).overlap(Box(50, 5, 10, 10)) == 0


def test_a_cut_out_at_its_own_size_is_the_same_pixels():
    image = picture((walker(100), RED))
    assert (
        cut_out(image, Box.from_corner(90, 60, 30, 40), (30, 40)) == image[60:100, 90:120]
    ).all()


def test_drift_by_hand():
    # After 1 s the variance of x is 1 + 2**2 + 3/3 = 6, and with the velocity 2**2 + 3/2 = 5.5.
    drift = Drift.at(np.zeros(2), np.eye(2), 2.0).after(1.0, 3**0.5)
    surprise, noise = np.array([4.0, 0.0]), 2 * np.eye(2)
    assert drift.misfit(surprise, np.eye(2), noise) == pytest.approx(16 / 8)
    assert drift.corrected(surprise, np.eye(2), noise).mean == pytest.approx([3, 0, 2.75, 0])


def test_the_filter_finds_a_shift_and_answers_weakly_to_bare_ground():
    quick = CorrelationFilter(picture((walker(100), RED)), walker(100))
    box, strength = quick.find(picture((walker(109, 85), RED)), walker(100), 30)
    assert box[:2] == pytest.approx((109, 85), abs=1)
    assert quick.find(picture(), walker(100), 30).strength < strength / 2


def test_colours_are_the_figure_s_even_in_a_loose_box():
    looks = Appearance.of(picture((walker(100), RED)), walker(100).scaled(1.8, 1.1))
    assert looks.colours(dressed=True) == {"colour": "red", "lower_colour": "blue"}


def test_boxes_are_tidied():
    person, cycle = Box(100, 80, 20, 50), Box(100, 105, 44, 30)
    found = [
        Detection(person, "person", 0.9),
        Detection(person.scaled(1.1), "person", 0.8),
        Detection(cycle, "bicycle", 0.7),
        Detection(Box(200, 90, 40, 30), "bicycle", 0.9),
        Detection(Box(250, 90, 40, 30), "bench", 0.9),
        Detection(Box(np.nan, 90, 40, 30), "car", 0.9),
        Detection(Box(50, 90, -4, 30), "car", 0.9),
    ]
    assert tidied(found, WHOLE) == [Detection(Box(100, 87.5, 44, 65), "cyclist", 0.9)]


def test_a_close_look_gives_the_picture_s_pixels_and_drops_what_it_cuts():
    image = picture((walker(100), RED), (walker(146), GREEN))
    (found,) = look_at(image, Look.close(walker(100), (320, 180)), detect)
    assert found.box.overlap(walker(100)) > 0.85


def test_what_no_detector_knows_is_held_while_the_camera_jerks():
    pans = [0, 0, 25, 50, 50, 20, 20, 45, 70, 70, 45, 45]
    truth = [walker(160 + 2 * i - pan) for i, pan in enumerate(pans)]
    pictures = [picture((box, RED), pan=pan) for box, pan in zip(truth, pans, strict=True)]
    boxes = follow(pictures, truth[0], lambda _: [])
    assert min(map(Box.overlap, boxes, truth)) > 0.7


@pytest.mark.parametrize("other", [GREEN, RED])
def test_it_keeps_its_own_through_a_crossing(other):
    pictures = [
        picture((walker(100 + 3 * i), RED), (walker(220 - 3 * i, 94), other)) for i in range(36)
    ]
    assert follow(pictures, walker(100))[-1].overlap(walker(205)) > 0.6


@pytest.mark.parametrize("comes_out", [RED, GREEN])
def test_behind_a_wall_it_is_lost_and_only_the_same_one_is_taken_again(comes_out):
    pictures = [
        picture((walker(70 + 3 * i), RED if i < 25 else comes_out), wall=(110, 190))
        for i in range(60)
    ]
    boxes = follow(pictures, walker(70))
    assert boxes[33] is None
    if comes_out == RED:
        assert boxes[-1].overlap(walker(247)) > 0.6
    else:
        assert boxes[33:] == [None] * 27


def test_one_who_was_seen_beside_it_is_never_taken_for_it():
    pictures = [
        picture(*[(walker(150), RED)] * (i < 12), (walker(185 - max(i - 20, 0) * 2), RED))
        for i in range(42)
    ]
    assert follow(pictures, walker(150))[24:] == [None] * 18


def blind(_picture):
    return []


def test_with_no_detector_a_box_does_not_stay_on_a_pole():
    truth = [walker(100 + 2 * i) for i in range(36)]
    pictures = [picture((box, RED)) for box in truth]
    for each in pictures:  # in its own colours, and as wide
        each[40:90, 130:146], each[90:140, 130:146] = RED, (200, 40, 20)
    assert follow(pictures, truth[0], blind)[-1].overlap(truth[-1]) > 0.7


def test_with_no_detector_it_is_lost_while_hidden_and_found_elsewhere():
    places = [*range(100, 120, 2), *[None] * 16, *range(170, 182, 2)]
    boxes = follow(
        [picture(*[(walker(x or 0), RED)] * bool(x)) for x in places], walker(100), blind
    )
    assert boxes[21:26] == [None] * 5
    assert boxes[-1].overlap(walker(180)) > 0.7


@pytest.mark.parametrize("growth", [1.035, 1 / 1.035])
def test_with_no_detector_the_box_takes_its_size(growth):
    truth = [walker(100 + 2 * i).scaled(1.5 * growth ** (i - 12)) for i in range(25)]
    boxes = follow([picture((box, YELLOW)) for box in truth], truth[0], blind)
    assert boxes[-1].height == pytest.approx(truth[-1].height, rel=0.15)


def test_a_loose_box_stays_loose_and_a_wrong_label_corrects_it_all_the_same():
    def mistaken(image):
        return [each._replace(kind="suitcase") for each in detect(image)]

    truth = [Box(100 + 2 * i, 90, 16 + i, 44) for i in range(24)]  # as a car that turns
    last = follow([picture((box, RED)) for box in truth], truth[0].scaled(1.3), mistaken)[-1]
    assert last.width > truth[-1].width and 1.12 < last.height / truth[-1].height < 1.35


def test_a_convention_by_hand():
    # One look at the start weighs 1, beside the 1.5 that says that there is no difference.
    convention = Convention()
    convention.learn(Box(15, 10, 320, 10), Box(10, 10, 10, 10), 0.0)
    assert convention.applied(Box(0, 0, 20, 30)) == pytest.approx((4, 0, 80, 30))


def test_one_who_came_into_sight_too_far_off_is_not_taken_for_it_a_moment_later():
    pictures = [picture((walker(100 if i < 12 else 240), RED)) for i in range(32)]
    assert follow(pictures, walker(100))[24:] == [None] * 8
