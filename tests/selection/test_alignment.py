"""`align` renumbers an estimator without changing its clusters."""

import copy
from functools import partial
from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from sklearn import cluster, mixture

import steinhaus as sh
from steinhaus.selection.alignment import align
from steinhaus.tables.fit.methods import METHODS

CENTERS = np.array([[9.0, 0, 0], [0, 9, 0], [0, 0, 9], [-9, -9, 0], [0, -9, -9]])
BY_STEP = "history_", "lower_bounds_", "counts_by_radius_"
SIZES = [90, 70, 50, 40, 30]


def blobs(sizes, seed=0):
    rng = np.random.default_rng(seed)
    return np.repeat(CENTERS, sizes, axis=0) + rng.normal(size=(sum(sizes), 3)) / 2


OLD, NEW = blobs(SIZES), blobs(np.roll(SIZES, 2), 1)
MAKERS = {name: lambda m=method: m.build([5], 0, 1) for name, method in METHODS.items()}
MAKERS["balanced"] = lambda: sh.BalancedKMeans(5, size_max=88, random_state=0)
MAKERS["cosine"] = lambda: sh.KMedoids(5, metric="cosine", random_state=0)
MAKERS["sklearn"] = lambda: cluster.KMeans(5, n_init=5, random_state=0)
MAKERS["sklearn batches"] = lambda: cluster.MiniBatchKMeans(5, n_init=5, random_state=0)
for kind in "tied", "diag", "spherical":
    MAKERS[kind + " gmm"] = lambda c=kind: sh.GaussianMixture(5, covariance_type=c, random_state=0)
MAKERS["sklearn gmm"] = lambda: mixture.GaussianMixture(5, n_init=5, random_state=0)


@pytest.mark.parametrize("rows", [None, NEW], ids=["centres", "rows"])
@pytest.mark.parametrize("name", MAKERS)
def test_every_estimator_takes_the_numbers_of_the_reference(name, rows, tmp_path):
    reference, model = MAKERS[name]().fit(OLD), MAKERS[name]().fit(NEW)
    before = copy.deepcopy(model)
    assert align(model, reference, rows) is model
    assert model.predict(CENTERS).tolist() == reference.predict(CENTERS).tolist()
    numbers = np.full(6, -1)
    numbers[before.predict(CENTERS)] = model.predict(CENTERS)
    assert (numbers[:5] != np.arange(5)).any()
    assert (model.predict(OLD) == numbers[before.predict(OLD)]).all()
    for method in {"transform", "predict_proba"} & {*dir(model)}:
        after = getattr(model, method)(OLD)[:, numbers[:5]]
        np.testing.assert_allclose(after, getattr(before, method)(OLD), atol=1e-9)
    # This also finds an attribute that an estimator gains later.
    for key, old in vars(before).items():
        new = vars(model)[key]
        if key.endswith("labels_"):
            assert (new == numbers[old]).all()
        elif isinstance(old, np.ndarray) and 5 in old.shape and key not in BY_STEP:
            assert (new.take(numbers[:5], old.shape.index(5)) == old).all(), key
    if not name.startswith("sklearn"):
        sh.save(model, tmp_path / "model.npz")
        assert (sh.load(tmp_path).predict(OLD) == model.predict(OLD)).all()


@pytest.mark.parametrize("kind", [partial(sh.KMeans, algorithm="macqueen"), sh.MiniBatchKMeans])
def test_a_stream_goes_on_with_the_new_numbers(kind):
    model = kind(5, random_state=0).partial_fit(NEW)
    aligned = align(copy.deepcopy(model), CENTERS).partial_fit(OLD)
    expected = align(model.partial_fit(OLD), CENTERS).cluster_centers_
    np.testing.assert_allclose(aligned.cluster_centers_, expected)


@pytest.mark.parametrize("seed", range(5))
def test_the_matching_is_the_best_of_all(seed):
    own, theirs = np.random.default_rng(seed).normal(size=(2, 5, 2))
    centers = align(sh.KMeans(5).fit(own), theirs).cluster_centers_
    best = min(np.square(own[list(order)] - theirs).sum() for order in permutations(range(5)))
    assert np.square(centers - theirs).sum() == pytest.approx(best)


@pytest.mark.parametrize("make", [sh.KPrototypes, lambda k: sh.KMedoids(k, metric="gower")])
def test_categories(make):
    def frame(sizes):
        kinds = np.repeat(["cat", "dog", "eel"], sizes)
        return pd.DataFrame({"kind": kinds, "kg": np.arange(len(kinds)) % 3 / 9, "also": kinds})

    old, new = frame([30, 20, 10]), frame([10, 30, 20])
    reference = make(3).fit(old)
    assert (align(make(3).fit(new), reference).predict(old) == reference.labels_).all()


def test_other_counts():
    model = sh.KMeans(5, random_state=0).fit(OLD)
    assert align(model, CENTERS[[4, 2]]).predict(CENTERS).tolist() == [2, 3, 1, 4, 0]
    fewer = sh.KMeans(3, random_state=0).fit(CENTERS[[0, 2, 4]])
    with pytest.warns(UserWarning, match=r"match the reference's \[4\]"):
        assert align(fewer, CENTERS).predict(CENTERS[[0, 2, 4]]).tolist() == [0, 2, 1]


def test_labels_on_dask_stay_lazy():
    rows = pytest.importorskip("dask.array").from_array(NEW, (100, 3))
    model = align(sh.KMeans(5, random_state=0).fit(rows), CENTERS)
    assert (model.labels_.compute() == np.repeat(range(5), np.roll(SIZES, 2))).all()


def test_refusals():
    model = sh.KMeans(5, random_state=0).fit(OLD)
    with pytest.raises(sh.InputError, match="same columns"):
        align(model, CENTERS[:, :2])
    with pytest.raises(sh.InputError, match="finite centres"):
        align(model, "model.npz")
    with pytest.raises(sh.InputError, match="not BisectingKMeans"):
        align(cluster.BisectingKMeans(2).fit(OLD), model)
    with pytest.raises(ValueError, match="not fitted"):
        align(sh.KMeans(), model)
