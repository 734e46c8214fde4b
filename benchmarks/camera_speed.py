"""Time the detector beside its peers, and then a flight by sight through ROS 2.

python benchmarks/camera_speed.py

PyTorch runs transformers' DETR in floats, with random weights, which take the same time. OpenVINO
runs our graph. Each has one thread and a close look. Run it on an idle machine.
"""

import argparse
import bisect
import json
import os
import sys
import tempfile
import threading
import time
from pathlib import Path

import numpy as np
import psutil

from narcp_ros.bridges.ros_messages import stamp_seconds
from narcp_ros.perception.detection import CLOSE_SIZE
from narcp_ros.perception.detr import GRAPH, compiled_detr, load_detector
from narcp_ros.perception.detr_graph import STRIDE, pixels_of, positions_of
from narcp_ros.tools.fly.isolation import private_environment
from narcp_ros.tools.fly.plan import FlightPlan
from narcp_ros.tools.fly.run import Flight
from narcp_ros.tools.fly.summary import summarise


def detectors_ms(rounds):
    import torch
    from transformers import DetrConfig, DetrForObjectDetection, ResNetConfig

    sys.modules["openvino_telemetry"] = None  # or it would report its use over the network
    import openvino

    picture = np.random.default_rng(0).integers(0, 255, (*CLOSE_SIZE, 3), np.uint8)
    pixels, tokens = pixels_of(picture), CLOSE_SIZE[0] // STRIDE
    torch.set_num_threads(1)
    config = DetrConfig(backbone_config=ResNetConfig(out_features=["stage4"]), num_labels=91)
    eager, ours = DetrForObjectDetection(config).eval(), load_detector()
    peer = openvino.Core().compile_model(
        compiled_detr() / GRAPH, "CPU", {"INFERENCE_NUM_THREADS": 1}
    )
    runs = {
        "ours": lambda: ours(picture),
        "pytorch": torch.inference_mode()(lambda: eager(torch.from_numpy(pixels))),
        "openvino": lambda: peer(
            {"pixels": pixels, "positions": positions_of(tokens, tokens, 256)}
        ),
    }
    times_ms = {name: [] for name in runs}
    for _ in range(rounds + 2):
        for name, run in runs.items():
            started_s = time.perf_counter()
            run()
            times_ms[name].append(1e3 * (time.perf_counter() - started_s))
    return {name: round(float(np.median(each[2:])), 1) for name, each in times_ms.items()}


def flight_figures(seconds):
    import rclpy
    from geometry_msgs.msg import TwistStamped
    from narcp_ros.msg import Progress, SeenTracks

    pictures, scenes, commands, peaks = [], [], [], {}
    plan = FlightPlan(sim="mujoco", scene="park", seconds=seconds)
    with tempfile.TemporaryDirectory() as folder, Flight(plan, Path(folder, "out")) as flight:
        os.environ.update(private_environment(flight.domain))
        rclpy.init()
        node = rclpy.create_node("timer", namespace=flight.namespace)
        for kind, topic, into in (
            (SeenTracks, "narcp/tracks", pictures),
            (Progress, "narcp/progress", scenes),  # stamped with the time of the period's scene
            (TwistStamped, "uav/cmd_vel", commands),
        ):

            def note(message, into=into):
                if not getattr(message, "fault", ""):
                    into.append((time.time(), stamp_seconds(message.header.stamp)))

            node.create_subscription(kind, topic, note, 100)
        threading.Thread(target=rclpy.spin, args=[node], daemon=True).start()

        def measure(_rows):
            for name in ("camera", "policy"):
                process = psutil.Process(flight.children[name].process.pid)
                family = [process, *process.children()]
                peaks[name] = max(peaks.get(name, 0), sum(p.memory_info().rss for p in family))

        flight.run(measure)
        result = summarise(flight.log.rows)
        said = [text for row in flight.log.rows for text in row.readbacks]
    scenes_s, sent_s = ([stamp_s for _, stamp_s in each] for each in (scenes, commands))
    ages_ms = []
    for heard_s, taken_s in pictures:
        if 0 < (index := bisect.bisect(scenes_s, heard_s)) < len(scenes_s) - 1:
            ages_ms.append(1e3 * (sent_s[bisect.bisect_left(sent_s, scenes_s[index])] - taken_s))
    return {
        **{name: result[name] for name in ("rate_hz", "fresh_share", "real_time_factor")},
        "pictures_hz": (len(pictures) - 1) / (pictures[-1][0] - pictures[0][0]),
        "picture_to_command_ms": dict(
            zip(("p50", "p99"), np.percentile(ages_ms, [50, 99]), strict=True)
        ),
        "memory_mb": {name: round(size / 1e6) for name, size in peaks.items()},
        "said": said,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=50.0, help="of the flight; 0 for none")
    parser.add_argument("--rounds", type=int, default=20, help="of the detectors; 0 for none")
    args = parser.parse_args()
    if args.seconds:
        print(json.dumps(flight_figures(args.seconds)), flush=True)
    if args.rounds:
        print(json.dumps(detectors_ms(args.rounds)))


if __name__ == "__main__":
    main()
