"""What the columns that took no part say about the clusters."""

import contextlib
from dataclasses import dataclass, field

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
from steinhaus.tables.prepare.categories import (
    MOST_SPELLINGS,
    TooManyValuesError,
    categories_of,
    count_filled,
)
from steinhaus.tables.prepare.distribution import Distribution
from steinhaus.tables.prepare.preparation import CategoryFeature, fit_date, fit_numeric
from steinhaus.tables.prepare.selection import ColumnChoice, reason_to_leave_out
from steinhaus.tables.store import spans
from steinhaus.tables.store.table import Column, Table

_MOST_COLUMNS = 60
_MOST_CATEGORIES = 200


@dataclass
class Bystanders:
    profiles: list[Profile] = field(default_factory=list)
    identifier: Column | None = None  # by which a reader knows a row


def describe_bystanders(table: Table, choice: ColumnChoice, groups: ClusterRows) -> Bystanders:
    """An ignored column is summed up if it can be, but it never names a row."""
    found = Bystanders()
    left_out = [item for item in choice.left_out.items() if item[1] not in ("constant", "empty")]
    keys: list[Column] = []
    for name, reason in left_out[:_MOST_COLUMNS]:
        column = table[name]
        nature = reason
        if reason in ("ignored", "not chosen", "weights", "truth"):
            nature = reason_to_leave_out(column, table) or _kind_of_numbers(column)
        is_key = nature in ("identifier", "running number")
        if nature in ("text", "code"):
            is_key, profiles = _as_categories(column, groups)
            found.profiles += profiles
        elif nature == "number" or column.kind == "date":
            with contextlib.suppress(InputError):  # an unused column's strays harm nobody
                fit = fit_date if column.kind == "date" else fit_numeric
                feature = fit(column, "auto", None)
                found.profiles.append(numeric_profile(feature, feature.read(column), groups))
        if is_key and reason != "ignored":
            keys.append(column)
    found.identifier = min(keys, key=lambda key: key.kind != "text", default=None)
    return found


def _kind_of_numbers(column: Column) -> str:
    """A few whole numbers may be codes, whose mean says nothing. That of 0 and 1 is a rate."""
    distinct = Distribution(np.empty(0) if column.values is None else column.values).distinct(11)
    return "code" if 2 < len(distinct) <= 10 and (distinct % 1 == 0).all() else "number"


def _as_categories(column: Column, groups: ClusterRows) -> tuple[bool, list[Profile]]:
    """Whether nearly each row has a value of its own, and the profiles if values recur."""
    try:
        codes, labels = categories_of(column, MOST_SPELLINGS)
    except TooManyValuesError:
        (first,) = next(spans.parts(column.cells))
        return pc.count_distinct(first.cast(pa.string())).as_py() > 0.9 * len(first), []
    if not 1 < len(labels) <= count_filled(codes) / 3:
        return len(labels) > 0.9 * len(codes), []
    places = spans.derived(lambda own: np.where(own < 0, np.nan, own), codes)
    feature = CategoryFeature(column.name, labels[:_MOST_CATEGORIES])
    return False, category_profiles(feature, places, groups)
