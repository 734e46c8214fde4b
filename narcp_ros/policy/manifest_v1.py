"""Version 1 of `policy.json`, which knew only the paper's task.

Frozen: an exported bundle is tied to the hash of these models' JSON, defaults and order included,
and a vehicle without torch cannot compile it again.
"""

import hashlib
import math
from typing import Any, Literal

import numpy as np
from pydantic import Field

from narcp_ros.core.state import States
from narcp_ros.policy.manifest import probe_columns
from narcp_ros.support.schema import Strict
from narcp_ros.tasks.pursuit.observation import observe


class _Base(Strict):
    name: str = "HuggingFaceTB/SmolLM2-135M"
    layers: int | None = 3
    random_seed: int | None = None


class _Number(Strict):
    scale: float
    digits: int = 2
    decimals: int = 0


class _Numbers(Strict):
    bearing: _Number = _Number(scale=180 / math.pi)
    elevation: _Number = _Number(scale=180 / math.pi)
    gap: _Number = _Number(scale=100)
    bearing_rate: _Number = _Number(scale=180 / math.pi)
    elevation_rate: _Number = _Number(scale=180 / math.pi)
    gap_rate: _Number = _Number(scale=10)


class _Axis(Strict):
    prompt: str
    words: tuple[str, ...]
    values: tuple[float, ...]


class _Language(Strict):
    turn: _Axis
    climb: _Axis
    speed: _Axis
    composite: str
    numbers: _Numbers = _Numbers()


class _Training(Strict):
    update: str
    consistency: bool
    seed: int
    states_seen: int
    commit: str | None
    config: dict[str, Any]


class _Probe(Strict):
    own: tuple[float, ...] = Field(min_length=8, max_length=8)
    target: tuple[float, ...] = Field(min_length=8, max_length=8)
    standoff_m: float
    probabilities: tuple[tuple[float, ...], tuple[float, ...], tuple[float, ...]]

    def migrated(self) -> dict[str, Any]:
        own, target = (States.from_array(np.array([row])) for row in (self.own, self.target))
        seen = observe(own, target, np.array([self.standoff_m]))
        return {"columns": probe_columns(seen, 0), "probabilities": self.probabilities}


class ManifestV1(Strict):
    format_version: Literal[1] = 1
    base: _Base
    language: _Language
    training: _Training
    probes: tuple[_Probe, ...] = Field(min_length=1, max_length=64)
    sha256: dict[str, str]

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.model_dump_json().encode()).hexdigest()

    def migrated(self) -> dict[str, Any]:
        """The same bundle in today's layout."""
        data = self.model_dump()
        data["task"] = {"name": "pursuit", "decoder": "1"}
        data["language"]["labels"] = {"colour": "red"}
        data["probes"] = [probe.migrated() for probe in self.probes]
        return data


def lost_a_minus(values: tuple[float, ...]) -> bool:
    """Version 1 recorded no commands, but values that one more minus sign would put in order
    around zero have lost it."""

    def in_order(row: list[float]) -> bool:
        steps = np.diff(row)
        return bool((steps > 0).all() or (steps < 0).all()) and min(row) < 0 < max(row)

    mended = (
        [*values[:i], -value, *values[i + 1 :]] for i, value in enumerate(values) if value > 0
    )
    ordered = abs(np.sign(np.diff(values)).sum()) == len(values) - 1
    return not ordered and any(map(in_order, mended))
