"""A run's state as one safetensors file, so that it is replaced atomically and holds no pickle."""

from pathlib import Path
from typing import Any, Literal

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save_file

from narcp_ros.support.errors import NarcpError, first_line
from narcp_ros.support.files import atomic_path
from narcp_ros.support.schema import Strict
from narcp_training.learner import Learner

CHECKPOINT = "checkpoint.safetensors"
KEPT = "checkpoints"  # the folder of those that `keep_every_states` keeps


class Position(Strict):
    """How far a run has come. Each round draws its random numbers from the seed and its number."""

    format_version: Literal[1] = 1
    config: dict[str, Any]
    rounds: int = 0
    updates: int = 0
    states: int = 0
    simulated_states: int = 0
    seconds: float = 0.0
    updates_used: tuple[str, ...] = ()

    @property
    def update_name(self) -> str:
        """How bundles and results name what trained them."""
        return "+".join(self.updates_used) or "none"


def _parts(learner: Learner) -> list[tuple[str, torch.nn.Parameter, torch.optim.Optimizer]]:
    return [
        (f"{owner}.{name}", weight, optimiser)
        for owner, module, optimiser in (
            ("policy", learner.policy, learner.optimiser),
            ("critic", learner.critic, learner.critic_optimiser),
        )
        for name, weight in module.named_parameters()
        if weight.requires_grad
    ]


def save_checkpoint(path: Path, learner: Learner, position: Position) -> None:
    tensors = {}
    for name, weight, optimiser in _parts(learner):
        tensors[name] = weight.detach()
        for key, value in optimiser.state.get(weight, {}).items():
            tensors[f"{name}/{key}"] = value
    with atomic_path(path) as draft:
        save_file(tensors, draft, metadata={"position": position.model_dump_json()})


def _file(source: Path) -> Path:
    """A checkpoint may be named by its run's folder."""
    return source / CHECKPOINT if source.is_dir() else source


def read_position(source: Path) -> Position:
    path = _file(source)
    try:
        with safe_open(path, "pt") as file:
            return Position.model_validate_json((file.metadata() or {})["position"])
    except (SafetensorError, KeyError, ValueError) as error:
        raise NarcpError(
            f"{path} is damaged or from a newer narcp_ros ({first_line(error)}); "
            "upgrade, or start a new run."
        ) from None


def load_weights(folder: Path, policy: torch.nn.Module) -> None:
    tensors = load_file(folder / CHECKPOINT)
    policy.load_state_dict({name: tensors[f"policy.{name}"] for name in policy.state_dict()})


def restore(source: Path, learner: Learner) -> None:
    tensors = load_file(_file(source))
    for name, weight, optimiser in _parts(learner):
        if name not in tensors or tensors[name].shape != weight.shape:
            raise NarcpError(f"{_file(source)} is of another model; start a new run.")
        weight.data.copy_(tensors[name])
        for key in ("step", "exp_avg", "exp_avg_sq"):
            if f"{name}/{key}" in tensors:
                optimiser.state[weight][key] = tensors[f"{name}/{key}"].to(weight.device).clone()
    learner.updates = read_position(source).updates
