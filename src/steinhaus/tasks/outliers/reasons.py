"""Why a row is odd, in the table's own words and units."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from steinhaus.tables.explain.profiles import ClusterRows
from steinhaus.tables.read.records import printed
from steinhaus.tables.store.table import Table
from steinhaus.tables.wording import exact, percent, shortened
from steinhaus.tasks.outliers.evidence import FLAG, Evidence, Inspection
from steinhaus.tasks.outliers.peers import count_levels

_MOST_REASONS = 3
_WORTH_TELLING, _OF_THE_LARGEST = 2.5, 0.3  # what a further column's deviation must reach
_USUAL = (0.05, 0.95)


@dataclass(frozen=True, eq=False)
class Habits:
    """Plain facts on each group, so that a reader can check a reason."""

    ranges: np.ndarray  # by group and measurement, where 90% of the ordinary rows lie, or NaN
    holders: list[np.ndarray]  # by column with levels, as `count_levels` gives them

    @classmethod
    def of(
        cls,
        inspection: Inspection,
        table: Table,
        evidence: Evidence,
        groups: np.ndarray,
        k: int,
        is_ordinary: np.ndarray,
    ) -> Self:
        ranges = np.full((k, len(inspection.measures), 2), np.nan)
        members = ClusterRows(groups, is_ordinary, k).members[:k]
        for at, feature in enumerate(inspection.measures):
            values = feature.original(table[feature.column])[evidence.places, 0]
            for group, rows in enumerate(members):
                if len(own := values[rows][~np.isnan(values[rows])]):
                    ranges[group, at] = np.quantile(own, _USUAL, method="nearest")
        columns = zip(evidence.codes.T, inspection.levels.values(), strict=True)
        return cls(ranges, [count_levels(own, groups, k, len(levels)) for own, levels in columns])


def blame(deviations: np.ndarray) -> np.ndarray:
    """Each row's oddest columns, filled up with -1."""
    columns = np.argsort(-deviations, axis=1, kind="stable")[:, :_MOST_REASONS]
    largest = np.take_along_axis(deviations, columns, axis=1)
    is_minor = largest < np.maximum(_WORTH_TELLING, _OF_THE_LARGEST * largest[:, :1])
    is_minor[:, 0] = False
    return np.where(is_minor, -1, columns)


def reasons(
    inspection: Inspection,
    habits: Habits,
    table: Table,
    evidence: Evidence,
    groups: np.ndarray,
    blamed: np.ndarray,
    is_own: bool,
) -> list[str]:
    """With `is_own` the rows are among those that `habits` counted, and no row is its own peer."""
    phrases, n_measures = np.full(blamed.shape, "", object), len(inspection.measures)
    for at, name in enumerate(inspection.judged):
        rows, ranks = np.nonzero(blamed == at)
        column, places, own = table[name], evidence.places[rows], groups[rows].tolist()
        if at < n_measures:
            values = inspection.measures[at].original(column)[places, 0].tolist()
            usual = [_range(*ends) for ends in habits.ranges[:, at].tolist()]
            found = [
                f"{shortened(name)} is {_number(value)}; {usual[group]}"
                for value, group in zip(values, own, strict=True)
            ]
        else:
            holders, codes = habits.holders[at - n_measures], evidence.codes[rows, at - n_measures]
            cases = list(zip(column.cells.take(places).to_pylist(), codes, own, strict=True))
            told = {
                case: _level(name, inspection.levels[name], holders, is_own, *case)
                for case in set(cases)
            }
            found = [told[case] for case in cases]
        phrases[rows, ranks] = found
    phrases[blamed == len(inspection.judged)] = "its peer group is small; few rows are like it"
    return [" | ".join(filter(None, own)) for own in phrases]


def _number(value: float, digits: int = 6) -> str:
    return exact(value if value % 1 == 0 else float(f"{value:.{digits}g}"))


def _range(low: float, high: float) -> str:
    if np.isnan(low):
        return "its peers have none"
    if low == high:
        return f"most of its peers have {_number(low)}"
    digits = 2 + int(np.log10(max(abs(low), abs(high)) / (high - low)) + 1)
    return f"most of its peers have {_number(low, digits)} to {_number(high, digits)}"


def _level(
    name: str,
    levels: list[str],
    holders: np.ndarray,
    is_own: bool,
    cell: object,
    code: int,
    group: int,
) -> str:
    alike, others = holders[group, code] - is_own, holders[group].sum() - is_own
    share = percent(alike / others) if alike > 0 else "none"
    if levels == FLAG and code < len(FLAG):
        what = shortened(name.partition("=")[2] or name)
        return f"{'holds' if code else 'lacks'} {what}; {share} of its peers do"
    fact = f"{shortened(name)} is {shortened(printed(cell))}"
    if holders[:, code].sum() == is_own:
        return f"{fact}; {'no other row has that' if is_own else 'never seen in training'}"
    if code == len(levels):
        return f"{fact}; that is rare"
    return f"{fact}; {share} of its peers have that"
