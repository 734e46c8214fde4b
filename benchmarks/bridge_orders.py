"""Every verb on real firmware, down to a landing, through the nodes of `narcp vehicle`.

    python benchmarks/bridge_orders.py ardupilot:PATH      # or px4:PATH

The nodes have a real vehicle's settings, so each order is confirmed, and the bridge makes its
checks. Where an order should lead is worked out here, apart from guidance, and twice: from the true
states, and from the autopilots' estimates, which are all that the pilot sees. It takes about five
minutes of real time, so keep the computer idle.
"""

import argparse
import cmath
import json
import math
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from diagnostic_msgs.msg import DiagnosticStatus
from nav_msgs.msg import Odometry
from policy_rig import BEST_EFFORT, LATCHED, RELIABLE, Rig, private_rig
from std_msgs.msg import String
from std_srvs.srv import SetBool

from narcp_ros.bridges.rehearsal import free_port
from narcp_ros.core.state import State, States
from narcp_ros.estimation.odometry import state_from_odometry
from narcp_ros.support.console import run_guarded
from narcp_ros.support.errors import NarcpError
from narcp_ros.tasks.flight.scenarios import calm_episodes
from narcp_ros.tools.processes import NARCP, Child
from narcp_ros.tools.sitl.programs import program_of
from narcp_ros.tools.sitl.simulator import FirmwareSimulator

OWN, TARGET = State((0.0, 0.0, 15.0)), State((12.0, 0.0, 15.0))
CIRCLE_MPS, CIRCLE_RADPS = 2.6, -0.125  # as in the first episode of the scenario `circle`
JUDGED_S = 3.0  # the end of each order's time
OBEYED_M, OBEYED_RAD = 0.5, 0.2
ORBIT_MPS = 2.0
HOLD_GAIN_PER_S = 0.5  # of a target that stands; on a velocity of zero, PX4 drifts by metres


@dataclass(frozen=True)
class Pair:
    """Both vehicles at one moment. Level places and directions are complex numbers."""

    own: State
    target: State

    @property
    def here(self) -> complex:
        return complex(*self.own.position[:2])

    @property
    def there(self) -> complex:
        return complex(*self.target.position[:2])

    @property
    def sight(self) -> complex:
        return cmath.rect(1, cmath.phase(self.there - self.here))


Place = tuple[complex, float, float]  # level, z and heading
Meaning = Callable[[Pair, Pair], Place]  # from the states when it was ordered, and now


def facing(now: Pair, offset: complex, above_m: float) -> Place:
    return now.there + offset, now.target.position[2] + above_m, cmath.phase(now.sight)


def on_its_left(_: Pair, now: Pair) -> Place:
    return facing(now, cmath.rect(10, math.atan2(*now.target.velocity[1::-1]) + math.pi / 2), 2)


def moved(offset: complex = 0, up_m: float = 0, turn_rad: float = 0) -> Meaning:
    """The offset is ahead and to the left."""
    return lambda then, _: (
        then.here + offset * cmath.rect(1, then.own.yaw),
        then.own.position[2] + up_m,
        then.own.yaw + turn_rad,
    )


TRIALS: tuple[tuple[str, float, Meaning | None], ...] = (  # None: wherever it comes to rest
    ("follow distance=10 side=left height=2", 25, on_its_left),
    ("stop", 12, None),
    ("turn direction=left angle=90", 8, moved(turn_rad=math.pi / 2)),
    ("face target=target", 8, lambda then, now: (*moved()(then, now)[:2], cmath.phase(now.sight))),
    ("approach distance=7 height=1", 14, lambda _, now: facing(now, -7 * now.sight, 1)),
    (f"orbit distance=8 speed={ORBIT_MPS}", 20, lambda _, now: facing(now, -8 * now.sight, 1)),
    ("change distance=10 height=+2", 14, lambda _, now: facing(now, -10 * now.sight, 3)),
    ("stop", 8, None),
    (
        "retreat distance=4",
        12,
        lambda then, now: (
            then.here - 4 * then.sight,
            then.own.position[2],
            cmath.phase(now.sight),
        ),
    ),
    (
        "pass side=right distance=7 beyond=5",
        24,
        lambda then, now: (now.there + (5 - 7j) * then.sight, then.own.position[2], then.own.yaw),
    ),
    ("move direction=right distance=4", 12, moved(-4j)),
    ("move direction=up distance=3", 12, moved(up_m=3)),
)


