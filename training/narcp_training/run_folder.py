"""The rules that keep a run's folder from being overwritten or mixed with another run."""

import errno
import logging
import os
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import yaml
from filelock import FileLock, Timeout
from safetensors import SafetensorError

from narcp_ros.support.errors import NarcpError
from narcp_ros.support.files import check_unused, write_text
from narcp_ros.support.schema import validate
from narcp_training.checkpoint import CHECKPOINT, Position, read_position
from narcp_training.config import Config, differences, load_config, merge

CONFIG = "config.yaml"
POLICY = "policy"
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
logger = logging.getLogger(__name__)


def check_run_folder(out: Path, config: Config, resume: bool) -> Position:
    """Where the run starts from. Writes nothing."""
    now = config.model_dump(mode="json")
    position = Position(config=now)
    if not (resume and (out / CONFIG).is_file()):
        fix = "choose another --out" + ("" if resume else ", or add --resume to continue its run")
        check_unused(out, fix)
        return position
    if (out / CHECKPOINT).exists():
        position = read_position(out)
        check_modules(position.config, now, out / CHECKPOINT)
        before = validate(Config, position.config, out / CHECKPOINT, "start a new run")
    else:  # killed before its first checkpoint
        before = load_config(out / CONFIG)
    base = config.model.base
    name = base.name if base.is_meant_by(before.model.base) else before.model.base.name
    free = {
        "states": max(before.states, config.states),
        "keep_every_states": config.keep_every_states,
        "evaluation": now["evaluation"],
        "model": {"base": {"name": name, "relative_to": base.relative_to}},
    }
    if changed := differences(merge(before.model_dump(mode="json"), free), now):
        listed = ", ".join(f"{key} (was {old}, now {new})" for key, (old, new) in changed.items())
        raise NarcpError(
            f"Cannot resume {out} with a changed config: {listed}; only a larger "
            f"`states` may be given, so pass --config {out / CONFIG}, or choose another --out."
        )
    return position.model_copy(update={"config": now})


def check_modules(stored: dict[str, Any], named: dict[str, Any], checkpoint: Path) -> None:
    """A checkpoint is data: a module that it names is imported only if the user names it too."""
    for key in ("task", "sim"):
        if ":" in (module := str(stored.get(key))) and module != named.get(key):
            raise NarcpError(
                f"{checkpoint} was trained with {key} {module[:100]!r}, and a checkpoint may not "
                f"import code; if you trust it, add --set {key}={shlex.quote(module[:100])}."
            )


@contextmanager
def claim(out: Path, config: Config) -> Iterator[None]:
    """Hold the folder for this process, and record the whole config in it."""
    text = yaml.safe_dump(config.model_dump(mode="json"), sort_keys=False)
    if not (out / CONFIG).exists():  # before the lock's file, so that the folder is a run's
        write_text(out / CONFIG, text)
    lock = FileLock(out / ".lock")
    try:
        lock.acquire(timeout=0)
    except Timeout:
        raise NarcpError(f"Another trainer is working in {out}; stop it or wait for it.") from None
    try:
        write_text(out / CONFIG, text)  # its budget may have grown
        yield
    finally:
        lock.release()


def set_bundle_aside(out: Path) -> None:
    """When a finished run goes on, its bundle is kept as `policy-STATES`."""
    if (out / POLICY).exists():
        states = read_position(out).states
        check_unused(kept := out / f"{POLICY}-{states}", "move it away, then resume")
        (out / POLICY).rename(kept)
        logger.warning("The bundle from %d states is now %s.", states, kept)


@contextmanager
def full_disk_in_one_line(out: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, SafetensorError) as error:
        # safetensors gives the system's error as text only.
        if not (causes := [text for text in map(os.strerror, _NO_ROOM) if text in str(error)]):
            raise
        resume = f"`narcp-train --out {shlex.quote(str(out))} --resume`"
        again = resume if (out / CONFIG).exists() else "the command again"
        raise NarcpError(
            f"Cannot write in {out}: {causes[0]}; make room, then run {again}."
        ) from None
