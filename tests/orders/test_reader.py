"""The shipped reader, on the real engines."""

import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from huggingface_hub.constants import HF_HUB_CACHE

from narcp_ros.orders import choices
from narcp_ros.orders.bundle import ADAPTER, MANIFEST, SHIPPED, open_reader
from narcp_ros.orders.meaning import parse_meaning
from narcp_ros.orders.order import OrderRefused
from narcp_ros.orders.reader import Reader, load_reader
from narcp_ros.orders.words import split
from narcp_ros.orders.writing import write
from narcp_ros.support.errors import NarcpError

TARGETS = ["red drone", "blue drone", "truck"]
ORBITING = "orbit target=truck distance=5 direction=cw"
ORDERS = [
    ("circle the blue one, 4 m out", None, "orbit target=blue_drone distance=4"),
    ("Follow the lorry from 20 feet behind", None, "follow target=truck distance=6.1 side=behind"),
    ("go up two metres and then land", None, "move direction=up distance=2 ; land"),
    ("turn left a quarter turn", None, "turn direction=left angle=90"),
    ("a bit further out, make it 8", ORBITING, "change distance=8"),
    ("reverse direction", ORBITING, "change direction=reverse"),
]


@pytest.fixture(scope="module")
def reader():
    return load_reader()


def read(reader, words, standing, meaning):
    standing = standing and parse_meaning(standing, TARGETS)
    return reader.read(words, TARGETS, standing), parse_meaning(meaning, TARGETS, standing)


@pytest.mark.parametrize("case", ORDERS)
def test_it_reads_an_order(reader, case):
    order, meant = read(reader, *case)
    assert order == meant


@pytest.mark.parametrize(
    ("words", "reason"),
    [
        ("ram the truck", "harm"),
        ("follow the truck and then crash into it", "harm"),
        ("how high are you?", "no_order"),
        ("do a backflip", "unsupported"),
        ("follow the giraffe", "unknown_target"),
        ("follow the drone", "ambiguous"),
        ("go forward 2 km", "unsupported"),
        ("🙂", "no_order"),
    ],
)
def test_it_refuses_with_the_reason(reader, words, reason):
    with pytest.raises(OrderRefused) as refused:
        reader.read(words, TARGETS)
    assert refused.value.reason == reason


def test_stop_words_and_what_is_no_text_never_reach_the_model(reader, monkeypatch):
    monkeypatch.setattr(reader, "engine", None)
    assert reader.read("Halt!", TARGETS).verb == "stop"
    for words in ("", "  ", "go " * 10**6, "\x00\xff\x01", "李" * 400):
        with pytest.raises(OrderRefused):
            reader.read(words, TARGETS)


def test_the_longest_order_and_names_fit(reader):
    names = [f"{'李' * 60} {number}" for number in range(16)]
    with pytest.raises(OrderRefused):
        reader.read("x y " * 100, names)


def test_other_targets_and_their_order_do_not_change_a_reading(reader):
    crowd = [f"{colour} {kind}" for colour in ("red", "blue") for kind in ("van", "bus", "boat")]
    names = [*crowd, *(f"rover {number}" for number in range(1, 11))]
    for some in (names, names[::-1]):
        assert reader.read("look at the blue bus", some).target == "blue bus"
        assert reader.read("follow rover seven at 6 m", some).said == {
            "target": "rover 7",
            "distance_m": 6,
        }


def test_whatever_the_scores_the_line_holds_only_what_its_verbs_take(reader):
    rng = np.random.default_rng(0)
    prompt = reader.prompter.write(split("3 m then 40 degrees or 7"), TARGETS, None)
    for _ in range(300):
        verbs = list(rng.choice(choices.STEP_VERBS[:-1], 2))
        out = rng.normal(0, 3, (len(prompt.tokens) + 2, choices.COLUMNS)).astype(np.float32)
        try:
            order = parse_meaning(write(prompt, out, verbs, "end", TARGETS).line, TARGETS)
        except OrderRefused as refusal:
            assert not str(refusal).startswith(("Unknown", "No target", "An order to", "Cannot"))
        else:
            assert [step.verb for step in order.steps] == verbs


