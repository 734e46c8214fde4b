"""The ROS 2 nodes, and the only package that imports rclpy.

A node is a module here with a `main(argv) -> int`. This file itself loads no ROS.
"""

import importlib
from collections.abc import Sequence
from pathlib import Path

from narcp_ros.exceptions import NarcpError, check_choice, first_line


def node_names() -> list[str]:
    """Found by reading the modules, since importing them needs ROS."""
    modules = sorted(Path(__file__).parent.glob("[!_]*.py"))
    return [path.stem for path in modules if "\ndef main(" in path.read_text(encoding="utf-8")]


def require_ros() -> None:
    try:
        importlib.import_module("rclpy")
    except ImportError as error:
        raise NarcpError(
            f"Cannot import rclpy ({first_line(error)}); source a ROS 2 installation, "
            "or run `pip install '.[ros]'` in the narcp_ros checkout."
        ) from error


def start(name: str, argv: Sequence[str]) -> int:
    """Run a node to its end. `argv` holds its ROS arguments, without a program name."""
    check_choice("node", name, node_names())
    require_ros()
    status: int = importlib.import_module(f"{__name__}.{name}").main(list(argv))
    return status
