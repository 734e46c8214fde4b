"""Rules, ends, conditions, speeds, the compass, home, shots, choices and questions."""

import numpy as np
import pytest
from flight_rig import Flight, going

from narcp_ros import Order, OrderRefused, State, load_pilot
from narcp_ros.guidance.progress import HeldBy
from narcp_ros.orders.meaning import parse_meaning, write_meaning
from narcp_ros.safety.limits import Limits

TARGETS = {
    "red van": State((20, 5, 1), (3, 0, 0)),
    "blue van": State((10, -6, 1)),
    "Ana": State((-4, 0, 2)),
}
FOLLOWING = "Following the red van at 8 m, on its left, 9 m above it"


@pytest.fixture
def pilot():
    pilot = load_pilot("classical")
    pilot.limits, pilot.guidance.operator = Limits(), "Ana"
    pilot.decide(State((0, 0, 10)), TARGETS)
    pilot.order("follow target=red_van distance=8 side=left")
    return pilot


@pytest.mark.parametrize(
    ("line", "readback"),
    [
        ("avoid target=Ana", "Keeping 10 m clear of Ana."),
        ("limit floor=15 ceiling=20", "Staying above 15 m and below 20 m."),
        ("lift which=last", "Lifting the last rule."),
        ("limit floor=5 ; face duration=20", "Facing the red van, for 20 s. Staying above 5 m."),
        ("orbit laps=3", "Circling the red van at 8 m, 9 m above it, anticlockwise, for 3 laps."),
        ("face when=stopped", f"{FOLLOWING}, until it has stopped; then facing the red van."),
        (
            "home when=moving watched=Ana",
            f"{FOLLOWING}, until Ana moves off; then flying home, at this height.",
        ),
        ("turn heading=west after=5", f"{FOLLOWING}, for 5 s; then turning to heading 270, west."),
        (
            "move altitude=20 ; land when=lost",
            "Going to an altitude of 20 m; then waiting, until the red van is lost; "
            "then coming down to land here.",
        ),
        ("move direction=north distance=50 speed=2", "Moving 50 m north, at 2 m/s."),
        (
            "follow side=southeast",
            "Following the red van at 8 m, to the southeast of it, 9 m above it.",
        ),
        (
            "follow side=left angle=45",
            "Following the red van at 8 m, 45 degrees left of its front, 9 m above it.",
        ),
        (
            "spiral",
            "Circling the red van at 8 m, 9 m above it, anticlockwise, "
            "spiralling 10 m out and up, for one lap.",
        ),
        ("dronie which=operator", "Backing 10 m further from Ana, rising 10 m, at 1.5 m/s."),
        ("flyover", "Passing at least 5 m above the red van, and stopping 10 m beyond it."),
        ("face which=nearest", "Facing Ana."),
        ("face which=nearest target=van", "Facing the blue van."),
        ("face which=other target=van", "Facing the blue van."),
        ("face which=left", "Facing the red van."),
        (
            "change distance=x2 side=other",
            "Following the red van at 16 m, on its right, 9 m above it.",
        ),
        ("change which=right", "Following the blue van at 8 m, on its left, 9 m above it."),
    ],
)
def test_each_has_its_read_back_and_survives_being_written(pilot, line, readback):
    order = pilot.check(line)
    assert order.readback == readback
    assert parse_meaning(write_meaning(order), TARGETS) == Order.from_json(order.to_json()) == order


@pytest.mark.parametrize(
    ("line", "why"),
    [
        ("face which=other", "any of: blue van, Ana"),
        ("face which=nearest target=green_van", "No target fits"),
        ("avoid target=Ana ; approach target=Ana distance=3 height=0", "10 m clear of Ana"),
        ("avoid target=Ana distance=50", "21.5 m at most"),
        ("limit floor=15 ; move altitude=10", "floor, 15 m"),
        ("avoid target=Ana ; move direction=down distance=4", "10 m clear of Ana"),
        ("limit floor=15 ; land", "lift it"),
        ("limit floor=15 ceiling=10", "no room"),
        ("move direction=up speed=9", "max_speed"),
        ("orbit laps=2 duration=9", "one end"),
        ("follow angle=45", "left or right"),
        ("face watched=Ana", "until or when"),
        ("resume", "No stop"),
        ("ask about=speed ; face", "stands alone"),
    ],
)
def test_what_is_refused(pilot, line, why):
    with pytest.raises(OrderRefused, match=why):
        pilot.order(line)
    assert pilot.progress.order.verb == "follow" and not pilot.guidance.rules.all


