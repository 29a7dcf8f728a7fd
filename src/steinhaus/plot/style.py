"""What the figures have in common."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from numpy.typing import ArrayLike

from steinhaus.base.arrays import Array
from steinhaus.base.errors import InputError
from steinhaus.plot.colors import color


def axes(ax: Axes | None) -> Axes:
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def cluster_colors(labels: ArrayLike) -> Array:
    """Return the RGB colour of each label, the same in every figure. Negative labels are grey."""
    distinct, places = np.unique(np.asarray(labels, int), return_inverse=True)
    colors: Array = to_rgba_array([color(label) for label in distinct.tolist()])[places, :3]
    return colors


def number_clusters(labels: ArrayLike, n_rows: int) -> tuple[Array, Array, Array]:
    """Return the clusters' names, their colours, and each row's place among them."""
    labels = np.asarray(labels)
    if labels.shape != (n_rows,):
        raise InputError(f"labels has shape {labels.shape}, but there are {n_rows} rows.")
    names, places = np.unique(labels, return_inverse=True)
    return names, cluster_colors(names if names.dtype.kind in "iu" else range(len(names))), places
