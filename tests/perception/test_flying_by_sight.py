"""What the control loop makes of a camera's tracks, and the nodes together."""

import math
import time
from contextlib import closing
from functools import partial
from unittest.mock import Mock

import numpy as np
import pytest
from painted import GREEN, RED, picture
from ros_support import wait_for

from narcp_ros import NarcpError, State, load_pilot
from narcp_ros.control.in_charge import BridgeReport
from narcp_ros.control.loop import ControlLoop
from narcp_ros.core.faults import Mode, Reason
from narcp_ros.core.rotation import from_euler
from narcp_ros.core.scene import Scene, Track
from narcp_ros.core.sight import CameraView, Sighting, Sightings
from narcp_ros.core.state import States
from narcp_ros.core.uncertainty import Uncertainty
from narcp_ros.estimation.sightings import NOBODY_CHOSEN, SeenTargets
from narcp_ros.evaluation.by_sight import Sighted
from narcp_ros.orders.order import OrderRefused
from narcp_ros.perception.boxes import Box
from narcp_ros.perception.detr import load_detector
from narcp_ros.scenes.file import read_scene
from narcp_ros.tools.fly.run import Flight

VIEW = CameraView(-0.1, 0.8, 30.0)


def thing(number, colour, position, velocity=(0, 0, 0), lost=False):
    attributes = {"kind": "person", "colour": colour}
    return Sighting(f"person {number}", attributes, 0.0, position, velocity, 0.8, 0.3, lost)


RED_ONE, BLUE_ONE = thing(1, "red", (10, 2, 0.9), (0, 1, 0)), thing(2, "blue", (14, -3, 0.9))


class Rig:
    """A drone that stays where it is."""

    def __init__(self, z=4.0):
        self.loop, self.seen, self.time_s = ControlLoop(load_pilot("classical")), SeenTargets(), 0.0
        self.own = State((0, 0, z))

    def step(self, *things, seconds=0.1, **report):
        for _ in range(round(10 * seconds)):
            self.time_s += 0.1
            fresh = tuple(each._replace(seen_s=self.time_s) for each in things)
            self.seen.feed(Sightings(self.time_s, "map", fresh, VIEW, **report), self.time_s)
            scene = Scene.of(self.own, {"target": None}, self.time_s)
            period = self.loop.step(self.seen.onto(scene, self.loop.progress.target))
        return period

    def order(self, line):
        return self.loop.order(line, ["target"])


@pytest.fixture
def rig():
    rig = Rig()
    assert rig.step(RED_ONE, BLUE_ONE).mode is Mode.HOVER  # nobody is followed without an order
    return rig


def test_a_description_or_a_name_chooses_and_the_read_back_says_whom(rig):
    order = rig.order("follow target=the_person_in_the_blue_shirt distance=8")
    assert order.readback.startswith("Following person 2 at 8 m")
    assert rig.order("face target=person which=left").target == "person 1"
    assert rig.order("face which=nearest").target == "person 1"
    assert rig.order("face target=Person_2").target == "person 2"
    for line, said in (
        ("face target=person", "could be any of"),
        ("face target=tall_person", "cannot judge 'tall'"),
        ("face target=person_3", "No target is called"),
        ("ask about=targets", "In sight: person 1 in red at 11 m, person 2 in blue at 15 m."),
    ):
        with pytest.raises(OrderRefused, match=said):
            rig.order(line)


def test_an_order_is_fitted_to_the_picture_or_refused():
    rig = Rig(z=10.0)
    rig.step(BLUE_ONE)
    # Its feet are 10 m below, and tan(0.8 - 0.07) = 0.895, so it takes 11.2 m.
    assert rig.order("follow target=person_2").distance_m == 11.5
    for rest in ("distance=5", "distance=0 height=8", "distance=8 height=-0.5", "distance=40"):
        with pytest.raises(OrderRefused, match="the camera would not see person 2"):
            rig.order(f"follow target=person_2 {rest}")


