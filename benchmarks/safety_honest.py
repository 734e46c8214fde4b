"""False faults and needless dodges in long flights on honest but noisy states.

An outdoor `guided` drone follows a target that stops, reverses and crosses hills.
"""

import argparse
import json
from collections import Counter
from dataclasses import replace

import numpy as np

from narcp_ros import load_pilot
from narcp_ros.control.loop import ControlLoop
from narcp_ros.core.faults import Fault
from narcp_ros.core.fleet import FLEET
from narcp_ros.core.state import Floats, State, States
from narcp_ros.core.vehicle import SUBSTEP_S
from narcp_ros.evaluation.feeds import PHONE_FEEDS, Feed, Sensed
from narcp_ros.evaluation.flight import SimulatedFlight
from narcp_ros.safety.limits import Limits
from narcp_ros.sim.builtin import BuiltinSimulator
from narcp_ros.support.console import whole_number
from narcp_ros.tasks.flight.scenarios import SCENARIOS, STEP_S, calm_episodes, draw_episodes
from narcp_ros.tasks.flight.targets import Target, TargetMotion
from narcp_ros.tasks.flight.world import World

OWN = Feed("odom", 10, 0.02, 0.05)
FEEDS = {
    "fast odometry": Feed("odom", 50, 0.02, 0.05, declared=False),
    "noisy odometry": Feed("odom", 5, 0.2, 0.5),
    "noisy poses": Feed("pose", 20, 0.05, 0.3, declared=False),
    "slow poses": Feed("pose", 5, 0.1, 0.05),
    "noisy fixes": Feed("fix", 1, 0.2, 1.0),
    "exact fixes": Feed("fix", 1, 0.0, 0.0),
    **PHONE_FEEDS,
}
VEHICLE = FLEET["guided"]
LIMITS = replace(Limits.for_vehicle(VEHICLE), min_separation=5, floor=5)
ORDER, BEHIND_M = "follow distance=10 height=6", np.array([-15.0, 0.0, 6.0])
SPELL_S = 120  # of each scenario in turn
HILL_M, HILL_EVERY_M = 10.0, 250.0  # of the way: slopes of up to 13%
START_S = 1.5  # by when the first messages have come
# A dodge is needless if the true velocities were keeping the two this far apart all along.
CLEAR_M, LOOK_AHEAD_S, LOOK_BACK_S = 2 * LIMITS.min_separation, 6.0, 2.0


