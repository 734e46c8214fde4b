"""Two SITL programs as a simulator of one episode, in real time."""

import signal
import tempfile
import time
from contextlib import ExitStack, closing
from pathlib import Path

from narcp_ros.core.state import Commands, Floats, States
from narcp_ros.support.errors import NarcpError, first_line
from narcp_ros.tasks.flight.scenarios import Episodes
from narcp_ros.tools.processes import Child
from narcp_ros.tools.sitl.ground_station import GroundStation
from narcp_ros.tools.sitl.programs import USUAL_PATHS, Berth, Program, prepare

POLL_S = 0.01
SILENCE_S = 30.0
TAKE_OFF_S = 240.0  # under a minute on an idle computer


class FirmwareSimulator:
    """The pursuer flies what a bridge on `bridge_port` sends it, and not `step`'s commands."""

    def __init__(self, program: Program, bridge_port: int) -> None:
        self._program, self._bridge_port = program, bridge_port
        self._children: list[Child] = []
        self._resources = ExitStack()
        self._started_s = 0.0

    def reset(self, episodes: Episodes) -> tuple[States, States]:
        """Start both vehicles on the ground, and return once they hover at the episode's start."""
        self.close()
        station = GroundStation(self._program.firmware, episodes.own.one(), episodes.target.one())
        self.station = self._resources.enter_context(closing(station))
        self._children = [self._start(berth) for berth in station.berths(self._bridge_port)]
        self._started_s = time.monotonic()
        while not station.ready:
            self.poll()
            if time.monotonic() - self._started_s > TAKE_OFF_S:
                link = min(station.links, key=lambda link: (link.is_ours, link.armed))
                said = link.last_words if link.is_ours else "it sent no true state from its start"
                raise NarcpError(
                    f"The vehicles were not in place after {TAKE_OFF_S:g} s ({said or link.mode}); "
                    "free the CPU, and check that the program flies by itself."
                )
            time.sleep(POLL_S)
        return self._truth()

    def step(
        self, commands: Commands, target: States, wind_mps: Floats, dt_s: float
    ) -> tuple[States, States]:
        self.station.target_velocity = target.velocity[0]
        self.poll()
        return self._truth()

    def poll(self) -> None:
        """Call this at 25 Hz or more between `reset` and the first `step`."""
        now_s, name = time.monotonic(), self._program.firmware.name
        self.station.poll(now_s)
        for child, link in zip(self._children, self.station.links, strict=True):
            if not child.running:
                cause = f"ended ({(child.output.strip().splitlines() or ['no output'])[-1][:200]})"
            elif now_s - max(link.heard_s, self._started_s) > SILENCE_S:
                cause = f"sent no MAVLink for {SILENCE_S:g} s"
            else:
                continue
            raise NarcpError(
                f"{self._program.path} {cause}; check that it is {USUAL_PATHS[name]}, and that it "
                "runs by itself."
            )

    def measures(self) -> dict[str, float]:
        """What only a firmware's flight has, for the flight's log."""
        return {"tilt_rad": self.station.own.truth()[1], "clock_s": self.station.own.clock_s}

    def close(self) -> None:
        self._resources.close()

    def _truth(self) -> tuple[States, States]:
        own, target = (States.of(link.truth()[0]) for link in self.station.links)
        return own, target

    def _start(self, berth: Berth) -> Child:
        temporary = tempfile.TemporaryDirectory(prefix="narcp-sitl-", ignore_cleanup_errors=True)
        folder = Path(self._resources.enter_context(temporary))
        command, environment = prepare(self._program, berth, folder)
        try:
            child = Child(command, folder / "output.log", environment, folder)
        except OSError as error:
            raise NarcpError(
                f"Cannot run {self._program.path} ({first_line(error)}); build the firmware's "
                "SITL target on this computer."
            ) from error
        self._resources.callback(child.stop, signal.SIGKILL)  # it has nothing to save
        return child