class Operator:
    def __init__(self, rig: Rig, simulator: FirmwareSimulator) -> None:
        self.rig, self._simulator = rig, simulator
        self.status: dict[str, str] = {}
        self.said: list[str] = []
        self.circling_from_s: float | None = None
        self.views: list[tuple[Pair, Pair]] = []  # true and estimated, since the last order
        self.phases: list[str] = []
        self._stand_m = TARGET.position
        self._estimates: dict[str, State] = {}
        node = rig.node
        rig.leave_states_to_a_bridge()
        node.create_subscription(DiagnosticStatus, "bridge/status", self._on_status, LATCHED)
        node.create_subscription(String, "narcp/readback", self._on_readback, RELIABLE)
        for role in ("uav", "target"):
            on_state = partial(self._on_state, role)
            node.create_subscription(Odometry, f"{role}/odom", on_state, BEST_EFFORT)
        self._orders = node.create_publisher(String, "narcp/order", RELIABLE)
        services = ("narcp/enable", "narcp/confirm", "bridge/engage")
        self._clients = {name: node.create_client(SetBool, name) for name in services}
        node.create_timer(0.04, self._tick)

    @property
    def true(self) -> Pair:
        return Pair(*(link.truth()[0] for link in self._simulator.station.links))

    def insist(self, service: str) -> None:
        """Call it until it agrees."""
        self.rig.until(self._clients[service].service_is_ready, service)
        for _ in range(120):
            future = self._clients[service].call_async(SetBool.Request(data=True))
            self.rig.until(future.done, "an answer")
            if future.result().success:
                return
            self.rig.spin(0.25)
        raise NarcpError(f"{service} refuses: {future.result().message}")

    def engage(self) -> None:
        self.insist("bridge/engage")
        self.rig.until(lambda: self.status["reason"] == "confirmed", "the external mode")
        self.rig.spin(1.0)

    def order(self, line: str) -> None:
        self.said.clear()
        self._orders.publish(String(data=line))
        if line != "stop":
            self.rig.until(lambda: self.said, "a read-back")
            self.insist("narcp/confirm")
        self.views, self.phases = [], []

    def _tick(self) -> None:
        self._simulator.poll()
        target = self.true.target
        east, north, up = HOLD_GAIN_PER_S * np.subtract(self._stand_m, target.position)
        if self.circling_from_s is not None:
            course_rad = CIRCLE_RADPS * (time.monotonic() - self.circling_from_s)
            east, north = CIRCLE_MPS * math.cos(course_rad), CIRCLE_MPS * math.sin(course_rad)
            ahead_m = np.add(target.position, target.velocity)  # about where it would stop
            self._stand_m = (*ahead_m[:2], TARGET.position[2])
        self._simulator.station.target_velocity = (east, north, up)
        if len(self._estimates) == 2:
            self.views.append((self.true, Pair(self._estimates["uav"], self._estimates["target"])))
            self.phases.append(self.status.get("phase", ""))

    def _on_status(self, status: DiagnosticStatus) -> None:
        self.status = {pair.key: pair.value for pair in status.values}

    def _on_readback(self, message: String) -> None:
        self.said.append(message.data)

    def _on_state(self, role: str, message: Odometry) -> None:
        self._estimates[role] = state_from_odometry(message)


def errors(pairs: list[Pair], judged: int, meaning: Meaning | None) -> tuple[float, float]:
    """The mean distance from the place, and the mean error of the heading."""
    then, off_m, off_rad = pairs[0] if meaning else pairs[-judged], [], []
    for now in pairs[-judged:]:
        level, z_m, heading_rad = (meaning or moved())(then, now)
        off_m.append(math.hypot(abs(level - now.here), z_m - now.own.position[2]))
        off_rad.append(abs(math.remainder(heading_rad - now.own.yaw, math.tau)))
    return float(np.mean(off_m)), float(np.mean(off_rad))


def nearest_m(operator: Operator) -> float:
    return min(math.dist(true.own.position, true.target.position) for true, _ in operator.views)


def watch(operator: Operator, seconds: float) -> int:
    """Let it fly, and return how many views fall in the time that is judged."""
    operator.rig.spin(seconds - JUDGED_S)
    before = len(operator.views)
    operator.rig.spin(JUDGED_S)
    return len(operator.views) - before


