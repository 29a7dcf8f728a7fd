"""Using a fitted model, measuring clusters, and choosing k."""

from collections.abc import Callable
from typing import Any

import numpy as np
import sklearn.cluster
import sklearn.metrics

import steinhaus as sh
from benchmarks.calls import Call, Contest
from benchmarks.calls.fits import SKLEARN, plain
from benchmarks.harness import exact_inertia
from benchmarks.shapes import DENSE_FORMS, Shape, make

_NEIGHBOURS, _CHUNK, _KS = 4, 1024, range(2, 11)


def _fitted(shape: Shape) -> tuple[Any, sh.KMeans, sklearn.cluster.KMeans]:
    """Return rows, and our model and scikit-learn's with the same centres."""
    X = make(shape)
    some = X[: 4 * shape.k]
    ours = sh.KMeans(shape.k, effort="quick", max_iter=2, random_state=0).fit(some)
    theirs = sklearn.cluster.KMeans(shape.k, init=ours.cluster_centers_, max_iter=1).fit(some)
    theirs.cluster_centers_ = ours.cluster_centers_.copy()
    return X, ours, theirs


def _method(name: str) -> Callable[[Shape], Contest]:
    def contest(shape: Shape) -> Contest:
        X, ours, theirs = _fitted(shape)
        return Contest(
            lambda _: getattr(ours, name)(X), {SKLEARN: lambda _: getattr(theirs, name)(X)}
        )

    return contest


def one_row(shape: Shape) -> Contest:
    X, ours, theirs = _fitted(shape._replace(rows=4 * shape.k))
    row, described = X[:1], str(shape._replace(rows=1))
    return Contest(
        lambda _: ours.predict(row), {SKLEARN: lambda _: theirs.predict(row)}, None, described
    )


def _served(n_nearest: int) -> Callable[[Shape], Contest]:
    def contest(shape: Shape) -> Contest:
        import faiss

        X, model, _ = _fitted(shape)
        index, flat = sh.CenterIndex(model.cluster_centers_), faiss.IndexFlatL2(shape.columns)
        flat.add(model.cluster_centers_)
        n = min(n_nearest, shape.k)
        return Contest(
            lambda _: index.predict(X) if n_nearest == 1 else index.nearest(X, n),
            {"faiss": lambda _: flat.search(X, n)},
        )

    return contest


def stream(shape: Shape) -> Contest:
    X, size = make(shape), max(_CHUNK, shape.k)
    chunks = [X[first : first + size] for first in range(0, shape.rows, size)]

    def follow(kind: type, seed: int) -> np.ndarray:
        model = kind(shape.k, random_state=seed)
        for chunk in chunks:
            model.partial_fit(chunk)
        return model.cluster_centers_

    return Contest(
        lambda seed: follow(sh.MiniBatchKMeans, seed),
        {SKLEARN: lambda seed: follow(sklearn.cluster.MiniBatchKMeans, seed)},
        lambda centers: exact_inertia(plain(X), centers),
    )


def _metric(name: str) -> Callable[[Shape], Contest]:
    def contest(shape: Shape) -> Contest:
        X = make(shape)
        labels = sh.KMeans(shape.k, effort="draft", random_state=0).fit(X).labels_
        ours, theirs = getattr(sh.metrics, name), getattr(sklearn.metrics, name)
        return Contest(lambda _: ours(X, labels), {SKLEARN: lambda _: theirs(X, labels)})

    return contest


def choosing(shape: Shape) -> Contest:
    """The rival is the usual loop: the best silhouette, on a sample where the rows are many."""
    X = make(shape)

    def rival(seed: int) -> int:
        def silhouette(k: int) -> float:
            labels = sklearn.cluster.KMeans(k, random_state=seed).fit_predict(X)
            sample = {"sample_size": min(shape.rows, 5000), "random_state": seed}
            return sklearn.metrics.silhouette_score(X, labels, **sample)

        return max(_KS, key=silhouette)

    described = str(shape).replace(f"k={shape.k}", f"k up to {_KS[-1]}")
    return Contest(
        lambda seed: sh.choose_k(X, _KS, random_state=seed), {SKLEARN: rival}, None, described
    )


def _one_pass(shape: Shape) -> float:
    return shape.pass_work / 1e10 + shape.rows * shape.k / 1e8


def _all_pairs(shape: Shape) -> float:
    return shape.rows**2 * (shape.columns / 2e10 + 1e-8)


def _sweep(shape: Shape) -> float:
    sample = shape._replace(rows=min(shape.rows, 5000))
    return len(_KS) * (_all_pairs(sample) + 60 * shape._replace(k=6).pass_work / 2e10)


USES = [
    *(
        Call(f"KMeans.{name}", _method(name), _one_pass)
        for name in ("predict", "transform", "score")
    ),
    Call("KMeans.predict, one row", one_row, _one_pass),
    Call("CenterIndex.predict", _served(1), _one_pass, ("float32",)),
    Call("CenterIndex.nearest", _served(_NEIGHBOURS), _one_pass, ("float32",)),
    Call("MiniBatchKMeans.partial_fit", stream, lambda shape: 4 * _one_pass(shape)),
    Call("silhouette_score", _metric("silhouette_score"), _all_pairs),
    *(
        Call(name, _metric(name), _one_pass, DENSE_FORMS)
        for name in ("calinski_harabasz_score", "davies_bouldin_score")
    ),
    Call("choose_k", choosing, _sweep),
]
