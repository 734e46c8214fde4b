"""True states as the messages of a real sensor: slow, late, noisy and at times wrong."""

import cmath
import math
import random
from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from types import SimpleNamespace as Message
from typing import Any

import numpy as np

from narcp_ros.control.loop import ControlLoop
from narcp_ros.core.faults import Fault
from narcp_ros.core.geodesy import enu_to_geodetic
from narcp_ros.core.scene import ONLY_TARGET, Scene
from narcp_ros.core.state import Vector
from narcp_ros.estimation.estimate import ZERO, added
from narcp_ros.estimation.estimator import FIRST, Estimator
from narcp_ros.estimation.sources import Sources
from narcp_ros.estimation.streams import Stream
from narcp_ros.tasks.flight.world import World

ORIGIN = (47.4, 8.5, 490.0)
_PER_METRE = (enu_to_geodetic(np.eye(3), ORIGIN) - ORIGIN).tolist()  # a millimetre off at 100 m
VELOCITY_NOISE_PER_S = 0.3  # of the position's noise
DRIFT_S = 30.0  # time constant


@dataclass(frozen=True)
class Feed:
    """One topic. It declares its noise and drift as far as the message's type allows."""

    source: str = "odom"
    rate_hz: float = 50.0  # of measurements
    delay_s: float = 0.0
    noise_m: float = 0.0  # white
    declared: bool = True
    fault: str = ""  # offset, wild, rival, nothing, no altitude, world twist, dead or silence
    offset_m: Vector = ZERO  # for the first three; each wild position turns it another way
    from_s: float = 0.0
    until_s: float = math.inf
    drift_m: float = 0.0  # an error that changes slowly, as most of a receiver's does
    claimed_m: float = 0.0  # declared, whatever the errors are
    relay_hz: float = 0.0  # at which the last measurement is sent, each time with a new stamp
    resent_before_s: float = 0.0  # the next measurement, the last is sent again with a new stamp
    pinned: bool = False  # it repeats its position exactly while it stands, as phones do
    wild_share: float = 0.0  # of all measurements

    @property
    def timeout_s(self) -> float:
        """One that its user would set."""
        return max(1 / (self.relay_hz or self.rate_hz) + self.delay_s + 0.2, 0.5)


PHONE = Feed("fix", 1, 0.2, 0.3, drift_m=2.0, pinned=True)
PHONE_FEEDS = {
    "phone": PHONE,
    "resent": Feed("fix", 1, resent_before_s=0.002),
    "relayed": Feed("fix", 1, relay_hz=10, declared=False),
    "relayed, claiming 3 m": Feed("fix", 1, relay_hz=10, claimed_m=3.0),
    "relayed phone": replace(PHONE, relay_hz=7, declared=False),
    "relayed, 3 m of noise": Feed("fix", 1, 0.2, 3.0, relay_hz=5),
    "phone with wild fixes": replace(PHONE, wild_share=0.01, offset_m=(60.0, 0.0, 20.0)),
    "relayed poses": Feed("pose", 2, 0.05, 0.05, relay_hz=15),
    "relayed odometry": Feed("odom", 2, 0.05, 0.05, relay_hz=15),
}


def _xyz(vector: Vector) -> Message:
    return Message(x=vector[0], y=vector[1], z=vector[2])


def message(source: str, stamp_s: float, row: Sequence[float], variance: float = 0.0) -> Message:
    """An imitation of the ROS message. `row` is position, twist in the body frame, and yaw."""
    header = Message(stamp=Message(sec=0, nanosec=stamp_s * 1e9), frame_id="map")
    if source == "fix":
        place: Vector = ORIGIN
        for per_metre, metres in zip(_PER_METRE, row, strict=False):
            place = added(place, per_metre, metres)
        return Message(
            header=header,
            status=Message(status=0),
            **dict(zip(("latitude", "longitude", "altitude"), place, strict=True)),
            position_covariance=[variance] * 9,
        )
    attitude = Message(x=0.0, y=0.0, z=math.sin(row[6] / 2), w=math.cos(row[6] / 2))
    pose = Message(position=_xyz(row), orientation=attitude)
    if source == "pose":
        return Message(header=header, pose=pose)
    twist = Message(twist=Message(linear=_xyz(row[3:6]), angular=_xyz(ZERO)))
    return Message(header=header, pose=Message(pose=pose, covariance=[variance] * 36), twist=twist)


def _next_s(due_s: float, now_s: float, rate_hz: float) -> float:
    """The first tick after now: a target that was away does not make up for those it missed."""
    return due_s + (1 + math.floor((now_s - due_s) * rate_hz)) / rate_hz


