"""The simulator node: a scene or a scenario, as odometry out and velocity commands in."""

import math
import time
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path

from geometry_msgs.msg import TwistStamped
from nav_msgs.msg import Odometry
from rosgraph_msgs.msg import Clock
from std_msgs.msg import Bool, Float64, String

from narcp_ros.bridges.ros_messages import command_from_twist, odometry_from_state, stamp_at
from narcp_ros.nodes import qos
from narcp_ros.nodes.autopilot_links import AutopilotLink, link_for
from narcp_ros.nodes.bridge import BODY_FRAME as BRIDGED_FRAME
from narcp_ros.nodes.control.inputs import PolledInputs
from narcp_ros.nodes.distros import steady_clock
from narcp_ros.nodes.flight_logger import EVERY_MESSAGE, FlightLogger
from narcp_ros.nodes.order_giver import OrderGiver
from narcp_ros.nodes.runner import NarcpNode, run_node
from narcp_ros.nodes.sim_camera import CameraPublisher
from narcp_ros.nodes.sim_sensors import SensorPublishers
from narcp_ros.nodes.sim_targets import TargetPublishers
from narcp_ros.scenes.cues import parse_script
from narcp_ros.scenes.plan import MAX_SECONDS
from narcp_ros.sim.scenery.rig import SensorRig
from narcp_ros.support.errors import NarcpError
from narcp_ros.tasks.flight.scenarios import STEP_S
from narcp_ros.tasks.registry import TASK_HELP
from narcp_ros.tools.fly.autopilots import check_flight, start_simulator
from narcp_ros.tools.fly.episode import LiveEpisode, flight_task
from narcp_ros.tools.fly.plan import MAX_SEED, MAX_STANDOFF_M, SIM_HELP
from narcp_ros.tools.fly.scene_choice import choose_scene

BODY_FRAME = "uav/base_link"
ENGAGE_S = 60.0
MAX_CATCH_UP_S = 0.25  # of simulation in one callback, so that commands are still heard


