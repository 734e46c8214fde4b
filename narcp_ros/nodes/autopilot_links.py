"""A simulated autopilot as a part of the sim node: the stand-in, or a firmware's own simulator."""

import time
from abc import ABC, abstractmethod
from functools import partial
from typing import TYPE_CHECKING, Any, cast

from diagnostic_msgs.msg import DiagnosticStatus
from geometry_msgs.msg import TwistStamped
from rclpy.node import Node
from std_srvs.srv import SetBool

from narcp_ros.bridges.engagement import Phase
from narcp_ros.bridges.rehearsal import ADVISED_PARAMETERS, stand_in_firmware
from narcp_ros.bridges.ros_messages import command_from_twist
from narcp_ros.core.rotation import Quaternion, from_yaw
from narcp_ros.core.state import Command, State
from narcp_ros.nodes import qos
from narcp_ros.tasks.flight.simulator import Simulator
from narcp_ros.tools.sitl.programs import program_of

if TYPE_CHECKING:
    from narcp_ros.tools.sitl.simulator import FirmwareSimulator

RETRY_S = 0.5


class AutopilotLink(ABC):
    """Follows the bridge that serves a simulated autopilot, and can play its operator."""

    def __init__(self, node: Node) -> None:
        self.reason = "No MAVLink bridge has reported on bridge/status."
        self._phase = ""
        self._client = node.create_client(SetBool, "bridge/engage")
        self._call: Any = None
        self._retry_at_s = 0.0
        node.create_subscription(DiagnosticStatus, "bridge/status", self._on_status, qos.LATCHED)

    @property
    def flying(self) -> bool:
        """Whether the policy's commands reach the vehicle."""
        return self._phase == Phase.FLYING.value

    @abstractmethod
    def exchange(self, own: State, target: State) -> Command:
        """Take the simulator's states, and return what the pursuer flies."""

    @abstractmethod
    def close(self) -> None:
        """Release what is not the simulator's."""

    def attitude(self, own: State) -> Quaternion:
        """The pursuer's true one. The stand-in stays level."""
        return from_yaw(own.yaw)

    def measures(self) -> dict[str, float]:
        """More for the flight's log."""
        return {}

    def engage(self) -> None:
        """Do the operator's part. Call it until `flying`, and only in a ROS domain of its own."""
        due = self._phase == Phase.DISABLED.value and time.monotonic() >= self._retry_at_s
        if due and self._client.service_is_ready():
            if self._call is not None:
                self._client.remove_pending_request(self._call)
            self._call = self._client.call_async(SetBool.Request(data=True))
            self._retry_at_s = time.monotonic() + RETRY_S

    def _on_status(self, status: DiagnosticStatus) -> None:
        self.reason = status.message
        values = {pair.key: pair.value for pair in status.values}
        self._phase = values.get("phase", "")
        if values.get("obstacle") == "check_failed":
            self.reason += f" These fail: {values['failed_checks']}."


class StandInLink(AutopilotLink):
    """Carries a simulated world over MAVLink to a bridge that listens on a loopback port."""

    def __init__(self, node: Node, firmware: str, port: int) -> None:
        from narcp_ros.bridges.stand_in.pair import StandIn  # needs pymavlink

        super().__init__(node)
        self.stand_in = StandIn(firmware, port)
        self.stand_in.own.parameters.update(ADVISED_PARAMETERS[firmware])
        for name, action in (
            ("link", partial(setattr, self.stand_in, "link_up")),
            ("uplink", partial(setattr, self.stand_in, "uplink_up")),
            ("gps", self.stand_in.own.set_gps),
            ("target_gps", self.stand_in.target.set_gps),
        ):
            node.create_service(SetBool, f"stand_in/{name}", partial(_switch, action))
        node.create_service(SetBool, "stand_in/mode_switch", self._on_mode_switch)

    def exchange(self, own: State, target: State) -> Command:
        return self.stand_in.exchange(own, target, time.monotonic())

    def engage(self) -> None:
        if self.stand_in.received["HEARTBEAT"]:  # so the bridge is ours
            super().engage()

    def close(self) -> None:
        self.stand_in.close()

    def _on_mode_switch(self, request: Any, response: Any) -> Any:
        """The pilot's switch: true gives the vehicle to the bridge, false takes it back."""
        behaviour = self.stand_in.behaviour
        mode = behaviour.external_mode if request.data else behaviour.piloted_mode
        response.success = self.stand_in.switch_mode(mode)
        if not response.success:
            response.message = (
                "The mode needs GPS, and Offboard a stream of setpoints; call bridge/enable first."
            )
        return response


class FirmwareLink(AutopilotLink):
    """The firmware talks to the bridge itself, so this only keeps its ground station at work."""

    def __init__(self, node: Node, simulator: "FirmwareSimulator") -> None:
        super().__init__(node)
        self._simulator, self._passed = simulator, Command()
        node.create_subscription(TwistStamped, "bridge/cmd_vel", self._on_passed, qos.SENSOR)

    def exchange(self, own: State, target: State) -> Command:
        self._simulator.poll()
        return self._passed

    def attitude(self, own: State) -> Quaternion:
        return self._simulator.station.own.attitude

    def measures(self) -> dict[str, float]:
        return {**self._simulator.measures(), "engaged": float(self.flying)}

    def close(self) -> None:
        """The vehicles end with the simulator."""

    def _on_passed(self, message: TwistStamped) -> None:
        self._passed = command_from_twist(message)


def link_for(node: Node, sim: str, simulator: Simulator, port: int) -> AutopilotLink | None:
    if program_of(sim):
        return FirmwareLink(node, cast("FirmwareSimulator", simulator))
    firmware = stand_in_firmware(sim)
    return StandInLink(node, firmware, port) if firmware else None


def _switch(action: Any, request: Any, response: Any) -> Any:
    action(request.data)
    response.success = True
    return response
