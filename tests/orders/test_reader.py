"""The shipped reader, on the real engines."""

import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from huggingface_hub.constants import HF_HUB_CACHE

from narcp_ros import load_pilot
from narcp_ros.orders.bundle import ADAPTER, LEXICON, MANIFEST, SHIPPED, open_reader
from narcp_ros.orders.interpretation import Interpretation
from narcp_ros.orders.marking.columns import COLUMNS
from narcp_ros.orders.marking.context import Context
from narcp_ros.orders.marking.steps import Marks, Picker, likeliest
from narcp_ros.orders.meaning import parse_meaning
from narcp_ros.orders.order import OrderRefused
from narcp_ros.orders.reader import Reader, load_reader
from narcp_ros.orders.words import split
from narcp_ros.safety.limits import Limits
from narcp_ros.support.errors import NarcpError
from narcp_training.reader.network import first_bias

RELEASED = Path(__file__).parents[1] / "released"
TARGETS = ["red drone", "blue drone", "truck"]
ORBITING = "orbit target=truck distance=5 direction=cw"
ORDERS = [
    ("circle the blue one, 4 m out", None, "orbit target=blue_drone distance=4"),
    ("Follow the lorry from 20 feet behind", None, "follow target=truck distance=6.1 side=behind"),
    ("go up two metres and then land", None, "move direction=up distance=2 ; land"),
    ("turn left a quarter turn", None, "turn direction=left angle=90"),
    ("a bit further out, make it 8", ORBITING, "change distance=8"),
    ("reverse direction", ORBITING, "change direction=reverse"),
    ("go up 5 m", ORBITING, "change height=+5"),
    ("higher", None, "move direction=up"),
    ("twice as far", ORBITING, "change distance=x2"),
    ("no lower", ORBITING, ORBITING),
    ("abort the landing", "land", "stop"),
    ("watch out, there's a dog below you", "land", "stop"),
    ("stay away from the truck", ORBITING, "avoid target=truck"),
    ("follow the truck, don't go below 15 m", None, "follow target=truck ; limit floor=15"),
    ("when it stops, land", ORBITING, "land when=stopped"),
    ("fly 20 m north slowly", None, "move direction=north distance=20 speed=0.75"),
    ("do three laps around the truck", None, "orbit target=truck laps=3"),
    ("spiral up around the truck", None, "spiral target=truck"),
    ("um could you move six feet please", None, "move direction=forward distance=1.83"),
    ("folow the trcuk at 6 m", None, "follow target=truck distance=6"),
    ("keep 9 m from the truck", None, "follow target=truck distance=9"),
    ("keep 9 m from the truck", "follow target=truck distance=5", "change distance=9"),
    ("keep 9 m from the red drone", ORBITING, "avoid target=red_drone distance=9"),
    ("hover at 9 m altitude for 5 s", None, "move altitude=9 ; wait duration=5"),
    ("how high are you?", None, "ask about=height"),
    ("climb and follow the truck", None, "move direction=up ; follow target=truck"),
    ("go forward and turn left", None, "move direction=forward ; turn direction=left"),
    ("continue to hold", ORBITING, "stop"),
    ("go ahead and land", None, "land"),
    ("go up and over the truck", None, "flyover target=truck"),
    ("abort, ceiling 20 m", "land", "stop ; limit ceiling=20"),
    ("stay below 30 m and don't land", "land", "stop ; limit ceiling=30"),
    ("wait, stay away from the red drone", ORBITING, "avoid target=red_drone"),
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
        ("what a lovely day", "no_order"),
        ("do a backflip", "unsupported"),
        ("follow the giraffe", "unknown_target"),
        ("follow the green drone", "unknown_target"),
        ("follow the drone", "ambiguous"),
        ("go forward 2 km", "unsupported"),
        ("🙂", "no_order"),
    ],
)
def test_it_refuses_with_the_reason(reader, words, reason):
    with pytest.raises(OrderRefused) as refused:
        reader.read(words, TARGETS)
    assert refused.value.reason == reason


@pytest.mark.parametrize(
    ("words", "named"),
    [
        ("circle the truck in a zigzag", "zigzag"),
        ("circle the truck upside down", "upside down"),
        ("on my mark, land", "mark"),
        ("go forward for 3 seconds", "3 seconds"),
        ("wash the truck", "wash"),
        ("take off", "pilot's job"),
    ],
)
def test_a_refusal_names_the_word_without_a_place(reader, words, named):
    with pytest.raises(OrderRefused, match=named):
        reader.read(words, TARGETS)


