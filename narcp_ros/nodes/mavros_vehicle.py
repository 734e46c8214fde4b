"""One vehicle's MAVROS, as the bridge reads it."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

from nav_msgs.msg import Odometry
from rcl_interfaces.srv import GetParameters
from sensor_msgs.msg import NavSatFix, NavSatStatus

from narcp_ros.bridges import mavros
from narcp_ros.bridges.bridge import Role
from narcp_ros.bridges.firmware import ARDUPILOT, FAILSAFE_STATES, Firmware, firmware_with_mode
from narcp_ros.bridges.health import EXTENDED_SYS_STATE, HEALTH_HZ
from narcp_ros.bridges.telemetry import DISTANCE_SENSOR, RANGE_HZ
from narcp_ros.nodes import qos
from narcp_ros.nodes.bridge import BridgeNode

CHORES_S = 3.0


class MavrosVehicle:
    """`msg` and `srv` are the modules of mavros_msgs."""

    def __init__(self, node: BridgeNode, role: Role, prefix: str, msg: Any, srv: Any) -> None:
        self._node, self._role, self._prefix, self._msg, self._srv = node, role, prefix, msg, srv
        self._firmware: Firmware | None = None
        self._odometry: Odometry | None = None
        self._pending: list[tuple[Any, Any]] = []
        self._states = self._estimates = self.ranges = 0  # since the last chores
        self._chores, self._hears_frames = 0, False
        node.create_subscription(
            Odometry, f"{prefix}/local_position/odom", self._on_odometry, qos.SENSOR
        )
        if node.geodetic:
            topic = f"{prefix}/global_position/global"
            node.create_subscription(NavSatFix, topic, self._on_fix, qos.SENSOR)
        node.create_subscription(msg.State, f"{prefix}/state", self._on_state, qos.LATCHED)
        self.listen("EstimatorStatus", f"{prefix}/estimator_status", self._on_estimator_status)
        self._intervals = node.create_client(srv.MessageInterval, f"{prefix}/set_message_interval")
        self._parameters = node.create_client(GetParameters, f"{prefix}/param/get_parameters")

    def listen(self, kind: str, topic: str, action: Callable[[Any], None]) -> None:
        """To a topic that the bridge can fly without; `narcp doctor` says what is then unseen."""
        if hasattr(self._msg, kind):
            self._node.create_subscription(getattr(self._msg, kind), topic, action, qos.SENSOR)

    def call(self, client: Any, request: Any, then: Callable[[Any], None] | None = None) -> None:
        if client.service_is_ready():
            future = client.call_async(request)
            self._pending.append((client, future))
            if then:
                future.add_done_callback(lambda done: done.result() and then(done.result()))

    def ask_for(self, message_id: int, rate_hz: float) -> None:
        request = self._srv.MessageInterval.Request(message_id=message_id, message_rate=rate_hz)
        self.call(self._intervals, request)

    def do_chores(self, rate_hz: float) -> None:
        """Call every `CHORES_S`. It asks again for what a restart has made the vehicle forget."""
        for client, future in self._pending:  # rclpy would wait for ever on a MAVROS that died
            client.remove_pending_request(future)
        self._pending.clear()
        if firmware := self._firmware:
            if self._estimates < 0.7 * HEALTH_HZ * CHORES_S:
                self.ask_for(firmware.estimator_message, HEALTH_HZ)
                self.ask_for(mavros.GPS_RAW_INT, HEALTH_HZ)
            bridge, own = self._node.bridge, self._role == "uav"
            if own and time.monotonic() - bridge.vehicle.landed_at_s > 2 / HEALTH_HZ:
                self.ask_for(EXTENDED_SYS_STATE, HEALTH_HZ)
            if own and self.ranges < 0.7 * RANGE_HZ * CHORES_S and self._chores % 4 == 0:
                self.ask_for(DISTANCE_SENSOR, RANGE_HZ)  # seldom, since most have no rangefinder
            # MAVROS logs each name that the vehicle lacks, so those are seldom asked for again,
            # unless a check may be waiting for one.
            known, self._chores = bridge.parameters[self._role], self._chores + 1
            hurry = own and bridge.engagement.failed_checks
            names = list(
                known if known and self._chores % 20 and not hurry else firmware.parameters
            )
            request = GetParameters.Request(names=names)
            self.call(self._parameters, request, partial(self._on_parameters, names))
        if self._states < 0.7 * rate_hz * CHORES_S:
            for message_id in mavros.TELEMETRY_IDS:
                self.ask_for(message_id, rate_hz)
        self._states = self._estimates = self.ranges = 0
        if firmware is ARDUPILOT and not self._hears_frames and (topic := self._frames_topic()):
            self._hears_frames = True
            self.listen("Mavlink", topic, self._on_frame)

    def _frames_topic(self) -> str | None:
        """The raw MAVLink that this MAVROS reads. Its name holds a system id unknown to us."""
        ours = self._node.resolve_topic_name(self._prefix)
        for topic, _ in self._node.get_topic_names_and_types():
            if topic.endswith("/mavlink_source"):
                for reader in self._node.get_subscriptions_info_by_topic(topic):
                    space = reader.node_namespace.rstrip("/")
                    if ours in (space, f"{space}/{reader.node_name}"):
                        return str(topic)
        return None

    def _on_state(self, message: Any) -> None:
        if message.connected:
            mode = message.mode
            self._firmware = firmware_with_mode(mode) or self._firmware
            if self._role == "uav":
                failsafe = getattr(message, "system_status", 0) in FAILSAFE_STATES
                now_s = time.monotonic()
                self._node.bridge.report_mode(self._firmware, mode, message.armed, now_s, failsafe)

    def _on_estimator_status(self, message: Any) -> None:
        self._estimates += 1
        self._node.bridge.report_estimate(self._role, mavros.estimate_of(message))

    def _on_frame(self, frame: Any) -> None:
        if estimate := mavros.estimate_in(frame):
            self._estimates += 1
            self._node.bridge.report_estimate(self._role, estimate)

    def _on_parameters(self, names: list[str], answer: Any) -> None:
        found = mavros.parameters_in(names, answer.values)
        self._node.bridge.parameters[self._role].update(found)

    def _on_odometry(self, message: Odometry) -> None:
        self._odometry = message
        if not self._node.geodetic:
            self._on_fix(None)

    def _on_fix(self, fix: NavSatFix | None) -> None:
        self._states += 1
        bridge = self._node.bridge
        reported = mavros.state_from(self._odometry, fix, self._node.now_s(), time.monotonic())
        # Without word from the estimator, the receiver's is the next best.
        lost = fix is not None and fix.status.status == NavSatStatus.STATUS_NO_FIX
        doubtful = lost and bridge.estimator(self._role) == "unknown"
        bridge.report_state(self._role, None if doubtful else reported)