def test_before_the_bridge_is_engaged_faults_are_named_and_orders_are_fitted():
    rig = Rig(z=10.0)
    rig.loop.bridge = BridgeReport.of({"phase": "disabled"})
    assert rig.step(BLUE_ONE, seconds=2).fault is NOBODY_CHOSEN
    with pytest.raises(OrderRefused, match="the camera would not see person 2"):
        rig.order("follow target=person_2 distance=5")
    order = rig.order("follow target=person_2")
    assert (order.distance_m, order.height_m) == (11.5, None)
    rig.step(BLUE_ONE)
    assert rig.step(BLUE_ONE, fault="It is dark.").fault.detail == "It is dark."


def test_a_lost_target_is_looked_for_from_higher_up_and_then_given_up(rig):
    rig.order("follow target=person_1 distance=10")
    rig.step(RED_ONE, BLUE_ONE)
    period = rig.step(RED_ONE._replace(lost=True), BLUE_ONE, seconds=4)
    assert period.progress.note == "Lost person 1: looking for up to 10 s."
    east, north, up = period.command.velocity
    assert north > 0.3 and up > 0.3 and east < 0.1 and period.command.yaw_rate > 0
    period = rig.step(BLUE_ONE, seconds=6.5)
    assert period.mode is Mode.HOVER and period.progress.target == "person 1"
    assert period.progress.note == "Lost person 1: hovering until it is back."
    assert rig.step(RED_ONE, BLUE_ONE).mode is Mode.POLICY


def test_a_faulty_or_restarted_camera_is_never_flown_on(rig):
    rig.order("follow target=person_1 distance=8")
    assert rig.step(RED_ONE).mode is Mode.POLICY
    fault = rig.step(RED_ONE, fault="The picture is dark.").fault
    assert (fault.reason, fault.detail) == (Reason.CAMERA_FAULT, "The picture is dark.")
    assert rig.step(BLUE_ONE._replace(name="person 1"), run=7).progress.lost == "person 1"


@pytest.mark.parametrize("line", ["ask about=targets", "follow target=person_in_red"])
def test_an_answer_or_a_refusal_names_the_camera_s_fault(rig, line):
    assert rig.step(RED_ONE, fault="The picture is dark.").fault.reason is Reason.CAMERA_FAULT
    with pytest.raises(OrderRefused, match="The picture is dark"):
        rig.order(line)


def test_one_who_is_only_seen_is_kept_clear_of():
    period = Rig(z=2.0).step(thing(1, "red", (2.5, 0, 0.9), (-1.5, 0, 0)), seconds=0.3)
    assert period.reason is not Reason.NONE and math.hypot(*period.command.velocity) > 0.1


def test_one_who_has_left_the_picture_is_still_avoided_but_does_not_hold_the_drone_up(rig):
    rig.order("follow target=person_2 distance=8")
    rig.own, behind = State((0, 0, 4), (1.5, 0, 0)), thing(3, "red", (-4, 7, 0.9), lost=True)
    for step in range(5):
        time_s = 8 + step / 10
        things = (BLUE_ONE._replace(seen_s=time_s), behind)
        rig.seen.feed(Sightings(time_s, "map", things, VIEW), time_s)
        scene = rig.seen.onto(Scene.of(rig.own, None, time_s), "person 2")
        period = rig.loop.step(scene)
    assert scene.tracks["person 3"].uncertainty.radius_m == pytest.approx(0.8 + 7.9 * 0.1)
    assert "person 3" not in scene.targets and period.command.velocity[0] > 1


def test_a_phone_and_a_seen_person_become_one_and_part_again():
    seen = SeenTargets()

    def scene_at(time_s, phone_at, *things):
        seen.feed(
            Sightings(time_s, "map", tuple(t._replace(seen_s=time_s) for t in things), VIEW), time_s
        )
        phone = Track(States.of(State(phone_at)), Uncertainty(0.5, 3.0))
        return seen.onto(Scene(States.of(State((0, 0, 4))), {"Ana": phone}, time_s), "Ana")

    assert scene_at(0, (12, -2, 1), BLUE_ONE).targets == ("Ana", "person 2")
    scene = scene_at(3, (12, -2, 1), BLUE_ONE)
    assert list(scene.tracks) == ["Ana"] and scene.state_of("Ana").position == (14, -3, 0.9)
    assert scene_at(4, (6, 2, 1), BLUE_ONE).state_of("Ana").position == (6, 2, 1)
    other = thing(3, "red", (12, 0, 0.9))
    for time_s in (5, 9):
        assert len(scene_at(time_s, (12, -2, 1), BLUE_ONE, other).tracks) == 3


