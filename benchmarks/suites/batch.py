"""Many small problems in one call, against a loop over faiss with its defaults."""

from collections.abc import Iterator

import numpy as np

import steinhaus as sh
from benchmarks.harness import OURS, Options, Table, duration, inertia, percent, race, times
from benchmarks.workloads import Workload, embeddings, pixels

RIVAL = "faiss"


def drawn(rows: np.ndarray, n_problems: int, n_rows: int) -> np.ndarray:
    picks = np.random.default_rng(0).integers(len(rows), size=(n_problems, n_rows))
    return rows[picks].astype(np.float32)


WORKLOADS = {
    "noise": Workload(lambda: np.random.default_rng(0).standard_normal((1000, 256, 64), "f4"), 8),
    "embeddings": Workload(lambda: drawn(embeddings()[:, :64], 1000, 256), 8),
    "pixels": Workload(lambda: drawn(pixels(), 300, 2000), 16),
}


def faiss_loop(X: np.ndarray, k: int, seed: int) -> list[np.ndarray]:
    import faiss

    # The least number of points only sets off a warning.
    models = [faiss.Kmeans(X.shape[2], k, seed=seed, min_points_per_centroid=1) for _ in X]
    for model, rows in zip(models, X, strict=True):
        model.train(rows)
    return [model.centroids for model in models]


def compare(X: np.ndarray, k: int, options: Options) -> list[str]:
    contenders = {
        OURS: lambda seed: sh.kmeans_batch(X, k, random_state=seed).centers,
        RIVAL: lambda seed: faiss_loop(X, k, seed),
    }
    ours, theirs = race(contenders, options).values()
    our_cost, their_cost = (sum(map(inertia, X, each.results[0])) for each in (ours, theirs))
    speed = times(theirs.seconds / ours.seconds)
    return [duration(ours.seconds), duration(theirs.seconds), speed, percent(our_cost / their_cost)]


def run(options: Options) -> Iterator[Table]:
    if options.wants_rival(RIVAL):
        table = Table("batch", ["Data", "Shape", "k", OURS, RIVAL, "Speed", "Inertia"])
        for name, X, k in options.load(WORKLOADS):
            table.add(name, " x ".join(f"{size:,}" for size in X.shape), k, *compare(X, k, options))
        yield table
