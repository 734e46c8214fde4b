"""Where an order puts the drone at this moment. A pilot is shown its errors from there."""

from dataclasses import dataclass

from narcp_ros.core.state import Floats


@dataclass(frozen=True)
class Place:
    """N places in the world frame. Vectors have shape (N, 3), the rest (N,).

    The rates are the place's own motion. They hold no gain on any error of the drone.
    """

    position: Floats
    velocity: Floats
    heading: Floats  # the yaw to hold
    heading_rate: Floats
