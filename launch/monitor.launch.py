"""rqt with the latency, the errors and the diagnostics; the markers node; RViz if asked for."""

import shutil
import tempfile
from pathlib import Path

from launch.actions import (
    DeclareLaunchArgument,
    ExecuteProcess,
    LogInfo,
    OpaqueFunction,
    RegisterEventHandler,
    Shutdown,
)
from launch.conditions import IfCondition
from launch.event_handlers import OnShutdown
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node
from launch_ros.substitutions import ExecutableInPackage

from launch import LaunchDescription
from narcp_ros.tools.monitor.layouts import layout_for

WAIT_S = "3600"


def start_tools(context):
    namespace = context.launch_configurations["namespace"]
    folder = Path(tempfile.mkdtemp(prefix="narcp-monitor-"))
    perspective = layout_for("monitor.perspective", namespace, folder)
    clock = [{"use_sim_time": LaunchConfiguration("use_sim_time")}]
    rqt = ExecuteProcess(
        cmd=[ExecutableInPackage("rqt_gui", "rqt_gui"), "--perspective-file", str(perspective)],
        output="screen",
        on_exit=Shutdown(),
    )
    narcp = ExecutableInPackage("narcp", "narcp_ros")
    return [
        RegisterEventHandler(OnShutdown(on_shutdown=lambda *_: shutil.rmtree(folder, True))),
        Node(package="narcp_ros", executable="markers", namespace=namespace, parameters=clock),
        Node(
            package="rviz2",
            executable="rviz2",
            arguments=["-d", str(layout_for("monitor.rviz", namespace, folder))],
            parameters=clock,
            condition=IfCondition(LaunchConfiguration("rviz")),
        ),
        # rqt_plot drops, without a word, every topic that does not exist when it opens.
        LogInfo(msg="rqt opens as soon as the policy node is heard."),
        ExecuteProcess(
            cmd=[narcp, "monitor", "--once", "--wait", WAIT_S, f"--namespace={namespace}"],
            output="screen",
            on_exit=lambda event, _: [rqt if event.returncode == 0 else Shutdown()],
        ),
    ]


def generate_launch_description():
    return LaunchDescription(
        [
            DeclareLaunchArgument("namespace", default_value="", description="Of the drone"),
            DeclareLaunchArgument("rviz", default_value="false", description="Also open RViz"),
            DeclareLaunchArgument(
                "use_sim_time", default_value="false", description="As the policy node's"
            ),
            OpaqueFunction(function=start_tools),
        ]
    )
