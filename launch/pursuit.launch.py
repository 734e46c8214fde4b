"""A simulated pursuit: the nodes that `narcp fly` starts, until Ctrl-C."""

from launch.actions import DeclareLaunchArgument, OpaqueFunction, Shutdown
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from launch import LaunchDescription
from narcp_ros.tools.fly.plan import LAUNCH_ARGUMENTS, plan_from_launch


def start_nodes(context):
    given = context.launch_configurations
    return [
        Node(
            package="narcp_ros",
            executable=node.name,
            namespace=given["namespace"],
            parameters=[
                *node.files,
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
        for name, (default, about) in LAUNCH_ARGUMENTS.items()
    ]
    return LaunchDescription([*arguments, OpaqueFunction(function=start_nodes)])
