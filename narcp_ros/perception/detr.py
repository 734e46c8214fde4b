"""The detector that comes with the package: DETR, fetched once and compiled into the cache."""

import logging
import os
from functools import partial
from pathlib import Path

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file

from narcp_ros.inference.hub import download
from narcp_ros.inference.onnx_runtime import start_session
from narcp_ros.inference.sealed import SealedFormat
from narcp_ros.perception.boxes import Box, Picture, size_of
from narcp_ros.perception.detection import Detection, Detector
from narcp_ros.perception.detr_graph import STRIDE, DetrShape, detr_graph, pixels_of, positions_of
from narcp_ros.perception.kinds import VEHICLES
from narcp_ros.support.errors import NarcpError, first_line
from narcp_ros.support.files import atomic_path, write_json
from narcp_ros.support.plugins import import_named

MODEL = "facebook/detr-resnet-50@1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b"  # Apache-2.0
VARIABLE = "NARCP_DETECTOR"
CONFIG, WEIGHTS, GRAPH = "config.json", "model.safetensors", "detr.onnx"
FORMAT = SealedFormat("detectors", 1, (CONFIG, WEIGHTS), (CONFIG, GRAPH))
LEAST_SCORE = 0.4
MAX_WEIGHTS_BYTES = 500_000_000
logger = logging.getLogger(__name__)


class Detr:
    def __init__(self, folder: Path, threads: int = 1) -> None:
        shape = DetrShape.model_validate_json((folder / CONFIG).read_bytes())
        self._session, self._width = start_session(folder / GRAPH, threads), shape.d_model
        self._labels = {number: label.lower() for number, label in shape.id2label.items()}
        self._vehicles = [number for number, label in self._labels.items() if label in VEHICLES]

    def __call__(self, picture: Picture) -> list[Detection]:
        width, height = size_of(picture)
        positions = positions_of(-(-height // STRIDE), -(-width // STRIDE), self._width)
        inputs = {"pixels": pixels_of(picture), "positions": positions}
        shares, boxes = self._session.run(["shares", "boxes"], inputs)
        labels, scores = shares[:, :-1].argmax(axis=1), shares[:, :-1].max(axis=1)
        # One that may be a car or a truck is surely a vehicle.
        scores = np.where(np.isin(labels, self._vehicles), shares[:, self._vehicles].sum(1), scores)
        # And one that may be a cow or a kite is surely something.
        unnamed = (scores < LEAST_SCORE) & (shares[:, -1] < LEAST_SCORE)
        labels, scores = np.where(unnamed, -1, labels), np.where(unnamed, LEAST_SCORE, scores)
        boxes = (boxes * [width, height, width, height]).tolist()
        return [
            Detection(Box(*boxes[i]), self._labels.get(int(labels[i]), ""), float(scores[i]))
            for i in np.flatnonzero(scores >= LEAST_SCORE)
        ]


def load_detector(name: str | None = None, threads: int = 1) -> Detector:
    """A DETR's folder, or the user's own function as `module:name`.

    With no name it is $NARCP_DETECTOR, or else the pinned DETR from the hub.
    """
    name = name or os.environ.get(VARIABLE)
    if name and ":" in name and not os.path.isdir(name):
        if not callable(detector := import_named("detector", name)):
            raise NarcpError(f"The detector {name} is no function; name one that takes a picture.")
        return partial(_users, name, detector)
    return Detr(compiled_detr(name), threads)


def _users(name: str, detector: Detector, picture: Picture) -> list[Detection]:
    try:
        found = detector(picture)
        return [Detection(Box(*box), kind, float(score)) for box, kind, score, *_ in found]
    except Exception as error:  # a user's own function fails in its own ways
        raise NarcpError(
            f"{name} gave no detections ({first_line(error)}); have it take a picture and return "
            "a list of Detection."
        ) from error


def fetch_detr(name: str | None = None) -> Path:
    if not name:
        try:
            return download(MODEL, [CONFIG, WEIGHTS], _is_whole)
        except NarcpError as error:
            raise NarcpError(
                f"Cannot get the detector {MODEL} ({error}); run `make models` with a network, "
                f"or set {VARIABLE} to a folder that holds it."
            ) from None
    if not _is_whole(folder := Path(os.path.expanduser(name))):
        raise NarcpError(
            f"{name} is no detector; name a DETR's folder with {CONFIG} and {WEIGHTS}, or your "
            "own function as module:name."
        )
    return folder


def _is_whole(folder: Path) -> bool:
    return all(os.path.isfile(folder / name) for name in (CONFIG, WEIGHTS))


def compiled_detr(name: str | None = None) -> Path:
    """The folder of the graph, which is built if missing or damaged."""
    return FORMAT.compiled(fetch_detr(name), _compile)


def _compile(source: Path, folder: Path) -> None:
    if (source / WEIGHTS).stat().st_size > MAX_WEIGHTS_BYTES:
        raise NarcpError(f"{source / WEIGHTS} is over 500 MB; use a DETR with a ResNet-50 or -101.")
    logger.info("Compiling the detector, once.")
    try:
        shape = DetrShape.model_validate_json((source / CONFIG).read_bytes())
        weights = {k: np.asarray(v, np.float32) for k, v in load_file(source / WEIGHTS).items()}
        graph = detr_graph(shape, weights)
    except (ValueError, KeyError, TypeError, SafetensorError) as error:
        raise NarcpError(
            f"{source} is no whole DETR in the layout of {MODEL.partition('@')[0]} "
            f"({first_line(error)}); fetch it again, or name another detector."
        ) from None
    with atomic_path(folder) as draft:
        draft.mkdir()
        write_json(draft / CONFIG, shape.model_dump())
        (draft / GRAPH).write_bytes(graph)
        FORMAT.seal(draft)
