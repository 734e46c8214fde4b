"""How near a simulated flight truly came to its scenery."""

from collections.abc import Mapping, Sequence
from itertools import groupby
from operator import itemgetter
from typing import Any

import numpy as np

from narcp_ros.guidance.progress import Progress
from narcp_ros.recordings.legs import Truth
from narcp_ros.sim.scenery.landscape import Landscape

DRONE_RADIUS_M = 0.25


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
        watched[rows] = truth.targets[name][rows] if name in truth.targets else np.nan
    least_m, lowest_m = landscape.clearance_along_m(path).min(), landscape.height_m(path).min()
    there = np.flatnonzero(np.isfinite(watched[:, 0]))
    seen = landscape.in_sight(path[there], watched[there, :3])
    return {
        "least_clearance_m": float(least_m) if np.isfinite(least_m) else None,
        "least_height_m": float(lowest_m),
        "collided": bool(least_m < DRONE_RADIUS_M or lowest_m < -DRONE_RADIUS_M),
        "in_sight_share": float(seen.mean()) if len(there) else None,
    }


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
