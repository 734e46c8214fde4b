"""The stand-in autopilot as a part of the sim node."""

import time
from typing import Any

from diagnostic_msgs.msg import DiagnosticStatus
from rclpy.node import Node
from std_srvs.srv import SetBool

from narcp_ros.bridges.engagement import Phase
from narcp_ros.core.state import Command, State
from narcp_ros.nodes import qos

RETRY_S = 0.5


class StandInLink:
    """Carries a simulated world over MAVLink to a bridge that listens on a loopback port."""

    def __init__(self, node: Node, firmware: str, port: int) -> None:
        from narcp_ros.bridges.mavlink.stand_in import StandIn  # needs pymavlink

        self.stand_in = StandIn(firmware, port)
        self.reason = "No MAVLink bridge has reported on bridge/status."
        self._phase = ""
        self._client = node.create_client(SetBool, "bridge/engage")
        self._call: Any = None
        self._retry_at_s = 0.0
        node.create_subscription(DiagnosticStatus, "bridge/status", self._on_status, qos.LATCHED)
        node.create_service(SetBool, "stand_in/link", self._on_link)
        node.create_service(SetBool, "stand_in/mode_switch", self._on_mode_switch)

    @property
    def flying(self) -> bool:
        """Whether the policy's commands reach the vehicle."""
        external = self.stand_in.mode == self.stand_in.behaviour.external_mode
        return external and self._phase == Phase.FLYING.value

    def exchange(self, own: State, target: State) -> Command:
        return self.stand_in.exchange(own, target, time.monotonic())

    def engage(self) -> None:
        """Do the operator's part. Call it until `flying`, and only in a ROS domain of its own."""
        heard = self.stand_in.received["HEARTBEAT"] > 0
        due = self._phase == Phase.DISABLED.value and time.monotonic() >= self._retry_at_s
        if heard and due and self._client.service_is_ready():
            if self._call is not None:
                self._client.remove_pending_request(self._call)
            self._call = self._client.call_async(SetBool.Request(data=True))
            self._retry_at_s = time.monotonic() + RETRY_S

    def close(self) -> None:
        self.stand_in.close()

    def _on_link(self, request: Any, response: Any) -> Any:
        self.stand_in.link_up, response.success = request.data, True
        return response

    def _on_mode_switch(self, request: Any, response: Any) -> Any:
        """The pilot's switch: true gives the vehicle to the bridge, false takes it back."""
        behaviour = self.stand_in.behaviour
        mode = behaviour.external_mode if request.data else behaviour.piloted_mode
        response.success = self.stand_in.switch_mode(mode)
        if not response.success:
            response.message = "Offboard needs a stream of setpoints; call bridge/enable first."
        return response

    def _on_status(self, status: DiagnosticStatus) -> None:
        self.reason = status.message
        self._phase = {pair.key: pair.value for pair in status.values}.get("phase", "")
