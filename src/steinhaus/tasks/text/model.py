"""All that is needed to label new texts."""

import os
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from steinhaus.base.errors import InputError, counted
from steinhaus.base.public import public
from steinhaus.kmeans.spherical import SphericalKMeans
from steinhaus.tables.fit.model import LabelledTable
from steinhaus.tables.prepare.outcomes import Outcome
from steinhaus.tasks.text.embeddings import read_embeddings
from steinhaus.tasks.text.reader import Documents, TextSource, read_documents
from steinhaus.tasks.text.terms import Vocabulary, count_terms

Embeddings = str | os.PathLike[str] | np.ndarray | None

_BLOCK_CELLS = 1 << 22
_NEW_KIND = 0.3  # the cosine distance past which a log line is of no known kind


@public
@dataclass(frozen=True, repr=False, eq=False)
class TextModel:
    """A vocabulary with the estimator that was fitted after it.

    Attributes
    ----------
    vocabulary : Vocabulary or None
        None if the model takes embeddings.
    estimator : SphericalKMeans
    names : list of str
        The clusters' names.
    column : str or None
        Where the training table had its texts.
    outcomes : list of Outcome
        What to expect of each target, by cluster.
    """

    vocabulary: Vocabulary | None
    estimator: SphericalKMeans
    names: list[str]
    column: str | None
    outcomes: list[Outcome] = field(default_factory=list)

    def predict(self, texts: TextSource, embeddings: Embeddings = None) -> np.ndarray:
        """The cluster of each text; -1 for one with no known term."""
        return self.label(read_documents(texts, usual_column=self.column), embeddings).labels

    def label(self, documents: Documents, embeddings: Embeddings = None) -> LabelledTable:
        is_log = bool(self.vocabulary and self.vocabulary.is_log)
        if self.vocabulary is None:
            labels, distances = assign(self.estimator, self._vectors(documents, embeddings))
        elif embeddings is not None:
            raise InputError("the model was fitted to words; leave out --embeddings")
        else:
            counts = count_terms(documents.texts, is_log)
            matrix = self.vocabulary.weigh(counts)
            labels, distances = assign(self.estimator, matrix)
            if is_log:  # words that no known line has are the sign of a new kind
                known = np.diff(matrix.indptr) / np.diff(counts.matrix.indptr).clip(min=1)
                distances = np.where(known < 1, 1 - (1 - distances) * np.sqrt(known), distances)
            labels, distances = labels[counts.rows], distances[counts.rows]
        notes = documents.table.notes + blank_notes(labels)
        if is_log and (count := int(np.count_nonzero(distances > _NEW_KIND))):
            farthest = documents.table.row_numbers[np.nanargmax(distances)]
            notes.append(
                f"Warning: {counted(count, 'line')} may be of a new kind, with a distance above "
                f"{_NEW_KIND}. The farthest is row {farthest}."
            )
        return LabelledTable(
            documents.table, labels, distances, self.names, notes, outcomes=self.outcomes
        )

    def _vectors(self, documents: Documents, embeddings: Embeddings) -> np.ndarray:
        width = self.estimator.n_features_in_
        if embeddings is None:
            raise InputError("the model was fitted to vectors; give the new texts' --embeddings")
        vectors = read_embeddings(embeddings, len(documents.table))
        if vectors.shape[1] != width:
            raise InputError(
                f"--embeddings has {counted(vectors.shape[1], 'column')}, but the model takes "
                f"{width}; embed the texts as the first ones were"
            )
        return vectors

    def __repr__(self) -> str:
        return f"TextModel(k={len(self.names)}, width={self.estimator.n_features_in_})"


def has_direction(matrix: Any) -> np.ndarray:
    is_dense = isinstance(matrix, np.ndarray)
    return np.asarray(matrix.any(axis=1) if is_dense else np.diff(matrix.indptr) > 0)


def assign(estimator: SphericalKMeans, matrix: Any) -> tuple[np.ndarray, np.ndarray]:
    """Each row's cluster and its cosine distance; -1 and NaN for a row of zeros."""
    labels, distances = np.full(matrix.shape[0], -1), np.full(matrix.shape[0], np.nan)
    places = np.flatnonzero(has_direction(matrix))
    step = max(1, _BLOCK_CELLS // len(estimator.cluster_centers_))
    for start in range(0, len(places), step):
        block = matrix[rows := places[start : start + step]]
        labels[rows] = estimator.predict(block)
        to_all = np.asarray(estimator.transform(block))
        distances[rows] = to_all[np.arange(len(rows)), labels[rows]]
    return labels, distances.round(7)


def blank_notes(labels: np.ndarray) -> list[str]:
    count = int(np.count_nonzero(labels < 0))
    return [f"No known term, and so no cluster, for {counted(count, 'text')}."] * (count > 0)
