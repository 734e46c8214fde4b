"""Hearing beside a command's own loop, which so stays free for a stop."""

import os
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TYPE_CHECKING, Any

from narcp_ros.inference.tensors import Singles
from narcp_ros.orders.reader_process import NICENESS
from narcp_ros.orders.speech.hearing import Hearer, placed

if TYPE_CHECKING:
    from narcp_ros.nodes.speaker import Speaker


class Ears:
    def __init__(self) -> None:
        self._hearer = Hearer()
        # On Linux, niceness is the thread's own.
        self._worker = ThreadPoolExecutor(1, initializer=os.nice, initargs=(NICENESS,))

    def hear(self, sound: Singles, targets: Sequence[str]) -> Future[list[str]]:
        return self._worker.submit(self._hearer.hear, sound, targets)

    def words(self, sound: Singles, speaker: "Speaker") -> "HeardWords":
        return HeardWords(speaker, self.hear(sound, speaker.targets))


class HeardWords:
    """Chooses among the guesses at spoken words, by having the node check them in turn."""

    def __init__(self, speaker: "Speaker", hearing: Future[list[str]]) -> None:
        self._speaker, self.hearing = speaker, hearing
        self._checks: list[Any] = []

    def chosen(self) -> str | None:
        """None while it hears or checks: let the speaker listen, and ask again. It never waits."""
        if not all(awaited.done() for awaited in (self.hearing, *self._checks)):
            return None
        guesses = self.hearing.result()
        words = placed(guesses, [check.result().reason for check in self._checks])
        if words is None:
            self._checks.append(self._speaker.send_order(guesses[len(self._checks)], True))
        return words
