"""What the columns that took no part say about the clusters."""

import contextlib
from dataclasses import dataclass, field

import numpy as np

from steinhaus.apps.tables.categories import categories_of
from steinhaus.apps.tables.choice import ColumnChoice, reason_to_leave_out
from steinhaus.apps.tables.preparation import fit_date, fit_numeric
from steinhaus.apps.tables.profiles import Groups, Profile, numeric_profile
from steinhaus.io.errors import InputError
from steinhaus.io.table import Column, Table

_MOST_COLUMNS = 60
_MOST_CATEGORIES = 200


@dataclass
class Bystanders:
    profiles: list[Profile] = field(default_factory=list)
    identifier: Column | None = None  # by which a reader knows a row


def describe_bystanders(table: Table, choice: ColumnChoice, groups: Groups) -> Bystanders:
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
            codes, labels = categories_of(column)
            is_key = len(labels) > 0.9 * len(table)
            if 1 < len(labels) <= np.count_nonzero(codes >= 0) / 3:
                found.profiles += _category_profiles(name, codes, labels, groups)
        elif nature == "number" or column.kind == "date":
            with contextlib.suppress(InputError):  # an unused column's strays harm nobody
                fit = fit_date if column.kind == "date" else fit_numeric
                feature = fit(column, "auto", None)
                values = feature.original(column)[:, 0]
                found.profiles.append(numeric_profile(feature, values, groups))
        if is_key and reason != "ignored":
            keys.append(column)
    found.identifier = min(keys, key=lambda key: key.kind != "text", default=None)
    return found


def _kind_of_numbers(column: Column) -> str:
    """A few whole numbers may be codes, whose mean says nothing. That of 0 and 1 is a rate."""
    values = np.empty(0) if column.values is None else column.values
    distinct = np.unique(values[~np.isnan(values)])
    return "code" if 2 < len(distinct) <= 10 and (distinct % 1 == 0).all() else "number"


def _category_profiles(
    name: str, codes: np.ndarray, labels: list[str], groups: Groups
) -> list[Profile]:
    n_shown = min(len(labels), _MOST_CATEGORIES)
    known = codes >= 0
    cells = (groups.labels[known] % (groups.k + 1)) * (n_shown + 1) + codes[known].clip(max=n_shown)
    counts = np.bincount(cells, groups.weights[known], (groups.k + 1) * (n_shown + 1))
    counts = counts.reshape(groups.k + 1, -1)
    counts[-1] = counts.sum(axis=0)
    totals = counts.sum(axis=1, keepdims=True)
    shares = counts / np.where(totals > 0, totals, np.nan)
    deviations = np.sqrt(shares[-1] * (1 - shares[-1]))
    effects = np.nan_to_num(
        (shares[:-1] - shares[-1]) / np.where(deviations > 0, deviations, np.inf)
    )
    return [
        Profile(name, "share", shares[:, at], effects[:, at], category=labels[at])
        for at in range(n_shown)
    ]
