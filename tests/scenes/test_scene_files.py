from pathlib import Path

import numpy as np
import pytest

from narcp_ros import NarcpError
from narcp_ros.core.fleet import FLEET
from narcp_ros.core.state import Command, Commands
from narcp_ros.core.vehicle_file import write_vehicle
from narcp_ros.scenes.cues import Cue
from narcp_ros.scenes.file import read_scene
from narcp_ros.tasks.flight.scenarios import SCENARIOS, draw_episodes
from narcp_ros.tasks.flight.targets import TargetMotion

VAN = "targets: [{name: van, position: [0, 0, 0], %s}]"


def read(folder, text):
    (folder / "scene.yaml").write_text(text, encoding="utf-8")
    return read_scene(folder / "scene.yaml")


def after(plan, seconds):
    world = plan.world()
    world.step(Commands.of(Command()), seconds)
    return world


def test_the_tour_is_an_episode_of_the_benchmarks_circle():
    tour, episode = read_scene("Tour"), draw_episodes(SCENARIOS["circle"], 145, 1)
    then = TargetMotion(episode).advance(episode.own, 50.0)
    world = after(tour, 50.0)
    np.testing.assert_allclose(world.target.to_array()[:, :6], then.to_array()[:, :6], atol=1e-4)
    np.testing.assert_allclose(world.own.to_array(), episode.own.to_array(), atol=1e-6)
    assert (len(tour.targets), len(tour.orders), tour.duration_s()) == (3, 7, 62)


def test_every_target_moves_and_files_are_found_beside_the_scene(tmp_path):
    rows = [f"{step / 10},{100 + 2.5 * step},7,0" for step in range(100)]
    (tmp_path / "drive.csv").write_text("\n".join(["time,x,y,z", *rows]))
    write_vehicle(tmp_path / "mine.yaml", FLEET["heavy"])
    plan = read(
        tmp_path,
        """\ufeff
        Drone: {vehicle: mine.yaml}
        limits: {Floor: 5}
        targets:
          - {name: car, kind: Car, color: Blue, position: [0, 9, 0], track: drive.csv}
          - {name: child, position: [0, 0, 1], speed: 1, waypoints: [[0, -3, 1], [9, -3, 1]]}
          - {name: van, position: [0, 0, 0], velocity: [-30, 0, 0], waypoints: }
        """,
    )
    places = [states.position[0] for states in after(plan, 4.0).states.values()]
    np.testing.assert_allclose(places, [(100, 9, 0), (1, -3, 1), (-120, 0, 0)], atol=1e-6)
    assert plan.targets["car"].attributes == {"kind": "car", "colour": "blue"}
    limits = plan.all_limits()
    assert (plan.airframe(), limits.floor, limits.vehicle_lag) == (FLEET["heavy"], 5, 0.9)


