"""Several simulated drones with the same order. They keep apart, and take different places."""

from launch.actions import DeclareLaunchArgument, OpaqueFunction, Shutdown
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from launch import LaunchDescription
from narcp_ros.tools.fly.plan import LAUNCH_ARGUMENTS, plan_from_launch
from narcp_ros.tools.fly.several import several_drones

SHARED = ("policy", "scenario", "vehicle", "seed", "seconds")
ARGUMENTS = {
    "drones": ("3", "How many, in the namespaces /drone1, /drone2 and so on"),
    "order": ("follow side=behind distance=6 height=2", "For all, in words or as a typed line"),
    **{name: LAUNCH_ARGUMENTS[name] for name in SHARED},
}


def typed(value):
    """So that text stays text. launch_ros takes no plain `list` as a type."""
    return value if isinstance(value, list) else ParameterValue(value, value_type=type(value))


def start_nodes(context):
    given = context.launch_configurations
    usual = {name: default for name, (default, _) in LAUNCH_ARGUMENTS.items()}
    plan = plan_from_launch({**usual, **{name: given[name] for name in SHARED}})
    return [
        Node(
            package="narcp_ros",
            executable=each.node.name,
            namespace=each.namespace,
            parameters=[
                *each.node.files,
                {name: typed(value) for name, value in each.node.parameters.items()},
            ],
            remappings=list(each.remaps.items()),
            output="screen",
            on_exit=Shutdown(),
        )
        for each in several_drones(plan, given["drones"], given["order"])
    ]


def generate_launch_description():
    arguments = [
        DeclareLaunchArgument(name, default_value=default, description=about)
        for name, (default, about) in ARGUMENTS.items()
    ]
    return LaunchDescription([*arguments, OpaqueFunction(function=start_nodes)])
