"""A* on a lattice of points, whose costs are found only where the search comes.

It expands many nodes at a time, with NumPy. The libraries for this need every cost first, and
keep Python's lock for a whole search, which would hold up the control period.
"""

from collections.abc import Callable
from itertools import product

import numpy as np

from narcp_ros.core.state import Bools, Floats, Ints
from narcp_ros.guidance.way.room import length

SIDE, MOST_LEVELS = 256, 64  # nodes
MOST_EXPANDED = 250_000
GREED = 1.5  # the weight of the way that is left: it finds a good way soon, not the best
MOVES = np.array([move for move in product((-1, 0, 1), repeat=3) if 0 < np.abs(move).sum() < 3])
STRAIGHT_UP_COST = 1.5  # the further cost of going straight up or down, where few sensors look
LEAST_BATCH = 48
SHORTCUT_NODES = 40

Cost = Callable[[Floats], Floats]  # of a metre at each point: from 1, and infinite where blocked
Arrived = Callable[[Floats], Bools]


class Lattice:
    """Centred on the start, and between two heights. A metre's climb counts as `climb_cost`."""

    def __init__(
        self,
        start: Floats,
        step_m: float,
        heights_m: tuple[float, float],
        cost: Cost,
        climb_cost: float = 1.0,
    ) -> None:
        low_m, high_m = heights_m
        below = int(np.clip((start[2] - low_m) / step_m, 0, MOST_LEVELS // 2))
        above = int(np.clip((high_m - start[2]) / step_m, 0, MOST_LEVELS - below))
        self._shape = (SIDE, SIDE, below + above + 3)  # with a rim that is blocked
        middle = np.array([SIDE // 2, SIDE // 2, below + 1])
        self._strides = np.array([SIDE * self._shape[2], self._shape[2], 1])
        self._start, self._corner = int(middle @ self._strides), start - step_m * middle
        self._step_m, self._cost, self._upright = step_m, cost, np.array([1.0, 1.0, climb_cost])
        self._costs = np.zeros(np.prod(self._shape), dtype=np.float32)  # zero until it is needed
        self._costs[self._start] = 1.0

    def search(self, goal: Floats, arrived: Arrived) -> Floats | None:
        """Corners from the start to the first point that has `arrived`, or None with no way."""
        steps = MOVES @ self._strides
        steps_m = self._step_m * length(MOVES * self._upright)
        steps_m *= np.where(MOVES[:, :2].any(axis=1), 1.0, STRAIGHT_UP_COST)
        spent = np.zeros(len(self._costs), dtype=np.float32)  # zero where it has not come
        came_by = np.zeros(len(spent), dtype=np.int8)
        closed = np.zeros(len(spent), dtype=bool)
        spent[self._start], expanded = 1.0, 0
        waiting, scores = np.array([self._start]), np.zeros(1)
        while len(waiting) and expanded < MOST_EXPANDED:
            count = min(LEAST_BATCH + expanded // 16, len(waiting))
            taken = scores <= np.partition(scores, count - 1)[count - 1]
            nodes, ranks = waiting[taken], scores[taken]
            waiting, scores = waiting[~taken], scores[~taken]
            if (ends := arrived(self._points(nodes))).any():
                trail = [int(nodes[ends][ranks[ends].argmin()])]
                while trail[-1] != self._start:
                    trail.append(trail[-1] - int(steps[came_by[trail[-1]]]))
                return self._shortened(np.array(trail[::-1]))
            nodes = nodes[~closed[nodes]]
            closed[nodes], expanded = True, expanded + len(nodes)
            rows, moves = np.nonzero(~closed[nodes[:, None] + steps])
            onward = nodes[rows] + steps[moves]
            totals = (spent[nodes[rows]] + steps_m[moves] * self._costs_at(onward)).astype("f4")
            better = np.isfinite(totals) & ((spent[onward] == 0) | (totals < spent[onward]))
            onward, totals, moves = onward[better], totals[better], moves[better]
            spent[onward] = np.inf
            np.minimum.at(spent, onward, totals)
            best = totals == spent[onward]
            came_by[onward[best]] = moves[best]
            onward = np.unique(onward[best])
            left = length((goal - self._points(onward)) * self._upright)
            waiting = np.concatenate([waiting, onward])
            scores = np.concatenate([scores, spent[onward] + GREED * left])
        return None

    def _points(self, nodes: Ints) -> Floats:
        index = np.column_stack(np.unravel_index(nodes, self._shape))
        points: Floats = self._corner + self._step_m * index
        return points

    def _costs_at(self, nodes: Ints) -> Floats:
        if len(new := np.unique(nodes[self._costs[nodes] == 0])):
            index = np.column_stack(np.unravel_index(new, self._shape))
            rim = ((index == 0) | (index == np.subtract(self._shape, 1))).any(axis=1)
            self._costs[new] = np.where(rim, np.inf, self._cost(self._points(new)))
        return self._costs[nodes].astype(float)

    def _shortened(self, nodes: Ints) -> Floats:
        """With straight lines for the stretches where those cost no more."""
        points = self._points(nodes)
        metres = length(np.diff(points, axis=0) * self._upright)
        spent = np.concatenate([[0.0], np.cumsum(metres * self._costs_at(nodes[1:]))])
        shares = (np.arange(2 * SHORTCUT_NODES)[:, None, None] + 1) / (2 * SHORTCUT_NODES)
        kept = [0]
        while (first := kept[-1]) < len(nodes) - 1:
            later = slice(first + 1, first + 1 + SHORTCUT_NODES)
            runs = points[later] - points[first]
            index = np.rint((points[first] + shares * runs - self._corner) / self._step_m)
            costs = self._costs_at(index.astype(np.int64) @ self._strides).mean(axis=0)
            no_dearer = costs * length(runs * self._upright) <= 1.02 * (spent[later] - spent[first])
            kept.append(first + 1 + int(np.flatnonzero(no_dearer).max(initial=0)))
        return points[kept]
