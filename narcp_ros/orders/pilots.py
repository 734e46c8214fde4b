"""Pilots that take orders in words. The reader loads with the first words that need it."""

import functools
from collections.abc import Callable, Sequence
from typing import ParamSpec

from narcp_ros.orders.order import Order
from narcp_ros.policy import loading
from narcp_ros.policy.pilot import Pilot
from narcp_ros.support.errors import require

Options = ParamSpec("Options")


def _with_reader(load: Callable[Options, Pilot]) -> Callable[Options, Pilot]:
    @functools.wraps(load)
    def load_pilot(*args: Options.args, **options: Options.kwargs) -> Pilot:
        pilot = load(*args, **options)
        pilot.read = functools.partial(read_for, pilot.name)
        return pilot

    return load_pilot


def read_for(policy: str, words: str, targets: Sequence[str], standing: Order | None) -> Order:
    name = require("narcp_ros.orders.bundle", "ros").reader_for(policy)
    reader = require("narcp_ros.orders.reader", "ros").load_reader(name)
    order: Order = reader.read(words, targets, standing)
    return order


load_pilot = _with_reader(loading.load_pilot)
