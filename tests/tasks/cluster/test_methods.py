import numpy as np
import pandas as pd
import pytest
from scipy.cluster.hierarchy import fcluster, linkage
from sklearn.cluster import DBSCAN, OPTICS
from sklearn.datasets import make_blobs, make_moons
from sklearn.metrics import adjusted_rand_score, silhouette_score

import steinhaus as sh
from steinhaus.methods.density.estimator import optics_order
from steinhaus.methods.hierarchical import estimator as hierarchy
from steinhaus.tables.fit import choose_k as counts
from steinhaus.tables.fit.methods import METHODS, find_method
from tests.io.saved_models import ESTIMATORS, shops

VOTING = ["dbscan", "optics", "hierarchical"]
BLOBS, BLOB_OF_ROW = make_blobs(600, centers=4, random_state=7)


@pytest.mark.parametrize("name", [*ESTIMATORS, *VOTING])
def test_every_method_finds_labels_and_reports(name, tmp_path):
    frame = shops(90).drop(columns="spend")
    if name == "KPrototypes":  # it would use the other columns too
        frame["plan"] = frame["plan"].mask(frame.index == 7)
        frame = frame.drop(columns="joined")
    frame.loc[7, ["x", "y"]] = np.nan
    result = sh.cluster_table(frame, method=name, out=tmp_path)
    clustered = result.labels >= 0
    assert (result.k, result.noise < 15, clustered[7]) == (3, True, False)
    assert adjusted_rand_score(frame["plan"][clustered], result.labels[clustered]) == 1

    again = sh.predict_table(tmp_path / "model.npz", frame[result.model.columns[::-1]])
    np.testing.assert_array_equal(again.labels, result.labels)
    np.testing.assert_array_equal(again.distances, result.distances)
    written = pd.read_csv(tmp_path / "clustered.csv")["cluster"]
    assert (written.isna().sum(), (written == -1).sum()) == (1, result.noise)
    holds_rows = any(89 in array.shape for array in np.load(tmp_path / "model.npz").values())
    assert holds_rows == (name in [*VOTING, "KernelKMeans"])
    assert all(segment.stability > 0.5 for segment in result.segments)


def test_methods_answer_to_their_usual_spellings():
    assert {find_method(name).name for name in ("k-medoids", "KMedoids")} == {"kmedoids"}
    assert find_method("gaussian_mixture") == METHODS["gmm"]


@pytest.mark.parametrize(("k", "expected"), [("auto", 4), ("2..12", 4), (range(2, 4), 3), ("5", 5)])
def test_the_number_of_clusters(k, expected):
    result = sh.cluster_table(BLOBS, k, scale="none")
    assert result.k == expected
    assert result.silhouette == pytest.approx(silhouette_score(BLOBS, result.labels))


def test_auto_looks_beyond_ten_clear_clusters():
    centers = 12 * np.argwhere(np.ones((3, 4)))
    assert sh.cluster_table(make_blobs(600, centers=centers, random_state=0)[0]).k == 12


@pytest.mark.parametrize("method", ["kmeans", "hierarchical"])
def test_one_outlier_does_not_use_up_the_split(method):
    result = sh.cluster_table(np.r_[BLOBS, [[-3000, 0]]], method=method, scale="none")
    assert result.sizes == [150, 150, 150, 150, 1]


def test_choosing_k_on_a_sample_sees_a_rare_far_group(monkeypatch):
    monkeypatch.setattr(counts, "_MAX_ROWS", 300)
    rows = np.r_[make_blobs(20_000, centers=4, random_state=7)[0], [[-3000, 0], [-3001, 1]]]
    result = sh.cluster_table(rows, scale="none")
    assert (result.k, result.sizes[-1]) == (5, 2)
    assert "300 random rows" in result.notes[-1]


def test_without_a_grouping_it_says_so_and_still_splits():
    result = sh.cluster_table(np.random.default_rng(0).normal(size=(400, 3)))
    assert result.k > 1
    assert "no natural grouping" in result.notes[-1]


@pytest.mark.parametrize("method", ["kmeans", "kmedoids", "hierarchical"])
@pytest.mark.parametrize("values", [[5, 5, 5], [1, 2], [1, 2, 4], [0, 0, 1, 1]])
def test_tiny_tables_get_a_report(method, values):
    result = sh.cluster_table(pd.DataFrame({"v": values}), method=method, columns="v")
    assert (sum(result.sizes), result.k) == (len(values), min(2, len(set(values))))
    assert result.names[0] in result.report()


def test_gower_lets_text_and_dates_take_part():
    frame = shops(60)[["plan", "joined"]]
    frame["joined"] = pd.to_datetime(frame["joined"]).dt.strftime("%d/%m/%Y")
    result = sh.cluster_table(frame, method="kmedoids", metric="gower")
    assert (result.k, result.columns) == (3, ["plan", "joined"])
    assert sorted(result.centers["joined"].dt.year) == [2020, 2021, 2022]
    # On its own this date could be in January; the model knows the order.
    one = sh.predict_table(result, pd.DataFrame({"plan": ["BASIC"], "joined": ["01/03/2020"]}))
    assert (one.labels[0], one.distances[0]) == (result.labels[0], result.distances[0])
    with pytest.raises(sh.InputError, match="2024-01-31"):
        sh.cluster_table(frame[:9], 2, method="kmedoids", metric="gower")


