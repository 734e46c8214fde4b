"""One known flight, saved in each format by code that shares nothing with the readers."""

import math
import struct

import numpy as np
from rosbags.rosbag1 import Writer as Writer1
from rosbags.rosbag2 import StoragePlugin
from rosbags.rosbag2 import Writer as Writer2
from rosbags.typesys import Stores, get_typestore

START_S = 1_700_000_000
ORIGIN = (47.0, 8.0, 400.0)
PITCH_RAD = 0.3  # the body is tilted, so that a reader that rotates by yaw alone fails


def pursuer(t):
    """Columns x y z, vx vy vz, yaw, yaw rate. The yaw crosses the seam at pi."""
    yaw = (2.5 + 0.2 * t + np.pi) % (2 * np.pi) - np.pi
    position = [10 * np.cos(0.2 * t), 10 * np.sin(0.2 * t), 20 + 0.1 * t]
    velocity = [-2 * np.sin(0.2 * t), 2 * np.cos(0.2 * t), 0.1 + 0 * t]
    return np.column_stack([*position, *velocity, yaw, 0.2 + 0 * t])


def target(t):
    return pursuer(t + 2.5)


def times(seconds=10, rate_hz=20):
    return np.arange(round(seconds * rate_hz) + 1) / rate_hz


def quaternion(yaw):
    """x y z w of a turn by yaw, then a pitch."""
    s, c = math.sin(yaw / 2), math.cos(yaw / 2)
    sp, cp = math.sin(PITCH_RAD / 2), math.cos(PITCH_RAD / 2)
    return -s * sp, c * sp, s * cp, c * cp


def to_body(yaw, vector):
    c, s, cp, sp = math.cos(yaw), math.sin(yaw), math.cos(PITCH_RAD), math.sin(PITCH_RAD)
    axes = np.array([[c * cp, s * cp, -sp], [-s, c, 0], [c * sp, s * sp, cp]])
    return (axes @ vector).tolist()


def write_bag(path, t, vehicles, kind="mcap", pose_only=False, frames=None, compression=None):
    """`vehicles` maps topics to rows. Messages are logged 30 ms after their stamps."""
    ros1 = kind == "ros1"
    store = get_typestore(Stores.ROS1_NOETIC if ros1 else Stores.ROS2_JAZZY)
    make = {name.rpartition("/")[2]: cls for name, cls in store.types.items()}
    make["Time"] = store.types["builtin_interfaces/msg/Time"]
    plugin = StoragePlugin.MCAP if kind == "mcap" else StoragePlugin.SQLITE3
    writer = Writer1(path) if ros1 else Writer2(path, version=9, storage_plugin=plugin)
    if compression:
        writer.set_compression(*compression)
    type_name = "geometry_msgs/msg/PoseStamped" if pose_only else "nav_msgs/msg/Odometry"
    serialize = store.serialize_ros1 if ros1 else store.serialize_cdr
    latest_s = np.maximum.accumulate(t)
    with writer:
        links = {v: writer.add_connection(v, type_name, typestore=store) for v in vehicles}
        for i, time_s in enumerate(t):
            ns = START_S * 10**9 + round(time_s * 1e9)
            for topic, rows in vehicles.items():
                row, stamp = rows[i], make["Time"](*divmod(ns, 10**9))
                header = make["Header"](*[i] * ros1, stamp, (frames or {}).get(topic, "map"))
                attitude = make["Quaternion"](*quaternion(row[6]))
                pose = make["Pose"](make["Point"](*row[:3]), attitude)
                twist = make["Twist"](
                    make["Vector3"](*to_body(row[6], row[3:6])),
                    make["Vector3"](*to_body(row[6], [0, 0, row[7]])),
                )
                message = make["PoseStamped"](header, pose)
                if not pose_only:
                    message = make["Odometry"](
                        header,
                        "base_link",
                        make["PoseWithCovariance"](pose, np.zeros(36)),
                        make["TwistWithCovariance"](twist, np.zeros(36)),
                    )
                logged_ns = START_S * 10**9 + round((latest_s[i] + 0.03) * 1e9)
                writer.write(links[topic], logged_ns, serialize(message, type_name))
    return path


