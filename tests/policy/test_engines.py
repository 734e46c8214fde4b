import json
import logging
import os
import shutil
import subprocess
import sys
import weakref

import numpy as np
import pytest
from tokenizers import Tokenizer
from tokenizers.models import BPE

from narcp_ros import State, load_pilot
from narcp_ros.inference.base_model import Base
from narcp_ros.inference.errors import Unavailable
from narcp_ros.policy.bundle import open_bundle
from narcp_ros.policy.card import model_card
from narcp_ros.policy.engines import contest, selection
from narcp_ros.policy.engines.cache import compiled_policy
from narcp_ros.policy.engines.compilable import compilable_shape
from narcp_ros.policy.engines.compiled import open_compiled
from narcp_ros.policy.engines.cuda import CudaEngine
from narcp_ros.policy.engines.int8 import Int8Engine
from narcp_ros.policy.engines.onnx_engine import OnnxEngine
from narcp_ros.policy.engines.tail_tokens import TailTokeniser
from narcp_ros.policy.engines.torch_engine import TorchEngine
from narcp_ros.policy.engines.trials import EngineCheck, agreement
from narcp_ros.support.errors import NarcpError
from narcp_ros.tasks.pursuit.language import LANGUAGE
from narcp_ros.tasks.writer import Writer

RED = Writer(LANGUAGE).prefixes_for()
DECIDE = """
import sys
from narcp_ros import State, load_pilot
pilot = load_pilot(sys.argv[1])
pilot.decide(State((0, 0, 30)), State((8, 3, 33)))
print(pilot.engine, *pilot.decision.choices)
"""


@pytest.fixture(scope="module")
def fast():
    bundle = open_bundle("fast")
    return compiled_policy(bundle), TorchEngine(bundle)


def read(engine, compiled, colour="red"):
    prompts = [
        [p.replace("red", colour) for p in three] for three in compiled.manifest.check_prompts[:20]
    ]
    return engine.read(prompts, [Writer(LANGUAGE).prefixes_for(colour=colour)] * len(prompts))


@pytest.mark.parametrize("colour", ["red", "pale turquoise"])
def test_onnx_equals_pytorch(fast, colour):
    compiled, reference = fast
    got = read(OnnxEngine(compiled, 1), compiled, colour)
    expected = read(reference, compiled, colour)
    np.testing.assert_allclose(got.probabilities, expected.probabilities, atol=1e-3)
    np.testing.assert_allclose(got.hidden, expected.hidden, atol=1e-2)


def test_int8_makes_pytorchs_choices(fast):
    compiled, _ = fast
    check = EngineCheck.of(compiled)
    assert len(check.prompts) >= 500 and agreement(Int8Engine(compiled, 1), check, RED) >= 0.97


def test_the_table_of_signs_and_digits_equals_the_tokenizer(fast):
    tokenizer = fast[0].tokenizer
    for text in (" +07 -19", " -0.05 +123", " +1 m... -2", " +4.", " rate +3"):
        expected = tokenizer.encode(text, add_special_tokens=False).ids
        assert TailTokeniser(tokenizer).encode(text) == expected
    joining = Tokenizer(BPE({c: i for i, c in enumerate([*"0123456789", "12"])}, [("1", "2")]))
    assert TailTokeniser(joining).encode("123") == [10, 3]


def test_int8_does_not_depend_on_its_threads(fast):
    compiled, _ = fast
    one, three = (read(Int8Engine(compiled, n), compiled) for n in (1, 3))
    np.testing.assert_array_equal(one.logits, three.logits)


def test_the_gpu_engines_fixed_shapes_on_the_cpu(fast):
    compiled, reference = fast
    got = read(CudaEngine(open_bundle("fast"), 1, device="cpu"), compiled)  # a batch is packed
    engine = CudaEngine(open_bundle("fast"), 1, device="cpu")
    singly = [engine.read([three], [RED]) for three in compiled.manifest.check_prompts[:20]]
    expected = read(reference, compiled).probabilities
    for probabilities in (got.probabilities, np.concatenate([r.probabilities for r in singly])):
        assert np.abs(probabilities - expected).mean() < 0.01


