"""The camera node: pictures, or a user's own detections, in; tracks in the world out."""

import math
import re
import time
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import cv2
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from nav_msgs.msg import Odometry
from rclpy.qos import QoSProfile, ReliabilityPolicy
from rclpy.serialization import deserialize_message
from sensor_msgs.msg import CameraInfo, CompressedImage, Image, Range
from std_msgs.msg import Header

from narcp_ros.bridges.ros_messages import generated_messages, stamp_at, stamp_seconds
from narcp_ros.core.sight import Sightings
from narcp_ros.estimation.mapping.decoding import depth_pixels
from narcp_ros.nodes import qos, require_camera
from narcp_ros.nodes.camera_messages import TRACKS_TOPIC, image_message, tracks_message
from narcp_ros.nodes.camera_pose import CameraPose
from narcp_ros.nodes.control.inputs import PolledInputs
from narcp_ros.nodes.distros import steady_clock
from narcp_ros.nodes.large_topics import LargeTopics
from narcp_ros.nodes.runner import NarcpNode, run_node
from narcp_ros.perception.background import BackgroundDetector
from narcp_ros.perception.decoding import detections_in, lens_in, picture_in
from narcp_ros.perception.detr import load_detector
from narcp_ros.perception.eye import Eye
from narcp_ros.perception.lens import CameraShot, Lens
from narcp_ros.support.errors import NarcpError, first_line

POSES = QoSProfile(depth=400, reliability=ReliabilityPolicy.BEST_EFFORT)
WATCH_S = 0.2
PICTURE_GAP_S = 0.06  # pictures that come faster are passed over
SILENT_S, DETECTOR_SILENT_S = 1.0, 3.0
MAX_AGE_S = 2.5  # of a detection; older poses are not kept
SAME_MOMENT_S, KEPT_PICTURES = 0.07, 24
LOADING = "The detector is loading."


