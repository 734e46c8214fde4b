"""Random sequences of typed orders, stops, confirmations and take-overs, held to the rules.

They go through the node's order desk and guidance. A drone that simply closes on the point that it
is shown flies them, so that a broken rule is guidance's and no pilot's. Prints JSON.

python benchmarks/order_rules.py --sequences 10000
"""

import argparse
import json
import math
import queue
import random
from collections import Counter

import numpy as np

from narcp_ros import Order, Scene, State
from narcp_ros.control.order_desk import OrderDesk, Reply, Ticket
from narcp_ros.guidance.guidance import Guidance
from narcp_ros.guidance.itinerary import InCharge
from narcp_ros.guidance.progress import OrderState
from narcp_ros.safety.limits import Limits

STEP_S, EVENTS = 0.2, 7
NAMES = ("van", "dog")
HOLDING = ("follow", "approach", "orbit")
WORDS = {"please stop now": Order("stop"), "wait for me": None, "no, turn": Order("turn")}


class Broken(AssertionError):
    """A rule does not hold."""


def require(holds, rule):
    if not holds:
        raise Broken(rule)


class Sequence:
    def __init__(self, seed):
        self.rng = rng = random.Random(seed)
        self.confirming, self.checked = rng.random() < 0.5, Counter()
        ground = rng.choice([0.0, 0.0, -25.0])
        self.guidance = Guidance(limits=Limits(floor=ground + rng.choice([1.0, 5.0])))
        self.guidance.read, self.reading = self._read, queue.SimpleQueue()
        self.desk = OrderDesk(self.guidance, NAMES, lambda: None, self.confirming, lambda: 0.0)
        self.at, self.yaw = np.array([0.0, 0.0, ground + rng.uniform(6, 20)]), 0.0
        self.velocity = np.zeros(3)
        self.targets = {
            name: (
                self._level(rng.uniform(8, 30)) + np.array([0, 0, ground + 1.5]),
                self._level(speed),
            )
            for name, speed in zip(NAMES, (rng.choice([0, 1, 4]), 0), strict=True)
        }
        self.offered = None  # the order that was read back last, and not withdrawn
        self.begun_at = {}  # each landing's height
        self.fly(1)

    def _level(self, length):
        angle = self.rng.uniform(-math.pi, math.pi)
        return length * np.array([math.cos(angle), math.sin(angle), 0.0])

    def _read(self, words, _targets, _standing):
        self.reading.get()
        return WORDS[words] or Order("nonsense")

    def fly(self, periods, by_hand=None):
        for _ in range(periods):
            states = {name: State(*motion) for name, motion in self.targets.items()}
            scene = Scene.of(State(self.at, self.velocity, self.yaw), states)
            self.shown = self.guidance.aim(scene, np.array([5.0]), STEP_S).place
            error = self.shown.position[0] - self.at
            wish = self.shown.velocity[0] + 1.5 * error / max(1.0, np.linalg.norm(error) / 2)
            self._check_period(wish)
            self.velocity = wish if by_hand is None else by_hand
            self.at, self.yaw = self.at + self.velocity * STEP_S, float(self.shown.heading[0])
            self.targets = {n: (at + v * STEP_S, v) for n, (at, v) in self.targets.items()}
        self.desk.sentences()

    def _check_period(self, wish):
        now = self.guidance.progress()
        if not now.current or now.state is not OrderState.UNDER_WAY or now.place is None:
            return
        if now.current.verb == "retreat" and now.target:
            towards = (self.targets[now.target][0] - self.at)[:2]
            require(wish[:2] @ towards <= 1e-6, "7: a retreat moves towards its target")
            self.checked["7"] += 1
        if now.current.verb == "land":
            begun_z = self.begun_at.setdefault(now.order_id, self.at[2])
            require(now.place[2] <= begun_z + 1e-6, "7: a landing climbs")
            self.checked["7"] += 1

    def send(self, order, while_reading=None):
        replies = queue.SimpleQueue()
        self.offered = None
        self.desk.submit(Ticket(order, answer=replies.put))
        if while_reading:
            while_reading()
            self.reading.put(None)
        reply: Reply = replies.get(timeout=30)
        self.desk.sentences()
        self.offered = reply.order if reply.awaits_confirmation else None
        return reply

    def typed(self):
        rng, before = self.rng, self.guidance.progress()
        verb = rng.choice([*HOLDING, *HOLDING, "retreat", "pass", "face", "land", "move", "turn"])
        said = {} if verb in ("move", "turn") else {"target": rng.choice([*NAMES, NAMES[0]])}
        if verb == "move":
            said = {"direction": rng.choice(["up", "down", "left", "forward"]), "distance_m": 6}
        if verb in HOLDING and rng.random() < 0.4:
            said["distance_m"] = rng.choice([3, 8, 12])
        if verb in HOLDING and rng.random() < 0.3:
            said["height_m"] = rng.choice([4, 9])
        order = self.send(Order(verb, **said)).order
        if not order or verb not in HOLDING:
            return
        was = before.current if before.state is not OrderState.DROPPED else None
        same = was and was.verb in HOLDING and was.target == order.target
        if "height_m" not in said and order.height_m is not None:
            above = max(
                self.at[2] - self.velocity[2] * STEP_S - self.targets[order.target][0][2], 0
            )
            kept = was.height_m if same and was.height_m is not None else above
            require(abs(order.height_m - kept) <= 0.2, "1: an unsaid height changes")
            require(not order.height_m or f"{order.height_m:g} m above" in order.readback, "1")
            self.checked["1"] += 1
        if same and "distance_m" not in said and verb != "approach":
            require(order.distance_m == was.distance_m, "1: an unsaid distance changes")

    def stop_words(self):
        words, before = self.rng.choice(list(WORDS)), self.guidance.progress().order

        def holds():
            start = self.at
            self.fly(1)
            require(not self.shown.velocity.any(), "2: the place moves during a hold")
            require(math.dist(self.shown.position[0], start) < 0.01, "2: it does not hold at once")
            require(not self.desk.confirm(True)[0], "4: unread words leave an order to confirm")

        reply, now = self.send(words, holds), self.guidance.progress()
        if WORDS[words] in (None, Order("stop")):
            require(now.order == Order("stop"), "2: the stop does not stand")
        else:
            require(now.order == (before if self.confirming else reply.order), "2: no going on")
        self.checked["2"] += 1

    def confirm(self):
        before, offered, self.offered = self.guidance.progress().order_id, self.offered, None
        done, now = self.desk.confirm(True)[0], self.guidance.progress()
        flown = now.order if now.order_id != before else None
        require(flown == offered and done == bool(offered), "4: another order is confirmed")
        self.checked["4"] += 1

    def take_over(self):
        told, velocity = self.rng.random() < 0.5, self._level(5.0)
        self.fly(40 * (not told))  # untold, nothing tells it from an order's own way there
        before = self.guidance.progress()
        self.guidance.note_in_charge(InCharge.OTHER_PILOT if told else InCharge.US, False)
        self.fly(35, velocity)
        self.fly(2, np.zeros(3))
        self.guidance.note_in_charge(InCharge.US, False)
        left_at, goes_on = self.at, not before.current or before.current.verb in ("follow", "orbit")
        self.fly(12)
        now = self.guidance.progress()
        if goes_on:
            require(now.state is not OrderState.DROPPED, "5: a follow does not go on")
        elif told or before.anchor is None:
            came_back_m = (left_at - self.at) @ velocity / 5.0
            require(came_back_m < 1.5, "5: it goes back by itself")
            self.checked["5"] += 1

    def run(self):
        events = [self.typed] * 4 + [self.confirm] * 2 * self.confirming
        try:
            for _ in range(EVENTS):
                self.rng.choice([*events, self.stop_words, self.take_over])()
                self.fly(self.rng.choice([1, 4, 15]))
        finally:
            self.reading.put(None)
            self.desk.close()
        return self.checked


def check_sequences(count, first=0):
    """How often each rule was put to the test, and the seeds in which one was broken."""
    checked, broken = Counter(), {}
    for seed in range(first, first + count):
        try:
            checked += Sequence(seed).run()
        except Broken as rule:
            broken[seed] = str(rule)
    return {"sequences": count, "checks": dict(sorted(checked.items())), "broken": broken}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sequences", type=int, default=10_000)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    args = parser.parse_args()
    print(json.dumps(check_sequences(args.sequences, args.first)))


if __name__ == "__main__":
    main()
