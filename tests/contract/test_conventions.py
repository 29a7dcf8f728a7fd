"""What all estimators do alike."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, clone
from sklearn.datasets import make_blobs
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.utils.estimator_checks import check_estimator

import steinhaus as sh
from tests.contract.methods import (
    METHODS,
    MINIBATCH,
    MIXTURES,
    OTHER_ROWS,
    SELF_STARTING,
    B,
    U,
    all_but,
    assert_same_bits,
    centers_of,
    every_method,
    only,
)

KINDS = list(dict.fromkeys(method.kind for method in (METHODS | OTHER_ROWS).values()))
# Apart both in place and in direction, and of falling size.
GROUPS, GROUP = make_blobs([120, 80, 40], centers=[[20, 0], [0, 20], [-20, 5]], random_state=0)

_OTHER_DRAWS = "Weights and repeated rows draw different random numbers."
_NO_CLASSIFIER = "The check takes whatever has predict_proba for a classifier."
_BY_DRAWS = [
    kind for kind in KINDS if kind not in (sh.XMeans, sh.KMedians, sh.KMedoids, sh.TrimmedKMeans)
]
EXPECTED_FAILURES = {
    "check_sample_weight_equivalence_on_dense_data": (_BY_DRAWS, _OTHER_DRAWS),
    "check_sample_weight_equivalence_on_sparse_data": (_BY_DRAWS, _OTHER_DRAWS),
    "check_estimator_sparse_array": ([sh.FuzzyCMeans, sh.GaussianMixture], _NO_CLASSIFIER),
    "check_estimator_sparse_matrix": ([sh.FuzzyCMeans, sh.GaussianMixture], _NO_CLASSIFIER),
}


def test_every_public_estimator_is_in_the_table():
    public = (getattr(sh, name) for name in sh.__all__)
    classes = [each for each in public if isinstance(each, type)]
    assert {each for each in classes if issubclass(each, BaseEstimator)} == set(KINDS)


@pytest.mark.parametrize(
    ("page", "names"),
    [("methods.md", [kind.__name__ for kind in KINDS]), ("migration.md", EXPECTED_FAILURES)],
)
def test_the_docs_name_each_estimator_and_failure(page, names):
    text = (Path(__file__).parents[2] / "docs" / page).read_text(encoding="utf-8")
    assert [name for name in names if f"`{name}`" not in text] == []


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "model",
    [
        *(
            make(2)
            for name, make in METHODS.items()
            if name not in ("xmeans", "trimmed", "medoids")
        ),
        *(make(2) for name, make in OTHER_ROWS.items() if name != "landmarks"),
        sh.XMeans(max_clusters=5, random_state=0),
        sh.TrimmedKMeans(2, random_state=0),
        sh.KMedoids(2, random_state=0),
    ],
    ids=repr,
)
def test_scikit_learns_checks(model):
    expected = {
        check: reason
        for check, (kinds, reason) in EXPECTED_FAILURES.items()
        if type(model) in kinds
    }
    results = check_estimator(model, expected_failed_checks=expected, on_fail=None)
    assert not {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"}
    assert sum(result["status"] == "passed" for result in results) > 35


@all_but("balanced", "small batches", "macqueen")
def test_integer_weights_are_repeated_rows(make):
    """Sizes count rows in "balanced", and the other two depend on the order of the rows."""
    counts = np.random.default_rng(0).integers(0, 4, len(GROUPS))
    weighted = make(3).fit(GROUPS, sample_weight=counts)
    repeated = make(3).fit(GROUPS.repeat(counts, axis=0))
    np.testing.assert_allclose(centers_of(weighted), centers_of(repeated), atol=1e-4)
    score = weighted.score(GROUPS, sample_weight=counts)
    assert score == pytest.approx(repeated.score(GROUPS.repeat(counts, axis=0)))


@all_but("xmeans")
@pytest.mark.parametrize("unit", [2.0**-300, 2.0**300])
def test_the_unit_of_the_weights_does_not_matter(make, unit):
    """The criterion of "xmeans" counts a weight as so many rows."""
    weights = np.random.default_rng(0).lognormal(size=len(B))
    plain, scaled = (make(5).fit(B, sample_weight=weights * factor) for factor in (1, unit))
    np.testing.assert_allclose(centers_of(scaled), centers_of(plain), 1e-9)


@every_method
def test_a_seed_repeats_the_fit(make):
    for seed in int, np.random.RandomState, np.random.default_rng:
        assert_same_bits(*(make(9, random_state=seed(5)).fit(U[:500]) for _ in range(2)))
    model = make(9).fit(U[:500])
    assert_same_bits(model, clone(model).fit(B).fit(U[:500]))
    others = (make(9, random_state=seed).fit(U[:500]) for seed in (1, 2, 3))
    assert any(other.history_.tobytes() != model.history_.tobytes() for other in others)


@all_but("balanced")
def test_clusters_are_numbered_by_falling_weight(make):
    for seed in range(3):
        model = make(3, random_state=seed)
        assert (model.fit_predict(GROUPS) == GROUP).all()
        assert (model.fit_predict(GROUPS, sample_weight=10.0**GROUP) == 2 - GROUP).all()
        assert model.labels_.dtype == model.predict(GROUPS).dtype == np.int32


@all_but("balanced", *SELF_STARTING)
def test_given_centres_keep_their_numbers_and_stay_unchanged(make):
    start = np.array([[-20.0, 5], [20, 0], [0, 20]])
    assert (make.started_at(start).fit_predict(GROUPS) == (GROUP + 1) % 3).all()
    assert start.tolist() == [[-20, 5], [20, 0], [0, 20]]


@every_method
def test_history_and_callback_describe_each_iteration(make):
    seen = []
    model = make(6, callback=seen.append).fit(U)
    n_steps = getattr(model, "n_steps_", model.n_iter_)
    assert [state.iteration for state in seen] == list(range(1, n_steps + 1))
    assert model.history_.tolist() == [(state.inertia, state.moved) for state in seen]
    assert (seen[-1].centers.shape, seen[-1].labels.shape) == ((6, 2), (len(U),))
    assert_same_bits(model, make(6).fit(U))


@all_but(*MINIBATCH)
def test_the_inertia_never_rises(make):
    costs = make(6).fit(U).history_.inertia
    assert (np.diff(costs) <= 1e-9 * abs(costs[0])).all()


@every_method
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("X", [U, GROUPS[::40].repeat(9, axis=0)], ids=["unsettled", "settled"])
def test_a_callback_ends_the_whole_fit(make, X):
    seen = []
    restarts = {} if make.kind is sh.XMeans else {"n_init": 3}
    model = make(6, callback=lambda state: seen.append(state) or True, **restarts).fit(X)
    assert len(seen) == len(model.history_) == 1
    assert (model.predict(X) == model.labels_).all()


@every_method
def test_verbose_writes_to_stderr_alone(make, capsys):
    make(3).fit(B)
    assert capsys.readouterr() == ("", "")
    make(3, verbose=1).fit(B)
    captured = capsys.readouterr()
    assert "inertia" in captured.err
    assert not captured.out


@all_but(*MINIBATCH)
def test_max_iter_warns_at_the_callers_line(make):
    options = {"tol": 0} if make.kind is sh.GaussianMixture else {}
    max_iter = 2 if make is METHODS["macqueen"] else 1
    for method in "fit", "fit_predict":
        with pytest.warns(ConvergenceWarning, match=f"max_iter={max_iter}") as caught:
            getattr(make(20, max_iter=max_iter, **options), method)(U)
        assert {warning.filename for warning in caught} == {__file__}


@every_method
def test_pickled_and_saved_models_answer_alike(make, tmp_path):
    model = make(7).fit(B)
    sh.save(model, tmp_path / "model.npz")
    for twin in pickle.loads(pickle.dumps(model)), sh.load(tmp_path / "model.npz"):
        assert twin.get_params() == model.get_params()
        assert (twin.predict(U * 20) == model.predict(U * 20)).all()
        assert twin.score(U * 20) == model.score(U * 20)


@every_method
def test_a_model_keeps_no_view_of_its_input(make):
    X = B.copy()
    model = make(3).fit(X)
    assert (X == B).all()
    X[:] = 0
    assert (model.predict(B) == model.labels_).all()


@every_method
def test_feature_names(make):
    frame = pd.DataFrame(B, columns=["a", "b"])
    model = make(3).fit(frame)
    assert (model.feature_names_in_.tolist(), model.n_features_in_) == (["a", "b"], 2)
    assert_same_bits(model, make(3).fit(B))
    with pytest.raises(ValueError, match="feature names should match"):
        model.predict(frame[["b", "a"]])
    with pytest.raises(ValueError, match="Column 'b' holds 'text'"):
        model.predict(frame.assign(b="text"))
    assert not hasattr(model.fit(B), "feature_names_in_")


@all_but(*MIXTURES)
def test_transform_names_its_columns(make):
    frame = pd.DataFrame(B, columns=["a", "b"], index=np.arange(600) + 7)
    distances = make(3).set_output(transform="pandas").fit_transform(frame)
    assert list(distances) == [f"{make.kind.__name__.lower()}{label}" for label in range(3)]
    assert distances.index.equals(frame.index)


@every_method
@pytest.mark.filterwarnings("ignore:Only 2 of")
def test_a_fit_that_fails_changes_nothing(make):
    def interrupt(_):
        raise KeyboardInterrupt

    frame = pd.DataFrame(B[:, :1], columns=["a"])
    model = make(3)
    with pytest.raises(ValueError, match="NaN"):
        model.fit(frame * np.nan)
    with pytest.raises(NotFittedError):
        model.predict(frame)
    before = model.fit(frame).predict(frame)
    with pytest.raises(ValueError, match="NaN"):
        model.fit(B * np.nan)
    with pytest.raises(KeyboardInterrupt):
        model.set_params(callback=interrupt).fit(B)
    assert (model.predict(frame) == before).all()
    with pytest.raises(ValueError, match="feature"):
        model.predict(pd.DataFrame(B, columns=["a", "b"]))


@only("macqueen", "minibatch")
def test_a_stream_survives_saving_and_a_refused_chunk(make, tmp_path):
    whole, resumed = make(3).partial_fit(B[:100]), make(3).partial_fit(B[:100])
    sh.save(resumed, tmp_path / "model.npz")
    resumed = sh.load(tmp_path / "model.npz")
    with pytest.raises(ValueError, match="NaN"):
        resumed.partial_fit(np.r_[B[100:], [[0, np.nan]]])
    assert_same_bits(whole.partial_fit(B[100:]), resumed.partial_fit(B[100:]))
