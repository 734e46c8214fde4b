"""The policy node: two drones' states in, a filtered velocity command out, every period.

Four threads share the work. The executor serves parameters, services, orders and /clock. The
control thread reads the states and publishes. The model and the map each have their own.
"""

import gc
import math
import os
import sys
import threading
import time
from collections.abc import Sequence
from typing import Any

from diagnostic_msgs.msg import DiagnosticStatus
from geometry_msgs.msg import TwistStamped
from rclpy.duration import Duration
from rclpy.parameter import Parameter
from std_msgs.msg import Float64, Header, String
from std_srvs.srv import SetBool
from threadpoolctl import threadpool_limits

from narcp_ros.bridges.ros_messages import (
    generated_messages,
    stamp_at,
    stamp_seconds,
    twist_from_command,
)
from narcp_ros.control.in_charge import BridgeReport
from narcp_ros.control.loop import ControlLoop
from narcp_ros.control.pacing import Pacer
from narcp_ros.control.period import Period
from narcp_ros.control.suitability import mismatch
from narcp_ros.core.faults import Fault, Reason
from narcp_ros.core.scene import Scene
from narcp_ros.estimation.estimate import StateEstimate
from narcp_ros.estimation.estimator import Estimator
from narcp_ros.estimation.peers import Peers
from narcp_ros.nodes import qos
from narcp_ros.nodes.camera_messages import TRACKS_TOPIC, sightings_in
from narcp_ros.nodes.control import settings
from narcp_ros.nodes.control.health import Health
from narcp_ros.nodes.control.inputs import PolledInputs
from narcp_ros.nodes.control.limits import LimitParameters
from narcp_ros.nodes.control.log import DeferredLog
from narcp_ros.nodes.control.map_view import MapView
from narcp_ros.nodes.control.obstacles import ObstacleInputs, sensor_settings
from narcp_ros.nodes.control.orders import Orders
from narcp_ros.nodes.control.progress_topic import ProgressTopic
from narcp_ros.nodes.control.telemetry import Counts, Telemetry
from narcp_ros.nodes.control.vehicle_file import VehicleFile
from narcp_ros.nodes.control.zones import ZoneParameter
from narcp_ros.nodes.runner import NarcpNode, run_node
from narcp_ros.nodes.state_topics import state_topics
from narcp_ros.policy.loading import load_pilot
from narcp_ros.support.errors import NarcpError
from narcp_ros.tasks.flight.brief import DEFAULT_COLOUR
from narcp_ros.tools.fly.presence import announce

# Shares of a period
STATE_WAIT = 0.25  # for a state that is only just late, rather than decide twice on the last
DEADLINE = 0.8  # then the command goes out, with or without a new decision
STATE_LOOKS = 5  # during that wait

STANDOFF_RANGE_M = (0.001, 1e4)
SWITCH_INTERVAL_S = 0.001  # Python's 5 ms would let another thread take half a period at 100 Hz
DELIVERY_S = 0.5  # for the last command
SHUTDOWN = Fault(Reason.SHUTDOWN, "Stopped, with a zero command.")


