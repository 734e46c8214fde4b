"""The programs whose tables are not in ENU and SI, as data, and their unusual headers."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise


@dataclass(frozen=True)
class Exporter:
    name: str
    # Any one mark is enough. Each is some patterns that must all be among a vehicle's headings.
    marks: Sequence[str]
    frame: str = "enu"
    time_unit: str = ""  # of stamps whose heading gives none
    flags: Mapping[str, float] = field(default_factory=dict)  # column: its least valid value
    counters: Sequence[str] = ()  # columns that change when the estimator resets
    also: Sequence[str] = ()  # words that are read only from this program
    whole_fixes: bool = False  # it may write fixes as integers, in 1e-7 degrees and mm
    assumption: str = ""  # what the program can be set to do, and the file does not say


NED_NAME = r"(?<![a-z])ned(?![a-z])"  # of a topic or a frame, as in odom_ned
_PX4_FLAGS = ("xy_valid", "z_valid", "v_xy_valid", "v_z_valid", "lat_lon_valid", "alt_valid")
_PX4_RESETS = ("xy", "z", "vxy", "vz", "heading", "lat_lon", "alt")
PROGRAMS = (  # the first that fits counts
    Exporter(
        "PX4",
        (
            r"\bfmu/|sensor_gps|vehicle_((local|global|gps)_position|(visual_)?odometry)",
            r"\b(xy_valid|xy_reset_counter|pose_frame|timestamp_sample|lat_lon_valid)$",
            r"^timestamp$ ^(thrust\[0\]|jerk\[0\]|noise_per_ms|s_variance_m_s)$",
            r"^timestamp$ ^latitude_deg$ ^altitude_msl_m$",
        ),
        frame="ned",
        time_unit="us",
        flags={**dict.fromkeys(_PX4_FLAGS, 1), "fix_type": 3},
        counters=("reset_counter", *(f"{part}_reset_counter" for part in _PX4_RESETS)),
        also=("heading", *(f"q{zero}{i}" for zero in ("", "0") for i in range(4))),
        whole_fixes=True,
    ),
    Exporter(
        "MAVLink",
        ("local_position_ned|global_position_int|gps_raw_int",),
        frame="ned",
        flags={"fix_type": 3},
        whole_fixes=True,
    ),
    Exporter(
        "AirSim",
        ("^pos_x$ ^q_w$ ^(vehiclename|imagefile)$",),
        frame="ned",
        time_unit="ms",
        also=("vehiclename",),
    ),
    Exporter("Airdata", (r"^time\(millisecond\)$ ^latitude$",), also=("compassheading",)),
    Exporter(
        "Motive",
        ("^motive:",),
        frame="y_up",
        assumption="that y is up, as Motive exports by default (if z is, add ,frame=enu)",
    ),
    Exporter("Vicon", ("^vicon:",)),
    Exporter("EuRoC", ("p_rs_r",), time_unit="ns"),
    Exporter("a NED topic", (NED_NAME + ".*x$",), frame="ned", time_unit="ns"),
    Exporter(
        "ROS",
        (r"^field\.|^rosbagtimestamp$|header\W+stamp|pose\W+position\W+x$|^/",),
        time_unit="ns",
        flags={"status_status": 0},  # of a NavSatFix
        also=("childframeid",),
        assumption="ROS's metres with z up (else add ,frame=ned or y_up)",
    ),
)
UNKNOWN = Exporter("", ())


def identify(headings: Sequence[str]) -> Exporter:
    text = "\n".join(re.sub("[ _-]", "_", heading.strip().lower()) for heading in headings)
    for program in PROGRAMS:
        for mark in program.marks:
            patterns = mark.replace("_", "_?").split()  # xy_valid, XyValid or `xy valid`
            if all(re.search(pattern, text, re.MULTILINE) for pattern in patterns):
                return program
    return UNKNOWN


def whole_headings(headings: list[str], above: list[list[str]]) -> list[str] | None:
    """One heading for each column, where a program spreads them over rows or columns."""
    headings, above = [h.strip() for h in headings], [[c.strip() for c in row] for row in above]
    first = [heading.lower() for heading in headings[:2]]
    if first[0] == "rosbagtimestamp":
        return _unfolded(headings)
    if first == ["frame", "sub frame"]:
        return _vicon(headings, above)
    if any("Position" in row for row in above[-1:]) and first[0] == "frame":
        return _motive(headings, above)
    return None


def _spread(row: list[str], width: int) -> list[str]:
    """A name that stands once over several columns, repeated over each."""
    names = [""]
    for cell in (row + [""] * width)[:width]:
        names.append(cell or names[-1])
    return names[1:]


def _unfolded(headings: list[str]) -> list[str]:
    """`position,x,y,z,orientation,x,...`, where each parent has an empty column of its own."""
    parents = _spread(
        [h if len(h) > 1 and "secs" not in h else "" for h in headings], len(headings)
    )
    return [h if h == p else f"{p}.{h}" for p, h in zip(parents, headings, strict=True)]


def _motive(headings: list[str], above: list[list[str]]) -> list[str]:
    """Settings in pairs, then rows of types, names, ids and quantities."""
    settings = {key: value for row in above for key, value in pairwise(row)}
    unit = settings.get("Length Units", "m")
    rows = [_spread(row, len(headings)) for row in above if "Format Version" not in row]
    top = next((i for i, r in enumerate(rows) if {"Rigid Body", "Marker", "Bone"} & set(r)), 0)
    types, names, kinds = rows[top], rows[min(top + 1, len(rows) - 1)], rows[-1]
    whole = []
    for kind, name, of, axis in zip(kinds, names, types, headings, strict=True):
        if of != "Rigid Body" and "Rigid Body" in types and axis in ("X", "Y", "Z", "W"):
            axis = ""  # a body's markers are no vehicles
        elif axis and kind == "Position":
            axis = f"motive:{name}/position/{axis} ({unit})"
        elif axis and kind == "Rotation":
            axis = f"motive:{name}/{'orientation' if 'W' in headings else 'euler'}/{axis}"
        whole.append(axis)
    return whole


def _vicon(headings: list[str], above: list[list[str]]) -> list[str]:
    """A line with the frame rate, then the objects' names. Frames are the only stamps."""
    rate = next((row[0] for row in above if re.fullmatch(r"[\d.]+", row[0])), "")
    names = _spread(above[-1] if above else [], len(headings))
    kinds = {"T": "position", "R": "orientation" if "RW" in headings else "euler", "": "position"}
    whole = [
        f"vicon:{name.rpartition(':')[2]}/{kinds[h[:-1]]}/{h[-1]}" if h[:-1] in kinds and h else h
        for name, h in zip(names, headings, strict=True)
    ]
    return [f"time (1/{rate} s)" if rate else headings[0], *whole[1:]]