@pytest.fixture(scope="module")
def first_starts(tiny_bundle, tmp_path_factory):
    """Two processes start at once on an empty cache."""
    cache = tmp_path_factory.mktemp("cache")
    command = [sys.executable, "-c", DECIDE, str(tiny_bundle)]
    options = {"env": {**os.environ, "NARCP_CACHE": str(cache)}, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, **options) as one, subprocess.Popen(command, **options) as two:
        outputs = [process.communicate()[0].split() for process in (one, two)]
    assert one.returncode == two.returncode == 0
    return cache, outputs


@pytest.fixture
def cached(first_starts, tmp_path, monkeypatch):
    monkeypatch.setenv("NARCP_CACHE", str(shutil.copytree(first_starts[0], tmp_path / "cache")))
    (folder,) = (path for path in (tmp_path / "cache/engines").iterdir() if path.is_dir())
    return folder


def test_two_first_starts_leave_one_whole_cache(first_starts, cached, tiny_bundle):
    assert all(words[0] in (b"int8", b"onnx") for words in first_starts[1])
    assert open_compiled(cached, open_bundle(tiny_bundle))


def test_qwen2_compiles_faithfully(cached, tiny_bundle):
    compiled = compiled_policy(open_bundle(tiny_bundle))
    expected = read(TorchEngine(open_bundle(tiny_bundle)), compiled).probabilities
    for name, tolerance in (("onnx", 1e-4), ("int8", 0.02)):
        got = read(load_pilot(tiny_bundle, engine=name).runner, compiled).probabilities
        assert np.abs(got - expected).mean() < tolerance


def test_a_foreign_or_edited_cache_is_not_trusted(cached, tiny_bundle):
    assert open_compiled(cached, open_bundle("fast")) is None
    manifest = json.loads((cached / "compiled.json").read_text())
    manifest["shape"]["layers"] = 1
    (cached / "compiled.json").write_text(json.dumps(manifest))
    assert open_compiled(cached, open_bundle(tiny_bundle)) is None


def test_a_damaged_cache_is_rebuilt(cached, tiny_bundle):
    cache = cached.parents[1]
    for path in (
        cached / "int8.safetensors",
        *cache.glob("native/*/*.so"),
        *cache.glob("choices/*"),
    ):
        path.write_bytes(path.read_bytes()[:9])
    assert load_pilot(tiny_bundle).engine in ("int8", "onnx")
    assert open_compiled(cached, open_bundle(tiny_bundle))


def test_auto_rejects_an_engine_that_disagrees(cached, tiny_bundle, monkeypatch, caplog):
    shutil.rmtree(cached.parents[1] / "choices")
    monkeypatch.setattr(contest, "agreement", lambda e, *_: 0.94 if e.name == "int8" else 1)
    with caplog.at_level(logging.WARNING):
        assert load_pilot(tiny_bundle).engine == "onnx"
    assert "agrees in only 94.0%" in caplog.text
    assert "agrees in only 94.0%" in load_pilot(tiny_bundle).shortfall  # at later starts too


def test_a_failed_compiler_is_reported_and_not_remembered(cached, tiny_bundle, monkeypatch, narcp):
    cache, kernels = cached.parents[1], cached.parents[2] / "kernels"
    shutil.rmtree(cache / "choices")
    (cache / "native").rename(kernels)
    monkeypatch.setattr(contest, "agreement", lambda *_: 1)
    monkeypatch.setenv("CC", "false")
    assert load_pilot(tiny_bundle).engine == "onnx"
    checks = narcp("doctor", "--policy", tiny_bundle, "--no-topics", "--rate-hz", 0.1)["checks"]
    (engine,) = (check for check in checks if check["name"] == "engine")
    assert engine["result"] == "warn" and "Install gcc or clang" in engine["fix"]
    with pytest.raises(NarcpError, match="install gcc or clang"):
        load_pilot(tiny_bundle, engine="int8")

    shutil.copytree(kernels, cache / "native", dirs_exist_ok=True)  # as a mended compiler would
    pilot = load_pilot(tiny_bundle)
    assert (pilot.engine, pilot.shortfall) == ("int8", "")


