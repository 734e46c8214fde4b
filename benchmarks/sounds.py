"""Synthetic sound for trying speech: voices, and noise like rotors and wind. All at 16 kHz."""

import hashlib
import io
import json
import subprocess
from functools import cache

import numpy as np
import soundfile
import soxr

from narcp_ros.inference.hub import download
from narcp_ros.inference.onnx_runtime import start_session
from narcp_ros.support.files import atomic_path, cache_dir

RATE_HZ = 16_000
PIPER = "rhasspy/piper-voices@787e2bde51f316fdd6727dbe37b765f37c766413"
PIPER_VOICES = {
    "john": "en/en_US/john/medium/en_US-john-medium.onnx",
    "ljspeech": "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx",
    "cori": "en/en_GB/cori/high/en_GB-cori-high.onnx",
}
PAUSE_S = 0.4  # before and after the words, as between a key and the voice


def espeak(words, voice="en-us"):
    command = ["espeak-ng", "--stdin", "--stdout", "-s", "150", "-v", voice]
    wav = subprocess.run(command, input=words.encode(), capture_output=True, check=True).stdout
    return _with_pauses(*soundfile.read(io.BytesIO(wav), dtype="float32"))


def piper(words, voice):
    """Needs `pip install piper-tts`. It varies from take to take, so each is kept in the cache."""
    path = cache_dir() / "spoken" / voice / f"{hashlib.sha256(words.encode()).hexdigest()}.flac"
    if not path.exists():
        chunks = list(_piper_voice(voice).synthesize(words))
        sound = np.concatenate([chunk.audio_float_array for chunk in chunks])
        with atomic_path(path) as draft:
            soundfile.write(draft, _with_pauses(sound / 2, chunks[0].sample_rate), RATE_HZ)
    return soundfile.read(path, dtype="float32")[0]


@cache
def _piper_voice(voice):
    name = PIPER_VOICES[voice]
    model = download(PIPER, [f"{name}*"], lambda folder: (folder / name).exists()) / name
    session = start_session(model, 1)
    from piper import PiperConfig, PiperVoice

    config = json.loads(model.with_suffix(".onnx.json").read_bytes())
    return PiperVoice(session, PiperConfig.from_dict(config))


def _with_pauses(sound, rate_hz):
    return np.pad(soxr.resample(sound, rate_hz, RATE_HZ), round(PAUSE_S * RATE_HZ))


def rotors(samples, rng):
    """Four rotors' blade tones near 180 Hz with 24 overtones, wavering, over as much pink noise."""
    time_s, tones = np.arange(samples) / RATE_HZ, np.zeros(samples)
    for blades_hz in rng.uniform(160, 200, 4):
        waver = 1 + 0.03 * np.sin(2 * np.pi * (rng.uniform(0.3, 2) * time_s + rng.random()))
        phase = 2 * np.pi * np.cumsum(blades_hz * waver) / RATE_HZ
        tones += sum(np.sin(n * phase + rng.uniform(0, 7)) / n**0.7 for n in range(1, 26))
    return _scaled(_scaled(tones) + _coloured(samples, 0.5, rng))


def wind(samples, rng):
    """Brown noise in gusts, as on a bare microphone."""
    knots = rng.uniform(0.1, 1, 2 + 2 * samples // RATE_HZ)
    gusts = np.interp(np.linspace(0, len(knots) - 1, samples), np.arange(len(knots)), knots)
    return _scaled(gusts**2 * _coloured(samples, 1.0, rng))


def babble(voices, rng):
    """Several people who talk at once."""
    samples = max(map(len, voices))
    return _scaled(sum(np.roll(np.resize(v, samples), rng.integers(samples)) for v in voices))


def mixed(speech, noise, ratio_db):
    """The ratio is of the powers while the words last, without the pauses round them."""
    pause = round(PAUSE_S * RATE_HZ)
    gain = speech[pause:-pause].std() / noise.std() / 10 ** (ratio_db / 20)
    return (speech + gain * noise).astype(np.float32)


def _coloured(samples, slope, rng):
    above_hz = np.maximum(np.fft.rfftfreq(samples, 1 / RATE_HZ), 50)
    return _scaled(np.fft.irfft(np.fft.rfft(rng.normal(size=samples)) / above_hz**slope, samples))


def _scaled(sound):
    return (0.1 * sound / sound.std()).astype(np.float32)
