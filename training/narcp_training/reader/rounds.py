"""The text of one round of training, as labelled examples."""

from collections.abc import Mapping, Sequence
from random import Random

from tokenizers import Tokenizer

from narcp_ros.orders.marking.prompt import Prompter
from narcp_ros.support.errors import NarcpError
from narcp_training.reader.examples import Examples
from narcp_training.reader.labels import Labelled, label
from narcp_training.reader.phrasebook import Name, Phrasebook
from narcp_training.reader.scenes import Scenes

COMMON_TOKENS = 20_000  # of the base model's, which stand in for words that no list holds


class Round:
    def __init__(
        self,
        book: Phrasebook,
        names: tuple[Sequence[Name], Sequence[Name]],
        tokenizer: Tokenizer,
        spellings: Mapping[str, str],
    ) -> None:
        """`names` are those of things, and of qualities."""
        self.vocabulary, self._odd_words = book.vocabulary()
        self.prompter = Prompter(tokenizer, self.vocabulary, spellings)
        known = self._known = set(self.vocabulary)
        tokens = (tokenizer.id_to_token(number) or "" for number in range(COMMON_TOKENS))
        others = [t for t in tokens if len(t) > 3 and t.isalpha() and t not in known] or ["thing"]
        self.examples = Examples(book, Scenes(*names, others), spellings)

    def knows(self, word: str) -> bool:
        return word in self._known

    def check_phrases(self) -> None:
        """A random slip may spoil one wording of a phrase, but hardly three."""
        rng = Random(0)
        for phrase in self.examples.book.orders:
            for tries_left in reversed(range(3)):
                try:
                    label(self.examples.of([phrase], rng), self.prompter, ())
                    break
                except (NarcpError, IndexError) as error:
                    why = error if isinstance(error, NarcpError) else "it names an empty list"
                    if not tries_left:
                        raise NarcpError(f"{phrase.place}: {why}; correct it.") from None

    def draw(self, rng: Random) -> Labelled | None:
        """None for the rare wording that cannot be labelled."""
        try:
            return label(self.examples.draw(rng), self.prompter, self._odd_words)
        except NarcpError:
            return None