class _Publisher:
    def __init__(self, feed: Feed, stream: Stream, rng: random.Random) -> None:
        self._feed, self._stream, self._rng = feed, stream, rng
        self._due_s = rng.random() / feed.rate_hz
        self._rival_due_s = feed.from_s + rng.random() / feed.rate_hz
        self._relay_due_s = rng.random() / feed.relay_hz if feed.relay_hz else math.inf
        self._drift_m: Vector = ZERO
        self._pinned: Vector | None = None
        self._measured: list[float] | None = None
        self._on_the_way: deque[tuple[float, bool, Message]] = deque()
        self._last_was_rival = False

    def sense(self, time_s: float, row: Sequence[float]) -> None:
        feed = self._feed
        fault = feed.fault if feed.from_s <= time_s < feed.until_s else ""
        if fault == "rival" and time_s >= self._rival_due_s:
            self._rival_due_s += 1 / feed.rate_hz
            self._send(time_s, self._measure(row, "offset"), rival=True)
        if time_s >= self._due_s:
            self._due_s = _next_s(self._due_s, time_s, feed.rate_hz)
            if feed.resent_before_s:
                self._send(time_s - feed.resent_before_s, self._measured, fault)
            if fault == "no altitude":
                self._send(time_s, self._measure([*row[:2], math.nan, *row[3:]], ""))
            if fault != "dead":
                self._measured = self._measure(row, fault)
            if not feed.relay_hz:
                self._send(time_s, self._measured, fault)
        if time_s >= self._relay_due_s:
            self._relay_due_s = _next_s(self._relay_due_s, time_s, feed.relay_hz)
            self._send(time_s, self._measured, fault)

    def _measure(self, row: Sequence[float], fault: str) -> list[float]:
        feed, gauss = self._feed, self._rng.gauss
        if feed.drift_m:
            kept = math.exp(-1 / (feed.rate_hz * DRIFT_S))
            step_m = feed.drift_m * math.sqrt(1 - kept**2)
            self._drift_m = [gauss(kept * old_m, step_m) for old_m in self._drift_m]
        position: Vector = [gauss(value, feed.noise_m) for value in added(row, self._drift_m)]
        if feed.pinned:
            self._pinned = None if math.hypot(*row[3:5]) > 0.05 else self._pinned or position
            position = self._pinned or position
        east, north, up = (gauss(v, VELOCITY_NOISE_PER_S * feed.noise_m) for v in row[3:6])
        yaw = 0.0 if fault == "world twist" else row[6]
        cos, sin = math.cos(yaw), math.sin(yaw)
        twist = (cos * east + sin * north, cos * north - sin * east, up)
        if fault == "wild" or (feed.wild_share and self._rng.random() < feed.wild_share):
            way = cmath.rect(math.hypot(*feed.offset_m[:2]), self._rng.uniform(0, math.tau))
            position = added(position, (way.real, way.imag, feed.offset_m[2]))
        place = {"offset": added(position, feed.offset_m), "nothing": ZERO}.get(fault, position)
        return [*place, *twist, row[6]]

    def _send(
        self, time_s: float, row: list[float] | None, fault: str = "", rival: bool = False
    ) -> None:
        if row is None or fault == "silence":
            return
        feed = self._feed
        variance = feed.claimed_m**2 or feed.declared * (feed.noise_m**2 + feed.drift_m**2)
        sent = message(feed.source, time_s, row, variance)
        if fault == "nothing" and feed.source == "fix":
            sent.latitude = sent.longitude = sent.altitude = 0.0
        self._on_the_way.append((time_s + feed.delay_s, rival, sent))

    def deliver(self, now_s: float) -> None:
        while self._on_the_way and self._on_the_way[0][0] <= now_s:
            arrival_s, rival, sent = self._on_the_way.popleft()
            if self._last_was_rival < rival:  # the node notices only a count that goes back
                self._stream.note_other_publisher()
            self._last_was_rival = rival
            self._stream.feed(sent, arrival_s)


class Sensed:
    """One drone and its targets, as the policy node's estimator sees them through their feeds.

    `observe` and `watch` are for a `SimulatedFlight`. Without a world, use `sense` and `scene`.
    """

    def __init__(
        self,
        own: Feed,
        targets: Feed | Mapping[str, Feed],
        seed: int = 0,
        standoff_m: float = 10.0,
        sources: Sources | None = None,
    ) -> None:
        """The timeouts of `sources` are raised, and its noise, as a user of these feeds would."""
        feeds = {ONLY_TARGET: targets} if isinstance(targets, Feed) else targets
        sources = replace(
            sources or Sources(), targets=() if isinstance(targets, Feed) else (*feeds,)
        )
        for feed in (own, *feeds.values()):
            timeout = "fix_timeout" if feed.source == "fix" else "state_timeout"
            changes: dict[str, Any] = {timeout: max(getattr(sources, timeout), feed.timeout_s)}
            if feed.source == "pose" and feed.declared:
                changes["target_position_noise"] = max(sources.target_position_noise, feed.noise_m)
            sources = replace(sources, **changes)
        self.estimator = estimator = Estimator(sources)
        estimator.standoff_m = standoff_m
        estimator.feed_origin(message("fix", 0.0, ZERO), 0.0)
        self.loop: ControlLoop | None = None  # whose order says which target is in use, and how
        rng = random.Random(seed)
        self._own = _Publisher(own, estimator.own, rng)
        self._targets = {
            name: _Publisher(feed, streams[feed.source], rng)
            for (name, feed), streams in zip(feeds.items(), estimator.named.values(), strict=False)
        }

    def watch(self, world: World) -> None:
        self._own.sense(world.time_s, world.own.to_array()[0].tolist())
        for name, states in world.present().items():
            self._targets[name].sense(world.time_s, states.to_array()[0].tolist())

    def observe(self, world: World) -> Scene | Fault:
        estimator = self.estimator
        in_use: str | None = FIRST
        if self.loop:
            progress, estimator.floor_m = self.loop.progress, self.loop.limits.floor
            step = progress.current
            in_use = progress.target if step else FIRST
            estimator.standoff_m = (step and step.distance_m) or float(world.standoff_m[0])
            estimator.height_m = (step and step.height_m) or 0.0
        self._deliver(world.time_s)
        return estimator.scene(world.time_s, in_use)

    def sense(self, time_s: float, own: Sequence[float], *targets: Sequence[float]) -> None:
        """Take the true states, as rows of `States.to_array`."""
        for publisher, row in zip(
            (self._own, *self._targets.values()), (own, *targets), strict=True
        ):
            publisher.sense(time_s, row)

    def scene(self, now_s: float) -> Scene | Fault:
        self._deliver(now_s)
        return self.estimator.scene(now_s)

    def _deliver(self, now_s: float) -> None:
        for publisher in (self._own, *self._targets.values()):
            publisher.deliver(now_s)
