"""A table's usable rows, prepared and weighed: what a method is fitted to."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from steinhaus.apps.tables.choice import ColumnChoice
from steinhaus.apps.tables.methods import Method, blaming
from steinhaus.apps.tables.notes import preparation_notes
from steinhaus.apps.tables.preparation import Preparation, fit_preparation
from steinhaus.io.errors import InputError, counted, quoted
from steinhaus.io.table import Table

_LEAST_SAMPLED = 20  # rows of each cluster


@dataclass(frozen=True)
class Rows:
    matrix: np.ndarray
    weights: np.ndarray | None
    places: np.ndarray  # in the table
    preparation: Preparation
    is_mixed: bool = False  # for the Gower distance, which takes categories as they are

    def __len__(self) -> int:
        return len(self.matrix)

    @property
    def input(self) -> Any:
        """What the estimator takes."""
        return self.preparation.mixed(self.matrix) if self.is_mixed else self.matrix

    @property
    def n_counted(self) -> int:
        return len(self) if self.weights is None else int(np.count_nonzero(self.weights))

    def take(self, chosen: np.ndarray | slice) -> Self:
        weights = None if self.weights is None else self.weights[chosen]
        return replace(
            self, matrix=self.matrix[chosen], weights=weights, places=self.places[chosen]
        )

    def sample(self, size: int, seed: int, labels: np.ndarray | None = None) -> Self:
        """Random rows that have weight. Given the table's labels, some of every cluster too."""
        rows = np.arange(len(self)) if self.weights is None else np.flatnonzero(self.weights)
        if len(rows) > size:
            shuffled = np.random.default_rng(seed).permutation(rows)
            rows = shuffled[:size]
            if labels is not None:
                of_shuffled = labels[self.places[shuffled]]
                order = np.argsort(of_shuffled, kind="stable")
                ranked = of_shuffled[order]
                is_early = np.arange(len(order)) - ranked.searchsorted(ranked) < _LEAST_SAMPLED
                rows = np.r_[rows, shuffled[order[is_early]]]
        return self if len(rows) == len(self) else self.take(np.unique(rows))

    def count_distinct(self, enough: int) -> int:
        distinct: set[bytes] = set()
        for row in range(len(self)) if self.weights is None else np.flatnonzero(self.weights):
            distinct.add((self.matrix[row] + 0.0).tobytes())  # adding 0 turns -0 into 0
            if len(distinct) >= enough:
                break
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
    places = np.flatnonzero(prepared.usable)
    own_weights = None if row_weights is None else row_weights[places]
    rows = Rows(prepared.matrix, own_weights, places, preparation, is_mixed)
    notes = table.notes + preparation_notes(choice, preparation, prepared)
    return PreparedTable(table, choice, rows, prepared.missing, notes)


def read_weights(table: Table, name: str | None) -> np.ndarray | None:
    if name is None:
        return (~table.subtotals).astype(float) if table.subtotals.any() else None
    column = table[name]
    weights = np.where(table.subtotals, 0.0, column.numbers())
    bad = ~(weights >= 0)
    if bad.any():
        row = int(bad.argmax())
        raise InputError(
            f"--weights needs a number of at least 0 in every row, but row {table.row_numbers[row]}"
            f" of {quoted(column.name)} has {quoted(column.cells[row].as_py())}; mend that cell"
        )
    if not weights.any():
        raise InputError(f"column {quoted(column.name)} is all 0; give --weights another")
    return weights
