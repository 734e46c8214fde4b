"""The map: what it takes for a wall, what it forgets, and which sweeps it refuses."""

from dataclasses import replace

import numpy as np
import pytest

from narcp_ros.core.faults import Reason
from narcp_ros.core.obstacles import Coverage, Space
from narcp_ros.core.scene import Scene
from narcp_ros.core.state import State
from narcp_ros.estimation.mapping.intake import DOWN
from narcp_ros.estimation.mapping.mapper import Mapper
from narcp_ros.estimation.mapping.sweep import MAX_POINTS, SensorPose, Sweep
from narcp_ros.sim.scenery.landscape import Landscape
from narcp_ros.sim.scenery.makers import ball, building, hillside, tree, wall
from narcp_ros.sim.scenery.rig import capture
from narcp_ros.sim.scenery.sensors import DepthCamera, LevelScan, Lidar, Rangefinder
from narcp_ros.sim.scenery.sweeps import sweep_of
from narcp_ros.support.errors import NarcpError

HERE, LEVEL, ALL_ROUND = np.array([0.0, 0.0, 3.0]), (0.0, 0.0, 0.0, 1.0), Coverage(20, 360, 120)
POSE, WALL, SKY = SensorPose.of(HERE), wall((6.2, -8), (6.2, 8), 10), np.empty((0, 3))
SPARSE = Lidar(rays=(48, 12), noise_m=0.05)
SEEING = [Lidar(), SPARSE, DepthCamera(), LevelScan()]


class Survey:
    def __init__(self):
        self.mapper, self.time_s, self.rng = Mapper(), 0.0, np.random.default_rng(0)

    def look(self, sensor, landscape, sweeps=6, at=HERE, scene=None):
        for _ in range(sweeps):
            self.time_s += 0.1
            taken = capture(sensor, landscape, self.time_s, at, LEVEL, self.rng)
            self.mapper.add(sweep_of(taken), scene)
        return self.mapper.obstacles

    def show(self, points, sweeps=6, coverage=ALL_ROUND, at=HERE):
        for _ in range(sweeps):
            self.time_s += 0.1
            pose = SensorPose.of(at)
            self.mapper.add(Sweep.from_points(self.time_s, pose, points, coverage, in_world=True))
        return self.mapper.obstacles


def ahead(*metres):
    return np.array([[x, 0.0, 3.0] for x in metres])


def sheet(x, step_m):
    y, z = np.mgrid[-6:6:step_m, 0:8:step_m].reshape(2, -1)
    return np.column_stack([np.full_like(y, x), y, z])


@pytest.mark.parametrize("sensor", SEEING)
def test_it_tells_free_from_occupied_from_unseen(sensor):
    obstacles = Survey().look(sensor, WALL, sweeps=15)
    assert obstacles.space(ahead(3, 40)).tolist() == [Space.FREE, Space.UNSEEN]
    assert sensor is SPARSE or obstacles.space(ahead(9)) == Space.UNSEEN
    assert obstacles.distance_m(ahead(5)) == pytest.approx(1.0, abs=0.2)
    assert sensor is SPARSE or obstacles.in_sight(HERE, ahead(5, 9)).tolist() == [True, False]
    assert (obstacles.grid.cells == Space.OCCUPIED).sum() == len(obstacles.surface)


def test_a_camera_frees_only_what_it_faces_and_a_scan_only_its_plane():
    points = np.array([[4, 0, 3], [-4, 0, 3], [0, 4, 3], [4, 0, 4.5]])
    assert Survey().look(DepthCamera(), WALL).space(points).tolist() == [1, 0, 0, 1]
    assert Survey().look(LevelScan(), WALL).space(points).tolist() == [1, 1, 1, 0]


def test_distances_along_lines_are_those_of_a_plain_search():
    obstacles = Survey().look(Lidar(), WALL + tree((-3, 2)))
    starts, ends = np.random.default_rng(1).uniform((-40, -12, -2), (12, 12, 8), (2, 60, 3))
    offsets, lines = obstacles.surface - starts[:, None], (ends - starts)[:, None]
    shares = ((offsets * lines).sum(2) / (lines**2).sum(2)).clip(0, 1)
    plain_m = np.linalg.norm(offsets - shares[..., None] * lines, axis=2).min(axis=1)
    assert obstacles.clearance_m(starts, ends, 3.0) == pytest.approx(plain_m.clip(0, 3), abs=1e-3)


