"""Every instruction set gives the bits of the plain C path. ARM64 runs in an emulator."""

import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from narcp_ros.inference import native
from narcp_ros.inference.machine import cpu_description
from narcp_ros.policy.bundle import open_bundle
from narcp_ros.policy.engines import int8
from narcp_ros.policy.engines.cache import compiled_policy
from narcp_ros.tasks.pursuit.language import LANGUAGE
from narcp_ros.tasks.writer import Writer

RED = Writer(LANGUAGE).prefixes_for()
ARM_COMPILER, EMULATOR = "aarch64-linux-gnu-gcc", "qemu-aarch64"
PLAIN = (*native.THIS_CPU, "-DNARCP_PORTABLE")


@pytest.fixture(scope="module")
def plain():
    """`fast` on the plain path, and its answer to its first state."""
    engine = int8.Int8Engine(compiled_policy(open_bundle("fast")), 1, PLAIN)
    assert engine.instructions == "portable C" and "plain C" in engine.shortfall
    return engine, engine.read(engine.compiled.manifest.check_prompts[:1], [RED])


@pytest.mark.parametrize("options", [native.THIS_CPU, native.AVX2], ids=["this CPU", "AVX2"])
def test_x86_equals_the_plain_path(plain, options):
    if "avx2" not in cpu_description()[1]:
        pytest.skip("this CPU has no AVX2")
    compiled, expected = plain[0].compiled, plain[1]
    engine = int8.Int8Engine(compiled, 2, options)
    got = engine.read(compiled.manifest.check_prompts[:1], [RED])
    assert engine.instructions.startswith("AVX")
    np.testing.assert_array_equal(got.hidden, expected.hidden)
    np.testing.assert_array_equal(got.logits, expected.logits)


@pytest.mark.parametrize("spread", [35, 1000], ids=["usual", "nearly all at 127"])
def test_avx2_mends_every_sum_that_saturates(spread):
    if "avx2" not in cpu_description()[1]:
        pytest.skip("this CPU has no AVX2")
    library = native.load_library(Path(__file__).with_name("product_driver.c"), native.AVX2)
    rng, inner = np.random.default_rng(0), 4096
    for rows in range(1, 10):
        weights = rng.normal(0, spread, (inner // 4, 32, 4)).clip(-127, 127).astype(np.int8)
        x = (rng.normal(0, 4 * spread, (rows, inner)).clip(-127, 127) + 128).astype(np.uint8)
        sums = np.zeros((rows, 32), np.int32)
        library.narcp_sums(rows, inner, x.ctypes, weights.ctypes, sums.ctypes)
        expected = x.astype(int) @ weights.transpose(0, 2, 1).reshape(inner, 32)
        np.testing.assert_array_equal(sums, expected)


def arrays_of(engine):
    """Its last decision's inputs, in the order that kernel_driver.c reads them."""
    pointer, prefix = engine._prepared(RED)[1]
    tokens = np.arange(len(engine._tokens), dtype=np.int32)
    parts = [
        *(engine._model, engine._matrices.structures, pointer.contents),
        *(array for three in engine._matrices.products for array in three),
        *(engine._tails, engine._groups, engine._embedding[engine._tokens], *engine._small, tokens),
        *prefix,
    ]
    return b"".join(len(data).to_bytes(8, "little") + data for data in map(bytes, parts))


@pytest.mark.parametrize(
    ("name", "options", "core"),
    [("NEON", native.NEON, "cortex-a72"), ("NEON dot product", native.NEON_DOT, "cortex-a76")],
)
def test_arm64_equals_the_plain_path(plain, tmp_path, name, options, core):
    if not (shutil.which(ARM_COMPILER) and shutil.which(EMULATOR)):
        give_up = pytest.fail if os.environ.get("CI") else pytest.skip
        give_up("install gcc-aarch64-linux-gnu, libc6-dev-arm64-cross and qemu-user")
    (engine, expected), driver = plain, tmp_path / "driver"
    source = Path(__file__).with_name("kernel_driver.c")
    words = [*native.FLAGS, *options, f"-I{int8.SOURCE.parent}", "-static", "-pthread"]
    subprocess.run([ARM_COMPILER, *words, "-o", driver, source, "-lm"], check=True)
    output = subprocess.check_output([EMULATOR, "-cpu", core, driver], input=arrays_of(engine))
    instructions, _, numbers = output.partition(b"\n")
    assert instructions.decode() == name
    assert numbers == expected.hidden.tobytes() + expected.logits.tobytes()
