"""Builds ONNX graphs: any, operator by operator, and the layers of a Llama-style decoder."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, helper, numpy_helper

from narcp_ros.inference.decoder import DecoderShape
from narcp_ros.inference.tensors import TensorFile

Ends = Mapping[str, Sequence[int | str] | None]  # fp32 inputs or outputs, with shapes if known


class Graph:
    """Values are known by their names."""

    def __init__(self) -> None:
        self._nodes: list[NodeProto] = []
        self._constants: list[TensorProto] = []

    def op(self, kind: str, *inputs: Any, name: str | None = None, **attributes: Any) -> str:
        """An input that is no name becomes a constant."""
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        name = name or f"{kind}{len(self._nodes)}"
        self._nodes.append(helper.make_node(kind, names, [name], **attributes))
        return name

    def _constant(self, value: Any) -> str:
        array = np.asarray(value, np.float32 if isinstance(value, float) else None)
        self._constants.append(numpy_helper.from_array(array, f"constant{len(self._constants)}"))
        return self._constants[-1].name

    def stored(self, file: TensorFile, name: str) -> str:
        """An fp32 constant that stays in `file`, which must lie beside the graph's own."""
        offset, dims, _ = file.layout(name)
        tensor = TensorProto(name=name, dims=dims, data_type=TensorProto.FLOAT)
        tensor.data_location = TensorProto.EXTERNAL
        place = {"location": file.path.name, "offset": offset, "length": 4 * np.prod(dims)}
        for key, value in place.items():
            tensor.external_data.add(key=key, value=str(value))
        self._constants.append(tensor)
        return name

    def cut(self, x: str, axis: int, start: int, end: int) -> str:
        return self.op("Slice", x, [start], [end], [axis])

    def model(self, inputs: Ends, outputs: Ends) -> bytes:
        ins, outs = (
            [helper.make_tensor_value_info(n, TensorProto.FLOAT, dims) for n, dims in ends.items()]
            for ends in (inputs, outputs)
        )
        graph = helper.make_graph(self._nodes, "narcp", ins, outs, self._constants)
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
        return bytes(model.SerializeToString())


class DecoderGraph(Graph, ABC):
    """Has the inputs `cos` and `sin` (rows, head width), and an additive `mask` (rows, tokens)."""

    # The heads that share a key become extra rows of one product. That is faster, but ONNX Runtime
    # adds a lone row up in another order, so it changes the last bits of a graph that reads one.
    stacks_heads: bool

    def __init__(self, shape: DecoderShape) -> None:
        super().__init__()
        self.shape = shape

    @abstractmethod
    def product(self, x: str, layer: int, part: str) -> str:
        """One of PARTS, with the norm before it."""

    @abstractmethod
    def gate_and_up(self, both: str) -> tuple[str, str]:
        """Splits the output of the product gate_up."""

    def layer(
        self, x: str, number: int, keys: str, values: str, read: Sequence[int] | None = None
    ) -> tuple[str, str, str]:
        """The layer's output, and the keys and values with the new rows' after them.

        `keys` and `values` are (kv heads, tokens, head width). With `read`, only those rows are
        finished.
        """
        op, shape, mask = self.op, self.shape, "mask"
        kv_end = shape.heads + shape.kv_heads
        qkv = op("Reshape", self.product(x, number, "qkv"), [0, -1, shape.head_width])
        heads = op("Transpose", qkv, perm=[1, 0, 2])
        rotated = self._rotate(self.cut(heads, 0, 0, kv_end))
        query = self.cut(rotated, 0, 0, shape.heads)
        keys = op("Concat", keys, self.cut(rotated, 0, shape.heads, kv_end), axis=1)
        values = op("Concat", values, self.cut(heads, 0, kv_end, kv_end + shape.kv_heads), axis=1)
        if read is not None:
            x, mask = op("Gather", x, read), op("Gather", mask, read)
            query = op("Gather", query, read, axis=1)
        x = op("Add", x, self.product(self._attend(query, keys, values, mask), number, "out"))
        gate, up = self.gate_and_up(self.product(x, number, "gate_up"))
        inner = op("Mul", op("Mul", gate, op("Sigmoid", gate)), up)
        return op("Add", x, self.product(inner, number, "down")), keys, values

    def _rotate(self, x: str) -> str:
        op, half = self.op, self.shape.head_width // 2
        turned = [op("Neg", self.cut(x, 2, half, 2 * half)), self.cut(x, 2, 0, half)]
        return op("Add", op("Mul", x, "cos"), op("Mul", op("Concat", *turned, axis=2), "sin"))

    def _attend(self, query: str, keys: str, values: str, mask: str) -> str:
        op, shape = self.op, self.shape
        group = shape.heads // shape.kv_heads
        if self.stacks_heads:
            query = op("Reshape", query, [shape.kv_heads, -1, shape.head_width])
            mask = op("Concat", *[mask] * group, axis=0)
        else:
            keys, values = (
                op("Gather", x, np.arange(shape.heads) // group) for x in (keys, values)
            )
        scores = op("MatMul", query, op("Transpose", keys, perm=[0, 2, 1]))
        scores = op("Add", op("Mul", scores, shape.head_width**-0.5), mask)
        attended = op("MatMul", op("Softmax", scores), values)
        by_head = op("Reshape", attended, [shape.heads, -1, shape.head_width])
        return op("Reshape", op("Transpose", by_head, perm=[1, 0, 2]), [0, -1])
