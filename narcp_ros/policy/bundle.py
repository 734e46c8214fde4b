"""A policy bundle: a PEFT adapter beside `policy.json`. Reading one needs no torch."""

from __future__ import annotations

import hashlib
import json
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import Field

from narcp_ros.core.state import Floats, States
from narcp_ros.policy.base_model import Base
from narcp_ros.policy.baselines import BASELINES
from narcp_ros.policy.language import Language
from narcp_ros.support.errors import NarcpError
from narcp_ros.support.schema import Strict, validate
from narcp_ros.tasks.pursuit.observation import Observation, observe

FORMAT_VERSION = 1
MANIFEST = "policy.json"
ADAPTER_FILES = ("adapter_config.json", "adapter_model.safetensors")
HEAD_FILE = "continuous_head.safetensors"
MAX_MANIFEST_BYTES = 1_000_000
SHIPPED = Path(__file__).parent.parent / "policies"
_RESTORE = "restore the bundle from its source"


class Probe(Strict):
    """A state, and what the sub-policies answered when the bundle was written."""

    own: tuple[float, ...] = Field(min_length=8, max_length=8)  # as in States.to_array
    target: tuple[float, ...] = Field(min_length=8, max_length=8)
    standoff_m: float
    probabilities: tuple[tuple[float, ...], tuple[float, ...], tuple[float, ...]]


class Provenance(Strict):
    update: str  # ppo, all_candidate, both joined by +, or none
    consistency: bool
    seed: int
    states_seen: int
    commit: str | None
    config: dict[str, Any]


class Manifest(Strict):
    format_version: Literal[1] = 1
    base: Base
    language: Language
    training: Provenance
    probes: tuple[Probe, ...] = Field(min_length=1, max_length=64)
    sha256: dict[str, str]  # of the bundle's other files


def sha256_of(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()


@dataclass(frozen=True)
class Bundle:
    folder: Path
    manifest: Manifest

    @property
    def digest(self) -> str:
        """Changes when anything in the bundle does."""
        return hashlib.sha256(self.manifest.model_dump_json().encode()).hexdigest()

    @property
    def files(self) -> tuple[str, ...]:
        """Beside the manifest."""
        return (*ADAPTER_FILES, *([HEAD_FILE] if HEAD_FILE in self.manifest.sha256 else []))

    def probe_states(self) -> Observation:
        probes = self.manifest.probes
        return observe(
            States.from_array(np.array([probe.own for probe in probes])),
            States.from_array(np.array([probe.target for probe in probes])),
            np.array([probe.standoff_m for probe in probes]),
        )

    def check_probes(self, probabilities: Floats, tolerance: float) -> None:
        """Refuse a model whose answers to `probe_states` are not those on record."""
        expected = [row for probe in self.manifest.probes for row in probe.probabilities]
        fits = all(len(row) == probabilities.shape[2] for row in expected)
        worst = np.abs(probabilities.reshape(len(expected), -1) - expected).max() if fits else 1.0
        if not worst <= tolerance:
            raise NarcpError(
                f"The bundle {self.folder} answers its probes wrongly (off by {worst:.2f}): its "
                f"adapter, prompts or base model ({self.manifest.base.name}) are not those it "
                f"was trained with; {_RESTORE}."
            )


def shipped_names() -> list[str]:
    return sorted(path.parent.name for path in SHIPPED.glob(f"*/{MANIFEST}"))


def open_bundle(policy: str | PathLike[str]) -> Bundle:
    """Read and check a shipped bundle, a bundle's folder, or the training run that holds one."""
    shipped = isinstance(policy, str) and policy in shipped_names()
    folder = SHIPPED / policy if shipped else Path(policy).expanduser()
    if (folder / "policy" / MANIFEST).is_file() and not (folder / MANIFEST).is_file():
        folder = folder / "policy"
    path = folder / MANIFEST
    if not path.is_file():
        raise NarcpError(
            f"No policy {str(policy)!r}: {path} does not exist; name a bundle's folder or one of: "
            f"{', '.join([*shipped_names(), *BASELINES])}."
        )
    if path.stat().st_size > MAX_MANIFEST_BYTES:
        raise NarcpError(f"{path} is over 1 MB, too large for a manifest; {_RESTORE}.")
    try:
        data = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise NarcpError(f"{path} is not valid JSON ({error}); {_RESTORE}.") from None
    version = data.get("format_version") if isinstance(data, dict) else None
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise NarcpError(f"{path} has format version {version}; upgrade narcp_ros to read it.")
    bundle = Bundle(folder, validate(Manifest, data, path, _RESTORE))
    for name in bundle.files:
        file = folder / name
        if not file.is_file() or sha256_of(file) != bundle.manifest.sha256.get(name):
            raise NarcpError(f"{file} is missing or damaged; {_RESTORE}.")
    return bundle
