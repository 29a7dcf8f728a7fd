"""Inputs of shapes that are drawn at random, so that nothing can be tuned to them."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse

from benchmarks import workloads

ROWS, COLUMNS, CLUSTERS = (100, 1_000_000), (1, 2000), (2, 2000)
DENSE_FORMS = "float32", "float64", "DataFrame", "column-major"
FORMS = *DENSE_FORMS, "sparse"
_MOST_VALUES = 60_000_000
_LEAST_ROWS_PER_CLUSTER = 4

_REAL: dict[str, Callable[[], Any]] = {
    "patches": lambda: workloads.patches(26, 20_000),
    "small patches": lambda: workloads.patches(3, 500_000),
    "mnist": workloads.mnist,
    "embeddings": workloads.embeddings,
    "letter": lambda: workloads.point_set("letter"),
    "birch1": lambda: workloads.point_set("birch1"),
    "bbc": workloads.bbc_tfidf,
}
#: The most rows and columns of each source, and the forms that suit it.
_SOURCES = {
    "patches": (20_000, 2028, DENSE_FORMS),
    "small patches": (500_000, 27, DENSE_FORMS),
    "mnist": (10_000, 784, FORMS),
    "embeddings": (30_000, 384, DENSE_FORMS),
    "letter": (20_000, 16, DENSE_FORMS),
    "birch1": (100_000, 2, DENSE_FORMS),
    "bbc": (2225, 29_000, ("sparse",)),
    "groups": (ROWS[1], COLUMNS[1], DENSE_FORMS),
    "noise": (ROWS[1], COLUMNS[1], DENSE_FORMS),
    "counts": (ROWS[1], COLUMNS[1], ("sparse",)),
}


class Shape(NamedTuple):
    rows: int
    columns: int
    k: int
    form: str
    source: str
    seed: int = 0

    def __str__(self) -> str:
        return f"{self.rows:,} x {self.columns:,}, k={self.k}, {self.form} {self.source}"

    @property
    def pass_work(self) -> float:
        """About the multiply-adds of measuring each row against each centre."""
        share = 0.2 if self.form == "sparse" else 1
        return self.rows * (self.k + 8) * (share * self.columns + 8)


def log_uniform(rng: np.random.Generator, least: float, most: float) -> int:
    return round(float(np.exp(rng.uniform(np.log(least), np.log(most)))))


def draw(rng: np.random.Generator, forms: tuple[str, ...], suits: Callable[[Shape], bool]) -> Shape:
    """Draw each size evenly on a logarithmic scale, again and again until the shape suits."""
    while True:
        form = str(rng.choice(forms))
        rows, columns, k = (log_uniform(rng, *span) for span in (ROWS, COLUMNS, CLUSTERS))
        sources = [
            name
            for name, (most_rows, most_columns, its_forms) in _SOURCES.items()
            if rows <= most_rows and columns <= most_columns and form in its_forms
        ]
        shape = Shape(rows, columns, k, form, str(rng.choice(sources)), int(rng.integers(2**31)))
        is_sound = k * _LEAST_ROWS_PER_CLUSTER <= rows and (form != "sparse" or columns >= 50)
        if is_sound and rows * columns <= _MOST_VALUES and suits(shape):
            return shape


@functools.cache
def _real(source: str) -> Any:
    return _REAL[source]()


def _sample(shape: Shape, rng: np.random.Generator) -> Any:
    """Return random rows of real data, in the columns that vary most."""
    data = _real(shape.source)
    rows = data[rng.choice(data.shape[0], shape.rows, replace=False)]
    spreads = rows.getnnz(axis=0) if scipy.sparse.issparse(rows) else rows[:1000].std(axis=0)
    return rows[:, np.sort(np.argsort(-spreads, kind="stable")[: shape.columns])]


def _groups(shape: Shape, rng: np.random.Generator) -> np.ndarray:
    """Return groups of unequal sizes that overlap more or less. Their number is not k."""
    n_groups = log_uniform(rng, max(shape.k / 4, 2), 4 * shape.k)
    sizes = rng.dirichlet(np.full(n_groups, 2.0))
    spread = rng.uniform(2, 8) / min(shape.columns, 64) ** 0.5
    middles = rng.normal(0, spread, (n_groups, shape.columns)).astype(np.float32)
    rows = rng.standard_normal(shape[:2], np.float32)
    rows += middles[rng.choice(n_groups, shape.rows, p=sizes)]
    return rows


def _counts(shape: Shape, rng: np.random.Generator) -> scipy.sparse.csr_array:
    """Return counts of items, as in baskets: each group of rows has its own favourites."""
    per_row = log_uniform(rng, 3, max(shape.columns / 10, 4))
    ranks = (shape.columns ** rng.random((shape.rows, per_row))).astype(np.int32)
    shifts = rng.integers(shape.columns, size=shape.k, dtype=np.int32)
    items = (ranks + rng.choice(shifts, (shape.rows, 1))) % shape.columns
    starts = np.arange(shape.rows + 1, dtype=np.int32) * per_row
    counts = scipy.sparse.csr_array((np.ones(items.size), items.ravel(), starts), shape=shape[:2])
    counts.sum_duplicates()
    return counts


def make(shape: Shape) -> Any:
    """Return rows of this shape, in its form."""
    rng = np.random.default_rng(shape.seed)
    if shape.source == "noise":
        rows = rng.standard_normal(shape[:2], np.float32)
    else:
        rows = {"groups": _groups, "counts": _counts}.get(shape.source, _sample)(shape, rng)
    if shape.form == "sparse":
        return scipy.sparse.csr_array(rows, dtype=np.float64)
    if shape.form == "DataFrame":
        return pd.DataFrame(rows.astype(np.float64)).add_prefix("column")
    dtype = np.float32 if shape.form == "float32" else np.float64
    return np.asarray(rows, dtype, order="F" if shape.form == "column-major" else "C")
