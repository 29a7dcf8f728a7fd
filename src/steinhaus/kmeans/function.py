"""k-means as a function, for programs that call scikit-learn's."""

from steinhaus.base.arrays import Array, MatrixLike
from steinhaus.base.checks import Seed
from steinhaus.kmeans.base.inputs import Weights
from steinhaus.kmeans.base.parameters import Init
from steinhaus.kmeans.estimator import KMeans


def k_means(
    X: MatrixLike,
    n_clusters: int,
    *,
    sample_weight: Weights = None,
    init: Init = "k-means++",
    n_init: int | str = "auto",
    max_iter: int = 300,
    verbose: int = False,
    tol: float = 1e-4,
    random_state: Seed = None,
    copy_x: bool = True,
    algorithm: str = "auto",
    return_n_iter: bool = False,
) -> tuple[Array, Array, float] | tuple[Array, Array, float, int]:
    """Fit a `KMeans` with these parameters, and return its results.

    Returns
    -------
    centers : array of shape (n_clusters, n_columns)
    labels : array of shape (n_rows,)
    inertia : float
    n_iter : int
        Only with `return_n_iter`.

    Examples
    --------
    >>> import steinhaus as sh
    >>> centers, labels, inertia = sh.k_means([[1], [2], [3], [10]], 2, random_state=0)
    >>> centers.tolist(), labels.tolist(), inertia
    ([[2.0], [10.0]], [0, 0, 0, 1], 2.0)
    """
    model = KMeans(
        n_clusters,
        init=init,
        n_init=n_init,
        max_iter=max_iter,
        verbose=verbose,
        tol=tol,
        random_state=random_state,
        copy_x=copy_x,
        algorithm=algorithm,
    ).fit(X, sample_weight=sample_weight)
    results = model.cluster_centers_, model.labels_, model.inertia_
    return (*results, model.n_iter_) if return_n_iter else results