@pytest.mark.parametrize("sensor", SEEING)
def test_what_has_moved_away_is_forgotten_but_not_by_an_older_snapshot(sensor):
    survey = Survey()
    before = survey.look(sensor, building((4, 0), (1, 2, 4)), sweeps=20)
    assert survey.look(sensor, Landscape(), sweeps=20).distance_m(ahead(3.5)) > 1.5
    assert before.distance_m(ahead(3.5)) < 0.4


def test_what_is_out_of_view_is_kept_while_free_space_there_goes_stale():
    survey, narrow = Survey(), Coverage(10, 60, 40)
    survey.show(sheet(-4.0, 0.2))
    obstacles = survey.show(SKY, sweeps=330, coverage=narrow)
    assert obstacles.distance_m(ahead(-3)) < 1.1
    assert obstacles.space(ahead(-2, 2)).tolist() == [Space.UNSEEN, Space.FREE]


@pytest.mark.parametrize("step_m", [0.05, 0.25, 0.5])
def test_a_wall_is_not_seen_through_between_its_points_from_near_by(step_m):
    obstacles = Survey().show(sheet(1.2, step_m), sweeps=25)
    assert obstacles.distance_m(sheet(1.2, 0.5) * (1, 0.3, 0.3) + (0, 0, 2)).max() < 0.4


@pytest.mark.parametrize(
    "sensor", [Lidar(), Lidar(rays=(500, 60)), DepthCamera(rays=(160, 90)), LevelScan()]
)
def test_strays_are_no_walls_while_a_thin_pole_is(sensor):
    survey, pole = Survey(), tree((5, 0.3), 8, trunk_m=0.04, crown_m=0)
    for sweep in range(30):
        obstacles = survey.look(replace(sensor, strays=0.01), pole, sweeps=1)
        surface = obstacles.surface[obstacles.surface[:, 2] > 0.8]
        assert (pole.clearance_m(surface) < 0.8).all()
        assert sweep < 6 or obstacles.distance_m(np.array([5, 0.3, 3])) < 0.45


@pytest.mark.parametrize("per_m2", [0.4, 1.0, 3.0])
def test_a_wall_of_a_few_points_that_never_repeat_has_no_hole_for_a_drone(per_m2):
    survey = Survey()
    for sweep in range(50):
        points = survey.rng.uniform((3, -8, -3), (3.1, 8, 9), (round(192 * per_m2), 3))
        obstacles = survey.show(points, sweeps=1)
        assert sweep < 25 or obstacles.distance_m(ahead(3)) < 1.0


def test_a_few_points_that_stay_are_a_pole_even_beside_a_dense_wall():
    pole = np.array([(1.3, 0.1, z) for z in range(7)])
    obstacles = Survey().show(np.vstack([pole, sheet(6.0, 0.06)]), sweeps=30)
    assert obstacles.distance_m(pole[1:6]).max() < 0.01


def test_a_far_pole_is_mapped_from_the_first_sweep_that_meets_it():
    survey, pole = Survey(), tree((12, 0.3), 10, trunk_m=0.04, crown_m=0)
    while not (survey.look(Lidar(), pole, sweeps=1).surface[:, 2] > 1).any():
        assert survey.time_s < 1.0


def test_dust_in_an_open_sky_soon_stops_making_walls():
    survey, dusty, sky = Survey(), Lidar(rays=(500, 60), strays=0.005), Landscape(None)
    survey.look(dusty, sky, sweeps=10)
    assert sum(len(survey.look(dusty, sky, sweeps=1).surface) for _ in range(30)) == 0


