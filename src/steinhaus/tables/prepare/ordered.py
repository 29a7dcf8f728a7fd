"""Columns of ordered answers as numbers: worded scales, bands, and orders that the user gives."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TypeAlias

import numpy as np
import pyarrow as pa

from steinhaus.base.errors import InputError, option, quoted
from steinhaus.tables.formatting import listed
from steinhaus.tables.prepare.answer_points import is_unanswered, points_of
from steinhaus.tables.prepare.answer_words import Degree, degree_of, ranked
from steinhaus.tables.prepare.bands import band_of, band_points
from steinhaus.tables.prepare.categories import categories_of, few_categories, value_counts
from steinhaus.tables.prepare.column_choice import resolve_names
from steinhaus.tables.privacy.identifiers import is_identifier, is_personal
from steinhaus.tables.read.stored_types import printed
from steinhaus.tables.store.table import Column, Table, as_array, folded

Order: TypeAlias = str | Sequence[str] | Mapping[str, str | Sequence[object]]

_LEAST_POINTS = 3  # two answers are as good as two categories
_MOST_BANDS = 25
_FEW_STRAYS = 0.1  # the share of cells, such as "Other", that may be off a worded scale


def with_ordered_answers(table: Table, order: Order | None, encoded: set[str]) -> Table:
    """Return the table with its ordered answers as numbers, except in the `encoded` columns."""
    found = _given_points(table, order or ())
    if clashes := sorted(encoded & set(found)):
        raise InputError(
            f"column {quoted(clashes[0])} is given to both {option('order')} and "
            f"{option('encode')}; name it once"
        )
    degrees = {}
    for column in table.columns:
        is_text = column.kind == "text" or (column.problem and not column.is_worded)
        if (
            not is_text
            or column.name in found
            or column.name in encoded
            or not few_categories(column)
        ):
            continue
        labels, counts = value_counts(column)
        answers = {
            a: n
            for a, n in zip(labels, counts.tolist(), strict=True)
            if not is_unanswered(a, column)
        }
        if points := _stored_points(column) or _band_points(column, answers):
            if not any(map(is_personal, points)) or all(map(band_of, points)):
                found[column.name] = points
        elif worded := _degrees(answers):
            degrees[column.name] = worded
    found |= _worded_points(degrees)
    columns = [_as_numbers(c, found[c.name]) if c.name in found else c for c in table.columns]
    return replace(table, columns=columns) if found else table


def _as_numbers(column: Column, points: dict[str, float]) -> Column:
    values = as_array(points_of(column, points))
    return replace(
        column, kind="number", values=values, problem=None, is_worded=True, answers=points
    )


def _numbered(answers: Sequence[str]) -> dict[str, float]:
    return {answer: float(point) for point, answer in enumerate(answers, 1)}


def _given_points(table: Table, order: Order) -> dict[str, dict[str, float]]:
    """Parse "COLUMNS=low<mid<high", a list of those, or a mapping from columns to answers."""
    setting = option("order")
    if isinstance(order, Mapping):
        pairs = list(order.items())
    else:
        texts = [order] if isinstance(order, str) else order
        pairs = [str(text).partition("=")[::2] for text in texts]
    found = {}
    for names, given in pairs:
        parts = _split(given) if isinstance(given, str) else map(printed, given)
        answers = [part.strip() for part in parts]
        keys = set(map(folded, answers))
        if len(keys) < max(2, len(answers)) or "" in keys or not str(names).strip():
            raise InputError(
                f"{setting} takes columns and at least two different answers, as in "
                f"{option('order', 'size=small<medium<large')}; check that of {quoted(names)}"
            )
        for name in sorted(resolve_names(table, str(names))):
            column = table[name]
            labels = categories_of(column)[1]
            others = [a for a in labels if folded(a) not in keys and not is_unanswered(a, column)]
            if others:
                raise InputError(
                    f"column {quoted(name)} also holds {listed(map(quoted, others), 80)}; add that "
                    f"to {setting}, or count it as missing with {option('missing')}"
                )
            found[name] = _numbered(answers)
    return found


def _split(text: str) -> list[str]:
    """
    >>> _split("<5<5-9<10+"), _split("none < <5")
    (['<5', '5-9', '10+'], ['none ', ' <5'])
    """
    answers = [""]
    for character in text:
        if character == "<" and answers[-1].strip():
            answers.append("")
        else:
            answers[-1] += character
    return answers


def _stored_points(column: Column) -> dict[str, float] | None:
    """Return the points of an ordered categorical column."""
    cells = column.cells
    if not (pa.types.is_dictionary(cells.type) and cells.type.ordered):
        return None
    if not isinstance(cells, pa.ChunkedArray):
        cells = cells[:1]  # each span of a streamed column lists all its categories
    values = cells.unify_dictionaries().chunk(0).dictionary.to_pylist()
    answers = [printed(value).strip() for value in values]
    answers = [a for a in answers if a and not is_unanswered(a, column, is_listed=True)]
    are_bands = all(map(band_of, answers))
    if not are_bands and is_identifier(column, *value_counts(column)):
        return None
    return _numbered(answers)


def _band_points(column: Column, answers: dict[str, int]) -> dict[str, float] | None:
    if not _LEAST_POINTS <= len(answers) <= min(_MOST_BANDS, sum(answers.values()) / 2):
        return None
    points = band_points(list(answers))
    bands = [band for answer in answers if (band := band_of(answer))]
    # Phone and part numbers such as 555-1234 leave wide spaces between them.
    closed = [band for band in bands if 0 < band.high - band.low < math.inf]
    if points and len(closed) == len(bands):
        extent = max(band.high for band in closed) - min(band.low for band in closed)
        return points if sum(band.high - band.low + 1 for band in closed) > extent / 2 else None
    return points


def _degrees(answers: dict[str, int]) -> dict[str, Degree]:
    """Return the answers' degrees if nearly all cells are on one scale."""
    degrees = {answer: degree for answer in answers if (degree := degree_of(answer))}
    n_strays = sum(count for answer, count in answers.items() if answer not in degrees)
    scales = {degree.scale for degree in degrees.values()} - {""}
    if len(scales) > 1 or n_strays > _FEW_STRAYS * sum(answers.values()):
        return {}
    scale = scales.pop() if scales else ""
    return {answer: degree._replace(scale=scale) for answer, degree in degrees.items()}


def _worded_points(columns: dict[str, dict[str, Degree]]) -> dict[str, dict[str, float]]:
    """Number the answers from 1. One that nobody gave counts if a like column shows it."""
    scales = {frozenset(each.values()): each for each in columns.values()}
    found = {}
    for name, degrees in columns.items():
        own = set(degrees.values())
        fullest = max((each for scale, each in scales.items() if scale >= own), key=len)
        spellings = {folded(a): (a, d) for a, d in [*fullest.items(), *degrees.items()]}
        strengths = {degree.strength for degree in fullest.values()}
        if len(strengths) < _LEAST_POINTS:
            continue
        if next(iter(own)).scale == "agreement" and min(strengths) < 0 < max(strengths):
            mirrored = strengths | {-strength for strength in strengths}
            # "Stimme voll zu" and "stimme gar nicht zu" are no exact mirror images.
            is_lopsided = np.sign(list(strengths)).sum() != 0
            strengths = (
                mirrored if is_lopsided and len(mirrored) == len(strengths) + 1 else strengths
            )
        order = ranked(strengths)
        points = {answer: order.index(d.strength) + 1.0 for answer, d in spellings.values()}
        found[name] = dict(sorted(points.items(), key=lambda item: item[1]))
    return found
