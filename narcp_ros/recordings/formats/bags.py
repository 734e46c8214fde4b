"""ROS 2 and ROS 1 bags: decoding their messages, and choosing among their topics."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from narcp_ros.core.geodesy import enu_to_geodetic, geodetic_to_enu
from narcp_ros.estimation.odometry import stamp_seconds
from narcp_ros.guidance.progress import Progress
from narcp_ros.recordings.formats import bag_files
from narcp_ros.recordings.formats.bag_files import BagChannel
from narcp_ros.recordings.formats.bag_streams import (
    DECISIONS,
    DIAGNOSTICS,
    FLOAT,
    LATENCY,
    NUMERIC_TYPES,
    ODOMETRY,
    POSE_TYPES,
    STATUS,
    TWIST,
    TopicSamples,
    overrides,
    quick_odometry,
)
from narcp_ros.recordings.formats.bag_types import decoder
from narcp_ros.recordings.formats.decisions import DecisionReader, merged
from narcp_ros.recordings.formats.progress import PROGRESS, add_progress
from narcp_ros.recordings.log import Log, Series, choose_vehicles, listing
from narcp_ros.recordings.map_record import (
    MAP_TOPIC,
    SIGHT_TOPIC,
    WAY_TOPIC,
    MapRecord,
    dots_in,
    sight_in,
    way_in,
)
from narcp_ros.recordings.source import Source
from narcp_ros.support.errors import NarcpError

OWN_TOPIC = "/uav/odom"
TARGET_TOPICS = ("/target/odom", "/target/pose")
BRIDGE_ROW = "/bridge: autopilot"  # in the diagnostics, after the namespace
STRING = "std_msgs/msg/String"
ORDER_TOPICS = ("/narcp/order", "/narcp/heard", "/narcp/readback")
PROGRESS_TOPICS = ("/narcp/progress_json", "/narcp/progress")
VIEWS = {
    MAP_TOPIC: "sensor_msgs/msg/PointCloud2",
    WAY_TOPIC: "nav_msgs/msg/Path",
    SIGHT_TOPIC: "visualization_msgs/msg/Marker",
}
MAX_LINES, MAX_LINE_LENGTH = 10_000, 2000  # of each of those; a flood is cut off there
Lines = list[tuple[float, str]]
Timeline = list[tuple[float, Progress]]
BODY_FRAMES = ("base_link", "base_footprint", "body")


def read_bag(log: Log, files: list[Path], source: Source) -> None:
    maps: dict[str, MapRecord] = {}
    streams, decisions, texts, timelines = _read_topics(log, files, source, maps)
    if not log.found:
        cut = f" ({log.warnings[0]})" if log.warnings else ""
        raise log.error(f"the bag holds no whole message{cut}; check that the recorder ran.")
    for topic, stream in list(streams.items()):
        if log.dropped[f"{topic}: damaged"] > len(stream):
            log.warnings.append(
                f"skipped {topic}: its messages do not fit the definition of {stream.type}; give "
                "that of the release that recorded it with ,definitions=FOLDER"
            )
            del streams[topic]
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

    def beside(name: str, type_name: str) -> TopicSamples | None:
        stream = streams.get(namespace + name)
        return stream if stream and stream.type == type_name else None

    if source.command_topic:
        twists = {topic: stream for topic, stream in streams.items() if stream.type == TWIST}
        _take_commands(log, _named(log, twists, source.command_topic, "TwistStamped"))
    elif twist := beside("/uav/cmd_vel" if ours else "/cmd_vel", TWIST):
        _take_commands(log, twist)
    if not ours:
        return
    if source.passed_on and not source.command_topic:
        _keep_passed_on(log, beside("/bridge/cmd_vel", TWIST), beside(BRIDGE_ROW, FLOAT))
    if standoff := beside("/narcp/standoff", FLOAT):
        series = standoff.series()  # it has no stamps, only the recorder's clock
        log.standoff = replace(series, time_s=series.time_s + own.stamp_lead_s)
        log.used["stand-off"] = standoff.topic
    if latency := beside("/narcp/latency", LATENCY):
        log.latency, log.used["latency"] = latency.series(), latency.topic
    if status := beside("/narcp/status", STATUS):
        log.overrides, log.used["overrides"] = overrides(status.series()), status.topic
    if all(s.topic.removeprefix(namespace) in TARGET_TOPICS for s in chosen[1:]):
        topics = [f"{namespace}/narcp/{name}" for name in ("decision", "task_decision")]
        log.decisions = merged(*(decisions[t].finish() if t in decisions else [] for t in topics))
        if log.decisions:
            log.used["decisions"] = " and ".join(topic for topic in topics if topic in decisions)
    for topic in (namespace + name for name in PROGRESS_TOPICS):
        if timelines.get(topic):
            log.progress = sorted(timelines[topic], key=lambda item: item[0])
            log.used["progress"] = topic
    log.map = maps.get(namespace, log.map)
    # The node repeats on narcp/heard all that it gets on narcp/order, or by its service.
    heard = texts.get(f"{namespace}/narcp/heard") or texts.get(f"{namespace}/narcp/order", [])
    for kind, lines in (("order", heard), ("readback", texts.get(f"{namespace}/narcp/readback"))):
        log.orders += [(time_s + own.stamp_lead_s, kind, text) for time_s, text in lines or ()]
    log.orders.sort()


def _read_topics(
    log: Log, files: list[Path], source: Source, maps: dict[str, MapRecord]
) -> tuple[
    dict[str, TopicSamples], dict[str, DecisionReader], dict[str, Lines], dict[str, Timeline]
]:
    streams: dict[str, TopicSamples] = {}
    decisions: dict[str, DecisionReader] = {}
    texts: dict[str, Lines] = {}
    timelines: dict[str, Timeline] = {}
    counts: Counter[BagChannel] = Counter()
    readers: dict[BagChannel, Callable[[bytes, int], None] | None] = {}
    types: dict[str, str] = {}

    def add_phases(message: Any, log_time_s: float) -> None:
        for row in (row for row in message.status if row.name.endswith(BRIDGE_ROW)):
            flying = any((pair.key, pair.value) == ("phase", "flying") for pair in row.values)
            stream = streams.setdefault(row.name, TopicSamples(log, row.name, FLOAT))
            stream.add_values(stamp_seconds(message.header.stamp), "", [flying], log_time_s)

    def make_reader(channel: BagChannel) -> Callable[[bytes, int], None] | None:
        topic = _absolute(channel.topic)
        if types.setdefault(topic, channel.type) != channel.type:
            return None
        is_text = channel.type == STRING and topic.endswith(ORDER_TOPICS)
        is_progress = channel.type in (PROGRESS, STRING) and topic.endswith(PROGRESS_TOPICS)
        wanted = is_text or is_progress or channel.type in (*DECISIONS, *NUMERIC_TYPES)
        view = next((n for n, t in VIEWS.items() if t == channel.type and topic.endswith(n)), None)
        if view or channel.type in (LATENCY, STATUS):
            wanted = source.timing
        elif channel.type == DIAGNOSTICS:
            wanted = source.passed_on
        if not wanted or (channel.type == FLOAT and not topic.endswith("/narcp/standoff")):
            return None
        if not (decode := decoder(log, channel, source.definitions)):
            return None
        add: Callable[[Any, float], None]
        if is_text:
            add = partial(_add_line, texts.setdefault(topic, []))
        elif view:
            record = maps.setdefault(topic.removesuffix(view).rstrip("/"), MapRecord())
            add = partial(_add_view, log, record, view)
        elif is_progress:
            add = partial(add_progress, log, timelines.setdefault(topic, []))
        elif channel.type in DECISIONS:
            add = decisions.setdefault(topic, DecisionReader(log, topic)).add
        elif channel.type == DIAGNOSTICS:
            add = add_phases
        else:
            add = streams.setdefault(topic, TopicSamples(log, topic, channel.type)).add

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
    return streams, decisions, texts, timelines


def _add_line(lines: Lines, message: Any, log_time_s: float) -> None:
    if len(lines) < MAX_LINES:
        lines.append((log_time_s, message.data[:MAX_LINE_LENGTH]))


def _add_view(log: Log, record: MapRecord, view: str, message: Any, _log_time_s: float) -> None:
    stamp_s = stamp_seconds(message.header.stamp)
    try:
        if view == MAP_TOPIC:
            record.add_dots(stamp_s, dots_in(message))
        elif view == WAY_TOPIC:
            record.add_way(stamp_s, way_in(message))
        else:
            record.add_sight(stamp_s, *sight_in(message))
    except NarcpError:
        log.drop(f"{view}: invalid", 1)


def _absolute(topic: str) -> str:
    return "/" + topic.lstrip("/")


def _named(log: Log, streams: dict[str, TopicSamples], topic: str, kind: str) -> TopicSamples:
    if _absolute(topic) not in streams:
        raise log.error(f"it has no {kind} topic {topic}; those it has: {listing(streams)}.")
    return streams[_absolute(topic)]


def _choose_vehicles(
    log: Log, poses: dict[str, TopicSamples], source: Source
) -> list[TopicSamples]:
    """One vehicle, or a pursuer and its target."""
    if not poses:
        if skipped := [warning for warning in log.warnings if warning.startswith("skipped")]:
            raise log.error(f"{skipped[0]}.")
        raise log.error(f"no topic holds odometry or a stamped pose; it has {listing(log.found)}.")
    ours = [topic for topic in poses if topic.endswith(OWN_TOPIC)]
    best = next(kind for kind in POSE_TYPES if any(s.type == kind for s in poses.values()))
    likely = ours or [topic for topic, stream in poses.items() if stream.type == best]
    likely = [topic for topic in likely if "/fmu/in/" not in topic] or likely  # inputs to PX4
    own, target = (topic and _absolute(topic) for topic in (source.own_topic, source.target_topic))
    chosen = choose_vehicles(log, list(poses), likely, own, target)
    if len(chosen) == 1 and chosen[0] in ours and not target:
        targets = (chosen[0].removesuffix(OWN_TOPIC) + name for name in TARGET_TOPICS)
        chosen = [*chosen, *[topic for topic in targets if topic in poses][:1]]
    return [poses[topic] for topic in chosen]


def _keep_passed_on(log: Log, sent: TopicSamples | None, engaged: TopicSamples | None) -> None:
    """A bridge holds the policy's commands back until it is engaged."""
    if sent is not None:
        _take_commands(log, sent)
    elif engaged is not None and log.commands:
        told, time_s = engaged.series(), log.commands.time_s
        flying = (told.at(time_s)[:, 0] == 1) & (time_s >= told.time_s[0])
        if not flying.any():
            raise log.error("the bridge passed no command on; record a flight with it engaged.")
        log.commands = Series(time_s[flying], log.commands.values[flying])
        log.used["commands"] += f", without {(~flying).sum():,} that the bridge held back"


def _take_commands(log: Log, twist: TopicSamples) -> None:
    if twist.frame.endswith(BODY_FRAMES):
        log.warnings.append(f"skipped {twist.topic}: commands must be in the world frame")
    else:
        log.commands, log.used["commands"] = twist.series(), twist.topic
