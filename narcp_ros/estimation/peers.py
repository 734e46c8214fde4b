"""Our other drones: tracks to keep clear of, which no order can name."""

import re
from collections.abc import Sequence
from dataclasses import replace

from narcp_ros.core.scene import Track
from narcp_ros.estimation.sources import MAX_TARGETS, Sources
from narcp_ros.estimation.streams import Stream
from narcp_ros.estimation.target import TargetEstimator, Vantage
from narcp_ros.support.errors import NarcpError

SOURCES = ("fix", "odom")  # a fix first: two autopilots' frames differ, though their names do not


class Peers:
    """Of two drones, the one whose namespace sorts first has the right of way.

    Args:
        namespaces: They may include `own`, so that one list serves all the drones.
    """

    def __init__(self, namespaces: Sequence[str], own: str, sources: Sources) -> None:
        others = sorted({_absolute(name) for name in namespaces} - {own})
        if len(others) > MAX_TARGETS:
            raise NarcpError(f"There are {len(others)} peers; name at most {MAX_TARGETS}.")
        self.right_of_way = {f"drone {name}": name < own for name in others}
        self._estimators = {}
        sources = replace(sources, target_source="auto", target_twist_frame=sources.uav_twist_frame)
        for name, namespace in zip(self.right_of_way, others, strict=True):
            estimator = TargetEstimator(name, f"{namespace.rstrip('/')}/uav", sources)
            estimator.streams = {source: estimator.streams[source] for source in SOURCES}
            self._estimators[name] = estimator
        self._unheard: dict[str, str] = {}

    @property
    def streams(self) -> list[tuple[str, Stream]]:
        """Each with its source."""
        return [pair for each in self._estimators.values() for pair in each.streams.items()]

    def clear(self) -> None:
        for estimator in self._estimators.values():
            estimator.clear()

    def tracks(self, now_s: float, vantage: Vantage) -> dict[str, Track]:
        tracks: dict[str, Track] = {}
        self._unheard = {}
        for name, estimator in self._estimators.items():
            fault = estimator.update(now_s, vantage, in_use=False)
            tracks |= estimator.tracks(now_s)
            if fault and name not in tracks:
                self._unheard[name] = fault.detail.replace(", nor on pose or fix", ", nor on odom")
        return tracks

    def warnings(self) -> list[str]:
        return [f"It cannot keep clear of the {name}. {why}" for name, why in self._unheard.items()]


def _absolute(namespace: str) -> str:
    if not re.fullmatch(r"/|/?[A-Za-z_]\w{0,63}(/[A-Za-z_]\w{0,63}){0,7}/?", namespace, re.ASCII):
        raise NarcpError(f"{namespace!r:.70} in peers is no namespace; give one such as /drone2.")
    return f"/{namespace.strip('/')}"
