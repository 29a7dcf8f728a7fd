"""The shapes of a silhouette plot (Rousseeuw, J. Comput. Appl. Math. 20, 1987)."""

import numpy as np

from steinhaus.base.arrays import Array

_MOST_STEPS = 200


def silhouette_bands(values: Array, places: Array, shares: Array) -> list[tuple[Array, Array]]:
    """Return for each cluster the edges of its steps, and their descending silhouettes.

    `places` numbers the rows' clusters without gaps, and `shares` are their weights.
    """
    counts = np.bincount(places)
    bands, top = [], 0.0
    for rows in np.split(np.lexsort((-values, places)), counts.cumsum()[:-1]):
        shown = np.linspace(0, len(rows) - 1, min(len(rows), _MOST_STEPS)).astype(int)
        edges = top + np.append(0, shares[rows].cumsum()[shown])
        bands.append((edges, values[rows[shown]]))
        top = edges[-1] + 0.1 / len(counts)
    return bands
