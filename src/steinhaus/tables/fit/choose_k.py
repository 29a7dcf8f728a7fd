"""Choosing the number of clusters of a table, for `k="auto"` or a range."""

import math
import re
import warnings
from collections.abc import Iterable
from dataclasses import dataclass, replace
from numbers import Integral

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

from steinhaus.base.errors import InputError, option, quoted
from steinhaus.kmeans.base.voting import are_tiny
from steinhaus.kmeans.estimator import KMeans
from steinhaus.metrics.elbow import CLEAR_BEND
from steinhaus.metrics.silhouette import sampled_silhouette, silhouette_score
from steinhaus.selection.choose import KChoice, choose_k
from steinhaus.selection.verdict import RULE
from steinhaus.tables.fit.association import are_associated
from steinhaus.tables.fit.methods import Method
from steinhaus.tables.fit.quality import WEAK_SILHOUETTE
from steinhaus.tables.prepare.distribution import Distribution
from steinhaus.tables.prepare.preparation import CategoryFeature
from steinhaus.tables.prepare.rows import LoadedRows, Rows
from steinhaus.tables.prepare.sampling import random_rows
from steinhaus.tables.store import spans

AUTO = range(2, 11)
_MAX_COUNTS = 100
_SAMPLE_CELLS = 400_000
_MIN_ROWS, _MAX_ROWS = 2_000, 20_000
_REMOTE = 3  # times the 99th percentile of the distances from the median
_CLEARLY_APART = 0.4  # the silhouette from which it is worth trying more clusters
_WIDEST = 80
_PROBED_ROWS = 300


def parse_counts(k: int | str | Iterable[int]) -> list[int] | None:
    """Return the numbers of clusters to choose from, or None for "auto".

    >>> parse_counts("auto"), parse_counts("5"), parse_counts("2..4"), parse_counts(range(3, 5))
    (None, [5], [2, 3, 4], [3, 4])
    """
    counts: object = [k] if isinstance(k, Integral) else k
    if isinstance(k, str):
        if k.strip().lower() == "auto":
            return None
        match = re.fullmatch(r"\s*(\d{1,18})(?:\s*(?:\.\.|-)\s*(\d{1,18}))?\s*", k)
        counts = match and range(int(match[1]), int(match[2] or match[1]) + 1)
    found = []
    if isinstance(counts, Iterable):
        found = [count for count, _ in zip(counts, range(_MAX_COUNTS + 1), strict=False)]
    if not found or not all(isinstance(count, Integral) and int(count) >= 1 for count in found):
        raise InputError(
            f"{option('k')} takes auto, a number from 1, or a range like 2..12, not {quoted(k)}"
        )
    if len(found) > _MAX_COUNTS:
        raise InputError(f"{option('k')} takes a range of at most {_MAX_COUNTS} numbers; narrow it")
    return sorted({int(count) for count in found})


@dataclass(frozen=True, repr=False, eq=False)
class KScores(KChoice):
    """How well each count fits. The table has at least `inertia` and `silhouette`."""

    n_sampled: int | None  # if not all rows were looked at


def k_note(reason: str, n_sampled: int | None = None) -> str:
    sampled = f", judged on {n_sampled:,} random rows" if n_sampled else ""
    return f"Number of clusters ({option('k')}){sampled}: {reason}"


