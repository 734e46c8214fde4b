"""The words that orders are made of. Between two that sound alike, such a word is the likelier."""

import re
from collections.abc import Sequence

from narcp_ros.orders.meaning import STOP_WORDS
from narcp_ros.orders.speech.whisper import words_in
from narcp_ros.orders.words import SPELLED, split

STRANGE = 2.5  # taken from a guess's log chance for each word that is not here
# Words that forbid or harm are here too, or they would be heard as an order that can be flown.
WORDS = """
    a an the this that these those it its i me my we us our you your yourself he
    him his she her they them their there here one ones other another same both all any some each
    and or but then so if when once until till while unless after before as than now again instead
    first next last still just only also too very really bit little lot more less much enough about
    is are was be been am do does did have has got can could would will shall should must need want
    let like what which who how why where please thanks thank sorry okay ok yes yeah hey um uh er
    it's that's what's how's there's he's she's let's you're we're i'm i'd i'll you've can't don't
    no not never without except cancel abort halt stop stops stopped stopping wait hold freeze
    pause quit forget lift resume continue carry rule rules limit limits restrictions floor ceiling
    to at of on in into onto from by with for off out up down over under above below past beyond
    around round across along alongside beside behind ahead front back backwards forward forwards
    left right side sides away towards toward near nearer nearest close closer closest far farther
    further farthest furthest high higher low lower wide wider tight tighter straight level top
    overhead between within through clear short north south east west northeast northwest southeast
    southwest port starboard clockwise anticlockwise counterclockwise counter anti way direction
    follow following track tracking chase chasing tail trail shadow pursue escort stay stick keep
    approach go going goes get come coming fly flying head move moves moving proceed return home
    base orbit orbiting circle circles circling lap laps loop spiral dronie flyover pass overtake
    face facing look looking watch point aim camera eye eyes nose retreat reverse pull push avoid
    climb ascend rise descend descending drop sink turn rotate spin yaw pan slide shift land landing
    touch set put bring take give make hover maintain switch swap change start starts lose lost
    see tell say report show doing leave catch match increase decrease double twice half quarter
    slow slowly slower gently fast faster quickly speed distance height altitude radius range
    heading angle slope position place spot room space target targets drone battery order
    meter meters metre metres foot feet yard yards centimeters centimetres kilometers kilometres
    miles knots degree degrees second seconds minute minutes hour per times couple least most
    zero two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen
    sixteen seventeen eighteen nineteen twenty thirty forty fifty sixty seventy eighty ninety
    hundred thousand minus hit ram crash attack strike knock bump smash kill hurt scare
"""
NEGATIONS = frozenset(("no", "not", "don't", "can't", "never", "without", "except", "unless"))
# Words of which an order's sense allows one. To hear one for another is to fly something else.
CONTRASTS = (
    "left right",
    "up down",
    "forward forwards back backward backwards",
    "above over below under",
    "higher lower",
    "closer nearer further farther",
    "faster slower",
    "clockwise anticlockwise counterclockwise",
    "north south east west northeast northwest southeast southwest",
    "feet foot meters metres yards miles seconds minutes degrees laps",
)
_SAME = {"metres": "meters", "foot": "feet", "farther": "further", "nearer": "closer"}
_SAME |= {"forwards": "forward", "backward": "back", "backwards": "back", "over": "above"}
_SAME |= {"under": "below", "counterclockwise": "anticlockwise"}
_DIGITS = {word: str(value) for value, word in SPELLED.items()}


class Vocabulary:
    def __init__(self, targets: Sequence[str]) -> None:
        self._named = set(words_in(" ".join(targets)))
        self.words = {*WORDS.split(), *self._named, *(f"{word}'s" for word in self._named)}
        self._starts = {word[:end] for word in self.words for end in range(1, len(word) + 1)}

    def prior(self, text: str, is_whole: bool) -> float:
        """The last word of a text that goes on need only begin a known one."""
        words = [word for word in words_in(text) if not _is_number(word)]
        is_open = not is_whole and text[-1:].isalpha()
        strange = sum(word not in self.words for word in words[: len(words) - is_open])
        return -STRANGE * (strange + (is_open and words[-1] not in self._starts))

    def spells_name(self, first: str, second: str) -> bool:
        """Whether the second only has a name in place of a strange word that sounds like it."""
        ours, theirs = _plain(first), _plain(second)
        strange, named = ours - theirs, theirs - ours
        alike = sorted(map(_consonants, strange)) == sorted(map(_consonants, named))
        return bool(named) and named <= self._named and alike and self.words.isdisjoint(strange)

    def contradict(self, first: str, second: str) -> bool:
        """Whether one has a negation that the other lacks, or another number, way or name."""
        ours, theirs = _plain(first), _plain(second)
        kinds = map(set, (*map(str.split, CONTRASTS), self._named))
        pairs = [(_values(first), _values(second)), *((k & ours, k & theirs) for k in kinds)]
        return bool((ours ^ theirs) & NEGATIONS) or any(a - b and b - a for a, b in pairs)

    def only_rewords(self, first: str, second: str) -> bool:
        """Whether the second may stand in: it changes a word or two, but none that counts."""
        ours, theirs = _plain(first), _plain(second)
        counting = {*NEGATIONS, *STOP_WORDS, *self._named, *" ".join(CONTRASTS).split()}
        counts = any(word in counting or _is_number(word) for word in ours ^ theirs)
        return not counts and len(ours - theirs) <= 2 and 0 < len(theirs - ours) <= 2


def _plain(text: str) -> set[str]:
    return {_DIGITS.get(word) or _SAME.get(word, word) for word in words_in(text)}


def _values(text: str) -> set[str]:
    """As the reader takes them, so that "1.5" is "one and a half"."""
    return {f"{word.value / word.scale:.6g}" for word in split(text) if word.kind}


def _consonants(word: str) -> str:
    """A first or last vowel counts too, as in Anna and Ann."""
    word = re.sub(r"^[aeiouy]+|[aiouy]$", "*", word.replace("ph", "f").replace("c", "k"))
    return re.sub(r"(.)\1+", r"\1", re.sub(r"[aeiouyh]", "", word))


def _is_number(word: str) -> bool:
    return word[-1].isdigit()
