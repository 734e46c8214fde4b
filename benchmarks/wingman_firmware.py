"""`wingman` on real firmware: behind a target at road speed, and in turn with `tuned` on a circle.

    python benchmarks/wingman_firmware.py ardupilot:PATH road
    python benchmarks/wingman_firmware.py px4:PATH circle

Each flight starts the nodes of `narcp vehicle` anew, so it is a first one. It is scored on the true
states and on the autopilots' estimates, which are all that a pilot sees. Keep the computer idle.
"""

import argparse
import json
import math
import time
from collections.abc import Set
from contextlib import closing, contextmanager
from dataclasses import replace

import numpy as np
from bridge_orders import OWN, TARGET, Operator
from policy_rig import private_rig
from std_srvs.srv import SetBool

from narcp_ros.bridges.rehearsal import free_port
from narcp_ros.core.state import States
from narcp_ros.support.console import run_guarded
from narcp_ros.support.errors import NarcpError
from narcp_ros.tasks.flight.errors import true_errors
from narcp_ros.tasks.flight.scenarios import calm_episodes
from narcp_ros.tasks.pursuit.scores import rates
from narcp_ros.tools.fly.autopilots import LIKE_FIRMWARE
from narcp_ros.tools.processes import NARCP, Child
from narcp_ros.tools.sitl.programs import program_of
from narcp_ros.tools.sitl.simulator import FirmwareSimulator

STANDOFF_M = 10.0
ROAD_MPS, ROAD_MPS2, BEHIND_M, ABOVE_M = 10.0, 1.2, 15.0, (6.0, 0.0)
LINE_UP_S, RUN_UP_S, JUDGED_S = 10.0, 35.0, 10.0


class Driver(Operator):
    """Its target can also drive off to the east."""

    driving_from_s: float | None = None
    reasons: Set[str] = frozenset()  # the bridge's, so that a flight which it ends says why

    def insist(self, service: str) -> None:
        """With a new client each time, since a call to the last flight's nodes gets no answer."""
        for _ in range(60):
            client = self.rig.node.create_client(SetBool, service)
            self.rig.until(client.service_is_ready, service)
            future = client.call_async(SetBool.Request(data=True))
            self.rig.spin(0.5)
            self.rig.node.destroy_client(client)
            if future.done() and future.result().success:
                return
        raise NarcpError(f"{service} refuses. The nodes said:\n{self.rig.child.output}")

    def take_over(self) -> None:
        """As a pilot would. Otherwise the autopilot begins a failsafe when the nodes end."""
        link = self._simulator.station.own
        link.set_mode(link.firmware.hold_mode)
        self.rig.until(lambda: link.mode == link.firmware.hold_mode, "the hold mode", 10)

    def _tick(self) -> None:
        super()._tick()
        self.reasons = self.reasons | {self.status.get("reason", "")}
        if self.driving_from_s is not None:
            station, driven_s = self._simulator.station, time.monotonic() - self.driving_from_s
            speed_mps = min(ROAD_MPS2 * driven_s, ROAD_MPS)
            station.target_velocity = (speed_mps, 0.0, station.target_velocity[2])


@contextmanager
def flying(driver, usual, policy):
    rig, driver.status = driver.rig, {"reason": ""}
    rig.child = Child([*NARCP, "vehicle", *usual, f"--policy={policy}"], rig.folder / "vehicle.log")
    driver.insist("narcp/enable")
    driver.engage()
    yield
    driver.circling_from_s = None
    driver.take_over()
    rig.child.stop()


def judged(driver, seconds):
    """For the true states and then the estimates: the drone's and the target's."""
    driver.views, driver.phases, driver.reasons = [], [], set()
    driver.rig.spin(seconds)
    views = zip(("true", "reported"), zip(*driver.views, strict=True), strict=True)
    return {
        name: (States.of(*[p.own for p in pairs]), States.of(*[p.target for p in pairs]))
        for name, pairs in views
    }


def show(driver, **figures):
    figures["engaged_share"] = driver.phases.count("flying") / len(driver.phases)
    figures["bridge"] = sorted(driver.reasons)
    print(json.dumps(figures, default=lambda value: round(float(value), 2)), flush=True)


def road(driver, usual, args):
    with flying(driver, usual, args.policy):
        for above_m in ABOVE_M:
            driver.order(f"follow distance={BEHIND_M} height={above_m}")
            if not driver.driving_from_s:
                driver.rig.spin(LINE_UP_S)
                driver.driving_from_s = time.monotonic()
            driver.rig.spin(RUN_UP_S)
            own, target = judged(driver, JUDGED_S)["true"]
            behind_m = np.hypot(*(target.position - own.position)[:, :2].T)
            show(
                driver,
                above_m=above_m,
                target_mps=round(math.hypot(*target.velocity[-1, :2]), 1),
                behind_m=[round(each, 2) for each in (behind_m.min(), behind_m.max())],
                said=driver.said,
            )


def circle(driver, usual, args):
    policies = [args.policy, f"tuned:{LIKE_FIRMWARE[args.sim.partition(':')[0]]}"]
    for policy in policies * args.flights:
        with flying(driver, usual, policy):
            driver.circling_from_s = time.monotonic()
            figures = {}
            for name, (own, target) in judged(driver, args.seconds).items():
                errors = true_errors(own, target, np.full(len(own), STANDOFF_M))
                figures[name] = {key: round(float(v), 1) for key, v in rates(errors).items()}
                figures[name]["gap_rms_m"] = round(math.sqrt((errors[:, 2] ** 2).mean()), 2)
            show(driver, policy=policy, **figures)


def measure(args):
    if (program := program_of(args.sim)) is None:
        raise NarcpError(f"{args.sim!r} is no firmware; give ardupilot:PATH or px4:PATH.")
    port = free_port()
    with private_rig() as rig, closing(FirmwareSimulator(program, port)) as simulator:
        simulator.reset(replace(calm_episodes(States.of(OWN)), target=States.of(TARGET)))
        (limits := rig.folder / "limits.yaml").write_text(
            "/**: {ros__parameters: {max_speed: 15.0}}"
        )
        usual = [
            *("--fence-radius=2000", f"--vehicle={program.firmware.name}", "--no-record"),
            *(f"--connection=udpin:127.0.0.1:{port}", f"--standoff={STANDOFF_M}"),
            *(f"--policy-params={limits}", "--waive=rates,latency,autopilot_fence"),
        ]
        link = simulator.station.own
        clocks_s = time.monotonic(), link.clock_s
        {"road": road, "circle": circle}[args.flight](Driver(rig, simulator), usual, args)
        pace = (link.clock_s - clocks_s[1]) / (time.monotonic() - clocks_s[0])
        print(json.dumps({"real_time_factor": round(pace, 3)}))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sim", help="ardupilot:PATH or px4:PATH")
    parser.add_argument("flight", choices=("road", "circle"))
    parser.add_argument("--policy", default="wingman")
    parser.add_argument("--flights", type=int, default=5, help="of each pilot, on the circle")
    parser.add_argument("--seconds", type=float, default=25, help="of each of those")
    args = parser.parse_args()
    return run_guarded("wingman_firmware", lambda: measure(args))


if __name__ == "__main__":
    raise SystemExit(main())
