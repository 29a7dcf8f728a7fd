"""How recently, how often and how much (Hughes, Strategic Database Marketing, 1994)."""

from collections.abc import Sequence

import numpy as np

from steinhaus.base.errors import InputError, counted, option
from steinhaus.tables.formatting import exact
from steinhaus.tables.prepare.codes import code_notes, find_codes, without_codes
from steinhaus.tables.read.times import DAY
from steinhaus.tasks.rollup.keys import read_keys
from steinhaus.tasks.rollup.log import EventLog


def spending(
    log: EventLog,
    amount: str | None,
    quantity: str | None,
    order: str | None,
    missing: Sequence[str],
) -> tuple[dict[str, np.ndarray], list[str]]:
    """Return the columns and notes. A returned purchase lowers the total, and is no visit."""
    values, notes = _values(log, amount, quantity)
    is_visit = np.ones(len(log.rows), bool) if values is None else ~_are_returns(values)
    if order is None:
        frequency = log.sums(is_visit).astype(np.int64)
    else:
        orders = read_keys(log.table[order], missing).codes[log.rows]
        pairs = (log.owners * len(log.table) + orders)[is_visit & (orders >= 0)]
        frequency = np.bincount(np.unique(pairs) // len(log.table), minlength=len(log.ids))
        frequency += log.sums(is_visit & (orders < 0)).astype(np.int64)
        if n_rows := int(np.count_nonzero(orders < 0)):
            notes.append(f"No {log.table[order].name} in {counted(n_rows, 'row')}: one visit each.")

    columns: dict[str, np.ndarray] = {}
    if log.times is None:
        columns["events"] = log.sums()
    else:
        latest = _latest(log, np.where(is_visit, log.times.instants, np.nan))
        latest = np.where(np.isnan(latest), _latest(log, log.times.instants), latest)
        columns["recency"] = np.round(np.maximum(log.now - latest, 0) / DAY, 4)
    if log.times is not None or order is not None:
        columns["frequency"] = frequency
    if values is not None:
        known = np.nan_to_num(values)
        gross = log.sums(np.abs(known))
        columns["total"] = total = _rounded(log.sums(known), gross)
        basket = np.where(frequency > 0, total / np.maximum(frequency, 1), np.nan)
        columns["basket"] = _rounded(basket, 1e4 * np.abs(basket))
    return columns, notes


def _values(
    log: EventLog, amount: str | None, quantity: str | None
) -> tuple[np.ndarray | None, list[str]]:
    if not (columns := [log.table[name] for name in (amount, quantity) if name]):
        return None, []
    found = find_codes(columns, takes_lone=False, are_amounts=True)
    codes = [(column, found.get(column.name, [])) for column in columns]
    factors = [without_codes(*each)[log.rows] for each in codes]
    either = f"{option('amount')} or {option('quantity')}"
    if any((np.abs(factor) > 1e100).any() for factor in factors):
        raise InputError(f"{either} has values beyond 1e100; rescale them")
    # Some systems give a return's quantity and its price a minus each.
    values = np.abs(np.prod(factors, axis=0)) * np.where(np.min(factors, axis=0) < 0, -1, 1)
    if np.isnan(values).all():
        raise InputError(f"no event has an amount; give {either} another column")
    notes = code_notes(codes)
    returns = values[_are_returns(values)]
    if not len(returns) and (values < 0).any():
        notes.append("Most amounts are negative, so none of them is taken for a return.")
    elif len(returns):
        notes.append(
            f"Netted {counted(len(returns), 'negative row')} as returns, "
            f"{exact(round(returns.sum(), 6))} in all; they add nothing to the frequency."
        )
        if len(returns) > 2 and np.ptp(returns) == 0:
            fix = option("missing", f"{returns[0]:g}")
            notes[-1] += f" If that number stands for a missing value, use {fix}."
    if missing := int(np.isnan(values).sum()):
        notes.append(f"No amount in {counted(missing, 'row')}; they count, but add nothing.")
    return values, notes


def _are_returns(values: np.ndarray) -> np.ndarray:
    """Mark negative values, unless most are negative, as on a bank statement."""
    return np.asarray((values < 0) & (np.mean(values < 0) <= 0.5))


def _latest(log: EventLog, instants: np.ndarray) -> np.ndarray:
    latest = np.full(len(log.ids), np.nan)
    np.fmax.at(latest, log.owners, instants)
    return latest


def _rounded(values: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Round at the 13th digit of their sizes, so that 0.1 + 0.2 - 0.3 is 0."""
    decimals = np.clip(12 - np.floor(np.log10(np.fmax(sizes, 1e-200))), 0, 200)
    return np.asarray(np.round(values * 10**decimals) / 10**decimals + 0.0)
