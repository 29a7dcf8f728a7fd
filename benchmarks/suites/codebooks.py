"""Product quantisation against faiss's ProductQuantizer, each with its defaults and 256 centres."""

import statistics
from collections.abc import Iterator

import faiss
import numpy as np

import steinhaus as sh
from benchmarks.harness import OURS, Options, Table, duration, inertia, percent, race, times
from benchmarks.workloads import Workload, data_file, embeddings

RIVAL = "faiss"


def sift() -> np.ndarray:
    return np.loadtxt(data_file("vectors/sift5k.tsv.gz"), np.float32)


# Here `k` is the number of subspaces.
WORKLOADS = {
    "embeddings-16": Workload(embeddings, 16),
    "embeddings-48": Workload(embeddings, 48),
    "sift-8": Workload(sift, 8),
    "sift-16": Workload(sift, 16),
}


def train_faiss(X: np.ndarray, subspaces: int, seed: int) -> np.ndarray:
    quantizer = faiss.ProductQuantizer(X.shape[1], subspaces, 8)
    quantizer.cp.seed, quantizer.cp.min_points_per_centroid = seed, 1  # the second mutes a warning
    quantizer.train(X)
    return faiss.vector_to_array(quantizer.centroids).reshape(subspaces, 256, -1)


def error(X: np.ndarray, centers: np.ndarray) -> float:
    return sum(map(inertia, np.hsplit(X, len(centers)), centers))


def compare(X: np.ndarray, subspaces: int, options: Options) -> list[str]:
    """Both train on nine tenths of the vectors, and are scored on those and on the rest."""
    is_new = np.arange(len(X)) % 10 == 0
    seen, new = X[~is_new], X[is_new]
    contenders = {
        OURS: lambda seed: sh.train_codebook(seen, subspaces=subspaces, seed=seed).codebook.centers,
        RIVAL: lambda seed: train_faiss(seen, subspaces, seed),
    }
    ours, theirs = race(contenders, options).values()
    pairs = list(zip(ours.results, theirs.results, strict=True))
    errors = [
        percent(statistics.mean(error(rows, book) / error(rows, other) for book, other in some))
        for rows, some in ((seen, pairs[:1]), (new, pairs))
    ]
    speed = times(theirs.seconds / ours.seconds)
    return [duration(ours.seconds), duration(theirs.seconds), speed, *errors]


def run(options: Options) -> Iterator[Table]:
    if options.wants_rival(RIVAL):
        header = ["Data", "Subspaces", OURS, RIVAL, "Speed", "Error", "Error on new vectors"]
        table = Table("codebooks", header)
        for name, X, subspaces in options.load(WORKLOADS):
            table.add(name.partition("-")[0], subspaces, *compare(X, subspaces, options))
        yield table