def fly(operator: Operator, line: str, seconds: float, meaning: Meaning | None) -> dict[str, Any]:
    operator.circling_from_s = time.monotonic() if line.startswith("follow") else None
    operator.order(line)
    judged = watch(operator, seconds)
    true, seen = map(list, zip(*operator.views, strict=True))
    off_m, off_rad = errors(true, judged, meaning)
    seen_off_m, seen_off_rad = errors(seen, judged, meaning)
    result = {"off_m": off_m, "off_rad": off_rad}
    result |= {"estimated_off_m": seen_off_m, "estimated_off_rad": seen_off_rad}
    at_pace = True
    if line.startswith(("orbit", "change")):  # anticlockwise is to the right of the line of sight
        along = [-(complex(*now.own.velocity[:2]) / now.sight).imag for now in true[-judged:]]
        result["speed_mps"] = float(np.mean(along))
        at_pace = abs(result["speed_mps"] / ORBIT_MPS - 1) <= 0.2
    return {
        **result,
        "engaged_share": operator.phases.count("flying") / len(operator.phases),
        "obeyed": off_m <= OBEYED_M and off_rad <= OBEYED_RAD and at_pace,
    }


def stop_a_landing(operator: Operator) -> dict[str, Any]:
    operator.order("land")
    operator.rig.until(lambda: operator.status["landing"] == "autopilot", "the hand-over", 20)
    operator.rig.spin(4.0)
    own, since_s = operator.true.own, time.monotonic()
    operator.order("stop")
    operator.rig.until(lambda: operator.status["phase"] == "disabled", "the hold mode", 5)
    held_s = time.monotonic() - since_s
    judged = watch(operator, 8.0)
    true = [true for true, _ in operator.views]
    lowest_m, (off_m, _) = min(now.own.position[2] for now in true), errors(true, judged, None)
    return {
        "sinking_mps": -own.velocity[2],
        "held_after_s": held_s,
        "sank_on_m": own.position[2] - lowest_m,
        "off_m": off_m,
        "mode": operator.status["mode"],
        "obeyed": operator.status["reason"] == "landing_stopped"
        and own.velocity[2] < -0.4
        and off_m <= OBEYED_M,
    }


def land(operator: Operator) -> dict[str, Any]:
    since_s = time.monotonic()
    operator.order("land target=target distance=8")
    operator.rig.until(lambda: operator.status["landing"] == "autopilot", "the hand-over", 40)
    spot = operator.true.there - 8 * operator.true.sight
    operator.rig.until(lambda: operator.status["landing"] != "autopilot", "the ground", 90)
    down_s = time.monotonic() - since_s
    operator.rig.spin(2.0)
    heights_m, seen_m = np.array(
        [[pair.own.position[2] for pair in view] for view in operator.views]
    ).T
    off_m = abs(operator.true.here - spot)
    return {
        "down_after_s": down_s,
        "off_m": off_m,
        "height_m": heights_m[-1],
        "climbed_m": max(heights_m) - heights_m[0],
        "estimated_climbed_m": max(seen_m) - seen_m[0],
        "obeyed": operator.status["landing"] == "down"
        and heights_m[-1] < 0.3
        and off_m <= OBEYED_M,
    }


def trials(operator: Operator) -> Iterator[tuple[str, dict[str, Any]]]:
    operator.insist("narcp/enable")
    for line, seconds, meaning in TRIALS:
        if operator.status.get("phase") != "flying":
            operator.engage()
        yield line, fly(operator, line, seconds, meaning)
    yield "land, then stop", stop_a_landing(operator)
    operator.engage()
    yield "land target=target distance=8", land(operator)


def measure(sim: str, options: list[str]) -> None:
    if (program := program_of(sim)) is None:
        raise NarcpError(f"{sim!r} is no firmware; give ardupilot:PATH or px4:PATH.")
    port = free_port()
    with private_rig() as rig, closing(FirmwareSimulator(program, port)) as simulator:
        simulator.reset(replace(calm_episodes(States.of(OWN)), target=States.of(TARGET)))
        usual = ["--fence-radius=200", f"--vehicle={program.firmware.name}", "--no-record"]
        command = [*NARCP, "vehicle", *usual, f"--connection=udpin:127.0.0.1:{port}", *options]
        rig.child = Child(command, rig.folder / "vehicle.log")
        operator, link = Operator(rig, simulator), simulator.station.own
        clocks_s = time.monotonic(), link.clock_s
        for line, result in trials(operator):
            result |= {"nearest_m": nearest_m(operator), "said": operator.said}
            shown = {k: round(v, 2) if isinstance(v, float) else v for k, v in result.items()}
            print(json.dumps({"order": line, **shown}, default=bool), flush=True)
        pace = (link.clock_s - clocks_s[1]) / (time.monotonic() - clocks_s[0])
        print(json.dumps({"real_time_factor": round(pace, 3)}))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other options go to the nodes.")
    parser.add_argument("sim", help="ardupilot:PATH or px4:PATH")
    args, options = parser.parse_known_args()
    return run_guarded("bridge_orders", lambda: measure(args.sim, options))


if __name__ == "__main__":
    raise SystemExit(main())
