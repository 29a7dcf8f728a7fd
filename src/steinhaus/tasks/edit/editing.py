"""A model with merged or renamed segments. Its centres stay, and so does every other number."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np
from scipy.special import stdtrit

from steinhaus.base.errors import InputError, option, quoted
from steinhaus.tables.fit.model import TableModel
from steinhaus.tables.fit.segments import Segmented
from steinhaus.tables.prepare.outcomes import Outcome, outcome_from
from steinhaus.tables.store.table import folded
from steinhaus.tasks.places.model import PlaceModel

Model = TypeVar("Model", bound=Segmented)


def merged(model: Model, groups: Sequence[Sequence[int]]) -> Model:
    """Give each group's rows the lowest of its numbers, and its parts' names joined."""
    if not groups:
        return model
    into = np.arange(len(model.names) + 1)  # the last place is that of the noise
    names = list(model.names)
    for group in groups:
        into[group] = group[0]
        names[group[0]] = " / ".join(model.names[number] for number in group)
    retired = [[number, group[0]] for group in groups for number in group[1:]]
    changes: dict[str, object] = {
        "names": names,
        "segment_of": into[model.center_segments].tolist(),
        "named": np.unique(into[model.named]).tolist(),
        "merged": sorted([[old, int(into[new])] for old, new in model.merged] + retired),
        "outcomes": [_pooled(outcome, into) for outcome in model.outcomes],
    }
    if isinstance(model, TableModel) and model.baseline:
        sizes = np.bincount(into, model.baseline.sizes).astype(np.int64)
        changes["baseline"] = replace(model.baseline, sizes=sizes)
    if isinstance(model, PlaceModel) and model.sizes:
        changes["sizes"] = np.bincount(into, model.sizes).astype(int).tolist()
    return model.changed(**changes)


def renamed(model: Model, renames: Sequence[tuple[int, str]]) -> Model:
    """Rename segments. The number of a part stands for the segment that it was merged into."""
    into = {pair[0]: pair[1] for pair in model.merged}
    wanted: dict[int, str] = {}
    for number, name in renames:
        number = into.get(number, number)
        if wanted.setdefault(number, name) != name:
            raise InputError(f"segment {number} gets two names; give it one")
    names = [wanted.get(number, name) for number, name in enumerate(model.names)]
    for number, name in wanted.items():
        twins = [n for n in model.numbers if n != number and folded(names[n]) == folded(name)]
        if twins:
            raise InputError(
                f"segments {number} and {twins[0]} would both be named {quoted(name)}; "
                f"use another name, or {option('merge')} them"
            )
    return model.changed(names=names, named=sorted({*model.named, *wanted}))


def _pooled(outcome: Outcome, into: np.ndarray) -> Outcome:
    """Return the outcome that the rows would have given with the merged segments."""
    totals, sizes, variances = _moments(outcome)
    has_rows = totals > 0

    def sums(values: np.ndarray) -> np.ndarray:
        return np.bincount(into, np.where(has_rows, values, 0))

    with np.errstate(invalid="ignore", divide="ignore"):  # a retired number has no rows
        total = sums(totals)
        means = sums(totals * outcome.means) / total
        squares = sums(totals * (variances + (outcome.means - means[into]) ** 2))
        moments = np.array([total, total**2 / sums(totals**2 / sizes), squares / total])
    counts = sums(outcome.counts).astype(int)
    is_nonnegative = not (np.fmin(outcome.lows, outcome.means) < 0).any()
    return outcome_from(outcome, outcome.overall, counts, means, moments, is_nonnegative)


def _moments(outcome: Outcome) -> np.ndarray:
    """Return the stored moments, or recover those of version 0.2.0 from the intervals."""
    if outcome.moments is not None:
        return outcome.moments
    counts, means = outcome.counts, np.nan_to_num(outcome.means)
    if abs(counts @ means / counts.sum() - outcome.overall) > 1e-9 * np.abs(means).max():
        raise InputError(
            f"this model of version 0.2.0 lacks the weights with which {quoted(outcome.name)} was "
            f"measured; refit it first, with cluster {option('like')} and {option('weights')}"
        )
    variances = means * (1 - means)
    if not outcome.is_rate:
        errors = (outcome.highs - means) / stdtrit(counts - 1, 0.975)
        variances = np.nan_to_num(errors**2 * (counts - 1))
    return np.array([counts, counts, variances], float)
