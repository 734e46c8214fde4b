"""How states are written as prompts, and which words stand for which actions."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cached_property
from itertools import product
from string import Formatter

import numpy as np
from pydantic import Field, model_validator

from narcp_ros.core.state import Floats, Ints
from narcp_ros.support.schema import Strict
from narcp_ros.tasks.pursuit.actions import AXES, CANDIDATE_VALUES
from narcp_ros.tasks.pursuit.observation import Observation

QUANTITIES = ("bearing", "elevation", "gap", "bearing_rate", "elevation_rate", "gap_rate")
DEGREES = 180 / math.pi


def _check_template(template: str) -> None:
    fields = [part[1:] for part in Formatter().parse(template) if part[1] is not None]
    for name, spec, conversion in fields:
        if name not in ("colour", *QUANTITIES) or spec or conversion:
            raise ValueError(f"a prompt may hold only {{colour}}, {{{'}, {'.join(QUANTITIES)}}}")
    if not any(name in QUANTITIES for name, _, _ in fields):
        raise ValueError("a prompt needs at least one measured quantity, such as {gap}")


class NumberFormat(Strict):
    """A signed, zero-padded number of fixed width, so that every prompt has the same length."""

    scale: float = Field(gt=0)  # written units per SI unit
    digits: int = Field(default=2, ge=1, le=6)  # in all; larger numbers saturate
    decimals: int = Field(default=0, ge=0, le=5)  # how many of the digits follow a point

    @model_validator(mode="after")
    def _check(self) -> NumberFormat:
        if self.decimals >= self.digits:
            raise ValueError("digits counts the decimals too, so it must exceed them")
        return self


class Numbers(Strict):
    bearing: NumberFormat = NumberFormat(scale=DEGREES)
    elevation: NumberFormat = NumberFormat(scale=DEGREES)
    gap: NumberFormat = NumberFormat(scale=100)
    bearing_rate: NumberFormat = NumberFormat(scale=DEGREES)
    elevation_rate: NumberFormat = NumberFormat(scale=DEGREES)
    gap_rate: NumberFormat = NumberFormat(scale=10)


class SubPolicy(Strict):
    prompt: str
    words: tuple[str, ...] = Field(min_length=2, max_length=9)
    values: tuple[float, ...]

    @model_validator(mode="after")
    def _check(self) -> SubPolicy:
        _check_template(self.prompt)
        if len(self.words) != len(self.values):
            raise ValueError("it needs one value for each word")
        if len({tuple(word.split()) for word in self.words} - {()}) < len(self.words):
            raise ValueError("its words must all differ, and none may be blank")
        return self


class Language(Strict):
    """Prompts are templates over {colour} and the six quantities. Put the numbers last:
    what comes before the first one is computed once."""

    turn: SubPolicy = SubPolicy(
        prompt="Target {colour}, deg and rate: bearing {bearing} {bearing_rate}",
        words=("clockwise", "right", "ahead", "left", "port"),
        values=CANDIDATE_VALUES[0],
    )
    climb: SubPolicy = SubPolicy(
        prompt="Target {colour}, deg and rate: elevation {elevation} {elevation_rate}",
        words=("dive", "sink", "level", "rise", "climb"),
        values=CANDIDATE_VALUES[1],
    )
    speed: SubPolicy = SubPolicy(
        prompt="Target {colour}, cm and rate: gap {gap} {gap_rate}",
        words=("retreat", "ease", "hold", "close", "charge"),
        values=CANDIDATE_VALUES[2],
    )
    composite: str = (
        "Target {colour}, cm or deg and rate: gap {gap} {gap_rate} "
        "elevation {elevation} {elevation_rate} bearing {bearing} {bearing_rate}"
    )
    numbers: Numbers = Numbers()

    @model_validator(mode="after")
    def _check(self) -> Language:
        _check_template(self.composite)
        if len({len(getattr(self, axis).words) for axis in AXES}) > 1:
            raise ValueError("turn, climb and speed need the same number of words")
        return self


class Writer:
    """Writes observations in a language, and knows its candidates."""

    def __init__(self, language: Language) -> None:
        self._axes: list[SubPolicy] = [getattr(language, axis) for axis in AXES]
        self.words = tuple(axis.words for axis in self._axes)
        self.values = np.array([axis.values for axis in self._axes])
        formats: list[NumberFormat] = [getattr(language.numbers, name) for name in QUANTITIES]
        self._per_unit = np.array([10.0**form.decimals for form in formats])
        self._counts_per_si = np.array([form.scale for form in formats]) * self._per_unit
        self._max_count = np.array([10.0**form.digits - 1 for form in formats])
        fields = {
            name: f"{{{i}:+0{form.digits + 1 + bool(form.decimals)}.{form.decimals}f}}"
            for i, (name, form) in enumerate(zip(QUANTITIES, formats, strict=True))
        }
        fields["colour"] = "{6}"
        self._templates = [_positional(axis.prompt, fields) for axis in self._axes]
        self._composite = _positional(language.composite, fields)

    @cached_property
    def joint_indices(self) -> Ints:
        """Every joint action as one index on each axis, shape (candidates ** 3, 3)."""
        return np.array(list(product(range(self.values.shape[1]), repeat=3)))

    @cached_property
    def phrases(self) -> tuple[str, ...]:
        """Every joint action in words, in the order of `joint_indices`."""
        return tuple(" ".join(words) for words in product(*self.words))

    def numbers(self, seen: Observation) -> Floats:
        """The six quantities as the prompts show them: rounded and saturated. Shape (N, 6)."""
        counts = np.rint(np.concatenate((seen.errors, seen.rates), axis=1) * self._counts_per_si)
        # Adding zero turns -0.0 into +0.0.
        kept = np.minimum(np.maximum(counts, -self._max_count), self._max_count) + 0.0
        shown: Floats = kept / self._per_unit
        return shown

    def prompts(self, seen: Observation, colours: Sequence[str]) -> list[list[str]]:
        """The turn, climb and speed prompts of each observation."""
        return [
            [template.format(*row, colour) for template in self._templates]
            for row, colour in zip(self.numbers(seen).tolist(), colours, strict=True)
        ]

    def composite_prompts(self, seen: Observation, colours: Sequence[str]) -> list[str]:
        rows = zip(self.numbers(seen).tolist(), colours, strict=True)
        return [self._composite.format(*row, colour) for row, colour in rows]

    def prefixes(self, colour: str) -> list[str]:
        """The start of each sub-policy's prompt that no state changes."""
        prefixes = []
        for axis in self._axes:
            text = ""
            for literal, name, _, _ in Formatter().parse(axis.prompt):
                text += literal
                if name in QUANTITIES:
                    break
                text += colour if name else ""
            prefixes.append(text.rstrip(" "))  # a space belongs to the token after it
        return prefixes


def _positional(template: str, fields: dict[str, str]) -> str:
    return "".join(
        literal.replace("{", "{{").replace("}", "}}") + (fields[name] if name else "")
        for literal, name, _, _ in Formatter().parse(template)
    )
