"""The contents of a bundle's `policy.json`."""

from typing import Any, Literal

import numpy as np
from pydantic import Field

from narcp_ros.core.state import Floats
from narcp_ros.inference.base_model import Base
from narcp_ros.support.schema import Strict
from narcp_ros.tasks.interface import Task
from narcp_ros.tasks.language import Language
from narcp_ros.tasks.observation import Observation

FORMAT_VERSION = 2


class TaskRecord(Strict):
    name: str
    decoder: str
    module: str | None = None  # where it came from: shown to the user, and never imported


class PolicyProbe(Strict):
    """An observation, and what the policy made of it when the bundle was written."""

    columns: dict[str, Any]
    probabilities: tuple[tuple[float, ...], ...]  # of each axis's candidates
    commands: tuple[tuple[float, ...], ...] | None = None  # see `decoded`; version 1 has none


class Provenance(Strict):
    update: str  # ppo, all_candidate, both joined by +, or none
    consistency: bool
    seed: int
    states_seen: int
    commit: str | None
    config: dict[str, Any]


class PolicyManifest(Strict):
    format_version: Literal[1, 2] = 2  # of the file that it was read from
    task: TaskRecord
    base: Base
    language: Language
    actions: Literal["discrete", "continuous"] = "discrete"  # how it flies unless told
    training: Provenance
    probes: tuple[PolicyProbe, ...] = Field(min_length=1, max_length=64)
    sha256: dict[str, str]  # of the bundle's other files


def probe_columns(seen: Observation, row: int) -> dict[str, Any]:
    """One row as JSON. A column of other objects, such as copies of a simulator, is left out."""
    return {
        name: np.asarray(column[row]).tolist()
        for name, column in seen.columns.items()
        if column.dtype != object or isinstance(column[row], str)
    }


def decoded(task: Task, language: Language, seen: Observation) -> Floats:
    """The commands with every axis at its first candidate, its second and so on: (N, K, any)."""
    candidates = np.array(language.values).T
    return np.stack([task.decode(np.tile(row, (len(seen), 1)), seen) for row in candidates], axis=1)
