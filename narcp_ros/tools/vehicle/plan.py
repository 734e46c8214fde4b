"""Which nodes fly a real vehicle. `narcp vehicle` and vehicle.launch.py start exactly these."""

import math
import os
import time
from collections.abc import Mapping
from pathlib import Path

from narcp_ros.support.errors import NarcpError, check_choice
from narcp_ros.support.files import check_unused
from narcp_ros.tools.doctor.findings import read_waivers
from narcp_ros.tools.fly.isolation import local_environment
from narcp_ros.tools.fly.plan import NodePlan, split_names
from narcp_ros.tools.processes import config_file

BRIDGES = ("mavlink", "mavros", "px4_dds")
WITHOUT_TARGET: dict[str, dict[str, object]] = {
    "mavlink": {"target_system_id": 0},
    "mavros": {"target_mavros_namespace": ""},
    "px4_dds": {"target_fmu_namespace": ""},
}
ARGUMENTS = {
    "fence_radius": "Required: metres from the frame's zero, which is the take-off point",
    "policy": "A shipped name or a bundle's folder",
    "standoff": "Metres to keep from the target",
    "order": "An order to start with, in words or as a typed line",
    "targets": "Names of the targets on targets/NAME/, with commas; by default the bridge's one",
    "bridge_target": "The name of the bridge's own target; by default the first target; or none",
    "vehicle": "How the filter expects it to brake: ardupilot, px4, or a file from `narcp fit`",
    "policy_params": "Your parameter file for the policy node, over config/vehicle.yaml",
    "bridge_params": "Your parameter file for the bridge, over its file in config/",
    "record": "A new folder to record in, by default runs/vehicle-DATE-TIME; or false",
    "waive": "The checks of `narcp doctor` that may fail, each by its name, with commas",
    "network": "true lets ROS reach other computers, where anyone could fly the vehicle",
    "namespace": "For a second pursuer",
    "connection": "MAVLink: udpin:HOST:PORT, udpout:HOST:PORT, tcp:HOST:PORT or /dev/NAME[,BAUD]",
    "target_connection": "MAVLink: the same for the target, if it has a link of its own",
    "signing_key_file": "MAVLink: sign with the key in this file, and demand signatures",
}
YES, NO = ("true", "on", "yes"), ("false", "off", "no", "none")
POLICY_TEXTS = ("policy", "order", "vehicle")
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
    names, own = split_names(given.get("targets", "")), given.get("bridge_target", "").strip()
    if own.lower() in NO:
        link.update(WITHOUT_TARGET[bridge])
    elif names or own:
        link["target_name"] = own = own or names[0]
        names = names if own in names else (own, *names)
    if names:
        policy["targets"] = ",".join(names)
    if waived := read_waivers(split_names(given.get("waive", ""))):
        link["waive"] = ",".join(waived)
    nodes = [
        NodePlan("policy", policy, _files("vehicle.yaml", given, "policy_params")),
        NodePlan(bridge, link, _files(f"{bridge}.yaml", given, "bridge_params")),
    ]
    if given.get("record", "").lower() not in NO:
        nodes.insert(0, NodePlan("recorder", {"directory": str(_recording_folder(given))}))
    return nodes


def vehicle_environment(
    given: Mapping[str, str], base: Mapping[str, str] = os.environ
) -> dict[str, str]:
    """For the nodes. DDS is unauthenticated, so unless told they keep to this computer."""
    network = given.get("network", "").lower() or "false"
    check_choice("value of network", network, (*YES, *NO))
    if network in YES:
        return dict(base)
    if "zenoh" in base.get("RMW_IMPLEMENTATION", ""):
        raise NarcpError(
            "Zenoh's router cannot be kept to this computer from here; make it listen on loopback "
            "only and pass --network true, or unset RMW_IMPLEMENTATION."
        )
    return local_environment(base)


def _recording_folder(given: Mapping[str, str]) -> Path:
    if given.get("record", "").lower() in ("", *YES):
        drone = given.get("namespace", "").strip("/").replace("/", "-") or "vehicle"
        folder = Path("runs", f"{drone}-{time.strftime('%Y%m%d-%H%M%S')}")
    else:
        folder = Path(os.path.expanduser(given["record"]))
    check_unused(folder, "choose another folder for record")
    nearest = next(filter(os.path.exists, (folder.absolute(), *folder.absolute().parents)))
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):  # the flight would go unrecorded
        raise NarcpError(f"Cannot record in {folder}; set record to another folder, or to false.")
    return folder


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
