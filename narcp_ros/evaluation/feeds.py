"""True states as the messages of a real sensor: slow, late, noisy and at times wrong."""

import math
import random
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from types import SimpleNamespace as Message

import numpy as np

from narcp_ros.core.faults import Fault
from narcp_ros.core.geodesy import enu_to_geodetic
from narcp_ros.core.scene import Scene
from narcp_ros.core.state import Vector
from narcp_ros.estimation.estimator import Estimator
from narcp_ros.estimation.sample import ZERO, added
from narcp_ros.estimation.sources import Sources
from narcp_ros.estimation.streams import Stream

ORIGIN = (47.4, 8.5, 490.0)
_PER_METRE = (enu_to_geodetic(np.eye(3), ORIGIN) - ORIGIN).tolist()  # a millimetre off at 100 m
VELOCITY_NOISE_PER_S = 0.3  # of the position's noise


@dataclass(frozen=True)
class Feed:
    """One topic. Its noise is white, and is declared as far as the message's type allows."""

    source: str = "odom"
    rate_hz: float = 50.0
    delay_s: float = 0.0
    noise_m: float = 0.0
    declared: bool = True
    fault: str = ""  # offset, rival, nothing, no altitude, world twist or silence
    offset_m: Vector = ZERO  # for the first two
    from_s: float = 0.0
    until_s: float = math.inf

    @property
    def timeout_s(self) -> float:
        """One that its user would set."""
        return max(1 / self.rate_hz + self.delay_s + 0.2, 0.5)


def _xyz(vector: Vector) -> Message:
    return Message(x=vector[0], y=vector[1], z=vector[2])


def message(source: str, stamp_s: float, row: Sequence[float], variance: float = 0.0) -> Message:
    """A stand-in for the ROS message. `row` is position, twist in the body frame, and yaw."""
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


class _Publisher:
    def __init__(self, feed: Feed, stream: Stream, rng: random.Random) -> None:
        self._feed, self._stream, self._rng = feed, stream, rng
        self._due_s = rng.random() / feed.rate_hz
        self._rival_due_s = feed.from_s + rng.random() / feed.rate_hz
        self._on_the_way: deque[tuple[float, bool, Message]] = deque()
        self._last_was_rival = False

    def sense(self, time_s: float, row: Sequence[float]) -> None:
        feed = self._feed
        fault = feed.fault if feed.from_s <= time_s < feed.until_s else ""
        if fault == "rival" and time_s >= self._rival_due_s:
            self._rival_due_s += 1 / feed.rate_hz
            self._send(time_s, row, "offset", rival=True)
        if time_s >= self._due_s:
            self._due_s += 1 / feed.rate_hz
            if fault == "no altitude":
                self._send(time_s, [*row[:2], math.nan, *row[3:]], "")
            if fault != "silence":
                self._send(time_s, row, fault)

    def _send(self, time_s: float, row: Sequence[float], fault: str, rival: bool = False) -> None:
        feed, gauss = self._feed, self._rng.gauss
        position = [gauss(value, feed.noise_m) for value in row[:3]]
        east, north, up = (gauss(v, VELOCITY_NOISE_PER_S * feed.noise_m) for v in row[3:6])
        yaw = 0.0 if fault == "world twist" else row[6]
        cos, sin = math.cos(yaw), math.sin(yaw)
        twist = (cos * east + sin * north, cos * north - sin * east, up)
        place = {"offset": added(position, feed.offset_m), "nothing": ZERO}.get(fault, position)
        sent = message(
            feed.source, time_s, [*place, *twist, row[6]], feed.declared * feed.noise_m**2
        )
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
    """One drone and its target, as the policy node's estimator sees them through two feeds."""

    def __init__(self, own: Feed, target: Feed, seed: int = 0, standoff_m: float = 10.0) -> None:
        usual = Sources()
        by_parameter = target.source == "pose" and target.declared
        self.estimator = estimator = Estimator(
            Sources(
                state_timeout=max(own.timeout_s, target.timeout_s * (target.source != "fix")),
                fix_timeout=max(usual.fix_timeout, target.timeout_s),
                target_source=target.source,
                target_position_noise=max(
                    usual.target_position_noise, by_parameter * target.noise_m
                ),
            )
        )
        estimator.standoff_m = standoff_m
        estimator.feed_origin(message("fix", 0.0, ZERO), 0.0)
        rng = random.Random(seed)
        self._own = _Publisher(own, estimator.own, rng)
        self._target = _Publisher(target, estimator.targets[target.source], rng)

    def sense(self, time_s: float, own: Sequence[float], target: Sequence[float]) -> None:
        """Take the true states, as rows of `States.to_array`."""
        self._own.sense(time_s, own)
        self._target.sense(time_s, target)

    def scene(self, now_s: float) -> Scene | Fault:
        """A lost target is a fault too."""
        self._own.deliver(now_s)
        self._target.deliver(now_s)
        scene = self.estimator.scene(now_s)
        return scene if isinstance(scene, Fault) else next(iter(scene.lost.values()), scene)
