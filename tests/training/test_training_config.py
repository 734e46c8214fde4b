from pathlib import Path

import pytest
from small_models import on, small_config

from narcp_ros.support.errors import NarcpError
from narcp_training.cli import main
from narcp_training.config import CONFIGS, load_config
from narcp_training.trainer import train

CLEAN = "states: 500\noptimiser:\n  learning_rate: 0.0002\n"


@pytest.mark.parametrize(
    "path", sorted({*CONFIGS.rglob("*.yaml")} - {CONFIGS / "reader.yaml"}), ids=lambda p: p.stem
)
def test_no_committed_policy_trains_on_a_scenario_that_is_called_unseen(path):
    assert load_config(path).rollout.scenario in ("straight", None)


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("  ", "\t").encode(),
        CLEAN.replace("0.0002", "2e-4").encode(),
        f"# réglages\n\n---\n{CLEAN}\n\n".encode("cp1252"),
    ],
)
def test_an_ordinary_file_reads_like_a_clean_one(tmp_path, saved):
    (tmp_path / "mine.yaml").write_bytes(saved)
    config = load_config(tmp_path / "mine.yaml")
    assert (config.states, config.optimiser.learning_rate) == (500, 0.0002)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("stats: 5", "stats is not a known key"),
        ("ppo: {clip: -1}", "ppo.clip is '-1'"),
        ("optimiser: {learning_rate: .nan}", "optimiser.learning_rate"),
        ("states: 1\nstates: 2", 'line 2 is not valid YAML: found duplicate key "states"'),
        ("extends: mine.yaml", "goes round in a circle"),
        ("rollout: {scenario: spiral}", "Unknown scenario 'spiral'"),
        ("model: {base: {name: /no/model}}", "Cannot get the base model"),
        ("extends:", "extends names no file"),
        ("states: true", "states is wrong: it needs a number"),
        ("format_version: 3", "format_version"),
        ("!!python/object/apply:os.getcwd []", "not valid YAML"),
        ("", "holds no settings"),
    ],
)
def test_a_wrong_config_is_refused_before_anything_is_written(tmp_path, narcp, text, message):
    (tmp_path / "mine.yaml").write_text(text)
    words = ("--config", tmp_path / "mine.yaml", "--out", tmp_path / "run")
    assert message in narcp(*words, fails=True, program=main)
    assert not (tmp_path / "run").exists()


def test_a_folder_in_use_is_left_alone(tmp_path, narcp):
    (tmp_path / "notes.txt").write_text("mine")
    assert "already exists" in narcp("--out", tmp_path, fails=True, program=main)
    for out in (tmp_path, tmp_path / "new"):
        assert "no run to resume" in narcp("--out", out, "--resume", fails=True, program=main)
    assert list(tmp_path.iterdir()) == [tmp_path / "notes.txt"]


@pytest.mark.parametrize(
    ("turn", "message"),
    [
        # Qwen2's tokenizer composes accents, so these two differ only as text.
        ({"words": ["caf\u00e9", "cafe\u0301", "a", "b", "c"]}, "tokenise alike"),
        ({"prompt": "so " * 200 + "{bearing}"}, "the model holds 128"),
    ],
)
def test_a_language_that_the_model_cannot_read_is_refused(tiny_qwen2, tmp_path, turn, message):
    with pytest.raises(NarcpError, match=message):
        train(small_config(on(tiny_qwen2), {"language": {"turn": turn}}), tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_the_worked_example_in_the_docs(tmp_path, narcp):
    page = (Path(__file__).parents[2] / "docs/training.md").read_text()
    (tmp_path / "mine.yaml").write_text(page.split("```yaml\n# mine.yaml\n")[1].split("```")[0])
    short = ["--set=states=32", "--set=rollout.environments=4", "--set=rollout.collections=2"]
    words = ("--config", tmp_path / "mine.yaml", "--out", tmp_path / "run", *short)
    policy = narcp(*words, program=main)["policy"]

    from narcp_ros import State, load_pilot

    pilot = load_pilot(policy, engine="torch")
    pilot.decide(State((0, 0, 30)), State((7.5, 0, 30)))
    assert pilot.decision.prompts[2] == "Metres too far from the red drone: +2.50 +0.0"
    assert pilot.decision.candidates[2] == ("back off", "hold", "close in")
    assert pilot.decision.actions[2] in (-1.5, 0, 1.5)
