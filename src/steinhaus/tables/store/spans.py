"""Work on whole columns, one span of rows at a time.

A *source* is an array, an Arrow column, or a `DiskArray`. Code that is written with these
functions works for a table of any size, and gives the same bits wherever the rows are kept.
"""

from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa

from steinhaus.io.disk_array import ArrayBuilder, DiskArray, Part
from steinhaus.io.pages import Pages, memmap_under
from steinhaus.io.scratch import MemoryBudget

Cells: TypeAlias = pa.ChunkedArray | DiskArray
Source: TypeAlias = np.ndarray | Cells

SPAN_ROWS = 2**16
_SPAN_BYTES = 2**24
_CACHED_BYTES, _LEAST_ROWS = 2**19, 1024


def _row_bytes(sources: tuple[Source | None, ...]) -> float:
    return sum(
        source.row_bytes
        if isinstance(source, DiskArray)
        else max(8, source.nbytes / max(len(source), 1))
        for source in sources
        if source is not None
    )


def spans(length: int, row_bytes: float = 8, is_short: bool = False) -> Iterator[slice]:
    """Return consecutive slices that cover the rows: at least one, even if it is empty.

    A short span stays in the processor's cache from one step to the next.
    """
    step = int(min(max(_SPAN_BYTES // max(row_bytes, 1), 1), SPAN_ROWS))
    if is_short:
        step = min(step, max(int(_CACHED_BYTES // max(row_bytes, 1)), _LEAST_ROWS))
    return (slice(start, min(start + step, length)) for start in range(0, max(length, 1), step))


def _cut(sources: tuple[Source | None, ...], span: slice) -> list[Any]:
    return [None if source is None else source[span] for source in sources]


def is_in_memory(*sources: Source | None) -> bool:
    """Return whether no source is in a scratch file, or mapped from any file."""
    for source in sources:
        if isinstance(source, DiskArray):
            return False
        if isinstance(source, np.ndarray) and memmap_under(source) is not None:
            return False
    return True


def is_one_span(*sources: Source | None) -> bool:
    """Return whether the sources are in plain memory and need no cutting."""
    n_bytes = 0
    for source in sources:
        if source is None:
            continue
        if isinstance(source, DiskArray) or len(source) > SPAN_ROWS:
            return False
        if not isinstance(source, np.ndarray):
            size = source.get_total_buffer_size()  # at least `nbytes`, and ten times as quick
        elif source.base is None or memmap_under(source) is None:
            size = source.nbytes
        else:
            return False
        n_bytes += max(8 * len(source), size)
    return n_bytes < _SPAN_BYTES


def parts(source: Source, *others: Source | None) -> Iterator[list[Any]]:
    """Yield the same rows of each source, span by span. None stays None."""
    sources = (source, *others)
    if is_one_span(*sources):
        yield list(sources)
        return
    arrays = (rows for rows in sources if isinstance(rows, np.ndarray))
    maps = [(Pages(rows), rows) for rows in arrays if memmap_under(rows) is not None]
    for span in spans(len(source), _row_bytes(sources)):
        yield _cut(sources, span)
        for pages, rows in maps if span.stop else ():
            pages.release(rows[span])


def budget_of(*sources: Source | None) -> MemoryBudget | None:
    """Return the budget whose scratch file holds a source, or None if all are in memory."""
    for source in sources:
        if isinstance(source, DiskArray):
            return source.budget
    return None


def total(
    measure: Callable[..., np.ndarray | np.number | float], source: Source, *others: Source | None
) -> Any:
    if is_one_span(source, *others):
        return 0 + measure(source, *others)
    return sum(measure(*part) for part in parts(source, *others))


def count(test: Callable[..., Part], *sources: Source) -> int:
    return int(total(lambda *part: np.count_nonzero(test(*part)), *sources))


def first(test: Callable[..., Part], *sources: Source) -> int | None:
    """Return the first row that passes the test.

    >>> first(np.isnan, np.array([1, np.nan, np.nan])), first(np.isnan, np.ones(2))
    (1, None)
    """
    start = 0
    for part in parts(*sources):
        if (passes := np.asarray(test(*part))).any():
            return start + int(passes.argmax())
        start += len(passes)
    return None


def anywhere(test: Callable[..., Part], *sources: Source) -> bool:
    return first(test, *sources) is not None


def derived(compute: Callable[..., Part], *sources: Source) -> Source:
    """Compute one entry for each row. For sources on disk, this is done at each read."""
    if (budget := budget_of(*sources)) is None:
        return compute(*sources)
    return DiskArray(
        budget, len(sources[0]), lambda span: compute(*_cut(sources, span)), _row_bytes(sources)
    )


def recorded(
    compute: Callable[..., np.ndarray], *sources: Source, budget: MemoryBudget | None = None
) -> Source:
    """Compute at most one entry for each row, and keep them in `budget` or with the sources."""
    builder = ArrayBuilder(budget or budget_of(*sources), len(sources[0]))
    for part in parts(*sources):
        builder.add(compute(*part))
    return builder.result()


def positions(source: Source, start: int = 0) -> Source:
    """Return the rows' numbers."""
    if (budget := budget_of(source)) is None:
        return np.arange(start, start + len(source))
    return DiskArray(budget, len(source), lambda span: np.arange(span.start, span.stop) + start, 8)


def places(test: Callable[..., Part], *sources: Source) -> Source:
    """Return the numbers of the rows that pass the test."""
    return recorded(lambda rows, *part: rows[test(*part)], positions(sources[0]), *sources)


def window(source: Source, start: int, stop: int) -> Source:
    """Slice the source without reading rows that are on disk."""
    if not isinstance(source, DiskArray):
        return source[start:stop]
    return DiskArray(
        source.budget,
        max(0, stop - start),
        lambda span: source[start + span.start : start + span.stop],
        source.row_bytes,
    )


def picked(source: Source, rows: Source) -> Source:
    """Select rows by ascending numbers. They stay on disk if the numbers are on disk."""
    if not len(rows):
        return source[:0]
    start, stop = int(rows[0]), int(rows[-1]) + 1
    if stop - start == len(rows):
        return window(source, start, stop) if budget_of(rows) else source[start:stop]
    if isinstance(rows, DiskArray):
        size = _row_bytes((source,))
        return DiskArray(rows.budget, len(rows), lambda span: picked(source, rows[span]), size)
    if isinstance(source, np.ndarray | DiskArray):
        return source[rows]
    return source[start:stop].take(rows - start)


def scattered(values: Source, rows: Source, length: int, fill: float) -> Source:
    """Return an array with the values in those rows, which ascend, and `fill` elsewhere."""
    builder = ArrayBuilder(budget_of(rows), length)
    taken = 0
    for span in spans(length):
        inside = rows[taken : taken + span.stop - span.start]
        inside = inside[inside < span.stop]
        part = np.full(span.stop - span.start, fill)
        part[inside - span.start] = values[taken : taken + len(inside)]
        builder.add(part)
        taken += len(inside)
    return builder.result()
