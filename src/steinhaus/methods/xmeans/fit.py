"""X-means: split clusters while an information criterion improves.

Pelleg and Moore, "X-means: extending k-means with efficient estimation of the number of clusters",
ICML 2000.

Halving a region with many clusters gains no more than halving an even one, so the paper's method
often stops at its first step. Here the splitting looks further ahead, merging then walks back, and
the best solution on the way is kept.

A shared variance rewards cutting up the widest cluster, and separate variances reward peeling the
fringe off a dense one. Each errs towards too many clusters, so the one that wants fewer decides.
Both cut up the long clusters that correlated columns make. So they are also computed with a shape
that all clusters share, and that overrules them if it is clearly better with fewer clusters. So
does a spread of each cluster's own in each column, as counts have, whose variance is their mean.
"""

from typing import NamedTuple

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.core.centers import CenterSet
from steinhaus.core.dataset import Dataset
from steinhaus.core.lloyd import Observer, Step
from steinhaus.core.partition import LloydSteps
from steinhaus.core.passes import group_rows
from steinhaus.core.sampling.subsets import count_rows
from steinhaus.kmeans.fit import Fit, Solution, fit_from_starts
from steinhaus.kmeans.search.effort import improve_fit
from steinhaus.kmeans.search.resizing import shrunk
from steinhaus.kmeans.seeding.starts import Start, greedy_plusplus
from steinhaus.methods.xmeans.columns import ColumnModel
from steinhaus.metrics.information import VARIANCES, information
from steinhaus.metrics.scatter import Scatter, measure_scatter

_SPLIT_TRIES = 2
# Splits that do not pay go on up to this many clusters, or this many times the best number so far,
# as long as clusters keep this many rows on average.
_LOOK_AHEAD, _LOOK_AHEAD_FACTOR, _LEAST_ROWS = 128, 2, 5
# Further than this from the best k, merging takes long steps.
_NEAR = 8
# Halving a Gaussian raises a row's deviance by 0.37. Parting two that overlap raises it by less.
_CLEARLY_BETTER = 0.25


class _Split(NamedTuple):
    cluster: int
    halves: Array
    gain: float  # in the criterion, on the cluster's own rows
    saving: float  # in the cost


class _ScoredFit(NamedTuple):
    fit: Fit
    scores: Array  # under each of `VARIANCES`, for round clusters
    shaped_scores: Array  # per row, as in `ColumnModel.shape_deviances`

    @property
    def k(self) -> int:
        return len(self.fit.solution.centers)


