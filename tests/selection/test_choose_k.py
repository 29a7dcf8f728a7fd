import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from hypothesis import given, settings
from numpy.testing import assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.datasets import load_wine, make_blobs
from sklearn.metrics import adjusted_rand_score
from sklearn.preprocessing import scale

import steinhaus as sh
from steinhaus.metrics.agreement import adjusted_rand_indices
from steinhaus.metrics.inputs import read_data
from steinhaus.selection.ladder import climb_down
from tests.problems import problems

R, f4 = np.random.default_rng, np.float32
y = np.arange(600) % 3
B = R(0).normal(size=(600, 2)) + 10 * y[:, None]
TEXTBOOK = make_blobs(n_samples=600, centers=4, cluster_std=1.0, random_state=7)[0]
FEW = range(1, 7)


@pytest.fixture(scope="module")
def textbook():
    return sh.choose_k(TEXTBOOK)


def test_textbook_example(textbook):
    inertia, silhouette = textbook.table["inertia"], textbook.table["silhouette"]
    assert inertia.loc[2:4].round().tolist() == [18363, 5241, 1127]
    assert inertia[5] <= 1039
    assert inertia[6] <= 922
    assert (silhouette.idxmax(), round(silhouette.max(), 3)) == (4, 0.811)
    assert sh.metrics.find_elbow(inertia.index, inertia) == 4
    assert textbook.k == textbook.best_split == textbook.model.n_clusters == 4
    assert textbook.reason.startswith("k=4 is best by the silhouette, the elbow")


def test_the_table_describes_the_models(textbook):
    assert list(textbook.table.index) == list(textbook.models) == list(range(1, 11))
    assert textbook.table["inertia"].is_monotonic_decreasing
    for k, model in pickle.loads(pickle.dumps(textbook)).models.items():
        row = textbook.table.loc[k]
        assert_array_equal(model.predict(TEXTBOOK), model.labels_)
        assert row["inertia"] == model.inertia_ == pytest.approx(-model.score(TEXTBOOK))
        assert (np.diff(np.bincount(model.labels_)) <= 0).all()
        for name in ["bic", "aic"] + ["silhouette", "calinski_harabasz", "davies_bouldin"] * (
            k > 1
        ):
            score = getattr(sh.metrics, f"{name}_score")
            assert row[name] == pytest.approx(score(TEXTBOOK, model.labels_))


def test_the_score_is_the_product_of_its_three_parts():
    X = scale(load_wine().data)
    choice = sh.choose_k(X, FEW)
    table, splits = choice.table.loc[2:], np.arange(2, 7)
    labels = [choice.models[k].labels_.repeat(100) for k in splits]
    indices = np.array([[adjusted_rand_score(a, b) for a in labels] for b in labels])
    agreement = indices @ (1 / splits) / (1 / splits).sum()
    assert table["agreement"].tolist() == pytest.approx(agreement, abs=1e-3)
    score = table["silhouette"] * table["elbow"] * agreement
    assert table["score"].tolist() == pytest.approx(score.tolist(), abs=1e-3)
    assert choice.k == score.idxmax()


