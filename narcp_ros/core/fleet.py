"""The fleet: five vehicles that follow a command as real autopilots do, and all between them."""

import numpy as np

from narcp_ros.core.vehicle import NOMINAL, Vehicle, Vehicles


def _vehicle(
    lag_s: tuple[float, float],
    acceleration_mps2: tuple[float, float],
    jerk_mps3: float,
    yaw_lag_s: float,
    delay_s: float,
) -> Vehicle:
    """Pairs are level, then vertical."""
    level, vertical = zip(lag_s, acceleration_mps2, strict=True)
    return Vehicle(level[0], yaw_lag_s, level[1], delay_s, *vertical, jerk_mps3)


FLEET = {
    "agile": _vehicle((0.2, 0.15), (8.0, 5.0), 60.0, 0.1, 0.0),
    "offboard": _vehicle((0.55, 0.25), (5.0, 4.0), 20.0, 0.2, 0.1),  # like PX4
    "guided": _vehicle((0.5, 0.2), (2.5, 1.0), 5.0, 0.25, 0.1),  # like ArduCopter
    "heavy": _vehicle((0.9, 0.5), (2.0, 1.5), 8.0, 0.35, 0.2),
    "remote": _vehicle((0.3, 0.3), (5.0, 3.0), 30.0, 0.15, 0.4),  # over a slow link
}
NAMED = {"nominal": NOMINAL, **FLEET}
VEHICLE_HELP = f"{', '.join(NAMED)}, or a file that `narcp fit` wrote"

_TABLE = Vehicles.of(*FLEET.values()).to_array()
_DELAY = list(vars(NOMINAL)).index("delay_s")


def draw_vehicles(rng: np.random.Generator, count: int, margin: float = 1.0) -> Vehicles:
    """Draw each field by itself, between the fleet's least and greatest.

    The delay is uniform and the rest are log-uniform. `margin` widens each range by that factor.
    """
    low, high = _TABLE.min(axis=0) / margin, _TABLE.max(axis=0) * margin
    share = rng.random((count, len(low)))
    rows = low ** (1 - share) * high**share
    rows[:, _DELAY] = high[_DELAY] * share[:, _DELAY]
    return Vehicles.from_array(rows)
