"""All that is needed to label new texts."""

from dataclasses import dataclass, field

import numpy as np

from steinhaus.base.arrays import Matrix
from steinhaus.base.errors import InputError, counted, option
from steinhaus.base.public import public
from steinhaus.io.model_checks import are_within, require, require_array
from steinhaus.io.scratch import MemoryBudget
from steinhaus.kmeans.spherical import SphericalKMeans
from steinhaus.tables.fit.labelled import LabelledTable
from steinhaus.tables.fit.segments import Segmented
from steinhaus.tables.prepare.outcomes import Outcome
from steinhaus.tables.store.table import ReadOptions
from steinhaus.tasks.text.reader import (
    Documents,
    Embeddings,
    TextSource,
    read_documents,
    read_embeddings,
)
from steinhaus.tasks.text.terms import Vocabulary

_BLOCK_CELLS = 1 << 22
_NEW_KIND = 0.3  # the cosine distance past which a log line is of no known kind


@public
@dataclass(frozen=True, repr=False, eq=False)
class TextModel(Segmented):
    """A vocabulary with the estimator that was fitted after it.

    Attributes
    ----------
    vocabulary : Vocabulary or None
        None if the model takes embeddings.
    estimator : SphericalKMeans
    names : list of str
        The clusters' names.
    column : str or None
        The column of the training table that held the texts.
    outcomes : list of Outcome
        What to expect of each target, by cluster.
    """

    vocabulary: Vocabulary | None
    estimator: SphericalKMeans
    names: list[str]
    column: str | None
    outcomes: list[Outcome] = field(default_factory=list)

    def predict(self, texts: TextSource, embeddings: Embeddings = None) -> np.ndarray:
        """Return the cluster of each text, or -1 for one with no known term."""
        return self.label(self.read(texts), embeddings).labels

    def read(
        self,
        texts: TextSource,
        column: str | None = None,
        options: ReadOptions | None = None,
        budget: MemoryBudget | None = None,
    ) -> Documents:
        """Read new texts as those of the training were read."""
        as_events = bool(self.vocabulary and self.vocabulary.joins_lines)
        return read_documents(texts, column, options, budget, self.column, as_events)

    def label(self, documents: Documents, embeddings: Embeddings = None) -> LabelledTable:
        is_log = bool(self.vocabulary and self.vocabulary.is_log)
        if self.vocabulary is None:
            labels, distances = assign(self.estimator, self._vectors(documents, embeddings))
        elif embeddings is not None:
            raise InputError(f"the model was fitted to words; leave out {option('embeddings')}")
        else:
            counts = self.vocabulary.count(documents.texts)
            matrix = self.vocabulary.weigh(counts)
            labels, distances = assign(self.estimator, matrix)
            if is_log:  # words that no known line has are the sign of a new kind
                known = self.vocabulary.known_shares(counts)
                distances = np.where(known < 1, 1 - (1 - distances) * np.sqrt(known), distances)
            labels, distances = labels[counts.rows], distances[counts.rows]
        notes = documents.table.notes + blank_notes(labels)
        if is_log and (count := int(np.count_nonzero(distances > _NEW_KIND))):
            farthest = documents.table.row_numbers[np.nanargmax(distances)]
            notes.append(
                f"Warning: {counted(count, 'line')} may be of a new kind, with a distance above "
                f"{_NEW_KIND}. The farthest is row {farthest}."
            )
        return LabelledTable.of(self, documents.table, self.to_segments(labels), distances, notes)

    def _vectors(self, documents: Documents, embeddings: Embeddings) -> np.ndarray:
        width = self.estimator.n_features_in_
        if embeddings is None:
            raise InputError(f"the model was fitted to vectors; give {option('embeddings')}")
        vectors = read_embeddings(embeddings, documents)
        if vectors.shape[1] != width:
            raise InputError(
                f"{option('embeddings')} has {counted(vectors.shape[1], 'column')}, but the model "
                f"takes {width}; use the same embedding as in training"
            )
        return vectors

    def _check_stored(self) -> None:
        centers = self.estimator.cluster_centers_
        _, width = centers.shape
        self.check_segments()
        require(are_within([centers], 2), "cluster_centers_ are not unit vectors")
        require(not hasattr(self.estimator, "feature_names_in_"), "its estimator has feature names")
        if self.vocabulary is not None:
            require_array(self.vocabulary.idf, (width,), "idf")

    def __repr__(self) -> str:
        return f"TextModel(k={len(self.numbers)}, width={self.estimator.n_features_in_})"


def has_direction(matrix: Matrix) -> np.ndarray:
    if isinstance(matrix, np.ndarray):
        return np.asarray(matrix.any(axis=1))
    return np.diff(matrix.indptr) > 0


def assign(estimator: SphericalKMeans, matrix: Matrix) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's cluster and cosine distance, or -1 and NaN for a row of zeros."""
    labels, distances = np.full(matrix.shape[0], -1), np.full(matrix.shape[0], np.nan)
    nonzero = np.flatnonzero(has_direction(matrix))
    step = max(1, _BLOCK_CELLS // len(estimator.cluster_centers_))
    for start in range(0, len(nonzero), step):
        rows = nonzero[start : start + step]
        block = matrix if len(rows) == len(labels) else matrix[rows]
        labels[rows] = estimator.predict(block)
        to_all = np.asarray(estimator.transform(block))
        distances[rows] = to_all[np.arange(len(rows)), labels[rows]]
    return labels, distances.round(7)


def blank_notes(labels: np.ndarray) -> list[str]:
    count = int(np.count_nonzero(labels < 0))
    return [f"No known term, and so no cluster, for {counted(count, 'text')}."] * (count > 0)
