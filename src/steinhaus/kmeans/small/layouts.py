"""The arrays in which a small fit works."""

from typing import NamedTuple

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.base.scratch import aligned_zeros, round_up
from steinhaus.core.layouts import STRIDE, Codes, Workspace
from steinhaus.core.scoring.encode import FEW_COLUMNS
from steinhaus.core.scoring.workspace import NO_CODES, new_codes, new_workspace
from steinhaus.jit.cpu import LANES, WIDTH

# Per cluster, in `Sweeps.stats`:
MASS = 0
COUNT = 1  # rows of positive weight
STALE = 2  # the weight that has come or gone since the centre was put on the mean
JOINING = 3  # the share of its squared distance that a row of weight 1 adds by joining
N_STATS = 4


class Sweeps(NamedTuple):
    """The state of one run, beside its centres."""

    tiles: Workspace  # holds all the rows
    trials: Codes  # the rows that are tried as the next centre
    offers: Array  # [trial, row]: the squared distance to the nearest centre, with that trial
    closest: Array  # the same for the centres so far
    tile_costs: Array  # the running sum of their weighted distances
    weights: Array  # relative to the largest; zero past the last row
    labels: Array
    means: Array  # in float64
    stats: Array


def new_sweeps(most_rows: int, most_centers: int, n_columns: int) -> Sweeps:
    n_words, n_slots = round_up(n_columns, WIDTH), round_up(most_rows, LANES)
    # Few columns are read one by one, and so need no padding.
    tile_words = n_columns if n_columns <= FEW_COLUMNS else n_words
    per_row = aligned_zeros((STRIDE + 2, n_slots))
    return Sweeps(
        tiles=new_workspace(max(most_centers, STRIDE), tile_words, NO_CODES, n_slots // LANES),
        trials=new_codes(STRIDE, n_words, np.float32),
        offers=per_row[:STRIDE],
        closest=per_row[-2],
        tile_costs=np.empty(n_slots // LANES),
        weights=aligned_zeros((n_slots,), np.float64),
        labels=per_row[-1].view(np.int32),
        means=aligned_zeros((most_centers, n_words), np.float64),
        stats=np.zeros((most_centers, N_STATS)),
    )
