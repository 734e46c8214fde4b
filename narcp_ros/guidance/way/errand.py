"""One step's goal and the course to it, before anything near is dodged."""

import cmath
import math
from dataclasses import dataclass, replace

import numpy as np

from narcp_ros.core.state import Floats
from narcp_ros.guidance.body import Body, unit
from narcp_ros.guidance.following import Follow, Orbit
from narcp_ros.guidance.progress import HeldBy
from narcp_ros.guidance.steps import NEAR_M, Move, Step
from narcp_ros.guidance.surroundings import Surroundings
from narcp_ros.guidance.way import timing
from narcp_ros.guidance.way.circling import Circle
from narcp_ros.guidance.way.company import RightOfWay, near
from narcp_ros.guidance.way.detour import Detour
from narcp_ros.guidance.way.lead import Lead, Setting
from narcp_ros.guidance.way.outlook import Outlook, body_at, position_of
from narcp_ros.guidance.way.path import Path
from narcp_ros.guidance.way.planner import Planner
from narcp_ros.guidance.way.room import Movers, length
from narcp_ros.guidance.way.spots import Judge, Spot
from narcp_ros.guidance.way.thicket import Thicket

NOTICED_M = 0.5  # a place that has moved less is not worth a word
ON_CIRCLE_M = 6.0  # from further off, an orbit first goes to its circle like any other step
STANDING_MPS = 1.0  # round a quicker target, the circle does not stay blocked
JOINING_M, ONWARD_POINTS = 3.0, 12  # from a way's end to the circle, and how much of that it adds
RESTING = 4  # of TIMES_S: where a drone with no way comes to rest


@dataclass(frozen=True)
class Aimed:
    """What a step asks for in one period. One with no target has the drone itself as one."""

    place: Body
    way: Body  # the next point, in the open
    target: Body
    name: str | None


@dataclass(frozen=True)
class Bound:
    """Where the drone is bound for, and how.

    Attributes:
        departs: Whether the place or the way is other than the step's own.
        limit: What has moved the place, if it is worth telling.
    """

    place: Body
    course: Outlook
    departs: bool
    limit: HeldBy = HeldBy.NOTHING


class Errand:
    def __init__(self, step: Step, planner: Planner) -> None:
        self.step, self.detour = step, Detour(planner)
        self._spot, self._thicket, self._rights = Spot(), Thicket(), RightOfWay()
        self._held_at: Floats | None = None
        self._circling = False

    def bound(
        self, around: Surroundings, aimed: Aimed, lead: Lead, setting: Setting, dt_s: float
    ) -> Bound:
        step, detour, off_m = self.step, self.detour, around.own.distance_m(aimed.place)
        bound = self._round_the_circle(aimed, lead, setting, dt_s)
        bound = bound or self._to_the_place(around, aimed, lead, setting, dt_s)
        if isinstance(step, Orbit):  # its lap goes on while it is led aside
            begun = step.led_off or off_m < NEAR_M
            step.led_off = self._circling or (begun and off_m < ON_CIRCLE_M)
        if not detour.no_way:
            self._held_at = None
            return replace(bound, departs=bound.departs or bool(detour.path) or detour.awaited)
        self._held_at = lead.ahead[RESTING] if self._held_at is None else self._held_at
        return replace(bound, course=Outlook.resting(self._held_at), departs=True)

    def _to_the_place(
        self, around: Surroundings, aimed: Aimed, lead: Lead, setting: Setting, dt_s: float
    ) -> Bound:
        step, place, room = self.step, aimed.place, setting.room
        ordered = Outlook.of_place(step, place, aimed.target)
        goal = self._goal(around, aimed, ordered, setting, dt_s)
        self.detour.update(room, lead.position, goal.position[0], dt_s)
        paced = step.order.speed_mps and not isinstance(step, Orbit)
        pace_mps = (step.order.speed_mps or 0.0) if paced else math.inf
        if path := self.detour.path:
            pace_mps += goal.speed_mps
            course = timing.along(path, lead.velocity, goal, setting.agility, pace_mps)
        else:
            # Round or past a target the step has a lane of its own, which serves while it is free.
            lane = goal
            if goal is ordered and not isinstance(step, Move):
                way = position_of(aimed.way)
                if aimed.way.position != place.position and room.along(lead.position, way, 0) >= 0:
                    lane = ordered.shifted(way - ordered.position[0])
            course = timing.straight(lead.position, lead.velocity, lane, setting.agility, pace_mps)
        if goal is ordered:
            return Bound(place, course, departs=False)
        moved = length(goal.position[0] - ordered.position[0]) > NOTICED_M
        limit = (self._spot.cause or HeldBy.OBSTACLE) if moved else HeldBy.NOTHING
        return Bound(body_at(goal.position[0], goal.velocity[0], place), course, True, limit)

    def _goal(
        self, around: Surroundings, aimed: Aimed, ordered: Outlook, setting: Setting, dt_s: float
    ) -> Outlook:
        """The ordered place, or the nearest that will do."""
        step, place, target, own = self.step, aimed.place, aimed.target, around.own
        room, watched = setting.room, setting.watched
        taken = self._rights.taken(around, place, dt_s)
        if isinstance(step, Orbit):  # it passes behind things, and falls in behind other drones
            watched, taken = None, Movers.of([])
        sided = isinstance(step, Follow) and step.side
        if sided and watched and self._thicket.is_thick(ordered, watched, room, dt_s):
            trailing = abs(place.at - target.at) * unit(cmath.phase(own.at - target.at))
            ordered = Outlook.on_ring(replace(place, at=target.at + trailing), target)
        judge = Judge(room, watched, near(around, aimed.name, place), taken)
        anchor = Outlook.straight_on(target) if step.anchored else None
        return self._spot.settle(ordered, anchor, position_of(own), judge, dt_s)

    def _round_the_circle(
        self, aimed: Aimed, lead: Lead, setting: Setting, dt_s: float
    ) -> Bound | None:
        """For an orbit whose circle is blocked, but opens again."""
        step, place, detour = self.step, aimed.place, self.detour
        if not isinstance(step, Orbit):
            return None
        was_circling, onward = self._circling, None
        close = was_circling or length(position_of(place) - lead.position) < ON_CIRCLE_M
        if close and aimed.target.speed_mps < STANDING_MPS and place.at != aimed.target.at:
            circle = Circle.of(place, aimed.target)
            onward = circle.onward(lead.position, setting.room, setting.watched)
        self._circling = onward is not None
        if onward is None:
            if was_circling:
                detour.drop()
            return None
        detour.update(setting.room, lead.position, onward[0], dt_s, circle.cost)
        if not (path := detour.path):
            return Bound(place, Outlook.of_place(step, place, aimed.target), departs=True)
        if length(path.points[-1] - onward[0]) < JOINING_M:
            path = Path(np.vstack([path.points, onward[1:ONWARD_POINTS]]))
        end = Outlook.resting(path.points[-1])
        course = timing.along(path, lead.velocity, end, setting.agility, circle.speed_mps)
        return Bound(place, course, departs=True)
