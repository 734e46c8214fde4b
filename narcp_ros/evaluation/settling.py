"""How calm the safety filter's command is while a pilot keeps pressing against a boundary."""

from dataclasses import replace

import numpy as np

from narcp_ros.control.loop import ControlLoop
from narcp_ros.core.state import Commands, Floats, States
from narcp_ros.core.vehicle import Vehicle
from narcp_ros.evaluation.flight import SimulatedFlight
from narcp_ros.evaluation.scripted import ScriptedPilot, world_of
from narcp_ros.safety.braking import length
from narcp_ros.safety.limits import Limits
from narcp_ros.tasks.flight.scenarios import STEP_S

FAR = (0.0, 1e4, 30.0)
# The start, the pilot's wish, and the target's start and speed to the east
CASES = {
    "standing target": ((0, 0, 30), (3, 0, 0), (9, 0, 30), 0),
    "target at 1 m/s": ((0, 0, 30), (3.5, 0, 0), (9, 0, 30), 1),
    "target at 3 m/s": ((0, 0, 30), (5.5, 0, 0), (5, 0, 30), 3),
    "target at 5 m/s": ((0, 0, 30), (6, 0, 0), (5, 0, 30), 5),
    "floor": ((0, 0, 6), (3, 0, -2), FAR, 0),
    "ceiling": ((0, 0, 115), (3, 0, 2), FAR, 0),
    "fence": ((290, 0, 30), (4, 0, 0), FAR, 0),
    "along the fence": ((295, 0, 30), (3, 3, 0), FAR, 0),
    "corner": ((295, 0, 6), (3, 0, -2), FAR, 0),
}


def settled_change_mps(
    vehicle: Vehicle, limits: Limits, dt_s: float = STEP_S, seconds: float = 30.0
) -> dict[str, float]:
    """For each of CASES, the greatest change of command in a period of the last fifth."""
    start, wish, target, speed_mps = (
        np.array(c, dtype=float) for c in zip(*CASES.values(), strict=True)
    )
    still: Floats = np.zeros(len(CASES))
    own = States(start, start * 0, still, still)
    targets = States(target, speed_mps[:, None] * (1, 0, 0), still, still)
    limits = replace(limits, fence_radius=300)
    world = world_of(own, lambda time_s, _: [targets.advanced(time_s)], 1, vehicle, limits)
    pilot = ScriptedPilot(lambda: Commands(wish, still))
    flight = SimulatedFlight(world, ControlLoop(pilot, limits, dt_s, flights=len(CASES)))
    sent = [flight.step().commands.velocity for _ in range(round(seconds / dt_s))]
    changes = length(np.diff(sent[-len(sent) // 5 :], axis=0)).max(axis=0)
    return dict(zip(CASES, changes.tolist(), strict=True))
