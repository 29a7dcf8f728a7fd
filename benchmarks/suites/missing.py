"""KMeans on the observed values, against filling in medians and against the complete rows."""

from collections.abc import Iterator

import numpy as np
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score

import steinhaus as sh
from benchmarks.harness import Options, Table, duration, race, times
from benchmarks.large_workloads import sift_descriptors

# Rows, columns, clusters, and the deviation within a cluster.
WORKLOADS = {
    "small": (2_000, 8, 5, 3.0),
    "long": (200_000, 10, 10, 3.0),
    "wide": (50_000, 64, 50, 8.0),
}


def compare(full: np.ndarray, truth: np.ndarray, k: int, share: float) -> list[str]:
    X = np.where(np.random.default_rng(0).random(full.shape) < share, np.nan, full)
    filled = np.where(np.isnan(X), np.nanmedian(X, axis=0), X)
    contenders = {
        "steinhaus, omit": lambda seed: sh.KMeans(k, nan_policy="omit", random_state=seed).fit(X),
        "steinhaus, medians": lambda seed: sh.KMeans(k, random_state=seed).fit(filled),
        "steinhaus, complete": lambda seed: sh.KMeans(k, random_state=seed).fit(full),
    }
    omit, _, complete = timings = list(race(contenders, Options()).values())
    scores = (np.mean([adjusted_rand_score(truth, m.labels_) for m in t.results]) for t in timings)
    ratio = times(omit.seconds / complete.seconds)
    return [*(f"{score:.3f}" for score in scores), duration(omit.seconds), ratio]


def run(options: Options) -> Iterator[Table]:
    scores = ["ARI, omit", "ARI, medians", "ARI, complete"]
    table = Table("missing", ["Data", "k", "Missing", *scores, "Time", "Of a complete fit's"])
    for name, (n_rows, n_columns, k, spread) in WORKLOADS.items():
        if options.wants(name):
            full, truth = make_blobs(
                n_rows, n_columns, centers=k, cluster_std=spread, random_state=0
            )
            for share in 0.1, 0.3, 0.5:
                cells = compare(full, truth, k, share)
                table.add(f"{n_rows:,} x {n_columns}", k, f"{share:.0%}", *cells)
    if options.wants("sift"):
        # These have no true clusters, so another complete fit stands in for them.
        full, k = sift_descriptors(60_000).astype(np.float32), 256
        cells = compare(full, sh.KMeans(k, random_state=1000).fit(full).labels_, k, 0.3)
        table.add(f"SIFT, {len(full):,} x 128", k, "30%", *cells)
    yield table
