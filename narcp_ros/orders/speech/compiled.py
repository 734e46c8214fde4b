"""Fetching a Whisper, and compiling it into the cache."""

import json
import logging
import os
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open

from narcp_ros.inference.hub import download
from narcp_ros.inference.sealed import SealedFormat
from narcp_ros.inference.tensors import Singles
from narcp_ros.orders.speech.graphs import WhisperShape, decoder_graph, encoder_graph
from narcp_ros.support.errors import NarcpError, first_line
from narcp_ros.support.files import atomic_path, write_json

MODELS = {
    "base.en": "openai/whisper-base.en@911407f4214e0e1d82085af863093ec0b66f9cd6",
    "base": "openai/whisper-base@e37978b90ca9030d5170a5c07aadb050351a65bb",
    "tiny": "openai/whisper-tiny@169d4a4341b33bc18d8881c4b69c2e104e1cc0af",
}
VARIABLE, DEFAULT = "NARCP_SPEECH_MODEL", "base.en"
CONFIG, GENERATION, TOKENIZER = "config.json", "generation_config.json", "tokenizer.json"
WEIGHTS = "model.safetensors"
SOURCE_FILES = (CONFIG, GENERATION, TOKENIZER, WEIGHTS)
ENCODER, DECODER, TOKENS, POSITIONS = "encoder.onnx", "decoder.onnx", "tokens.npy", "positions.npy"
COMPILED_FILES = (CONFIG, GENERATION, TOKENIZER, ENCODER, DECODER, TOKENS, POSITIONS)
FORMAT = SealedFormat("speech", 2, SOURCE_FILES, COMPILED_FILES)
MAX_WEIGHTS_BYTES = 1_600_000_000  # whisper-small fits; an ONNX file ends at 2 GB
logger = logging.getLogger(__name__)


def fetch_whisper(name: str | None = None) -> Path:
    """The folder of one of MODELS, or a folder; with no name, of $NARCP_SPEECH_MODEL."""
    name = name or os.environ.get(VARIABLE) or DEFAULT
    if name in MODELS:
        try:
            return download(MODELS[name], list(SOURCE_FILES), _is_whole)
        except NarcpError as error:
            raise NarcpError(
                f"Cannot get the speech model {MODELS[name]} ({error}); run `make models` with a "
                f"network, or set {VARIABLE} to a folder that holds it."
            ) from None
    if not _is_whole(folder := Path(os.path.expanduser(name))):
        raise NarcpError(
            f"{name} is no speech model; set {VARIABLE} to {', '.join(MODELS)}, or to a "
            f"Whisper's folder with {', '.join(SOURCE_FILES)}."
        )
    return folder


def _is_whole(folder: Path) -> bool:
    return all((folder / name).is_file() for name in SOURCE_FILES)


def compiled_whisper(name: str | None = None) -> Path:
    """The folder of COMPILED_FILES, which is built if missing or damaged."""
    return FORMAT.compiled(fetch_whisper(name), _compile)


def _compile(source: Path, folder: Path) -> None:
    import ml_dtypes  # noqa: F401  (teaches numpy bfloat16)

    if (source / WEIGHTS).stat().st_size > MAX_WEIGHTS_BYTES:
        raise NarcpError(f"{source / WEIGHTS} is over 1.6 GB; use a smaller Whisper.")

    def read(name: str) -> Singles:
        with safe_open(source / WEIGHTS, "np") as file:
            return np.asarray(file.get_tensor(f"model.{name}"), np.float32)

    logger.info("Compiling the speech model, once.")
    try:
        shape = WhisperShape.model_validate_json((source / CONFIG).read_bytes())
        with atomic_path(folder) as draft:
            draft.mkdir()
            for name in (CONFIG, GENERATION, TOKENIZER):
                write_json(draft / name, json.loads((source / name).read_bytes()))
            (draft / ENCODER).write_bytes(encoder_graph(shape, read))
            (draft / DECODER).write_bytes(decoder_graph(shape, read))
            np.save(draft / TOKENS, read("decoder.embed_tokens.weight").astype(np.float16))
            np.save(draft / POSITIONS, read("decoder.embed_positions.weight"))
            FORMAT.seal(draft)
    except (ValueError, SafetensorError) as error:
        raise NarcpError(
            f"{source} is no whole Whisper ({first_line(error)}); fetch it again, or set "
            f"{VARIABLE} to another."
        ) from None