@pytest.mark.parametrize(
    ("about", "answer"),
    [
        ("distance", "22.5 m from the red van."),  # the root of 400 + 25 + 81
        ("height", "At an altitude of 10.0 m."),
        ("height target=Ana", "8.0 m above Ana."),
        ("speed target=red_van", "The speed of the red van is 3.0 m/s."),
        ("order", f"{FOLLOWING}."),
        ("targets", "In sight: the red van at 22 m, the blue van at 15 m, Ana at 9 m."),
    ],
)
def test_a_question_is_answered_and_nothing_is_flown(pilot, about, answer):
    before = pilot.progress
    with pytest.raises(OrderRefused) as answered:
        pilot.order(f"ask about={about}")
    assert (str(answered.value), answered.value.reason) == (answer, "question")
    assert pilot.progress == before


def test_a_rule_stands_beside_the_order_until_it_is_lifted():
    targets = {"van": going((8, 0, 5), (2, 0, 0)), "child": going((30, 3, 1))}
    flight = Flight((0, 0, 5), targets)
    flight.loop.order("follow target=van")
    flight.loop.order("avoid target=child")
    flight.loop.order("limit floor=7")
    path = flight.fly(35).path
    assert np.linalg.norm(path - (30, 3, 1), axis=1).min() > 10 and path[50:, 2].min() > 7
    assert flight.offset("van")[0] < 6 and flight.loop.limits.floor == 1
    flight.loop.order("lift which=all")
    assert flight.fly(6).offset("van") == pytest.approx((5, 0), abs=0.1)


def test_a_rule_cannot_loosen_a_limit():
    flight = Flight((0, 0, 9), floor=6)
    flight.loop.order("limit floor=2 ceiling=500")
    flight.loop.guidance.give(Order("move", altitude_m=3))
    assert flight.fly(6).position[2] > 6


def test_a_condition_lets_the_standing_order_go_on_until_then():
    def van(time_s, own):
        driving = going((8, 0, 5), (2, 0, 0))
        return driving(time_s, own) if time_s < 10 else going((25, 0, 5))(0, own)

    flight = Flight((0, 0, 5), {"van": van})
    flight.loop.order("follow target=van")
    flight.fly(3).loop.order("orbit when=stopped")
    assert flight.fly(8).loop.progress.current.verb == "follow" and flight.position[0] > 18
    assert flight.fly(1).loop.progress.current.verb == "orbit"


def test_the_loss_of_its_target_can_end_a_step():
    pilot, own = load_pilot("classical"), State((0, 0, 9))
    pilot.order("follow until=lost ; move direction=up", ["van"])
    climbs = [pilot.decide(own, {"van": None}).velocity[2] for _ in range(20)]
    assert not any(climbs[:9]) and climbs[-1] > 0


@pytest.mark.parametrize(
    ("line", "seconds"),
    [("wait duration=5", 5), ("face duration=3", 3), ("orbit laps=2 speed=3", 21)],
)
def test_a_step_ends_when_it_was_told_to(line, seconds):
    flight = Flight((0, 0, 5), {"van": going((5, 0, 5))})
    flight.loop.order(line)
    assert not flight.fly(seconds - 0.5).loop.progress.done and flight.fly(2.5).loop.progress.done
    assert np.linalg.norm(flight.fly(3).world.own.velocity) < 0.2


@pytest.mark.parametrize("speed_mps", [0.3, 1, 5])
def test_a_speed_is_flown_and_the_step_ends_in_its_place(speed_mps):
    flight = Flight((0, 0, 5))
    flight.loop.order(f"move direction=northwest distance={8 * speed_mps} speed={speed_mps}")
    path = flight.fly(16).path
    speeds_mps = 10 * np.linalg.norm(np.diff(path, axis=0), axis=1)
    assert (
        speeds_mps[60] == pytest.approx(speed_mps, rel=0.05)
        and speeds_mps.max() < 1.2 * speed_mps + 0.1
    )
    assert path[-1] == pytest.approx((-5.657 * speed_mps, 5.657 * speed_mps, 5), abs=0.05)
    assert all(period.progress.held_by is HeldBy.NOTHING for period in flight.periods)


