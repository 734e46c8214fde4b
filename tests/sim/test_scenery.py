"""The true geometry against hand-worked cases and against itself, and the sensors that see it."""

import math
from dataclasses import replace

import numpy as np
import pytest

from narcp_ros.core.rotation import from_euler, matrix_of
from narcp_ros.core.state import Commands
from narcp_ros.scenes.plan import ScenePlan
from narcp_ros.scenes.routes import Standing
from narcp_ros.sim.scenery import makers
from narcp_ros.sim.scenery.landscape import Landscape
from narcp_ros.sim.scenery.rig import SensorRig, capture
from narcp_ros.sim.scenery.sensors import DepthCamera, LevelScan, Lidar, Rangefinder
from narcp_ros.sim.scenery.terrain import Terrain
from narcp_ros.tasks.flight.targets import Target

AXES = np.array([[1, 0, 0], [0, 1, 0], [-1, 0, 0], [0, -1, 0], [0, 0, -1], [0, 0, 1]], float).T
LEVEL_BODY = (0.0, 0.0, 0.0, 1.0)
LANDSCAPES = {
    "wood": makers.wood(0),
    "street": makers.street(1),
    "hillside": makers.hillside(2),
    "alley": makers.blind_alley(3) + makers.building((0, 9), (8, 3, 6), 0.7),
}


def test_rays_and_distances_worked_by_hand():
    diamond = makers.building((-10, 0), (2, 2, 9), math.pi / 4)
    world = makers.tree((5, 0), trunk_m=0.5) + makers.ball((0, 7, 3), 2) + diamond
    hits_m = world.cast((0, 0, 3), AXES, 20)
    np.testing.assert_allclose(hits_m, [4.5, 5, 10 - math.sqrt(2), np.inf, 3, np.inf])
    points = np.array([[0, 0, 3], [0, 7, 3.5], [5, 0, 15], [-10, 0, 11.0]])
    np.testing.assert_allclose(world.clearance_m(points), [4.5, -1.5, 3, 2])
    eyes = np.tile([0.0, 0, 3], (3, 1))
    seen = world.in_sight(eyes, np.array([[4, 0, 3], [9, 0, 3], [np.nan] * 3]))
    assert seen.tolist() == [True, False, False]


def test_a_slope_and_a_hill_worked_by_hand():
    terrain = Terrain(((0, 0), (40, 30)), math.pi / 2, ((0, -50, 4, 2),))
    assert terrain.height_m(np.array([7.0, 0, 4]), np.array([20.0, -50, -50])) == pytest.approx(
        [15, 2, 0]
    )
    assert terrain.distance_m(np.array([[0, 20, 20.0]])) == pytest.approx([4])  # 5 m up, by 3-4-5
    hits_m = Landscape(terrain).cast((0, 20, 18), AXES, 99)
    np.testing.assert_allclose(hits_m, [np.inf, 4, np.inf, np.inf, 3, np.inf])


def test_a_trunk_between_two_points_of_a_path_counts():
    path = np.array([[0.0, 0, 2], [0.6, 0, 2]])
    assert makers.tree((0.3, 0), trunk_m=0.1).clearance_along_m(path)[0] < 0


@pytest.mark.parametrize("name", LANDSCAPES)
def test_every_ray_ends_on_a_surface_and_culling_loses_none(name):
    world, rng = LANDSCAPES[name], np.random.default_rng(0)
    for origin in rng.uniform((0, -8, 1), (40, 8, 14), (12, 3)):
        origin[2] += world.terrain.height_m(*origin[:2])
        if world.clearance_m(origin[None])[0] <= 0:
            continue
        directions = Lidar(view_deg=(360, 180), rays=(40, 9)).directions(rng)
        hits_m = world.cast(origin, directions, 20)
        hit, eyes = np.isfinite(hits_m), np.tile(origin, (len(hits_m), 1))
        ends = origin + (directions * np.minimum(hits_m, 20)).T
        away_m = np.minimum(world.clearance_m(ends), world.terrain.distance_m(ends))
        np.testing.assert_allclose(away_m[hit], 0, atol=1e-6)
        assert world.in_sight(eyes, ends - 1e-3 * directions.T).all()
        assert not world.in_sight(eyes, ends + 1e-3 * directions.T)[hit].any()


def test_a_wood_is_seeded_and_leaves_its_path_free():
    path = np.linspace((0, 0, 1), (70, 9, 1), 200)
    first, again, other = (makers.wood(seed, paths=[path[[0, -1]]]) for seed in (4, 4, 5))
    assert np.array_equal(first.cylinders, again.cylinders)
    assert not np.array_equal(first.cylinders[:9], other.cylinders[:9])
    assert 110 <= len(first.cylinders) <= 120
    assert first.clearance_m(path).min() > makers.PATH_M


def test_sensors_tilt_with_the_body():
    rng, dipped = np.random.default_rng(0), from_euler(0, math.pi / 3, 0)
    exact = {"noise_m": 0, "dropouts": 0}
    down = capture(Rangefinder(**exact), Landscape(), 0, (0, 0, 5), dipped, rng)
    assert down.ranges_m == pytest.approx([10])
    for sensor in (DepthCamera(**exact), LevelScan(**exact), Lidar(**exact)):
        points = capture(sensor, Landscape(), 0, (0, 0, 5), dipped, rng).points
        heights_m = (points @ matrix_of(dipped).T)[np.isfinite(points[:, 0]), 2]
        assert len(heights_m) > 100
        np.testing.assert_allclose(heights_m, -5)


def test_noise_dropouts_and_strays_come_in_their_shares():
    inside_wall = makers.wall((4.2, -99), (4.2, 99), 99)
    sensor = DepthCamera(noise_m=0.05, dropouts=0.2)
    rng, at = np.random.default_rng(0), (0, 0, 50)
    depths_m = capture(sensor, inside_wall, 0, at, LEVEL_BODY, rng).points[:, 0]
    assert np.isnan(depths_m).mean() == pytest.approx(0.2, abs=0.03)
    assert np.nanmean(depths_m) == pytest.approx(4, abs=0.01)
    assert np.nanstd(depths_m) == pytest.approx(0.045, abs=0.005)
    dusty = capture(replace(sensor, dropouts=0, strays=0.05), Landscape(), 0, at, LEVEL_BODY, rng)
    assert np.isfinite(dusty.ranges_m).mean() == pytest.approx(0.05, abs=0.01)


def test_a_rig_is_late_falls_silent_and_sees_a_target():
    walker = Target(Standing((5, 0, 1.2)), {"kind": "person"})
    world = ScenePlan.of((0, 0, 1.5), targets={"walker": walker}).world()
    rig = SensorRig([LevelScan(delay_s=0.3, silent_s=(0.45, 0.85), noise_m=0)], Landscape())
    heard = []
    for _ in range(70):
        rig.watch(world)
        heard += [(world.time_s, each) for each in rig.arrived(world.time_s)]
        world.step(Commands.from_array(np.zeros((1, 4))), 0.02)
    assert [round(each.stamp_s, 3) for _, each in heard] == [0, 0.1, 0.2, 0.3, 0.4, 0.9, 1.0]
    assert all(time_s - each.stamp_s == pytest.approx(0.3) for time_s, each in heard)
    assert np.nanmin(heard[0][1].ranges_m) == pytest.approx(5 - 0.175, abs=1e-3)
