"""The statistics of a weighted column of any length, in bounded memory."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from steinhaus.tables.store import spans
from steinhaus.tables.store.spans import Source
from steinhaus.tables.store.table import Column

MAX_VALUE = 1e150  # in a table; squares of larger values overflow
_SORTED_AT_ONCE = 2**19
_BIN_BITS = 16
_HASHED_AT_ONCE = 2**22


@dataclass(frozen=True, eq=False)
class Distribution:
    """Values that are NaN, or have no weight, do not count.

    >>> numbers = Distribution(np.array([1, np.nan, 2, 9]), np.array([1.0, 5, 1, 2]))
    >>> numbers.count, numbers.mean(), numbers.quantile(0.5), numbers.high
    (3, 5.25, 5.5, 9.0)
    """

    values: Source
    weights: Source | None = None

    def __iter__(self) -> Iterator[tuple[np.ndarray, np.ndarray | None]]:
        return iter(self._whole or self._counted_parts())

    @cached_property
    def _whole(self) -> list[tuple[np.ndarray, np.ndarray | None]]:
        """Return the parts if they are the column itself, so that keeping them takes no memory."""
        values, weights = self.values, self.weights
        if not (spans.is_in_memory(values, weights) and len(values)):
            return []
        if np.count_nonzero(np.isnan(values)) or not (weights is None or np.all(weights)):
            return []
        return [(part, its_weights) for part, its_weights in spans.parts(values, weights)]

    def _counted_parts(self) -> Iterator[tuple[np.ndarray, np.ndarray | None]]:
        for values, weights in spans.parts(self.values, self.weights):
            counts = ~np.isnan(values) if weights is None else ~np.isnan(values) & (weights > 0)
            if not counts.all():
                values, weights = values[counts], None if weights is None else weights[counts]
            if len(values):
                yield values, weights

    def map(self, compute: Callable[[np.ndarray], np.ndarray]) -> "Distribution":
        return Distribution(spans.derived(compute, self.values), self.weights)

    @cached_property
    def _extent(self) -> tuple[int, float, float, float]:
        count, weight = 0, 0.0
        low, high = math.inf, -math.inf
        for values, weights in self:
            count += len(values)
            weight += len(values) if weights is None else float(weights.sum())
            low, high = min(low, float(values.min())), max(high, float(values.max()))
        return count, weight, low, high

    @property
    def count(self) -> int:
        return self._extent[0]

    @property
    def is_complete(self) -> bool:
        return self.count == len(self.values)

    @property
    def low(self) -> float:
        return self._extent[2]

    @property
    def high(self) -> float:
        return self._extent[3]

    def sum(self, compute: Callable[[np.ndarray], np.ndarray]) -> float:
        return math.fsum(
            (compute(values) if weights is None else compute(values) * weights).sum()
            for values, weights in self
        )

    def mean(self, compute: Callable[[np.ndarray], np.ndarray] = np.asarray) -> float:
        return self.sum(compute) / self._extent[1]

    def all(self, test: Callable[[np.ndarray], np.ndarray]) -> bool:
        return all(test(values).all() for values, _ in self)

    @cached_property
    def mean_and_deviation(self) -> tuple[float, float]:
        mean = self.mean()
        size = max(self.high - mean, mean - self.low) or 1.0  # keeps tiny values' squares above 0
        return mean, size * self.mean(lambda values: ((values - mean) / size) ** 2) ** 0.5

    def distinct(self, enough: int) -> np.ndarray:
        """Return the distinct values, stopping once there are `enough`."""
        found = np.empty(0)
        for values, _ in self:
            if len(found := np.union1d(found, values)) >= enough:
                break
        return found

    def has_repeats(self) -> bool:
        """Return whether a value repeats. To save memory, each pass reads one hash's values."""
        n_passes = self.count // _HASHED_AT_ONCE + 1
        for wanted in range(n_passes):
            found = []
            for values, _ in self:
                hashes = (values + 0.0).view(np.uint64) * np.uint64(0x9E3779B97F4A7C15) >> 40
                found.append(chosen := values[hashes % n_passes == wanted])
                if len(np.unique(chosen)) < len(chosen):
                    return True
            if found and not np.diff(np.sort(np.concatenate(found))).all():
                return True
        return False

    def quantile(self, share: float) -> float:
        """Return the exact quantile, as the function `quantile` defines it."""
        if self.count <= _SORTED_AT_ONCE:
            values, weights = zip(*self, strict=True)
            joined = None if self.weights is None else np.concatenate(weights)
            return quantile(np.concatenate(values) if values[1:] else values[0], share, joined)
        wanted = share * self._extent[1]
        lowest, reached = self._first_to_reach(wanted)
        if reached > wanted or lowest == self.high:
            return lowest
        above = min(values.min(initial=np.inf, where=values > lowest) for values, _ in self)
        return (lowest + float(above)) / 2

    def _first_to_reach(self, wanted: float) -> tuple[float, float]:
        """Return the lowest value whose cumulative weight reaches `wanted`, and that weight.

        Each pass narrows the range to one bin of a histogram over the values' bits.
        """
        low, high = _ranks(np.array([self.low, self.high])).tolist()
        below = 0.0
        while True:
            shift = max(0, (high - low).bit_length() - _BIN_BITS)
            totals = np.zeros(((high - low) >> shift) + 1)
            for values, weights in self:
                ranks = _ranks(values)
                inside = (ranks >= low) & (ranks <= high)
                bins = ((ranks[inside] - np.uint64(low)) >> shift).astype(np.intp)
                sums = np.bincount(bins, None if weights is None else weights[inside])
                totals[: len(sums)] += sums
            filled = np.flatnonzero(totals)
            reached = below + totals[filled].cumsum()
            at = min(int(reached.searchsorted(wanted)), len(filled) - 1)
            below = reached[at - 1] if at else below
            low += int(filled[at]) << shift
            high = min(high, low + (1 << shift) - 1)
            if low == high:
                bits = low ^ 2**63 if low >= 2**63 else ~low % 2**64
                return float(np.uint64(bits).view(np.float64)), float(reached[at])


