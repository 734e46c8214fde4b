"""ONNX Runtime's two ways to 8 bits, on our graph. Both scale the activations as they come."""

import logging
import tempfile
from pathlib import Path

import onnx

from narcp_ros.inference.machine import cpu_description
from narcp_ros.inference.onnx_runtime import runtime_module
from narcp_ros.policy.engines.compiled import GRAPH, Compiled
from narcp_ros.policy.engines.onnx_engine import OnnxEngine

INT8_ARITHMETIC = 4  # as MatMulNBits numbers its levels of accuracy
BLOCK = 64


def _graph(compiled: Compiled) -> onnx.ModelProto:
    """With its weights, and with the names by which the quantisers know its operators."""
    model = onnx.load(compiled.folder / GRAPH)
    for node in model.graph.node:
        node.name = node.output[0]
    return model


class OnnxInt8Peer(OnnxEngine):
    """Dynamic quantisation, which its makers advise for transformers."""

    name = "onnx_int8"

    def __init__(self, compiled: Compiled, threads: int, unsigned: bool = False) -> None:
        """Where x86 has no VNNI its sums can saturate. For that they advise weights of 7 bits or,
        if those are too coarse, `unsigned` ones, which are slower."""
        features, tools = cpu_description()[1], runtime_module("quantization")
        narrow = not unsigned and "avx2" in features and not any("vnni" in f for f in features)
        kind = tools.QuantType.QUInt8 if unsigned else tools.QuantType.QInt8
        self.setting = f"quantize_dynamic by channel, {kind.name}{' in 7 bits' * narrow}"
        with tempfile.TemporaryDirectory() as folder:
            whole, prepared, done = (Path(folder, f"{step}.onnx") for step in range(3))
            onnx.save(_graph(compiled), whole)
            tools.quant_pre_process(whole, prepared, skip_symbolic_shape=True)
            options = {"per_channel": True, "reduce_range": narrow, "weight_type": kind}
            tools.quantize_dynamic(prepared, done, ["MatMul"], **options)
            super().__init__(compiled, threads, done.read_bytes())


class OnnxBlocksPeer(OnnxEngine):
    """Its way for large language models: a scale for each block of weights and of inputs."""

    name = "onnx_blocks"
    setting = f"MatMulNBits, 8 bits in blocks of {BLOCK}"

    def __init__(self, compiled: Compiled, threads: int) -> None:
        module = runtime_module("quantization.matmul_nbits_quantizer")
        module.logger.setLevel(logging.WARNING)
        options = {"block_size": BLOCK, "is_symmetric": True, "accuracy_level": INT8_ARITHMETIC}
        quantiser = module.MatMulNBitsQuantizer(_graph(compiled), bits=8, **options)
        quantiser.process()
        super().__init__(compiled, threads, quantiser.model.model.SerializeToString())
