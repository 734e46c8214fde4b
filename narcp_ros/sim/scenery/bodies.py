"""The solids that a range sensor sees of the targets."""

from collections.abc import Mapping

import numpy as np

from narcp_ros.core.state import States
from narcp_ros.sim.scenery.landscape import Landscape
from narcp_ros.sim.scenery.terrain import Terrain
from narcp_ros.tasks.flight.targets import Target

BALL_M = 0.3  # the radius of a drone, and of any kind that is not listed
SIZES_M = {  # length, width and height
    "person": (0.35, 0.5, 1.75),
    "cyclist": (1.7, 0.55, 1.75),
    "motorcycle": (2.1, 0.7, 1.5),
    "car": (4.4, 1.8, 1.5),
    "van": (5.2, 2.0, 2.2),
    "truck": (7.0, 2.4, 3.0),
    "bus": (11.0, 2.5, 3.1),
}


def bodies(
    states: Mapping[str, States], targets: Mapping[str, Target], terrain: Terrain | None
) -> Landscape:
    """One of a listed kind stands on the ground, if its position is then still inside it."""
    spheres, boxes = [], []
    for name, each in states.items():
        x, y, z = each.position[0].tolist()
        if not (size_m := SIZES_M.get(targets[name].attributes.get("kind", ""))):
            spheres.append([x, y, z, BALL_M])
            continue
        ground_z, half_m = terrain.height_m(x, y) if terrain else -np.inf, np.divide(size_m, 2)
        z = float(np.clip(ground_z + half_m[2], z - half_m[2], z + half_m[2]))
        boxes.append([x, y, z, *half_m, each.yaw[0]])
    return Landscape(None, np.array(spheres), boxes=np.array(boxes))
