"""The policy and one bridge, both disabled. The mavlink, mavros and px4_dds files include this."""

import math
from pathlib import Path

from launch.actions import DeclareLaunchArgument, OpaqueFunction, Shutdown
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from launch import LaunchDescription
from narcp_ros.support.errors import NarcpError
from narcp_ros.support.files import check_unused

CONFIG = Path(__file__).parents[1] / "config"
ARGUMENTS = {
    "fence_radius": "Required: metres from the frame's zero, which is the take-off point",
    "policy": "A shipped name or a bundle's folder (fast)",
    "standoff": "Metres to keep from the target",
    "policy_params": "Your parameter file for the policy node, over config/vehicle.yaml",
    "bridge_params": "Your parameter file for the bridge, over its file in config/",
    "record": "A new folder to record the flight in",
    "namespace": "For a second pursuer",
}


def metres(given, name):
    try:
        value = float(given[name])
    except ValueError:
        value = math.nan
    if not 0 < value < math.inf:
        raise NarcpError(f"A real vehicle needs a positive {name}; pass {name}:=METRES.")
    return value


def own_file(given, name):
    # launch_ros would only warn of a missing file, and fly without its limits.
    if given[name] and not Path(given[name]).is_file():
        raise NarcpError(f"There is no file {given[name]}; correct {name}.")
    return [given[name]] if given[name] else []


def nodes(context):
    given = context.launch_configurations

    def texts(*names):
        return {key: ParameterValue(given[key], value_type=str) for key in names if given.get(key)}

    def node(executable, *parameters, **options):
        return Node(
            package="narcp_ros",
            executable=executable,
            namespace=given["namespace"],
            parameters=list(parameters),
            output="screen",
            **options,
        )

    bridge = given["bridge"]
    policy = {**texts("policy"), "fence_radius": metres(given, "fence_radius"), "enabled": False}
    if given["standoff"]:
        policy["standoff"] = metres(given, "standoff")
    started = [
        # If the policy dies, the bridge lives on to stop the vehicle and say why.
        node("policy", CONFIG / "vehicle.yaml", *own_file(given, "policy_params"), policy),
        node(
            bridge,
            CONFIG / f"{bridge}.yaml",
            *own_file(given, "bridge_params"),
            texts("connection", "target_connection"),
            on_exit=Shutdown(),
        ),
    ]
    if given["record"]:
        check_unused(Path(given["record"]), "choose another folder for record")
        started.insert(0, node("recorder", {"directory": texts("record")["record"]}))
    return started


def generate_launch_description():
    declared = [
        DeclareLaunchArgument(name, default_value="", description=about)
        for name, about in ARGUMENTS.items()
    ]
    bridge = DeclareLaunchArgument(
        "bridge", default_value="mavlink", choices=["mavlink", "mavros", "px4_dds"]
    )
    return LaunchDescription([bridge, *declared, OpaqueFunction(function=nodes)])
