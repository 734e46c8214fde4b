import numpy as np
import pytest

from narcp_ros import State
from narcp_ros.core.state import States
from narcp_ros.policy.packing import pack
from narcp_ros.support.errors import NarcpError
from narcp_ros.support.schema import validate
from narcp_ros.tasks.language import Language
from narcp_ros.tasks.pursuit.language import LANGUAGE
from narcp_ros.tasks.pursuit.observation import observe
from narcp_ros.tasks.writer import Writer


def seen(target):
    return observe(States.of(State((0, 0, 30))), States.of(target), np.array([5.0]))


def test_prompts_by_hand():
    # 45 degrees left, level, 4√2 - 5 = 0.657 m too far, and receding at √2 m/s.
    writer, one = Writer(LANGUAGE), seen(State((4, 4, 30), (1, 1, 0)))
    assert writer.prompts(one)[0] == [
        "Target red, deg and rate: bearing +45 +00",
        "Target red, deg and rate: elevation +00 +00",
        "Target red, cm and rate: gap +66 +14",
    ]
    assert writer.composite_prompts(one)[0].endswith(
        "gap +66 +14 elevation +00 +00 bearing +45 +00"
    )


def test_large_numbers_saturate_and_a_colour_stays_text():
    prompts = Writer(LANGUAGE).prompts(seen(State((-200, -1, 30))).with_labels(colour="{gap}"))[0]
    assert prompts[0] == "Target {gap}, deg and rate: bearing -99 +00"
    assert prompts[2].endswith("gap +99 +00")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"prompt": "Turn {bearing.__class__}"}, "may hold only"),
        ({"prompt": "Turn now"}, "at least one measured quantity"),
        ({"values": [1, 2]}, "one value for each word"),
        ({"words": ["a", "a", "b", "c", "d"]}, "must all differ"),
        ({"words": ["a", "b"], "values": [1, 2]}, "same number of words"),
    ],
)
def test_a_wrong_language_is_refused(change, message):
    turn = {**LANGUAGE.axes["turn"].model_dump(), **change}
    with pytest.raises(NarcpError, match=message):
        validate(Language, {**LANGUAGE.model_dump(), "turn": turn}, "mine.yaml")


@pytest.mark.parametrize("seed", range(10))
def test_each_packed_token_sees_exactly_its_own_sequence(seed):
    rng = np.random.default_rng(seed)
    sequences = [tuple(rng.integers(1, 4, rng.integers(1, 12)).tolist()) for _ in range(120)]
    packed = pack(sequences, multiple=16 if seed % 2 else 1)
    width = packed.tokens.shape[1]
    for sequence in sequences:
        row, column = divmod(packed.paths[sequence][-1], width)
        visible = packed.visible[row, column]
        assert tuple(packed.tokens[row, visible]) == sequence
        assert packed.positions[row, visible].tolist() == list(range(len(sequence)))


def test_a_knee_by_hand():
    # 20 asinh(gap / 0.2): 4.95 at 5 cm, 46.2 at a metre, 92.1 at ten, and then it saturates.
    data = LANGUAGE.model_dump()
    data["numbers"]["gap"]["knee"] = 0.2
    writer = Writer(Language.model_validate(data))
    gaps = [writer.numbers(seen(State((x, 0, 30))))[0, 2] for x in (5.05, 4, 15, 500)]
    assert gaps == [5, -46, 92, 99]


def test_a_quantity_that_is_no_number_is_refused_by_name():
    one = seen(State((4, 4, 30)))
    assert "gap -99" in Writer(LANGUAGE).prompts(one.with_columns(gap=np.array([-np.inf])))[0][2]
    with pytest.raises(NarcpError, match="gap is not a number"):
        Writer(LANGUAGE).prompts(one.with_columns(gap=np.array([np.nan])))