def _ned(row):
    x, y, z, vx, vy, vz, yaw, _ = row
    return y, x, -z, vy, vx, -vz, (np.pi / 2 - yaw + np.pi) % (2 * np.pi) - np.pi


def write_ulog(path, t, rows, boot_s=50.0, origin=ORIGIN, valid=None, resets=None, setpoints=None):
    """`setpoints` are rows of ENU velocity and yaw rate."""

    def record(kind, body):
        return struct.pack("<HB", len(body), ord(kind)) + body

    floats = ";".join(f"float {name}" for name in ("x", "y", "z", "vx", "vy", "vz", "heading"))
    formats = {
        "vehicle_local_position": f"double ref_lat;double ref_lon;float ref_alt;{floats};"
        "bool xy_valid;bool xy_global;uint8_t xy_reset_counter;",
        "vehicle_gps_position": "uint64_t time_utc_usec;",
        "trajectory_setpoint": "float[3] position;float[3] velocity;float yawspeed;",
    }
    parts = [b"ULog\x01\x12\x35\x01" + bytes(8)]
    parts += [record("F", f"{n}:uint64_t timestamp;{f}".encode()) for n, f in formats.items()]
    parts += [record("A", struct.pack("<BH", 0, i) + n.encode()) for i, n in enumerate(formats)]
    for i, row in enumerate(rows):
        us = round((boot_s + t[i]) * 1e6)
        flags = (valid is None or valid[i], bool(origin), 0 if resets is None else resets[i])
        body = struct.pack("<HQddf7f??B", 0, us, *(origin or (0, 0, 0)), *_ned(row), *flags)
        parts.append(record("D", body))
        if origin:
            parts.append(record("D", struct.pack("<HQQ", 1, us, round((START_S + t[i]) * 1e6))))
        if setpoints is not None:
            east, north, up, turn = setpoints[i]
            body = struct.pack("<HQ7f", 2, us, *[math.nan] * 3, north, east, -up, -turn)
            parts.append(record("D", body))
    path.write_bytes(b"".join(parts))
    return path


def write_ardupilot(path, t, rows, boot_s=80.0, origin=ORIGIN, text=False, status=None):
    formats = {
        "FMT": (128, "BBnNZ", "BB4s16s64s", "Type,Length,Name,Format,Columns"),
        "XKF1": (1, "QBCffffff", "QBHffffff", "TimeUS,C,Yaw,VN,VE,VD,PN,PE,PD"),
        "XKF4": (2, "QBI", "QBI", "TimeUS,C,SS"),
        "ORGN": (3, "QBLLe", "QBiii", "TimeUS,Type,Lat,Lng,Alt"),
        "GPS": (4, "QBIH", "QBIH", "TimeUS,Status,GMS,GWk"),
    }
    scales = {"C": 100, "L": 1e7, "e": 100}
    parts = []

    def add(name, *values):
        key, letters, packing, _ = formats[name]
        if text:
            parts.append((", ".join(map(str, [name, *values])) + "\n").encode())
            return
        values = [
            round(v * scales[c]) if c in scales else v.encode() if isinstance(v, str) else v
            for c, v in zip(letters, values, strict=True)
        ]
        parts.append(bytes([0xA3, 0x95, key]) + struct.pack(f"<{packing}", *values))

    for name, (key, letters, packing, columns) in formats.items():
        add("FMT", key, 3 + struct.calcsize(f"<{packing}"), name, letters, columns)
    add("ORGN", round(boot_s * 1e6), 0, *origin)
    add("ORGN", round(boot_s * 1e6), 1, 10.0, 10.0, 0.0)  # home, which is not the origin
    for i, row in enumerate(rows):
        us, (*position, vn, ve, vd, yaw) = round((boot_s + t[i]) * 1e6), _ned(row.tolist())
        add("XKF1", us, 0, math.degrees(yaw) % 360, vn, ve, vd, *position)
        add("XKF1", us, 1, 0, 0, 0, 0, 99, 99, 99)  # a second core that disagrees
        add("XKF4", us, 0, 0b111111 if status is None else status[i])
        week, ms = divmod(round((START_S + t[i] - 315964800 + 18) * 1000), 604800_000)
        add("GPS", us, 3, ms, week)
    path.write_bytes(b"".join(parts))
    return path