class CameraNode(NarcpNode):
    def __init__(self) -> None:
        super().__init__("camera")
        require_camera()
        messages: Any = generated_messages()
        self._messages, self._pose = messages, CameraPose(self)
        about = "A DETR's folder, or your own function as module:name. By default, the pinned DETR."
        name = self.params.text("detector", "", about)
        self._look_s = 1 / self.params.number("looks_hz", 6.0, "The most looks a second.", 1, 60)
        chosen = load_detector(name) if name else None
        self._detector = BackgroundDetector(lambda: chosen or load_detector())
        self._eye, self._run = Eye(), time.time_ns()
        self._lens: Lens | str = "Nothing has arrived; publish the camera's calibration there."
        self._depth: Any = None
        self._shots: deque[CameraShot] = deque(maxlen=KEPT_PICTURES)
        self._faults: dict[str, str] = {}  # by topic
        self._told = self._followed = ""
        self._pictured_s = self._looked_s = self._answered_s = self._clock_s = -math.inf
        self._has_own_detector = self._asked_for_latched = False

        self._polled = polled = PolledInputs(self)
        polled.add(Odometry, "uav/odom", POSES, lambda message, _: self._pose.poses.feed(message))
        polled.add(
            Range, "uav/range", qos.NEWEST, lambda message, _: self._pose.feed_range(message)
        )
        polled.add(CameraInfo, "camera/camera_info", qos.NEWEST, self._on_info)
        polled.add(messages.Progress, "narcp/progress", qos.NEWEST, self._on_progress)
        self._large = LargeTopics(self)
        self._subscribe(Image, "camera/image", self._on_picture)
        self._subscribe(CompressedImage, "camera/image/compressed", self._on_picture)
        self._subscribe(Image, "camera/depth", self._on_depth)
        if find_spec("vision_msgs"):
            kind = import_module("vision_msgs.msg").Detection2DArray
            self._subscribe(kind, "camera/detections", self._on_detections)
        self._tracks = self.create_publisher(messages.SeenTracks, TRACKS_TOPIC, qos.RELIABLE)
        self._annotated = self.create_publisher(Image, "camera/annotated", 1)
        self._diagnostics = self.create_publisher(DiagnosticArray, "/diagnostics", qos.RELIABLE)
        self.create_timer(WATCH_S, self._watch, clock=steady_clock())

    def close(self) -> None:
        self._detector.close()

    def _subscribe(self, kind: Any, topic: str, take: Callable[[Any], None]) -> None:
        self._large.add(kind, topic, partial(self._guarded, kind, topic, take), depth=1)

    def _guarded(self, kind: Any, topic: str, take: Callable[[Any], None], data: bytes) -> None:
        self._poll()
        try:
            take(deserialize_message(data, kind))
        except NarcpError as error:
            named = str(error).startswith(("camera/", "uav/"))
            self._faults[topic.removesuffix("/compressed")] = (
                str(error) if named else f"{topic}: {error}"
            )

    def _poll(self) -> None:
        now_s = self.now_s()
        if now_s < self._clock_s - SILENT_S:
            self._eye.forget()
            self._shots.clear()
            self._pose.poses.clear()
            self._pictured_s = self._looked_s = self._answered_s = -math.inf
        self._clock_s = now_s
        self._polled.poll(now_s, simulated=True)

    def _on_info(self, message: CameraInfo, _arrival_s: float) -> None:
        try:
            self._lens = lens_in(message)
        except NarcpError as error:
            self._lens = str(error)

    def _on_depth(self, message: Image) -> None:
        self._depth = message

    def _on_progress(self, message: Any, _arrival_s: float) -> None:
        """The policy node adds to a name that is taken, or of a later run."""
        self._followed = re.sub(r"^seen |-\d+$", "", message.target)

    def _shot(self, header: Header) -> CameraShot:
        if isinstance(lens := self._lens, str):
            raise NarcpError(f"camera/camera_info: {lens}")
        stamp_s, depth = stamp_seconds(header.stamp), self._depth
        if not -SILENT_S < (age_s := self._clock_s - stamp_s) < MAX_AGE_S:
            raise NarcpError(
                f"Its stamp is {abs(age_s):.3g} s {'old' if age_s > 0 else 'ahead'}, so it is "
                "frozen or on another clock; stamp each with the ROS time at which it was taken."
            )
        fits = depth and abs(stamp_seconds(depth.header.stamp) - stamp_s) < 2 * SAME_MOMENT_S
        viewpoint = self._pose.viewpoint(lens, stamp_s, header.frame_id)
        try:
            return CameraShot(stamp_s, viewpoint, depth=depth_pixels(depth) if fits else None)
        except NarcpError as error:
            raise NarcpError(f"camera/depth: {error}") from None

    def _on_picture(self, message: Any) -> None:
        eye, stamp_s = self._eye, stamp_seconds(message.header.stamp)
        if 0 <= stamp_s - self._pictured_s < PICTURE_GAP_S:
            return
        shot = replace(self._shot(message.header), picture=picture_in(message))
        self._pictured_s = stamp_s
        eye.follow(self._followed)
        may_ask = not self._has_own_detector and self._take_answer()
        eye.see(shot)
        self._shots.append(shot)
        self._faults.pop("camera/image", None)
        self._publish()
        if may_ask:
            self._ask(shot)
        if self._annotated.get_subscription_count() and shot.picture is not None:
            self._annotated.publish(image_message(message.header, eye.annotated(shot.picture)))

    def _take_answer(self) -> bool:
        """Whether the detector is ready for a look. Its failure stands until a look succeeds."""
        try:
            if not self._detector.start():
                self._faults["detector"] = LOADING
                return False
            if (found := self._detector.answer()) or self._faults.get("detector") == LOADING:
                self._faults.pop("detector", None)
            if found:
                self._eye.take(*found)
        except Exception as error:  # a user's own function fails in its own ways
            cause = error if isinstance(error, NarcpError) else f"{first_line(error)}; check it."
            self._faults["detector"] = f"The detector has failed: {cause}"
            return False
        return self._detector.is_idle

    def _ask(self, shot: CameraShot) -> None:
        if shot.stamp_s >= self._looked_s + self._look_s - PICTURE_GAP_S / 2:
            self._looked_s = shot.stamp_s
            self._detector.ask(shot, self._eye.next_look(shot))

    def _on_detections(self, message: Any) -> None:
        self._has_own_detector = True
        self._faults.pop("detector", None)
        shot = self._shot(message.header)
        self._answered_s = self._clock_s
        nearest = min(self._shots, key=lambda s: abs(s.stamp_s - shot.stamp_s), default=None)
        if nearest and abs(nearest.stamp_s - shot.stamp_s) < 0.005:
            shot = nearest
        else:
            self._eye.see(shot)
        self._eye.follow(self._followed)
        self._eye.take(shot, detections_in(message, shot.whole))
        self._faults.pop("camera/detections", None)
        self._publish()

    def _fault(self) -> str:
        if self._faults:
            return next(iter(self._faults.values()))
        if self._has_own_detector and self._clock_s - self._answered_s > DETECTOR_SILENT_S:
            return "camera/detections has gone silent; publish one for each look, even if empty."
        if not self._has_own_detector and self._clock_s - self._pictured_s > SILENT_S:
            what = "is frozen or silent" if self._shots else "has had no picture"
            return f"camera/image {what}; check the camera's driver and the topic's name."
        hangs = not self._detector.is_idle and self._clock_s - self._looked_s > DETECTOR_SILENT_S
        if hangs or self._eye.is_too_slow:
            return "The detector looks less than once a second; free the CPU, or use a quicker one."
        return ""

    def _publish(self) -> None:
        fault, lens = self._fault(), self._lens
        view = None if isinstance(lens, str) else lens.view(self._pose.pitch_rad)
        stamp_s = self._clock_s if fault else self._eye.stamp_s
        things = tuple(t._replace(lost=t.lost or bool(fault)) for t in self._eye.sightings())
        report = Sightings(stamp_s, self._pose.poses.frame, things, view, fault, self._run)
        self._tracks.publish(tracks_message(self._messages, report))

    def _watch(self) -> None:
        self._poll()
        if isinstance(self._lens, str) and self._faults and not self._asked_for_latched:
            # It may have been latched before we started. Asking always would upset most drivers.
            self._asked_for_latched = True
            self._polled.add(CameraInfo, "camera/camera_info", qos.LATCHED, self._on_info)
        if fault := self._fault():
            self._publish()
        kind = re.sub(r"[\d.e+]+", "", fault)  # an age that grows is no news
        if kind != self._told and fault:
            self.get_logger().warning(fault)
        elif kind != self._told:
            self.get_logger().info("The camera is sound.")
        self._told = kind
        count = sum(not thing.lost for thing in self._eye.sightings())
        status = DiagnosticStatus(
            level=DiagnosticStatus.ERROR if fault else DiagnosticStatus.OK,
            name=f"{self.get_fully_qualified_name()}: camera",
            message=fault or f"{count} in sight.",
            hardware_id=self.get_namespace(),
        )
        header = Header(stamp=stamp_at(self._clock_s))
        self._diagnostics.publish(DiagnosticArray(header=header, status=[status]))


def main(argv: Sequence[str] | None = None) -> int:
    cv2.setNumThreads(1)  # the other core is the control loop's
    return run_node(CameraNode, argv)
