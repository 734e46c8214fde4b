"""The shipped test set: what it covers, and that no order of it was trained or tuned on."""

import re
from collections import defaultdict
from functools import cache
from itertools import combinations

import pytest

from narcp_ros import load_pilot
from narcp_ros.evaluation.order_flights import OrderFlight
from narcp_ros.evaluation.order_sets import read_cases
from narcp_ros.orders.fields import COMPASS_DEG, FIELDS, VERBS
from narcp_ros.orders.words import split
from narcp_ros.sim.builtin import BuiltinSimulator
from narcp_training.reader.calibration import TUNING
from narcp_training.reader.phrasebook import phrase_files, read_phrases

NAME, NUMBER = "N", "D"
SLOTS = {
    **dict.fromkeys("tuw", NAME),
    **dict.fromkeys("dhsaenbl", NUMBER),
    "lr": "(?:left|right)",
    "ud": "(?:up|down)",
    "side": "(?:left|right|front|behind)",
    "cp": f"(?:{'|'.join(COMPASS_DEG)})",
    "rot": "(?:(?:anti|counter)?clockwise|c?cw)",
}


@pytest.fixture(scope="module")
def cases():
    return read_cases("test")


@cache
def plain(text, targets=()):
    """Its letters, without "the", and with one mark for any name and one for any number."""
    text = text.casefold()
    last_words = (name.split()[-1] for name in targets if name[-1].isalpha())
    for name in sorted({*targets, *last_words}, key=len, reverse=True):
        text = re.sub(rf"\b{re.escape(name.casefold())}\b", "qqname", text)
    words = (NUMBER if word.kind else word.text for word in split(text) if word.text != "the")
    return re.sub(r"\W", "", "".join(words)).replace("qqname", NAME)


def pattern(phrase, lists):
    """Matches `plain` of every wording that a phrase can be given."""
    parts = []
    for piece in re.split(r"(\{[^{}]*\}|[()|])", re.sub(r"<\w+=[^>]*>", "", phrase)):
        if piece.startswith("{@"):
            lines = dict.fromkeys(lists[piece[2:-1]])
            parts.append(f"(?:{'|'.join(pattern(line, lists) for line in lines)})")
        elif piece.startswith("{"):
            parts.append(SLOTS.get(piece[1:-1].partition(":")[0].rstrip("2").lower(), "-"))
        else:
            parts.append({"(": "(?:", ")": ")", "|": "|"}.get(piece) or plain(piece))
    whole = "".join(parts)
    return whole if whole.count("(") == whole.count(")") else re.sub(r"\(\?:|\)", "", whole)


def seen_lines(cases):
    book = read_phrases(phrase_files([]))
    phrases = {pattern(phrase.words, getattr(book, "lists", {})) for phrase in book.orders}
    trained = re.compile("|".join(f"(?:{each})" for each in phrases))
    tuned = {plain(case.words, case.targets) for case in read_cases(TUNING)}
    texts = {case.line: plain(case.words, case.targets) for case in cases}
    return [line for line, text in texts.items() if text in tuned or trained.fullmatch(text)]


def test_case_punctuation_numbers_and_names_do_not_hide_a_copy():
    copy = plain("Go ROUND the van, at two metres!", ("red van",))
    assert copy == plain("go round Sam at 7 ft", ("Sam",))
    assert re.fullmatch(pattern("{@go} (round|past) {T} at {D}", {"go": ["fly", "go"]}), copy)
    assert not re.fullmatch(pattern("go round {T}", {}), copy)


def test_no_test_order_stands_in_the_training_or_tuning_text(cases):
    count = len(seen_lines(cases))  # and not the orders: whoever writes phrases must not see them
    assert count == 0


def differ_by_one_word(first, second):
    short, long = sorted(
        (re.findall(r"\w[\w'.-]*\w|\w", t.lower()) for t in (first, second)), key=len
    )
    if len(short) == len(long):
        return sum(a != b for a, b in zip(short, long, strict=True)) == 1
    return any(long[:at] + long[at + 1 :] == short for at in range(len(long)))


def test_it_has_the_whole_language_with_refusals_and_near_pairs(cases):
    steps = [step for case in cases if case.meaning for step in case.meaning.steps]
    assert {step.verb for step in steps} == set(VERBS)
    assert {field for step in steps for field in step.said} == set(FIELDS)
    scenes, paired = defaultdict(list), set()
    for case in cases:
        scenes[case.targets, case.standing].append(case)
    for a, b in (pair for scene in scenes.values() for pair in combinations(scene, 2)):
        if a.meaning not in (b.meaning, *b.also) and differ_by_one_word(a.words, b.words):
            paired |= {a.line, b.line}
    assert len(cases) >= 1000 and len(paired) >= len(cases) / 3
    assert 0.24 < sum(case.meaning is None for case in cases) / len(cases) < 0.28


def test_every_meaning_is_accepted_in_its_scene(cases):
    pilot, refused = load_pilot("classical"), []
    for case in cases:
        for meaning in filter(None, (case.meaning, *case.also)):
            flight = OrderFlight(case, pilot, BuiltinSimulator(), None, [0, case.line], False)
            refused += [case.line] * flight.give(meaning).refused
    assert refused == []
