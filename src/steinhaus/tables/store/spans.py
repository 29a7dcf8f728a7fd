"""Work on whole columns, one span of rows at a time.

A *source* is an array, an Arrow column, or a `DiskArray` one. A rule that is written with these
functions holds for a table of any size, and gives the same bits wherever the rows are kept.
"""

from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import numpy as np

from steinhaus.io.pages import Pages, memmap_under
from steinhaus.tables.store.disk_array import DiskArray, MemoryBudget, Recorder

Source: TypeAlias = Any

SPAN_ROWS = 2**16
_SPAN_BYTES = 2**24


def _row_bytes(sources: tuple[Source, ...]) -> float:
    return sum(
        source.row_bytes
        if isinstance(source, DiskArray)
        else max(8, source.nbytes / max(len(source), 1))
        for source in sources
        if source is not None
    )


def spans(length: int, row_bytes: float = 8) -> Iterator[slice]:
    """At least one, even if it is empty."""
    step = int(np.clip(_SPAN_BYTES // max(row_bytes, 1), 1, SPAN_ROWS))
    return (slice(start, min(start + step, length)) for start in range(0, max(length, 1), step))


def _cut(sources: tuple[Source, ...], span: slice) -> list[Any]:
    return [None if source is None else source[span] for source in sources]


def parts(*sources: Source) -> Iterator[list[Any]]:
    """The same rows of each source, span by span. None stays None."""
    maps = [(Pages(source), source) for source in sources if memmap_under(source) is not None]
    for span in spans(len(sources[0]), _row_bytes(sources)):
        yield _cut(sources, span)
        for pages, source in maps if span.stop else ():
            pages.release(source[span])


def room_of(*sources: Source) -> MemoryBudget | None:
    return next((source.budget for source in sources if isinstance(source, DiskArray)), None)


def total(measure: Callable[..., Any], *sources: Source) -> Any:
    return sum(measure(*own) for own in parts(*sources))


def count(test: Callable[..., Any], *sources: Source) -> int:
    return int(total(lambda *own: np.count_nonzero(test(*own)), *sources))


def first(test: Callable[..., Any], *sources: Source) -> int | None:
    """The first row that passes the test.

    >>> first(np.isnan, np.array([1, np.nan, np.nan])), first(np.isnan, np.ones(2))
    (1, None)
    """
    start = 0
    for own in parts(*sources):
        if (passes := np.asarray(test(*own))).any():
            return start + int(passes.argmax())
        start += len(passes)
    return None


def anywhere(test: Callable[..., Any], *sources: Source) -> bool:
    return first(test, *sources) is not None


def derived(compute: Callable[..., Any], *sources: Source) -> Source:
    """One entry for each row. From stored sources it is computed anew whenever it is read."""
    if (budget := room_of(*sources)) is None:
        return compute(*sources)
    return DiskArray(
        budget, len(sources[0]), lambda span: compute(*_cut(sources, span)), _row_bytes(sources)
    )


def recorded(
    compute: Callable[..., np.ndarray], *sources: Source, budget: MemoryBudget | None = None
) -> Source:
    """At most one entry for each row, computed once and kept in the room or with the sources."""
    recorder = Recorder(budget or room_of(*sources), len(sources[0]))
    for own in parts(*sources):
        recorder.add(compute(*own))
    return recorder.result()


def positions(source: Source, start: int = 0) -> Source:
    """The rows' numbers."""
    if (budget := room_of(source)) is None:
        return np.arange(start, start + len(source))
    return DiskArray(budget, len(source), lambda span: np.arange(span.start, span.stop) + start, 8)


def places(test: Callable[..., Any], *sources: Source) -> Source:
    """The rows that pass the test."""
    return recorded(lambda rows, *own: rows[test(*own)], positions(sources[0]), *sources)


def window(source: Source, start: int, stop: int) -> Source:
    """Like a slice, but stored rows stay where they are."""
    if not isinstance(source, DiskArray):
        return source[start:stop]
    return DiskArray(
        source.budget,
        max(0, stop - start),
        lambda span: source[start + span.start : start + span.stop],
        source.row_bytes,
    )


def picked(source: Source, rows: Source) -> Source:
    """These rows, which are in rising order. They stay stored if their numbers are."""
    if not len(rows):
        return source[:0]
    start, stop = int(rows[0]), int(rows[-1]) + 1
    if stop - start == len(rows):
        return window(source, start, stop) if room_of(rows) else source[start:stop]
    if isinstance(rows, DiskArray):
        size = _row_bytes((source,))
        return DiskArray(rows.budget, len(rows), lambda span: picked(source, rows[span]), size)
    if isinstance(source, np.ndarray | DiskArray):
        return source[rows]
    return source[start:stop].take(rows - start)


def scattered(values: Source, rows: Source, length: int, fill: float) -> Source:
    """An array with the values in those rows, which are in rising order, and `fill` elsewhere."""
    recorder, taken = Recorder(room_of(rows), length), 0
    for span in spans(length):
        own = rows[taken : taken + span.stop - span.start]
        own = own[own < span.stop]
        part = np.full(span.stop - span.start, fill)
        part[own - span.start] = values[taken : taken + len(own)]
        recorder.add(part)
        taken += len(own)
    return recorder.result()
