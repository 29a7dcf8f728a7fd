"""Whether a cluster differs from the whole by more than chance.

Dunn, "Multiple comparisons among means", JASA 56, 1961.
"""

import numpy as np
from scipy.special import betainc, stdtr

_FALSE_ALARMS = 0.01  # the chance that any of a report's comparisons passes by luck


def are_real(p_values: np.ndarray, n_comparisons: int) -> np.ndarray:
    """Mark the p-values that pass after Bonferroni's correction."""
    return p_values * n_comparisons < _FALSE_ALARMS


def share_p_values(shares: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Return two-sided p-values by cluster. Both arrays end with the entry for all rows.

    A cluster's count is hypergeometric. Its two binomial approximations are both too wide, and
    unlike it they take the fractional counts that weights give.
    """
    size, total = sizes[:-1], sizes[-1]
    is_above = shares[:-1] > shares[-1]
    # Too few of one value are too many of the others.
    own, usual = (np.where(is_above, share, 1 - share) for share in (shares[:-1], shares[-1]))
    count = own * size
    with np.errstate(invalid="ignore", divide="ignore"):
        by_rows = betainc(count, size - count + 1, usual)
        by_holders = betainc(count, usual * total - count + 1, size / total)
    return np.fmin(2 * np.fmin(by_rows, by_holders), 1)


def mean_p_values(effects: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Return two-sided p-values by cluster, for effects in standard deviations of the whole."""
    size, total = sizes[:-1], sizes[-1]
    with np.errstate(invalid="ignore", divide="ignore"):
        scores = np.abs(effects) * np.sqrt(size * (total - 1) / (total - size))
    # Few degrees of freedom allow for a long tail, which one row can bring into a small cluster.
    return np.where(size < total, np.fmin(2 * stdtr(size - 1, -scores), 1), 1)
