"""Finding what other packages add: by an entry point, or by the user's own `module:name`."""

import os
import sys
from importlib.metadata import EntryPoint, entry_points
from typing import Any

from narcp_ros.support.errors import NarcpError, first_line


def installed(group: str) -> dict[str, str]:
    """The names that installed packages register in a group, each with its `module:name`."""
    return {point.name: point.value for point in entry_points(group=group)}


def import_named(kind: str, reference: str) -> Any:
    """Import `module:name`. This runs code, so `reference` must never come from a data file."""
    if os.getcwd() not in sys.path:  # last, so that it hides nothing
        sys.path.append(os.getcwd())
    try:
        return EntryPoint(kind, reference, kind).load()
    except Exception as error:  # someone else's module fails in its own ways
        raise NarcpError(
            f"Cannot import the {kind} {reference!r} ({first_line(error)}); write it as "
            "module:name, and install that module or start from the folder that holds it."
        ) from error
