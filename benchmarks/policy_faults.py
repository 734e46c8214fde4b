"""Give a flying policy node each fault. Time its hover, read its reason, and see it recover."""

import argparse
import json
import math
import sys
import time
from pathlib import Path
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray
from policy_rig import OWN, RELIABLE, TARGET, Rig, private_rig
from rosgraph_msgs.msg import Clock

from narcp_ros.bridges.ros_messages import odometry_from_state, stamp_at
from narcp_ros.policy.arguments import add_policy_argument

LIMIT_S = 0.5 + 2 * 0.1  # state_timeout and two periods
# Each fault, and the reason that the node must give for it
WALL_CLOCK_FAULTS = {
    "silent_own": "STATE_STALE",
    "silent_target": "STATE_STALE",
    "late": "STATE_STALE",
    "early": "STATE_FROM_FUTURE",
    "nan": "STATE_NOT_FINITE",
    "zero_quaternion": "BAD_QUATERNION",
    "nan_quaternion": "BAD_QUATERNION",
    "frames": "FRAME_MISMATCH",
    "hang": "MODEL_OVERRUN",
    "fail": "MODEL_FAILED",
}
SIM_CLOCK_FAULTS = {
    "clock_paused": "CLOCK_PAUSED",
    "clock_rewound": "CLOCK_JUMP",
    "clock_leap": "CLOCK_JUMP",
}


class Saboteur:
    """Publishes good states at 50 Hz, and /clock if asked, except for the present `fault`."""

    def __init__(self, rig: Rig, simulated: bool) -> None:
        self._rig = rig
        self.fault = ""
        self.reasons: list[str] = []
        self._clock = rig.node.create_publisher(Clock, "/clock", RELIABLE) if simulated else None
        self._time_s = 1000.0
        rig.node.create_timer(0.02, self._publish)
        rig.node.create_subscription(DiagnosticArray, "/diagnostics", self._note, RELIABLE)

    def _note(self, message: DiagnosticArray) -> None:
        values = {value.key: value.value for value in message.status[0].values}
        if values["mode"] == "HOVER":
            self.reasons.append(values["reason"])

    def _publish(self) -> None:
        fault = self.fault
        if self._clock:
            self._time_s += {"clock_paused": 0, "clock_rewound": -100, "clock_leap": 100}.get(
                fault, 0.02
            )
            if fault != "clock_paused":
                self.fault = ""  # a jump happens once
            self._clock.publish(Clock(clock=stamp_at(self._time_s)))
        now_s = self._time_s if self._clock else time.time()
        own = odometry_from_state(OWN, stamp_at(now_s))
        offset_s = {"late": -2.0, "early": 60.0}.get(fault, 0.0)
        frame = "odom" if fault == "frames" else "map"
        target = odometry_from_state(TARGET, stamp_at(now_s + offset_s), frame)
        if fault == "nan":
            target.pose.pose.position.x = math.nan
        if fault.endswith("quaternion"):
            own.pose.pose.orientation.w = 0.0 if fault == "zero_quaternion" else math.nan
        if fault != "silent_own":
            self._rig.own_topic.publish(own)
        if fault != "silent_target":
            self._rig.target_topic.publish(target)


def fly_a_while(rig: Rig) -> None:
    rig.commands.clear()
    rig.until(
        lambda: len(rig.commands) > 1 and rig.is_flying() and any(rig.commands[-2][1].velocity),
        "flight",
    )


def try_fault(rig: Rig, saboteur: Saboteur, fault: str, reason: str) -> dict[str, Any]:
    saboteur.reasons.clear()
    switch = rig.folder / fault  # read by breakable_narcp.py
    switch.touch()
    saboteur.fault, started_s = fault, time.monotonic()
    rig.until(lambda: not rig.is_flying(), f"a hover on {fault}")
    hover_s = rig.commands[-1][0] - started_s
    rig.until(lambda: reason in saboteur.reasons, f"{reason} on {fault}")
    switch.unlink()
    saboteur.fault, mended_s = "", time.monotonic()
    rig.until(rig.is_flying, f"recovery from {fault}")
    recovery_s = time.monotonic() - mended_s
    fly_a_while(rig)
    return {"hover_s": round(hover_s, 3), "reason": reason, "recovery_s": round(recovery_s, 3)}


def try_kill(rig: Rig, **parameters: Any) -> dict[str, Any]:
    killed_s = time.monotonic()
    rig.child.process.kill()
    rig.spin(LIMIT_S)
    last_s = max(rig.commands[-1][0] - killed_s, 0.0)
    started_s = time.monotonic()
    rig.start(**parameters)
    fly_a_while(rig)
    recovery_s = time.monotonic() - started_s
    return {"stream_stopped_s": round(last_s, 3), "recovery_s": round(recovery_s, 3)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_policy_argument(parser)
    policy = parser.parse_args().policy
    faults: dict[str, dict[str, Any]] = {}
    for simulated, names in ((False, WALL_CLOCK_FAULTS), (True, SIM_CLOCK_FAULTS)):
        with private_rig() as rig:
            saboteur = Saboteur(rig, simulated)
            launcher = [sys.executable, str(Path(__file__).with_name("breakable_narcp.py"))]
            rig.start([*launcher, str(rig.folder)], policy=policy, use_sim_time=simulated)
            fly_a_while(rig)
            faults |= {name: try_fault(rig, saboteur, name, why) for name, why in names.items()}
            if not simulated:
                faults["killed"] = try_kill(rig, policy=policy)
    slowest_s = max(fault.get("hover_s", 0.0) for fault in faults.values())
    result = {"policy": policy, "limit_s": LIMIT_S, "slowest_s": slowest_s, "faults": faults}
    print(json.dumps(result, indent=2))


if __name__ == "__main__":
    main()
