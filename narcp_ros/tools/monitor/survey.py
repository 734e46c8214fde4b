"""What has been heard of one drone's topics, as plain data."""

import json
from collections import deque
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from itertools import pairwise
from operator import attrgetter
from statistics import median
from typing import Any

from narcp_ros.core.faults import Fault
from narcp_ros.estimation.sources import Sources

OWN_TOPIC = "uav/odom"
TARGET_TOPICS = ("target/odom", "target/pose", "target/fix")  # in the policy node's preference
COMMAND_TOPIC = "uav/cmd_vel"
SETTINGS_TOPIC = "narcp/settings"
STALE_S = 3.0  # diagnostics come every second
WINDOW_S = 5.0  # rates and ages cover this much of the past
MAX_KEPT = 10_000


@dataclass(frozen=True)
class Endpoint:
    """A publisher or a subscription."""

    node: str
    type: str
    reliable: bool = True
    latched: bool = False

    def hears(self, publisher: "Endpoint") -> bool:
        """DDS connects them only if the publisher offers all that this subscription asks for."""
        return publisher.reliable >= self.reliable and publisher.latched >= self.latched


@dataclass
class Topic:
    type: str  # that narcp_ros expects
    publishers: list[Endpoint] = field(default_factory=list)
    subscribers: list[Endpoint] = field(default_factory=list)
    # For each message of the window: when it came, and how old its stamp was then.
    heard: deque[tuple[float, float]] = field(default_factory=lambda: deque(maxlen=MAX_KEPT))
    last: Any = None  # the newest message

    def forget_before(self, time_s: float) -> None:
        while self.heard and self.heard[0][0] < time_s:
            self.heard.popleft()

    @property
    def rate_hz(self) -> float:
        span_s = self.heard[-1][0] - self.heard[0][0] if self.heard else 0.0
        return (len(self.heard) - 1) / span_s if span_s > 0 else 0.0

    @property
    def age_s(self) -> float:
        """The median age of the stamps on arrival. Needs a message."""
        return median(age_s for _, age_s in self.heard)

    def longest_gap_s(self, now_s: float) -> float:
        """Including the silence since the last message. Needs one."""
        times_s = [*(time_s for time_s, _ in self.heard), now_s]
        return max(later - earlier for earlier, later in pairwise(times_s))


@dataclass(frozen=True)
class Diagnostic:
    level: int  # 0 fine, 1 a warning, 2 an error
    message: str
    values: dict[str, str]
    heard_s: float


@dataclass(frozen=True)
class NodeSettings:
    """What a policy node says of itself. All but the last two are its parameters of these names."""

    vehicle: str = "nominal"
    confirm_orders: bool = False
    fence_radius: float = 0.0
    rate_hz: float = 10.0
    state_timeout: float = Sources.state_timeout
    fix_timeout: float = Sources.fix_timeout
    targets: tuple[str, ...] = ()
    target_source: str = Sources.target_source
    uav_twist_frame: str = Sources.uav_twist_frame
    target_twist_frame: str = Sources.target_twist_frame
    brakes_as_nominal: bool = True
    topics: dict[str, str] = field(default_factory=dict)  # each one's full name, after remapping

    def to_texts(self) -> dict[str, str]:
        return {name: json.dumps(value) for name, value in asdict(self).items()}

    @staticmethod
    def from_texts(texts: Mapping[str, str]) -> "NodeSettings | None":
        """None unless each is there, as JSON of the right type."""
        usual = json.loads(json.dumps(asdict(NodeSettings())))
        try:
            values = {name: json.loads(texts[name]) for name in usual}
        except (KeyError, ValueError):
            return None
        if any(type(values[name]) is not type(usual[name]) for name in usual):
            return None
        return NodeSettings(**{**values, "targets": tuple(values["targets"])})


@dataclass
class Survey:
    namespace: str
    topics: dict[str, Topic]  # by relative name
    target_topics: tuple[str, ...] = TARGET_TOPICS
    now_s: float = 0.0  # steady time, like every time here
    diagnostics: dict[str, Diagnostic] = field(default_factory=dict)  # by "node: row"
    simulated_time: bool = False  # whether a /clock is published; ages are then by it
    clock_readers: set[str] = field(default_factory=set)  # nodes with use_sim_time
    elsewhere: list[str] = field(default_factory=list)  # the graph's other odometry topics
    sensors_elsewhere: list[str] = field(default_factory=list)  # and its clouds and scans
    settings: NodeSettings | None = None  # of the policy node, if one runs
    full_names: dict[str, str] = field(default_factory=dict)  # of the topics, after remapping
    # What the policy node's own estimator makes of these messages
    fault: Fault | None = None
    warnings: list[str] = field(default_factory=list)

    @property
    def target_topic(self) -> str:
        """The one that the policy node would fly on, or else the nearest to that."""
        heard = [name for name in self.target_topics if self.topics[name].heard]
        offered = [name for name in self.target_topics if self.topics[name].publishers]
        return [*heard, *offered, *self.target_topics][0]

    def full_name(self, name: str) -> str:
        return self.full_names.get(name, f"{self.namespace.rstrip('/')}/{name}")

    def is_stale(self, row: Diagnostic) -> bool:
        return self.now_s - row.heard_s > STALE_S

    def row(self, title: str) -> Diagnostic | None:
        """The newest diagnostic with this title, whatever its node has been named."""
        rows = (row for name, row in self.diagnostics.items() if name.endswith(f": {title}"))
        return max(
            (row for row in rows if not self.is_stale(row)), key=attrgetter("heard_s"), default=None
        )
