"""How far an order has come, numbered as in msg/Progress.msg, and sentences that tell of it."""

from __future__ import annotations

from dataclasses import dataclass
from enum import IntEnum

from narcp_ros.orders.order import Order
from narcp_ros.orders.readback import called


class OrderState(IntEnum):
    NO_ORDER = 0
    UNDER_WAY = 1
    IN_PLACE = 2
    DONE = 3
    LANDING = 4
    DROPPED = 5


class HeldBy(IntEnum):
    NOTHING = 0
    LOST_TARGET = 1
    FAULT = 2
    FLOOR = 3
    CEILING = 4
    FENCE = 5
    SEPARATION = 6
    SPEED = 7
    CLIMB = 8
    OTHER_PILOT = 9
    UNKNOWN = 10
    STOP_WORD = 11
    OBSTACLE = 12
    ZONE = 13
    UNSEEN = 14
    NO_WAY = 15


BOUNDARIES = (HeldBy.FLOOR, HeldBy.CEILING, HeldBy.FENCE, HeldBy.OBSTACLE, HeldBy.ZONE)
SEARCH_S = 10.0  # for which a target that the camera has lost is looked for
HINDRANCES = {
    HeldBy.LOST_TARGET: "Lost {}: hovering until it is back.",
    HeldBy.FAULT: "Hovering because of a fault; narcp/status and /diagnostics say which.",
    HeldBy.SEPARATION: "Cannot be in place: keeping clear of {}.",
    HeldBy.SPEED: "Falling behind: its place moves faster than max_speed allows.",
    HeldBy.CLIMB: "Falling behind, to keep its height: the target climbs faster than it can.",
    HeldBy.OTHER_PILOT: "Not flying the order: it is disabled, not engaged, or on the ground.",
    HeldBy.UNKNOWN: "Getting no nearer to its place: the target or the wind outdoes the vehicle.",
    HeldBy.OBSTACLE: "An obstacle blocks its place or its view: keeping as near as it can.",
    HeldBy.ZONE: "A keep-out zone is in the way: keeping as near as it allows.",
    HeldBy.UNSEEN: "Creeping: no sensor has covered the way ahead.",
    HeldBy.NO_WAY: "There is no way to its place: holding here until one opens.",
}
# The log tells of these. Before any order they are how every start looks.
NOT_TOLD_WITHOUT_ORDER = (HeldBy.LOST_TARGET, HeldBy.FAULT, HeldBy.OTHER_PILOT, HeldBy.UNKNOWN)


@dataclass(frozen=True)
class Progress:
    order: Order | None = None  # None: following the first target at the stand-off
    order_id: int = 0  # counts the orders that were put in force
    step: int = 0  # the one being flown, from 0
    target: str | None = None  # the one in use
    state: OrderState = OrderState.NO_ORDER
    held_by: HeldBy = HeldBy.NOTHING
    blocker: str | None = None  # the target that is lost, or in the way
    place: tuple[float, float, float] | None = None  # where the step puts the drone
    heading_rad: float = 0.0  # and the yaw to hold there
    distance_m: float = 0.0  # from the drone to the place
    anchor: tuple[float, float, float] | None = None  # the target, if the place moves with it
    safe_distance_m: float = 0.0  # from the target, while safety needs more than was ordered
    landed: bool = False  # by the autopilot
    searching: bool = False  # for the lost target
    way: tuple[tuple[float, float, float], ...] = ()  # from the drone on; empty if it is straight
    in_sight: bool | None = None  # whether the map shows a clear line to the target, if it can tell

    @property
    def current(self) -> Order | None:
        """The step being flown."""
        return self.order.steps[self.step] if self.order else None

    @property
    def standing(self) -> Order | None:
        """The step being flown and those after it."""
        if not (self.order and self.step):
            return self.order
        return Order.of(self.order.steps[self.step :])

    @property
    def arrived(self) -> bool:
        """Whether the last step has reached its place."""
        return self.state in (OrderState.IN_PLACE, OrderState.DONE)

    @property
    def done(self) -> bool:
        """An order that ends in follow, orbit or face goes on until the next one."""
        return self.state is OrderState.DONE

    @property
    def lost(self) -> str | None:
        """The target that the step needs, while it is missing."""
        return self.blocker if self.held_by is HeldBy.LOST_TARGET else None

    @property
    def key(self) -> tuple[object, ...]:
        """What is worth telling when it changes: all but the moving numbers."""
        cause = self.held_by, self.blocker, self.safe_distance_m, self.searching
        return self.order_id, self.order, self.step, self.state, cause

    @property
    def note(self) -> str:
        """A sentence for whoever gave the order, or nothing."""
        return _note(self)