def path(seconds: int, seed: int) -> Floats:
    """The targets of `stop` and `reverse` in turn, as rows of `States.to_array` 20 ms apart."""
    spells = []
    for name in ("stop", "reverse"):
        episodes = draw_episodes(SCENARIOS[name], seed, seconds // (2 * SPELL_S) + 1)
        motion, steps = TargetMotion(episodes), range(round(SPELL_S / SUBSTEP_S))
        spells.append([motion.advance(episodes.own, SUBSTEP_S).velocity for _ in steps])
    velocity = np.transpose(spells, (2, 0, 1, 3))  # episode, scenario, time
    time_s = np.arange(velocity.shape[2])[:, None] * SUBSTEP_S
    velocity = velocity * np.minimum(np.minimum(time_s, SPELL_S - time_s) / 2, 1)  # meet at rest
    velocity = velocity.reshape(-1, 3)[: round(seconds / SUBSTEP_S) + 1]
    way_m = np.cumsum(np.hypot(*velocity[:, :2].T)) * SUBSTEP_S
    height_m = HILL_M * np.sin(np.pi * way_m / HILL_EVERY_M) ** 2
    velocity[:, 2] = np.diff(height_m, prepend=0.0) / SUBSTEP_S
    position = np.cumsum(velocity, axis=0) * SUBSTEP_S + (15, 0, 1.5)
    yaw = np.arange(len(position)) * SUBSTEP_S / 5
    return np.column_stack([position, velocity, yaw, np.full_like(yaw, 1 / 5)])


def needless(evading: Floats, offset_m: Floats, closing_mps: Floats) -> tuple[int, int]:
    """How many dodges there were, and how many of them were needless. Rows are periods."""
    soonest_s = (offset_m * closing_mps).sum(axis=1) / ((closing_mps**2).sum(axis=1) + 1e-9)
    nearest_m = offset_m - closing_mps * soonest_s.clip(0, LOOK_AHEAD_S)[:, None]
    clear = np.linalg.norm(nearest_m, axis=1) >= CLEAR_M
    dodges = np.flatnonzero(np.diff(evading, prepend=0, append=0)).reshape(-1, 2)
    back = round(LOOK_BACK_S / STEP_S)
    return len(dodges), sum(bool(clear[max(a - back, 0) : b].all()) for a, b in dodges)


def flown(feed: Feed, rows: Floats, seed: int) -> dict[str, object]:
    def route(time_s: float, _own: States) -> States:
        return States.from_array(rows[round(time_s / SUBSTEP_S), None])

    episodes = calm_episodes(States.of(State(rows[0, :3] + BEHIND_M)))
    world = World(BuiltinSimulator(VEHICLE), episodes, targets={"target": Target(route)})
    rig, faults, warned, truth = Sensed(OWN, feed, seed), Counter[str](), 0, []
    rig.loop = loop = ControlLoop(load_pilot("classical"), LIMITS)
    flight = SimulatedFlight(world, loop, rig.observe, rig.watch)
    loop.order(ORDER)
    for _ in range(round((len(rows) - 1) * SUBSTEP_S / STEP_S)):
        period, own, target = flight.step(), world.own, world.target
        if period.fault and world.time_s > START_S:
            faults[period.fault.reason.name] += 1
        warned += bool(rig.estimator.warnings())
        evading = bool(period.filtered and period.filtered.evading[0])
        truth.append(
            [evading, *(target.position - own.position)[0], *(own.velocity - target.velocity)[0]]
        )
    table = np.array(truth)
    dodges, needless_ones = needless(table[:, 0], table[:, 1:4], table[:, 4:])
    return {
        "faults": faults,
        "warned": warned,
        "dodges": dodges,
        "needless": needless_ones,
        "least_m": round(float(np.linalg.norm(table[:, 1:4], axis=1).min()), 1),
        "least_level_m": round(float(np.hypot(*table[:, 1:3].T).min()), 1),
        "least_above_m": round(float(-table[:, 3].max()), 1),
    }


def estimated(feed: Feed, rows: Floats, seed: int) -> dict[str, object]:
    """The estimator alone, for a drone that is where it should be."""
    rig, faults, warned, worst_m = Sensed(OWN, feed, seed), Counter[str](), 0, 0.0
    rig.estimator.height_m = BEHIND_M[2]
    owns = (rows + np.pad(BEHIND_M, (0, 5))).tolist()
    for index, (own, target) in enumerate(zip(owns, rows.tolist(), strict=True)):
        rig.sense(time_s := index * SUBSTEP_S, own, target)
        if index % round(STEP_S / SUBSTEP_S) or time_s < START_S:
            continue
        scene = rig.scene(time_s)
        if isinstance(scene, Fault) or scene.lost:
            faults[(scene if isinstance(scene, Fault) else scene.lost["target"]).reason.name] += 1
        else:
            worst_m = max(worst_m, abs(scene.tracks["target"].states.position[0, 2] - target[2]))
        warned += bool(rig.estimator.warnings())
    return {"faults": faults, "warned": warned, "worst_height_m": round(float(worst_m), 1)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=whole_number(10), default=3600)
    parser.add_argument("--seed", type=whole_number(0), default=0)
    parser.add_argument("--feeds", nargs="+", choices=FEEDS, default=FEEDS, metavar="NAME")
    parser.add_argument("--unflown", action="store_true", help="only the estimator: no dodges")
    args = parser.parse_args()
    rows, measure = path(args.seconds, args.seed), estimated if args.unflown else flown
    for name in args.feeds:
        result = measure(FEEDS[name], rows, args.seed)  # faults and warnings count periods
        print(json.dumps({"feed": name, **result}), flush=True)


if __name__ == "__main__":
    main()
