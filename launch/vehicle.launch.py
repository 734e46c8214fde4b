"""The policy and one bridge, both disabled. The mavlink, mavros and px4_dds files include this."""

from launch.actions import DeclareLaunchArgument, OpaqueFunction, Shutdown
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from launch import LaunchDescription
from narcp_ros.tools.vehicle.plan import ARGUMENTS, BRIDGES, vehicle_environment, vehicle_nodes


def nodes(context):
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
            env=vehicle_environment(given),
            output="screen",
            # If the policy dies, the bridge lives on to stop the vehicle and say why.
            on_exit=Shutdown() if node.name in BRIDGES else None,
        )
        for node in vehicle_nodes(given["bridge"], given)
    ]


def generate_launch_description():
    declared = [
        DeclareLaunchArgument(name, default_value="", description=about)
        for name, about in ARGUMENTS.items()
    ]
    bridge = DeclareLaunchArgument("bridge", default_value="mavlink", choices=list(BRIDGES))
    return LaunchDescription([bridge, *declared, OpaqueFunction(function=nodes)])
