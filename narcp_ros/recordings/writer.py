"""Writing a standard rosbag2 in MCAP, without ROS."""

import os
from functools import cache
from importlib import resources
from pathlib import Path
from typing import Any

import yaml

from narcp_ros.recordings.formats.bag_files import FORMAT_VERSION, METADATA_NAME
from narcp_ros.support import VERSION
from narcp_ros.support.errors import NarcpError, require
from narcp_ros.support.files import check_unused, write_text

FILE_NAME = "flight_0.mcap"
ROSBAG2_VERSION = 8
SECTION = "MSG: "


@cache
def typestore() -> Any:
    """rosbags' classes and serialisers for the standard messages and ours."""
    typesys = require("rosbags.typesys", "logs")
    store = typesys.get_typestore(typesys.Stores.ROS2_JAZZY)
    text = resources.files(__package__).joinpath("messages.txt").read_text(encoding="utf-8")
    for section in text.split(SECTION)[1:]:
        name, _, definition = section.partition("\n")
        store.register(typesys.get_types_from_msg(definition, name))
    return store


class BagWriter:
    """A new bag. What was written before the last `flush` survives a kill or a power cut."""

    def __init__(self, folder: Path, fix: str = "choose another --out") -> None:
        mcap = require("mcap.writer", "logs")
        self._store = typestore()
        check_unused(folder, fix)
        folder.mkdir(parents=True, exist_ok=True)
        self._folder = folder
        try:
            self._file = (folder / FILE_NAME).open("xb")
        except FileExistsError as error:
            raise NarcpError(f"Another recorder is writing to {folder}; {fix}.") from error
        self._mcap = mcap.Writer(self._file)
        self._mcap.start(profile="ros2")
        about = {"format_version": str(FORMAT_VERSION), "written_by": f"narcp_ros {VERSION}"}
        self._mcap.add_metadata(METADATA_NAME, about)
        self._schemas: dict[str, int] = {}
        self._channels: dict[str, int] = {}
        self._topics: dict[str, dict[str, Any]] = {}
        self._span_ns: tuple[int, int] | None = None

    def write(self, topic: str, type_name: str, log_time_ns: int, data: bytes) -> None:
        """Add one message, serialised as CDR."""
        if topic not in self._channels:
            self._add_topic(topic, type_name)
        self._mcap.add_message(self._channels[topic], log_time_ns, data, log_time_ns)
        self._topics[topic]["message_count"] += 1
        first_ns, last_ns = self._span_ns or (log_time_ns, log_time_ns)
        self._span_ns = min(first_ns, log_time_ns), max(last_ns, log_time_ns)

    def write_message(self, topic: str, log_time_ns: int, message: Any) -> None:
        """Add one instance of a class from `typestore()`."""
        data = bytes(self._store.serialize_cdr(message, message.__msgtype__))
        self.write(topic, message.__msgtype__, log_time_ns, data)

    def flush(self) -> None:
        self._mcap.flush()
        os.fsync(self._file.fileno())
        # ROS's tools need this file, so a killed recorder must leave one too.
        write_text(self._folder / "metadata.yaml", self._metadata(whole=True))

    def close(self) -> None:
        with self._file:
            self._mcap.add_metadata("rosbag2", {"serialized_metadata": self._metadata(whole=False)})
            self._mcap.finish()
            self.flush()

    def _add_topic(self, topic: str, type_name: str) -> None:
        if type_name not in self._schemas:
            definition, _ = self._store.generate_msgdef(type_name, ros_version=2)
            schema = self._mcap.register_schema(type_name, "ros2msg", definition.encode())
            self._schemas[type_name] = schema
        digest = self._store.hash_rihs01(type_name)
        self._channels[topic] = self._mcap.register_channel(
            topic,
            "cdr",
            self._schemas[type_name],
            {"offered_qos_profiles": "", "topic_type_hash": digest},
        )
        self._topics[topic] = {
            "topic_metadata": {
                "name": topic,
                "type": type_name,
                "serialization_format": "cdr",
                "offered_qos_profiles": "",
                "type_description_hash": digest,
            },
            "message_count": 0,
        }

    def _metadata(self, whole: bool) -> str:
        first_ns, last_ns = self._span_ns or (0, 0)

        def extent() -> dict[str, Any]:  # a new one each time, or YAML would write aliases
            return {
                "starting_time": {"nanoseconds_since_epoch": first_ns},
                "duration": {"nanoseconds": last_ns - first_ns},
                "message_count": sum(topic["message_count"] for topic in self._topics.values()),
            }

        information = {
            "version": ROSBAG2_VERSION,
            "storage_identifier": "mcap",
            **extent(),
            "topics_with_message_count": list(self._topics.values()),
            "compression_format": "",
            "compression_mode": "",
            "relative_file_paths": [FILE_NAME],
            "files": [{"path": FILE_NAME, **extent()}],
            "custom_data": None,
            "ros_distro": os.environ.get("ROS_DISTRO", "jazzy"),
        }
        document = {"rosbag2_bagfile_information": information} if whole else information
        return yaml.safe_dump(document, sort_keys=False)
