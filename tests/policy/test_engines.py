import json
import logging
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest

from narcp_ros import State, load_pilot
from narcp_ros.policy.bundle import open_bundle
from narcp_ros.policy.engines import selection
from narcp_ros.policy.engines.cache import compiled_policy
from narcp_ros.policy.engines.compiled import open_compiled
from narcp_ros.policy.engines.cuda import CudaEngine
from narcp_ros.policy.engines.int8 import Int8Engine
from narcp_ros.policy.engines.native import cpu_description
from narcp_ros.policy.engines.onnx_engine import OnnxEngine
from narcp_ros.policy.engines.torch_engine import TorchEngine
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
    assert selection.agreement(Int8Engine(compiled, 1), compiled, RED) >= 0.95


def test_int8_does_not_depend_on_its_threads(fast):
    compiled, _ = fast
    one, three = (read(Int8Engine(compiled, n), compiled) for n in (1, 3))
    np.testing.assert_array_equal(one.logits, three.logits)


def test_int8_agrees_across_instruction_sets(fast):
    compiled, _ = fast
    expected = read(Int8Engine(compiled, 1), compiled).probabilities
    variants = {"portable C": ()}
    if "avx2" in cpu_description()[1]:
        variants["AVX2"] = ("-mavx2", "-mfma")
    for name, options in variants.items():
        engine = Int8Engine(compiled, 1, options)
        assert engine.instructions == name
        assert np.abs(read(engine, compiled).probabilities - expected).mean() < 0.005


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
    for path in (cached / "int8.safetensors", *cache.glob("native/*.so"), *cache.glob("choices/*")):
        path.write_bytes(path.read_bytes()[:9])
    assert load_pilot(tiny_bundle).engine in ("int8", "onnx")
    assert open_compiled(cached, open_bundle(tiny_bundle))


def test_auto_rejects_an_engine_that_disagrees(cached, tiny_bundle, monkeypatch, caplog):
    shutil.rmtree(cached.parents[1] / "choices")
    monkeypatch.setattr(selection, "agreement", lambda e, *_: 0.94 if e.name == "int8" else 1)
    with caplog.at_level(logging.WARNING):
        assert load_pilot(tiny_bundle).engine == "onnx"
    assert "agrees in only 94.0%" in caplog.text


def test_without_a_compiler_auto_says_so_and_int8_is_refused(
    cached, tiny_bundle, monkeypatch, caplog
):
    shutil.rmtree(cached.parents[1] / "native")
    monkeypatch.setenv("CC", "no-such-compiler")
    assert load_pilot(tiny_bundle).engine == "onnx"
    assert "Leaving out engine int8" in caplog.text
    with pytest.raises(NarcpError, match="install gcc or clang"):
        load_pilot(tiny_bundle, engine="int8")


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
    assert ("llama_cpp" in ways) != ("llama_cpp" in result["left_out"])
    assert all(0 < times["p50"] <= times["p99"] <= times["max"] for times in ways.values())
    assert result["agreements"]["per_action"] == 1
    assert all(share >= 0.7 for name, share in result["agreements"].items() if name != "generate")
    terms = result["limit"]
    assert result["limit_ms"] == max(terms["compute_ms"], terms["memory_ms"]) > 0
    assert "no model to time" in narcp("bench", "--policy", "hold", fails=True)
