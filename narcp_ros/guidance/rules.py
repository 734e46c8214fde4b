"""Rules that stand beside the order: keeping clear, a floor and a ceiling. They only tighten."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, TypeVar, cast

from narcp_ros.core.scene import Scene
from narcp_ros.core.uncertainty import MAX_RADIUS_M
from narcp_ros.guidance.body import Body
from narcp_ros.guidance.bounds import Bounds
from narcp_ros.orders.order import Order, OrderRefused
from narcp_ros.orders.readback import called

MAX_RULES = 32
HEADROOM_M = 1.0  # the least that rules leave between floor and ceiling
GOING_NEAR = ("follow", "approach", "orbit", "pass", "land")
Some = TypeVar("Some", bound=Bounds)


@dataclass(frozen=True)
class OrderRules:
    all: tuple[Order, ...] = ()

    def after(self, order: Order) -> OrderRules:
        """With the rules of an order, whose defaults are filled in, made or lifted."""
        rules = list(self.all)
        for step in order.steps:
            if step.verb == "lift":
                rules = rules[:-1] if step.which == "last" else []
            elif step.is_rule:
                rules = [*(rule for rule in rules if rule != step), step]
        return OrderRules(tuple(rules))

    def tightened(self, limits: Some) -> Some:
        floor_m, ceiling_m = self._floor_and_ceiling(limits)
        if (floor_m, ceiling_m) == (limits.floor, limits.ceiling):
            return limits
        # Where the limits have changed since so as to contradict a rule, they win.
        floor_m = max(min(floor_m, limits.ceiling - HEADROOM_M), limits.floor)
        ceiling_m = min(max(ceiling_m, floor_m + HEADROOM_M), limits.ceiling)
        return cast("Some", replace(cast("Any", limits), floor=floor_m, ceiling=ceiling_m))

    def widened(self, scene: Scene, limits: Bounds) -> Scene:
        """A target to keep clear of is one whose place is that much less certain."""
        tracks = dict(scene.tracks)
        for name, distance_m in self.distances_m.items():
            if (track := tracks.get(name)) and distance_m > limits.min_separation:
                radius_m = track.uncertainty.radius_m + distance_m - limits.min_separation
                uncertainty = replace(track.uncertainty, radius_m=radius_m)
                tracks[name] = replace(track, uncertainty=uncertainty)
        return replace(scene, tracks=tracks) if self.all else scene

    def check(self, limits: Bounds) -> None:
        """Refuse rules that cannot be kept."""
        floor_m, ceiling_m = self._floor_and_ceiling(limits)
        distances_m = self.distances_m
        if len(self.all) > MAX_RULES:
            raise OrderRefused(f"There may be {MAX_RULES} rules; lift some.")
        if self.tightened(limits) is not limits and ceiling_m - floor_m < HEADROOM_M:
            raise OrderRefused(
                f"That leaves no room between a floor of {floor_m:g} m and a ceiling of "
                f"{ceiling_m:g} m; lift a rule first.",
                "limits",
            )
        most_m = limits.min_separation and limits.min_separation + MAX_RADIUS_M
        if max(distances_m.values(), default=0.0) > most_m:
            raise OrderRefused(
                f"With this min_separation, a rule can keep {most_m:g} m at most; raise it.",
                "limits",
            )

    def kept_clear(self, step: Order) -> Order:
        """The step, at a distance that the rules allow."""
        least_m = self.distances_m.get(step.target or "", 0.0)
        too_near = math.hypot(step.distance_m or 0, step.height_m or 0) < least_m
        return replace(step, distance_m=least_m) if too_near and step.verb in GOING_NEAR else step

    def fitted(self, said: Order, step: Order) -> Order:
        """Refuses what was said against a rule, and fits what was not said."""
        if step.verb == "land" and self.has_floor:
            raise OrderRefused("A rule sets a floor; lift it to land.", "rule")
        if (clear := self.kept_clear(step)) != step and said.distance_m is not None:
            raise self._too_near(str(step.target))
        return clear

    def check_move(self, start: Body, end: Body, targets: Mapping[str, Body]) -> None:
        for name, least_m in self.distances_m.items():
            target = targets.get(name)
            if target and end.distance_m(target) < min(least_m, start.distance_m(target) - 1e-6):
                raise self._too_near(name)

    @property
    def has_floor(self) -> bool:
        return any(rule.floor_m is not None for rule in self.all)

    def _too_near(self, name: str) -> OrderRefused:
        clear = f"{self.distances_m[name]:g} m clear of {called(name)}"
        return OrderRefused(f"A rule keeps {clear}; stay further off, or lift it.", "rule")

    def _floor_and_ceiling(self, limits: Bounds) -> tuple[float, float]:
        floors = (rule.floor_m for rule in self.all if rule.floor_m is not None)
        ceilings = (rule.ceiling_m for rule in self.all if rule.ceiling_m is not None)
        return max([limits.floor, *floors]), min([limits.ceiling, *ceilings])

    @property
    def distances_m(self) -> dict[str, float]:
        if not self.all:  # as in most periods
            return {}
        avoiding = sorted((r.distance_m or 0.0, r.target) for r in self.all if r.target)
        return {name: distance_m for distance_m, name in avoiding}
