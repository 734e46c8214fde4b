"""A bundle from any checkpoint, whether or not its run has finished."""

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from accelerate import Accelerator
from safetensors import safe_open

from narcp_ros.support.errors import NarcpError
from narcp_ros.support.files import check_unused
from narcp_ros.support.yaml_file import read_yaml
from narcp_training.checkpoint import CHECKPOINT, KEPT, Position, read_position, restore
from narcp_training.config import load_config, merge
from narcp_training.run_folder import CONFIG, check_modules, full_disk_in_one_line
from narcp_training.trainer import Run, with_base_found

CHANGEABLE = ("task", "sim", "actions", "continuous")


def bundle_checkpoint(source: Path, out: Path, changes: Sequence[dict[str, Any]] = ()) -> Position:
    """`source` is a checkpoint's file, or a run's folder for its newest one."""
    path = source / CHECKPOINT if source.is_dir() else source
    if not path.is_file():
        raise NarcpError(f"There is no checkpoint at {path}; name one, or a run's folder.")
    if fixed := [key for change in changes for key in change if key not in CHANGEABLE]:
        raise NarcpError(
            f"The checkpoint fixes {fixed[0]}; with --bundle, set only {', '.join(CHANGEABLE)}."
        )
    check_unused(out)
    position = read_position(path)
    run_folder = path.parent.parent if path.parent.name == KEPT else path.parent
    named = read_yaml(run_folder / CONFIG) if (run_folder / CONFIG).is_file() else {}
    settings = position.config
    for change in changes:
        named, settings = merge(named, change), merge(settings, change)
    check_modules(settings, named, path)
    config = with_base_found(load_config(None, [position.config, *changes]), path)
    if config.model.kind != "language":
        raise NarcpError(f"{path} holds an mlp, which has no bundle; train a language model.")

    # The checkpoint has every trained weight, so neither --init's bundle nor recordings are needed.
    with safe_open(path, "pt") as file:
        trains_norm = any("modules_to_save" in name for name in file.keys())  # noqa: SIM118
    alone = {"model": {"logit_scale": 0.5 if trains_norm else 1}, "recordings": {"paths": []}}
    rebuilt = load_config(None, [config.model_dump(mode="json"), alone])
    with closing(Run(rebuilt, Accelerator(), None)) as run, full_disk_in_one_line(out):
        restore(path, run.learner)
        run.publish(out.resolve(), config, position, None)
    return position
