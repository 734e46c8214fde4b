"""Small flights, laid out as other programs write them. All numbers are made up."""

import math
import sqlite3
import struct
from contextlib import closing

from pymavlink.dialects.v10 import ardupilotmega as mavlink1
from pymavlink.dialects.v20 import ardupilotmega as mavlink2

EPOCH_S = 1_750_000_000
DEGREES_PER_M = 1 / 111_181  # of latitude, at 47 degrees and 400 m
HALF = math.sqrt(0.5)
PX4_FIELDS = "uint64 timestamp\n" + "".join(
    f"float32 {name}\n" for name in ("x", "y", "z", "vx", "vy", "vz", "heading")
)


def table(header, row, seconds=5, rate_hz=10, separator=","):
    """`row` gives the cells at a time, or a list of rows."""
    lines = [header] if header else []
    for step in range(round(seconds * rate_hz) + 1):
        cells = row(step / rate_hz)
        lines += [separator.join(map(str, r)) for r in (cells if type(cells) is list else [cells])]
    return "\n".join(lines) + "\n"


def columns(prefix, names):
    return ",".join(prefix + name for name in names.split())


def latitude(north_m):
    return 47 + north_m * DEGREES_PER_M


def ns(t):
    return EPOCH_S * 10**9 + round(t * 1e9)


def motive(types, names, kinds, axes, row, unit="Millimeters", **more):
    header = [
        f"Format Version,1.23,Take Name,x,Take Notes,,Length Units,{unit},Coordinate Space,Global",
        "",
        *(f",{label},{cells}" for label, cells in (("Type", types), ("Name", names), ("", kinds))),
        f"Frame,Time (Seconds),{axes}",
    ]
    return table("\n".join(header), lambda t: (round(t * 10), t, *row(t)), **more)


def gpx(seconds=10, step_s=1):
    points = "".join(
        f'<trkpt lat="{latitude(1.1 * t):.9f}" lon="8"><ele>400</ele>'
        f"<time>2025-06-01T{t // 3600:02}:{t // 60 % 60:02}:{t % 60:02}Z</time></trkpt>\n"
        for t in range(0, seconds + 1, step_s)
    )
    return (
        '<?xml version="1.0" encoding="UTF-8"?>\n<gpx version="1.1" creator="Grün" '
        f'xmlns="http://www.topografix.com/GPX/1/1"><trk><trkseg>\n{points}</trkseg></trk></gpx>\n'
    )


def tlog(seconds=10, systems=(1,), healthy_from_s=0):
    """North at 1 m/s, facing east; each system flies 5 m higher. MAVLink 1 and 2 alternate."""
    parts = []
    for step in range(seconds * 4 + 1):
        t, dialect = step / 4, (mavlink1, mavlink2)[step % 2]
        for system in systems:
            link = dialect.MAVLink(None, system)
            fix = round(latitude(t) * 1e7), 80_000_000, 400_000 + 5000 * system
            for message in (
                link.heartbeat_encode(2, 3, 0, 0, 4),
                link.ekf_status_report_encode(831 if t >= healthy_from_s else 165, 0, 0, 0, 0, 0),
                link.global_position_int_encode(step * 250 + system, *fix, 0, 100, 0, 0, 9000),
            ):
                arrived_us = ns(t + 0.04 * (step % 3)) // 1000
                parts.append(struct.pack(">Q", arrived_us) + message.pack(link))
    return b"".join(parts)


def px4_bag(path, rows, kind="VehicleLocalPosition", packing="<Q7f", definition=None):
    """A sqlite bag at 10 Hz. Without a definition it is as Humble records it."""
    name = f"px4_msgs/msg/{kind}"
    with closing(sqlite3.connect(path)) as bag, bag:
        bag.execute("CREATE TABLE topics(id, name, type, serialization_format)")
        bag.execute("CREATE TABLE messages(id INTEGER PRIMARY KEY, topic_id, timestamp, data)")
        bag.execute("INSERT INTO topics VALUES (1, '/fmu/out/state', ?, 'cdr')", [name])
        if definition:
            bag.execute("CREATE TABLE message_definitions(topic_type, encoded_message_definition)")
            bag.execute("INSERT INTO message_definitions VALUES (?, ?)", [name, definition])
        for step, row in enumerate(rows):
            data = b"\0\1\0\0" + struct.pack(packing, *row)
            bag.execute("INSERT INTO messages VALUES (NULL, 1, ?, ?)", [ns(step / 10 + 0.02), data])
    return path
