"""A table's usable rows, prepared and weighted: what a method is fitted to."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import cast

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from steinhaus.base.errors import InputError, counted, option, quoted
from steinhaus.tables.prepare import filling
from steinhaus.tables.prepare.column_choice import ColumnChoice
from steinhaus.tables.prepare.notes import preparation_notes, weight_notes
from steinhaus.tables.prepare.preparation import Feature, Preparation
from steinhaus.tables.prepare.sampling import random_rows
from steinhaus.tables.prepare.scaling import fit_preparation
from steinhaus.tables.prepare.weighting import balanced, reweighted
from steinhaus.tables.store import spans
from steinhaus.tables.store.spans import Source
from steinhaus.tables.store.table import Table

_MIN_SAMPLED = 20  # rows of each cluster
_FACTOR_ROWS = 5_000


@dataclass(frozen=True)
class Rows:
    """Prepared rows, which are on disk for a large table. `take` and `sample` load them."""

    matrix: Source
    weights: Source | None
    places: Source  # in the table
    preparation: Preparation
    is_mixed: bool = False  # for the Gower distance, which takes categories as they are

    def __len__(self) -> int:
        return len(self.matrix)

    @property
    def is_stored(self) -> bool:
        return spans.budget_of(self.matrix) is not None

    @cached_property
    def n_counted(self) -> int:
        return len(self) if self.weights is None else spans.count(np.asarray, self.weights)

    def over_table(
        self, table: Table, labels: Source, distances: Source
    ) -> tuple[np.ndarray, np.ndarray]:
        """Spread these rows' results over the table, with -1 and NaN in its other rows."""
        labels = spans.scattered(labels, self.places, len(table), -1)
        distances = spans.scattered(distances, self.places, len(table), np.nan)
        # Those on disk stand in for arrays until `with_arrays` maps them for the caller.
        return cast(tuple[np.ndarray, np.ndarray], (labels, distances))

    def predicted(self, estimator: BaseEstimator) -> Source:
        def predict(matrix: np.ndarray) -> np.ndarray:
            return np.asarray(estimator.predict(self._as_input(matrix)))

        if not len(self):
            return np.empty(0, int)
        try:
            matrix = self.matrix
            return spans.recorded(predict, matrix) if self.is_stored else predict(matrix[:])
        except ValueError as error:
            raise InputError(f"the model cannot label these rows: {error}") from error

    def _as_input(self, matrix: np.ndarray) -> np.ndarray | pd.DataFrame:
        return self.preparation.mixed(matrix) if self.is_mixed else matrix

    def take(self, chosen: np.ndarray | slice = slice(None)) -> "LoadedRows":
        weights = None if self.weights is None else self.weights[chosen]
        return LoadedRows(
            self.matrix[chosen], weights, self.places[chosen], self.preparation, self.is_mixed
        )

    def sample(self, size: int, seed: int, labels: Source | None = None) -> "LoadedRows":
        """Return random rows of positive weight; given the table's labels, from every cluster."""
        strata = () if labels is None else (self.from_table(labels), _MIN_SAMPLED)
        rows = random_rows(self.places, self.weights, size, seed, *strata)
        return self.take() if len(rows) == len(self) and not self.is_stored else self.take(rows)

    def from_table(self, values: Source) -> Source:
        """Return these rows' entries of an array that has one for each row of the table."""
        return spans.picked(values, self.places) if self.is_stored else values[self.places[:]]

    def count_distinct(self, enough: int) -> int:
        distinct: set[bytes] = set()
        for matrix, weights in spans.parts(self.matrix, self.weights):
            counted = matrix if weights is None else matrix[weights > 0]
            for some in np.split(counted, [4 * enough]):  # the first nearly always settle it
                rows = np.ascontiguousarray(some) + 0.0  # adding 0 turns -0 into 0
                distinct.update(rows.view(f"V{rows.itemsize * rows.shape[1]}")[:, 0].tolist())
                if len(distinct) >= enough:
                    return enough
        return len(distinct)

    def check_count(self, k: int) -> None:
        if (distinct := self.count_distinct(k)) < k:
            raise InputError(
                f"{option('k', k)} is more than the table's "
                f"{counted(distinct, 'distinct usable row')}; ask for fewer clusters"
            )


@dataclass(frozen=True)
class LoadedRows(Rows):
    """Prepared rows that are in memory."""

    matrix: np.ndarray
    weights: np.ndarray | None
    places: np.ndarray

    @property
    def input(self) -> np.ndarray | pd.DataFrame:
        """Return the rows as the estimator takes them."""
        return self._as_input(self.matrix)


@dataclass(frozen=True)
class PreparedTable:
    table: Table
    choice: ColumnChoice
    rows: Rows
    missing: dict[str, int]
    notes: list[str]


def prepare_table(
    table: Table,
    choice: ColumnChoice,
    scale: str,
    weights: str | None,
    is_mixed: bool = False,
    column_weights: Mapping[str, float] | None = None,
    as_stored: Callable[[Feature], Feature] = lambda feature: feature,
) -> PreparedTable:
    """`as_stored` drops from a feature what a model may not hold."""
    row_weights = read_weights(table, weights)
    features = fit_preparation(table, choice, scale, row_weights).features
    preparation = Preparation(scale, list(map(as_stored, features)), decimal=table.dialect.decimal)
    if not is_mixed:
        preparation = reweighted(balanced(preparation, table, row_weights), column_weights or {})
    preparation = _with_factors(preparation, table, row_weights)
    prepared = preparation.apply(table)
    places = spans.places(np.asarray, prepared.usable)
    if row_weights is not None:
        row_weights = spans.recorded(np.compress, prepared.usable, row_weights)
    rows = Rows(prepared.matrix, row_weights, places, preparation, is_mixed)
    notes = table.notes + preparation_notes(choice, preparation, prepared)
    notes += preparation.stray_notes(table) + weight_notes(column_weights or {})
    return PreparedTable(table, choice, rows, prepared.missing, notes)


def _with_factors(preparation: Preparation, table: Table, weights: Source | None) -> Preparation:
    """Learn from random rows how to estimate missing numbers, if there are enough to learn from."""
    numeric = preparation.numeric
    if not 1 < len(numeric) <= filling.MAX_COLUMNS:
        return preparation
    rows = random_rows(table.row_numbers, weights, _FACTOR_ROWS, 0)
    if len(rows) < filling.MIN_ROWS:
        return preparation
    sample = np.array([feature.read(table[feature.column])[rows] for feature in numeric])
    preparation.scale_numbers(sample)
    counted = np.ones(len(rows)) if weights is None else weights[rows]
    return replace(preparation, factors=filling.fit_factors(sample.T, counted))


def read_weights(table: Table, name: str | None) -> Source | None:
    if name is None:
        has_totals = spans.anywhere(np.asarray, table.subtotals)
        return spans.derived(lambda totals: 1.0 - totals, table.subtotals) if has_totals else None
    column = table[name]
    weights = spans.derived(
        lambda totals, part: np.where(totals, 0.0, part), table.subtotals, column.numbers()
    )
    if (row := spans.first(lambda part: ~(part >= 0), weights)) is not None:
        raise InputError(
            f"{option('weights')} needs a number of at least 0 in every row, but row "
            f"{table.row_numbers[row]} of {quoted(column.name)} has "
            f"{quoted(column.cells[row].as_py())}; fix that cell"
        )
    if not spans.anywhere(np.asarray, weights):
        raise InputError(f"column {quoted(column.name)} is all 0; give {option('weights')} another")
    return weights
