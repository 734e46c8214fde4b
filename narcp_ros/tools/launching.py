"""What the launch files share."""

from collections.abc import Mapping
from typing import Any

from launch.actions import DeclareLaunchArgument
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from narcp_ros.tools.fly.plan import NodePlan


def declared(arguments: Mapping[str, tuple[str, str]]) -> list[Any]:
    """Each name has a default and a description."""
    return [
        DeclareLaunchArgument(name, default_value=default, description=about)
        for name, (default, about) in arguments.items()
    ]


def launched(node: NodePlan, *more_files: str, **options: Any) -> Any:
    # Typed, so that text stays text. launch_ros takes no plain `list` as a type.
    values = {
        name: value if isinstance(value, list) else ParameterValue(value, value_type=type(value))
        for name, value in node.parameters.items()
    }
    parameters = [*node.files, *more_files, values]
    return Node(
        package="narcp_ros", executable=node.name, parameters=parameters, output="screen", **options
    )
