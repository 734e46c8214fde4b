"""Writes observations as prompts."""

import math
from functools import cached_property, lru_cache
from itertools import product
from string import Formatter
from typing import Any

import numpy as np

from narcp_ros.core.state import Floats, Ints
from narcp_ros.support.errors import NarcpError
from narcp_ros.tasks.language import LETTERS, Language
from narcp_ros.tasks.observation import Observation

Prefixes = tuple[str, ...]  # the start of each axis's prompt, which no number changes


class Writer:
    """Writes observations in a language, and knows its candidates."""

    def __init__(self, language: Language) -> None:
        self.language = language
        self._axes = list(language.axes.values())
        self.words = tuple(axis.words for axis in self._axes)
        self.values = np.array(language.values)
        self._quantities, formats = tuple(language.numbers), list(language.numbers.values())
        self._formats = [
            (form.knee, form.scale * 10.0**form.decimals, form.max_count, 10.0**form.decimals)
            for form in formats
        ]
        self._lettered = [index for index, form in enumerate(formats) if form.letter]
        fields = {
            name: f"{{{i}:+0{form.digits + 1 + bool(form.decimals)}.{form.decimals}f}}"
            for i, (name, form) in enumerate(language.numbers.items())
        }
        fields |= {self._quantities[i]: f"{{{i}}}" for i in self._lettered}
        fields |= {name: f"{{{i}}}" for i, name in enumerate(language.labels, len(fields))}
        self._templates = [_positional(axis.prompt, fields) for axis in self._axes]
        self._composite = language.composite and _positional(language.composite, fields)
        self._prefixes = lru_cache(maxsize=256)(self._write_prefixes)

    @cached_property
    def joint_indices(self) -> Ints:
        """Every joint action as one index on each axis, shape (candidates ** axes, axes)."""
        return np.array(list(product(range(self.values.shape[1]), repeat=len(self.values))))

    @cached_property
    def phrases(self) -> tuple[str, ...]:
        """Every joint action in words, in the order of `joint_indices`."""
        return tuple(" ".join(words) for words in product(*self.words))

    def numbers(self, seen: Observation) -> Floats:
        """The quantities as the prompts show them: rounded and saturated. Shape (N, quantities)."""
        return np.array(self._shown(seen)).reshape(len(seen), len(self._formats))

    def prompts(self, seen: Observation) -> list[list[str]]:
        """Each observation's prompt for each axis."""
        return [
            [template.format(*numbers, *labels) for template in self._templates]
            for numbers, labels in zip(self._written(seen), self._labels(seen), strict=True)
        ]

    def composite_prompts(self, seen: Observation) -> list[str]:
        if not self._composite:
            raise NarcpError("This policy has no composite prompt; use the joint view.")
        rows = zip(self._written(seen), self._labels(seen), strict=True)
        return [self._composite.format(*numbers, *labels) for numbers, labels in rows]

    def prefixes(self, seen: Observation) -> list[Prefixes]:
        return [self._prefixes(labels) for labels in self._labels(seen)]

    def prefixes_for(self, **labels: str) -> Prefixes:
        """Labels that are left out keep their defaults."""
        defaults = self.language.labels
        return self._prefixes(tuple(labels.get(name, defaults[name]) for name in defaults))

    def _shown(self, seen: Observation) -> list[list[float]]:
        """In plain numbers, which for one row take a fifth of numpy's time."""
        rows: list[list[float]] = seen.table(self._quantities).tolist()
        for row in rows:
            for index, (knee, counts_per_si, most, per_unit) in enumerate(self._formats):
                value = row[index]
                if math.isnan(value):
                    name = self._quantities[index]
                    raise NarcpError(f"The task's {name} is not a number; mend its `measure`.")
                count = (knee * math.asinh(value / knee) if knee else value) * counts_per_si
                kept = most if count > most else -most if count < -most else round(count)
                row[index] = kept / per_unit
        return rows

    def _written(self, seen: Observation) -> list[list[Any]]:
        rows: list[list[Any]] = self._shown(seen)
        for row in rows:
            for index in self._lettered:
                row[index] = LETTERS[int(row[index])]
        return rows

    def _labels(self, seen: Observation) -> list[tuple[str, ...]]:
        measured, count = seen.columns, len(seen)
        columns = [
            measured[name].tolist() if name in measured else [default] * count
            for name, default in self.language.labels.items()
        ]
        return list(zip(*columns, strict=True)) if columns else [()] * count

    def _write_prefixes(self, labels: tuple[str, ...]) -> Prefixes:
        texts, prefixes = dict(zip(self.language.labels, labels, strict=True)), []
        for axis in self._axes:
            text = ""
            for literal, name, _, _ in Formatter().parse(axis.prompt):
                text += literal
                if name in self._quantities:
                    break
                text += texts[name] if name else ""
            prefixes.append(text.rstrip(" "))  # a space belongs to the token after it
        return tuple(prefixes)


def _positional(template: str, fields: dict[str, str]) -> str:
    return "".join(
        literal.replace("{", "{{").replace("}", "}}") + (fields[name] if name else "")
        for literal, name, _, _ in Formatter().parse(template)
    )
