"""The DDS bridge on real PX4: a flight, and each fault that DDS can show.

    python benchmarks/bridge_dds.py px4:PATH AGENT_PORT

Source the px4_msgs of that PX4, and first start a `MicroXRCEAgent udp4 -p AGENT_PORT` that serves
no real vehicle. The bridge is a process of its own, and a steady command stands for the policy.
"""

import argparse
import json
import math
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import Any

from diagnostic_msgs.msg import DiagnosticStatus
from geometry_msgs.msg import TwistStamped
from nav_msgs.msg import Odometry
from policy_rig import BEST_EFFORT, LATCHED, Rig, private_rig
from std_srvs.srv import SetBool

from narcp_ros.bridges import ros_messages
from narcp_ros.bridges.firmware import PX4
from narcp_ros.bridges.rehearsal import free_port
from narcp_ros.core.state import Command
from narcp_ros.support.console import run_guarded
from narcp_ros.support.errors import NarcpError
from narcp_ros.tools.fly.episode import draw_episode
from narcp_ros.tools.processes import Child, node_command
from narcp_ros.tools.sitl.programs import program_of
from narcp_ros.tools.sitl.simulator import FirmwareSimulator

NAMESPACES = {"fmu_namespace": "/sitl_1/fmu", "target_fmu_namespace": "/sitl_2/fmu"}
# There is no policy node, and DDS cannot read the autopilot's parameters.
WAIVED = "vehicle,confirm_orders,fence_radius,take_over,loss_action,loss_timeout,autopilot_fence"


class Operator:
    def __init__(self, rig: Rig, simulator: FirmwareSimulator) -> None:
        self.rig, self.command = rig, Command()
        self.status: dict[str, str] = {}
        self.stamps_s: dict[str, list[float]] = {"uav": [], "target": []}
        node = rig.node
        rig.leave_states_to_a_bridge()
        parameters = {**NAMESPACES, "hover_timeout": 0, "waive": WAIVED}
        rig.child = Child(node_command("px4_dds", parameters), rig.folder / "bridge.log")
        node.create_subscription(DiagnosticStatus, "bridge/status", self._on_status, LATCHED)
        for role in self.stamps_s:
            node.create_subscription(
                Odometry, f"{role}/odom", partial(self._on_state, role), BEST_EFFORT
            )
        self._commands = node.create_publisher(TwistStamped, "uav/cmd_vel", 10)
        self._clients = {
            n: node.create_client(SetBool, f"bridge/{n}") for n in ("engage", "enable")
        }
        self.policy = node.create_timer(0.1, self._publish)
        node.create_timer(0.03, simulator.poll)

    def call(self, service: str, value: bool = True) -> bool:
        self.rig.until(self._clients[service].service_is_ready, "the bridge")
        future = self._clients[service].call_async(SetBool.Request(data=value))
        self.rig.until(future.done, "an answer")
        return bool(future.result().success)

    def wait(self, done: Callable[[dict[str, str]], bool]) -> float:
        since_s = time.monotonic()
        self.rig.until(lambda: self.status and done(self.status), "a status", 30)
        return round(time.monotonic() - since_s, 2)

    def engage(self) -> None:
        self.wait(lambda status: status["obstacle"] == "none")
        self.call("engage")
        self.wait(lambda status: status["reason"] == "confirmed")

    def _publish(self) -> None:
        stamp = ros_messages.stamp_at(0)
        self._commands.publish(ros_messages.twist_from_command(self.command, stamp, ""))

    def _on_status(self, status: DiagnosticStatus) -> None:
        self.status = {pair.key: pair.value for pair in status.values}

    def _on_state(self, role: str, message: Odometry) -> None:
        self.stamps_s[role].append(ros_messages.stamp_seconds(message.header.stamp))


def trials(operator: Operator, simulator: FirmwareSimulator) -> Iterator[tuple[str, Any, bool]]:
    """Each one's name, what was seen, and whether that is right."""
    (own, target), spin = simulator.station.links, operator.rig.spin
    operator.engage()
    operator.command = Command((2.0, 1.0, 0.5), 0.3)
    spin(6)
    state, _ = own.truth()
    error = math.dist([*state.velocity, 5 * state.yaw_rate], [2.0, 1.0, 0.5, 1.5])
    yield "flight", [round(x, 2) for x in (*state.velocity, state.yaw_rate)], error < 1

    operator.policy.cancel()
    reported_s = operator.wait(lambda status: status["reason"] == "no_commands")
    spin(5)
    yield "dead_policy", reported_s, own.mode == PX4.hold_mode
    operator.command = Command()
    operator.policy.reset()

    operator.engage()
    own.set_mode(PX4.hold_mode)
    operator.call("enable")
    spin(0.5)
    yield "stale_mode", operator.status["reason"], operator.status["reason"] != "confirmed"

    operator.engage()
    target.set_parameter("SIM_GPS_USED", 0)
    flagged_s = operator.wait(lambda status: status["target_estimator"] == "invalid")
    spin(2)
    yield "target_gps", flagged_s, time.time() - operator.stamps_s["target"][-1] > 1.9

    own.set_parameter("SIM_GPS_USED", 0)
    flagged_s = operator.wait(lambda status: status["obstacle"] == "bad_estimate")
    yield "own_gps", flagged_s, not operator.call("engage")
    stamps_s = operator.stamps_s["uav"]
    yield "stamps", len(stamps_s), stamps_s == sorted(set(stamps_s))


def measure(sim: str, agent_port: int) -> None:
    if (program := program_of(sim)) is None or program.firmware is not PX4:
        raise NarcpError(f"{sim!r} is no PX4; give px4:PATH.")
    simulator = FirmwareSimulator(replace(program, agent_port=agent_port), free_port())
    with private_rig() as rig, closing(simulator):
        simulator.reset(draw_episode("circle", seed=0, standoff_m=30.0))
        for name, seen, passed in trials(Operator(rig, simulator), simulator):
            print(json.dumps({"trial": name, "seen": seen, "passed": bool(passed)}), flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sim", help="px4:PATH")
    parser.add_argument("agent_port", type=int)
    args = parser.parse_args()
    return run_guarded("bridge_dds", lambda: measure(args.sim, args.agent_port))


if __name__ == "__main__":
    raise SystemExit(main())
