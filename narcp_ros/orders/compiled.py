"""A compiled reader: base model and LoRA merged, in 8 bits. Making one needs no torch."""

import json
import logging
import os
import shutil
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import load_file, save_file

from narcp_ros.orders.bundle import ADAPTER, MANIFEST, PARTS, RESTORE, ReaderBundle
from narcp_ros.orders.choices import COLUMNS
from narcp_ros.orders.prompt import MARKS, Singles
from narcp_ros.policy.base_model import OVERRIDE, locate
from narcp_ros.policy.bundle import sha256_of
from narcp_ros.policy.engines.native import machine_digest
from narcp_ros.policy.engines.quantise import interleave, quantise
from narcp_ros.support.errors import NarcpError, first_line
from narcp_ros.support.files import atomic_path, cache_dir, write_json

EXPORTED = "compiled"  # the folder that `narcp export` adds to a reader
SEAL, TOKENIZER, EMBEDDING = "compiled.json", "tokenizer.json", "embedding.npy"
FORMAT_VERSION = 1
logger = logging.getLogger(__name__)


def layer_file(number: int) -> str:
    """A file for each layer, so that compiling never holds more than one in memory."""
    return f"layer{number}.safetensors"


def read_small_weights(bundle: ReaderBundle) -> dict[str, Singles]:
    """All that was learned but the LoRA."""
    with safe_open(bundle.folder / ADAPTER, "np") as file:
        names = [name for name in list(file.keys()) if not name[0].isdigit()]
        weights = {name: file.get_tensor(name).astype(np.float32) for name in names}
    shape = bundle.manifest.shape
    opening = (shape.layers, shape.kv_heads, -1, shape.head_width)
    expected = {"marks": (MARKS, shape.width), "head": (shape.width, COLUMNS)}
    for name, sizes in {**expected, "keys": opening, "values": opening}.items():
        found = weights.get(name, np.zeros(0)).shape
        if len(found) != len(sizes) or any(
            s not in (f, -1) for s, f in zip(sizes, found, strict=True)
        ):
            raise NarcpError(f"{bundle.folder / ADAPTER} does not fit its manifest; {RESTORE}.")
    return weights


def _seal(folder: Path, bundle: ReaderBundle) -> dict[str, Any]:
    names = [TOKENIZER, EMBEDDING, *map(layer_file, range(bundle.manifest.shape.layers))]
    sums = {name: sha256_of(folder / name) for name in names}
    return {"format_version": FORMAT_VERSION, "reader": bundle.digest, "sha256": sums}


def _is_whole(folder: Path, bundle: ReaderBundle) -> bool:
    try:
        return bool(json.loads((folder / SEAL).read_bytes()) == _seal(folder, bundle))
    except (OSError, ValueError):
        return False


def compiled_reader(bundle: ReaderBundle) -> Path:
    """The reader's exported form, or the cached one, which is built if missing or damaged."""
    if (exported := bundle.folder / EXPORTED).exists():
        if _is_whole(exported, bundle):
            return exported
        logger.warning("%s is damaged or of another reader: not using it.", exported)
    other_base = f"-{machine_digest(os.environ[OVERRIDE])}" if os.environ.get(OVERRIDE) else ""
    folder = cache_dir() / "readers" / f"{bundle.digest[:24]}{other_base}"
    if _is_whole(folder, bundle):
        return folder
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_suffix(".lock")):
        if not _is_whole(folder, bundle):  # another process may have built it
            for stale in (folder, *folder.parent.glob(f".draft-*-{folder.name}")):
                shutil.rmtree(stale, ignore_errors=True)
            logger.info("Compiling the reader %s, once.", bundle.folder)
            compile_reader(bundle, locate(bundle.manifest.base), folder)
    return folder


def compile_reader(bundle: ReaderBundle, base: Path, folder: Path) -> None:
    import ml_dtypes  # noqa: F401  (teaches numpy the base model's bfloat16)

    def read(name: str) -> NDArray[Any]:
        for path in sorted(base.glob("model*.safetensors")):
            with safe_open(path, "np") as file:
                if f"model.{name}.weight" in list(file.keys()):
                    return np.asarray(file.get_tensor(f"model.{name}.weight"))
        raise KeyError(name)

    try:
        learned = load_file(bundle.folder / ADAPTER)
        with atomic_path(folder) as draft:
            draft.mkdir()
            shutil.copyfile(base / TOKENIZER, draft / TOKENIZER)
            np.save(draft / EMBEDDING, read("embed_tokens").astype(np.float16))
            for number in range(bundle.manifest.shape.layers):
                arrays: dict[str, NDArray[Any]] = {}
                for name, (linears, norm) in PARTS.items():
                    matrix = np.vstack([read(f"layers.{number}.{part}") for part in linears]).T
                    down, up, typical = (
                        learned[f"{number}.{name}.{part}"].astype(np.float32)
                        for part in ("down", "up", "typical")
                    )
                    gain = read(f"layers.{number}.{norm}")[:, None] if norm else np.ones(1)
                    merged = gain.astype(np.float32) * matrix.astype(np.float32) + down @ up
                    merged = interleave(merged) if name == "gate_up" else merged
                    parts = quantise(merged, None, None, typical)
                    arrays |= {f"{name}.{part}": array for part, array in parts.items()}
                save_file(arrays, draft / layer_file(number))
            write_json(draft / SEAL, _seal(draft, bundle))
    except (KeyError, ValueError, SafetensorError) as error:
        raise NarcpError(
            f"The reader {bundle.folder} does not fit the base model in {base} "
            f"({first_line(error)}); use the base model that it was trained on."
        ) from None


def export_reader(bundle: ReaderBundle, folder: Path) -> None:
    """A copy that needs no base model and no network."""
    shutil.copytree(compiled_reader(bundle), folder / EXPORTED)
    for name in (MANIFEST, ADAPTER):
        shutil.copyfile(bundle.folder / name, folder / name)
