"""One flight's way through its orders: steps in turn, and what interrupts them."""

from dataclasses import replace
from enum import Enum

from narcp_ros.core.scene import ONLY_TARGET
from narcp_ros.guidance import steps
from narcp_ros.guidance.body import Body
from narcp_ros.guidance.easing import ShownPoint
from narcp_ros.guidance.endings import Ending
from narcp_ros.guidance.fitting import Kept, height_kept_m
from narcp_ros.guidance.following import Follow
from narcp_ros.guidance.hindrance import NOT_HELD, Hindrance, Holdup
from narcp_ros.guidance.leg import Leg, begin_step, in_the_way_down
from narcp_ros.guidance.progress import HeldBy, OrderState, Progress
from narcp_ros.guidance.search import Search
from narcp_ros.guidance.steps import NEAR_M
from narcp_ros.guidance.surroundings import Surroundings
from narcp_ros.guidance.takeover import moved_in_gap
from narcp_ros.guidance.way.wayfinder import Habits, Wayfinder
from narcp_ros.orders.fields import HOLDING_VERBS
from narcp_ros.orders.order import Order

PURSUIT, STOP = Order("follow").filled(), Order("stop")
ENDLESS = ("follow", "orbit", "face")
GOING_ON = ("follow", "orbit")  # after someone else has flown; the rest have a place to forget
ENDS = ("verb", "duration_s", "until", "watched")
NOT_EASED = ("stop", "wait", "retreat")  # which would carry on with the order before for a second


class InCharge(Enum):
    """Who flies the drone."""

    US = "us"
    OTHER_PILOT = "other pilot"
    AUTOPILOT_LANDING = "autopilot landing"  # because we asked it to
    LANDED = "landed"


