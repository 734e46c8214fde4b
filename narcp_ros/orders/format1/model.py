"""A reader of format version 1, from words to what it makes of them."""

import logging
import threading
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

from narcp_ros.inference.errors import Unavailable
from narcp_ros.inference.tensors import Singles
from narcp_ros.orders.bundle import ReaderBundle, Shape
from narcp_ros.orders.fields import HOLDING_VERBS
from narcp_ros.orders.format1.choices import AT, END, NEXT, STEP_VERBS
from narcp_ros.orders.format1.compiled import EMBEDDING, TOKENIZER, read_small_weights
from narcp_ros.orders.format1.engines import Engine, Int8Engine
from narcp_ros.orders.format1.prompt import MAX_STEPS, MAX_WORD_TOKENS, Ints, Prompt, Prompter
from narcp_ros.orders.format1.writing import Written, next_chances, write
from narcp_ros.orders.interpretation import Interpretation
from narcp_ros.orders.meaning import parse_meaning
from narcp_ros.orders.order import Order, OrderRefused
from narcp_ros.orders.words import split

PROBE_TOLERANCE = 0.2  # of the spread of a probe's scores
logger = logging.getLogger(__name__)


class WritingModel:
    def __init__(
        self, bundle: ReaderBundle, shape: Shape, folder: Path, engine: str, threads: int
    ) -> None:
        self.bundle, self.shape, self.folder = bundle, shape, folder
        self._weights = read_small_weights(bundle, shape)
        self._embedding = np.load(self.folder / EMBEDDING, mmap_mode="r")
        tokenizer = Tokenizer.from_file(str(self.folder / TOKENIZER))
        self.prompter = Prompter(
            tokenizer, self._embedding, self._weights, bundle.manifest.spellings
        )
        self._lock = threading.Lock()
        try:
            self._start("int8" if engine == "auto" else engine, threads)
        except Unavailable as error:
            if engine != "auto":
                raise
            logger.warning("Reading orders on ONNX Runtime. %s", error)
            self._start("onnx", threads)

    def _start(self, name: str, threads: int) -> None:
        opening = self._weights["keys"], self._weights["values"]
        arguments = (self.folder, self.shape, opening, threads)
        self.engine_name = name
        self.engine: Engine
        if name == "int8":
            self.engine = Int8Engine(*arguments)
        else:
            from narcp_ros.orders.format1.onnx_engine import OnnxEngine

            self.engine = OnnxEngine(*arguments)
        for probe in self.bundle.manifest.probes:
            prompt = self.prompter.write(split(probe.words), [], None)
            off = self._begin(prompt)[prompt.ask_row, AT["next"]] - probe.scores
            if not np.abs(off).max() <= PROBE_TOLERANCE * (1 + np.ptp(probe.scores)):
                raise Unavailable(
                    f"The reader {self.bundle.folder} fails its probes on engine {name}; "
                    f"use the base model that it was trained on, {self.bundle.manifest.base.name}."
                )

    def interpret(
        self, text: str, targets: Sequence[str], standing: Order | None
    ) -> Interpretation:
        written = self._written(text, targets, standing)
        try:
            order = parse_meaning(written.line, targets, standing)
        except OrderRefused as refused:
            return Interpretation(refused, written.chance, written.harm)
        if written.unused:
            why = f"The order has no place for {written.unused!r}; leave it out, or say what it is."
            return Interpretation(OrderRefused(why, "unsure"), written.chance)
        return Interpretation(order, written.chance, written.harm)

    def _written(
        self, words: str, targets: Sequence[str], standing: Order | None = None
    ) -> Written:
        if not (split_words := split(words, self.prompter.spellings)):
            return Written("refuse no_order", 1.0)
        steps = standing.steps if standing else ()
        held = next((step.verb for step in steps if step.verb in HOLDING_VERBS), None)
        with self._lock:
            prompt = self.prompter.write(split_words, targets, held)
            if prompt.ask_row > MAX_WORD_TOKENS:
                raise OrderRefused("That is too long to read; give the order in parts.")
            out, verbs = self._begin(prompt), list[str]()
            while (verb := _next_verb(next_chances(prompt, out)[-1], verbs)) in STEP_VERBS:
                if len(verbs) == MAX_STEPS:
                    raise OrderRefused(
                        f"Words may give {MAX_STEPS} steps; give the order in parts."
                    )
                row = np.array(self.prompter.verb_row(prompt, len(verbs), verb))[:, None]
                verbs.append(verb)
                out = np.vstack([out, self._run(row, prompt.masks(len(verbs))[:, -1:])])
        return write(prompt, out, verbs, verb, targets)

    def _begin(self, prompt: Prompt) -> Singles:
        return self._run(np.stack([prompt.tokens, prompt.marks, prompt.positions]), prompt.masks(0))

    def _run(self, rows: Ints, masks: NDArray[np.bool_]) -> Singles:
        weights, (tokens, marks, positions) = self._weights, rows
        opening = weights["keys"].shape[2]
        angles = np.tile((positions + opening)[:, None] * weights["frequencies"], 2)
        hidden = self.engine.extend(
            self._embedding[tokens].astype(np.float32) + weights["marks"][marks],
            np.cos(angles).astype(np.float32),
            np.sin(angles).astype(np.float32),
            np.pad(masks, [(0, 0), (0, 0), (opening, 0)], constant_values=True),
        )
        square = (hidden * hidden).mean(axis=1, keepdims=True)
        normed = hidden / np.sqrt(square + self.shape.norm_epsilon)
        # Not `@`: BLAS would start threads of its own, which spin beside the control loop.
        out: Singles = np.einsum("rw,wc->rc", normed, weights["head"]) + weights["bias"]
        return out


def _next_verb(options: Singles, verbs: Sequence[str]) -> str:
    options[NEXT.index(END)] *= bool(verbs)
    return NEXT[int(options.argmax())]
