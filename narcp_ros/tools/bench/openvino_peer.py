"""OpenVINO as it comes, on our ONNX graph: so it has the cached prefix and the trimmed layer."""

import sys

from narcp_ros.inference.tensors import Singles
from narcp_ros.policy.engines.compiled import GRAPH, Compiled
from narcp_ros.policy.engines.onnx_engine import GraphEngine
from narcp_ros.support.errors import require


class OpenVinoPeer(GraphEngine):
    name = "openvino"

    def __init__(self, compiled: Compiled, threads: int) -> None:
        super().__init__(compiled)
        # OpenVINO reports its use over the network unless this import fails.
        sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]
        self._openvino, self._threads = require("openvino", "peers"), threads

    def _context(self, prefixes: list[list[int]]) -> dict[str, Singles]:
        inputs, core = super()._context(prefixes), self._openvino.Core()
        model = core.read_model(self.compiled.folder / GRAPH)
        model.reshape({name: list(array.shape) for name, array in inputs.items()})  # static: faster
        settings = {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_NUM_THREADS": self._threads}
        built = core.compile_model(model, "CPU", {**settings, "ENABLE_CPU_PINNING": False})
        self.setting = str(built.get_property("INFERENCE_PRECISION_HINT").get_type_name())
        self._request = built.create_infer_request()
        for name, array in inputs.items():
            self._request.get_tensor(name).data[:] = array
        return inputs

    def _run(self, tokens: list[int], context: dict[str, Singles]) -> tuple[Singles, Singles]:
        outputs = self._request.infer({"x": self._embedding[tokens]}, share_outputs=True)
        return outputs["logits"], outputs["hidden"]