def score_ks(rows: Rows, method: Method, ks: list[int] | None, seed: int) -> KScores:
    """Score each k by k-means, or by the method if it is not Euclidean. "auto" never picks 1."""
    is_euclidean = method.metric == "euclidean"
    limit = np.clip(_SAMPLE_CELLS // rows.matrix.shape[1], _MIN_ROWS, _MAX_ROWS)
    sample = rows.sample(int(limit) if is_euclidean else _MIN_ROWS, seed)
    n_sampled = len(sample) if len(sample) < rows.n_counted else None
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about fits that the user never sees
        if {*map(type, rows.preparation.features)} == {CategoryFeature}:
            return _for_categories(sample, ks, seed, n_sampled)
        if not is_euclidean:
            return _by_silhouette(sample, method, ks or [*AUTO], seed, n_sampled)
        sample = _with_outliers(sample, rows, seed) if n_sampled else sample
        choice = _choose(sample, ks, seed)
        k, reason, has_clusters = choice.k, choice.reason, choice.has_clusters
        # Every criterion favours an outlier in a cluster of its own, but that divides nothing.
        labels = choice.models[k].labels_
        is_tiny = are_tiny(np.bincount(labels, sample.weights, k))
        if ks is None and np.count_nonzero(~is_tiny) == 1 < k:
            rest = _choose(sample.take(~is_tiny[labels]), None, seed)
            k, has_clusters = k - 1 + rest.k, rest.has_clusters
            reason = f"k={k}, with {k - rest.k} for a few remote rows. For the rest, {rest.reason}"
    return KScores(k, k, choice.picks, has_clusters, reason, choice.table, choice.models, n_sampled)


def _most(n_rows: int) -> int:
    """Return the end of the first range: no more clusters than each would have rows."""
    return min(AUTO[-1], max(AUTO[0], math.isqrt(n_rows)))


def _for_categories(
    rows: LoadedRows, ks: list[int] | None, seed: int, n_sampled: int | None
) -> KScores:
    # One cluster for each combination of values would fit exactly, and say nothing.
    levels = [len(feature.names) for feature in rows.preparation.features]
    most = AUTO[-1] if len(levels) == 1 else min(AUTO[-1], max(*levels, _most(math.prod(levels))))
    wanted = ks or range(1, most + 1)
    choice = choose_k(rows.matrix, wanted, sample_weight=rows.weights, random_state=seed)
    k, has_clusters = choice.best_split or 1, True
    if len(levels) == 1 or len(choice.models) == 1:
        k = max(choice.models)
        reason = f"k={k} comes nearest to one cluster for each value."
    elif has_clusters := are_associated(rows):
        reason = f"k={k} is best by {RULE}."
    else:
        k = min(k for k in choice.models if k > 1)
        reason = (
            "the rows show no natural grouping, as their categories go together no more than by "
            f"chance. The simplest split is k={k}."
        )
    return KScores(k, k, choice.picks, has_clusters, reason, choice.table, choice.models, n_sampled)


def _with_outliers(sample: LoadedRows, rows: Rows, seed: int) -> LoadedRows:
    """Add outliers to the sample, because the fit to all rows will spend clusters on them."""
    middle = np.median(sample.matrix, axis=0, keepdims=True)
    distances = spans.recorded(lambda matrix: cdist(matrix, middle)[:, 0], rows.matrix)
    border = _REMOTE * Distribution(distances).quantile(0.99)
    is_remote = spans.derived(
        lambda part, weights: (part > border) & (weights is None or weights > 0),
        distances,
        rows.weights,
    )
    if not (n_remote := spans.count(np.asarray, is_remote)):
        return sample
    near = sample.take(cdist(sample.matrix, middle)[:, 0] <= border)
    remote = rows.take(random_rows(is_remote, is_remote, len(sample), seed))
    # Each stands for as many of the table's rows as the others do.
    shares = [1, len(sample) / rows.n_counted * n_remote / len(remote)]
    weights = np.repeat(shares, [len(near), len(remote)])
    if rows.weights is not None:
        weights *= np.r_[near.weights, remote.weights]
    matrix, places = np.r_[near.matrix, remote.matrix], np.r_[near.places, remote.places]
    return replace(sample, matrix=matrix, weights=weights, places=places).take(places.argsort())


def _choose(rows: LoadedRows, ks: list[int] | None, seed: int) -> KChoice:
    def among(wanted: Iterable[int]) -> KChoice:
        return choose_k(rows.matrix, wanted, sample_weight=rows.weights, random_state=seed)

    last = _most(len(rows))
    choice = wider = among(ks or range(1, last + 1))
    while not ks and 2 * last <= _WIDEST and _finer_may_fit_better(rows, wider, last, seed):
        wider = among(range(1, 2 * last + 1))
        # So many clusters are of use only if they are plainly there.
        if wider.has_clusters and wider.k > last and wider.table["elbow"][wider.k] >= CLEAR_BEND:
            choice = wider
        last *= 2
    if choice.has_clusters or not choice.best_split:
        return choice
    reason = (
        "the rows show no natural grouping, as no k fits them clearly better than it fits evenly "
        f"spread points. The most useful split is k={choice.best_split}, by {RULE}."
    )
    return replace(choice, k=choice.best_split, reason=reason)


def _finer_may_fit_better(rows: LoadedRows, choice: KChoice, last: int, seed: int) -> bool:
    """Return whether the silhouette is high, and rises beyond the range that ends at `last`."""
    best = choice.picks.get("silhouette", 1)
    if best < 2 or (highest := choice.table["silhouette"][best]) <= _CLEARLY_APART:
        return False

    def has_room_for(k: int) -> bool:
        """Where rows repeat, it rises until each distinct row has a cluster."""
        enough = min(k * k, len(rows) // 2)
        return rows.count_distinct(enough) == enough

    if best >= last - 1:
        return has_room_for(last)
    # Among dozens of groups it is flat at first, so single fits look further ahead.
    for k in range(last + last // 2, min(5 * last, _WIDEST, math.isqrt(len(rows))), last):
        if not has_room_for(k):
            break
        fit = KMeans(k, random_state=seed).fit(rows.matrix, sample_weight=rows.weights)
        score, error, _ = sampled_silhouette(
            rows.matrix,
            fit.labels_,
            sample_weight=rows.weights,
            sample_size=_PROBED_ROWS,
            random_state=seed,
        )
        if score - 2 * error > highest:
            return True
    return False


def _by_silhouette(
    rows: LoadedRows, method: Method, ks: list[int], seed: int, n_sampled: int | None
) -> KScores:
    most = rows.count_distinct(ks[-1])
    records = {}
    for k in [k for k in ks if k <= most] or [most]:
        model = method.fit(rows, [k], seed)
        silhouette = np.nan
        if 1 < len(np.unique(model.labels_)) <= max(len(rows) // 2, 2) < len(rows):
            silhouette = silhouette_score(
                rows.input, model.labels_, metric=method.metric, sample_weight=rows.weights
            )
        records[k] = {"inertia": model.inertia_, "silhouette": silhouette}
    table = pd.DataFrame.from_dict(records, orient="index").rename_axis("k")
    k = int(table["silhouette"].fillna(-1).idxmax())
    has_clusters = bool(table["silhouette"][k] > WEAK_SILHOUETTE)
    reason = f"k={k} is best by the silhouette, with the {method.metric} distance"
    reason += "." if has_clusters else ", but no k is clear-cut."
    return KScores(k, k, {"silhouette": k}, has_clusters, reason, table, {}, n_sampled)
