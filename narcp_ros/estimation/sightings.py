"""A camera's tracks, joined to a scene of named targets."""

import math
from dataclasses import replace

import numpy as np

from narcp_ros.core.faults import Fault, Reason
from narcp_ros.core.rotation import from_yaw, matrix_of
from narcp_ros.core.scene import ONLY_TARGET, Scene, Track
from narcp_ros.core.sight import SEEN_KINDS, Sighting, Sightings
from narcp_ros.core.state import Floats, State, States
from narcp_ros.core.uncertainty import Uncertainty
from narcp_ros.estimation.estimate import advanced
from narcp_ros.estimation.sources import MAX_TARGETS

SILENT_S = 2.0  # a user's detector may answer only once a second
PREDICTED_S = 10.0  # for which one that is lost is still kept clear of
MAX_AGE_S, STRAYING_MPS, STRAYING_SHARE = 0.5, 0.1, 0.2  # the last is of its speed
PERSON_REACH_M = 0.3  # min_separation allows for a body of this size
# Of the position and the velocity: along the line of sight, across it, and up.
CALMING_S, CALMED_MPS = np.array([[1.2, 0.25, 2.0], [0.8, 0.4, 0.4]]), 1.0
PAIRING_S = 3.0  # for which a fix and a seen thing must keep together to be one
PAIRED_SPARE_M, PAIRED_HEIGHT_M, PAIRED_MPS = 1.0, 2.0, 1.5
NOBODY_CHOSEN = Fault(
    Reason.STATE_MISSING, "No target reports, and none is chosen by sight; say whom to follow."
)


class SeenTargets:
    """One thread calls `feed` with each report, and `onto` with each scene."""

    def __init__(self) -> None:
        self._last: Sightings | None = None
        self._arrival_s = -math.inf
        self._runs = 0
        self._calm: tuple[str, float, Floats] | None = None  # the one in use, when, and as shown
        self._pairs: dict[str, tuple[str, float]] = {}  # by target: which thing, and since when

    def feed(self, report: Sightings, arrival_s: float) -> None:
        if self._last and self._last.run != report.run:
            self._runs += 1
        # After the camera's restart "person 1" is someone else, who must not be followed.
        again = f"-{self._runs + 1}" * bool(self._runs)
        sound = (thing for thing in report.things if _is_sound(thing))
        things = tuple(thing._replace(name=thing.name + again) for thing in sound)
        self._last, self._arrival_s = report._replace(things=things), arrival_s

    def clear(self) -> None:
        """After a jump of the clock."""
        self._last, self._pairs = self._last and self._last._replace(things=()), {}

    def fault(self, now_s: float, frame: str = "") -> Fault | None:
        """None too where no camera was ever heard."""
        if not (last := self._last):
            return None
        detail = last.fault
        if now_s - self._arrival_s > SILENT_S:
            detail = "narcp/tracks has gone silent; check that the camera's node is running."
        elif not detail and frame and last.frame != frame.lstrip("/"):
            detail = f"narcp/tracks is in the frame {last.frame!r:.60}; give it the same uav/odom."
        return Fault(Reason.CAMERA_FAULT, detail) if detail else None

    def onto(self, scene: Scene, in_use: str | None) -> Scene:
        """Seen things come after the named targets, so that none is followed without an order."""
        if not (last := self._last):
            return scene
        now_s, fault = scene.time_s, self.fault(scene.time_s, scene.frame)
        taken = {name.casefold() for name in scene.targets}
        things = {
            f"seen {thing.name}" if thing.name in taken else thing.name: thing
            for thing in last.things
            if last.frame == scene.frame.lstrip("/")
        }
        tracks = {n: _track(t, now_s) for n, t in things.items() if now_s - t.seen_s < PREDICTED_S}
        gone = {
            name: fault or Fault(Reason.STATE_STALE, f"The camera has lost {name}.")
            for name, thing in things.items()
            if fault or thing.lost or now_s - thing.seen_s > 2 * SILENT_S
        }
        visible = {name: track for name, track in tracks.items() if name not in gone}
        if in_use in visible:
            tracks[in_use] = visible[in_use] = self._calmed(in_use, tracks[in_use], scene)
        named, lost = dict(scene.tracks), dict(scene.lost)
        unheard = ONLY_TARGET in lost and lost[ONLY_TARGET].reason is Reason.STATE_MISSING
        if unheard and scene.targets == (ONLY_TARGET,):  # with a camera, none has to report
            lost[ONLY_TARGET] = fault or NOBODY_CHOSEN
        for target, name in self._paired(scene, visible).items():
            seen = tracks[name] if name == in_use else tracks.pop(name)
            if target in lost or seen.uncertainty.radius_m < named[target].uncertainty.radius_m:
                named[target] = replace(seen, by_sight=target in lost)
                lost.pop(target, None)
            else:
                named[target] = replace(named[target], attributes=seen.attributes)

        own = scene.own.position[0]
        names = sorted(
            (name for name in tracks if name not in gone and name != in_use),
            key=lambda name: math.dist(own, tracks[name].states.position[0]),
        )
        if in_use and in_use not in scene.targets:
            names.insert(0, in_use)
            if in_use not in things:
                gone[in_use] = fault or Fault(Reason.STATE_STALE, f"The camera has lost {in_use}.")
        targets = (*scene.targets, *names)[:MAX_TARGETS]
        lost |= {name: why for name, why in gone.items() if name in targets or name in tracks}
        return replace(
            scene,
            tracks=named | tracks,
            targets=targets,
            lost=lost,
            camera=last.view,
            camera_fault=fault,
        )

    def _calmed(self, name: str, track: Track, scene: Scene) -> Track:
        """Each jump in a followed state would tilt the drone, and its camera with it."""
        now_s, measured = (
            scene.time_s,
            np.array([track.states.position[0], track.states.velocity[0]]),
        )
        calm, radius_m = measured, float(track.uncertainty.radius_m)
        if self._calm and self._calm[0] == name and 0 <= now_s - self._calm[1] < SILENT_S:
            dt_s, (position, velocity) = now_s - self._calm[1], self._calm[2]
            east, north, _ = measured[0] - scene.own.position[0]
            axes = matrix_of(from_yaw(math.atan2(north, east)))
            behind = ([position + velocity * dt_s, velocity] - measured) @ axes
            behind *= np.exp(-dt_s / CALMING_S)
            most = np.array([[radius_m / 2], [CALMED_MPS]])
            calm = measured + behind.clip(-most, most) @ axes.T
        self._calm = name, now_s, calm
        radius_m = math.hypot(radius_m, math.dist(calm[0], measured[0]))
        uncertainty = replace(track.uncertainty, radius_m=radius_m)
        return replace(track, states=States.of(State(*calm.tolist())), uncertainty=uncertainty)

    def _paired(self, scene: Scene, seen: dict[str, Track]) -> dict[str, str]:
        """Each named target that has for a while been alone by a seen thing, and that thing."""
        near = {
            target: [name for name, track in seen.items() if _may_be(target, reported, track)]
            for target in scene.targets
            if (reported := scene.target(target))
        }
        pairs = {}
        for target in scene.targets:
            name, since_s = self._pairs.get(target, ("", math.inf))
            settled, others = scene.time_s - since_s >= PAIRING_S, near.get(target, [])
            silent = target in scene.lost and scene.lost[target].reason is Reason.STATE_STALE
            if settled and (name in others or (silent and name in seen)):
                pairs[target] = name, since_s
            elif len(others) == 1 and sum(others[0] in each for each in near.values()) == 1:
                pairs[target] = others[0], since_s if others == [name] else scene.time_s
        self._pairs = pairs
        settled_s = scene.time_s - PAIRING_S
        return {target: name for target, (name, since_s) in pairs.items() if since_s <= settled_s}