def test_a_working_int8_never_loads_onnx_runtime(tmp_path, monkeypatch):
    """At a first start too, and for a typed order."""
    out, bundle = tmp_path / "cache", open_bundle("wingman")
    compiled = [compiled_policy(bundle).folder]
    for folder in compiled:  # all but what was measured
        (out / folder.parent.name).mkdir(parents=True)
        (out / folder.parent.name / folder.name).symlink_to(folder)
    program = (
        "import sys; from narcp_ros import load_pilot; pilot = load_pilot('wingman'); "
        "pilot.order('follow target=van distance=7', ['van']); "
        "print(pilot.engine, 'onnxruntime' in sys.modules)"
    )
    monkeypatch.setenv("NARCP_CACHE", str(out))
    assert subprocess.check_output([sys.executable, "-c", program]).split() == [b"int8", b"False"]


def test_a_read_only_cache_gives_int8(cached, tiny_bundle):
    cache = cached.parents[1]
    for lock in cache.rglob("*.lock"):
        lock.unlink()
    subprocess.run(["chmod", "-R", "a-w", cache], check=True)
    as_anyone = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    script = DECIDE.replace("sys.argv[1]", "sys.argv[1], engine='int8'")
    command = [*as_anyone, sys.executable, "-c", script, tiny_bundle]
    done = subprocess.run(command, env={**os.environ, "CC": "false"}, capture_output=True)
    subprocess.run(["chmod", "-R", "u+w", cache], check=True)
    assert done.stdout.startswith(b"int8") and not done.stderr


def test_onnx_runtime_writes_nothing(cached, tiny_bundle, tmp_path):
    home = tmp_path / "home"
    home.mkdir()
    # ONNX Runtime also keeps quiet where it sees CI, so it is shown no more than it needs.
    kept = ("PATH", "PYTHONPATH", "NARCP_CACHE", "LD_LIBRARY_PATH")
    environment = {name: os.environ[name] for name in kept if name in os.environ}
    environment |= {"HOME": str(home), "TMPDIR": str(home)}
    script = DECIDE.replace("sys.argv[1]", "sys.argv[1], engine='onnx'")
    command = [sys.executable, "-c", script, tiny_bundle]
    assert subprocess.check_output(command, env=environment, cwd=home).startswith(b"onnx")
    assert list(home.rglob("*")) == []


def test_a_pilot_outlives_its_entry_in_the_cache(cached, tiny_bundle):
    compiled = compiled_policy(open_bundle(tiny_bundle))
    expected, engine = read(Int8Engine(compiled, 1), compiled, "blue"), Int8Engine(compiled, 1)
    shutil.rmtree(cached)
    np.testing.assert_array_equal(read(engine, compiled, "blue").logits, expected.logits)


@pytest.mark.parametrize(
    ("gpu_ms", "faithful", "chosen"), [(1, True, "cuda"), (3, True, "torch"), (1, False, "torch")]
)
def test_a_gpu_is_timed_and_checked_for_a_model_that_cannot_be_compiled(
    tiny_bundle, tmp_path, monkeypatch, gpu_ms, faithful, chosen
):
    """The CPU plays the GPU. Such a model is huge, so two copies may never be held."""
    models = weakref.WeakSet()

    def start(name, bundle, threads):
        assert not models
        engine = TorchEngine(bundle, threads)
        models.add(engine.scorer.model)
        engine.name = name
        if name == "cuda" and not faithful:
            engine.scorer.model.model.norm.weight.data *= -1
        return engine

    def refuse(*_):
        raise Unavailable("It is too large; use engine torch.")

    monkeypatch.setenv("NARCP_CACHE", str(tmp_path))
    monkeypatch.setattr(selection, "_gpu", lambda: "a GPU")
    monkeypatch.setattr(selection, "_torch_engine", start)
    monkeypatch.setattr(selection, "compiled_policy", refuse)
    monkeypatch.setattr(selection, "UNCOMPILED_CHECK_STATES", 64)
    monkeypatch.setattr(contest, "best_ms", lambda e, *_: gpu_ms if e.name == "cuda" else 2)
    assert load_pilot(tiny_bundle).engine == chosen


