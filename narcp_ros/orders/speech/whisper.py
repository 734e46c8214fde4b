"""Runs a compiled Whisper: sound to tokens, greedily, in English."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from tokenizers import Tokenizer

from narcp_ros.inference.onnx_runtime import start_session
from narcp_ros.inference.tensors import Singles
from narcp_ros.orders.speech import compiled
from narcp_ros.orders.speech.graphs import WhisperShape
from narcp_ros.orders.speech.spectrum import RATE_HZ, log_mel
from narcp_ros.support.errors import NarcpError

MAX_HINT_TOKENS = 200  # with MAX_TOKENS, within the decoder's 448 positions
MAX_TOKENS = 160
Encoded = dict[str, Singles]  # each decoder layer's keys and values of a sound


@dataclass(frozen=True)
class Transcript:
    text: str
    mean_chance: float  # geometric, of all tokens
    least_word_chance: float  # of the tokens that are not mere punctuation
    ended: bool  # False: it ran on, as Whisper does when it is caught in a loop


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
        return float(np.exp(_log_softmax(logits)[self._untimed - 1]))  # its name varies

    def transcribe(self, sound: Encoded, max_tokens: int, hints: str = "") -> Transcript:
        """`hints` is given as what was said before."""
        hinted = self._tokenizer.encode(f" {hints}", add_special_tokens=False).ids
        before = [self._before, *(t for t in hinted[:MAX_HINT_TOKENS] if t < self._end)]
        new, past = before * bool(hints) + self.opening, None
        tokens: list[int] = []
        log_chances = []
        while new != [self._end] and len(tokens) < min(max_tokens, MAX_TOKENS):
            logits, past = self.extend(sound, new, past)
            logits[self._unspoken] = -np.inf
            scores = _log_softmax(logits[: self._end + 1])
            new = [int(scores.argmax())]
            tokens += new
            log_chances.append(float(scores.max()))
        decode, logs = self._tokenizer.decode, np.array(log_chances)
        in_word = [any(map(str.isalnum, decode([token]))) for token in tokens]
        mean, least = np.exp([logs.mean(), logs[in_word].min(initial=0.0)])
        return Transcript(decode(tokens).strip(), mean, least, new == [self._end])

    def extend(
        self, sound: Encoded, tokens: list[int], past: list[Singles] | None = None
    ) -> tuple[Singles, list[Singles]]:
        """The logits of the token after these, and the `past` of the next call."""
        past = past or [
            each[:, :0] if name.startswith("sound_v") else each[:, :, :0]
            for name, each in sound.items()
        ]
        first, rows = past[0].shape[2], len(tokens)
        inputs = {
            "x": self._tokens[tokens] + self._positions[first : first + rows],
            "mask": np.triu(np.full((rows, first + rows), -1e30, np.float32), first + 1),
            **dict(zip(self._shape.each_layer("past"), past, strict=True)),
        }
        logits, *kept = self._decoder.run(None, inputs | sound)
        return logits[0], kept


def _log_softmax(logits: Singles) -> Singles:
    shifted = logits - logits.max()
    return np.asarray(shifted - np.log(np.exp(shifted).sum()))
