"""The console of `narcp say`: typed lines, press to talk, and a key that stops."""

import os
import re
import select
import sys
import termios
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

from narcp_ros.orders.speech.voice import Voice
from narcp_ros.support.console import printable
from narcp_ros.support.errors import NarcpError

if TYPE_CHECKING:
    from narcp_ros.cli.ears import Ears, HeardWords
    from narcp_ros.nodes.speaker import Speaker
    from narcp_ros.orders.speech.sound import Microphone

ESC = b"\x1b"
ANSWERS = {"y": True, "yes": True, "n": False, "no": False}
MAX_LINE_BYTES = 16_000


@dataclass(frozen=True)
class Listening:
    microphone: "Microphone"
    ears: "Ears"


class OrderConsole:
    """The answers shown come from narcp/readback, so those to other people's orders appear too.

    Only the thread of `run` sends, and it sends spoken words only when no key is waiting.
    """

    def __init__(
        self, speaker: "Speaker", keys: int, voice: Voice, listening: Listening | None = None
    ) -> None:
        """`keys` is the descriptor of a terminal or a pipe."""
        self._speaker, self._keys, self._voice, self._listening = speaker, keys, voice, listening
        self._line, self._ended = b"", False
        self._hearing: deque[HeardWords] = deque()
        self._stops_by_others = 0

    def run(self) -> None:
        talk = " Or press Enter, speak, and press Enter again." * bool(self._listening)
        try:
            with _esc_ends_a_line(self._keys):
                _tell(f"Type an order.{talk} Esc stops at once, and Ctrl-D leaves.")
                while not self._ended or self._hearing or self._speaker.is_busy():
                    self._step()
        finally:
            self._drop_speech()
            self._voice.hush()

    def _step(self) -> None:
        for text in self._speaker.listen():
            self._show(text)
        self._voice.go_on()
        if self._speaker.stops_by_others > self._stops_by_others:
            self._stops_by_others = self._speaker.stops_by_others
            self._drop_speech()
        if not self._ended and select.select([self._keys], [], [], 0)[0]:
            self._read_keys()  # a terminal gives a line at a time, so a stop may be behind it
        elif self._is_recording and self._listening and self._listening.microphone.is_full:
            self._toggle_talk(self._listening)
        elif self._hearing:
            self._send_heard()

    def _read_keys(self) -> None:
        typed = os.read(self._keys, MAX_LINE_BYTES)
        *ended, rest = re.split(rb"(\n|\x1b)", self._line + typed)
        self._line = rest[:MAX_LINE_BYTES]
        for line, end in zip(ended[::2], ended[1::2], strict=True):
            self._stop() if end == ESC else self._take(line)
        if not typed:
            self._ended = True
            if self._line.strip():
                self._take(self._line)
            elif self._is_recording:
                self._drop_speech()

    def _stop(self) -> None:
        self._speaker.send_order("stop")
        self._drop_speech()
        self._voice.hush()
        if os.isatty(self._keys):  # an arrow key sends more after its Esc
            termios.tcflush(self._keys, termios.TCIFLUSH)

    def _take(self, typed: bytes) -> None:
        if not (line := typed.decode(errors="replace").strip()):
            if self._listening:
                self._toggle_talk(self._listening)
            return
        if line.lower() in ANSWERS:
            self._speaker.send_confirmation(ANSWERS[line.lower()])
        else:
            self._speaker.send_order(line)
        self._drop_speech()  # it would come after words that are newer

    @property
    def _is_recording(self) -> bool:
        return bool(self._listening and self._listening.microphone.is_open)

    def _toggle_talk(self, listening: Listening) -> None:
        microphone = listening.microphone
        try:
            if microphone.is_open:
                microphone.stop()
                self._hearing.append(listening.ears.words(microphone.sound(), self._speaker))
            else:
                self._voice.hush()  # or the microphone would take a read-back for an order
                microphone.start()
                _tell("Listening; Enter ends.")
        except NarcpError as error:
            self._show(f"Refused: {error}")

    def _send_heard(self) -> None:
        try:
            if (words := self._hearing[0].chosen()) is None:
                return
        except NarcpError as error:
            self._show(f"Refused: {error}")
        else:
            print(f"Heard: {words}", flush=True)
            self._speaker.send_order(words)  # never as a confirmation, which takes a key
        self._hearing.popleft()

    def _drop_speech(self) -> None:
        had_some = self._is_recording or bool(self._hearing)
        if self._listening:
            self._listening.microphone.stop()
        while self._hearing:
            self._hearing.pop().hearing.cancel()
        if had_some:
            _tell("What you were saying is dropped.")

    def _show(self, text: str) -> None:
        print(printable(text), flush=True)
        if not self._is_recording:
            self._voice.say(text)


def _tell(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


@contextmanager
def _esc_ends_a_line(keys: int) -> Iterator[None]:
    """The terminal then hands over Esc at once, and still lets a line be edited."""
    if not os.isatty(keys):
        yield
        return
    before, changed = termios.tcgetattr(keys), termios.tcgetattr(keys)
    changed[-1][termios.VEOL] = ESC
    termios.tcsetattr(keys, termios.TCSANOW, changed)
    try:
        yield
    finally:
        termios.tcsetattr(keys, termios.TCSANOW, before)