def test_the_real_detector_places_the_rendered_people_of_the_park():
    plan, loop = read_scene("park"), ControlLoop(load_pilot("classical"))
    with closing(Sighted(plan, loop, load_detector())) as sighted:
        world = plan.world()
        while world.time_s < 3.9:
            world.step(loop.step(sighted(world)).commands)
    seen = {each.attributes.get("colour"): each for each in sighted.eye.sightings()}
    for colour, name in (("red", "Ana"), ("blue", "Ben")):
        truth = world.states[name].position[0]
        assert math.dist(seen[colour].position, truth) < min(seen[colour].uncertainty_m, 1.5)


@pytest.mark.messages
def test_pictures_reach_the_policy_node_and_a_faulty_camera_stops_it(ros, monkeypatch, request):
    from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
    from geometry_msgs.msg import TwistStamped
    from narcp_ros.msg import SeenTracks, Status
    from narcp_ros.srv import GiveOrder
    from nav_msgs.msg import Odometry
    from sensor_msgs.msg import CameraInfo, Image
    from std_msgs.msg import Header

    from narcp_ros.bridges.ros_messages import odometry_from_state, stamp_at
    from narcp_ros.nodes import qos
    from narcp_ros.nodes.camera_messages import image_message

    # Level, from 3 m with a focal length of 200: 10 m off, feet are 60 pixels under the middle.
    images = [picture((Box(100, 133, 12, 34), RED), (Box(220, 133, 12, 34), GREEN))]
    info = CameraInfo(width=320, height=180, k=[200.0, 0, 159.5, 0, 200, 89.5, 0, 0, 1])
    odometry = ros.publisher(Odometry, "uav/odom", qos.SENSOR)
    pictures = ros.publisher(Image, "camera/image", qos.SENSOR)

    def publish():
        stamp = stamp_at(time.time())
        odometry.publish(odometry_from_state(State((0, 0, 3)), stamp))
        if images:
            pictures.publish(image_message(Header(stamp=stamp), images[-1]))

    ros.repeat(publish, 10)
    tracks, status = ros.listen(SeenTracks, "narcp/tracks"), ros.listen(Status, "narcp/status")
    commands, annotated = (
        ros.listen(TwistStamped, "uav/cmd_vel"),
        ros.listen(Image, "camera/annotated", qos.RELIABLE),
    )
    monkeypatch.chdir(request.path.parent)
    ros.start("camera", detector="painted:detect")
    ros.start("policy", policy="classical", state_timeout=2, decision_timeout=2)
    tracks.next(lambda message: "camera/camera_info" in message.fault)
    ros.publisher(CameraInfo, "camera/camera_info", qos.LATCHED).publish(info)

    both = tracks.next(lambda message: len(message.tracks) == 2 and not message.fault).tracks
    red = next(track for track in both if track.colour == "red")
    assert math.dist((red.position.x, red.position.y), (10, 3)) < min(red.uncertainty_m, 1)
    asks = partial(ros.call, GiveOrder, "narcp/give_order")
    status.next()
    # Waiting for an order is no error, as that would keep a bridge from being engaged.
    rows = ros.listen(DiagnosticArray, "/diagnostics")
    waiting = rows.next(lambda array: "say whom to follow" in array.status[0].message)
    assert DiagnosticStatus.ERROR not in [row.level for row in waiting.status]
    wait_for(lambda: time.sleep(0.3) or "in red" in asks(words="ask about=targets").readback)
    assert asks(words="follow target=person_in_red distance=9").readback.startswith(
        f"Following {red.name}"
    )
    commands.next(lambda twist: twist.twist.linear.x > 0.1 and twist.twist.angular.z > 0)
    assert annotated.next().width == 320

    def fault(words):
        return status.next(lambda m: m.reason == Status.REASON_CAMERA_FAULT and words in m.detail)

    for image, said in ((np.zeros_like(images[0]), "dark"), (images[0][:90], "320 x 90")):
        images.append(image)
        assert fault(said).mode == Status.MODE_HOVER
    images.append(images[0])
    status.next(lambda message: message.mode == Status.MODE_POLICY)
    images.clear()
    assert fault("frozen or silent").mode == Status.MODE_HOVER


