"""The ROS side that the three bridge nodes share."""

import importlib
import math
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from geometry_msgs.msg import TwistStamped
from nav_msgs.msg import Odometry
from rclpy.exceptions import InvalidTopicNameException
from rclpy.validate_topic_name import validate_topic_name
from sensor_msgs.msg import NavSatFix, NavSatStatus, Range
from std_msgs.msg import Float64
from std_srvs.srv import SetBool

from narcp_ros.bridges import ros_messages
from narcp_ros.bridges.bridge import ROLES, Bridge, Role
from narcp_ros.bridges.engagement import BRAKE_S, Phase, Rules
from narcp_ros.bridges.status import OK, SetUp, headline, whereabouts
from narcp_ros.bridges.telemetry import ReportedRange, SharedFrame
from narcp_ros.bridges.vehicle_report import Cause
from narcp_ros.core.geodesy import enu_to_geodetic
from narcp_ros.core.rotation import from_euler
from narcp_ros.core.state import Command, State
from narcp_ros.estimation.sources import Sources
from narcp_ros.nodes import preflight, qos
from narcp_ros.nodes.distros import steady_clock
from narcp_ros.nodes.policy_reports import PolicyReports
from narcp_ros.nodes.runner import NarcpNode
from narcp_ros.support.errors import NarcpError, first_line
from narcp_ros.tools.doctor.findings import refusal

BODY_FRAME = "base_link"
TICK_S = 0.02
STATUS_S = 1.0
URGENT = ("phase", "on_ground", "landing")  # the policy node acts on these values
JITTER_S = 0.1  # between two readings of the clocks; a longer step back is the ROS clock's own


