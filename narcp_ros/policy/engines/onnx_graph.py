"""The policy in fp32 as one ONNX graph, which reads its weights from the compiled folder."""

from pathlib import Path

import numpy as np

from narcp_ros.inference.decoder import PARTS
from narcp_ros.inference.onnx_graph import DecoderGraph
from narcp_ros.inference.tensors import TensorFile
from narcp_ros.policy.engines.compiled import Shape


class _PolicyGraph(DecoderGraph):
    stacks_heads = True

    def __init__(self, weights: TensorFile, shape: Shape) -> None:
        super().__init__(shape)
        self._weights = weights

    def norm(self, x: str, gain: str, name: str | None = None) -> str:
        square = self.op("ReduceMean", self.op("Pow", x, 2.0), axes=[-1])
        unit = self.op("Div", x, self.op("Sqrt", self.op("Add", square, self.shape.norm_epsilon)))
        return self.op("Mul", unit, self._weights.read(gain), name=name)

    def product(self, x: str, layer: int, part: str) -> str:
        key = f"{layer}.{part}"
        x = self.norm(x, f"{key}_norm") if PARTS[part][1] else x
        y = self.op("MatMul", x, self.stored(self._weights, key))
        return self.op("Add", y, self.stored(self._weights, f"{key}_bias")) if part == "qkv" else y

    def gate_and_up(self, both: str) -> tuple[str, str]:
        inner = self.shape.inner
        return self.cut(both, 1, 0, inner), self.cut(both, 1, inner, 2 * inner)


def write_graph(path: Path, weights: TensorFile, shape: Shape) -> None:
    rows = sum(shape.tails)
    inputs: dict[str, list[int | str]] = {
        "x": [rows, shape.width],
        "cos": [rows, shape.head_width],
        "sin": [rows, shape.head_width],
        "mask": [rows, "all_tokens"],
    }
    graph, x = _PolicyGraph(weights, shape), "x"
    ends = (np.cumsum(shape.tails) - 1).tolist()  # only each prompt's last token is read
    for number in range(shape.layers):
        keys, values = f"keys{number}", f"values{number}"
        inputs[keys] = inputs[values] = [shape.kv_heads, "prefix_tokens", shape.head_width]
        x, _, _ = graph.layer(x, number, keys, values, ends if number == shape.layers - 1 else None)
    columns = graph.op("Reshape", graph.norm(x, "final_norm", "hidden"), [shape.prompts, -1, 1])
    logits = graph.op("MatMul", graph.stored(weights, "word_rows"), columns)
    graph.op("Reshape", logits, [shape.prompts, -1], name="logits")
    outputs = {"logits": [shape.prompts, shape.candidates], "hidden": [shape.prompts, shape.width]}
    path.write_bytes(graph.model(inputs, outputs))
