"""Learns the space in which a word lies near the everyday words for the same thing."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np
import torch
from torch.nn.functional import normalize

from narcp_ros.inference.tensors import Singles
from narcp_ros.orders.words import split
from narcp_training.reader.phrasebook import Name

RANK, UPDATES, BATCH = 96, 400, 256
NEAR, FAR = 0.7, 0.2  # the cosines sought for a pair, and for other words


def word_pairs(names: Iterable[Name]) -> list[tuple[str, str]]:
    """The last words of each name and of each word for it, where they differ."""
    pairs = {
        (split(name.text)[-1].text, split(other)[-1].text)
        for name in names
        for other in (*name.synonyms, *name.general)
        if other[0] != "@" and split(other) and split(name.text)
    }
    return sorted((first, second) for first, second in pairs if first != second)


def learn_likeness(
    pairs: Sequence[tuple[str, str]],
    others: Iterable[str],
    embed: Callable[[str], Singles],
    seed: int,
) -> dict[str, torch.Tensor]:
    """A small correction to the base model's embeddings, which already know many such pairs."""
    words = sorted({*others, *(word for pair in pairs for word in pair)})
    index = {word: i for i, word in enumerate(words)}
    vectors = torch.from_numpy(np.array([embed(word) for word in words]))
    mean = vectors.mean(0)
    first, second = torch.tensor([[index[a], index[b]] for a, b in pairs]).T
    akin = torch.eye(len(words), dtype=torch.bool)
    akin[first, second] = akin[second, first] = True
    generator = torch.Generator().manual_seed(seed)
    down = (torch.randn(len(mean), RANK, generator=generator) * 0.03).requires_grad_()
    up = torch.zeros(RANK, len(mean), requires_grad=True)
    optimiser = torch.optim.AdamW([down, up], 3e-3, weight_decay=0.3)
    for _ in range(UPDATES):
        some = torch.randint(len(pairs), (BATCH,), generator=generator)
        rest = torch.randint(len(words), (BATCH,), generator=generator)
        left, right = first[some], torch.cat([second[some], rest])
        a, b = (normalize((x := vectors[i] - mean) + x @ down @ up) for i in (left, right))
        cosines = a @ b.T
        too_far = (NEAR - cosines.diagonal()).relu().square().mean()
        too_near = ((cosines - FAR).relu().square() * ~akin[left][:, right]).mean()
        optimiser.zero_grad()
        (too_far + 25 * too_near).backward()
        optimiser.step()
    parts = {"mean": mean, "down": down, "up": up}
    return {f"likeness.{name}": part.detach().half() for name, part in parts.items()}
