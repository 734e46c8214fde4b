"""The benchmark's station scenarios: their orders, and errors measured without guidance."""

from collections.abc import Sequence

import numpy as np

from narcp_ros.core.state import Floats, States, wrap
from narcp_ros.orders.order import Order
from narcp_ros.support.errors import check_choice

STATIONS = ("beside", "overhead", "orbit")
UNSCORED_S = 15.0
GENERAL_M, PRECISE_M, PRECISE_RAD = 1.0, 0.25, 0.141
END_M, END_RAD = 0.5, 0.2  # an order that ends this near its place was obeyed
SIDE_RAD = {"left": np.pi / 2, "right": -np.pi / 2, "front": 0.0, "behind": np.pi}
_STREAM = 11  # keeps these draws apart from the episode's own


def station_orders(name: str, distances_m: Floats, seed: int, first: int = 0) -> list[Order]:
    """The orders of episodes `first` onwards, each the same however many are drawn with it."""
    check_choice("station", name, STATIONS)
    orders = []
    for index, distance_m in enumerate(distances_m.tolist(), first):
        rng = np.random.default_rng([seed, index, _STREAM])
        if name == "beside":
            side = ("left", "right", "front")[rng.integers(3)]
            order = Order("follow", distance_m=distance_m, height_m=rng.uniform(0, 3), side=side)
        elif name == "overhead":
            order = Order("follow", distance_m=0, height_m=distance_m)
        else:
            direction = ("cw", "ccw")[rng.integers(2)]
            order = Order("orbit", distance_m=distance_m, height_m=0, direction=direction)
        orders.append(order.filled())
    return orders


def station_errors(orders: Sequence[Order], own: States, target: States) -> tuple[Floats, Floats]:
    """The distance from each place, or from the circle, and how far the nose is off the target.

    The targets move, so a side is by the true course. Straight overhead the nose reads zero.
    """
    distance_m = np.array([order.distance_m for order in orders], dtype=float)
    height_m = np.array([order.height_m for order in orders], dtype=float)
    side_rad = np.array([SIDE_RAD.get(order.side or "", np.nan) for order in orders])
    east, north, up = (own.position - target.position).T
    course_rad = np.arctan2(target.velocity[:, 1], target.velocity[:, 0])
    angle_rad = np.where(np.isnan(side_rad), np.arctan2(north, east), course_rad + side_rad)
    level_m = np.hypot(
        east - distance_m * np.cos(angle_rad), north - distance_m * np.sin(angle_rad)
    )
    nose_rad = np.abs(wrap(np.arctan2(-north, -east) - own.yaw)) * (distance_m > 0)
    return np.hypot(level_m, up - height_m), nose_rad


def station_rates(off_m: Floats, nose_rad: Floats) -> dict[str, Floats]:
    """Percentages over the first axis, which holds the scored steps."""
    precise = (off_m <= PRECISE_M) & (nose_rad <= PRECISE_RAD)
    return {"general": 100 * (off_m <= GENERAL_M).mean(0), "precise": 100 * precise.mean(0)}
