"""A scene's sensors through ROS, into the map, the picture, the report and a replay."""

import gc
import json
import re

import numpy as np
import pytest

from narcp_ros import load_pilot
from narcp_ros.estimation.mapping.snapshot import MapSnapshot
from narcp_ros.evaluation.flight import fly_scene
from narcp_ros.recordings import read_recording
from narcp_ros.recordings.legs import Truth
from narcp_ros.scenes.plan import ScenePlan
from narcp_ros.sim.scenery.makers import tree
from narcp_ros.sim.scenery.sensors import Lidar
from narcp_ros.tools.fly.log import LogReader
from narcp_ros.tools.fly.scenery_figures import describe_scenery, scenery_figures

SCENE = """
seconds: 5
drone: {position: [0, 0, 4], heading_deg: 20}
sensors: [lidar, depth, scan, rangefinder]
walls: [{ends: [[-9, 3], [30, 3]], height: 9}]
targets: [{name: walker, position: [7, 0, 2], velocity: [1, 0, 0]}]
orders: [follow distance=5 height=2]
"""


def test_every_sensor_is_mapped_recorded_and_replayed(narcp, tmp_path):
    (scene := tmp_path / "wall.yaml").write_text(SCENE)
    out = tmp_path / "out"
    result = narcp("fly", "--scene", scene, "--policy", "classical", "--out", out)
    assert not result["collided"] and result["in_sight_share"] == 1
    assert result["least_clearance_m"] == pytest.approx(2.8, abs=0.6)

    logged = [dot for row in LogReader(out / "flight.jsonl").update() for dot in row.mapped]
    recorded = read_recording(out, timing=True).logs[0].map.dots[:, :2]
    for dots in (np.array(logged), recorded):
        assert len(dots) > 40 and np.percentile(abs(dots[:, 1] - 2.8), 95) < 0.15

    mapped = narcp("replay", out, "--policy", "classical")["map"]
    assert mapped["settings"] == "recorded"
    assert all(mapped["accepted"][sensor] > 20 for sensor in ("points", "depth", "scan", "range"))
    assert mapped["least_clearance_m"] == pytest.approx(result["least_clearance_m"], abs=0.2)

    narcp("report", out, "--out", page := tmp_path / "report.html")
    data = json.loads(re.search(r'application/json">(.*?)</script>', page.read_text())[1])
    assert len(data["map"]["dots"]) == len(recorded)
    (_, (drone, walker), clear) = data["map"]["sights"][-1]
    assert clear and walker[0] - drone[0] == pytest.approx(21**0.5, abs=1)


def test_a_collision_is_called_one():
    path = np.linspace((0, 0, 3, 0), (10, 0, 3, 0), 18)
    figures = scenery_figures(Truth(np.arange(18.0), path), tree((5, 0.3)))
    assert figures["collided"] and "COLLIDED" in describe_scenery(figures)[0]
    # As in the benchmarks, a graze counts.
    aside_m = scenery_figures(Truth(np.arange(18.0), path), tree((5, 2)))["least_clearance_m"]
    assert scenery_figures(Truth(np.arange(18.0), path), tree((5, 2.28 - aside_m)))["collided"]


def test_a_flown_scene_keeps_no_maps():
    def maps():
        gc.collect()
        return sum(type(each) is MapSnapshot for each in gc.get_objects())

    orders, before = ["move direction=forward distance=9"], maps()
    plan = ScenePlan.of(
        (0, 0, 4), orders=orders, landscape=tree((5, 0)), sensors=(Lidar(),), seconds=2
    )
    flown = fly_scene(plan, load_pilot("classical"))
    assert flown.periods[-1].flown and maps() - before <= 3
