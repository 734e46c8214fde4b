"""How wrong a state may be: what the estimator tells the safety filter."""

from dataclasses import dataclass

from narcp_ros.core.state import Floats

MAX_RADIUS_M = 20.0  # that is heeded: more would let one bad receiver hold up any flight


@dataclass(frozen=True)
class Uncertainty:
    """For one state, or with shape (N,) for N. The default is a perfect state."""

    age_s: float | Floats = 0.0  # for which it was moved forward unseen
    radius_m: float | Floats = 0.0  # by which its position may be off
    height_m: float | Floats = 0.0  # by which its height may be off besides; may be infinite


CERTAIN = Uncertainty()
