"""Decides which of Whisper's words were really said. It writes something for any sound at all."""

import math
import re
from collections.abc import Sequence
from difflib import SequenceMatcher

from narcp_ros.inference.tensors import Singles
from narcp_ros.orders.meaning import STOP_WORDS
from narcp_ros.orders.order import OrderRefused
from narcp_ros.orders.speech.compiled import compiled_whisper
from narcp_ros.orders.speech.sound import MAX_S
from narcp_ros.orders.speech.spectrum import RATE_HZ
from narcp_ros.orders.speech.whisper import Transcript, Whisper
from narcp_ros.support.console import printable

# Whisper was trained on 30 s. A window of 10 takes a fifth of the time; in less it errs more.
MIN_WINDOW_S, QUIET_END_S = 10, 2
SPARE_TOKENS, TOKENS_PER_S = 10, 7  # more than anyone says is a loop
MAX_NO_SPEECH_CHANCE = 0.5
MIN_MEAN_CHANCE = 0.35  # geometric, of the tokens heard without hints
MIN_WORD_CHANCE = 0.3  # of the least sure piece of a word
MIN_LIKENESS = 0.5  # of the letters heard with and without hints
# A hinted word is heard more readily, so none here takes the drone lower or nearer by itself.
HINTS = (
    "Orders to a drone. Follow. Circle. Orbit. Face. Pass. Back off. Hover. Halt. Stop. Climb. "
    "Turn left. Turn right. Higher."
)


class Hearer:
    def __init__(self, model: str | None = None, threads: int = 1) -> None:
        """`model` is base, tiny or a Whisper's folder; by default $NARCP_SPEECH_MODEL, or base."""
        self._whisper = Whisper(compiled_whisper(model), threads)

    def hear(self, sound: Singles, targets: Sequence[str] = ()) -> str:
        """The words in a sound from `read_sound` or `prepared`. Raises OrderRefused.

        Whether anything was said is judged without the hints, which Whisper would echo.
        """
        window_s = min(max(math.ceil(len(sound) / RATE_HZ) + QUIET_END_S, MIN_WINDOW_S), MAX_S)
        words = self._hear_in(window_s, sound, targets)
        # In a short window it may write an order twice, and a move would then be flown twice.
        if window_s < MAX_S and begins_again(words):
            return self._hear_in(MAX_S, sound, targets)
        return words

    def _hear_in(self, window_s: int, sound: Singles, targets: Sequence[str]) -> str:
        whisper = self._whisper
        encoded = whisper.encode(sound, window_s)
        if whisper.no_speech_chance(encoded) > MAX_NO_SPEECH_CHANCE:
            raise _no_words()
        most_tokens = SPARE_TOKENS + TOKENS_PER_S * math.ceil(len(sound) / RATE_HZ)
        plain = whisper.transcribe(encoded, most_tokens)
        if not (plain.ended and _words(plain.text) and plain.mean_chance >= MIN_MEAN_CHANCE):
            raise _no_words()
        return sure_words(plain, whisper.transcribe(encoded, most_tokens, _hints(targets)))


def begins_again(text: str) -> bool:
    """Whether its first two words come a second time. A stop is never kept waiting for that."""
    words = _words(text)
    opening = words[: 2 if len(words) > 3 else 1]
    again = any(words[at : at + len(opening)] == opening for at in range(1, len(words)))
    return again and opening[0] not in STOP_WORDS


def sure_words(plain: Transcript, hinted: Transcript) -> str:
    """Hints may respell what was heard without them, but not replace it or take a stop away."""
    without, with_hints = ("".join(_words(each.text)) for each in (plain, hinted))
    alike = SequenceMatcher(None, without, with_hints, autojunk=False).ratio() >= MIN_LIKENESS
    keeps_stop = _says_stop(hinted) or not _says_stop(plain)
    heard = hinted if hinted.ended and alike and keeps_stop else plain
    if heard.least_word_chance >= MIN_WORD_CHANCE:
        return printable(heard.text)
    if _says_stop(heard):  # as with typed words that are refused, the stop stands
        return STOP_WORDS[0]
    raise OrderRefused(
        f'Too unsure of the words; say them again. Best guess: "{printable(heard.text)}"', "unsure"
    )


def _hints(targets: Sequence[str]) -> str:
    names = ", ".join(name.replace("_", " ") for name in targets)
    return HINTS + f" Targets: {names}." * bool(names)


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", text.casefold())


def _says_stop(heard: Transcript) -> bool:
    return any(word in STOP_WORDS for word in _words(heard.text))


def _no_words() -> OrderRefused:
    return OrderRefused("No clear words were heard; speak nearer the microphone.", "no_order")
