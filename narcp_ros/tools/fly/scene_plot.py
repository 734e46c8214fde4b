"""The picture and the animation of a flight with named targets or orders."""

import textwrap
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.text import Annotation
from PIL import Image

from narcp_ros.core.state import Floats
from narcp_ros.recordings.legs import OrderLeg, Truth
from narcp_ros.recordings.map_record import MapRecord
from narcp_ros.sim.scenery.landscape import OPEN_GROUND, Landscape
from narcp_ros.sim.scenery.terrain import LEVEL
from narcp_ros.support.errors import require
from narcp_ros.support.files import atomic_path
from narcp_ros.tasks.flight.scenarios import STEP_S
from narcp_ros.tasks.station.scenarios import PRECISE_M
from narcp_ros.tools.fly.plot import BLUE, GREEN, GREY, ORANGE
from narcp_ros.tools.fly.scenery_plot import GROUND, draw_landscape, draw_map

LEG_COLOURS = (BLUE, "#e69f00", GREEN, "#cc79a7", "#56b4e9")
NAMED_COLOURS = {"red": ORANGE, "blue": BLUE, "green": GREEN, "yellow": "#c9a800"}
INK = "#222222"
LISTED_LEGS = 6
MAX_FRAMES, FRAME_MS, ROWS_A_FRAME, TRAIL_ROWS = 240, 80, 3, 80
MAX_VIEWS, VIEW_MS, VIEW_SIZE, VIEW_CORNER = 80, 150, (528, 297), (432, 63)


def plot_scene(
    truth: Truth,
    legs: Sequence[OrderLeg],
    title: str,
    path: Path,
    landscape: Landscape = OPEN_GROUND,
    record: MapRecord | None = None,
) -> None:
    figure = Figure(figsize=(12, 6.5), layout="constrained")
    axes = figure.subplot_mosaic(
        [["map", "words"], ["map", "error"], ["map", "height"]], height_ratios=[1.5, 1, 0.8]
    )
    time_s, own = truth.time_s, truth.own
    axes["map"].plot(own[:, 0], own[:, 1], color=GREY, linewidth=1)
    axes["height"].plot(time_s, own[:, 2], color=GREY, linewidth=1)
    for name, track in _seen(truth).items():
        axes["map"].plot(track[:, 0], track[:, 1], ":", color=_colour(name))
        axes["map"].plot(*track[-1, :2], "o", color=_colour(name), markersize=9)
        _label(axes["map"], name, track[-1], _colour(name))
    for index, leg in enumerate(legs):
        colour = LEG_COLOURS[index % len(LEG_COLOURS)]
        if index < LISTED_LEGS:
            text = (
                f"{index + 1}. {_quoted(leg, 75)}\n     {_short(leg.readback, 85) or 'Not flown.'}"
            )
            top = 1 - index / LISTED_LEGS
            axes["words"].text(0, top, text, color=colour, va="top", size=9, parse_math=False)
        if leg.flown:
            east, north, up, _ = truth.at(own, leg.time_s).T
            axes["map"].plot(east, north, color=colour, linewidth=2)
            axes["map"].annotate(str(index + 1), (east[0], north[0]), weight="bold", size=12)
            axes["error"].plot(leg.time_s, leg.off_m, color=colour)
            axes["height"].plot(leg.time_s, up, color=colour, linewidth=2)
    draw_landscape(axes["map"], landscape)
    draw_map(axes["map"], record or MapRecord())
    if not landscape.is_open:
        axes["map"].margins(0.15)
    if landscape.terrain not in (LEVEL, None):
        ground_z = own[:, 2] - landscape.height_m(own[:, :3])
        axes["height"].fill_between(time_s, ground_z.min(), ground_z, color=GROUND, alpha=0.4)
    axes["words"].axis("off")
    axes["error"].axhspan(0, PRECISE_M, color=GREEN, alpha=0.15, linewidth=0)
    axes["error"].set_yscale("symlog", linthresh=1)
    axes["error"].set_ylim(0, max(axes["error"].get_ylim()[1], 1.0))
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


