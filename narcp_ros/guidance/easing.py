"""What the pilot is shown of the next point on its way: never far off, and never with a jolt."""

from narcp_ros.guidance.body import Body, capped, clipped, wrapped

REACH_M = 12.0  # a place that is further off is shown at this distance, to most pilots
EASE_S = 1.0


class ShownPoint:
    def __init__(self) -> None:
        self._shown: Body | None = None  # the last errors, with the place's rates
        self._from: Body | None = None
        self._eased_s = 0.0

    def begin(self, eased: bool = True) -> None:
        """The point is about to jump."""
        self._from, self._eased_s = self._shown if eased else None, 0.0

    def begin_from(self, own: Body | None) -> None:
        """Ease in from how the drone is moving now; with None, not at all."""
        self._shown = Body(0j, 0.0, 0.0, own.velocity, own.climb) if own and self._shown else None
        self.begin()

    def rest(self) -> None:
        """The pilot was shown nothing, and the drone hovers."""
        self._shown = Body(0j, 0.0, 0.0)

    def shown(
        self, own: Body, way: Body, goes_to_meet: bool, dt_s: float, reach_m: float = REACH_M
    ) -> Body:
        level, up = capped(way.at - own.at, reach_m), way.z - own.z
        up, turn = clipped(up, -reach_m, reach_m), wrapped(way.yaw - own.yaw)
        velocity = (
            _from_afar(way.velocity, way.at - own.at, reach_m) if goes_to_meet else way.velocity
        )
        shown = Body(level, up, turn, velocity, way.climb, way.yaw_rate)
        self._eased_s += dt_s
        if self._from and self._eased_s < EASE_S:
            share = self._eased_s / EASE_S
            pairs = zip(self._from.row(), shown.row(), strict=True)
            shown = Body.of([old + share * (new - old) for old, new in pairs])
        self._shown = shown
        at, z, yaw = own.at + shown.at, own.z + shown.z, wrapped(own.yaw + shown.yaw)
        return Body(at, z, yaw, shown.velocity, shown.climb, shown.yaw_rate)


def _from_afar(velocity: complex, offset: complex, reach_m: float) -> complex:
    """A place too far off to be shown lends only its speed away from the drone.

    Matching the rest of its motion from there would lead the drone aside, or backwards.
    """
    if (range_m := abs(offset)) <= reach_m:
        return velocity
    towards = offset / range_m
    receding = max(0.0, (velocity / towards).real) * towards
    return velocity + min(1.0, 2 * (range_m / reach_m - 1)) * (receding - velocity)
