"""One reader for each family of formats, chosen by a file's first bytes and never by its name."""

import re
from pathlib import Path

from narcp_ros.recordings.formats import (
    ardupilot,
    bag_files,
    bags,
    converters,
    flights,
    gpx,
    nmea,
    px4,
    tables,
    tlog,
)
from narcp_ros.recordings.log import Log
from narcp_ros.recordings.source import Source
from narcp_ros.support.errors import NarcpError
from narcp_ros.support.text import decode_text

BAG_SUFFIXES = (".mcap", ".db3", ".zstd", ".bag")


def read_log(source: Source) -> Log:
    log = Log(flights.bag_of(source.path))
    if (log.path / flights.LOG_NAME).is_file():
        flights.read_flight(log)
        _refuse_table_options(log, source)
        return log
    if source.path.is_dir():
        files = parts_of_bag(log)
    else:
        files = [source.path]
        head = _head(log)
        if not head.startswith(bag_files.MAGICS):
            _read_other(log, head, source)
            return log
    _refuse_table_options(log, source)
    bags.read_bag(log, files, source)
    if log.path != source.path:
        flights.add_truth(log, source.path)
    return log


def _read_other(log: Log, head: bytes, source: Source) -> None:
    if source.command_topic:
        raise log.error("only bags have a topic of commands; leave out command_topic.")
    if head.startswith((px4.MAGIC, *ardupilot.MAGICS)):
        _refuse_topics(log, source)
        if head.startswith(px4.MAGIC):
            px4.read_ulog(log)
        else:
            ardupilot.read_dataflash(log, binary=head.startswith(ardupilot.BINARY_MAGIC))
    elif tlog.FRAME.match(head):
        tlog.read_tlog(log, source)
    else:
        converters.refuse_convertible(log, head)
        log.check_size(log.path.stat().st_size, tables.MAX_TABLE_BYTES)
        text = decode_text(log.path.read_bytes())
        if not (gpx.is_gpx(text) or nmea.is_nmea(text)):
            tables.read_table(log, text, source)
            return
        _refuse_topics(log, source)
        (gpx.read_gpx if gpx.is_gpx(text) else nmea.read_nmea)(log, text)
    _refuse_table_options(log, source)


# In a pair of logs, an option may be meant for the other one.
def _refuse_topics(log: Log, source: Source) -> None:
    if (source.own_topic or source.target_topic) and source.target is None:
        raise log.error("it holds one vehicle and no topics; leave out the topic options.")


def _refuse_table_options(log: Log, source: Source) -> None:
    given = source.time_unit or source.length_unit or source.frame not in (None, "enu")
    if given and source.target is None:
        raise log.error("its format fixes the units and frame; leave out those options.")


def _head(log: Log) -> bytes:
    try:
        if not log.path.is_file():
            raise log.error("there is no such file or folder; check the path.")
        with log.path.open("rb") as file:
            head = file.read(converters.HEAD_BYTES)
    except OSError as error:
        raise NarcpError(f"{log.path}: {error.strerror}; check its permissions.") from error
    if not head:
        raise log.error("the file is empty; check that the recorder ran.")
    return head


def parts_of_bag(log: Log) -> list[Path]:
    """A bag's parts in order. metadata.yaml is not needed: a killed recorder may leave none."""
    if log.path.is_file():
        return [log.path]
    files = [path for path in log.path.iterdir() if path.suffix in BAG_SUFFIXES and path.is_file()]
    if len({re.sub(r"_\d+$", "", path.name.split(".")[0]) for path in files}) != 1:
        raise log.error(
            f"the folder holds {'several bags' if files else 'no .mcap or .db3 file'}; "
            "name one bag's folder, or one file."
        )
    return sorted(files, key=lambda path: (len(path.name), path.name))
