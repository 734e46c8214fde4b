"""The one scorer of ordered flights, and what each kind of recording gives it."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from narcp_ros import NarcpError, Order
from narcp_ros.guidance.progress import HeldBy, OrderState, Progress
from narcp_ros.recordings import read_recording
from narcp_ros.recordings.legs import Truth, follow_legs, rates_of
from narcp_ros.recordings.recording import mark_orders
from narcp_ros.tools.fly.display import describe
from narcp_ros.tools.fly.log import LogWriter, Row
from narcp_ros.tools.fly.summary import summarise
from narcp_ros.tools.report.page import report_page

RELEASED = Path(__file__).parents[1] / "released" / "3e4277f"
UP = Order("move", direction="up", distance_m=2).filled()
FOLLOW = Order("follow", "van", 5, 0).filled()
RISING = Progress(UP, 1, state=OrderState.UNDER_WAY, place=(0, 0, 12))


def at_heights(*heights_m, yaws=0.0):
    own = np.zeros((len(heights_m), 4))
    own[:, 2], own[:, 3] = heights_m, yaws
    return Truth(np.arange(len(own), dtype=float), own)


def each_second(*progress):
    return list(enumerate(progress))


def test_an_order_is_scored_from_its_first_moment_within_a_metre():
    timeline = each_second(Progress(), *[RISING] * 5)
    heard = [(0.2, "fly to the moon"), (0.9, "up 2"), (3.0, "dance")]
    legs = follow_legs(timeline, at_heights(10, 10, 10.5, 11.5, 11.9, 12), heard)
    assert [(leg.words, leg.flown) for leg in legs] == [
        *(("fly to the moon", False), ("up 2", True), ("dance", False))
    ]
    assert legs[1].off_m == pytest.approx([2, 1.5, 0.5, 0.1, 0])
    assert rates_of(legs) == pytest.approx(
        {"general": 100, "precise": 200 / 3, "both_precise": 200 / 3}
    )
    summary = legs[1].summary()
    assert (summary["obeyed"], summary["start_s"], summary["reached_after_s"]) == (True, 1, 2)


def test_the_same_order_twice_is_two_legs_and_queued_words_keep_their_turn():
    timeline = each_second(Progress(), RISING, replace(RISING, order_id=2, place=(0, 0, 14)))
    legs = follow_legs(timeline, at_heights(10, 12, 12), [(0.1, "up"), (0.2, "and again")])
    assert [(leg.words, leg.summary()["obeyed"]) for leg in legs] == [
        *(("up", True), ("and again", False))
    ]


def test_a_place_goes_with_the_true_target_and_not_with_the_nodes_belief():
    believed = Progress(FOLLOW, 1, target="van", place=(0, 0, 10), anchor=(5, 0, 10))
    truth = replace(at_heights(10, 10), targets={"van": np.array([[8.0, 4, 10, 0]] * 2)})
    assert follow_legs(each_second(believed), truth)[0].off_m == pytest.approx([5])


def test_a_lost_target_counts_against_the_order_and_another_pilot_does_not():
    there = Progress(FOLLOW, 1, target="van", place=(0, 0, 10))
    lost = replace(there, place=None, held_by=HeldBy.LOST_TARGET, blocker="van")
    away = replace(there, held_by=HeldBy.OTHER_PILOT)
    (leg,) = follow_legs(each_second(there, away, away, lost), at_heights(10, 40, 40, 10))
    summary = json.loads(json.dumps(leg.summary(), allow_nan=False))
    assert rates_of([leg])["general"] == 50 and not summary["obeyed"]
    assert [change["held_by"] for change in summary["changes"]] == [
        *("nothing", "other_pilot", "lost_target")
    ]


def test_a_whole_turn_and_a_landing_are_not_there_before_they_begin():
    turning = Progress(Order("turn", angle_deg=360, direction="left").filled(), 1, place=(0, 0, 9))
    truth = at_heights(9, 9, 9, 9, yaws=[0, 3, -1.5, 0])
    assert follow_legs(each_second(*[turning] * 4), truth)[0].held.start == 2
    landing = [Progress(Order("land").filled(), 1, place=(0, 0, z)) for z in (9, 5, 5, 5)]
    (leg,) = follow_legs(each_second(*landing), at_heights(9, 9, 5, 0))
    assert leg.held.start == 2 and leg.summary()["obeyed"]  # the autopilot took it below the floor


def test_the_truth_is_interpolated_but_not_across_a_gap_or_past_its_ends():
    own = np.array([[0, 0, 0, 3.0], [4, 0, 0, -3.0], [9, 0, 0, 0]])
    truth = Truth(np.array([0.0, 1.0, 5.0]), own)
    found = truth.at(own, np.array([0.0, 0.25, 5.0, -0.1, 2.0, 5.1]))
    assert found[:3, 0] == pytest.approx([0, 1, 9]) and np.isnan(found[3:]).all()
    assert np.cos(found[1, 3]) < -0.99


def ordered_rows(**fields):
    """A pursuit for 10 s. Then it is told to rise 2 m, and is there after 1 s."""
    rows = []
    for step in range(1, 201):
        time_s, ordered = step / 10, step > 100
        told = {"stamp_s": 1000 + time_s, "order_id": int(ordered), "step": 0, "target": ""}
        told |= {"order": json.dumps(UP.to_json()) * ordered, "state": int(ordered), "held_by": 0}
        told |= {"blocker": "", "place": [0, 0, 12], "anchor": None, "heading_rad": 0}
        own, target = [0, 0, 10 + 2 * (step > 110), *[0] * 5], [5, 0, 10, *[0] * 5]
        row = Row(time_s, time_s, own, target, 5.0, stamp_s=1000 + time_s, **fields)
        rows.append(replace(row, progress=[{**told, "distance_m": 0}]))
    rows[100].orders, rows[100].readbacks = ["up <b>2</b>"], ["Moving 2 m up."]
    return rows


def write_log(folder, rows):
    writer = LogWriter(folder / "flight.jsonl")
    for row in rows:
        writer.write(row)
    writer.close()


def test_fly_inspect_and_report_agree_on_a_flight_that_was_ordered_half_way(tmp_path):
    write_log(tmp_path, rows := ordered_rows())
    flown, recording = summarise(rows), read_recording(tmp_path)
    assert flown["precise"] == recording.scores()["precise"] == 100
    (leg,) = recording.summary()["legs"]
    assert leg["reached_after_s"] == flown["orders"][0]["reached_after_s"] == 1
    assert flown["pursuit"] == recording.summary()["pursuit"]
    assert (flown["pursuit"]["steps"], flown["pursuit"]["precise"]) == (100, 100)
    page = report_page(recording)
    data = json.loads(page.partition('application/json">')[2].partition("</script>")[0])
    assert ["errors" in episode for episode in data["episodes"]] == [True, False, False]
    assert len(data["offPlace"]) == 100 and "<b>" not in page


def test_a_firmware_flights_last_line_follows_the_order():
    measures = {"engaged": 1.0, "tilt_rad": 0.0, "clock_s": 0.0}
    result = summarise(ordered_rows(measures=measures))
    about = dict.fromkeys(("policy", "scenario", "seed", "plot", "animation", "recording"), "")
    text = describe({**result, **about, "complete": True}, {})
    assert "settled    precise 100.0%, at most 0.00 m off the place" in text


@pytest.mark.parametrize("damage", [{"order": "{"}, {"step": 3}, {"place": [0]}, {"state": 99}])
def test_damaged_progress_in_a_log_gets_one_line(tmp_path, damage):
    rows = ordered_rows()
    rows[150].progress[0] |= damage
    write_log(tmp_path, rows)
    with pytest.raises(NarcpError, match="cannot read its flight"):
        read_recording(tmp_path)


def test_what_3e4277f_recorded_is_scored_by_its_orders_as_far_as_it_holds_them(tmp_path):
    stored = json.loads((RELEASED / "flight" / "result.json").read_text())
    for folder in ("flight", "ros_recording"):
        summary = read_recording(RELEASED / folder).summary()
        assert (summary["scored_by"], summary["scores"]["general"]) == ("orders", stored["general"])
        for leg, then in zip(summary["legs"], stored["orders"], strict=True):
            assert (leg["words"], leg["readback"]) == (then["words"], then["readback"])
            assert leg["end_error_m"] == pytest.approx(then["end_error_m"], rel=0.1)
    shutil.copy(RELEASED / "flight" / "flight.jsonl", tmp_path)  # sentences alone are not scored
    summary = read_recording(tmp_path).summary()
    assert summary["pursuit"]["steps"] < 15 and not summary["legs"] and not summary["scores"]


def test_a_3e4277f_flight_with_its_bag_keeps_the_scores_that_fly_gave(tmp_path):
    folder = shutil.copytree(RELEASED / "flight", tmp_path / "flight")
    shutil.copytree(RELEASED / "ros_recording", folder / "bag")
    stored, summary = (
        json.loads((folder / "result.json").read_text()),
        read_recording(folder).summary(),
    )
    assert summary["decisions"] and summary["scores"]["precise"] == stored["precise"]
    assert summary["legs"][-1]["end_error_m"] == stored["orders"][-1]["end_error_m"]


def test_decisions_that_name_no_order_are_no_pursuit_after_a_readback():
    """As `fast` recorded them with 3e4277f."""
    recording = read_recording(RELEASED / "ros_recording")
    log, episode = recording.logs[0], max(recording.episodes, key=lambda each: len(each.time_s))
    run = replace(
        episode.decisions, flyer=replace(episode.decisions.flyer, order=""), observed=None
    )
    log.decisions, log.orders = [run], [(run.time_s[3], kind, "") for kind in ("order", "readback")]
    before, after = mark_orders([replace(episode, decisions=run)], log)
    assert (len(before.time_s), before.ordered, after.ordered) == (3, False, True)
    assert "only up to the first read-back" in log.notes[-1]
