"""A flight's orders, targets and scores, without ROS."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from narcp_ros import NarcpError, Order
from narcp_ros.recordings import read_recording
from narcp_ros.safety.limits import Limits
from narcp_ros.scenes.cues import Cue, parse_script
from narcp_ros.tools.fly.episode import draw_episode
from narcp_ros.tools.fly.extra_targets import place_extra_targets
from narcp_ros.tools.fly.log import LogReader, Row
from narcp_ros.tools.fly.ordered import follow_legs, summarise_legs
from narcp_ros.tools.fly.plan import LAUNCH_ARGUMENTS, plan_from_launch


def test_orders_come_at_their_times_or_in_turn():
    cues = parse_script(["circle it", "20.5 s:  land\nnow", "stop", "3: go up: 2 m"])
    assert cues == (
        Cue(0, "circle it"),
        Cue(3, "go up: 2 m"),
        Cue(20.5, "land now"),
        Cue(35.5, "stop"),
    )
    assert parse_script(map(str, cues)) == cues


def test_launch_arguments_name_the_targets_and_give_an_order():
    given = {name: default for name, (default, _) in LAUNCH_ARGUMENTS.items()}
    given.update(targets="[cyclist, red van]", order="circle the van", vehicle="guided")
    sim, policy = (node.parameters for node in plan_from_launch(given).nodes())
    assert sim["targets"] == policy["targets"] == "cyclist,red van"
    assert parse_script([sim["orders"]]) == (Cue(0, "circle the van"),)
    assert sim["vehicle"] == "guided" and policy["preload_reader"]


def test_bystanders_keep_apart():
    places = np.array([s.position for s in place_extra_targets(draw_episode("circle", 0), 15)])
    apart_m = np.linalg.norm(places[:, None] - places, axis=2) + 99 * np.eye(15)
    assert apart_m.min() >= 11


def test_legs_are_scored_from_the_read_back_on():
    heights_m = [10, 10, 10.5, 11.5, 11.9, 12.0]
    rows = [
        Row(0.1 * (index + 1), own=[0, 0, z, 0, 0, 0, 0, 0], target=[9, 0, 10] + [0] * 5)
        for index, z in enumerate(heights_m)
    ]
    rows[0].orders, rows[1].readbacks = ["up 2", "land"], ["Moving 2 m up."]
    orders = [Order("move", direction="up"), Order("land")]
    legs = follow_legs(rows, [Cue(0, "up 2"), Cue(0, "land")], orders, Limits())
    assert legs[0].off_m == pytest.approx([2, 1.5, 0.5, 0.1, 0])
    result = summarise_legs(legs, rows)
    assert (result["general"], result["precise"]) == pytest.approx((100, 200 / 3))
    up, land = result["orders"]
    assert (up["obeyed"], up["reached_after_s"], land["obeyed"]) == (True, 0.3, False)


def test_a_flights_folder_without_a_bag_is_a_recording(tmp_path):
    path = Path(
        shutil.copy(Path(__file__).parent / "samples/flight_v1.jsonl", tmp_path / "flight.jsonl")
    )
    header, first = path.read_text().splitlines()[:2]
    stamp = f'"time_s": {LogReader(path).update()[0].time_s}'
    rows = [first.replace(stamp, f'"time_s": {0.1 * step}', 1) for step in range(1, 21)]
    path.write_text("\n".join([header, *rows, '{"time_s": 2.']))
    (episode,) = read_recording(tmp_path).episodes
    assert episode.seen["standoff_m"][0] == LogReader(path).update()[0].standoff_m
    path.write_text(f"{header}\n[]\n")
    with pytest.raises(NarcpError, match="cannot read its flight"):
        read_recording(tmp_path)
