"""The parameters of a Gaussian mixture, and how they follow from the sums of a pass.

All is float64 in the data's own units.
"""

import math
from typing import NamedTuple

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.base.errors import InputError
from steinhaus.base.threads import run_spans
from steinhaus.core.soft.all_pairs import Moments
from steinhaus.methods.mixture.cholesky import factor_inverses

KINDS = "full", "tied", "diag", "spherical"

# What is added to a variance is at least this share of it, or rounding could swallow it.
_LEAST_REG_COVAR = 1e-11
# A mean that moved by more than this many variances has cancelled too many digits of them.
_LONGEST_SQUARED_SHIFT = 1e5


def has_matrices(kind: str) -> bool:
    return kind in ("full", "tied")


def covariance_shape(kind: str, n_components: int, n_columns: int) -> tuple[int, ...]:
    matrix = n_columns, n_columns
    shapes = (n_components, *matrix), matrix, (n_components, n_columns), (n_components,)
    return shapes[KINDS.index(kind)]


def _inverse_factors(kind: str, values: Array, n_threads: int) -> Array | None:
    """Return U, with U U' the inverse of each covariance, or None unless all are positive."""
    if not has_matrices(kind):
        return 1 / np.sqrt(values) if (values > 0).all() else None
    matrices = values.reshape(-1, *values.shape[-2:]).copy()
    factors = np.zeros_like(matrices)
    outcomes = run_spans(
        lambda start, stop, _: factor_inverses(matrices, start, stop, factors),
        len(matrices),
        matrices.size * (4 * values.shape[-1] + 200),
        n_threads,
    )
    return factors.reshape(values.shape) if all(outcomes) else None


def _squares(kind: str, factors: Array) -> Array:
    # Not by BLAS, whose last digits depend on its threads.
    return np.einsum("...ik,...jk->...ij", factors, factors) if has_matrices(kind) else factors**2


def invert_precisions(kind: str, precisions: Array, n_threads: int) -> Array:
    factors = _inverse_factors(kind, precisions, n_threads)
    if factors is None:
        raise InputError("precisions_init must be positive definite.")
    return _squares(kind, factors)


class Mixture(NamedTuple):
    """A mixture's parameters, in the shapes of scikit-learn's attributes."""

    kind: str
    weights: Array
    means: Array
    covariances: Array
    factors: Array  # U, with U U' the inverse of a covariance

    @classmethod
    def of(
        cls, kind: str, weights: Array, means: Array, covariances: Array, n_threads: int = 1
    ) -> "Mixture":
        if not np.isfinite(covariances).all():
            raise InputError("The covariances exceed float64. Rescale the data.")
        factors = _inverse_factors(kind, covariances, n_threads)
        if factors is None:
            raise InputError(
                "A component has no spread in some direction, so its density is infinite. "
                "Raise reg_covar, or lower n_components."
            )
        return cls(kind, weights, means, covariances, factors)

    def precisions(self) -> Array:
        return _squares(self.kind, self.factors)

    def with_empty_components_filled(self) -> "Mixture":
        """Give components of no weight an average weight and covariance."""
        is_empty = self.weights == 0
        covariances = self.covariances.copy()
        if self.kind != "tied":
            covariances[is_empty] = np.average(covariances, axis=0, weights=self.weights)
        weights = np.where(is_empty, 1 / len(is_empty), self.weights)
        return Mixture.of(self.kind, weights / weights.sum(), self.means, covariances)

    def diagonal_factors(self) -> Array:
        """Return the diagonal of each component's U."""
        if has_matrices(self.kind):
            return np.broadcast_to(self.factors.diagonal(0, -2, -1), self.means.shape)
        return np.broadcast_to(self.factors.reshape(len(self.means), -1), self.means.shape)

    def log_peaks(self) -> Array:
        """Return the log of each component's weight times its density at its mean."""
        with np.errstate(divide="ignore"):
            peaks: Array = np.log(self.weights) + np.log(self.diagonal_factors()).sum(axis=1)
        return peaks - self.means.shape[1] * math.log(2 * math.pi) / 2

    def count_parameters(self) -> int:
        count, n_columns = self.covariances.size, self.means.shape[1]
        if has_matrices(self.kind):
            count = count // n_columns * (n_columns + 1) // 2
        return count + self.means.size + len(self.weights) - 1

    def in_order(self, order: Array) -> "Mixture":
        rows = slice(None) if self.kind == "tied" else order
        parts = self.weights[order], self.means[order], self.covariances[rows], self.factors[rows]
        return Mixture(self.kind, *parts)

    def draw(self, component: int, count: int, rng: np.random.Generator) -> Array:
        noise = rng.standard_normal((count, self.means.shape[1]))
        covariance = self.covariances if self.kind == "tied" else self.covariances[component]
        if has_matrices(self.kind):
            offsets = np.einsum("ij,kj->ik", noise, np.linalg.cholesky(covariance))
        else:
            offsets = noise * np.sqrt(covariance)
        rows: Array = self.means[component] + offsets
        return rows


class MixtureEstimate(NamedTuple):
    weights: Array
    means: Array
    covariances: Array
    is_precise: bool  # if not, the moments should be summed again about these means


@np.errstate(over="ignore", invalid="ignore")
def estimate(kind: str, moments: Moments, origins: Array, reg_covar: float) -> MixtureEstimate:
    """Return the parameters of highest likelihood, with `reg_covar` added to every variance."""
    n_columns = origins.shape[1]
    weights = moments.weights / moments.weights.sum()
    divisors = np.where(moments.weights > 0, moments.weights, 1)[:, None]
    shifts = moments.sums / divisors
    if has_matrices(kind):
        squares = moments.squares[:, :n_columns, :n_columns]
        if kind == "full":
            shifted = shifts[:, :, None] * shifts[:, None, :]
            upper = squares / divisors[:, None] - shifted
        else:
            shifted = np.einsum("ci,cj->ij", weights[:, None] * shifts, shifts)
            upper = squares[0] / moments.weights.sum() - shifted
        covariances = np.where(np.tri(n_columns, dtype=bool), upper.swapaxes(-1, -2), upper)
        variances, cancelled = np.einsum("...ii->...i", covariances), shifted.diagonal(0, -2, -1)
    else:
        cancelled = shifts**2
        variances = moments.squares[:, 0] / divisors - cancelled
        if kind == "spherical":
            variances, cancelled = variances.mean(axis=1), cancelled.mean(axis=1)
        covariances = variances
    np.maximum(variances, 0, out=variances)
    if reg_covar > 0:
        variances += np.maximum(reg_covar, _LEAST_REG_COVAR * variances)
    is_precise = bool((cancelled <= _LONGEST_SQUARED_SHIFT * variances).all())
    return MixtureEstimate(weights, origins + shifts, covariances, is_precise)
