"""A reader of format version 2, from words to what it makes of them."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from tokenizers import Tokenizer

from narcp_ros.core.sight import SEEN_KINDS
from narcp_ros.inference.errors import Unavailable
from narcp_ros.orders.bundle import MarkingManifest, ReaderBundle, read_lexicon
from narcp_ros.orders.interpretation import Interpretation, as_flown, may_go_nearer
from narcp_ros.orders.marking.columns import AT
from narcp_ros.orders.marking.context import STOP, Context
from narcp_ros.orders.marking.encoder import TOKENIZER, Encoder
from narcp_ros.orders.marking.naming import Names
from narcp_ros.orders.marking.prompt import MAX_TOKENS, Prompter
from narcp_ros.orders.marking.second_look import with_dropped_step, with_dropped_stop
from narcp_ros.orders.marking.steps import Marks, Picker, likeliest, no_place_for
from narcp_ros.orders.meaning import refusal
from narcp_ros.orders.order import Order, OrderRefused
from narcp_ros.orders.words import Word, split

PROBE_TOLERANCE = 0.1
HARM_CHANCE = 0.9  # under which words are refused without being called harm
STOP_CHANCE = 0.3  # at which a stop is flown, if the likeliest reading lets the drone go on


class MarkingModel:
    engine_name = "onnx"

    def __init__(self, bundle: ReaderBundle, folder: Path, threads: int) -> None:
        manifest, lexicon = bundle.manifest, read_lexicon(bundle)
        assert isinstance(manifest, MarkingManifest)
        tokenizer = Tokenizer.from_file(str(folder / TOKENIZER))
        self.prompter = Prompter(tokenizer, lexicon.vocabulary, manifest.spellings)
        self.names = Names(self.prompter, lexicon.synonyms, lexicon.things)
        self._encoder = Encoder(folder, manifest.shape, threads)
        for probe in manifest.probes:
            out = self._encoder.scores(self.prompter.write(split(probe.words), [], "none"))
            scores = out[0, AT["verb"]][: len(probe.scores)]
            if not np.abs(scores - probe.scores).max() <= PROBE_TOLERANCE:
                raise Unavailable(
                    f"The reader {bundle.folder} fails its probes; use the base model that it "
                    f"was trained on, {manifest.base.name}."
                )

    def interpret(
        self, text: str, targets: Sequence[str], standing: Order | None
    ) -> Interpretation:
        if not (words := split(text, self.prompter.spellings)):
            return Interpretation(refusal("no_order"), 1.0)
        read = partial(self._interpret, targets=targets, standing=standing)
        under_way = Context(self.names, targets, standing).is_under_way
        return with_dropped_stop(
            with_dropped_step(read(words), words, read), words, read, under_way
        )

    def _interpret(
        self, words: Sequence[Word], targets: Sequence[str], standing: Order | None
    ) -> Interpretation:
        """Readings that would be flown alike add their chances up."""
        context = Context(self.names, targets, standing)
        # A camera may see several of a kind that no name has, as in "the person on the left".
        named = {word for target in targets for word in self.prompter.name_words(target)}
        seen = [f"{kind} 0" for kind in SEEN_KINDS if kind not in named]
        prompt = self.prompter.write(words, [*targets, *seen], context.standing_verb)
        if len(prompt.tokens) > MAX_TOKENS:
            raise OrderRefused("That is too long to read; give the order in parts.")
        marks = Marks(prompt, self._encoder.scores(prompt))

        def read(pick: Picker) -> Order | OrderRefused:
            try:
                return context.order(marks.steps(pick))
            except OrderRefused as refused:
                if refused.reason != "warning":
                    return refused
                return STOP if context.is_under_way else OrderRefused(str(refused), "no_order")

        first: dict[Hashable, Order | OrderRefused] = {}
        chances: dict[Hashable, float] = defaultdict(float)
        for outcome, chance in likeliest(read):
            key = as_flown(outcome, standing) if isinstance(outcome, Order) else outcome.reason
            first.setdefault(key, outcome)
            chances[key] += chance
        best = max(chances, key=chances.__getitem__)
        outcome = first[best]
        risky = may_go_nearer(outcome) if isinstance(outcome, Order) else context.is_under_way
        if best == as_flown(STOP) or (risky and chances.get(as_flown(STOP), 0.0) >= STOP_CHANCE):
            return Interpretation(STOP, 1.0)
        if best == "harm" and chances[best] < HARM_CHANCE:
            return Interpretation(no_place_for(marks.oddest_words()), chances[best])
        reading = Interpretation(outcome, chances[best], chances.get("harm", 0.0))
        named_words = (o for o in first.values() if isinstance(o, OrderRefused) and "'" in str(o))
        return replace(reading, rival=next(named_words, None))
