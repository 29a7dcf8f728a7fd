import copy

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import sklearn.cluster
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import load_digits, make_blobs
from sklearn.exceptions import NotFittedError
from sklearn.metrics import adjusted_rand_score

import steinhaus as sh
from steinhaus.core.centers import CenterSet
from steinhaus.core.dataset import Dataset
from steinhaus.core.sampling.subsets import sample_with_far_rows, stratified_batches
from steinhaus.methods.minibatch.fit import whole_batch
from steinhaus.methods.minibatch.running_means import RunningMeans
from tests import oracles
from tests.problems import problems

rng = np.random.default_rng
DIGITS = load_digits().data
BLOBS, GROUPS = make_blobs(12_000, 5, centers=6, center_box=(-40, 40), random_state=0)
unfinished = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def stream(model, X, size):
    for start in range(0, X.shape[0], size):
        model.partial_fit(X[start : start + size])
    return model


@given(problems(), st.booleans())
def test_centres_are_the_means_of_what_they_were_given(problem, sparse):
    X, start = problem.X, problem.start
    weights = np.ones(len(X)) if problem.weights is None else problem.weights
    model = sh.MiniBatchKMeans(len(start), init=start, reassignment_ratio=0)
    given_to, centers = np.full(len(X), -1), start
    for rows in np.array_split(np.arange(len(X)), 3):
        if weights[rows].any():
            given_to[rows] = oracles.nearest(X[rows], centers)
            chunk = scipy.sparse.csr_array(X[rows]) if sparse else X[rows]
            centers = model.partial_fit(chunk, sample_weight=weights[rows]).cluster_centers_
            assert (model.labels_ == oracles.nearest(X[rows], centers)).all()
    for label, center in enumerate(centers):
        own = (given_to == label) & (weights > 0)
        rows, shares = (X[own], weights[own]) if own.any() else (start[[label]], None)
        errors = np.abs(center - np.average(rows.astype(float), axis=0, weights=shares))
        assert (errors <= 100 * np.finfo(X.dtype).eps * np.abs(rows).max(axis=0)).all()


@unfinished
@given(problems(), st.booleans(), st.sampled_from([1, 20, 1024]))
def test_labels_and_inertia_are_exact(problem, sparse, batch_size):
    X, weights, k = problem.X, problem.weights, len(problem.start)
    model = sh.MiniBatchKMeans(k, batch_size=batch_size, max_iter=3, random_state=0)
    model.fit(scipy.sparse.csr_array(X) if sparse else X, sample_weight=weights)
    centers, labels = model.cluster_centers_, model.labels_
    assert (labels == oracles.nearest(X, centers)).all()
    assert model.inertia_ == pytest.approx(
        oracles.inertia(X, centers, labels, weights), abs=0, rel=1e-9
    )
    assert model.inertia_ == 0 or np.bincount(labels, weights, k).all()


def test_a_stream_equals_scikit_learns():
    options = {"init": DIGITS[:10] + rng(0).random((10, 64)), "reassignment_ratio": 0, "n_init": 1}
    ours = stream(sh.MiniBatchKMeans(10, **options), DIGITS, 200)
    theirs = stream(sklearn.cluster.MiniBatchKMeans(10, **options), DIGITS, 200)
    np.testing.assert_allclose(ours.cluster_centers_, theirs.cluster_centers_, atol=1e-12)
    assert (ours.n_steps_, ours.inertia_) == (theirs.n_steps_, pytest.approx(theirs.inertia_))


def test_inertia_is_as_low_as_scikit_learns():
    ours, theirs = (
        sum(kind(20, batch_size=256, random_state=s).fit(DIGITS).inertia_ for s in range(5))
        for kind in (sh.MiniBatchKMeans, sklearn.cluster.MiniBatchKMeans)
    )
    assert ours <= theirs


def test_a_batch_of_all_rows_is_lloyds_algorithm():
    start = DIGITS[:10] + rng(0).random((10, 64))
    model = sh.MiniBatchKMeans(10, init=start, batch_size=2000).fit(DIGITS)
    labels, _, n_iter = oracles.lloyd(DIGITS, start)
    assert (model.labels_ == labels).all()
    assert model.n_iter_ == n_iter


