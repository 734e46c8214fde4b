"""The short-lived node of a command, such as `narcp monitor` or `narcp say`."""

import contextlib
import os
from collections.abc import Iterator, Sequence

import rclpy
from rclpy.context import Context
from rclpy.exceptions import InvalidNamespaceException
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions

from narcp_ros.support.errors import NarcpError, first_line

NAME_PREFIX = "narcp_watcher_"


@contextlib.contextmanager
def command_node(namespace: str, ros_arguments: Sequence[str] = ()) -> Iterator[Node]:
    context = Context()
    try:
        arguments = ["narcp", "--ros-args", *ros_arguments]
        rclpy.init(args=arguments, context=context, signal_handler_options=SignalHandlerOptions.NO)
        node = Node(
            f"{NAME_PREFIX}{os.getpid()}",
            namespace=f"/{namespace.strip('/')}",
            context=context,
            start_parameter_services=False,
        )
    except InvalidNamespaceException:
        raise NarcpError(
            f"{namespace!r} is no ROS namespace; use letters, digits and _, as in /drone_2."
        ) from None
    except RuntimeError as error:
        raise NarcpError(
            f"ROS refused to start ({first_line(error).split(', at ')[0]}); check ROS_DOMAIN_ID"
            f"{' and the ROS arguments' if ros_arguments else ''}."
        ) from error
    try:
        yield node
    finally:
        node.destroy_node()
        context.shutdown()
