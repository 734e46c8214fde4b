"""The nodes of several simulated drones that hear each other, and follow one target."""

from dataclasses import dataclass, replace

from narcp_ros.support.errors import NarcpError
from narcp_ros.tools.fly.plan import FlightPlan, NodePlan

MOST_DRONES = 8
APART_M = 6.0  # at the start


@dataclass(frozen=True)
class DroneNode:
    namespace: str
    node: NodePlan
    remaps: dict[str, str]


def several_drones(plan: FlightPlan, count: str, order: str) -> list[DroneNode]:
    """Each has a simulator of its own. The target that they all hear is the first one's."""
    if count not in map(str, range(2, MOST_DRONES + 1)):
        raise NarcpError(f"The argument drones is {count!r:.20}; give 2 to {MOST_DRONES}.")
    namespaces = [f"/drone{number + 1}" for number in range(int(count))]
    nodes = []
    for number, namespace in enumerate(namespaces):
        further: dict[str, dict[str, object]] = {
            "sim": {"start_offset": [0.0, APART_M * number, 0.0]},
            "policy": {"peers": ",".join(namespaces), "order": order},
        }
        for node in plan.nodes():
            remaps = (
                {"target/odom": f"{namespaces[0]}/target/odom"} if node.name == "policy" else {}
            )
            node = replace(node, parameters={**node.parameters, **further[node.name]})
            nodes.append(DroneNode(namespace, node, remaps))
    return nodes
