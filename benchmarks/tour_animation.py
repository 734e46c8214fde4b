"""Draws the README's animation: the tour of `narcp fly --tour`, with the same reader and pilot.

It is stepped without ROS, so that the picture does not depend on the machine's load.

python benchmarks/tour_animation.py docs/images/tour.gif
"""

import argparse
import json
from pathlib import Path

from narcp_ros import Pilot, load_pilot
from narcp_ros.core.state import Commands, States
from narcp_ros.orders.order import Order
from narcp_ros.safety.filter import SafetyFilter
from narcp_ros.scenes import cues as script
from narcp_ros.sim.builtin import BuiltinSimulator
from narcp_ros.tasks.flight.scenarios import STEP_S
from narcp_ros.tasks.flight.world import World
from narcp_ros.tools.fly.episode import draw_episode
from narcp_ros.tools.fly.extra_targets import place_extra_targets
from narcp_ros.tools.fly.log import Row
from narcp_ros.tools.fly.ordered import follow_legs, summarise_legs
from narcp_ros.tools.fly.scene_plot import animate

CUES, NAMES = script.parse_script(script.TOUR_ORDERS), script.TOUR_TARGETS


def fly_tour(pilot: Pilot, guard: SafetyFilter) -> tuple[list[Row], list[Order]]:
    episode = draw_episode(script.TOUR_SCENARIO, script.TOUR_SEED)
    world, bystanders = (
        World(BuiltinSimulator(), episode),
        place_extra_targets(episode, len(NAMES) - 1),
    )
    others = [States.of(state) for state in bystanders]
    pilot.limits = guard.limits
    rows: list[Row] = []
    orders: list[Order] = []
    while world.time_s < CUES[-1].time_s + script.UNTIMED_GAP_S:
        row = Row(standoff_m=float(world.standoff_m[0]))
        if len(orders) < len(CUES) and (cue := CUES[len(orders)]).time_s <= world.time_s:
            orders.append(pilot.order(cue.words, NAMES))
            row.orders, row.readbacks = [cue.words], [orders[-1].readback]
        targets = dict(zip(NAMES, [world.target.one(), *bystanders], strict=True))
        wanted = Commands.of(pilot.decide(world.own.one(), targets))
        world.step(guard(world.own, None, wanted, STEP_S, [world.target, *others]))
        row.time_s = world.time_s
        row.own, *states = (s.to_array()[0].tolist() for s in (world.own, world.target, *others))
        row.target, row.targets = states[0], dict(zip(NAMES, states, strict=True))
        rows.append(row)
    return rows, orders


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("gif", type=Path, help="the file to write or replace")
    parser.add_argument("--policy", default="wingman")
    args, guard = parser.parse_args(), SafetyFilter()
    rows, orders = fly_tour(load_pilot(args.policy), guard)
    legs = follow_legs(rows, CUES, orders, guard.limits)
    print(json.dumps(summarise_legs(legs, rows), indent=2))
    animate(rows, legs, args.gif)


if __name__ == "__main__":
    main()
