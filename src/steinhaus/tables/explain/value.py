"""Each cluster's share of a column that adds up, such as revenue."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from steinhaus.base.errors import InputError, counted, option, quoted
from steinhaus.tables.explain.profiles import ClusterRows
from steinhaus.tables.explain.rollups import is_rollup, noun_of
from steinhaus.tables.explain.words import ColumnName, are_english
from steinhaus.tables.formatting import joined, percent, rounded, shortened
from steinhaus.tables.prepare.codes import find_codes
from steinhaus.tables.prepare.preparation import bounded_numbers
from steinhaus.tables.store import spans
from steinhaus.tables.store.spans import Source
from steinhaus.tables.store.table import Table

_NOTABLE_EXCESS = 0.05  # of a share of the value over the share of the rows
_AHEAD = 1.1  # times the share of the rows
_MAX_NAMED = 3


@dataclass(frozen=True, eq=False)
class Amounts:
    """A column's value in each row, or NaN."""

    column: str
    label: str  # what a reader calls it
    noun: str  # what a row is
    values: Source


@dataclass(frozen=True, eq=False)
class ValueShares:
    """A column summed by cluster. Each array has one entry a cluster, then one for the noise.

    Attributes
    ----------
    column : str
    totals, means : ndarray
        Weighted, with negative values netted and missing ones left out.
    shares : ndarray
        Of the whole total. All NaN if gains and losses cancel so far that shares would mislead.
    row_shares : ndarray
        Of the rows, by their weight.
    missing, negative : int
        The clustered rows without a value, and with one below 0.
    """

    column: str
    label: str
    noun: str
    totals: np.ndarray
    means: np.ndarray
    shares: np.ndarray
    row_shares: np.ndarray
    missing: int
    negative: int
    is_weighted: bool

    @property
    def has_shares(self) -> bool:
        return not np.isnan(self.shares).all()

    @property
    def ranking(self) -> list[int]:
        """Return the clusters that have rows, from the largest part of the total to the least."""
        order = np.argsort(-(self.shares if self.has_shares else self.totals)[:-1], kind="stable")
        return [at for at in order.tolist() if self.row_shares[at]]

    @property
    def leaders(self) -> list[int]:
        """Return those clearly above the mean, from the top until they bring half of the total."""
        by_mean = sorted(self.ranking, key=lambda at: -self.shares[at] / self.row_shares[at])
        ahead = [at for at in by_mean if self.shares[at] > _AHEAD * self.row_shares[at]]
        leaders = ahead[: 1 + np.count_nonzero(self.shares[ahead].cumsum() < 0.5)]
        excess = (self.shares - self.row_shares)[leaders].sum()
        return leaders if excess >= _NOTABLE_EXCESS else []

    def headline(self, group: str = "segment") -> str:
        """Return the finding in one sentence."""
        label, noun = shortened(self.label), f"{self.noun}s{', by weight,' * self.is_weighted}"
        if not self.has_shares:
            (total,) = rounded([self.totals.sum()])
            return f"The {label} nets to {total}, too near 0 to be split into shares."
        if not (leaders := self.leaders):
            return f"The {label} is spread over the {group}s much as the {noun} are."
        rows, share = (percent(each[leaders].sum()) for each in (self.row_shares, self.shares))
        return f"{rows} of the {noun} bring {share} of the {label}."

    @property
    def header(self) -> list[str]:
        return [shortened(self.label, 24), *["its share"] * self.has_shares]

    @property
    def mean_texts(self) -> list[str]:
        return rounded(self.means.tolist())

    def cells(self, cluster: int) -> list[str]:
        """Return a cluster's total and share as text, to stand under the header."""
        total = rounded([self.totals[cluster], 0, np.abs(self.totals).max()])[0]
        return [total, *[percent(self.shares[cluster])] * self.has_shares]

    def leader_names(self, names: Sequence[str]) -> str:
        if len(leaders := self.leaders) > _MAX_NAMED:
            return f"the {len(leaders)} segments with the highest means"
        named = joined([f"\u201c{shortened(names[at], 90)}\u201d" for at in leaders])
        return f"the segment{'s' * (len(leaders) > 1)} {named}"

    @property
    def remarks(self) -> list[str]:
        """Return what a reader must know to trust the totals."""
        said = {
            f"No value in {counted(self.missing, 'row')}; the means leave those out.": self.missing,
            f"Negative values, in {counted(self.negative, 'row')}, are netted.": self.negative,
            "Totals and shares are weighted.": self.is_weighted,
        }
        return [sentence for sentence, applies in said.items() if applies]

    def summary(self) -> dict[str, object]:
        keys = "total", "mean", "share", "row_share"
        figures = np.c_[self.totals, self.means, self.shares, self.row_shares]
        cells = np.where(np.isfinite(figures), figures.astype(object), np.array(None)).tolist()
        ranked = [{"cluster": at, **dict(zip(keys, cells[at], strict=True))} for at in self.ranking]
        counts = {"missing": self.missing, "negative": self.negative}
        return {"column": self.column, "total": self.totals.sum(), **counts, "ranking": ranked}


def read_amounts(table: Table, name: str | bool | None) -> Amounts | None:
    """Read the column of that name. None takes a rollup's total; False or "none" takes nothing."""
    if name is False or (name == "none" and not table.has("none")):
        return None
    is_total = is_rollup(table)
    if name is None or name is True:
        if not is_total:
            return None
        name = "total"
    column = table[str(name)]
    if column.kind != "number" or column.answers:
        holds = "ordered answers" if column.answers else column.kind.replace("empty", "nothing")
        raise InputError(
            f"{option('value')} takes a column of numbers that add up, such as revenue, but "
            f"{quoted(column.name)} holds {holds.replace('date', 'dates')}"
        )
    codes = find_codes([column], takes_lone=False, are_amounts=True).get(column.name, [])
    words = ColumnName.of(column.name, are_english([column.name]))
    label = "total spend" if is_total and column.name == "total" else words.text
    return Amounts(column.name, label, noun_of(table), bounded_numbers(column, codes))


def measure_value(amounts: Amounts, groups: ClusterRows) -> ValueShares:
    def tally(labels: np.ndarray, weights: np.ndarray, values: np.ndarray) -> np.ndarray:
        known, counts = ~np.isnan(values), weights > 0
        values = np.where(known, values, 0)
        terms = [weights * values, weights * np.abs(values), weights * known, weights]
        terms += [counts & ~known, counts & (values < 0), counts & (weights != 1)]
        return np.array([np.bincount(labels % (groups.k + 1), t, groups.k + 1) for t in terms])

    sums = spans.total(tally, groups.labels, groups.weights, amounts.values)
    totals, gross, known, sizes = sums[:4]
    missing, negative, weighted = map(int, sums[4:].sum(axis=1))
    # Beside large losses, a share of the net total could be 900%, or have the wrong sign.
    has_shares = abs(totals.sum()) > np.abs(totals).sum() / 2 and gross.any()
    has_shares = has_shares and abs(totals.sum()) > 1e-9 * gross.sum()
    return ValueShares(
        amounts.column,
        amounts.label,
        amounts.noun,
        totals,
        means=totals / np.where(known > 0, known, np.nan),
        shares=totals / (totals.sum() if has_shares else np.nan),
        row_shares=sizes / sizes.sum(),
        missing=missing,
        negative=negative,
        is_weighted=bool(weighted),
    )
