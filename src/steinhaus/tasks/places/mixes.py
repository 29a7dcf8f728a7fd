"""What happens in each hot spot: its mix of the categories in other columns."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from steinhaus.tables.explain.profiles import ClusterRows
from steinhaus.tables.prepare.categories import categories_of
from steinhaus.tables.store.table import Table

_MOST_COLUMNS, _MOST_CATEGORIES = 3, 200
_COMMONEST = 5
_NO_CHANCE = 3.5  # in standard errors; high, as each spot is tried against every category
_PLACE_LIKE = 0.4  # the share of rows by which a column of districts sets spots apart


@dataclass(frozen=True, eq=False)
class Mix:
    """One column's commonest categories, with their shares by cluster and then in all rows."""

    column: str
    categories: list[str]
    shares: np.ndarray

    def notable(self, cluster: int, size: int) -> list[int]:
        """The cluster's commonest categories, and the one that most exceeds its usual share."""
        own, usual = self.shares[cluster], self.shares[-1]
        found = [at for at in np.argsort(-own, kind="stable")[:_COMMONEST].tolist() if own[at]]
        excess = (own - usual) * np.sqrt(size / np.maximum(usual * (1 - usual), 1e-12))
        excess[found] = 0
        best = int(np.where(own * size >= 5, excess, 0).argmax())
        return found + [best] * bool(excess[best] > _NO_CHANCE and own[best] * size >= 5)


def find_mixes(
    table: Table, names: Sequence[str], groups: ClusterRows, are_given: bool
) -> list[Mix]:
    """Unless they are given, a few columns of repeating words; last those that name the place."""
    mixes = []
    for name in names:
        if not are_given and table[name].kind != "text":
            continue
        codes, labels = categories_of(table[name])
        if labels and (are_given or 1 < len(labels) <= np.count_nonzero(codes >= 0) / 3):
            mixes.append(_mix(name, codes, labels[:_MOST_CATEGORIES], groups))
    if are_given:
        return mixes
    sizes = groups.sums(1.0)[:-1]

    def is_place_like(mix: Mix) -> bool:
        moved = np.abs(mix.shares[:-1] - mix.shares[-1]).sum(axis=1) / 2
        return bool(np.average(moved, weights=sizes) > _PLACE_LIKE)

    return sorted(mixes, key=is_place_like)[:_MOST_COLUMNS]


def _mix(name: str, codes: np.ndarray, labels: list[str], groups: ClusterRows) -> Mix:
    known, counts = codes >= 0, np.zeros((groups.k + 1, len(labels) + 1))
    cells = groups.labels[known], codes[known].clip(max=len(labels))
    np.add.at(counts, cells, groups.weights[known])
    counts[-1] = counts.sum(axis=0)
    totals = counts.sum(axis=1, keepdims=True)
    return Mix(name, labels, counts[:, :-1] / np.where(totals > 0, totals, 1))
