"""Keeping ROS to this computer, and a simulated flight away from every other ROS graph."""

import os
import random
import socket
from collections.abc import Mapping

from narcp_ros.support.errors import NarcpError

DOMAINS = range(1, 102)  # higher ones share ports with Linux's ephemeral range
# Each of these can carry discovery to another machine, whatever the discovery range says.
REMOTE_DISCOVERY = (
    "ROS_STATIC_PEERS",
    "ROS_DISCOVERY_SERVER",
    "ROS_SUPER_CLIENT",
    "ROS_LOCALHOST_ONLY",
    "FASTRTPS_DEFAULT_PROFILES_FILE",
    "FASTDDS_DEFAULT_PROFILES_FILE",
    "CYCLONEDDS_URI",
)


def unused_domain() -> int:
    """A ROS domain that is not the user's own, and that no process on this machine is in."""
    own = os.environ.get("ROS_DOMAIN_ID", "").strip()
    for domain in random.SystemRandom().sample(DOMAINS, len(DOMAINS)):
        # RTPS gives a domain's first participants these discovery ports.
        ports = (7410 + 250 * domain + 2 * participant for participant in range(4))
        if str(domain) != own and all(map(_is_free, ports)):
            return domain
    raise NarcpError("Every ROS domain on this machine is in use; stop some ROS processes.")


def private_environment(domain: int, base: Mapping[str, str] = os.environ) -> dict[str, str]:
    """`base`, changed so that a node finds only nodes of this domain on this machine."""
    return {**local_environment(base), "ROS_DOMAIN_ID": str(domain)}


def local_environment(base: Mapping[str, str] = os.environ) -> dict[str, str]:
    """`base`, changed so that a node on DDS finds, and is found by, only nodes on this machine."""
    kept = {name: value for name, value in base.items() if name not in REMOTE_DISCOVERY}
    if "a" <= base.get("ROS_DISTRO", "") < "iron":  # these know no discovery range
        kept["ROS_LOCALHOST_ONLY"] = "1"
    return {**kept, "ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST"}


def _is_free(port: int) -> bool:
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as probe:
        try:
            probe.bind(("127.0.0.1", port))
        except OSError:
            return False
    return True
