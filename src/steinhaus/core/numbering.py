"""Numbering clusters so that the numbers do not depend on the seed."""

import numpy as np

from steinhaus.base.arrays import Array


def standard_order(weights: Array, centers: Array, rows: Array | None = None) -> Array:
    """Order the clusters by falling weight, then by centre. `rows` picks those of `centers`."""
    order = np.argsort(-weights, kind="stable")
    ranked = weights[order]
    repeats = ranked[1:] == ranked[:-1]
    if repeats.any():
        is_tied = np.append(repeats, False)
        is_tied[1:] |= repeats
        tied = order[is_tied]
        tied = tied[_by_coordinates(centers, tied if rows is None else rows[tied])]
        order[is_tied] = tied[np.argsort(-weights[tied], kind="stable")]
    return order


def _by_coordinates(centers: Array, rows: Array, n_columns: int = 16) -> Array:
    # As big-endian integers with the sign folded in, rows compare like byte strings, in one sort.
    bits = (centers[rows, :n_columns].astype(np.float64) + 0.0).view(np.int64)
    keys = (bits ^ (bits >> 63 | np.int64(-(2**63)))).astype(">i8")
    keys = keys.view(f"V{8 * bits.shape[1]}").ravel()
    order = keys.argsort(kind="stable")
    # The first columns nearly always decide.
    if n_columns < centers.shape[1] and (keys[order[1:]] == keys[order[:-1]]).any():
        return _by_coordinates(centers, rows, 16 * n_columns)
    return order
