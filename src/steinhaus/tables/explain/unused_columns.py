"""What the columns that took no part say about the clusters."""

import contextlib

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from steinhaus.base.errors import InputError
from steinhaus.tables.explain.profiles import (
    ClusterRows,
    Profile,
    category_profiles,
    numeric_profile,
)
from steinhaus.tables.prepare import categories
from steinhaus.tables.prepare.column_choice import ColumnChoice, reason_to_leave_out
from steinhaus.tables.prepare.distribution import Distribution
from steinhaus.tables.prepare.preparation import CategoryFeature, fit_date, fit_numeric
from steinhaus.tables.store import spans
from steinhaus.tables.store.table import Column, Table

_MAX_COLUMNS = 60
_MAX_CATEGORIES = 200


def describe_unused(
    table: Table, choice: ColumnChoice, groups: ClusterRows
) -> tuple[list[Profile], Column | None]:
    """Return their profiles, and a column that identifies the rows but is not an ignored one."""
    found: list[Profile] = []
    left_out = [item for item in choice.left_out.items() if item[1] not in ("constant", "empty")]
    keys: list[Column] = []
    for name, reason in left_out[:_MAX_COLUMNS]:
        column = table[name]
        nature = reason
        if reason in ("ignored", "not chosen", "weights", "truth"):
            nature = reason_to_leave_out(column, table) or _kind_of_numbers(column)
        is_key = nature in ("identifier", "running number")
        if nature in ("text", "code"):
            is_key, profiles = _as_categories(column, groups)
            found += profiles
        elif nature == "number" or column.kind == "date":
            with contextlib.suppress(InputError):  # bad cells of an unused column do no harm
                fit = fit_date if column.kind == "date" else fit_numeric
                feature = fit(column, "auto", None)
                found.append(numeric_profile(feature, feature.read(column), groups))
        if is_key and reason != "ignored":
            keys.append(column)
    return found, min(keys, key=lambda key: key.kind != "text", default=None)


def _kind_of_numbers(column: Column) -> str:
    """Return "code" for a few integers, whose mean says nothing; that of 0 and 1 is a rate."""
    distinct = Distribution(np.empty(0) if column.values is None else column.values).distinct(11)
    return "code" if 2 < len(distinct) <= 10 and (distinct % 1 == 0).all() else "number"


def _as_categories(column: Column, groups: ClusterRows) -> tuple[bool, list[Profile]]:
    """Return whether nearly all values are distinct, and the profiles if they recur."""
    try:
        codes, labels = categories.categories_of(column, categories.MAX_SPELLINGS)
    except categories.TooManyValuesError:
        (first,) = next(spans.parts(column.cells))
        return pc.count_distinct(first.cast(pa.string())).as_py() > 0.9 * len(first), []
    if not 1 < len(labels) <= categories.count_filled(codes) / 3:
        return len(labels) > 0.9 * len(codes), []
    places = spans.derived(lambda part: np.where(part < 0, np.nan, part), codes)
    feature = CategoryFeature(column.name, labels[:_MAX_CATEGORIES])
    return False, category_profiles(feature, places, groups)
