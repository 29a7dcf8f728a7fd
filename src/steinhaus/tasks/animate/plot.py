"""The steps of Lloyd's algorithm as the frames of a GIF."""

import io

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from PIL import Image

from steinhaus.base.errors import counted
from steinhaus.plot.canvas import canvas
from steinhaus.plot.colors import INK
from steinhaus.plot.points import draw_cells
from steinhaus.plot.style import axes, cluster_colors
from steinhaus.tables.explain.projection import View
from steinhaus.tasks.animate.steps import AnimationStep

_MILLISECONDS = {"start": 1500, "assign": 900, "update": 900, "end": 3500}
_SLOW_ITERATIONS = 4  # later ones change little, and pass twice as fast


def steps_gif(view: View, steps: list[AnimationStep]) -> bytes:
    points = view.points
    frames = []
    if view.n_columns == 1:
        points = np.c_[points[:, 0], np.random.default_rng(0).uniform(-1, 1, len(points))]
    margins = np.where(np.ptp(points, axis=0) > 0, 0.07 * np.ptp(points, axis=0), 1)
    limits = np.c_[points.min(axis=0) - margins, points.max(axis=0) + margins]
    with canvas(7.2, 5.4) as (figure, ax):
        screen = FigureCanvasAgg(figure)
        for at, step in enumerate(steps):
            ax.clear()
            _name_axes(axes(ax), view)
            ax.set(xlim=limits[0], ylim=limits[1])
            _draw(ax, points, step, np.array([s.centers for s in steps[: at + 1]]))
            screen.draw()
            figure.set_layout_engine("none")  # the frames must not jump
            frame = Image.fromarray(np.asarray(screen.buffer_rgba())).convert("RGB")
            frames.append(
                frame.quantize(method=Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE)
            )
    durations = [
        _MILLISECONDS[step.kind]
        // (2 if step.iteration > _SLOW_ITERATIONS and step.kind != "end" else 1)
        for step in steps
    ]
    gif = io.BytesIO()
    frames[0].save(gif, "GIF", save_all=True, append_images=frames[1:], duration=durations, loop=0)
    return gif.getvalue()


def _draw(ax: Axes, points: np.ndarray, step: AnimationStep, trails: np.ndarray) -> None:
    size = float(np.clip(8000 / len(points), 4, 28))
    ax.scatter(points[:, 0], points[:, 1], size, cluster_colors(step.labels), linewidths=0)
    if step.kind == "assign" and step.iteration > 1:
        moved = points[step.moved]
        ax.scatter(moved[:, 0], moved[:, 1], 2 * size, "none", edgecolors=INK, linewidths=0.8)
    if step.kind != "start":
        # An update leaves the cells where the assignment saw them.
        draw_cells(ax, trails[-2] if step.kind == "update" else step.centers)
    ax.plot(trails[:, :, 0], trails[:, :, 1], color=INK, linewidth=1.2, marker=".", markersize=4)
    _mark_numbers(ax, step.centers)

    n_moved = counted(int(step.moved.sum()), "row")
    changed = f"{n_moved} changed" if step.iteration > 1 else "first assignment"
    title = {
        "start": f"Start: {counted(len(step.centers), 'centre')}",
        "assign": f"{step.iteration}. Assign rows to the nearest centre ({changed})",
        "update": f"{step.iteration}. Move each centre to the mean of its rows",
        "end": f"Done after {counted(step.iteration, 'iteration')}",
    }[step.kind]
    ax.set_title(title, loc="left", size=11, weight="bold")
    if step.kind != "start":
        ax.set_title(f"inertia {step.inertia:,.5g}", loc="right", size=9)


def _name_axes(ax: Axes, view: View) -> None:
    for axis, description in zip((ax.xaxis, ax.yaxis), view.axes, strict=True):
        axis.set_label_text(description.title, parse_math=False)
        axis.set_ticks(list(description.ticks), list(description.ticks.values()))


def _mark_numbers(ax: Axes, spots: np.ndarray) -> None:
    rings = cluster_colors(np.arange(len(spots))).tolist()
    ax.scatter(spots[:, 0], spots[:, 1], 230, "white", edgecolors=rings, linewidths=2, zorder=3)
    for number, (x, y) in enumerate(spots):
        ax.text(
            x, y, str(number), ha="center", va="center_baseline", size=9, color=INK, weight="bold"
        )
