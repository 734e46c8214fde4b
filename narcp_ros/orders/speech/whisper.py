"""Runs a compiled Whisper: sound to its likeliest words, in English."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

from narcp_ros.inference.onnx_runtime import start_session
from narcp_ros.inference.tensors import Singles
from narcp_ros.orders.speech import compiled
from narcp_ros.orders.speech.graphs import WhisperShape
from narcp_ros.orders.speech.spectrum import RATE_HZ, log_mel
from narcp_ros.support.errors import NarcpError

MAX_HINT_TOKENS = 200  # with MAX_TOKENS, within the decoder's 448 positions
MAX_TOKENS = 160
BRANCHES = 8  # next tokens that are tried for each guess
HOPELESS = 7.0  # a guess whose log chance is this far under the best is given up
Encoded = dict[str, Singles]  # each decoder layer's keys and values of a sound
Prior = Callable[[str, bool], float]  # a text and whether it is whole: what is added to its score


@dataclass(frozen=True)
class Transcript:
    text: str
    mean_chance: float  # geometric, of all tokens
    least_word_chance: float  # of the tokens that are not mere punctuation
    ended: bool  # False: it ran on, as Whisper does when it is caught in a loop
    score: float = 0.0  # its log chance, in any case and punctuation, with the prior


@dataclass(frozen=True)
class _Guess:
    tokens: tuple[int, ...]
    log_chances: tuple[float, ...]
    rows: tuple[int, ...]  # the decoder's, that hold the prompt and its tokens before the last
    log_chance: float = 0.0  # with those of the guesses that differ only in case or punctuation
    score: float = 0.0


class Whisper:
    def __init__(self, folder: Path, threads: int = 1) -> None:
        self._shape = WhisperShape.model_validate_json((folder / compiled.CONFIG).read_bytes())
        self._encoder = start_session(folder / compiled.ENCODER, threads)
        self._decoder = start_session(folder / compiled.DECODER, threads)
        self._tokens = np.load(folder / compiled.TOKENS, mmap_mode="r")
        self._positions = np.load(folder / compiled.POSITIONS)
        self._tokenizer = Tokenizer.from_file(str(folder / compiled.TOKENIZER))
        self._end, self._start, self._before, self._untimed = map(
            self._special, ("endoftext", "startoftranscript", "startofprev", "notimestamps")
        )
        generation = json.loads((folder / compiled.GENERATION).read_bytes())
        task = ("en", "transcribe") if generation.get("is_multilingual") else ()
        self.opening = [self._start, *map(self._special, task), self._untimed]
        self._unspoken = [t for t in generation.get("suppress_tokens") or () if t < self._end]

    def _special(self, name: str) -> int:
        if (token := self._tokenizer.token_to_id(f"<|{name}|>")) is None:
            raise NarcpError(f"The speech model's tokenizer lacks <|{name}|>; use Whisper's own.")
        return int(token)

    def encode(self, sound: Singles, window_s: int) -> Encoded:
        """`sound` is filled up with silence to `window_s`, which is at most 30."""
        filled = np.pad(sound, (0, window_s * RATE_HZ - len(sound)))
        outputs = self._encoder.run(None, {"mel": log_mel(filled, self._shape.num_mel_bins)[None]})
        return dict(zip(self._shape.each_layer("sound"), outputs, strict=True))

    def no_speech_chance(self, sound: Encoded) -> float:
        logits, _ = self.extend(sound, [self._start])
        return float(np.exp(_log_softmax(logits)[0, self._untimed - 1]))  # its name varies

    def transcribe(
        self,
        sound: Encoded,
        max_tokens: int,
        hints: str = "",
        beams: int = 1,
        prior: Prior = lambda *_: 0.0,
    ) -> list[Transcript]:
        """A beam search's guesses, the best first. `hints` is given as what was said before."""
        hinted = self._tokenizer.encode(f" {hints}", add_special_tokens=False).ids
        before = [self._before, *(t for t in hinted[-MAX_HINT_TOKENS:] if t < self._end)]
        prompt = before * bool(hints) + self.opening
        logits, past = self.extend(sound, prompt)
        going, ended = [_Guess((), (), tuple(range(len(prompt))))], list[_Guess]()
        for _ in range(min(max_tokens, MAX_TOKENS)):
            ranked = self._branched(going, logits, prior)[:beams]
            ended += [guess for guess in ranked if guess.tokens[-1] == self._end]
            least = max(guess.score for guess in ranked + ended) - HOPELESS
            going = [g for g in ranked if g.tokens[-1] != self._end and g.score > least]
            if not going:
                break
            # The guesses share one past, in which each sees only its own rows.
            first = past[0].shape[2]
            going = [replace(g, rows=(*g.rows, first + n)) for n, g in enumerate(going)]
            seen = np.zeros((len(going), first + len(going)), bool)
            np.put_along_axis(seen, np.array([guess.rows for guess in going]), True, axis=1)
            logits, past = self.extend(sound, [guess.tokens[-1] for guess in going], past, seen)
        return [self._transcript(guess) for guess in self._merged(ended or going)]

    def _branched(self, guesses: list[_Guess], logits: Singles, prior: Prior) -> list[_Guess]:
        logits[:, self._unspoken] = -np.inf
        longer = []
        for guess, row in zip(guesses, _log_softmax(logits[:, : self._end + 1]), strict=True):
            for token in np.argpartition(row, -BRANCHES)[-BRANCHES:].tolist():
                tokens, log = (*guess.tokens, token), float(row[token])
                total = guess.log_chance + log
                score = total + prior(self._tokenizer.decode(tokens), token == self._end)
                longer.append(_Guess(tokens, (*guess.log_chances, log), guess.rows, total, score))
        return self._merged(longer)

    def _merged(self, guesses: list[_Guess]) -> list[_Guess]:
        """Best first. Case and punctuation would otherwise fill the beam with the same words."""
        best: dict[tuple[object, ...], _Guess] = {}
        for guess in sorted(guesses, key=lambda guess: -guess.score):
            text = self._tokenizer.decode(guess.tokens)
            # The next token may lengthen a last word, or put decimals after a number's point.
            is_open = re.search(r"(?:\w|\d[.,])$", text) and text[-1]
            key = (*words_in(text), guess.tokens[-1] == self._end or is_open)
            if same := best.get(key):
                gain = float(np.logaddexp(same.score, guess.score)) - same.score
                guess = replace(same, log_chance=same.log_chance + gain, score=same.score + gain)
            best[key] = guess
        return sorted(best.values(), key=lambda guess: -guess.score)

    def _transcript(self, guess: _Guess) -> Transcript:
        decode, logs = self._tokenizer.decode, np.array(guess.log_chances)
        in_word = [any(map(str.isalnum, decode([token]))) for token in guess.tokens]
        mean, least = np.exp([logs.mean(), logs[in_word].min(initial=0.0)]).tolist()
        ended = guess.tokens[-1] == self._end
        return Transcript(decode(guess.tokens).strip(), mean, least, ended, guess.score)

    def extend(
        self,
        sound: Encoded,
        tokens: list[int],
        past: list[Singles] | None = None,
        seen: NDArray[np.bool_] | None = None,
    ) -> tuple[Singles, list[Singles]]:
        """The logits after these tokens, shape (1, tokens), and the `past` of the next call.

        Args:
            seen: The rows that each token comes after, itself included. Each then has its logits.
        """
        past = past or [
            each[:, :0] if name.startswith("sound_v") else each[:, :, :0]
            for name, each in sound.items()
        ]
        first, rows = past[0].shape[2], len(tokens)
        asked = np.arange(rows, dtype=np.float32)[-1 if seen is None else 0 :]
        seen = np.tri(rows, first + rows, first, bool) if seen is None else seen
        inputs = {
            "x": self._tokens[tokens] + self._positions[seen.sum(axis=1) - 1],
            "mask": np.where(seen, np.float32(0), np.float32(-1e30)),
            "asked": asked,
            **dict(zip(self._shape.each_layer("past"), past, strict=True)),
        }
        logits, *kept = self._decoder.run(None, inputs | sound)
        return logits, kept


def words_in(text: str) -> list[str]:
    """In lower case, with no marks but a number's sign and decimals, and an apostrophe."""
    text = re.sub(r"(?<=\d),(?=\d{3}\b)", "", text.casefold().replace("\u2019", "'"))
    return re.findall(r"(?:(?<!\w)-)?\d+(?:[.,]\d+)*|[^\W\d_]+(?:'[^\W\d_]+)?", text)


def _log_softmax(logits: Singles) -> Singles:
    shifted = logits - logits.max(axis=1, keepdims=True)
    return np.asarray(shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True)))