def distribution_of(column: Column) -> Distribution:
    """Return that of a column's numbers, whose count and extremes are then found only once."""
    found: Distribution | None = column.memo.get("distribution")
    if found is None:
        values = np.empty(0) if column.values is None else column.values
        found = column.memo["distribution"] = Distribution(values)
    return found


def distribution_from(column: Column, values: Source, weights: Source | None) -> Distribution:
    """Return that of values read from a column, which is the column's own if they are unchanged."""
    is_own = values is column.values and weights is None
    return distribution_of(column) if is_own else Distribution(values, weights)


def _ranks(values: np.ndarray) -> np.ndarray:
    """Return integers that are in the same order as the values."""
    bits = (values + 0.0).view(np.int64)  # adding 0 turns -0 into 0
    return (bits ^ (bits >> 63 | np.int64(-(2**63)))).view(np.uint64)


def quantile(values: np.ndarray, share: float, weights: np.ndarray | None) -> float:
    """Return the mean of the lowest and the highest value that split the weight at that share."""
    if weights is None:
        # NumPy's "averaged_inverted_cdf", whose set-up takes longer than sorting a short column.
        place = share * len(values)
        at = max(math.ceil(place) - 1, 0)
        ordered = np.partition(values, at)
        low = float(ordered[at])
        high = float(ordered[at + 1 :].min()) if place == at + 1 < len(values) else low
        return low if low == high else high - (high - low) / 2
    lowest = np.quantile(values, share, weights=weights, method="inverted_cdf")
    highest = -np.quantile(-values, 1 - share, weights=weights, method="inverted_cdf")
    return float(lowest + highest) / 2
