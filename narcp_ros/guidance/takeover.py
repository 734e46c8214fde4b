"""Telling, from the drone's motion alone, that someone else is flying it."""

from narcp_ros.guidance.body import Body

TAKEN_M = 10.0  # a gust moves a drone by metres, not by tens of them
DRIFT_M, COASTING_S = 1.5, 3.0  # what a gap in the flight explains: this, and so long at its speed
MOVING_MPS = 0.3
REACTING_S, BRAKING_MPS2 = 1.5, 0.7  # the slowest of vehicles does better


def moved_in_gap(before: Body, now: Body) -> bool:
    """Whether the drone is further from where it was last seen than a hover would leave it."""
    return now.distance_m(before) > DRIFT_M + COASTING_S * before.speed_mps


class Straying:
    """Adds up the way that the drone has made away from where it was being sent."""

    def __init__(self, own: Body) -> None:
        self.coasting = False  # it is still carried by a speed that it already had
        self._away_m, self._from = 0.0, own  # and from where, carried along with the place
        self.excuse(own)

    @property
    def taken(self) -> bool:
        return self._away_m > TAKEN_M

    def excuse(self, own: Body) -> None:
        """Its present motion has a known cause, such as the safety filter."""
        self._coasted_s, self._coasting_mps = 0.0, own.speed_mps
        self._last: tuple[Body, Body] | None = None  # the drone, and where it was being sent

    def update(self, own: Body, way: Body, dt_s: float) -> None:
        last, self._last = self._last, (own, way)
        if last is None:
            return
        before, aimed = last
        # Neither keeping pace with a moving place nor being left behind by one is straying.
        moved = Body(aimed.at + aimed.velocity * dt_s, aimed.z + aimed.climb * dt_s, 0.0)
        away_m = min(own.distance_m(aimed), own.distance_m(moved)) - before.distance_m(aimed)
        self._coasted_s += dt_s
        left_mps = self._coasting_mps - BRAKING_MPS2 * max(self._coasted_s - REACTING_S, 0.0)
        self.coasting = left_mps > MOVING_MPS and 0 < away_m <= (left_mps + 2.0) * dt_s
        if not self.coasting:
            self._away_m = max(self._away_m + away_m, 0.0)
        # Noise seems to lead away from a place that depends on the drone, but gets it nowhere.
        at, z = self._from.at + aimed.velocity * dt_s, self._from.z + aimed.climb * dt_s
        self._from = Body(at, z, 0.0) if self._away_m else own
        self._away_m = min(self._away_m, DRIFT_M + 2 * own.distance_m(self._from))
