"""Why a row is an outlier, in the table's own words and units."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from steinhaus.tables.explain.profiles import ClusterRows
from steinhaus.tables.formatting import exact, percent, shortened
from steinhaus.tables.prepare.categories import categories_of, value_counts
from steinhaus.tables.privacy.identifiers import rounding_step
from steinhaus.tables.privacy.rule import Privacy, approximately
from steinhaus.tables.read.stored_types import printed
from steinhaus.tables.store.table import Column, Table, folded
from steinhaus.tasks.outliers.evidence import FLAG, EncodedRows, Inspection
from steinhaus.tasks.outliers.peers import count_levels

_MOST_REASONS = 3
# What a further column's deviation must reach, by itself and as a share of the largest.
_LEAST_DEVIATION, _LEAST_SHARE = 2.5, 0.3
_USUAL = (0.05, 0.95)


@dataclass(frozen=True, eq=False)
class Habits:
    """Each group's usual ranges and counts of levels, which the reasons quote."""

    ranges: np.ndarray  # by group and measurement, where 90% of the ordinary rows lie, or NaN
    holders: list[np.ndarray]  # by column with levels, as `count_levels` gives them

    @classmethod
    def of(
        cls,
        inspection: Inspection,
        table: Table,
        encoded: EncodedRows,
        groups: np.ndarray,
        k: int,
        is_ordinary: np.ndarray,
    ) -> Self:
        columns = [table[feature.column] for feature in inspection.measures]
        values = np.empty((len(columns), len(encoded)))
        for line, feature, column in zip(values, inspection.measures, columns, strict=True):
            line[:] = feature.original(column)[encoded.positions, 0]
        ranges = np.full((k, len(columns), 2), np.nan)
        for group, rows in enumerate(ClusterRows(groups, is_ordinary, k).members[:k]):
            if len(rows):
                ordered = np.sort(values[:, rows])  # with the missing ones last
                last = np.count_nonzero(~np.isnan(ordered), axis=1, keepdims=True) - 1
                ranges[group] = np.take_along_axis(ordered, np.rint(last * _USUAL).astype(int), 1)
        for at, column in enumerate(columns):
            if step := rounding_step(column):
                ranges[:, at] = np.round(ranges[:, at] / step) * step
        coded = zip(encoded.codes.T, inspection.levels.values(), strict=True)
        counts = [count_levels(codes, groups, k, len(levels)) for codes, levels in coded]
        return cls(ranges, counts)


def top_columns(deviations: np.ndarray) -> np.ndarray:
    """Return the columns in which each row deviates most, padded with -1."""
    columns = np.argsort(-deviations, axis=1, kind="stable")[:, :_MOST_REASONS]
    largest = np.take_along_axis(deviations, columns, axis=1)
    is_minor = largest < np.maximum(_LEAST_DEVIATION, _LEAST_SHARE * largest[:, :1])
    is_minor[:, 0] = False
    return np.where(is_minor, -1, columns)


def reasons(
    inspection: Inspection,
    habits: Habits,
    table: Table,
    encoded: EncodedRows,
    groups: np.ndarray,
    causes: np.ndarray,
    is_counted: bool,
    privacy: Privacy | None = None,
) -> list[str]:
    """Return each row's reason. With `is_counted`, a row is taken out of its peers' counts.

    With `privacy`, the reasons quote only what a report may print.
    """
    phrases = np.full(causes.shape, "", object)
    n_measures = len(measures := inspection.measures)
    names = inspection.scored_columns
    for at in np.unique(causes[(causes >= 0) & (causes < len(names))]).tolist():
        name, (rows, ranks) = names[at], np.nonzero(causes == at)
        column = table[name]
        positions = encoded.positions[rows]
        labels = groups[rows].tolist()
        if at < n_measures:
            values = measures[at].original(column)[positions, 0].tolist()
            answers = {point: shortened(answer) for answer, point in measures[at].answers.items()}
            ranges = habits.ranges[:, at].tolist()
            usual = {group: _range(ranges[group], answers) for group in set(labels)}
            step = privacy.step(column) if privacy else 0
            texts = (
                answers.get(value) or (approximately(value, step) if step else _number(value))
                for value in values
            )
            found = [
                f"{shortened(name)} is {text}; {usual[group]}"
                for text, group in zip(texts, labels, strict=True)
            ]
        else:
            holders = habits.holders[at - n_measures]
            codes = encoded.codes[rows, at - n_measures]
            cells = _cells(column, positions, inspection.levels[name], privacy)
            are_alone = value_counts(column)[1][categories_of(column)[0][positions]] == 1
            cases = list(zip(cells, are_alone, codes, labels, strict=True))
            told = {
                case: _level(name, inspection.levels[name], holders, is_counted, *case)
                for case in set(cases)
            }
            found = [told[case] for case in cases]
        phrases[rows, ranks] = found
    phrases[causes == len(names)] = "its peer group is small; few rows are like it"
    return [" | ".join(filter(None, row)) for row in phrases]


def _cells(
    column: Column, positions: np.ndarray, levels: list[str], privacy: Privacy | None
) -> list[str | None]:
    """Return the cells as text, or None for those that may not be printed."""
    if privacy is None or column.name in privacy.shown:
        return list(map(printed, column.cells.take(positions).to_pylist()))
    codes, labels = categories_of(column)
    allowed = set(map(folded, [*levels, *privacy.values(column, len(labels))]))
    names = (labels[code] for code in codes[positions])
    return [name if folded(name) in allowed else None for name in names]


def _number(value: float, digits: int = 6) -> str:
    return exact(value if value % 1 == 0 else float(f"{value:.{digits}g}"))


def _range(ends: list[float], answers: dict[float, str]) -> str:
    low, high = ends
    if np.isnan(low):
        return "its peers have none"
    if low in answers and high in answers:
        return "most of its peers have " + " to ".join(answers[end] for end in sorted({low, high}))
    if low == high:
        return f"most of its peers have {_number(low)}"
    digits = 2 + int(np.log10(max(abs(low), abs(high)) / (high - low)) + 1)
    return f"most of its peers have {_number(low, digits)} to {_number(high, digits)}"


def _level(
    name: str,
    levels: list[str],
    holders: np.ndarray,
    is_counted: bool,
    cell: str | None,
    is_alone: bool,
    code: int,
    group: int,
) -> str:
    alike, others = holders[group, code] - is_counted, holders[group].sum() - is_counted
    share = percent(alike / others) if alike > 0 else "none"
    if levels == FLAG and code < len(FLAG):
        what = shortened(name.partition("=")[2] or name)
        return f"{'holds' if code else 'lacks'} {what}; {share} of its peers do"
    fact = f"{shortened(name)} is {'(not shown)' if cell is None else shortened(cell)}"
    if is_counted and is_alone:
        return f"{fact}; no other row has that"
    if not holders[:, code].any():
        return f"{fact}; never seen in training"
    if code == len(levels):
        return f"{fact}; {'that is rare' if is_counted else 'rare or never seen in training'}"
    return f"{fact}; {share} of its peers have that"
