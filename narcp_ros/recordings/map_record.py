"""What a flight's map, way and line of sight were, as seen from above."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from narcp_ros.core.state import Floats
from narcp_ros.estimation.mapping.decoding import cloud_points
from narcp_ros.estimation.odometry import MAX_MAGNITUDE

MAP_TOPIC, WAY_TOPIC, SIGHT_TOPIC = "narcp/map", "narcp/way", "narcp/sight"
HIDDEN = "hidden"  # the text of a line of sight that is blocked
SQUARE_M = 0.4
BAND_M = (-0.9, 1.5)  # about the drone's height. At its usual floor, that leaves out the ground
MAX_SQUARES, MAX_LINES = 100_000, 50_000

Line = list[list[float]]  # of x and y


@dataclass
class MapRecord:
    """Past its limits it takes no more.

    Attributes:
        squares: By their indices, the first point near the drone's height in each, and its time.
        ways: From each time on. An empty one is straight.
        sights: Each time, the line from the drone to its target, and whether that was clear.
    """

    squares: dict[tuple[int, int], tuple[float, float, float]] = field(default_factory=dict)
    ways: list[tuple[float, Line]] = field(default_factory=list)
    sights: list[tuple[float, Line, bool]] = field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(self.squares or self.ways or self.sights)

    @property
    def dots(self) -> Floats:
        """Rows of x, y and the time, one for each square."""
        return np.reshape(list(self.squares.values()), (-1, 3))

    def add_dots(self, time_s: float, dots: Any) -> Line:
        """Returns those that fall in new squares."""
        new = []
        for x, y in line_of(dots):
            square = int(x // SQUARE_M), int(y // SQUARE_M)
            if square not in self.squares and len(self.squares) < MAX_SQUARES:
                self.squares[square] = x, y, time_s
                new.append([x, y])
        return new

    def add_way(self, time_s: float, way: Any) -> None:
        if len(self.ways) < MAX_LINES:
            self.ways.append((time_s, line_of(way)))

    def add_sight(self, time_s: float, line: Any, clear: bool) -> None:
        if len(self.sights) < MAX_LINES and len(ends := line_of(line)) == 2:
            self.sights.append((time_s, ends, clear))


def line_of(points: Any) -> Line:
    """To the centimetre, without any that is no place."""
    rows = np.array(points, dtype=float).reshape(-1, 2)
    line: Line = rows[(abs(rows) < MAX_MAGNITUDE).all(axis=1)].round(2).tolist()
    return line


def dots_in(cloud: Any) -> Floats:
    """From narcp/map: x and y of what is near the drone's height."""
    x, y, above_m = cloud_points(cloud, ("x", "y", "above")).T
    dots: Floats = np.column_stack([x, y])[(above_m > BAND_M[0]) & (above_m < BAND_M[1])]
    return dots


def way_in(path: Any) -> Line:
    return [[each.pose.position.x, each.pose.position.y] for each in path.poses]


def sight_in(marker: Any) -> tuple[Line, bool]:
    return [[point.x, point.y] for point in marker.points], marker.text != HIDDEN
