"""The picture and the animation of a flight with named targets or orders."""

import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.text import Annotation
from PIL import Image

from narcp_ros.core.state import Floats
from narcp_ros.support.files import atomic_path
from narcp_ros.tasks.station.scenarios import PRECISE_M
from narcp_ros.tools.fly.log import Row
from narcp_ros.tools.fly.ordered import Leg, targets_of
from narcp_ros.tools.fly.plot import BLUE, GREEN, GREY, ORANGE

LEG_COLOURS = (BLUE, "#e69f00", GREEN, "#cc79a7", "#56b4e9")
NAMED_COLOURS = {"red": ORANGE, "blue": BLUE, "green": GREEN}
INK = "#222222"
LISTED_LEGS = 6
MAX_FRAMES, FRAME_MS, ROWS_A_FRAME, TRAIL_ROWS = 240, 80, 3, 80


def plot_scene(rows: Sequence[Row], legs: Sequence[Leg], title: str, path: Path) -> None:
    figure = Figure(figsize=(12, 6.5), layout="constrained")
    axes = figure.subplot_mosaic(
        [["map", "words"], ["map", "error"], ["map", "height"]], height_ratios=[1.5, 1, 0.8]
    )
    time_s, own = np.array([row.time_s for row in rows]), np.array([row.own for row in rows])
    axes["map"].plot(own[:, 0], own[:, 1], color=GREY, linewidth=1)
    axes["height"].plot(time_s, own[:, 2], color=GREY, linewidth=1)
    for name, track in _tracks(rows).items():
        axes["map"].plot(track[:, 0], track[:, 1], ":", color=_colour(name))
        axes["map"].plot(*track[-1, :2], "o", color=_colour(name), markersize=9)
        _label(axes["map"], name, track[-1])
    for index, leg in enumerate(legs):
        colour = LEG_COLOURS[index % len(LEG_COLOURS)]
        if index < LISTED_LEGS:
            text = f"{index + 1}. “{_short(leg.words, 75)}”\n     {_short(leg.order.readback, 85)}"
            top = 1 - index / LISTED_LEGS
            axes["words"].text(0, top, text, color=colour, va="top", size=9, parse_math=False)
        if leg.rows:
            axes["map"].plot(own[leg.rows, 0], own[leg.rows, 1], color=colour, linewidth=2)
            axes["map"].annotate(
                str(index + 1), tuple(own[leg.rows[0], :2]), weight="bold", size=12
            )
            axes["error"].plot(time_s[leg.rows], leg.off_m, color=colour)
            axes["height"].plot(time_s[leg.rows], own[leg.rows, 2], color=colour, linewidth=2)
    axes["words"].axis("off")
    axes["error"].axhspan(0, PRECISE_M, color=GREEN, alpha=0.15, linewidth=0)
    axes["error"].set_yscale("symlog", linthresh=1)
    axes["error"].set(ylabel="from the place (m)", xlim=(0, time_s[-1]))
    axes["error"].yaxis.set_major_formatter("{x:g}")
    axes["height"].set(xlabel="time (s)", ylabel="height (m)", xlim=(0, time_s[-1]))
    axes["map"].set(xlabel="east (m)", ylabel="north (m)")
    axes["map"].set_aspect("equal", adjustable="datalim")
    for panel in axes.values():
        panel.grid(alpha=0.25)
        panel.spines[["top", "right"]].set_visible(False)
    figure.suptitle(title, fontweight="bold", parse_math=False)
    with atomic_path(path) as draft:
        figure.savefig(draft, dpi=110)


def animate(rows: Sequence[Row], legs: Sequence[Leg], path: Path) -> None:
    """A GIF of the flight from above, sped up, under the order in force and its read-back."""
    figure = Figure(figsize=(7.2, 4.6), dpi=100)
    canvas: Any = FigureCanvasAgg(figure)
    top = figure.add_axes((0, 0, 1, 0.84))
    own, tracks = np.array([row.own for row in rows]), _tracks(rows)
    _frame(top, np.concatenate([own[:, :2], *(track[:1, :2] for track in tracks.values())]))
    words = figure.text(0.02, 0.93, "", size=14, weight="bold", color=INK, parse_math=False)
    readback = figure.text(0.02, 0.87, "", size=11, color=BLUE, parse_math=False)
    status = figure.text(0.02, 0.02, "", size=9, color=GREY)
    dots = {name: top.plot([], [], "o", color=_colour(name), markersize=10)[0] for name in tracks}
    labels = {name: _label(top, name, track[0]) for name, track in tracks.items()}
    trail = top.plot([], [], color=GREY, linewidth=1.5)[0]
    drone = top.fill([0], [0], color=INK, zorder=5)[0]
    outline = np.array([1.0, -0.6 + 0.55j, -0.25, -0.6 - 0.55j]) * np.ptp(top.get_xlim()) / 55
    stride = max(ROWS_A_FRAME, -(-len(rows) // MAX_FRAMES))
    speed = 1e3 * stride * rows[0].time_s / FRAME_MS
    frames = []
    for row in range(0, len(rows), stride):
        for leg in (leg for leg in legs if leg.rows and leg.rows[0] <= row):
            words.set_text(f"“{_short(leg.words, 56)}”")
            readback.set_text(_short(leg.order.readback, 84))
        for name, track in tracks.items():
            dots[name].set_data(track[row : row + 1, :2].T)
            labels[name].xy = tuple(track[row, :2])
        trail.set_data(own[max(0, row - TRAIL_ROWS) : row + 1, :2].T)
        corners = complex(*own[row, :2]) + outline * np.exp(1j * own[row, 6])
        drone.set_xy(np.column_stack([corners.real, corners.imag]))
        status.set_text(
            f"{rows[row].time_s:.0f} s, shown {speed:.1f} times as fast. "
            f"Height {own[row, 2]:.1f} m. Squares are 5 m."
        )
        canvas.draw()
        frames.append(Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB"))
    palette = frames[len(frames) // 2].quantize(64)
    first, *rest = (frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in frames)
    with atomic_path(path) as draft:
        first.save(draft, "GIF", save_all=True, append_images=rest, duration=FRAME_MS, loop=0)


def _frame(top: Axes, points: Floats) -> None:
    """Fit the points in at one scale, over a grid and with no axes."""
    centre, shape = (points.max(axis=0) + points.min(axis=0)) / 2, top.bbox.size
    half_m = shape * ((np.ptp(points, axis=0) + 9) / shape).max() / 2
    east, north = np.column_stack([centre - half_m, centre + half_m])
    top.vlines(np.arange(east[0], east[1], 5.0), *north, color="#e8e8e8", linewidth=0.8, zorder=0)
    top.hlines(np.arange(north[0], north[1], 5.0), *east, color="#e8e8e8", linewidth=0.8, zorder=0)
    top.set(xlim=east, ylim=north)
    top.axis("off")


def _tracks(rows: Sequence[Row]) -> dict[str, Floats]:
    return {name: np.array([targets_of(row)[name] for row in rows]) for name in targets_of(rows[0])}


def _colour(name: str) -> str:
    return NAMED_COLOURS.get(name.split()[0].lower(), GREY)


def _label(panel: Axes, name: str, at: Floats) -> Annotation:
    where = (float(at[0]), float(at[1]))
    return panel.annotate(name, where, (8, 6), textcoords="offset points", color=_colour(name))


def _short(text: str, width: int) -> str:
    return textwrap.shorten(text, width, placeholder="…")
