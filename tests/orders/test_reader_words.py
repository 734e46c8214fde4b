import math
import random

import pytest

from narcp_ros.orders.words import measured, split


@pytest.mark.parametrize(
    ("text", "kind", "value"),
    [
        ("5m", "length", 5),
        ("2,5 Metres", "length", 2.5),
        ("1,500 m", "length", 1500),
        (".5 m", "length", 0.5),
        ("1½ m", "length", 1.5),
        ("-3 m", "length", -3),
        ("1e4 m", "length", 10000),
        ("a 4-metre gap", "length", 4),
        ("250 cm", "length", 2.5),
        ("twenty-five feet", "length", 7.62),
        ("ten yards", "length", 9.144),
        ("2 km", "length", 2000),
        ("two point seven five meters", "length", 2.75),
        ("two and a half metres", "length", 2.5),
        ("a metre and a half", "length", 1.5),
        ("half a metre", "length", 0.5),
        ("a couple of metres", "length", 2),
        ("a hundred and twenty meters", "length", 120),
        ("two thousand five hundred metres", "length", 2500),
        ("three hundred thousand metres", "length", 300000),
        ("for meters", "length", 4),
        ("fiev metres", "length", 5),
        ("6 metrse", "length", 6),
        ("2 m/s", "speed", 2),
        ("half a metre a second", "speed", 0.5),
        ("36 km/h", "speed", 10),
        ("90°", "angle", 90),
        ("one eighty degrees", "angle", 180),
        ("zero four five degrees", "angle", 45),
        ("pi/2 radians", "angle", 90),
        ("a quarter turn", "turns", 90),
        ("three quarters of a turn", "turns", 270),
        ("one and a half turns", "turns", 540),
        ("ten seconds", "time", 10),
        ("half a minute", "time", 30),
        ("for a minute", "time", 60),
        ("1 minute 30 seconds", "time", 90),
        ("5 feet 6 inches", "length", 1.6764),
        ("go down 6 in", "length", 0.1524),
        ('down 6"', "length", 0.1524),
        ("point oh five metres", "length", 0.05),
        ("forward minus 5 metres", "length", -5),
        ("negative two point five m", "length", -2.5),
        ("\u20135 m", "length", -5),
        ("0.3. Meters down", "length", 0.3),
        ("heading 2-7-0", "bare", 270),
        ("heading oh nine oh", "bare", 90),
        ("ten-ish metres", "length", 10),
        ("stay 5 in front", "bare", 5),
        ("make it eight", "bare", 8),
    ],
)
def test_a_number_is_read_with_its_unit(text, kind, value):
    (number,) = (word for word in split(text) if word.kind)
    assert (number.kind, number.value) == (kind, pytest.approx(value))


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("pass drone two five metres away", [2, 5]),
        ("follow the red one twenty metres behind", [1, 20]),
        ("up 2 m and half a metre left", [2, 0.5]),
        ("go to a point five metres from it", [5]),
        ("forward 2 turn left", [2]),
    ],
)
def test_neighbouring_numbers_stay_apart(text, values):
    assert [word.value for word in split(text) if word.kind] == values


def test_a_garbled_number_is_not_taken_for_none():
    for text in ("umpteen metres", "1.2.3 m", "the tree meters above", "oak tree meters up"):
        assert [math.isnan(word.value) for word in split(text) if word.kind] == [True]


def test_a_bare_number_takes_its_neighbours_unit():
    words = split("20 feet out and 10 up")
    assert measured(words, 3, "length") == pytest.approx(3.048)
    assert measured(words, 3, "angle") == 10


def test_spellings_add_another_languages_numbers():
    assert split("sube cinco metros", {"cinco": "five", "metros": "m"})[1].value == 5


def test_any_text_splits():
    rng = random.Random(0)
    some = "a half / 0 1e999 pi point and one hundred m per s turn ' - , . ٣ ² 李 couple of"
    pieces = some.split()
    for _ in range(3000):
        text = rng.choice([" ", ""]).join(rng.choices(pieces, k=rng.randint(0, 7)))
        assert all(word.text for word in split(text))
