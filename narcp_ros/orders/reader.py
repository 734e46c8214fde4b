"""The reader: words, the targets' names and the standing order in; an Order or a refusal out."""

import math
import threading
from collections.abc import Sequence
from os import PathLike
from pathlib import Path

from narcp_ros.orders import stops
from narcp_ros.orders.bundle import Calibration, ReaderBundle, Shape, open_reader
from narcp_ros.orders.compiled import compiled_reader
from narcp_ros.orders.format1.model import WritingModel
from narcp_ros.orders.interpretation import Interpretation, may_go_nearer
from narcp_ros.orders.marking.model import MarkingModel
from narcp_ros.orders.marking.steps import no_place_for
from narcp_ros.orders.meaning import read_without_model
from narcp_ros.orders.order import Choose, Order, OrderRefused, check_names
from narcp_ros.support.errors import check_choice

ENGINES = ("auto", "int8", "onnx")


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
        self.folder, shape = folder or compiled_reader(bundle), bundle.manifest.shape
        self.model = (
            WritingModel(bundle, shape, self.folder, engine, threads)
            if isinstance(shape, Shape)
            else MarkingModel(bundle, self.folder, threads)
        )

    def read(
        self,
        words: str,
        targets: Sequence[str],
        standing: Order | None = None,
        choose: Choose | None = None,
    ) -> Order:
        """Raises OrderRefused, which says why. "The nearest one" needs a flight's `choose`."""
        targets = check_names(targets)
        order = read_without_model(words, targets, standing, choose)
        return order or self.understand(words, targets, standing).addressed(
            targets, standing, choose
        )

    def understand(self, words: str, targets: Sequence[str], standing: Order | None) -> Order:
        """The same, but a target that the words only describe is left for `Order.addressed`."""
        if order := read_without_model(words, check_names(targets), standing):
            return order
        order = self._confident(self.model.interpret(words, targets, standing))
        verbs = {step.verb for step in order.steps}
        if "land" in verbs and stops.forbids_landing(words, targets):
            raise OrderRefused("That may forbid a landing; say it another way.", "unsure")
        heeds = verbs & {"avoid", "limit", "stop"} or _keeps_or_backs_off(order, standing)
        if may_go_nearer(order) and not heeds and (word := stops.prohibition(words, targets)):
            raise no_place_for(word)
        return order

    def _confident(self, reading: Interpretation) -> Order:
        order, limits = reading.outcome, self.calibration
        if isinstance(order, OrderRefused):
            raise order
        least = max(limits.threshold, limits.nearer_threshold * may_go_nearer(order))
        if reading.harm > limits.harm_limit:
            raise OrderRefused("That might mean touching something; say it another way.", "unsure")
        if confidence(reading.chance, limits) < least:
            why = reading.rival or "Say it another way."
            guess = order.readback.replace("_", " ")
            guess = (
                "" if may_go_nearer(order) else f" Best guess: {guess}"
            )  # it may be the opposite
            raise OrderRefused(f"Too unsure to fly that. {why}{guess}", "unsure")
        return order


def _keeps_or_backs_off(order: Order, standing: Order | None) -> bool:
    """As "no closer" and "not too close" do."""
    if order == standing:
        return True
    if not standing or order.then or (order.verb, order.target) != (standing.verb, standing.target):
        return False
    now, before = order.said, standing.said
    changed = [key for key in now if now[key] != before.get(key)]
    return all(
        key in ("distance_m", "height_m") and now[key] > before.get(key, math.inf)
        for key in changed
    )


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
