"""A flight's orders, targets and scores, without ROS."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from narcp_ros import NarcpError
from narcp_ros.recordings import read_recording
from narcp_ros.scenes.cues import Cue, parse_script
from narcp_ros.tools.fly.episode import draw_episode
from narcp_ros.tools.fly.extra_targets import place_extra_targets
from narcp_ros.tools.fly.log import LogReader
from narcp_ros.tools.fly.plan import LAUNCH_ARGUMENTS, FlightPlan, plan_from_launch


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


def test_a_scene_gives_the_nodes_its_limits_vehicle_and_time_outs(tmp_path):
    (path := tmp_path / "ride.yaml").write_text("""
        drone: {vehicle: guided}
        limits: {max_speed: 15, fence_radius: 90, fence_center: [1, 2]}
        targets: [{name: red van, position: [9, 0, 0], reports: {source: fix, rate_hz: 0.5}}]
        orders: {3: circle the van}
    """)
    sim, policy = (node.parameters for node in FlightPlan(scene=str(path), standoff_m=8).nodes())
    assert (sim["scene"], sim["standoff"]) == (str(path), 8) and "orders" not in sim
    expected = {"max_speed": 15, "fence_center": [1, 2], "vehicle": "guided", "standoff": 8}
    expected |= {"targets": "red van", "fix_timeout": 2.2, "preload_reader": True}
    assert expected.items() <= policy.items() and "state_timeout" not in policy
    for options, cause in (({"scenario": "circle"}, "own targets"), ({"sim": "mavlink"}, "one")):
        with pytest.raises(NarcpError, match=cause):
            FlightPlan(scene=str(path), **options)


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
