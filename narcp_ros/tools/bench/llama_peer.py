"""llama.cpp on the same merged weights, with its prefix cache and at its fastest setting."""

import ctypes
import os
import shutil
import tempfile
import weakref
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from narcp_ros.inference.errors import Unavailable
from narcp_ros.inference.native import load_library
from narcp_ros.inference.tensors import Singles
from narcp_ros.policy.engines.compiled import Compiled
from narcp_ros.policy.engines.tail_engine import TailEngine
from narcp_ros.policy.engines.trials import EngineCheck, best_ms
from narcp_ros.support.errors import require
from narcp_ros.tasks.language import LETTERS
from narcp_ros.tasks.writer import Prefixes

PREFIX_VARIABLE = "NARCP_LLAMA_CPP"
WEIGHT_TYPES = ("Q8_0", "BF16", "F16", "F32")


def _library() -> ctypes.CDLL:
    program = shutil.which("llama-bench")
    prefix = os.environ.get(PREFIX_VARIABLE) or (program and Path(program).resolve().parents[1])
    if not prefix or not Path(prefix, "include/llama.h").exists():
        raise Unavailable(
            f"llama.cpp was not found; build it for this CPU, and set {PREFIX_VARIABLE} to the "
            "folder that it is installed in."
        )
    options = [f"-I{prefix}/include", f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib", "-lllama"]
    library = load_library(Path(__file__).with_suffix(".c"), options)
    library.peer_open.restype = ctypes.c_void_p
    library.peer_features.restype = ctypes.c_char_p
    return library


def _instructions() -> str:
    """The widest that this build uses."""
    features = _library().peer_features().decode()
    widest = ("AVX512_VNNI", "AVX512", "AVX_VNNI", "AVX2", "DOTPROD", "NEON")
    return next((name for name in widest if f" {name} = 1" in features), "no AVX2")


def _write_gguf(path: Path, compiled: Compiled, vocabulary: list[int], weight_type: str) -> None:
    """As a Qwen2, whose rotation is that of transformers. The vocabulary is cut to what is used,
    with the candidates' rows first in the output matrix, as in our own engines."""
    gguf, shape, read = require("gguf", "peers"), compiled.shape, compiled.weights.read
    writer, kind = gguf.GGUFWriter(path, "qwen2"), gguf.GGMLQuantizationType[weight_type]
    writer.add_context_length(2048)
    writer.add_block_count(shape.layers)
    writer.add_embedding_length(shape.width)
    writer.add_feed_forward_length(shape.inner)
    writer.add_head_count(shape.heads)
    writer.add_head_count_kv(shape.kv_heads)
    writer.add_layer_norm_rms_eps(shape.norm_epsilon)
    writer.add_rope_freq_base(float(read("frequencies")[1]) ** (-shape.head_width / 2))
    writer.add_tokenizer_model("none")
    writer.add_vocab_size(len(vocabulary))
    output = np.zeros((len(vocabulary), shape.width), np.float32)
    output[: shape.prompts * shape.candidates] = read("word_rows").reshape(-1, shape.width)
    writer.add_tensor("token_embd.weight", compiled.weights.mapped("embedding")[vocabulary])
    writer.add_tensor("output_norm.weight", read("final_norm"))
    writer.add_tensor("output.weight", output)
    cuts = shape.head_width * np.array([shape.heads, shape.heads + shape.kv_heads])
    for layer in range(shape.layers):
        qkv = np.split(read(f"{layer}.qkv").T, cuts)
        rest = [
            read(f"{layer}.out").T,
            *np.split(read(f"{layer}.gate_up").T, 2),
            read(f"{layer}.down").T,
        ]
        names = ["attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down"]
        for name, matrix in zip(names, [*qkv, *rest], strict=True):
            packed = gguf.quantize(np.ascontiguousarray(matrix), kind)
            writer.add_tensor(f"blk.{layer}.{name}.weight", packed, raw_dtype=kind)
        for name, bias in zip(names, np.split(read(f"{layer}.qkv_bias"), cuts), strict=False):
            writer.add_tensor(f"blk.{layer}.{name}.bias", bias)
        writer.add_tensor(f"blk.{layer}.attn_norm.weight", read(f"{layer}.qkv_norm"))
        writer.add_tensor(f"blk.{layer}.ffn_norm.weight", read(f"{layer}.gate_up_norm"))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _ints(values: Sequence[int]) -> ctypes.Array[ctypes.c_int]:
    return (ctypes.c_int * len(values))(*values)


class LlamaPeer(TailEngine[list[list[int]]]):
    name = "llama_cpp"

    def __init__(
        self,
        compiled: Compiled,
        path: Path,
        vocabulary: list[int],
        threads: int,
        flash: bool,
    ) -> None:
        super().__init__(compiled)
        self.setting = f"{_instructions()}, {path.stem}, flash attention {'on' if flash else 'off'}"
        self._library, self._place = _library(), {token: i for i, token in enumerate(vocabulary)}
        prompts = compiled.shape.prompts
        self._peer = ctypes.c_void_p(self._library.peer_open(bytes(path), prompts, threads, flash))
        if not self._peer:
            raise Unavailable("llama.cpp could not load the weights; try another build.")
        weakref.finalize(self, self._library.peer_close, self._peer)
        self._held: list[list[int]] = []
        self._logits = np.zeros((prompts, len(vocabulary)), np.float32)
        self._words = np.arange(prompts * compiled.shape.candidates).reshape(prompts, -1)
        self._hidden = np.zeros(
            (prompts, compiled.shape.width), np.float32
        )  # it does not return them

    def _feed(self, tokens: list[int], kept: Sequence[int], counts: Sequence[int]) -> None:
        arrays = map(_ints, ([self._place[token] for token in tokens], kept, counts))
        if self._library.peer_read(self._peer, *arrays, ctypes.c_void_p(self._logits.ctypes.data)):
            raise Unavailable("llama.cpp could not read the prompts; shorten them.")

    def _context(self, prefixes: list[list[int]]) -> list[list[int]]:
        return prefixes

    def _run(self, tokens: list[int], context: list[list[int]]) -> tuple[Singles, Singles]:
        lengths = [len(prefix) for prefix in context]
        if context is not self._held:  # llama.cpp holds only the prefixes that it read last
            self._feed([token for each in context for token in each], [0] * len(lengths), lengths)
            self._held = context
        self._feed(tokens, lengths, self.compiled.shape.tails)
        return np.take_along_axis(self._logits, self._words, axis=1), self._hidden


def fastest_llama_peer(
    compiled: Compiled, threads: int, checks: dict[Prefixes, EngineCheck], avx2: bool
) -> LlamaPeer:
    if (instructions := _instructions()) != "AVX2" and avx2:
        raise Unavailable(
            f"This llama.cpp uses {instructions}; set {PREFIX_VARIABLE} to one built for AVX2."
        )
    texts = [text for check in checks.values() for text in check.prompts[0]]
    texts += [f" +{n}. -{n}" for n in range(10)]
    texts += [f" {letter}" for letter in LETTERS]
    used = sorted({token for text in texts for token in compiled.tokenizer.encode(text).ids})
    rows = max(len(used), compiled.shape.prompts * compiled.shape.candidates)
    vocabulary = used + [0] * (rows + 32 - rows % 32 - len(used))
    prefixes, check = max(checks.items(), key=lambda pair: len(pair[1].prompts))
    best, least_ms = None, np.inf
    with tempfile.TemporaryDirectory() as folder:
        for weight_type in WEIGHT_TYPES:
            path = Path(folder, f"{weight_type}.gguf")
            _write_gguf(path, compiled, vocabulary, weight_type)
            for flash in (False, True):
                peer = LlamaPeer(compiled, path, vocabulary, threads, flash)
                if (took_ms := best_ms(peer, check, prefixes)) < least_ms:
                    best, least_ms = peer, took_ms
    assert best is not None
    return best
