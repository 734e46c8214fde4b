"""ROS 2 and ROS 1 bags: decoding their messages, and choosing among their topics."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from narcp_ros.core.geodesy import enu_to_geodetic, geodetic_to_enu
from narcp_ros.recordings.formats import bag_files
from narcp_ros.recordings.formats.bag_files import Channel
from narcp_ros.recordings.formats.bag_streams import (
    DECISION,
    FLOAT,
    LATENCY,
    NUMERIC_TYPES,
    ODOMETRY,
    POSE_TYPES,
    STATUS,
    TWIST,
    Stream,
    overrides,
    quick_odometry,
)
from narcp_ros.recordings.formats.decisions import DecisionReader
from narcp_ros.recordings.log import Log, listing
from narcp_ros.recordings.source import Source
from narcp_ros.support.errors import first_line, require

OWN_TOPIC = "/uav/odom"
TARGET_TOPICS = ("/target/odom", "/target/pose")
BODY_FRAMES = ("base_link", "base_footprint", "body")


def read_bag(log: Log, files: list[Path], source: Source) -> None:
    streams, decisions = _read_topics(log, files, source.timing)
    if not log.found:
        cut = f" ({log.warnings[0]})" if log.warnings else ""
        raise log.error(f"the bag holds no whole message{cut}; check that the recorder ran.")
    poses = {topic: stream for topic, stream in streams.items() if stream.type in POSE_TYPES}
    chosen = _choose_vehicles(log, poses, source)
    for stream in chosen:
        track, origin = stream.track()
        if log.origin is None:
            log.origin = origin
        elif origin is not None:  # each autopilot has its own
            track.position = geodetic_to_enu(enu_to_geodetic(track.position, origin), log.origin)
        log.tracks.append(track)
    own = chosen[0]
    # Other topics belong to this vehicle if they share its namespace.
    ours = own.topic.endswith(OWN_TOPIC)
    namespace = own.topic.removesuffix(OWN_TOPIC) if ours else own.topic.rpartition("/")[0]

    def beside(name: str, type_name: str) -> Stream | None:
        stream = streams.get(namespace + name)
        return stream if stream and stream.type == type_name else None

    if source.command_topic:
        twists = {topic: stream for topic, stream in streams.items() if stream.type == TWIST}
        _take_commands(log, _named(log, twists, source.command_topic, "TwistStamped"))
    elif twist := beside("/uav/cmd_vel" if ours else "/cmd_vel", TWIST):
        _take_commands(log, twist)
    if not ours:
        return
    if standoff := beside("/narcp/standoff", FLOAT):
        series = standoff.series()  # it has no stamps, only the recorder's clock
        log.standoff = replace(series, time_s=series.time_s + own.stamp_lead_s)
        log.used["stand-off"] = standoff.topic
    if latency := beside("/narcp/latency", LATENCY):
        log.latency, log.used["latency"] = latency.series(), latency.topic
    if status := beside("/narcp/status", STATUS):
        log.overrides, log.used["overrides"] = overrides(status.series()), status.topic
    topic = f"{namespace}/narcp/decision"
    if topic in decisions and all(
        s.topic.removeprefix(namespace) in TARGET_TOPICS for s in chosen[1:]
    ):
        log.decisions, log.used["decisions"] = decisions[topic].finish(), topic


def _read_topics(
    log: Log, files: list[Path], timing: bool
) -> tuple[dict[str, Stream], dict[str, DecisionReader]]:
    streams: dict[str, Stream] = {}
    decisions: dict[str, DecisionReader] = {}
    counts: Counter[Channel] = Counter()
    readers: dict[Channel, Callable[[bytes, int], None] | None] = {}
    types: dict[str, str] = {}

    def make_reader(channel: Channel) -> Callable[[bytes, int], None] | None:
        topic = _absolute(channel.topic)
        if types.setdefault(topic, channel.type) != channel.type:
            return None
        wanted = channel.type == DECISION or channel.type in NUMERIC_TYPES
        if channel.type in (LATENCY, STATUS):
            wanted = timing
        if not wanted or (channel.type == FLOAT and not topic.endswith("/narcp/standoff")):
            return None
        if not (decode := _decoder(log, channel)):
            return None
        if channel.type == DECISION:
            add = decisions.setdefault(topic, DecisionReader(log, topic)).add
        else:
            add = streams.setdefault(topic, Stream(log, topic, channel.type)).add

        quick = channel.type == ODOMETRY and channel.encoding == "cdr"

        def read(data: bytes, log_time_ns: int) -> None:
            if quick and (sample := quick_odometry(data)):
                streams[topic].add_values(*sample, log_time_ns * 1e-9)
                return
            try:
                message = decode(data)
            except Exception:  # generated decoders fail in many ways on damaged bytes
                log.drop(f"{topic}: damaged", 1)
                return
            try:
                add(message, log_time_ns * 1e-9)
            except AttributeError:
                log.drop(f"{topic}: its type lacks a standard field", 1)

        return read

    for path in files:
        for channel, log_time_ns, data in bag_files.messages(log, path):
            counts[channel] += 1
            if channel not in readers:
                readers[channel] = make_reader(channel)
            if reader := readers[channel]:
                reader(data, log_time_ns)
    for channel, count in counts.items():
        topic = _absolute(channel.topic)
        log.found[topic] = (types[topic], count + log.found.get(topic, ("", 0))[1])
    return streams, decisions


def _decoder(log: Log, channel: Channel) -> Callable[[bytes], Any] | None:
    """From the bag's own definition of the type, or the standard one if it has none."""
    typesys = require("rosbags.typesys", "logs")
    try:
        if channel.encoding not in ("cdr", "ros1"):
            raise ValueError(f"its encoding is {channel.encoding!r}, not ROS's")
        if not channel.definition or "\nIDL: " in channel.definition:
            store = typesys.get_typestore(typesys.Stores.ROS2_JAZZY)
        else:
            store = typesys.get_typestore(typesys.Stores.EMPTY)
            store.register(typesys.get_types_from_msg(channel.definition, channel.type))
        if channel.type not in store.fielddefs:
            raise ValueError("the bag lacks its type's definition; record with ROS 2 Iron or later")
    except Exception as error:  # rosbags' parser has no one kind of error
        log.warnings.append(f"skipped {channel.topic}: {first_line(error)}")
        return None
    if channel.encoding == "ros1":
        return lambda data: store.deserialize_ros1(data, channel.type)
    return lambda data: store.deserialize_cdr(bag_files.unpacked(data), channel.type)


