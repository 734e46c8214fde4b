"""Writes a trained network as a reader's folder, and calibrates it on its engine."""

import shutil
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save_file

from narcp_ros.inference.integrity import sha256_of
from narcp_ros.orders.bundle import (
    ADAPTER,
    LEXICON,
    MANIFEST,
    PROBE_SCORES,
    Calibration,
    Lexicon,
    MarkingManifest,
    Probe,
    ReaderBundle,
)
from narcp_ros.orders.compiled import compile_reader
from narcp_ros.orders.marking.columns import AT
from narcp_ros.orders.reader import Reader
from narcp_ros.orders.words import split
from narcp_ros.support.files import atomic_path, write_text
from narcp_training.reader import phrasebook
from narcp_training.reader.batches import inputs_of
from narcp_training.reader.calibration import calibrate
from narcp_training.reader.scenes import PROPER
from narcp_training.reader.trainer import Trainer

PROBES = ("go up and then land", "what time is it")


@torch.no_grad()
def _probe(trainer: Trainer, words: str) -> Probe:
    prompt = trainer.prompter.write(split(words), [], "none")
    scores = trainer.network(*inputs_of([[prompt]], len(prompt.tokens)))[0, AT["verb"]].tolist()
    return Probe(words=words, scores=tuple(round(score, 3) for score in scores[:PROBE_SCORES]))


def _lexicon(trainer: Trainer) -> Lexicon:
    things, qualities = trainer.names
    things = [*things, *phrasebook.read_names([phrasebook.SYNONYMS])]
    synonyms: dict[str, set[str]] = defaultdict(set)
    for name in (*things, *qualities):
        key = " ".join(trainer.prompter.name_words(name.text))
        synonyms[key] |= {*name.synonyms, *name.general} - {PROPER}
    nouns = {name.text for name in things if PROPER not in name.general and " " not in name.text}
    return Lexicon(
        vocabulary=tuple(trainer.vocabulary),
        synonyms={name: tuple(sorted(others)) for name, others in synonyms.items() if others},
        things=tuple(sorted(nouns - {quality.text for quality in qualities})),
    )


def publish(trainer: Trainer, folder: Path) -> dict[str, Any]:
    """Returns the reader's scores on the tuning set."""
    config, learned = trainer.config, trainer.network.learned
    limits = config.model_dump(include={"threshold", "nearer_threshold", "harm_limit"})
    with atomic_path(folder) as draft, tempfile.TemporaryDirectory() as scratch:
        draft.mkdir()
        weights = {name: weight.detach().half() for name, weight in learned.items()}
        save_file({**weights, "own_tokens": trainer.network.own_tokens}, draft / ADAPTER)
        write_text(draft / LEXICON, _lexicon(trainer).model_dump_json() + "\n")
        manifest = MarkingManifest(
            base=config.base,
            shape=trainer.network.shape,
            spellings=config.spellings,
            calibration=Calibration(**limits),
            probes=tuple(_probe(trainer, words) for words in PROBES),
            training={**trainer.record, "config": config.model_dump(mode="json")},
            adapter_sha256=sha256_of(draft / ADAPTER),
            lexicon_sha256=sha256_of(draft / LEXICON),
        )
        bundle, compiled = ReaderBundle(draft, manifest), Path(scratch, "compiled")
        compile_reader(bundle, compiled)
        reader = Reader(bundle, folder=compiled)
        scores = calibrate(reader, config.tuning)
        manifest = manifest.model_copy(update={"calibration": reader.calibration})
        write_text(draft / MANIFEST, manifest.model_dump_json(indent=1) + "\n")
        if (folder / MANIFEST).exists():  # this run's own, from before it was resumed
            shutil.rmtree(folder)
    return scores
