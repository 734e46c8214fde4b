"""The stand-in autopilot in the place of a SITL program: one vehicle that starts on the ground.

As a program it is started as ArduCopter or PX4 is, and finds its id, place and ports where they do.
"""

import os
import re
import sys
import time
from collections import Counter
from functools import partial
from pathlib import Path

import numpy as np

from narcp_ros.bridges.mavlink.channel import Channel
from narcp_ros.bridges.mavlink.transport import Udp
from narcp_ros.bridges.rehearsal import FIELD
from narcp_ros.bridges.stand_in.behaviours import BEHAVIOURS
from narcp_ros.bridges.stand_in.craft import Craft
from narcp_ros.bridges.stand_in.port import Port
from narcp_ros.core.geodesy import geodetic_to_enu
from narcp_ros.core.state import Commands, State, States
from narcp_ros.core.vehicle import Vehicles, fly_shaped
from narcp_ros.tools.fly.autopilots import STAND_IN_VEHICLES
from narcp_ros.tools.sitl.programs import Berth

TICK_S = 0.04


class StandInVehicle:
    def __init__(self, firmware, berth):
        home_m = geodetic_to_enu(berth.home, FIELD)
        self.craft = Craft(BEHAVIOURS[firmware], berth.system, home_m, home_m, armed=False)
        self.states = States.of(State(home_m, yaw=np.pi / 2))
        self._acceleration = np.zeros((1, 3))
        self._vehicles = Vehicles.of(STAND_IN_VEHICLES[firmware])
        self.heard = Counter()
        self._channels = [
            Channel(Udp(("127.0.0.1", port), listen=False), Counter())
            for port in (berth.ground_port, berth.bridge_port)
        ]
        self._ports = [
            Port(self.craft, partial(channel.send, system=berth.system, component=1))
            for channel in self._channels
        ]

    def tick(self, now_s):
        self.craft.sense(self.states.one(), now_s, now_s)
        for index, (channel, port) in enumerate(zip(self._channels, self._ports, strict=True)):
            for message, _ in channel.receive(now_s):
                self.heard[index] += 1
                if message.get_type() == "SETUP_SIGNING" and self.craft.behaviour.signs:
                    self._channels[1].sign_with(bytes(message.secret_key))
                port.read(message)
        commands = Commands.of(self.craft.command())
        for port in self._ports:
            port.stream()
        self.states, self._acceleration = fly_shaped(
            self.states, self._acceleration, commands, TICK_S, self._vehicles
        )

    def close(self):
        for channel in self._channels:
            channel.transport.close()


def install(firmware, folder):
    """Lay out a build's folder, and return the program in it."""
    (folder / "etc" / "init.d-posix").mkdir(parents=True)
    program = folder / "bin" / firmware
    program.parent.mkdir()
    program.write_text(f'#!/bin/sh\nexec "{sys.executable}" "{__file__}" {firmware} "$@"\n')
    program.chmod(0o755)
    return program


def berth_from(firmware, words, environment, folder):
    if firmware == "ardupilot":
        given = dict(zip(words[::2], words[1::2], strict=True))
        assert "FRAME_CLASS 1" in (folder / given["--defaults"]).read_text()
        ports = [given[f"--serial{n}"].removeprefix("udpclient:127.0.0.1:") for n in (0, 1)]
        system, home = given["--sysid"], given["--home"].split(",")[:3]
    else:
        assert environment["PX4_SYS_AUTOSTART"] == "10040" and Path(words[-1]).name == "etc"
        scripts = Path(environment["PATH"].split(os.pathsep)[0])
        ports = re.findall(r"-o (\d+)", (scripts / "px4-rc.mavlink").read_text())
        system = re.search(r"MAV_SYS_ID (\d+)", (scripts / "px4-rc.simulator").read_text())[1]
        home = [environment[f"PX4_HOME_{part}"] for part in ("LAT", "LON", "ALT")]
    return Berth(int(system), [*map(float, home)], *map(int, ports))


def main(firmware, *words):
    vehicle = StandInVehicle(firmware, berth_from(firmware, words, os.environ, Path()))
    start_up = Path("defaults.parm" if firmware == "ardupilot" else "px4-rc.simulator").read_text()
    for name, value in re.findall(r"(\w+) ([\d.]+)$", start_up, re.MULTILINE):
        if name in vehicle.craft.parameters:
            vehicle.craft.parameters[name] = float(value)
    now_s, due_s = 10.0, time.monotonic()
    while True:
        vehicle.tick(now_s := now_s + TICK_S)
        # It hurries through the climb, to keep the tests short.
        climbing = vehicle.craft.armed and vehicle.states.position[0, 2] < 26
        due_s = max(due_s + TICK_S / (8 if climbing else 1), time.monotonic() - 0.5)
        time.sleep(max(0.0, due_s - time.monotonic()))


if __name__ == "__main__":
    main(*sys.argv[1:])