@pytest.mark.parametrize(
    ("line", "position", "yaw_deg"),
    [
        ("turn heading=southeast", (0, 0, 5), -45),
        ("turn heading=270 ; move direction=south distance=3", (0, -3, 5), 180),
        ("follow side=north height=0", (10, 5, 2), -90),
        ("follow side=right angle=135 height=0", (13.54, -3.54, 2), 135),
        ("move direction=left distance=6 ; move direction=up ; home", (0, 0, 7), 0),
        ("dronie", (-10, 0, 15), 0),
        ("flyover", (20, 0, 7), 0),
    ],
)
def test_where_it_ends(line, position, yaw_deg):
    flight = Flight((0, 0, 5), {"van": going((10, 0, 2))})
    flight.loop.order(line)
    assert flight.fly(14).position == pytest.approx(position, abs=0.1)
    assert np.cos(flight.world.own.yaw[0] - np.radians(yaw_deg)) > 0.99
    assert np.linalg.norm(flight.path - (10, 0, 2), axis=1).min() > 4.5


def test_a_spiral_grows_steadily_through_its_lap():
    flight = Flight((0, 0, 5), {"van": going((10, 0, 2))})
    flight.loop.order("spiral speed=5 distance=10")
    x, y, z = (flight.fly(17).path - (10, 0, 0)).T
    laps = np.unwrap(np.arctan2(-y, -x)) / (2 * np.pi)
    assert np.hypot(x, y) == pytest.approx(10 + 10 * laps, abs=0.6)
    assert z == pytest.approx(5 + 10 * laps, abs=0.3)
    assert flight.fly(8).loop.progress.done and flight.offset("van") == pytest.approx(
        (20, 13), abs=0.3
    )


def test_a_dronie_rises_as_it_backs_away():
    flight = Flight((0, 0, 5), {"van": going((10, 0, 2))})
    flight.loop.order("dronie")
    x, _, z = flight.fly(12).path.T
    assert z - 5 == pytest.approx(-x, abs=0.3)


@pytest.mark.parametrize(
    "line",
    [
        "move direction=forward distance=12 ; turn angle=90",
        "spiral speed=4",
        "pass beyond=9",
        "follow side=left",
    ],
)
def test_resume_goes_on_from_where_the_stop_came(line):
    whole, stopped = (Flight((0, 0, 5), {"van": going((6, 3, 2))}) for _ in range(2))
    for flight in (whole, stopped):
        order = flight.loop.order(line)
        flight.fly(3.5)
    for _ in range(2):
        stopped.loop.order("stop")
        stopped.fly(1.5)
    assert stopped.loop.order("resume") == order
    assert stopped.fly(17).position == pytest.approx(whole.fly(17).position, abs=0.7)
    assert stopped.path[:, 2].min() > whole.path[:, 2].min() - 0.1


@pytest.mark.parametrize("rule", ["limit floor=12", "avoid target=van distance=12"])
def test_lifting_a_rule_does_not_take_a_stopped_drone_back(rule):
    flight = Flight((0, 0, 5), {"van": going((4, 0, 5))})
    flight.loop.order(rule)
    pushed_to = flight.fly(10).position
    flight.loop.order("lift which=all")
    assert np.linalg.norm(pushed_to - (0, 0, 5)) > 7
    assert flight.fly(4).position == pytest.approx(pushed_to, abs=0.5)


def test_a_floor_calls_off_a_landing(pilot):
    pilot.order("wait duration=3 ; land")
    assert pilot.order("limit floor=5").readback == "Stopping. Staying above 5 m."
    with pytest.raises(OrderRefused, match="lift it"):
        pilot.order("resume")


def test_what_is_unsaid_is_fitted_to_a_rule(pilot):
    assert pilot.order("avoid target=red_van distance=15").verb == "stop"  # it was closing
    pilot.order("follow target=red_van")
    lines = ("follow target=red_van", "change height=+2", "home after=5")
    assert {pilot.check(line).distance_m for line in lines} == {15}


def test_a_change_does_not_start_a_countdown_again():
    flight = Flight((0, 0, 5), {"van": going((5, 0, 5))})
    flight.loop.order("follow duration=4 ; turn")
    flight.fly(3).loop.order("change distance=6")
    assert flight.fly(1.5).loop.progress.current.verb == "turn"


def test_questions_are_answered_from_the_present_scene_while_it_is_disabled():
    flight = Flight((0, 0, 5))
    flight.loop.enabled = False
    with pytest.raises(OrderRefused, match=r"9\.0 m"):
        flight.fly(2, (0, 0, 2)).fly(3, (0, 0, 0)).loop.order("ask about=height")
