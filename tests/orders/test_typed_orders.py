import json
import random

import pytest

from narcp_ros.orders.meaning import parse_meaning, read_without_model, write_meaning
from narcp_ros.orders.order import Order, OrderRefused

TARGETS = ["red drone", "blue drone", "Ana"]
READBACKS = {
    "orbit target=blue_drone distance=4": "Circling the blue drone at 4 m, anticlockwise.",
    "follow target=ana side=left height=-1": "Following Ana at 5 m, on its left, 1 m below it.",
    "follow target=Ana distance=0": "Following Ana, at least 5 m straight above it.",
    "pass target=Ana side=left": "Passing 3 m to the left of Ana, and stopping 3 m beyond it.",
    "move direction=up slope=20 distance=6": "Moving 6 m forward, up a slope of 20 degrees.",
    "turn angle=180 ; land": "Turning 180 degrees to the left; then coming down to land here.",
    "orbit target=Ana speed=2 direction=cw ; retreat": (
        "Circling Ana at 5 m, clockwise, at 2 m/s, for one lap; then backing 4 m further from Ana."
    ),
}


@pytest.mark.parametrize("line", READBACKS)
def test_an_order_is_read_back_and_survives_both_written_forms(line):
    order = parse_meaning(line, TARGETS)
    assert order.readback == READBACKS[line]
    assert parse_meaning(write_meaning(order), TARGETS) == order
    assert Order.from_json(json.loads(json.dumps(order.to_json()))) == order


@pytest.mark.parametrize(
    ("change", "changed"),
    [
        ("distance=8", {"distance_m": 8}),
        ("distance=+2 height=-3", {"distance_m": 5, "height_m": -1}),
        ("distance=less", {"distance_m": 1.5}),
        ("height=more speed=more", {"height_m": 4, "speed_mps": 2.25}),
        ("direction=reverse", {"direction": "cw"}),
        ("target=red_drone", {"target": "red drone", "height_m": None}),  # it may be lower
    ],
)
def test_a_change_keeps_what_it_does_not_mention(change, changed):
    kept = {"target": "Ana", "distance_m": 3, "height_m": 2}
    order = parse_meaning(f"change {change}", TARGETS, Order("orbit", **kept))
    assert order == Order("orbit", **{**kept, **changed})


def test_changes_between_a_side_and_straight_above():
    beside = Order("follow", "Ana", side="left").filled()
    above = parse_meaning("change distance=0", TARGETS, beside)
    assert above.readback == "Following Ana, at least 5 m straight above it."
    back = parse_meaning("change side=right", TARGETS, above)
    assert back.readback == "Following Ana at 5 m, on its right, 5 m above it."


def test_an_unnamed_target_is_the_standing_one_or_the_only_one():
    assert parse_meaning("orbit", TARGETS, Order("face", "Ana")).target == "Ana"
    assert parse_meaning("orbit", ["van"]).target == "van"
    assert parse_meaning("land", ["van"]).target is None


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("orbit", "ambiguous"),
        ("orbit target=green_drone", "unknown_target"),
        ("refuse harm", "harm"),
        ("follow target=Ana distance=0 height=0", "harm"),
        ("orbit target=Ana distance=0", "harm"),
        ("", "no_order"),
        ("flip", "unsupported"),
        ("change distance=8", "unsupported"),
        ("follow target=Ana distance=1001", "unsupported"),
        ("follow target=Ana distance=nan", "unsupported"),
        ("follow target=Ana beyond=2", "unsupported"),
        ("follow target=Ana distance=2 distance=3", "unsupported"),
        ("move distance=3", "unsupported"),
        ("move direction=up angle=30", "unsupported"),
        ("stop ;" * 17, "unsupported"),
    ],
)
def test_refusals_say_why(line, reason):
    with pytest.raises(OrderRefused) as refusal:
        parse_meaning(line, TARGETS)
    assert refusal.value.reason == reason and "\n" not in str(refusal.value)


def test_only_stop_words_and_typed_lines_go_without_the_model():
    assert read_without_model(" HALT! ", []) == Order("stop")
    assert read_without_model("Move Altitude=4", []) == Order("move", altitude_m=4)
    for words in ("stop following", "land", "follow it at d=5"):
        assert read_without_model(words, TARGETS) is None
    for text in ("", "\x00\x01", "go " * 200):
        with pytest.raises(OrderRefused):
            read_without_model(text, TARGETS)


def test_any_line_is_an_order_that_round_trips_or_a_refusal():
    rng = random.Random(0)
    verbs = [
        "follow",
        "approach",
        "orbit",
        "face",
        "pass",
        "retreat",
        "move",
        "turn",
        "land",
        "stop",
        "change",
        "refuse",
    ]
    keys = [
        "target",
        "distance",
        "height",
        "side",
        "speed",
        "direction",
        "beyond",
        "angle",
        "slope",
        "altitude",
    ]
    values = [
        "0",
        "3",
        "-2",
        "+1.257",
        "1e9",
        "left",
        "up",
        "cw",
        "more",
        "less",
        "reverse",
        "Ana",
        "=",
        "é",
    ]
    accepted = 0
    for _ in range(4000):
        pairs = [f"{rng.choice(keys)}={rng.choice(values)}" for _ in range(rng.randrange(3))]
        try:
            order = parse_meaning(
                " ".join([rng.choice(verbs), *pairs]), TARGETS, Order("orbit", "Ana")
            )
        except OrderRefused:
            continue
        accepted += 1
        assert parse_meaning(write_meaning(order), TARGETS).readback == order.readback
    assert accepted > 500
