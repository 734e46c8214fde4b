"""What the estimator and the safety filter would have said of recorded flights (ROS 2 bags)."""

import argparse
import json
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
from rosbags.highlevel import AnyReader

from narcp_ros.core.faults import Fault
from narcp_ros.estimation.estimator import Estimator
from narcp_ros.safety.braking import response_of
from narcp_ros.safety.memory import Memory
from narcp_ros.safety.slowness import SlownessWatch
from narcp_ros.safety.vehicles import VEHICLE_NAMES, limits_for
from narcp_ros.tasks.flight.scenarios import STEP_S


def review(bag: Path, vehicle: str) -> dict[str, Any]:
    """Counts periods: there is one for each recorded command."""
    estimator, watch, limits = Estimator(), SlownessWatch(), limits_for(vehicle)
    streams = {stream.topic: stream for stream in estimator.streams}
    counts: Counter[str] = Counter()
    memory = Memory()
    with AnyReader([bag]) as reader:
        for connection, time_ns, raw in reader.messages():
            topic, time_s = "/".join(connection.topic.split("/")[-2:]), time_ns * 1e-9
            if topic in streams:
                streams[topic].feed(reader.deserialize(raw, connection.msgtype), time_s)
            if topic != "uav/cmd_vel":
                continue
            counts["periods"] += 1
            scene = estimator.scene(time_s)
            scene = scene if isinstance(scene, Fault) else next(iter(scene.lost.values()), scene)
            if isinstance(scene, Fault):
                counts[scene.reason.name] += 1
                watch.interrupt()
                continue
            own, age_s = scene.own, float(scene.own_uncertainty.age_s)
            watch.update(own.velocity, age_s, memory, STEP_S, limits)
            onset = response_of(limits).replay(
                own.position,
                own.velocity,
                memory.sent,
                memory.onsets,
                age_s + limits.vehicle_delay,
                STEP_S,
            )
            message: Any = reader.deserialize(raw, connection.msgtype)
            linear = message.twist.linear
            memory = memory.then(np.array([[linear.x, linear.y, linear.z]]), onset, STEP_S)
            counts["warned_of_twist"] += bool(estimator.warnings())
            counts["warned_of_slowness"] += bool(watch.warnings())
    return {"bag": bag.name, "vehicle": vehicle, **counts}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bags", nargs="+", type=Path, help="of flights at 10 Hz")
    parser.add_argument("--vehicles", nargs="+", required=True, help=", ".join(VEHICLE_NAMES))
    args = parser.parse_args()
    for bag in args.bags:
        for vehicle in args.vehicles:
            print(json.dumps(review(bag, vehicle)))


if __name__ == "__main__":
    main()
