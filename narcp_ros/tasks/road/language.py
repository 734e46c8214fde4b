"""The prompts and candidates of the road task. A number is one letter, and so one token."""

from narcp_ros.tasks.language import Language, NumberFormat, SubPolicy
from narcp_ros.tasks.road.description import UNKNOWN, WORDS
from narcp_ros.tasks.road.observation import CLEAR, SIGNAL

ANGLE = NumberFormat(scale=70, knee=0.1, letter=True)  # up to 2 rad
DISTANCE = NumberFormat(scale=41.3, knee=0.08, letter=True)  # up to 105 m
SPEED = NumberFormat(scale=24, knee=0.2, letter=True)  # up to 22 m/s
ACCELERATION = NumberFormat(scale=12, knee=0.8, letter=True)  # up to 6 m/s^2

VEHICLE = "Signal {signal}, vehicle {delay} {jerk} {lag} {thrust}"
CLIMBER = "Signal {signal}, vehicle {delay} {jerk} {climb_lag} {climb_thrust}"
# A vehicle flies ahead as it flies aside, so the two axes ask alike and what one learns both know.
LEVEL_WORDS = ("flee", "retreat", "withdraw", "ease", "hold", "creep", "close", "charge", "rush")
LEVEL_MPS = (-20.0, -5.5, -1.7, -0.5, 0.0, 0.5, 1.7, 5.5, 20.0)

# Every value is relative to the place's own motion, which the decoder adds.
LANGUAGE = Language(
    axes={
        "turn": SubPolicy(
            prompt="Signal {signal}, vehicle {delay} {yaw_lag} heading {heading}",
            words=("spin", "swing", "bear", "lean", "steady", "edge", "hook", "wheel", "whirl"),
            values=(-1.8, -0.6, -0.2, -0.06, 0.0, 0.06, 0.2, 0.6, 1.8),  # rad/s, anticlockwise
        ),
        "climb": SubPolicy(
            prompt=CLIMBER + " height {height} {height_rate}",
            words=("plunge", "dive", "sink", "dip", "level", "lift", "rise", "climb", "soar"),
            values=(-2.5, -0.9, -0.3, -0.1, 0.0, 0.1, 0.3, 0.9, 2.5),  # m/s
        ),
        "forward": SubPolicy(
            prompt=VEHICLE + " gap {ahead} {ahead_rate} {ahead_acceleration}",
            words=LEVEL_WORDS,
            values=LEVEL_MPS,
        ),
        "sideways": SubPolicy(
            prompt=VEHICLE + " gap {aside} {aside_rate} {aside_acceleration}",
            words=LEVEL_WORDS,
            values=LEVEL_MPS,  # to the left
        ),
    },
    composite=(
        VEHICLE + " {yaw_lag} {climb_lag} {climb_thrust} "
        "aside {aside} {aside_rate} {aside_acceleration} "
        "gap {ahead} {ahead_rate} {ahead_acceleration} "
        "height {height} {height_rate} heading {heading}"
    ),
    numbers={
        "heading": ANGLE,
        "height": DISTANCE,
        "ahead": DISTANCE,
        "aside": DISTANCE,
        "height_rate": SPEED,
        "ahead_rate": SPEED,
        "aside_rate": SPEED,
        "ahead_acceleration": ACCELERATION,
        "aside_acceleration": ACCELERATION,
    },
    labels={SIGNAL: CLEAR, **dict.fromkeys(WORDS, UNKNOWN)},
)
