"""Fitting a Gaussian mixture by expectation-maximisation.

Dempster, Laird and Rubin, "Maximum likelihood from incomplete data via the EM algorithm", Journal
of the Royal Statistical Society B 39, 1977.
"""

import copy
import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.base.errors import InputError
from steinhaus.core.centers import CenterSet
from steinhaus.core.lloyd import Observer, Run, Step
from steinhaus.core.remote import AnyDataset, draw_rows
from steinhaus.core.restarts import best_run
from steinhaus.core.sampling.priority import SampleRequest
from steinhaus.core.soft.all_pairs import COST, MOVED, Moments
from steinhaus.methods.mixture.blocks import BlockMixturePasses
from steinhaus.methods.mixture.gaussians import Mixture, estimate
from steinhaus.methods.mixture.passes import MixturePasses

_REG_COVAR = 1e-6
_SMALL_SPREAD, _SMALLEST_SPREAD = 0.1, 1e-145
_SAMPLED_VALUES = 2**12


def _median(values: Array) -> Array:
    """Return that of the rows. NumPy's own takes several times as long on a small sample."""
    ranked = np.sort(values, axis=0).astype(np.float64)
    middle: Array = (ranked[len(ranked) // 2] + ranked[(len(ranked) - 1) // 2]) / 2
    return middle


def default_reg_covar(data: AnyDataset) -> float:
    """Return what to add to variances: 1e-6, times the squared spread if that is small.

    The spread is how far a typical row is from the median, in the column where it is farthest.
    """
    count = min(_SAMPLED_VALUES // data.n_columns + 16, 1024)
    sample = data.points(draw_rows(data, SampleRequest(count, seed=0)).rows)
    middle = _median(sample)
    if (sample == middle).all():
        sample = data.points(draw_rows(data, SampleRequest(count, 0, sample[:1])).rows)
    offsets = np.abs(sample - middle).max(axis=1)
    spread = float(_median(offsets[offsets > 0])) if offsets.any() else 1.0
    if spread < _SMALLEST_SPREAD:
        raise InputError(
            f"The rows differ by about {spread:.3g}, so their variances are too small for float64. "
            "Rescale the data."
        )
    return _REG_COVAR * (spread**2 if spread < _SMALL_SPREAD else 1)


@dataclass
class MixtureFit:
    """The result of a run. Its history's inertia is minus the mean log-likelihood."""

    mixture: Mixture
    run: Run
    likelihoods: list[float]  # the mean log-likelihood at the start and after each iteration


@dataclass
class EM:
    passes: MixturePasses | BlockMixturePasses
    reg_covar: float
    max_iter: int
    tol: float
    observe: Observer | None = None  # its state is the means and the labels

    def from_partition(self, centers: CenterSet) -> Mixture:
        """Return a mixture with a component for the rows nearest to each centre."""
        origins = centers.values.astype(np.float64)
        labels = self.passes.nearest(centers)
        return self._maximize(self.passes.moments(None, origins, labels), None, origins, labels)

    def best_of(self, starts: Iterable[Mixture]) -> MixtureFit:
        fits = ((fit, fit.run) for fit in map(self.run, starts))
        return best_run(fits, lambda fit: -fit.likelihoods[-1])[0]

    def run(self, mixture: Mixture, previous: float = -math.inf) -> MixtureFit:
        """Iterate until the likelihood, last `previous`, changes by less than `tol`.

        As in scikit-learn, the iteration that finds this out is still completed.
        """
        run = Run()
        data = self.passes.data
        labels = self.passes.no_labels()
        moments = self.passes.moments(mixture, mixture.means, labels)
        likelihoods = [-float(moments.totals[COST]) / data.total_weight]
        while len(run.history) < self.max_iter and run.ending == "max_iter":
            if abs(likelihoods[-1] - previous) < self.tol:
                run.ending = "converged"
            previous = likelihoods[-1]
            moved = int(moments.totals[MOVED])
            mixture = self._maximize(moments, mixture, mixture.means, labels)
            used_labels = labels if self.observe is None else copy.copy(labels)
            moments = self.passes.moments(mixture, mixture.means, labels)
            likelihoods.append(-float(moments.totals[COST]) / data.total_weight)
            run.history.append(Step(-likelihoods[-1], moved))
            stopped = self.observe and self.observe((mixture.means, used_labels), run.history)
            if stopped and run.ending != "converged":
                run.ending = "callback"
        return MixtureFit(mixture, run, likelihoods)

    def _maximize(
        self, moments: Moments, mixture: Mixture | None, origins: Array, labels: Any
    ) -> Mixture:
        kind = self.passes.kind
        best = estimate(kind, moments, origins, self.reg_covar)
        if not best.is_precise:
            moments = self.passes.moments(mixture, best.means, labels)
            best = estimate(kind, moments, best.means, self.reg_covar)
        n_threads = self.passes.data.n_threads
        return Mixture.of(kind, best.weights, best.means, best.covariances, n_threads)
