"""Decides which of Whisper's words were really said. It writes something for any sound at all."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher

from narcp_ros.inference.tensors import Singles
from narcp_ros.orders.meaning import STOP_WORDS
from narcp_ros.orders.order import OrderRefused
from narcp_ros.orders.speech.compiled import compiled_whisper
from narcp_ros.orders.speech.sound import MAX_S
from narcp_ros.orders.speech.spectrum import RATE_HZ
from narcp_ros.orders.speech.vocabulary import NEGATIONS, Vocabulary
from narcp_ros.orders.speech.whisper import Transcript, Whisper, words_in
from narcp_ros.orders.stops import HOLD_WORDS
from narcp_ros.support.console import printable

# Whisper was trained on 30 s. A window of 10 takes a sixth of the time; in less it errs more.
MIN_WINDOW_S, QUIET_END_S = 10, 2
SPARE_TOKENS, TOKENS_PER_S = 10, 7  # more than anyone says is a loop
BEAMS = 5
MAX_NO_SPEECH_CHANCE = 0.5
MIN_MEAN_CHANCE = 0.3  # geometric, of the tokens heard without hints
MIN_WORD_CHANCE = 0.01  # of the least sure piece of a word
MIN_LIKENESS, MIN_LENGTH = 0.5, 0.75  # of the letters heard with hints, to those without
# In log chance under the best guess: one that says something else makes the words unsure, and one
# that only words it otherwise is worth reading.
RIVAL, WORTH_READING = 2.0, 3.5
MAX_GUESSES = 3
# Whisper is often sure of this where the opposite was said.
_ANTI = re.compile(r"\band(?: to| the)? clockwise", re.IGNORECASE)
UNPLACED = ("no_order", "unsupported", "unsure")  # never harm, or a target that is not there
# Whisper goes on in the style of its hints. None of them takes the drone lower.
HINTS = (
    "Orders to a drone. Follow it at 8 meters, on its left. Orbit clockwise, 2 laps. "
    "Climb 5 meters, then turn north. Don't land. Back off."
)


@dataclass(frozen=True)
class Heard:
    plain: Transcript  # without hints, which Whisper would echo where nothing was said
    hinted: list[Transcript]  # the best first


class Hearer:
    def __init__(self, model: str | None = None, threads: int = 1) -> None:
        """`model` is a name or a Whisper's folder; by default $NARCP_SPEECH_MODEL, or base.en."""
        self._whisper = Whisper(compiled_whisper(model), threads)

    def hear(self, sound: Singles, targets: Sequence[str] = ()) -> list[str]:
        """The words in a sound from `read_sound` or `prepared`, and then other guesses at them.

        `placed` chooses among them. Raises OrderRefused.
        """
        return sure_guesses(self.listen(sound, targets), targets)

    def listen(self, sound: Singles, targets: Sequence[str]) -> Heard:
        """All that Whisper makes of it. Raises OrderRefused if nothing was said."""
        window_s = min(max(math.ceil(len(sound) / RATE_HZ) + QUIET_END_S, MIN_WINDOW_S), MAX_S)
        heard = self._listen_in(window_s, sound, targets)
        # In a short window it may write an order twice, and a move would then be flown twice.
        if window_s < MAX_S and begins_again(heard.hinted[0].text):
            return self._listen_in(MAX_S, sound, targets)
        return heard

    def _listen_in(self, window_s: int, sound: Singles, targets: Sequence[str]) -> Heard:
        whisper = self._whisper
        encoded = whisper.encode(sound, window_s)
        if whisper.no_speech_chance(encoded) > MAX_NO_SPEECH_CHANCE:
            raise _no_words()
        most_tokens = SPARE_TOKENS + TOKENS_PER_S * math.ceil(len(sound) / RATE_HZ)
        (plain,) = whisper.transcribe(encoded, most_tokens)
        if not (plain.ended and words_in(plain.text) and plain.mean_chance >= MIN_MEAN_CHANCE):
            raise _no_words()
        hints, prior = hints_for(targets), Vocabulary(targets).prior
        return Heard(plain, whisper.transcribe(encoded, most_tokens, hints, BEAMS, prior))


def hints_for(targets: Sequence[str]) -> str:
    """A name is spelt right more often after an order that has it than after a list."""
    return " ".join([HINTS, *(f"Face {name.replace('_', ' ')}." for name in targets)])


def begins_again(text: str) -> bool:
    """Whether its first words come a second time. A stop is never kept waiting for that."""
    words = words_in(text)
    opening = words[: min(3, max(1, len(words) // 2))]
    again = any(words[at : at + len(opening)] == opening for at in range(1, len(words)))
    return again and opening[0] not in STOP_WORDS


def sure_guesses(heard: Heard, targets: Sequence[str]) -> list[str]:
    """Hints may respell what was heard without them, but not replace it or take a stop away."""
    plain, best = heard.plain, heard.hinted[0]
    without, with_hints = ("".join(words_in(each.text)) for each in (plain, best))
    alike = SequenceMatcher(None, without, with_hints, autojunk=False).ratio() >= MIN_LIKENESS
    alike &= len(with_hints) >= MIN_LENGTH * len(without)
    keeps_stop = _says_stop(best) or not _says_stop(plain)
    best, *others = heard.hinted if best.ended and alike and keeps_stop else [plain]
    vocabulary = Vocabulary(targets)
    near = [other for other in others if other.score > best.score - RIVAL]
    best = next((other for other in near if vocabulary.spells_name(best.text, other.text)), best)
    near.append(replace(best, text=_ANTI.sub("anticlockwise", best.text)))
    rivals = [other for other in near if vocabulary.contradict(best.text, other.text)]
    if best.least_word_chance >= MIN_WORD_CHANCE and not rivals:
        seconds = (
            other
            for other in others
            if other.score > best.score - WORTH_READING
            and vocabulary.only_rewords(best.text, other.text)
        )
        # Words that may stop the drone do not wait to be checked.
        urgent = not NEGATIONS.union(HOLD_WORDS, ["quit"]).isdisjoint(words_in(best.text))
        return [printable(guess.text) for guess in (best, *seconds)][: 1 if urgent else MAX_GUESSES]
    if any(map(_says_stop, (best, *rivals))):  # as with typed words that are refused, it stands
        return [STOP_WORDS[0]]
    guesses = " or ".join(f'"{printable(guess.text)}"' for guess in (best, *rivals[:1]))
    raise OrderRefused(f"Too unsure of the words; say them again. Best guess: {guesses}", "unsure")


def placed(guesses: Sequence[str], reasons: Sequence[str]) -> str | None:
    """The guess to give, or None if the next must be checked first.

    Args:
        reasons: Why each guess that has been checked was refused; "" if it was not.
    """
    if len(guesses) == 1 or (reasons and reasons[0] not in UNPLACED):
        return guesses[0]
    if reasons and reasons[-1] not in UNPLACED:
        return guesses[len(reasons) - 1]
    return guesses[0] if len(reasons) == len(guesses) else None


def _says_stop(heard: Transcript) -> bool:
    return any(word in STOP_WORDS for word in words_in(heard.text))


def _no_words() -> OrderRefused:
    return OrderRefused("No clear words were heard; speak nearer the microphone.", "no_order")