@pytest.mark.parametrize(
    "orders", ["{0: stop, 15: land}", "[0: stop, 15 s: land]", '[stop, "15: land"]', "[stop, land]"]
)
def test_orders_may_be_written_in_several_ways(tmp_path, orders):
    assert read(tmp_path, f"orders: {orders}").orders == (Cue(0, "stop"), Cue(15, "land"))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("format_version: 3\nrivers: []", "version 3; upgrade"),
        ("obstacles: []", "obstacles is not a known key"),
        ("seconds: 4000", "3600"),
        ("seconds: 5\norders: {9: land}", "fly for longer"),
        ("orders: {soon: land}", "is no time"),
        ("orders:\n  1:30: land", "clock's time; give seconds"),
        ("orders: [1:30 land]", "clock's time"),
        ("drone: {position: [5, 5, 0]}", "starts on the ground"),
        pytest.param("seconds: 5" + " " * 100_000, "over 100 kB", id="large"),
        ("orders: {3: }", "at 3 has no words"),
        ("limits: {max_sped: 3}", "limits: max_sped is not a known key"),
        ("limits: {max_speed: 99}", "max_speed is 99"),
        ("limits: {floor: .nan}", "finite"),
        ("drone: {vehicle: zeppelin}", "no vehicle or file"),
        ("drone: {position: [0, 0]}", "position"),
        ("targets: [{name: a, position: [0, 0, 0]}, {name: A, position: [0, 0, 0]}]", "twice"),
        ("targets: [" + "{}, " * 17 + "]", "at most 16"),
        (VAN % "speed: 3", "counts only with waypoints or circle"),
        (VAN % "velocity: [1, 0, 0], track: a.csv", "only one way"),
        (VAN % "track: a.csv", "van: .*no such file"),
        (VAN % "waypoints: [[9, 0, 0]]", "van: waypoint 1 has no speed"),
        (VAN % "waypoints: [{to: [900, 0, 0], time: 1}]", "would reach 900 m/s"),
        (VAN % "waypoints: [{to: [9, 0, 0], time: 5}, {to: [0, 0, 0], time: 5}]", "waypoint 2"),
        (VAN % "speed: 1, circle: {center: [0, 0]}", "start it on the circle"),
        (VAN % "appears: 5, vanishes: 2", "vanishes before"),
        (VAN % "reports: {source: radar}", "target 1: reports.source"),
        ("trees: [{at: [0, 0]}]", "starts inside"),
        ("trees: [{at: [9, 0], height: 3}]", "needs a height of twice"),
        ("terrain: {profile: [[0, 30]]}", "the ground is at 30.0 m"),
        ("terrain: {profile: [[5, 0], [5, 9]]}", "further along"),
        ("woods: [{corners: [[0, 0], [9000, 9000]]}]", "3,240,000 trees"),
        ("sensors: [radar]", "kind"),
        ("sensors: [lidar, Lidar]", "two of one kind"),
        ("sensors: [{kind: depth, view: [360, 60]}]", "up to .150, 150."),
        ("sensors: [{kind: lidar, rays: [9000, 9000]}]", "at most 100,000 rays"),
    ],
)
def test_a_bad_scene_gets_one_line_that_names_the_file_and_the_cause(tmp_path, text, cause):
    with pytest.raises(NarcpError, match=rf"scene\.yaml.*{cause}") as refusal:
        read(tmp_path, text)
    assert "\n" not in str(refusal.value)


def test_an_unknown_scene_lists_those_that_are_shipped():
    with pytest.raises(NarcpError, match=r"one of .*tour"):
        read_scene("tuor")


def test_the_manuals_scene_reads(tmp_path):
    manual = (Path(__file__).parents[2] / "docs" / "scenes.md").read_text(encoding="utf-8")
    plan = read(tmp_path, manual.partition("```yaml")[2].partition("```")[0])
    assert list(plan.targets) == ["rider"] and len(plan.orders) == len(plan.sensors) == 2


def test_things_stand_on_the_terrain_and_bring_sensors_unless_the_file_says_none(tmp_path):
    text = "terrain: {profile: [[0, 0], [40, 10]]}\ntrees: [{at: [20, 9], height: 8}]\n"
    text += VAN % "velocity: [4, 0, 0], follows_ground: true"
    plan = read(tmp_path, text)
    np.testing.assert_allclose(plan.landscape.spheres, [[20, 9, 5 + 8 - 2, 2]])
    np.testing.assert_allclose(after(plan, 5).target.to_array()[0, :6], [20, 0, 5, 4, 0, 1])
    assert [sensor.kind for sensor in plan.sensors] == ["points", "range"]
    assert (
        read(tmp_path, f"{text}\nsensors: None").sensors
        == read(tmp_path, "seconds: 5").sensors
        == ()
    )
    [camera] = read(tmp_path, "sensors: [{Kind: Depth, range: 6, silent: [1, 2]}]").sensors
    assert (camera.range_m, camera.silent_s, camera.view_deg) == (6, (1, 2), (87, 58))
