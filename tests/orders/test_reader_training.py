import math
from pathlib import Path
from random import Random

import pytest
import torch
from safetensors.torch import load_file
from transformers import AutoModel

from narcp_ros.orders.bundle import open_reader
from narcp_ros.orders.marking import columns
from narcp_ros.orders.words import split
from narcp_ros.support.errors import NarcpError
from narcp_training.reader import phrasebook, trainer
from narcp_training.reader.batches import inputs_of
from narcp_training.reader.calibration import fit_logistic
from narcp_training.reader.cli import main
from narcp_training.reader.config import load_config
from narcp_training.reader.examples import Example, Part
from narcp_training.reader.forecast import Forecast
from narcp_training.reader.labels import label
from narcp_training.reader.muon import Muon

LISTS_AND_LAND = ("joins", "clauses", "mentions", "words", "land")
SMALL = {"base": {"layers": 2}, "frozen_layers": 1, "rank": 2, "rows": 1, "updates": 2}
SMALL |= {"second_updates": 2, "checkpoint_updates": 2, "threads": 1}


@pytest.fixture
def few_phrases(monkeypatch):
    shipped = phrasebook.phrase_files
    kept = [path for path in shipped([]) if path.stem in LISTS_AND_LAND]
    monkeypatch.setattr(phrasebook, "phrase_files", lambda more: [*kept, *map(Path, more)])


def test_a_stopped_run_resumes_to_the_same_weights(few_phrases, narcp, tmp_path):
    phrases, tuning = tmp_path / "es.tsv", tmp_path / "tuning.tsv"
    phrases.write_text("\ufeffsube cinco metros\tmove direction=up distance=5\r\n\r\n")
    tuning.write_text("words\tmeaning\nland now\tland\nhello\trefuse\n")
    mine = {"phrases": [str(phrases)], "spellings": {"cinco": "five", "metros": "m"}}
    config = load_config("reader", [SMALL, mine, {"tuning": str(tuning)}])

    def interrupt(record):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        trainer.train(config, tmp_path / "run", False, interrupt)
    assert "--resume" in narcp("--out", tmp_path / "run", program=main, fails=True)
    again = ("--out", tmp_path / "run", "--resume")
    assert "rank" in narcp(*again, "--set", "rank=4", program=main, fails=True)
    result = narcp(*again, program=main)  # its ONNX graphs must pass the probes of this network
    assert (result["updates"], result["tuning"]["orders"]) == (4, 2)
    assert open_reader(tmp_path / "run").manifest.spellings == mine["spellings"]

    whole = trainer.train(config, tmp_path / "whole", False, lambda record: None).network
    resumed = load_file(tmp_path / "run" / trainer.CHECKPOINT)
    assert whole.learned["marks"].any()
    assert all(torch.equal(weight, resumed[name]) for name, weight in whole.state_dict().items())


def test_the_untrained_network_is_the_librarys_model(few_phrases):
    """Each of two examples in one row is read as if it were alone."""
    made = trainer.Trainer(load_config("reader", [SMALL]))
    model = AutoModel.from_pretrained(made.base, num_hidden_layers=2)
    prompts = [made.prompter.write(split(text), [], "none") for text in ("go up", "land by it")]
    hidden = made.network.hidden(*inputs_of([prompts], 12)[:-1])
    expected = [model(torch.tensor([p.tokens])).last_hidden_state[0] for p in prompts]
    assert torch.allclose(hidden[:9], torch.cat(expected), atol=1e-4)


@pytest.mark.parametrize(
    ("line", "problem"),
    [
        ("rise a lot\tmove direction=up distance=9", "no number for distance=9"),
        ("rise {Q}\tmove direction=up", "no slot"),
        ("rise", "no meaning"),
        ("rise;move direction=up", "no tab"),
        ("wave\twave", "no verb"),
        ("tail the bus\tfollow target=bus", "must be"),
        ("rise {@nothing}\tmove direction=up", "list"),
        ("before you land go up\tmove direction=up ; land", "need a"),
    ],
)
def test_a_faulty_phrase_is_named_before_training(few_phrases, tmp_path, line, problem):
    (tmp_path / "mine.tsv").write_text(f"# mine\n{line}\n")
    with pytest.raises(NarcpError, match=f"mine.tsv, line 2.*{problem}"):
        trainer.Trainer(load_config("reader", [{"phrases": [str(tmp_path / "mine.tsv")]}]))


