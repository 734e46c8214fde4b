"""The log-mel spectrum that Whisper takes."""

from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from narcp_ros.inference.tensors import Singles

RATE_HZ = 16_000
WINDOW, HOP = 400, 160  # samples


def log_mel(sound: Singles, bins: int) -> Singles:
    """Shape (bins, samples // HOP)."""
    frames = sliding_window_view(np.pad(sound, WINDOW // 2, "reflect"), WINDOW)[::HOP][:-1]
    power = np.abs(np.fft.rfft(frames * np.hanning(WINDOW + 1)[:-1])).astype(np.float32) ** 2
    # Not `@`: BLAS would start threads of its own, which spin beside the control loop.
    bels = np.log10(np.maximum(np.einsum("bf,tf->bt", _filters(bins), power), 1e-10))
    return np.asarray((np.maximum(bels, bels.max() - 8) + 4) / 4, np.float32)


@cache
def _filters(bins: int) -> Singles:
    """Triangles of one area on Slaney's scale: linear to 1 kHz, at 15 mels, then logarithmic."""
    growth = np.log(6.4) / 27
    mels = np.linspace(0, 15 + np.log(RATE_HZ / 2000) / growth, bins + 2)
    edges_hz = np.where(mels < 15, mels * 1000 / 15, 1000 * np.exp(growth * (mels - 15)))
    at_hz = np.fft.rfftfreq(WINDOW, 1 / RATE_HZ)
    corners = sliding_window_view(edges_hz, 3)
    rows = [np.interp(at_hz, hz, [0, 2 / (hz[2] - hz[0]), 0]) for hz in corners]
    return np.array(rows, np.float32)
