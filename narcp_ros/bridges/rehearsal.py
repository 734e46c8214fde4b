"""The simulator names that put the stand-in autopilot between the policy and the vehicle."""

import socket

from narcp_ros.bridges.firmware import FIRMWARES
from narcp_ros.support.errors import check_choice, require

FIELD = (47.3977420, 8.5455940, 488.0)  # the simulated world's zero, and the pursuer's home
# Simulated vehicles are set up as docs/vehicle.md advises, with a fence beyond any flight.
ADVISED_PARAMETERS: dict[str, dict[str, float]] = {
    "ardupilot": {"GUID_TIMEOUT": 1.0, "FENCE_ENABLE": 1, "FENCE_TYPE": 2, "FENCE_RADIUS": 1e5},
    "px4": {"COM_OBL_RC_ACT": 5, "COM_RC_OVERRIDE": 3, "GF_MAX_HOR_DIST": 1e5},
}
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
