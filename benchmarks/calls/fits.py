"""Whole fits of every estimator, with each side's default settings."""

import importlib.util
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse
import sklearn.cluster
import sklearn.mixture
from scipy.spatial.distance import cdist
from sklearn.impute import SimpleImputer
from sklearn.metrics import pairwise_distances, pairwise_distances_argmin_min
from sklearn.preprocessing import normalize

import steinhaus as sh
from benchmarks import contenders, rivals
from benchmarks.calls import Call, Contest
from benchmarks.harness import exact_inertia, model_at
from benchmarks.shapes import DENSE_FORMS, Shape, make

SKLEARN = "scikit-learn"
_TRIM, _MISSING_SHARE, _PROBLEMS = 0.05, 0.1, 100


def plain(X: Any) -> Any:
    return X if scipy.sparse.issparse(X) else np.ascontiguousarray(X)


def _cost_of_labels(X: Any, labels: np.ndarray) -> float:
    """The sum of squared distances from the rows to the means of their labels."""
    rows = plain(X).astype(np.float64)
    members = scipy.sparse.csr_array((np.ones(len(labels)), (labels, np.arange(len(labels)))))
    sums = members @ rows
    squares = np.asarray((sums * sums).sum(axis=1)).ravel()
    return float((rows * rows).sum() - (squares / np.maximum(np.bincount(labels), 1)).sum())


def _namesakes(name: str, by_labels: bool = False) -> Callable[[Shape], Contest]:
    """Return the contest between our estimator and scikit-learn's of the same name."""

    def contest(shape: Shape) -> Contest:
        X = make(shape)

        def fit(module: Any) -> Callable[[int], Any]:
            return lambda seed: getattr(module, name)(shape.k, random_state=seed).fit(X)

        def loss(model: Any) -> float:
            if by_labels:
                return _cost_of_labels(X, model.labels_)
            return exact_inertia(plain(X), model.cluster_centers_)

        return Contest(fit(sh), {SKLEARN: fit(sklearn.cluster)}, loss)

    return contest


def _against(name: str, fit: Callable[[Any, int, int], Any]) -> Callable[[Shape], Contest]:
    def contest(shape: Shape) -> Contest:
        X = make(shape)
        return Contest(
            lambda seed: contenders.ours(X, shape.k, seed),
            {name: lambda seed: fit(X, shape.k, seed)},
            lambda centers: exact_inertia(X, centers),
        )

    return contest


def iterations(shape: Shape) -> Contest:
    """All make the same iterations from the same centres."""
    X = make(shape)
    start = sh.kmeans_plusplus(X, shape.k, random_state=0)[0]
    model, labels = sh.KMeans(shape.k, init=start, max_iter=50, tol=0), model_at(start).predict(X)
    count = model.fit(X).n_iter_
    found = {
        SKLEARN: lambda _: rivals.scikit_learn(X, start, count),
        "faiss": lambda _: rivals.faiss_on_all_rows(X, start, count),
        "OpenCV": lambda _: rivals.opencv(X, labels, shape.k, count),
    }
    if importlib.util.find_spec("sklearnex"):
        found["intelex"] = lambda _: rivals.intelex(X, start, count)
    return Contest(lambda _: model.fit(X).cluster_centers_, found)


def plusplus(shape: Shape) -> Contest:
    X = make(shape)
    X = X.to_numpy() if shape.form == "DataFrame" else X  # the rival takes none
    return Contest(
        lambda seed: sh.kmeans_plusplus(X, shape.k, random_state=seed)[0],
        {SKLEARN: lambda seed: sklearn.cluster.kmeans_plusplus(X, shape.k, random_state=seed)[0]},
        lambda centers: exact_inertia(plain(X), centers),
    )


def spherical(shape: Shape) -> Contest:
    X = make(shape)

    def rival(seed: int) -> np.ndarray:
        return sklearn.cluster.KMeans(shape.k, random_state=seed).fit(normalize(X)).cluster_centers_

    units = normalize(plain(X))
    units = units[np.flatnonzero(abs(units).sum(axis=1))]  # a row of zeros has no direction

    def loss(centers: np.ndarray) -> float:
        return exact_inertia(units, normalize(centers[centers.any(axis=1)])) + 1e-9

    return Contest(
        lambda seed: sh.SphericalKMeans(shape.k, random_state=seed).fit(X).cluster_centers_,
        {SKLEARN: rival},
        loss,
    )


def mixture(shape: Shape) -> Contest:
    X = make(shape)
    # Both fail on float32 rows whose components are flat.
    X = X.astype(np.float64) if shape.form == "float32" else X
    rival = sklearn.mixture.GaussianMixture
    return Contest(
        lambda seed: sh.GaussianMixture(shape.k, random_state=seed).fit(X),
        {SKLEARN: lambda seed: rival(shape.k, random_state=seed).fit(X)},
        # The likelihood as a variance for each column, so that it compares like an inertia.
        lambda model: float(np.exp(-2 * model.score(X) / shape.columns)),
    )


