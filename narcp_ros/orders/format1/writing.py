"""Writes an order's meaning from the model's scores, taking only choices that are allowed."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from narcp_ros.inference.tensors import Singles, chances
from narcp_ros.orders.fields import words_for
from narcp_ros.orders.format1 import choices
from narcp_ros.orders.format1.choices import AT, FIELD_WORDS, FIRST_TARGET, ROLES, UNKNOWN, UNNAMED
from narcp_ros.orders.format1.prompt import Prompt
from narcp_ros.orders.order import name_token
from narcp_ros.orders.words import measured

AMBIGUOUS = 0.25  # the chance at which a second target is as good as the first
_KEYS = {verb: set(keys) for verb, keys in choices.KEYS.items()}
_KEYS["change"] = _KEYS["follow"] | _KEYS["orbit"]


@dataclass(frozen=True)
class Written:
    line: str  # as meaning.py reads it
    chance: float  # that the model gives this line, before calibration
    harm: float = 0.0  # the chance that it gives to an order to touch or harm
    unused: str | None = None  # a number that the line leaves out for no reason


def next_chances(prompt: Prompt, out: Singles) -> Singles:
    """Of each of NEXT: at the start, and after each verb that `out` has a row for."""
    asking = np.vstack([out[prompt.ask_row], out[len(prompt.tokens) :]])
    return chances(choices.step_scores(asking, out[prompt.word_rows])[:, AT["next"]])


class _Writer:
    """A forbidden choice keeps its share of the chance, so a model that wants one is unsure."""

    def __init__(self, prompt: Prompt, verbs: Sequence[str]) -> None:
        self.prompt, self.verbs = prompt, verbs
        self.said: list[dict[str, str]] = [{} for _ in verbs]
        self.chance = 1.0

    def pick(self, options: Singles, allowed: Sequence[bool]) -> int:
        best = int(np.where(allowed, options, -1).argmax())
        self.chance *= float(options[best])
        return best

    def numbers(self, steps: Singles, words: Singles) -> str | None:
        """Gives each number its role. Returns one that was dropped, if nothing replaced it."""
        all_words, numbers = self.prompt.words, self.prompt.numbers
        options = chances(np.hstack([*choices.role_scores(steps, words[numbers])]))
        roles = [(step, *role) for step in range(len(steps)) for role in ROLES]
        dropped, used = [], set()
        for row in np.argsort(-options.max(axis=1)):
            word = all_words[numbers[row]]
            allowed = [
                choices.fits(word.kind, key)
                and _takes(self.verbs[step], key, sign)
                and key not in self.said[step]
                and (word.value >= 0 or (word.value < 0 and sign == "-"))
                for step, key, sign in roles
            ]
            if not (best := self.pick(options[row], [True, *allowed])):
                dropped.append(word)
                continue
            step, key, sign = roles[best - 1]
            size = abs(measured(all_words, numbers[row], choices.kind_of(key)))
            self.said[step][key] = f"{sign}{min(size, 1e9):.3f}".rstrip("0").rstrip(".")
            used.add(choices.kind_of(key))
        lost = [w for w in dropped if w.kind in ("length", "speed", "angle") and w.kind not in used]
        lost += [w for w in dropped if math.isnan(w.value)]
        if "orbit" in self.verbs:  # a lap, in degrees
            lost = [word for word in lost if (word.kind, word.value) != ("angle", 360)]
        return lost[0].text if lost and list(self.verbs) != ["stop"] else None

    def fields(self, steps: Singles) -> None:
        for verb, said, row in zip(self.verbs, self.said, steps, strict=True):
            for key, words in FIELD_WORDS.items():
                options = chances(row[AT[key]])
                if key in said:  # by a number
                    same = [word in ("", said[key]) for word in words]
                    self.chance *= float(options[same].sum())
                elif best := self.pick(options, [_allows(verb, key, word) for word in words]):
                    said[key] = words[best]
            if choices.overhead(verb, said):
                said.setdefault("distance", "0")

    def targets(self, options: Singles, names: Sequence[str]) -> str | None:
        """Names each step's target. Returns the reason if that cannot be done."""
        for verb, said, row in zip(self.verbs, self.said, options, strict=True):
            aimed = "target" in _KEYS[verb]
            if aimed and (row[FIRST_TARGET:] > AMBIGUOUS).sum() > 1:
                return "ambiguous"
            if (
                aimed and len(names) == 1 and verb not in ("land", "change")
            ):  # one meaning, two ways
                other = UNNAMED if row[UNNAMED] < row[FIRST_TARGET] else FIRST_TARGET
                row[UNNAMED + FIRST_TARGET - other] += row[other]
            best = self.pick(row, [True, *[aimed] * (len(row) - 1)])
            if best == UNKNOWN:
                return "unknown_target"
            if best != UNNAMED:
                said["target"] = name_token(names[best - FIRST_TARGET])
        return None


def _takes(verb: str, key: str, sign: str) -> bool:
    return key in _KEYS[verb] and (not sign or verb == "change" or (key, sign) == ("height", "-"))


def _allows(verb: str, key: str, word: str) -> bool:
    if not word or key not in _KEYS[verb]:
        return not word
    if word in ("more", "less", "reverse"):
        return verb == "change"
    if key == "direction":
        return word in (words_for(verb, key) or words_for("orbit", key))
    return key != "side" or word in words_for(verb, key)


def write(
    prompt: Prompt, out: Singles, verbs: Sequence[str], ending: str, names: Sequence[str]
) -> Written:
    """`out` has the head's columns for the prompt's rows, and then for each verb's."""
    steps, words = out[len(prompt.tokens) :], out[prompt.word_rows]
    following = next_chances(prompt, out)
    harm = float(following[:, choices.NEXT.index("harm")].max())
    if ending != choices.END:
        return Written(f"refuse {ending}", float(following[-1, choices.NEXT.index(ending)]), harm)
    writer = _Writer(prompt, verbs)
    unused = writer.numbers(steps, words)
    writer.fields(choices.step_scores(steps, words))
    scores = choices.target_scores(steps, words, out[prompt.name_rows], prompt.likeness)
    reason = writer.targets(chances(np.hstack([*scores])), names)
    for row, verb, said in zip(following, [*verbs, ending], [*writer.said, {}], strict=True):
        # Told a distance, follow and approach are flown alike.
        alike = ("follow", "approach")
        same = alike if verb in alike and "distance" in said else (verb,)
        writer.chance *= sum(float(row[choices.NEXT.index(each)]) for each in same)
    if reason:
        return Written(f"refuse {reason}", writer.chance, harm)
    parts = (
        " ".join([verb, *(f"{key}={value}" for key, value in sorted(said.items()))])
        for verb, said in zip(verbs, writer.said, strict=True)
    )
    return Written(" ; ".join(parts), writer.chance, harm, unused)
