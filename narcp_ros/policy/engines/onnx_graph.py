"""Writes the decoder as an ONNX graph that reads its weights from the compiled folder."""

from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from narcp_ros.policy.engines.compiled import Shape, TensorFile


class _Graph:
    def __init__(self, weights: TensorFile, shape: Shape) -> None:
        self._weights, self._shape = weights, shape
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []

    def op(self, kind: str, *inputs: str, name: str | None = None, **attributes: Any) -> str:
        name = name or f"{kind}{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, inputs, [name], **attributes))
        return name

    def constant(self, values: Any, dtype: type[np.generic] = np.int64) -> str:
        name = f"constant{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(values, dtype), name))
        return name

    def weight(self, name: str) -> str:
        offset, dims, _ = self._weights.layout(name)
        tensor = TensorProto(name=name, dims=dims, data_type=TensorProto.FLOAT)
        tensor.data_location = TensorProto.EXTERNAL
        place = {"location": self._weights.path.name, "offset": offset, "length": 4 * np.prod(dims)}
        for key, value in place.items():
            tensor.external_data.add(key=key, value=str(value))
        self.constants.append(tensor)
        return name

    def reshape(self, x: str, *dims: int, name: str | None = None) -> str:
        return self.op("Reshape", x, self.constant(dims), name=name)

    def cut(self, x: str, axis: int, start: int, end: int) -> str:
        return self.op("Slice", x, *(self.constant([n]) for n in (start, end, axis)))

    def norm(self, x: str, gain: str, name: str | None = None) -> str:
        square = self.op("ReduceMean", self.op("Pow", x, self.constant(2, np.float32)), axes=[-1])
        padded = self.op("Add", square, self.constant(self._shape.norm_epsilon, np.float32))
        unit = self.op("Div", x, self.op("Sqrt", padded))
        return self.op("Mul", unit, self.constant(self._weights.read(gain), np.float32), name=name)

    def rotate(self, x: str) -> str:
        half = self._shape.head_width // 2
        turned = [self.op("Neg", self.cut(x, 2, half, 2 * half)), self.cut(x, 2, 0, half)]
        sine_part = self.op("Mul", self.op("Concat", *turned, axis=2), "sin")
        return self.op("Add", self.op("Mul", x, "cos"), sine_part)

    def layer(self, x: str, number: int) -> str:
        shape, mask = self._shape, "mask"
        rows, kv_end = sum(shape.tails), shape.heads + shape.kv_heads
        qkv = self.op("MatMul", self.norm(x, f"{number}.qkv_norm"), self.weight(f"{number}.qkv"))
        qkv = self.op("Add", qkv, self.weight(f"{number}.qkv_bias"))
        heads = self.op("Transpose", self.reshape(qkv, rows, -1, shape.head_width), perm=[1, 0, 2])
        rotated = self.rotate(self.cut(heads, 0, 0, kv_end))
        query, key = self.cut(rotated, 0, 0, shape.heads), self.cut(rotated, 0, shape.heads, kv_end)
        value = self.cut(heads, 0, kv_end, kv_end + shape.kv_heads)
        key = self.op("Concat", f"keys{number}", key, axis=1)
        value = self.op("Concat", f"values{number}", value, axis=1)
        if number == shape.layers - 1:  # only each prompt's last token is read
            ends, rows = self.constant(np.cumsum(shape.tails) - 1), shape.prompts
            x, mask = self.op("Gather", x, ends), self.op("Gather", mask, ends)
            query = self.op("Gather", query, ends, axis=1)
        # The heads that share a key become extra rows of one product.
        query = self.reshape(query, shape.kv_heads, -1, shape.head_width)
        scores = self.op("MatMul", query, self.op("Transpose", key, perm=[0, 2, 1]))
        scores = self.op("Mul", scores, self.constant(shape.head_width**-0.5, np.float32))
        mask = self.op("Concat", *[mask] * (shape.heads // shape.kv_heads), axis=0)
        attended = self.op("MatMul", self.op("Softmax", self.op("Add", scores, mask)), value)
        attended = self.op(
            "Transpose", self.reshape(attended, shape.heads, rows, -1), perm=[1, 0, 2]
        )
        out = self.op("MatMul", self.reshape(attended, rows, -1), self.weight(f"{number}.out"))
        x = self.op("Add", x, out)
        normed = self.norm(x, f"{number}.gate_up_norm")
        both = self.op("MatMul", normed, self.weight(f"{number}.gate_up"))
        gate, up = (
            self.cut(both, 1, 0, shape.inner),
            self.cut(both, 1, shape.inner, 2 * shape.inner),
        )
        inner = self.op("Mul", self.op("Mul", gate, self.op("Sigmoid", gate)), up)
        return self.op("Add", x, self.op("MatMul", inner, self.weight(f"{number}.down")))


def write_graph(path: Path, weights: TensorFile, shape: Shape) -> None:
    graph, x = _Graph(weights, shape), "x"
    for number in range(shape.layers):
        x = graph.layer(x, number)
    hidden = graph.norm(x, "final_norm", name="hidden")
    logits = graph.op(
        "MatMul", graph.weight("word_rows"), graph.reshape(hidden, shape.prompts, -1, 1)
    )
    graph.reshape(logits, shape.prompts, -1, name="logits")

    rows = sum(shape.tails)
    inputs: dict[str, list[int | str]] = {
        "x": [rows, shape.width],
        "cos": [rows, shape.head_width],
        "sin": [rows, shape.head_width],
        "mask": [rows, "all_tokens"],
    }
    for number in range(shape.layers):
        for kind in ("keys", "values"):
            inputs[f"{kind}{number}"] = [shape.kv_heads, "prefix_tokens", shape.head_width]
    outputs = {"logits": [shape.prompts, shape.candidates], "hidden": [shape.prompts, shape.width]}
    ins, outs = (
        [helper.make_tensor_value_info(n, TensorProto.FLOAT, dims) for n, dims in ends.items()]
        for ends in (inputs, outputs)
    )
    whole = helper.make_graph(graph.nodes, "narcp", ins, outs, graph.constants)
    model = helper.make_model(whole, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    path.write_bytes(model.SerializeToString())
