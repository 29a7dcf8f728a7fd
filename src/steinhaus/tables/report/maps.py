"""A table's rows in two dimensions, on axes that are named after its columns."""

import numpy as np
from matplotlib.axes import Axes

from steinhaus.plot.points import clusters
from steinhaus.plot.style import INK, cluster_colors
from steinhaus.tables.explain.projection import View
from steinhaus.tables.store.spans import Source

_MAX_BADGES = 30


def cluster_map(ax: Axes, view: View, labels: Source, badges: bool = True) -> None:
    """Draw the view's points by the table's labels, with each cluster's number near its middle."""
    points, labels = view.points, labels[view.places]
    clusters(points[:, : view.n_columns], labels, ax)
    ax.set_aspect("auto")
    name_axes(ax, view)
    numbers = np.unique(labels[labels >= 0])
    if badges and 0 < len(numbers) <= _MAX_BADGES:
        spots = []
        for number in numbers:
            members = points[labels == number]
            spots.append(members[np.hypot(*(members - members.mean(axis=0)).T).argmin()])
        mark_numbers(ax, np.array(spots), numbers)


def name_axes(ax: Axes, view: View) -> None:
    for axis, description in zip((ax.xaxis, ax.yaxis), view.axes, strict=True):
        axis.set_label_text(description.title, parse_math=False)
        axis.set_ticks(list(description.ticks), list(description.ticks.values()))


def mark_numbers(ax: Axes, spots: np.ndarray, numbers: np.ndarray) -> None:
    rings = cluster_colors(numbers).tolist()
    ax.scatter(spots[:, 0], spots[:, 1], 230, "white", edgecolors=rings, linewidths=2, zorder=3)
    for number, (x, y) in zip(numbers, spots, strict=True):
        ax.text(
            x, y, str(number), ha="center", va="center_baseline", size=9, color=INK, weight="bold"
        )
