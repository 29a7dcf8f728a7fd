"""Random rows of a table of any length, without holding a whole column."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.core.sampling.priority import EMPTY_SAMPLE, prioritize
from steinhaus.tables.store import spans
from steinhaus.tables.store.spans import Source


def random_rows(
    rows: Source,
    weights: Source | None,
    size: int,
    seed: int,
    labels: Source | None = None,
    least: int = 0,
) -> Array:
    """Return the positions, in order, of `size` rows with weight, and of `least` with each label.

    This is priority sampling with equal chances, so a smaller sample is part of a larger one.

    >>> labels = np.repeat([0, 1], [998, 2])
    >>> random_rows(labels, None, 5, 0, labels, least=2)[-2:].tolist()
    [998, 999]
    """
    if len(rows) <= size:
        return np.arange(len(rows)) if weights is None else np.flatnonzero(weights[:] > 0)

    def keyed() -> Iterator[tuple[slice, Array]]:
        rng = np.random.default_rng(seed)
        for span in spans.spans(len(rows)):
            keys = rng.random(span.stop - span.start)
            yield span, keys if weights is None else np.where(weights[span] > 0, keys, np.nan)

    sample = EMPTY_SAMPLE
    size = size if labels is not None else max(size, least)
    for span, keys in keyed():
        block = prioritize(
            keys >= 0, np.empty(0), 1 - keys, size, sample.threshold(size), span.start
        )
        sample = sample.joined(block)
        sample = sample.best(size) if len(sample.rows) > 2 * size else sample
    chosen = sample.best(size).weighted_rows(size)[0]
    if labels is None or not least:
        return chosen
    parts = ((np.arange(span.start, span.stop), keys, labels[span]) for span, keys in keyed())
    return np.union1d(chosen, _lowest_by_label(parts, least)[0])


def lowest_rows(keys: Source, labels: Source, count: int) -> dict[int, Array]:
    """Return each label's rows with the lowest keys, the lowest first. A NaN key never counts."""
    rows, _, labels = _lowest_by_label(spans.parts(spans.positions(keys), keys, labels), count)
    return {int(label): rows[labels == label] for label in np.unique(labels)}


def _lowest_by_label(parts: Iterable[Sequence[Array]], count: int) -> list[Array]:
    """Reduce spans of rows, keys and labels from -1 up to `count` entries for each label."""
    kept: list[Array] = [np.empty(0, np.intp), np.empty(0), np.empty(0, np.intp)]
    thresholds = np.empty(0)  # by label + 1

    def trimmed() -> list[Array]:
        _, keys, labels = kept
        order = np.lexsort((keys, labels))
        ranks = np.arange(len(order)) - labels[order].searchsorted(labels[order])
        last = order[ranks == count - 1]
        thresholds[labels[last] + 1] = keys[last]
        return [column[order[ranks < count]] for column in kept]

    for rows, keys, labels in parts:
        n_new = max(int(labels.max(initial=0)) + 2 - len(thresholds), 0)
        thresholds = np.append(thresholds, np.full(n_new, np.inf))
        new = np.flatnonzero(keys < thresholds[labels.astype(np.intp) + 1])
        kept = [np.r_[old, part[new]] for old, part in zip(kept, (rows, keys, labels), strict=True)]
        if len(kept[0]) > 2 * count * len(thresholds):
            kept = trimmed()
    return trimmed()