def write_tum(path, t, rows):
    lines = ["# timestamp tx ty tz qx qy qz qw"]
    for time_s, row in zip(t, rows, strict=True):
        numbers = (START_S + time_s, *row[:3], *quaternion(row[6]))
        lines.append(" ".join(f"{number:.6f}" for number in numbers))
    path.write_text("\n".join(lines) + "\n")
    return path


def write_euroc(path, t, rows):
    names = [f"p_RS_R_{a} [m]" for a in "xyz"] + [f"q_RS_{a} []" for a in "wxyz"]
    names += [f"v_RS_R_{a} [m s^-1]" for a in "xyz"]
    names += [f"b_{kind}_RS_S_{a} [rad s^-1]" for kind in "wa" for a in "xyz"]
    lines = [", ".join(["#timestamp", *names])]
    for time_s, row in zip(t, rows, strict=True):
        *xyz, w = quaternion(row[6])
        numbers = [f"{number:.6f}" for number in (*row[:3], w, *xyz, *row[3:6], *[0] * 6)]
        lines.append(",".join([str(START_S * 10**9 + round(time_s * 1e9)), *numbers]))
    path.write_text("\n".join(lines) + "\n")
    return path


def write_csv(path, t, own, other=None):
    names = ["time", "x", "y", "z", "vx", "vy", "vz", "yaw", "yaw_rate"]
    table = np.column_stack([t, own])
    if other is not None:
        names += [f"target_{name}" for name in names[1:7]]
        table = np.column_stack([table, other[:, :6]])
    np.savetxt(path, table, "%.6f", ",", header=",".join(names), comments="")
    return path


def save_pursuit(folder, name):
    """Save ten seconds of the flight. Returns the string that names the recording."""
    t = times()
    own, other = pursuer(t), target(t)
    if name in BAGS:
        kind, pose_only, bare = BAGS[name]
        bag = folder / ("flight.bag" if kind == "ros1" else "flight")
        write_bag(bag, t, {"/uav/odom": own, "/target/odom": other}, kind, pose_only)
        return f"{next(bag.glob(bare)) if bare else bag},standoff=5"
    if name == "csv":
        return f"{write_csv(folder / 'flight.csv', t, own, other)},standoff=5"
    write, second = PAIRS[name]
    first = write(folder / "own", t, own, **{k: v for k, v in second.items() if k == "text"})
    return f"{first},target={write(folder / 'target', t, other, **second)},standoff=5"


BAGS = {
    "mcap folder": ("mcap", False, None),
    "mcap file": ("mcap", False, "*.mcap"),
    "sqlite folder": ("sqlite", False, None),
    "sqlite file": ("sqlite", False, "*.db3"),
    "ros1": ("ros1", False, None),
    "poses only": ("mcap", True, None),
}
PAIRS = {
    "ulog": (write_ulog, {"boot_s": 123.0}),
    "ardupilot": (write_ardupilot, {"boot_s": 7.0}),
    "ardupilot text": (write_ardupilot, {"boot_s": 7.0, "text": True}),
    "tum": (write_tum, {}),
    "euroc": (write_euroc, {}),
}
FORMATS = [*BAGS, *PAIRS, "csv"]


def largest_errors(episode):
    """Of position (m), velocity (m/s), yaw and yaw rate, away from the one-sided ends."""
    t = np.arange(len(episode.time_s)) * 0.1
    own = episode.seen.own.to_array() - pursuer(t)
    own[:, 6] = (own[:, 6] + np.pi) % (2 * np.pi) - np.pi
    other = episode.seen.target.to_array() - target(t)
    own, other = np.abs(own[1:-1]), np.abs(other[1:-1])
    return {
        "position_m": max(own[:, :3].max(), other[:, :3].max()),
        "velocity_mps": max(own[:, 3:6].max(), other[:, 3:6].max()),
        "yaw_rad": own[:, 6].max(),
        "yaw_rate_radps": own[:, 7].max(),
    }
