"""What the figures have in common."""

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import hsv_to_rgb
from numpy.typing import ArrayLike

from steinhaus.base.arrays import Array
from steinhaus.base.errors import InputError

INK, MUTED, ACCENT = "#222222", "#999999", "#d62728"
# Matplotlib's usual colours without their grey, which marks outliers.
_FIRST_COLORS = np.delete(colormaps["tab10"](np.arange(10))[:, :3], 7, axis=0)
_OUTLIER_COLOR = 0.6


def axes(ax: Axes | None) -> Axes:
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def cluster_colors(labels: ArrayLike) -> Array:
    """Return the RGB colour of each label, the same in every figure. Negative labels are grey."""
    labels = np.asarray(labels)
    # Steps of the golden ratio keep any number of hues apart.
    shades = [labels * 0.618034 % 1, 0.5 + 0.2 * (labels % 3), 0.9 - 0.25 * (labels % 2)]
    colors: Array = hsv_to_rgb(np.stack(shades, axis=-1))
    is_early = labels < len(_FIRST_COLORS)
    colors[is_early] = _FIRST_COLORS[np.maximum(labels[is_early], 0)]
    colors[labels < 0] = _OUTLIER_COLOR
    return colors


def number_clusters(labels: ArrayLike, n_rows: int) -> tuple[Array, Array, Array]:
    """Return the clusters' names, their colours, and each row's place among them."""
    labels = np.asarray(labels)
    if labels.shape != (n_rows,):
        raise InputError(f"labels has shape {labels.shape}, but there are {n_rows} rows.")
    names, places = np.unique(labels, return_inverse=True)
    return names, cluster_colors(names if names.dtype.kind in "iu" else range(len(names))), places
