"""What has been heard of one drone's topics, as plain data."""

from collections import deque
from dataclasses import dataclass, field
from itertools import pairwise
from statistics import median
from typing import Any

from narcp_ros.core.faults import Fault

OWN_TOPIC = "uav/odom"
TARGET_TOPICS = ("target/odom", "target/pose", "target/fix")  # in the policy node's preference
COMMAND_TOPIC = "uav/cmd_vel"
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
        return f"{self.namespace.rstrip('/')}/{name}"
