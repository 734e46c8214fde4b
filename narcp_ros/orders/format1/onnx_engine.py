"""The reader's decoder on ONNX Runtime, from the same 8-bit weights. It needs no compiler."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto

from narcp_ros.inference.decoder import PARTS
from narcp_ros.inference.onnx_graph import DecoderGraph
from narcp_ros.inference.onnx_runtime import start_session
from narcp_ros.inference.quantise import TILE
from narcp_ros.inference.tensors import Singles
from narcp_ros.orders.bundle import Shape
from narcp_ros.orders.format1.engines import read_layer

_INPUTS = ("x", "cos", "sin", "mask", "keys", "values")


class _LayerGraph(DecoderGraph):
    """One layer. A graph for each keeps the memory of loading small."""

    stacks_heads = False

    def __init__(self, folder: Path, number: int, shape: Shape) -> None:
        super().__init__(shape)
        self._products = read_layer(folder, number, shape)
        outputs = self.layer("x", number, "keys", "values")
        self.written = self.model(dict.fromkeys(_INPUTS), dict.fromkeys(outputs))

    def product(self, x: str, layer: int, part: str) -> str:
        op, (tiles, before, after) = self.op, self._products[part]
        if PARTS[part][1]:  # the norm's gain is in the weights
            square = op("ReduceMean", op("Mul", x, x), axes=[-1])
            x = op("Div", x, op("Sqrt", op("Add", square, self.shape.norm_epsilon)))
        smooth = op("Add", op("Mul", x, before[0]), before[1])
        step = op("Div", op("Add", op("ReduceMax", op("Abs", smooth), axes=[-1]), 1e-20), 127.0)
        # Both unsigned: with signed weights, CPUs without VNNI would saturate.
        zero = np.uint8(128)
        weights = tiles.transpose(1, 3, 0, 2).reshape(before.shape[1], -1).view(np.uint8) ^ zero
        whole = op("QuantizeLinear", op("Div", smooth, step), 1.0, zero)
        sums = op("Cast", op("MatMulInteger", whole, weights, zero, zero), to=TensorProto.FLOAT)
        return op("Add", op("Mul", op("Mul", sums, step), after[0]), after[1])

    def gate_and_up(self, both: str) -> tuple[str, str]:
        op = self.op
        tiles = op("Reshape", both, [0, -1, 2, TILE // 2])
        gate, up = (op("Reshape", op("Gather", tiles, half, axis=2), [0, -1]) for half in (0, 1))
        return gate, up


class OnnxEngine:
    name = "onnx"

    def __init__(
        self, folder: Path, shape: Shape, opening: Sequence[Singles], threads: int
    ) -> None:
        self._sessions = [
            start_session(_LayerGraph(folder, number, shape).written, threads)
            for number in range(shape.layers)
        ]
        self._causal_layers = shape.causal_layers
        self._cache = [list(pair) for pair in zip(*opening, strict=True)]

    def extend(self, x: Singles, cos: Singles, sin: Singles, masks: NDArray[np.bool_]) -> Singles:
        added, cached = np.where(masks, np.float32(0), np.float32(-1e30)), masks.shape[2] - len(x)
        for number, session in enumerate(self._sessions):
            kept = (part[:, :cached] for part in self._cache[number])
            inputs = (x, cos, sin, added[int(number >= self._causal_layers)], *kept)
            x, *self._cache[number] = session.run(None, dict(zip(_INPUTS, inputs, strict=True)))
        return x