class BridgeNode(NarcpNode):
    """A subclass builds a `Bridge` from `frame`, `rules` and `publish`, and calls `start`."""

    ABOVE_SEA_LEVEL = True  # the protocol's altitudes; a NavSatFix's are above the ellipsoid

    def __init__(self) -> None:
        super().__init__("bridge")
        params, default = self.params, Rules()
        number = params.number
        self.rules = Rules(
            number("command_timeout", default.command_timeout_s, "Stop after s of none", 0.05, 5),
            number("link_timeout", default.link_timeout_s, "Stop when the state is s old", 0.05, 5),
            number("resume_timeout", default.resume_timeout_s, "Longest fault to resume, s", 0, 60),
            number(
                "hover_timeout", default.hover_timeout_s, "Hand over after s; 0: never", 0, 3600
            ),
            number("engage_height", default.engage_height_m, "Enable above this, m", -1000, 1000),
            number("heading_lead", default.heading_lead_s, "Add s of yaw rate to a heading", 0, 1),
        )
        about = "global: from fixes; local: the estimators share an origin, as in motion capture"
        self.geodetic = params.text("positions", "global", about, ("global", "local")) == "global"
        about = "The frame's zero as [latitude, longitude, altitude]; zeros: the pursuer's home"
        origin = params.numbers("origin", (0.0, 0.0, 0.0), about)
        self.frame = SharedFrame(origin if any(origin) else None)
        # The policy drops a leading slash, as tf2 does, and its commands must match this name.
        self._frame_id = params.text("frame_id", "map", "The shared ENU frame's name").lstrip("/")
        about = "Send the command's yaw rate, or the heading on uav/cmd_heading"
        self._by_heading = params.text("yaw_control", "rate", about, ("rate", "heading")) != "rate"
        about = "Publish uav/fix, which a target on target/fix needs; set geoid_height too"
        publish_fix = params.flag("publish_fix", False, about)
        if publish_fix and not self.geodetic and self.frame.origin is None:
            # Home is not the estimator's zero, so a fix made from it would misplace the target.
            raise NarcpError(
                "publish_fix with local positions needs origin; set that to the latitude, "
                "longitude and altitude of the estimator's zero."
            )
        about = "Added to the altitude in uav/fix: sea level above the ellipsoid, m (MAVROS: 0)"
        self._geoid_m = number("geoid_height", 0.0, about, -120, 120)
        if publish_fix and self.ABOVE_SEA_LEVEL and not params.was_given("geoid_height"):
            raise NarcpError(
                "Without geoid_height, uav/fix would be up to 100 m off in height; set it to the "
                "height of sea level above the ellipsoid where you fly."
            )
        self._fix = (
            self.create_publisher(NavSatFix, "uav/fix", qos.RELIABLE) if publish_fix else None
        )
        about = "Pass the autopilot's rangefinder on as uav/range, if it has one"
        self._passes_range = params.flag("publish_range", True, about)
        about = "Publish the target on targets/NAME/odom; empty: on target/odom"
        name = params.text("target_name", "", about).strip()
        [prefix] = Sources(targets=(name,) if name else ()).prefixes().values()
        self._topics = {"uav": "uav/odom", "target": f"{prefix}/odom"}
        self._odometry: dict[Role, Any] = {}
        self._stamped_s = dict.fromkeys(ROLES, -math.inf)
        self._failed_checks = "none"
        self._reported: list[str] = [""]
        self._link_error = "none"
        self._reported_at_s = -math.inf

    def start(self, bridge: Bridge, has_target: bool, telemetry_hz: float = 0.0) -> None:
        """`telemetry_hz` is what the protocol asks of the vehicles, if it asks."""
        self.bridge = bridge
        self._set_up = SetUp(bridge, ROLES if has_target else ROLES[:1], telemetry_hz)
        self._passed = self.create_publisher(TwistStamped, "bridge/cmd_vel", qos.RELIABLE)
        bridge.engagement.on_passed = self._publish_passed
        for role in ROLES if has_target else ROLES[:1]:
            self._odometry[role] = self.create_publisher(Odometry, self._topics[role], qos.RELIABLE)
        if self._passes_range:
            self._ranges = self.create_publisher(Range, "uav/range", qos.RELIABLE)
            bridge.on_range = self._publish_range
        self._preflight = preflight.Preflight(self)
        self._status = self.create_publisher(DiagnosticStatus, "bridge/status", qos.LATCHED)
        self._diagnostics = self.create_publisher(DiagnosticArray, "/diagnostics", qos.RELIABLE)
        # Best effort: a command that had to be sent again is too old to fly.
        self.create_subscription(TwistStamped, "uav/cmd_vel", self._on_command, qos.SENSOR)
        if self._by_heading:
            self.create_subscription(Float64, "uav/cmd_heading", self._on_heading, qos.SENSOR)
        self._policy = PolicyReports(self, bridge.engagement.landing)
        self.create_service(SetBool, "bridge/enable", partial(self._on_switch, False))
        self.create_service(SetBool, "bridge/engage", partial(self._on_switch, True))
        self.every(TICK_S, self._tick)
        self.every(preflight.POLL_S, self._watch)

    def every(self, period_s: float, action: Callable[[], None]) -> None:
        """A timer that a paused ROS clock does not stop."""
        self.create_timer(period_s, action, clock=steady_clock())

    def prefix(self, name: str, default: str, about: str) -> str:
        """A parameter that holds the start of some topics' names, or nothing."""
        value = self.params.text(name, default, about).rstrip("/")
        try:
            validate_topic_name(f"{value}/topic")
        except InvalidTopicNameException as error:
            raise NarcpError(
                f"The parameter {name} is {value!r:.80}; set it to a ROS name, such as /drone_2."
            ) from error
        return value

    def poll(self, now_s: float) -> None:
        """Read what does not come through ROS."""

    def link_status(self) -> dict[str, str]:
        return {}

    def publish(self, role: Role, state: State, time_s: float) -> None:
        stamp_s = self._stamp_s(time_s)
        if 0 <= self._stamped_s[role] - stamp_s < JITTER_S:
            return
        self._stamped_s[role], stamp = stamp_s, ros_messages.stamp_at(stamp_s)
        body = BODY_FRAME if role == "uav" else "target"
        attitude = from_euler(*self.bridge.tilts_rad[role], state.yaw)  # sensors are placed by it
        message = ros_messages.odometry_from_state(state, stamp, self._frame_id, body, attitude)
        self._odometry[role].publish(message)
        if self._fix and role == "uav" and self.frame.origin:
            fix = NavSatFix(status=NavSatStatus(status=NavSatStatus.STATUS_FIX))
            fix.header.stamp, fix.header.frame_id = stamp, body
            place = enu_to_geodetic(state.position, self.frame.origin)
            fix.latitude, fix.longitude, fix.altitude = place.tolist()
            fix.altitude += self._geoid_m
            self._fix.publish(fix)

    def close(self) -> None:
        self.bridge.engagement.disable(time.monotonic(), False, Cause.SHUTDOWN)
        for _ in range(round(BRAKE_S / TICK_S)):
            self._tick()
            time.sleep(TICK_S)

    def _tick(self) -> None:
        now_s = time.monotonic()
        self.poll(now_s)
        self.bridge.step(now_s)
        self._report(now_s)

    def _watch(self) -> None:
        self._preflight.watcher.poll()
        engagement = self.bridge.engagement
        steering = engagement.phase in (Phase.FLYING, Phase.INTERRUPTED)
        if steering and self._preflight.settings_are_unsafe():
            engagement.disable(time.monotonic(), True, Cause.CHECK_FAILED)

    def _check(self, vehicles: DiagnosticStatus) -> None:
        failures = self._preflight.failures(vehicles)
        self.bridge.engagement.failed_checks = refusal(failures)
        names = dict.fromkeys(each.check or each.name for each in failures)
        self._failed_checks = ", ".join(names) or "none"

    def _stamp_s(self, steady_s: float) -> float:
        return max(0.0, self.now_s() - (time.monotonic() - steady_s))

    def _publish_range(self, reported: ReportedRange) -> None:
        nearest_m, furthest_m = reported.span_m
        message = Range(range=reported.range_m, min_range=nearest_m, max_range=furthest_m)
        message.header.stamp = ros_messages.stamp_at(self._stamp_s(reported.time_s))
        message.header.frame_id = self._frame_id if reported.plumb else BODY_FRAME
        self._ranges.publish(message)

    def _publish_passed(self, command: Command) -> None:
        stamp = ros_messages.stamp_at(self.now_s())
        self._passed.publish(ros_messages.twist_from_command(command, stamp, self._frame_id))

    def _on_command(self, message: TwistStamped) -> None:
        now_s, stamp_s = time.monotonic(), ros_messages.stamp_seconds(message.header.stamp)
        late = stamp_s > 0 and self.now_s() - stamp_s > self.rules.command_timeout_s
        if late or message.header.frame_id not in ("", self._frame_id):
            self.bridge.engagement.refuse_command()
        else:
            command = ros_messages.command_from_twist(message)
            # In the hold mode, the vehicle could no longer get out of a target's way.
            on_guard = self._policy.stands_by and self._preflight.hears_a_target()
            self.bridge.engagement.command(command, now_s, self._policy.is_piloted or on_guard)
        if not self._by_heading:  # otherwise the next tick sends it, with its heading
            self._tick()

    def _on_heading(self, message: Float64) -> None:
        self.bridge.engagement.heading(message.data, time.monotonic())

    def _on_switch(self, change_mode: bool, request: Any, response: Any) -> Any:
        engagement = self.bridge.engagement
        if request.data:
            self._check(self._vehicles_row(time.monotonic()))
        try:
            (engagement.enable if request.data else engagement.disable)(
                time.monotonic(), change_mode
            )
        except NarcpError as error:
            response.success, response.message = False, str(error)
        else:
            response.success = True
            response.message = f"The bridge is {engagement.phase.value}; watch bridge/status."
        self._tick()
        return response

    def _report(self, now_s: float) -> None:
        due = now_s - self._reported_at_s >= STATUS_S
        if due and self.bridge.engagement.phase in (Phase.DISABLED, Phase.WAITING):
            self._check(self._vehicles_row(now_s))
        (level, message), values = headline(self.bridge, now_s), self.bridge.status(now_s)
        news = [message, *(values[key] for key in URGENT)]
        if news == self._reported and not due:
            return
        if message != self._reported[0]:
            self.get_logger().info(message)
        self._reported, self._reported_at_s = news, now_s
        values |= {**self.link_status(), "failed_checks": self._failed_checks}
        if (error := values.get("connection_error", "none")) != self._link_error:
            self._link_error = error
            if error != "none":
                self.get_logger().warning(f"{error}.", throttle_duration_sec=10)
        status = self._row("autopilot", level, message, values)
        self._status.publish(status)
        array = DiagnosticArray(status=[status, self._vehicles_row(now_s)])
        array.header.stamp = ros_messages.stamp_at(self.now_s())
        self._diagnostics.publish(array)

    def _vehicles_row(self, now_s: float) -> DiagnosticStatus:
        values = {**self._set_up.values(now_s), "waived": ", ".join(self._preflight.waived)}
        return self._row("vehicles", OK, whereabouts(self.bridge), values)

    def _row(self, name: str, level: int, message: str, values: dict[str, str]) -> DiagnosticStatus:
        return DiagnosticStatus(
            level=bytes([level]),
            name=f"{self.get_fully_qualified_name()}: {name}",
            message=message,
            hardware_id=values["firmware"],
            values=[KeyValue(key=key, value=value) for key, value in values.items()],
        )


def require_messages(module: str, fix: str) -> Any:
    """Import a ROS interface package that is not ours."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise NarcpError(f"Cannot import {module} ({first_line(error)}); {fix}.") from error
