"""One flight's way to its place. Where nothing is in the way, it changes nothing."""

import cmath
import math
from dataclasses import dataclass, replace

import numpy as np

from narcp_ros.core.obstacles import SIGHT_M
from narcp_ros.core.state import Floats
from narcp_ros.core.zones import Zone
from narcp_ros.guidance.body import Body, unit, wrapped
from narcp_ros.guidance.following import Follow, Orbit
from narcp_ros.guidance.progress import HeldBy
from narcp_ros.guidance.steps import NEAR_M, Move, Step
from narcp_ros.guidance.surroundings import Surroundings
from narcp_ros.guidance.way import timing
from narcp_ros.guidance.way.circling import Circle
from narcp_ros.guidance.way.company import Company, near, nearest_peer
from narcp_ros.guidance.way.detour import Detour
from narcp_ros.guidance.way.lead import Lead, Setting, roomy_m, sight_needed_m
from narcp_ros.guidance.way.looking import Look
from narcp_ros.guidance.way.outlook import (
    TIMES_S,
    WATCHING,
    Outlook,
    Watched,
    position_of,
    velocity_of,
)
from narcp_ros.guidance.way.path import Path
from narcp_ros.guidance.way.planner import Planner
from narcp_ros.guidance.way.room import Movers, Room, length
from narcp_ros.guidance.way.spots import Judge, Spot
from narcp_ros.guidance.way.thicket import Thicket
from narcp_ros.guidance.way.timing import Agility

NOTICED_M = 0.5  # a place that has moved less is not worth a word
ZONES_WITHIN_M, RECOUNT_M = 120.0, 10.0  # of the drone, as counted after each such distance
REMEMBER_M = 5.0  # flown between two notes of the map
JOINED_M, JOINED_MPS, JOINED_S = 0.3, 0.4, 1.0  # after which the step's own point is shown again
ON_CIRCLE_M, STANDING_MPS = 6.0, 1.0
NOSE_AHEAD_M = 0.8


@dataclass(frozen=True)
class Found:
    """What it has made of one period's place.

    Attributes:
        point: To show the pilot, or None for the step's own.
        limit: What has moved the place.
        under_way: Whether it is on a way that need not bring it nearer at once.
    """

    place: Body
    point: Body | None = None
    limit: HeldBy = HeldBy.NOTHING
    blocker: str | None = None
    no_way: bool = False
    under_way: bool = False
    way: tuple[tuple[float, float, float], ...] = ()
    in_sight: bool | None = None


@dataclass
class Habits:
    """Of the program and the pilot. All flights of one guidance share them."""

    threaded: bool = False  # whether long plans run beside the period
    sideways: bool = True  # whether the pilot can fly other than along its nose


