"""Tries engines: whether each makes PyTorch's choices, and which is the fastest."""

import gc
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache

from pydantic import FiniteFloat, TypeAdapter

from narcp_ros.inference.errors import Unavailable
from narcp_ros.policy.engines.interface import PolicyEngine
from narcp_ros.policy.engines.trials import EngineCheck, agreement, best_ms
from narcp_ros.support.errors import NarcpError, first_line
from narcp_ros.support.files import cache_dir, write_json
from narcp_ros.tasks.writer import Prefixes

MIN_AGREEMENT = 0.95
Trial = Callable[[PolicyEngine, EngineCheck, Prefixes], float]


class OneAtATime:
    """Starts engines by name, and keeps only the last: two copies of a large model may not fit."""

    def __init__(self, start: Callable[[str], PolicyEngine]) -> None:
        self._start = start
        self._held: dict[str, PolicyEngine] = {}

    def __call__(self, name: str) -> PolicyEngine:
        if name not in self._held:
            self._held.clear()
            gc.collect()  # a model's modules refer to one another
            self._held[name] = self._start(name)
        return self._held[name]


class Contest:
    """Figures are kept in the cache under `key`. A failure to start is not: it may be mended."""

    def __init__(
        self, engines: OneAtATime, check: Callable[[], EngineCheck], prefixes: Prefixes, key: str
    ) -> None:
        self._engines, self._check, self._prefixes = engines, cache(check), prefixes
        self._path = cache_dir() / "choices" / f"{key}.json"
        self._figures: dict[str, float] = {}
        with suppress(OSError, ValueError):
            written = self._path.read_bytes()
            self._figures = TypeAdapter(dict[str, FiniteFloat]).validate_json(written)
        self.left_out: dict[str, str] = {}  # and why

    def by_speed(self, names: Sequence[str]) -> list[str]:
        """Those that start, the fastest first."""
        times_ms = {}
        for name in names:
            with self._trying(name):
                times_ms[name] = self._figure(name, "ms", best_ms)
        return sorted(times_ms, key=times_ms.__getitem__)

    def first_faithful(self, names: Sequence[str]) -> str | None:
        """The first that starts and makes PyTorch's choices. Those after it are not started."""
        for name in names:
            with self._trying(name):
                share = 1.0 if name == "torch" else self._figure(name, "agreement", agreement)
                if share < MIN_AGREEMENT:
                    raise Unavailable(
                        f"It agrees in only {share:.1%} of states with PyTorch; export the "
                        "policy anew from its source, or train it until its choices are clearer."
                    )
                self._engines(name)
                return name
        return None

    def _figure(self, name: str, kind: str, trial: Trial) -> float:
        if (label := f"{name} {kind}") not in self._figures:
            check = self._check()  # first, since it may need another engine
            self._figures[label] = trial(self._engines(name), check, self._prefixes)
            with suppress(OSError):  # a read-only machine measures at each start
                write_json(self._path, self._figures)
        return self._figures[label]

    @contextmanager
    def _trying(self, name: str) -> Iterator[None]:
        try:
            yield
        except (NarcpError, RuntimeError, OSError) as error:  # PyTorch's are RuntimeErrors
            self.left_out[name] = str(error) if isinstance(error, NarcpError) else first_line(error)
