"""Writes a trained policy as a bundle."""

import json
import subprocess
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save_file
from torch import Tensor

from narcp_ros.inference.integrity import sha256_of
from narcp_ros.policy.bundle import ADAPTER_FILES, HEAD_FILE, MANIFEST
from narcp_ros.policy.card import CARD, model_card
from narcp_ros.policy.joint import score_axes
from narcp_ros.policy.manifest import (
    PolicyManifest,
    PolicyProbe,
    Provenance,
    TaskRecord,
    decoded,
    probe_columns,
)
from narcp_ros.policy.network import load_merged
from narcp_ros.policy.scorer import Scorer
from narcp_ros.support.files import atomic_path, write_json, write_text
from narcp_ros.tasks import Task
from narcp_ros.tasks.observation import Observation
from narcp_ros.tasks.registry import reference_to
from narcp_ros.tasks.writer import Writer
from narcp_training.checkpoint import Position
from narcp_training.config import Config
from narcp_training.losses import entropy
from narcp_training.models import LanguagePolicy

PROBES = 4


def current_commit() -> str | None:
    """The trainer's commit, if it runs from a checkout."""
    command = ["git", "log", "-1", "--format=%H", "--", Path(__file__).parent.name]
    try:
        found = subprocess.run(
            command, cwd=Path(__file__).parents[1], capture_output=True, text=True, timeout=10
        )
    except (OSError, subprocess.TimeoutExpired):
        return None
    return found.stdout.strip() or None


def write_bundle(
    folder: Path,
    policy: LanguagePolicy,
    config: Config,
    position: Position,
    commit: str | None,
    head: dict[str, Tensor] | None,
    probe_candidates: Observation,
) -> None:
    with atomic_path(folder) as draft:
        policy.save_adapter(draft)
        (draft / CARD).unlink(missing_ok=True)  # PEFT's empty model card
        adapter = json.loads((draft / ADAPTER_FILES[0]).read_text())
        base = config.model.base  # by its name, not by its place in this machine's cache
        adapter["base_model_name_or_path"], adapter["revision"] = base.hub_name or (base.name, None)
        adapter["target_modules"] = sorted(adapter["target_modules"])
        write_json(draft / ADAPTER_FILES[0], adapter)
        if head:
            save_file(head, draft / HEAD_FILE)
        task = config.make_task()
        manifest = PolicyManifest(
            task=TaskRecord(name=task.name, decoder=task.decoder, module=reference_to(task)),
            base=config.model.base,
            language=config.language,
            actions=config.actions,
            training=Provenance(
                update=position.update_name,
                consistency=config.consistency.weight > 0 and position.states > 0,
                seed=config.seed,
                states_seen=position.states,
                commit=commit,
                config=config.model_dump(mode="json", exclude={"language"}),
            ),
            probes=_probes(draft, config, task, probe_candidates),
            sha256={path.name: sha256_of(path) for path in sorted(draft.iterdir())},
        )
        write_json(draft / MANIFEST, manifest.model_dump(mode="json"))
        write_text(draft / CARD, model_card(manifest))


@torch.no_grad()
def _probes(folder: Path, config: Config, task: Task, seen: Observation) -> tuple[PolicyProbe, ...]:
    """Answers of the saved adapter as a user loads it, where it is least sure: most telling."""
    writer, scorer = Writer(config.language), Scorer(*load_merged(config.model.base, folder))
    seen = seen.with_labels(**config.language.labels)
    prompts, commands = writer.prompts(seen), decoded(task, config.language, seen)
    log_probs = score_axes(scorer, writer, prompts).log_probs
    return tuple(
        PolicyProbe(
            columns=probe_columns(seen, row),
            commands=commands[row].tolist(),
            probabilities=np.round(log_probs[row].exp().double().numpy(), 6).tolist(),
        )
        for row in entropy(log_probs).sum(dim=1).argsort(descending=True)[:PROBES].tolist()
    )
