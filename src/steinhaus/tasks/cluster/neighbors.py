"""The segments that a slightly smaller or larger k gives, beside the chosen ones."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import count
from string import ascii_uppercase

import numpy as np

from steinhaus.base.errors import InputError
from steinhaus.tables.explain.naming import cluster_names
from steinhaus.tables.explain.profiles import ClusterRows, Profile, used_profiles
from steinhaus.tables.explain.value import ValueShares, measure_value
from steinhaus.tables.fit.choose_k import KScores
from steinhaus.tables.prepare.outcomes import Outcome, measure_outcome, read_targets
from steinhaus.tables.prepare.rows import LoadedRows
from steinhaus.tables.store import spans
from steinhaus.tasks.cluster.clustering import TableClusters

_REACH = 2
_MOST_SEGMENTS = 20
_CELLS, _MIN_ROWS, _MAX_ROWS = 2_000_000, 2_000, 100_000
_REFITTED_ROWS = 2_000


@dataclass(frozen=True, repr=False, eq=False)
class Split:
    """The segments at one k. Those of another k than the chosen one are marked A, B, C."""

    k: int
    numbers: list[int]  # in use; they index the other lists and arrays
    marks: list[str]
    colors: list[int]  # the number whose colour each has
    names: list[str]
    counts: np.ndarray  # of the rows, and then of the noise
    is_sampled: bool
    labels: np.ndarray  # of the compared rows
    profiles: list[Profile]
    value: ValueShares | None
    outcomes: list[Outcome]

    @property
    def sizes(self) -> list[int] | None:
        return None if self.is_sampled else list(self.counts.tolist())

    @property
    def shares(self) -> np.ndarray:
        return np.asarray(self.counts / self.counts.sum())

    @property
    def noise(self) -> int:
        return int(self.counts[-1])


@dataclass(frozen=True, repr=False, eq=False)
class Neighbors:
    """The splits from the smallest k to the largest, with the chosen one among them."""

    splits: list[Split]
    chosen: Split
    n_rows: int  # that were compared


def overlaps(first: Split, second: Split) -> np.ndarray:
    """Count the rows by their segment in each split, without noise."""
    shape = len(first.names), len(second.names)
    both = (first.labels >= 0) & (second.labels >= 0)
    cells = np.ravel_multi_index((first.labels[both], second.labels[both]), shape)
    return np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape)


def chosen_split(result: TableClusters, compared: np.ndarray) -> Split:
    return Split(
        result.k,
        [number for number in result.numbers if result.groups.counts[number]],
        marks=list(map(str, range(len(result.names)))),
        colors=list(range(len(result.names))),
        names=result.names,
        counts=np.array([*result.sizes, result.noise]),
        is_sampled=False,
        labels=result.labels[compared],
        profiles=result.profiles,
        value=result.value,
        outcomes=result.outcomes,
    )


def find_neighbors(result: TableClusters, k_scores: KScores | None) -> Neighbors | None:
    """Return None for a method that takes no k, and for too many segments to compare."""
    if result.method.by_density or result.k > _MOST_SEGMENTS:
        return None
    rows = result.prepared.rows
    size = int(np.clip(_CELLS // rows.matrix.shape[1], _MIN_ROWS, _MAX_ROWS))
    sample = rows.sample(size, result.seed)
    chosen = chosen_split(result, sample.places)
    first = max(2, result.k - _REACH)
    most = sample.count_distinct(max(result.k + _REACH, first + 3))
    ks = [k for k in range(first, most + 1) if k != result.k]
    labelings = [labels for k in ks if (labels := _labels(result, sample, k_scores, k)) is not None]
    others = list(_described(result, sample, labelings))
    if not others:
        return None
    splits = sorted([chosen, *others], key=lambda split: split.k)
    _share_colors(splits, splits.index(chosen))
    return Neighbors(splits, chosen, len(sample))


def _labels(
    result: TableClusters, sample: LoadedRows, k_scores: KScores | None, k: int
) -> np.ndarray | None:
    """Label the sample, with the fit that choosing k made if it is this method's."""
    method = result.method
    is_plain = method.name == "kmeans" and not method.parameters
    if is_plain and k_scores and k in k_scores.models:
        labels = k_scores.models[k].predict(sample.matrix)
    else:
        training = sample.sample(max(_REFITTED_ROWS, 100 * k), result.seed)
        if len(training) < len(sample) and any(
            name.startswith("size_") for name in method.parameters
        ):
            return None  # limits that count all rows
        try:
            with warnings.catch_warnings(action="ignore"):  # about fits that the user never sees
                model = method.fit(training, [k], result.seed)
        except InputError:  # the user's parameters do not suit this k
            return None
        labels = model.labels_ if len(training) == len(sample) else sample.predicted(model)[:]
    return np.asarray(labels) if np.unique(labels[labels >= 0]).tolist() == [*range(k)] else None


def _described(
    result: TableClusters, sample: LoadedRows, labelings: list[np.ndarray]
) -> Iterator[Split]:
    table, amounts = result.table, result.presentation.amounts
    if len(sample) < len(table) or table.is_stored:
        table = table.cut(lambda source: spans.picked(source, sample.places)[:])
        amounts = amounts and replace(amounts, values=amounts.values[sample.places])
    weights = np.ones(len(sample)) if sample.weights is None else sample.weights
    targets = [
        replace(target, values=target.values[sample.places])
        for outcome in result.outcomes
        if result.table.has(outcome.column)
        for target in read_targets(result.table, outcome.name)
    ]
    targets = [target for target in targets if not np.isnan(target.values).all()]
    few = sample.sample(_REFITTED_ROWS, result.seed)
    for labels in labelings:
        k = int(labels.max()) + 1
        groups = ClusterRows(labels, weights, k)
        found = used_profiles(table, result.preparation, groups)
        yield Split(
            k,
            list(range(k)),
            marks=list(ascii_uppercase[:k]),
            colors=[],
            names=cluster_names(found, few, groups),
            counts=np.bincount(labels % (k + 1), minlength=k + 1),
            is_sampled=len(sample) < result.prepared.rows.n_counted,
            labels=labels,
            profiles=found,
            value=measure_value(amounts, groups) if amounts else None,
            outcomes=[measure_outcome(target, labels, weights, k) for target in targets],
        )


def _share_colors(splits: list[Split], start: int) -> None:
    """Give each segment the colour of its heir in the next split toward the chosen one."""
    unused = count(len(splits[start].names))
    for at in [*range(start - 1, -1, -1), *range(start + 1, len(splits))]:
        own, known = splits[at], splits[at + (1 if at < start else -1)]
        shared = overlaps(own, known)
        colors: dict[int, int] = {}
        for cell in np.argsort(-shared, axis=None, kind="stable")[: np.count_nonzero(shared)]:
            new, old = divmod(int(cell), shared.shape[1])
            if new not in colors and known.colors[old] not in colors.values():
                colors[new] = known.colors[old]
        own.colors.extend(colors[new] if new in colors else next(unused) for new in own.numbers)
