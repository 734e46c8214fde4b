"""A landscape from above, and what the drone's map made of it."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PatchCollection
from matplotlib.patches import Circle, Patch, Rectangle

from narcp_ros.recordings.map_record import MapRecord
from narcp_ros.sim.scenery.landscape import Landscape

SOLID, CROWN, GROUND = "#8a8a8a", "#4c9a5a", "#a67c52"
DOTS, WAY, SEEN, HIDDEN = "#222222", "#7b3294", "#009e73", "#e31a1c"
SIGHT_LINES, WAY_LINES = 25, 40


def draw_landscape(top: Axes, landscape: Landscape) -> None:
    """It leaves the view as it is."""
    solids: list[Patch] = [Circle((x, y), radius) for x, y, _, radius, _ in landscape.cylinders]
    for x, y, _, along, across, _, yaw in landscape.boxes:
        corner, turn = (x - along, y - across), np.degrees(yaw)
        solids.append(Rectangle(corner, 2 * along, 2 * across, angle=turn, rotation_point="center"))
    crowns = [Circle((x, y), radius) for x, y, _, radius in landscape.spheres]
    for shapes, colour, alpha in ((crowns, CROWN, 0.12), (solids, SOLID, 0.7)):
        drawn = PatchCollection(shapes, facecolor=colour, alpha=alpha, linewidth=0, zorder=0.5)
        top.add_collection(drawn, autolim=False)


def draw_map(top: Axes, record: MapRecord) -> None:
    if record.squares:
        dots = top.plot(*record.dots[:, :2].T, ".", color=DOTS, markersize=1.5, zorder=1)[0]
        dots.set_label("mapped near its height")
    for lines, most, colour, label in (
        ([way for _, way in record.ways if way], WAY_LINES, WAY, "planned way"),
        ([line for _, line, clear in record.sights if clear], SIGHT_LINES, SEEN, "in sight"),
        ([line for _, line, clear in record.sights if not clear], SIGHT_LINES, HIDDEN, "hidden"),
    ):
        if some := lines[:: 1 + len(lines) // most]:
            drawn = LineCollection(some, color=colour, linewidth=0.7, alpha=0.7, label=label)
            top.add_collection(drawn, autolim=False)
    if top.get_legend_handles_labels()[0]:
        top.legend(
            loc="lower left",
            bbox_to_anchor=(0, 1),
            ncols=4,
            fontsize=8,
            markerscale=4,
            frameon=False,
        )
