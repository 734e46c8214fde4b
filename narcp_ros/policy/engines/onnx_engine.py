"""The merged model in fp32 on ONNX Runtime. It needs no compiler and no special CPU."""

import numpy as np

from narcp_ros.inference.onnx_runtime import start_session
from narcp_ros.inference.tensors import Singles
from narcp_ros.policy.engines.compiled import GRAPH, Compiled
from narcp_ros.policy.engines.prefix import causal_mask
from narcp_ros.policy.engines.tail_engine import TailEngine


class GraphEngine(TailEngine[dict[str, Singles]]):
    """Prepares the inputs of the compiled ONNX graph."""

    def __init__(self, compiled: Compiled) -> None:
        super().__init__(compiled)
        self._embedding = compiled.weights.mapped("embedding")

    def _context(self, prefixes: list[list[int]]) -> dict[str, Singles]:
        prefix, tails = self._prefix(prefixes), self.compiled.shape.tails
        prompts = np.arange(len(tails))
        own_prefix = np.repeat(prompts, tails)[:, None] == np.repeat(prompts, prefix.lengths)
        mask = np.hstack([np.where(own_prefix, 0, -1e30), causal_mask(tails)]).astype(np.float32)
        inputs = {"cos": prefix.cos, "sin": prefix.sin, "mask": mask}
        for number, (keys, values) in enumerate(zip(prefix.keys, prefix.values, strict=True)):
            inputs |= {f"keys{number}": keys, f"values{number}": values}
        return inputs


class OnnxEngine(GraphEngine):
    name = "onnx"

    def __init__(self, compiled: Compiled, threads: int, graph: bytes | None = None) -> None:
        super().__init__(compiled)
        self._session = start_session(graph or compiled.folder / GRAPH, threads, every_period=True)

    def _run(self, tokens: list[int], context: dict[str, Singles]) -> tuple[Singles, Singles]:
        logits, hidden = self._session.run(None, {"x": self._embedding[tokens], **context})
        return logits, hidden
