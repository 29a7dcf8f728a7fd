"""A whole fit in a few passes: train on approximate scores, then label every row exactly."""

from collections.abc import Iterator
from typing import NamedTuple, Protocol

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.core.centers import CenterSet
from steinhaus.core.dataset import Dataset
from steinhaus.core.lloyd import Observer, Run, RunStore, Step, run_lloyd
from steinhaus.core.partition import LloydSteps
from steinhaus.core.remote import AnyDataset, new_partition
from steinhaus.core.restarts import best_run
from steinhaus.kmeans.fit import Fit, Solution
from steinhaus.kmeans.online.clusters import OnlineClusters
from steinhaus.kmeans.online.labelling import label_exactly
from steinhaus.kmeans.online.sample import Sample, draw_sample, load_sample, with_missed_rows
from steinhaus.kmeans.online.schedule import Schedule, count_exact_iterations
from steinhaus.kmeans.online.training import grown_clusters, run_epochs
from steinhaus.kmeans.seeding.starts import METHODS, Start

#: What `algorithm_` says of such a fit.
NAME = "online"
# The first sample, and those that add the rows which it missed.
_MOST_SAMPLES = 3


class StartStore(RunStore[LloydSteps], Protocol):
    def starts(self, data: AnyDataset, fresh: Iterator[Start], n_runs: int) -> Iterator[Start]:
        """Yield the saved centres of each run, and fresh starts for those that had not begun."""


class _Epoch(NamedTuple):
    """Shows a training to an observer as a partition would be shown."""

    data: AnyDataset
    clusters: OnlineClusters

    @property
    def centers(self) -> CenterSet:
        return CenterSet.at(self.data, self.clusters.centers(), screen=False)

    @property
    def labels(self) -> Array | None:
        return self.clusters.guesses() if self.clusters.data is self.data else None


class _Labelled(NamedTuple):
    data: AnyDataset
    centers: CenterSet
    labels: Array


class OnlineFit:
    """The training of one fit. Check `is_possible` before calling `fit`."""

    def __init__(
        self, data: AnyDataset, n_clusters: int, schedule: Schedule, rng: np.random.Generator
    ) -> None:
        self._data = data
        self._n_clusters = n_clusters
        self._schedule = schedule
        self._rng = rng
        self._sample = draw_sample(data, n_clusters, schedule.rows_per_center, rng)
        self._n_exact = count_exact_iterations(data, n_clusters, schedule, len(self._sample.rows))
        self._clusters = self._grow(self._sample)
        #: False if the rows have too few distinct values, or lie too far apart for float32.
        self.is_possible = self._clusters is not None
        self._run = Run()
        self._solution: Solution | None = None

    def fit(
        self,
        n_runs: int = 1,
        max_iter: int = 300,
        tol: float = 1e-4,
        converge: bool = False,
        observe: Observer | None = None,
        store: StartStore | None = None,
    ) -> Fit:
        """Train, and run as many exact iterations as are cheap, or until `tol` if `converge`."""
        planned = max_iter if converge else self._schedule.n_epochs + self._n_exact

        def finish(start: Start) -> tuple[Fit, Run]:
            run, solution = self._run, self._solution
            self._run = Run()
            self._solution = self._clusters = None
            is_over = run.ending == "callback" or len(run.history) >= max_iter
            is_done = is_over or not (converge or self._n_exact)
            if solution is None or store is not None or not is_done:
                centers = CenterSet.at(self._data, start.centers.values)
                partition = new_partition(centers, "auto", start.hints)
                limit = 0 if is_done else min(planned, max_iter)
                exact = run_lloyd(partition, limit, tol, observe, store, run.history)
                solution, run.history = Solution.of(partition), exact.history
                run.ending = run.ending if run.ending == "callback" else exact.ending
            if run.ending == "max_iter" and planned <= max_iter and not converge:
                run.ending = "budget"
            return Fit(solution, run, NAME), run

        fresh = (self._train(max_iter, observe) for _ in range(n_runs))
        starts = fresh if store is None else store.starts(self._data, fresh, n_runs)
        best, run, was_stopped = best_run(map(finish, starts), lambda fit: fit.solution.rank)
        if was_stopped:
            run.ending = "callback"
        return best

    def _grow(self, sample: Sample, at_any_rounding: bool = False) -> OnlineClusters | None:
        rows = load_sample(self._data, sample)
        return grown_clusters(*rows, self._n_clusters, self._schedule, self._rng, at_any_rounding)

    def _train(self, max_iter: int, observe: Observer | None) -> Start:
        """Return the trained centres. `_run` gets the epochs, and `_solution` the exact labels."""
        data, history = self._data, self._run.history
        sample, clusters = self._sample, self._clusters
        self._clusters = None
        if clusters is None:
            sample = draw_sample(data, self._n_clusters, self._schedule.rows_per_center, self._rng)
            clusters = self._grow(sample)
        if clusters is None:
            return METHODS["k-means++"].start(data, self._n_clusters, self._rng)

        def report(step: Step, state: _Epoch | _Labelled) -> bool:
            history.append(step)
            if observe is not None and observe(state, history):
                self._run.ending = "callback"
            return self._run.ending == "callback"

        for n_samples in range(1, _MOST_SAMPLES + 1):
            to_frame = (data.frame.scale / clusters.data.frame.scale) ** 2
            epoch = _Epoch(data, clusters)
            last = run_epochs(
                clusters,
                self._schedule,
                max_iter - len(history),
                lambda step: report(Step(step.inertia * to_frame, step.moved), epoch),  # noqa: B023
            )
            centers = self._label(clusters, sample.is_whole)
            if last is not None and (solution := self._solution) is not None:
                report(Step(solution.cost, last.moved), _Labelled(data, centers, solution.labels))
            elif last is not None:
                report(Step(last.inertia * to_frame, last.moved), epoch)
            is_over = self._run.ending == "callback" or len(history) >= max_iter
            if is_over or sample.is_whole or n_samples == _MOST_SAMPLES:
                break
            larger = with_missed_rows(sample, clusters, centers, self._solution, self._rng)
            # The other rows passed the test of rounding, and far ones need only be told from them.
            if larger is None or (clusters := self._grow(sample := larger, True)) is None:
                break
        return Start(centers, None if self._solution is None else self._solution.labels)

    def _label(self, clusters: OnlineClusters, is_whole: bool) -> CenterSet:
        """Return the trained centres. Rows in memory are labelled at once."""
        data, points = self._data, clusters.centers()
        if not isinstance(data, Dataset):
            return CenterSet.at(data, points)
        guesses = clusters.guesses().clip(0) if is_whole else None
        clusters.release_rows()
        solution = label_exactly(data, points, guesses)
        if self._solution is None or solution.beats(self._solution):
            self._solution = solution
        return self._solution.centers