def test_legs_and_a_target_are_no_walls_but_a_trunk_beside_the_target_is():
    legs = HERE + np.random.default_rng(0).normal((0.25, 0.25, -0.3), 0.02, (200, 3))
    obstacles = Survey().show(legs)
    assert not len(obstacles.surface) and obstacles.space(ahead(5)) == Space.FREE

    person, car = building((5, 0), (0.4, 0.5, 1.8)), building((-7, 0), (4.4, 1.8, 1.5))
    targets, survey = {"Ann": State((5, 0, 1)), "red car": State((-7, 0, 0.7), (3, 0, 0))}, Survey()
    for _ in range(6):
        scene = Scene.of(State(HERE), targets, survey.time_s + 0.1)
        obstacles = survey.look(Lidar(), person + car + tree((5, 1.5)), 1, scene=scene)
    distance_m = obstacles.distance_m(np.array([[4.8, 0, 1.5], [-5, 0, 1.5], [4.8, 1.5, 1.5]]))
    assert distance_m[0] > 1.0 and distance_m[1] > 1.4 and distance_m[2] < 0.35


@pytest.mark.parametrize(("speed_mps", "post"), [(0, (8, 2.2)), (0, (4, 0)), (4, (8, 2.2))])
def test_a_post_near_a_large_target_is_mapped(speed_mps, post):
    survey, bus = Survey(), {"bus": State((8, 0, 1.5), (speed_mps, 0, 0))}
    for _ in range(6):
        scene = Scene.of(State(HERE), bus, survey.time_s + 0.1)
        obstacles = survey.look(Lidar(), tree(post, 9, 0.2, 0), 1, scene=scene)
    assert obstacles.distance_m(np.array([*post, 2.5])) < 0.45


def test_a_covered_sensor_frees_nothing_and_wipes_nothing_out():
    survey = Survey()
    survey.show(sheet(4.0, 0.2), coverage=Coverage(5, 360, 120))
    cover = HERE + 0.05 * Lidar().directions(survey.rng).T
    survey.show(cover, sweeps=20)
    black = np.zeros((48, 64), dtype=np.uint16)
    survey.mapper.add(Sweep.from_depth(survey.time_s, POSE, black, (40, 40, 32, 24)))
    obstacles = survey.mapper.obstacles
    assert obstacles.distance_m(ahead(4)) < 0.3
    assert obstacles.space(ahead(-8, 8)).tolist() == [Space.UNSEEN] * 2


def test_the_map_rolls_with_the_drone_and_is_as_exact_far_from_the_origin():
    survey, far = Survey(), np.array([5e6, -4e5, 900.0])
    for x in np.arange(0, -20, -2.0):
        points = sheet(4.0, 0.2) + far if not x else SKY
        obstacles = survey.show(points, 3, Coverage(5, 80, 60), far + ahead(1.5 * x)[0])
        if x > -12:
            assert obstacles.distance_m(ahead(3) + far) == pytest.approx(1.0, abs=0.05)
    assert not len(survey.show(SKY, 1, at=HERE).surface)


@pytest.mark.parametrize("sensor", [Lidar(), Rangefinder()])
def test_the_ground_and_its_slope_are_measured(sensor):
    survey, hill = Survey(), Landscape(replace(hillside(0).terrain, hills=()))
    for x in np.arange(14, 20, 0.3):
        obstacles = survey.look(sensor, hill, 1, at=np.array([x, 0, 0.3 * (x - 10) + 3]))
    assert obstacles.ground_below_m == pytest.approx(0.3 * (x - 10), abs=0.1)
    assert obstacles.ground.slope == pytest.approx((0.3, 0.0), abs=0.05)
    assert obstacles.ground_m(np.array([22.0, 0, 9])) == pytest.approx(3.6, abs=0.15)
    assert np.isnan(obstacles.ground_m(np.array([200.0, 0, 9])))


@pytest.mark.parametrize("sensor", [Lidar(), DepthCamera()])
def test_the_tops_of_crowns_are_not_the_ground_but_a_wide_roof_is(sensor):
    crowns = Landscape().joined(*(ball((x, y, 3), 1.8) for x in (8, 14) for y in (-5, 0, 5)))
    for landscape, last_m in ((crowns, 0.0), (building((16, 0), (20, 20, 4)), 4.0)):
        survey = Survey()
        grounds_m = [
            survey.look(sensor, landscape, 1, at=np.array([x, 0, 6.2])).ground_below_m
            for x in np.arange(0, 14, 0.4)
        ]
        assert [max(grounds_m), grounds_m[-1]] == pytest.approx([last_m] * 2, abs=0.2)


