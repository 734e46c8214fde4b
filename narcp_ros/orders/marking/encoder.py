"""A BERT encoder with the reader's LoRA merged in, on ONNX Runtime. Needs no torch."""

import json
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import numpy as np
from safetensors import safe_open
from safetensors.numpy import load_file, save
from tokenizers import Tokenizer

from narcp_ros.inference.base_model import Base, fetch
from narcp_ros.inference.onnx_graph import Graph
from narcp_ros.inference.onnx_runtime import start_session
from narcp_ros.inference.tensors import Singles
from narcp_ros.orders.bundle import EncoderShape
from narcp_ros.orders.marking.prompt import Prompt
from narcp_ros.support.errors import NarcpError
from narcp_ros.support.schema import validate

OVERRIDE = "NARCP_READER_BASE"  # a folder to use in place of the reader's base model
TOKENIZER, EMBEDDING, SMALL = "tokenizer.json", "embedding.npy", "small.safetensors"
# The parts of a layer, and what the base model calls them.
PRODUCTS = {
    "qkv": [f"attention.self.{part}" for part in ("query", "key", "value")],
    "mixed": ["attention.output.dense"],
    "inner": ["intermediate.dense"],
    "outer": ["output.dense"],
}
NORMS = {"first_norm": ["attention.output.LayerNorm"], "last_norm": ["output.LayerNorm"]}
_SMALL_WEIGHTS = ("marks", "words", "head", "votes", "bias")
ReadWeight = Callable[[str], Singles]


def base_folder(base: Base) -> Path:
    return fetch(os.environ.get(OVERRIDE) or str(Path(base.relative_to or "", base.name)))


def read_base(
    folder: Path, layers: int | None, frozen_layers: int
) -> tuple[EncoderShape, ReadWeight, Tokenizer]:
    config = json.loads((folder / "config.json").read_bytes())
    if (config.get("model_type"), config.get("hidden_act")) != ("bert", "gelu"):
        raise NarcpError(f"{folder} holds no BERT model; choose another base for the reader.")
    count = min(layers or 48, config["num_hidden_layers"])
    sizes = {"layers": count, "frozen_layers": min(frozen_layers, count - 1)}
    sizes |= {"width": config["hidden_size"], "heads": config["num_attention_heads"]}
    sizes["norm_epsilon"] = config["layer_norm_eps"]

    def read(name: str) -> Singles:
        with safe_open(folder / "model.safetensors", "np") as file:
            return np.asarray(file.get_tensor(name), np.float32)

    shape = validate(EncoderShape, sizes, folder, "choose another base")
    return shape, read, Tokenizer.from_file(str(folder / TOKENIZER))


def stacked(read: ReadWeight, parts: Sequence[str]) -> list[Singles]:
    """The weights of these parts, one after another, and their biases."""
    return [np.concatenate([read(f"{p}.{kind}") for p in parts]) for kind in ("weight", "bias")]


def compiled_files(shape: EncoderShape) -> list[str]:
    """A graph for each layer keeps the memory of compiling and loading small."""
    return [TOKENIZER, EMBEDDING, SMALL, *(f"layer{n}.onnx" for n in range(shape.layers))]


def compile_encoder(
    base: Path, shape: EncoderShape, learned: Mapping[str, Singles], folder: Path
) -> None:
    _, read, tokenizer = read_base(base, shape.layers, shape.frozen_layers)
    (folder / TOKENIZER).write_text(tokenizer.to_str(), encoding="utf-8")
    np.save(folder / EMBEDDING, read("embeddings.word_embeddings.weight").astype(np.float16))
    small = {name: learned[name].astype(np.float32) for name in _SMALL_WEIGHTS}
    small["own_tokens"] = learned["own_tokens"]
    small["positions"] = read("embeddings.position_embeddings.weight").copy()
    small["positions"] += read("embeddings.token_type_embeddings.weight")[0]
    (folder / SMALL).write_bytes(save(small))
    for layer in range(shape.layers):
        (folder / f"layer{layer}.onnx").write_bytes(_layer_graph(read, shape, learned, layer))


def _layer_graph(
    read: ReadWeight, shape: EncoderShape, learned: Mapping[str, Singles], layer: int
) -> bytes:
    """`x` (tokens, width) in and `y` out. `marks` is added to `x`, after the embeddings' norm."""
    graph = Graph()
    op = graph.op

    def own(name: str) -> list[Singles]:
        return stacked(read, [f"encoder.layer.{layer}.{p}" for p in (PRODUCTS | NORMS)[name]])

    def product(x: str, name: str) -> str:
        weights, bias = own(name)
        weights = weights.T
        if layer >= shape.frozen_layers:
            down, up = (learned[f"{layer}_{name}_{p}"].astype(np.float32) for p in ("down", "up"))
            weights = weights + down @ up
        return op("Add", op("MatMul", x, np.ascontiguousarray(weights)), bias)

    def norm(x: str, gain_and_bias: list[Singles], name: str | None = None) -> str:
        return op("LayerNormalization", x, *gain_and_bias, epsilon=shape.norm_epsilon, name=name)

    x = "x" if layer else norm("x", stacked(read, ["embeddings.LayerNorm"]))
    x = op("Add", x, "marks")
    three = op("Reshape", product(x, "qkv"), [0, 3, shape.heads, -1])
    queries, keys, values = (
        op("Transpose", op("Gather", three, index, axis=1), perm=order)
        for index, order in enumerate(([1, 0, 2], [1, 2, 0], [1, 0, 2]))
    )
    scores = op("Mul", op("MatMul", queries, keys), (shape.width / shape.heads) ** -0.5)
    seen = op("Transpose", op("MatMul", op("Softmax", scores), values), perm=[1, 0, 2])
    x = norm(op("Add", x, product(op("Reshape", seen, [0, -1]), "mixed")), own("first_norm"))
    inner = product(x, "inner")
    inner = op("Mul", op("Mul", inner, op("Add", op("Erf", op("Div", inner, 2**0.5)), 1.0)), 0.5)
    norm(op("Add", x, product(inner, "outer")), own("last_norm"), "y")
    return graph.model({"x": None, "marks": None}, {"y": None})


class Encoder:
    def __init__(self, folder: Path, shape: EncoderShape, threads: int) -> None:
        self._shape, self._small = shape, load_file(folder / SMALL)
        self._embedding = np.load(folder / EMBEDDING, mmap_mode="r")
        self._layers = [start_session(folder / name, threads) for name in compiled_files(shape)[3:]]

    def scores(self, prompt: Prompt) -> Singles:
        """The head's columns for each word."""
        small = self._small
        x = self._embedding[prompt.tokens] + small["positions"][: len(prompt.tokens)]
        marks = small["marks"][prompt.marks] + small["marks"][prompt.standing_mark]
        rows, own = np.nonzero(np.array(prompt.tokens)[:, None] == small["own_tokens"])
        marks[rows] += small["words"][own]
        for layer, session in enumerate(self._layers):
            added = marks * np.float32(layer == self._shape.frozen_layers)
            (x,) = session.run(None, {"x": x, "marks": added})
        # Not `@`: BLAS would start threads of its own, which spin beside the control loop.
        out: Singles = np.einsum("rw,wc->rc", x, small["head"]) + small["bias"]
        out[rows] += small["votes"][own]
        return out[prompt.word_rows]