def test_stopping_rules():
    def fit(**options):
        return sh.MiniBatchKMeans(6, batch_size=500, max_iter=9, random_state=0, **options).fit(
            BLOBS
        )

    endless, seen = fit(max_no_improvement=None), []
    assert (endless.n_iter_, endless.n_steps_, len(endless.history_)) == (9, 216, 216)
    assert fit(tol=0.01).n_steps_ < fit().n_steps_ < 100
    stopped = fit(callback=lambda state: seen.append(state) or state.iteration == 3)
    assert [state.inertia for state in seen] == stopped.history_.inertia.tolist()
    assert stopped.n_steps_ == 3
    assert (np.diff(np.bincount(endless.labels_)) <= 0).all()


def test_without_labels():
    model = sh.MiniBatchKMeans(6, random_state=0).fit(BLOBS).set_params(compute_labels=False)
    assert adjusted_rand_score(GROUPS, model.fit_predict(BLOBS)) == 1
    assert model.inertia_ == pytest.approx(-model.score(BLOBS), rel=0.05)
    assert not hasattr(model, "labels_")
    assert not hasattr(model.partial_fit(BLOBS[:9]), "labels_")


def test_the_centre_of_a_small_cluster_is_reassigned():
    start = np.array([BLOBS[group == GROUPS].mean(axis=0) for group in range(6)])
    # The far centre has one row, which is not worth a centre; a group of 2,000 lacks one.
    start[5] = start[0] + 12 * np.sign(start[0])
    X = np.r_[start[5:], BLOBS]
    model = sh.MiniBatchKMeans(6, init=start, random_state=0)
    for revived in copy.copy(model).fit(X), stream(copy.copy(model), X, 1000):
        assert adjusted_rand_score(GROUPS, revived.predict(BLOBS)) == 1
    stuck = model.set_params(reassignment_ratio=0).fit(X)
    assert np.bincount(stuck.labels_)[5] == 1


@pytest.mark.parametrize("place", [0, 25_000, 50_000])
def test_rare_group_in_a_stream(place):
    X = rng(0).normal(size=(50_020, 2))
    X[place : place + 20] += 1000
    model = stream(sh.MiniBatchKMeans(2, random_state=0), X, 1000)
    assert sorted(np.bincount(model.predict(X))) == [20, 50_000]


def test_a_sorted_stream_finds_every_group():
    model = stream(sh.MiniBatchKMeans(6, random_state=0), BLOBS[GROUPS.argsort()], 500)
    assert adjusted_rand_score(GROUPS, model.predict(BLOBS)) == 1


def test_centres_keep_up_with_a_drifting_stream():
    X = np.c_[np.arange(20_000) / 200, rng(0).normal(size=20_000)]
    model = stream(sh.MiniBatchKMeans(30, random_state=0), X, 500)
    assert -model.score(X) < 1.6 * sh.KMeans(30, random_state=0).fit(X).inertia_


@pytest.mark.parametrize("size", [1, 4, 100])
def test_a_stream_that_starts_with_equal_rows_uses_all_clusters(size):
    X = np.r_[np.zeros((990, 2)), rng(0).random((10, 2)) + 1]
    assert len(set(stream(sh.MiniBatchKMeans(8, random_state=0), X, size).predict(X))) == 8


def test_partial_fit_never_renumbers():
    model = sh.MiniBatchKMeans(6, random_state=0).fit(BLOBS)
    labels = model.labels_
    stream(model, BLOBS[labels == 5], 100)
    assert (model.predict(BLOBS) == labels).all()


