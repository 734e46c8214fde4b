"""From boxes to tracks in the world."""

import math
from types import SimpleNamespace as Fields

import cv2
import numpy as np
import pytest
from painted import GREEN, RED, picture, walker

from narcp_ros.core.rotation import from_euler
from narcp_ros.perception.appearance import Appearance
from narcp_ros.perception.boxes import Box
from narcp_ros.perception.decoding import detections_in, picture_in
from narcp_ros.perception.detection import Detection
from narcp_ros.perception.eye import Eye
from narcp_ros.perception.lens import CameraShot, Lens, Viewpoint
from narcp_ros.perception.ranging import completed, locate, sized
from narcp_ros.support.errors import NarcpError

MATRIX = np.array([[400, 0, 319.5], [0, 400, 179.5], [0, 0, 1]])
PLAIN, BARREL = np.zeros(5), np.array([-0.25, 0.07, 0.001, 0, 0])


def shot_at(stamp_s=0.0, position=(0, 0, 5), angles=(0, 0.4, 0), distortion=PLAIN, **more):
    lens = Lens((640, 360), MATRIX.ravel(), distortion, "plumb_bob")
    return CameraShot(stamp_s, Viewpoint.of(lens, position, from_euler(*angles)), **more)


def person(shot, foot, height_m=1.72, distortion=PLAIN):
    """Drawn by OpenCV, as a post with shoulders."""
    across = [(x, y, 0.8 * height_m) for x in (-0.2, 0.2) for y in (-0.2, 0.2)]
    feet = [(x, 0, 0) for x in (-0.15, 0.15)]
    points = np.add([*feet, (0, 0, height_m), *across], foot)
    seen = (points - shot.viewpoint.position) @ shot.viewpoint.axes
    pixels = cv2.projectPoints(seen, np.zeros(3), np.zeros(3), MATRIX, distortion)[0][:, 0] + 0.5
    box = Box.from_corner(*pixels.min(axis=0), *np.ptp(pixels, axis=0))
    return Detection(box.within(shot.whole), "person", 0.9)


def test_a_box_by_hand():
    # Level, 4 m up and 10 m off. The toes are 400 * 4 / 9.79 pixels under the middle, and the back
    # of the head 400 * 2.28 / 10.1.
    box = Box.from_corner(310, 180 + 90.3, 20, 163.4 - 90.3)
    found = locate(Detection(box, "person", 1), shot_at(position=(0, 0, 4), angles=(0, 0, 0)))
    assert found.foot == pytest.approx([10, 0, 0], abs=0.05)


@pytest.mark.parametrize("distortion", [PLAIN, BARREL])
def test_any_tilt_and_lens_give_the_place_within_its_uncertainty(distortion):
    random, placed = np.random.default_rng(0), 0
    for _ in range(60):
        yaw, range_m, z = random.uniform([-3, 5, 2], [3, 20, 9])
        angles = (
            random.uniform(-0.3, 0.3),
            math.atan2(z, range_m) + random.uniform(-0.2, 0.1),
            yaw,
        )
        bearing = yaw + random.uniform(-0.5, 0.5)
        foot = np.array([math.cos(bearing), math.sin(bearing), 0]) * range_m
        shot = shot_at(0, (0, 0, z), angles, distortion)
        if (seen := person(shot, foot, random.normal(1.72, 0.08), distortion)).box.area:
            found, placed = locate(seen, shot), placed + 1
            assert math.dist(found.foot, foot) < min(
                0.12 * math.hypot(range_m, z), 2.2 * found.bias_m
            )
    assert placed > 50


@pytest.mark.parametrize(
    ("foot", "height_m"), [((9, 1, 0), 1.1), ((9, 1, 2), 1.72), ((12, 1, -3), 1.72)]
)
def test_a_child_or_a_hill_widens_the_uncertainty_to_hold_the_truth(foot, height_m):
    found = locate(person(shot_at(), foot, height_m), shot_at())
    assert math.dist(found.foot, foot) < 2.2 * found.bias_m


def test_depth_settles_a_child_on_a_hill():
    ahead_m = (np.array([9, 0, 1.55]) - [0, 0, 5]) @ shot_at().viewpoint.axes[:, 2] - 0.1
    shot = shot_at(depth=np.full((90, 160), 1000 * ahead_m, np.uint16))
    assert math.dist(locate(person(shot, (9, 0, 1), 1.1), shot).foot, (9, 0, 1)) < 0.9