class XMeansSearch:
    """The walk through the numbers of clusters, from that of `first`.

    Attributes
    ----------
    scores : dict
        For each k, the lowest criterion found under each of `VARIANCES`.
    """

    def __init__(
        self,
        first: Start,
        criterion: str,
        rng: np.random.Generator,
        max_iter: int,
        tol: float,
        observe: Observer | None,
    ) -> None:
        self.data = first.centers.data
        self.least = len(first.centers)
        self.criterion = criterion
        self.rng = rng
        self.max_iter = max_iter
        self.tol = tol
        self._observe = observe
        self._is_stopped = False
        self.columns = ColumnModel(self.data)
        self.scores: dict[int, Array] = {}
        # The best candidate under each of `VARIANCES`.
        self._best_round: dict[int, _ScoredFit] = {}
        self._best_shaped: dict[int, _ScoredFit] = {}
        self._visit(first)

    def run(self, most: int) -> None:
        n_rows = count_rows(self.data)
        while (k := self._k) < most and not self._is_stopped:
            splits = self._try_splits(self.latest.solution)
            chosen = sorted((split for split in splits if split.gain > 0), key=lambda s: -s.gain)
            if not chosen:
                horizon = max(_LOOK_AHEAD, _LOOK_AHEAD_FACTOR * self._best_k)
                n_more = max(min(horizon, n_rows // _LEAST_ROWS) - k, 0)
                chosen = sorted(splits, key=lambda split: -split.saving)[:n_more]
            if not chosen:
                break
            self._visit(self._split(chosen[: most - k]))
        while (k := self._k) > self.least and not self._is_stopped:
            step = 1 if abs(k - self._best_k) <= _NEAR else max(k // _NEAR, 1)
            self._visit(shrunk(self.latest.solution, max(k - step, self.least)))
        if not self._is_stopped:
            self._record(
                improve_fit(self.best, "normal", self.rng, "auto", self.max_iter, self.tol)
            )

    @property
    def best(self) -> Fit:
        best = min(self._best_round.values(), key=lambda candidate: candidate.k)
        shared = min(range(len(VARIANCES)), key=lambda shape: self._best_shaped[shape].k)
        # Spreads of their own cost each cluster more, so the rival may have any shape.
        for shape, rivals in (shared, [shared]), (len(VARIANCES), slice(None)):
            shaped = self._best_shaped[shape]
            share_cut = min(best.k / shaped.k - 1, 1)
            needed = shaped.shaped_scores[shape] + _CLEARLY_BETTER * share_cut
            if share_cut > 0 and needed < best.shaped_scores[rivals].min() < np.inf:
                best = shaped
        return best.fit

    @property
    def _k(self) -> int:
        return len(self.latest.solution.centers)

    @property
    def _best_k(self) -> int:
        return len(self.best.solution.centers)

    def _watch(self, partition: LloydSteps, history: list[Step]) -> bool:
        self._is_stopped = self._observe is not None and self._observe(partition, history)
        return self._is_stopped

    def _visit(self, start: Start) -> None:
        self._record(fit_from_starts([start], "auto", self.max_iter, self.tol, self._watch))

    def _record(self, fit: Fit) -> None:
        self.latest = fit
        scatter = measure_scatter(self.data, self.latest.solution.labels)
        scores = np.array([self._information(scatter, variance) for variance in VARIANCES])
        shaped = scores[0] / scatter.n_observations + self.columns.shape_deviances(fit.solution)
        new = _ScoredFit(fit, scores, shaped)
        for variance in range(len(VARIANCES)):
            if scores[variance] < self._best_round.setdefault(variance, new).scores[variance]:
                self._best_round[variance] = new
        for shape, score in enumerate(shaped):
            if score < self._best_shaped.setdefault(shape, new).shaped_scores[shape]:
                self._best_shaped[shape] = new
        self.scores[self._k] = np.minimum(scores, self.scores.get(self._k, scores))

    def _information(self, scatter: Scatter, variance: str = "shared") -> float:
        columns = self.columns
        return information(self.criterion, scatter, columns.n_dimensions, variance, columns.steps)

    def _score(self, data: Dataset, labels: Array) -> float:
        return self._information(measure_scatter(data, labels))

    def _try_splits(self, solution: Solution) -> list[_Split]:
        members, starts = group_rows(solution.labels, len(solution.centers))
        splits = []
        for cluster in np.flatnonzero((np.diff(starts) > 1) & (solution.weights > 0)):
            part = self.data.subset(members[starts[cluster] : starts[cluster + 1]])
            tries = (greedy_plusplus(part, 2, self.rng) for _ in range(_SPLIT_TRIES))
            halves = fit_from_starts(tries).solution
            if halves.weights.all():
                whole = np.zeros(part.n_rows, np.int32)
                gain = self._score(part, whole) - self._score(part, halves.labels)
                points = halves.centers.values.astype(np.float64) * self.data.frame.scale
                balance = np.prod(halves.weights / halves.weights.sum())
                saving = (
                    solution.weights[cluster] * balance * np.square(points[0] - points[1]).sum()
                )
                splits.append(_Split(int(cluster), halves.centers.values, gain, saving))
        return splits

    def _split(self, splits: list[_Split]) -> Start:
        kept = np.delete(self.latest.solution.centers.values, [s.cluster for s in splits], axis=0)
        return Start(CenterSet.at(self.data, np.concatenate([kept, *(s.halves for s in splits)])))
