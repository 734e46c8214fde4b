"""Times the reading of 15-word orders, words in to typed order out, beside eager `generate`."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import torch

from narcp_ros.orders.bundle import reader_for
from narcp_ros.orders.order import OrderRefused
from narcp_ros.orders.reader import Reader, load_reader
from narcp_ros.orders.words import split
from narcp_ros.policy.network import load_base

WORDS = 15
TARGETS = ("red drone", "blue van", "runner")
_ORDERS = (
    "please circle the blue van clockwise at {} metres and stay {} metres above it",
    "could you follow the runner from {} metres behind and about {} metres higher up",
    "climb {} metres, then go over to the red drone and stop {} metres short",
    "fly past the van on the left with {} metres clearance, stopping {} metres beyond",
)


def orders(count: int) -> Iterator[str]:
    for index in range(count):
        yield _ORDERS[index % len(_ORDERS)].format(3 + index, 2 + index % 5)


def _read(reader: Reader, words: str) -> None:
    with suppress(OrderRefused):  # a refusal by the model costs what an order does
        reader.read(words, TARGETS)


def _generating(reader: Reader, threads: int) -> Callable[[str, int], object]:
    """The same layers on as many tokens. Its weights, which cost the same time, are the base's."""
    torch.set_num_threads(threads)
    model, _ = load_base(reader.bundle.manifest.base)

    @torch.no_grad()
    def generate(words: str, count: int) -> object:
        tokens = torch.from_numpy(reader.prompter.write(split(words), TARGETS, None).tokens)[None]
        lengths = {"min_new_tokens": count, "max_new_tokens": count}
        mask = torch.ones_like(tokens)
        return model.generate(
            tokens, attention_mask=mask, do_sample=False, pad_token_id=0, **lengths
        )

    return generate


def bench_reading(policy: str, count: int, threads: int) -> dict[str, Any]:
    """`generate` writes as many tokens as the meaning has, `generate_verbs` one for each verb."""
    reader = load_reader(reader_for(policy))
    others = [] if reader.engine.name == "onnx" else [Reader(reader.bundle, "onnx")]
    generate = _generating(reader, threads)
    times_ms: dict[str, list[float]] = defaultdict(list)
    for words in orders(count + 1):
        line = reader.reading(words, TARGETS).line
        contenders: dict[str, Callable[[], object]] = {
            "tuned": partial(_read, reader, words),
            **{other.engine.name: partial(_read, other, words) for other in others},
            "generate": partial(generate, words, len(reader.prompter.encode(line))),
            "generate_verbs": partial(generate, words, line.count(";") + 2),
        }
        for name, way in contenders.items():
            started = time.perf_counter()
            way()
            times_ms[name].append(1e3 * (time.perf_counter() - started))
    # The first order warms each way up.
    latency = {
        name: {"p50": float(np.median(times[1:])), "max": max(times[1:])}
        for name, times in times_ms.items()
    }
    return {
        "engine": reader.engine.name,
        "orders": count,
        "words": WORDS,
        "latency_ms": latency,
        "speedup": latency["generate"]["p50"] / latency["tuned"]["p50"],
    }


def describe(result: dict[str, Any]) -> str:
    tuned_ms = result["latency_ms"]["tuned"]["p50"]
    lines = [
        f"Reading an order of {result['words']} words; tuned is {result['engine']} on one thread",
        f"{'ms':16}{'p50':>9}{'max':>9}{'/ tuned':>9}",
    ]
    for name, times in result["latency_ms"].items():
        lines.append(
            f"{name:16}{times['p50']:9.1f}{times['max']:9.1f}{times['p50'] / tuned_ms:9.1f}"
        )
    return "\n".join(lines)
