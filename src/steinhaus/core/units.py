"""The units in which the engine measures a set of rows, wherever those live."""

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from steinhaus.base import tuning
from steinhaus.base.arrays import Array
from steinhaus.base.errors import InputError
from steinhaus.base.scratch import aligned_zeros, round_up
from steinhaus.base.threads import default_thread_count
from steinhaus.core.layouts import Codes, Frame
from steinhaus.core.means.sums import UNIT
from steinhaus.core.scoring.scores import tolerance_for
from steinhaus.core.scoring.workspace import new_codes
from steinhaus.jit.cpu import WIDTH

#: So many rows are enough to place the frame's origin.
ORIGIN_SAMPLE = 256
# Exact sums end at 2 to this power, where squares underflow.
_LOWEST_PLACE = -640
# Weights may span 2 to this power, about 1e100, whatever the values are.
_SAFE_WEIGHT_SPAN = 333
# Beyond this span the square of a light cluster's sum underflows, and beyond that the weights do.
_SPAN_ON_SPHERE, _MOST_WEIGHT_SPAN = 540, 1022


class WeightSummary(NamedTuple):
    exponent: int  # all weights are below 2 to this power,
    grain: int  # and whole multiples of 2 to this one
    total: float  # in units of 2 ** exponent
    least: int = 1  # the exponent of the lightest weight above zero

    @classmethod
    def of(cls, weights: Array) -> "WeightSummary":
        exponent = math.frexp(weights.max())[1]
        is_whole = np.array_equal(weights, np.rint(weights))
        least = math.frexp(weights[weights > 0].min(initial=weights.max()))[1]
        grain = 0 if is_whole else least - 53
        return cls(exponent, grain, float(np.ldexp(weights, -exponent).sum()), least)

    @classmethod
    def merged(cls, parts: Sequence["WeightSummary"]) -> "WeightSummary":
        """Merge the summaries of several sets of rows, some of which have weight."""
        parts = [part for part in parts if part.total]
        exponent = max(part.exponent for part in parts)
        total = math.fsum(math.ldexp(part.total, part.exponent - exponent) for part in parts)
        grain, least = min(part.grain for part in parts), min(part.least for part in parts)
        return cls(exponent, grain, total, least)

    def check_span(self, most: int = _MOST_WEIGHT_SPAN) -> None:
        """Refuse weights of which the heaviest is over 2 ** `most` times the lightest."""
        if (span := self.exponent - self.least) > most:
            found, limit = (int(bits * math.log10(2)) for bits in (span + 1, most))
            raise InputError(
                f"The weights span a factor of about 1e{found}, and the limit for exact results on "
                f"these rows is 1e{limit}. Set the lightest weights to zero."
            )


class DataSummary(NamedTuple):
    """What one pass over all the rows found."""

    n_rows: int
    n_columns: int
    dtype: np.dtype  # float32 or float64
    longest_row: int  # in stored values
    largest: float  # magnitude, also of the further points that the frame must hold
    smallest: float  # magnitude above zero
    sample: Array | None  # some rows, near which the origin is put; None leaves it at zero
    weights: WeightSummary | None
    on_sphere: bool  # rows and centres have unit length


def _typical_point(points: Array, scale: float) -> Array:
    """Return the mean of a sample without its outliers. Only speed depends on it."""
    count = min(len(points) // 64 + 24, ORIGIN_SAMPLE)
    sample = np.multiply(points[:: len(points) // count + 1], scale, dtype=np.float64)
    mean = np.add.reduce(sample) / len(sample)
    spread = np.add.reduce(np.square(sample - mean), axis=1)
    ranked = np.sort(spread)
    limit = 16 * ranked[len(ranked) // 2]
    return mean if ranked[-1] <= limit else sample[spread <= limit].mean(axis=0)


class Units:
    """All that centres need to know about their rows.

    Kernels measure in a frame whose scale, a power of two, brings the largest value near 2^30, and
    weights are scaled to at most 1. `true_cost` converts back. On the sphere it also halves costs,
    which makes them cosine distances.
    """

    is_sparse = False

    def __init__(self, summary: DataSummary, n_threads: int | None, memory: int) -> None:
        self.summary = summary
        self.memory = memory
        self.n_rows, self.n_columns, self.dtype = summary[:3]
        self.on_sphere = summary.on_sphere
        self.n_threads = n_threads or default_thread_count()
        #: What one row costs to read, in multiply-adds.
        self.row_work: float = self.n_columns + 8

        exponent = 1 - math.frexp(summary.largest / UNIT)[1]
        scale = math.ldexp(1, min(exponent, 126 if self.dtype == np.float32 else 1000))
        width = 0 if summary.sample is None else round_up(self.n_columns, WIDTH)
        origin = aligned_zeros((width,), self.dtype)
        if summary.sample is not None:
            origin[: self.n_columns] = _typical_point(summary.sample, scale)
        self.frame = Frame(origin, scale, tolerance_for(summary.longest_row))
        #: Squared distances below this are rounding errors, from the scaling to unit length.
        self.noise = 0.0
        if self.on_sphere:
            self.noise = ((2 * float(np.finfo(self.dtype).eps) + 1e-14) * scale) ** 2

        if summary.weights:
            summary.weights.check_span()
        self.weight_exponent, self._weight_grain, self.total_weight, _ = (
            summary.weights or WeightSummary(0, 0, self.n_rows)
        )

    @property
    def shape(self) -> tuple[int, int]:
        return self.n_rows, self.n_columns

    def pass_work(self, n_centers: int) -> float:
        """Return the multiply-adds of reading all rows and scoring them against so many centres."""
        return self.n_rows * self.row_work * (n_centers + tuning.LOAD_WORK)

    def true_cost(self, cost: float) -> float:
        """Convert a weighted sum of squared distances to the data's units."""
        exponent = self.weight_exponent - 2 * (math.frexp(self.frame.scale)[1] - 1)
        try:
            return math.ldexp(cost, exponent - self.on_sphere)
        except OverflowError:
            raise InputError(
                "The inertia exceeds float64. Rescale the data or the weights."
            ) from None

    def true_weights(self, weights: Array) -> Array:
        return np.ldexp(weights, self.weight_exponent)

    def points(self, rows: Array) -> Array:
        """Return some rows as a dense array, if this process can reach them."""
        raise NotImplementedError

    def screen_codes(self, n_words: int) -> Codes:
        """Return the rows as the screen's integers, if they are kept."""
        return new_codes(0, n_words, np.int32)

    @functools.cached_property
    def rounders(self) -> Array:
        """Return the places at which `core.means.sums` cuts values, down to their lowest bit."""
        digits = np.finfo(self.dtype).nmant + 1
        top = math.frexp(UNIT)[1]
        lowest = math.frexp(min(self.summary.smallest * self.frame.scale, UNIT))[1] - digits
        if self.summary.weights:
            # A cluster may hold only the lightest rows, and its sums need all their digits.
            most = max(lowest - _LOWEST_PLACE, _SAFE_WEIGHT_SPAN)
            self.summary.weights.check_span(min(most, _SPAN_ON_SPHERE) if self.on_sphere else most)
        lowest += self._weight_grain - self.weight_exponent
        # Each row adds a product and its rounding error.
        per_limb = 51 - self.summary.n_rows.bit_length()
        n_limbs = -(-(top - max(lowest, _LOWEST_PLACE)) // per_limb)
        return np.array([math.ldexp(1.5, 52 + top - per_limb * (i + 1)) for i in range(n_limbs)])
