"""The bundles of arrays that kernels take."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.base.errors import InputError
from steinhaus.base.scratch import read_only
from steinhaus.jit.argument_types import is_array
from steinhaus.jit.compiler import Function, by_type

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# What is kept about each encoded vector v. Float32 words need only the first.
NORM = 0  # at most |v|^2, less the share of a score's rounding error that v causes
LENGTH = 1  # at least |v| + RESIDUAL
STEP = 2  # v is about STEP times its integers
RESIDUAL = 3  # at least the length of what the integers miss
TOTAL = 4  # the sum of the integers
N_TERMS = 8  # padded, so that they are one vector

#: Centres that one pass over a tile scores. Lists of centres are padded by this many.
STRIDE = 6

#: float64 values that exact distances and sums take at a time, on every processor.
OCTET = 8

#: Covers underflow in float32. Scaled values reach 2^30, so real distances dwarf it.
FLOOR: np.float32 = np.float32(2.0**-90)
INFINITY = np.float32(np.inf)
ZERO = np.float32(0)


class Csr(NamedTuple):
    """Sparse rows with sorted, distinct column indices."""

    data: Array
    indices: Array  # int32
    indptr: Array  # int64


class Frame(NamedTuple):
    """Vectors are scored as `v * scale - origin`, and all distances are in these units."""

    origin: Array
    scale: float  # a power of two, so that it changes no digit
    tolerance: np.float32  # a score of x and c is off by at most this times |x|^2 + |c|^2


class Codes(NamedTuple):
    """Encoded vectors, one per row."""

    words: Array
    terms: Array


class Centers(NamedTuple):
    """Centres as they are, and encoded for scoring, one per row."""

    values: Array
    words: Array  # float32, or packed integers for the screen
    terms: Array
    frame: Frame


class SparseCenters(NamedTuple):
    """Centres for sparse rows."""

    values: Array
    columns: Array  # [column, centre]: scaled, in float32
    norms: Array  # |c|^2 in float64
    occupied: Array  # one bit for each OCTET of columns in which a centre may be non-zero
    frame: Frame


class Workspace(NamedTuple):
    """One thread's scratch for a batch of tiles. A tile holds LANES rows, one per lane."""

    words: Array  # [row, word]: encoded rows
    terms: Array  # [row, term]
    tile_words: Array  # [tile, word, lane]
    tile_terms: Array  # [tile, term, lane]
    scores: Array  # [tile, candidate, lane]: at most the squared distances
    candidates: Array  # the centres to score
    picked: Array  # the rows of the batch
    labels: Array  # per row of the batch: its nearest candidate,
    nearest: Array  # at least the squared distance to that,
    second: Array  # and at most the squared distance to any other
    codes: Codes  # of all the rows that may be picked, or empty
    best: Array  # per lane, during a recheck: the rough distance to the label so far


class Sums(NamedTuple):
    """Exact weighted sums of each cluster's rows, in several copies for several threads."""

    limbs: Array  # [copy, cluster, limb, column]; the column after the last holds the weight
    touched: Array  # [copy, cluster]: whether rows came or went since the centre last moved
    rounders: Array  # per limb: adding and subtracting this rounds to the limb's unit


class Moves(NamedTuple):
    """Per cluster: what moving its centre to the mean did."""

    weights: Array
    squared_shifts: Array
    savings: Array  # by how much the cluster's cost fell


Rows = Array | Csr
AnyCenters = Centers | SparseCenters


def by_layout(dense: Function, sparse: Function) -> Function:
    """Declare an inlined function with one body for dense rows and one for sparse rows."""
    return by_type(lambda rows, *_: dense if is_array(rows) else sparse)


def read_only_csr(matrix: "csr_array") -> Csr:
    """Return the arrays of a SciPy CSR matrix as kernels take them, copied only if need be."""
    if matrix.shape[1] >= 2**31:
        raise InputError(f"X has {matrix.shape[1]:,} columns, but fewer than 2**31 are supported.")
    indices, indptr = np.asarray(matrix.indices, np.int32), np.asarray(matrix.indptr, np.int64)
    return Csr(*map(read_only, (matrix.data, indices, indptr)))
