"""The names that moved in rclpy between Humble and the later distributions."""

from importlib import import_module
from importlib.util import find_spec
from typing import Any

from rclpy.clock import Clock


def _from_first(name: str, *modules: str) -> Any:
    return getattr(import_module(next(filter(find_spec, modules))), name)


SubscriptionEventCallbacks = _from_first(
    "SubscriptionEventCallbacks", "rclpy.event_handler", "rclpy.qos_event"
)


def steady_clock() -> Clock:
    """A clock that neither jumps nor follows /clock."""
    return Clock(clock_type=_from_first("ClockType", "rclpy.clock_type", "rclpy.clock").STEADY_TIME)
