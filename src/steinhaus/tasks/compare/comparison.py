"""Several methods on the same prepared rows, with their scores and their agreement."""

import contextlib
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score

from steinhaus.base.errors import InputError, counted, quoted
from steinhaus.tables.explain.view import View, find_view
from steinhaus.tables.fit.choose_k import survey_counts
from steinhaus.tables.fit.methods import METHODS, Method
from steinhaus.tables.fit.quality import measure_silhouettes
from steinhaus.tables.prepare.categories import categories_of
from steinhaus.tables.prepare.rows import PreparedTable

USUAL_METHODS = ("kmeans", "kmedoids", "gmm", "hierarchical", "dbscan", "optics")
_DRAWN_ROWS = 4_000
_WARM_UP_ROWS = 200
_MOST_CLASSES = 100


@dataclass(frozen=True, repr=False, eq=False)
class Comparison:
    """The fields are described at `MethodComparison`."""

    prepared: PreparedTable
    k: int
    scores: pd.DataFrame
    labels: pd.DataFrame
    agreement: pd.DataFrame
    truth: str | None
    classes: np.ndarray | None  # by row of the table; -1 where the truth is empty
    view: View
    points: np.ndarray  # a sample of the rows in that view
    point_places: np.ndarray
    notes: list[str]

    @property
    def best(self) -> str | None:
        """The method that comes nearest to the truth, if there is one."""
        return str(self.scores["adjusted_rand"].idxmax()) if self.truth else None

    def summary(self) -> dict[str, Any]:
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
) -> Comparison:
    """All methods get the same k, but for those by density, which find their own."""
    table, rows, notes = prepared.table, prepared.rows, list(prepared.notes)
    classes = None
    if truth:
        truth, (classes, names) = table[truth].name, categories_of(table[truth])
        if not 2 <= len(names) <= _MOST_CLASSES:
            raise InputError(
                f"--truth needs 2 to {_MOST_CLASSES} classes, but {quoted(truth)} has "
                f"{counted(len(names), 'value')}; name the column of known classes"
            )
        if ks is None:
            ks = [rows.count_distinct(len(names))]
            notes.append(f"Number of clusters (-k): k={ks[0]}, for the classes in {truth}.")
    rows.check_count(ks[0] if ks else 1)
    if ks is None or len(ks) > 1:
        progress("Choosing the number of clusters")
        survey = survey_counts(rows, METHODS["kmeans"], ks, seed)
        ks = [survey.k]
        notes.append(survey.note)

    counted_places = rows.places if rows.weights is None else rows.places[rows.weights > 0]
    records, labels = {}, {}
    for method in methods:
        progress(f"Running {method.title}")
        try:
            own, seconds = _run(prepared, method, None if method.by_density else ks, seed)
        except InputError as error:
            notes.append(f"Left out {method.name}: {error}.")
            continue
        silhouettes = measure_silhouettes(rows, own, "euclidean", seed)
        found = own[counted_places]
        records[method.name] = {
            "clusters": len(np.unique(found[found >= 0])),
            "noise": float(np.mean(found < 0)),
            "silhouette": silhouettes.mean if silhouettes else np.nan,
            **({} if classes is None else _match(classes[counted_places], found)),
            "seconds": seconds,
        }
        labels[method.name] = own
    if not labels:
        raise InputError(notes[-1].removeprefix("Left out ").rstrip("."))

    agreement = pd.DataFrame(1.0, list(labels), list(labels))
    for first, second in combinations(labels, 2):
        index = adjusted_rand_score(labels[first][counted_places], labels[second][counted_places])
        agreement.loc[first, second] = agreement.loc[second, first] = index
    scores = pd.DataFrame.from_dict(records, orient="index").rename_axis("method")
    sample = rows.sample(_DRAWN_ROWS, seed)
    view = find_view(sample)
    drawn = view, view.of(sample.matrix), sample.places
    return Comparison(
        prepared, ks[0], scores, pd.DataFrame(labels), agreement, truth, classes, *drawn, notes
    )


def _run(
    prepared: PreparedTable, method: Method, ks: list[int] | None, seed: int
) -> tuple[np.ndarray, float]:
    """Each of the table's rows' cluster, and the time of the fit."""
    rows = prepared.rows
    # A first call also loads code, which is not the method's cost.
    with warnings.catch_warnings(action="ignore"), contextlib.suppress(InputError):
        rows.sample(_WARM_UP_ROWS, seed).fit(method, ks, seed)
    start = time.perf_counter()
    estimator = rows.fit(method, ks, seed)
    seconds = time.perf_counter() - start
    labels = np.full(len(prepared.table), -1)
    labels[rows.places] = estimator.labels_
    return labels, seconds


def _match(classes: np.ndarray, labels: np.ndarray) -> dict[str, float]:
    """Noise counts as one more cluster. Rows of unknown class count for nothing."""
    known = classes >= 0
    return {
        "adjusted_rand": adjusted_rand_score(classes[known], labels[known]),
        "mutual_information": normalized_mutual_info_score(classes[known], labels[known]),
    }
