"""Finding the base model's files, on the hub or in a folder. Needs no torch."""

import os
import re
from pathlib import Path

from pydantic import Field

from narcp_ros.inference.hub import download
from narcp_ros.support.errors import NarcpError
from narcp_ros.support.schema import Strict

DEFAULT_BASE = "HuggingFaceTB/SmolLM2-135M"
# What a name without a revision means. Bundles and readers that record none were trained on it,
# the shipped ones too, so it never changes: name a newer one as owner/name@revision.
REVISIONS = {DEFAULT_BASE: "93efa2f097d58c2a74874c7e644dbc9b0cee75a2"}
OVERRIDE = "NARCP_BASE_MODEL"  # a folder to use in place of a bundle's base model
_HUB_NAME = re.compile(r"\w[\w.-]*(/[\w.-]+)?(@[\w./-]+)?")
_FILES = ["*.json", "model*.safetensors", "merges.txt", "tokenizer.model"]  # nothing pickled


class Base(Strict):
    name: str = DEFAULT_BASE  # owner/name or owner/name@revision on the hub, or a folder
    layers: int | None = Field(default=3, ge=1)  # how many of its first layers; null keeps all
    random_seed: int | None = Field(default=None, ge=0, lt=2**64)  # set: not pretrained
    relative_to: str | None = None  # where a relative `name` starts; the trainer fills it in

    @property
    def hub_name(self) -> tuple[str, str | None] | None:
        """The repository and its revision, if one is known. None for a folder."""
        if self.relative_to or os.path.isdir(self.name) or not _HUB_NAME.fullmatch(self.name):
            return None
        repository, _, revision = _with_revision(self.name).partition("@")
        return repository, revision or None

    def pinned(self) -> "Base":
        """With a name on the hub tied to the commit that it means now, which may be fetched."""
        if not self.hub_name:
            return self
        repository, commit = self.hub_name
        if not re.fullmatch("[0-9a-f]{40}", commit or ""):
            if os.environ.get(OVERRIDE):  # a folder does not say which commit it is a copy of
                return self
            commit = fetch(self.name).name  # the hub's cache names a snapshot by its commit
        return self.model_copy(update={"name": f"{repository}@{commit}"})

    def is_meant_by(self, other: "Base") -> bool:
        """Whether `other` has this model's name, but for the commit that `pinned` adds."""
        return _with_revision(other.name) in (_with_revision(self.name), self.name.split("@")[0])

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


def _with_revision(name: str) -> str:
    return f"{name}@{REVISIONS[name]}" if name in REVISIONS else name


def _whole(folder: Path) -> bool:
    names = ("config.json", "*.safetensors", "tokenizer*")
    return os.path.isdir(folder) and all(any(folder.glob(name)) for name in names)


def fetch(name: str = DEFAULT_BASE) -> Path:
    """The folder that holds a model. The network is used only if no copy is here yet."""
    folder = Path(os.path.expanduser(name))
    if not os.path.isdir(folder):
        try:
            folder = download(_with_revision(name), _FILES, _whole)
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
    """Call this before blaming a bundle: a model in place of its base is likelier wrong."""
    if other := os.environ.get(OVERRIDE):
        raise NarcpError(
            f"{OVERRIDE} is {other}, which {fault}; unset it, or name a copy of {base.name}."
        ) from None
