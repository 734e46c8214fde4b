"""The filter among obstacles, zones and slopes, judged against the true geometry."""

from dataclasses import replace

import numpy as np
import pytest

from narcp_ros import load_pilot
from narcp_ros.control.loop import ControlLoop
from narcp_ros.core.faults import Mode, Reason
from narcp_ros.core.fleet import NAMED
from narcp_ros.core.state import Command, Commands
from narcp_ros.core.zones import Zone
from narcp_ros.evaluation.cluttered import ClutteredTrial, fly_trial
from narcp_ros.evaluation.flight import SceneFlight, fly_scene
from narcp_ros.evaluation.scripted import ScriptedPilot
from narcp_ros.safety.vehicles import limits_for
from narcp_ros.scenes.plan import ScenePlan
from narcp_ros.scenes.routes import Travelling, Waypoint
from narcp_ros.sim.scenery.landscape import Landscape
from narcp_ros.sim.scenery.makers import wall
from narcp_ros.sim.scenery.sensors import DepthCamera, LevelScan, Lidar, Rangefinder
from narcp_ros.sim.scenery.terrain import Terrain
from narcp_ros.support.errors import NarcpError
from narcp_ros.tasks.flight.targets import Target

LIDAR = Lidar(12.0, rays=(120, 24))
WALL = wall((14.2, -80), (14.2, 80), 30)
ELL = Zone(np.array([(10, -30), (30, -30), (30, 30), (20, 30), (20, 0), (10, 0)]))


def pushed(velocity, seconds, start=(0, 0, 4), sensors=(LIDAR,), told=None, **scene):
    """The flight of a pilot that wants only this."""
    plan = ScenePlan.of(start, orders=["0: stop"], seconds=seconds, sensors=sensors, **scene)
    pilot = ScriptedPilot(lambda: Commands.of(Command(velocity)))
    flight = SceneFlight(plan, ControlLoop(pilot, told or plan.all_limits()))
    while not flight.ended:
        flight.step()
    return flight.flown()


def reasons(flown):
    return {reason for period in flown.periods for reason in period.overrides}


@pytest.mark.parametrize("vehicle", NAMED)
def test_every_vehicle_stops_short_of_a_wall_and_slides_along_it(vehicle):
    flown = pushed((5, 2, 0), 10, landscape=WALL, vehicle=vehicle)
    assert flown.clearance_m.min() > 1.0 and flown.clearance_m[-1] < 1.6
    assert flown.own.velocity[-10:, 1].mean() > 1.4
    assert Reason.OBSTACLE in flown.periods[-1].overrides


def test_a_filter_that_expects_creep_keeps_clear_too():
    flown = pushed((6, 0, 0), 8, landscape=WALL, vehicle="offboard", told=limits_for("px4"))
    assert 1.0 < flown.clearance_m.min() < 2.5


def test_it_comes_to_rest_in_a_corner_and_backs_out_of_the_clearance():
    corner = WALL + wall((0, 3.2), (14, 3.2), 30)
    flown = pushed((4, 4, 0), 6, start=(9, 0, 4), landscape=corner)
    assert flown.clearance_m.min() > 1.0 and np.abs(flown.own.velocity[-10:]).max() < 0.25
    assert flown.own.position[-1, :2] == pytest.approx((12.85, 1.85), abs=0.2)
    assert pushed((1, 0, 0), 3, start=(13.3, 0, 4), landscape=WALL).clearance_m[-1] > 1.05


@pytest.mark.parametrize("sensor", [DepthCamera(), LevelScan()])
def test_it_creeps_towards_the_unseen_and_says_so(sensor):
    blind = (0, 0, 2) if isinstance(sensor, LevelScan) else (-3, 4, 0)
    flown = pushed(blind, 3, sensors=(sensor,), limits={"unseen_speed": 0.7})
    speed_mps = np.linalg.norm(flown.own.velocity, axis=1)
    assert speed_mps.max() < 0.72 and speed_mps[-1] > 0.65
    assert Reason.UNSEEN in flown.periods[-1].overrides
    assert pushed((4, 0, 0), 3, sensors=(sensor,)).own.velocity[-1, 0] > 3.9


def test_with_no_unseen_speed_it_goes_only_where_it_has_looked():
    scene = {"sensors": (DepthCamera(),), "limits": {"unseen_speed": 0.0}}
    assert not pushed((0, 0.3, 0), 1, **scene).own.velocity.any()
    assert pushed((2, 0, 0), 2, **scene).own.velocity[-1, 0] > 1.9


def test_a_short_sight_keeps_a_slow_vehicle_slow_enough_to_stop():
    flown = pushed((6, 0, 0), 10, sensors=(DepthCamera(5.0),), landscape=WALL, vehicle="heavy")
    assert 1.5 < flown.own.velocity[:, 0].max() < 3.0 and flown.clearance_m.min() > 1.0


def test_a_silent_sensor_is_a_hover_until_it_is_back():
    flown = pushed((3, 0, 0), 3, sensors=(replace(LIDAR, silent_s=(1.0, 2.2)),))
    silent = flown.periods[20]
    assert (silent.reason, silent.command) == (Reason.SENSOR_SILENT, Command())
    assert flown.periods[-1].mode is Mode.POLICY


