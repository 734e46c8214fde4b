"""Starts a node, and ends it so that its last message still goes out."""

import signal
import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from types import FrameType

import rclpy
from rcl_interfaces.msg import SetParametersResult
from rclpy.executors import SingleThreadedExecutor
from rclpy.impl.rcutils_logger import RcutilsLogger
from rclpy.node import Node
from rclpy.parameter import Parameter
from rclpy.signals import SignalHandlerOptions
from rclpy.utilities import remove_ros_args, try_shutdown

from narcp_ros.nodes.distros import steady_clock
from narcp_ros.nodes.parameters import Parameters
from narcp_ros.support.console import run_guarded
from narcp_ros.support.errors import NarcpError, first_line

STOP_POLL_S = 0.1  # Python runs signal handlers only when the executor's wait returns
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


class NarcpNode(Node):
    """A node with checked parameters (`self.params`), which can end itself."""

    def __init__(self, name: str) -> None:
        try:
            super().__init__(name)
        except RuntimeError as error:
            raise NarcpError(
                f"Cannot create the node ({first_line(error)}); "
                "check the ROS arguments and ROS_DOMAIN_ID."
            ) from error
        self.params = Parameters(self)
        self.stopping = False
        self.failure: BaseException | None = None

    def get_logger(self) -> RcutilsLogger:
        """As in rclpy, which leaves it without a type."""
        logger: RcutilsLogger = Node.get_logger(self)
        return logger

    def set_parameters(self, parameter_list: list[Parameter]) -> list[SetParametersResult]:
        return [self.set_parameters_atomically([parameter]) for parameter in parameter_list]

    def set_parameters_atomically(self, parameter_list: list[Parameter]) -> SetParametersResult:
        """The parameter services call this. Humble has no callbacks before and after a change."""
        parameters = self.params.convert(parameter_list)
        result = super().set_parameters_atomically(parameters)
        if result.successful:
            self.params.announce(parameters)
        return result

    def now_s(self) -> float:
        """ROS time, which is simulated under use_sim_time."""
        return float(self.get_clock().now().nanoseconds * 1e-9)

    def stop(self, failure: BaseException | None = None) -> None:
        """End the process, from any thread. A failure is raised after `close`."""
        self.failure = self.failure or failure
        self.stopping = True

    def close(self) -> None:
        """Called once at the end, whatever caused it, while publishing still works."""


class _StoppedWhileStarting(BaseException):
    """Cuts a slow start short, such as a model's download."""


def run_node(make_node: Callable[[], NarcpNode], argv: Sequence[str] | None = None) -> int:
    """Spin a node until SIGINT, SIGTERM or its own `stop`.

    Args:
        argv: ROS arguments without a program name; by default the command line's.

    Returns:
        The exit status: 0, or 2 after one line on standard error for a NarcpError.
    """
    arguments = list(sys.argv[1:] if argv is None else argv)
    return run_guarded("narcp", lambda: _run(make_node, arguments))


def _run(make_node: Callable[[], NarcpNode], arguments: list[str]) -> None:
    node: NarcpNode | None = None

    def on_signal(_number: int, _frame: FrameType | None) -> None:
        # Under `ros2 launch` SIGINT comes twice, and the second must not cut the ending short.
        for number in STOP_SIGNALS:
            signal.signal(number, signal.SIG_IGN)
        if node is None:
            raise _StoppedWhileStarting
        node.stop()

    with ExitStack() as ending:
        try:
            for number in STOP_SIGNALS:
                signal.signal(number, on_signal)
            _init(arguments)
            ending.callback(try_shutdown)
            node = make_node()
        except _StoppedWhileStarting:
            return
        ending.callback(node.destroy_node)
        ending.callback(node.close)
        node.params.warn_of_unknown()
        node.create_timer(STOP_POLL_S, lambda: None, clock=steady_clock())
        executor = SingleThreadedExecutor()
        executor.add_node(node)
        while not node.stopping:
            executor.spin_once()
    if node.failure:
        raise node.failure


def _init(arguments: list[str]) -> None:
    hint = "pass parameters as `--ros-args -p name:=value` or `--ros-args --params-file FILE`."
    try:
        # rclpy's own handler would close the context before a last publish.
        rclpy.init(args=["narcp", *arguments], signal_handler_options=SignalHandlerOptions.NO)
    except RuntimeError as error:
        cause = first_line(error).split(", at ")[0]
        raise NarcpError(f"ROS refused to start ({cause}); {hint}") from error
    if stray := remove_ros_args(["narcp", *arguments])[1:]:
        raise NarcpError(f"Unknown argument {stray[0]!r}; {hint}")
