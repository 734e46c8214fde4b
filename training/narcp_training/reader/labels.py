"""What the model should say of an example, and the loss of what it does say."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from narcp_ros.orders.marking.columns import (
    AT,
    FIRST_NUMBER,
    GOES_ON,
    NUMBER_ROLES,
    PLAIN,
    REFUSED,
    STEP_FIELDS,
    UNPLACED,
    number_for,
)
from narcp_ros.orders.marking.prompt import Prompt, Prompter
from narcp_ros.support.errors import NarcpError
from narcp_training.reader.examples import Example, Part

FREE = -100  # no answer is asked for
MOST_SCORE = 60  # whose exponential still fits a float


@dataclass(frozen=True)
class Labelled:
    example: Example
    prompt: Prompt
    roles: list[int]  # of each of the prompt's words
    starts: list[int]
    step_of_word: list[int]
    fields: list[list[int]]  # of each step, in the order of STEP_FIELDS


def label(example: Example, prompter: Prompter, odd_words: Collection[str]) -> Labelled | None:
    """`odd_words` are those that only refused phrases have. None if a step has no word."""
    words, roles, starts, steps, fields = [], [], [], [], []
    for step, part in enumerate(example.parts):
        if not part.words:
            return None
        refused = part.meaning["verb"] in REFUSED
        own_roles, said = list(part.roles), _checked(part.meaning)
        if refused:
            unmarked = [UNPLACED if word.text in odd_words else FREE for word in part.words]
            own_roles = [r or other for r, other in zip(own_roles, unmarked, strict=True)]
            fields.append(
                [STEP_FIELDS["verb"].index(said["verb"])] + [FREE] * (len(STEP_FIELDS) - 1)
            )
        else:
            _place_numbers(part, said, own_roles)
            fields.append([each.index(said.get(key, "")) for key, each in STEP_FIELDS.items()])
        words += part.words
        roles += own_roles
        unsure = refused and part.meaning["verb"] not in ("no_order", "warning")
        starts += [part.start if step else FREE]
        starts += [FREE if unsure else GOES_ON] * (len(part.words) - 1)
        steps += [step] * len(part.words)
    prompt = prompter.write(words, example.targets, example.standing)
    roles, starts, steps = ([some[at] for at in prompt.sources] for some in (roles, starts, steps))
    if len(set(steps)) < len(fields):
        return None
    return Labelled(example, prompt, roles, starts, steps, fields)


def _checked(meaning: dict[str, str]) -> dict[str, str]:
    if meaning["verb"] not in STEP_FIELDS["verb"]:
        raise NarcpError(f"{meaning['verb']!r} is no verb")
    if any(meaning.get(key, "#") != "#" for key in ("target", "watched")):
        raise NarcpError("a target must be a slot, such as {T}")
    return {key: value for key, value in meaning.items() if key not in ("target", "watched")}


def _place_numbers(part: Part, said: dict[str, str], roles: list[int]) -> None:
    """Moves each value that a number says from `said` to that number's role. The last counts."""
    for key, value in list(said.items()):
        sign = value[:1].replace("*", "x") if value[:1] in "+-x*" else ""
        if (key, sign) in NUMBER_ROLES and value[len(sign) :].replace(".", "").isdigit():
            size = float(value[len(sign) :])
            for index in reversed(range(len(roles))):
                number = number_for(part.words, index, key, sign)
                fits = number is not None and math.isclose(abs(number), size, abs_tol=2e-3)
                if fits and roles[index] == PLAIN:
                    roles[index] = FIRST_NUMBER + NUMBER_ROLES.index((key, sign))
                    del said[key]
                    break
        if key in said and value not in STEP_FIELDS.get(key, ()):
            raise NarcpError(f"its words have no number for {key}={value}")


def losses(out: Tensor, batch: Sequence[Labelled]) -> Tensor:
    """Of each example. `out` has the head's columns for all their words, in turn."""
    roles, starts = (
        torch.tensor([each for one in batch for each in getattr(one, name)])
        for name in ("roles", "starts")
    )
    of_word = cross_entropy(out[:, AT["role"]], roles, reduction="none")
    of_word = of_word + cross_entropy(out[:, AT["start"]], starts, reduction="none")
    owners: list[int] = []  # the example of each step
    step_of_word: list[int] = []
    for index, one in enumerate(batch):
        step_of_word += [len(owners) + step for step in one.step_of_word]
        owners += [index] * len(one.fields)
    within = (torch.tensor(step_of_word) == torch.arange(len(owners))[:, None]).float()
    scores = (within @ out.clamp(-MOST_SCORE, MOST_SCORE).exp()).log()
    wanted = torch.tensor([row for one in batch for row in one.fields])
    of_step = within @ of_word
    for column, key in enumerate(STEP_FIELDS):
        of_step = of_step + cross_entropy(scores[:, AT[key]], wanted[:, column], reduction="none")
    return torch.zeros(len(batch)).index_add(0, torch.tensor(owners), of_step)
