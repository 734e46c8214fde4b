"""The simulator names that put the stand-in autopilot between the policy and the vehicle."""

import socket

from narcp_ros.bridges.firmware import FIRMWARES
from narcp_ros.support.errors import check_choice, require

FIELD = (47.3977420, 8.5455940, 488.0)  # the simulated world's zero, and the pursuer's home
NAMES = {"mavlink": "px4", **{f"mavlink:{name}": name for name in FIRMWARES}}


def stand_in_firmware(sim: str) -> str | None:
    """The firmware that a simulator's name asks for, or None for any other simulator."""
    if sim.partition(":")[0] != "mavlink":
        return None
    check_choice("simulator", sim, NAMES)
    require("pymavlink", "mavlink")
    return NAMES[sim]


def free_port() -> int:
    """A loopback UDP port that nothing uses now, so no real vehicle is on its other end."""
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])
