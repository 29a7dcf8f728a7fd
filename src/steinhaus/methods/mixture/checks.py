"""The checks of what only a Gaussian mixture takes."""

from typing import Any

import numpy as np

from steinhaus.base.errors import InputError
from steinhaus.kmeans.base.inputs import check_start
from steinhaus.methods.mixture.gaussians import covariance_shape, has_matrices
from steinhaus.methods.mixture.starts import GivenParts

# A fit holds about ten arrays of this size.
_MOST_COVARIANCES = 2**27


def check_matrices_fit(kind: str, n_components: int, n_columns: int) -> None:
    count = (n_components if kind == "full" else 1) * n_columns**2
    if has_matrices(kind) and count > _MOST_COVARIANCES:
        raise InputError(
            f"With {n_columns:,} columns, covariance_type={kind!r} needs {count:,} covariances; "
            f"the limit is {_MOST_COVARIANCES:,}. Use 'diag' or 'spherical', or fewer columns."
        )


def check_given_parts(
    weights: Any, means: Any, precisions: Any, kind: str, n_components: int, n_columns: int
) -> GivenParts:
    """Check `weights_init`, `means_init` and `precisions_init`, each of which may be None."""
    if weights is not None:
        weights = check_start("weights_init", weights, (n_components,), np.float64)
        if weights.min() < 0 or abs(weights.sum() - 1) > 1e-6:
            raise InputError("weights_init must add up to 1, and none may be negative.")
    if means is not None:
        means = check_start("means_init", means, (n_components, n_columns), np.float64)
    if precisions is not None:
        shape = covariance_shape(kind, n_components, n_columns)
        precisions = check_start("precisions_init", precisions, shape, np.float64)
        if has_matrices(kind):
            roots = np.sqrt(np.abs(precisions.diagonal(0, -2, -1)))
            skew = np.abs(precisions - precisions.swapaxes(-1, -2))
            if (skew > 1e-5 * roots[..., None] * roots[..., None, :]).any():
                raise InputError("precisions_init must be symmetric.")
    return GivenParts(weights, means, precisions)
