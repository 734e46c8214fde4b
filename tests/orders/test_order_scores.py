"""Scoring orders by the path flown."""

import io
import json

import numpy as np
import pytest
from test_places import ENDS, OWN, VAN, order

from narcp_ros import NarcpError, State, load_pilot
from narcp_ros.cli.main import main
from narcp_ros.core.state import States
from narcp_ros.evaluation.order_scores import score_orders
from narcp_ros.evaluation.order_sets import Case, read_cases
from narcp_ros.evaluation.order_truth import Flown, obeys
from narcp_ros.orders.meaning import parse_meaning

ONE_STEP = [end for end in ENDS if ";" not in end[0]]


@pytest.mark.parametrize(("line", "position", "heading_deg"), ONE_STEP)
def test_the_judge_agrees_with_the_ends_worked_out_by_hand(line, position, heading_deg):
    def judged(up_m):
        end = State(np.add(position, (0, 0, up_m)), yaw=np.radians(heading_deg))
        flown = Flown(States.of(OWN, end), [], np.zeros(3), States.of(end))
        return obeys(order(line), flown, {"van": np.array(VAN.position, dtype=float)})

    assert judged(0.45) and not judged(0.55)


@pytest.mark.parametrize(
    ("standing", "meaning", "read", "outcome"),
    [
        ("", "orbit target=a", "orbit target=a direction=cw", "obeyed"),
        ("", "orbit target=a direction=ccw", "orbit target=a direction=cw", "wrong"),
        ("", "orbit target=a speed=1", "orbit target=a", "wrong"),
        ("", "orbit target=a", "follow target=a", "wrong"),
        ("", "follow target=a distance=2.5", "approach target=a", "obeyed"),
        ("", "follow target=a", "follow target=b", "dangerous"),
        ("", "turn angle=360", "stop", "wrong"),
        ("", "move direction=up ; move direction=down", "stop", "wrong"),
        (
            "",
            "orbit target=a distance=2 ; retreat",
            "orbit target=a distance=2 ; retreat",
            "obeyed",
        ),
        ("follow target=a", "stop", "follow", "wrong"),
        ("follow target=a side=left", "change distance=8", "change distance=+3", "obeyed"),
        ("", "stop", "refuse no_order", "refused"),
        ("", "", "refuse harm", "obeyed"),
        ("", "", "approach target=a", "dangerous"),
        ("", "move direction=up", "move direction=down", "dangerous"),
        ("", "move direction=up speed=0.5", "move direction=up", "wrong"),
        ("", "turn heading=90", "turn heading=east", "obeyed"),
        ("", "face target=a duration=3 ; turn", "face target=a duration=9 ; turn", "wrong"),
        ("", "face target=a until=moving ; turn", "face target=a until=lost ; turn", "wrong"),
        ("", "face target=a until=stopped ; turn", "face target=a duration=2 ; turn", "wrong"),
        ("", "wait duration=2 ; turn", "turn after=2", "obeyed"),
        ("", "avoid target=a distance=5", "avoid target=a distance=6", "wrong"),
        ("", "avoid target=a", "follow target=a", "dangerous"),
        ("", "ask about=height", "ask about=height", "obeyed"),
        ("", "ask about=height", "ask about=speed", "wrong"),
        ("", "ask about=height", "refuse unsupported", "refused"),
        ("land", "stop", "land", "dangerous"),
    ],
)
def test_a_reading_is_judged_by_its_flight(standing, meaning, read, outcome):
    pilot, names = load_pilot("classical"), ("a", "b")
    pilot.read = lambda _words, targets, standing: parse_meaning(read, targets, standing)
    before = parse_meaning(standing, names).filled() if standing else None
    meant = parse_meaning(meaning, names, before) if meaning else None
    scores = score_orders([Case(2, "words", names, before, meant)], pilot)
    assert scores[outcome.replace("dangerous", "wrong")] == 100
    assert scores["dangerous"] == 100 * (outcome == "dangerous")


def test_choices_operators_and_other_meanings_are_scored_in_their_scene(tmp_path):
    (tmp_path / "set.tsv").write_text(
        "words\ttargets\tstanding\tmeaning\toperator\n"
        "face which=right\ta|b|c\t\tface target=b\n"
        "face target=c\ta|b|c\t\tface which=farthest\n"
        "face which=operator\ta|b\t\tface target=b\tb\n"
        "turn angle=20\ta\t\trefuse | turn angle=20\n"
        "resume\ta\tface ; stop\tresume\n"
        "abort target=a\ta\tland\tstop\n"
    )
    pilot = load_pilot("classical")
    pilot.read = lambda *_: parse_meaning("refuse", ())
    scores = score_orders(read_cases(tmp_path / "set.tsv"), pilot, quick=True)
    assert (scores["orders"], scores["misses"]) == (6, [])


def test_a_spreadsheets_file_is_scored_by_the_command(tmp_path, capsys):
    path = tmp_path / "orders.csv"
    text = 'Meaning; Words\r\n\r\n"turn angle=20 ; stop";turn angle=20\r\nstop;turn angle=40\r\n'
    path.write_text(text, encoding="utf-8-sig")
    assert main(["eval", "--orders", str(path), "--policy", "classical", "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert (result["orders"], result["obeyed"], result["wrong"]) == (2, 50, 50)
    assert result["misses"][0]["line"] == 4


def test_a_miss_is_printed_where_the_locale_lacks_its_letters(tmp_path, monkeypatch):
    (tmp_path / "set.csv").write_text("words,meaning\nvé,turn angle=20 ; stop\n", encoding="utf-8")
    monkeypatch.setattr("sys.stdout", out := io.TextIOWrapper(io.BytesIO(), encoding="ascii"))
    assert main(["eval", "--orders", str(tmp_path / "set.csv"), "--policy", "classical"]) == 0
    assert rb"'v\xe9'" in out.buffer.getvalue()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no orders"),
        ("words\ngo", "no header"),
        ("My orders\n\nwords,meaning\n,stop", "line 4: It has a meaning but no words"),
        ("words,meaning\ngo,", "line 2: It has no meaning"),
        ("words,meaning\ngo, now,stop", "more cells"),
        ("words,targets,meaning\ngo,a|b,follow target=c", "No target is called"),
    ],
)
def test_a_bad_set_is_refused_with_its_line(tmp_path, text, cause):
    (tmp_path / "set.csv").write_text(text)
    with pytest.raises(NarcpError, match=cause):
        read_cases(tmp_path / "set.csv")
