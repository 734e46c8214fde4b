"""Whisper's encoder and decoder as ONNX graphs, built from its weights."""

from collections.abc import Callable

import numpy as np
from onnx import TensorProto
from pydantic import BaseModel, PositiveInt

from narcp_ros.inference.onnx_graph import Graph
from narcp_ros.inference.tensors import Singles


class WhisperShape(BaseModel):
    """The part of config.json that the graphs need."""

    d_model: PositiveInt
    num_mel_bins: PositiveInt
    encoder_layers: PositiveInt
    decoder_layers: PositiveInt
    encoder_attention_heads: PositiveInt
    decoder_attention_heads: PositiveInt

    def each_layer(self, prefix: str) -> list[str]:
        """Names of the decoder's keys, (heads, width, rows), and values, (heads, rows, width)."""
        return [f"{prefix}_{kind}{n}" for n in range(self.decoder_layers) for kind in "kv"]


class _WhisperGraph(Graph):
    def __init__(self, shape: WhisperShape, read: Callable[[str], Singles]) -> None:
        super().__init__()
        self._width, self._read = shape.d_model, read

    def product(self, x: str, weights: Singles) -> str:
        """In 8 bits, with a scale for each row of `x` and each output."""
        op = self.op
        scales = np.abs(weights).max(axis=1) / np.float32(127) + np.float32(1e-20)
        # Both unsigned: with signed weights, CPUs without VNNI would saturate.
        whole, zero = (np.rint(weights.T / scales) + 128).astype(np.uint8), np.uint8(128)
        step = op("Div", op("Add", op("ReduceMax", op("Abs", x), axes=[-1]), 1e-20), 127.0)
        rows = op("QuantizeLinear", op("Div", x, step), 1.0, zero)
        sums = op("Cast", op("MatMulInteger", rows, whole, zero, zero), to=TensorProto.FLOAT)
        return op("Mul", op("Mul", sums, scales), step)

    def linear(self, x: str, name: str) -> str:
        out = self.product(x, self._read(f"{name}.weight"))
        return out if name.endswith("k_proj") else self.op("Add", out, self._read(f"{name}.bias"))

    def norm(self, x: str, name: str) -> str:
        gain, bias = (self._read(f"{name}.{part}") for part in ("weight", "bias"))
        return self.op("LayerNormalization", x, gain, bias)

    def gelu(self, x: str) -> str:
        op = self.op
        return op("Mul", op("Mul", x, op("Add", op("Erf", op("Div", x, 2**0.5)), 1.0)), 0.5)

    def split(self, x: str, name: str, kind: str, heads: int) -> str:
        """The queries, keys or values of the attention `name`, by head."""
        rows = self.op("Reshape", self.linear(x, f"{name}.{kind}_proj"), [0, heads, -1])
        return self.op("Transpose", rows, perm=[1, 2, 0] if kind == "k" else [1, 0, 2])

    def attend(self, x: str, name: str, heads: int, keys: str, values: str, mask: str = "") -> str:
        op = self.op
        queries = op("Mul", self.split(x, name, "q", heads), (self._width / heads) ** -0.5)
        scores = op("MatMul", queries, keys)
        shares = op("Softmax", op("Add", scores, mask) if mask else scores)
        rows = op("Transpose", op("MatMul", shares, values), perm=[1, 0, 2])
        return self.linear(op("Reshape", rows, [0, -1]), f"{name}.out_proj")

    def feed_forward(self, x: str, layer: str) -> str:
        inner = self.linear(self.norm(x, f"{layer}.final_layer_norm"), f"{layer}.fc1")
        return self.op("Add", x, self.linear(self.gelu(inner), f"{layer}.fc2"))


def encoder_graph(shape: WhisperShape, read: Callable[[str], Singles]) -> bytes:
    """`mel` (1, bins, up to 3000 frames) in; each decoder layer's keys and values of it out."""
    graph, x, heads = _WhisperGraph(shape, read), "mel", shape.encoder_attention_heads
    op = graph.op
    for n in (1, 2):
        weights = (read(f"encoder.conv{n}.{part}") for part in ("weight", "bias"))
        x = graph.gelu(op("Conv", x, *weights, pads=[1, 1], strides=[n]))
    x = op("Transpose", op("Squeeze", x, [0]))
    rows = op("Shape", x, end=1)
    x = op("Add", x, op("Slice", read("encoder.embed_positions.weight"), [0], rows))
    for layer in (f"encoder.layers.{n}" for n in range(shape.encoder_layers)):
        normed, name = graph.norm(x, f"{layer}.self_attn_layer_norm"), f"{layer}.self_attn"
        keys, values = (graph.split(normed, name, kind, heads) for kind in "kv")
        x = graph.feed_forward(op("Add", x, graph.attend(normed, name, heads, keys, values)), layer)
    x = graph.norm(x, "encoder.layer_norm")
    for n in range(shape.decoder_layers):
        for kind in "kv":
            name, heads = f"decoder.layers.{n}.encoder_attn", shape.decoder_attention_heads
            op("Identity", graph.split(x, name, kind, heads), name=f"sound_{kind}{n}")
    return graph.model({"mel": None}, dict.fromkeys(shape.each_layer("sound")))


def decoder_graph(shape: WhisperShape, read: Callable[[str], Singles]) -> bytes:
    """New rows `x` (rows, width) and an additive `mask` in; `logits` of the rows `asked` out.

    The keys and values `past_*` come out as `kept_*`, with those of the new rows after them.
    """
    graph, x, heads = _WhisperGraph(shape, read), "x", shape.decoder_attention_heads
    op = graph.op
    for n in range(shape.decoder_layers):
        layer = f"decoder.layers.{n}"
        normed, name = graph.norm(x, f"{layer}.self_attn_layer_norm"), f"{layer}.self_attn"
        for kind, axis in (("k", 2), ("v", 1)):
            new = graph.split(normed, name, kind, heads)
            op("Concat", f"past_{kind}{n}", new, axis=axis, name=f"kept_{kind}{n}")
        x = op("Add", x, graph.attend(normed, name, heads, f"kept_k{n}", f"kept_v{n}", "mask"))
        normed, name = graph.norm(x, f"{layer}.encoder_attn_layer_norm"), f"{layer}.encoder_attn"
        x = op("Add", x, graph.attend(normed, name, heads, f"sound_k{n}", f"sound_v{n}"))
        x = graph.feed_forward(x, layer)
    asked = op("Cast", "asked", to=TensorProto.INT64)
    last = graph.norm(op("Gather", x, asked), "decoder.layer_norm")
    op("Identity", graph.product(last, read("decoder.embed_tokens.weight")), name="logits")
    inputs = ["x", "mask", "asked", *shape.each_layer("sound"), *shape.each_layer("past")]
    return graph.model(dict.fromkeys(inputs), dict.fromkeys(["logits", *shape.each_layer("kept")]))
