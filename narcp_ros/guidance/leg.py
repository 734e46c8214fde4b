"""One step being flown: its place in each period, when it has arrived, and what holds it back."""

import cmath
import math
from dataclasses import replace

from narcp_ros.core.uncertainty import MAX_RADIUS_M
from narcp_ros.guidance.body import Body, clipped, wrapped
from narcp_ros.guidance.bounds import inside
from narcp_ros.guidance.fitting import KEEPING_NEAR, SPARE_M, least_distance_m
from narcp_ros.guidance.following import Follow, LandBeside, Orbit, OverLanding
from narcp_ros.guidance.hindrance import NOT_HELD, Hindrance, Holdup
from narcp_ros.guidance.pace import Pace
from narcp_ros.guidance.progress import HeldBy
from narcp_ros.guidance.steps import (
    NEAR_M,
    Face,
    Home,
    LandHere,
    Move,
    Pass,
    PassOver,
    Retreat,
    Step,
    Stop,
    Turn,
    Yield,
)
from narcp_ros.guidance.surroundings import Surroundings
from narcp_ros.guidance.takeover import Straying
from narcp_ros.guidance.way.errand import Aimed
from narcp_ros.guidance.way.wayfinder import Found, Wayfinder
from narcp_ros.orders.order import Order

ARRIVED_M, ARRIVED_RAD, ARRIVED_MPS = 0.25, 0.1, 0.4
PATIENCE_S = 3.0  # each such time spent near the place adds those allowances again, up to
MAX_ALLOWANCES = 4.0  # so that noise or wind cannot hold up the next step for ever
SLOWING_S, SLOWING_MPS = 1.5, 0.2  # a target that is so far under its mean speed is slowing
WIDENING_MPS, NARROWING_MPS = 3.0, 0.3  # of a distance that safety sets
NARROWING_S = 2.0  # one that is far too wide shrinks faster
NOISE_PER_S, MOST_NOISE_MPS = 3.0, 0.6  # of a speed: for each metre of uncertainty, and at most
RETOLD_M = 2.0  # such a distance is told again when it has changed by this
TOP_SPEED_SHARE = 0.9
STAYING = (Step, Stop, Yield, Face)
NOT_LED = (*STAYING, Turn, LandHere)  # they go nowhere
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
    "wait": Stop,
    "home": Home,
}


def begin_step(order: Order, start: Body, target: Body, descends: bool = True) -> Step:
    """One step of an order whose defaults are filled in. `descends` is for `land`."""
    kind = PassOver if order.side == "above" else STEPS[order.verb]
    if order.verb == "land" and not descends:
        kind = OverLanding if order.needs_target else Stop
    elif order.verb == "land" and not order.needs_target:
        kind = LandHere
    return kind(order, start, target)


