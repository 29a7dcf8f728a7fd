"""Vectors encoded once for approximate scores: as small integers with a step each, or as floats."""

from typing import NamedTuple

import numpy as np

from steinhaus.base import tuning
from steinhaus.base.arrays import Array
from steinhaus.base.scratch import read_only, round_up
from steinhaus.base.threads import run_spans
from steinhaus.core.layouts import NORM, STEP, ZERO, Frame
from steinhaus.core.scoring.encode import encode_row, prefetch_dense
from steinhaus.core.scoring.workspace import new_codes
from steinhaus.jit.compiler import inline, kernel
from steinhaus.jit.cpu import INTEGERS_PER_WORD, SCREEN_PAYS, WIDTH
from steinhaus.jit.simd import Vector, convert, lane_sum, load, multiply_add, splat

#: The type of the integers in a word.
INTEGER = np.int8 if INTEGERS_PER_WORD == 4 else np.int16


class Vectors(NamedTuple):
    """Encoded vectors, one per row, in the frame's units and padded with zeros."""

    words: Array  # as they are multiplied
    values: Array  # the same memory, one value per column; a vector is these times its STEP
    terms: Array
    n_words: int  # without the padding
    n_columns: int


def integers_pay(n_columns: int) -> bool:
    return SCREEN_PAYS and tuning.INDEX_MIN_INTEGER_COLUMNS <= n_columns <= 2**16


def new_vectors(count: int, n_columns: int, as_integers: bool) -> Vectors:
    per_word = INTEGERS_PER_WORD if as_integers else 1
    width = round_up(n_columns, WIDTH) // per_word
    words, terms = new_codes(count, width, np.int32 if as_integers else np.float32)
    values = words.view(INTEGER) if as_integers else words
    return Vectors(words, values, terms, -(-n_columns // per_word), n_columns)


def new_vectors_like(like: Vectors, count: int) -> Vectors:
    return new_vectors(count, like.n_columns, like.words.dtype == np.int32)


def encode_into(
    vectors: Vectors, points: Array, frame: Frame, n_threads: int, chosen: Array | None = None
) -> Vectors:
    """Encode the points, or those with the `chosen` int32 indices, and return `vectors`."""
    indices = np.arange(len(points), dtype=np.int32) if chosen is None else chosen
    points = read_only(points)
    run_spans(
        lambda start, stop, _: encode_vectors(points, indices, start, stop, frame, vectors),
        len(indices),
        tuning.ENCODE_WORK * len(indices) * (vectors.n_columns + 4 * WIDTH),
        n_threads,
    )
    return vectors


@inline
def encode_vector(points: Array, point: int, frame: Frame, vectors: Vectors, slot: int) -> None:
    vectors.terms[slot, STEP] = 1
    encode_row(points, point, frame, vectors.words, vectors.terms, slot)
    # With the norm of the rounded vector, a score is the distance between rounded vectors. Its
    # error then shrinks with that distance, however far both lie from the origin.
    squares = splat(ZERO, WIDTH)
    for column in range(0, vectors.values.shape[1], WIDTH):
        steps = steps_of(vectors, slot, column)
        squares = multiply_add(steps, steps, squares)
    step = vectors.terms[slot, STEP]
    vectors.terms[slot, NORM] = lane_sum(squares) * step * step


@inline
def steps_of(vectors: Vectors, vector: int, column: int) -> Vector:
    """Return WIDTH coordinates of a vector, in units of its STEP."""
    return convert(load(vectors.values, (vector, column), WIDTH), np.float32)


@kernel
def encode_vectors(
    points: Array, chosen: Array, start: int, stop: int, frame: Frame, vectors: Vectors
) -> None:
    for slot in range(start, stop):
        prefetch_dense(points, chosen[min(slot + tuning.PREFETCH_ROWS // 2, stop - 1)])
        encode_vector(points, chosen[slot], frame, vectors, slot)
