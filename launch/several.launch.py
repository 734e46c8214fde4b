"""Several simulated drones with the same order. They keep apart, and take different places."""

from launch.actions import OpaqueFunction, Shutdown

from launch import LaunchDescription
from narcp_ros.tools.fly.plan import LAUNCH_ARGUMENTS, plan_from_launch
from narcp_ros.tools.fly.several import several_drones
from narcp_ros.tools.launching import declared, launched

SHARED = ("policy", "scenario", "vehicle", "seed", "seconds")
ARGUMENTS = {
    "drones": ("3", "How many, in the namespaces /drone1, /drone2 and so on"),
    "order": ("follow side=behind distance=6 height=2", "For all, in words or as a typed line"),
    **{name: LAUNCH_ARGUMENTS[name] for name in SHARED},
}


def start_nodes(context):
    given = context.launch_configurations
    usual = {name: default for name, (default, _) in LAUNCH_ARGUMENTS.items()}
    plan = plan_from_launch({**usual, **{name: given[name] for name in SHARED}})
    return [
        launched(
            each.node,
            namespace=each.namespace,
            remappings=list(each.remaps.items()),
            on_exit=Shutdown(),
        )
        for each in several_drones(plan, given["drones"], given["order"])
    ]


def generate_launch_description():
    return LaunchDescription([*declared(ARGUMENTS), OpaqueFunction(function=start_nodes)])
