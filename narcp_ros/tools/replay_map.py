"""Building a recording's map again from its sensors' messages, to see how near the drone came."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from narcp_ros.core.faults import Fault
from narcp_ros.core.scene import Scene
from narcp_ros.estimation.estimator import Estimator
from narcp_ros.estimation.mapping.intake import INFO_TOPIC, TOPICS, SensorIntake, SensorSettings
from narcp_ros.estimation.sources import WATCHING
from narcp_ros.recordings.formats import bag_files, parts_of_bag
from narcp_ros.recordings.formats.bag_types import decoder
from narcp_ros.recordings.formats.bags import OWN_TOPIC
from narcp_ros.recordings.log import Log
from narcp_ros.support.errors import NarcpError

REACH_M = 5.0
MOST_LISTED = 20
SENSORS = {topic: sensor for sensor, topic in TOPICS.items()}


def replay_map(log: Log) -> dict[str, Any] | None:
    """With the settings that the node reported. None if the bag holds no range sensor."""
    own_topic = log.used.get("pursuer") or log.used.get("vehicle", "")
    prefix = own_topic.removesuffix(OWN_TOPIC) + "/"
    if not own_topic.endswith(OWN_TOPIC) or not any(prefix + t in log.found for t in SENSORS):
        return None
    settings = _reported_settings(log, prefix)
    intake = SensorIntake(settings or SensorSettings())
    named = (name.removeprefix(prefix).split("/") for name in log.found)
    targets = tuple({parts[1]: None for parts in named if parts[0] == "targets" and parts[2:]})
    estimator = Estimator(
        replace(WATCHING, targets=targets, uav_twist_frame=intake.settings.twist_frame)
    )
    feeds: dict[str, Callable[[Any, float], None]] = {s.topic: s.feed for s in estimator.streams}
    feeds |= {"narcp/origin": estimator.feed_origin, "uav/fix": estimator.feed_own_fix}
    nearest: list[tuple[float, float]] = []
    faults: dict[str, float] = {}
    for name, time_s, message in _messages(
        log, [prefix + t for t in (*feeds, *SENSORS, INFO_TOPIC)]
    ):
        topic = name.removeprefix(prefix)
        if topic in feeds:
            feeds[topic](message, time_s)
            if topic == estimator.own.topic:
                intake.poses.feed(message)
        elif topic == INFO_TOPIC:
            intake.camera_info = message
        elif isinstance(scene := estimator.scene(time_s, None), Scene):
            if intake.take(SENSORS[topic], message, time_s, scene):
                nearest.append((_clearance_m(intake, scene), time_s))
            elif (
                isinstance(fault := intake.mapper.fault(time_s), Fault)
                and len(faults) < MOST_LISTED
            ):
                faults.setdefault(fault.detail, time_s)
    least_m, at_s = min(nearest, default=(REACH_M, 0.0))
    return {
        "settings": "recorded" if settings else "default",
        "accepted": dict(intake.accepted),
        "rejected": dict(intake.rejected),
        "least_clearance_m": least_m if least_m < REACH_M else None,
        "least_clearance_stamp_s": at_s if least_m < REACH_M else None,
        "faults": list(faults),
    }


def _clearance_m(intake: SensorIntake, scene: Scene) -> float:
    obstacles = intake.mapper.obstacles
    return (
        float(np.min(obstacles.distance_m(scene.own.position, REACH_M))) if obstacles else REACH_M
    )


def _reported_settings(log: Log, prefix: str) -> SensorSettings | None:
    """The last report has every mount that was used."""
    values = None
    for _, _, message in _messages(log, ["/diagnostics"]):
        for row in message.status:
            if row.name.startswith(prefix) and row.name.endswith(": obstacles"):
                values = {pair.key: pair.value for pair in row.values}
    try:
        return SensorSettings.from_report(values) if values else None
    except (KeyError, ValueError, TypeError, NarcpError):
        raise log.error("its sensors' settings are damaged; record it again.") from None


def _messages(log: Log, topics: Collection[str]) -> Iterator[tuple[str, float, Any]]:
    again = Log(log.path)  # whose warnings have been given already
    decoders: dict[bag_files.BagChannel, Any] = {}
    for path in parts_of_bag(again):
        for channel, log_time_ns, data in bag_files.messages(again, path):
            if (topic := "/" + channel.topic.lstrip("/")) not in topics:
                continue
            if channel not in decoders:
                decoders[channel] = decoder(again, channel, None)
            try:
                message = decoders[channel](data)
            except Exception:  # generated decoders fail in many ways on damaged bytes
                continue
            yield topic, log_time_ns * 1e-9, message
