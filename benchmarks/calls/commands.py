"""The commands on tables and texts, each beside the script that its user would write instead.

Both sides read the same file. Neither writes one, since a script has no report to write. Where
the loss is an inertia, we are told to standardise as the script does, and so take no logarithms.
"""

import contextlib
import copy
import functools
import sqlite3
import tarfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import sklearn.cluster
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from sklearn.ensemble import IsolationForest
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import normalized_mutual_info_score, roc_auc_score, silhouette_score
from sklearn.mixture import GaussianMixture
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale

import steinhaus as sh
from benchmarks.calls import Call, Contest
from benchmarks.calls.commands_on_arrays import ON_ARRAYS, scratch_file
from benchmarks.calls.fits import _cost_of_labels as cost_of_labels
from benchmarks.shapes import Shape, make
from benchmarks.workloads import data_file

SCRIPT = "pandas and scikit-learn"
_KS = range(2, 11)
_OUTLIER_SHARE, _CHANGED_SHARE = 0.02, 0.2
_LEAST_WORDS, _MOST_WORDS = 8, 400


def _frame(shape: Shape) -> pd.DataFrame:
    return make(shape).round(4)


def _saved(frame: pd.DataFrame) -> Path:
    pyarrow.csv.write_csv(pa.table(frame), path := scratch_file("table.csv"))
    return path


def _described(shape: Shape, form: str = "CSV") -> str:
    return str(shape).replace(shape.form, form)


def _without_k(shape: Shape) -> str:
    return _described(shape).replace(f" k={shape.k},", "")


def _inertia_in(frame: pd.DataFrame) -> Callable[[np.ndarray], float]:
    return functools.partial(cost_of_labels, scale(frame))


def _segment(frame: pd.DataFrame, k: int, seed: int) -> np.ndarray:
    labels = sklearn.cluster.KMeans(k, random_state=seed).fit_predict(scale(frame))
    frame.groupby(labels).mean()
    return labels


def _clustering(name: str) -> Callable[[Shape], Contest]:
    def contest(shape: Shape) -> Contest:
        path = _saved(frame := _frame(shape))
        return Contest(
            lambda seed: getattr(sh, name)(path, shape.k, scale="standard", seed=seed).labels,
            {SCRIPT: lambda seed: _segment(pd.read_csv(path), shape.k, seed)},
            _inertia_in(frame),
            _described(shape),
        )

    return contest


def choosing(shape: Shape) -> Contest:
    path = _saved(_frame(shape))

    def script(seed: int) -> np.ndarray:
        X = scale(pd.read_csv(path))
        fits = (sklearn.cluster.KMeans(k, random_state=seed).fit_predict(X) for k in _KS)
        sample = {"sample_size": min(shape.rows, 5000), "random_state": seed}
        return max(fits, key=lambda labels: silhouette_score(X, labels, **sample))

    return Contest(
        lambda seed: sh.cluster_table(path, seed=seed), {SCRIPT: script}, None, _without_k(shape)
    )


def from_sqlite(shape: Shape) -> Contest:
    frame, path = _frame(shape), scratch_file("table.sqlite")
    with contextlib.closing(sqlite3.connect(path)) as database:
        frame.to_sql("customers", database, index=False)

    def script(seed: int) -> np.ndarray:
        with contextlib.closing(sqlite3.connect(path)) as database:
            return _segment(pd.read_sql("SELECT * FROM customers", database), shape.k, seed)

    options = {"table_name": "customers", "scale": "standard"}
    return Contest(
        lambda seed: sh.cluster_table(path, shape.k, seed=seed, **options).labels,
        {SCRIPT: script},
        _inertia_in(frame),
        _described(shape, "SQLite"),
    )


