"""Decoding a bag's messages, by definitions from the bag, from ROS or from the user."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from narcp_ros.recordings.formats.bag_files import BagChannel, unpacked
from narcp_ros.recordings.log import Log
from narcp_ros.support.errors import first_line, require
from narcp_ros.support.text import decode_text


def decoder(log: Log, channel: BagChannel, folder: Path | None) -> Callable[[bytes], Any] | None:
    """From the bag's own definition of the type, or else the standard one or the user's."""
    typesys = require("rosbags.typesys", "logs")
    try:
        if channel.encoding not in ("cdr", "ros1"):
            raise ValueError(f"its encoding is {channel.encoding!r}, not ROS's")
        if not channel.definition or "\nIDL: " in channel.definition:
            store = typesys.get_typestore(typesys.Stores.ROS2_JAZZY)
        else:
            store = typesys.get_typestore(typesys.Stores.EMPTY)
            store.register(typesys.get_types_from_msg(channel.definition, channel.type))
        if channel.type not in store.fielddefs:
            store.register(typesys.get_types_from_msg(_supplied(channel, folder), channel.type))
    except Exception as error:  # rosbags' parser has no one kind of error
        log.warnings.append(f"skipped {channel.topic}: {first_line(error)}")
        return None
    if channel.encoding == "ros1":
        return lambda data: store.deserialize_ros1(data, channel.type)
    return lambda data: store.deserialize_cdr(unpacked(data), channel.type)


def _supplied(channel: BagChannel, folder: Path | None) -> str:
    """The text of a type's .msg file. Bags from before ROS 2 Iron hold none."""
    package, _, name = channel.type.split("/")
    if folder is None:
        raise ValueError(
            f"the bag lacks its type's definition; add ,definitions=FOLDER, naming the {package} "
            "that it was recorded with"
        )
    paths = [p for p in (folder, *folder.rglob("*.msg")) if p.name == f"{name}.msg"]
    if not paths:
        raise ValueError(f"there is no {name}.msg in {folder}; check definitions=")
    best = min(paths, key=lambda path: (package not in path.parts, len(path.parts), path))
    return decode_text(best.read_bytes())
