"""Tracks that we do not read, and the command that turns each into GPX."""

import re
import shlex

from narcp_ros.recordings.log import Log

HEAD_BYTES = 4096
_GPSBABEL = "gpsbabel -i %s -f {file} -o gpx -F track.gpx"
CONVERTERS = (  # the format, a pattern for its start, and the command
    ("a FIT file", rb"\A.{8}\.FIT", _GPSBABEL % "garmin_fit"),
    ("a TCX file", rb"<TrainingCenterDatabase", _GPSBABEL % "gtrnctr"),
    ("a KML file", rb"<kml[\s>]", _GPSBABEL % "kml"),
    (
        "a KMZ file",
        rb"\APK\x03\x04.{26}[ -~]*\.kml",
        "unzip -p {file} '*.kml' | gpsbabel -i kml -f - -o gpx -F track.gpx",
    ),
    (
        "a file of SRT subtitles, as DJI's drones write",
        rb"\A\D{0,9}\d+\s+[\d:,]{12} --> ",
        "pipx run --spec dji-drone-metadata-embedder "
        "dji-embed convert gpx {file} --tz-offset 0 -o track.gpx",
    ),
)


def refuse_convertible(log: Log, head: bytes) -> None:
    for name, start, command in CONVERTERS:
        if re.search(start, head, re.DOTALL):
            line = command.format(file=shlex.quote(str(log.path)))
            raise log.error(f"it is {name}; convert it with `{line}`, and name track.gpx.")
