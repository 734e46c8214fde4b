"""Where each order puts the drone. The expected places are worked out by hand."""

import numpy as np
import pytest
from place_rig import Rig

from narcp_ros.core.state import State, States, wrap
from narcp_ros.orders.fields import SIDES
from narcp_ros.orders.meaning import parse_meaning
from narcp_ros.orders.order import Order, OrderRefused
from narcp_ros.safety.limits import Limits
from narcp_ros.tasks.station.scenarios import station_errors, station_orders, station_rates

NORTH = np.pi / 2
OWN = State((0, 0, 10), yaw=NORTH)
VAN = State((0, 12, 8))  # straight ahead, so the drone's left is west

# The line, where it ends, and the heading there in degrees from east.
ENDS = [
    ("follow", (0, 7, 10), 90),
    ("follow distance=3 height=2 side=left", (-3, 12, 10), 0),
    ("follow side=right", (5, 12, 10), 180),
    ("follow side=front height=-1", (0, 7, 7), 90),
    ("follow side=behind", (0, 17, 10), -90),
    ("follow distance=0 height=4", (0, 12, 12), 90),
    ("approach", (0, 9.5, 10), 90),
    ("turn direction=right ; face", (0, 0, 10), 90),
    ("pass side=left", (-3, 15, 10), 90),
    ("pass side=right distance=2 beyond=6", (2, 18, 10), 90),
    ("retreat", (0, -4, 10), 90),
    ("move direction=back distance=9", (0, -9, 10), 90),
    ("move direction=right distance=3", (3, 0, 10), 90),
    ("move direction=left angle=30 distance=10", (-5, 8.66, 10), 90),
    ("move direction=down slope=30 distance=8", (0, 6.93, 6), 90),
    ("move direction=up distance=2", (0, 0, 12), 90),
    ("move altitude=3", (0, 0, 3), 90),
    ("turn direction=right angle=45", (0, 0, 10), 45),
    ("turn direction=left angle=90 ; move direction=forward distance=20", (-20, 0, 10), 180),
    ("land", (0, 0, 0), 90),
    ("land target=van", (0, 9.5, 0), 90),
    ("land target=van side=left distance=4", (-4, 12, 0), 0),
    ("stop", (0, 0, 10), 90),
    ("approach ; retreat distance=2 ; move direction=left distance=1", (-1, 7.5, 10), 90),
]


def order(line, standing=None):
    return parse_meaning(line, ["van"], standing)


@pytest.fixture(scope="module")
def ended():
    return Rig([order(line) for line, *_ in ENDS], OWN, van=VAN).fly(25)


@pytest.mark.parametrize("row", range(len(ENDS)), ids=[line for line, *_ in ENDS])
def test_each_verb_ends_where_it_should(ended, row):
    line, position, heading_deg = ENDS[row]
    assert ended.own.position[row] == pytest.approx(position, abs=0.05)
    assert abs(wrap(ended.own.yaw[row] - np.radians(heading_deg))) < 0.02
    progress = ended.guidance.progress(row)
    assert progress.arrived
    assert progress.done == (not line.startswith("follow") and not line.endswith("face"))
    assert ended.nearest_m[row] > 1.9


def test_a_moving_targets_sides_are_by_its_course():
    eastward = State((0, 12, 8), (0.6, 0, 0))
    rig = Rig([Order("follow", side=side) for side in SIDES], OWN, van=eastward).fly(20)
    offsets = (rig.own.position - rig.targets["van"].position)[:, :2]
    assert offsets == pytest.approx(np.array([(0, 5), (0, -5), (5, 0), (-5, 0)]), abs=0.05)


@pytest.mark.parametrize(("speed_mps", "offset"), [(0, (-5, 0)), (0.3, (-5, 0)), (0.8, (0, 5))])
def test_noise_near_the_threshold_does_not_swap_the_side(speed_mps, offset):
    van = State((0, 12, 8), (speed_mps, 0, 0))
    rig = Rig([Order("follow", side="left")] * 20, OWN, noise_mps=0.2, van=van).fly(15)
    for _ in range(15):
        offsets = (rig.fly(1).own.position - rig.targets["van"].position)[:, :2]
        assert np.linalg.norm(offsets - offset, axis=1).max() < 2


