"""Clusters of any shape, which a new row joins by a vote of its nearest neighbours."""

from typing import Self

import numpy as np
from sklearn.base import BaseEstimator, ClusterMixin

from steinhaus.core.numbering import standard_order
from steinhaus.io.model_checks import (
    INTEGERS,
    require,
    require_array,
    require_floats,
    require_indices,
    require_type,
    stored_length,
)

NOISE = -1
_VOTES = 5
_BLOCK_ROWS = 16_384


class VotingClusterer(ClusterMixin, BaseEstimator):
    """A clusterer that keeps labelled `voters_`. A row beyond `reach_` of them all is noise."""

    voters_: np.ndarray
    voter_labels_: np.ndarray
    reach_: float
    labels_: np.ndarray
    random_state: int | None

    def fit(self, X: np.ndarray, y: object = None, sample_weight: np.ndarray | None = None) -> Self:
        """Cluster the rows of X. `y` is ignored."""
        self._fit(X, np.ones(len(X)) if sample_weight is None else sample_weight)
        return self

    def _fit(self, X: np.ndarray, weights: np.ndarray) -> None:
        """Choose the voters, and end with `_label_all`."""
        raise NotImplementedError

    def predict(self, X: np.ndarray) -> np.ndarray:
        """Return the vote of the five nearest voters, weighted by their inverse distances."""
        from sklearn.neighbors import NearestNeighbors

        # Searches by matrix product lose their digits far from the origin.
        origin = self.voters_.mean(axis=0)
        search = NearestNeighbors(n_neighbors=min(_VOTES, len(self.voters_)))
        search.fit(self.voters_ - origin)
        labels = np.empty(len(X), np.int32)
        for start in range(0, len(X), _BLOCK_ROWS):
            block = slice(start, start + _BLOCK_ROWS)
            distances, nearest = search.kneighbors(X[block] - origin)
            choices = self.voter_labels_[nearest]
            votes = np.divide(
                distances[:, :1], distances, out=np.ones(nearest.shape), where=distances > 0
            )
            support = ((choices[:, :, None] == choices[:, None, :]) * votes[:, None, :]).sum(axis=2)
            winners = choices[np.arange(len(choices)), support.argmax(axis=1)]
            labels[block] = np.where(distances[:, 0] > self.reach_, NOISE, winners)
        return labels

    def _sample(self, weights: np.ndarray, limit: int) -> np.ndarray:
        rows = np.flatnonzero(weights)
        if len(rows) <= limit:
            return rows
        return np.sort(np.random.default_rng(self.random_state).choice(rows, limit, replace=False))

    def _label_all(
        self, X: np.ndarray, weights: np.ndarray, rows: np.ndarray, labels: np.ndarray
    ) -> np.ndarray:
        """Let the voters label all but `rows`, and number the clusters by falling weight.

        Returns the new number for each old one, with noise last.
        """
        self.n_features_in_ = X.shape[1]
        all_labels = np.full(len(X), NOISE - 1, np.int32)
        all_labels[rows] = labels
        if (rest := all_labels < NOISE).any():
            all_labels[rest] = self.predict(X[rest])
        count = int(self.voter_labels_.max()) + 1
        totals = np.bincount(all_labels + 1, weights, count + 1)[1:]
        means = group_means(self.voters_, self.voter_labels_, count)
        numbers = np.r_[standard_order(totals, means).argsort(), NOISE].astype(np.int32)
        self.labels_, self.voter_labels_ = numbers[all_labels], numbers[self.voter_labels_]
        self.n_clusters_ = count
        return numbers

    def _check_stored(self) -> None:
        n_voters = stored_length(self.voters_, "voters_")
        for name in "n_features_in_", "n_clusters_":
            require(type(getattr(self, name)) is int, f"{name} is not an integer")
        require_floats(self, voters_=(n_voters, self.n_features_in_))
        require_array(self.voter_labels_, (n_voters,), "voter_labels_", INTEGERS)
        require_indices(self.voter_labels_, NOISE, self.n_clusters_, "voter_labels_")
        require_type(self.reach_, float, "reach_")
        require(self.reach_ >= 0, "reach_ is not a distance")


def are_tiny(sizes: np.ndarray) -> np.ndarray:
    """Return which clusters have too small a share of the rows to count as a group."""
    return np.asarray(sizes <= 0.04 * sizes.mean())


def group_means(
    matrix: np.ndarray, labels: np.ndarray, k: int, weights: np.ndarray | None = None
) -> np.ndarray:
    """Return each cluster's mean row, without the noise. An empty cluster gets zeros."""
    import scipy.sparse

    weights = np.ones(len(labels)) if weights is None else weights
    members = scipy.sparse.csc_array(
        (weights, labels + 1, np.arange(len(labels) + 1)), (k + 1, len(labels))
    )
    totals = members.sum(axis=1)
    return np.asarray((members @ matrix) / np.where(totals > 0, totals, 1)[:, None])[1:]
