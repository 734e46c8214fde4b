"""How near a simulated flight truly came to its scenery."""

from collections.abc import Mapping, Sequence
from itertools import groupby
from operator import itemgetter
from typing import Any

import numpy as np

from narcp_ros.core.sight import is_seen_name
from narcp_ros.core.state import Floats
from narcp_ros.guidance.progress import Progress
from narcp_ros.recordings.legs import Truth
from narcp_ros.sim.scenery.landscape import COLLISION_M, Landscape


def scenery_figures(
    truth: Truth, landscape: Landscape, timeline: Sequence[tuple[float, Progress]] = ()
) -> dict[str, Any]:
    """Nothing for open, level ground. Sight is of the order's target, at first the first."""
    if landscape.is_open:
        return {}
    path, watched = truth.own[:, :3], np.full((len(truth.own), 4), np.nan)
    changes = [(-np.inf, next(iter(truth.targets), None))]
    changes += [(time_s, progress.target) for time_s, progress in timeline if progress.order]
    for name, (first, *_) in groupby(changes, key=itemgetter(1)):
        rows = truth.time_s >= first[0]
        meant = _meant(name, truth, timeline)
        watched[rows] = np.nan if meant is None else meant[rows]
    least_m, lowest_m = landscape.clearance_along_m(path).min(), landscape.height_m(path).min()
    there = np.flatnonzero(np.isfinite(watched[:, 0]))
    seen = landscape.in_sight(path[there], watched[there, :3])
    return {
        "least_clearance_m": float(least_m) if np.isfinite(least_m) else None,
        "least_height_m": float(lowest_m),
        "collided": bool(least_m < COLLISION_M or lowest_m < -COLLISION_M),
        "in_sight_share": float(seen.mean()) if len(there) else None,
    }


def _meant(
    name: str | None, truth: Truth, timeline: Sequence[tuple[float, Progress]]
) -> Floats | None:
    """A target's true path. One that the camera has named is whoever was nearest to it at first."""
    taken = ((t, each.anchor) for t, each in timeline if each.anchor and each.target == name)
    if not (name and is_seen_name(name) and (first := next(taken, None))):
        return truth.targets.get(name or "")
    time_s, anchor = np.array([first[0]]), first[1]

    def miss_m(rows: Floats) -> float:
        return float(
            np.nan_to_num(np.linalg.norm(truth.at(rows, time_s)[0, :3] - anchor), nan=np.inf)
        )

    return min(truth.targets.values(), key=miss_m, default=None)


def describe_scenery(result: Mapping[str, Any]) -> list[str]:
    if "collided" not in result:
        return []
    parts = ["COLLIDED" if result["collided"] else "no collision"]
    if (least_m := result["least_clearance_m"]) is not None:
        parts.append(f"{least_m:.2f} m from the nearest obstacle")
    parts.append(f"{result['least_height_m']:.1f} m above the ground at least")
    lines = [f"  obstacles  {'; '.join(parts)}"]
    if (share := result["in_sight_share"]) is not None:
        lines.append(f"  in sight   {share:.1%} of the time, for the target in use")
    return lines
