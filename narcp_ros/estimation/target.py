"""One target: which of its sources counts, whether it can be flown to, and where to avoid it."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from narcp_ros.core.faults import Fault, Reason
from narcp_ros.core.scene import Track
from narcp_ros.core.state import State, States
from narcp_ros.estimation.altitude import FAR_BELOW_M, ON_THE_GROUND_M, Datum, is_on_the_ground
from narcp_ros.estimation.drift import DriftGuard
from narcp_ros.estimation.estimate import StateEstimate
from narcp_ros.estimation.fixes import FixStream
from narcp_ros.estimation.sources import Sources
from narcp_ros.estimation.streams import OdometryStream, PoseStream, Stream

PREDICTED_S = 10.0  # for which a place is predicted and avoided, once it is too old to fly to


class Vantage(NamedTuple):
    """What a target is judged against."""

    own: State
    frame: str
    floor_m: float
    standoff_m: float
    height_m: float  # that the drone is to keep above the target in use

    @property
    def ground_z(self) -> float:
        return min(self.floor_m, 0.0)


class TargetEstimator:
    def __init__(
        self, name: str, prefix: str, sources: Sources, attributes: Mapping[str, str] | None = None
    ) -> None:
        self._name, self._sources, self._attributes = name, sources, attributes or {}
        streams: dict[str, Stream] = {  # the best first
            "odom": OdometryStream(f"{prefix}/odom", sources.state_timeout, sources),
            "pose": PoseStream(f"{prefix}/pose", sources.state_timeout, sources),
            "fix": FixStream(f"{prefix}/fix", sources.fix_timeout, sources),
        }
        self.streams = {
            k: each for k, each in streams.items() if sources.target_source in ("auto", k)
        }
        self.clear()

    def clear(self) -> None:
        for stream in self.streams.values():
            stream.clear()
        self._flown_on: Stream | None = None
        self._places: dict[str, StateEstimate] = {}  # by the names of their tracks
        self._datum: Datum | None = None
        self._drift = DriftGuard()
        self._climb_mps: float | None = None  # in place of a fix's own
        self._same_datum: Stream | None = None  # that has been near the frame's zero
        self._oldest_s = self._height_m = self._timeout_s = 0.0

    def accept_leaps(self, now_s: float) -> None:
        self._flown_on = None
        for stream in self.streams.values():
            stream.tracker.accept_leaps(now_s)

    def best_stream(self, now_s: float) -> Stream:
        """The best source that is being heard, or else the last one that was."""
        for stream in self.streams.values():
            if not stream.is_silent(now_s):
                return stream
        return max(self.streams.values(), key=lambda stream: stream.arrival_s)

    def update(self, now_s: float, vantage: Vantage, in_use: bool) -> Fault | None:
        """Take in what its streams say now. Returns why it cannot be flown to, if so."""
        stream = self.best_stream(now_s)
        estimate, tracker = stream.newest(now_s), stream.tracker
        if isinstance(estimate, Fault):
            return self._unheard(stream) or estimate
        if estimate.frame != vantage.frame and not isinstance(stream, FixStream):
            return Fault(
                Reason.FRAME_MISMATCH,
                f"uav/odom is in the frame {vantage.frame!r:.60} and {stream.topic} in "
                f"{estimate.frame!r:.60}; publish both in one ENU frame.",
            )
        last, self._flown_on = self._flown_on or stream, stream
        if last is not stream and last.is_silent(now_s):
            tracker.take_over_from(last.tracker, now_s)
        leap = tracker.fault(now_s, vantage.standoff_m)
        others = tracker.other_places(now_s).items()
        self._places = {self._name: estimate, **{f"{self._name} ({k})": v for k, v in others}}
        if shift_m := self._shift_m(stream, estimate, now_s, vantage, in_use):
            self._places = {k: v.shifted((0.0, 0.0, shift_m)) for k, v in self._places.items()}
        state = self._places[self._name].at(now_s)
        self._oldest_s, self._timeout_s = tracker.oldest_s, stream.timeout_s
        self._height_m = self._height_error_m(stream, state.position[2], vantage)
        too_far = self._too_far(stream, state, vantage) if in_use else None
        return self._too_low(stream, state, vantage) or leap or too_far

    def tracks(self, now_s: float) -> dict[str, Track]:
        """Every place where it may be. One that is no longer measured is predicted for a while."""
        tracks = {}
        for name, estimate in self._places.items():
            uncertainty = estimate.uncertainty(now_s)
            if uncertainty.age_s <= self._timeout_s + PREDICTED_S:
                uncertainty = replace(
                    uncertainty,
                    age_s=max(uncertainty.age_s, self._oldest_s),  # steady from message to message
                    height_m=uncertainty.height_m + self._height_m,
                )
                states = States.of(estimate.at(now_s))
                if self._climb_mps is not None:
                    states.velocity[:, 2] = self._climb_mps
                tracks[name] = Track(states, uncertainty, estimate.stamp_s, self._attributes)
        return tracks

    def warnings(self) -> list[str]:
        warnings = []
        for stream in self.streams.values():
            if stream.tracker.always_zero:
                warnings.append(
                    f"{stream.topic}: its position has always been exactly zero; check that the "
                    "target stands there."
                )
            if stream.tracker.frozen:
                warnings.append(
                    f"{stream.topic}: its position froze at speed, so it is taken to stand there; "
                    "check that its sensor is alive."
                )
        if self._datum and not self._datum.is_believed:
            warnings.append(
                f"{self.streams['fix'].topic}: its altitude seems to be in another datum, so the "
                "drone keeps its height and follows only changes. If the altitude is right, set "
                "trust_height to always."
            )
        return warnings

    def _shift_m(
        self, stream: Stream, estimate: StateEstimate, now_s: float, vantage: Vantage, in_use: bool
    ) -> float:
        """What to add to a fix's altitude, for its drift and its datum."""
        self._climb_mps = None
        if not isinstance(stream, FixStream) or self._sources.trust_height == "always":
            return 0.0
        state = estimate.at(now_s)
        z, self._climb_mps = self._drift.held(state, estimate.error_m[1], now_s)
        own_z, ground_z = vantage.own.position[2], vantage.ground_z
        self._datum = self._datum or Datum(z, own_z, ground_z)
        height_m = vantage.height_m if in_use else None
        return z - state.position[2] + self._datum.shift_m(z, own_z, ground_z, height_m)

    def _height_error_m(self, stream: Stream, z: float, vantage: Vantage) -> float:
        """By how much its height may be off, besides its noise."""
        if self._sources.trust_height != "auto":
            return 0.0 if self._sources.trust_height == "always" else math.inf
        is_fix, below_m = isinstance(stream, FixStream), vantage.own.position[2] - z
        if is_fix and self._datum and not self._datum.is_believed:
            return math.inf
        # A great difference may be one of datums, which would hardly put it just on the ground.
        if is_fix:
            is_far_below = below_m >= FAR_BELOW_M and is_on_the_ground(z, vantage.ground_z)
            return FAR_BELOW_M if is_far_below else math.inf
        if -ON_THE_GROUND_M <= z < FAR_BELOW_M:
            self._same_datum = stream  # and stays so, up and down hills
        return 0.0 if self._same_datum is stream or abs(below_m) < FAR_BELOW_M else math.inf

    def _unheard(self, stream: Stream) -> Fault | None:
        if math.isfinite(stream.arrival_s) or len(self.streams) == 1:
            return None
        return Fault(
            Reason.STATE_MISSING,
            f"{stream.topic}: nothing has arrived, nor on pose or fix; check the topic's name and "
            "publisher.",
        )

    def _too_low(self, stream: Stream, state: State, vantage: Vantage) -> Fault | None:
        if not 0 < self._sources.max_target_depth < vantage.ground_z - state.position[2]:
            return None
        return Fault(
            Reason.TARGET_TOO_LOW,
            f"{stream.topic}: the target is at z = {state.position[2]:.0f} m; give both "
            "altitudes in one datum or, on a hill, raise max_target_depth.",
        )

    def _too_far(self, stream: Stream, state: State, vantage: Vantage) -> Fault | None:
        range_m = math.dist(vantage.own.position, state.position)
        if not 0 < self._sources.give_up_distance < range_m - vantage.standoff_m:
            return None
        return Fault(
            Reason.TARGET_TOO_FAR,
            f"{stream.topic}: the target is {range_m:.0f} m away; check its position, "
            "or raise give_up_distance.",
        )
