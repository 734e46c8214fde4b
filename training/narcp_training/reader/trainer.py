"""Trains a reader. Each update draws its examples from the seed and its number, so runs resume."""

import json
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from random import Random
from typing import Any

import torch
import yaml
from filelock import FileLock, Timeout
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save_file

from narcp_ros.orders.fields import COMPASS_DEG
from narcp_ros.orders.marking.encoder import base_folder, read_base
from narcp_ros.support.errors import NarcpError, first_line
from narcp_ros.support.files import atomic_path, check_unused, write_text
from narcp_training.config import differences
from narcp_training.reader import phrasebook
from narcp_training.reader.batches import draw_rows, inputs_of
from narcp_training.reader.config import ReaderConfig, load_config
from narcp_training.reader.forecast import Forecast
from narcp_training.reader.labels import losses
from narcp_training.reader.muon import Muon
from narcp_training.reader.network import Network
from narcp_training.reader.rounds import Round

CONFIG, CHECKPOINT = "config.yaml", "checkpoint.safetensors"
WARMUP_UPDATES = 30
RATE_FACTORS = (1, 3, 3, 8)  # of the optimisers: what starts from nothing must learn faster
MOST_OWN_WORDS = 900
OWN_WORDS = (*COMPASS_DEG, "clockwise counterclockwise anticlockwise meters mph degrees seconds")
LEAST_FAVOUR, MOST_LOSS = 0.2, 1.0  # a phrase is drawn more often while its loss is high
# These shape no weight, so a finished run can be resumed to calibrate it anew.
FREE_KEYS = {"threads", "checkpoint_updates", "tuning"}
FREE_KEYS |= {"threshold", "nearer_threshold", "harm_limit"}
Record = dict[str, Any]


