"""The policy node's range sensors. A thread of their own maps them, beside the period."""

import threading
import time
from collections import deque
from functools import partial

from nav_msgs.msg import Odometry
from rclpy.qos import QoSProfile, ReliabilityPolicy
from rclpy.serialization import deserialize_message
from sensor_msgs.msg import CameraInfo

from narcp_ros.control.sensor_timing import SensorTiming
from narcp_ros.core.faults import Fault, Reason
from narcp_ros.core.obstacles import Coverage
from narcp_ros.core.scene import Scene
from narcp_ros.estimation.mapping.intake import INFO_TOPIC, TOPICS, SensorIntake, SensorSettings
from narcp_ros.estimation.mapping.mapper import SILENT_S
from narcp_ros.estimation.mapping.mounts import parse_mounts
from narcp_ros.estimation.mapping.voxels import kernel
from narcp_ros.estimation.odometry import stamp_seconds
from narcp_ros.nodes import qos
from narcp_ros.nodes.control.inputs import PolledInputs
from narcp_ros.nodes.large_topics import LargeTopics
from narcp_ros.nodes.parameters import Parameters
from narcp_ros.nodes.runner import NarcpNode
from narcp_ros.nodes.sensor_topics import SENSOR_TYPES
from narcp_ros.nodes.transforms import Tf2Mounts
from narcp_ros.support.errors import NarcpError, first_line

NEWEST = QoSProfile(depth=2, reliability=ReliabilityPolicy.BEST_EFFORT)
POSES = QoSProfile(depth=400, reliability=ReliabilityPolicy.BEST_EFFORT)
MAX_MESSAGE_MB = 64
AGES_KEPT = 600
NAMES = ("sensors", "range", "view", "depth_range", "timeout", "mounts", "clearance")


def sensor_settings(params: Parameters, twist_frame: str) -> SensorSettings:
    usual, number = Coverage(), params.number
    about = f"The sensors without which it must not fly, of: {', '.join(TOPICS)}."
    sensors = [name.lower() for name in params.texts("obstacle_sensors", about)]
    range_m = number("obstacle_range", usual.range_m, "How far a cloud reaches (m).", 0.5, 1000)
    about = "What a cloud covers: level and vertical degrees about its sensor's axis."
    view_deg = params.numbers("obstacle_view", (usual.level_deg, usual.vertical_deg), about)
    about = "How far a depth picture reaches (m); 0 for obstacle_range."
    depth_range_m = number("obstacle_depth_range", 0.0, about, 0, 1000)
    timeout_s = number("obstacle_timeout", SILENT_S, "A longer silence is a fault (s).", 0.05, 10)
    about = "For each frame that tf2 does not know: 'FRAME X Y Z ROLL PITCH YAW', in m and rad."
    mounts = parse_mounts(params.texts("obstacle_mounts", about))
    params.refuse_misspelt([f"obstacle_{name}" for name in NAMES])
    try:
        coverage = Coverage(range_m, *view_deg)
    except NarcpError as error:
        raise NarcpError(f"obstacle_view is {view_deg}. {error}") from None
    needed = tuple(name for name in sensors if name != "none")
    return SensorSettings(needed, coverage, depth_range_m, timeout_s, mounts, twist_frame)


class ObstacleInputs:
    """The executor only keeps each sensor's newest bytes, so that a slow map skips messages.

    Attributes:
        scene: The last that `onto` gave.
        ages_ms: Of each cloud, picture or scan, from its stamp to the first command that used it.
    """

    def __init__(self, node: NarcpNode, settings: SensorSettings, period_s: float) -> None:
        self._node = node
        self.intake = SensorIntake(settings, Tf2Mounts(node))
        if set(settings.sensors) - {"range"}:
            kernel()  # compiled now, or refused in one line
        self.timing = SensorTiming(period_s)
        self.scene: Scene | None = None
        self.ages_ms: deque[float] = deque(maxlen=AGES_KEPT)
        self.skipped = 0
        self._waiting: dict[str, bytes] = {}
        self._mapped_stamp_s = self._used_stamp_s = self._sent_stamp_s = 0.0
        self._forgetting = self._closing = False
        self._news = threading.Event()
        self._polled = PolledInputs(node)
        self._polled.add(Odometry, "uav/odom", POSES, lambda m, _: self.intake.poses.feed(m))
        self._polled.add(CameraInfo, INFO_TOPIC, NEWEST, self._on_info)
        self._asked_for_info = False
        topics = LargeTopics(node)
        for sensor, topic in TOPICS.items():
            topics.add(SENSOR_TYPES[sensor], topic, partial(self._keep, sensor))
        self._thread = threading.Thread(target=self._map, name="mapping", daemon=True)
        self._thread.start()

    def onto(self, scene: Scene | Fault) -> Scene | Fault:
        if isinstance(scene, Fault):
            if scene.reason is Reason.STATE_LEAP:
                self.forget()
            return scene
        self._used_stamp_s = self._mapped_stamp_s
        self.scene = self.intake.mapper.onto(scene)
        return self.scene

    def note_command(self, now_s: float) -> None:
        if self._used_stamp_s != self._sent_stamp_s:
            self._sent_stamp_s = self._used_stamp_s
            self.ages_ms.append(1e3 * (now_s - self._used_stamp_s))

    def note_tracks(self, stamp_s: float, arrival_s: float) -> None:
        """With no map to wait for, the periods slide to meet a camera's tracks."""
        if not self._mapped_stamp_s:
            waited_s = self._node.now_s() - arrival_s
            self.timing.note_mapped("camera", stamp_s, time.monotonic() - waited_s)

    def forget(self) -> None:
        """The clock or the odometry has leapt, so the map is in the wrong place."""
        self._forgetting, self.scene = True, None
        self._news.set()

    def close(self) -> None:
        self._closing = True
        self._news.set()
        self._thread.join()

    def _on_info(self, message: CameraInfo, _arrival_s: float) -> None:
        self.intake.camera_info = message

    def _keep(self, sensor: str, data: bytes) -> None:
        self.skipped += sensor in self._waiting and sensor != "range"
        self._waiting[sensor] = data
        self._news.set()

    def _map(self) -> None:
        while self._news.wait() and not self._closing:
            self._news.clear()
            if self._forgetting:
                self._forgetting = False
                self.intake.mapper.forget()
                self.intake.poses.clear()
            for sensor in [*self._waiting]:
                try:
                    self._take(sensor, self._waiting.pop(sensor))
                except Exception as error:  # whatever a message holds, the drone must hover
                    cause = first_line(error)
                    self.intake.refuse(sensor, f"Its message is unreadable ({cause}); check it.")

    def _take(self, sensor: str, data: bytes) -> None:
        if len(data) > MAX_MESSAGE_MB * 1e6:
            detail = f"Its message has {len(data) / 1e6:.0f} MB; thin it to {MAX_MESSAGE_MB} MB."
            self.intake.refuse(sensor, detail)
            return
        message, now_s = deserialize_message(data, SENSOR_TYPES[sensor]), self._node.now_s()
        self._polled.poll(now_s, simulated=True)
        if sensor == "depth" and self.intake.camera_info is None and not self._asked_for_info:
            # It may have been latched before we started. Asking always would upset most drivers.
            self._asked_for_info = True
            self._polled.add(CameraInfo, INFO_TOPIC, qos.LATCHED, self._on_info)
        if self.intake.take(sensor, message, now_s, self.scene) and sensor != "range":
            self._mapped_stamp_s = stamp_seconds(message.header.stamp)
            self.timing.note_mapped(sensor, self._mapped_stamp_s, time.monotonic())
