"""The shipped rqt and RViz layouts, for any namespace. Both tools store absolute topic names."""

import re
from pathlib import Path

from narcp_ros.support.errors import NarcpError
from narcp_ros.tools.processes import config_file


def layout_for(name: str, namespace: str, folder: Path) -> Path:
    """Write a copy of a file of config/ into `folder`, with its topics in the namespace."""
    prefix = f"/{namespace.strip('/')}".rstrip("/")
    # rqt evaluates its perspective's values as Python, so nothing but a name may get in.
    if not re.fullmatch(r"(/[A-Za-z_]\w*)*", prefix, re.ASCII):
        raise NarcpError(
            f"{namespace!r} is no ROS namespace; use letters, digits and _, as in /drone_2."
        )
    text = config_file(name).read_text(encoding="utf-8")
    copy = folder / name
    copy.write_text(re.sub(r"(?=/(?:narcp|uav|target)/)", prefix, text), encoding="utf-8")
    return copy
