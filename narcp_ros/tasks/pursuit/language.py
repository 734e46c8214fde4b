"""The prompts and candidates of the paper's task."""

import math

from narcp_ros.tasks.flight.brief import DEFAULT_COLOUR
from narcp_ros.tasks.language import Language, NumberFormat, SubPolicy

DEGREES = NumberFormat(scale=180 / math.pi)

LANGUAGE = Language(
    axes={
        "turn": SubPolicy(
            prompt="Target {colour}, deg and rate: bearing {bearing} {bearing_rate}",
            words=("clockwise", "right", "ahead", "left", "port"),
            values=(-1.2, -0.3, 0.0, 0.3, 1.2),  # yaw rate, rad/s
        ),
        "climb": SubPolicy(
            prompt="Target {colour}, deg and rate: elevation {elevation} {elevation_rate}",
            words=("dive", "sink", "level", "rise", "climb"),
            values=(-2.0, -0.5, 0.0, 0.5, 2.0),  # vertical speed, m/s
        ),
        "speed": SubPolicy(
            prompt="Target {colour}, cm and rate: gap {gap} {gap_rate}",
            words=("retreat", "ease", "hold", "close", "charge"),
            values=(-2.5, -0.3, 0.0, 0.3, 2.5),  # m/s along the nose, relative to the target
        ),
    },
    composite=(
        "Target {colour}, cm or deg and rate: gap {gap} {gap_rate} "
        "elevation {elevation} {elevation_rate} bearing {bearing} {bearing_rate}"
    ),
    numbers={
        "bearing": DEGREES,
        "elevation": DEGREES,
        "gap": NumberFormat(scale=100),
        "bearing_rate": DEGREES,
        "elevation_rate": DEGREES,
        "gap_rate": NumberFormat(scale=10),
    },
    labels={"colour": DEFAULT_COLOUR},
)
