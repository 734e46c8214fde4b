"""Writes `3e4277f/`: one small sample of each format that this commit stores, and its answers.

Run it from a built checkout of commit 3e4277f and no other: the samples must come from that code.

    cd RELEASE && PYTHONPATH=$PWD:$PWD/training:$PYTHONPATH python .../make_3e4277f.py NEW_FOLDER
"""

import json
import os
import re
import shutil
import sys
from contextlib import suppress
from pathlib import Path

import program_3e4277f as program
import torch
import yaml
from released_support import choices, command
from tokenizers import Tokenizer, models, pre_tokenizers, trainers
from transformers import LlamaConfig, LlamaForCausalLM, PreTrainedTokenizerFast

from narcp_ros import load_pilot
from narcp_ros.cli.main import main as narcp
from narcp_ros.tasks.station.language import LANGUAGE
from narcp_ros.tasks.writer import Writer
from narcp_training.cli import main as narcp_train
from narcp_training.config import load_config
from narcp_training.reader.cli import main as narcp_train_reader
from narcp_training.trainer import train

RELEASE = Path.cwd()
PAGES = {path.stem: path.read_text() for path in RELEASE.glob("docs/*.md")}
MODEL = {"base": {"name": "base", "layers": None}, "lora_rank": 4, "precision": "fp32"}
STATION = {
    "extends": "wingman",
    "states": 4096,
    "warm_start_states": 4096,
    "model": MODEL,
    "consistency": {"weight": 0},
    "optimiser": {"learning_rate": 0.01, "attention_factor": 1},
}
UNFINISHED = {
    "states": 32,
    "warm_start_states": 0,
    "model": {"lora_rank": 1},
    "consistency": {"weight": 1},
    "rollout": {"environments": 16},
}
READER = {
    "base": {"name": "base", "layers": 2},
    "causal_layers": 1,
    "rank": 8,
    "updates": 300,
    "decay_updates": 150,
    "learning_rate": 0.02,
    "rows": 4,
    "precision": "fp32",
    "threads": 1,
    "phrases": ["phrases.tsv"],
    "spellings": {"cinco": "five", "metros": "m"},
    "tuning": "tuning.tsv",
    "threshold": 0,
    "harm_limit": 1,
}
PHRASES = """\
= move direction=up distance={D} * 5000
sube {D}
= land * 5000
aterriza
= follow target={T} * 5000
sigue {T}
= refuse no_order * 5000
hola
"""
TUNING = "words\tmeaning\naterriza\tland\nhola\trefuse\nsube 2 m\tmove direction=up distance=2\n"


def freeze_code():
    """As text, so that no formatter and no renaming touches it."""
    Path("code").mkdir()
    for page, text in PAGES.items():
        for number, block in enumerate(re.findall(r"```python\n(.*?)```", text, re.DOTALL), 1):
            Path(f"code/{page}_{number}.txt").write_text(block)
    for example in RELEASE.glob("examples/*.py"):
        shutil.copyfile(example, f"code/{example.stem}.txt")


def save_base(folder):
    """A Llama of 35,000 random weights, with a tokenizer that knows the prompts' words."""
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
        [pre_tokenizers.Digits(individual_digits=True), pre_tokenizers.ByteLevel(False)]
    )
    texts = [LANGUAGE.composite, *(f" {phrase}" for phrase in Writer(LANGUAGE).phrases)]
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    tokenizer.train_from_iterator(
        [*texts, " + - sube aterriza sigue hola drop wait"],
        trainers.BpeTrainer(initial_alphabet=alphabet, show_progress=False),
    )
    PreTrainedTokenizerFast(tokenizer_object=tokenizer).save_pretrained(folder)
    config = LlamaConfig(
        vocab_size=tokenizer.get_vocab_size(),
        hidden_size=32,
        intermediate_size=64,
        num_hidden_layers=2,
        num_attention_heads=2,
        num_key_value_heads=2,
        max_position_embeddings=256,
        initializer_range=0.1,
        tie_word_embeddings=True,
    )
    torch.manual_seed(0)
    LlamaForCausalLM(config).save_pretrained(folder)


def interrupt(*_):
    raise KeyboardInterrupt


