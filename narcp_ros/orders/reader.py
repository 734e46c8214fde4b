"""The reader: words, the targets' names and the standing order in; an Order or a refusal out."""

import logging
import math
import threading
from collections.abc import Sequence
from os import PathLike
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

from narcp_ros.inference.errors import Unavailable
from narcp_ros.inference.tensors import Singles
from narcp_ros.orders.bundle import Calibration, ReaderBundle, open_reader
from narcp_ros.orders.choices import AT, END, NEXT, STEP_VERBS
from narcp_ros.orders.compiled import EMBEDDING, TOKENIZER, compiled_reader, read_small_weights
from narcp_ros.orders.engines import Engine, Int8Engine
from narcp_ros.orders.fields import HOLDING_VERBS
from narcp_ros.orders.meaning import parse_meaning, read_without_model, refusal
from narcp_ros.orders.order import Order, OrderRefused, check_names
from narcp_ros.orders.prompt import MAX_STEPS, MAX_WORD_TOKENS, Ints, Prompt, Prompter
from narcp_ros.orders.words import split
from narcp_ros.orders.writing import Interpretation, next_chances, write
from narcp_ros.support.errors import check_choice

ENGINES = ("auto", "int8", "onnx")
PROBE_TOLERANCE = 0.2  # of the spread of a probe's scores
logger = logging.getLogger(__name__)


def log_odds(chance: float) -> float:
    chance = min(max(chance, 1e-6), 1 - 1e-6)
    return math.log(chance / (1 - chance))


def confidence(chance: float, calibration: Calibration) -> float:
    """How often a reading to which the model gives this chance is right."""
    return 0.5 + 0.5 * math.tanh((calibration.slope * log_odds(chance) + calibration.offset) / 2)


class Reader:
    """Threads may share one; they read in turn, and the engines release the GIL."""

    def __init__(
        self,
        bundle: ReaderBundle,
        engine: str = "auto",
        threads: int = 1,
        folder: Path | None = None,
    ) -> None:
        """`folder` is the compiled form, if it is not to be found or made in the usual places."""
        check_choice("engine of the reader", engine, ENGINES)
        self.bundle, self.calibration = bundle, bundle.manifest.calibration
        self._weights = read_small_weights(bundle)
        self.folder = folder or compiled_reader(bundle)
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
        arguments = (self.folder, self.bundle.manifest.shape, opening, threads)
        self.engine: Engine
        if name == "int8":
            self.engine = Int8Engine(*arguments)
        else:
            from narcp_ros.orders.onnx_engine import OnnxEngine

            self.engine = OnnxEngine(*arguments)
        for probe in self.bundle.manifest.probes:
            prompt = self.prompter.write(split(probe.words), [], None)
            off = self._begin(prompt)[prompt.ask_row, AT["next"]] - probe.scores
            if not np.abs(off).max() <= PROBE_TOLERANCE * (1 + np.ptp(probe.scores)):
                raise Unavailable(
                    f"The reader {self.bundle.folder} fails its probes on engine {name}; "
                    f"use the base model that it was trained on, {self.bundle.manifest.base.name}."
                )

    def read(self, words: str, targets: Sequence[str], standing: Order | None = None) -> Order:
        """Raises OrderRefused, which says why."""
        targets = check_names(targets)
        if order := read_without_model(words, targets, standing):
            return order
        reading = self.reading(words, targets, standing)
        if reading.harm > self.calibration.harm_limit:
            if reading.line.startswith("refuse"):
                raise refusal(reading.line.split()[1], targets)
            raise OrderRefused("That might mean touching something; say it another way.", "harm")
        order = parse_meaning(reading.line, targets, standing)
        if reading.unused:
            raise OrderRefused(
                f"The order has no place for {reading.unused!r}; leave it out, or say what it is.",
                "unsure",
            )
        if confidence(reading.chance, self.calibration) < self.calibration.threshold:
            raise OrderRefused(
                f"Too unsure to fly that; say it another way. Best guess: {order.readback}",
                "unsure",
            )
        return order

    def reading(
        self, words: str, targets: Sequence[str], standing: Order | None = None
    ) -> Interpretation:
        """What the model makes of the words, however unsure it is."""
        if not (split_words := split(words, self.prompter.spellings)):
            return Interpretation("refuse no_order", 1.0)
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
        normed = hidden / np.sqrt(square + self.bundle.manifest.shape.norm_epsilon)
        # Not `@`: BLAS would start threads of its own, which spin beside the control loop.
        out: Singles = np.einsum("rw,wc->rc", normed, weights["head"]) + weights["bias"]
        return out


def _next_verb(options: Singles, verbs: Sequence[str]) -> str:
    options[NEXT.index(END)] *= bool(verbs)
    return NEXT[int(options.argmax())]


_loaded: dict[tuple[object, ...], Reader] = {}
_loading = threading.Lock()


def load_reader(
    name: str | PathLike[str] | None = None, engine: str = "auto", threads: int = 1
) -> Reader:
    """The reader in a folder; with no name, the one in $NARCP_READER, or else the shipped one.

    The last one loaded is kept, so that a process's pilots share its memory.
    """
    bundle = open_reader(name)
    key = (bundle.folder, bundle.manifest.model_dump_json(), engine, threads)
    with _loading:
        if key not in _loaded:
            _loaded.clear()
            _loaded[key] = Reader(bundle, engine, threads)
        return _loaded[key]
