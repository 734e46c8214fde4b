"""The steps that keep a distance from a target, and go along with it."""

import cmath
import math

from narcp_ros.guidance import routing
from narcp_ros.guidance.body import LEFT, Body, capped
from narcp_ros.guidance.bounds import MARGIN_M, Bounds, reachable_z
from narcp_ros.guidance.course import Side
from narcp_ros.guidance.slope import Slope
from narcp_ros.guidance.steps import FACING_M, NEAR_M, PlaceAndWay, Step

MAX_SWING_MPS = 3.0  # of a side about a target that turns


class Follow(Step):
    """At a distance and a height: on a side, straight above, or on the line of sight."""

    ends_at_rest = False
    anchored = True
    opening_mps = 0.0  # the rate of the distance
    least_m = 0.0  # a greater distance, that safety needs
    behind_m = 0.0  # by which a slope has left the place behind

    def _begin(self, target: Body) -> None:
        name = self.order.side
        self.side = Side(name, self.order.angle_deg, self.sight, target.velocity) if name else None
        self._way_round, self._slope = routing.WayRound(), Slope()

    def take_over_from(self, before: "Follow") -> None:
        """A change of distance must not move the side, nor forget the hill."""
        if before.order.target == self.order.target:
            self._slope = before._slope
            same = ("verb", "side", "angle_deg")
            if all(getattr(before.order, key) == getattr(self.order, key) for key in same):
                self.side = before.side

    def aim(self, own: Body, target: Body, dt_s: float, limits: Bounds) -> PlaceAndWay:
        z, climb = self._height(own, target)
        faced = target
        if self.order.verb != "land":
            target = self._slope.trailed(faced, own.z - (z - faced.z), own.climb)
            self.behind_m = abs(target.at - faced.at)
        range_m = self._look(own, target)
        height_m = reachable_z(z, limits) - target.z
        distance_m = max(self.distance_m, self.least_m)
        if abs(height_m) < abs(z - target.z):  # what the height cannot give, the distance does
            least_m = limits.min_separation + 2 * MARGIN_M
            distance_m = max(distance_m, math.sqrt(max(0.0, least_m**2 - height_m**2)))
        way_m, way_height_m = routing.over_the_top(range_m, own.z - target.z, distance_m, height_m)
        if self.side:
            outward = self.side.update(target.velocity, dt_s)
            way = self._way_round.next(own.at - target.at, way_m * outward)
            swing = self.side.course.turn_radps * LEFT * capped(way, distance_m)
            velocity = target.velocity + capped(swing, MAX_SWING_MPS)
        else:
            outward = -self.sight
            way, velocity = way_m * outward, self._velocity(target)
        rate = self._face(own, faced, velocity, FACING_M if self.distance_m else routing.KEEP_OUT_M)
        place = Body(target.at + distance_m * outward, z, self.heading, velocity, climb, rate)
        climb *= reachable_z(z, limits) == z
        ahead = Body(target.at + way, target.z + way_height_m, self.heading, velocity, climb, rate)
        return place, ahead

    def _height(self, own: Body, target: Body) -> tuple[float, float]:
        """The place's z, and its rate."""
        return target.z + (self.order.height_m or 0.0), target.climb

    def _velocity(self, target: Body) -> complex:
        """On any side, only motion along the line of sight moves the place: the drone trails."""
        if not self.distance_m:
            return target.velocity
        return ((target.velocity / self.sight).real - self.opening_mps) * self.sight


class Orbit(Follow):
    """The place is the nearest point of the circle, and slides along it."""

    led_off = False  # whether its way has left the circle for an obstacle
    _flown_rad = _grown_m = 0.0

    def take_over_from(self, before: Follow) -> None:
        """Nor does it start its laps again."""
        super().take_over_from(before)
        changed = self.order != before.order and self.order.target == before.order.target
        same_end = (self.order.laps, self.order.growth_m) == (
            before.order.laps,
            before.order.growth_m,
        )
        if (
            isinstance(before, Orbit)
            and changed
            and same_end
            and self.order.laps
            and not before.complete
        ):
            self._flown_rad, self._grown_m = before._flown_rad, before._grown_m
            self.distance_m += self._grown_m

    def aim(self, own: Body, target: Body, dt_s: float, limits: Bounds) -> PlaceAndWay:
        before = self.sight
        place, way = super().aim(own, target, dt_s, limits)
        if self.led_off or abs(place.at - own.at) < NEAR_M:
            sense = -1 if self.order.direction == "cw" else 1
            self._flown_rad += sense * cmath.phase(self.sight / before)
        share = max(self._flown_rad, 0.0) / (math.tau * (self.order.laps or 1.0))
        self.complete = share >= 1
        if growth_m := self.order.growth_m:
            self._grown_m = growth_m * min(share, 1.0)
            self.distance_m = (self.order.distance_m or 0.0) + self._grown_m
            lap_s = math.tau * self.distance_m / (self.order.speed_mps or 1.0)
            self.opening_mps = growth_m / (lap_s * (self.order.laps or 1.0)) * bool(share)
        return place, way

    def _height(self, own: Body, target: Body) -> tuple[float, float]:
        z, climb = super()._height(own, target)
        return z + self._grown_m, climb + self.opening_mps

    def _velocity(self, target: Body) -> complex:
        along = self.sight * (LEFT if self.order.direction == "cw" else -LEFT)
        outward = -self.opening_mps * self.sight
        return target.velocity + (self.order.speed_mps or 0.0) * along + outward


class OverLanding(Follow):
    """Goes to the spot at its present height, from where an autopilot lands it."""

    ends_at_rest = True

    def _height(self, own: Body, target: Body) -> tuple[float, float]:
        return self.start.z, 0.0


class LandBeside(Follow):
    """Goes there at its present height, and only then comes down."""

    ends_at_rest = True
    complete = False

    def aim(self, own: Body, target: Body, dt_s: float, limits: Bounds) -> PlaceAndWay:
        place, way = super().aim(own, target, dt_s, limits)
        if not self.complete and abs(place.at - own.at) < NEAR_M:
            self.complete = True
            return super().aim(own, target, 0.0, limits)
        return place, way

    def _height(self, own: Body, target: Body) -> tuple[float, float]:
        return min(self.start.z, self.ground_m) if self.complete else self.start.z, 0.0
