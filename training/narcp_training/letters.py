"""Gives the letters that stand for numbers embeddings in the order of those numbers.

A base model's own say nothing of that order, so it would have to learn each letter by itself, and
its commands would be uneven from one to the next.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import torch
from peft.utils.other import TrainableTokensWrapper
from torch import Tensor, nn

from narcp_ros.tasks.language import LETTERS, Language

WAVES = 10  # the shortest spans about ten letters
FADING = 0.75  # the power of its number by which each wave is weaker than the first


def letter_tokens(language: Language, tokenizer: Any) -> list[int]:
    """From the lowest number to the highest. Empty unless it writes letters, of one token each."""
    if not any(form.letter for form in language.numbers.values()):
        return []
    most = len(LETTERS) // 2
    texts = [f" {LETTERS[count]}" for count in range(-most, most + 1)]
    encoded = tokenizer(texts, add_special_tokens=False)["input_ids"]
    tokens = [each[0] for each in encoded if len(each) == 1]
    return tokens if len(set(tokens)) == len(texts) else []


def in_order(embeddings: Tensor) -> Tensor:
    """As many points along a smooth curve, with the same centre, spread and main directions."""
    centre = embeddings.float().mean(dim=0)
    _, spreads, directions = torch.linalg.svd(embeddings - centre, full_matrices=False)
    numbers = torch.arange(1, min(WAVES, len(directions) // 2) + 1)
    angles = torch.linspace(-1, 1, len(embeddings))[:, None] * numbers * torch.pi / 2
    curve = torch.stack([angles.sin(), angles.cos()], dim=2) / numbers[:, None] ** FADING
    curve = curve.flatten(1) - curve.flatten(1).mean(dim=0)
    curve = curve * spreads.norm() / curve.norm()
    points: Tensor = centre + curve @ directions[: curve.shape[1]]
    return points.to(embeddings.dtype)


def unwrap_letters(model: nn.Module) -> dict[str, nn.Module]:
    """Merge and take out PEFT's wrappers of the embeddings, which copy them all at every call.

    So the letters are not trained. Returns the wrappers by name, for saving the adapter.
    """
    wrappers: dict[str, nn.Module] = {}
    for name, module in list(model.named_modules()):
        if isinstance(module, TrainableTokensWrapper):
            wrappers[name] = module.requires_grad_(False)
            module.token_adapter.merge()
            model.set_submodule(name, module.token_adapter.get_base_layer())
    return wrappers


@contextmanager
def swapped_in(model: nn.Module, modules: Mapping[str, nn.Module]) -> Iterator[None]:
    before = {name: model.get_submodule(name) for name in modules}
    try:
        for name, module in modules.items():
            model.set_submodule(name, module)
        yield
    finally:
        for name, module in before.items():
            model.set_submodule(name, module)