def run(line, *more, main=narcp):
    assert main([*line.split(), *more]) == 0


def move_away():
    """Runs and bundles record where they were trained. The samples name a folder of nobody's."""
    here = os.fsencode(Path.cwd())
    for path in filter(Path.is_file, Path().rglob("*.*")):
        path.write_bytes(path.read_bytes().replace(here, b"/home/user".ljust(len(here), b"s")))


def write_models():
    save_base("base")
    Path("station.yaml").write_text(yaml.safe_dump(STATION))
    run("--config station.yaml --out trained", main=narcp_train)
    shutil.move("trained/policy", "station")
    with suppress(KeyboardInterrupt):
        train(load_config("station.yaml", [UNFINISHED]), Path("unfinished"), on_round=interrupt)

    Path("phrases.tsv").write_text(PHRASES)
    Path("tuning.tsv").write_text(TUNING)
    Path("reader.yaml").write_text(yaml.safe_dump(READER))
    run("--config reader.yaml --out runs/reader", main=narcp_train_reader)

    tiny = f"model={json.dumps({**MODEL, 'lora_rank': 1})}"
    for name, task in program.OWN_TASKS.items():
        run(f"--out runs/{name} --set task={task} --set states=1 --set", tiny, main=narcp_train)
        Path(f"runs/{name}/checkpoint.safetensors").unlink()


def write_export():
    os.environ["NARCP_READER"] = "runs/reader"
    run("export --policy station --out exported")
    del os.environ["NARCP_READER"]


def write_flights():
    run("record --policy classical --noise 0.5 --vehicle guided --episodes 1 --out guided")
    run("fit guided --out vehicle.yaml")
    orders = ("1: follow target=cyclist distance=6 height=2", "2: circle the van, 4 m out")
    run(
        "fly --seconds 3 --record ros_recording --out flight --targets",
        "cyclist,red van",
        *(word for order in orders for word in ("--order", order)),
    )


def inspected(path):
    """What the recording holds, without its scores."""
    found = command("inspect", path)
    kept = {key: found[key] for key in ("steps", "decisions", "pilots", "commands", "orders")}
    return kept | {key: found["logs"][0][key] for key in ("found", "dropped", "warnings")}


def shown_flags():
    """Of each command, those that a page of the docs names."""
    shown = set(re.findall(program.FLAG, "\n".join(PAGES.values())))
    names = [path.stem for path in RELEASE.glob("narcp_ros/cli/commands/[a-z]*.py")]
    lines = [*(f"narcp {name}" for name in sorted(names)), *program.OTHER_PROGRAMS]
    return {line: sorted(program.flags(line) & shown) for line in lines}


def write_answers():
    station = load_pilot("station", engine="torch", actions="discrete")
    files = [*sorted(RELEASE.glob("msg/*.msg")), *RELEASE.glob("srv/*.srv")]
    answers = {
        "digests": {"station": station.bundle.digest},
        "choices": choices(station, 100),
        "readings": program.readings("runs/reader"),
        "own tasks": {name: program.own_task(name) for name in program.OWN_TASKS},
        "blocks": {name: program.run_block(name) for name in program.BLOCKS},
        "prose": program.prose(),
        "flights": {name: program.fly(name) for name in program.FLIGHTS},
        "recording": inspected("ros_recording"),
        "flags": shown_flags(),
        "fields": {str(path.relative_to(RELEASE)): program.fields(path) for path in files},
    }
    lines = [f"{json.dumps(key)}: {json.dumps(value)}" for key, value in answers.items()]
    Path("answers.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


def tidy():
    unwanted = "trained guided examples narcp_ros lift.py reader.yaml **/__pycache__"
    for pattern in f"{unwanted} **/tensorboard **/.lock **/*.png **/*.log **/README.md".split():
        for path in list(Path().glob(pattern)):
            shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink()


if __name__ == "__main__":
    Path(sys.argv[1]).mkdir()
    os.chdir(sys.argv[1])
    freeze_code()
    shutil.copytree(RELEASE / "narcp_ros/policies/wingman", "wingman")
    program.lay_out()
    sys.path.insert(0, str(Path.cwd()))
    write_models()
    move_away()
    write_export()
    write_flights()
    write_answers()
    tidy()
