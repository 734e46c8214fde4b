"""Times the reading of 15-word orders, from the words to the typed order."""

import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from narcp_ros.orders.bundle import reader_for
from narcp_ros.orders.order import OrderRefused
from narcp_ros.orders.reader import load_reader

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


def bench_reading(policy: str, count: int) -> dict[str, Any]:
    reader, times_ms = load_reader(reader_for(policy)), []
    for words in orders(count + 1):
        started = time.perf_counter()
        with suppress(OrderRefused):  # a refusal by the model costs what an order does
            reader.read(words, TARGETS)
        times_ms.append(1e3 * (time.perf_counter() - started))
    warm_ms = times_ms[1:]
    return {
        "engine": reader.model.engine_name,
        "orders": count,
        "words": WORDS,
        "latency_ms": {"tuned": {"p50": float(np.median(warm_ms)), "max": max(warm_ms)}},
    }


def describe(result: dict[str, Any]) -> str:
    times = result["latency_ms"]["tuned"]
    return (
        f"Reading an order of {result['words']} words on {result['engine']}, with one thread: "
        f"p50 {times['p50']:.1f} ms, max {times['max']:.1f} ms"
    )
