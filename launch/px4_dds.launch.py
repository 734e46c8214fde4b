"""The policy and the PX4 DDS bridge, both disabled. See docs/bridges.md."""

from pathlib import Path

from launch.actions import IncludeLaunchDescription

from launch import LaunchDescription


def generate_launch_description():
    shared = str(Path(__file__).with_name("vehicle.launch.py"))
    return LaunchDescription(
        [IncludeLaunchDescription(shared, launch_arguments=[("bridge", "px4_dds")])]
    )
