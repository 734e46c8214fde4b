"""Calls a SetBool service, for `narcp call`."""

from rclpy.exceptions import InvalidServiceNameException
from rclpy.executors import SingleThreadedExecutor
from std_srvs.srv import SetBool

from narcp_ros.nodes.command_node import command_node
from narcp_ros.support.errors import NarcpError

WAIT_S = 10.0
KIND = "std_srvs/srv/SetBool"


def switch(namespace: str, service: str, value: bool) -> tuple[bool, str]:
    """Whether the node agreed, and what it said."""
    with command_node(namespace) as node:
        try:
            client = node.create_client(SetBool, service)
        except (InvalidServiceNameException, ValueError):
            raise NarcpError(
                f"{service!r:.80} is no service's name; write one such as bridge/engage."
            ) from None
        if not client.wait_for_service(WAIT_S):
            others = [
                name
                for name, kinds in node.get_service_names_and_types()
                if KIND in kinds and name != client.service_name
            ]
            fix = f"there are: {', '.join(sorted(others)[:10])}"
            raise NarcpError(
                f"No node offers {client.service_name}; "
                f"{fix if others else 'start it, and check --namespace and ROS_DOMAIN_ID'}."
            )
        executor = SingleThreadedExecutor(context=node.context)
        executor.add_node(node)
        future = client.call_async(SetBool.Request(data=value))
        executor.spin_until_future_complete(future, WAIT_S)
        if not future.done():
            raise NarcpError(
                f"{client.service_name} did not answer, but may have acted; see `narcp monitor`."
            )
        return bool(future.result().success), str(future.result().message)
