"""GPX tracks, as phones and watches record them."""

import math
import re
from datetime import timezone

import numpy as np

from narcp_ros.recordings.log import DEVICE_GAP_S, GrowingTable, Log, Trajectory
from narcp_ros.support.errors import first_line, require

MAX_GPX_BYTES = 64 << 20


def is_gpx(text: str) -> bool:
    return text[:4096].lstrip().startswith("<") and "<gpx" in text[:4096]


def read_gpx(log: Log, text: str) -> None:
    gpxpy = require("gpxpy", "logs")
    log.format = "GPX"
    log.check_size(len(text), MAX_GPX_BYTES)
    try:
        # The text is decoded already, whatever encoding its first line declares.
        tracks = gpxpy.parse(re.sub(r"\A\s*<\?xml[^>]*>", "", text)).tracks
    except Exception as error:  # gpxpy lets its XML parser's errors through
        raise log.error(
            f"this GPX file is damaged ({first_line(error)}); export it again."
        ) from None
    rows = GrowingTable(log, 5)
    for number, segment in enumerate(part for track in tracks for part in track.segments):
        for point in segment.points:
            time = point.time and point.time.replace(tzinfo=point.time.tzinfo or timezone.utc)
            height_m = math.nan if point.elevation is None else point.elevation
            time_s = time.timestamp() if time else math.nan
            rows.add([time_s, point.latitude, point.longitude, height_m, number])
    table = rows.table()
    if all(map(math.isnan, table[:, 0])):
        raise log.error(
            "it holds no track points with times; export a recorded track, not a route."
        )
    log.found = {"track": ("trkpt", len(table))}
    # A camera's track has a point for each frame, but may stamp them in whole seconds.
    repeated = np.diff(table[:, 0]) == 0
    if repeated.sum() > len(table) / 4:
        table = table[1:][~repeated]
        log.notes.append("kept only the first point of each new stamp")
    position = log.local(table[:, 1:4])
    log.tracks = [
        Trajectory("the track", table[:, 0], position, estimate=table[:, 4], gap_s=DEVICE_GAP_S)
    ]
