"""The prompts and candidates of the station task."""

from narcp_ros.tasks.language import Language, NumberFormat, SubPolicy

ANGLE = NumberFormat(scale=100, knee=0.3)  # hundredths of a radian near zero, up to 4 rad
DISTANCE = NumberFormat(scale=60, knee=0.4)  # up to 12 m
SPEED = NumberFormat(scale=40, knee=0.8)  # up to 9 m/s
ACCELERATION = NumberFormat(scale=5, knee=0.8, digits=1)  # up to 4 m/s^2

LEVEL_MPS = (-2.5, -1.0, -0.3, 0.0, 0.3, 1.0, 2.5)

# Every value is relative to the place's own motion, which the decoder adds.
LANGUAGE = Language(
    axes={
        "turn": SubPolicy(
            prompt="Error and rate: heading {heading}",
            words=("spin", "swing", "bear", "steady", "edge", "hook", "whirl"),
            values=(-1.5, -0.5, -0.15, 0.0, 0.15, 0.5, 1.5),  # rad/s, anticlockwise
        ),
        "climb": SubPolicy(
            prompt="Error and rate: height {height} {height_rate}",
            words=("dive", "sink", "dip", "level", "lift", "rise", "climb"),
            values=(-2.0, -0.7, -0.2, 0.0, 0.2, 0.7, 2.0),  # m/s
        ),
        "forward": SubPolicy(
            prompt="Error and rate: ahead {ahead} {ahead_rate} {ahead_acceleration}",
            words=("flee", "retreat", "ease", "hold", "creep", "close", "charge"),
            values=LEVEL_MPS,
        ),
        "sideways": SubPolicy(
            prompt="Error and rate: aside {aside} {aside_rate} {aside_acceleration}",
            words=("dart", "right", "lean", "stay", "drift", "left", "dash"),
            values=LEVEL_MPS,  # to the left
        ),
    },
    composite=(
        "Error and rate: aside {aside} {aside_rate} {aside_acceleration} "
        "ahead {ahead} {ahead_rate} {ahead_acceleration} "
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
)
