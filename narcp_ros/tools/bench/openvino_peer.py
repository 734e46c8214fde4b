"""OpenVINO as it comes, on our ONNX graph: so it has the cached prefix and the trimmed layer."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Any

from narcp_ros.inference.tensors import Singles
from narcp_ros.policy.engines.compiled import GRAPH, Compiled
from narcp_ros.policy.engines.onnx_engine import GraphEngine
from narcp_ros.support.errors import require
from narcp_ros.tasks.writer import Prefixes

CALIBRATION_STATES = 300  # NNCF's default


class OpenVinoPeer(GraphEngine):
    name = "openvino"

    def __init__(self, compiled: Compiled, threads: int) -> None:
        super().__init__(compiled)
        # OpenVINO and NNCF report their use over the network unless this import fails.
        sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]
        self._core, self._threads = require("openvino", "peers").Core(), threads
        self._model = self._core.read_model(compiled.folder / GRAPH)
        self._precision = ""

    def _context(self, prefixes: list[list[int]]) -> Any:
        inputs, model = super()._context(prefixes), self._model.clone()
        model.reshape({name: list(array.shape) for name, array in inputs.items()})  # static: faster
        settings = {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_NUM_THREADS": self._threads}
        built = self._core.compile_model(model, "CPU", {**settings, "ENABLE_CPU_PINNING": False})
        hint = built.get_property("INFERENCE_PRECISION_HINT").get_type_name()
        self.setting = self._precision or str(hint)
        request = built.create_infer_request()
        for name, array in inputs.items():
            request.get_tensor(name).data[:] = array
        return request

    def _run(self, tokens: list[int], context: Any) -> tuple[Singles, Singles]:
        outputs = context.infer({"x": self._embedding[tokens]}, share_outputs=True)
        return outputs["logits"], outputs["hidden"]


@contextmanager
def _nncf() -> Iterator[Any]:
    """Its progress bars stay out of the results."""
    with redirect_stdout(sys.stderr):
        nncf = require("nncf", "peers")
        nncf.set_log_level(logging.ERROR)
        yield nncf


class OpenVinoInt8Peer(OpenVinoPeer):
    """NNCF's quantisation for transformers, calibrated on states of the policy's own flights."""

    name = "openvino_int8"

    def __init__(self, compiled: Compiled, threads: int, prefixes: Prefixes) -> None:
        """`prefixes` are those of the default labels."""
        super().__init__(compiled, threads)
        fixed = GraphEngine._context(self, self._prefix_tokens(prefixes))
        samples = [
            {"x": self._embedding[self._tail_tokens(texts, list(map(len, prefixes)))], **fixed}
            for texts in compiled.manifest.check_prompts[:CALIBRATION_STATES]
        ]
        with _nncf() as nncf:
            kind = nncf.ModelType.TRANSFORMER
            self._model = nncf.quantize(self._model, nncf.Dataset(samples), model_type=kind)
        self._precision = "NNCF's quantize, for transformers"


class OpenVinoWeightsPeer(OpenVinoPeer):
    """NNCF's way for large language models: the weights alone, with no calibration."""

    name = "openvino_w8"

    def __init__(self, compiled: Compiled, threads: int) -> None:
        super().__init__(compiled, threads)
        with _nncf() as nncf:
            self._model = nncf.compress_weights(self._model)
        self._precision = "NNCF's compress_weights"
