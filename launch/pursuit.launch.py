"""A simulated pursuit: the nodes that `narcp fly` starts, until Ctrl-C."""

import os

from launch.actions import OpaqueFunction, Shutdown

from launch import LaunchDescription
from narcp_ros.support.errors import NarcpError
from narcp_ros.tools.fly.plan import LAUNCH_ARGUMENTS, plan_from_launch
from narcp_ros.tools.launching import declared, launched

ARGUMENTS = {
    **LAUNCH_ARGUMENTS,
    "policy_params": ("", "Your parameter file for the policy node, over config/policy.yaml"),
}


def start_nodes(context):
    given = context.launch_configurations
    own = os.path.expanduser(given["policy_params"])
    if own and not os.path.isfile(own):  # launch_ros would only warn, and fly without its limits
        raise NarcpError(f"There is no file {own}; correct policy_params.")
    return [
        launched(
            node,
            *([own] if own and node.name == "policy" else []),
            namespace=given["namespace"],
            on_exit=Shutdown(),
        )
        for node in plan_from_launch(given).nodes()
    ]


def generate_launch_description():
    return LaunchDescription([*declared(ARGUMENTS), OpaqueFunction(function=start_nodes)])
