"""How fast the MAVLink bridge stops when the policy node is killed or the link is lost.

Policy and bridge are real processes, and the stand-in autopilot flies the built-in vehicle in real
time. The limit is `state_timeout` and two periods. With the link cut both ways nothing reaches the
vehicle, so there the time is the bridge's report, and the autopilot's time-out sets the distance.
"""

import argparse
import json
import random
import socket
import time
from contextlib import closing
from typing import Any

import numpy as np
from diagnostic_msgs.msg import DiagnosticStatus
from policy_rig import LATCHED, Rig, private_rig

from narcp_ros.bridges.firmware import FIRMWARES
from narcp_ros.bridges.mavlink.channel import mav
from narcp_ros.bridges.rehearsal import free_port
from narcp_ros.core.state import Commands
from narcp_ros.nodes.stand_in import StandInLink  # noqa: TID251
from narcp_ros.sim.builtin import BuiltinSimulator
from narcp_ros.tasks.flight.scenarios import draw_episodes, get_scenario
from narcp_ros.tasks.flight.world import World
from narcp_ros.tools.fly.processes import Child, node_command

LIMIT_S = 0.5 + 2 * 0.1
OUTAGE_S = 5.0
FAULTS = ("killed_policy", "lost_telemetry", "lost_link")


class Flight:
    def __init__(self, rig: Rig, link: StandInLink, port: int, policy: str) -> None:
        self.rig, self.link, self.port, self.policy = rig, link, port, policy
        self.world = World(BuiltinSimulator(), draw_episodes(get_scenario("circle"), 0, 1))
        self.statuses: list[tuple[float, dict[str, str]]] = []
        self._ticked_s, self._started = time.monotonic(), False
        rig.node.create_subscription(DiagnosticStatus, "bridge/status", self._note, LATCHED)
        rig.node.create_timer(0.02, self._tick)
        rig.start(policy=policy)

    def _note(self, status: DiagnosticStatus) -> None:
        self.statuses.append((time.monotonic(), {pair.key: pair.value for pair in status.values}))

    def _tick(self) -> None:
        command = self.link.exchange(self.world.own.one(), self.world.target.one())
        now_s = time.monotonic()
        if self._started:
            self.world.step(Commands.of(command), now_s - self._ticked_s)
        self._ticked_s = now_s

    def engage(self) -> bool:
        """Whether the vehicle pursues again."""
        self.rig.until(lambda: self.link.engage() or self.link.flying, "the bridge to engage")
        self._started = True
        self.rig.spin(3 + random.random())  # so that faults fall anywhere in a period
        return self.link.flying and float(np.linalg.norm(self.world.own.velocity)) > 0.5

    def suffer(self, fault: str) -> dict[str, Any]:
        stand_in, own, since_s = self.link.stand_in, self.world.own, time.monotonic()
        if fault == "killed_policy":
            self.rig.child.process.kill()
        stand_in.telemetry_up, stand_in.link_up = fault != "lost_telemetry", fault != "lost_link"
        self.rig.spin(OUTAGE_S)
        at_s, status = next(
            s for s in self.statuses if s[0] > since_s and s[1]["phase"] != "flying"
        )
        stopped_s = (at_s if fault == "lost_link" else stand_in.setpoint_at_s) - since_s
        result = {
            "reported_s": round(at_s - since_s, 3),
            "stopped_s": round(stopped_s, 3),
            "met": max(stopped_s, at_s - since_s) <= LIMIT_S,
            "reason": status["reason"],
            "speed_mps": round(float(np.linalg.norm(own.velocity)), 1),
            "flew_on_m": round(float(np.linalg.norm(self.world.own.position - own.position)), 1),
        }
        stand_in.telemetry_up = stand_in.link_up = True
        if fault == "killed_policy":
            self.rig.child.stop()
            self.rig.start(policy=self.policy)
        return {**result, "recovered": self.engage()}

    def disturb(self, count: int = 200) -> dict[str, Any]:
        noise, stranger = random.Random(0), mav.MAVLink(None, srcSystem=9, srcComponent=1)
        lie = mav.MAVLink_global_position_int_message(1, 10**8, 10**8, 0, 0, 0, 0, 0, 0)
        since = len(self.statuses)
        with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as sender:
            for _ in range(count):
                for data in (noise.randbytes(100), lie.pack(stranger)):
                    sender.sendto(data, ("127.0.0.1", self.port))
                self.rig.spin(0.01)
        self.rig.spin(1.5)
        counted = self.statuses[-1][1]
        return {
            "garbage_bytes": {"sent": 100 * count, "counted": int(counted["garbage_bytes"])},
            "foreign_messages": {"sent": count, "counted": int(counted["foreign_messages"])},
            "flew_throughout": all(s["phase"] == "flying" for _, s in self.statuses[since:]),
        }


def measure(firmware: str, policy: str) -> dict[str, Any]:
    port = free_port()
    with private_rig() as rig, closing(StandInLink(rig.node, firmware, port)) as link:
        command = node_command("mavlink", {"connection": f"udpin:127.0.0.1:{port}"})
        bridge = Child(command, rig.folder / "bridge.log")
        try:
            flight = Flight(rig, link, port, policy)
            flight.engage()
            return {"noise": flight.disturb(), **{fault: flight.suffer(fault) for fault in FAULTS}}
        finally:
            bridge.stop()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--policy", default="fast")
    policy = parser.parse_args().policy
    results = {firmware: measure(firmware, policy) for firmware in FIRMWARES}
    print(json.dumps({"policy": policy, "limit_s": LIMIT_S, **results}, indent=2))


if __name__ == "__main__":
    main()
