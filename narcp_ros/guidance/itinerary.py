"""One flight's way through its orders: steps in turn, each eased in from the one before."""

from collections.abc import Mapping, Sequence

from narcp_ros.core.scene import ONLY_TARGET
from narcp_ros.guidance.body import Body, capped, clipped, wrapped
from narcp_ros.guidance.bounds import Bounds, inside
from narcp_ros.guidance.progress import HeldBy, OrderState, Progress
from narcp_ros.guidance.steps import NEAR_M, Follow, Orbit, Step, begin
from narcp_ros.orders.order import Order

MAX_ERROR_M = 12.0  # a place that is further off is shown at this distance
EASE_S = 1.0
ARRIVED_M, ARRIVED_RAD, ARRIVED_MPS = 0.25, 0.1, 0.4
PATIENCE_S = 3.0  # each such time spent near the place adds those allowances again, up to
MAX_ALLOWANCES = 4.0  # so that noise or wind cannot hold up the next step for ever
ENDLESS = ("follow", "orbit", "face")
PURSUIT = Order("follow").filled()


class Itinerary:
    def __init__(self, order: Order | None = None, allowances: float = 1.0) -> None:
        """With more `allowances`, each step counts as done sooner."""
        self._allowances = allowances
        self._step: Step | None = None
        self._shown: Body | None = None  # the last errors, with the place's rates
        self._eased_from: Body | None = None
        self._eased_s = self._near_s = 0.0
        self._order_id = 0 if order else -1
        self.give(order)

    def give(self, order: Order | None) -> None:
        """None is the paper's task: the first target, level, at the stand-off."""
        self._order = order.filled() if order else None
        self._steps = self._order.steps if self._order else (PURSUIT,)
        self._index, self._order_id, self._distance_m = 0, self._order_id + 1, 0.0
        self._begun = self._arrived = self._resting = False
        self._name: str | None = None
        self._lost: str | None = None
        self._held_by = HeldBy.NOTHING
        self._place: Body | None = None
        self._anchor: tuple[float, float, float] | None = None

    def resume(self, own: Body) -> None:
        """After a gap in the flight, ease in from how the drone is moving now."""
        staying = self._resting or self._steps[self._index].verb in ("stop", "face")
        if staying and self._step and self._place and own.distance_m(self._place) > NEAR_M:
            self._step.start = own.at_rest()  # someone has flown it away: it does not fly back
        if self._order and self._shown:
            self._shown = Body(0j, 0.0, 0.0, own.velocity, own.climb)
        else:  # the paper's task starts at once
            self._shown = None
        self._eased_from, self._eased_s = self._shown, 0.0

    @property
    def ordered(self) -> bool:
        return self._order is not None

    @property
    def place(self) -> Body | None:
        """Where the step being flown puts the drone, however far off that is."""
        return self._place

    @property
    def on_last_step(self) -> bool:
        """Whether `place` is that of the order's last step, with only the way there left."""
        step = self._step if self._begun and self._index + 1 == len(self._steps) else None
        return step is not None and (step.complete or isinstance(step, Orbit))

    @property
    def is_lost(self) -> bool:
        return self._lost is not None

    @property
    def target(self) -> str | None:
        """The one in use."""
        return None if self._resting else self._name or self._steps[self._index].target

    @property
    def progress(self) -> Progress:
        at = self._place if self._begun and not self._lost else None
        state = OrderState.UNDER_WAY if self._order else OrderState.NO_ORDER
        if self._arrived:
            state = OrderState.IN_PLACE if self._steps[-1].verb in ENDLESS else OrderState.DONE
        return Progress(
            order=self._order,
            order_id=self._order_id,
            step=self._index,
            target=self.target,
            state=state,
            held_by=HeldBy.LOST_TARGET if self._lost else self._held_by,
            blocker=self._lost,
            place=(at.at.real, at.at.imag, at.z) if at else None,
            anchor=self._anchor if at else None,
            heading_rad=at.yaw if at else 0.0,
            distance_m=self._distance_m if at else 0.0,
        )

    def next(
        self,
        own: Body,
        targets: Mapping[str, Body],
        names: Sequence[str],
        standoff: tuple[float, float],
        dt_s: float,
        limits: Bounds,
    ) -> Body:
        """The point to show the pilot.

        Args:
            names: Of all targets, the lost ones too.
            standoff: With its rate. It counts when there is no order.
        """
        order, target = self._steps[self._index], own
        if order.needs_target and not self._resting:
            self._name = self._name or order.target
            unnamed = self._name == ONLY_TARGET not in names and (
                len(names) == 1 or not self._order
            )
            if names and (unnamed or not self._name):
                self._name = names[0]
            if self._name is None or self._name not in targets:
                self._lost, self._shown = self._name or ONLY_TARGET, Body(0j, 0.0, 0.0)
                return own.at_rest()
            target = targets[self._name]
        if self._lost:
            self._lost = None
            self.resume(own)
        step = self._step if self._begun and self._step else self._begin(order, own, target)
        if self._order is None and isinstance(step, Follow):
            step.distance_m, step.opening_mps = standoff
        place, way = step.aim(own, target, dt_s, limits)
        place, held_by = inside(place, limits)
        self._place, self._distance_m = place, own.distance_m(place)
        self._anchor = (target.at.real, target.at.imag, target.z) if step.anchored else None
        if not self._resting:
            self._held_by = held_by
        shown = self._ease(own, inside(way, limits)[0], dt_s)
        if self._order and not self._arrived and self._has_arrived(step, own, place, dt_s):
            self._finish(step, place)
        return shown

    def _begin(self, order: Order, own: Body, target: Body) -> Step:
        # From where the step before should have ended, so that small errors do not add up.
        step = begin(order, self._place or own, target)
        before = self._step
        if isinstance(before, Follow) and isinstance(step, Follow) and not self._index:
            same = ("verb", "target", "side")
            if all(getattr(before.order, key) == getattr(order, key) for key in same):
                step.side = before.side  # a change of distance must not move the side
        self._step, self._begun = step, True
        self._eased_from = None if order.verb == "stop" else self._shown
        self._eased_s = self._near_s = 0.0
        return step

    def _ease(self, own: Body, way: Body, dt_s: float) -> Body:
        level, up = capped(way.at - own.at, MAX_ERROR_M), way.z - own.z
        up, turn = clipped(up, -MAX_ERROR_M, MAX_ERROR_M), wrapped(way.yaw - own.yaw)
        velocity = _from_afar(way.velocity, way.at - own.at) if self._order else way.velocity
        shown = Body(level, up, turn, velocity, way.climb, way.yaw_rate)
        self._eased_s += dt_s
        if self._eased_from and self._eased_s < EASE_S:
            share = self._eased_s / EASE_S
            pairs = zip(self._eased_from.row(), shown.row(), strict=True)
            shown = Body.of([old + share * (new - old) for old, new in pairs])
        self._shown = shown
        at, z, yaw = own.at + shown.at, own.z + shown.z, wrapped(own.yaw + shown.yaw)
        return Body(at, z, yaw, shown.velocity, shown.climb, shown.yaw_rate)

    def _has_arrived(self, step: Step, own: Body, place: Body, dt_s: float) -> bool:
        off_m = own.distance_m(place)
        if isinstance(step, Orbit):
            return step.complete or (self._index + 1 == len(self._steps) and off_m < NEAR_M)
        off_rad = abs(wrapped(place.yaw - own.yaw))
        if not step.complete or off_m > NEAR_M or off_rad > MAX_ALLOWANCES * ARRIVED_RAD:
            return False
        self._near_s += dt_s
        slip_mps = abs(place.velocity - own.velocity) + abs(place.climb - own.climb)
        allowances = max(off_m / ARRIVED_M, off_rad / ARRIVED_RAD, slip_mps / ARRIVED_MPS)
        return allowances < min(self._allowances + self._near_s / PATIENCE_S, MAX_ALLOWANCES)

    def _finish(self, step: Step, place: Body) -> None:
        if self._index + 1 < len(self._steps):
            self._index += 1
            self._begun, self._name, self._held_by = False, None, HeldBy.NOTHING
            return
        self._arrived = True
        if step.ends_at_rest:
            self._step, self._resting = Step(step.order, place, place), True
            self._eased_from, self._eased_s = self._shown, 0.0


def _from_afar(velocity: complex, offset: complex) -> complex:
    """A place too far off to be shown lends only its speed away from the drone.

    Matching the rest of its motion from there would lead the drone aside, or backwards.
    """
    if (range_m := abs(offset)) <= MAX_ERROR_M:
        return velocity
    towards = offset / range_m
    receding = max(0.0, (velocity / towards).real) * towards
    return velocity + min(1.0, 2 * (range_m / MAX_ERROR_M - 1)) * (receding - velocity)
