"""The fits that must not depend on where the rows live."""

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

import steinhaus as sh
from tests.problems import make_rows


def blobs(n_rows=3000, n_columns=6, seed=0):
    return make_rows(np.random.default_rng(seed), "blobs", n_rows, n_columns)


def many_blobs():
    """A hundred groups of very different sizes, where one run of the loop gets stuck."""
    rng = np.random.default_rng(1)
    groups = rng.choice(100, 80_000, p=rng.dirichlet(np.full(100, 0.7)))
    return (rng.random((100, 3))[groups] * 60 + rng.normal(size=(80_000, 3))).astype(np.float32)


FROM_CENTERS = {
    "kmeans": lambda start: sh.KMeans(len(start), init=start),
    "spherical": lambda start: sh.SphericalKMeans(len(start), init=start),
    "fuzzy": lambda start: sh.FuzzyCMeans(len(start), init=start, tol=1e-4),
    "mixture": lambda start: sh.GaussianMixture(len(start), means_init=start),
    "diagonal": lambda start: sh.GaussianMixture(
        len(start), means_init=start, covariance_type="diag"
    ),
}
BY_DEFAULT = sh.KMeans, sh.SphericalKMeans, sh.MiniBatchKMeans, sh.FuzzyCMeans, sh.GaussianMixture


def centers_of(model):
    return model.means_ if hasattr(model, "means_") else model.cluster_centers_


def assert_same_fit(model, expected):
    assert_array_equal(np.asarray(model.labels_), np.asarray(expected.labels_))
    # The sums of k-means are exact, so its centres have the same bits.
    rtol = 0 if isinstance(model, sh.KMeans) else 1e-9
    assert_allclose(centers_of(model), centers_of(expected), rtol=rtol, atol=0)
    assert_array_equal(model.history_.moved, expected.history_.moved)
    assert_allclose(model.history_.inertia[-1], expected.history_.inertia[-1], rtol=1e-6)