def test_feet_below_the_picture_do_not_put_a_near_person_far_away():
    seen = person(shot_at(), (3.9, 0, 0))
    assert seen.box.edges[3] == pytest.approx(360)
    assert math.dist(locate(seen, shot_at()).foot, (3.9, 0, 0)) < 0.7


def top_of(found, share):
    left, top, _, _ = found.box.edges
    return found._replace(box=Box.from_corner(left, top, found.box.width, share * found.box.height))


def test_one_who_shows_above_a_wall_is_placed_by_the_head():
    shot, foot = shot_at(), (12, 2, 0)
    part = top_of(person(shot, foot), 0.45)
    assert math.dist(locate(part, shot).foot, foot) > 3
    whole = completed(part, shot)
    assert whole.shown == pytest.approx(0.45, abs=0.05)
    assert math.dist(locate(whole, shot).foot, foot) < 0.5
    for other in (person(shot, foot, 1.3), person(shot, (12, 1, -3))):  # a child, and a hollow
        assert completed(other, shot) == other


def test_hidden_legs_are_neither_named_nor_compared_until_they_show():
    box = walker(100)
    image = picture((box, RED))
    whole, image[90:] = Appearance.of(image, box), GREEN
    part = Appearance.of(image, box, is_whole=False)
    assert part.colours(True) == {"colour": "red"} and whole.likeness(part) > 0.9
    assert part.towards(whole, 0.1).colours(True) == whole.towards(part, 0.9).colours(True)
    assert part.towards(whole, 0.1).colours(True)["lower_colour"] == "blue"


@pytest.mark.parametrize(("height_px", "kind"), [(52, "car"), (85, "truck")])
def test_a_low_truck_is_a_car(height_px, kind):
    # Level and 4 m up, so its wheels are 400 * 4 / 100 = 16 m off, where a metre is 25 pixels.
    box = Box.from_corner(260, 280 - height_px, 120, height_px)
    shot = shot_at(position=(0, 0, 4), angles=(0, 0, 0))
    assert sized(Detection(box, "truck", 0.9), shot).kind == kind


def names_after(seconds, feet_at):
    """Of those in sight, by how far north they are. All are dressed alike."""
    eye, ground = Eye(), np.random.default_rng(0).integers(110, 150, (360, 640, 3), np.uint8)
    for step in range(5 * seconds):
        found = [person(shot_at(), (*foot, 0)) for foot in feet_at(step / 5)]
        image = ground + np.uint8(step % 2)
        for left, top, right, bottom in (np.rint(each.box.edges).astype(int) for each in found):
            image[top:bottom, left:right] = RED
        eye.see(shot := shot_at(step / 5, picture=image))
        eye.take(shot, found)
    in_sight = (each for each in eye.sightings() if not each.lost)
    return [each.name for each in sorted(in_sight, key=lambda each: each.position[1])]


def test_a_double_who_could_not_have_got_there_is_not_taken_however_long_it_waits():
    def feet_at(time_s):
        return [(11, time_s - 4)] if time_s < 2 else [(20, 2)] * (time_s > 4)

    assert names_after(10, feet_at) == ["person 2"]


def test_a_double_at_an_odd_place_waits_for_the_one_who_keeps_its_way():
    def feet_at(time_s):
        return [(11, time_s - 4)] * (not 2 < time_s < 6) + [(13, -5)] * (time_s > 5)

    assert names_after(9, feet_at) == ["person 2", "person 1"]


def test_one_who_has_turned_back_out_of_sight_is_taken_again():
    def feet_at(time_s):
        return [(11, 1 - abs(time_s - 3))] * (not 2 < time_s < 5)

    assert names_after(9, feet_at) == ["person 1"]


def test_heads_and_weak_boxes_are_no_targets():
    eye = Eye()
    for step in range(6):
        eye.see(shot := shot_at(step / 5))
        weak = person(shot, (10, -3, 0))._replace(score=0.5 if step else 0.8)
        eye.take(shot, [weak, top_of(person(shot, (10, 3, 0)), 0.25)], shot.whole)
    assert not eye.sightings()


