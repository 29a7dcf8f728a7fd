"""Residual quantisation against faiss's ResidualQuantizer, and the encoding of single vectors."""

import time
from collections.abc import Iterator

import faiss
import numpy as np

import steinhaus as sh
from benchmarks.harness import OURS, Options, Table, duration, percent, race, times
from benchmarks.suites.codebooks import RIVAL, sift
from benchmarks.workloads import Workload, embeddings

# Here `k` is the number of levels. Both have their defaults: 256 centres, and a beam of 5.
WORKLOADS = {"embeddings-4": Workload(embeddings, 4), "sift-8": Workload(sift, 8)}
# And here that of subspaces.
SINGLE_WORKLOADS = {"embeddings-48": Workload(embeddings, 48), "sift-16": Workload(sift, 16)}
N_SINGLE = 2000


def compare(X: np.ndarray, levels: int, options: Options) -> list[str]:
    """Both train on nine tenths of the vectors and encode the rest. faiss is trained once."""
    is_new = np.arange(len(X)) % 10 == 0
    seen, new = X[~is_new], X[is_new]
    training = {OURS: lambda seed: sh.train_codebook(seen, levels=levels, seed=seed).codebook}
    ours = race(training, options)[OURS]
    quantizer = faiss.ResidualQuantizer(X.shape[1], levels, 8)
    quantizer.cp.min_points_per_centroid = 1  # mutes a warning
    start = time.perf_counter()
    quantizer.train(seen)
    seconds = time.perf_counter() - start
    encoding = {
        OURS: lambda _: sh.encode_vectors(ours.results[0], new),
        RIVAL: lambda _: quantizer.compute_codes(new),
    }
    encoded, theirs = race(encoding, options).values()
    error = np.mean([sh.encode_vectors(book, new).mean_squared_error for book in ours.results])
    other = np.square(quantizer.decode(theirs.results[0]) - new, dtype=np.float64).sum() / len(new)
    speeds = times(seconds / ours.seconds), times(theirs.seconds / encoded.seconds)
    return [duration(ours.seconds), duration(seconds), *speeds, percent(error / other)]


def compare_single(X: np.ndarray, subspaces: int, options: Options) -> list[str]:
    book = sh.train_codebook(X, subspaces=subspaces).codebook
    quantizer = faiss.ProductQuantizer(X.shape[1], subspaces, 8)
    faiss.copy_array_to_vector(book.centers.ravel(), quantizer.centroids)
    rows = list(X[:N_SINGLE, None])
    contenders = {
        OURS: lambda _: [sh.encode_vectors(book, row).codes for row in rows],
        RIVAL: lambda _: [quantizer.compute_codes(row) for row in rows],
    }
    ours, theirs = (timing.seconds / len(rows) for timing in race(contenders, options).values())
    return [f"{ours * 1e6:.0f} µs", f"{theirs * 1e6:.0f} µs", times(theirs / ours)]


def run(options: Options) -> Iterator[Table]:
    if not options.wants_rival(RIVAL):
        return
    results = ["Training speed", "Encoding speed", "Error on new vectors"]
    table = Table("residual", ["Data", "Levels", OURS, RIVAL, *results])
    for name, X, levels in options.load(WORKLOADS):
        table.add(name.partition("-")[0], levels, *compare(X, levels, options))
    yield table
    table = Table("one-vector", ["Data", "Subspaces", OURS, RIVAL, "Speed"])
    for name, X, subspaces in options.load(SINGLE_WORKLOADS):
        table.add(name.partition("-")[0], subspaces, *compare_single(X, subspaces, options))
    yield table