def _with_models(shape: Shape, refits: bool) -> Contest:
    """Both sides have fitted some of the rows before."""
    path = _saved(frame := _frame(shape))
    some = frame[: max(shape.rows // 4, 4 * shape.k)]
    ours = sh.cluster_table(some, shape.k, scale="standard").model
    theirs = make_pipeline(StandardScaler(), sklearn.cluster.KMeans(shape.k, random_state=0))
    scaler, kmeans = theirs.fit(some)

    def predict(_: int) -> tuple[np.ndarray, np.ndarray]:
        distances = theirs.transform(pd.read_csv(path))
        return distances.argmin(axis=1), distances.min(axis=1)

    def refit(_: int) -> np.ndarray:
        new = pd.read_csv(path)
        model = sklearn.cluster.KMeans(shape.k, init=kmeans.cluster_centers_)
        new.groupby(model.fit_predict(scaler.transform(new))).mean()
        return model.labels_

    if refits:
        return Contest(
            lambda seed: sh.cluster_table(path, like=ours, seed=seed).labels,
            {SCRIPT: refit},
            _inertia_in(frame),
            _described(shape),
        )
    return Contest(
        lambda _: sh.predict_table(ours, path), {SCRIPT: predict}, None, _described(shape)
    )


def aligning(shape: Shape) -> Contest:
    X = make(shape)
    old, new = (sh.KMeans(shape.k, effort="draft", random_state=seed).fit(X) for seed in (0, 1))

    def script(_: int) -> tuple[np.ndarray, np.ndarray]:
        squares = cdist(new.cluster_centers_, old.cluster_centers_, "sqeuclidean")
        numbers = linear_sum_assignment(squares)[1]
        return numbers[new.labels_], new.cluster_centers_[np.argsort(numbers)]

    return Contest(lambda _: sh.align(copy.copy(new), old), {"SciPy": script})


def places(shape: Shape) -> Contest:
    degrees = scale(make(shape._replace(columns=2, source="groups"))) * (4, 9) + (48, 10)
    path = _saved(pd.DataFrame(degrees.round(5), columns=["lat", "lon"]))

    def on_sphere(frame: pd.DataFrame) -> np.ndarray:
        lat, lon = np.radians(frame.to_numpy()).T
        return np.c_[np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)]

    def script(seed: int) -> np.ndarray:
        points = on_sphere(pd.read_csv(path))
        return sklearn.cluster.KMeans(shape.k, random_state=seed).fit_predict(points)

    return Contest(
        lambda seed: sh.cluster_places(path, "lat,lon", shape.k, seed=seed).labels,
        {SCRIPT: script},
        functools.partial(cost_of_labels, on_sphere(pd.read_csv(path))),
        f"{shape.rows:,} places, k={shape.k}",
    )


def outliers(shape: Shape) -> Contest:
    """In a few rows, some values are replaced by any in their column's range."""
    frame, rng = _frame(shape), np.random.default_rng(shape.seed)
    is_planted = rng.permutation(shape.rows) < _OUTLIER_SHARE * shape.rows
    is_changed = rng.permuted(np.indices(frame.shape)[1], axis=1) < _CHANGED_SHARE * shape.columns
    others = rng.uniform(frame.min(), frame.max(), frame.shape).round(4)
    path = _saved(frame.mask(is_changed & is_planted[:, None], others))

    def forest(seed: int) -> np.ndarray:
        rows = pd.read_csv(path)
        return -IsolationForest(random_state=seed).fit(rows).score_samples(rows)

    return Contest(
        lambda seed: sh.find_outliers(path, seed=seed).scores,
        {"isolation forest": forest},
        lambda scores: 1 / roc_auc_score(is_planted, scores),
        _without_k(shape),
    )


def rollup(shape: Shape) -> Contest:
    """Recency, frequency and total, with k purchases for each customer on average."""
    rng, n_customers = np.random.default_rng(shape.seed), shape.rows // shape.k
    events = {
        "customer": np.char.add("C", rng.integers(n_customers, size=shape.rows).astype(str)),
        "time": np.datetime64("2024-01-01T00:00:00") + rng.integers(3 * 10**7, size=shape.rows),
        "amount": rng.lognormal(3, 1, shape.rows).round(2),
    }
    path = _saved(pd.DataFrame(events))

    def script(_: int) -> pd.DataFrame:
        log = pd.read_csv(path, parse_dates=["time"])
        found = log.groupby("customer").agg(
            last=("time", "max"), frequency=("time", "nunique"), total=("amount", "sum")
        )
        recency = (log["time"].max() - found.pop("last")).dt.days
        return found.assign(recency=recency, basket=found["total"] / found["frequency"])

    return Contest(
        lambda _: sh.rollup_events(path, "customer", time="time", amount="amount"),
        {"pandas": script},
        input=f"{shape.rows:,} events of {n_customers:,} customers",
    )


def comparing(shape: Shape) -> Contest:
    import kmedoids

    path, k = _saved(_frame(shape)), shape.k

    def script(seed: int) -> list[float]:
        X = scale(pd.read_csv(path))
        models = [
            sklearn.cluster.KMeans(k, random_state=seed),
            GaussianMixture(k, random_state=seed),
            sklearn.cluster.AgglomerativeClustering(k),
            sklearn.cluster.DBSCAN(),
            sklearn.cluster.OPTICS(),
        ]
        found = [model.fit_predict(X) for model in models]
        found.append(kmedoids.fasterpam(cdist(X, X), k, random_state=seed).labels)
        return [silhouette_score(X, labels) for labels in found if np.ptp(labels)]

    return Contest(
        lambda seed: sh.compare_table(path, k, seed=seed), {SCRIPT: script}, None, _described(shape)
    )


@functools.cache
def bbc_articles() -> tuple[list[str], list[str]]:
    """Return the articles and their sections."""
    with tarfile.open(data_file("text/bbc.tar.gz")) as archive:
        files = {each.name: file.read() for each in archive if (file := archive.extractfile(each))}
    names = sorted(files)
    return [files[n].decode(errors="replace") for n in names], [n.split("/")[-2] for n in names]


def topics_by_script(texts: list[str], k: int, seed: int) -> np.ndarray:
    weights = TfidfVectorizer(stop_words="english", sublinear_tf=True, min_df=2)
    model = sklearn.cluster.KMeans(k, random_state=seed)
    return model.fit_predict(weights.fit_transform(texts))


def _n_words(shape: Shape) -> int:
    return int(np.clip(shape.columns, _LEAST_WORDS, _MOST_WORDS))


def topics(shape: Shape) -> Contest:
    """Passages of news. The loss is the share of information on their sections that is missed."""
    (articles, sections), rng = bbc_articles(), np.random.default_rng(shape.seed)
    chosen, length = rng.permutation(max(shape.rows, len(articles)))[: shape.rows], _n_words(shape)
    texts, truth = [], []
    for at in chosen % len(articles):
        words = articles[at].split()
        first = rng.integers(max(len(words) - length, 0) + 1)
        texts.append(" ".join(words[first : first + length]))
        truth.append(sections[at])
    return Contest(
        lambda seed: sh.cluster_texts(texts, shape.k, seed=seed).labels,
        {"scikit-learn": lambda seed: topics_by_script(texts, shape.k, seed)},
        lambda labels: 1 - normalized_mutual_info_score(truth, labels),
        f"{shape.rows:,} texts of {length} words, k={shape.k}",
    )


def _reading(shape: Shape) -> float:
    return shape.rows * (shape.columns + 2) / 4e6 + shape.columns / 1000


def _fitting(shape: Shape) -> float:
    return _reading(shape) + shape.pass_work / 3e8 + shape.k * (shape.columns + 10) / 1e5


def _sweep(shape: Shape) -> float:
    pairs = min(shape.rows, 5000) ** 2 * (shape.columns / 2e10 + 1e-8)
    return _reading(shape) + len(_KS) * (pairs + shape._replace(k=6).pass_work / 3e8)


def _all_methods(shape: Shape) -> float:
    covariances = shape.k * shape.columns**2 * (shape.rows + shape.columns) / 1e8
    return _fitting(shape) + covariances + shape.rows / 1000 + shape.rows**2 * shape.columns / 1e8


def _words(shape: Shape) -> float:
    return shape.rows * (_n_words(shape) + 10) * (1 + shape.k / 20) / 1e6


_ON_TABLES: dict[str, tuple[Callable[[Shape], Contest], Callable[[Shape], float]]] = {
    "cluster_table": (_clustering("cluster_table"), _fitting),
    "cluster_table(k='auto')": (choosing, _sweep),
    "cluster_table(like=)": (functools.partial(_with_models, refits=True), _fitting),
    "cluster_table(sqlite)": (from_sqlite, lambda shape: _fitting(shape) + 3 * _reading(shape)),
    "predict_table": (functools.partial(_with_models, refits=False), _fitting),
    "align": (aligning, _fitting),
    "cluster_places": (places, lambda shape: _fitting(shape._replace(columns=3))),
    "find_outliers": (outliers, lambda shape: 2 * _reading(shape) + shape.rows / 1e5),
    "reduce_table": (_clustering("reduce_table"), _fitting),
    "rollup_events": (rollup, lambda shape: shape.rows / 5e5),
    "compare_table": (comparing, _all_methods),
    "cluster_texts": (topics, _words),
}
COMMANDS = [*(Call(name, *rest, ("DataFrame",)) for name, rest in _ON_TABLES.items()), *ON_ARRAYS]
