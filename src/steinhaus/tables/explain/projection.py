"""The projection of prepared rows to two dimensions, for plots."""

import math
from dataclasses import dataclass, field

import numpy as np

from steinhaus.base.blas import one_blas_thread
from steinhaus.tables.explain.naming import standard_scores
from steinhaus.tables.formatting import exact, round_steps, shortened
from steinhaus.tables.prepare.preparation import DateFeature, NumericFeature
from steinhaus.tables.prepare.rows import LoadedRows


@dataclass(frozen=True)
class Axis:
    title: str
    ticks: dict[float, str] = field(default_factory=dict)  # in the table's units


@dataclass(frozen=True)
class View:
    """Rows in the columns themselves if there are at most two, else in principal components."""

    points: np.ndarray  # of shape (rows, 2)
    places: np.ndarray  # the rows' positions in the table
    n_columns: int
    axes: tuple[Axis, Axis]
    share: float  # of the variance

    @property
    def is_exact(self) -> bool:
        return self.n_columns <= 2


def find_view(sample: LoadedRows) -> View:
    matrix = sample.matrix
    features = sample.preparation.features
    names = sample.preparation.names
    width = matrix.shape[1]
    if width <= 2:
        axes = [Axis(shortened(name)) for name in [*names, ""]]
        for at, feature in enumerate(features if len(features) == width else []):
            if isinstance(feature, NumericFeature) and not isinstance(feature, DateFeature):
                axes[at] = Axis(axes[at].title, _ticks(feature, matrix[:, at]))
        points = np.einsum("ij,jk->ik", matrix, np.eye(width, 2))
        return View(points, sample.places, width, (axes[0], axes[1]), 1.0)

    from sklearn.utils.extmath import randomized_svd

    origin = np.average(matrix, axis=0, weights=sample.weights)
    offsets = matrix - origin
    if sample.weights is not None:
        offsets *= np.sqrt(sample.weights / sample.weights.max())[:, None]
    offsets /= np.abs(offsets).max() or 1
    with one_blas_thread():
        _, sizes, components = randomized_svd(offsets, 2, n_iter=10, random_state=0)
    directions = np.zeros((width, 2))
    directions[:, : len(components)] = components.T
    directions *= np.where(directions.max(axis=0) >= -directions.min(axis=0), 1, -1)
    points = np.einsum("ij,jk->ik", matrix - origin, directions)
    correlations = np.einsum("ij,ik->kj", standard_scores(matrix), standard_scores(points))
    first, second = (Axis(_title(names, row)) for row in correlations)
    share = float(np.square(sizes).sum() / (np.square(offsets).sum() or 1))
    return View(points, sample.places, width, (first, second), min(share, 1))


def _title(names: list[str], correlations: np.ndarray) -> str:
    """Return an axis title from the columns that correlate with the axis most."""
    strength = np.abs(correlations)
    top = (-strength).argsort(kind="stable")[:2]
    best = [at for at in top if strength[at] >= 0.7 * strength.max()]
    best = best if sum(len(names[at]) for at in best) <= 26 else best[:1]
    words = (
        f"{'more' if correlations[at] > 0 else 'less'} {shortened(names[at], 32)}" for at in best
    )
    return ", ".join(words) + " →"


def _ticks(feature: NumericFeature, prepared: np.ndarray) -> dict[float, str]:
    low, high = feature.restored(np.array([prepared.min(), prepared.max()])).tolist()
    if not high > low:
        return {}
    if feature.log_unit is not None and high > 100 * (least := max(low, feature.log_unit)):
        powers = range(math.ceil(math.log10(least)), math.floor(math.log10(high)) + 1)
        values = 10.0 ** np.array(powers[:: 1 + len(powers) // 6])
    else:
        values = np.array(round_steps(low, high))
    return dict(zip(feature.prepared(values).tolist(), map(exact, values.tolist()), strict=True))