class Wayfinder:
    def __init__(self, habits: Habits) -> None:
        self._habits = habits
        self._planner: Planner | None = None
        self._detour: Detour | None = None
        self._remembered_at: Floats | None = None
        self._zones: tuple[object, Floats, tuple[Zone, ...]] = (None, np.zeros(3), ())
        self._step: Step | None = None
        self.interrupt()

    @staticmethod
    def is_needed(around: Surroundings) -> bool:
        scene = around.scene
        sees = bool(scene.obstacles and scene.obstacles.coverage)
        return sees or bool(around.limits.keep_out or scene.peers)

    def interrupt(self) -> None:
        """The drone has hovered, or been flown by someone else."""
        self._lead: Lead | None = None

    def find(
        self,
        around: Surroundings,
        step: Step,
        name: str | None,
        aimed: tuple[Body, Body],
        dt_s: float,
    ) -> Found:
        """`aimed` is the step's place, and its next point in the open."""
        (place, way), own, room = aimed, around.own, self._room(around)
        at, target = position_of(own), around.targets[name] if name else own
        detour = self._prepare(step, room, at)
        agility = Agility.of(room)
        watched = Watched.of(target, room) if step.order.verb in WATCHING else None
        in_sight = watched and bool(room.sight_m(at, watched.eyes[0], 2 * SIGHT_M) > SIGHT_M)
        if self._lead:
            self._lead.move(at, velocity_of(own), agility, dt_s)
        lead = self._lead or Lead(at, velocity_of(own))

        ordered = Outlook.of_place(step, place, target)
        course = self._round_the_circle(step, place, target, lead, room, watched, dt_s)
        goal, limit, blocker = ordered, HeldBy.NOTHING, None
        orbits, was_on = isinstance(step, Orbit), abs(place.at - own.at) < NEAR_M
        if course is None:
            wanted, sided = ordered, isinstance(step, Follow) and step.side
            if sided and watched and self._thicket.is_thick(ordered, watched, room, dt_s):
                trailing = abs(place.at - target.at) * unit(cmath.phase(own.at - target.at))
                wanted = Outlook.on_ring(replace(place, at=target.at + trailing), target)
            anchor = Outlook.straight_on(target) if step.anchored else None
            taken = self._company.taken(around, place, dt_s)
            if orbits:  # it passes behind things, and falls in behind other drones
                watched, taken = None, Movers.of([])
            judge = Judge(room, watched, near(around, name, place), taken)
            goal = self._spot.settle(wanted, anchor, at, judge, dt_s)
            if length(goal.position[0] - ordered.position[0]) > NOTICED_M:
                limit = self._spot.cause or HeldBy.OBSTACLE
                blocker = nearest_peer(around, place) if limit is HeldBy.SEPARATION else None
            detour.update(room, lead.position, goal.position[0], dt_s)
            on_lane = goal is ordered and not (detour.path or isinstance(step, Move))
            if on_lane and way.position != place.position:
                lane = ordered.shifted(position_of(way) - ordered.position[0])
                on_lane = bool(room.along(lead.position, lane.position[0], 0.0) >= 0)
            else:
                on_lane, lane = False, goal
            course = self._course(step, lead, lane if on_lane else goal, agility)
            place = place if goal is ordered else _body(goal.position[0], goal.velocity[0], place)
        if isinstance(step, Orbit):
            close = length(position_of(aimed[0]) - at) < ON_CIRCLE_M
            step.led_off = self._circling or bool(self._lead and close and step.led_off | was_on)
        if detour.no_way:
            self._held_at = lead.ahead[4] if self._held_at is None else self._held_at
            course = Outlook.straight_on(_body(self._held_at, np.zeros(3), own))
        else:
            self._held_at = None

        movers = self._company.movers(around, name, aimed[0])
        setting = Setting(room, movers, None if orbits or detour.path else watched, agility)
        self._look.update(own, course.position, room, dt_s)
        plain = goal is ordered and not (detour.path or detour.no_way or detour.awaited)
        plain = plain and not self._look.is_due(way.yaw, room)
        if plain and self._is_plain(lead, course, way, setting, bool(around.scene.peers), dt_s):
            self._lead = None
            return Found(place, in_sight=in_sight)

        if self._look.is_due(own.yaw, room, 1.0) and not step.anchored and own.speed_mps < 1.0:
            course = Outlook.straight_on(_body(lead.position, np.zeros(3), own))
        self._lead = lead
        lead.steer(course, at, setting, dt_s)
        bound = not detour.no_way and length(course.position[-1] - at) > 1.5
        detour.watch(at, course.position[6] if bound and self._is_alone(setting, at) else None)
        corners = detour.path.points[1:] if detour.path else lead.ahead[2::2]
        return Found(
            place=place,
            point=self._headed(_body(lead.position, lead.velocity, way), around, step, name, room),
            limit=limit,
            blocker=blocker,
            no_way=detour.no_way,
            under_way=bool(detour.path),
            way=(own.position, *((x, y, z) for x, y, z in corners.tolist())),
            in_sight=in_sight,
        )

    def _prepare(self, step: Step, room: Room, at: Floats) -> Detour:
        """A new step keeps only the memory of the map, and the lead's motion."""
        planner = self._planner = self._planner or Planner(self._habits.threaded)
        if step is not self._step or not self._detour:
            if self._detour and self._detour.no_way:  # what shut the way may have gone since
                planner.forget()
            self._step, self._detour, self._spot = step, Detour(planner), Spot()
            self._company, self._look, self._thicket = Company(), Look(), Thicket()
            self._held_at: Floats | None = None
            self._joined_s = 0.0
            self._circling = False
        moved = self._remembered_at is None or length(at - self._remembered_at) > REMEMBER_M
        if room.obstacles and moved and not planner.busy:
            self._remembered_at = at
            planner.remember(room, at)
        return self._detour

    def _room(self, around: Surroundings) -> Room:
        zones, at = around.limits.keep_out, position_of(around.own)
        if zones is not self._zones[0] or length(at - self._zones[1]) > RECOUNT_M:
            near = tuple(zone for zone in zones if zone.distance_m(at) < ZONES_WITHIN_M)
            self._zones = zones, at, near
        obstacles = around.scene.obstacles
        seen = obstacles if obstacles and obstacles.coverage else None
        return Room(seen, self._zones[2], around.limits)

    def _round_the_circle(
        self,
        step: Step,
        place: Body,
        target: Body,
        lead: Lead,
        room: Room,
        watched: Watched | None,
        dt_s: float,
    ) -> Outlook | None:
        """The course of an orbit whose circle is blocked, but opens again."""
        assert self._detour
        was_circling, self._circling, detour = self._circling, False, self._detour
        close = was_circling or length(position_of(place) - lead.position) < ON_CIRCLE_M
        if not (isinstance(step, Orbit) and close and target.speed_mps < STANDING_MPS):
            return None
        circle = Circle.of(place, target)
        onward = circle.onward(lead.position, room, watched)
        if onward is None or not len(onward):
            if was_circling:
                detour.drop()
            return None
        self._circling = True
        detour.update(room, lead.position, onward[0], dt_s, circle.cost)
        if not detour.path:
            return Outlook.of_place(step, place, target)
        path = Path(np.vstack([detour.path.points, onward[1:12]]))
        if length(path.points[len(detour.path.points) - 1] - onward[0]) > 3.0:
            path = detour.path  # the next plan leads on from here
        end = Outlook.straight_on(_body(path.points[-1], np.zeros(3), place))
        return timing.along(path, lead.velocity, end, Agility.of(room), circle.speed_mps)

    def _course(self, step: Step, lead: Lead, goal: Outlook, agility: Agility) -> Outlook:
        assert self._detour
        paced = step.order.speed_mps and not isinstance(step, Orbit)
        pace_mps = (step.order.speed_mps or 0.0) if paced else math.inf
        if path := self._detour.path:
            return timing.along(path, lead.velocity, goal, agility, pace_mps + goal.speed_mps)
        return timing.straight(lead.position, lead.velocity, goal, agility, pace_mps)

    def _is_plain(
        self, lead: Lead, course: Outlook, way: Body, setting: Setting, crowded: bool, dt_s: float
    ) -> bool:
        """Whether the course is free, and the lead is not needed or has joined the step's point."""
        if self._lead:
            joined = length(lead.position - position_of(way)) < JOINED_M
            joined &= length(lead.velocity - velocity_of(way)) < JOINED_MPS
            self._joined_s = self._joined_s + dt_s if joined else 0.0
            if self._joined_s < JOINED_S:
                return False
        room, watched, agility = setting.room, setting.watched, setting.agility
        speed_mps = float(length(lead.velocity))
        stop = lead.position + lead.velocity * (agility.reacting_s + speed_mps / agility.level_mps2)
        liked_m = roomy_m(float(length(course.velocity).max())) - roomy_m(0.0)
        points = room.lifted(np.vstack([stop, lead.position, course.position]), liked_m + 0.1)
        plain = room.along(points[:-1], points[1:], liked_m + 0.05).min() >= liked_m - 0.05
        if plain and watched:
            needed_m, sure = sight_needed_m(watched), slice(watched.sure)
            sight_m = room.sight_m(course.position[sure], watched.eyes[sure], needed_m)
            plain = sight_m.min() > 0.8 * needed_m
        if plain and crowded:
            plain = setting.movers.spare_m(course.position, TIMES_S).min() > 0
        return bool(plain)

    @staticmethod
    def _is_alone(setting: Setting, at: Floats) -> bool:
        """A track that holds the drone up may yet go away."""
        return bool(setting.movers.spare_m(at[None], TIMES_S[:1])[0] > 1.0)

    def _headed(
        self, point: Body, around: Surroundings, step: Step, name: str | None, room: Room
    ) -> Body:
        assert self._lead
        own, target = around.own, around.targets.get(name or "")
        faces = bool(target and step.order.verb != "pass")
        if target and faces and abs(offset := target.at - own.at) > 1.0:
            point.yaw_rate = ((target.velocity - point.velocity) / offset).imag
        if not self._habits.sideways:
            ahead = complex(*self._lead.ahead[4, :2]) - own.at
            backs = faces and abs(wrapped(cmath.phase(ahead) - point.yaw)) > 2.6
            if abs(ahead) > NOSE_AHEAD_M and not backs:
                return replace(point, yaw=cmath.phase(ahead), yaw_rate=0.0)
        by_camera = bool(name and around.scene.tracks[name].by_sight)
        return self._look.turned(point, own, room, faces, by_camera)


def _body(position: Floats, velocity: Floats, headed: Body) -> Body:
    (x, y, z), (east, north, up) = position.tolist(), velocity.tolist()
    return Body(complex(x, y), z, headed.yaw, complex(east, north), up, headed.yaw_rate)
