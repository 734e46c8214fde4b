"""Trains a reader. Each update draws its examples from the seed and its number, so runs resume."""

import json
import time
from collections.abc import Callable
from pathlib import Path
from random import Random
from typing import Any

import torch
import yaml
from filelock import FileLock, Timeout
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save_file

from narcp_ros.inference.machine import cpu_description
from narcp_ros.orders.bundle import Shape
from narcp_ros.orders.prompt import Prompter
from narcp_ros.orders.words import split
from narcp_ros.policy.network import load_base
from narcp_ros.support.errors import NarcpError, first_line
from narcp_ros.support.files import atomic_path, check_unused, write_text
from narcp_ros.support.schema import validate
from narcp_training.config import differences
from narcp_training.reader import phrasebook
from narcp_training.reader.batches import Packed, check_phrases, draw_batch, inputs_of
from narcp_training.reader.config import ReaderConfig, load_config
from narcp_training.reader.examples import Examples
from narcp_training.reader.labels import loss
from narcp_training.reader.likeness import learn_likeness, word_pairs
from narcp_training.reader.muon import Muon
from narcp_training.reader.network import Network
from narcp_training.reader.scenes import Scenes

CONFIG, CHECKPOINT = "config.yaml", "checkpoint.safetensors"
OPENING = "<|endoftext|>Command to the drone:"
WARMUP_UPDATES = 16
# These shape no weight, so a finished run can be resumed to calibrate it anew.
FREE_KEYS = {"threads", "checkpoint_updates", "tuning", "threshold", "harm_limit"}
Record = dict[str, Any]


class Trainer:
    def __init__(self, config: ReaderConfig) -> None:
        self.config = config
        files = phrases, things, qualities = phrasebook.all_files(config.phrases, config.names)
        book = phrasebook.read_phrases(phrases)
        nouns, kinds = phrasebook.read_names(things), phrasebook.read_names(qualities)
        self.examples = Examples(book, Scenes(nouns, kinds), config.spellings)
        check_phrases(self.examples)
        self.record: Record = {"format_version": 1, "text_sha256": phrasebook.digest(files)}
        self.record |= {
            "phrases": len(book.orders),
            "updates": 0,
            "examples": 0,
            "cpu_seconds": 0.0,
        }

        torch.set_num_threads(config.threads)
        torch.manual_seed(config.seed)
        model, wrapped = load_base(config.base)
        tokenizer = wrapped.backend_tokenizer
        quick = config.precision == "auto" and "avx512_bf16" in cpu_description()[1]
        dtype = torch.bfloat16 if quick or config.precision == "bf16" else torch.float32
        opening = tokenizer.encode(OPENING).ids
        self.network = Network(model, _shape(model, config), opening, config.rank, dtype)
        embedding = self.network.embedding.numpy()
        self.likeness = learn_likeness(
            word_pairs([*nouns, *kinds]),
            {word.text for phrase in book.orders for word in split(phrase.words)},
            Prompter(tokenizer, embedding, {}, {}).mean_embedding,
            config.seed,
        )
        arrays = {name: tensor.numpy() for name, tensor in self.likeness.items()}
        self.prompter = Prompter(tokenizer, embedding, arrays, config.spellings)
        with torch.no_grad():
            hidden = self.network.hidden(*self.batch("standardising")[1])
        self.network.mean.copy_(hidden.mean(0))
        self.network.spread.copy_(hidden.std(0) + 0.1 * hidden.std(0).median())
        # A few directions dominate these inputs. Muon evens them out, and learns far sooner.
        plain = [self.network.marks, self.network.bias]
        matrices = [p for p in self.network.parameters() if all(p is not q for q in plain)]
        self.optimisers: tuple[torch.optim.Optimizer, ...] = (
            Muon(matrices),
            torch.optim.AdamW(plain, betas=(0.9, 0.98), weight_decay=0),
        )

    def batch(self, key: object) -> tuple[list[Packed], list[torch.Tensor]]:
        size, rng = (self.config.rows, self.config.row_tokens), Random(f"{self.config.seed} {key}")
        batch = draw_batch(self.examples, self.prompter, *size, rng)
        return batch, inputs_of(batch, self.prompter, *size)

    def update(self) -> float:
        """One step of the optimiser. Returns the mean loss of an example."""
        started, done, total = time.process_time(), self.record["updates"], self.config.updates
        share = min((done + 1) / WARMUP_UPDATES, 1, (total - done) / self.config.decay_updates)
        batch, inputs = self.batch(done)
        out = self.network(*inputs)
        rows = [out[packed.span].detach().requires_grad_() for packed in batch]
        losses = [loss(some, p.prompt, p.labels) for some, p in zip(rows, batch, strict=True)]
        mean = torch.stack(losses).mean()
        # In two parts, or each example's slice would get a gradient as large as the batch's.
        gradient = torch.zeros_like(out)
        for packed, part in zip(batch, torch.autograd.grad(mean, rows), strict=True):
            gradient[packed.span] = part
        self.network.zero_grad()
        out.backward(gradient)
        torch.nn.utils.clip_grad_norm_(self.network.parameters(), 1.0)
        for optimiser in self.optimisers:
            optimiser.param_groups[0]["lr"] = self.config.learning_rate * share
            optimiser.step()
        self.record["updates"] += 1
        self.record["examples"] += len(batch)
        self.record["cpu_seconds"] += time.process_time() - started
        return mean.item()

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
            tensors = load_file(path)
            self.network.load_state_dict({n: t for n, t in tensors.items() if "/" not in n})
            for name in (name for name in tensors if "/" in name):
                number, index, key = name.split("/")
                optimiser = self.optimisers[int(number)]
                weight = optimiser.param_groups[0]["params"][int(index)]
                optimiser.state[weight][key] = tensors[name].clone()
        except (SafetensorError, KeyError, ValueError, RuntimeError) as error:
            raise NarcpError(f"{path} is damaged ({first_line(error)}); start a new run.") from None
        if record["text_sha256"] != self.record["text_sha256"]:
            raise NarcpError(f"The phrases or names have changed since {path}; start a new run.")
        self.record = record


def _shape(model: Any, config: ReaderConfig) -> Shape:
    base = model.config
    if base.model_type != "llama" or base.attention_bias or base.mlp_bias:
        raise NarcpError(f"{config.base.name} is not a plain Llama model; choose another base.")
    sizes = {
        "layers": base.num_hidden_layers,
        "causal_layers": config.causal_layers,
        "width": base.hidden_size,
        "heads": base.num_attention_heads,
        "kv_heads": base.num_key_value_heads,
        "head_width": model.model.layers[0].self_attn.head_dim,
        "inner": base.intermediate_size,
        "norm_epsilon": base.rms_norm_eps,
    }
    return validate(Shape, sizes, config.base.name, "choose another base")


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
            while trainer.record["updates"] < config.updates:
                count = min(config.checkpoint_updates, config.updates - trainer.record["updates"])
                mean = sum(trainer.update() for _ in range(count)) / count
                trainer.save(out / CHECKPOINT)
                report({**trainer.record, "loss": mean})
    except Timeout:
        raise NarcpError(f"Another trainer is working in {out}; stop it or wait for it.") from None
    return trainer
