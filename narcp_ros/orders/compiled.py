"""A compiled reader: its base model and LoRA merged. Making one needs no torch."""

import json
import logging
import shutil
from pathlib import Path
from typing import Any

from safetensors import SafetensorError
from safetensors.numpy import load_file

from narcp_ros.inference.base_model import locate
from narcp_ros.inference.cache import EXPORTED, compiled_model
from narcp_ros.inference.integrity import checksums
from narcp_ros.orders.bundle import ADAPTER, LEXICON, MANIFEST, ReaderBundle, Shape
from narcp_ros.orders.format1 import compiled as format1
from narcp_ros.orders.marking import encoder
from narcp_ros.support.errors import NarcpError, first_line
from narcp_ros.support.files import atomic_path, write_json

SEAL, FORMAT_VERSION = "compiled.json", 1
logger = logging.getLogger(__name__)


def _seal(folder: Path, bundle: ReaderBundle) -> dict[str, Any]:
    shape = bundle.manifest.shape
    names = (
        format1.compiled_files(shape) if isinstance(shape, Shape) else encoder.compiled_files(shape)
    )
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
        compile_reader(bundle, folder)

    return compiled_model("readers", bundle.digest[:24], bundle.folder, whole, build)


def compile_reader(bundle: ReaderBundle, folder: Path) -> None:
    named, shape = bundle.manifest.base, bundle.manifest.shape
    base = locate(named) if isinstance(shape, Shape) else encoder.base_folder(named)
    try:
        learned = load_file(bundle.folder / ADAPTER)
        with atomic_path(folder) as draft:
            draft.mkdir()
            if isinstance(shape, Shape):
                format1.compile_decoder(base, shape, learned, draft)
            else:
                encoder.compile_encoder(base, shape, learned, draft)
            write_json(draft / SEAL, _seal(draft, bundle))
    except (KeyError, ValueError, SafetensorError) as error:
        raise NarcpError(
            f"The reader {bundle.folder} does not fit the base model in {base} "
            f"({first_line(error)}); use the base model that it was trained on."
        ) from None


def export_reader(bundle: ReaderBundle, folder: Path) -> None:
    """A copy that needs no base model and no network."""
    shutil.copytree(compiled_reader(bundle), folder / EXPORTED)
    for name in (MANIFEST, ADAPTER, *[LEXICON] * (bundle.manifest.format_version > 1)):
        shutil.copyfile(bundle.folder / name, folder / name)