@pytest.mark.parametrize(
    "empty", [[], BLOBS[:0], pd.DataFrame(BLOBS[:0]), scipy.sparse.csr_array((0, 5))]
)
def test_an_empty_chunk_changes_nothing(empty):
    model = sh.MiniBatchKMeans(6, random_state=0).partial_fit(empty)
    with pytest.raises(NotFittedError):
        model.predict(BLOBS)
    model.partial_fit(BLOBS[:50]).partial_fit(empty)
    assert len(model.labels_) == 0
    expected = stream(sh.MiniBatchKMeans(6, random_state=0), BLOBS[:100], 50)
    assert (model.partial_fit(BLOBS[50:100]).cluster_centers_ == expected.cluster_centers_).all()


def test_a_refused_chunk_changes_nothing():
    model = sh.MiniBatchKMeans(6, random_state=0).partial_fit(BLOBS[:50])
    untouched = copy.deepcopy(model)
    for chunk, weights in (BLOBS * np.nan, None), (BLOBS[:, :2], None), (BLOBS * 1e150, 1e30):
        with pytest.raises(ValueError, match=r"NaN|features|float64"):
            model.partial_fit(chunk, sample_weight=weights)
    centers = [m.partial_fit(BLOBS).cluster_centers_ for m in (model, untouched)]
    assert (centers[0] == centers[1]).all()


def test_late_steps_are_not_lost_in_float32():
    model = sh.MiniBatchKMeans(1).partial_fit(np.float32([[1e5]]), sample_weight=[1e4])
    stream(model, np.full((100, 1), 1e5 + 10, np.float32), 1)
    assert model.cluster_centers_[0, 0] == np.float32(1e5 + 10 / 101)


@pytest.mark.parametrize("weights", [None, np.arange(1000.0) % 3])
def test_samples_stand_for_all_rows(weights):
    X = rng(0).lognormal(size=(1000, 1))
    data, source = Dataset(X, weights), rng(1)
    batches = stratified_batches(data, 100, source)
    counts = np.bincount(np.concatenate([next(batches) for _ in range(1000)]), minlength=1000)
    np.testing.assert_allclose(counts, 100 * (1 if weights is None else weights), 0.2)
    samples = [sample_with_far_rows(data, 100, source) for _ in range(300)]
    total = np.mean([shares @ X[rows, 0] for rows, shares in samples])
    assert total == pytest.approx(data.weigh(X[:, 0]).sum(), rel=0.02)


@pytest.mark.parametrize(
    "name",
    ["batch_size", "max_iter", "tol", "init_size", "max_no_improvement", "reassignment_ratio"],
)
def test_bad_parameters(name):
    with pytest.raises(ValueError, match=name):
        sh.MiniBatchKMeans(**{name: -1}).fit(DIGITS)


@given(problems())
def test_each_chunk_of_a_stream_ends_with_exact_labels(problem):
    model = sh.MiniBatchKMeans(len(problem.start), init=problem.start, random_state=0)
    for chunk in [problem.X] * 3 + np.array_split(problem.X, min(4, len(problem.X))):
        assert (model.partial_fit(chunk).labels_ == model.predict(chunk)).all()


def test_a_refused_first_chunk_leaves_no_columns_behind():
    model = sh.MiniBatchKMeans(2)
    with pytest.raises(ValueError, match="NaN"):
        model.partial_fit(pd.DataFrame({"a": [1, 2, np.nan]}))
    assert vars(model) == vars(sh.MiniBatchKMeans(2))


@given(problems(), st.booleans())
def test_a_batch_has_its_distances_within_the_slack_that_relabelling_allows(problem, sparse):
    data = Dataset(scipy.sparse.csr_array(problem.X) if sparse else problem.X)
    batch = whole_batch(data)
    RunningMeans(CenterSet.at(data, problem.start)).label(batch)
    exact = oracles.squared_distances(problem.X, problem.start).min(axis=1) * data.frame.scale**2
    np.testing.assert_allclose(batch.distances, exact, rtol=2 * float(data.frame.tolerance))


def test_few_batches_end_with_a_step_on_all_rows():
    X = BLOBS[:4000]
    model = sh.MiniBatchKMeans(6, random_state=0).fit(X)
    means = [X[model.labels_ == label].mean(axis=0) for label in range(6)]
    np.testing.assert_allclose(model.cluster_centers_, means)
    assert model.n_steps_ < model.max_no_improvement
