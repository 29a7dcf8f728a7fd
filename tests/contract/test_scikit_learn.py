"""scikit-learn's own tests of its k-means classes, run from its installed package against ours."""

import importlib
import inspect
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest
import sklearn.cluster

import steinhaus as sh

OURS = "KMeans", "MiniBatchKMeans", "BisectingKMeans", "kmeans_plusplus"

#: The tests that cannot pass, each with the row of docs/migration.md that states the difference.
DIFFERENCES = {
    "test_kmeans_elkan_results": "Default fit",
    "test_kmeans_relocated_clusters": "An empty cluster",
    "test_kmeans_verbose": "`verbose`",
    "test_minibatch_declared_convergence": "`tol`",
    "test_warning_elkan_1_cluster": '`algorithm="elkan"` with one cluster',
    "test_kmeans_plusplus_wrong_params": "`x_squared_norms`",
    "test_kmeans_plusplus_sparse_int64_indices": "Sparse rows with 64-bit indices",
}

# Our errors and warnings have their types, but not their words.
ANY_WORDS = SimpleNamespace(
    approx=pytest.approx,
    raises=lambda kind, match=None: pytest.raises(kind),
    warns=lambda kind, match=None: pytest.warns(kind),
)


def their_tests(module):
    """The tests that use only the public interface, with our classes in the place of theirs."""
    with mock.patch.multiple(sklearn.cluster, **{name: getattr(sh, name) for name in OURS}):
        names = vars(importlib.import_module(f"sklearn.cluster.tests.{module}"))

    def is_internal(name, test):
        """A private attribute, or a module or function of their implementation."""
        if name not in names:
            return name[0] == "_" != name[1] and f".{name}" in inspect.getsource(test)
        home = getattr(names[name], "__module__", None) or getattr(names[name], "__name__", "")
        return home.startswith("sklearn.cluster._")

    for name, test in names.items():
        if name.startswith("test_") and not any(
            is_internal(n, test) for n in test.__code__.co_names
        ):
            test.__globals__["pytest"] = ANY_WORDS
            yield name, test


@pytest.fixture
def global_random_seed():
    return 42


@pytest.fixture(params=[np.float32, np.float64])
def global_dtype(request):
    return request.param


@pytest.fixture(autouse=True)
def _seeded():
    """Many of them give no `random_state`."""
    np.random.seed(0)  # noqa: NPY002


TESTS = dict([*their_tests("test_k_means"), *their_tests("test_bisect_k_means")])
globals().update({name: test for name, test in TESTS.items() if name not in DIFFERENCES})


def test_their_tests_were_found_and_got_our_classes():
    assert len(TESTS) > 50
    assert TESTS["test_transform"].__globals__["MiniBatchKMeans"] is sh.MiniBatchKMeans
    assert TESTS["test_sparse"].__globals__["BisectingKMeans"] is sh.BisectingKMeans


def test_the_docs_state_each_difference():
    page = (Path(__file__).parents[2] / "docs" / "migration.md").read_text(encoding="utf-8")
    assert [row for row in DIFFERENCES.values() if f"\n| {row} |" not in page] == []