class Trainer:
    def __init__(self, config: ReaderConfig) -> None:
        if config.base.random_seed is not None:
            raise NarcpError("A reader needs a pretrained base; remove random_seed.")
        self.config = config
        files = phrases, things, qualities = phrasebook.all_files(config.phrases, config.names)
        book = phrasebook.read_phrases(phrases)
        self.names = phrasebook.read_names(things), phrasebook.read_names(qualities)
        self.record: Record = {"format_version": 2, "text_sha256": phrasebook.digest(files)}
        self.record |= {"phrases": len(book.orders), "updates": 0, "examples": 0}
        self.record["cpu_seconds"] = 0.0

        self.base = base_folder(config.base)
        shape, read, tokenizer = read_base(self.base, config.base.layers, config.frozen_layers)
        first = [path for path in phrases if path.parent != phrasebook.SECOND_ROUND]
        books = phrasebook.read_phrases(first), book
        self.rounds = [Round(each, self.names, tokenizer, config.spellings) for each in books]
        self.vocabulary, self.prompter = self.rounds[1].vocabulary, self.rounds[1].prompter
        self.rounds[1].check_phrases()

        common = [*OWN_WORDS, *self.rounds[0].vocabulary[:MOST_OWN_WORDS]]
        own_tokens = sorted(set(tokenizer.encode(" ".join(common)).ids))
        torch.set_num_threads(config.threads)
        torch.manual_seed(config.seed)
        self.network = Network(read, shape, config.rank, own_tokens)
        self.phrase_losses = torch.ones(len(book.orders))
        self.network.register_buffer("phrase_losses", self.phrase_losses)
        self.forecast = self.network.forecast = Forecast(self.rounds[0].knows)  # saved with it
        learned = self.network.learned
        lora = [weight for name, weight in learned.items() if name[0].isdigit()]
        adam = partial(torch.optim.AdamW, betas=(0.9, 0.98), weight_decay=0)
        self.optimisers: tuple[torch.optim.Optimizer, ...] = (
            Muon(lora),
            Muon([learned["head"]]),
            adam([learned["marks"], learned["words"]]),
            adam([learned["votes"], learned["bias"]]),
        )

    def update(self) -> float:
        """One step of the optimiser. Returns the mean loss of an example."""
        started, done, config = time.process_time(), self.record["updates"], self.config
        falling = (config.all_updates - done) / min(config.decay_updates, config.all_updates)
        share = min((done + 1) / WARMUP_UPDATES, 1, falling)
        text = self.rounds[done >= config.updates]
        factors = (LEAST_FAVOUR + self.phrase_losses).tolist()
        text.examples.favour(factors[: len(text.examples.book.orders)])
        self.forecast.is_known = text.knows
        draw = partial(self.forecast.hardest, text.draw)
        rows = draw_rows(draw, config.rows, config.row_tokens, Random(f"{config.seed} {done}"))
        batch = [one for row in rows for one in row]
        inputs = inputs_of([[one.prompt for one in row] for row in rows], config.row_tokens)
        each = losses(self.network(*inputs), batch)
        self.network.zero_grad()
        each.mean().backward()
        torch.nn.utils.clip_grad_norm_(self.network.parameters(), 1.0)
        for optimiser, factor in zip(self.optimisers, RATE_FACTORS, strict=True):
            optimiser.param_groups[0]["lr"] = config.learning_rate * share * factor
            optimiser.step()
        for one, loss in zip(batch, each.tolist(), strict=True):
            self.forecast.learn(one, loss)
            if len(one.example.phrases) == 1:
                mean = self.phrase_losses[one.example.phrases[0]]
                mean += 0.3 * (min(loss, MOST_LOSS) - mean)
        self.record["updates"] += 1
        self.record["examples"] += len(batch)
        self.record["cpu_seconds"] += time.process_time() - started
        return each.mean().item()

    def save(self, path: Path) -> None:
        tensors = dict(self.network.state_dict())
        for number, optimiser in enumerate(self.optimisers):
            for index, state in optimiser.state_dict()["state"].items():
                tensors |= {f"{number}/{index}/{key}": value for key, value in state.items()}
        with atomic_path(path) as draft:
            save_file(tensors, draft, metadata={"record": json.dumps(self.record)})

    def restore(self, path: Path) -> None:
        try:
            with safe_open(path, "pt") as file:
                record = json.loads((file.metadata() or {})["record"])
            if record["text_sha256"] != self.record["text_sha256"]:
                raise NarcpError(f"The phrases or names have changed since {path}; start anew.")
            tensors = load_file(path)
            self.network.load_state_dict({n: t for n, t in tensors.items() if "/" not in n})
            for name in (name for name in tensors if "/" in name):
                number, index, key = name.split("/")
                optimiser = self.optimisers[int(number)]
                weight = optimiser.param_groups[0]["params"][int(index)]
                optimiser.state[weight][key] = tensors[name].clone()
        except (SafetensorError, KeyError, ValueError, RuntimeError) as error:
            raise NarcpError(f"{path} is damaged ({first_line(error)}); start a new run.") from None
        self.record = record


def _check_folder(out: Path, config: ReaderConfig, resume: bool) -> None:
    if not (resume and (out / CONFIG).is_file()):
        check_unused(out, "choose another --out, or add --resume to continue its run")
        return
    before = load_config(out / CONFIG)
    old, new = (c.model_dump(mode="json", exclude=FREE_KEYS) for c in (before, config))
    if config.base.is_meant_by(before.base):
        old["base"]["name"] = config.base.name
    if changed := ", ".join(differences(old, new)):
        raise NarcpError(f"Cannot resume {out} with a changed config: {changed}; start a new run.")


def train(
    config: ReaderConfig, out: Path, resume: bool, report: Callable[[Record], None]
) -> Trainer:
    config = config.model_copy(update={"base": config.base.pinned()})
    _check_folder(out, config, resume)
    trainer = Trainer(config)
    out.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(out / ".lock", timeout=0):
            write_text(
                out / CONFIG, yaml.safe_dump(config.model_dump(mode="json"), sort_keys=False)
            )
            if (out / CHECKPOINT).exists():
                trainer.restore(out / CHECKPOINT)
            while trainer.record["updates"] < config.all_updates:
                count = min(
                    config.checkpoint_updates, config.all_updates - trainer.record["updates"]
                )
                mean = sum(trainer.update() for _ in range(count)) / count
                trainer.save(out / CHECKPOINT)
                report({**trainer.record, "loss": mean})
    except Timeout:
        raise NarcpError(f"Another trainer is working in {out}; stop it or wait for it.") from None
    return trainer
