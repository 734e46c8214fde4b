"""The steps that end at a place. Each is made when it begins, and remembers things from then."""

import cmath
from dataclasses import replace

from narcp_ros.core.state import OVERHEAD_M
from narcp_ros.core.vehicle import MAX_YAW_RATE_RADPS
from narcp_ros.guidance import routing
from narcp_ros.guidance.body import Body, capped, clipped, moved, turn_rad, unit, wrapped
from narcp_ros.guidance.bounds import Bounds, reachable_z
from narcp_ros.guidance.easing import REACH_M
from narcp_ros.orders.order import Order

FACING_M = 0.5  # nearer than this, level, the heading is held: the bearing is mostly noise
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
    _braking = True
    reach_m = REACH_M  # the furthest that the pilot can be shown
    ground_m = 0.0  # its z under the drone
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

    def _brake(self, own: Body) -> None:
        """A drone that needs far to brake stays near where it comes to rest."""
        behind = self.start.at - own.at
        leaving = (own.velocity * behind.conjugate()).real <= 0
        self._braking = self._braking and leaving and abs(own.velocity) > RESTING_MPS
        if self._braking:
            self.start = replace(self.start, at=own.at + capped(behind, LEASH_M))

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
    def aim(self, own: Body, target: Body, dt_s: float, limits: Bounds) -> PlaceAndWay:
        self._brake(own)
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
        if abs(self._end.at - self.start.at) < 1e-6:  # straight up or down
            self._brake(own)
            self._end = replace(self._end, at=self.start.at)
        end = replace(self._end, z=reachable_z(self._end.z, limits))
        return self._end, routing.along_line(own, self.start, end, self.reach_m)


class Home(Move):
    """It is given home as its target."""

    def _begin(self, target: Body) -> None:
        self._end = replace(self.start, at=target.at)


class Turn(Step):
    def _begin(self, target: Body) -> None:
        self._end = moved(self.start, self.order)
        self._left_rad = turn_rad(self.order, self.start.yaw)

    def aim(self, own: Body, target: Body, dt_s: float, limits: Bounds) -> PlaceAndWay:
        self._brake(own)
        self._end = replace(self._end, at=self.start.at)
        self._left_rad -= wrapped(own.yaw - self.heading)
        self.heading = own.yaw
        self.complete = abs(self._left_rad) < TURN_LEAD_RAD
        lead_rad = clipped(self._left_rad, -TURN_LEAD_RAD, TURN_LEAD_RAD)
        return self._end, replace(self._end, yaw=own.yaw + lead_rad)


class Face(Step):
    ends_at_rest = False

    def aim(self, own: Body, target: Body, dt_s: float, limits: Bounds) -> PlaceAndWay:
        self._brake(own)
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


class PassOver(Step):
    """Climbs first, if it has to."""

    anchored = True

    def aim(self, own: Body, target: Body, dt_s: float, limits: Bounds) -> PlaceAndWay:
        least_z, end = (
            target.z + self.distance_m,
            target.at + (self.order.beyond_m or 0.0) * self.sight,
        )
        place = Body(end, max(self.start.z, least_z), self.heading, target.velocity)
        return place, place if own.z > least_z - FAR_ENOUGH_M else replace(place, at=own.at)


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
        z = self.start.z + (self.order.growth_m or 0.0)
        place = Body(own.at - left_m * self.sight, z, self.heading, velocity, 0.0, rate)
        return place, place


class LandHere(Step):
    def aim(self, own: Body, target: Body, dt_s: float, limits: Bounds) -> PlaceAndWay:
        self._brake(own)
        place = replace(self.start, z=min(self.start.z, self.ground_m))
        return place, place
