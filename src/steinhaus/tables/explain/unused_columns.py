"""What the columns that took no part say about the clusters."""

import contextlib
from dataclasses import replace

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
from steinhaus.tables.prepare.outcomes import counted_value
from steinhaus.tables.prepare.preparation import CategoryFeature
from steinhaus.tables.prepare.scaling import fit_date, fit_numeric
from steinhaus.tables.privacy.rule import Privacy
from steinhaus.tables.store.table import Column, Table

_MAX_COLUMNS = 60
_MAX_CATEGORIES = 200


def describe_unused(
    table: Table, choice: ColumnChoice, groups: ClusterRows, privacy: Privacy
) -> list[Profile]:
    """Return their profiles. An ignored column of two values has one, as a target would."""
    found: list[Profile] = []
    left_out = [item for item in choice.left_out.items() if item[1] not in ("constant", "empty")]
    for name, reason in sorted(left_out, key=lambda item: item[1] != "ignored")[:_MAX_COLUMNS]:
        column = table[name]
        nature = reason
        if reason in ("ignored", "not chosen", "weights", "truth"):
            nature = reason_to_leave_out(column, table) or _kind_of_numbers(column)
        if nature in ("text", "code"):
            profiles = _as_categories(column, groups, privacy)
            if reason == "ignored" and len(profiles) == 2:
                profiles = [profiles[counted_value([str(each.category) for each in profiles])]]
            found += profiles
        elif nature == "number" or column.kind == "date":
            with contextlib.suppress(InputError):  # bad cells of an unused column do no harm
                fit = fit_date if column.kind == "date" else fit_numeric
                found.append(numeric_profile(fit(column, "auto", None), column, groups))
    return [replace(each, description=table[each.column].label) for each in found]


def _kind_of_numbers(column: Column) -> str:
    """Return "code" for a few integers, whose mean says nothing; that of 0 and 1 is a rate."""
    distinct = Distribution(column.values).distinct(11) if column.values is not None else ()
    return "code" if 2 < len(distinct) <= 10 and all(v % 1 == 0 for v in distinct) else "number"


def _as_categories(column: Column, groups: ClusterRows, privacy: Privacy) -> list[Profile]:
    """Return the profiles of a column's values if they recur."""
    try:
        codes, labels = categories.categories_of(column, categories.MAX_SPELLINGS)
    except categories.TooManyValuesError:
        return []
    if not 1 < len(labels) <= categories.count_filled(codes) / 3:
        return []
    feature = CategoryFeature(column.name, privacy.values(column, _MAX_CATEGORIES))
    return category_profiles(feature, feature.read(column), groups) if feature.categories else []
