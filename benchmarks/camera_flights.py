"""Seeded flights of 30 s by sight alone, with the real detector on rendered pictures.

python benchmarks/camera_flights.py [--first 0] [--flights 100] [--rows FILE] [--video DIR]

The target turns behind a wall, while two to four others cross its path. In every fourth flight one
of them wears the same shirt. A flight takes about half a minute of one core. Its line is added to
FILE, and one that is already there is not flown again.
"""

import argparse
import json
import math
from collections import Counter, defaultdict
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
from narcp_ros.sim.rendering.figures import PAINTS, Figure
from narcp_ros.sim.scenery.camera import ColourCamera
from narcp_ros.sim.scenery.makers import wall
from narcp_ros.tasks.flight.targets import Target

ORDER_S, SECONDS, Z = 4.0, 34.0, 0.87
ASKED_S = (4.0, 11.0, 18.0, 25.0)  # when descriptions are tried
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


def who(position, own, truth, likely=None):
    """The one whom a track is on: by direction above all, as its range is less sure.

    While two overlap, that cannot tell them apart, so the `likely` one counts within 0.6 m.
    """
    offsets = {name: at - own for name, at in truth.items()}
    seen = np.asarray(position) - own

    def miss_m(offset):
        along = offset @ seen / (seen @ seen)
        return math.hypot(
            np.linalg.norm(offset - along * seen), 0.4 * (along - 1) * np.linalg.norm(seen)
        )

    misses = {name: miss_m(offset) for name, offset in offsets.items()}
    best = likely if misses.get(likely, 1) < 0.6 else min(misses, key=misses.get)
    return best if misses[best] < max(2, 0.12 * np.linalg.norm(offsets[best])) else None


def in_picture(plan, viewpoint, truth):
    """Those whose chest is in the picture, within the camera's range and behind no wall."""
    lens, own, shown = viewpoint.lens, viewpoint.position, []
    for name, at in truth.items():
        chest = at + np.array([0, 0, 0.4])
        right, down, ahead = (chest - own) @ viewpoint.axes
        framed = (np.abs([right, down]) * lens.focal_px < np.divide(lens.size, 2) * ahead).all()
        near = math.dist(own, at) < lens.view(0).range_m
        shown += [name] * bool(framed and near and plan.landscape.in_sight(own[None], chest[None]))
    return shown


def fitting(words, names, plan, viewpoint, truth):
    if place := PLACES.get(words.removeprefix("person ")):
        (axis, sign), ahead = place, complex(*viewpoint.axes[:2, 2])
        offsets = {name: truth[name] - viewpoint.position for name in names}
        values = {
            name: sign * (np.angle(complex(*at[:2]) / ahead) if axis else np.linalg.norm(at))
            for name, at in offsets.items()
        }
        return sorted(names, key=values.get)[-1:]
    worn = {
        name: f"person in the {plan.targets[name].attributes['colour']} shirt" for name in names
    }
    return [name for name in names if words in ("person", worn[name])]


def descriptions(flight, sighted, truth, someone):
    """Counts of how many in the picture fit, with "right", "wrong" or "refused"."""
    plan, view, counts = flight.plan, sighted.shot.viewpoint, Counter()
    shown = in_picture(plan, view, truth)
    seen = {name: Counter(names[-20:]).most_common(1)[0][0] for name, names in someone.items()}
    for quality in ("", *PLACES, *(f"in the {colour} shirt" for colour in PAINTS)):
        words = f"person {quality}".strip()
        try:
            taken = seen.get(flight.loop.guidance.check(Order("face", words), []).target)
            # The one that it took counts even if far off, or just gone out of sight.
            right = taken and fitting(words, {*shown, taken}, plan, view, truth) == [taken]
            outcome = "right" if right else "wrong"
        except OrderRefused:
            outcome = "refused"
        count = ("none", "one", "several")[min(len(fitting(words, shown, plan, view, truth)), 2)]
        counts[f"{'place' if quality in PLACES else 'looks'}: {count} {outcome}"] += 1
    return counts


def likeness(plan):
    """How much of the target's clothes someone else wears."""
    (shirt, trousers), *others = (
        (target.attributes["colour"], Figure(name, target.attributes).trousers)
        for name, target in plan.targets.items()
    )
    return "all" if (shirt, trousers) in others else "shirt" if shirt in dict(others) else "none"


