"""A policy bundle: a PEFT adapter beside `policy.json`. Reading one needs no torch."""

from __future__ import annotations

import hashlib
import json
import os
import re
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import numpy as np

from narcp_ros.core.state import Floats
from narcp_ros.inference.base_model import blame_override
from narcp_ros.inference.hub import download
from narcp_ros.inference.integrity import check_file, read_manifest
from narcp_ros.policy.baselines import BASELINES
from narcp_ros.policy.card import CARD
from narcp_ros.policy.manifest import FORMAT_VERSION, PolicyManifest, TaskRecord, decoded
from narcp_ros.policy.manifest_v1 import ManifestV1, lost_a_minus
from narcp_ros.support.errors import NarcpError
from narcp_ros.support.schema import validate
from narcp_ros.tasks.interface import Task
from narcp_ros.tasks.observation import Observation
from narcp_ros.tasks.registry import TaskChoice, make_task, registered

MANIFEST = "policy.json"
ADAPTER_FILES = ("adapter_config.json", "adapter_model.safetensors")
HEAD_FILE = "continuous_head.safetensors"
SHIPPED = Path(__file__).parent.parent / "policies"
_HUB_NAME = re.compile(r"(?P<owner>\w[\w.-]*)/[\w.-]+(@[\w./-]+)?")
_RESTORE = "restore the bundle from its source"


@dataclass(frozen=True)
class Bundle:
    folder: Path
    manifest: PolicyManifest
    digest: str  # changes when anything in the bundle does, and never with narcp_ros
    task: Task

    @property
    def files(self) -> tuple[str, ...]:
        """Beside the manifest."""
        return (*ADAPTER_FILES, *([HEAD_FILE] if HEAD_FILE in self.manifest.sha256 else []))

    def probe_states(self) -> Observation:
        rows = [probe.columns for probe in self.manifest.probes]
        return Observation({name: np.array([row[name] for row in rows]) for name in rows[0]})

    def check_decoder(self) -> None:
        """Refuse action values, or a decoder, that give other commands than those on record."""
        language, expected = self.manifest.language, [p.commands for p in self.manifest.probes]
        if self.manifest.format_version == 1:
            right = not any(map(lost_a_minus, language.values))
        else:
            try:
                commands = decoded(self.task, language, self.probe_states())
                right = np.allclose(commands, np.array(expected, dtype=float), atol=1e-6)
            except (LookupError, ValueError, TypeError):  # the probes' columns do not fit the task
                right = False
        if not right:
            raise NarcpError(
                f"The bundle {self.folder} decodes to wrong commands: its action values, or the "
                f"decoder of the task {self.task.name}, are not those it was trained with; "
                f"{_RESTORE}."
            )

    def check_probes(self, probabilities: Floats, tolerance: float) -> None:
        """Refuse a model whose answers to `probe_states` are not those on record."""
        expected = [row for probe in self.manifest.probes for row in probe.probabilities]
        fits = all(len(row) == probabilities.shape[2] for row in expected)
        worst = np.abs(probabilities.reshape(len(expected), -1) - expected).max() if fits else 1.0
        if not worst <= tolerance:
            blame_override(self.manifest.base, f"answers the probes of {self.folder} wrongly")
            raise NarcpError(
                f"The bundle {self.folder} answers its probes wrongly (off by {worst:.2f}): its "
                f"adapter, prompts or base model ({self.manifest.base.name}) are not those it "
                f"was trained with; {_RESTORE}."
            )


def shipped_names() -> list[str]:
    return sorted(path.parent.name for path in SHIPPED.glob(f"*/{MANIFEST}"))


def open_bundle(policy: str | PathLike[str], task: TaskChoice | None = None) -> Bundle:
    """Read and check a bundle: a shipped name, a folder, a training run or a Hugging Face name.

    `task` is needed only for one that is neither built in nor registered by an installed package.
    """
    folder = _find(policy)
    manifest, digest = _read_manifest(folder / MANIFEST)
    manifest = manifest.model_copy(update={"base": manifest.base.found_from(folder)})
    bundle = Bundle(folder, manifest, digest, _task_of(manifest.task, task, folder))
    for name in bundle.files:
        check_file(folder / name, manifest.sha256.get(name), _RESTORE)
    bundle.check_decoder()
    return bundle


def _find(policy: str | PathLike[str]) -> Path:
    shipped = isinstance(policy, str) and policy in shipped_names()
    named = SHIPPED / policy if shipped else Path(os.path.expanduser(policy))
    for folder in (named, named / "policy"):
        if (folder / MANIFEST).is_file():
            return folder
    run = named.parent if named.name == "policy" else named
    if (run / "checkpoint.safetensors").is_file():
        raise NarcpError(
            f"The run {run} has no bundle yet; finish it with `narcp-train --out {run} --resume`, "
            f"or make one now with `narcp-train --bundle {run} --out FOLDER`."
        )
    cause = f"{named / MANIFEST} does not exist"
    # A slip in runs/mine must not fetch a stranger's policy of that name.
    hub_name = isinstance(policy, str) and _HUB_NAME.fullmatch(policy)
    if hub_name and not Path(hub_name["owner"]).exists():
        files = [MANIFEST, CARD, *ADAPTER_FILES, HEAD_FILE]
        try:
            if _is_whole(folder := download(hub_name[0], files, _is_whole)):
                return folder
            cause += ", and that name on Hugging Face holds no bundle"
        except NarcpError as error:
            cause += f", and Hugging Face does not give it ({error})"
    raise NarcpError(
        f"No policy {str(policy)!r}: {cause}; name a bundle's folder, its owner/name on Hugging "
        f"Face, or one of: {', '.join([*shipped_names(), *BASELINES])}."
    )


def _is_whole(folder: Path) -> bool:
    """Whether a download has finished. Checksums come later."""
    if not (folder / MANIFEST).is_file():
        return False
    listed = _read_manifest(folder / MANIFEST)[0].sha256
    return all((folder / name).is_file() for name in (*ADAPTER_FILES, HEAD_FILE) if name in listed)


def _read_manifest(path: Path) -> tuple[PolicyManifest, str]:
    """The manifest and its digest."""
    data = read_manifest(path, _RESTORE)
    version = data.get("format_version") if isinstance(data, dict) else None
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise NarcpError(f"{path} has format version {version}; upgrade narcp_ros to read it.")
    if version in (1, None):
        old = validate(ManifestV1, data, path, _RESTORE)
        return validate(PolicyManifest, old.migrated(), path, _RESTORE), old.digest
    # Of what the file says, so that a default added later changes nothing.
    digest = hashlib.sha256(json.dumps(data).encode()).hexdigest()
    return validate(PolicyManifest, data, path, _RESTORE), digest


def _task_of(record: TaskRecord, choice: TaskChoice | None, folder: Path) -> Task:
    if not (choice := choice or registered(record.name)):
        named = repr((record.module or "module:Class")[:100])
        raise NarcpError(
            f"{folder} is for the task {record.name[:40]!r}, which is not installed, and a bundle "
            f"may not import code; if you trust that module, add --task {named} (the parameter "
            "or argument `task`), or install a package that registers the task."
        )
    task = make_task(choice)
    if task.name != record.name:
        raise NarcpError(
            f"{folder} is for the task {record.name[:40]!r}, not {task.name!r}; "
            "name its own task, or another policy."
        )
    if task.decoder != record.decoder:
        raise NarcpError(
            f"{folder} was trained with decoder {record.decoder[:40]!r} of the task {task.name}, "
            f"which now has {task.decoder!r}; train it again, or restore that version of the task."
        )
    return task
