"""From a `metric` parameter to its distances."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import validate_data

from steinhaus.base.arrays import Array
from steinhaus.base.errors import InputError, option
from steinhaus.base.threads import default_thread_count
from steinhaus.core.distances import foreign
from steinhaus.core.distances.base import Distances
from steinhaus.core.distances.geometric import KINDS, geometric_distances, largest_magnitude
from steinhaus.core.inputs import check_rows

NAMES = (*KINDS, "gower", "precomputed", *foreign.NAMES)

# SciPy would estimate these parameters from each block anew.
_ESTIMATED = {"seuclidean": "V", "mahalanobis": "VI"}


@dataclass
class Metric:
    """A metric by name or a function of two rows, with what it has learnt from the data.

    Attributes
    ----------
    statistics : array
        Gower's ranges, the variances of "seuclidean", the inverse covariance of "mahalanobis", or
        the origin from which "nan_euclidean" measures. Otherwise empty.
    levels : array of str
        Gower's ordered categories, one row for each column.
    """

    name: str | Callable[..., float]
    params: Any = None
    statistics: Array = field(default_factory=lambda: np.empty(0))
    levels: Array = field(default_factory=lambda: np.empty((0, 0), str))

    def __post_init__(self) -> None:
        if not callable(self.name) and not (isinstance(self.name, str) and self.name in NAMES):
            raise InputError(
                f"{option('metric')} must be a function of two rows or one of "
                f"{', '.join(sorted(NAMES))}, not {self.name!r}."
            )
        if self.params is not None and not isinstance(self.params, Mapping):
            raise InputError(f"metric_params must be a dict or None, not {self.params!r}.")
        self.params = dict(self.params or {})
        if self.params and self.name in ("gower", "precomputed"):
            raise InputError(
                f"{option('metric', self.name)} takes no parameters: {[*self.params]}."
            )
        if self.params and self.name in ("l1", "l2", "manhattan"):
            self.name = "euclidean" if self.name == "l2" else "cityblock"

    def read(self, X: object, estimator: BaseEstimator | None = None, *, reset: bool = True) -> Any:
        """Return X as this metric takes it: a DataFrame for Gower, else as `check_rows` does."""
        if self.name != "gower":
            return check_rows(X, estimator, reset=reset)
        from steinhaus.core.distances.gower import as_table

        table = as_table(X)
        if estimator is not None:
            validate_data(estimator, table, reset=reset, skip_check_array=True)
        return table

    def learn(self, rows: Any, weights: Array | None = None) -> None:
        """Take the columns' statistics, if the metric has any, from the rows that have weight."""
        counted = slice(None) if weights is None else weights > 0
        if self.name == "gower":
            from steinhaus.core.distances.gower import learn_columns

            self.statistics, self.levels = learn_columns(rows.iloc[counted])
        elif self.name == "precomputed" and rows.shape[0] != rows.shape[1]:
            raise InputError(
                f"With {option('metric', self.name)} X must be square, but its shape is "
                f"{rows.shape}."
            )
        elif self.name == "nan_euclidean" and "missing_values" not in self.params:
            # scikit-learn expands the square, which loses all digits at a large offset.
            present = np.ma.masked_invalid(foreign.as_dense(rows[counted]))
            self.statistics = np.ma.filled(np.ma.median(present, axis=0), 0)
        elif not callable(self.name) and self.name in _ESTIMATED:
            largest_magnitude(rows)
            given = self.params.get(_ESTIMATED[self.name])
            self.statistics = np.asarray(
                _estimate(self.name, foreign.as_dense(rows[counted])) if given is None else given
            )

    def distances(self, rows: Any, targets: Any = None, n_threads: int | None = None) -> Distances:
        """Return the distances from rows that `read` gave to fitted rows, or to themselves."""
        n_threads = n_threads or default_thread_count()
        targets = rows if targets is None else targets
        name, params = self.name, self.params
        if name == "gower":
            from steinhaus.core.distances.gower import GowerDistances, as_table

            targets = rows if targets is rows else as_table(targets)
            return GowerDistances(rows, targets, n_threads, self.statistics, self.levels)
        if name == "precomputed":
            foreign.check_given(rows)
            return foreign.GivenDistances(rows, n_threads)
        if not callable(name) and name != "nan_euclidean":
            if name in KINDS and not params:
                return geometric_distances(name, rows, targets, n_threads)
            largest_magnitude(rows)
            if name in _ESTIMATED:
                params = {**params, _ESTIMATED[name]: self.statistics}
        origin = self.statistics if name == "nan_euclidean" and len(self.statistics) else None
        return foreign.LibraryDistances(name, params, rows, targets, n_threads, origin)


def _estimate(name: str, points: Array) -> Array:
    """Return variances or the inverse covariance. Directions without spread count for nothing."""
    centered = points - points[0]
    centered -= centered.mean(axis=0)
    degrees = max(len(points) - 1, 1)
    variances = np.einsum("ij,ij->j", centered, centered) / degrees
    variances[variances == 0] = np.inf
    if name == "seuclidean":
        return np.asarray(variances)
    # Inverting the correlations keeps columns in small units from passing for flat.
    scales = 1 / np.sqrt(np.outer(variances, variances))
    correlations = np.einsum("ij,ik->jk", centered, centered) / degrees * scales
    return np.asarray(np.linalg.pinv(correlations, 1e-12, hermitian=True) * scales)
