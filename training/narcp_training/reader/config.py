"""The settings of a reader's training run."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pydantic import Field

from narcp_ros.inference.base_model import Base
from narcp_ros.support.errors import NarcpError
from narcp_ros.support.schema import Strict, validate
from narcp_training.config import _read_extended, merge


class ReaderConfig(Strict):
    base: Base
    frozen_layers: int = Field(ge=0)  # the first ones, which get no LoRA
    rank: int = Field(ge=1, le=256)
    updates: int = Field(ge=1)
    second_updates: int = Field(ge=0)  # of a second round, which has more phrases
    decay_updates: int = Field(ge=1)  # the last of all, in which the rate falls to zero
    learning_rate: float = Field(gt=0, le=1)
    seed: int = Field(ge=0)
    rows: int = Field(default=6, ge=1, le=256)  # of packed examples, in each update
    row_tokens: int = Field(default=64, ge=48, le=512)
    threads: int = Field(default=2, ge=1, le=256)
    checkpoint_updates: int = Field(default=50, ge=1)
    phrases: tuple[str, ...] = ()  # files of your own, beside the shipped ones
    names: tuple[str, ...] = ()
    spellings: dict[str, str] = Field(default_factory=dict)  # such as {cinco: five, metros: m}
    tuning: str | None = None  # the orders that calibrate confidence; null is the shipped set
    threshold: float = Field(default=0.7, ge=0, le=1)
    nearer_threshold: float = Field(default=0.8, ge=0, le=1)
    harm_limit: float = Field(default=0.1, ge=0, le=1)

    @property
    def all_updates(self) -> int:
        return self.updates + self.second_updates


def load_config(
    name: str | Path = "reader", changes: Sequence[dict[str, Any]] = ()
) -> ReaderConfig:
    """Keys that the file leaves out are those of the shipped reader."""
    data = merge(_read_extended("reader", Path(__file__).parent), _read_extended(name, Path()))
    for change in changes:
        data = merge(data, change)
    if old := sorted(data.keys() & {"causal_layers", "precision"}):
        raise NarcpError(
            f"{name} is for a reader of format 1, which still reads but is no longer trained; "
            f"start a new run without {', '.join(old)} and that base."
        )
    return validate(ReaderConfig, data, name)
