"""Cluster texts by the directions of their term weights, or of given vectors."""

import copy
from collections.abc import Callable, Sequence
from hashlib import blake2b
from itertools import chain

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array

from steinhaus.base.arrays import Matrix
from steinhaus.base.errors import InputError, counted, option
from steinhaus.core.sphere import unit_rows
from steinhaus.tables.explain.profiles import ClusterRows
from steinhaus.tables.prepare.outcomes import Target, measure_outcome, outcome_notes
from steinhaus.tasks.text import choose_k, topics
from steinhaus.tasks.text.fitting import best_fit
from steinhaus.tasks.text.model import TextModel, assign, blank_notes, has_direction
from steinhaus.tasks.text.privacy import without_long_numbers, without_private_words
from steinhaus.tasks.text.reader import Documents
from steinhaus.tasks.text.result import TextClusters
from steinhaus.tasks.text.terms import Counts, Vocabulary, count_terms, fit_vocabulary
from steinhaus.tasks.text.topics import Topic

_MOST_CENTER_CELLS = 2 * 10**8
_CENTER_BYTES = 40  # for each cell, with the sums and the copies of a search
_TYPICAL_TEXTS = 3


def fit_texts(
    documents: Documents,
    ks: list[int] | None,
    vectors: np.ndarray | None,
    is_log: bool,
    language: str,
    stop_words: Sequence[str],
    targets: Sequence[Target],
    seed: int,
    progress: Callable[[str], object],
) -> TextClusters:
    """Cluster the texts, with k chosen from `ks`, or automatically if that is None."""
    progress("Counting the terms")
    counts = count_terms(documents.texts, is_log)
    vocabulary, notes = fit_vocabulary(counts, is_log, language, stop_words)
    weighted = vocabulary.weigh(counts)
    if vectors is None:
        points, point_of_row = _distinct_rows(weighted, counts.rows)
    else:
        points, point_of_row = _distinct_rows(vectors, np.arange(len(vectors)))
        notes.append(f"Clustered vectors of {vectors.shape[1]:,} numbers ({option('embeddings')}).")
    copies = np.bincount(point_of_row + 1)[1:]
    _check_k(ks[0] if ks else 1, copies, points.shape[1], vectors is None)
    n_cells = min(ks[0] if ks else 1, len(copies)) * points.shape[1]
    documents.budget.require(_CENTER_BYTES * n_cells, "this fit", f"lower {option('k')}")

    count = None
    if not ks or len(ks) > 1:
        progress("Choosing the number of clusters")
        units = unit_rows(points)[0]
        if is_log and vectors is None:
            count = choose_k.count_kinds(units, copies, ks)
        else:
            count = choose_k.count_topics(units, copies, ks, seed)
        notes.append(f"Number of clusters ({option('k')}): {count.reason}")
        ks = [count.k]
    if (k := min(ks[0], len(copies))) < ks[0]:
        notes.append(f"Only {k:,} of the texts differ in their terms, so k is {k:,}.")
    progress(f"Clustering {counted(len(point_of_row), 'text')}")
    estimator = best_fit(points, copies, k, count.starts if count else [], seed)
    labels, distances = assign(estimator, points)
    labels = np.r_[labels, -1][point_of_row]
    distances = np.r_[distances, np.nan][point_of_row]

    progress("Naming the clusters")
    groups = ClusterRows(labels, (labels >= 0).astype(float), k)
    found = _topics(documents, counts, vocabulary, weighted, groups, distances, point_of_row)
    names = [topic.name for topic in found]
    outcomes = [measure_outcome(target, labels, groups.weights, k) for target in targets]
    portable = copy.copy(estimator)
    del portable.labels_
    portable.init = "k-means++"  # given starts are lines of the input
    model_vocabulary = vocabulary if vectors is None else None
    model = TextModel(model_vocabulary, portable, names, documents.column, outcomes)
    notes = documents.table.notes + notes + blank_notes(labels)
    notes += outcome_notes(outcomes, int(copies.sum()))
    labelled = documents.table, labels, distances, names, notes
    inertia = float(estimator.inertia_)
    return TextClusters(
        *labelled, found, inertia, model, documents, is_log, count, outcomes=outcomes
    )


