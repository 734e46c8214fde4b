"""How a point would go to its goal if it had nothing to dodge: straight, or along a path."""

import math
from dataclasses import dataclass

import numpy as np

from narcp_ros.core.state import Floats
from narcp_ros.guidance.way.outlook import STEPS_S, Outlook
from narcp_ros.guidance.way.path import Path
from narcp_ros.guidance.way.room import Room, length

EFFORT = 0.7  # of the vehicle's acceleration: the rest is the pilot's, to keep up with
BRAKING = 0.7  # of that effort, with which an arrival is planned
SETTLING_PER_S = 1.3
CUT_M = 0.7  # by which a corner may be cut
MOST_MPS = 30.0
NEAR_M = 2.0  # from here the point is simply drawn to its goal
RESERVE = 1.2  # the filter allows for so much longer a stop
SENSING_S = 0.4  # from a sweep to the command that it changes


@dataclass(frozen=True)
class Agility:
    """What is asked of the vehicle."""

    speed_mps: float
    climb_mps: float
    level_mps2: float
    vertical_mps2: float
    reacting_s: float
    braking_mps2: float  # that the filter counts on

    @staticmethod
    def of(room: Room) -> "Agility":
        """No faster than lets it stop within the range of its sensors."""
        limits, speed_mps = room.limits, min(room.limits.max_speed, MOST_MPS)
        braking_mps2 = limits.vehicle_braking / RESERVE
        reacting_s = limits.vehicle_lag + limits.vehicle_delay
        reacting_s += braking_mps2 / (2 * limits.vehicle_jerk) if limits.vehicle_jerk else 0.0
        if room.obstacles and room.obstacles.coverage:
            range_m = max(max(each.range_m for each in room.obstacles.coverage) - room.needed_m, 1)
            blind_mps = braking_mps2 * (reacting_s + SENSING_S)
            seen_mps = math.sqrt(blind_mps**2 + 2 * braking_mps2 * range_m) - blind_mps
            speed_mps = min(speed_mps, max(seen_mps, limits.unseen_speed))
        level_mps2 = EFFORT * min(limits.vehicle_braking, limits.max_acceleration)
        vertical_mps2 = min(EFFORT * (limits.vehicle_vertical_braking or math.inf), level_mps2)
        climb_mps = limits.max_climb
        return Agility(speed_mps, climb_mps, level_mps2, vertical_mps2, reacting_s, braking_mps2)

    def closing_mps(self, left_m: float) -> float:
        """The speed from which it comes gently to rest in that distance."""
        slack_mps = BRAKING * self.level_mps2 / SETTLING_PER_S
        return math.sqrt(slack_mps**2 + 2 * BRAKING * self.level_mps2 * max(left_m, 0)) - slack_mps


def straight(at: Floats, velocity: Floats, goal: Outlook, agility: Agility, pace: float) -> Outlook:
    """`pace` is the most speed on top of the goal's own."""
    offset = goal.position[0] - at
    if (left_m := float(length(offset))) < NEAR_M:
        return goal
    towards = offset / left_m
    top_mps = min(pace, _top_mps(towards, agility))
    speed_mps = min(max(float((velocity - goal.velocity[0]) @ towards), 0.0), top_mps)
    lefts_m, speeds_mps = [left_m], [speed_mps]
    for step_s in STEPS_S.tolist():
        most_mps = min(top_mps, agility.closing_mps(left_m - speed_mps * step_s))
        speed_mps = min(speed_mps + agility.level_mps2 * step_s, most_mps)
        left_m = max(left_m - (speed_mps + speeds_mps[-1]) / 2 * step_s, 0.0)
        lefts_m.append(left_m)
        speeds_mps.append(speed_mps)
    return Outlook(
        goal.position - np.outer(lefts_m, towards), goal.velocity + np.outer(speeds_mps, towards)
    )


def along(path: Path, velocity: Floats, goal: Outlook, agility: Agility, pace: float) -> Outlook:
    """After the goal, which goes on from the path's end. `pace` is the most speed."""
    whole = Path(np.vstack([path.points, goal.position]))
    if len(whole.points) < 2:
        return goal
    onward_m = np.concatenate([[0.0], np.cumsum(length(np.diff(goal.position, axis=0)))])
    goals_m, goal_mps = (whole.length_m - onward_m[-1] + onward_m).tolist(), goal.speed_mps
    ways = np.diff(whole.points, axis=0) / np.diff(whole.gone_m)[:, None]
    tops_mps = [min(pace, _top_mps(way, agility)) for way in ways]
    cosines = np.sqrt(((1 + (ways[:-1] * ways[1:]).sum(axis=1)) / 2).clip(1e-3, 1 - 1e-9))
    turning = agility.level_mps2 * CUT_M * cosines / (1 - cosines)  # the square of a speed
    squares = np.minimum(turning, np.square(tops_mps[1:])).tolist()
    corners = list(zip(whole.gone_m[1:-1].tolist(), squares, strict=True))

    gone_m, speeds_mps = [0.0], [min(max(float(velocity @ ways[0]), 0.0), tops_mps[0])]
    for step_s, goal_m in zip(STEPS_S.tolist(), goals_m[1:], strict=True):
        then_m = gone_m[-1] + speeds_mps[-1] * step_s
        ahead = [(at_m - then_m, square) for at_m, square in corners if at_m > gone_m[-1]]
        speed_mps = min(
            speeds_mps[-1] + agility.level_mps2 * step_s,
            tops_mps[len(corners) - len(ahead)],
            goal_mps + agility.closing_mps(goal_m - then_m),
            *(math.sqrt(s + 2 * BRAKING * agility.level_mps2 * max(m, 0.0)) for m, s in ahead),
        )
        gone_m.append(min(gone_m[-1] + (speed_mps + speeds_mps[-1]) / 2 * step_s, goal_m))
        speeds_mps.append(speed_mps)
    index = np.searchsorted(whole.gone_m[1:-1], gone_m, side="right")
    return Outlook(whole.at(np.array(gone_m)), ways[index] * np.array(speeds_mps)[:, None])


def _top_mps(way: Floats, agility: Agility) -> float:
    return min(agility.speed_mps, agility.climb_mps / max(abs(float(way[2])), 1e-9))
