"""The reader in a process of its own, so that loading and reading never hold up a command.

A thread would not do: loading a tokenizer keeps Python's lock for longer than a control period.
"""

import json
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress

from narcp_ros.orders.order import Order, OrderRefused
from narcp_ros.support.errors import NarcpError, require

NICENESS = 5  # the pilot comes first
SERVE = f"import sys, {__name__} as reader; reader.serve(sys.argv[1])"
WARM_UP = "hold still"


def read_for(policy: str, words: str, targets: Sequence[str], standing: Order | None) -> Order:
    name = require("narcp_ros.orders.bundle", "ros").reader_for(policy)
    reader = require("narcp_ros.orders.reader", "ros").load_reader(name)
    order: Order = reader.understand(words, targets, standing)
    return order


class ReaderProcess:
    """A `Guidance.read`. It starts with the first words, and again if it has died."""

    def __init__(self, policy: str) -> None:
        self._policy = policy
        self._process: subprocess.Popen[str] | None = None
        self._turn = threading.Lock()

    def __call__(self, words: str, targets: Sequence[str], standing: Order | None) -> Order:
        question = json.dumps([words, list(targets), standing and standing.to_json()])
        with self._turn:
            process = self._started()
            assert process.stdin and process.stdout
            try:
                print(question, file=process.stdin, flush=True)
                answer = json.loads(process.stdout.readline())
            except (OSError, ValueError):
                self.close()
                raise NarcpError("The reader ended unexpectedly; give the order again.") from None
        if "refused" in answer:
            raise OrderRefused(answer["refused"], answer["reason"])
        return Order.from_json(answer)

    def start(self) -> None:
        """Load it now. What keeps it from loading is told with the first order that needs it."""
        with suppress(NarcpError):
            self(WARM_UP, [], None)

    def close(self) -> None:
        process, self._process = self._process, None
        if process:
            process.kill()
            process.wait()

    def _started(self) -> "subprocess.Popen[str]":
        if not self._process or self._process.poll() is not None:
            self._process = subprocess.Popen(
                [sys.executable, "-c", SERVE, self._policy],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                text=True,
                env={**os.environ, "PYTHONPATH": os.pathsep.join(p or "." for p in sys.path)},
            )
        return self._process


def _answer(policy: str, words: str, targets: list[str], standing: object) -> object:
    try:
        order = read_for(policy, words, targets, Order.from_json(standing) if standing else None)
    except NarcpError as error:
        return {"refused": str(error), "reason": getattr(error, "reason", "failed")}
    return order.to_json()


def serve(policy: str) -> None:
    """One line of JSON in and one out, until the node closes the pipe or dies."""
    os.nice(NICENESS)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # a terminal sends it to both; the node ends this
    answers, sys.stdout = sys.stdout, sys.stderr
    for line in sys.stdin:
        print(json.dumps(_answer(policy, *json.loads(line))), file=answers, flush=True)
