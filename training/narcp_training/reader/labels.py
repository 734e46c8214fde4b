"""Turns an example's meaning into the choices that the reader must make, and scores them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from narcp_ros.orders import choices
from narcp_ros.orders.choices import AT, FIELD_WORDS, NEXT, ROLES
from narcp_ros.orders.prompt import MAX_STEPS, Prompt
from narcp_ros.orders.words import Word, measured
from narcp_ros.support.errors import NarcpError
from narcp_training.reader.examples import Example

STEP_WEIGHT = 0.2  # of the loss for each word's step, which only guides the rest


@dataclass
class Labels:
    verbs: list[str] = field(default_factory=list)
    ending: str = choices.END
    words: list[dict[str, int]] = field(default_factory=list)  # each step's FIELD_WORDS
    targets: list[list[int]] = field(default_factory=list)  # several: each is as likely
    roles: dict[int, int] = field(default_factory=dict)  # word: 1 + step * len(ROLES) + role
    step_of_word: list[int] = field(default_factory=list)


def label(example: Example, words: Sequence[Word]) -> Labels:
    """Raises NarcpError if the reader cannot write this meaning for these words."""
    labels = Labels(step_of_word=example.step_of_word[: len(words)])
    if example.meaning.startswith("refuse"):
        labels.ending = example.meaning.split()[-1]
        if labels.ending not in NEXT[NEXT.index(choices.END) + 1 :]:
            raise NarcpError("refuse takes no_order, unsupported, ambiguous or harm")
        return labels
    for step, part in enumerate(example.meaning.split(";")):
        verb, *pairs = part.split() or [""]
        if verb not in choices.STEP_VERBS or step >= MAX_STEPS:
            raise NarcpError(f"{verb!r} is no verb, or there are over {MAX_STEPS} steps")
        said = dict(pair.partition("=")[::2] for pair in pairs)
        if choices.overhead(verb, said) and said.get("distance") == "0":
            del said["distance"]
        labels.verbs.append(verb)
        labels.targets.append(_target(said.pop("target", None)))
        labels.words.append({})
        for key, value in said.items():
            if not _point(labels, step, key, value, words):
                if value not in FIELD_WORDS.get(key, ()):
                    raise NarcpError(f"the words hold no number for {key}={value}")
                labels.words[-1][key] = FIELD_WORDS[key].index(value)
    return labels


def _target(value: str | None) -> list[int]:
    if value is None:
        return [choices.UNNAMED]
    if not value.startswith("#"):
        raise NarcpError("a target must be {T} or {T2}, and stand in the words too")
    return [choices.FIRST_TARGET + int(i) for i in value.split("#") if i] or [choices.UNKNOWN]


def _point(labels: Labels, step: int, key: str, value: str, words: Sequence[Word]) -> bool:
    """Give the role to the last free number that has this value: a correction comes last."""
    sign = value[:1] if value[:1] in "+-" else ""
    if (key, sign) not in ROLES or not value.lstrip("+-").replace(".", "", 1).isdecimal():
        return False
    for index in sorted(range(len(words)), reverse=len(labels.verbs) == 1):
        if index not in labels.roles and choices.fits(words[index].kind, key):
            sizes = (measured(words, index, choices.kind_of(key)), words[index].value)
            if any(math.isclose(abs(size), abs(float(value)), rel_tol=1e-4) for size in sizes):
                labels.roles[index] = 1 + step * len(ROLES) + ROLES.index((key, sign))
                return True
    return False


def loss(out: Tensor, prompt: Prompt, labels: Labels) -> Tensor:
    """Minus the log of the chance of the whole meaning. `out` has the example's rows."""

    def missed(scores: Tensor, right: Sequence[int]) -> Tensor:
        return cross_entropy(scores, torch.tensor(right), reduction="sum")

    steps, words = out[len(prompt.tokens) :], out[prompt.word_rows]
    asking = torch.cat([out[prompt.ask_row][None], steps])
    total = missed(
        choices.step_scores(asking, words)[:, AT["next"]],
        [NEXT.index(v) for v in (*labels.verbs, labels.ending)],
    )
    if not labels.verbs:
        return total
    fields = choices.step_scores(steps, words)
    for key in FIELD_WORDS:
        total = total + missed(fields[:, AT[key]], [said.get(key, 0) for said in labels.words])
    if numbers := prompt.numbers:
        scores = torch.cat([*choices.role_scores(steps, words[numbers])], 1)
        total = total + missed(scores, [labels.roles.get(index, 0) for index in numbers])
    likeness = torch.from_numpy(prompt.likeness)
    scores = torch.cat([*choices.target_scores(steps, words, out[prompt.name_rows], likeness)], 1)
    for logs, right in zip(scores.log_softmax(1), labels.targets, strict=True):
        total = total - logs[right].mean() - math.log(len(right))
    if len(labels.step_of_word) == len(words):
        total = total + missed(words[:, AT["step_of_word"]], labels.step_of_word) * STEP_WEIGHT
    return total