@pytest.mark.parametrize("side", [1, -1])
def test_it_dodges_a_target_away_from_a_wall(side):
    route = Travelling((22, -0.3 * side, 4), [Waypoint((-30, -0.3 * side, 4), 5.0)], rolling=True)
    beside = wall((-40, 1.5 * side), (40, 1.5 * side), 30)
    flown = pushed((0, 0, 0), 6, landscape=beside, targets={"quad": Target(route)})
    assert flown.clearance_m.min() > 1.0 and flown.range_m("quad").min() > 1.5


def test_a_dodge_may_be_quick_into_the_unseen():
    route = Travelling((16, 0, 4), [Waypoint((-30, 0, 4), 12.0)], rolling=True)
    flown = pushed((0, 0, 0), 3, sensors=(DepthCamera(),), targets={"quad": Target(route)})
    assert flown.range_m("quad").min() > 1.5
    assert np.linalg.norm(flown.own.velocity, axis=1).max() > 1.5


@pytest.mark.parametrize("sensor", [Rangefinder(), LIDAR])
@pytest.mark.parametrize("slope", [0.25, -0.25])
def test_the_floor_is_above_the_measured_ground(sensor, slope):
    hill = Landscape(Terrain(((-10.0, -10 * slope), (90.0, 90 * slope))))
    flown = pushed((4, 0, -2), 7, sensors=(sensor,), landscape=hill, limits={"floor": 2.0})
    assert flown.height_m.min() > 1.8 and flown.height_m[-1] < 3.0
    assert flown.own.position[-1, 0] > 18


@pytest.mark.parametrize("sensor", [Rangefinder(), LIDAR])
@pytest.mark.parametrize("ground_z", [9.0, -9.0])
def test_land_ends_just_above_the_measured_ground(sensor, ground_z):
    plan = ScenePlan.of(
        (0, 0, ground_z + 4),
        orders=["0.5: land"],
        seconds=8,
        sensors=(sensor,),
        landscape=Landscape(Terrain(((0.0, ground_z),))),
    )
    flown = fly_scene(plan, load_pilot("classical"))
    assert flown.periods[-1].progress.done and 1.0 < flown.height_m[-1] < 1.4


@pytest.mark.parametrize("seed", [0, 18, 27, 57])
def test_hostile_pilots_keep_the_clearance(seed):
    closeness = fly_trial(ClutteredTrial.of(seed), seconds=6)
    assert closeness.least_seen_m > 0.8 and closeness.flown_m > 5


def test_distances_to_zones_by_hand():
    points = np.array([(7, 4, 5), (15, -2, 5), (15, 3, 5), (25, 10, 5)], dtype=float)
    assert ELL.distance_m(points) == pytest.approx([5, -2, 3, -5])
    assert replace(ELL, inverted=True).distance_m(points) == pytest.approx([-5, 2, -3, 5])
    low = Zone.circle((0, 0), 2.0, high_m=1.0)
    assert low.distance_m(np.array([(5, 0, 5), (0, 1, 0.8)])) == pytest.approx([5, -0.2])
    with pytest.raises(NarcpError, match="2 corners"):
        Zone(np.zeros((2, 2)))


def test_a_zone_of_many_corners_measures_points_together_as_it_does_singly():
    rng, angle = np.random.default_rng(0), np.linspace(0, 2 * np.pi, 300, endpoint=False)
    star = Zone(rng.uniform(20, 40, (300, 1)) * np.column_stack([np.cos(angle), np.sin(angle)]))
    for points in rng.uniform(-45, 45, (20, 1, 3)) + rng.uniform(-2, 2, (20, 10, 3)):
        assert star.distance_m(points) == pytest.approx([star.distance_m(p) for p in points])


@pytest.mark.parametrize("vehicle", ["nominal", "heavy", "remote"])
@pytest.mark.parametrize(
    "zone",
    [
        ELL,
        Zone.circle((12, 1), 3.0),
        Zone(np.array([(12, -90), (12.01, 0), (12, 90)])),
        Zone(np.zeros((1, 2)), 12.0, inverted=True),
    ],
)
def test_zones_are_kept_with_no_sensor(zone, vehicle):
    flown = pushed((6, -0.6, 0), 7, sensors=(), limits={"keep_out": [zone]}, vehicle=vehicle)
    assert 0.0 < zone.distance_m(flown.own.position).min() < 1.0
    assert Reason.KEEP_OUT in reasons(flown)


def test_a_drone_within_a_zone_is_brought_out_and_one_above_it_passes():
    inside = pushed((1, 0, 0), 6, start=(12, -9, 4), sensors=(), limits={"keep_out": [ELL]})
    assert ELL.distance_m(inside.own.position[-1]) > 0
    above = pushed((6, 0, 0), 4, sensors=(), limits={"keep_out": [replace(ELL, high_m=3.0)]})
    assert Reason.KEEP_OUT not in reasons(above)