def test_far_from_an_oncoming_target_the_drone_goes_to_meet_it():
    rig = Rig([order("follow side=left")], OWN, van=State((0, 80, 10), (0, -3, 0))).fly(8)
    assert rig.position[1] > 15
    assert rig.fly(20).position - rig.targets["van"].position[0] == pytest.approx(
        (5, 0, 0), abs=0.1
    )


def test_a_target_that_stops_keeps_its_sides():
    rig = Rig([Order("follow", side="front")], OWN, van=State((0, 12, 8), (2, 0, 0))).fly(15)
    rig.targets["van"] = States.of(State((30, 12, 8)))
    assert rig.fly(10).position == pytest.approx((35, 12, 10), abs=0.05)


def test_a_change_of_distance_keeps_the_side_as_first_seen():
    rig = Rig([first := order("follow side=left")], OWN, van=VAN).fly(12)
    rig.guidance.give(order("change distance=8", first))
    assert rig.fly(8).position == pytest.approx((-8, 12, 10), abs=0.05)


def test_from_anywhere_the_way_goes_round_the_target():
    rng, count = np.random.default_rng(1), 150
    away = rng.standard_normal((count, 3))
    away[:20, :2] = 0  # straight above and below
    away *= (rng.uniform(2.5, 9, count) / np.linalg.norm(away, axis=1))[:, None]
    yaw = rng.uniform(-np.pi, np.pi, count)
    own = States(away + VAN.position, np.zeros((count, 3)), yaw, np.zeros(count))
    orders = [
        Order("follow", distance_m=0, height_m=rng.choice([-3, 3]))
        if row % 3 == 0
        else Order("follow", None, rng.uniform(2.5, 8), rng.uniform(-3, 3), SIDES[row % 4])
        for row in range(count)
    ]
    rig = Rig(orders, own, van=VAN).fly(20)
    assert rig.nearest_m.min() > 1.5
    offset = rig.own.position - VAN.position
    assert np.hypot(*offset[:, :2].T) == pytest.approx([o.distance_m for o in orders], abs=0.05)
    assert offset[:, 2] == pytest.approx([o.height_m for o in orders], abs=0.05)


def test_straight_overhead_the_nose_keeps_still():
    rig = Rig([order("follow distance=0")], State((0, 12, 13), yaw=1), noise_mps=0.3, van=VAN)
    assert np.array(rig.fly(10).path)[:, 0, 6] == pytest.approx(1)


@pytest.mark.parametrize(("direction", "sign"), [("cw", -1), ("ccw", 1)])
def test_an_orbit_goes_the_way_and_speed_it_was_told(direction, sign):
    rig = Rig([order(f"orbit direction={direction} speed=1 distance=4")], OWN, van=VAN).fly(15)
    (east, north, _), velocity = rig.position - VAN.position, rig.own.velocity[0]
    assert np.hypot(east, north) == pytest.approx(4, abs=0.1)
    assert (east * velocity[1] - north * velocity[0]) / 4 == pytest.approx(sign, abs=0.05)


def test_an_orbit_before_another_step_is_one_lap():
    rig = Rig([order("orbit distance=3 ; stop")], State((0, 9, 8), yaw=NORTH), van=VAN)
    assert rig.fly(12).progress.step == 0  # a lap takes 12.6 s
    assert rig.fly(6).progress.done
    assert rig.position == pytest.approx((0, 9, 8), abs=0.2)


def test_a_long_turn_goes_the_whole_way_round():
    rig = Rig([order("turn direction=right angle=450")], OWN).fly(12)
    yaw = np.unwrap(np.array(rig.path)[:, 0, 6])
    assert yaw[-1] - NORTH == pytest.approx(-2.5 * np.pi, abs=0.02)


def test_a_height_below_the_floor_gives_a_steady_follow():
    walker = State((0, 12, 0), (0, 1, 0))
    rig = Rig([order("follow height=0"), None], OWN, Limits(floor=3), van=walker).fly(20)
    assert rig.own.position == pytest.approx(np.array([(0, 27, 3.1)] * 2), abs=0.05)
    assert np.ptp(rig.commands[-50:], axis=0).max() < 0.01
    assert "floor" in rig.progress.note


