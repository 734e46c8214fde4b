"""Choosing by kind, colour and place."""

import pytest

from narcp_ros.orders.description import Candidate, Description
from narcp_ros.orders.order import OrderRefused


def seen(name, left_rad, distance_m, **colours):
    return Candidate(name, {"kind": name.split()[0], **colours}, left_rad, distance_m)


STREET = [
    seen("person 1", 0.3, 12, colour="red", lower_colour="blue"),
    seen("person 2", 0.0, 6, colour="blue", lower_colour="black"),
    seen("person 3", -0.3, 12.5, colour="white", colour_perhaps="pink", lower_colour="black"),
    seen("cyclist 1", 0.1, 9, colour="yellow", lower_colour="grey"),
    seen("car 1", -0.4, 20, colour="blue"),
    seen("truck 1", 0.45, 30, colour="white"),
]


@pytest.mark.parametrize(
    ("words", "name"),
    [
        ("the person in the red shirt", "person 1"),
        ("Person_wearing_a_BLUE_t-shirt", "person 2"),
        ("someone in blue jeans", "person 1"),
        ("the one in a white top and black trousers", "person 3"),
        ("the cyclist", "cyclist 1"),
        ("the person on the bike", "cyclist 1"),
        ("the person in yellow", "cyclist 1"),
        ("the blue car", "car 1"),
        ("the white vehicle", "truck 1"),
        ("the person on the left", "person 1"),
        ("the right-hand person", "person 3"),
        ("the nearest one", "person 2"),
        ("the person on the far right", "person 3"),
        ("the person in blue and black", "person 2"),
    ],
)
def test_the_one_that_fits_is_taken(words, name):
    assert Description.read(words).pick(STREET) == name


@pytest.mark.parametrize(
    ("words", "reason", "said"),
    [
        ("the person", "ambiguous", "person 1 in red and blue, person 2"),
        ("the blue one", "ambiguous", "car 1 in blue"),
        ("the farthest person", "ambiguous", "any of"),
        ("the person in pink", "ambiguous", "not clear"),
        ("the tall person in red", "ambiguous", "'tall'"),
        ("the woman", "ambiguous", "'woman'"),
        ("the person in the red hat", "ambiguous", "'hat'"),
        ("the person not in red", "ambiguous", "'not'"),
        ("the person in a jacket", "ambiguous", "'jacket'"),
        ("the person by the blue car", "ambiguous", "'by'"),
        ("the person on the yellow bike", "ambiguous", "'yellow'"),
        ("the far car", "ambiguous", "'far'"),
        ("the car in blue and white", "ambiguous", "'white'"),
        ("the red car", "unknown_target", "truck 1 in white"),
        ("the car on the left", "unknown_target", "Nothing"),
    ],
)
def test_anything_else_is_refused(words, reason, said):
    with pytest.raises(OrderRefused) as refused:
        Description.read(words).pick(STREET)
    assert refused.value.reason == reason and said in str(refused.value)


def test_one_whose_colour_is_unknown_might_be_the_one():
    with pytest.raises(OrderRefused, match="any of"):
        Description.read("the person in red").pick([STREET[0], seen("person 4", 0, 9)])
