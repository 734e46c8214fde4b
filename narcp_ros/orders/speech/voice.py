"""Speaks read-backs, where the machine has eSpeak."""

import re
import shutil
import subprocess
from collections import deque
from contextlib import suppress

from narcp_ros.support.console import printable

PROGRAMS = ("espeak-ng", "espeak")
MAX_WAITING = 3  # an older sentence is no news by the time its turn would come
MAX_LENGTH = 600  # characters; they fit a pipe, so writing them never waits
LONGEST_S = 60.0
UNITS = {
    "km/h": "kilometres an hour",
    "m/s": "metres a second",
    "m": "metres",
    "cm": "centimetres",
    "ft": "feet",
    "s": "seconds",
}
_UNIT = re.compile(rf"(?<=\d) ?({'|'.join(UNITS)})\b")


def spoken_form(text: str) -> str:
    """With units written out, and without the brackets in which eSpeak reads phonemes."""
    words = re.sub(r"[\[\]_]", " ", printable(text))
    return _UNIT.sub(lambda unit: f" {UNITS[unit[1]]}", words)


class Voice:
    """Only `finish` waits."""

    def __init__(self, silent: bool = False) -> None:
        self._program = None if silent else next(filter(None, map(shutil.which, PROGRAMS)), None)
        self._waiting: deque[str] = deque(maxlen=MAX_WAITING)
        self._speaking: subprocess.Popen[bytes] | None = None

    def say(self, text: str) -> None:
        self._waiting.append(spoken_form(text[:MAX_LENGTH]))
        self.go_on()

    def go_on(self) -> None:
        """Begin the next sentence, if the last has ended."""
        busy = self._speaking and self._speaking.poll() is None
        if self._program and self._waiting and not busy:
            self._speaking = subprocess.Popen(
                [self._program, "--stdin"],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
            )
            assert self._speaking.stdin
            with suppress(BrokenPipeError), self._speaking.stdin as text:  # it has no loudspeaker
                text.write(self._waiting.popleft().encode())

    def finish(self) -> None:
        """Let the sentence that is being spoken end."""
        if self._speaking:
            with suppress(subprocess.TimeoutExpired):
                self._speaking.wait(LONGEST_S)
        self.hush()

    def hush(self) -> None:
        self._waiting.clear()
        if self._speaking:
            self._speaking.kill()
            self._speaking.wait()
