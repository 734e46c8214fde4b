"""Hearing beside a command's own loop, which so stays free for a stop."""

import os
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor

from narcp_ros.inference.tensors import Singles
from narcp_ros.orders.reader_process import NICENESS
from narcp_ros.orders.speech.hearing import Hearer


class Ears:
    def __init__(self) -> None:
        self._hearer = Hearer()
        # On Linux, niceness is the thread's own.
        self._worker = ThreadPoolExecutor(1, initializer=os.nice, initargs=(NICENESS,))

    def hear(self, sound: Singles, targets: Sequence[str]) -> Future[str]:
        return self._worker.submit(self._hearer.hear, sound, targets)
