"""A table's usable rows, prepared and weighed: what a method is fitted to."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from steinhaus.base.errors import InputError, counted, quoted
from steinhaus.tables.fit.methods import Method, blaming
from steinhaus.tables.prepare.notes import preparation_notes
from steinhaus.tables.prepare.preparation import Preparation, fit_preparation
from steinhaus.tables.prepare.sampling import random_rows
from steinhaus.tables.prepare.selection import ColumnChoice
from steinhaus.tables.store import spans
from steinhaus.tables.store.spans import Source
from steinhaus.tables.store.table import Table

_LEAST_SAMPLED = 20  # rows of each cluster


@dataclass(frozen=True)
class Rows:
    """Those of a large table are stored. What `take` and `sample` give is in memory."""

    matrix: Source
    weights: Source | None
    places: Source  # in the table
    preparation: Preparation
    is_mixed: bool = False  # for the Gower distance, which takes categories as they are

    def __len__(self) -> int:
        return len(self.matrix)

    @property
    def input(self) -> Any:
        """What the estimator takes."""
        return self.preparation.mixed(self.matrix) if self.is_mixed else self.matrix

    @property
    def is_stored(self) -> bool:
        return spans.room_of(self.matrix) is not None

    @cached_property
    def n_counted(self) -> int:
        return len(self) if self.weights is None else spans.count(np.asarray, self.weights)

    def over_table(self, values: Source, table: Table, fill: float) -> Source:
        """These rows' values in their places among all of the table's rows."""
        return spans.scattered(values, self.places, len(table), fill)

    def predicted(self, estimator: Any) -> Source:
        def predict(matrix: np.ndarray) -> np.ndarray:
            return np.asarray(estimator.predict(replace(self, matrix=matrix).input))

        return spans.recorded(predict, self.matrix) if self.is_stored else predict(self.matrix)

    def take(self, chosen: np.ndarray | slice) -> Self:
        weights = None if self.weights is None else self.weights[chosen]
        return replace(
            self, matrix=self.matrix[chosen], weights=weights, places=self.places[chosen]
        )

    def sample(self, size: int, seed: int, labels: Source | None = None) -> Self:
        """Random rows that have weight. Given the table's labels, some of every cluster too."""
        own, least = (None, 0) if labels is None else (self.own(labels), _LEAST_SAMPLED)
        rows = random_rows(self.places, self.weights, size, seed, own, least)
        return self if len(rows) == len(self) and not self.is_stored else self.take(rows)

    def own(self, values: Source) -> Source:
        """Of a value for each of the table's rows, those for these."""
        return values[self.places] if not self.is_stored else spans.picked(values, self.places)

    def count_distinct(self, enough: int) -> int:
        distinct: set[bytes] = set()
        for matrix, weights in spans.parts(self.matrix, self.weights):
            # Adding 0 turns -0 into 0.
            rows = np.ascontiguousarray(matrix if weights is None else matrix[weights > 0]) + 0.0
            distinct.update(rows.view(f"V{rows.itemsize * rows.shape[1]}")[:, 0].tolist())
            if len(distinct) >= enough:
                return enough
        return len(distinct)

    def check_count(self, k: int) -> None:
        if (distinct := self.count_distinct(k)) < k:
            raise InputError(
                f"-k {k} is more than the table's {counted(distinct, 'distinct usable row')}; "
                "ask for fewer clusters"
            )

    def fit(self, method: Method, ks: Sequence[int] | None, seed: int) -> Any:
        with blaming(method):
            estimator = method.build(ks, seed, self.matrix.size)
            return estimator.fit(self.input, sample_weight=self.weights)


@dataclass(frozen=True)
class PreparedTable:
    table: Table
    choice: ColumnChoice
    rows: Rows
    missing: dict[str, int]
    notes: list[str]


def prepare_table(
    table: Table, choice: ColumnChoice, scale: str, weights: str | None, is_mixed: bool = False
) -> PreparedTable:
    row_weights = read_weights(table, weights)
    preparation = fit_preparation(table, choice, scale, row_weights)
    prepared = preparation.apply(table)
    places, own_weights = spans.places(np.asarray, prepared.usable), None
    if row_weights is not None:
        own_weights = spans.recorded(np.compress, prepared.usable, row_weights)
    rows = Rows(prepared.matrix, own_weights, places, preparation, is_mixed)
    notes = table.notes + preparation_notes(choice, preparation, prepared)
    return PreparedTable(table, choice, rows, prepared.missing, notes)


def read_weights(table: Table, name: str | None) -> Source | None:
    if name is None:
        has_totals = spans.anywhere(np.asarray, table.subtotals)
        return spans.derived(lambda totals: 1.0 - totals, table.subtotals) if has_totals else None
    column = table[name]
    weights = spans.derived(
        lambda totals, own: np.where(totals, 0.0, own), table.subtotals, column.numbers()
    )
    if (row := spans.first(lambda own: ~(own >= 0), weights)) is not None:
        raise InputError(
            f"--weights needs a number of at least 0 in every row, but row {table.row_numbers[row]}"
            f" of {quoted(column.name)} has {quoted(column.cells[row].as_py())}; mend that cell"
        )
    if not spans.anywhere(np.asarray, weights):
        raise InputError(f"column {quoted(column.name)} is all 0; give --weights another")
    return weights
