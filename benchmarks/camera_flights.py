"""Seeded flights of 30 s by sight alone, with the real detector on rendered pictures.

python benchmarks/camera_flights.py [--first 0] [--flights 100] [--policy classical] [--video DIR]

The target turns behind a wall, while two to four others cross its path. In every fourth flight one
of them wears the same shirt. Each flight prints a line, and takes about half a minute of one core.
"""

import argparse
import json
import math
from collections import Counter
from contextlib import ExitStack, closing
from pathlib import Path

import cv2
import numpy as np

from narcp_ros import load_pilot
from narcp_ros.control.loop import ControlLoop
from narcp_ros.evaluation.by_sight import Sighted
from narcp_ros.evaluation.flight import SceneFlight
from narcp_ros.orders.order import Order, OrderRefused
from narcp_ros.perception.detr import load_detector
from narcp_ros.perception.video import video_writer
from narcp_ros.scenes.plan import ScenePlan
from narcp_ros.scenes.routes import Travelling, Waypoint
from narcp_ros.sim.rendering.figures import PAINTS
from narcp_ros.sim.scenery.camera import ColourCamera
from narcp_ros.sim.scenery.makers import wall
from narcp_ros.tasks.flight.targets import Target

ORDER_S, SECONDS, Z = 4.0, 34.0, 0.87
PLACES = {"on the left": (1, 1), "on the right": (1, -1), "nearest": (0, -1)}  # axis and sign


def draw_scene(seed):
    random = np.random.default_rng(seed)
    speed, side = random.uniform(1.0, 1.6), random.choice([-1, 1])
    hidden_m, turn_x = speed * random.uniform(1.5, 5), random.uniform(5, 9)
    out_y = side * (hidden_m + 4)
    corners = [(turn_x, 0), (turn_x, out_y), (turn_x + 12, out_y + random.uniform(-7, 7))]
    corners.append((corners[-1][0] + 30, corners[-1][1] + random.uniform(-15, 15)))
    legs = [Waypoint(None, wait_s=ORDER_S), *(Waypoint((x, y, Z), speed) for x, y in corners)]
    route = Travelling((0, 0, Z), legs, 1.5)
    colours = random.permutation(list(PAINTS)).tolist()
    targets = {f"target {seed}": Target(route, {"kind": "person", "colour": colours[0]})}
    for number in range(1, random.integers(3, 6)):
        twin = number == 2 and seed % 4 == 0
        meet_s = random.uniform(20 if twin else 7, 30)
        meet = route(meet_s, None).position[0] + [*random.normal(0, 0.5, 2), 0]
        angle = random.uniform(0, math.tau)
        start = meet + random.uniform(4, 9) * np.array([math.cos(angle), math.sin(angle), 0])
        if number == 1:  # there is always someone else to choose at the start
            start = np.array(
                [random.uniform(-1, 6), random.choice([-1, 1]) * random.uniform(2, 5), Z]
            )
        pace, way = random.uniform(0.9, 1.5), meet - start
        wait_s = max(meet_s - np.linalg.norm(way) / pace, ORDER_S)
        legs = [Waypoint(None, wait_s=wait_s), Waypoint(tuple(meet + 3 * way), pace)]
        attributes = {"kind": "person", "colour": colours[0 if twin else number]}
        appears_s = 2 * ORDER_S if twin else 0.0
        targets[f"other {seed} {number}"] = Target(
            Travelling(tuple(start), legs, 1.5), attributes, appears_s
        )
    screen = wall((turn_x - 0.8, 1.5 * side), (turn_x - 0.8, side * (1.5 + hidden_m)), 2.8, 0.2)
    return ScenePlan.of(
        (-9, 0, 4.9), targets=targets, seconds=SECONDS, landscape=screen, camera=ColourCamera()
    )


def who(position, own, truth):
    """The one whom a track is on: by direction above all, as its range is less sure."""
    offsets = {name: at - own for name, at in truth.items()}
    seen = np.asarray(position) - own

    def miss_m(offset):
        along = offset @ seen / (seen @ seen)
        return math.hypot(
            np.linalg.norm(offset - along * seen), 0.4 * (along - 1) * np.linalg.norm(seen)
        )

    misses = {name: miss_m(offset) for name, offset in offsets.items()}
    first = next(iter(misses))
    best = first if misses[first] < 0.6 else min(misses, key=misses.get)
    return best if misses[best] < 2 else None