def test_late_detections_from_a_swaying_drone_give_a_walker_s_velocity():
    eye, shots = Eye(), []
    for step in range(50):
        time_s = step / 10
        angles = (
            0.15 * math.sin(3 * time_s),
            0.4 + 0.1 * math.cos(2 * time_s),
            0.3 * math.sin(time_s),
        )
        shots.append(shot_at(time_s, (time_s, math.sin(time_s), 5), angles))
        eye.see(shots[-1])
        if step % 2 == 0 and step >= 4:
            then = shots[-5]
            eye.take(then, [person(then, (10 + 1.2 * then.stamp_s, -0.5 * then.stamp_s, 0))])
    (seen,) = eye.sightings()
    assert (seen.name, seen.seen_s, seen.lost) == ("person 1", 4.4, False)
    assert seen.velocity == pytest.approx((1.2, -0.5, 0), abs=0.15)
    assert math.dist(seen.position, (15.28, -2.2, 0.86)) < min(seen.uncertainty_m, 0.5)


def test_boxes_that_do_not_come_again_are_no_targets():
    eye, random = Eye(), np.random.default_rng(1)
    for step in range(60):
        eye.see(shot := shot_at(step / 10))
        foot = (*random.uniform([7, -5], [18, 5]), 0)
        eye.take(shot, [person(shot, foot)] * (step % 3 == 0))
        assert not eye.sightings()


@pytest.mark.parametrize("gap_s", [0.7, 1.2, 2.5])
def test_a_detector_makes_tracks_or_is_called_too_slow(gap_s):
    eye = Eye()
    for step in range(6):
        eye.see(shot := shot_at(step * gap_s))
        eye.see(shot_at((step + 0.99) * gap_s))  # while the detector works
        eye.take(shot, [person(shot, (10, 0, 0))])
    assert eye.is_too_slow == (gap_s > 1) == (not eye.sightings())


def test_pictures_that_cannot_be_trusted_are_faults():
    eye, sound = Eye(), picture((walker(100), RED), size=(640, 360))
    for image, said in (
        (sound // 16, "dark"),
        (sound * 0 + 255, "blank"),
        (sound[:180], "640 x 180"),
    ):
        with pytest.raises(NarcpError, match=said):
            eye.see(shot_at(picture=image))
    for time_s in (0, 1, 2):
        eye.see(shot_at(time_s, picture=sound))  # nothing moves, so the picture need not
    with pytest.raises(NarcpError, match="frozen"):
        eye.see(shot_at(2.1, angles=(0, 0.4, 0.05), picture=sound))


@pytest.mark.parametrize(
    ("matrix", "distortion", "said"),
    [
        ([0.0] * 9, (), "no calibration"),
        ([math.nan] * 9, (), "no calibration"),
        (MATRIX.ravel(), (0.1, 0.2), "2 numbers"),
        (MATRIX.ravel(), (math.nan,) * 5, "distortion"),
    ],
)
def test_an_unsound_calibration_is_refused(matrix, distortion, said):
    with pytest.raises(NarcpError, match=said):
        Lens((640, 360), matrix, distortion, "plumb_bob")


def test_a_fisheye_s_boxes_go_there_and_back():
    lens, box = (
        Lens((640, 360), MATRIX.ravel(), (0.05, 0, 0, 0), "equidistant"),
        Box(560, 80, 30, 70),
    )
    assert lens.real(lens.ideal(box)) == pytest.approx(box, abs=1)


def test_padded_rows_and_other_encodings_give_the_same_picture():
    image = picture((walker(100), RED))
    rows = np.pad(image[..., ::-1].reshape(180, -1), ((0, 0), (0, 8)))
    message = Fields(height=180, width=320, step=968, encoding="rgb8", data=rows.tobytes())
    assert (picture_in(message) == image).all()
    assert (picture_in(Fields(data=cv2.imencode(".png", image)[1].tobytes())) == image).all()
    with pytest.raises(NarcpError, match="bytes do not make"):
        picture_in(Fields(**vars(message) | {"height": 181}))


def test_a_user_s_detections_go_by_label_or_by_number():
    def entry(x, *hypotheses):
        box = Fields(center=Fields(position=Fields(x=x, y=90.0)), size_x=20.0, size_y=50.0)
        results = [Fields(hypothesis=Fields(class_id=c, score=s)) for c, s in hypotheses]
        return Fields(bbox=box, results=results)

    entries = [entry(50, ("dog", 0.1), ("Person", 0.9)), entry(150, ("2", 0.8)), entry(250)]
    found = detections_in(Fields(detections=entries), Box.whole((320, 180)))
    assert [(each.kind, each.box.x) for each in found] == [("person", 50), ("car", 150)]