@pytest.mark.parametrize("method", ["dbscan", "optics"])
def test_density_finds_shapes_and_noise_and_votes_on_new_rows(method):
    X, moon = make_moons(500, noise=0.06, random_state=0)
    result = sh.cluster_table(np.r_[X[:400], [[9, 9]]], method=method, scale="none")
    assert adjusted_rand_score(moon[:400], result.labels[:400]) > 0.95
    assert adjusted_rand_score(moon[400:], result.predict(X[400:])) > 0.9
    assert result.labels[-1] == result.predict(np.array([[-9.0, 0.5]]))[0] == -1

    sampled = sh.cluster_table(X, method=method, scale="none", params={"max_rows": 300})
    assert adjusted_rand_score(moon, sampled.labels) > 0.9
    assert any("300 random rows" in note for note in sampled.notes)


def test_dbscan_with_given_parameters_is_scikit_learns_and_comes_near_a_given_k():
    given = {"eps": 0.9, "min_samples": 4}
    result = sh.cluster_table(BLOBS, method="dbscan", scale="none", params=given)
    assert adjusted_rand_score(DBSCAN(**given).fit_predict(BLOBS), result.labels) == 1
    assert sh.cluster_table(BLOBS, 3, method="dbscan", scale="none").k == 3
    with pytest.raises(sh.InputError, match="every row is noise"):
        sh.cluster_table(BLOBS, method="dbscan", params={"eps": 1e-9})


@pytest.mark.parametrize("method", ["ward", "single", "average"])
@pytest.mark.parametrize("k", [1, 2, 7])
def test_the_tree_is_cut_as_scipy_cuts_it(method, k):
    options = {"method": "hierarchical", "scale": "none", "params": {"linkage": method}}
    labels = sh.cluster_table(BLOBS, k, **options).labels
    assert adjusted_rand_score(fcluster(linkage(BLOBS, method), k, "maxclust"), labels) == 1


def test_many_rows_are_merged_as_micro_clusters(monkeypatch):
    monkeypatch.setattr(hierarchy, "_LEAVES", 200)
    monkeypatch.setattr(hierarchy, "_MICRO_CLUSTERS", 50)
    result = sh.cluster_table(BLOBS, method="hierarchical", scale="none")
    assert adjusted_rand_score(BLOB_OF_ROW, result.labels) == 1
    assert "50 k-means micro-clusters" in result.notes[-1]


def test_predict_prepares_as_the_training_did_and_says_what_is_new():
    frame = shops(60).fillna(-999)
    result = sh.cluster_table(frame, 3, encode="plan", missing="-999")
    renamed = frame.rename(columns=str.upper).iloc[:, ::-1]
    np.testing.assert_array_equal(result.predict(renamed), result.labels)
    notes = sh.predict_table(result, frame.assign(plan="gold", x=frame["x"] * 1000)).notes
    assert "gold" in notes[-2]
    assert "Check the units" in notes[-1]
    with pytest.raises(sh.InputError, match="lacks the model's 2 columns 'x', 'y'"):
        result.predict(frame.drop(columns=["x", "y"]))


def test_predict_takes_a_saved_estimator_too(tmp_path):
    frame = shops(30)
    for rows in frame[["y", "x"]], frame[["x", "y"]].to_numpy():
        sh.save(model := sh.KMedians(3, random_state=0).fit(rows), tmp_path / "model.npz")
        result = sh.predict_table(tmp_path / "model.npz", frame.drop(columns="spend"))
        np.testing.assert_array_equal(result.labels, model.labels_)
        assert result.distances.sum() == pytest.approx(model.inertia_)


def test_compare_scores_against_the_truth_without_using_it():
    X, moon = make_moons(300, noise=0.05, random_state=0)
    result = sh.compare_table(pd.DataFrame(X).assign(moon=moon), truth="moon")
    assert result.best in ("dbscan", "optics")
    assert result.summary()["columns"] == ["0", "1"]
    index = adjusted_rand_score(moon, result.labels["kmeans"])
    assert result.scores.loc["kmeans", "adjusted_rand"] == index < 0.6
    assert result.agreement.loc["kmeans", result.best] == pytest.approx(index)
    assert result._repr_html_().count("<img") == 7


def test_density_wins_on_the_public_shapes(data_dir):
    for name in "spiral", "chameleon_t4_8k":
        X, truth = (np.loadtxt(data_dir / f"benchmarks/{name}.{p}.gz") for p in ("data", "labels"))
        frame = pd.DataFrame(X).assign(kind=truth)
        scores = sh.compare_table(frame, methods="kmeans,dbscan", truth="kind").scores
        assert scores["adjusted_rand"]["dbscan"] > 0.9 > 0.5 > scores["adjusted_rand"]["kmeans"]


def test_an_animation_shows_lloyds_steps():
    animation = sh.animate_table(BLOBS[:60], 3)
    points, steps = animation.points, animation.steps
    assert [step.kind for step in steps[:3]] == ["start", "assign", "update"]
    for step in steps[1:]:
        nearest = np.square(points[:, None] - step.centers).sum(axis=2).argmin(axis=1)
        means = pd.DataFrame(points).groupby(step.labels).mean()
        assert step.kind == "update" or (step.labels == nearest).all()
        assert step.kind == "assign" or np.allclose(step.centers, means)
    assert (np.diff([step.inertia for step in steps[1:]]) <= 1e-9).all()
    assert animation.gif.startswith(b"GIF89a")


@pytest.mark.parametrize("min_samples", [2, 7])
def test_the_optics_plot_is_that_of_scikit_learn(min_samples):
    points = np.random.default_rng(min_samples).integers(30, size=(150, 2)).astype(float)
    order, reachability, core = optics_order(points, min_samples)
    other = OPTICS(min_samples=min_samples, cluster_method="dbscan").fit(points)
    assert order.tolist() == other.ordering_.tolist()
    assert reachability == pytest.approx(other.reachability_)
    assert core == pytest.approx(other.core_distances_)
