"""Isaac Gym as a simulator."""

import numpy as np

from narcp_ros.core.state import Commands, Floats, States
from narcp_ros.core.vehicle import limit
from narcp_ros.sim.autopilot import PERIOD_S
from narcp_ros.sim.isaac.process import WorkerProcess
from narcp_ros.sim.isaac.worker.protocol import MAX_ENVIRONMENTS, STATES_COLUMNS, encode
from narcp_ros.support.errors import NarcpError
from narcp_ros.tasks.flight.scenarios import STEP_S, Episodes

# In time-outs of a step.
LOAD_PATIENCE = 24  # the first import of Isaac Gym compiles an extension
BUILD_PATIENCE = 6
_STALE_LOCK = "delete a stale gymtorch/lock under ~/.cache/torch_extensions, "


class IsaacSimulator:
    """Flies pursuers and targets in the worker.

    Isaac Gym cannot add environments to a running simulation. So a smaller batch repeats its
    rows in the spare ones, and a larger batch starts a new worker.
    """

    def __init__(self, gpu: bool = True, viewer: bool = False) -> None:
        self._start_request = encode("start", gpu=gpu, viewer=viewer)
        self._start()

    def _start(self) -> None:
        self._capacity = 0
        self.worker = WorkerProcess()
        self.worker.ask(self._start_request, "ready", LOAD_PATIENCE, _STALE_LOCK)

    def reset(self, episodes: Episodes) -> tuple[States, States]:
        if len(episodes) > MAX_ENVIRONMENTS:
            raise NarcpError(
                f"The Isaac Gym worker cannot fly {len(episodes)} environments; "
                f"ask for at most {MAX_ENVIRONMENTS}."
            )
        if 0 < self._capacity < len(episodes):
            self.close()
            self._start()
        patience = 1 if self._capacity else BUILD_PATIENCE
        self._capacity = self._capacity or len(episodes)
        self._states = episodes.own, episodes.target
        self._behind_s, self._top = 0.0, episodes.top_speeds
        rows = self._pack(episodes.own.to_array(), episodes.target.to_array(), episodes.lag_factor)
        self.worker.ask(encode("reset", rows), "ready", patience)
        return self._states

    def step(
        self, commands: Commands, target: States, wind_mps: Floats, dt_s: float
    ) -> tuple[States, States]:
        # The physics has a fixed period. What is left of `dt_s` is extrapolated and owed.
        periods = round((self._behind_s + dt_s) / PERIOD_S)
        self._behind_s += dt_s - periods * PERIOD_S
        if periods > 0:
            rows = self._pack(
                limit(commands, self._top).to_array(),
                target.advanced(-self._behind_s).to_array(),
                np.broadcast_to(wind_mps, (len(target), 3)),
            )
            request = encode("step", rows, periods=periods)
            reply = self.worker.ask(request, "states", max(1.0, dt_s / STEP_S))
            self._states = self._unpack(reply.data, len(target))
        own, flown = self._states
        return own.advanced(self._behind_s), flown.advanced(self._behind_s)

    def _pack(self, *columns: Floats) -> bytes:
        rows = np.column_stack(columns)
        return rows[np.arange(self._capacity) % len(rows)].astype("<f8").tobytes()

    def _unpack(self, data: bytes, count: int) -> tuple[States, States]:
        if len(data) != 8 * self._capacity * STATES_COLUMNS:
            self.worker.reject("sent the wrong number of states")
        rows = np.frombuffer(data, "<f8").reshape(-1, STATES_COLUMNS)[:count].astype(float)
        if not np.isfinite(rows).all():
            self.close()
            raise NarcpError(
                "Isaac Gym returned states that are not finite; run `narcp doctor --sim isaac`."
            )
        return States.from_array(rows[:, :8]), States.from_array(rows[:, 8:])

    def close(self) -> None:
        self.worker.close()
