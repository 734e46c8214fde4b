"""A compiled reader: base model and LoRA merged, in 8 bits. Making one needs no torch."""

import json
import logging
import shutil
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import load_file, save

from narcp_ros.inference.base_model import locate
from narcp_ros.inference.cache import EXPORTED, compiled_model
from narcp_ros.inference.decoder import PARTS
from narcp_ros.inference.integrity import checksums
from narcp_ros.inference.quantise import interleave, quantise
from narcp_ros.inference.tensors import Singles
from narcp_ros.orders.bundle import ADAPTER, MANIFEST, RESTORE, ReaderBundle
from narcp_ros.orders.choices import COLUMNS
from narcp_ros.orders.prompt import MARKS
from narcp_ros.support.errors import NarcpError, first_line
from narcp_ros.support.files import atomic_path, write_json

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
    sums = checksums(folder, names)
    return {"format_version": FORMAT_VERSION, "reader": bundle.digest, "sha256": sums}


def compiled_reader(bundle: ReaderBundle) -> Path:
    """The reader's exported form, or the cached one, which is built if missing or damaged."""

    def whole(folder: Path) -> Path | None:
        try:
            sealed = json.loads((folder / SEAL).read_bytes()) == _seal(folder, bundle)
        except (OSError, ValueError):
            return None
        return folder if sealed else None

    def build(folder: Path) -> None:
        logger.info("Compiling the reader %s, once.", bundle.folder)
        compile_reader(bundle, locate(bundle.manifest.base), folder)

    return compiled_model("readers", bundle.digest[:24], bundle.folder, whole, build)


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
                (draft / layer_file(number)).write_bytes(save(arrays))  # a full disk is an OSError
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
