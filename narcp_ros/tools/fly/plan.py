"""Which nodes make a simulated flight, with which parameters.

`narcp fly` and pursuit.launch.py both start exactly these. `ros2 launch` may run under a Python
that has none of the model's libraries, so this module needs numpy alone.
"""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from narcp_ros.bridges.rehearsal import free_port
from narcp_ros.core.fleet import VEHICLE_HELP
from narcp_ros.estimation.sources import Sources
from narcp_ros.policy.baselines import for_vehicle
from narcp_ros.policy.loading import FLYING_POLICY, POLICY_HELP
from narcp_ros.scenes.cues import Cue, check_orders_fit, parse_script
from narcp_ros.scenes.plan import MAX_SECONDS, ScenePlan
from narcp_ros.sim.registry import SIMULATOR_HELP, check_simulator
from narcp_ros.sim.scenery.sensors import RangeSensor, timeout_s
from narcp_ros.support.errors import NarcpError
from narcp_ros.support.files import check_unused
from narcp_ros.tools.fly.autopilots import (
    AUTOPILOT_HELP,
    LIKE_FIRMWARE,
    check_flight,
    firmware_of,
    physics_of,
    waived_checks,
)
from narcp_ros.tools.fly.episode import flight_task
from narcp_ros.tools.fly.scene_choice import choose_scene
from narcp_ros.tools.processes import config_file

MIN_RATE_HZ, MAX_RATE_HZ = 1.0, 200.0
MAX_STANDOFF_M = 1000.0
MAX_SEED = 2**32 - 1
MIN_STATE_RATE_HZ = 50.0  # the benchmark's sub-step

SIM_HELP = f"mujoco to fly by sight, {AUTOPILOT_HELP}, {SIMULATOR_HELP}"

LAUNCH_ARGUMENTS = {  # name: (default, description)
    "policy": (FLYING_POLICY, POLICY_HELP),
    "scene": ("", "A scene's name or file, in place of scenario and targets"),
    "scenario": ("", "What the target does, by default straight; `narcp fly --help` lists them"),
    "task": ("", "A task of your own, by its name or as module:Class"),
    "standoff": ("scenario", "Metres to keep from the target; by default the scenario's"),
    "targets": ("", "Names with commas between; the first flies the scenario, the others hover"),
    "order": ("", "The first order, in words or as a typed line"),
    "vehicle": ("", VEHICLE_HELP),
    "rate_hz": ("10", "Commands a second"),
    "namespace": ("", "Of all nodes and topics"),
    "sim": ("builtin", SIM_HELP),
    "record": ("", "A new folder for a rosbag2"),
    "seed": ("0", "Picks the episode"),
    "seconds": ("0", "End after flying this long; 0 never"),
}

T = TypeVar("T")


@dataclass(frozen=True)
class NodePlan:
    name: str  # of the executable
    parameters: dict[str, object]
    files: tuple[Path, ...] = ()


