"""The policy and one bridge, both disabled. The mavlink, mavros and px4_dds files include this."""

from launch.actions import DeclareLaunchArgument, OpaqueFunction, Shutdown

from launch import LaunchDescription
from narcp_ros.tools.launching import declared, launched
from narcp_ros.tools.vehicle.plan import ARGUMENTS, BRIDGES, vehicle_environment, vehicle_nodes


def nodes(context):
    given = context.launch_configurations
    return [
        launched(
            node,
            namespace=given["namespace"],
            env=vehicle_environment(given),
            # If the policy dies, the bridge lives on to stop the vehicle and say why.
            on_exit=Shutdown() if node.name in BRIDGES else None,
        )
        for node in vehicle_nodes(given["bridge"], given)
    ]


def generate_launch_description():
    arguments = declared({name: ("", about) for name, about in ARGUMENTS.items()})
    bridge = DeclareLaunchArgument("bridge", default_value="mavlink", choices=list(BRIDGES))
    return LaunchDescription([bridge, *arguments, OpaqueFunction(function=nodes)])
