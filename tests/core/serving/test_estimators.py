import copy
import pickle
import weakref

import numpy as np
import pytest
from scipy.sparse import csr_array

import steinhaus as sh
from tests import oracles
from tests.problems import make_rows

X = make_rows(np.random.default_rng(0), "blobs", 90, 5)


def fitted(kind=sh.KMeans):
    return kind(6, random_state=0).fit(X)


@pytest.mark.parametrize("kind", [sh.KMeans, sh.SphericalKMeans, sh.KMedians, sh.KMedoids])
def test_nearest_gives_the_lowest_of_transform(kind):
    model = fitted(kind)
    table = model.transform(X)
    distances, labels = model.nearest(X, 3)
    np.testing.assert_array_equal(labels, table.argsort(axis=1, kind="stable")[:, :3])
    np.testing.assert_allclose(distances, np.sort(table)[:, :3])
    with pytest.raises(sh.InputError, match="from 1 to 6"):
        model.nearest(X, 7)


@pytest.mark.parametrize("form", [np.asarray, csr_array])
def test_changed_centres_are_noticed(form):
    model = fitted()

    def check():
        expected = oracles.nearest(X, model.cluster_centers_)
        np.testing.assert_array_equal(model.predict(form(X)), expected)

    check()
    model.cluster_centers_[-1, -1] += 100
    check()
    model.cluster_centers_[[0, 1]] = model.cluster_centers_[[1, 0]]
    check()
    for replacement in X[:9], np.asfortranarray(X[9:13], np.float32), X[:4].astype(int):
        model.cluster_centers_ = replacement
        check()


def test_the_prepared_centres_are_reused_and_are_no_part_of_the_model():
    model = fitted()
    before = pickle.dumps(model)
    model.predict(X[:1])
    assert pickle.dumps(model) == before
    prepared = weakref.ref(model._prepared_centers())
    assert copy.copy(model)._prepared_centers() is prepared()
    model.cluster_centers_ = model.cluster_centers_ + 1
    assert prepared() is None
