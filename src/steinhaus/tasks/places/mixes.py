"""What happens in each hot spot: its mix of the categories in other columns."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from steinhaus.tables.explain.chance import are_real, share_p_values
from steinhaus.tables.explain.profiles import ClusterRows
from steinhaus.tables.prepare.categories import categories_of, count_filled
from steinhaus.tables.prepare.preparation import CategoryFeature
from steinhaus.tables.privacy.rule import Privacy
from steinhaus.tables.store.table import Column, Table

_MAX_COLUMNS = 3
_MAX_CATEGORIES = 200
_COMMONEST = 5
_PLACE_LIKE = 0.4  # the share of rows by which a column of districts sets spots apart


@dataclass(frozen=True, eq=False)
class Mix:
    """One column's commonest categories, with their shares by cluster and then in all rows."""

    column: str
    categories: list[str]
    shares: np.ndarray
    sizes: np.ndarray  # the rows that have a value, likewise

    def notable(self, cluster: int) -> list[int]:
        """Return the commonest categories, and the one most clearly above its overall share."""
        shares, usual = self.shares[cluster], self.shares[-1]
        found = [
            at for at in np.argsort(-shares, kind="stable")[:_COMMONEST].tolist() if shares[at]
        ]
        sizes = self.sizes[[cluster, -1]]
        p_values = share_p_values(np.array([shares, usual]), sizes[:, None])[0]
        p_values[found] = 1
        best = int(np.where(shares > usual, p_values, 1).argmin())
        is_real = shares[best] > usual[best] and are_real(p_values[best], self.shares[:-1].size)
        return found + [best] * bool(is_real)


def find_mixes(
    table: Table, names: Sequence[str], groups: ClusterRows, are_given: bool, privacy: Privacy
) -> list[Mix]:
    """Return the given columns' mixes, or else a few categorical ones', with districts last.

    Those of the columns to show come first.
    """

    def mix_of(name: str, labels: list[str]) -> Mix:
        places = CategoryFeature(name, labels).read(table[name])
        shares = np.nan_to_num(groups.shares(places, len(labels)))
        return Mix(name, labels, shares, groups.sizes(places))

    def mixes_of(values: dict[str, list[str]]) -> list[Mix]:
        return [mix_of(name, labels) for name, labels in values.items() if labels]

    shown = mixes_of({n: categories_of(table[n])[1][:_MAX_CATEGORIES] for n in privacy.shown})
    others = [n for n in names if n not in privacy.shown and (are_given or _repeats(table[n]))]
    mixes = mixes_of({name: privacy.values(table[name], _MAX_CATEGORIES) for name in others})
    if are_given:
        return shown + mixes
    sizes = groups.sums()[:-1]

    def is_place_like(mix: Mix) -> bool:
        moved = np.abs(mix.shares[:-1] - mix.shares[-1]).sum(axis=1) / 2
        return bool(np.average(moved, weights=sizes) > _PLACE_LIKE)

    return shown + sorted(mixes, key=is_place_like)[:_MAX_COLUMNS]


def _repeats(column: Column) -> bool:
    if column.kind != "text":
        return False
    codes, labels = categories_of(column)
    return 1 < len(labels) <= count_filled(codes) / 3
