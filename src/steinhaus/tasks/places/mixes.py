"""What happens in each hot spot: its mix of the categories in other columns."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from steinhaus.tables.explain.profiles import ClusterRows
from steinhaus.tables.prepare.categories import categories_of
from steinhaus.tables.store.table import Table

_MAX_COLUMNS = 3
_MAX_CATEGORIES = 200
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
        """Return the commonest categories, and the one that most exceeds its overall share."""
        shares, usual = self.shares[cluster], self.shares[-1]
        found = [
            at for at in np.argsort(-shares, kind="stable")[:_COMMONEST].tolist() if shares[at]
        ]
        excess = (shares - usual) * np.sqrt(size / np.maximum(usual * (1 - usual), 1e-12))
        excess[found] = 0
        best = int(np.where(shares * size >= 5, excess, 0).argmax())
        return found + [best] * bool(excess[best] > _NO_CHANCE and shares[best] * size >= 5)


def find_mixes(
    table: Table, names: Sequence[str], groups: ClusterRows, are_given: bool
) -> list[Mix]:
    """Return the given columns' mixes, or else a few categorical ones', with districts last."""
    mixes = []
    for name in names:
        if not are_given and table[name].kind != "text":
            continue
        codes, labels = categories_of(table[name])
        codes = codes[:]
        if labels and (are_given or 1 < len(labels) <= np.count_nonzero(codes >= 0) / 3):
            labels = labels[:_MAX_CATEGORIES]
            shares = groups.shares(np.where(codes < 0, np.nan, codes), len(labels))
            mixes.append(Mix(name, labels, np.nan_to_num(shares)))
    if are_given:
        return mixes
    sizes = groups.sums()[:-1]

    def is_place_like(mix: Mix) -> bool:
        moved = np.abs(mix.shares[:-1] - mix.shares[-1]).sum(axis=1) / 2
        return bool(np.average(moved, weights=sizes) > _PLACE_LIKE)

    return sorted(mixes, key=is_place_like)[:_MAX_COLUMNS]
