"""Writes `v0.1/`: one small sample of each format that commit 4506c54 stores, and its answers.

Run it from a checkout of commit 4506c54 and no other: the samples must come from that code.

    cd RELEASE && PYTHONPATH=$PWD:$PWD/training:$PYTHONPATH python .../make_v0_1.py NEW_FOLDER
"""

import json
import os
import shutil
import sys
from contextlib import suppress
from pathlib import Path

import program_v0_1
import torch
from narcp_ros.policy.language import Language, Writer
from released_support import choices
from tokenizers import Tokenizer, models, pre_tokenizers, trainers
from transformers import LlamaConfig, LlamaForCausalLM, PreTrainedTokenizerFast

from narcp_ros import load_pilot
from narcp_ros.cli.main import main as narcp
from narcp_training.config import load_config
from narcp_training.trainer import train

CONFIG = """\
extends: fast
states: 12000
update: all_candidate
model: {base: {name: base, layers: null}, lora_rank: 8, precision: fp32, logit_scale: 0.9}
language:
  speed: {values: [-2.0, -0.4, 0, 0.4, 2.0]}
consistency: {weight: 0}
optimiser: {learning_rate: 0.004, attention_factor: 1}
continuous: {states: 384, width: 4, updates: 50}
"""
UNFINISHED = {
    "states": 32,
    "update": "ppo",
    "model": {"lora_rank": 1},
    "consistency": {"weight": 5},
    "rollout": {"environments": 4, "steps": 2, "collections": 2},
    "continuous": {"states": 0},
}


def save_base(folder):
    """A Llama of 32,000 random weights, with a tokenizer that knows the prompts' words."""
    language = Language()
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
        [pre_tokenizers.Digits(individual_digits=True), pre_tokenizers.ByteLevel(False)]
    )
    texts = [language.composite, "red + - 0", *(f" {p}" for p in Writer(language).phrases)]
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    tokenizer.train_from_iterator(
        [*texts, " + -"], trainers.BpeTrainer(initial_alphabet=alphabet, show_progress=False)
    )
    PreTrainedTokenizerFast(tokenizer_object=tokenizer).save_pretrained(folder)
    config = LlamaConfig(
        vocab_size=tokenizer.get_vocab_size(),
        hidden_size=32,
        intermediate_size=64,
        num_hidden_layers=2,
        num_attention_heads=2,
        num_key_value_heads=2,
        max_position_embeddings=128,
        initializer_range=0.1,
        tie_word_embeddings=True,
    )
    torch.manual_seed(0)
    LlamaForCausalLM(config).save_pretrained(folder)


def interrupt(*_):
    raise KeyboardInterrupt


def run(line):
    assert narcp(line.split()) == 0


def write_files():
    save_base("base")
    Path("config.yaml").write_text(CONFIG)
    train(load_config("config.yaml"), Path("trained"))
    run("export --policy trained/policy --out exported")
    with suppress(KeyboardInterrupt):
        train(load_config("config.yaml", [UNFINISHED]), Path("unfinished"), on_round=interrupt)
    Path("slow.yaml").write_text("velocity_lag_s: 0.6\nyaw_lag_s: 0.3\ndelay_s: 0.2\n")
    run("record --policy classical --noise 0.3 --vehicle slow.yaml --episodes 2 --out slow")
    run("fit slow --out vehicle.yaml")
    run("fly --policy fast --seconds 2 --record ros_recording --out flight")
    for folder in ("trained", "slow", "unfinished/tensorboard"):
        shutil.rmtree(folder)
    for file in (
        "slow.yaml",
        "unfinished/.lock",
        "flight/flight.png",
        *Path("flight").glob("*.log"),
    ):
        Path(file).unlink(missing_ok=True)


def write_answers():
    pilots = {name: load_pilot(name, engine="torch") for name in ("fast", "full", "exported")}
    answers = {
        "digests": {name: pilot.bundle.digest for name, pilot in pilots.items()},
        "choices": {name: choices(pilot) for name, pilot in pilots.items()},
        "composite": choices(load_pilot("fast", view="composite"), 100),
        "program": program_v0_1.results(Path()),
    }
    lines = [f"{json.dumps(key)}: {json.dumps(value)}" for key, value in answers.items()]
    Path("answers.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    Path(sys.argv[1]).mkdir()
    os.chdir(sys.argv[1])
    write_files()
    write_answers()
