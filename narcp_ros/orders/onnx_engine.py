"""The reader's decoder on ONNX Runtime, from the same 8-bit weights. It needs no compiler."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

from narcp_ros.orders.bundle import Shape
from narcp_ros.orders.engines import read_layer
from narcp_ros.orders.prompt import Singles
from narcp_ros.policy.engines.quantise import TILE

_INPUTS = ("x", "cos", "sin", "mask", "keys", "values")


class _Layer:
    """Builds the graph of one layer. A graph for each keeps the memory of loading small."""

    def __init__(self, products: dict[str, list[NDArray[Any]]], shape: Shape) -> None:
        self._products, self._shape = products, shape
        self._nodes: list[Any] = []
        self._constants: list[TensorProto] = []

    def op(self, kind: str, *inputs: Any, **attributes: Any) -> str:
        """An input that is no name becomes a constant."""
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        name = f"{kind}{len(self._nodes)}"
        self._nodes.append(helper.make_node(kind, names, [name], **attributes))
        return name

    def _constant(self, value: Any) -> str:
        array = np.asarray(value, np.float32 if isinstance(value, float) else None)
        self._constants.append(numpy_helper.from_array(array, f"c{len(self._constants)}"))
        return self._constants[-1].name

    def _product(self, x: str, name: str, normed: bool) -> str:
        op, (tiles, before, after) = self.op, self._products[name]
        if normed:
            square = op("ReduceMean", op("Mul", x, x), axes=[-1])
            x = op("Div", x, op("Sqrt", op("Add", square, self._shape.norm_epsilon)))
        smooth = op("Add", op("Mul", x, before[0]), before[1])
        step = op("Div", op("Add", op("ReduceMax", op("Abs", smooth), axes=[-1]), 1e-20), 127.0)
        # Both unsigned: with signed weights, CPUs without VNNI would saturate.
        zero = np.uint8(128)
        weights = tiles.transpose(1, 3, 0, 2).reshape(before.shape[1], -1).view(np.uint8) ^ zero
        whole = op("QuantizeLinear", op("Div", smooth, step), 1.0, zero)
        sums = op("Cast", op("MatMulInteger", whole, weights, zero, zero), to=TensorProto.FLOAT)
        return op("Add", op("Mul", op("Mul", sums, step), after[0]), after[1])

    def model(self) -> bytes:
        op, shape = self.op, self._shape
        width, kv_end = shape.head_width, shape.heads + shape.kv_heads
        qkv = op("Reshape", self._product("x", "qkv", True), [0, -1, width])
        heads = op("Transpose", qkv, perm=[1, 0, 2])
        both = op("Slice", heads, [0], [kv_end])
        swapped = op("Gather", both, np.roll(np.arange(width), width // 2), axis=2)
        signed = op("Mul", "sin", np.repeat(np.array([-1, 1], np.float32), width // 2))
        both = op("Add", op("Mul", both, "cos"), op("Mul", swapped, signed))
        keys = op("Concat", "keys", op("Slice", both, [shape.heads], [kv_end]), axis=1)
        values = op("Concat", "values", op("Slice", heads, [kv_end], [2 * kv_end]), axis=1)
        shared = np.arange(shape.heads) // (shape.heads // shape.kv_heads)
        across = op("Transpose", op("Gather", keys, shared), perm=[0, 2, 1])
        scores = op("Mul", op("MatMul", op("Slice", both, [0], [shape.heads]), across), width**-0.5)
        mixed = op("MatMul", op("Softmax", op("Add", scores, "mask")), op("Gather", values, shared))
        attended = op("Reshape", op("Transpose", mixed, perm=[1, 0, 2]), [0, -1])
        x = op("Add", "x", self._product(attended, "out", False))
        tiles = op("Reshape", self._product(x, "gate_up", True), [0, -1, 2, TILE // 2])
        gate, up = (op("Gather", tiles, half, axis=2) for half in (0, 1))
        inner = op("Reshape", op("Mul", op("Mul", gate, op("Sigmoid", gate)), up), [0, -1])
        x = op("Add", x, self._product(inner, "down", False))
        ins, outs = (
            [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in names]
            for names in (_INPUTS, (x, keys, values))
        )
        graph = helper.make_graph(self._nodes, "layer", ins, outs, self._constants)
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
        return bytes(model.SerializeToString())


class OnnxEngine:
    name = "onnx"

    def __init__(
        self, folder: Path, shape: Shape, opening: Sequence[Singles], threads: int
    ) -> None:
        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = 3
        options.enable_cpu_mem_arena = False
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        self._sessions = [
            onnxruntime.InferenceSession(
                _Layer(read_layer(folder, number, shape), shape).model(),
                options,
                providers=["CPUExecutionProvider"],
            )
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