class Itinerary:
    """Call `next` or `pause` once a period.

    Attributes:
        held: Whether it holds, with its order kept, while words with a stop in them are read.
    """

    def __init__(self, order: Order | None = None, habits: Habits | None = None) -> None:
        self.held = self._bridged = self._was_ordered = self._after_gap = False
        self._in_charge, self.kept = InCharge.US, Kept()
        self._point, self._finder = ShownPoint(), Wayfinder(habits or Habits())
        self._leg: Leg | None = None  # of the step, or of the rest that follows it
        self._before: Leg | None = None  # of the order before
        self._hold: Leg | None = None
        self._own: Body | None = None  # when it was last known to be flown by us
        self._latest: Body | None = None
        self._home: Body | None = None
        self._stopped: tuple[Order, Leg | None, Ending] | None = None  # by the last stop
        self._order: Order | None = None
        self._state = OrderState.NO_ORDER
        self.order_id = 0 if order else -1
        self.give(order)

    def give(self, order: Order | None) -> None:
        """None is the paper's task: the first target, at the stand-off."""
        order = order.filled() if order else None
        if not (order and self._order and self._is_change(order)):
            self._ending = Ending()
        self._order = order
        self._steps = self._order.steps if self._order else (PURSUIT,)
        self._index, self.order_id = 0, self.order_id + 1
        self._state = OrderState.UNDER_WAY if order else OrderState.NO_ORDER
        self._was_ordered = self._was_ordered or bool(order)
        self._before, self._leg = self._leg or self._before, None
        self._start: Body | None = None  # where the step before should have ended
        self._resting = False
        self._name: str | None = None
        self._lost: str | None = None
        self._search, self._searching = Search(), False
        self._limit, self._paused = HeldBy.NOTHING, Hindrance()
        self._kept_before = self.kept
        self.kept = self.kept.after(self._steps[0]) if order else Kept()

    def stop(self, standing: Order | None) -> None:
        """Give a stop, and remember what is left of the order that it ends."""
        if self._order != STOP:
            unfinished = self._state not in (OrderState.DONE, OrderState.DROPPED)
            self._stopped = (
                (standing, self._leg if self._order else None, self._ending)
                if standing and unfinished
                else None
            )
        self.give(STOP)

    @property
    def resumable(self) -> Order | None:
        return self._stopped[0] if self._stopped and self._order == STOP else None

    def go_back_to_stopped(self) -> None:
        """Go on with the order that the stop ended, from where it had come to."""
        assert self._stopped
        order, leg, ending = self._stopped
        self.give(order)
        self._leg, self._ending, self._after_gap = leg, ending, True

    @property
    def ordered(self) -> bool:
        return self._order is not None or self.held

    @property
    def departs(self) -> bool:
        """Whether the place is other than that of the paper's pursuit."""
        leg = self._leg
        return self.ordered or bool(leg and (leg.departs or leg.step.order.height_m))

    @property
    def is_lost(self) -> bool:
        return self._lost is not None and not (self.held or self._searching)

    @property
    def anchored(self) -> bool:
        """Whether the place moves with the target."""
        return bool(self._leg and self._leg.anchor and not (self._lost or self.held))

    @property
    def order(self) -> Order | None:
        return self._order

    @property
    def target(self) -> str | None:
        """The one in use."""
        if self._resting or self.held:
            return None
        return self._name or self._steps[self._index].target

    @property
    def progress(self) -> Progress:
        leg = None if self._lost else self._leg
        held_by, blocker = self._cause()
        landing = self._state is OrderState.LANDING
        found = leg.found if leg and not self.held else None
        return Progress(
            order=self._order,
            order_id=self.order_id,
            step=self._index,
            target=self.target,
            state=OrderState.UNDER_WAY if landing and self.held else self._state,
            held_by=held_by,
            blocker=blocker,
            place=leg.place.position if leg else None,
            heading_rad=leg.place.yaw if leg else 0.0,
            distance_m=leg.distance_m if leg else 0.0,
            anchor=leg.anchor.position if leg and leg.anchor else None,
            safe_distance_m=leg.safe_distance_m if leg and blocker == self._name else 0.0,
            landed=self._in_charge is InCharge.LANDED,
            way=found.way if found else (),
            in_sight=found.in_sight if found else None,
            searching=self._searching,
        )

    @property
    def knows_where_it_starts(self) -> bool:
        """Whether a new order would begin from the last period's states."""
        return self._in_charge is InCharge.US and not (self._after_gap and not self._lost)

    def note_in_charge(self, in_charge: InCharge, bridged: bool) -> None:
        """`bridged` says that the drone has an autopilot, and so is a real one."""
        if bridged and not (self._bridged or self._order):
            self._leg = None
        self._in_charge, self._bridged = in_charge, bridged

    def resume(self) -> None:
        """There has been a gap in the flight."""
        self._after_gap = True

    def pause(self, dt_s: float) -> None:
        """Take a period in which the drone hovers, whatever its order."""
        self._after_gap, self._hold = True, None
        self._yield_if_told(self._own)
        self._paused.update((self._pause_reason() or HeldBy.FAULT, None), dt_s)

    def note_override(self, cause: Holdup) -> None:
        """The last command was not the pilot's."""
        if self._leg:
            self._leg.hindrance.note_override(cause)
        if cause[0] in (HeldBy.SEPARATION, HeldBy.FAULT) and self._leg and self._own:
            self._leg.straying.excuse(self._own)
            self._own = self._latest  # a dodge while its target is lost is no take-over

    def next(self, around: Surroundings, standoff: tuple[float, float], dt_s: float) -> Body:
        """The point to show the pilot. `standoff`, with its rate, counts when there is no order."""
        own = self._latest = around.own
        self._yield_if_told(own)
        self._paused.update((self._pause_reason(), None), dt_s)
        if self.held:
            return self._while_held(around, dt_s)
        self._after_gap, self._hold = self._after_gap or bool(self._hold), None
        ours = self._in_charge is InCharge.US
        self._home = self._home or (own if ours else None)
        if ours and not self._resting and self._has_ended(around, dt_s):
            self._next_step(own.at_rest(), own)
        if not self._find_target(around):
            return self._while_lost(around, dt_s)
        self._search.note(around, self._name)
        self._searching = False
        if self._after_gap:
            self._go_on(own)
        self._own = own
        if self._others_fly and not self._goes_on():
            return own.at_rest()  # no place is fixed until they hand over
        leg = self._leg = self._leg or self._begin(around)
        if self._order is None and isinstance(leg.step, Follow):
            leg.step.distance_m, leg.step.opening_mps = standoff
        name = None if self._resting else self._name
        way = leg.aim(around, name, dt_s, None if self._others_fly else self._finder)
        if leg.straying.taken and not self._goes_on() and self._in_charge is InCharge.US:
            self._drop(own)
            return own.at_rest()
        shown = self._point.shown(own, way, bool(self._order), dt_s, around.reach_m)
        if self._others_fly:
            leg.hindrance = Hindrance()
        elif self._state is OrderState.LANDING:
            self._watch_landing(leg, around)
        else:
            self._advance(leg, around, name, dt_s)
        return shown

    def _is_change(self, order: Order) -> bool:
        """Whether it only changes the step being flown, whose end then comes no later."""
        was, *later = self._steps[self._index :]
        step = order.steps[0]
        same = all(getattr(was, key) == getattr(step, key) for key in ENDS) and was != step
        return same and order.then == tuple(later) and not self._resting

    def _advance(self, leg: Leg, around: Surroundings, name: str | None, dt_s: float) -> None:
        leg.hindrance.update(leg.cause(around, name, dt_s), dt_s)
        is_last = self._index + 1 == len(self._steps)
        if self._state is not OrderState.UNDER_WAY:
            return
        if not leg.has_arrived(around.own, is_last, dt_s):
            return
        order = self._steps[self._index]
        if order.duration_s or order.until:
            self._state = OrderState.IN_PLACE if is_last else self._state
        elif order.verb == "land" and self._bridged:
            if not in_the_way_down(leg.place, around):
                self._rest(leg.place, around.own, OrderState.LANDING)
        elif not is_last or leg.step.ends_at_rest or order.laps:
            self._next_step(leg.place, around.own)
            self._limit = leg.limit if is_last else self._limit
        else:
            self._state = OrderState.IN_PLACE if order.verb in ENDLESS else OrderState.DONE

    def _has_ended(self, around: Surroundings, dt_s: float) -> bool:
        order = self._steps[self._index]
        return self._ending.has_come(order, self._name or order.target, around, dt_s)

    def _next_step(self, start: Body, own: Body) -> None:
        if self._index + 1 == len(self._steps):
            self._rest(start, own, OrderState.DONE)
            return
        self._index, self._ending = self._index + 1, Ending()
        self._before, self._leg, self._name, self._start = None, None, None, start
        self._kept_before = self.kept

    def _begin(self, around: Surroundings) -> Leg:
        order, own = self._steps[self._index], around.own
        # From where the step before should have ended, so that small errors do not add up.
        start, target = self._start or own, around.targets.get(self._name or "", own)
        if order.verb in HOLDING_VERBS and order.height_m is None:
            level = not (self._was_ordered or self._bridged)  # as in the paper
            height_m = 0.0 if level else height_kept_m(order, start.z - target.z, around.limits)
            order = replace(order, height_m=height_m)
            if self._order and self._in_charge is InCharge.US:
                self._steps = (*self._steps[: self._index], order, *self._steps[self._index + 1 :])
                self._order = Order.of(self._steps)
        if self._order and self._in_charge is InCharge.US:
            named = replace(order, target=self._name) if self._name else order
            self.kept = self._kept_before.after(named, abs(target.at - start.at))
        target = (self._home or own) if order.verb == "home" else target
        step = begin_step(order, start, target, descends=not self._bridged)
        before = self._before.step if self._before else None
        if isinstance(before, Follow) and isinstance(step, Follow):
            step.take_over_from(before)
        self._point.begin(order.verb not in NOT_EASED)
        return Leg(step, own)

    def _find_target(self, around: Surroundings) -> bool:
        """False while the step's target is lost. The drone never turns to another by itself."""
        order, names = self._steps[self._index], around.names
        self._lost = None
        if order.needs_target and not self._resting:
            name = self._name or order.target
            renamed = name == ONLY_TARGET not in names and (len(names) == 1 or not self._order)
            self._name = names[0] if names and (renamed or not name) else name
            if self._name not in around.targets:
                self._lost = self._name or ONLY_TARGET
        return self._lost is None

    def _while_lost(self, around: Surroundings, dt_s: float) -> Body:
        self._after_gap = True
        may_look = self._in_charge is InCharge.US and self._goes_on()
        way = self._search.next(around, str(self._lost), dt_s) if may_look else None
        if way and not self._searching:
            self._point.begin()
        self._searching = way is not None
        if way:
            return self._point.shown(around.own, way, True, dt_s, around.reach_m)
        self._point.rest()
        return around.own.at_rest()

    def _while_held(self, around: Surroundings, dt_s: float) -> Body:
        own = around.own
        self._own = self._own if self._after_gap else own
        taken = self._hold and self._hold.straying.taken
        if taken and not self._goes_on():
            self._drop(own)
        if not self._hold or taken or self._in_charge is not InCharge.US:
            self._hold = Leg(
                steps.Yield(STOP, own, own) if taken else steps.Stop(STOP, own, own), own
            )
            self._point.begin(eased=False)
        return self._point.shown(own, self._hold.aim(around, None, dt_s), True, dt_s)

    def _go_on(self, own: Body) -> None:
        """After a gap or a hold, ease in from how the drone is moving now."""
        self._after_gap = False
        self._finder.interrupt()
        self._point.begin_from(own if self._order else None)
        if not (leg := self._leg):
            return
        leg.restart_pace(own)
        if self._goes_on():
            return
        if self._own and moved_in_gap(self._own, own) and self._in_charge is InCharge.US:
            self._drop(own)
        else:
            leg.straying.excuse(own)

    @property
    def _others_fly(self) -> bool:
        """The autopilot's landing is ours only for as long as its order stands."""
        if self._in_charge in (InCharge.US, InCharge.OTHER_PILOT):
            return self._in_charge is InCharge.OTHER_PILOT
        return not (self._resting and self._steps[self._index].verb == "land")

    def _goes_on(self) -> bool:
        order = self._steps[self._index]
        return order.verb in GOING_ON and not (self._resting or order.growth_m)

    def _height_is_open(self) -> bool:
        """While someone else flies, an unsaid height waits for the one at which they hand over."""
        order = self._steps[self._index]
        return order.verb in HOLDING_VERBS and order.height_m is None

    def _yield_if_told(self, own: Body | None) -> None:
        if self._in_charge is InCharge.LANDED and self._state is OrderState.LANDING:
            self._state = OrderState.DONE
            if self._leg:
                self._leg.hindrance.cause = NOT_HELD
        if not self._others_fly:
            return
        if self._goes_on():
            self._leg, self._start = None if self._height_is_open() else self._leg, None
        elif own and (self._leg or self._start):
            self._drop(own)

    def _drop(self, own: Body) -> None:
        """Someone else has flown: forget every place, and hold wherever they leave the drone."""
        leg = self._leg
        in_place = self._resting and leg and own.distance_m(leg.place) < NEAR_M
        if not in_place or self._state is OrderState.LANDING:
            self._state = OrderState.DROPPED
        self._resting, self._limit, self._start = True, HeldBy.NOTHING, None
        self._leg = Leg(steps.Yield(STOP, own, own), own)
        self.kept = replace(self.kept, height_m=None)
        self._stopped = self._stopped if in_place and self._in_charge is InCharge.US else None
        self._point.begin(eased=False)

    def _rest(self, place: Body, own: Body, state: OrderState) -> None:
        order = self._steps[self._index]
        rest = steps.Stop if order.has_end else steps.Step  # the first brakes from any speed
        self._leg = Leg(rest(replace(order, speed_mps=None), place, place), own)
        self._state, self._resting = state, True
        self._point.begin()

    def _watch_landing(self, leg: Leg, around: Surroundings) -> None:
        blocker = in_the_way_down(around.own, around)
        leg.hindrance.cause = (HeldBy.SEPARATION, blocker) if blocker else NOT_HELD

    def _pause_reason(self) -> HeldBy:
        return HeldBy.OTHER_PILOT if self._others_fly else HeldBy.NOTHING

    def _cause(self) -> Holdup:
        if self.held:
            return HeldBy.STOP_WORD, None
        landed = self._in_charge is InCharge.LANDED and not self._others_fly
        if self._paused.cause != NOT_HELD and not landed:
            return self._paused.cause
        if lost := self._lost or self._ending.unseen:
            return HeldBy.LOST_TARGET, lost
        cause = self._leg.hindrance.cause if self._leg else NOT_HELD
        return (self._limit, None) if cause == NOT_HELD else cause
