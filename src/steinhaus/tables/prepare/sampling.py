"""Random rows of a table of any length, in one pass."""

import numpy as np

from steinhaus.tables.store import spans
from steinhaus.tables.store.spans import Source


def random_rows(
    rows: Source,
    weights: Source | None,
    size: int,
    seed: int,
    labels: Source | None = None,
    least: int = 0,
) -> np.ndarray:
    """The places, in order, of `size` rows that have weight, and of `least` with each label.

    Each row draws a lot and the lowest win, so a smaller sample is part of a larger one.

    >>> labels = np.repeat([0, 1], [998, 2])
    >>> random_rows(labels, None, 5, 0, labels, least=2)[-2:].tolist()
    [998, 999]
    """
    rng, start = np.random.default_rng(seed), 0
    places, lots, kinds = np.empty(0, np.intp), np.empty(0), np.empty(0, np.intp)
    bar, bars = 1.0, np.ones(0)  # which a lot must be below to win at all, and by label
    for span in spans.spans(len(rows)):
        drawn = rng.random(span.stop - start)
        own = np.zeros(len(drawn), np.intp) if labels is None else labels[span] + 1
        bars = np.r_[bars, np.ones(max(0, own.max(initial=0) + 1 - len(bars)))]
        wins = drawn < (np.maximum(bar, bars[own]) if least else bar)
        new = np.flatnonzero(wins if weights is None else wins & (weights[span] > 0))
        places, lots = np.r_[places, start + new], np.r_[lots, drawn[new]]
        kinds, start = np.r_[kinds, own[new]], span.stop
        if len(lots) > size and (start == len(rows) or len(lots) > 2 * (size + least * len(bars))):
            bar = np.partition(lots, size)[size]
            order = np.lexsort((lots, kinds))
            ranks = np.arange(len(order)) - kinds[order].searchsorted(kinds[order])
            beaten = order[ranks == least]
            bars[kinds[beaten]] = lots[beaten]
            kept = lots < np.maximum(bar, bars[kinds])
            places, lots, kinds = places[kept], lots[kept], kinds[kept]
    return places


def lowest_rows(keys: Source, labels: Source, count: int) -> dict[int, np.ndarray]:
    """By label, the rows with the lowest keys, the lowest first. A NaN key never counts."""
    places, kept, kinds = np.empty(0, np.intp), np.empty(0), np.empty(0, np.intp)
    for rows, own, kind in spans.parts(spans.positions(keys), keys, labels):
        bars = np.full(max(kind.max(initial=0), kinds.max(initial=0)) + 2, np.inf)
        is_last = np.arange(len(kinds)) - kinds.searchsorted(kinds) == count - 1
        bars[kinds[is_last]] = kept[is_last]
        new = own < bars[kind]
        places, kept, kinds = (
            np.r_[places, rows[new]],
            np.r_[kept, own[new]],
            np.r_[kinds, kind[new]],
        )
        order = np.lexsort((kept, kinds))
        order = order[np.arange(len(order)) - kinds[order].searchsorted(kinds[order]) < count]
        places, kept, kinds = places[order], kept[order], kinds[order]
    return {int(kind): places[kinds == kind] for kind in np.unique(kinds)}
