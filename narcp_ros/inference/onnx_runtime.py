"""Starts ONNX Runtime. Nothing else imports it, so its telemetry is always off."""

import os
from pathlib import Path
from typing import Any

from narcp_ros.support.errors import require


def runtime_module(part: str = "") -> Any:
    """`onnxruntime`, or a module in it."""
    # Before the import, which would already store a device id and queue a report.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    onnxruntime.disable_telemetry_events()  # in case the program imported it before us
    return require(f"onnxruntime.{part}", "peers") if part else onnxruntime


def start_session(model: Path | bytes, threads: int, every_period: bool = False) -> Any:
    """An `InferenceSession` on the CPU.

    Args:
        every_period: The control loop waits for this model. Its threads then spin between the
            operators of a run, and it keeps its buffers. Any other model runs beside that loop,
            and leaves it the cores and the memory.
    """
    onnxruntime = runtime_module()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    if every_period:
        options.add_session_config_entry("session.force_spinning_stop", "1")
    else:
        options.enable_cpu_mem_arena = False
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    source = model if isinstance(model, bytes) else str(model)
    return onnxruntime.InferenceSession(source, options, providers=["CPUExecutionProvider"])
