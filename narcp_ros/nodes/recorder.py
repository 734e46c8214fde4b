"""Records a flight as a rosbag2. It is a process of its own, so it never delays a command."""

import shutil
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import PoseStamped, TwistStamped
from nav_msgs.msg import Odometry
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import CameraInfo, NavSatFix, Range
from std_msgs.msg import Bool, Float64, String

from narcp_ros.bridges.ros_messages import generated_messages
from narcp_ros.estimation.mapping import intake
from narcp_ros.estimation.sources import Sources
from narcp_ros.nodes.camera_messages import TRACKS_TOPIC
from narcp_ros.nodes.distros import SubscriptionEventCallbacks, steady_clock
from narcp_ros.nodes.large_topics import LargeTopics
from narcp_ros.nodes.qos import LATCHED
from narcp_ros.nodes.runner import NarcpNode, run_node
from narcp_ros.nodes.sensor_topics import SENSOR_TYPES, VIEW_TYPES
from narcp_ros.nodes.state_topics import TARGET_TYPES
from narcp_ros.nodes.watched_states import named_targets
from narcp_ros.policy.decision_messages import TOPICS as DECISION_TOPICS
from narcp_ros.recordings.writer import BagWriter
from narcp_ros.support.errors import NarcpError

FLUSH_S = 0.5
# A reliable reader that falls behind can hold its publisher up; a best-effort one cannot.
LISTENING = QoSProfile(depth=1000, reliability=ReliabilityPolicy.BEST_EFFORT)
CLOUDS_QUEUED = 20
SPARE_GB = 2  # of the disk, that clouds leave for the rest of the flight
SETTINGS = {"narcp/standoff": Float64, "narcp/colour": String, "narcp/origin": NavSatFix}
CLOUDS = {intake.TOPICS[name]: kind for name, kind in SENSOR_TYPES.items() if name != "range"}
TOPICS = {
    "uav/odom": Odometry,
    "uav/fix": NavSatFix,
    "target/odom": Odometry,
    "target/pose": PoseStamped,
    "target/fix": NavSatFix,
    "uav/cmd_vel": TwistStamped,
    "bridge/cmd_vel": TwistStamped,
    "uav/cmd_heading": Float64,
    "narcp/heard": String,
    "narcp/readback": String,
    "narcp/progress_json": String,
    "/diagnostics": DiagnosticArray,
    "uav/range": Range,
    intake.INFO_TOPIC: CameraInfo,
    **VIEW_TYPES,
    **SETTINGS,
}


class Recorder(NarcpNode):
    def __init__(self) -> None:
        super().__init__("recorder")
        directory = self.params.text("directory", "", "A new or empty folder for the bag.")
        if not directory:
            raise NarcpError("The recorder needs a folder; add `--ros-args -p directory:=DIR`.")
        self._folder = Path(directory).expanduser()
        self._bag = BagWriter(self._folder, "choose another directory")
        topics: dict[str, Any] = dict(TOPICS)
        names = self.params.texts("targets", "The policy node's targets, on targets/NAME/.")
        for prefix in Sources(targets=tuple(names)).prefixes().values():
            topics |= {f"{prefix}/{source}": kind for source, kind in TARGET_TYPES.items()}
        if messages := generated_messages():
            ours = {kind: f"narcp/{kind.lower()}" for kind in ("Latency", "Status", "Progress")}
            ours |= DECISION_TOPICS | {"SeenTracks": TRACKS_TOPIC}
            topics |= {
                ours[kind]: getattr(messages, kind) for kind in ours if hasattr(messages, kind)
            }
        else:
            self.get_logger().warning(
                "narcp_ros.msg is not built, so decisions, latency and status are not recorded."
            )
        self._heard: set[str] = set()
        self._targets: set[str] = set()
        # Discovery can take seconds. A simulator waits for this, so that no step is missed.
        self._ready = self.create_publisher(Bool, "narcp/recording", LATCHED)
        self._awaited = {
            self.resolve_topic_name(topic, only_expand=True)
            for topic in ("uav/odom", "uav/cmd_vel")
        }
        for topic, kind in topics.items():
            self._record(topic, kind)
        about = "Record the clouds, depth pictures and scans too."
        clouds = CLOUDS if self.params.flag("clouds", True, about) else {}
        self._clouds = LargeTopics(self)
        for topic, kind in clouds.items():
            write = partial(self._write, *self._names(topic, kind))
            self._clouds.add(kind, topic, write, CLOUDS_QUEUED)
        self.create_timer(FLUSH_S, self._flush, clock=steady_clock())
        self._flush()

    def _names(self, topic: str, kind: Any) -> tuple[str, str]:
        """The topic's before any remapping, so that every recording reads alike, and the type's."""
        type_name = f"{kind.__module__.partition('.')[0]}/msg/{kind.__name__}"
        return self.resolve_topic_name(topic, only_expand=True), type_name

    def _record(self, topic: str, kind: Any) -> None:
        name, type_name = self._names(topic, kind)
        write = partial(self._write, name, type_name)
        self.create_subscription(kind, topic, write, LISTENING, raw=True)
        if topic in SETTINGS:
            # This one cannot hear a publisher that does not latch. The other can, so rclpy's
            # warning that no messages will be received would be false.
            quiet = SubscriptionEventCallbacks(use_default_callbacks=False)
            first = partial(self._write_first, name, type_name)
            self.create_subscription(kind, topic, first, LATCHED, raw=True, event_callbacks=quiet)

    def _write(self, topic: str, type_name: str, data: bytes) -> None:
        if topic not in self._heard:
            self._heard.add(topic)
            if topic in self._awaited and self._awaited <= self._heard:
                self._ready.publish(Bool(data=True))
        try:
            self._bag.write(topic, type_name, self.get_clock().now().nanoseconds, data)
        except OSError as error:
            raise self._cannot_write(error) from error

    def _write_first(self, topic: str, type_name: str, data: bytes) -> None:
        """A setting that was published before the recorder started."""
        if topic not in self._heard:
            self._write(topic, type_name, data)

    def _flush(self) -> None:
        for name in set(named_targets(self)) - self._targets:
            self._targets.add(name)
            for source, kind in TARGET_TYPES.items():
                self._record(f"targets/{name}/{source}", kind)
        try:
            self._bag.flush()
            self._spare_the_disk()
        except OSError as error:
            raise self._cannot_write(error) from error

    def _spare_the_disk(self) -> None:
        heard = any(topic.endswith(tuple(CLOUDS)) for topic in self._heard)
        if self._clouds.topics and heard and shutil.disk_usage(self._folder).free < SPARE_GB * 1e9:
            self._clouds.close()
            self.get_logger().warning(
                f"Under {SPARE_GB} GB of the disk are free, so clouds are no longer recorded."
            )

    def _cannot_write(self, error: OSError) -> NarcpError:
        return NarcpError(
            f"Cannot write to {self._folder} ({error.strerror}), so the recording ends here; "
            "what it holds can be read. Check the disk's free space."
        )

    def close(self) -> None:
        try:
            self._bag.close()
        except OSError as error:
            raise self._cannot_write(error) from error


def main(argv: Sequence[str] | None = None) -> int:
    return run_node(Recorder, argv)