@dataclass(frozen=True)
class FlightPlan:
    """A flight's settings. Building one checks all that can be checked without the model."""

    policy: str = FLYING_POLICY
    scenario: str = ""  # the task's usual one
    seed: int = 0
    standoff_m: float | None = None  # None: the scenario's
    rate_hz: float = 10.0
    seconds: float = 0.0  # 0: until stopped
    sim: str = "builtin"
    vehicle: Path | None = None
    record: Path | None = None
    pilot: dict[str, object] = field(default_factory=dict)  # more parameters of the policy node
    task: str = ""  # the paper's, for the simulator; the policy's own, for the pilot
    targets: tuple[str, ...] = ()  # none: one target, on target/odom
    orders: tuple[Cue, ...] = ()  # none: the scene's
    scene: str = ""  # a name or a file
    pictures: Path | None = None  # a folder for what the camera saw

    def __post_init__(self) -> None:
        scene = self.scene_plan
        check_flight(self.sim, scene.airframe(), scene.episodes.scenario)
        for what, value, low, high in (
            ("rate in Hz", self.rate_hz, MIN_RATE_HZ, MAX_RATE_HZ),
            ("length in seconds", self.seconds, 0, MAX_SECONDS),
            ("stand-off in metres", self.standoff_m or 0, 0, MAX_STANDOFF_M),
            ("seed", self.seed, 0, MAX_SEED),
        ):
            if not low <= value <= high:
                raise NarcpError(f"The {what} is {value}; choose one from {low:g} to {high:.0f}.")
        if self.seconds:
            check_orders_fit(scene.orders, self.seconds)
        if self.record:
            check_unused(self.record, "record into another folder")

    @cached_property
    def scene_plan(self) -> ScenePlan:
        return choose_scene(
            scene=self.scene,
            scenario=self.scenario,
            seed=self.seed,
            standoff_m=self.standoff_m,
            task=self.task,
            targets=self.targets,
            orders=self.orders,
            vehicle=str(self.vehicle or ""),
            sim=self.sim,
        )

    def nodes(self, log: Path | None = None, engage: bool = False) -> list[NodePlan]:
        """In the order in which to start them.

        Args:
            engage: Engage a simulated autopilot's bridge, as its operator would. Only for a
                ROS domain of the flight's own, where no other bridge can hear the request.
        """
        # Only the built-in vehicle is sure to keep up with the wall clock.
        own_clock = check_simulator(physics_of(self.sim))[0] != "builtin"
        scene = self.scene_plan
        sim: dict[str, object] = {
            "sim": self.sim,
            "scenario": self.scenario or next(iter(flight_task(self.task).scenarios)),
            "seed": self.seed,
            "standoff": self.standoff_m or 0.0,
            "seconds": self.seconds,
            # At the policy's own rate, jitter would leave some periods without a new state.
            "rate_hz": max(MIN_STATE_RATE_HZ, 2 * self.rate_hz),
            "command_timeout": max(0.5, 3 / self.rate_hz),
            "publish_clock": own_clock,
            "wait_for_recorder": self.record is not None,
            **{key: str(path) for key, path in (("vehicle", self.vehicle), ("log", log)) if path},
        }
        firmware = firmware_of(self.sim) or ""
        policy: dict[str, object] = {
            "policy": for_vehicle(self.policy, scene.vehicle or LIKE_FIRMWARE.get(firmware)),
            "seed": self.seed,
            "standoff": float(scene.episodes.standoff_m(0.0)[0]),
            "rate_hz": self.rate_hz,
            "use_sim_time": own_clock,
            **({"vehicle": scene.vehicle or firmware} if scene.vehicle or firmware else {}),
            **_settings(scene),
            **self.pilot,
        }
        if self.task:
            sim["task"] = policy["task"] = self.task
            if flight_task(self.task).touches_target:
                policy["min_separation"] = 0.0
        if self.scene:
            sim["scene"] = self.scene
        if self.targets:
            sim["targets"] = ",".join(self.targets)
        if self.pictures:
            sim["pictures"] = str(self.pictures)
        if self.orders:
            sim["orders"] = "\n".join(map(str, self.orders))
        if scene.orders:
            policy["preload_reader"] = any(cue.needs_reader for cue in scene.orders)
        recorder: dict[str, object] = {"directory": str(self.record), "use_sim_time": own_clock}
        bridges = []
        if firmware:
            port = free_port()
            sim.update(mavlink_port=port, engage=engage)
            link: dict[str, object] = {"connection": f"udpin:127.0.0.1:{port}"}
            link["waive"] = waived_checks(own_vehicle=self.vehicle is not None)
            bridges.append(NodePlan("mavlink", link, (config_file("mavlink.yaml"),)))
        return [
            NodePlan("sim", sim, (config_file("sim.yaml"),)),
            *([NodePlan("recorder", recorder)] if self.record else []),
            *bridges,
            *(
                [NodePlan("camera", {"camera_pitch": scene.camera.pitch_rad})]
                if scene.camera
                else []
            ),
            NodePlan("policy", policy, (config_file("policy.yaml"),)),
        ]


def _settings(scene: ScenePlan) -> dict[str, object]:
    """The policy node's parameters that the scene sets."""
    usual = vars(Sources())
    settings = {
        name: value for name, value in vars(scene.sources()).items() if value != usual[name]
    }
    if "targets" in settings:
        settings["targets"] = ",".join(settings["targets"])
    settings |= _sensor_settings(scene.sensors)
    return settings | {n: list(v) if isinstance(v, tuple) else v for n, v in scene.limits.items()}


def _sensor_settings(sensors: Sequence[RangeSensor]) -> dict[str, object]:
    settings: dict[str, object] = {}
    for sensor in sensors:
        settings["obstacle_sensors"] = ",".join(each.kind for each in sensors)
        settings["obstacle_timeout"] = timeout_s(sensors)
        if sensor.kind == "points":
            settings["obstacle_range"] = sensor.range_m
            settings["obstacle_view"] = [float(degrees) for degrees in sensor.view_deg]
        elif sensor.kind == "depth":
            settings["obstacle_depth_range"] = sensor.range_m
    return settings


def split_names(text: str) -> tuple[str, ...]:
    """From "red van, cyclist", with or without the brackets of a ROS list."""
    return tuple(filter(None, (name.strip(" '\"") for name in text.strip("[] ").split(","))))


def plan_from_launch(given: Mapping[str, str]) -> FlightPlan:
    """The plan for the texts of `LAUNCH_ARGUMENTS`."""

    def number(name: str, kind: Callable[[str], T]) -> T:
        try:
            return kind(given[name])
        except ValueError:
            wanted = "a whole number" if kind is int else "a number"
            raise NarcpError(f"The argument {name} is {given[name]!r}; give {wanted}.") from None

    return FlightPlan(
        policy=os.path.expanduser(given["policy"]),  # a shell leaves the ~ in policy:=~/run
        scene=os.path.expanduser(given["scene"]),
        scenario=given["scenario"],
        seed=number("seed", int),
        standoff_m=None if given["standoff"] == "scenario" else number("standoff", float),
        rate_hz=number("rate_hz", float),
        seconds=number("seconds", float),
        sim=given["sim"],
        task=given["task"],
        vehicle=Path(given["vehicle"]).expanduser() if given["vehicle"] else None,
        targets=split_names(given["targets"]),
        orders=parse_script(filter(None, [given["order"]])),
        record=Path(given["record"]).expanduser() if given["record"] else None,
    )