@pytest.mark.messages
def test_the_camera_s_node_names_what_is_wrong_for_as_long_as_it_is(ros, monkeypatch, request):
    from narcp_ros.msg import SeenTracks
    from nav_msgs.msg import Odometry
    from sensor_msgs.msg import CameraInfo, Image
    from std_msgs.msg import Header

    from narcp_ros.bridges.ros_messages import odometry_from_state, stamp_at
    from narcp_ros.nodes import qos
    from narcp_ros.nodes.camera_messages import image_message

    info = CameraInfo(width=320, height=180, k=[200.0, 0, 159.5, 0, 200, 89.5, 0, 0, 1])
    infos = ros.publisher(CameraInfo, "camera/camera_info", qos.SENSOR)
    odometry = ros.publisher(Odometry, "uav/odom", qos.SENSOR)
    pictures, depths = (ros.publisher(Image, f"camera/{n}", qos.SENSOR) for n in ("image", "depth"))
    given = {"frame": "unmounted", "depth": True}

    def publish():
        header = Header(stamp=stamp_at(time.time()), frame_id=given["frame"])
        infos.publish(info)
        odometry.publish(odometry_from_state(State((0, 0, 3)), header.stamp))
        if given["depth"]:
            depths.publish(image_message(header, picture()))
        pictures.publish(image_message(header, picture()))

    ros.repeat(publish, 10)
    tracks = ros.listen(SeenTracks, "narcp/tracks")
    monkeypatch.chdir(request.path.parent)
    ros.start("camera", detector="painted:broken")
    tracks.next(lambda message: "'unmounted' has no mount; set camera_pitch" in message.fault)
    given["frame"] = ""
    tracks.next(lambda message: message.fault.startswith("camera/depth: The depth picture is"))
    given["depth"] = False
    tracks.next(lambda message: "out of order" in message.fault)
    assert all(tracks.next().fault for _ in range(10))


def test_a_range_in_the_world_s_frame_is_straight_down_however_the_drone_leans(ros):
    from sensor_msgs.msg import Range
    from std_msgs.msg import Header

    from narcp_ros.bridges.ros_messages import odometry_from_state, stamp_at
    from narcp_ros.nodes.camera_pose import CameraPose

    params = Mock(number=lambda _, usual, *more: usual, numbers=lambda _, usual, about: usual)
    params.text.return_value = "body"
    pose, stamp = CameraPose(Mock(params=params)), stamp_at(5.0)
    leaning = from_euler(0, 0.4, 0)
    pose.poses.feed(odometry_from_state(State((0, 0, 12)), stamp, "map", "base_link", leaning))
    pose.feed_range(Range(header=Header(stamp=stamp, frame_id="map"), max_range=40.0, range=10.0))
    assert pose.viewpoint(None, 5.0, "").ground_z == pytest.approx(2)


def test_without_our_messages_a_flight_by_sight_is_refused_at_once(narcp, monkeypatch, tmp_path):
    monkeypatch.setattr("narcp_ros.bridges.ros_messages.generated_messages", lambda: None)
    said = narcp("fly", "--sim", "mujoco", "--out", tmp_path / "out", fails=True)
    assert "which pip does not build" in said


def test_a_flight_that_waits_for_its_camera_ends_with_that_fault(monkeypatch, tmp_path):
    log = "[INFO] [1.0] [camera]: The camera is sound.\n[WARN] [2.0] [camera]: It is too slow.\n"
    monkeypatch.setattr("narcp_ros.tools.fly.run.CAMERA_S", 0.0)
    plan = Mock(nodes=lambda *_, **__: [], record=None)
    with Flight(plan, tmp_path / "out") as flight:
        camera = flight.children["camera"] = Mock(output=log)
        camera.process.poll.return_value = None
        with pytest.raises(NarcpError, match=r"cannot start\. It is too slow\.$"):
            flight.run()
