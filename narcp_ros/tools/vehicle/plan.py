"""Which nodes fly a real vehicle. `narcp vehicle` and vehicle.launch.py start exactly these."""

import math
import os
from collections.abc import Mapping
from pathlib import Path

from narcp_ros.support.errors import NarcpError, check_choice
from narcp_ros.support.files import check_unused
from narcp_ros.tools.fly.plan import NodePlan
from narcp_ros.tools.fly.processes import config_file

BRIDGES = ("mavlink", "mavros", "px4_dds")
ARGUMENTS = {
    "fence_radius": "Required: metres from the frame's zero, which is the take-off point",
    "policy": "A shipped name or a bundle's folder",
    "standoff": "Metres to keep from the target",
    "order": "An order to start with, in words or as a typed line",
    "targets": "Names of the targets on targets/NAME/, with commas; by default the bridge's one",
    "vehicle": "How the filter expects it to brake: ardupilot, px4, or a file from `narcp fit`",
    "policy_params": "Your parameter file for the policy node, over config/vehicle.yaml",
    "bridge_params": "Your parameter file for the bridge, over its file in config/",
    "record": "A new folder to record the flight in",
    "namespace": "For a second pursuer",
    "connection": "MAVLink: udpin:HOST:PORT, udpout:HOST:PORT, tcp:HOST:PORT or /dev/NAME[,BAUD]",
    "target_connection": "MAVLink: the same for the target, if it has a link of its own",
    "signing_key_file": "MAVLink: sign with the key in this file, and demand signatures",
}
POLICY_TEXTS = ("policy", "order", "targets", "vehicle")
MAVLINK_TEXTS = ("connection", "target_connection", "signing_key_file")


def vehicle_nodes(bridge: str, given: Mapping[str, str]) -> list[NodePlan]:
    """For the texts of `ARGUMENTS`, each empty or absent if not given. Both start disabled."""
    check_choice("bridge", bridge, BRIDGES)

    def texts(names: tuple[str, ...]) -> dict[str, object]:
        # A shell leaves the ~ in policy:=~/run.
        return {name: os.path.expanduser(given[name]) for name in names if given.get(name)}

    link = texts(MAVLINK_TEXTS)
    if link and bridge != "mavlink":
        raise NarcpError(f"{next(iter(link))} is for the mavlink bridge; drop it for {bridge}.")
    policy = {**texts(POLICY_TEXTS), "fence_radius": _metres(given, "fence_radius")}
    policy["enabled"] = False
    if given.get("standoff"):
        policy["standoff"] = _metres(given, "standoff")
    nodes = [
        NodePlan("policy", policy, _files("vehicle.yaml", given, "policy_params")),
        NodePlan(bridge, link, _files(f"{bridge}.yaml", given, "bridge_params")),
    ]
    if given.get("record"):
        folder = Path(os.path.expanduser(given["record"]))
        check_unused(folder, "choose another folder for record")
        nodes.insert(0, NodePlan("recorder", {"directory": str(folder)}))
    return nodes


def _metres(given: Mapping[str, str], name: str) -> float:
    try:
        value = float(given.get(name, ""))
    except ValueError:
        value = math.nan
    if not 0 < value < math.inf:
        raise NarcpError(
            f"A real vehicle needs a positive {name}; pass --{name.replace('_', '-')} METRES, "
            f"or {name}:=METRES to a launch file."
        )
    return value


def _files(shipped: str, given: Mapping[str, str], name: str) -> tuple[Path, ...]:
    if not (own := os.path.expanduser(given.get(name, ""))):
        return (config_file(shipped),)
    if not os.path.isfile(own):  # launch_ros would only warn, and fly without its limits
        raise NarcpError(f"There is no file {own}; correct {name}.")
    return config_file(shipped), Path(own)