def animate(
    truth: Truth,
    legs: Sequence[OrderLeg],
    path: Path,
    landscape: Landscape = OPEN_GROUND,
    pictures: Path | None = None,
    colours: Mapping[str, str] | None = None,
) -> None:
    """A GIF of the flight from above, sped up, under the order in force and its read-back.

    The camera's `pictures`, named by the time in tenths of a second, are shown beside the map.
    `colours` has what targets wear, where their names do not tell it.
    """
    views = sorted(pictures.glob("*.jpg")) if pictures else []
    figure = Figure(figsize=(9.6, 3.6) if views else (7.2, 4.6), dpi=100)
    canvas: Any = FigureCanvasAgg(figure)
    top = figure.add_axes((0, 0, 0.44 if views else 1, 0.84))
    own, tracks = truth.own, _seen(truth)
    ends = [0, -1] if views else [0]  # what the camera shows must be on the map
    _frame(top, np.concatenate([own[:, :2], *(track[ends, :2] for track in tracks.values())]))
    draw_landscape(top, landscape)
    words = figure.text(0.02, 0.93, "", size=14, weight="bold", color=INK, parse_math=False)
    readback = figure.text(0.02, 0.87, "", size=11, color=BLUE, parse_math=False)
    status = figure.text(0.02, 0.02, "", size=9, color=GREY)
    inks = {name: _colour((colours or {}).get(name) or name) for name in tracks}
    dots = {name: top.plot([], [], "o", color=inks[name], markersize=10)[0] for name in tracks}
    labels = {name: _label(top, name, track[0], inks[name]) for name, track in tracks.items()}
    trail = top.plot([], [], color=GREY, linewidth=1.5)[0]
    drone = top.fill([0], [0], color=INK, zorder=5)[0]
    outline = np.array([1.0, -0.6 + 0.55j, -0.25, -0.6 - 0.55j]) * np.ptp(top.get_xlim()) / 55
    most, frame_ms = (MAX_VIEWS, VIEW_MS) if views else (MAX_FRAMES, FRAME_MS)
    stride = max(ROWS_A_FRAME, -(-len(own) // most))
    speed = 1e3 * stride * STEP_S / frame_ms
    frames = []
    for row in range(0, len(own), stride):
        for leg in (leg for leg in legs if leg.flown and leg.start_s <= truth.time_s[row]):
            words.set_text(_quoted(leg, 56))
            readback.set_text(_short(leg.readback, 84))
        for name in tracks:
            dots[name].set_data(truth.targets[name][row : row + 1, :2].T)
            labels[name].xy = tuple(truth.targets[name][row, :2])
        trail.set_data(own[max(0, row - TRAIL_ROWS) : row + 1, :2].T)
        corners = complex(*own[row, :2]) + outline * np.exp(1j * own[row, 3])
        drone.set_xy(np.column_stack([corners.real, corners.imag]))
        status.set_text(
            f"{truth.time_s[row]:.0f} s, shown {speed:.1f} times as fast. "
            f"Height {own[row, 2]:.1f} m. Squares are 5 m."
        )
        canvas.draw()
        frames.append(Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB"))
        if views:
            view = min(views, key=lambda file: abs(int(file.stem) / 10 - truth.time_s[row]))
            frames[-1].paste(_plain(view), VIEW_CORNER)
    palette = _palette(frames) if views else frames[len(frames) // 2].quantize(64)
    first, *rest = (frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in frames)
    with atomic_path(path) as draft:
        first.save(draft, "GIF", save_all=True, append_images=rest, duration=frame_ms, loop=0)


def _plain(view: Path) -> Image.Image:
    """With what is faint smoothed away: the grain of the grass would fill megabytes."""
    cv2 = require("cv2", "camera")
    sharp = np.asarray(Image.open(view).resize(VIEW_SIZE, Image.Resampling.LANCZOS))
    smooth = cv2.medianBlur(sharp, 13)
    bold = cv2.dilate(np.uint8(cv2.absdiff(sharp, smooth).max(axis=2) > 30), None)
    return Image.fromarray(np.where(bold[..., None], sharp, smooth))


def _palette(frames: Sequence[Image.Image]) -> Image.Image:
    """The commonest colours that clearly differ, so that a small red shirt keeps its own."""
    strip = Image.fromarray(np.vstack([np.asarray(f) for f in frames[:: len(frames) // 6 + 1]]))
    palette, kept = strip.quantize(256, Image.Quantize.FASTOCTREE), np.full((1, 3), 255)
    colours = np.reshape(palette.getpalette() or [], (-1, 3))
    for colour in colours[np.argsort(palette.histogram()[: len(colours)])[::-1]]:
        if np.linalg.norm(kept - colour, axis=1).min() > 18:
            kept = np.vstack([kept, colour])
    palette.putpalette(kept[:256].astype(np.uint8).tobytes())
    return palette


def _frame(top: Axes, points: Floats) -> None:
    """Fit the points in at one scale, over a grid and with no axes."""
    centre, shape = (points.max(axis=0) + points.min(axis=0)) / 2, top.bbox.size
    half_m = shape * ((np.ptp(points, axis=0) + 9) / shape).max() / 2
    east, north = np.column_stack([centre - half_m, centre + half_m])
    top.vlines(np.arange(east[0], east[1], 5.0), *north, color="#e8e8e8", linewidth=0.8, zorder=0)
    top.hlines(np.arange(north[0], north[1], 5.0), *east, color="#e8e8e8", linewidth=0.8, zorder=0)
    top.set(xlim=east, ylim=north)
    top.axis("off")


def _seen(truth: Truth) -> dict[str, Floats]:
    """The targets that were ever there, while they were."""
    there = {name: rows[np.isfinite(rows[:, 0])] for name, rows in truth.targets.items()}
    return {name: rows for name, rows in there.items() if len(rows)}


def _quoted(leg: OrderLeg, width: int) -> str:
    return f"“{_short(leg.words, width)}”" if leg.words else ""


def _colour(name: str) -> str:
    return NAMED_COLOURS.get(name.split()[0].lower(), GREY)


def _label(panel: Axes, name: str, at: Floats, colour: str) -> Annotation:
    where = (float(at[0]), float(at[1]))
    return panel.annotate(name, where, (8, 6), textcoords="offset points", color=colour)


def _short(text: str, width: int) -> str:
    return textwrap.shorten(text, width, placeholder="…")
