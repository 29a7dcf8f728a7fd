"""k-means under the cosine distance.

Dhillon and Modha, "Concept decompositions for large sparse text data using clustering", Machine
Learning 42, 2001.
"""

from collections.abc import Iterator
from typing import ClassVar, Self

import numpy as np

from steinhaus.base.arrays import Array, Matrix
from steinhaus.base.checks import check_threads
from steinhaus.base.errors import InputError
from steinhaus.base.public import public
from steinhaus.core.assign.choice import METHODS
from steinhaus.core.centers import CenterSet
from steinhaus.core.dataset import Dataset
from steinhaus.core.inputs import check_weights
from steinhaus.core.remote import AnyDataset, draw_rows
from steinhaus.core.sampling.priority import SampleRequest
from steinhaus.core.sphere import unit_rows, without_zero_rows
from steinhaus.kmeans.base.inputs import Weights
from steinhaus.kmeans.base.parameters import RunSettings
from steinhaus.kmeans.estimator import KMeans
from steinhaus.kmeans.fit import Fit
from steinhaus.kmeans.seeding.starts import Start


@public
class SphericalKMeans(KMeans):
    """Cluster rows by direction: minimise the sum of one minus their cosines with the centres.

    The parameters are those of `KMeans`, with its pruning and its search; `algorithm` cannot be
    "hartigan-wong" or "macqueen". A fit holds one copy of the values, scaled to unit length, and a
    row's label is the centre nearest to that copy of it. `transform` gives one minus the cosines.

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

    def _weighted_rows(self, matrix: Matrix, sample_weight: Weights) -> tuple[Matrix, Array | None]:
        units, is_zero = unit_rows(matrix, check_threads(self.n_threads))
        return units, without_zero_rows(is_zero, check_weights(sample_weight, len(is_zero)))

    def _known_centers(self, n_clusters: int, matrix: Matrix) -> Array:
        # Whatever `init` gives is scaled to unit length too.
        return np.ones(1, matrix.dtype)

    def _distances(self, centers: CenterSet) -> Array:
        distances = super()._distances(centers)
        distances *= distances / 2
        distances[_zero_rows(centers.data)] = 1
        return distances

    def _starts(self, data: AnyDataset, settings: RunSettings) -> Iterator[Start]:
        for start in super()._starts(data, settings):
            points, is_zero = unit_rows(start.centers.values)
            if is_zero.any() and not isinstance(self.init, str):
                raise InputError(f"Centre {is_zero.argmax()} of init is zero: it has no direction.")
            if is_zero.any():
                # Points that cancel out leave a centre on a row, from which it may be refilled.
                points[is_zero] = data.points(draw_rows(data, SampleRequest(1, seed=0)).rows)
            yield Start(CenterSet.at(data, points), start.hints)

    def _adopt(self, fit: Fit) -> Self:
        super()._adopt(fit)
        if isinstance(data := fit.solution.centers.data, Dataset):
            self.labels_[_zero_rows(data)] = 0
        return self


def _zero_rows(data: Dataset) -> Array | slice:
    """Return the rows without a direction, which are among those without weight."""
    if not len(data.weights):
        return slice(0)
    rows = np.flatnonzero(data.weights == 0)
    return rows[abs(data.matrix[rows]).sum(axis=1) == 0]
