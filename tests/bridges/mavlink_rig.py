"""The MAVLink bridge, the stand-in and the built-in vehicle: real UDP, on a simulated clock."""

import socket

import numpy as np

from narcp_ros import load_pilot
from narcp_ros.bridges.engagement import Phase, Rules
from narcp_ros.bridges.mavlink.client import MavlinkClient, MavlinkOptions
from narcp_ros.bridges.rehearsal import free_port
from narcp_ros.bridges.stand_in.pair import StandIn
from narcp_ros.bridges.telemetry import SharedFrame
from narcp_ros.core.state import Commands, States
from narcp_ros.sim.builtin import BuiltinSimulator
from narcp_ros.tasks.flight.scenarios import draw_episodes, get_scenario
from narcp_ros.tasks.flight.world import World

TICK_S = 0.02


class Rig:
    def __init__(self, firmware, **options):
        self.port = free_port()
        self.world = World(BuiltinSimulator(), draw_episodes(get_scenario("circle"), 3, 1))
        self.stand_in = StandIn(firmware, self.port)
        self.states = {}
        self.client = MavlinkClient(
            MavlinkOptions(f"udpin:127.0.0.1:{self.port}", **options),
            SharedFrame(),
            Rules(),
            lambda role, state, time_s: self.states.update({role: (state, time_s)}),
        )
        self.bridge, self.engagement = self.client.bridge, self.client.bridge.engagement
        self.pilot = load_pilot("classical")
        self.policy = self.pursue  # None is a dead policy node
        self.paused = True
        self.ticks, self.errors = 0, []
        self._intruder = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)

    @property
    def now_s(self):
        return 1000.0 + TICK_S * self.ticks

    @property
    def speed_mps(self):
        return np.linalg.norm(self.world.own.velocity)

    def pursue(self):
        seen = (self.states[role] for role in ("uav", "target"))
        own, target = (States.of(s).advanced(self.now_s - at_s).one() for s, at_s in seen)
        return self.pilot.decide(own, target, self.world.standoff_m[0])

    def run(self, seconds, each_tick=lambda: None):
        for _ in range(round(seconds / TICK_S)):
            self.ticks += 1
            each_tick()
            world = self.world
            command = self.stand_in.exchange(world.own.one(), world.target.one(), self.now_s)
            self.client.poll(self.now_s)
            if self.policy and self.ticks % 5 == 0 and len(self.states) == 2:
                self.engagement.command(self.policy(), self.now_s)
            self.bridge.step(self.now_s)
            if not self.paused:
                world.step(Commands.of(command), TICK_S)
                self.errors.append(world.errors()[0])

    def engage(self):
        self.run(1.5)
        self.engagement.enable(self.now_s, change_mode=True)
        while self.engagement.phase is Phase.WAITING:
            self.run(TICK_S)
        assert self.engagement.phase is Phase.FLYING
        self.paused = False

    def inject(self, data):
        self._intruder.sendto(data, ("127.0.0.1", self.port))

    def close(self):
        for end in (self.client, self.stand_in, self._intruder):
            end.close()
