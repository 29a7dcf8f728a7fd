"""The table of estimators over which the contract runs."""

from dataclasses import dataclass, field

import numpy as np
import pytest

import steinhaus as sh


@dataclass
class Method:
    """An estimator with some parameters. Calling it with k makes a seeded instance."""

    kind: type
    fixed: dict = field(default_factory=dict)

    def __call__(self, k, **options):
        size = (k, k) if self.kind is sh.XMeans else (k,)
        return self.kind(*size, **({"random_state": 0} | self.fixed | options))

    def started_at(self, centers, **options):
        name = "means_init" if self.kind is sh.GaussianMixture else "init"
        return self(len(centers), **{name: centers}, **options)


METHODS = {
    "kmeans": Method(sh.KMeans),
    "lloyd": Method(sh.KMeans, {"algorithm": "lloyd"}),
    "elkan": Method(sh.KMeans, {"algorithm": "elkan"}),
    "hartigan-wong": Method(sh.KMeans, {"algorithm": "hartigan-wong"}),
    "macqueen": Method(sh.KMeans, {"algorithm": "macqueen"}),
    "spherical": Method(sh.SphericalKMeans),
    "xmeans": Method(sh.XMeans),
    "minibatch": Method(sh.MiniBatchKMeans),
    "small batches": Method(sh.MiniBatchKMeans, {"batch_size": 64}),
    "bisecting": Method(sh.BisectingKMeans),
    "medians": Method(sh.KMedians),
    "medoids": Method(sh.KMedoids, {"effort": "quick"}),
    # So little that the small inputs keep all their rows.
    "trimmed": Method(sh.TrimmedKMeans, {"trim": 1e-4}),
    "balanced": Method(sh.BalancedKMeans),
    "fuzzy": Method(sh.FuzzyCMeans),
    "full mixture": Method(sh.GaussianMixture),
    "tied mixture": Method(sh.GaussianMixture, {"covariance_type": "tied"}),
    "diag mixture": Method(sh.GaussianMixture, {"covariance_type": "diag"}),
}
#: These take other rows, or have no centres among them. `test_other_rows.py` is their contract.
OTHER_ROWS = {
    "omit": Method(sh.KMeans, {"nan_policy": "omit"}),
    "prototypes": Method(sh.KPrototypes),
    "kernel": Method(sh.KernelKMeans),
    "landmarks": Method(sh.KernelKMeans, {"n_landmarks": 100}),
}

KMEANS = {name for name, method in METHODS.items() if method.kind is sh.KMeans}
MIXTURES = {name for name, method in METHODS.items() if method.kind is sh.GaussianMixture}
MINIBATCH = {"minibatch", "small batches"}
#: A row's label is the centre at the least Euclidean distance.
NEAREST = {*KMEANS, *MINIBATCH, "xmeans", "medoids", "trimmed", "fuzzy"}
#: The inertia is a sum of squared distances from the rows to the centres of their labels.
SQUARED = {*KMEANS, *MINIBATCH, "xmeans", "bisecting", "trimmed", "balanced"}
#: These cannot be given starting centres.
SELF_STARTING = {"xmeans", "bisecting", "medoids"}


def only(*names):
    """Run a test for these methods, as its argument `make`."""
    names = [name for name in METHODS if name in names]
    return pytest.mark.parametrize("make", [METHODS[name] for name in names], ids=names)


def all_but(*names):
    assert set(names) <= set(METHODS)
    return only(*set(METHODS) - set(names))


every_method = all_but()


def centers_of(model):
    return model.means_ if isinstance(model, sh.GaussianMixture) else model.cluster_centers_


def assert_same_bits(first, second):
    assert centers_of(first).tobytes() == centers_of(second).tobytes()
    assert first.history_.tobytes() == second.history_.tobytes()
    assert (first.labels_ == second.labels_).all()
    assert getattr(first, "inertia_", None) == getattr(second, "inertia_", None)


#: Three groups in a row, with the labels `y`.
y = np.arange(600) % 3
B = np.random.default_rng(0).normal(size=(600, 2)) + 10 * y[:, None]
#: No groups.
U = np.random.default_rng(0).random((2000, 2))