def fly(seed, pilot, detector, video):
    plan = draw_scene(seed)
    loop, (wanted, target) = ControlLoop(pilot, plan.all_limits()), next(iter(plan.targets.items()))
    order = f"follow target=person_in_{target.attributes['colour']} distance=8 height=4"
    row = {"seed": seed, "alike": likeness(plan), "at_start": Counter(), "in_flight": Counter()}
    on, ranges, someone = [], [], defaultdict(list)
    with ExitStack() as stack:
        sighted = stack.enter_context(closing(Sighted(plan, loop, detector)))
        write = video and stack.enter_context(
            video_writer(video / f"{seed}.avi", plan.camera.size, 10)
        )
        flight = SceneFlight(plan, loop, sense=sighted)
        while not flight.ended:
            now_s, own = round(flight.world.time_s, 1), flight.world.own.position[0]
            truth = {name: states.position[0] for name, states in flight.world.present().items()}
            progress = flight.step().progress
            if write:
                write(sighted.eye.annotated(sighted.shot.picture))
            for thing in sighted.eye.sightings():
                if thing.lost:
                    continue
                at = np.add(thing.position, np.multiply(thing.velocity, now_s - thing.seen_s))
                someone[thing.name].append(name := who(at, own, truth))
                if (
                    name
                    and thing.seen_s > now_s - 0.01
                    and 5 <= (range_m := math.dist(truth[name], own)) <= 20
                ):
                    near = abs(math.dist(thing.position, own) / range_m - 1) <= 0.15
                    within = math.dist(truth[name], thing.position) <= thing.uncertainty_m
                    ranges.append((1, near, within))
            if now_s in ASKED_S:
                row["in_flight" if on else "at_start"] += descriptions(
                    flight, sighted, truth, someone
                )
            if now_s == ORDER_S:
                try:
                    loop.order(order, [])
                except OrderRefused as refusal:
                    return row | {"refused": str(refusal)}
            if progress.order:
                on.append(progress.anchor and who(progress.anchor, own, truth, wanted))
    flown, limits = flight.flown(), plan.all_limits()
    nearest_m = min(np.nanmin(flown.range_m(name)) for name in plan.targets)
    clearance_m = flown.clearance_m.min()
    return row | {
        "right_at_end": on[-1] == wanted,
        "wrong_s": sum(name not in (wanted, None) for name in on) / 10,
        "lost_s": on.count(None) / 10,
        "hidden_s": int((~flown.in_sight(wanted)).sum()) / 10,
        "nearest_m": round(nearest_m, 1),
        "clearance_m": round(clearance_m, 1),
        "breach": bool(
            nearest_m < limits.min_separation
            or clearance_m < limits.obstacle_clearance
            or flown.height_m.min() < limits.floor
        ),
        "false_tracks": sum(names.count(None) > len(names) / 2 for names in someone.values()),
        "ranges": np.sum(ranges, axis=0).tolist(),
    }


def summary(rows):
    flown = [row for row in rows if "refused" not in row]
    count, near, within = np.sum([row["ranges"] for row in flown] or [[1, 0, 0]], axis=0).tolist()
    return {
        "flights": len(rows),
        "alike": Counter(row["alike"] for row in rows),
        "refused": len(rows) - len(flown),
        **{
            key: sum(row[key] for row in flown)
            for key in ("right_at_end", "breach", "false_tracks")
        },
        "wrong_over_2_s": sum(row["wrong_s"] > 2 for row in flown),
        **{
            key: np.percentile([row[key] for row in flown] or [0], [0, 50, 100]).tolist()
            for key in ("hidden_s", "lost_s", "nearest_m", "clearance_m")
        },
        **{
            key: sum((Counter(row[key]) for row in rows), Counter())
            for key in ("at_start", "in_flight")
        },
        "ranges": count,
        "range_within_15_percent": round(near / count, 3),
        "truth_within_uncertainty": round(within / count, 3),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=0, help="seed")
    parser.add_argument("--flights", type=int, default=100)
    parser.add_argument("--policy", default="wingman")
    parser.add_argument("--rows", type=Path, help="a file of one line for each flight")
    parser.add_argument("--video", type=Path, help="a folder for annotated videos")
    args = parser.parse_args()
    cv2.setNumThreads(1)
    lines = args.rows.read_text().splitlines() if args.rows and args.rows.exists() else []
    rows = {row["seed"]: row for row in map(json.loads, lines)}
    pilot, detector = load_pilot(args.policy), load_detector()
    for seed in (seeds := range(args.first, args.first + args.flights)):
        if seed not in rows:
            rows[seed] = fly(seed, pilot, detector, args.video)
            print(line := json.dumps(rows[seed]), flush=True)
            if args.rows:
                with args.rows.open("a") as file:
                    print(line, file=file)
    print(json.dumps(summary([rows[seed] for seed in seeds])))


if __name__ == "__main__":
    main()
