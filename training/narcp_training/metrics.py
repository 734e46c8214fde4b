"""A run's metrics: JSON Lines, TensorBoard events and the curves."""

import json
import math
import time
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Any

from narcp_ros.support.errors import require
from narcp_ros.support.files import atomic_path, write_text

METRICS = "metrics.jsonl"
EVALUATED = "eval_"  # before the name of a score on whole episodes


def evaluation_of(record: dict[str, float]) -> dict[str, float]:
    """The task's scores, if the policy was evaluated after that round."""
    return {k.removeprefix(EVALUATED): v for k, v in record.items() if k.startswith(EVALUATED)}


def read_metrics(folder: Path) -> list[dict[str, float]]:
    """One record for each round, without lines that a crash or a full disk has cut."""
    path, records = folder / METRICS, []
    for line in path.read_bytes().splitlines() if path.exists() else []:
        with suppress(ValueError):
            if isinstance(record := json.loads(line), dict) and "states" in record:
                records.append(record)
    return records


class MetricsLog:
    def __init__(self, folder: Path, states_done: int) -> None:
        """Drops whatever a killed run logged after its last checkpoint."""
        self._folder = folder
        self.records = [row for row in read_metrics(folder) if row["states"] <= states_done]
        write_text(folder / METRICS, "".join(json.dumps(row) + "\n" for row in self.records))
        self._events = folder / "tensorboard" / f"events.out.tfevents.{time.time():.6f}"
        self._events.parent.mkdir(exist_ok=True)
        self._add_event(file_version="brain.Event:2")
        self._add_event(step=states_done + 1, session_log={"status": "START"})  # hides later steps

    def _add_event(self, **fields: Any) -> None:
        """Not by a SummaryWriter, whose thread would meet a full disk with a traceback."""
        protos = require("tensorboard.compat.proto.event_pb2", "train")
        records = require("tensorboard.summary.writer.record_writer", "train")
        event = protos.Event(wall_time=time.time(), **fields)
        with self._events.open("ab") as file:
            records.RecordWriter(file).write(event.SerializeToString())

    def add(self, record: dict[str, float]) -> None:
        self.records.append(record)
        with (self._folder / METRICS).open("a") as file:
            file.write(json.dumps(record) + "\n")
        values = [{"tag": name, "simple_value": value} for name, value in record.items()]
        self._add_event(step=record["states"], summary={"value": values})

    def plot(self, axes: Collection[str]) -> None:
        from matplotlib.figure import Figure

        evaluated = {
            row["states"]: scores for row in self.records if (scores := evaluation_of(row))
        }
        panels = 3 if evaluated else 2
        figure = Figure(figsize=(4.5 * panels, 3.4), layout="constrained")
        plots = figure.subplots(1, panels, sharex=True)
        states = [record["states"] for record in self.records]
        labels = {"reward": "expected normalised reward", "entropy": "entropy (nats)"}
        for plot, (name, label) in zip(plots[-2:], labels.items(), strict=True):
            for axis in axes:
                plot.plot(states, [record[f"{name}_{axis}"] for record in self.records], label=axis)
            plot.set(xlabel="states", ylabel=label)
        for name in dict.fromkeys(name for scores in evaluated.values() for name in scores):
            curve = [scores.get(name, math.nan) for scores in evaluated.values()]
            plots[0].plot(list(evaluated), curve, "o-", label=name)
            plots[0].set(xlabel="states", ylabel="score on whole episodes")
        for plot in plots:
            plot.grid(alpha=0.3)
            plot.legend()
        with atomic_path(self._folder / "reward.png") as draft:
            figure.savefig(draft, dpi=120)
