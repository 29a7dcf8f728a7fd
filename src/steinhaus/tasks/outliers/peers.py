"""What is usual in each peer group, and how far a row departs from it."""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csc_array

from steinhaus.tasks.outliers.evidence import EncodedRows
from steinhaus.tasks.outliers.grouping import TRIMMED_SHARE, assign, second_nearest
from steinhaus.tasks.outliers.zeros import differ, find_modes, two_part_deviations

_PRIOR_ROWS = 5  # the pooled variance counts as so many rows of each group
_LEAST_SPREAD = 0.2  # of the pooled one: where peers agree exactly, not every change is infinite
_MOST_SPREAD = 3  # of the pooled one: a loose group of outliers must not make all look normal
_BODY, _TAIL, _NORMAL_END = 2, 0.999, 3.29  # a tail runs from 2 spreads to that quantile
_RARE = 3  # the deviation of a level that 1% of the peers have
_CLEAR = 3  # a clear outlier is so many times as far above the median as the 95th percentile
_ROUNDS = 3
_SETTLED = 0.9  # the share of rows for which only the nearest group is tried
_BLOCK_CELLS = 1 << 16


@dataclass(frozen=True, eq=False)
class Peers:
    """The arrays have one row for each group."""

    centers: np.ndarray
    sizes: np.ndarray
    means: np.ndarray  # by measurement
    spreads: np.ndarray
    rarities: list[np.ndarray]  # by column with levels: each level's deviation, then an unknown's
    tails: np.ndarray  # by measurement alone: how much longer than a normal one its tail is
    doubt: float = math.inf  # the score above which a row may turn to its second nearest group
    # For the measurements that are mostly zero; None if there are none. See `zeros.py`.
    modes: np.ndarray | None = None
    mode_rarities: np.ndarray | None = None

    def standard_scores(self, encoded: EncodedRows, groups: np.ndarray) -> np.ndarray:
        """Return the absolute z-scores, with 0 for a missing value."""
        return np.fmax(np.abs(encoded.numbers - self.means[groups]) / self.spreads[groups], 0)

    def deviations(self, encoded: EncodedRows, groups: np.ndarray) -> np.ndarray:
        """Return each row's deviations: by measurement, by column with levels, by group size."""
        apart = self.standard_scores(encoded, groups)
        # Where good rows often stray far, straying means less; yet no less than in Student's t.
        if (self.tails > 1).any():
            shrunk = _BODY + (apart - _BODY) / self.tails
            apart = np.minimum(apart, np.maximum(shrunk, np.sqrt(5 * np.log1p(apart**2 / 4))))
        if self.modes is not None and self.mode_rarities is not None:
            limits = two_part_deviations(encoded.numbers, self.modes, self.mode_rarities[groups])
            apart = np.fmin(apart, limits)
        columns = zip(self.rarities, encoded.codes.T, strict=True)
        rare = (np.where(codes < 0, 0, rarities[groups, codes]) for rarities, codes in columns)
        return np.column_stack([apart, *rare, _as_deviation(self.sizes)[groups]])

    def scores(self, encoded: EncodedRows, groups: np.ndarray) -> np.ndarray:
        """Return the Euclidean norm of each row's deviations."""
        scores = np.empty(len(encoded))
        # Each column with levels takes a few calls for each block.
        step = max(2_000 if self.rarities else 1, _BLOCK_CELLS // self.centers.shape[1])
        for start in range(0, len(encoded), step):
            span = slice(start, start + step)
            squares = np.square(self.deviations(encoded.take(span), groups[span]), order="C")
            scores[span] = np.sqrt(squares.sum(axis=1))
        return scores

    def assign_and_score(self, encoded: EncodedRows) -> tuple[np.ndarray, np.ndarray]:
        """Return each row's group and score.

        A row near a border can be ordinary just beyond it, and unusual only in its nearest group.
        """
        groups = assign(self.centers, encoded)
        scores = self.scores(encoded, groups)
        high = np.flatnonzero(scores > self.doubt)
        seconds = second_nearest(self.centers, encoded.take(high))
        rows, seconds = high[seconds >= 0], seconds[seconds >= 0]
        others = self.scores(encoded.take(rows), seconds)
        is_lower = others < scores[rows]
        groups[rows[is_lower]], scores[rows[is_lower]] = seconds[is_lower], others[is_lower]
        return groups, scores


@dataclass(frozen=True)
class PeerLearner:
    """Measures groups around given centres."""

    n_levels: list[int]
    single_shares: list[float]  # of the rows whose value is no level, those that are alone with it
    resolutions: np.ndarray
    least_share: float  # of the rows, that make a peer group

    def from_trusted(self, centers: np.ndarray, encoded: EncodedRows) -> Peers:
        groups = assign(centers, encoded)
        modes, rarities = self._modes(encoded, groups, len(centers), discount=0)
        usual = _on_usual_side(encoded, groups, modes, rarities)
        peers = self._measure(centers, usual, groups, discount=0)
        ends = np.quantile(peers.standard_scores(encoded, groups), _TAIL, axis=0, method="lower")
        tails = np.maximum((ends - _BODY) / (_NORMAL_END - _BODY), 1)
        return replace(peers, tails=tails, modes=modes, mode_rarities=rarities)

    def from_contaminated(
        self, centers: np.ndarray, encoded: EncodedRows
    ) -> tuple[Peers, np.ndarray]:
        """Return the groups, measured without the clear outliers, and a mask of the other rows.

        This is the reweighting of Rousseeuw and Van Driessen, Technometrics 41, 1999.
        """
        groups = assign(centers, encoded)
        squares = (np.square(encoded.matrix - centers[groups]) * ~encoded.is_missing).sum(axis=1)
        is_ordinary = squares <= np.quantile(squares, 1 - TRIMMED_SHARE, method="lower")
        modes, rarities = self._modes(encoded, groups, len(centers), discount=1)
        usual = _on_usual_side(encoded, groups, modes, rarities)
        for _ in range(_ROUNDS):
            # A row must not make its own level look common, so each count is lowered by one.
            peers = self._measure(centers, usual.take(is_ordinary), groups[is_ordinary], 1)
            peers = replace(peers, modes=modes, mode_rarities=rarities)
            scores = peers.scores(encoded, groups)
            middle, high = np.quantile(scores[is_ordinary], [0.5, 1 - TRIMMED_SHARE])
            is_ordinary = scores <= max(middle + _CLEAR * (high - middle), _RARE)
        # Rows at a border were left out with the outliers, so no spread allows for them.
        return replace(peers, doubt=float(np.quantile(scores, _SETTLED))), is_ordinary

    def _modes(
        self, encoded: EncodedRows, groups: np.ndarray, k: int, discount: int
    ) -> tuple[np.ndarray | None, np.ndarray | None]:
        least = max(2, round(self.least_share * len(encoded)))
        modes = find_modes(encoded.numbers, self.resolutions, least)
        if np.isnan(modes[:, 0]).all():
            return None, None
        codes = np.where(np.isnan(encoded.numbers), -1, differ(encoded.numbers, modes[:, 0]))
        rarities = [_rarities(count_levels(each, groups, k, 2), discount) for each in codes.T]
        return modes, np.stack(rarities, axis=1)[..., :2]

    def _measure(
        self, centers: np.ndarray, encoded: EncodedRows, groups: np.ndarray, discount: int
    ) -> Peers:
        k = len(centers)
        means, spreads = _moments(encoded.numbers, groups, k)
        # A whole number stands for all that round to it.
        spreads = np.hypot(spreads, self.resolutions / 12**0.5)
        rarities = [
            _rarities(count_levels(codes, groups, k, n_levels), discount, single_share)
            for codes, n_levels, single_share in zip(
                encoded.codes.T, self.n_levels, self.single_shares, strict=True
            )
        ]
        sizes = np.maximum(np.bincount(groups, minlength=k), 1)
        return Peers(centers, sizes, means, spreads, rarities, np.ones(means.shape[1]))


def count_levels(codes: np.ndarray, groups: np.ndarray, k: int, n_levels: int) -> np.ndarray:
    """Count rows by group and level, with a last column for unknown levels."""
    cells = (groups * (n_levels + 1) + codes)[codes >= 0]
    return np.bincount(cells, minlength=k * (n_levels + 1)).reshape(k, -1)


def _on_usual_side(
    encoded: EncodedRows, groups: np.ndarray, modes: np.ndarray | None, rarities: np.ndarray | None
) -> EncodedRows:
    """Leave out the cells on the other side of a mode than most of their peers.

    In a group of both zeros and amounts, the gap between them would hide a far too large amount.
    """
    if modes is None or rarities is None:
        return encoded
    is_unusual = ~np.isnan(two_part_deviations(encoded.numbers, modes, rarities[groups]))
    return replace(encoded, numbers=np.where(is_unusual, np.nan, encoded.numbers))


def _moments(numbers: np.ndarray, groups: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the means and spreads by group and column, without the missing values."""
    members = csc_array(
        (np.ones(len(groups)), groups, np.arange(len(groups) + 1)), (k, len(groups))
    )
    is_known = ~np.isnan(numbers)
    values, sizes = np.where(is_known, numbers, 0), members @ is_known
    sums, counts = members @ values, sizes.sum(axis=0)
    middle = sums.sum(axis=0) / np.maximum(counts, 1)
    means = np.where(sizes, sums / np.maximum(sizes, 1), middle)
    values -= means[groups]
    values *= is_known
    squares = members @ np.square(values, out=values)
    overall = (squares + sizes * np.square(means - middle)).sum(axis=0) / np.maximum(counts, 1)
    overall = np.where(np.fmax.reduce(numbers) > np.fmin.reduce(numbers), overall, 1)
    pooled = squares.sum(axis=0) / np.maximum(counts - k, 1)
    pooled = np.where(pooled < 1e-20 * overall, _LEAST_SPREAD**2 * overall, pooled)
    variances = (squares + _PRIOR_ROWS * pooled) / (np.maximum(sizes - 1, 0) + _PRIOR_ROWS)
    variances = np.clip(variances, _LEAST_SPREAD**2 * pooled, _MOST_SPREAD**2 * pooled)
    return means, np.maximum(np.sqrt(np.where(sizes, variances, overall)), 1e-50)


def _rarities(counts: np.ndarray, discount: int, single_share: float = 1) -> np.ndarray:
    """Return each level's deviation in each group, from its smoothed share.

    A group with many levels is little surprised by another (Witten and Bell, IEEE Transactions on
    Information Theory 37, 1991), nor is a column with many single ones (Good, Biometrika 40, 1953).
    """
    n_rows = counts.sum()
    variety = np.maximum(np.count_nonzero(counts, axis=1), 1)[:, None]
    # The last column holds all values that are too rare to be stored; each counts as unseen.
    n_single = single_share * counts[:, -1].sum()
    counts = counts * (np.arange(counts.shape[1]) < counts.shape[1] - 1)
    totals = counts.sum(axis=0)
    overall = np.maximum(totals - discount, max(0.5, (totals == 1).sum() + n_single - discount))
    weights = np.maximum(counts - discount, 0) + variety * overall / (n_rows + 1)
    deviations = _as_deviation(weights)
    # A root of a logarithm grows too slowly for an unseen level to stand out among many columns.
    powers = (totals <= discount).astype(float)
    # Among the rows to be scored, the last column stands out only as far as its values are single.
    powers[-1] = single_share if discount else 1
    return np.asarray(deviations * np.maximum(deviations / _RARE, 1) ** powers)


def _as_deviation(weights: np.ndarray) -> np.ndarray:
    """Return z at which a normal density is to its peak as each weight is to the largest."""
    return np.asarray(np.sqrt(2 * np.log(weights.max(axis=-1, keepdims=True) / weights)))