def test_a_rangefinder_out_of_range_is_no_fault_but_a_stuck_one_is():
    mapper, span_m = Mapper(["range"]), (0.1, 8.0)

    def feed(time_s, z, range_m):
        mapper.add(Sweep.from_range(time_s, SensorPose.of((0, 0, z), DOWN), range_m, span_m))
        return mapper.fault(time_s), mapper.obstacles.ground_below_m

    assert feed(0.0, 9.0, 4.0) == (None, pytest.approx(5.0))
    assert feed(0.1, 9.0, 1.0) == (None, pytest.approx(5.0))  # one stray return
    assert feed(3.0, 20.0, np.inf) == (None, 0.0)
    assert not mapper.obstacles.coverage
    faults = [feed(4 + k / 10, 20 + k / 10, 0.4)[0] for k in range(20)]
    assert faults[5] is None and faults[-1].reason is Reason.SENSOR_INVALID


def test_a_sensor_that_is_missing_silent_repeating_or_refused_is_a_fault_until_it_is_sound():
    scene, mapper = Scene.of(State(HERE)), Mapper(["points"])
    assert Mapper().onto(scene) is scene
    assert mapper.onto(scene).sensor_fault.reason is Reason.SENSOR_SILENT
    for stamp_s, now_s, reason in [
        (1.0, 1.1, None),
        (1.0, 1.7, Reason.SENSOR_SILENT),
        (1e6, 1.8, Reason.SENSOR_INVALID),
        (1.9, 1.9, None),
        (np.nan, 2.0, Reason.SENSOR_INVALID),
        (2.1, 2.1, None),
    ]:
        mapper.add(Sweep.from_points(stamp_s, POSE, SKY, ALL_ROUND))
        fault = mapper.fault(now_s)
        assert (fault and fault.reason) is reason
    mapper.refuse("scan", "Its frame is unknown.")
    assert "scan" in mapper.fault(2.1).detail


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: Sweep.from_points(0, POSE, np.full((9, 3), np.nan), ALL_ROUND), "only NaN"),
        (lambda: Sweep.from_points(0, POSE, np.zeros((9, 3)), ALL_ROUND), "zeros"),
        (lambda: Sweep.from_points(0, POSE, np.zeros((9, 2)), ALL_ROUND), "shape"),
        (lambda: Sweep.from_points(0, POSE, np.empty((MAX_POINTS + 1, 3)), ALL_ROUND), "thin it"),
        (lambda: Sweep.from_depth(0, POSE, np.full((4, 4), np.nan), (3, 3, 2, 2)), "only NaN"),
        (lambda: Sweep.from_depth(0, POSE, np.ones((4, 4)), (0, 0, 0, 0)), "calibrate"),
        (lambda: Sweep.from_scan(0, POSE, np.full(9, np.nan), 0, 0.1, (0.1, 9)), "only NaN"),
        (lambda: Sweep.from_scan(0, POSE, np.ones(9), 0, 0.0, (0.1, 9)), "angles"),
        (lambda: Sweep.from_range(0, POSE, np.nan, (0.1, 9)), "NaN"),
        (lambda: SensorPose.of((0, 0, np.inf)), "not finite"),
        (lambda: Mapper(["sonar"]), "choose one of"),
    ],
)
def test_nonsense_is_refused_in_one_line(make, words):
    with pytest.raises(NarcpError, match=words):
        make()


def test_wild_numbers_among_sound_points_are_passed_over():
    wild = np.random.default_rng(0).choice([np.nan, np.inf, -np.inf, 1e300, -1e30, 1e-40], (500, 3))
    obstacles = Survey().show(np.vstack([wild, sheet(4.0, 0.2)]))
    assert obstacles.distance_m(ahead(3)) == pytest.approx(1.0, abs=0.05)
    assert np.isfinite(obstacles.surface).all()
    with np.errstate(all="ignore"):
        assert np.isfinite(obstacles.clearance_m(wild, wild[::-1])).all()