def test_the_papers_model_is_refused_from_its_config_and_its_card_names_its_licence(
    tiny_bundle, tmp_path, monkeypatch
):
    (base := tmp_path / "Qwen2.5-3B").mkdir()
    for name in ("model.safetensors", "tokenizer.json"):  # empty, so that loading them would fail
        (base / name).touch()
    config = {"model_type": "qwen2", "vocab_size": 151936, "tie_word_embeddings": True}
    config |= {"hidden_size": 2048, "intermediate_size": 11008, "num_hidden_layers": 36}
    config |= {"num_attention_heads": 16, "num_key_value_heads": 2}
    (base / "config.json").write_text(json.dumps(config))
    policy = shutil.copytree(tiny_bundle, tmp_path / "policy")
    manifest = json.loads((policy / "policy.json").read_text())
    manifest["base"]["name"] = str(base)
    (policy / "policy.json").write_text(json.dumps(manifest))
    monkeypatch.setenv("NARCP_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(subprocess, "run", lambda *_, **__: pytest.fail("the compiler started"))

    # 36 x 2048 x (2560 + 2048 + 3 x 11008) in the layers, and 151936 x 2048 in the embedding.
    with pytest.raises(Unavailable, match="has 3,085,697,024 weights"):
        compiled_policy(open_bundle(policy))
    assert compilable_shape(Base(name=str(base), layers=3)).weights == 231_211_008
    assert "non-commercial" in model_card(open_bundle(policy).manifest)
    assert "Licence" not in model_card(open_bundle("fast").manifest)


def test_an_export_flies_without_torch_or_the_base_model(narcp, tmp_path):
    out = narcp("export", "--out", tmp_path / "compiled")["out"]
    assert "already exists" in narcp("export", "--out", out, fails=True)
    block = "import sys; sys.modules.update(torch=None, transformers=None, huggingface_hub=None)"
    environment = {**os.environ, "NARCP_CACHE": str(tmp_path / "cache"), "HF_HOME": str(tmp_path)}
    words = subprocess.check_output([sys.executable, "-c", block + DECIDE, out], env=environment)
    pilot = load_pilot("fast", engine="torch")
    pilot.decide(State((0, 0, 30)), State((8, 3, 33)))
    assert tuple(words.decode().split()[1:]) == pilot.decision.choices


def test_bench_times_every_way(narcp):
    result = narcp("bench", "--decisions", 20)
    ways = result["latency_ms"]
    assert {"tuned", "torch", "per_action", "generate", "openvino"} <= set(ways)
    assert {"onnx_int8", "onnx_uint8", "onnx_blocks", "openvino_int8", "openvino_w8"} <= set(ways)
    assert result["agreements"][result["fastest_peer"]] >= result["min_agreement"] == 0.95
    assert ("llama_cpp" in ways) != ("llama_cpp" in result["left_out"])
    assert all(0 < times["p50"] <= times["p99"] <= times["max"] for times in ways.values())
    assert result["agreements"]["per_action"] == 1
    assert result["agreements"]["onnx"] > 0.99 and result["agreements"]["openvino"] >= 0.7
    assert all(share > 0.3 for name, share in result["agreements"].items() if name != "generate")
    assert result["agreement_states"] >= 500 and result["agreement"] >= 0.97
    assert result["reading"]["latency_ms"]["tuned"]["p50"] > 0
    terms = result["limit"]
    assert result["limit_ms"] == max(terms["compute_ms"], terms["memory_ms"]) > 0
    assert "no model to time" in narcp("bench", "--policy", "hold", fails=True)
