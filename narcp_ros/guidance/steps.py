"""Each verb's place. A step is made when it begins, and remembers what it needs from then."""

import cmath
import math
from dataclasses import replace

from narcp_ros.core.state import OVERHEAD_M
from narcp_ros.core.vehicle import MAX_YAW_RATE_RADPS
from narcp_ros.guidance import routing
from narcp_ros.guidance.body import LEFT, Body, capped, clipped, moved, turn_rad, unit, wrapped
from narcp_ros.guidance.bounds import MARGIN_M, Bounds, reachable_z
from narcp_ros.guidance.course import Side
from narcp_ros.guidance.slope import Slope
from narcp_ros.orders.order import Order

FACING_M = 0.5  # nearer than this, level, the heading is held: the bearing is mostly noise
MAX_SWING_MPS = 3.0  # of a side about a target that turns
TURN_LEAD_RAD = 2.0  # under half a turn, so that the pilot turns the way that it was told
RESTING_MPS = 0.3
LEASH_M = 1.5
FAR_ENOUGH_M = 0.5
YIELDING_M, SETTLED_M, SETTLED_S = 1.0, 0.5, 3.0
NEAR_M = 1.5

PlaceAndWay = tuple[Body, Body]  # the place, and the next point on the way there


class Step:
    """Holds the place and heading at which it began. The other steps build on this."""

    ends_at_rest = True  # else it keeps to its target when it is done
    anchored = False  # whether its place moves with its target
    complete = True  # whether reaching the place is all that is left to do

    def __init__(self, order: Order, start: Body, target: Body) -> None:
        """A step with no target is given the drone itself as one."""
        self.order = order
        self.start = start.at_rest()
        self.distance_m = order.distance_m or 0.0
        self.heading = start.yaw
        self.sight = unit(start.yaw)
        self._look(start, target)
        self._begin(target)

    def aim(self, own: Body, target: Body, dt_s: float, limits: Bounds) -> PlaceAndWay:
        return self.start, self.start

    def _begin(self, target: Body) -> None:
        """Take note of how things stand."""

    def _look(self, own: Body, target: Body) -> float:
        """Update the line of sight, which straight overhead stays as it was. Returns the range."""
        offset = target.at - own.at
        if (range_m := abs(offset)) > OVERHEAD_M:
            self.sight = offset / range_m
        return range_m

    def _face(self, own: Body, target: Body, velocity: complex, nearest_m: float) -> float:
        """Turn the heading to the target. Returns its rate, seen from a place of that velocity."""
        offset = target.at - own.at
        if abs(offset) < nearest_m:
            return 0.0
        self.heading = cmath.phase(offset)
        rate = ((target.velocity - velocity) / offset).imag
        return clipped(rate, -MAX_YAW_RATE_RADPS, MAX_YAW_RATE_RADPS)


class Stop(Step):
    """A drone that needs far to brake holds near where it comes to rest, and does not fly back."""

    _braking = True

    def aim(self, own: Body, target: Body, dt_s: float, limits: Bounds) -> PlaceAndWay:
        behind = self.start.at - own.at
        leaving = (own.velocity * behind.conjugate()).real <= 0
        self._braking = self._braking and leaving and abs(own.velocity) > RESTING_MPS
        if self._braking:
            self.start = replace(self.start, at=own.at + capped(behind, LEASH_M))
        return self.start, self.start


class Yield(Step):
    """A hold that goes along with whoever flies the drone, until it has long been obeyed."""

    _settled_s = 0.0

    def aim(self, own: Body, target: Body, dt_s: float, limits: Bounds) -> PlaceAndWay:
        if self._settled_s < SETTLED_S:
            off_m = own.distance_m(self.start)
            self._settled_s = self._settled_s + dt_s if off_m < SETTLED_M else 0.0
            if off_m > YIELDING_M:
                share = YIELDING_M / off_m
                at, z = (
                    own.at + share * (self.start.at - own.at),
                    own.z + share * (self.start.z - own.z),
                )
                self.start = Body(at, z, own.yaw)
        return self.start, self.start


class Move(Step):
    def _begin(self, target: Body) -> None:
        self._end = moved(self.start, self.order)

    def aim(self, own: Body, target: Body, dt_s: float, limits: Bounds) -> PlaceAndWay:
        end = replace(self._end, z=reachable_z(self._end.z, limits))
        return self._end, routing.along_line(own, self.start, end)


