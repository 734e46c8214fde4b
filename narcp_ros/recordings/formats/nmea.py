"""NMEA 0183, as satellite receivers and their loggers write it."""

import math
import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from narcp_ros.recordings.formats.cells import DAY_S, day_s, past_midnight
from narcp_ros.recordings.log import GrowingTable, Log, Trajectory, slow_device_gap_s
from narcp_ros.support.errors import require

SENTENCE = r"\$[A-Z]{2}(?:GGA|RMC),[^$*\r\n]{0,200}(\*\w\w)?"


def is_nmea(text: str) -> bool:
    return bool(re.search(rf"(^|\s|NMEA,){SENTENCE}", text[: 1 << 16]))


def read_nmea(log: Log, text: str) -> None:
    """Positions come from GGA, or else from RMC, which has the date but no altitude."""
    log.format = "NMEA"
    kept = {kind: GrowingTable(log, 4) for kind in ("GGA", "RMC")}
    dated_s = math.nan  # the last full stamp
    for sentence, clock_s, fix in _fixes(log, text):
        if sentence.sentence_type == "RMC" and day_s(str(sentence.datestamp)):
            dated_s = day_s(str(sentence.datestamp)) + clock_s
        kept[sentence.sentence_type].add([_nearest_s(clock_s, dated_s), *fix])
    log.found = {kind: ("sentence", len(rows)) for kind, rows in kept.items() if len(rows)}
    table = (kept["GGA"] or kept["RMC"]).table()
    time_s = table[:, 0]
    undated = time_s < 2 * DAY_S
    time_s[undated] = past_midnight(time_s[undated])
    if not undated.all():
        time_s[undated] = _nearest_s(time_s[undated], time_s[~undated][0])
    position = log.local(table[:, 1:])
    log.tracks = [Trajectory("the track", time_s, position, gap_s=slow_device_gap_s(time_s))]


def _nearest_s(clock_s: Any, dated_s: float) -> Any:
    """That time of day on the day that puts it nearest to a full stamp, if there is one."""
    return (
        clock_s if math.isnan(dated_s) else clock_s + DAY_S * np.round((dated_s - clock_s) / DAY_S)
    )


def _fixes(log: Log, text: str) -> Iterator[tuple[Any, float, list[float]]]:
    """Each whole sentence that has a fix, with its time of day and that fix."""
    pynmea2 = require("pynmea2", "logs")
    checked = False  # a receiver that sends checksums always does, so one without is cut
    for found in re.finditer(SENTENCE, text):
        checked |= bool(found[1])
        try:
            sentence = pynmea2.parse(found[0], check=checked)
            # RMC's `is_valid` also wants a field that most receivers leave void.
            valid = sentence.status == "A" if sentence.sentence_type == "RMC" else sentence.is_valid
            if not (valid and sentence.lat and sentence.lon):
                log.drop("sentences without a fix", 1)
                continue
            at, altitude_m = sentence.timestamp, getattr(sentence, "altitude", None)
            clock_s = 3600 * at.hour + 60 * at.minute + at.second + 1e-6 * at.microsecond
            altitude_m = math.nan if altitude_m is None else float(altitude_m)
            fix = [sentence.latitude, sentence.longitude, altitude_m]
        except (ValueError, AttributeError, TypeError):  # it leaves a bad field as text
            log.drop("damaged sentences", 1)
        else:
            yield sentence, clock_s, fix
