"""How well `cluster_table` without options finds the known classes of real tables."""

import sys
from collections.abc import Iterator

import numpy as np
import pandas as pd
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score, silhouette_score
from sklearn.preprocessing import scale

import steinhaus as sh
from benchmarks.harness import OURS, Options, Table
from benchmarks.workloads import MissingDataError, data_file

SEEDS = range(5)
_TIE = 0.01


def best_silhouette(frame: pd.DataFrame) -> np.ndarray:
    """Return the baseline's labels: standardised columns, and the best silhouette of k=2 to 10."""
    filled = frame.fillna(frame.median(numeric_only=True))
    X = scale(pd.get_dummies(filled).to_numpy(float))
    fits = [KMeans(k, n_init=10, random_state=0).fit_predict(X) for k in range(2, 11)]
    return max(fits, key=lambda fit: silhouette_score(X, fit, sample_size=2000, random_state=0))


def run(options: Options) -> Iterator[Table]:
    try:
        paths = sorted(data_file("labelled").glob("*.csv.gz"))
    except MissingDataError as error:
        print(f"skipped labelled: {error}", file=sys.stderr)
        return
    header = ["Table", "Classes", "k for five seeds", f"{OURS}: index"]
    table = Table("labelled-each", [*header, "Best silhouette: k", "Best silhouette: index"])
    records = []
    for path in paths:
        if not options.wants(name := path.name.removesuffix(".csv.gz")):
            continue
        frame = pd.read_csv(path)
        classes = frame.pop("class")
        results = [sh.cluster_table(frame, seed=seed) for seed in SEEDS]
        ks = sorted({result.k for result in results})
        ours = np.mean([adjusted_rand_score(classes, result.labels) for result in results])
        labels = best_silhouette(frame)
        theirs = adjusted_rand_score(classes, labels)
        records.append((len(ks) == 1, ours, theirs))
        table.add(
            *(name, classes.nunique(), ", ".join(map(str, ks))),
            *(f"{ours:.2f}", labels.max() + 1, f"{theirs:.2f}"),
        )
    if not records:
        return
    steady, ours, theirs = np.mean(records, axis=0)
    yield table
    n_ahead = sum(own > other + _TIE for _, own, other in records)
    n_behind = sum(own < other - _TIE for _, own, other in records)
    summary = Table("labelled", [OURS, "Baseline", "Ahead on", "Behind on", "One k for all seeds"])
    summary.add(f"{ours:.3f}", f"{theirs:.3f}", n_ahead, n_behind, f"{steady:.0%}")
    yield summary