@pytest.mark.parametrize(
    ("words", "target", "which"),
    [
        ("follow the person in the red shirt", "person_in_the_red_shirt", None),
        ("circle the blue car", "blue_car", None),
        ("follow the person on the left", "person", "left"),
        ("follow the nearest one", None, "nearest"),
        ("follow me", None, "operator"),
        ("follow person two", "person_2", None),
    ],
)
def test_a_description_is_left_for_the_flight_to_place(reader, words, target, which):
    order = reader.understand(words, ["tower"], None)
    assert (order.target, order.which, order.side) == (target, which, None)


@pytest.mark.parametrize("words", ["don't land by the truck", "you must not land", "no land!"])
def test_a_forbidden_landing_is_not_flown_whatever_the_model_says(reader, monkeypatch, words):
    landing = parse_meaning("land target=truck", TARGETS)
    monkeypatch.setattr(reader.model, "interpret", lambda *_: Interpretation(landing, 1.0))
    with pytest.raises(OrderRefused):
        reader.read(words, TARGETS)
    assert reader.read("don't land here, land by the truck", TARGETS) == landing


@pytest.mark.parametrize(
    "words",
    [
        *("if it doesn't stop, land", "follow the truck's trailer"),
        *("by no means come to 3 m from the truck", "the last thing I want is a landing"),
        *("too high? no", "we will land in a bit"),
    ],
)
def test_words_that_turn_an_order_round_are_not_dropped(reader, words):
    with pytest.raises(OrderRefused):
        reader.read(words, TARGETS, parse_meaning(ORBITING, TARGETS))


@pytest.mark.parametrize(
    "words", ["keep away from the dog", "mind the truck", "avoid target=truck", "nicht landen"]
)
def test_a_warning_or_refused_words_end_a_landing(words):
    pilot = load_pilot("classical")
    pilot.limits = Limits()  # with no separation, a rule would be refused
    pilot.order("land target=truck", TARGETS)
    with suppress(OrderRefused):
        pilot.order(words, TARGETS)
    assert pilot.progress.standing.verb == "stop"


@pytest.mark.parametrize("words", ["dnt land", "nevr land", "cnt land here", "do nto land"])
def test_a_misspelt_negation_still_forbids(reader, words):
    with pytest.raises(OrderRefused, match="forbids"):
        reader.read(words, TARGETS)
    assert reader.read("go donw 3 m", TARGETS).direction == "down"


def test_an_absent_thing_is_not_taken_for_a_like_one(reader):
    with pytest.raises(OrderRefused, match="'van'"):
        reader.read("follow the van", TARGETS)


def test_an_exact_name_is_taken_among_like_ones(reader):
    names = ["car", "cart", "car park", "Ann", "Anna", "land rover", "stop sign", "killer whale"]
    assert [reader.read(f"go to the {name}", names).target for name in names] == names


@pytest.mark.parametrize(
    ("mention", "fitting"),
    [
        ("bus", []),
        ("cat", []),
        ("motorbike", []),
        ("blue van", []),
        ("van", ["red van"]),
        ("red 1", ["red van"]),
        ("bike", ["cyclist"]),
        ("cylcist", ["cyclist"]),
        ("vehicle", ["red van", "car"]),
    ],
)
def test_every_word_of_a_mention_must_fit(reader, mention, fitting):
    names = ["red van", "car", "cyclist", "bus stop"]
    assert reader.model.names.fitting(mention.split(), names) == fitting


def test_stop_words_and_what_is_no_text_never_reach_the_model(reader, monkeypatch):
    monkeypatch.setattr(reader, "model", None)
    assert reader.read("Halt!", TARGETS).verb == "stop"
    for words in ("", "  ", "go " * 10**6, "\x00\xff\x01"):
        with pytest.raises(OrderRefused):
            reader.read(words, TARGETS)


def test_the_longest_order_and_names_fit(reader):
    names = [f"{'李' * 60} {number}" for number in range(16)]
    for words in ("x y " * 120, "李" * 400):
        with pytest.raises(OrderRefused, match="too long"):
            reader.read(words, names)