class Leg:
    def __init__(self, step: Step, own: Body) -> None:
        self.step, self.place = step, step.start
        self.straying, self.hindrance = Straying(own), Hindrance()
        self.limit = HeldBy.NOTHING  # the limit or obstacle that has moved the place
        self.distance_m = 0.0
        self.safe_distance_m = 0.0  # as last told, while it is kept in place of the ordered one
        self._late_speed_mps = 0.0  # the target's mean over SLOWING_S
        self.anchor: Body | None = None
        self.found: Found | None = None  # None where no way is needed
        self._near_s = 0.0
        self._lowest_ground_m = math.inf
        self._clear_of: str | None = None  # the target whose rule has moved the place
        paced = step.order.speed_mps and step.order.verb != "orbit"
        self._pace = Pace(own, step.order.speed_mps or 0.0) if paced else None

    @property
    def departs(self) -> bool:
        """Whether safety, a slope or a way has moved the place from where the step would put it."""
        if self.found and self.found.point:
            return True
        return isinstance(self.step, Follow) and bool(self.step.least_m or self.step.behind_m)

    def aim(
        self, around: Surroundings, name: str | None, dt_s: float, finder: Wayfinder | None = None
    ) -> Body:
        """The next point on the way. `name` is the step's target."""
        own, limits, step = around.own, around.limits, self.step
        target = around.targets[name] if name else own
        if name and around.safe_distance and step.order.verb in KEEPING_NEAR:
            self._widen(around, name, dt_s)
        step.reach_m, step.ground_m = around.reach_m, around.ground_m
        place, way = step.aim(own, target, dt_s, limits)
        self._clear_of = None
        for other, clear_m in around.clear_m.items():
            track = around.tracks.get(other)
            if track and place.distance_m(track) < clear_m:
                place = way = _clear_of(track, clear_m + SPARE_M, place, own)
                self._clear_of = other
        place, self.limit = inside(place, limits)
        way = inside(way, limits)[0]
        if type(step) in STAYING and step.order.verb != "land" and (self._clear_of or self.limit):
            # It stays where it was pushed to, and does not return unsaid when that is over.
            step.start = replace(step.start, at=place.at, z=place.z)
        if step.order.verb == "land":  # not even up to the floor
            self._lowest_ground_m = min(self._lowest_ground_m, around.ground_m)
            top_m = step.start.z + around.ground_m - self._lowest_ground_m  # but up a slope
            place, way = (replace(each, z=min(each.z, top_m)) for each in (place, way))
        self.found = None
        if finder and type(step) not in NOT_LED and finder.is_needed(around):
            self.found = found = finder.find(around, step, Aimed(place, way, target, name), dt_s)
            place, way, self.limit = found.place, found.point or way, found.limit or self.limit
            if found.limit and isinstance(step, LandBeside) and abs(place.at - own.at) < NEAR_M:
                step.complete = True  # it is as near to the ordered spot as it will come
        elif finder:
            finder.interrupt()
        self.place, self.distance_m = place, own.distance_m(place)
        self.anchor = target if step.anchored else None
        self.straying.update(own, way, dt_s)
        if self._pace and self.found and self.found.point:  # which keeps to the pace by itself
            self._pace.keep_beside(way)
            return way
        return self._pace.next(own, place, way, dt_s) if self._pace else way

    def restart_pace(self, own: Body) -> None:
        """After a gap, it does not make up for lost way."""
        if self._pace:
            self._pace.keep_beside(own)

    def cause(self, around: Surroundings, name: str | None, dt_s: float) -> Holdup:
        """What holds it back in this period."""
        limits, step, place = around.limits, self.step, self.place
        found = self.found or Found(place)
        off_m = 0.0 if self.straying.coasting or found.under_way else self.distance_m
        if name and off_m > 0.5:
            off_m -= float(around.uncertainty(name).radius_m)
        at_top_speed = abs(around.own.velocity) > TOP_SPEED_SHARE * limits.max_speed
        slowly = min((step.order.speed_mps or 1.0), 1.0) if self._pace else 1.0
        stall = self.hindrance.stall(off_m, at_top_speed, dt_s, slowly)
        if found.no_way:
            return HeldBy.NO_WAY, None
        if found.limit:
            return found.limit, found.blocker
        if isinstance(step, Follow) and step.behind_m > NEAR_M:
            return self.limit or HeldBy.CLIMB, None
        if self._clear_of:
            return HeldBy.SEPARATION, self._clear_of
        for other, track in around.tracks.items():
            spare_m = place.distance_m(track) - limits.min_separation
            near = other != name and spare_m < MAX_RADIUS_M and limits.min_separation
            if near and spare_m < around.uncertainty(other).radius_m:
                return HeldBy.SEPARATION, other
        if step.order.verb == "land" and (blocker := in_the_way_down(place, around)):
            return HeldBy.SEPARATION, blocker
        if abs(place.velocity) > limits.max_speed:
            return HeldBy.SPEED, None
        if stall != NOT_HELD:
            return stall
        if self.hindrance.is_creeping:
            return HeldBy.UNSEEN, None
        if self.safe_distance_m:
            return HeldBy.SEPARATION, name
        return NOT_HELD if step.order.verb == "land" else (self.limit, None)

    def has_arrived(self, own: Body, is_last: bool, dt_s: float) -> bool:
        step, place, off_m = self.step, self.place, self.distance_m
        if isinstance(step, Orbit):
            return step.complete or (is_last and not step.order.laps and off_m < NEAR_M)
        off_rad = abs(wrapped(place.yaw - own.yaw))
        if not step.complete or off_m > NEAR_M or off_rad > MAX_ALLOWANCES * ARRIVED_RAD:
            return False
        self._near_s += dt_s
        slip_mps = abs(place.velocity - own.velocity) + abs(place.climb - own.climb)
        allowances = max(off_m / ARRIVED_M, off_rad / ARRIVED_RAD, slip_mps / ARRIVED_MPS)
        return allowances < min(1.0 + self._near_s / PATIENCE_S, MAX_ALLOWANCES)

    def _widen(self, around: Surroundings, name: str, dt_s: float) -> None:
        """Keep as far as the safety filter needs, so that the pilot does not press against it."""
        step = self.step
        assert isinstance(step, Follow)
        target, radius_m = around.targets[name], float(around.uncertainty(name).radius_m)
        speed_mps, late_mps = abs(target.velocity), self._late_speed_mps
        if radius_m:  # each m/s asks for metres more, so the speed's noise would jerk the place
            noise_mps = min(NOISE_PER_S * radius_m, MOST_NOISE_MPS)
            steady_mps = speed_mps + clipped(late_mps - speed_mps, -noise_mps, noise_mps)
            around = replace(around, targets={name: replace(target, velocity=steady_mps)})
        needed_m = least_distance_m(step.order, name, around)
        self._late_speed_mps += (speed_mps - late_mps) * min(dt_s / SLOWING_S, 1.0)
        if not step.least_m and needed_m <= step.distance_m + SPARE_M:
            return
        least_m = step.least_m or step.distance_m
        narrowing_mps = max(NARROWING_MPS, (least_m - needed_m) / NARROWING_S)
        if speed_mps < late_mps - SLOWING_MPS:  # it may be turning back
            narrowing_mps = 0.0
        least_m += clipped(needed_m - least_m, -narrowing_mps * dt_s, WIDENING_MPS * dt_s)
        step.least_m = least_m if least_m > step.distance_m else 0.0
        goal_m = max(needed_m, least_m)
        if goal_m <= step.distance_m + SPARE_M:
            self.safe_distance_m = 0.0
        elif goal_m > step.distance_m + 2 * SPARE_M and (
            not self.safe_distance_m or abs(goal_m - self.safe_distance_m) > RETOLD_M
        ):
            self.safe_distance_m = math.ceil(goal_m)


def _clear_of(track: Body, clear_m: float, place: Body, own: Body) -> Body:
    """The place, moved out on the level: on the drone's side, if it is almost straight above."""
    outward = place.at - track.at if abs(place.at - track.at) > NEAR_M else own.at - track.at
    level_m = math.sqrt(clear_m**2 - (place.z - track.z) ** 2)
    at = track.at + cmath.rect(level_m, cmath.phase(outward))
    return replace(place, at=at, velocity=track.velocity)


def in_the_way_down(start: Body, around: Surroundings) -> str | None:
    """A track that a landing from there would come within the separation of."""
    for name, track in around.tracks.items():
        nearest = Body(start.at, min(track.z, start.z), 0.0)
        if nearest.distance_m(track) < around.limits.min_separation:
            return name
    return None