def test_a_spreadsheets_phrases_and_names_read_like_plain_ones(tmp_path):
    file = tmp_path / "mine.tsv"
    file.write_text('"say ""land"""\t"land"\ta remark\n"up" you go\tmove direction=up\n')
    assert [(each.words, each.meaning) for each in phrasebook.read_phrases([file]).orders] == [
        ('say "land"', "land"),
        ('"up" you go', "move direction=up"),
    ]
    file.write_text('"Van"\t"lorry|truck"\ta remark\n')
    (name,) = phrasebook.read_names([file])
    assert (name.text, name.synonyms) == ("van", ("lorry", "truck"))
    file.write_text("van\t\tlorry|truck\n")  # aligned with tabs
    assert phrasebook.read_names([file]) == [name]
    file.write_text("van;lorry|truck\n")
    with pytest.raises(NarcpError, match=r"line 1.*put a tab"):
        phrasebook.read_names([file])


@pytest.mark.parametrize(
    ("top", "more"),
    [
        ("Our fleet, 2024\t\n\t\n", []),
        ("Our fleet\nName\tSynonyms\n", []),
        ("# Our fleet\n\nname\n", []),
        ("bus\n", ["bus"]),
        ("bus\tcoach\n\n", ["bus"]),
    ],
)
def test_a_title_or_a_header_is_no_name(tmp_path, top, more):
    (tmp_path / "mine.tsv").write_text(f"{top}van\tlorry\n\ntractor\n")
    names = phrasebook.read_names([tmp_path / "mine.tsv"])
    assert [name.text for name in names] == [*more, "van", "tractor"]


def test_the_shipped_reader_is_of_the_committed_config_and_text():
    record = open_reader().manifest.training
    free = trainer.FREE_KEYS
    assert load_config("reader", [record["config"]]).model_dump(exclude=free) == (
        load_config().model_dump(exclude=free)
    )
    assert record["text_sha256"] == phrasebook.digest(phrasebook.all_files((), ()))


def test_a_corrected_number_is_the_one_that_gets_the_role(few_phrases):
    words = split("go up 3 m, no, 10 feet")
    part = Part("", {"verb": "move", "distance": "3.048"}, words=words, roles=[0] * len(words))
    prompter = trainer.Trainer(load_config("reader", [SMALL])).prompter
    distance = columns.FIRST_NUMBER + columns.NUMBER_ROLES.index(("distance", ""))
    assert label(Example([part], [], "none"), prompter, ()).roles == [0] * 6 + [distance]


def test_the_forecast_finds_which_words_are_hard(few_phrases):
    prompter = trainer.Trainer(load_config("reader", [SMALL])).prompter

    def landing(text):
        words = split(text)
        part = Part("", {"verb": "land"}, words=words, roles=[0] * len(words))
        return label(Example([part], [], "none"), prompter, ())

    forecast = Forecast(lambda word: True)
    for _ in range(20):
        for text, loss in (("land now", 0), ("please land", 0), ("touch down now", 1.5)):
            forecast.learn(landing(text), loss)
    easy, hard = landing("please land now"), landing("touch down")
    assert forecast.loss(easy) < 0.2 and forecast.loss(hard) > 0.8
    rng = Random(0)
    drawn = [forecast.hardest(lambda rng: rng.choice([easy, hard]), rng) for _ in range(400)]
    assert drawn.count(hard) / 400 == pytest.approx(0.25 * 1 / 2 + 0.75 * 7 / 8, abs=0.06)


def test_steps_are_found_at_their_joins(tmp_path):
    (tmp_path / "mine.tsv").write_text("sube {D}, y baja\tmove direction=up distance={D} ; land\n")
    assert phrasebook.read_phrases([tmp_path / "mine.tsv"]).orders[0].words == "sube {D} ^ , y baja"


def test_calibration_finds_a_known_curve():
    rng = Random(0)
    odds = [rng.uniform(-6, 10) for _ in range(5000)]
    right = [rng.random() < 1 / (1 + math.exp(1 - 0.5 * x)) for x in odds]
    assert fit_logistic(odds, right) == pytest.approx((0.5, -1), abs=0.1)


@pytest.mark.parametrize("shape", [(16, 64), (64, 16)])
def test_muon_steps_as_pytorchs_does_but_for_its_rounding(shape):
    torch.manual_seed(0)
    ours, theirs = (torch.zeros(shape, requires_grad=True) for _ in range(2))
    settings = {"momentum": 0.9, "weight_decay": 0, "adjust_lr_fn": "match_rms_adamw"}
    optimisers = Muon([ours]), torch.optim.Muon([theirs], **settings)
    for _ in range(3):
        ours.grad = torch.randn(shape)
        theirs.grad = ours.grad.clone()
        for optimiser in optimisers:
            optimiser.step()
    assert (ours - theirs).norm() < 0.03 * theirs.norm()
