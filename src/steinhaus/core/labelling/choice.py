"""Labelling rows by the fastest of three ways, which all give the same labels."""

import numpy as np

from steinhaus.base import tuning
from steinhaus.base.arrays import Array
from steinhaus.core.centers import CenterSet
from steinhaus.core.dataset import Dataset
from steinhaus.core.labelling.landmarks import choose_landmarks, label_by_landmarks
from steinhaus.core.labelling.projection import choose_projection, label_by_projection
from steinhaus.core.labelling.spans import Labelling, label_in_order
from steinhaus.core.passes import check_labeled, nearest_centers
from steinhaus.core.scoring.nearest import assign_all


def label_rows(centers: CenterSet[Dataset]) -> Array:
    """Return each row's exact label."""
    found = _label_with_pruning(centers, None)
    return nearest_centers(centers) if found is None else found.labels


def label_noting_ties(centers: CenterSet[Dataset], guesses: Array | None = None) -> Labelling:
    """Return the exact labels, sooner if there is a good guess at each."""
    if (found := _label_with_pruning(centers, guesses)) is not None:
        return found
    data = centers.data
    labels = np.empty(data.n_rows, np.int32)

    def scan(rows: Array, thread: int) -> int:
        span = int(rows[0]), int(rows[-1]) + 1
        return assign_all(data.rows, *span, centers.encoded, labels, centers.workspaces[thread])

    return Labelling(labels, label_in_order(scan, np.arange(data.n_rows, dtype=np.int32), centers))


def _label_with_pruning(centers: CenterSet[Dataset], guesses: Array | None) -> Labelling | None:
    if centers.data.is_sparse or len(centers) * centers.pair_work < tuning.LANDMARK_MIN_WORK:
        return None
    if (landmarks := choose_landmarks(centers)) is not None:
        return label_by_landmarks(centers, *landmarks)
    if (projection := choose_projection(centers)) is None:
        return None
    found = label_by_projection(centers, projection, guesses)
    check_labeled(found.labels)
    return found
