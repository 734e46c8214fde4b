"""The raw result of one job, as a JSON file."""

import json
from pathlib import Path
from typing import Any, Literal

from narcp_ros.support.errors import NarcpError
from narcp_ros.support.schema import Strict, validate

MAX_BYTES = 2_000_000
# Edges of each task's histogram of errors. The last two have the gap's sign.
ERROR_RANGES = {"direction": (0.0, 1.5), "distance": (-3.0, 3.0), "integrated": (-3.0, 3.0)}
ERROR_BINS = 120


class Score(Strict):
    general: float
    precise: float
    both_precise: float
    interval: dict[str, tuple[float, float] | None]
    command_change: float
    policy_bias: float | None = None
    policy_bias_all: float | None = None
    error_shares: tuple[float, ...] = ()  # of all steps, in each bin


class Result(Strict):
    format_version: Literal[1] = 1
    method: str
    seed: int
    source: str  # a digest of what was trained or loaded, and of how it was scored
    episodes: int
    engine: str
    update: str | None
    training: dict[str, Any] = {}  # noqa: RUF012 (pydantic copies it)
    curves: dict[str, tuple[float, ...]] = {}  # noqa: RUF012
    scores: dict[str, Score]
    flight: tuple[tuple[float, ...], ...]  # own and target position, then the three errors


Results = dict[str, list[Result]]


def read_result(path: Path) -> Result:
    fix = "delete it to run that job again"
    if path.stat().st_size > MAX_BYTES:
        raise NarcpError(f"{path} is over 2 MB, too large for a result; {fix}.")
    try:
        return validate(Result, json.loads(path.read_bytes()), path, fix)
    except (json.JSONDecodeError, UnicodeDecodeError) as error:
        raise NarcpError(f"{path} is not valid JSON ({error}); {fix}.") from None


def read_results(folder: Path) -> Results:
    """Each method's results, in the order of their seeds."""
    found: Results = {}
    for path in sorted(folder.glob("[!.]*.json")):
        result = read_result(path)
        found.setdefault(result.method, []).append(result)
    return found