def _absolute(topic: str) -> str:
    return "/" + topic.lstrip("/")


def _named(log: Log, streams: dict[str, Stream], topic: str, kind: str) -> Stream:
    if _absolute(topic) not in streams:
        raise log.error(f"it has no {kind} topic {topic}; those it has: {listing(streams)}.")
    return streams[_absolute(topic)]


def _choose_vehicles(log: Log, poses: dict[str, Stream], source: Source) -> list[Stream]:
    """One vehicle, or a pursuer and its target."""
    if not poses:
        skipped = f" ({log.warnings[-1]})" if log.warnings else ""
        raise log.error(
            f"no topic holds odometry or a stamped pose{skipped}; it has {listing(log.found)}."
        )
    named = [_named(log, poses, t, "pose") for t in (source.own_topic, source.target_topic) if t]
    if len(named) == 2 and named[0] is named[1]:
        raise log.error("own_topic and target_topic are the same; name two vehicles.")
    if source.target_topic:
        return named
    ours = [stream for topic, stream in poses.items() if topic.endswith(OWN_TOPIC)]
    best = next(kind for kind in POSE_TYPES if any(s.type == kind for s in poses.values()))
    candidates = named or ours or [stream for stream in poses.values() if stream.type == best]
    pursued = [stream for stream in candidates if "target" in stream.topic.lower()]
    if len(candidates) == 2 and len(pursued) == 1 and not ours:
        log.notes.append(f"took {pursued[0].topic} for the target, by its name")
        return sorted(candidates, key=pursued.count)
    if len(candidates) > 1:
        raise log.error(
            f"several topics hold poses ({listing(poses)}); choose as in "
            f"{log.path.name},own_topic={candidates[0].topic},target_topic={candidates[1].topic}"
        )
    own = candidates[0]
    targets = [own.topic.removesuffix(OWN_TOPIC) + name for name in TARGET_TOPICS if own in ours]
    return [own, *[poses[topic] for topic in targets if topic in poses][:1]]


def _take_commands(log: Log, twist: Stream) -> None:
    if twist.frame.endswith(BODY_FRAMES):
        log.warnings.append(f"skipped {twist.topic}: commands must be in the world frame")
    else:
        log.commands, log.used["commands"] = twist.series(), twist.topic