def fuzzy(shape: Shape) -> Contest:
    import skfuzzy

    X = make(shape)

    def loss(centers: np.ndarray) -> float:
        closeness = 1 / np.maximum(cdist(X, centers, "sqeuclidean"), 1e-30)
        return float((1 / closeness.sum(axis=1)).sum())

    def rival(seed: int) -> np.ndarray:  # with the settings of its manual, as it has no defaults
        return skfuzzy.cmeans(np.asarray(X).T, shape.k, 2, 0.005, 1000, seed=seed)[0]

    return Contest(
        lambda seed: sh.FuzzyCMeans(shape.k, random_state=seed).fit(X).cluster_centers_,
        {"scikit-fuzzy": rival},
        loss,
    )


def medoids(shape: Shape) -> Contest:
    import kmedoids

    X = make(shape)

    def rival(seed: int) -> float:
        # The package reads by columns, and is several times faster on the transposed matrix.
        return kmedoids.fasterpam(pairwise_distances(X).T, shape.k, random_state=seed).loss

    return Contest(
        lambda seed: sh.KMedoids(shape.k, random_state=seed).fit(X).inertia_,
        {"kmedoids": rival},
        float,
    )


def _loop(
    X: np.ndarray, k: int, seed: int, label: Callable[..., np.ndarray], middle: Callable[..., Any]
) -> np.ndarray:
    """The plain loop that a user would write, where no package has the method."""
    centers, labels = sklearn.cluster.kmeans_plusplus(X, k, random_state=seed)[0], None
    for _ in range(300):
        before, labels = labels, label(centers)
        if np.array_equal(before, labels):
            break
        for cluster in np.unique(labels[labels >= 0]):
            centers[cluster] = middle(X[labels == cluster], axis=0)
    return centers


def medians(shape: Shape) -> Contest:
    X = make(shape)
    rows = plain(X)

    def label(centers: np.ndarray) -> np.ndarray:
        return cdist(rows, centers, "cityblock").argmin(axis=1)

    return Contest(
        lambda seed: sh.KMedians(shape.k, random_state=seed).fit(X).cluster_centers_,
        {"a SciPy loop": lambda seed: _loop(rows, shape.k, seed, label, np.median)},
        lambda centers: float(cdist(rows, centers, "cityblock").min(axis=1).sum()),
    )


def trimmed(shape: Shape) -> Contest:
    X = make(shape)
    rows, n_kept = plain(X), shape.rows - int(_TRIM * shape.rows)

    def label(centers: np.ndarray) -> np.ndarray:
        labels, distances = pairwise_distances_argmin_min(rows, centers)
        labels[np.argpartition(distances, n_kept - 1)[n_kept:]] = -1
        return labels

    def ours(seed: int) -> np.ndarray:
        return sh.TrimmedKMeans(shape.k, trim=_TRIM, random_state=seed).fit(X).cluster_centers_

    return Contest(
        ours,
        {"a NumPy loop": lambda seed: _loop(rows, shape.k, seed, label, np.mean)},
        lambda centers: float(np.sort(cdist(rows, centers, "sqeuclidean").min(1))[:n_kept].sum()),
    )


