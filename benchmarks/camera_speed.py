"""Time the detector beside its peers, and then a flight by sight through ROS 2.

python benchmarks/camera_speed.py

PyTorch runs transformers' DETR in floats, with random weights, which take the same time. OpenVINO
runs our graph in 8 bits. Each has one thread and a close look. Run it on an idle machine.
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
from safetensors.numpy import load_file

from narcp_ros.bridges.ros_messages import stamp_seconds
from narcp_ros.perception.detection import CLOSE_SIZE
from narcp_ros.perception.detr import CONFIG, WEIGHTS, fetch_detr, load_detector
from narcp_ros.perception.detr_graph import (
    STRIDE,
    DetrGraph,
    DetrShape,
    detr_graph,
    pixels_of,
    positions_of,
    whole_weights,
)
from narcp_ros.tools.fly.isolation import private_environment
from narcp_ros.tools.fly.plan import FlightPlan
from narcp_ros.tools.fly.run import Flight
from narcp_ros.tools.fly.summary import summarise

ON_BOARD = ("camera", "policy")


class ForOpenVino(DetrGraph):
    """The same weights in the form that OpenVINO turns into its own 8-bit operators."""

    def conv(self, x, name, norm, stride=1, rectified=True):
        kernel, bias, pads = self.folded(name, norm)
        inputs = self.real(x), self.stepped(kernel), bias
        y = self.op("Conv", *inputs, pads=pads, strides=[stride] * 2)
        return self.op("QuantizeLinear", y, *self.ranges[name], name=name)

    def coarse_linear(self, x, name):
        """With one fixed step, which is quicker than ours and would be less exact."""
        steps = 0.1, np.uint8(128)
        rows = self.op("DequantizeLinear", self.op("QuantizeLinear", x, *steps), *steps)
        weights = self.stepped(self.weights[f"{name}.weight"])
        return self.op("Gemm", rows, weights, self.weights[f"{name}.bias"], transB=1)

    def stepped(self, weights):
        return self.op("DequantizeLinear", *whole_weights(weights), axis=0)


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
    inputs = {"pixels": pixels, "positions": positions_of(tokens, tokens, config.d_model)}
    shape = DetrShape.model_validate_json((fetch_detr() / CONFIG).read_bytes())
    graph = detr_graph(shape, load_file(fetch_detr() / WEIGHTS), ForOpenVino)
    graph = openvino.Core().read_model(graph)
    graph.reshape({name: list(values.shape) for name, values in inputs.items()})
    peer = openvino.compile_model(graph, "CPU", {"INFERENCE_NUM_THREADS": 1})
    runs = {
        "ours": lambda: ours(picture),
        "pytorch": torch.inference_mode()(lambda: eager(torch.from_numpy(pixels))),
        "openvino": lambda: peer(inputs),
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

    pictures, scenes, commands, peaks, libraries, cpu = [], [], [], {}, {}, {}
    orders = FlightPlan(sim="mujoco", scene="park").scene_plan.orders
    orders = tuple(cue for cue in orders if cue.time_s < seconds)
    plan = FlightPlan(sim="mujoco", scene="park", seconds=seconds, orders=orders)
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
            for name in ON_BOARD:
                process = psutil.Process(flight.children[name].process.pid)
                family = [process, *process.children()]
                peaks[name] = max(peaks.get(name, 0), sum(p.memory_info().rss for p in family))
                if name not in libraries and len(commands) > 8 * seconds:
                    libraries[name] = [m.path for p in family for m in p.memory_maps()]

            for name, child in flight.children.items():
                if commands and child.process.poll() is None:
                    used_s = sum(psutil.Process(child.process.pid).cpu_times()[:2])
                    cpu.setdefault(name, []).append((time.time(), used_s))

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
        "picture_to_tracks_ms": 1e3
        * np.median([heard_s - taken_s for heard_s, taken_s in pictures]),
        "cores": {name: round(np.polyfit(*np.transpose(u), 1)[0], 2) for name, u in cpu.items()},
        "memory_mb": {name: round(size / 1e6) for name, size in peaks.items()},
        "torch": {name: any("libtorch" in p for p in paths) for name, paths in libraries.items()},
        "said": said,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=44.0, help="of the flight; 0 for none")
    parser.add_argument("--rounds", type=int, default=20, help="of the detectors; 0 for none")
    args = parser.parse_args()
    if args.seconds:
        print(json.dumps(flight_figures(args.seconds)), flush=True)
    if args.rounds:
        print(json.dumps(detectors_ms(args.rounds)))


if __name__ == "__main__":
    main()
