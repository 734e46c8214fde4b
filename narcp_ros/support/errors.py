"""Errors that a user can act on."""

import importlib
import sys
from collections.abc import Iterable
from types import ModuleType

NOT_ON_PYTHON_310 = ("torch", "train", "rotorpy")  # extras


class NarcpError(ValueError):
    """One line that names the cause and the fix. Commands print it and exit with status 2."""


def check_choice(kind: str, value: str, known: Iterable[str]) -> None:
    """Refuse `value` unless it is one of `known`."""
    names = list(known)
    if value not in names:
        raise NarcpError(f"Unknown {kind} {value!r}; choose one of: {', '.join(names)}.")


def require(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say which extra brings it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        if extra in NOT_ON_PYTHON_310 and sys.version_info[:2] == (3, 10):
            raise NarcpError(
                f"This needs the {extra} extra, and so Python 3.11 or newer; do it there. On 3.10, "
                "fly the pilot classical, or a bundle that `narcp export` wrote elsewhere."
            ) from error
        raise NarcpError(
            f"Cannot import {module} ({first_line(error)}); "
            f"run `pip install '.[{extra}]'` in the narcp_ros checkout."
        ) from error


def first_line(error: BaseException) -> str:
    """A library's error, cut to fit in one of ours."""
    lines = str(error).strip().splitlines()
    return lines[0][:200] if lines else type(error).__name__
