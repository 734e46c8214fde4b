"""The scene that a flight's options stand for. `narcp fly` and the sim node both ask here."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from narcp_ros.core.scene import ONLY_TARGET
from narcp_ros.estimation.sources import Sources
from narcp_ros.guidance.standoff import check_standoff
from narcp_ros.scenes.cues import Cue
from narcp_ros.scenes.plan import ScenePlan
from narcp_ros.scenes.routes import Standing
from narcp_ros.sim.scenery.camera import ColourCamera
from narcp_ros.support.errors import NarcpError
from narcp_ros.tasks.flight.scenarios import Episodes
from narcp_ros.tasks.flight.targets import Target
from narcp_ros.tools.fly.autopilots import firmware_of, is_rendered
from narcp_ros.tools.fly.episode import draw_episode
from narcp_ros.tools.fly.extra_targets import place_extra_targets


def choose_scene(
    *,
    scene: str,
    scenario: str,
    seed: int,
    standoff_m: float | None,
    task: str,
    targets: Sequence[str],
    orders: Sequence[Cue],
    vehicle: str,
    sim: str,
) -> ScenePlan:
    """A scene's file, or else an episode of the scenario. What else is given wins over a file."""
    if scene:
        if scenario or targets:
            raise NarcpError("A scene has its own targets; leave out the scenario and the targets.")
        plan = _from_file(scene, standoff_m)
    else:
        episode = draw_episode(scenario, seed, standoff_m, task)
        if firmware_of(sim) and not orders:
            episode = _begun_below(episode)
        first, *others = Sources(targets=tuple(targets)).prefixes()
        places = place_extra_targets(episode, len(others))
        standing = {n: Target(Standing(at.position)) for n, at in zip(others, places, strict=True)}
        plan = ScenePlan(episode.scenario.name, episode, {first: Target(), **standing})
    plan = replace(plan, orders=tuple(orders) or plan.orders, vehicle=vehicle or plan.vehicle)
    plan = replace(plan, camera=ColourCamera()) if is_rendered(sim) else plan
    return _for_an_autopilot(plan, bool(targets)) if firmware_of(sim) else plan


def _begun_below(episode: Episodes) -> Episodes:
    """The start, mirrored in height if it is above the target.

    A pursuit is scored at its target's level, and behind a bridge it never descends to that.
    """
    above_m = float(episode.own.position[0, 2] - episode.target.position[0, 2])
    return episode.begun_aside((0.0, 0.0, -2 * max(above_m, 0.0)))


def _from_file(scene: str, standoff_m: float | None) -> ScenePlan:
    from narcp_ros.scenes.file import read_scene

    plan = read_scene(scene)
    if standoff_m is None:
        return plan
    terms = np.array([[check_standoff(standoff_m), 0.0, 1.0]])
    return replace(plan, episodes=replace(plan.episodes, standoff_terms=terms))


def _for_an_autopilot(plan: ScenePlan, named: bool) -> ScenePlan:
    first = next(iter(plan.targets.values()), None)
    plain = first and first == Target(first.route, first.attributes)
    if named or len(plan.targets) != 1 or not (first and plain):
        raise NarcpError(
            "With an autopilot there is one target, the second vehicle, which is always there and "
            "reports by itself; leave out the other targets, and give orders that name none."
        )
    return replace(plan, targets={ONLY_TARGET: first})
