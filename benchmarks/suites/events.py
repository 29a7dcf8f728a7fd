"""`outliers` on network connections, and `reduce` before clustering and classifying."""

import os
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import IsolationForest
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import KNeighborsClassifier

import steinhaus as sh
from benchmarks.harness import OURS, Options, Table, percent


def intrusions(data: Path, options: Options) -> Table:
    """Both learn from NSL-KDD's normal rows, with a threshold meant for 1% of false alarms."""
    train, test = (
        pd.read_csv(data / "tables" / f"nsl_kdd_{part}.csv.gz", header=None)
        for part in ("train_20percent", "test")
    )
    is_attack = (test[41] != "normal").to_numpy()
    normal, test = train[train[41] == "normal"].iloc[:, :41], test.iloc[:, :41]

    def ours(seed: int) -> tuple[np.ndarray, np.ndarray]:
        result = sh.find_outliers(test, train=normal, seed=seed)
        return result.scores, result.outliers

    def forest(seed: int) -> tuple[np.ndarray, np.ndarray]:
        known = pd.get_dummies(normal).rename(columns=str)
        new = pd.get_dummies(test).rename(columns=str).reindex(columns=known.columns, fill_value=0)
        scores = (
            -IsolationForest(contamination=0.01, random_state=seed)
            .fit(known)
            .decision_function(new)
        )
        return scores, scores > 0

    header = ["NSL-KDD", "ROC AUC", "Worst seed", "Attacks found", "False alarms"]
    table = Table("outliers", header)
    for name, find in {OURS: ours, "isolation forest": forest}.items():
        scores, flags = map(np.array, zip(*map(find, range(3)), strict=True))
        areas = [roc_auc_score(is_attack, each) for each in scores]
        shares = (f"{flags[:, rows].mean():.1%}" for rows in (is_attack, ~is_attack))
        table.add(name, f"{np.mean(areas):.3f}", f"{min(areas):.3f}", *shares)
    return table


def reduction(data: Path, options: Options) -> Table:
    """The inertia of all rows in the clusters of 1,000 representatives, against their own."""
    table = Table("reduce", ["Table", "k", "Representatives", "Variance lost", "Inertia"])
    for name, k in [("birch1", 100), ("letter", 26), ("pendigits", 10)]:
        rows = np.loadtxt(data / "benchmarks" / f"{name}.data.gz")
        whole = sh.cluster_table(rows, k)
        for real in (False, True):
            few = sh.reduce_table(rows, 1000, real=real)
            found = sh.cluster_table(few.frame, k, weights="weight")
            features = whole.preparation.features
            centers = np.column_stack(
                [each.prepared(found.centers[each.column]) for each in features]
            )
            inertia = np.square(whole.prepared.rows.matrix - centers[found.predict(rows)]).sum()
            kind = "real rows" if real else "means"
            table.add(name, k, kind, f"{few.lost:.1%}", percent(inertia / whole.inertia))
    return table


def prototypes(data: Path, options: Options) -> Table:
    """scikit-learn's nearest neighbour on the usual split of pendigits."""
    rows, digits = (
        np.loadtxt(data / "benchmarks" / f"pendigits.{n}.gz") for n in ("data", "labels")
    )
    train, test = slice(7494), slice(7494, None)
    models = {"all 7,494 rows": KNeighborsClassifier(1).fit(rows[train], digits[train])}
    for k in (1000, 300, 100):
        frame = pd.DataFrame(rows[train]).assign(digit=digits[train])
        few = sh.reduce_table(frame, k, per_class="digit", scale="none")
        models[f"{k:,} prototypes"] = KNeighborsClassifier(1).fit(
            few.points, few.classes.astype(float)
        )
    table = Table("class-prototypes", ["Neighbours among", "Accuracy"])
    for name, model in models.items():
        table.add(name, f"{model.score(rows[test], digits[test]):.1%}")
    return table


def run(options: Options) -> list[Table]:
    if not (data := os.environ.get("STEINHAUS_DATA")):
        print("skipped events: set STEINHAUS_DATA", file=sys.stderr)
        return []
    parts = intrusions, reduction, prototypes
    return [part(Path(data), options) for part in parts if options.wants(part.__name__)]
