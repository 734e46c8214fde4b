"""Finding the base model's files, on the hub or in a folder. Needs no torch."""

import logging
import os
from pathlib import Path

from pydantic import Field

from narcp_ros.support.errors import NarcpError, first_line
from narcp_ros.support.schema import Strict

DEFAULT_BASE = "HuggingFaceTB/SmolLM2-135M"
OVERRIDE = "NARCP_BASE_MODEL"  # a folder that stands in for a bundle's base model
_FILES = ["*.json", "model*.safetensors", "merges.txt", "tokenizer.model"]  # nothing pickled

logger = logging.getLogger(__name__)


class Base(Strict):
    name: str = DEFAULT_BASE  # a hub name or a folder
    layers: int | None = Field(default=3, ge=1)  # how many of its first layers; null keeps all
    random_seed: int | None = Field(default=None, ge=0)  # set: random weights, not pretrained


def _whole(folder: Path) -> bool:
    return all(any(folder.glob(name)) for name in ("config.json", "*.safetensors", "tokenizer*"))


def fetch(name: str = DEFAULT_BASE) -> Path:
    """The folder that holds a model. The network is used only if no copy is here yet."""
    folder = Path(name).expanduser()
    if not folder.is_dir():
        folder = _from_hub(name)
    if not _whole(folder):
        raise NarcpError(
            f"The base model {name} lacks config.json, its tokenizer or safetensors weights; "
            "name a model that has all three."
        )
    return folder


def _from_hub(name: str) -> Path:
    from huggingface_hub import snapshot_download

    # The hub client raises many unrelated types, and each one means the same to a user.
    try:
        cached = Path(snapshot_download(name, allow_patterns=_FILES, local_files_only=True))
        if _whole(cached):
            return cached
    except Exception:
        logger.debug("%s is not in the cache", name)
    try:
        return Path(snapshot_download(name, allow_patterns=_FILES))
    except Exception as error:
        raise NarcpError(
            f"Cannot get the base model {name} ({first_line(error)}); check its name and the "
            f"network, or set {OVERRIDE} to a folder that holds it."
        ) from None


def locate(base: Base) -> Path:
    return fetch(os.environ.get(OVERRIDE) or base.name)
