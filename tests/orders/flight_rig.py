"""One drone under orders, flown through the whole control period."""

from dataclasses import replace

import numpy as np

from narcp_ros import Command, ControlLoop, State, load_pilot
from narcp_ros.core.fleet import NAMED
from narcp_ros.core.state import Commands, States
from narcp_ros.evaluation.flight import SimulatedFlight
from narcp_ros.guidance.progress import news
from narcp_ros.safety.limits import Limits
from narcp_ros.sim.builtin import BuiltinSimulator
from narcp_ros.tasks.flight.scenarios import calm_episodes
from narcp_ros.tasks.flight.targets import Target
from narcp_ros.tasks.flight.world import World

OUTDOORS = {"min_separation": 5, "floor": 5, "vehicle": "guided"}


def going(position, velocity=(0, 0, 0), from_s=0.0):
    """A route that stands until `from_s`, and reaches that velocity in 3 s."""

    def route(time_s, _own):
        moving_s = max(time_s - from_s, 0.0)
        share, way_s = min(moving_s / 3, 1), moving_s - 1.5 if moving_s > 3 else moving_s**2 / 6
        speed = np.array(velocity, float)
        return States.of(State(position + way_s * speed, share * speed))

    return route


class Flight:
    def __init__(self, start, targets=None, vehicle="nominal", policy="classical", **limits):
        routes = {name: Target(route) for name, route in (targets or {}).items()}
        own = States.of(State(start))
        self.world = World(BuiltinSimulator(NAMED[vehicle]), calm_episodes(own), targets=routes)
        limits = replace(Limits.for_vehicle(NAMED[vehicle]), **limits)
        self.loop, self.sense = ControlLoop(load_pilot(policy), limits), World.scene
        self._flight = SimulatedFlight(self.world, self.loop, lambda world: self.sense(world))
        self.said = []
        self.loop.order("stop")
        self.fly(0.5)

    def fly(self, seconds, by_hand=None):
        self.path, self.periods = [], []
        for _ in range(round(10 * seconds)):
            before = self.loop.progress
            hand = None if by_hand is None else Commands.of(Command(by_hand))
            self.periods.append(self._flight.step(hand))
            self.said += news(self.loop.progress, before)
            self.path.append(self.position)
        self.path = np.array(self.path)
        return self

    @property
    def position(self):
        return self.world.own.position[0]

    def offset(self, name):
        """Level and vertical, from that target."""
        east, north, up = self.position - self.world.states[name].position[0]
        return np.hypot(east, north), up