class SimNode(NarcpNode):
    def __init__(self) -> None:
        super().__init__("sim")
        with ExitStack() as resources:
            self._set_up(resources)
            self._resources = resources.pop_all()

    def _set_up(self, resources: ExitStack) -> None:
        number, text = self.params.number, self.params.text
        name = text("sim", "builtin", SIM_HELP)
        task = text("task", "", f"Draws and ends the episode: {TASK_HELP}")
        scenarios = list(flight_task(task).scenarios)
        scene = text("scene", "", "A scene's name or file, in place of the scenario")
        scenario = text("scenario", scenarios[0], "What the target does", scenarios)
        self._task = flight_task(task, scenario)
        seed = self.params.integer("seed", 0, "Picks the episode", 0, MAX_SEED)
        standoff_m = number("standoff", 0.0, "Metres; 0 takes the scenario's", 0, MAX_STANDOFF_M)
        vehicle = text("vehicle", "", "A vehicle's name or file, for the built-in simulator")
        rate_hz = number("rate_hz", 50.0, "Steps and states a second", 10, 1000)
        timeout_s = number("command_timeout", 0.5, "Hover after this silence (s)", 0.01, 10)
        seconds = number("seconds", 0.0, "Exit after flying so long; 0 never", 0, MAX_SECONDS)
        log = text("log", "", "A new file for the true states, as JSON Lines")
        own_clock = self.params.flag("publish_clock", False, "Set the pace, and publish /clock")
        port = self.params.integer("mavlink_port", 14540, "The bridge's, on loopback", 1, 65535)
        self._engage = self.params.flag("engage", False, "Engage an autopilot's bridge")
        self._held = self.params.flag("wait_for_recorder", False, "Start on narcp/recording")
        names = self.params.texts("targets", "The first flies the scenario; the others hover")
        pictures = text("pictures", "", "With mujoco: a folder for the annotated pictures")
        orders = text("orders", "", 'Orders to give, one a line, such as "12: circle it"')
        offset_m = self.params.numbers("start_offset", (0.0, 0.0, 0.0), "Of the drone: x, y, z (m)")

        plan = choose_scene(
            scene=scene,
            scenario="" if scene else scenario,
            seed=seed,
            standoff_m=standoff_m or None,
            task=task,
            targets=names,
            orders=parse_script(orders.splitlines()),
            vehicle=vehicle,
            sim=name,
        )
        plan = replace(plan, episodes=plan.episodes.begun_aside(offset_m))
        check_flight(name, plan.airframe(), plan.episodes.scenario)
        simulator = resources.enter_context(closing(start_simulator(name, plan.airframe(), port)))
        # A whole number of steps makes one of the benchmark's, so scores fall on its grid.
        step_s = STEP_S / round(STEP_S * rate_hz)
        self._seconds = seconds and STEP_S * max(1, math.ceil(seconds / STEP_S - 1e-6))
        self._episode = LiveEpisode(plan.world(simulator, seed), step_s, timeout_s, seed)
        self._autopilot = link_for(self, name, simulator, port)
        if self._autopilot:
            resources.callback(self._autopilot.close)
        self._first_command_s: float | None = None
        self._inputs = PolledInputs(self)
        self._flight_log = None
        if log:
            bridged = self._autopilot is not None
            logger = FlightLogger(self._inputs, self.get_namespace(), Path(log), bridged)
            self._flight_log = resources.enter_context(closing(logger))

        self._orders = OrderGiver(self, plan.orders) if plan.orders else None
        if not self._autopilot:  # else the bridge publishes the states
            self._odometry = self.create_publisher(Odometry, "uav/odom", qos.RELIABLE)
            self._targets = TargetPublishers(self, plan)
        self._rig = SensorRig(plan.sensors, plan.landscape, seed)
        body_frame = BRIDGED_FRAME if self._autopilot else BODY_FRAME
        self._sensors = SensorPublishers(self, self._rig, body_frame)
        self._camera = None
        if plan.camera:
            camera = CameraPublisher(self, self._inputs, plan, Path(pictures) if pictures else None)
            self._camera = resources.enter_context(closing(camera))
        self._standoff = self.create_publisher(Float64, "narcp/standoff", qos.LATCHED)
        # A latched stand-off may be heard after the first order, whose distance it would replace.
        self._standoff_m = float(plan.episodes.standoff_m(0.0)[0]) if plan.orders else None
        self._ordered = False
        self._inputs.add(String, "narcp/standing_order", qos.LATCHED, self._on_standing_order)
        self._colour = self.create_publisher(String, "narcp/colour", qos.LATCHED)
        self._colour.publish(String(data=plan.episodes.colours[0]))
        self._sim_clock = self.create_publisher(Clock, "/clock", 10) if own_clock else None
        self._inputs.add(TwistStamped, "uav/cmd_vel", EVERY_MESSAGE, self._on_command)
        if self._held:
            self._inputs.add(Bool, "narcp/recording", qos.LATCHED, self._on_recording)
        # rclpy's first log call takes tens of milliseconds, which must not fall in the flight.
        self.get_logger().info(f"{plan.name} in {name}: waiting for commands on uav/cmd_vel.")

        # Simulated time starts at the wall's, where rqt_plot looks for it.
        self._origin_s, self._origin_steady_s = time.time(), time.monotonic()
        self.create_timer(step_s, self._tick, clock=steady_clock())

    def close(self) -> None:
        self._resources.close()

    @property
    def _is_sensing(self) -> bool:
        """Not while held, or it would map targets that do not yet report."""
        return bool(self._rig.sensors or self._camera) and not self._held

    def _elapsed_s(self) -> float:
        if self._sim_clock:
            return self._episode.time_s
        return time.monotonic() - self._origin_steady_s

    def _on_recording(self, message: Bool, _arrived_s: float) -> None:
        self._held = self._held and not message.data

    def _on_standing_order(self, message: String, _arrived_s: float) -> None:
        self._ordered = bool(message.data)

    def _on_command(self, message: TwistStamped, arrived_s: float) -> None:
        if self._held or (self._camera and not self._camera.is_watched):
            return
        episode = self._episode
        if self._first_command_s is None:
            self._first_command_s = arrived_s
        if not self._autopilot:
            episode.receive(command_from_twist(message), arrived_s)
        if self._flight_log and episode.started_s is not None:
            self._flight_log.command_arrived(arrived_s - episode.started_s)

    def _tick(self) -> None:
        episode = self._episode
        self._inputs.poll(self._elapsed_s(), simulated=self._sim_clock is not None)
        if self._sim_clock:  # one step a tick: as fast as real time, or as the simulator allows
            self._step()
            self._sim_clock.publish(Clock(clock=stamp_at(self._origin_s + episode.time_s)))
        else:
            elapsed_s = self._elapsed_s()
            self._origin_s = time.time() - elapsed_s  # follows a wall clock that is set
            until_s = min(elapsed_s, episode.time_s + MAX_CATCH_UP_S)
            while episode.time_s + episode.step_s <= until_s and not self.stopping:
                self._step()
        if self._autopilot:
            self._exchange(self._autopilot)
        if self._is_sensing:
            self._sense()
        if not self._autopilot:
            self._publish_states()
        self._sensors.publish_due(self._elapsed_s(), self._origin_s)
        if self._camera:
            stamp_s = self._origin_s + episode.time_s
            self._camera.publish_due(episode.world, self._rig.attitude, stamp_s)
        self._publish_standoff()

    def _sense(self) -> None:
        """An autopilot's states are of this moment, and ours of the last step."""
        episode = self._episode
        if self._autopilot:
            attitude = self._autopilot.attitude(episode.world.own.one())
            self._rig.watch(episode.world, self._elapsed_s(), attitude)
        else:
            self._rig.watch(episode.world, episode.time_s)

    def _exchange(self, autopilot: AutopilotLink) -> None:
        command = autopilot.exchange(*self._episode.sensed())
        if autopilot.flying or self._episode.started_s is not None:
            self._episode.receive(command, self._elapsed_s())
        elif self._engage and self._first_command_s is not None:
            autopilot.engage()
            if self._elapsed_s() - self._first_command_s > ENGAGE_S:
                self.stop(NarcpError(f"The bridge did not engage. {autopilot.reason}"))

    def _step(self) -> None:
        episode = self._episode
        waiting = episode.started_s is None
        episode.step()
        if episode.started_s is None:
            return
        if waiting:
            self.get_logger().info("A pilot is flying: the episode starts.")
        if self._orders:
            self._orders.give_due(episode.world.time_s)
        if self._flight_log:
            measures = self._autopilot.measures() if self._autopilot else {}
            self._flight_log.stepped(episode.world, self._origin_s + episode.time_s, measures)
        if 0 < self._seconds <= episode.world.time_s + 1e-6 or self._terminated():
            self.stop()

    def _terminated(self) -> bool:
        """Judged on the benchmark's steps, as the log is."""
        world = self._episode.world
        due = self._task.terminates and abs(math.remainder(world.time_s, STEP_S)) < 1e-6
        return due and bool(self._task.judge(world.true_brief()).terminated[0])

    def _publish_states(self) -> None:
        own, reports = self._episode.deliver()
        if own:
            stamp = stamp_at(self._origin_s + own[0])
            attitude = self._rig.attitude if self._is_sensing else None
            self._odometry.publish(odometry_from_state(own[1], stamp, "map", BODY_FRAME, attitude))
        # With no target the pilot hovers, so a bag holds no command that was not flown.
        for name, (time_s, state) in () if self._held else reports:
            self._targets.publish(name, self._origin_s + time_s, state)

    def _publish_standoff(self) -> None:
        # Only on change, so that a stand-off or an order that the user gives in flight stays.
        standoff_m = float(self._episode.world.standoff_m[0])
        if standoff_m != self._standoff_m and not self._ordered:
            self._standoff_m = standoff_m
            self._standoff.publish(Float64(data=standoff_m))


def main(argv: Sequence[str] | None = None) -> int:
    return run_node(SimNode, argv)
