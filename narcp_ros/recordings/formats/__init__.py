"""One reader for each family of formats, chosen by a file's first bytes and never by its name."""

import re
from pathlib import Path

from narcp_ros.recordings.formats import ardupilot, bag_files, bags, px4, tables
from narcp_ros.recordings.log import Log
from narcp_ros.recordings.source import Source
from narcp_ros.support.errors import NarcpError

BAG_SUFFIXES = (".mcap", ".db3", ".zstd", ".bag")


def read_log(source: Source) -> Log:
    log = Log(source.path)
    if source.path.is_dir():
        files = _bag_files(log)
    else:
        files = [source.path]
        head = _head(log)
        if not head.startswith(bag_files.MAGICS):
            _read_other(log, head, source)
            return log
    _refuse_table_options(log, source)
    bags.read_bag(log, files, source)
    return log


def _read_other(log: Log, head: bytes, source: Source) -> None:
    if source.own_topic or source.target_topic or source.command_topic:
        raise log.error("only bags have topics to choose from; leave out the topic options.")
    if head.startswith(px4.MAGIC):
        _refuse_table_options(log, source)
        px4.read_ulog(log)
    elif head.startswith(ardupilot.MAGICS):
        _refuse_table_options(log, source)
        ardupilot.read_dataflash(log, binary=head.startswith(ardupilot.BINARY_MAGIC))
    else:
        tables.read_table(log, source)


def _refuse_table_options(log: Log, source: Source) -> None:
    # In a pair of logs they may be meant for the other one.
    if (source.time_unit or source.frame != "enu") and source.target is None:
        raise log.error("its format fixes the time unit and frame; leave out those options.")


def _head(log: Log) -> bytes:
    try:
        if not log.path.is_file():
            raise log.error("there is no such file or folder; check the path.")
        with log.path.open("rb") as file:
            head = file.read(16)
    except OSError as error:
        raise NarcpError(f"{log.path}: {error.strerror}; check its permissions.") from error
    if not head:
        raise log.error("the file is empty; check that the recorder ran.")
    return head


def _bag_files(log: Log) -> list[Path]:
    """A bag's parts in order. metadata.yaml is not needed: a killed recorder may leave none."""
    files = [path for path in log.path.iterdir() if path.suffix in BAG_SUFFIXES and path.is_file()]
    if len({re.sub(r"_\d+$", "", path.name.split(".")[0]) for path in files}) != 1:
        raise log.error(
            f"the folder holds {'several bags' if files else 'no .mcap or .db3 file'}; "
            "name one bag's folder, or one file."
        )
    return sorted(files, key=lambda path: (len(path.name), path.name))
