"""KernelKMeans against the full kernel matrix, and on curved shapes."""

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from sklearn.datasets import make_blobs, make_circles, make_moons
from sklearn.metrics import adjusted_rand_score
from sklearn.metrics.pairwise import pairwise_kernels

import steinhaus as sh
from steinhaus.methods.kernel import graph
from steinhaus.methods.kernel.transfers import N_TOTALS, move_rows


@pytest.mark.parametrize("n_landmarks", ["auto", 20])
@pytest.mark.parametrize("kernel", ["rbf", "laplacian", "poly", "linear"])
def test_rows_are_nearest_to_the_means_of_their_clusters(kernel, n_landmarks):
    rng = np.random.default_rng(len(kernel))
    X, weights = rng.normal(size=(150, 4)), rng.integers(0, 4, 150)
    model = sh.KernelKMeans(4, kernel=kernel, gamma=0.4, n_landmarks=n_landmarks, random_state=0)
    labels = model.fit_predict(X, sample_weight=weights)

    def between(a, b):
        return pairwise_kernels(a, b, kernel, filter_params=True, gamma=0.4)

    gram = full = between(X, X)
    if n_landmarks != "auto":
        part = between(X, model.landmarks_)
        gram = part @ np.linalg.pinv(between(model.landmarks_, model.landmarks_), 1e-10) @ part.T
    members = np.eye(4)[labels] * weights[:, None]
    members /= members.sum(axis=0)
    squares = np.diag(full)[:, None] - 2 * gram @ members + np.diag(members.T @ gram @ members)
    assert (labels == squares.argmin(axis=1)).all()
    np.testing.assert_allclose(model.transform(X) ** 2, squares, atol=1e-6)
    assert model.inertia_ == pytest.approx(squares.min(axis=1) @ weights)


def test_no_single_move_lowers_the_cost_after_transfers():
    rng = np.random.default_rng(0)
    gram, weights = pairwise_kernels(rng.normal(size=(48, 3)), metric="rbf"), rng.random(48)

    def cost(labels):
        members = np.eye(4)[labels] * weights[:, None]
        return weights.sum() - (np.diag(members.T @ gram @ members) / members.sum(axis=0)).sum()

    labels = np.arange(48, dtype=np.int32) % 4
    found = move_rows(gram, weights, True, labels, np.zeros((4, 48)), np.zeros((4, N_TOTALS)))
    moves = [np.where(np.arange(48) == row, to, labels) for row in range(48) for to in range(4)]
    assert found == pytest.approx(cost(labels)) == pytest.approx(min(map(cost, moves)))


def test_the_graph_links_the_nearest_rows_and_keeps_separate_groups_apart():
    X, truth = make_blobs([90, 30, 40], 2, center_box=(-500, 500), random_state=0)
    distances = cdist(X, X)
    found, nearest = graph.NeighborGraph(distances), distances.argsort(axis=1)[:, :11]
    labels = np.random.default_rng(0).integers(3, size=160)
    leaving = labels[nearest] != labels[:, None]
    assert found.cut(labels, 3) == pytest.approx(sum(leaving[labels == c].mean() for c in range(3)))
    assert adjusted_rand_score(truth, found.clusters(3)) == 1
    for count in 1, 2, 7, 160:
        assert set(found.clusters(count)) == set(range(count))
    assert found.cut(found.clusters(2), 2) == 0


SHAPES = {
    "rings": lambda seed: make_circles(600, factor=0.5, noise=0.05, random_state=seed),
    "many rows": lambda seed: make_circles(6000, factor=0.5, noise=0.06, random_state=seed),
    "unequal": lambda seed: make_circles((800, 200), factor=0.3, noise=0.05, random_state=seed),
    "moons": lambda seed: make_moons(500, noise=0.06, random_state=seed),
    "blobs": lambda seed: make_blobs(400, 10, centers=2, random_state=seed),
}


@pytest.mark.parametrize("name", SHAPES)
def test_the_defaults_find_shapes_also_in_new_rows(name):
    X, truth = SHAPES[name](7)
    model = sh.KernelKMeans(2, random_state=0).fit(X[50:])
    assert adjusted_rand_score(truth, np.r_[model.predict(X[:50]), model.labels_]) > 0.98


def test_memory_and_threads_change_no_bit():
    X = SHAPES["many rows"](0)[0]
    first = sh.KernelKMeans(2, n_threads=1, random_state=0).fit(X)
    second = sh.KernelKMeans(2, n_threads=3, memory="2MB", random_state=0).fit(X)
    assert first.coefficients_.tobytes() == second.coefficients_.tobytes()


def test_a_table_of_rings(tmp_path):
    X, ring = SHAPES["rings"](0)
    frame = pd.DataFrame(X, columns=["x", "y"])
    result = sh.cluster_table(frame, 2, method="kernel")
    assert adjusted_rand_score(ring, result.labels) == 1
    sh.save(result, tmp_path / "model.npz")
    assert (sh.load(tmp_path / "model.npz").predict(frame) == result.labels).all()


@pytest.mark.parametrize(
    "options", [{"kernel": "gauss"}, {"gamma": 0}, {"n_landmarks": 10**5}, {"degree": 0.5}]
)
def test_a_bad_parameter_is_named(options):
    with pytest.raises(sh.InputError, match=f"{next(iter(options))} must be"):
        sh.KernelKMeans(2, **options).fit(np.eye(3))
