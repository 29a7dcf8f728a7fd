"""k-means++ as a function of its own."""

from numpy.typing import ArrayLike

from steinhaus.base.arrays import Array, MatrixLike
from steinhaus.base.checks import Seed, check_integer, check_rng
from steinhaus.core.inputs import as_dataset, check_rows
from steinhaus.core.vectors import column_names
from steinhaus.kmeans.base.inputs import check_enough_rows
from steinhaus.kmeans.seeding.kmeans_plusplus import seed_plusplus


def kmeans_plusplus(
    X: MatrixLike,
    n_clusters: int,
    *,
    sample_weight: ArrayLike | None = None,
    x_squared_norms: object = None,
    random_state: Seed = None,
    n_local_trials: int | None = None,
    n_threads: int | None = None,
) -> tuple[Array, Array]:
    """Choose rows as starting centres, each in proportion to its squared distance from the others.

    Parameters
    ----------
    n_local_trials : int, optional
        Each centre is the best of this many draws; by default 2 + log(n_clusters). 1 is the method
        of Arthur and Vassilvitskii (2007).
    x_squared_norms
        Accepted as scikit-learn's callers pass it, and not needed.

    Returns
    -------
    centers : array of shape (n_clusters, n_columns)
    indices : array of shape (n_clusters,)
        Their rows in X. They are distinct points, as far as X has enough.

    Examples
    --------
    >>> import functools, steinhaus as sh
    >>> X = [[0, 0], [0, 0], [5, 5], [9, 0]]
    >>> sorted(sh.kmeans_plusplus(X, 3, random_state=0)[0].tolist())
    [[0.0, 0.0], [5.0, 5.0], [9.0, 0.0]]
    >>> sh.KMeans(3, init=functools.partial(sh.kmeans_plusplus, n_local_trials=1)).fit(X).inertia_
    0.0
    """
    matrix = check_rows(X)
    check_enough_rows(check_integer("n_clusters", n_clusters), matrix.shape[0])
    n_trials = None if n_local_trials is None else check_integer("n_local_trials", n_local_trials)
    data = as_dataset(matrix, sample_weight, n_threads, column_names(X))
    rows = seed_plusplus(data, int(n_clusters), check_rng(random_state), n_trials).chosen
    return data.points(rows), rows
