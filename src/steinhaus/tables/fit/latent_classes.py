"""How many groups there are in a table of nothing but categories.

Its rows lie on a lattice, where every measure of distance favours one cluster for each combination
of values. A group is rather what makes the columns depend on each other: a latent class.

Goodman, "Exploratory latent structure analysis using both identifiable and unidentifiable models",
Biometrika 61, 1974.
"""

import numpy as np
from scipy import sparse
from scipy.special import logsumexp

from steinhaus.tables.prepare.rows import LoadedRows

_STEPS = 40
_PRIOR = 0.01  # rows of each value in each class, which keeps the logarithms finite
_MIN_GAIN = 0.04  # of the best gain, for one more class; in many rows, any gain is significant


def count_classes(rows: LoadedRows, starts: dict[int, np.ndarray]) -> int:
    """Return the best k by BIC, starting each from its labels, or 1 if none beats one class."""
    places = rows.preparation.mixed(rows.matrix).apply(lambda column: column.cat.codes).to_numpy()
    widths = np.array([len(feature.names) + 1 for feature in rows.preparation.features])
    cells = (places + (widths.cumsum() - widths)).ravel()
    indicators = sparse.csr_array(
        (np.ones(len(cells)), cells, np.arange(0, len(cells) + 1, len(widths))),
        (len(rows), widths.sum()),
    )
    weights = np.ones(len(rows)) if rows.weights is None else rows.weights
    if (weights % 1).any():  # only whole weights count rows
        weights = weights / weights.mean()
    n_free = len(np.unique(cells)) - len(widths)

    def score(k: int, labels: np.ndarray) -> float:
        members = np.eye(k)[labels] * weights[:, None]
        for _ in range(_STEPS if k > 1 else 1):
            counts = indicators.T @ members + _PRIOR
            sizes = members.sum(axis=0) + _PRIOR
            shares = counts / np.add.reduceat(counts, widths.cumsum() - widths).repeat(widths, 0)
            joint = indicators @ np.log(shares) + np.log(sizes / sizes.sum())
            likelihoods = logsumexp(joint, axis=1, keepdims=True)
            members = np.exp(joint - likelihoods) * weights[:, None]
        penalty = (k * (n_free + 1) - 1) * np.log(weights.sum()) / 2
        return float((weights * likelihoods[:, 0]).sum() - penalty)

    single = score(1, np.zeros(len(rows), int))
    gains = {k: score(k, labels) - single for k, labels in starts.items() if k > 1}
    if (best := max(gains.values(), default=0)) <= 0:
        return 1
    return max(gains, key=lambda k: gains[k] - _MIN_GAIN * best * k)
