"""How one string names a recording: `PATH[,key=value...]`."""

import math
import os
import re
from dataclasses import dataclass
from pathlib import Path

from narcp_ros.guidance.standoff import check_standoff
from narcp_ros.support.errors import NarcpError, check_choice

SECONDS_PER = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}
METRES_PER = {"m": 1.0, "cm": 0.01, "mm": 0.001, "ft": 0.3048}
FRAMES = {"enu": "x east, y north, z up", "ned": "x north, y east, z down", "y_up": "y up"}
KEYS = (
    *("target", "own_topic", "target_topic", "command_topic", "standoff"),
    *("clock_offset", "target_origin", "time_unit", "length_unit", "frame", "definitions"),
)
SOURCE_HELP = (
    f"a bag, ULog, .bin, .tlog, GPX, NMEA or table, as PATH[,KEY=VALUE...]; keys: {', '.join(KEYS)}"
)


@dataclass(frozen=True)
class Source:
    path: Path
    target: Path | None = None  # the target's own log
    own_topic: str | None = None
    target_topic: str | None = None
    command_topic: str | None = None
    standoff_m: float | None = None
    clock_offset_s: float | None = None  # added to the target's stamps
    target_origin_m: tuple[float, ...] | None = None  # in the pursuer's ENU frame
    time_unit: str | None = None  # of a table
    length_unit: str | None = None  # of a table
    frame: str | None = None  # of a table
    definitions: Path | None = None  # .msg files, for a bag that lacks them
    timing: bool = False  # also read latency and status, which only a report shows
    passed_on: bool = False  # keep only the commands that reached the vehicle


def parse_source(text: str | os.PathLike[str]) -> Source:
    """A path that exists is taken whole, whatever commas it holds."""
    text = os.fspath(text)
    path, *pairs = [text] if os.path.exists(text) else re.split(r",\s*(?=[\w-]+=)", text)
    if not path:
        raise NarcpError("The recording's path is empty; name a file or a bag's folder.")
    options: dict[str, str] = {}
    for pair in pairs:
        key, value = pair.split("=", 1)
        key = key.replace("-", "_")
        check_choice("recording option", key, KEYS)
        if key in options or not value:
            raise NarcpError(f"{path}: give the option {key} once, with a value.")
        options[key] = value
    check_choice("time unit", options.get("time_unit", "s"), SECONDS_PER)
    check_choice("length unit", options.get("length_unit", "m"), METRES_PER)
    frame = options.get("frame", "").lower() or None
    check_choice("frame", frame or "enu", FRAMES)
    paths = {
        k: Path(os.path.expanduser(options[k])) for k in {"target", "definitions"} & {*options}
    }
    offset_s = _numbers(options, "clock_offset", "SECONDS")
    return Source(
        path=Path(os.path.expanduser(path)),
        target=paths.get("target"),
        own_topic=options.get("own_topic"),
        target_topic=options.get("target_topic"),
        command_topic=options.get("command_topic"),
        standoff_m=check_standoff(m[0]) if (m := _numbers(options, "standoff", "METRES")) else None,
        clock_offset_s=offset_s[0] if offset_s else None,
        target_origin_m=_numbers(options, "target_origin", "EAST:NORTH:UP"),
        time_unit=options.get("time_unit"),
        length_unit=options.get("length_unit"),
        frame=frame,
        definitions=paths.get("definitions"),
    )


def _numbers(options: dict[str, str], key: str, form: str) -> tuple[float, ...] | None:
    if key not in options:
        return None
    try:
        numbers = tuple(float(part) for part in options[key].split(":"))
    except ValueError:
        numbers = ()
    if len(numbers) != len(form.split(":")) or not all(map(math.isfinite, numbers)):
        raise NarcpError(f"Cannot read {key}={options[key]}; write {key}={form} in plain numbers.")
    return numbers
