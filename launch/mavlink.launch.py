"""The policy and the MAVLink bridge, both disabled. See docs/vehicle.md."""

from pathlib import Path

from launch.actions import DeclareLaunchArgument, IncludeLaunchDescription

from launch import LaunchDescription

ARGUMENTS = {
    "connection": "udpin:HOST:PORT, udpout:HOST:PORT, tcp:HOST:PORT or /dev/NAME[,BAUD]",
    "target_connection": "The same for the target, if it has a link of its own",
}


def generate_launch_description():
    declared = [
        DeclareLaunchArgument(k, default_value="", description=v) for k, v in ARGUMENTS.items()
    ]
    shared = str(Path(__file__).with_name("vehicle.launch.py"))
    return LaunchDescription(
        [*declared, IncludeLaunchDescription(shared, launch_arguments=[("bridge", "mavlink")])]
    )
