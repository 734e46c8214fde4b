"""A short test flight that shows whether a simulator and its bridge can be trusted."""

from dataclasses import dataclass, replace

import numpy as np

from narcp_ros.core.state import Commands, Floats, States, wrap
from narcp_ros.tasks.flight.scenarios import SCENARIOS, STEP_S, draw_episodes
from narcp_ros.tasks.flight.simulator import Simulator

STEPS = 40
SPEED_MPS = 1.0
# One environment each: the heading at the start, then the command (east, north, up, yaw rate).
# Headings are off the axes, so that a body frame mistaken for the world's shows.
MANOEUVRES = {
    "hover": (1.0, (0.0, 0.0, 0.0, 0.0)),
    "east": (2.0, (SPEED_MPS, 0.0, 0.0, 0.0)),
    "north": (-2.5, (0.0, SPEED_MPS, 0.0, 0.0)),
    "up": (0.5, (0.0, 0.0, SPEED_MPS, 0.0)),
    "turn": (3.0, (0.0, 0.0, 0.0, 0.5)),
}


@dataclass(frozen=True)
class Check:
    name: str
    passed: bool
    detail: str


def check_flight(simulator: Simulator) -> list[Check]:
    """Fly five manoeuvres side by side for four simulated seconds, and judge them."""
    headings = np.array([heading for heading, _ in MANOEUVRES.values()])
    commands = np.array([command for _, command in MANOEUVRES.values()])
    episodes = draw_episodes(SCENARIOS["straight"], seed=0, count=len(headings))
    start, wanted = replace(episodes.own, yaw=headings), episodes.target
    simulator.reset(replace(episodes, own=start))
    flown, calm = [], np.zeros((len(headings), 3))
    for _ in range(STEPS):
        wanted = wanted.advanced(STEP_S)
        own, target = simulator.step(Commands.from_array(commands), wanted, calm, STEP_S)
        flown.append(own.to_array())
    track = np.array(flown)  # (steps, manoeuvres, 8)
    placed_m = _worst(track[0, :, :3] - start.position)
    placed_rad = _worst(wrap(track[0, :, 6] - headings))
    drift_m = _worst(track[:, 0, :3] - start.position[0])
    stray_m = _worst(target.position - wanted.position)
    return [
        Check(
            "reset",
            placed_m < 0.05 and placed_rad < 0.05,
            f"{placed_m:.3f} m and {placed_rad:.3f} rad off after one step (limits 0.05)",
        ),
        Check("hover", drift_m < 0.1, f"drifted {drift_m:.3f} m (limit 0.1)"),
        _step_response("step response", track[:, 1, 3] / SPEED_MPS),
        _step_response("climb response", track[:, 3, 5] / SPEED_MPS),
        _step_response("turn response", track[:, 4, 7] / commands[4, 3]),
        _frames(States.from_array(track[-11]), own, commands),
        Check("target", stray_m < 0.1, f"{stray_m:.3f} m from its path (limit 0.1)"),
    ]


def _worst(errors: Floats) -> float:
    return float(np.abs(errors).max())


def _step_response(name: str, share: Floats) -> Check:
    """Judge a response that is scaled to settle at one."""
    reached = np.flatnonzero(share >= 0.9)
    rise_s = (reached[0] + 1) * STEP_S if len(reached) else np.inf
    overshoot, left = max(0.0, float(share.max()) - 1), abs(float(share[-1]) - 1)
    return Check(
        name,
        bool(rise_s <= 1.5 and overshoot <= 0.2 and left <= 0.05),
        f"90% in {rise_s:.1f} s, {overshoot:.0%} overshoot, {left:.0%} left "
        "(limits 1.5 s, 20%, 5%)",
    )


def _frames(second_ago: States, now: States, commands: Floats) -> Check:
    """Over the last second, both the motion and the reported rates must be the commanded ones."""
    moved = np.column_stack([now.position - second_ago.position, wrap(now.yaw - second_ago.yaw)])
    reported = np.column_stack([now.velocity, now.yaw_rate])
    errors = np.abs(np.hstack([moved - commands, reported - commands])).max(axis=1)
    wrong = [name for name, error in zip(MANOEUVRES, errors, strict=True) if not error < 0.1]
    good = "x is east, y north, z up, and yaw turns left"
    return Check("frames", not wrong, f"went astray in: {', '.join(wrong)}" if wrong else good)
