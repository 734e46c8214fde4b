"""The orders of a simulated flight, each with the time at which it is given."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from narcp_ros.orders.meaning import is_meaning, is_stop_word
from narcp_ros.support.errors import NarcpError

UNTIMED_GAP_S = 15.0  # after the order before; also what the last order gets at least
MAX_ORDERS = 100
_TIMED = re.compile(r"(\d+(?:\.\d*)?) ?s? ?:(.*)", re.ASCII)
_ON_A_CLOCK = re.compile(r"\d+:\d\d(\.\d*)?(:| (?!m\b|met))", re.ASCII)  # but not "5:10 m up"


@dataclass(frozen=True)
class Cue:
    time_s: float
    words: str

    @property
    def needs_reader(self) -> bool:
        return not (is_meaning(self.words) or is_stop_word(self.words))

    def __str__(self) -> str:
        return f"{self.time_s:f}: {self.words}"


def is_time(text: str) -> bool:
    return bool(_TIMED.fullmatch(f"{text.strip()}:"))


def parse_script(texts: Iterable[str]) -> tuple[Cue, ...]:
    """From texts such as "circle it" and "12: circle it", in the order of their times."""
    cues: list[Cue] = []
    for text in (" ".join(text.split()) for text in texts):
        if _ON_A_CLOCK.match(text):
            raise NarcpError(f'{text[:40]!r} has a clock\'s time; give seconds, as in "90: land".')
        if timed := _TIMED.fullmatch(text):
            cues.append(Cue(float(timed[1]), timed[2].strip()))
        else:
            cues.append(Cue(cues[-1].time_s + UNTIMED_GAP_S if cues else 0.0, text))
        if not cues[-1].words or not cues[-1].words.isprintable():
            raise NarcpError('An order is empty or not text; write it as "12: circle it".')
    if len(cues) > MAX_ORDERS:
        raise NarcpError(f"There are {len(cues)} orders; give a flight at most {MAX_ORDERS}.")
    return tuple(sorted(cues, key=lambda cue: cue.time_s))


def check_orders_fit(cues: Sequence[Cue], seconds: float) -> None:
    if cues and cues[-1].time_s >= seconds:
        raise NarcpError(
            f"An order comes at {cues[-1].time_s:g} s, and the flight ends at {seconds:g} s; "
            "fly for longer, or give it sooner."
        )
