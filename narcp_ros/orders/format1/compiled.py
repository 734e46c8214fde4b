"""A reader of format 1, compiled: its base model and LoRA merged, in 8 bits."""

import shutil
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open
from safetensors.numpy import save

from narcp_ros.inference.decoder import PARTS
from narcp_ros.inference.quantise import interleave, quantise
from narcp_ros.inference.tensors import Singles
from narcp_ros.orders.bundle import ADAPTER, RESTORE, ReaderBundle, Shape
from narcp_ros.orders.format1.choices import COLUMNS
from narcp_ros.orders.format1.prompt import MARKS
from narcp_ros.support.errors import NarcpError

TOKENIZER, EMBEDDING = "tokenizer.json", "embedding.npy"


def layer_file(number: int) -> str:
    """A file for each layer, so that compiling never holds more than one in memory."""
    return f"layer{number}.safetensors"


def read_small_weights(bundle: ReaderBundle, shape: Shape) -> dict[str, Singles]:
    """All that was learned but the LoRA."""
    with safe_open(bundle.folder / ADAPTER, "np") as file:
        names = [name for name in list(file.keys()) if not name[0].isdigit()]
        weights = {name: file.get_tensor(name).astype(np.float32) for name in names}
    opening = (shape.layers, shape.kv_heads, -1, shape.head_width)
    expected = {"marks": (MARKS, shape.width), "head": (shape.width, COLUMNS)}
    for name, sizes in {**expected, "keys": opening, "values": opening}.items():
        found = weights.get(name, np.zeros(0)).shape
        if len(found) != len(sizes) or any(
            s not in (f, -1) for s, f in zip(sizes, found, strict=True)
        ):
            raise NarcpError(f"{bundle.folder / ADAPTER} does not fit its manifest; {RESTORE}.")
    return weights


def compiled_files(shape: Shape) -> list[str]:
    return [TOKENIZER, EMBEDDING, *map(layer_file, range(shape.layers))]


def compile_decoder(base: Path, shape: Shape, learned: dict[str, Singles], draft: Path) -> None:
    import ml_dtypes  # noqa: F401  (teaches numpy the base model's bfloat16)

    def read(name: str) -> NDArray[Any]:
        for path in sorted(base.glob("model*.safetensors")):
            with safe_open(path, "np") as file:
                if f"model.{name}.weight" in list(file.keys()):
                    return np.asarray(file.get_tensor(f"model.{name}.weight"))
        raise KeyError(name)

    shutil.copyfile(base / TOKENIZER, draft / TOKENIZER)
    np.save(draft / EMBEDDING, read("embed_tokens").astype(np.float16))
    for number in range(shape.layers):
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
