"""Sound from a file or the microphone, as Whisper takes it: one channel at 16 kHz."""

from pathlib import Path
from typing import Any

import numpy as np

from narcp_ros.inference.tensors import Singles
from narcp_ros.orders.order import OrderRefused
from narcp_ros.orders.speech.spectrum import RATE_HZ
from narcp_ros.support.errors import NarcpError, first_line, require

MIN_S, MAX_S = 0.1, 30
MAX_RATE_HZ, MAX_CHANNELS = 384_000, 8
SILENT = 2e-4  # of full scale: a few steps of 16 bits
PEAK = 0.5  # to which any sound is brought


def read_sound(path: Path) -> Singles:
    """WAV, FLAC, Ogg, MP3 or whatever else libsndfile reads."""
    soundfile = require("soundfile", "speech")
    if not path.is_file():
        raise NarcpError(f"There is no file {path}; name a recording, such as order.wav.")
    try:
        with path.open("rb") as raw, soundfile.SoundFile(raw.fileno(), closefd=False) as file:
            rate_hz = file.samplerate
            if rate_hz > MAX_RATE_HZ or file.channels > MAX_CHANNELS:
                raise NarcpError(
                    f"{path} has {file.channels} channels at {rate_hz} Hz; save it with at most "
                    f"{MAX_CHANNELS}, at up to {MAX_RATE_HZ} Hz."
                )
            frames = file.read(MAX_S * rate_hz + 1, "float32", always_2d=True)
    except soundfile.SoundFileError:
        raise NarcpError(
            f"{path} is empty, damaged or no sound; save it as WAV, FLAC, Ogg or MP3, as "
            "`ffmpeg -i FILE order.wav` does."
        ) from None
    return prepared(frames, rate_hz)


def prepared(frames: Singles, rate_hz: float) -> Singles:
    """`frames` is (samples, channels). What is too long is refused: half an order may be wrong."""
    if len(frames) > MAX_S * rate_hz:
        raise OrderRefused(f"The sound is over {MAX_S} s long; say the order in less.", "no_order")
    if len(frames) < MIN_S * rate_hz:
        raise OrderRefused("The sound is empty; record the order again.", "no_order")
    if not np.isfinite(frames).all():
        raise OrderRefused("The sound is damaged; record the order again.", "no_order")
    mono = frames.mean(axis=1, dtype=np.float64)
    mono -= mono.mean()
    if (peak := np.abs(mono).max()) < SILENT:
        raise OrderRefused("The sound is silent; check the microphone.", "no_order")
    resampled = require("soxr", "speech").resample(mono * (PEAK / peak), rate_hz, RATE_HZ)
    return np.asarray(resampled[: MAX_S * RATE_HZ], np.float32)


class Microphone:
    """The system's default input. It is open only between `start` and `stop`."""

    def __init__(self) -> None:
        try:
            self._library = require("sounddevice", "speech")
        except OSError as error:
            raise NarcpError(f"{first_line(error)}; run `apt install libportaudio2`.") from None
        try:
            self._rate_hz = self._library.query_devices(kind="input")["default_samplerate"]
        except self._library.PortAudioError:
            raise NarcpError("There is no microphone; plug one in, or use --audio FILE.") from None
        self._stream: Any = None
        self._blocks: list[Singles] = []
        self._samples, self._has_gap = 0, False

    @property
    def is_open(self) -> bool:
        return self._stream is not None

    @property
    def is_full(self) -> bool:
        return bool(self._samples > MAX_S * self._rate_hz)

    def start(self) -> None:
        self._blocks, self._samples, self._has_gap = [np.zeros((0, 1), np.float32)], 0, False
        try:
            stream = self._library.InputStream(self._rate_hz, channels=1, callback=self._keep)
            stream.start()
        except self._library.PortAudioError as error:
            raise NarcpError(
                f"Cannot open the microphone ({first_line(error)}); close what else uses it."
            ) from None
        self._stream = stream

    def stop(self) -> None:
        if self._stream is not None:
            self._stream.close()
            self._stream = None

    def sound(self) -> Singles:
        """What was recorded last."""
        if self._has_gap:  # a word may be missing, and it may have been "not"
            raise OrderRefused("Some of the sound was lost; say it again.", "unsure")
        return prepared(np.concatenate(self._blocks), self._rate_hz)

    def _keep(self, block: Singles, samples: int, _time: object, status: Any) -> None:
        if self.is_full:
            raise self._library.CallbackStop
        self._blocks.append(block.copy())
        self._samples += samples
        self._has_gap |= status.input_overflow
