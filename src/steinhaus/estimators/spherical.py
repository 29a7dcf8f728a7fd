"""k-means under the cosine distance.

Dhillon and Modha, "Concept decompositions for large sparse text data using clustering", Machine
Learning 42, 2001.
"""

from collections.abc import Iterator
from typing import Any, ClassVar, Self

import numpy as np

from steinhaus.algorithms.kmeans import Fit
from steinhaus.algorithms.starts import Start
from steinhaus.engine.assigners.choice import METHODS
from steinhaus.engine.centers import CenterSet
from steinhaus.engine.dataset import Dataset
from steinhaus.engine.draws import Lottery
from steinhaus.engine.labelling import label_rows
from steinhaus.engine.passes import distance_matrix, total_cost
from steinhaus.engine.remote import AnyDataset, draw_rows
from steinhaus.engine.sphere import check_some_direction, unit_rows, without_zero_rows
from steinhaus.estimators.inputs import check_enough_rows, check_rows, check_weights
from steinhaus.estimators.kmeans import KMeans
from steinhaus.estimators.parameters import check_memory, check_threads
from steinhaus.estimators.remote_rows import row_by_row, summed_over_rows
from steinhaus.kernels.layouts import Array


class SphericalKMeans(KMeans):
    """Cluster rows by direction: minimise the sum of one less their cosines with the centres.

    The parameters are those of `KMeans`, with its pruning and its search; `algorithm` cannot be
    "hartigan-wong" or "macqueen". A fit holds one copy of the values, scaled to unit length, and a
    row's label is the centre nearest to that copy of it.

    A row of zeros has no direction. It moves no centre, adds nothing to the inertia, has the label
    0, and is at distance 1 from every centre.

    Attributes
    ----------
    cluster_centers_ : array of shape (n_clusters, n_columns)
        Of unit length.
    inertia_ : float
        The weighted sum of the cosine distances from the rows to their centres.
    labels_, n_iter_, history_, algorithm_, n_features_in_, feature_names_in_
        As in `KMeans`.

    Examples
    --------
    >>> import steinhaus as sh
    >>> model = sh.SphericalKMeans(2, random_state=0).fit([[1, 0], [90, 1], [5, 0], [0, 2]])
    >>> model.labels_.tolist()
    [0, 0, 0, 1]
    """

    _ALGORITHMS: ClassVar[tuple[str, ...]] = ("auto", *METHODS)
    _on_sphere = True

    @row_by_row
    def predict(self, X: Any) -> Array:
        """The index of the centre with which each row has the largest cosine."""
        matrix = self._check_new_rows(X)
        with self._naming_bad_values(matrix):
            units, is_zero = self._new_units(matrix)
            return np.where(is_zero, 0, label_rows(self._centers_for(units, survey=False)))

    @row_by_row
    def transform(self, X: Any) -> Any:
        """One less the cosine of each row with each centre."""
        matrix = self._check_new_rows(X)
        with self._naming_bad_values(matrix):
            units, is_zero = self._new_units(matrix)
            distances = distance_matrix(self._centers_for(units))
        distances *= distances / 2
        distances[is_zero] = 1
        return distances

    @summed_over_rows
    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Minus the inertia of X under the fitted centres, so that higher is better."""
        matrix = self._check_new_rows(X)
        with self._naming_bad_values(matrix):
            units, is_zero = self._new_units(matrix)
            weights = without_zero_rows(is_zero, check_weights(sample_weight, len(is_zero)))
            centers = self._centers_for(units, weights)
        return -centers.data.true_cost(total_cost(centers, label_rows(centers))) / 2

    def _new_units(self, matrix: Any) -> tuple[Any, Array]:
        return unit_rows(matrix, check_threads(self.n_threads))

    def _training_data(
        self, X: Any, sample_weight: Any, n_clusters: int, may_be_short: bool = False
    ) -> Dataset:
        matrix = check_rows(X, self)
        check_enough_rows(n_clusters, matrix.shape[0])
        units, is_zero = self._new_units(matrix)
        weights = without_zero_rows(is_zero, check_weights(sample_weight, len(is_zero)))
        check_some_direction(weights)
        with self._naming_bad_values(matrix):
            return Dataset(
                units,
                weights,
                n_threads=check_threads(self.n_threads),
                memory=check_memory(self.memory),
                also_cover=np.ones(1, units.dtype),
                on_sphere=True,
            )

    def _starts(
        self, data: AnyDataset, n_clusters: int, n_runs: int, rng: np.random.Generator
    ) -> Iterator[Start]:
        for start in super()._starts(data, n_clusters, n_runs, rng):
            points, is_zero = unit_rows(start.centers.values)
            if is_zero.any() and not isinstance(self.init, str):
                raise ValueError(f"Centre {is_zero.argmax()} of init is zero: it has no direction.")
            if is_zero.any():
                # Points that cancel out leave a centre on a row, from which it may be refilled.
                points[is_zero] = data.points(draw_rows(data, Lottery(1, seed=0)).rows)
            yield Start(CenterSet.at(data, points), start.hints)

    def _adopt(self, fit: Fit) -> Self:
        super()._adopt(fit)
        data = fit.solution.centers.data
        if isinstance(data, Dataset) and len(data.weights):
            unweighted = np.flatnonzero(data.weights == 0)
            self.labels_[unweighted[abs(data.matrix[unweighted]).sum(axis=1) == 0]] = 0
        return self
