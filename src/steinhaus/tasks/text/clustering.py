"""Cluster texts by the directions of their term weights, or of given vectors."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from hashlib import blake2b
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from steinhaus.base.errors import InputError, counted
from steinhaus.core.sphere import unit_rows
from steinhaus.tables.explain.profiles import ClusterRows
from steinhaus.tables.fit.model import LabelledTable
from steinhaus.tables.prepare.outcomes import Target, measure_outcome, outcome_notes
from steinhaus.tasks.text.counts import Count, count_kinds, count_topics
from steinhaus.tasks.text.fitting import best_fit
from steinhaus.tasks.text.model import TextModel, assign, blank_notes, has_direction
from steinhaus.tasks.text.reader import Documents
from steinhaus.tasks.text.terms import Counts, Vocabulary, count_terms, fit_vocabulary
from steinhaus.tasks.text.topics import TermUses, Topic, name_by_pattern, name_by_terms, told_apart

_MOST_CENTER_CELLS = 2 * 10**8
_TYPICAL_TEXTS = 3


@dataclass(frozen=True, repr=False, eq=False)
class TextClustering(LabelledTable):
    """The fields are described at `TextClusters`."""

    topics: list[Topic]
    inertia: float
    model: TextModel
    documents: Documents
    is_log: bool
    count: Count | None  # None if it was given

    @property
    def clusters(self) -> pd.DataFrame:
        records = [
            (own.name, own.size, " ".join(term.text for term in own.terms), round(own.cohesion, 4))
            for own in self.topics
        ]
        columns = ["name", "rows", "terms", "cohesion"]
        return pd.DataFrame(records, pd.RangeIndex(self.k, name="cluster"), columns)

    def summary(self) -> dict[str, Any]:
        terms = [[term.text for term in topic.terms] for topic in self.topics]
        typical = [self.table.row_numbers[topic.typical_rows].tolist() for topic in self.topics]
        return super().summary() | {"terms": terms, "typical": typical, "inertia": self.inertia}


def fit_texts(
    documents: Documents,
    ks: list[int] | None,
    *,
    vectors: np.ndarray | None,
    is_log: bool,
    language: str,
    stop_words: Sequence[str],
    targets: Sequence[Target],
    seed: int,
    progress: Callable[[str], object],
) -> TextClustering:
    """Cluster into one of `ks` clusters; None is `auto`."""
    progress("Counting the terms")
    counts = count_terms(documents.texts, is_log)
    vocabulary, notes = fit_vocabulary(counts, is_log, language, stop_words)
    weighted = vocabulary.weigh(counts)
    if vectors is None:
        points, point_of_row = _distinct(weighted, counts.rows)
    else:
        points, point_of_row = _distinct(vectors, np.arange(len(vectors)))
        notes.append(f"Clustered vectors of {vectors.shape[1]:,} numbers (--embeddings).")
    copies = np.bincount(point_of_row + 1)[1:]
    _check_count(ks[0] if ks else 1, copies, points.shape[1], vectors is None)

    count = None
    if not ks or len(ks) > 1:
        progress("Choosing the number of clusters")
        units = unit_rows(points)[0]
        by_kind = is_log and vectors is None
        count = count_kinds(units, copies, ks) if by_kind else count_topics(units, copies, ks, seed)
        notes.append(f"Number of clusters (-k): {count.reason}")
        ks = [count.k]
    if (k := min(ks[0], len(copies))) < ks[0]:
        notes.append(f"Only {k:,} of the texts differ in their terms, so k is {k:,} (-k).")
    progress(f"Clustering {counted(len(point_of_row), 'text')}")
    estimator = best_fit(points, copies, k, count.starts if count else [], seed)
    own_labels, own_distances = assign(estimator, points)
    labels, distances = (
        np.r_[own_labels, -1][point_of_row],
        np.r_[own_distances, np.nan][point_of_row],
    )

    progress("Naming the clusters")
    groups = ClusterRows(labels, (labels >= 0).astype(float), k)
    found = _describe(documents, counts, vocabulary, weighted, groups, distances, point_of_row)
    names = [topic.name for topic in found]
    outcomes = [measure_outcome(target, labels, groups.weights, k) for target in targets]
    portable = copy.copy(estimator)
    del portable.labels_
    portable.init = "k-means++"  # given starts are lines of the input
    model = TextModel(
        vocabulary if vectors is None else None, portable, names, documents.column, outcomes
    )
    notes = documents.table.notes + notes + blank_notes(labels)
    return TextClustering(
        documents.table,
        labels,
        distances,
        names,
        notes + outcome_notes(outcomes, int(copies.sum())),
        found,
        float(estimator.inertia_),
        model,
        documents,
        is_log,
        count,
        outcomes=outcomes,
    )


def _distinct(matrix: Any, rows: np.ndarray) -> tuple[Any, np.ndarray]:
    """The distinct rows that are not zero, and the place among them of each of `rows`, or -1."""
    places = np.full(matrix.shape[0], -1)
    firsts: list[int] = []
    seen: dict[bytes, int] = {}
    for row in np.flatnonzero(has_direction(matrix)).tolist():
        if isinstance(matrix, np.ndarray):
            content = matrix[row].tobytes()
        else:
            span = slice(matrix.indptr[row], matrix.indptr[row + 1])
            content = matrix.indices[span].tobytes() + matrix.data[span].tobytes()
        places[row] = seen.setdefault(blake2b(content, digest_size=16).digest(), len(firsts))
        if len(seen) > len(firsts):
            firsts.append(row)
    return matrix if len(firsts) == len(places) else matrix[firsts], places[rows]


def _check_count(k: int, copies: np.ndarray, width: int, by_terms: bool) -> None:
    if not len(copies):
        raise InputError(
            "the texts have no words to go by; check --column, or try --language none or --logs"
            if by_terms
            else "all rows of --embeddings are zero; check the file"
        )
    if k > copies.sum():
        raise InputError(
            f"-k {k} is more than the {counted(int(copies.sum()), 'usable text')}; "
            "ask for fewer clusters"
        )
    if min(k, len(copies)) * width > _MOST_CENTER_CELLS:
        raise InputError(
            f"-k {k} is too many for {width:,} terms; ask for at most {_MOST_CENTER_CELLS // width}"
        )


def _describe(
    documents: Documents,
    counts: Counts,
    vocabulary: Vocabulary,
    weighted: csr_array,
    groups: ClusterRows,
    distances: np.ndarray,
    point_of_row: np.ndarray,
) -> list[Topic]:
    rows = groups.members[-1]
    members = csr_array(
        (np.ones(len(rows)), (groups.labels[rows], counts.rows[rows])),
        (groups.k, weighted.shape[0]),
    )
    uses = TermUses(members, unit_rows(weighted)[0], vocabulary.terms)
    cohesion = 1 - groups.means(distances)
    terms, typical, names = [], [], []
    for cluster, own in enumerate(groups.members[:-1]):
        firsts = own[np.sort(np.unique(point_of_row[own], return_index=True)[1])]
        nearest = firsts[np.argsort(distances[firsts], kind="stable")[:_TYPICAL_TEXTS]].tolist()
        terms.append(uses.telling(cluster))
        typical.append(nearest)
        if vocabulary.is_log and nearest:
            line = counts.texts[counts.rows[nearest[0]]].as_py()
            names.append(name_by_pattern(line, uses.shares(cluster)))
        else:
            names.append(name_by_terms(terms[-1]))
    return [
        Topic(
            at,
            name,
            len(groups.members[at]),
            terms[at],
            typical[at],
            [documents.texts[row].as_py() or "" for row in typical[at]],
            float(np.nan_to_num(cohesion[at])),
        )
        for at, name in enumerate(told_apart(names))
    ]