def test_under_a_low_ceiling_overhead_keeps_its_separation():
    rig = Rig([order("follow distance=0")], State((0, 0, 8)), Limits(ceiling=9), van=VAN).fly(15)
    assert rig.nearest_m[0] > 1.5 and "ceiling" in rig.progress.note


def test_the_floor_stops_a_landing_and_it_says_so():
    rig = Rig([order("land")], OWN, Limits(floor=2)).fly(12)
    assert rig.position[2] == pytest.approx(2.1, abs=0.05)
    assert rig.progress.done and "Stopped by the floor" in rig.progress.note


def test_a_new_order_starts_without_a_jolt():
    rig = Rig([first := order("orbit speed=2")], OWN, van=VAN).fly(12)
    rig.guidance.give(order("change direction=reverse", first))
    changes = np.diff(rig.fly(3).commands[-32:], axis=0)
    assert np.linalg.norm(changes[:, 0, :3], axis=1).max() < 0.5  # of 4 m/s in all


def test_a_lost_target_means_a_hover_and_never_another_target():
    rig = Rig([Order("follow", "van"), None], OWN, van=VAN, car=State((9, 0, 10))).fly(0.1)
    van = rig.targets.pop("van")
    assert not np.any(rig.fly(2).commands[-1])
    assert rig.progress.lost == "van" and rig.progress.note.startswith("Lost the van")
    rig.targets["van"] = van
    assert rig.fly(10).own.position == pytest.approx(np.array([(0, 7, 10), (0, 7, 8)]), abs=0.05)
    assert rig.progress.note == ""


def fitted(line, **limits):
    rig = Rig([None], State((0, 0, 8), yaw=NORTH), Limits(**limits), van=VAN).fly(0.1)
    return rig.guidance.check(line if "=" in line else order(line))


def test_a_default_grows_to_fit_the_limits():
    assert fitted("approach", min_separation=4).readback == "Going to the van, 4.5 m from it."
    assert fitted("follow distance=0", min_separation=8).height_m == 8.5
    assert fitted("orbit", max_speed=1).speed_mps == 0.8
    assert fitted("follow", floor=9).height_m == 0


@pytest.mark.parametrize(
    ("line", "limits", "named"),
    [
        ("approach distance=1", {}, "min_separation"),
        ("pass distance=3", {"min_separation": 4}, "min_separation"),
        ("follow height=-7.5", {}, "floor"),
        ("move altitude=121", {}, "ceiling"),
        ("move direction=up distance=100 ; move direction=up distance=13", {}, "ceiling"),
        ("move direction=left distance=21", {"fence_radius": 20}, "fence"),
        ("orbit speed=7", {}, "max_speed"),
        ("orbit speed=4 distance=2", {}, "max_yaw_rate"),
    ],
)
def test_what_is_said_outright_against_the_limits_is_refused(line, limits, named):
    with pytest.raises(OrderRefused, match=named):
        fitted(line, **limits)


def test_station_errors_by_hand():
    lines = ("follow side=left height=2", "follow distance=0 height=5", "orbit height=0")
    own = States.of(State((-5, 3, 6), yaw=0), State((0.3, 0.4, 5)), State((0, -5.2, 0), yaw=1.5))
    northward = States.of(*[State((0, 0, 0), (0, 2, 0))] * 3)
    off_m, nose_rad = station_errors([order(line).filled() for line in lines], own, northward)
    assert off_m == pytest.approx([5, 0.5, 0.2])
    assert nose_rad == pytest.approx([np.arctan(3 / 5), 0, NORTH - 1.5])
    rates = station_rates(off_m, nose_rad)
    assert (rates["general"], rates["precise"]) == pytest.approx((200 / 3, 100 / 3))


def test_station_orders_do_not_depend_on_the_batch():
    orders = station_orders("beside", np.full(40, 5.0), seed=3)
    assert station_orders("beside", np.full(2, 5.0), seed=3, first=7) == orders[7:9]
    assert {o.side for o in orders} == {"left", "right", "front"}
