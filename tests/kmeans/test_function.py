import inspect

import numpy as np
import sklearn.cluster

import steinhaus as sh


def test_k_means_is_called_as_scikit_learns_and_gives_its_results():
    functions = sh.k_means, sklearn.cluster.k_means
    ours, theirs = (inspect.signature(function).parameters.values() for function in functions)
    assert [(p.name, p.kind) for p in ours] == [(p.name, p.kind) for p in theirs]
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 3))
    options = {"init": X[:4], "tol": 0, "sample_weight": rng.random(200), "return_n_iter": True}
    for found, expected in zip(*(function(X, 4, **options) for function in functions), strict=True):
        np.testing.assert_allclose(found, expected)
