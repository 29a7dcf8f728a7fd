"""The rows as points, coloured by cluster."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy.sparse
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.patheffects import withStroke
from numpy.typing import ArrayLike
from sklearn.decomposition import PCA

from steinhaus.base.arrays import Array, MatrixLike
from steinhaus.base.checks import check_integer
from steinhaus.base.errors import InputError
from steinhaus.core.sampling.rare_groups import draw_by_cluster
from steinhaus.core.vectors import column_names
from steinhaus.metrics.inputs import read_data
from steinhaus.plot.cells import voronoi_cells
from steinhaus.plot.colors import INK, MUTED
from steinhaus.plot.style import axes, cluster_colors, number_clusters

_MOST_NUMBERS = 20
# A figure with more points than this stores them as one image.
_MOST_SHAPES = 2000
# Past this ratio of the columns' ranges, equal units on both axes would leave a thin line.
_MOST_STRETCH = 4


def clusters(
    X: MatrixLike,
    model: Any,
    ax: Axes | None = None,
    *,
    labels: ArrayLike | None = None,
    cells: bool = True,
    names: Sequence[str] | None = None,
    max_points: int = 10_000,
) -> Axes:
    """Plot the rows coloured by cluster, with the centres and their Voronoi cells.

    Two columns are drawn as they are. One is spread out at random, and more are projected on their
    first two principal components.

    Parameters
    ----------
    X : array, DataFrame or sparse matrix
    model : fitted estimator, or array of shape (n_rows,)
        An array gives the labels, and no centres.
    labels : array of shape (n_rows,), optional
        By default the model's predictions. Pass its `labels_` where the fit had another rule.
    cells : bool, default=True
        Cells appear only where they are true: not in a projection, and not for a model that puts
        some of the drawn rows elsewhere than with their nearest centre.
    names : sequence of str, optional
        Of the columns. By default a DataFrame's own.
    max_points : int, default=10_000
        Of more rows a fixed sample is drawn, in which small clusters stay visible.
    """
    data = read_data(X, None, 1)
    rng = np.random.default_rng(0)
    labels, centers = _read_model(model, X, labels, data.n_columns)
    _, colors, places = number_clusters(labels, data.n_rows)
    rows = np.arange(data.n_rows)
    if data.n_rows > check_integer("max_points", max_points):
        rows = draw_by_cluster(places, None, max_points, rng)[0]
    # Otherwise sorted rows would hide the earlier clusters under the later ones.
    rng.shuffle(rows)
    columns = column_names(X) or ["column 0", "column 1"]
    names = list(map(str, columns if names is None else names))
    points, spots, titles = _flatten(data.matrix[rows].astype(np.float64), centers, names, rng)

    ax = axes(ax)
    size = float(np.clip(6000 / max(len(rows), 1), 2, 20))
    is_many = len(rows) > _MOST_SHAPES
    x, y = points.T
    ax.scatter(x, y, size, colors[places[rows]], linewidths=0, alpha=0.8, rasterized=is_many)
    _mark_centers(ax, spots)
    ax.set_xlabel(titles[0], parse_math=False)
    ax.set_ylabel(titles[1], parse_math=False)
    if data.n_columns == 1:
        ax.set_yticks([])
    elif 0 < (ranges := np.ptp(points, axis=0)).max() <= _MOST_STRETCH * ranges.min():
        ax.set_aspect("equal")
    if cells and data.n_columns <= 2 and len(spots) and _is_nearest(points, spots, labels[rows]):
        draw_cells(ax, spots)
    return ax


def _read_model(
    model: Any, X: MatrixLike, labels: ArrayLike | None, n_columns: int
) -> tuple[Array, Array]:
    centers = np.empty((0, n_columns))
    if not hasattr(model, "fit"):
        return np.asarray(model), centers
    found = getattr(model, "cluster_centers_", getattr(model, "means_", None))
    if found is not None:
        centers = np.asarray(found.toarray() if scipy.sparse.issparse(found) else found, np.float64)
    if centers.shape[1] != n_columns:
        raise InputError(f"The model has {centers.shape[1]} columns, but X has {n_columns}.")
    if labels is None:
        labels = model.predict(X) if hasattr(model, "predict") else model.labels_
    return np.asarray(labels), centers


def _flatten(
    points: Any, centers: Array, names: list[str], rng: np.random.Generator
) -> tuple[Array, Array, list[str]]:
    """Return the points and the centres in the plane, and the titles of its axes."""
    is_sparse = scipy.sparse.issparse(points)
    if points.shape[1] > 2 and points.shape[0] > 2 and (points.max(0) != points.min(0)).sum():
        # Some solvers square the values before they take off the mean.
        origin = np.zeros(points.shape[1]) if is_sparse else points[0]
        points = points if is_sparse else points - origin
        pca = PCA(2, random_state=0).fit(points)
        titles = [
            f"principal component {number} ({share:.0%} of the variance)"
            for number, share in enumerate(pca.explained_variance_ratio_, 1)
        ]
        return pca.transform(points), (centers - origin - pca.mean_) @ pca.components_.T, titles
    points = points[:, :2].toarray() if is_sparse else points[:, :2]
    if points.shape[1] == 2:
        return points, centers[:, :2], [str(name) for name in names]
    heights = rng.uniform(-1, 1, len(points))
    return np.c_[points, heights], np.c_[centers, np.zeros(len(centers))], [str(names[0]), ""]


def _is_nearest(points: Array, centers: Array, labels: Array) -> bool:
    counted = labels >= 0
    points, labels = points[counted], labels[counted]
    if not centers[:, 1].any():
        points = points * [1, 0]
    radii = np.hypot(*(points - centers[labels]).T)
    return all((radii <= np.hypot(*(points - center).T) * (1 + 1e-6)).all() for center in centers)


def _mark_centers(ax: Axes, spots: Array) -> None:
    ax.scatter(spots[:, 0], spots[:, 1], s=16, c=INK, marker="x", linewidths=1)
    outline = [withStroke(linewidth=2.5, foreground="white")]
    for label, spot in enumerate(spots if len(spots) <= _MOST_NUMBERS else []):
        ax.annotate(str(label), spot, (4, 4), textcoords="offset points", path_effects=outline)


def draw_cells(ax: Axes, spots: Array) -> None:
    low, high = np.transpose([sorted(ax.get_xlim()), sorted(ax.get_ylim())])
    # They reach past the view, so that their edges show no frame.
    polygons = voronoi_cells(spots, 2 * low - high, 2 * high - low)
    tints = np.c_[cluster_colors(range(len(spots))), np.full(len(spots), 0.1)]
    shapes = PolyCollection(polygons, facecolors=tints, edgecolors=MUTED, linewidths=0.7, zorder=0)
    ax.add_collection(shapes, autolim=False)
