"""The bundles of arrays that the kernels of a batch take."""

from typing import NamedTuple

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.base.scratch import aligned_zeros, round_up
from steinhaus.core.layouts import N_TERMS, STRIDE, Codes, Workspace
from steinhaus.core.scoring.workspace import new_codes, new_workspace
from steinhaus.jit.cpu import LANES, WIDTH


class Problems(NamedTuple):
    """The problems' rows, one problem after another."""

    rows: Array  # C-contiguous float32 or float64
    weights: Array  # float64, or empty
    first_rows: Array  # [problem], and the number of all rows
    first_centers: Array  # likewise


class Results(NamedTuple):
    centers: Array
    labels: Array  # each problem's count from 0
    inertias: Array


class Scratch(NamedTuple):
    """One thread's state of the problem at hand."""

    tiles: Workspace  # holds all the rows
    work: Workspace  # for scores, and for the exact labels
    origin: Array
    values: Array  # the means in the rows' type,
    codes: Codes  # and encoded
    trials: Codes  # the rows that are tried as the next centre
    offers: Array  # [trial, row]: the squared distance to the nearest centre, with that trial
    closest: Array  # the same for the centres so far
    tile_costs: Array  # the running sum of their weighted distances
    weights: Array  # relative to the largest; zero past the last row
    labels: Array
    means: Array  # in float64
    masses: Array  # the clusters' weights
    counts: Array  # their rows of positive weight


def new_scratch(most_rows: int, most_centers: int, n_columns: int, dtype: np.dtype) -> Scratch:
    n_words, n_tiles = round_up(n_columns, WIDTH), -(-most_rows // LANES)
    n_slots = n_tiles * LANES
    work = new_workspace(most_centers, n_words, new_codes(0, n_words, np.float32))
    tiles = work._replace(
        tile_words=aligned_zeros((n_tiles, n_words, LANES)),
        tile_terms=aligned_zeros((n_tiles, N_TERMS, LANES)),
        picked=np.zeros(n_slots, np.int32),
    )
    return Scratch(
        tiles=tiles,
        work=work,
        origin=aligned_zeros((n_words,), dtype),
        values=aligned_zeros((most_centers, n_columns), dtype),
        codes=new_codes(most_centers, n_words, np.float32),
        trials=new_codes(STRIDE, n_words, np.float32),
        offers=aligned_zeros((STRIDE, n_slots)),
        closest=aligned_zeros((n_slots,)),
        tile_costs=np.zeros(n_tiles),
        weights=aligned_zeros((n_slots,), np.float64),
        labels=aligned_zeros((n_slots,), np.int32),
        means=aligned_zeros((most_centers, n_words), np.float64),
        masses=np.zeros(most_centers),
        counts=np.zeros(most_centers, np.int64),
    )