def _distinct_rows(matrix: Matrix, rows: np.ndarray) -> tuple[Matrix, np.ndarray]:
    """Return the distinct nonzero rows, and the index among them of each of `rows`, or -1."""
    is_usable = has_direction(matrix)
    if isinstance(matrix, np.ndarray):  # digests spare the memory for a second copy
        contents = pa.array([blake2b(row.tobytes(), digest_size=16).digest() for row in matrix])
    else:
        entries = np.rec.fromarrays([matrix.indices, matrix.data])
        ends = matrix.indptr * np.int64(entries.itemsize)
        buffers = [None, pa.py_buffer(ends), pa.py_buffer(entries.view(np.uint8))]
        contents = pa.Array.from_buffers(pa.large_binary(), matrix.shape[0], buffers)
    indices = np.full(matrix.shape[0], -1)
    indices[is_usable] = found = contents.filter(is_usable).dictionary_encode().indices.to_numpy()
    firsts = np.flatnonzero(is_usable)[np.unique(found, return_index=True)[1]]
    return matrix if len(firsts) == len(indices) else matrix[firsts], indices[rows]


def _check_k(k: int, copies: np.ndarray, width: int, by_terms: bool) -> None:
    if not len(copies):
        raise InputError(
            f"the texts have no words to cluster by; check {option('column')}, or try "
            f"{option('language', 'none')} or {option('logs', True)}"
            if by_terms
            else f"all rows of {option('embeddings')} are zero; check them"
        )
    if k > copies.sum():
        raise InputError(
            f"{option('k', k)} is more than the {counted(int(copies.sum()), 'usable text')}; "
            "ask for fewer clusters"
        )
    if min(k, len(copies)) * width > _MOST_CENTER_CELLS:
        raise InputError(
            f"{option('k', k)} is too many for {width:,} terms; "
            f"ask for at most {_MOST_CENTER_CELLS // width}"
        )


def _topics(
    documents: Documents,
    counts: Counts,
    vocabulary: Vocabulary,
    weighted: csr_array,
    groups: ClusterRows,
    distances: np.ndarray,
    point_of_row: np.ndarray,
) -> list[Topic]:
    rows = groups.members[-1]
    entries = np.ones(len(rows)), (groups.labels[rows], counts.rows[rows])
    members = csr_array(entries, (groups.k, weighted.shape[0]))
    statistics = topics.TermStatistics(members, unit_rows(weighted)[0], vocabulary.terms)
    cohesion = np.nan_to_num(1 - groups.means(distances)).tolist()
    typical_rows = []
    for rows in groups.members[:-1]:
        firsts = rows[np.sort(np.unique(point_of_row[rows], return_index=True)[1])]
        nearest = np.argsort(distances[firsts], kind="stable")[:_TYPICAL_TEXTS]
        typical_rows.append(firsts[nearest].tolist())
    shown_rows = np.array(list(chain(*typical_rows)), int)
    if vocabulary.is_log:  # its lines have lost more than what is private
        masked = without_private_words(documents.texts.take(shown_rows).fill_null(""))
    else:
        masked = counts.texts.take(counts.rows[shown_rows])
    shown = dict(
        zip(shown_rows.tolist(), map(without_long_numbers, masked.to_pylist()), strict=True)
    )
    found = []
    for cluster, typical in enumerate(typical_rows):
        terms = statistics.distinctive_terms(cluster)
        if vocabulary.is_log and typical:
            line = counts.texts[counts.rows[typical[0]]].as_py()
            name = topics.name_by_pattern(line, statistics.shares(cluster))
        else:
            name = topics.name_by_terms(terms)
        examples = [shown[row] for row in typical]
        size = len(groups.members[cluster])
        found.append(Topic(cluster, name, size, terms, typical, examples, cohesion[cluster]))
    return topics.with_unique_names(found)
