"""What is known of the world at one moment, whichever sensor or simulator it came from."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from narcp_ros.core.faults import Fault, Reason
from narcp_ros.core.obstacles import Obstacles
from narcp_ros.core.sight import CameraView
from narcp_ros.core.state import State, States
from narcp_ros.core.uncertainty import CERTAIN, Uncertainty
from narcp_ros.support.errors import NarcpError

ONLY_TARGET = "target"  # the name of one that the user has not named
MAX_MAGNITUDE = 1e12  # far beyond any flight, and far below where squares overflow

Targets = State | Mapping[str, State | None]  # one with no name, or several by name; None is lost


@dataclass(frozen=True)
class Track:
    """Something that moves, or may. Each of N drones has its own row of it."""

    states: States
    uncertainty: Uncertainty = CERTAIN
    stamp_s: float | None = None  # when it was last measured; None for the scene's time
    attributes: Mapping[str, str] = field(default_factory=dict)  # such as its kind and colour
    by_sight: bool = False  # only the camera knows where it is


@dataclass(frozen=True)
class Scene:
    """N drones, and what is around each. Tracks may come and go from one scene to the next.

    Attributes:
        tracks: All that the drone keeps clear of, lost targets' likely places included.
        targets: The names that an order may use, the first one first. By default, the tracks'.
        lost: Those of them that cannot be flown to now, and why.
        obstacles: None with no sensor. All N drones share them.
        sensor_fault: Why they cannot be trusted now, so that no pilot may fly.
        peers: The tracks that are our other drones, and whether each has the right of way.
    """

    own: States
    tracks: Mapping[str, Track] = field(default_factory=dict)
    time_s: float = 0.0
    targets: tuple[str, ...] = ()
    lost: Mapping[str, Fault] = field(default_factory=dict)
    frame: str = "map"
    own_uncertainty: Uncertainty = CERTAIN
    own_stamp_s: float | None = None
    obstacles: Obstacles | None = None
    sensor_fault: Fault | None = None
    peers: Mapping[str, bool] = field(default_factory=dict)
    camera: CameraView | None = None
    camera_fault: Fault | None = None

    def __post_init__(self) -> None:
        if not self.targets:
            object.__setattr__(self, "targets", tuple(self.tracks))

    @staticmethod
    def of(own: State, targets: Targets | None = None, time_s: float = 0.0) -> Scene:
        """One drone's scene, from exact states. Refuses those that are not finite."""
        if not abs(time_s) < MAX_MAGNITUDE:
            raise NarcpError(f"time_s is {time_s}; pass a finite time in seconds.")
        named = targets if isinstance(targets, Mapping | None) else {ONLY_TARGET: targets}
        tracks, lost = {}, {}
        for name, state in (named or {}).items():
            if state is None:
                lost[name] = Fault(Reason.STATE_MISSING, f"There is no state of {name!r:.70}.")
            else:
                tracks[name] = Track(_checked(name, state))
        return Scene(_checked("own", own), tracks, time_s, tuple(named or ()), lost)

    def target(self, name: str | None) -> Track | None:
        """That target, unless it is lost."""
        return None if name is None or name in self.lost else self.tracks.get(name)

    def state_of(self, name: str) -> State:
        """The first drone's row of a track."""
        return self.tracks[name].states.one()

    def advanced(self, seconds: float) -> Scene:
        """A little later, with nothing new measured."""

        def older(uncertainty: Uncertainty) -> Uncertainty:
            return replace(uncertainty, age_s=uncertainty.age_s + seconds)

        tracks = {
            name: replace(
                track, states=track.states.advanced(seconds), uncertainty=older(track.uncertainty)
            )
            for name, track in self.tracks.items()
        }
        return replace(
            self,
            own=self.own.advanced(seconds),
            tracks=tracks,
            time_s=self.time_s + seconds,
            own_uncertainty=older(self.own_uncertainty),
        )


def _checked(whose: str, state: State) -> States:
    numbers = [*state.position, *state.velocity, state.yaw, state.yaw_rate]
    sized = len(state.position) == len(state.velocity) == 3
    if not (sized and sum(map(abs, numbers)) < MAX_MAGNITUDE):
        raise NarcpError(
            f"The {whose} state must be finite, with 3 numbers each for position and velocity; "
            f"got {state}."
        )
    return States.from_array(np.array([numbers], dtype=float))
