"""Whether the columns of a table of categories go together.

Its rows lie on a lattice, which always divides better than evenly spread points do. Groups show
rather in columns that depend on each other, so the G-tests of all pairs of columns are added up.

Wilks, "The likelihood test of independence in contingency tables", Annals of Mathematical
Statistics 6, 1935.
"""

import numpy as np
from scipy import sparse
from scipy.special import chdtrc

from steinhaus.tables.prepare.rows import LoadedRows

_CHANCE = 0.005


def are_associated(rows: LoadedRows) -> bool:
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
    counts = weights @ indicators
    pairs = sparse.triu(indicators.T @ (indicators * weights[:, None]), 1)
    expected = counts[pairs.row] * counts[pairs.col] / weights.sum()
    statistic = 2 * (pairs.data * np.log(pairs.data / expected)).sum()
    free = np.add.reduceat(counts > 0, widths.cumsum() - widths) - 1
    return bool(chdtrc((free.sum() ** 2 - np.square(free).sum()) / 2, statistic) < _CHANCE)
