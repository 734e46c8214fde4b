"""One flight's way to its place. Where nothing is in the way, it changes nothing."""

import cmath
from dataclasses import dataclass, replace

from narcp_ros.core.obstacles import SIGHT_M
from narcp_ros.core.state import Floats
from narcp_ros.core.zones import Zone
from narcp_ros.guidance.body import Body, wrapped
from narcp_ros.guidance.following import Orbit
from narcp_ros.guidance.progress import HeldBy
from narcp_ros.guidance.steps import Step
from narcp_ros.guidance.surroundings import Surroundings
from narcp_ros.guidance.way import company
from narcp_ros.guidance.way.errand import Aimed, Errand
from narcp_ros.guidance.way.lead import Lead, Setting, is_free
from narcp_ros.guidance.way.looking import Glance
from narcp_ros.guidance.way.outlook import (
    TIMES_S,
    WATCHING,
    Outlook,
    Watched,
    body_at,
    position_of,
    velocity_of,
)
from narcp_ros.guidance.way.planner import Planner
from narcp_ros.guidance.way.room import Room, length
from narcp_ros.guidance.way.timing import Agility

ZONES_WITHIN_M, RECOUNT_M = 120.0, 10.0  # of the drone, as counted after each such distance
REMEMBER_M = 5.0  # flown between two notes of the map
JOINED_M, JOINED_MPS, JOINED_S = 0.3, 0.4, 1.0  # after which the step's own point is shown again
WAITING_MPS = 1.0  # a slower drone stays where it is until it has looked
GOING_M, ALONE_M = 1.5, 1.0  # that a course leads, and from any track, for a stall to count
NOSE, NOSE_M, BACKING_RAD = 4, 0.8, 2.6  # the first is of TIMES_S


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
        self._errand: Errand | None = None
        self._lead: Lead | None = None  # None while the step's own point is shown
        self._look, self._joined_s = Glance(), 0.0
        self._remembered_at: Floats | None = None
        self._zones: tuple[object, Floats, tuple[Zone, ...]] | None = None  # all, where, the near

    @staticmethod
    def is_needed(around: Surroundings) -> bool:
        scene = around.scene
        sees = bool(scene.obstacles and scene.obstacles.coverage)
        return sees or bool(around.limits.keep_out or scene.peers)

    def interrupt(self) -> None:
        """The drone has hovered, or been flown by someone else."""
        self._lead = None

    def find(self, around: Surroundings, step: Step, aimed: Aimed, dt_s: float) -> Found:
        own, room = around.own, self._room(around)
        at, errand = position_of(own), self._errand_for(step, room, position_of(own))
        watched = Watched.of(aimed.target, room) if step.order.verb in WATCHING else None
        in_sight = bool(room.sight_m(at, watched.eyes[0], 0.5) > SIGHT_M) if watched else None
        movers = company.movers(around, aimed.name, aimed.place)
        setting = Setting(room, movers, watched, Agility.of(room))
        if self._lead:
            self._lead.move(at, velocity_of(own), setting.agility, dt_s)
        lead = self._lead or Lead(at, velocity_of(own))

        bound, detour = errand.bound(around, aimed, lead, setting, dt_s), errand.detour
        if detour.path or detour.no_way or isinstance(step, Orbit):  # these may lose sight of it
            setting = replace(setting, watched=None)
        course = bound.course
        self._look.update(own, course.position, room, dt_s)
        needed = bound.departs or self._look.is_due(aimed.way.yaw, room)
        needed |= not self._has_joined(aimed.way, dt_s)
        if not needed and is_free(lead, course, setting, crowded=bool(around.scene.peers)):
            self._lead = None
            return Found(bound.place, in_sight=in_sight)

        blind = self._look.is_due(own.yaw, room, share=1.0)
        if blind and not step.anchored and own.speed_mps < WAITING_MPS:
            course = Outlook.resting(lead.position)
        self._lead = lead
        lead.steer(course, at, setting, dt_s)
        going = not detour.no_way and length(course.position[-1] - at) > GOING_M
        alone = movers.spare_m(at[None], TIMES_S[:1])[0] > ALONE_M  # a track may yet go away
        detour.watch(at, course.position[6] if going and alone else None)
        corners = detour.path.points[1:] if detour.path else lead.ahead[2::2]
        crowded = bound.limit is HeldBy.SEPARATION
        return Found(
            place=bound.place,
            point=self._point(lead, around, step, aimed, room),
            limit=bound.limit,
            blocker=company.nearest_peer(around, aimed.place) if crowded else None,
            no_way=detour.no_way,
            under_way=bool(detour.path),
            way=(own.position, *((x, y, z) for x, y, z in corners.tolist())),
            in_sight=in_sight,
        )

    def _errand_for(self, step: Step, room: Room, at: Floats) -> Errand:
        """A new step keeps only the memory of the map, and the lead's motion."""
        planner = self._planner = self._planner or Planner(self._habits.threaded)
        if not self._errand or self._errand.step is not step:
            if self._errand and self._errand.detour.no_way:  # what shut the way may have gone
                planner.forget()
            self._errand, self._look = Errand(step, planner), Glance()
        moved = self._remembered_at is None or length(at - self._remembered_at) > REMEMBER_M
        if room.obstacles and moved and not planner.busy:
            self._remembered_at = at
            planner.remember(room.obstacles, at)
        return self._errand

    def _room(self, around: Surroundings) -> Room:
        zones, at, counted = around.limits.keep_out, position_of(around.own), self._zones
        if not counted or zones is not counted[0] or length(at - counted[1]) > RECOUNT_M:
            near = tuple(zone for zone in zones if zone.distance_m(at) < ZONES_WITHIN_M)
            counted = self._zones = zones, at, near
        obstacles = around.scene.obstacles
        seen = obstacles if obstacles and obstacles.coverage else None
        return Room(seen, counted[2], around.limits)

    def _has_joined(self, way: Body, dt_s: float) -> bool:
        """Whether the step's own point can be shown without a jolt."""
        if not (lead := self._lead):
            return True
        joined = length(lead.position - position_of(way)) < JOINED_M
        joined &= length(lead.velocity - velocity_of(way)) < JOINED_MPS
        self._joined_s = self._joined_s + dt_s if joined else 0.0
        return self._joined_s >= JOINED_S

    def _point(
        self, lead: Lead, around: Surroundings, step: Step, aimed: Aimed, room: Room
    ) -> Body:
        """The lead, with a heading."""
        own, target, name = around.own, aimed.target, aimed.name
        point = body_at(lead.position, lead.velocity, aimed.way)
        faces = bool(name and step.order.verb != "pass")
        if faces and abs(offset := target.at - own.at) > 1.0:
            point.yaw_rate = ((target.velocity - point.velocity) / offset).imag
        if not self._habits.sideways:
            ahead = complex(*lead.ahead[NOSE, :2]) - own.at
            backs = faces and abs(wrapped(cmath.phase(ahead) - point.yaw)) > BACKING_RAD
            if abs(ahead) > NOSE_M and not backs:
                return replace(point, yaw=cmath.phase(ahead), yaw_rate=0.0)
        by_camera = bool(name and around.scene.tracks[name].attributes.get("seen_by") == "camera")
        return self._look.turned(point, own, room, faces, by_camera)
