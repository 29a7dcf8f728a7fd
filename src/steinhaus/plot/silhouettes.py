"""The silhouette plot."""

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from steinhaus.base.errors import InputError
from steinhaus.core.inputs import check_weights
from steinhaus.plot.style import INK, axes, number_clusters

_MOST_STEPS = 200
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
    order = np.lexsort((-values, places))
    ax = axes(ax)
    top = 0.0
    middles = []
    for rows, color in zip(np.split(order, np.bincount(places).cumsum()[:-1]), colors, strict=True):
        shown = np.linspace(0, len(rows) - 1, min(len(rows), _MOST_STEPS)).astype(int)
        edges = top + np.append(0, shares[rows].cumsum()[shown])
        ax.stairs(values[rows[shown]], edges, orientation="horizontal", fill=True, color=color)
        middles.append((top + edges[-1]) / 2)
        top = edges[-1] + 0.1 / len(names)
    mean = float((values * shares).sum())
    ax.axvline(mean, color=INK, linestyle="--", linewidth=1)
    above = "data", "axes fraction"
    ax.annotate(f"mean {mean:.3f}", (mean, 1.01), xycoords=above, ha="center", va="bottom")
    every = slice(None, None, -(-len(names) // _MOST_NAMES))
    ax.set_yticks(middles[every], [str(name) for name in names[every]], parse_math=False)
    ax.set(xlim=(min(values.min(), 0) - 0.02, 1), ylim=(top, -0.02))
    ax.set(xlabel="silhouette", ylabel="cluster")
    return ax