def descriptions(flight, eye, own, truth):
    """For each: whether only one in the picture fits, and "right", "wrong" or "refused"."""
    offsets = {name: at - own for name, at in truth.items()}
    bearings = {name: math.atan2(at[1], at[0]) for name, at in offsets.items()}
    shown = [name for name in truth if abs(bearings[name]) < ColourCamera.across_rad / 2]
    colours = {name: flight.plan.targets[name].attributes["colour"] for name in shown}
    cases = {f"person in the {c} shirt": [n for n in shown if colours[n] == c] for c in PAINTS}
    cases["person"] = shown
    for words, (axis, sign) in PLACES.items():
        value = {n: sign * (bearings[n] if axis else np.linalg.norm(offsets[n])) for n in shown}
        cases[f"person {words}"] = [max(shown, key=value.get)]
    results = []
    for words, fitting in cases.items():
        try:
            name = flight.loop.guidance.check(Order("face", words), []).target
            taken = next(t for t in eye.sightings() if t.name == name)
            outcome = "right" if [who(taken.position, own, truth)] == fitting else "wrong"
        except OrderRefused:
            outcome = "refused"
        results.append((len(fitting) == 1, outcome))
    return results


def fly(seed, pilot, detector, video):
    plan = draw_scene(seed)
    loop, (wanted, target) = ControlLoop(pilot, plan.all_limits()), next(iter(plan.targets.items()))
    order = f"follow target=person_in_{target.attributes['colour']} distance=8 height=4"
    on, ranges, described = [], [], []
    with ExitStack() as stack:
        sighted = stack.enter_context(closing(Sighted(plan, loop, detector)))
        write = video and stack.enter_context(
            video_writer(video / f"{seed}.avi", plan.camera.size, 10)
        )
        flight = SceneFlight(plan, loop, sense=sighted)
        while not flight.ended:
            now_s, own = flight.world.time_s, flight.world.own.position[0]
            truth = {name: states.position[0] for name, states in flight.world.present().items()}
            progress = flight.step().progress
            if write:
                write(sighted.eye.annotated(sighted.picture))
            if now_s > ORDER_S - 0.05 and not progress.order:
                described = described or descriptions(flight, sighted.eye, own, truth)
                try:
                    loop.order(order, [])
                except OrderRefused as refusal:
                    return {"seed": seed, "refused": str(refusal), "described": described}
            for thing in sighted.eye.sightings():
                fresh = not thing.lost and thing.seen_s > now_s - 0.01
                if fresh and (name := who(thing.position, own, truth)):
                    range_m, told_m = (math.dist(at, own) for at in (truth[name], thing.position))
                    within = math.dist(truth[name], thing.position) <= thing.uncertainty_m
                    ranges += [(abs(told_m / range_m - 1), within)] * (5 <= range_m <= 20)
            if progress.order:
                on.append(progress.anchor and who(progress.anchor, own, truth))
    flown, (errors, within) = flight.flown(), np.transpose(ranges)
    return {
        "seed": seed,
        "right_at_end": on[-1] == wanted,
        "wrong_s": sum(name not in (wanted, None) for name in on) / 10,
        "lost_s": on.count(None) / 10,
        "hidden_s": int((~flown.in_sight(wanted)).sum()) / 10,
        "nearest_m": round(min(np.nanmin(flown.range_m(name)) for name in plan.targets), 1),
        "acceleration_mps2": round(
            10 * np.linalg.norm(np.diff(flown.own.velocity, axis=0), axis=1).mean(), 2
        ),
        "clearance_m": round(flown.clearance_m.min(), 1),
        "ranges": [len(errors), int((errors <= 0.15).sum()), int(within.sum())],
        "described": described,
    }


def summary(rows):
    flown = [row for row in rows if "refused" not in row]
    described = [case for row in rows for case in row["described"]]
    count, near, within = np.sum([row["ranges"] for row in flown] or [[1, 0, 0]], axis=0).tolist()
    return {
        "flights": len(rows),
        "refused": len(rows) - len(flown),
        "right_at_end": sum(row["right_at_end"] for row in flown),
        "wrong_over_2_s": sum(row["wrong_s"] > 2 for row in flown),
        "nearest_m": min((row["nearest_m"] for row in flown), default=None),
        "descriptions": len(described),
        "described_wrongly": sum(outcome == "wrong" for _, outcome in described),
        "only_one_fits": sum(only for only, _ in described),
        "described_rightly": sum(outcome == "right" for _, outcome in described),
        "range_within_15_percent": round(near / count, 3),
        "truth_within_uncertainty": round(within / count, 3),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=0, help="seed")
    parser.add_argument("--flights", type=int, default=100)
    parser.add_argument("--policy", default="classical")
    parser.add_argument("--video", type=Path, help="a folder for annotated videos")
    args = parser.parse_args()
    cv2.setNumThreads(1)
    pilot, detector, rows = load_pilot(args.policy), load_detector(), []
    for seed in range(args.first, args.first + args.flights):
        rows.append(row := fly(seed, pilot, detector, args.video))
        outcomes = Counter(
            outcome for only, outcome in row["described"] if only or outcome == "wrong"
        )
        print(json.dumps(row | {"described": outcomes}), flush=True)
    print(json.dumps(summary(rows)))


if __name__ == "__main__":
    main()
