"""The query gives `predict`'s labels, by each method's rule."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
import sqlglot

import steinhaus as sh
from steinhaus.tasks.export.engines import ENGINES
from tests.tasks.export.databases import as_text, predicted

SIZES = ["small", "medium", "large", "huge"]


def customers(seed, n=200, missing=0.12):
    """A column of each kind, in groups that overlap, so that many rows lie near a border."""
    rng = np.random.default_rng(seed)
    level = rng.normal(size=n)
    frame = pd.DataFrame(
        {
            "spend": np.exp(2 + 1.5 * level + rng.normal(size=n))
            * rng.choice([1, -1], n, p=[0.99, 0.01]),
            "age": np.round(40 + 8 * level + 5 * rng.normal(size=n)),
            "rating": np.where(rng.random(n) < 0.05, 99, rng.integers(1, 6, n)),
            "size": np.array(SIZES)[np.clip(level + 2, 0, 3).astype(int)],
            "joined": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 10**8, n), "s"),
            "plan": rng.choice(["Basic", "basic ", "Plus", "Größe  XL"], n),
            "region": rng.integers(1, 4, n),
        }
    )
    return frame.mask(rng.random(frame.shape) < missing)


def settings(takes_dates=False):
    columns = [name for name in customers(0) if takes_dates or name != "joined"]
    return {"columns": columns, "encode": ["plan", "region"], "order": {"size": SIZES}}


@cache
def fitted(method="kmeans", metric=None, **params):
    options = settings(method == "kprototypes" or metric == "gower")
    if method == "kmeans":
        options["column_weight"] = {"age": 2, "plan": 0.5}
    return sh.cluster_table(
        customers(0), 5, method=method, metric=metric, params=params, **options
    ).model


METHODS = ["kmeans", "minibatch", "bisecting", "xmeans", "kmedians", "kmedoids", "spherical"]
METHODS += ["fuzzy", "trimmed", "balanced", "kprototypes"]
METRICS = ["gower", "manhattan", "sqeuclidean", "cosine", "chebyshev", "canberra", "braycurtis"]
METRICS += ["correlation", "seuclidean", "mahalanobis", "minkowski", "nan_euclidean"]
MODELS = [{"method": name} for name in METHODS] + [{"nan_policy": "omit"}]
MODELS += [{"method": "gmm", "covariance_type": c} for c in ("full", "tied", "diag", "spherical")]
MODELS += [{"method": "kmedoids", "metric": name} for name in METRICS]
each_model = pytest.mark.parametrize("kind", MODELS, ids=lambda kind: "-".join(kind.values()))


@each_model
def test_a_table_model(database, kind):
    model = fitted(**kind)
    rows = pd.concat([customers(0), customers(1, missing=0.5)], ignore_index=True)
    rows.loc[300:320, "plan"] = "new"
    expected = predicted(model, rows)
    assert None in expected and len(set(expected)) > 2
    assert database.labels(model, rows) == expected


@pytest.mark.parametrize("scale", ["auto", "standard", "robust", "minmax", "none"])
@pytest.mark.parametrize("n", [20, 200])  # the medians fill in for so few rows
def test_each_scaling_on_a_table_of_text(database, scale, n):
    options = settings()
    model = sh.cluster_table(customers(2, n), 4, scale=scale, **options).model
    rows = as_text(customers(3, missing=0.3))
    assert database.labels(model, rows) == predicted(model, rows)


@pytest.mark.parametrize("dialect", ENGINES)
@pytest.mark.parametrize("method", ["kmeans", "bisecting", "kprototypes", "gmm"])
def test_each_dialect_is_one_select_from_the_table(dialect, method):
    query = sh.export_sql(fitted(method), dialect, "crm.people", fold_case=False, decimal=",")
    (parsed,) = sqlglot.parse(query, dialect)
    assert parsed.named_selects[-2:] == ["cluster", "segment"] and len(parsed.selects) == 3
    tables = {(table.db, table.name) for table in parsed.find_all(sqlglot.exp.Table) if table.db}
    assert tables == {("crm", "people")}


def test_merged_segments_and_noise(database):
    names = ["a", "b", "c", "retired", "e"]
    model = replace(fitted("trimmed"), segment_of=[4, 1, 2, 2, 0], names=names)
    rows = customers(4, missing=0.5)
    database.load(rows)
    result = database.run(sh.export_sql(model, database.name, "t"))
    assert list(result) == ["place", *rows, "cluster", "segment"]
    assert result.cluster.tolist() == predicted(model, rows)
    pairs = {(0, "a"), (1, "b"), (2, "c"), (4, "e"), (-1, "noise"), (None, None)}
    assert set(zip(result.cluster, result.segment, strict=True)) == pairs


def grid(seed, n, width, high=3):
    values = np.random.default_rng(seed).integers(0, high, (n, width))
    return pd.DataFrame(values).add_prefix("c")


ON_COUNTS = ["euclidean", "manhattan", "chebyshev", "hamming", "jaccard", "rogerstanimoto"]
ON_COUNTS += ["russellrao", "yule", "dice", "sokalsneath"]


@pytest.mark.filterwarnings("ignore:Only . of n_clusters")
@pytest.mark.parametrize("metric", ON_COUNTS)
def test_ties_go_to_the_lowest_centre(database, metric):
    rows = grid(0, 150, 12, 2).assign(c0=grid(1, 150, 1) + 1)
    model = sh.KMedoids(6, metric=metric, random_state=0).fit(rows)
    lowest = np.sort(model.transform(rows))
    assert (lowest[:, 0] == lowest[:, 1]).any()
    assert database.labels(model, rows) == model.predict(rows).tolist()


@pytest.mark.parametrize(
    "model",
    [
        sh.SphericalKMeans(4),
        sh.KMedoids(4, metric="cosine"),
        sh.KMedoids(4, metric="haversine"),
        sh.KMedoids(4, metric="minkowski", metric_params={"p": 3}),
        sh.KMeans(1),
        sh.BisectingKMeans(1),
    ],
)
def test_a_plain_estimator_without_names(database, model):
    points = np.random.default_rng(0).normal(size=(100, 2)).astype(np.float32)
    points[:3] = 0
    model.set_params(random_state=0).fit(points)
    rows = pd.DataFrame(points.astype(float), columns=["u", "v"])
    expected = model.predict(rows.to_numpy()).tolist()
    rows.loc[99, "v"] = None  # which it cannot fill in
    assert database.labels(model, rows, column=["u", "v"]) == [*expected[:99], None]


def test_the_last_bit_decides(database):
    rng = np.random.default_rng(0)
    values = rng.normal(size=100) * 10.0 ** rng.integers(-8, 9, 100)
    rows = pd.DataFrame({"x": rng.permutation(np.r_[values, np.nextafter(values, np.inf)])})
    model = sh.KMeans(200, random_state=0).fit(rows)
    model.cluster_centers_ = rows.to_numpy()
    assert database.labels(model, rows) == list(range(200))


def test_places_across_the_date_line(database):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"lat": rng.uniform(-90, 90, 300), "lon": rng.uniform(-180, 180, 300)})
    model = sh.cluster_places(rows, ["lat", "lon"], 12).model
    rows.loc[:3, "lon"] = [-180, 359, np.nan, -999]
    assert database.labels(model, rows) == predicted(model, rows)


def test_more_centres_than_a_step_has_columns(database):
    rows = grid(0, 2_100, 2, 10**6)
    model = sh.KMeans(2, random_state=0).fit(rows)
    model.cluster_centers_ = np.r_[rows, rows[:50]].astype(float)  # ties between the batches
    some = rows[::21]
    assert database.labels(model, some) == some.index.tolist()


def test_a_wide_table(database):
    # MySQL's tables have up to 1,017 columns, and DuckDB plans so many slowly.
    rows = grid(0, 10, 250 if database.name == "duckdb" else 1_010, 50)
    model = sh.KMeans(3, random_state=0).fit(rows)
    types = dict.fromkeys(rows, "SMALLINT")
    assert database.labels(model, rows, types) == model.predict(rows).tolist()


def test_a_deep_tree(database):
    rows = pd.DataFrame({"x": 3.0 ** np.arange(60)})
    model = sh.BisectingKMeans(50, random_state=0).fit(rows)
    assert database.labels(model, rows) == model.predict(rows).tolist()


def test_the_size_grows_as_k_times_the_columns():
    def size(k, width):
        model = sh.KMeans(k, effort="quick", random_state=0).fit(grid(0, 2_000, width, 1000))
        return len(sh.export_sql(model, "sqlite", "t"))

    assert size(400, 10) < 4.4 * size(100, 10)
    assert size(100, 40) < 4.4 * size(100, 10)
