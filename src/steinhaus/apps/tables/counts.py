"""How many clusters: the `-k` option, and the survey that settles `auto` and ranges."""

import re
import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Integral

import numpy as np
import pandas as pd

from steinhaus.apps.tables.methods import Method
from steinhaus.apps.tables.rows import Rows
from steinhaus.io.errors import InputError, quoted
from steinhaus.metrics.silhouette import silhouette_score
from steinhaus.selection.choose import KChoice, choose_k

AUTO = range(2, 11)
_MOST_COUNTS = 100
_SURVEY_CELLS, _LEAST_ROWS, _MOST_ROWS = 400_000, 2_000, 20_000
_CLEARLY_APART = 0.5  # the silhouette from which it is worth looking beyond AUTO
WEAK_SILHOUETTE = 0.25  # Kaufman and Rousseeuw, "Finding groups in data", 1990


def parse_counts(k: int | str | Iterable[int]) -> list[int] | None:
    """The counts to choose from; None for "auto".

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
        found = [count for count, _ in zip(counts, range(_MOST_COUNTS + 1), strict=False)]
    if not found or not all(isinstance(count, Integral) and int(count) >= 1 for count in found):
        raise InputError(f"-k takes auto, a number from 1, or a range like 2..12, not {quoted(k)}")
    if len(found) > _MOST_COUNTS:
        raise InputError(f"-k takes a range of at most {_MOST_COUNTS} numbers; narrow it")
    return sorted({int(count) for count in found})


@dataclass(frozen=True, repr=False, eq=False)
class Survey(KChoice):
    """How well each count fits. The table has at least `inertia` and `silhouette`."""

    n_sampled: int | None  # if not all rows were looked at

    @property
    def note(self) -> str:
        sampled = f", judged on {self.n_sampled:,} random rows" if self.n_sampled else ""
        return f"Number of clusters (-k){sampled}: {self.reason}"


def survey_counts(rows: Rows, method: Method, ks: list[int] | None, seed: int) -> Survey:
    """By k-means, unless the method has another distance. `auto` always offers a split."""
    is_euclidean = method.metric == "euclidean"
    limit = np.clip(_SURVEY_CELLS // rows.matrix.shape[1], _LEAST_ROWS, _MOST_ROWS)
    sample = rows.sample(int(limit) if is_euclidean else _LEAST_ROWS, seed)
    n_sampled = len(sample) if len(sample) < rows.n_counted else None
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about fits that the user never sees
        if not is_euclidean:
            k, table, has_clusters, reason = _by_silhouette(sample, method, ks or [*AUTO], seed)
            return Survey(k, k, {"silhouette": k}, has_clusters, reason, table, {}, n_sampled)
        for last in [AUTO[-1], 2 * AUTO[-1], 4 * AUTO[-1]]:
            choice = choose_k(
                sample.matrix,
                ks or range(1, last + 1),
                sample_weight=sample.weights,
                random_state=seed,
            )
            silhouettes = choice.table["silhouette"]
            if ks or choice.k < last - 1 or not silhouettes[choice.k] > _CLEARLY_APART:
                break
    k, reason = choice.best_split or choice.k, choice.reason
    if ks and choice.k > 1:
        k = choice.k
    if k > 1 and not choice.has_clusters:
        reason = (
            "the rows show no natural grouping: no k fits them clearly better than it fits evenly "
            f"spread points. k={k} is the most useful split."
        )
    return Survey(k, k, choice.picks, choice.has_clusters, reason, choice.table, {}, n_sampled)


def _by_silhouette(
    rows: Rows, method: Method, ks: list[int], seed: int
) -> tuple[int, pd.DataFrame, bool, str]:
    most = rows.count_distinct(ks[-1])
    records = {}
    for k in [k for k in ks if k <= most] or [most]:
        model = rows.fit(method, [k], seed)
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
    return k, table, has_clusters, reason + ("." if has_clusters else ", but no k is clear-cut.")