class PolicyNode(NarcpNode):
    def __init__(self) -> None:
        super().__init__("policy")
        self._presence = announce(self.get_namespace())
        params = self.params
        self._log = DeferredLog(self)
        options, sources = settings.pilot_options(params), settings.sources(params)
        peers = params.texts("peers", "The namespaces of our other drones, to keep clear of.")
        self._estimator = Estimator(sources, Peers(peers, self.get_namespace(), sources))
        self._zones = ZoneParameter(params, self._estimator)
        self._in_use: str | None = self._estimator.names[0]  # the target whose loss is a fault
        sensors = sensor_settings(params, sources.uav_twist_frame)
        self._limits = LimitParameters(self, self._log)
        self._period_s = 1 / params.number("rate_hz", 10.0, "Commands per second.", 0.5, 1000)
        decision_timeout_s = params.number(
            "decision_timeout", 0.25, "A decision that takes longer is a fault (s).", 1e-4, 60
        )
        fallback = params.text(
            "fallback", "hover", "What to do when the model fails.", ("hover", "classical")
        )
        self._colour = params.text("colour", DEFAULT_COLOUR, "The target's colour in the prompts.")
        self._enabled = params.flag("enabled", True, "If false, commands are zero.", self._enable)
        self._standoff_m = params.number(
            "standoff", 5.0, "The distance to keep (m).", *STANDOFF_RANGE_M, self._set_standoff
        )
        self._obstacles, self._view = ObstacleInputs(self, sensors, self._period_s), MapView(self)
        self._vehicle_file = VehicleFile(params)
        self._colour_checker = load_pilot("hold")
        self._colour_checker.reset(self._colour)

        pilot = load_pilot(**options)
        self._loop = ControlLoop(
            pilot,
            self._limits.in_force,
            self._period_s,
            fallback=load_pilot(fallback) if fallback == "classical" else None,
            decision_timeout_s=min(decision_timeout_s, sources.state_timeout),
        )
        self._loop.learns_in_step = False
        self._limits.announce()
        self.get_logger().info(f"Loaded {pilot.name} (engine: {pilot.engine}).")
        if warning := mismatch(pilot, self._limits.in_force):
            self.get_logger().warning(warning)
        self._orders = Orders(self, self._loop, self._estimator.names, self._estimator.resume)
        self._warn_if_too_near()
        self._inputs = self._subscribe()
        self._commands = self.create_publisher(TwistStamped, "uav/cmd_vel", qos.RELIABLE)
        self._headings = self.create_publisher(Float64, "uav/cmd_heading", qos.RELIABLE)
        self._frame = ""
        self._scene_s: float | None = None  # the time of this period's scene, if it has one
        self._heading_rad: float | None = None
        self._counts = Counts()
        self._health = Health(self, self._log, self._estimator, self._loop, self._obstacles)
        messages = generated_messages()
        self._telemetry = messages and Telemetry(self, messages, self._period_s, options["seed"])
        self._progress = ProgressTopic(self, messages, self._period_s)
        if not messages:
            self.get_logger().warning(
                "narcp_ros.msg is not built, so telemetry is off: no narcp/decision, latency or "
                "status. Control and /diagnostics work. Run `colcon build` and source it."
            )
        self.create_service(SetBool, "narcp/enable", self._on_enable)

        # A full collection would walk all that was imported, and miss several periods.
        gc.freeze()
        self._pacer = Pacer(self._period_s, sources.state_timeout, self.now_s, self._is_simulated)
        self._thread = threading.Thread(target=self._control, name="control", daemon=True)
        self._thread.start()

    def _subscribe(self) -> PolledInputs:
        inputs = PolledInputs(self)
        for topic in state_topics(self._estimator):
            inputs.add(*topic)
        for stream in self._estimator.streams:
            inputs.on_other_publisher(stream.topic, stream.note_other_publisher)
        if messages := generated_messages():
            inputs.add(messages.SeenTracks, TRACKS_TOPIC, qos.NEWEST, self._on_tracks)
        inputs.add(DiagnosticStatus, "bridge/status", qos.LATCHED, self._on_bridge)
        # Only the first hears a value set before this node started; only the second hears a
        # publisher that does not latch.
        for profile in (qos.LATCHED, qos.RELIABLE):
            inputs.add(Float64, "narcp/standoff", profile, self._on_standoff)
            inputs.add(String, "narcp/colour", profile, self._on_colour)
        return inputs

    def _is_simulated(self) -> bool:
        return bool(self.get_parameter("use_sim_time").value)

    def _enable(self, enabled: bool) -> None:
        if enabled:
            self._estimator.resume()
        self._enabled = enabled

    def _on_enable(self, request: SetBool.Request, response: SetBool.Response) -> SetBool.Response:
        self.set_parameters([Parameter("enabled", value=request.data)])
        response.success, response.message = True, "enabled" if request.data else "disabled"
        return response

    def _set_standoff(self, standoff_m: float) -> None:
        repeated, self._standoff_m = standoff_m == self._standoff_m, standoff_m
        self._orders.desk.keep_standoff(standoff_m, repeated)
        self._warn_if_too_near()

    def _warn_if_too_near(self) -> None:
        if (standoff_m := self._standoff_m) <= self._limits.in_force.min_separation:
            self._log.say(
                "too near",
                f"The stand-off of {standoff_m:g} m is within min_separation, which wins.",
            )

    def _on_standoff(self, message: Float64, _arrival_s: float) -> None:
        low_m, high_m = STANDOFF_RANGE_M
        if low_m <= message.data <= high_m:
            self._set_standoff(message.data)
        else:
            self._log.say(
                "bad stand-off",
                f"Ignoring {message.data:g} on narcp/standoff; send metres from {low_m:g} to "
                f"{high_m:g}. Keeping {self._standoff_m:g} m.",
            )

    def _on_bridge(self, message: DiagnosticStatus, _arrival_s: float) -> None:
        self._loop.bridge = BridgeReport.of({pair.key: pair.value for pair in message.values})

    def _on_colour(self, message: String, _arrival_s: float) -> None:
        try:
            self._colour_checker.reset(message.data)
            self._colour = message.data
        except NarcpError as error:
            self._log.say(
                "bad colour",
                f"Ignoring narcp/colour. {error}",
            )

    def _control(self) -> None:
        try:
            while self._pacer.wait():
                self._publish(self._run_period(), self._pacer.missed_periods)
                self._loop.pilot.learn(self._period_s, wait=False)  # once the command is out
        except Exception as error:  # the node ends with a zero command, not in silence
            self.stop(error)

    def _run_period(self) -> Period:
        began_s = time.monotonic()
        deadline_s = began_s + DEADLINE * self._period_s
        loop, estimator = self._loop, self._estimator
        loop.limits, self._scene_s = self._zones.within(self._limits.in_force), None
        loop.enabled = self._enabled
        estimator.floor_m = loop.limits.floor
        if fault := self._pacer.clock_fault:
            self._inputs.poll(self.now_s(), self._is_simulated())
            estimator.clear()
            self._obstacles.forget()
            return loop.step(fault)
        self._obstacles.timing.wait(began_s, STATE_WAIT * self._period_s)
        self._pacer.slide(self._obstacles.timing.slide_s(began_s))
        self._read_states()
        loop.standoff_m, loop.colour = self._standoff_m, self._colour
        scene = self._zones.onto(self._scene())
        loop.limits = self._zones.within(self._limits.in_force)  # they may just have been placed
        return loop.step(scene, deadline_s - time.monotonic())

    def _scene(self) -> Scene | Fault:
        """Judged for the target that the standing order needs, at the distance that it asks for."""
        estimator, progress = self._estimator, self._loop.progress
        step = progress.current
        self._in_use = progress.target if step else estimator.names[0]
        estimator.standoff_m = (step and step.distance_m) or self._standoff_m
        estimator.height_m = (step and step.height_m) or 0.0
        self._scene_s = self.now_s()
        return self._obstacles.onto(estimator.scene(self._scene_s, self._in_use))

    def _on_tracks(self, message: Any, arrival_s: float) -> None:
        self._estimator.seen.feed(sightings_in(message), arrival_s)
        self._obstacles.note_tracks(stamp_seconds(message.header.stamp), arrival_s)

    def _read_states(self) -> None:
        own, simulated = self._estimator.own, self._is_simulated()
        before = own.accepted
        give_up_s = time.monotonic() + STATE_WAIT * self._period_s
        while True:
            self._inputs.poll(now_s := self.now_s(), simulated)
            if own.accepted > before or own.is_silent(now_s) or time.monotonic() >= give_up_s:
                return
            time.sleep(STATE_WAIT * self._period_s / STATE_LOOKS)

    def _publish(self, period: Period, missed_periods: int = 0) -> None:
        now_s = self.now_s()
        if isinstance(own := self._estimator.own.newest(now_s), StateEstimate):
            self._frame = self._orders.frame = own.frame
            turn_rad = period.command.yaw_rate * self._period_s
            self._heading_rad = math.remainder(own.at(now_s).yaw + turn_rad, math.tau)
        twist = twist_from_command(period.command, stamp_at(now_s), self._frame)
        self._commands.publish(twist)
        if self._heading_rad is not None:
            self._headings.publish(Float64(data=self._heading_rad))
        self._obstacles.note_command(now_s)
        self._view.show(self._obstacles.scene, period.progress)
        stamp = stamp_at(self._scene_s or now_s)
        self._progress.publish(Header(stamp=stamp, frame_id=self._frame), period.progress)
        self._counts.add(period, missed_periods)
        if self._telemetry:
            self._telemetry.publish(twist.header, period, self._counts)
        self._health.update(twist.header, period, self._counts, self._in_use)

    def close(self) -> None:
        self._pacer.stopped.set()
        self._thread.join()
        self._obstacles.close()
        self._orders.close()
        self._publish(self._loop.step(SHUTDOWN))
        self._commands.wait_for_all_acked(Duration(seconds=DELIVERY_S))
        if news := self._vehicle_file.save(self._loop.pilot.learner):
            self._log.say(news, news, warning=False)
        self._log.end(SHUTDOWN.detail)
        if not self._loop.close():
            # Python cannot end cleanly around a thread that is stuck in native code.
            os._exit(1 if self.failure else 0)


def main(argv: Sequence[str] | None = None) -> int:
    sys.setswitchinterval(SWITCH_INTERVAL_S)
    threadpool_limits(1, "blas")  # after any product, its other threads would spin for many periods
    return run_node(PolicyNode, argv)
