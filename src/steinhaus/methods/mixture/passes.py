"""The passes of a Gaussian mixture over rows in memory."""

from typing import Any, NamedTuple

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.base.scratch import PerThread, aligned_zeros, round_up
from steinhaus.core.centers import CenterSet
from steinhaus.core.dataset import Dataset
from steinhaus.core.layouts import OCTET
from steinhaus.core.passes import nearest_centers
from steinhaus.core.soft.all_pairs import QUAD, Moments
from steinhaus.core.soft.moments import batch_length, new_batches, sum_blocks
from steinhaus.jit.cpu import WIDTH
from steinhaus.methods.mixture.gaussians import Mixture, has_matrices
from steinhaus.methods.mixture.kernels import (
    Gaussians,
    MixtureWorkspace,
    describe_rows,
    sum_responsibilities,
)

# Whitening each row once, about one mean, costs the digits of its distance from that mean.
_WIDEST_TIED_SPREAD = 1e5
_NONE = np.empty((0, 0))


def _whitened_means(mixture: Mixture) -> Array:
    if mixture.kind != "tied":
        return _NONE
    means = np.einsum("ci,ij->cj", mixture.means - mixture.means[0], mixture.factors, order="C")
    return means if np.abs(means).max() < _WIDEST_TIED_SPREAD else _NONE


def _encode(mixture: Mixture) -> Gaussians:
    n_columns = mixture.means.shape[1]
    if has_matrices(mixture.kind):
        matrices = mixture.factors.reshape(-1, n_columns, n_columns)
        padded = np.zeros((len(matrices), n_columns, round_up(n_columns, QUAD)))
        padded[..., :n_columns] = matrices
        factors = padded.reshape(len(matrices), n_columns, -1, QUAD).swapaxes(1, 2)
    else:
        factors = mixture.diagonal_factors()
    penalties = -mixture.log_peaks()
    return Gaussians(mixture.means.copy(), factors.copy(), penalties, _whitened_means(mixture))


class RowScores(NamedTuple):
    """What a mixture says about each row."""

    labels: Array
    log_densities: Array
    probabilities: Array


class MixturePasses:
    """Rows, and the scratch to pass over them with mixtures of one kind and size."""

    def __init__(self, data: Dataset, kind: str, n_components: int) -> None:
        self.data = data
        self.kind = kind
        self.n_components = n_components
        n_columns = data.n_columns
        self._batches = new_batches(n_columns, n_components)
        if has_matrices(kind):
            n_matrices = n_components if kind == "full" else 1
            padded = round_up(n_columns, WIDTH)
            self._squares_shape = n_matrices, round_up(n_columns, QUAD), padded
            n_products = min(n_matrices + 2, n_components)
            self._row_work = 200 * n_components + 3 * n_columns * padded * n_products
            length = batch_length(n_columns, n_components)
            shapes = [(n_columns, WIDTH), (padded * (kind == "tied"), length + OCTET)]
            shapes += [(length, padded + OCTET)] * 3
        else:
            self._squares_shape = n_components, 1, n_columns
            self._row_work = n_components * (100 + 10 * n_columns)
            shapes = [(0, 0)] * 5
        self._scratch = PerThread(
            lambda: MixtureWorkspace(*(aligned_zeros(shape, np.float64) for shape in shapes))
        )

    def no_labels(self) -> Array:
        return np.full(self.data.n_rows, -1, np.int32)

    def nearest(self, centers: CenterSet) -> Array:
        return nearest_centers(centers)

    def most_probable(self, mixture: Mixture) -> Array:
        return self.describe(mixture).labels

    def moments(self, mixture: Mixture | None, origins: Array, labels: Any) -> Moments:
        """Return the sums about `origins`, overwrite the labels, and count those that change.

        Without a mixture, each row belongs wholly to the label that it has.
        """
        if mixture is None:
            factors = np.empty((0,) * (4 if has_matrices(self.kind) else 2))
            model = Gaussians(_NONE, factors, np.empty(0), _NONE)
        else:
            model = _encode(mixture)
        data = self.data

        def add_block(start: int, stop: int, thread: int, moments: Moments) -> None:
            work = self._batches[thread], self._scratch[thread]
            sum_responsibilities(
                data.rows, start, stop, data.weights, model, origins, *work, labels, moments
            )

        with np.errstate(over="ignore", invalid="ignore"):
            return sum_blocks(data, add_block, len(origins), self._squares_shape, self._row_work)

    def describe(self, mixture: Mixture, with_probabilities: bool = False) -> RowScores:
        data = self.data
        model = _encode(mixture)
        ones = np.empty(0)
        table = np.empty((data.n_rows, self.n_components if with_probabilities else 0))
        result = RowScores(np.zeros(data.n_rows, np.int32), np.empty(data.n_rows), table)

        def describe_span(start: int, stop: int, thread: int) -> None:
            work = self._batches[thread], self._scratch[thread]
            describe_rows(data.rows, start, stop, ones, model, *work, *result)

        data.over_rows(describe_span, self._row_work / 2)
        return result
