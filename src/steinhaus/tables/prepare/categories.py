"""A column's cells as categories."""

from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from steinhaus.base.errors import InputError, option, quoted
from steinhaus.io.disk_array import ArrayBuilder
from steinhaus.tables.read.numerals import MISSING
from steinhaus.tables.read.stored_types import printed
from steinhaus.tables.store import spans
from steinhaus.tables.store.spans import Source
from steinhaus.tables.store.table import Column, folded

MAX_CATEGORIES = 50
MAX_SPELLINGS = 100_000  # that are told apart in a stored column, or in one that nobody asked for
_FEW_SPELLINGS = 1_000
_SPELLING_BYTES = 800
_USUAL_LENGTH = 100


class TooManyValuesError(InputError):
    pass


def categories_of(column: Column, limit: int | None = None) -> tuple[Source, list[str]]:
    """Return each row's category (-1 if missing) and the categories, the most frequent first.

    Spellings that differ in case, spacing or Unicode form are one category, named by its most
    frequent spelling.
    """
    if "categories" in column.memo:
        return column.memo["categories"]
    budget = spans.budget_of(column.cells)
    if budget and not limit:
        limit = max(MAX_SPELLINGS, int(budget.share // _SPELLING_BYTES))
    # 2 and 2.0 are the same code.
    is_numeric = column.values is not None and not column.problem and not column.is_worded
    places: dict[object, int] = {}
    counts = Counter[int]()
    n_bytes = 0
    builder = ArrayBuilder(budget, len(column.cells))
    for (cells,) in spans.parts(column.values if is_numeric else column.cells):
        if is_numeric:
            encoded = pa.array(cells, from_pandas=True).dictionary_encode()
        else:
            encoded = cells.cast(pa.string()).combine_chunks().dictionary_encode()
        values = encoded.dictionary.to_pylist()
        n_known = len(places)
        ids = [places.setdefault(value, len(places)) for value in values]
        n_bytes += (len(places) - n_known) * encoded.dictionary.nbytes // max(len(values), 1)
        if limit and max(len(places), n_bytes / _USUAL_LENGTH) > limit:
            raise TooManyValuesError(
                f"column {quoted(column.name)} has at least {len(places):,} different values, too "
                f"many or too long for categories; leave it out, or raise {option('memory')}"
            )
        indices = pc.fill_null(encoded.indices, len(ids)).to_numpy()
        for place, count in zip(ids, np.bincount(indices).tolist(), strict=False):
            counts[place] += count
        builder.add(np.array([*ids, -1], np.int32)[indices])

    spellings = [printed(value).strip() for value in places]
    groups: dict[str, list[int]] = {}
    for spelling in sorted(range(len(spellings)), key=lambda at: -counts[at]):
        groups.setdefault(folded(spellings[spelling]), []).append(spelling)
    groups.pop("", None)
    order = sorted(groups, key=lambda key: (-sum(counts[at] for at in groups[key]), key))
    code_of_spelling = np.full(len(spellings) + 1, -1)
    for code, key in enumerate(order):
        code_of_spelling[groups[key]] = code
    codes = spans.derived(code_of_spelling.take, builder.result())
    labels = [spellings[groups[key][0]] for key in order]
    if len(labels) <= _FEW_SPELLINGS:
        column.memo["categories"] = codes, labels
        column.memo["counts"] = np.array(
            [sum(counts[at] for at in groups[key]) for key in order], int
        )
    return codes, labels


def blank_categories(column: Column) -> list[str]:
    """Return the categories that spell a missing value, such as "?" or "NA"."""
    labels = categories_of(column)[1]
    blanks = MISSING - {"none", "unknown"}  # which are answers
    if all(label.isupper() and len(label) > 1 for label in labels):  # as in NA, EU, APAC
        blanks -= {"na"}
    given = set(map(folded, column.options.missing))
    return [label for label in labels if label.lower() in blanks or folded(label) in given]


def few_categories(column: Column) -> list[str]:
    """Return the categories, or none if there are more than `MAX_CATEGORIES`."""
    try:
        labels = categories_of(column, _FEW_SPELLINGS)[1]
    except TooManyValuesError:
        return []
    return labels if len(labels) <= MAX_CATEGORIES else []


def value_counts(column: Column) -> tuple[list[str], np.ndarray]:
    """Return a column's values, the commonest first, and the number of rows with each."""
    codes, labels = categories_of(column)
    counts = column.memo.get("counts")
    if counts is None:
        counts = spans.total(lambda part: np.bincount(part + 1, None, len(labels) + 1), codes)[1:]
    return labels, counts


def count_filled(codes: Source) -> int:
    return spans.count(lambda part: part >= 0, codes)
