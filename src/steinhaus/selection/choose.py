"""Choosing k in one call."""

import copy
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from steinhaus.base.arrays import MatrixLike
from steinhaus.base.checks import Seed, check_choice, check_rng
from steinhaus.base.errors import InputError
from steinhaus.base.public import public
from steinhaus.core.backends import backend_of, refuse
from steinhaus.core.sampling.subsets import count_rows
from steinhaus.kmeans.estimator import KMeans
from steinhaus.metrics.inputs import check_ks
from steinhaus.selection.criteria import measure_fits
from steinhaus.selection.score import measure_scores, with_neighbors
from steinhaus.selection.sweep import draw_weighted_sample, finish_on, sweep
from steinhaus.selection.verdict import CRITERIA, decide


@public
@dataclass(frozen=True, repr=False, eq=False)
class KChoice:
    """What `choose_k` found.

    Attributes
    ----------
    k : int
    model : KMeans
        Fitted to all rows, with `k` clusters.
    reason : str
        One sentence on why, with any doubts.
    table : DataFrame
        Indexed by `k`, with the columns `inertia`, `silhouette`, `silhouette_error`,
        `calinski_harabasz`, `davies_bouldin`, `bic`, `aic`, `gap`, `gap_error`, `elbow`,
        `agreement` and `score`. NaN where a criterion is not defined.
    picks : dict
        Each criterion's own best k.
    has_clusters : bool
        Whether some k fits the rows clearly better than it fits evenly spread points.
    best_split : int or None
        The best k of at least 2, for when the rows must be divided even if `k` is 1. None if no
        such k was fitted.
    models : dict
        The fitted `KMeans` for each k in the table.
    """

    k: int
    best_split: int | None
    picks: dict[str, int]
    has_clusters: bool
    reason: str
    table: pd.DataFrame
    models: dict[int, KMeans]

    @property
    def model(self) -> KMeans:
        return self.models[self.k]

    def __repr__(self) -> str:
        return f"KChoice(k={self.k}, reason={self.reason!r})"


def choose_k(
    X: MatrixLike,
    ks: Iterable[int] = range(1, 11),
    *,
    criterion: str = "auto",
    sample_weight: ArrayLike | None = None,
    random_state: Seed = 0,
    n_threads: int | None = None,
) -> KChoice:
    """Fit k-means for each k, and say which fits best.

    Parameters
    ----------
    X : array, DataFrame or sparse matrix
    ks : iterable of int, default=range(1, 11)
        Those beyond the number of distinct rows are left out.
    criterion : str, default="auto"
        "auto" answers 1 if the gap statistic finds no clusters, and else the k with the highest
        product of the silhouette, the elbow and the agreement with the splits at the other ks.
        "elbow", "silhouette", "calinski_harabasz", "davies_bouldin", "gap", "bic" or "aic" decides
        alone; only the last three can answer 1.
    sample_weight : array of shape (n_rows,), optional
    random_state : int, RandomState, Generator or None, default=0
    n_threads : int, optional
        By default all usable cores. The result has the same bits on any number.

    Returns
    -------
    KChoice
        With `k`, `model`, `table` and `reason`.

    Examples
    --------
    >>> import steinhaus as sh
    >>> from sklearn.datasets import make_blobs
    >>> X, _ = make_blobs(600, centers=4, random_state=7)
    >>> choice = sh.choose_k(X)
    >>> choice.k, round(choice.model.inertia_)
    (4, 1127)
    """
    check_choice("criterion", criterion, ["auto", *CRITERIA])
    if place := backend_of(X):
        refuse(place, "estimator", "choose_k")
    rng = check_rng(random_state)
    template = KMeans(random_state=random_state, n_threads=n_threads)
    data = template._training_data(X, sample_weight, n_clusters=1)
    n_rows = count_rows(data)
    wanted = check_ks(ks, n_rows)
    rows, sample = draw_weighted_sample(data, wanted[-1], rng)
    swept = sweep(sample, [k for k in with_neighbors(wanted) if k <= sample.n_rows], rng)
    if max(swept.fits) < wanted[0]:
        raise InputError(f"X has fewer distinct rows than the smallest of ks, {wanted[0]}.")
    fits = finish_on(data, {k: fit for k, fit in swept.fits.items() if k <= wanted[-1]})
    columns, gap = measure_fits(fits, rows, sample, swept, rng)
    counts = [k for k in fits if k >= wanted[0]]
    columns = {name: column[len(fits) - len(counts) :] for name, column in columns.items()}
    columns |= measure_scores(counts, columns["silhouette"], sample, swept.fits, wanted)
    models = {k: copy.copy(template) for k in counts}
    for k, model in models.items():
        model.n_clusters = k
        model._adopt(fits[k])
    exact_k = next((k for k, fit in fits.items() if fit.solution.cost == 0), None)
    by_k = {name: dict(zip(counts, each.tolist(), strict=True)) for name, each in columns.items()}
    table = pd.DataFrame(np.array([*columns.values()]).T, pd.Index(counts, name="k"), [*columns])
    return KChoice(*decide(by_k, gap, criterion, n_rows, exact_k), table, models)