def _is_sound(thing: Sighting) -> bool:
    numbers = (*thing.position, *thing.velocity, thing.uncertainty_m, thing.reach_m)
    named = 0 < len(thing.name) < 40 and thing.name.isprintable() and thing.name[0].isalpha()
    return named and all(abs(number) < 1e9 for number in numbers)


def _track(thing: Sighting, now_s: float) -> Track:
    age_s = max(now_s - thing.seen_s, 0.0)
    state = advanced(State(thing.position, thing.velocity), age_s)
    radius_m = thing.uncertainty_m + max(thing.reach_m - PERSON_REACH_M, 0.0)
    # Passers-by leave the picture all the time. For a great age the filter would stop the drone
    # anywhere near one, so that time widens the place where it may be.
    unseen_s, age_s = max(age_s - MAX_AGE_S, 0.0), min(age_s, MAX_AGE_S)
    radius_m += unseen_s * (STRAYING_MPS + STRAYING_SHARE * math.hypot(*thing.velocity))
    return Track(
        States.of(state), Uncertainty(age_s, radius_m), thing.seen_s, thing.attributes, True
    )


def _may_be(target: str, reported: Track, seen: Track) -> bool:
    words = f"{target} {reported.attributes.get('kind', '')}".casefold().split()
    kinds = [word for word in words if word in (*SEEN_KINDS, "drone")]
    if kinds and seen.attributes.get("kind") not in kinds:
        return False
    ours, theirs = reported.uncertainty, seen.uncertainty
    (x, y, z), (u, v, w) = reported.states.position[0], seen.states.position[0]
    slip_mps = math.dist(reported.states.velocity[0, :2], seen.states.velocity[0, :2])
    return bool(
        math.hypot(x - u, y - v) <= ours.radius_m + theirs.radius_m + PAIRED_SPARE_M
        and abs(z - w) <= ours.radius_m + ours.height_m + PAIRED_HEIGHT_M
        and slip_mps <= PAIRED_MPS
    )
