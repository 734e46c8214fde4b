"""A simulated pursuit: the nodes that `narcp fly` starts, until Ctrl-C."""

import os

from launch.actions import DeclareLaunchArgument, OpaqueFunction, Shutdown
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from launch import LaunchDescription
from narcp_ros.support.errors import NarcpError
from narcp_ros.tools.fly.plan import LAUNCH_ARGUMENTS, plan_from_launch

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
        Node(
            package="narcp_ros",
            executable=node.name,
            namespace=given["namespace"],
            parameters=[
                *node.files,
                *([own] if own and node.name == "policy" else []),
                {k: ParameterValue(v, value_type=type(v)) for k, v in node.parameters.items()},
            ],
            output="screen",
            on_exit=Shutdown(),
        )
        for node in plan_from_launch(given).nodes()
    ]


def generate_launch_description():
    arguments = [
        DeclareLaunchArgument(name, default_value=default, description=about)
        for name, (default, about) in ARGUMENTS.items()
    ]
    return LaunchDescription([*arguments, OpaqueFunction(function=start_nodes)])
