"""How often each ID has each category."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import scipy.sparse

from steinhaus.base.errors import InputError, counted, option, quoted
from steinhaus.tables.prepare.categories import categories_of
from steinhaus.tasks.rollup.log import EventLog

_ALL_UP_TO = 1_000  # categories
_USUAL_TOP = 200
_USUAL_CELLS = 20_000_000
_MOST_CELLS = 250_000_000


@dataclass(frozen=True, eq=False)
class CategoryCounts:
    """The counts of one column's categories.

    Attributes
    ----------
    matrix : sparse array of shape (IDs, categories)
        As the estimators take it.
    categories : list of str
        By the number of IDs that have them, the most widespread first.
    n_shown : int
        How many of them have a column in the table of profiles.
    """

    column: str
    matrix: scipy.sparse.csr_array
    categories: list[str]
    n_shown: int

    @property
    def is_truncated(self) -> bool:
        return self.n_shown < len(self.categories)

    def columns(self, as_shares: bool) -> dict[str, np.ndarray]:
        shown = self.matrix[:, : self.n_shown].toarray(order="F")
        totals = self.matrix.sum(axis=1)
        names = (f"{self.column}={category}" for category in self.categories)
        found = dict(zip(names, shown.T, strict=False))
        if self.is_truncated:
            found[f"{self.column} others"] = totals - shown.sum(axis=1)
        if as_shares:
            found = {name: np.round(n / np.maximum(totals, 1), 6) for name, n in found.items()}
        if self.is_truncated:
            found[f"{self.column} distinct"] = np.diff(self.matrix.indptr)
        return found

    def save(self, path: Path, ids: list[str]) -> None:
        """Write a file for `scipy.sparse.load_npz`. Names are UTF-8 lines, as one may be long."""

        def lines(texts: list[str]) -> np.ndarray:
            return np.array("\n".join(text.replace("\n", " ") for text in texts).encode())

        parts = {
            name: getattr(self.matrix, name) for name in ("data", "indices", "indptr", "shape")
        }
        parts |= {"ids": lines(ids), "categories": lines(self.categories)}
        np.savez_compressed(path, format=np.array(b"csr"), _is_array=np.array(True), **parts)


def count_categories(log: EventLog, name: str, top: int | None) -> tuple[CategoryCounts, list[str]]:
    column = log.table[name]
    notes = []
    codes, labels = categories_of(column)
    codes = codes[log.rows]
    is_filled = codes >= 0
    if not is_filled.any():
        raise InputError(f"column {quoted(column.name)} is empty; give {option('count')} another")
    if missing := int(np.count_nonzero(~is_filled)):
        notes.append(f"No {column.name} in {counted(missing, 'row')}.")
    entries = np.ones(len(codes) - missing, np.int32), (log.owners[is_filled], codes[is_filled])
    matrix = scipy.sparse.csr_array(entries, (len(log.ids), len(labels)))
    n_ids = np.bincount(matrix.indices, minlength=len(labels))
    order = np.argsort(-n_ids, kind="stable")[: np.count_nonzero(n_ids)]
    if top is None:
        top = _ALL_UP_TO if len(order) <= _ALL_UP_TO else _USUAL_TOP
        top = min(top, max(20, _USUAL_CELLS // len(log.ids)))
    n_shown = min(top, len(order))
    if n_shown * len(log.ids) > _MOST_CELLS:
        raise InputError(
            f"{n_shown:,} columns for {len(log.ids):,} IDs are more than {_MOST_CELLS:,} cells; "
            f"lower {option('top')}, as the sparse matrix keeps all categories"
        )
    matrix = matrix[:, order].sorted_indices()
    found = CategoryCounts(column.name, matrix, [labels[at] for at in order], n_shown)
    if found.is_truncated:
        notes.append(
            f"Of {len(order):,} categories in {column.name}, the {n_shown:,} most widespread have "
            f"a column ({option('top')}), and the rest share one. A sparse matrix holds them all."
        )
    return found, notes
