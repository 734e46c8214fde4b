import json
import shutil
from pathlib import Path

import pytest

from narcp_ros import State, load_pilot
from narcp_ros.policy.bundle import SHIPPED, open_bundle
from narcp_ros.support.errors import NarcpError
from narcp_training.config import load_config
from narcp_training.trainer import with_base_found

SAMPLES = Path(__file__).parents[1] / "samples"


@pytest.fixture
def bundle(tiny_bundle, tmp_path, monkeypatch):
    monkeypatch.setenv("NARCP_CACHE", str(tmp_path / "cache"))
    return shutil.copytree(tiny_bundle, tmp_path / "policy")


def edit(bundle, change):
    manifest = json.loads((bundle / "policy.json").read_text())
    change(manifest)
    (bundle / "policy.json").write_text(json.dumps(manifest))


@pytest.mark.parametrize(("name", "megabytes", "layers"), [("fast", 5, 3), ("full", 25, None)])
def test_a_shipped_bundle_is_small_and_from_its_committed_config(name, megabytes, layers):
    manifest = open_bundle(name).manifest
    assert sum(path.stat().st_size for path in (SHIPPED / name).iterdir()) <= megabytes * 1e6
    assert manifest.base.layers == layers
    config = load_config(name)
    trained = load_config(None, [manifest.training.config])
    assert with_base_found(trained, SHIPPED) == with_base_found(config, SHIPPED)
    assert manifest.language == config.language
    assert config.rollout.scenario == "straight"


def test_fast_is_trained_with_the_papers_update():
    training = open_bundle("fast").manifest.training
    assert (training.update, training.consistency) == ("ppo", True)


def test_a_bundle_of_format_1_loads_and_answers_its_probes():
    pilot = load_pilot(SAMPLES / "run_v1/policy", engine="torch", actions="continuous")
    pilot.decide(State((0, 0, 30)), State((8, 1, 31)))
    assert pilot.bundle.manifest.format_version == 1
    assert len(pilot.decision.prompts) == 3


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda b: (b / "policy.json").unlink(), "policy.json does not exist; name a bundle's"),
        (lambda b: (b / "policy.json").write_text("{"), "is not valid JSON"),
        (lambda b: (b / "policy.json").write_text(" " * 2_000_000), "is over 1 MB"),
        (lambda b: (b / "adapter_model.safetensors").write_bytes(b"x"), "is missing or damaged"),
        (lambda b: (b / "adapter_config.json").unlink(), "is missing or damaged"),
        (lambda b: edit(b, lambda m: m.update(format_version=3)), "upgrade narcp_ros"),
        (lambda b: edit(b, lambda m: m.pop("probes")), "probes is missing"),
    ],
)
def test_a_damaged_bundle_is_refused_in_one_line(bundle, narcp, spoil, message):
    spoil(bundle)
    assert message in narcp("eval", "--policy", bundle, fails=True)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda m: m["language"]["turn"].update(prompt="Turn {bearing}"), "probes wrongly"),
        (lambda m: m["base"].update(random_seed=1), "probes wrongly"),
        (lambda m: m["base"].update(name=open_bundle("fast").manifest.base.name), "does not fit"),
        (lambda m: m["base"].update(name="/no/such/model"), "Cannot get the base model"),
    ],
)
def test_the_wrong_prompts_or_base_model_are_caught(bundle, change, message):
    edit(bundle, change)
    with pytest.raises(NarcpError, match=message):
        load_pilot(bundle, engine="torch")


def test_continuous_actions_need_a_head(bundle):
    with pytest.raises(NarcpError, match="has no continuous head"):
        load_pilot(bundle, actions="continuous")
