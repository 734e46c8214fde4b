"""Which policy nodes run on this computer, in whatever ROS domain. It loads no ROS.

A node holds a name among Linux's abstract sockets, on which it never listens. Unlike a file, that
goes with the process however it ends, and shows to all who share its network, whichever user.
"""

import os
import re
import socket
import uuid
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from narcp_ros.support.errors import NarcpError
from narcp_ros.tools.fly.isolation import private_environment

MAX_NAMESPACE = 70  # bytes; a socket's name holds 107
CUT = "..."
_PREFIX = "narcp-policy-1"  # the number is the version of what follows
_NAME = re.compile(rf"@{_PREFIX}:\w+:(\d+):([01]):(/[\w/.]*)$", re.ASCII | re.MULTILINE)
_OF_NARCP_FLY = re.compile("/fly_[0-9a-f]{6}")


@dataclass(frozen=True, order=True)
class RunningNode:
    domain: int
    namespace: str
    is_local: bool  # it keeps ROS to this computer

    def __str__(self) -> str:
        simulated = self.is_local and _OF_NARCP_FLY.fullmatch(self.namespace)
        kind = "a simulated flight" if simulated else "a node that may fly a real vehicle"
        return f"{kind} (ROS_DOMAIN_ID={self.domain}, --namespace {self.namespace})"

    def join(self) -> None:
        """Set this process's environment so that ROS, once started, finds the node."""
        if self.is_local:
            environment = private_environment(self.domain)
            for name in os.environ.keys() - environment.keys():
                del os.environ[name]
            os.environ.update(environment)
        os.environ["ROS_DOMAIN_ID"] = str(self.domain)


def announce(namespace: str, environment: Mapping[str, str] = os.environ) -> socket.socket:
    """A node with this environment is among `running_nodes` while the result is kept open.

    Whatever starts a node announces it too, so that no other is taken for it while it starts.
    """
    domain, namespace = _domain(environment) or 0, f"/{namespace.strip('/')}"
    is_local = (
        environment.get("ROS_AUTOMATIC_DISCOVERY_RANGE") == "LOCALHOST"
        or environment.get("ROS_LOCALHOST_ONLY") == "1"
    )
    shown = namespace.encode()[:MAX_NAMESPACE].decode(errors="ignore")
    shown += CUT * (shown != namespace)
    held = socket.socket(socket.AF_UNIX)
    held.bind(f"\0{_PREFIX}:{uuid.uuid4().hex[:8]}:{domain}:{is_local:d}:{shown}")
    return held


def running_nodes() -> list[RunningNode]:
    found = _NAME.findall(Path("/proc/net/unix").read_text(errors="replace"))
    return sorted({RunningNode(int(d), name, on == "1") for d, on, name in found})


def find_node(namespace: str | None) -> RunningNode | None:
    """The one node here that fits `namespace` and ROS_DOMAIN_ID, where those are given.

    None means to go by them alone, as for a node on another computer. It never picks among several.
    """
    domain, nodes = _domain(os.environ), running_nodes()
    wanted = None if namespace is None else f"/{namespace.strip('/')}"
    fitting = [n for n in nodes if domain in (None, n.domain) and wanted in (None, n.namespace)]
    if len(fitting) > 1 and (domain is None or wanted is None):
        raise NarcpError(
            f"Several policy nodes run here: {listed(fitting)}; choose one by those two settings."
        )
    if fitting and fitting[0].namespace.endswith(CUT):
        raise NarcpError(f"Here runs {fitting[0]}; give both, with the whole of its namespace.")
    return fitting[0] if fitting else None


def listed(nodes: list[RunningNode]) -> str:
    return ", and ".join(map(str, nodes))


def _domain(environment: Mapping[str, str]) -> int | None:
    if not (text := environment.get("ROS_DOMAIN_ID", "").strip()):
        return None
    try:
        return int(text, 16 if "x" in text else 8 if text[0] == "0" else 10)  # as ROS reads it
    except ValueError:
        raise NarcpError(f"ROS_DOMAIN_ID is {text[:20]!r}; set it to a number, as 42.") from None
