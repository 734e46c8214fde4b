"""The ROS 2 nodes, and the only package that imports rclpy.

`names.py` lists them. This file itself loads no ROS.
"""

import importlib
from collections.abc import Sequence

from narcp_ros.nodes.names import NODES
from narcp_ros.support.errors import NarcpError, check_choice, first_line, require


def require_ros() -> None:
    try:
        importlib.import_module("rclpy")
    except ImportError as error:
        raise NarcpError(
            f"Cannot import rclpy ({first_line(error)}); source a ROS 2 installation, "
            "or run `pip install '.[ros]'` in the narcp_ros checkout."
        ) from error


def require_camera() -> None:
    from narcp_ros.bridges.ros_messages import generated_messages

    require("cv2", "camera")
    if not generated_messages():
        raise NarcpError(
            "Flying by sight needs our ROS messages, which pip does not build; run `make setup` "
            "or `colcon build`, then `. install/setup.bash`."
        )


def start(name: str, argv: Sequence[str]) -> int:
    """Run a node to its end. `argv` holds its ROS arguments, without a program name."""
    check_choice("node", name, NODES)
    require_ros()
    if name == "camera":
        require_camera()
    status: int = importlib.import_module(f"{__name__}.{name}").main(list(argv))
    return status
