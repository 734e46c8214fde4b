"""Finding the base model's files, on the hub or in a folder. Needs no torch."""

import os
from pathlib import Path

from pydantic import Field

from narcp_ros.inference.hub import download
from narcp_ros.support.errors import NarcpError
from narcp_ros.support.schema import Strict

DEFAULT_BASE = "HuggingFaceTB/SmolLM2-135M"
OVERRIDE = "NARCP_BASE_MODEL"  # a folder that stands in for a bundle's base model
_FILES = ["*.json", "model*.safetensors", "merges.txt", "tokenizer.model"]  # nothing pickled


class Base(Strict):
    name: str = DEFAULT_BASE  # a hub name or a folder
    layers: int | None = Field(default=3, ge=1)  # how many of its first layers; null keeps all
    random_seed: int | None = Field(default=None, ge=0, lt=2**64)  # set: not pretrained
    relative_to: str | None = None  # where a relative `name` starts; the trainer fills it in

    def found_from(self, owner: Path) -> "Base":
        """With a relative name tied to a folder that holds the model.

        That is the one on record, the current one or, in a project that has been moved, one
        above `owner`: the bundle or run that names the model.
        """
        if not Path(os.path.expanduser(self.name)).is_absolute():
            for start in (
                Path(self.relative_to or "").absolute(),
                Path.cwd(),
                *owner.absolute().parents,
            ):
                if _whole(start / self.name):
                    return self.model_copy(update={"relative_to": str(start)})
        return self.model_copy(update={"relative_to": None})


def _whole(folder: Path) -> bool:
    names = ("config.json", "*.safetensors", "tokenizer*")
    return os.path.isdir(folder) and all(any(folder.glob(name)) for name in names)


def fetch(name: str = DEFAULT_BASE) -> Path:
    """The folder that holds a model. The network is used only if no copy is here yet."""
    folder = Path(os.path.expanduser(name))
    if not os.path.isdir(folder):
        try:
            folder = download(name, _FILES, _whole)
        except NarcpError as error:
            raise NarcpError(
                f"Cannot get the base model {name} ({error}); check its name and the "
                f"network, or set {OVERRIDE} to a folder that holds it."
            ) from None
    if not _whole(folder):
        raise NarcpError(
            f"The base model {name} lacks config.json, its tokenizer or safetensors weights; "
            "name a model that has all three."
        )
    return folder


def locate(base: Base) -> Path:
    if not (other := os.environ.get(OVERRIDE)):
        return fetch(str(Path(base.relative_to, base.name)) if base.relative_to else base.name)
    try:
        return fetch(other)
    except NarcpError:
        blame_override(base, "is no folder with a model's config, tokenizer and safetensors")
        raise


def blame_override(base: Base, fault: str) -> None:
    """Call this before blaming a bundle: a model that stands in for its base is likelier wrong."""
    if other := os.environ.get(OVERRIDE):
        raise NarcpError(
            f"{OVERRIDE} is {other}, which {fault}; unset it, or name a copy of {base.name}."
        ) from None
