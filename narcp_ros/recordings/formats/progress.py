"""Typed progress from a Progress message, and as the JSON that a flight's log holds."""

import json
import math
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from narcp_ros.estimation.odometry import stamp_seconds
from narcp_ros.guidance.progress import HeldBy, OrderState, Progress
from narcp_ros.orders.order import Order, OrderRefused
from narcp_ros.recordings.log import MAX_SAMPLES, Log

PROGRESS = "narcp_ros/msg/Progress"
POINTS = ("place", "anchor")
_PLAIN = ("order_id", "order", "step", "target", "state", "held_by", "blocker", "heading_rad")


def fields_of(message: Any) -> dict[str, Any]:
    """As on narcp/progress_json: `stamp_s` for the header, and a point as a list or None."""
    fields = {name: getattr(message, name) for name in (*_PLAIN, "distance_m")}
    for name in POINTS:
        point = getattr(message, name)
        fields[name] = [point.x, point.y, point.z] if getattr(message, f"has_{name}") else None
    return {"stamp_s": stamp_seconds(message.header.stamp), **fields}


def progress_of(fields: Mapping[str, Any]) -> Progress:
    """Raises ValueError, LookupError or TypeError for fields that no node would send."""
    order, step = _order(fields["order"]), int(fields["step"])
    place, anchor = (_point(fields[name]) for name in POINTS)
    if not 0 <= step < (len(order.steps) if order else 1):
        raise ValueError(f"its order has no step {step}")
    return Progress(
        order=order,
        order_id=int(fields["order_id"]),
        step=step,
        target=str(fields["target"]) or None,
        state=OrderState(fields["state"]),
        held_by=HeldBy(fields["held_by"]),
        blocker=str(fields["blocker"]) or None,
        place=place,
        anchor=anchor,
        heading_rad=_finite(fields["heading_rad"]),
        distance_m=float(fields["distance_m"]),
    )


def add_progress(log: Log, timeline: list[tuple[float, Progress]], message: Any, _s: float) -> None:
    """Take one message of a bag."""
    fields = fields_of(message) if hasattr(message, "header") else None
    try:
        fields = fields or json.loads(message.data)
        timeline.append((_finite(fields["stamp_s"]), progress_of(fields)))
    except (ValueError, LookupError, TypeError, RecursionError):
        log.drop("narcp/progress: invalid", 1)
    if len(timeline) > MAX_SAMPLES // 10:
        raise log.error(f"it has over {MAX_SAMPLES // 10:,} messages of progress; split the file.")


@lru_cache(maxsize=16)
def _order(text: str) -> Order | None:
    try:
        return Order.from_json(json.loads(text)) if text else None
    except (OrderRefused, RecursionError) as error:
        raise ValueError(str(error)) from None


def _point(numbers: Any) -> tuple[float, float, float] | None:
    if numbers is None:
        return None
    x, y, z = map(_finite, numbers)
    return x, y, z


def _finite(value: Any) -> float:
    if not math.isfinite(value) or abs(value) > 1e12:
        raise ValueError(f"{value} is no position or time")
    return float(value)