class Turn(Step):
    def _begin(self, target: Body) -> None:
        self._end = moved(self.start, self.order)
        self._left_rad = turn_rad(self.order)

    def aim(self, own: Body, target: Body, dt_s: float, limits: Bounds) -> PlaceAndWay:
        self._left_rad -= wrapped(own.yaw - self.heading)
        self.heading = own.yaw
        self.complete = abs(self._left_rad) < TURN_LEAD_RAD
        lead_rad = clipped(self._left_rad, -TURN_LEAD_RAD, TURN_LEAD_RAD)
        return self._end, replace(self._end, yaw=own.yaw + lead_rad)


class Face(Step):
    ends_at_rest = False

    def aim(self, own: Body, target: Body, dt_s: float, limits: Bounds) -> PlaceAndWay:
        rate = self._face(own, target, 0j, FACING_M)
        place = Body(self.start.at, self.start.z, self.heading, yaw_rate=rate)
        return place, place


class Pass(Step):
    anchored = True

    def aim(self, own: Body, target: Body, dt_s: float, limits: Bounds) -> PlaceAndWay:
        aside_m = self.distance_m if self.order.side == "left" else -self.distance_m
        end = complex(self.order.beyond_m or 0.0, aside_m)
        way = routing.along_lane((own.at - target.at) / self.sight, end)
        place = Body(target.at + end * self.sight, self.start.z, self.heading, target.velocity)
        return place, replace(place, at=target.at + way * self.sight)


class Follow(Step):
    """At a distance and a height: on a side, straight above, or on the line of sight."""

    ends_at_rest = False
    anchored = True
    opening_mps = 0.0  # the rate of the distance
    least_m = 0.0  # a greater distance, that safety needs
    behind_m = 0.0  # by which a slope has left the place behind

    def _begin(self, target: Body) -> None:
        name = self.order.side
        self.side = Side(name, self.sight, target.velocity) if name else None
        self._way_round, self._slope = routing.WayRound(), Slope()

    def take_over_from(self, before: "Follow") -> None:
        """A change of distance must not move the side, nor forget the hill."""
        if before.order.target == self.order.target:
            self._slope = before._slope
            if (before.order.verb, before.order.side) == (self.order.verb, self.order.side):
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

    _flown_rad = 0.0

    def aim(self, own: Body, target: Body, dt_s: float, limits: Bounds) -> PlaceAndWay:
        before = self.sight
        place, way = super().aim(own, target, dt_s, limits)
        if abs(place.at - own.at) < NEAR_M:
            self._flown_rad += cmath.phase(self.sight / before)
        self.complete = abs(self._flown_rad) >= math.tau
        return place, way

    def _velocity(self, target: Body) -> complex:
        along = self.sight * (LEFT if self.order.direction == "cw" else -LEFT)
        return target.velocity + (self.order.speed_mps or 0.0) * along


class Retreat(Step):
    """A target that leaves by itself adds to the distance too: the drone never goes after it."""

    anchored = True

    def _begin(self, target: Body) -> None:
        self.distance_m += abs(target.at - self.start.at)

    def aim(self, own: Body, target: Body, dt_s: float, limits: Bounds) -> PlaceAndWay:
        left_m = max(self.distance_m - self._look(own, target), 0.0)
        closing_mps = min((target.velocity / self.sight).real, 0.0) * (left_m > 0)
        if left_m < FAR_ENOUGH_M and closing_mps < -RESTING_MPS:  # it ends where it comes to rest
            self.distance_m = left_m = closing_mps = 0.0
        velocity = closing_mps * self.sight
        rate = self._face(own, target, velocity, FACING_M)
        place = Body(own.at - left_m * self.sight, self.start.z, self.heading, velocity, 0.0, rate)
        return place, place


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
        return min(self.start.z, 0.0) if self.complete else self.start.z, 0.0


class LandHere(Step):
    def aim(self, own: Body, target: Body, dt_s: float, limits: Bounds) -> PlaceAndWay:
        place = replace(self.start, z=min(self.start.z, 0.0))
        return place, place


STEPS: dict[str, type[Step]] = {
    "follow": Follow,
    "approach": Follow,
    "orbit": Orbit,
    "face": Face,
    "pass": Pass,
    "retreat": Retreat,
    "move": Move,
    "turn": Turn,
    "land": LandBeside,
    "stop": Stop,
}


def begin(order: Order, start: Body, target: Body, descends: bool = True) -> Step:
    """One step of an order whose defaults are filled in. `descends` is for `land`."""
    kind = STEPS[order.verb]
    if order.verb == "land" and not descends:
        kind = OverLanding if order.needs_target else Stop
    elif order.verb == "land" and not order.needs_target:
        kind = LandHere
    return kind(order, start, target)
