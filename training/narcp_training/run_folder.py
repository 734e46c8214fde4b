"""The rules that keep a run's folder from being overwritten or mixed with another run."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import yaml
from filelock import FileLock, Timeout

from narcp_ros.support.errors import NarcpError
from narcp_ros.support.files import check_unused, write_text
from narcp_ros.support.schema import validate
from narcp_training.checkpoint import CHECKPOINT, Position, read_position
from narcp_training.config import Config, differences, load_config

CONFIG = "config.yaml"


def check_run_folder(out: Path, config: Config, resume: bool) -> Position:
    """Where the run starts from. Writes nothing."""
    position = Position(config=config.model_dump(mode="json"))
    if not (resume and (out / CONFIG).is_file()):
        fix = "choose another --out" + ("" if resume else ", or add --resume to continue its run")
        check_unused(out, fix)
        return position
    if (out / CHECKPOINT).exists():
        position = read_position(out)
        before = validate(Config, position.config, out / CHECKPOINT, "start a new run")
    else:  # killed before its first checkpoint
        before = load_config(out / CONFIG)
    if changed := list(differences(before.model_dump(mode="json"), config.model_dump(mode="json"))):
        raise NarcpError(
            f"Cannot resume {out} with a changed config: {', '.join(changed)}; "
            f"pass --config {out / CONFIG}, or choose another --out."
        )
    return position


@contextmanager
def claim(out: Path, config: Config) -> Iterator[None]:
    """Hold the folder for this process, and record the whole config in it."""
    if not (out / CONFIG).exists():
        write_text(out / CONFIG, yaml.safe_dump(config.model_dump(mode="json"), sort_keys=False))
    lock = FileLock(out / ".lock")
    try:
        lock.acquire(timeout=0)
    except Timeout:
        raise NarcpError(f"Another trainer is working in {out}; stop it or wait for it.") from None
    try:
        yield
    finally:
        lock.release()
