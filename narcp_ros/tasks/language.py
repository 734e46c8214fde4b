"""How a task's observations are written as prompts, and which words stand for which actions."""

from __future__ import annotations

from string import Formatter, ascii_lowercase, ascii_uppercase
from typing import Any

import numpy as np
from pydantic import Field, SerializerFunctionWrapHandler, model_serializer, model_validator

from narcp_ros.core.state import Floats
from narcp_ros.support.schema import Strict

MAX_JOINT_ACTIONS = 100_000  # the trainer holds a probability for each, for every state
LETTERS = f"={ascii_uppercase}{ascii_lowercase[::-1]}"  # indexed by a count from -26 to 26


def fields_of(template: str) -> list[str]:
    """The names in a prompt's braces."""
    return [part[1] for part in Formatter().parse(template) if part[1] is not None]


class NumberFormat(Strict):
    """A signed, zero-padded number of fixed width, so that every prompt has the same length."""

    scale: float = Field(gt=0)  # written units per SI unit
    digits: int = Field(default=2, ge=1, le=6)  # in all; larger numbers saturate
    decimals: int = Field(default=0, ge=0, le=5)  # how many of the digits follow a point
    # With a knee, in SI units, x is written as knee * asinh(x / knee): as it is near zero, and
    # logarithmically beyond the knee, so that two digits hold both a centimetre and ten metres.
    knee: float | None = Field(default=None, gt=0)
    # One letter in place of the sign and digits: A to Z for 1 to 26, a to z below zero, and =.
    letter: bool = False

    @model_serializer(mode="wrap")
    def _omit_digits_default(self, serialise: SerializerFunctionWrapHandler) -> dict[str, Any]:
        """So that the configs of earlier runs, and their digests, stay as they were."""
        return {key: value for key, value in serialise(self).items() if value or key != "letter"}

    @property
    def max_count(self) -> int:
        return len(LETTERS) // 2 if self.letter else int(10**self.digits - 1)

    def nearest(self, values: Floats) -> Floats:
        """The values that are written as these are, with no rounding."""
        per_si = self.scale * 10**self.decimals
        bent = self.knee * np.arcsinh(values / self.knee) if self.knee else values
        bent = np.clip(np.rint(bent * per_si), -self.max_count, self.max_count) / per_si
        nearest: Floats = self.knee * np.sinh(bent / self.knee) if self.knee else bent
        return nearest

    @model_validator(mode="after")
    def _check(self) -> NumberFormat:
        if self.decimals >= self.digits:
            raise ValueError("digits counts the decimals too, so it must exceed them")
        if self.letter and self.decimals:
            raise ValueError("a letter has no decimals")
        return self


class SubPolicy(Strict):
    """One axis of the action: its prompt, and the candidates that the model chooses among."""

    prompt: str
    words: tuple[str, ...] = Field(min_length=2, max_length=9)
    values: tuple[float, ...]

    @model_validator(mode="after")
    def _check(self) -> SubPolicy:
        if len(self.words) != len(self.values):
            raise ValueError("it needs one value for each word")
        if len({tuple(word.split()) for word in self.words} - {()}) < len(self.words):
            raise ValueError("its words must all differ, and none may be blank")
        return self


class Language(Strict):
    """Prompts are templates over an observation's columns. Put the numbers last: what comes
    before the first one is computed once.

    In files each axis stands under its own name, beside `composite`, `numbers` and `labels`.
    """

    axes: dict[str, SubPolicy] = Field(min_length=1)
    composite: str | None = None  # one prompt for all axes, which the consistency loss needs
    numbers: dict[str, NumberFormat]  # the measured quantities
    labels: dict[str, str] = Field(default_factory=dict)  # columns of text, each with its default

    @model_validator(mode="before")
    @classmethod
    def _gather_axes(cls, data: Any) -> Any:
        if not isinstance(data, dict) or "axes" in data:
            return data
        axes = {key: value for key, value in data.items() if key not in cls.model_fields}
        return {"axes": axes, **{key: data[key] for key in data if key not in axes}}

    @model_serializer(mode="wrap")
    def _spread_axes(self, serialise: SerializerFunctionWrapHandler) -> dict[str, Any]:
        data = serialise(self)
        return {**data.pop("axes"), **data}

    @model_validator(mode="after")
    def _check(self) -> Language:
        for axis in self.axes.values():
            self._check_template(axis.prompt)
        if self.composite is not None:
            self._check_template(self.composite)
        if len({len(axis.words) for axis in self.axes.values()}) > 1:
            raise ValueError(f"{', '.join(self.axes)} need the same number of words")
        if self.joint_actions > MAX_JOINT_ACTIONS:
            raise ValueError(f"its words combine to over {MAX_JOINT_ACTIONS:,} joint actions")
        if set(self.axes) & set(Language.model_fields):
            raise ValueError(f"no axis may be called {' or '.join(Language.model_fields)}")
        return self

    def _check_template(self, template: str) -> None:
        known = [*self.labels, *self.numbers]
        for _, name, spec, conversion in Formatter().parse(template):
            if name is not None and (name not in known or spec or conversion):
                raise ValueError(f"a prompt may hold only {{{'}, {'.join(known)}}}")
        if not set(fields_of(template)) & set(self.numbers):
            raise ValueError(f"{template[:40]!r} needs at least one measured quantity")

    @property
    def values(self) -> tuple[tuple[float, ...], ...]:
        """The candidates' values on each axis."""
        return tuple(axis.values for axis in self.axes.values())

    @property
    def joint_actions(self) -> int:
        return int(len(self.values[0]) ** len(self.axes))
