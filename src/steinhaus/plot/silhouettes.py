"""The silhouette plot."""

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from steinhaus.base.errors import InputError
from steinhaus.core.inputs import check_weights
from steinhaus.plot.colors import INK
from steinhaus.plot.silhouette_bands import silhouette_bands
from steinhaus.plot.style import axes, number_clusters

_MOST_NAMES = 25


def silhouette(
    values: ArrayLike,
    labels: ArrayLike,
    ax: Axes | None = None,
    *,
    sample_weight: ArrayLike | None = None,
) -> Axes:
    """Plot each cluster's sorted silhouettes, as a band as thick as the cluster is large.

    Parameters
    ----------
    values : array of shape (n_rows,)
        From `metrics.silhouette_samples`.
    labels : array of shape (n_rows,)
    sample_weight : array of shape (n_rows,), optional
    """
    values = np.asarray(values, np.float64)
    if values.ndim != 1 or not len(values) or not (np.abs(values) <= 1).all():
        raise InputError(
            "values must hold one silhouette for each row: pass "
            "metrics.silhouette_samples(X, labels)."
        )
    names, colors, places = number_clusters(labels, len(values))
    weights = check_weights(sample_weight, len(values))
    shares = np.full(len(values), 1 / len(values)) if weights is None else weights / weights.sum()
    ax = axes(ax)
    bands = silhouette_bands(values, places, shares)
    for (edges, heights), color in zip(bands, colors, strict=True):
        ax.stairs(heights, edges, orientation="horizontal", fill=True, color=color)
    middles = [(edges[0] + edges[-1]) / 2 for edges, _ in bands]
    top = bands[-1][0][-1] + 0.1 / len(names)
    mean = float((values * shares).sum())
    ax.axvline(mean, color=INK, linestyle="--", linewidth=1)
    above = "data", "axes fraction"
    ax.annotate(f"mean {mean:.3f}", (mean, 1.01), xycoords=above, ha="center", va="bottom")
    every = slice(None, None, -(-len(names) // _MOST_NAMES))
    ax.set_yticks(middles[every], [str(name) for name in names[every]], parse_math=False)
    ax.set(xlim=(min(values.min(), 0) - 0.02, 1), ylim=(top, -0.02))
    ax.set(xlabel="silhouette", ylabel="cluster")
    return ax
