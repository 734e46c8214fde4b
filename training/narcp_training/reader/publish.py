"""Writes a trained network as a reader's folder, and calibrates it on its engine."""

import shutil
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save_file

from narcp_ros.inference.base_model import locate
from narcp_ros.inference.integrity import sha256_of
from narcp_ros.orders.bundle import (
    ADAPTER,
    MANIFEST,
    Calibration,
    Manifest,
    Probe,
    ReaderBundle,
    open_reader,
)
from narcp_ros.orders.choices import AT
from narcp_ros.orders.compiled import compile_reader
from narcp_ros.orders.reader import Reader
from narcp_ros.orders.words import split
from narcp_ros.policy.network import load_base
from narcp_ros.support.files import atomic_path, write_text
from narcp_training.reader.batches import Packed, inputs_of
from narcp_training.reader.calibration import calibrate
from narcp_training.reader.labels import Labels
from narcp_training.reader.network import MARK_SCALE, Adapted
from narcp_training.reader.trainer import Trainer

PROBES = ("go up and then land", "what time is it")
TYPICAL_BATCHES = 3


def _typical_inputs(trainer: Trainer) -> dict[Adapted, torch.Tensor]:
    """For each product, two rows with its inputs' mean and spread: all that 8 bits need."""
    seen: dict[Adapted, list[torch.Tensor]] = defaultdict(list)

    def watch(part: Any, inputs: tuple[torch.Tensor, ...]) -> None:
        x = inputs[0].float()
        seen[part].append(torch.stack([x.mean(0) - x.std(0), x.mean(0) + x.std(0)]))

    parts = [part for part in trainer.network.modules() if isinstance(part, Adapted)]
    hooks = [part.register_forward_pre_hook(watch) for part in parts]
    for number in range(TYPICAL_BATCHES):
        trainer.network(*trainer.batch(f"typical {number}")[1])
    for hook in hooks:
        hook.remove()
    return {part: torch.stack(rows).mean(0) for part, rows in seen.items()}


@torch.no_grad()
def _weights(trainer: Trainer) -> dict[str, torch.Tensor]:
    network, typical = trainer.network, _typical_inputs(trainer)
    weights = dict(zip(("head", "bias"), network.whole_head(), strict=True))
    weights |= {"marks": network.marks * MARK_SCALE, "frequencies": network.frequencies}
    weights |= {"keys": network.keys, "values": network.values, **trainer.likeness}
    layer: Any
    for number, layer in enumerate(network.layers):
        for name, part in layer.items():
            three = zip(("down", "up", "typical"), (*part.factors(), typical[part]), strict=True)
            weights |= {f"{number}.{name}.{key}": tensor.half() for key, tensor in three}
    return {name: tensor.detach().contiguous() for name, tensor in weights.items()}


@torch.no_grad()
def _probe(trainer: Trainer, words: str) -> Probe:
    prompt = trainer.prompter.write(split(words), [], None)
    inputs = inputs_of([Packed(prompt, Labels(), 0)], trainer.prompter, 1, len(prompt.tokens))
    scores = trainer.network(*inputs)[prompt.ask_row, AT["next"]].tolist()
    return Probe(words=words, scores=tuple(round(score, 3) for score in scores))


def publish(trainer: Trainer, folder: Path) -> dict[str, Any]:
    """Returns the reader's scores on the tuning set."""
    config = trainer.config
    with atomic_path(folder) as draft, tempfile.TemporaryDirectory() as scratch:
        draft.mkdir()
        save_file(_weights(trainer), draft / ADAPTER)
        manifest = Manifest(
            base=config.base,
            shape=trainer.network.shape,
            spellings=config.spellings,
            calibration=Calibration(threshold=config.threshold, harm_limit=config.harm_limit),
            probes=tuple(_probe(trainer, words) for words in PROBES),
            training={**trainer.record, "config": config.model_dump(mode="json")},
            adapter_sha256=sha256_of(draft / ADAPTER),
        )
        reader = open_trained(ReaderBundle(draft, manifest), Path(scratch))
        scores = calibrate(reader, config.tuning)
        manifest = manifest.model_copy(update={"calibration": reader.calibration})
        write_text(draft / MANIFEST, manifest.model_dump_json(indent=1) + "\n")
        if (folder / MANIFEST).exists():  # this run's own, from before it was resumed
            shutil.rmtree(folder)
    return scores


def open_trained(bundle: ReaderBundle | Path, scratch: Path) -> Reader:
    """Compiled in `scratch`. Only here can it be a control, whose base has random weights."""
    bundle = open_reader(bundle) if isinstance(bundle, Path) else bundle
    base = locate(bundle.manifest.base)
    if bundle.manifest.base.random_seed is not None:
        base = scratch / "base"
        for part in load_base(bundle.manifest.base):
            part.save_pretrained(base)
    compile_reader(bundle, base, scratch / "compiled")
    return Reader(bundle, folder=scratch / "compiled")