def test_the_agreement_counts_a_weight_as_repeated_rows():
    weights, partitions = R(0).integers(4, size=600), [y, y // 2, R(1).integers(5, size=600)]
    repeated = adjusted_rand_indices([labels.repeat(weights) for labels in partitions], None)
    assert adjusted_rand_indices(partitions, 1e300 * weights) == pytest.approx(repeated)


def test_a_close_second_is_named():
    corners = np.array([[0, 0], [0, 1], [1, 0], [1, 1]]).repeat(150, 0)
    reasons = [sh.choose_k(B - 10 * y[:, None] + corners * [30, gap], FEW) for gap in range(3, 9)]
    assert (reasons[0].k, reasons[-1].k) == (2, 4)
    for choice in reasons:
        first, second = choice.table["score"].nlargest(2)
        assert ("nearly as good" in choice.reason) == (second > 0.9 * first)


def test_each_criterion_can_decide_alone():
    X = scale(load_wine().data)
    together = sh.choose_k(X, range(1, 9))
    assert together.k == 3
    assert len(together.picks) == 7
    assert len(set(together.picks.values())) > 1
    for name, k in together.picks.items():
        assert sh.choose_k(X, range(1, 9), criterion=name).k == k


@pytest.mark.parametrize("n_columns", [1, 2, 12])
@pytest.mark.parametrize("shape", ["normal", "uniform"])
def test_no_clusters(shape, n_columns):
    turn = np.linalg.qr(R(0).normal(size=(n_columns, n_columns)))[0]
    X = (getattr(R(1), shape)(size=(400, n_columns)) * np.arange(1, n_columns + 1)) @ turn
    choice = sh.choose_k(X)
    assert (choice.k, choice.has_clusters, choice.model.n_clusters) == (1, False, 1)
    assert "no clusters" in choice.reason
    assert len(choice.models[choice.best_split].cluster_centers_) >= 2


@pytest.mark.parametrize("shape", [(100, 60), (60, 1500)])
def test_about_as_many_columns_as_rows(shape):
    X = R(0).random(shape)
    assert sh.choose_k(X, FEW).k == 1
    X[::2, ::2] += 0.4
    assert sh.choose_k(X, FEW).k == 2


def test_a_forced_split_says_that_there_are_no_clusters():
    X = R(0).normal(size=(300, 2))
    for choice in sh.choose_k(X, range(2, 6)), sh.choose_k(X, FEW, criterion="silhouette"):
        assert choice.k >= 2
        assert "no clear clusters" in choice.reason


def test_the_ends_of_the_range(textbook):
    assert "end of the range" not in textbook.reason
    for ks, k, end in (
        (range(1, 4), 3, "upper"),
        (range(1, 5), 4, "upper"),
        (range(5, 9), 5, "lower"),
    ):
        choice = sh.choose_k(TEXTBOOK, ks)
        assert choice.k == k
        assert f"{end} end" in choice.reason


def test_any_collection_of_ks():
    choice = sh.choose_k(TEXTBOOK, np.array([20, 4, 2, 4, 12]))
    assert (choice.k, list(choice.table.index)) == (4, [2, 4, 12, 20])
    assert sh.choose_k(B, [5]).k == 5
    assert sh.choose_k(B, [1]).best_split is None


def test_clusters_within_groups_of_clusters():
    X = np.r_[B - 1e5, B + 1e5].astype(f4)
    assert sh.choose_k(X, range(1, 13)).k == 6


@pytest.mark.parametrize(
    "X",
    [B + 1.7e9, (B + 1e5).astype(f4), (B * 1e19).astype(f4), (B * 1e-25).astype(f4), B * 1e150,
     B * 1e-200, scipy.sparse.csc_array(B + 1.7e9), np.c_[B, np.ones((600, 9))], B.tolist()],
)  # fmt: skip
def test_origin_scale_and_form_do_not_matter(X):
    choice = sh.choose_k(X, FEW)
    assert choice.reason == sh.choose_k(B, FEW).reason
    assert adjusted_rand_score(y, choice.model.labels_) == 1


def test_the_model_knows_the_columns():
    table = pd.DataFrame(B, columns=["a", "b"])
    assert list(sh.choose_k(table, FEW).model.feature_names_in_) == ["a", "b"]


def test_rows_without_weight_do_not_count():
    X, weights = np.r_[B, R(0).normal(size=(90, 2)) + 1e5], np.arange(690) < 600
    for factor in 1, 1e-3, 50:
        choice = sh.choose_k(X, FEW, sample_weight=factor * weights)
        assert (choice.k, choice.model.inertia_) == (3, pytest.approx(1130.83 * factor, rel=1e-5))


def test_few_distinct_rows():
    choice = sh.choose_k(np.repeat(R(0).random((5, 2)), 40, 0))
    assert (choice.k, choice.table.index[-1]) == (5, 5)
    assert "only 5 distinct rows" in choice.reason
    assert "all rows are equal" in sh.choose_k(np.ones((30, 2))).reason
    assert sh.choose_k(np.c_[[0, 1, 2, 50, 51, 52]], range(1, 10**12)).k == 2
    for n_rows in 1, 2, 3:
        assert sh.choose_k(B[:n_rows]).k == 1


def test_many_rows_keep_a_rare_group_and_give_the_same_bits_on_any_threads():
    X = np.r_[R(0).normal(size=(50000, 2)), R(1).normal(size=(20, 2)) + 1000].astype(f4)
    one, many = (sh.choose_k(X, range(1, 5), n_threads=n) for n in (1, 7))
    assert np.bincount(one.model.labels_).tolist() == [50000, 20]
    assert one.table.loc[3, "inertia"] == pytest.approx(-one.models[3].score(X))
    exact = sh.metrics.sampled_silhouette(X, one.models[3].labels_, random_state=0).score
    assert one.table.loc[3, "silhouette"] == pytest.approx(exact, abs=0.02)
    assert one.table.equals(many.table)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"ks": 5}, r"such as range\(1, 11\)"),
        ({"ks": []}, "ks is empty"),
        ({"ks": range(4)}, "at least 1, not 0"),
        ({"ks": [2.5]}, "integer"),
        ({"ks": [601]}, "more than the 600 rows"),
        ({"X": np.c_[y], "ks": [4, 5]}, "fewer distinct rows"),
        ({"criterion": "dunn"}, "'silhouette'"),
        ({"criterion": "elbow", "ks": [1]}, "wider range"),
        ({"X": B * [1, np.nan]}, "NaN in row 0, column 1"),
        ({"X": B * 1e160}, "Rescale"),
        ({"sample_weight": -y}, "not negative"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(ValueError, match=message):
        sh.choose_k(**{"X": B} | options)


@pytest.mark.parametrize(("name", "k"), [("s4", 15), ("a1", 20), ("unbalance", 8), ("dim032", 16)])
def test_benchmark_sets(data_dir, name, k):
    X = np.loadtxt(data_dir / "benchmarks" / f"{name}.data.gz")
    assert sh.choose_k(X, range(1, 2 * k + 1)).k == k


@pytest.mark.filterwarnings("error::RuntimeWarning", "ignore:The best BIC")
@settings(max_examples=25)
@given(problems())
def test_awkward_data_gets_a_consistent_answer(problem):
    X, weights = problem.X[:100, :9], problem.weights
    weights = None if weights is None else weights[:100]
    choice = sh.choose_k(X, range(1, 5), sample_weight=weights)
    assert choice.reason.startswith(f"k={choice.k}")
    assert choice.k == (choice.best_split if choice.has_clusters else 1)
    for k, model in choice.models.items():
        assert np.count_nonzero(np.bincount(model.labels_, weights)) == k
        assert_array_equal(model.predict(X), model.labels_)
    xmeans = sh.XMeans(1, 6, random_state=0).fit(X, sample_weight=weights)
    assert np.count_nonzero(np.bincount(xmeans.labels_, weights)) == xmeans.n_clusters_


@pytest.mark.parametrize("ks", [[1, 2, 3, 4, 5], [1, 3, 9, 60]])
def test_the_ladder_ends_where_no_row_gains_much_by_moving(ks):
    weights = R(1).integers(1, 4, 600).astype(float)
    data = read_data(B, weights, 1)

    def sums_and_squares(labels, k):
        members = np.eye(k)[labels] * weights[:, None]
        masses = members.sum(axis=0)
        squares = cdist(B, members.T @ B / masses[:, None], "sqeuclidean")
        return (members * squares).sum(), squares

    plain, further = (climb_down(data, ks, R(0), n_further) for n_further in (0, 2))
    total = sums_and_squares(plain.labels[0], 1)[0]
    for k, labels, share, better in zip(ks, *plain, further.labels, strict=True):
        cost, squares = sums_and_squares(labels, k)
        assert cost == pytest.approx(share * total)
        assert weights @ squares.min(axis=1) > 0.999 * cost
        assert sums_and_squares(better, k)[0] <= cost * (1 + 1e-9)
    assert adjusted_rand_score(y, plain.labels[ks.index(3)]) == 1
    assert climb_down(read_data(np.ones((70, 2)), None, 1), ks, R(0)) is None