def test_a_length_that_is_left_out_is_noticed(reader):
    prompt = reader.prompter.write(split("look at it from 3 m"), TARGETS, None)
    out = np.zeros((len(prompt.tokens) + 1, choices.COLUMNS), np.float32)
    assert write(prompt, out, ["face"], "end", TARGETS).unused == "3 m"


def test_threads_can_share_it(reader):
    with ThreadPoolExecutor(3) as pool:
        assert all(order == meant for order, meant in pool.map(lambda c: read(reader, *c), ORDERS))


def test_without_a_compiler_it_reads_alike_on_onnx(reader, monkeypatch, tmp_path):
    monkeypatch.setenv("CC", "false")
    monkeypatch.setenv("NARCP_CACHE", str(tmp_path))
    other = Reader(reader.bundle, folder=reader.folder)
    assert (reader.engine.name, other.engine.name) == ("int8", "onnx")
    assert all(order == meant for order, meant in (read(other, *case) for case in ORDERS))


def test_it_reads_on_a_cache_that_cannot_be_written_and_onnx_runtime_leaves_nothing(tmp_path):
    (tmp_path / "file").touch()
    (home := tmp_path / "home").mkdir()
    # ONNX Runtime also keeps quiet where it sees CI, so it is shown no more than it needs.
    kept = ("PATH", "PYTHONPATH", "LD_LIBRARY_PATH")
    environment = {name: os.environ[name] for name in kept if name in os.environ}
    environment |= {"HOME": str(home), "TMPDIR": str(home), "HF_HUB_CACHE": HF_HUB_CACHE}
    environment["NARCP_CACHE"] = str(tmp_path / "file/cache")
    program = (
        "from narcp_ros.orders.reader import load_reader; "
        f"print(load_reader(engine='onnx').read('follow the truck at 7 m', {TARGETS}).readback)"
    )
    command = [sys.executable, "-c", program]
    done = subprocess.run(command, env=environment, cwd=home, capture_output=True, text=True)
    assert "truck at 7 m" in done.stdout and "set NARCP_CACHE" in done.stderr, done.stderr
    assert list(home.rglob("*")) == []


def test_the_shipped_reader_keeps_the_digest_that_its_exports_are_tied_to():
    assert open_reader(SHIPPED).digest.startswith("50124680ae66")


def test_a_damaged_reader_is_refused(reader, tmp_path):
    folder = shutil.copytree(SHIPPED, tmp_path / "reader")
    manifest = json.loads((folder / MANIFEST).read_text())
    manifest["probes"][0]["scores"].reverse()
    (folder / MANIFEST).write_text(json.dumps(manifest))
    with pytest.raises(NarcpError, match="fails its probes"):
        Reader(open_reader(folder), "int8")
    (folder / MANIFEST).write_text(json.dumps({**manifest, "format_version": 2}))
    with pytest.raises(NarcpError, match="upgrade"):
        open_reader(folder)
    (folder / MANIFEST).write_text(json.dumps(manifest))
    (folder / ADAPTER).write_bytes(b"")
    with pytest.raises(NarcpError, match="missing or damaged"):
        open_reader(folder)


def test_an_export_reads_without_torch_or_the_base_model(narcp, tmp_path, monkeypatch):
    out = narcp("export", "--out", tmp_path / "compiled")["out"]
    monkeypatch.setenv("NARCP_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("NARCP_BASE_MODEL", str(tmp_path))  # which holds no model
    program = (
        "import sys; sys.modules['torch'] = None; from narcp_ros import load_pilot; "
        f"print(load_pilot({out!r}).order('follow the truck at 7 m', {TARGETS}).readback)"
    )
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert "truck at 7 m" in done.stdout, done.stderr
