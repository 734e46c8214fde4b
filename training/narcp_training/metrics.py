"""A run's metrics: JSON Lines, TensorBoard events and the reward curve."""

import json
from collections.abc import Collection
from pathlib import Path

from narcp_ros.support.errors import require
from narcp_ros.support.files import atomic_path, write_text

METRICS = "metrics.jsonl"


def read_metrics(folder: Path, rounds: int | None = None) -> list[dict[str, float]]:
    """One record for each round."""
    path = folder / METRICS
    lines = path.read_text().splitlines() if path.exists() else []
    return [json.loads(line) for line in lines[:rounds]]


class MetricsLog:
    def __init__(self, folder: Path, rounds_done: int, states_done: int) -> None:
        """Drops whatever a killed run logged after its last checkpoint."""
        self._folder = folder
        self.records = read_metrics(folder, rounds_done)
        write_text(folder / METRICS, "".join(json.dumps(row) + "\n" for row in self.records))
        board = require("torch.utils.tensorboard", "train")
        self._board = board.SummaryWriter(folder / "tensorboard", purge_step=states_done + 1)

    def add(self, record: dict[str, float]) -> None:
        self.records.append(record)
        with (self._folder / METRICS).open("a") as file:
            file.write(json.dumps(record) + "\n")
        for name, value in record.items():
            self._board.add_scalar(name, value, record["states"])
        self._board.flush()

    def close(self) -> None:
        self._board.close()

    def plot(self, axes: Collection[str]) -> None:
        from matplotlib.figure import Figure

        figure = Figure(figsize=(9, 3.4), layout="constrained")
        states = [record["states"] for record in self.records]
        labels = {"reward": "expected normalised reward", "entropy": "entropy (nats)"}
        for plot, (name, label) in zip(figure.subplots(1, 2), labels.items(), strict=True):
            for axis in axes:
                plot.plot(states, [record[f"{name}_{axis}"] for record in self.records], label=axis)
            plot.set(xlabel="states", ylabel=label)
            plot.grid(alpha=0.3)
            plot.legend()
        with atomic_path(self._folder / "reward.png") as draft:
            figure.savefig(draft, dpi=120)
