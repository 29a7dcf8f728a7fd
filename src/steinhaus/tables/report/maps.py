"""A table's rows in two dimensions, on axes that are named after its columns."""

import numpy as np

from steinhaus.tables.explain.projection import View
from steinhaus.tables.report.chart import Chart, Scale, extent
from steinhaus.tables.store.spans import Source

_MAX_BADGES = 30


def cluster_map(view: View, labels: Source, size: tuple[int, int], badges: bool = True) -> Chart:
    """Draw the view's points by the table's labels, with each cluster's number near its middle."""
    points, labels = view.points, labels[view.places]
    if view.n_columns == 1:
        points = np.c_[points[:, 0], np.random.default_rng(0).uniform(-1, 1, len(points))]
    x, y = (
        Scale(*extent(values), axis.title, axis.ticks)
        for values, axis in zip(points.T, view.axes, strict=True)
    )
    chart = Chart(x, y, size)
    chart.dots(points[:, 0], points[:, 1], labels, dot_size(len(points), size))
    numbers = np.unique(labels[labels >= 0]).tolist()
    for number in numbers if badges and len(numbers) <= _MAX_BADGES else ():
        members = points[labels == number]
        across, up = members[np.hypot(*(members - members.mean(axis=0)).T).argmin()]
        chart.badge(across, up, number)
    return chart


def dot_size(count: int, size: tuple[int, int]) -> float:
    return round(float(np.clip(np.sqrt(0.1 * size[0] * size[1] / count), 2.2, 6.5)), 1)