def test_other_targets_and_their_order_do_not_change_a_reading(reader):
    crowd = [f"{colour} {kind}" for colour in ("red", "blue") for kind in ("van", "bus", "boat")]
    names = [*crowd, *(f"rover {number}" for number in range(1, 11))]
    for some in (names, names[::-1]):
        assert reader.read("look at the blue bus", some).target == "blue bus"
        assert reader.read("follow rover seven at 6 m", some).said == {
            "target": "rover 7",
            "distance_m": 6,
        }


def test_whatever_the_scores_it_makes_an_order_or_a_refusal(reader):
    rng, made = np.random.default_rng(0), 0
    words = split("truck -3 m then 40 degrees red or 7")
    for standing in (None, parse_meaning(ORBITING, TARGETS), parse_meaning("land", TARGETS)) * 500:
        some = [words[index] for index in rng.permutation(len(words))[:3]]
        prompt = reader.model.prompter.write(some, TARGETS, "none")
        out = rng.normal(0, 2, (3, COLUMNS)).astype(np.float32) + first_bias()
        with suppress(OrderRefused):
            steps = Marks(prompt, out).steps(Picker([]))
            made += bool(Context(reader.model.names, TARGETS, standing).order(steps).readback)
    assert made > 5


def test_readings_come_with_their_chances_and_none_twice():
    first, second = np.array([0.7, 0.3]), np.array([0.1, 0.9])
    found = dict(likeliest(lambda pick: (pick(first), pick(second))))
    assert found == pytest.approx({(0, 1): 0.63, (1, 1): 0.27, (0, 0): 0.07, (1, 0): 0.03})


def test_threads_can_share_it(reader):
    with ThreadPoolExecutor(3) as pool:
        assert all(order == meant for order, meant in pool.map(lambda c: read(reader, *c), ORDERS))


def test_a_reader_of_format_1_reads_on_onnx_without_a_compiler(monkeypatch, tmp_path):
    monkeypatch.setenv("CC", "false")
    monkeypatch.setenv("NARCP_CACHE", str(tmp_path))
    old = Reader(open_reader(RELEASED / "3e4277f/exported"))
    assert old.model.engine_name == "onnx"
    assert old.read("sube cinco metros", []).readback == "Moving 5 m up."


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


def test_a_stored_export_of_format_2_reads_with_no_base_model(monkeypatch, tmp_path):
    monkeypatch.setenv("NARCP_CACHE", str(tmp_path))
    stored = Reader(open_reader(RELEASED / "reader_format_2"))
    assert stored.read("sube cinco metros", []).readback == "Moving 5 m up."
    assert stored.read("aterriza", []).verb == "land"
    assert not any(tmp_path.iterdir())


def test_a_damaged_reader_is_refused(reader, tmp_path):
    folder = shutil.copytree(SHIPPED, tmp_path / "reader")
    manifest = json.loads((folder / MANIFEST).read_text())
    manifest["probes"][0]["scores"].reverse()
    (folder / MANIFEST).write_text(json.dumps(manifest))
    with pytest.raises(NarcpError, match="fails its probes"):
        Reader(open_reader(folder), "int8")
    (folder / MANIFEST).write_text(json.dumps({**manifest, "format_version": 3}))
    with pytest.raises(NarcpError, match="upgrade"):
        open_reader(folder)
    (folder / MANIFEST).write_text(json.dumps(manifest))
    for name in (ADAPTER, LEXICON):
        (folder / name).write_bytes(b"")
        with pytest.raises(NarcpError, match=f"{name}.*missing or damaged"):
            open_reader(folder)


def test_an_export_reads_without_torch_or_the_base_model(narcp, tmp_path, monkeypatch):
    out = narcp("export", "--out", tmp_path / "compiled")["out"]
    monkeypatch.setenv("NARCP_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("NARCP_BASE_MODEL", str(tmp_path))  # which holds no model
    monkeypatch.setenv("NARCP_READER_BASE", str(tmp_path))
    program = (
        "import sys; sys.modules['torch'] = None; from narcp_ros import load_pilot; "
        f"print(load_pilot({out!r}).order('follow the truck at 7 m', {TARGETS}).readback)"
    )
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert "truck at 7 m" in done.stdout, done.stderr
