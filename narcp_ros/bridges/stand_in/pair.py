"""The pursuer's and the target's stand-in autopilots, on one connection to a bridge."""

from collections import Counter
from functools import partial
from typing import Any

from narcp_ros.bridges.mavlink.channel import Channel
from narcp_ros.bridges.mavlink.transport import Udp
from narcp_ros.bridges.stand_in.behaviours import BEHAVIOURS
from narcp_ros.bridges.stand_in.craft import Craft
from narcp_ros.bridges.stand_in.port import Port
from narcp_ros.core.state import Command, State
from narcp_ros.support.errors import check_choice

PURSUER_ORIGIN_M = (-20.0, 10.0, -1.0)  # where each estimator started, in the world
TARGET_ORIGIN_M = (60.0, -50.0, 4.0)  # 100 m away over the ground, and on a rise
UPTIMES_S = (300.0, 70.0)  # at the first exchange


class StandIn:
    """Sends to a bridge that listens on a loopback port. Both vehicles start armed and in flight.

    To rehearse faults, clear `link_up` (both ways), `telemetry_up` (towards the bridge) or
    `uplink_up` (from it), or call `switch_mode` as the pilot would.
    """

    def __init__(self, firmware: str, port: int) -> None:
        check_choice("firmware", firmware, BEHAVIOURS)
        self.behaviour = BEHAVIOURS[firmware]
        self.link_up = self.telemetry_up = self.uplink_up = True
        self.received: Counter[str] = Counter()
        self.own = Craft(self.behaviour, 1, (0.0, 0.0, 0.0), PURSUER_ORIGIN_M, armed=True)
        self.target = Craft(self.behaviour, 2, TARGET_ORIGIN_M, TARGET_ORIGIN_M, armed=True)
        self.channel = Channel(Udp(("127.0.0.1", port), listen=False), self.received)
        self.ports = [Port(each, partial(self._send, each)) for each in (self.own, self.target)]
        self._started_s: float | None = None

    @property
    def mode(self) -> int:
        return self.own.mode

    @property
    def setpoint_at_s(self) -> float:
        return self.own.setpoint_at_s

    def switch_mode(self, mode: int) -> bool:
        """Change the pursuer's custom mode, if the firmware would."""
        return self.own.switch_mode(mode)

    def exchange(self, own: State, target: State, now_s: float) -> Command:
        """Report these world states, read the bridge, and return what the pursuer should fly."""
        if self._started_s is None:
            self._started_s = now_s
        for port, state, uptime_s in zip(self.ports, (own, target), UPTIMES_S, strict=True):
            port.craft.sense(state, now_s, uptime_s + now_s - self._started_s)
        for message, _ in self.channel.receive(now_s):
            if self.link_up and self.uplink_up:
                self.received[message.get_type()] += 1
                if message.get_type() == "COMMAND_LONG":
                    self.received[f"command {message.command} to {message.target_system}"] += 1
                for port in self.ports:
                    port.read(message)
        command = self.own.command()
        for port in self.ports:
            port.stream()
        return command

    def close(self) -> None:
        self.channel.transport.close()

    def _send(self, craft: Craft, message: Any) -> None:
        if self.link_up and self.telemetry_up:
            self.channel.send(message, craft.system, 1)
