"""Several methods on the same prepared rows, with their scores and their agreement."""

import contextlib
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score

from steinhaus.base.errors import InputError, counted, option, quoted
from steinhaus.io.display import Reported
from steinhaus.tables.explain.projection import View, find_view
from steinhaus.tables.fit.choose_k import k_note, score_ks
from steinhaus.tables.fit.methods import METHODS, Method
from steinhaus.tables.fit.quality import measure_silhouettes
from steinhaus.tables.prepare.categories import categories_of
from steinhaus.tables.prepare.rows import LoadedRows, PreparedTable
from steinhaus.tables.store import spans

USUAL_METHODS = ("kmeans", "kmedoids", "gmm", "hierarchical", "dbscan", "optics")
_DRAWN_ROWS = 4_000
_WARM_UP_ROWS = 200
_WARM: set[str] = set()  # the methods that this process has run
_MAX_CLASSES = 100


@dataclass(frozen=True, repr=False, eq=False)
class MethodComparison(Reported):
    """Several methods' clusters of one table. A notebook displays it as the report.

    Attributes
    ----------
    scores : DataFrame
        By method: `clusters`, the share of `noise`, the Euclidean `silhouette` without the noise,
        and `seconds`. With a truth also `adjusted_rand` and normalised `mutual_information`.
    labels : DataFrame
        Each row's cluster by each method; -1 for noise, and for a row with no usable value.
    agreement : DataFrame
        The adjusted Rand index between each two methods.
    k : int
        What the methods were given, other than those by density.
    best : str or None
        The method that comes nearest to the truth.
    notes : list of str
    """

    prepared: PreparedTable
    k: int
    scores: pd.DataFrame
    labels: pd.DataFrame
    agreement: pd.DataFrame
    truth: str | None
    classes: np.ndarray | None  # by row of the table; -1 where the truth is empty
    view: View
    notes: list[str]

    @property
    def best(self) -> str | None:
        """Return the method that comes nearest to the truth, if there is one."""
        return str(self.scores["adjusted_rand"].idxmax()) if self.truth else None

    def report(self, is_page: bool = True) -> str:
        from steinhaus.tasks.compare.report import comparison_report

        return comparison_report(self, is_page)

    def summary(self) -> dict[str, object]:
        scores = self.scores.astype(object).where(self.scores.notna(), None)
        return {
            "k": self.k,
            "rows": len(self.prepared.table),
            "columns": self.prepared.choice.used,
            "methods": scores.reset_index().to_dict("records"),
            "agreement": self.agreement.to_dict(),
            "best": self.best,
            "notes": self.notes,
        }

    def __repr__(self) -> str:
        return self.scores.round(3).to_string()


def compare_methods(
    prepared: PreparedTable,
    methods: list[Method],
    ks: list[int] | None,
    truth: str | None,
    seed: int,
    progress: Callable[[str], object],
) -> MethodComparison:
    """Run all methods with the same k, except those by density, which choose it themselves."""
    table, rows = prepared.table, prepared.rows.take()
    notes = list(prepared.notes)
    classes = None
    if truth:
        truth = table[truth].name
        codes, names = categories_of(table[truth])
        classes = codes[:]
        if not 2 <= len(names) <= _MAX_CLASSES:
            raise InputError(
                f"{option('truth')} needs 2 to {_MAX_CLASSES} classes, but {quoted(truth)} has "
                f"{counted(len(names), 'value')}; name the column of known classes"
            )
        if ks is None:
            ks = [rows.count_distinct(len(names))]
            notes.append(k_note(f"k={ks[0]}, for the classes in {truth}."))
    rows.check_count(ks[0] if ks else 1)
    if ks is None or len(ks) > 1:
        progress("Choosing the number of clusters")
        k_scores = score_ks(rows, METHODS["kmeans"], ks, seed)
        ks = [k_scores.k]
        notes.append(k_note(k_scores.reason, k_scores.n_sampled))

    counted_places = rows.places if rows.weights is None else rows.places[rows.weights > 0]
    records, labels = {}, {}
    for method in methods:
        progress(f"Running {method.title}")
        try:
            found, seconds = _run(rows, method, None if method.by_density else ks, seed)
        except InputError as error:
            notes.append(f"Left out {method.name}: {error}.")
            continue
        assigned = spans.scattered(found, rows.places, len(table), -1)[:]
        silhouettes = measure_silhouettes(rows, assigned, "euclidean", seed)
        found = assigned[counted_places]
        records[method.name] = {
            "clusters": len(np.unique(found[found >= 0])),
            "noise": float(np.mean(found < 0)),
            "silhouette": silhouettes.mean if silhouettes else np.nan,
            **({} if classes is None else _match(classes[counted_places], found)),
            "seconds": seconds,
        }
        labels[method.name] = assigned
    if not labels:
        raise InputError(notes[-1].removeprefix("Left out ").rstrip("."))

    agreement = pd.DataFrame(1.0, list(labels), list(labels))
    for first, second in combinations(labels, 2):
        index = adjusted_rand_score(labels[first][counted_places], labels[second][counted_places])
        agreement.loc[first, second] = agreement.loc[second, first] = index
    scores = pd.DataFrame.from_dict(records, orient="index").rename_axis("method")
    view = find_view(rows.sample(_DRAWN_ROWS, seed))
    frame = pd.DataFrame(labels)
    return MethodComparison(prepared, ks[0], scores, frame, agreement, truth, classes, view, notes)


def _run(
    rows: LoadedRows, method: Method, ks: list[int] | None, seed: int
) -> tuple[np.ndarray, float]:
    """Return the rows' labels, and the seconds of the fit."""
    # A first call also loads code, which is not the method's cost.
    if method.name not in _WARM:
        _WARM.add(method.name)
        with warnings.catch_warnings(action="ignore"), contextlib.suppress(InputError):
            method.fit(rows.sample(_WARM_UP_ROWS, seed), ks, seed)
    start = time.perf_counter()
    return method.fit(rows, ks, seed).labels_, time.perf_counter() - start


def _match(classes: np.ndarray, labels: np.ndarray) -> dict[str, float]:
    """Score the labels against the known classes, with the noise as one more cluster."""
    known = classes >= 0
    return {
        "adjusted_rand": adjusted_rand_score(classes[known], labels[known]),
        "mutual_information": normalized_mutual_info_score(classes[known], labels[known]),
    }