def news(now: Progress, before: Progress) -> list[str]:
    """The sentences that tell what has changed."""
    if now.key == before.key or now.held_by is HeldBy.STOP_WORD:
        return []
    before = before if before.order_id == now.order_id else Progress(now.order)
    news = []
    if _hindrance(now) != _hindrance(before) and not _ends_at_limit(now):
        news.append(_hindrance(now) or _relief(now, before))
    if _milestone(now) != _milestone(before):
        news.append(_milestone(now))
    elif now.current and now.current != before.current and now.step == before.step:
        news.append(now.current.readback * bool(now.current.height_m))  # that has been settled
    return [text for text in news if text]


def _note(now: Progress) -> str:
    """A sentence for whoever gave the order, or nothing."""
    if not now.order and now.lost:
        return HINDRANCES[HeldBy.LOST_TARGET].format(called(now.lost))
    return _milestone(now) if _ends_at_limit(now) else _hindrance(now) or _milestone(now)


def _ends_at_limit(now: Progress) -> bool:
    return now.done and now.held_by in BOUNDARIES and now.place is not None


def _milestone(now: Progress) -> str:
    step, limit = now.current, now.held_by.name.lower() if _ends_at_limit(now) else ""
    if not (step and now.order):
        return ""
    if now.state is OrderState.DROPPED:
        return "It has been flown elsewhere, so the order is dropped: holding where it is."
    if now.state is OrderState.LANDING:
        return "Over the spot: the autopilot is asked to land."
    if now.done and step.verb == "land":
        end = f"Stopped by the {limit}" if limit else "Down"
        return "Landed." if now.landed else f"Done. {end}: touching down is the autopilot's job."
    if now.done:
        return f"Done, as far as the {limit} allows." if limit else "Done."
    if not now.step:
        return ""
    is_lap = step.verb == "orbit" and now.step < len(now.order.then) and not step.has_end
    lap = ", for one lap" * is_lap
    return f"Step {now.step + 1} of {len(now.order.steps)}. {step.readback[:-1]}{lap}."


def _hindrance(now: Progress) -> str:
    blocker = called(now.blocker)
    if not now.order and now.held_by in NOT_TOLD_WITHOUT_ORDER:
        return ""
    if now.held_by in BOUNDARIES and now.held_by not in HINDRANCES:
        return f"The {now.held_by.name.lower()} is in the way: keeping as near as it allows."
    if now.lost and now.searching:
        return f"Lost {blocker}: looking for up to {SEARCH_S:g} s."
    if now.held_by is HeldBy.SEPARATION and now.safe_distance_m:
        return f"Keeping {now.safe_distance_m:g} m from {blocker}, which is as near as is safe."
    if now.held_by is HeldBy.SEPARATION and now.state is OrderState.LANDING:
        return f"Calling off the landing: {blocker} has come too near."
    return HINDRANCES.get(now.held_by, "").format(blocker)


def _relief(now: Progress, before: Progress) -> str:
    if now.state is OrderState.DROPPED or before.held_by is HeldBy.STOP_WORD:
        return ""
    if before.lost and (now.step != before.step or now.done):  # its loss was the step's end
        return ""
    if before.lost:
        return "The target is back: going on."
    if before.held_by is HeldBy.OTHER_PILOT:
        return "Flying again: holding here." if now.done else "Flying again: going on."
    return "Nothing holds it back now."