def balanced(shape: Shape) -> Contest:
    from k_means_constrained import KMeansConstrained

    X = make(shape)
    sizes = {"size_min": shape.rows // shape.k, "size_max": -(-shape.rows // shape.k)}

    def rival(seed: int) -> Any:  # one run, where its default makes ten
        return KMeansConstrained(shape.k, n_init=1, random_state=seed, **sizes).fit(plain(X))

    return Contest(
        lambda seed: sh.BalancedKMeans(shape.k, random_state=seed, **sizes).fit(X),
        {"k-means-constrained": rival},
        lambda model: _cost_of_labels(X, model.labels_),
    )


def prototypes(shape: Shape) -> Contest:
    """Every second column is cut into four categories, the first among them."""
    from kmodes.kmodes import KModes
    from kmodes.kprototypes import KPrototypes

    frame = make(shape)
    frame = (frame - frame.mean()) / (frame.std() + 1e-9)
    cut = list(range(0, shape.columns, 2))
    for name in frame.columns[cut]:
        frame[name] = pd.qcut(frame[name].rank(method="first"), 4, [*"abcd"]).astype(str)
    rows, is_mixed = frame.to_numpy(), shape.columns > 1
    k, gamma = (shape.k, 0.5) if is_mixed else (min(shape.k, 3), 1)

    def rival(seed: int) -> float:  # one run, where its default makes ten
        if not is_mixed:
            return KModes(k, random_state=seed).fit(rows).cost_
        model = KPrototypes(k, gamma=gamma, n_init=1, random_state=seed)
        return model.fit(rows, categorical=cut).cost_

    return Contest(
        lambda seed: sh.KPrototypes(k, gamma=gamma, random_state=seed).fit(frame).inertia_,
        {"kmodes": rival},
        float,
    )


def kernel(shape: Shape) -> Contest:
    from sklearn.metrics.pairwise import rbf_kernel
    from tslearn.clustering import KernelKMeans

    X = make(shape)
    gamma = sh.KernelKMeans(shape.k, random_state=0).fit(X).gamma_
    options = {"kernel": "rbf", "kernel_params": {"gamma": gamma}}

    def loss(model: Any) -> float:
        # The rival has no labels if a cluster became empty.
        labels = np.zeros(shape.rows, int) if model.labels_ is None else model.labels_
        members = np.eye(shape.k)[labels]
        within = (members * (rbf_kernel(X, gamma=gamma) @ members)).sum(axis=0)
        return float(shape.rows - (within / np.maximum(members.sum(axis=0), 1)).sum())

    return Contest(
        lambda seed: sh.KernelKMeans(shape.k, random_state=seed).fit(X),
        {"tslearn": lambda seed: KernelKMeans(shape.k, random_state=seed, **options).fit(X)},
        loss,
    )


def missing(shape: Shape) -> Contest:
    whole = make(shape)
    is_missing = np.random.default_rng(shape.seed).random(whole.shape) < _MISSING_SHARE
    X = whole.mask(is_missing) if shape.form == "DataFrame" else np.where(is_missing, np.nan, whole)
    rows = np.nan_to_num(np.asarray(X, np.float64))

    def ours(seed: int) -> Any:
        return sh.KMeans(shape.k, nan_policy="omit", random_state=seed).fit(X)

    def rival(seed: int) -> Any:
        filled = SimpleImputer().fit_transform(X)
        return sklearn.cluster.KMeans(shape.k, random_state=seed).fit(filled)

    def loss(model: Any) -> float:
        return float((~is_missing * (rows - model.cluster_centers_[model.labels_]) ** 2).sum())

    return Contest(ours, {f"{SKLEARN}, imputed": rival}, loss)


def batch(shape: Shape) -> Contest:
    import faiss

    rng = np.random.default_rng(shape.seed)
    X = make(shape)[rng.integers(shape.rows, size=(_PROBLEMS, shape.rows))]

    def rival(seed: int) -> list[np.ndarray]:
        found = []
        for rows in X:
            # The least number of points only sets off a warning.
            model = faiss.Kmeans(shape.columns, shape.k, seed=seed, min_points_per_centroid=1)
            model.train(rows)
            model.index.search(rows, 1)
            found.append(model.centroids)
        return found

    return Contest(
        lambda seed: sh.kmeans_batch(X, shape.k, random_state=seed).centers,
        {"a faiss loop": rival},
        lambda centers: sum(map(exact_inertia, X, centers)),
        f"{_PROBLEMS} of {shape}",
    )


def _passes(count: float) -> Callable[[Shape], float]:
    return lambda shape: count * shape.pass_work / 2e10


def _pairs(shape: Shape) -> float:
    return shape.rows**2 * (shape.columns / 2e10 + 4e-8)


def _covariances(shape: Shape) -> float:
    is_determined = shape.rows > 4 * shape.k * shape.columns
    return 60 * shape.rows * shape.k * (shape.columns + 12) ** 2 / 5e9 if is_determined else np.inf


FITS = [
    Call("KMeans.fit", _namesakes("KMeans"), _passes(60), scope=4),
    Call(
        "KMeans.fit, e-means", _against("e-means", contenders.e_means), _passes(10), ("float32",), 2
    ),
    Call("KMeans.fit, faiss", _against("faiss", contenders.faiss), _passes(25), ("float32",), 2),
    Call("KMeans.fit, given centres", iterations, _passes(150), ("float32",)),
    Call("KMeans.fit, missing values", missing, _passes(80), DENSE_FORMS),
    Call("kmeans_plusplus", plusplus, _passes(30)),
    Call("kmeans_batch", batch, _passes(25 * _PROBLEMS), ("float32",)),
    Call("SphericalKMeans.fit", spherical, _passes(60)),
    Call("MiniBatchKMeans.fit", _namesakes("MiniBatchKMeans"), _passes(20)),
    Call("BisectingKMeans.fit", _namesakes("BisectingKMeans", by_labels=True), _passes(40)),
    Call("GaussianMixture.fit", mixture, _covariances, DENSE_FORMS),
    Call("FuzzyCMeans.fit", fuzzy, _passes(5000), DENSE_FORMS),
    Call("KMedoids.fit", medoids, _pairs),
    Call("KMedians.fit", medians, _passes(600), DENSE_FORMS),
    Call("TrimmedKMeans.fit", trimmed, _passes(200), DENSE_FORMS),
    Call(
        "BalancedKMeans.fit",
        balanced,
        lambda s: s.rows * s.k * (s.columns + 4e3) / 2e8,
        DENSE_FORMS,
    ),
    Call(
        "KPrototypes.fit",
        prototypes,
        lambda s: s.rows * (s.columns * s.k + 1e3) / 3e6,
        ("DataFrame",),
    ),
    Call("KernelKMeans.fit", kernel, lambda s: _pairs(s) * (4 + s.k / 4), DENSE_FORMS),
]
