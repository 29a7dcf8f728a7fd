"""Who stayed in a segment, moved to another, joined and left between two results."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from steinhaus.base.errors import InputError, counted, option, quoted
from steinhaus.io.disk_array import DiskArray
from steinhaus.selection.alignment import count_pairs
from steinhaus.tables.fit.labelled import LabelledTable, Result
from steinhaus.tables.store import spans
from steinhaus.tables.store.spans import Cells, Source
from steinhaus.tables.store.table import unique_names
from steinhaus.tables.track.ids import NO_ID, NO_PARTNER, Ids, find_partners
from steinhaus.tables.track.previous import Labeller, Previous, find_successors
from steinhaus.tables.track.tracking import Tracking, shares_of

if TYPE_CHECKING:
    from steinhaus.tables.report.flows import Bar

KINDS = "stayed", "moved", "joined", "left"
STAYED, MOVED, JOINED, LEFT = range(4)
# The last two rows and columns of the counts.
ABSENT, UNASSIGNED = -2, -1
_ROW_BYTES = 200


class Move(NamedTuple):
    before: int
    now: int
    rows: int


class Balance(NamedTuple):
    """How a segment came from its earlier size to its present one."""

    number: int
    name: str
    before: int
    left: int
    moved_out: int
    stayed: int
    moved_in: int
    joined: int
    now: int


@dataclass(frozen=True, repr=False, eq=False)
class Movements:
    """The rows of two results, matched by their IDs.

    Attributes
    ----------
    stayed, moved, joined, left : int
    counts : ndarray
        The rows by earlier and present number. The last but one row holds those who joined, and
        the last but one column those who left. The last of each is for rows in no segment.
    previous_names, names : list of str
        By number.
    successors : ndarray
        For each earlier number, the present one that counts as staying; negative for none.
    notes : list of str
    """

    counts: np.ndarray
    previous_names: list[str]
    names: list[str]
    successors: np.ndarray
    notes: list[str]
    id: str
    entries: tuple["_Entries", "_Entries"]  # today's rows, and those that left

    @cached_property
    def kinds(self) -> np.ndarray:
        """Return for each of the counts its place in `KINDS`."""
        kinds = np.full(self.counts.shape, MOVED)
        continued = np.flatnonzero(self.successors >= 0)
        kinds[continued, self.successors[continued]] = kinds[UNASSIGNED, UNASSIGNED] = STAYED
        kinds[ABSENT], kinds[:, ABSENT] = JOINED, LEFT
        return kinds

    @property
    def stayed(self) -> int:
        return int(self.counts.sum(where=self.kinds == STAYED))

    @property
    def moved(self) -> int:
        return int(self.counts.sum(where=self.kinds == MOVED))

    @property
    def joined(self) -> int:
        return int(self.counts[ABSENT].sum())

    @property
    def left(self) -> int:
        return int(self.counts[:, ABSENT].sum())

    @property
    def moves(self) -> list[Move]:
        """Return the moves between segments, the largest first; -1 is no segment."""
        found = [
            Move(
                int(before) if before < len(self.previous_names) else UNASSIGNED,
                int(now) if now < len(self.names) else UNASSIGNED,
                int(self.counts[before, now]),
            )
            for before, now in np.argwhere(self.counts * (self.kinds == MOVED))
        ]
        return sorted(found, key=lambda move: -move.rows)

    @property
    def balances(self) -> list[Balance]:
        """Return one for each segment with rows at either time, and last for rows in none."""
        earlier = np.arange(len(self.successors))
        entries = [
            (n, name, earlier[self.successors == n], [n]) for n, name in enumerate(self.names)
        ]
        entries += [
            (int(n), self.previous_names[n], earlier[[n]], []) for n in earlier[self.successors < 0]
        ]
        entries.append((UNASSIGNED, "no segment", np.array([UNASSIGNED]), [UNASSIGNED]))
        balances = []
        for number, name, old, new in entries:
            before, left = self.counts[old].sum(), self.counts[old, ABSENT].sum()
            now, joined = self.counts[:, new].sum(), self.counts[ABSENT, new].sum()
            stayed = self.counts[old][:, new].sum()
            counts = (
                before,
                left,
                before - left - stayed,
                stayed,
                now - joined - stayed,
                joined,
                now,
            )
            balances.append(Balance(number, name, *map(int, counts)))
        return [balance for balance in balances if balance.before or balance.now]

    def bars(self) -> "list[Bar]":
        from steinhaus.tables.track.flows import movement_bars

        return movement_bars(self)

    def headline(self) -> str:
        return ", ".join(f"{getattr(self, kind):,} {kind}" for kind in KINDS)

    def summary(self) -> dict[str, object]:
        moves = [move._asdict() for move in self.moves]
        return {kind: getattr(self, kind) for kind in KINDS} | {"moves": moves}

    def cells(self) -> dict[str, Source]:
        """Return the columns of movements.csv: today's rows in order, and then those that left."""

        def numbers(labels: np.ndarray) -> pa.Array:
            return pa.array(labels, pa.int64(), mask=labels == ABSENT)

        def words(texts: list[str], labels: np.ndarray) -> pa.Array:
            return pa.array([*texts, None, "no segment"], pa.string()).take(
                labels.astype(int) % (len(texts) + 2)
            )

        columns = {
            "previous_cluster": lambda before, _: numbers(before),
            "previous_segment": lambda before, _: words(self.previous_names, before),
            "cluster": lambda _, now: numbers(now),
            "segment": lambda _, now: words(self.names, now),
            "movement": lambda before, now: pa.array(KINDS).take(self.kinds[before, now]),
        }
        cells = [_joined(*(entries.ids for entries in self.entries))]
        for make in columns.values():
            parts = (
                spans.derived(lambda a, b, make=make: pa.chunked_array([make(a, b)]), *entries[1:])
                for entries in self.entries
            )
            cells.append(_joined(*parts))
        return dict(zip(unique_names([self.id, *columns]), cells, strict=True))

    def frame(self) -> pd.DataFrame:
        """Return one row for each ID, as in movements.csv."""
        table = pa.table({name: cells[:] for name, cells in self.cells().items()})
        return table.to_pandas(types_mapper={pa.int64(): pd.Int64Dtype()}.get)

    def __repr__(self) -> str:
        return f"Movements({self.headline()})"


class _Entries(NamedTuple):
    ids: Source
    before: Source
    now: Source


def with_movements(result: Result, model: Labeller, previous: Previous | None) -> Result:
    """Return the result with its movements since the previous one, if there is one."""
    if previous is None:
        return result
    movements = _find_movements(result, model, previous)
    tracking = result.tracking or Tracking(None, shares_of([*result.sizes, result.noise]))
    tracking = replace(tracking, movements=movements)
    return replace(result, tracking=tracking, notes=result.notes + movements.notes)


def _find_movements(result: LabelledTable, model: Labeller, previous: Previous) -> Movements:
    sides = (
        Ids(previous.table, previous.id, "the previous result"),
        Ids(result.table, previous.id, "the table"),
    )
    old_partners, new_partners = find_partners(*sides)
    successors, notes = find_successors(previous, model)
    for side, partners in zip(sides, (old_partners, new_partners), strict=True):
        if (count := int(np.count_nonzero(partners == NO_ID))) == len(partners):
            raise InputError(f"{option('id')} {quoted(side.name)} is empty in {side.title}")
        if count:
            notes.append(f"No ID, and so no movement, for {counted(count, 'row')} of {side.title}.")
    if new_partners.max() < 0:
        notes.append("Warning: no ID is in both tables, so all count as having joined or left.")

    def chosen(source: Source, rows: np.ndarray, side: Ids) -> Source:
        places = spans.places(lambda _, part: part, side.table.row_numbers, rows)
        return spans.picked(source, places)

    earlier = np.empty(len(previous.labels) + 2, np.int16 if len(successors) < 2**15 else np.int32)
    for span in spans.spans(len(previous.labels)):
        earlier[span] = previous.labels[span]
    earlier[-2:] = ABSENT  # where the rows without a partner point
    now = sides[1].texts(), earlier[new_partners], result.labels
    gone = sides[0].texts(), earlier[:-2], np.full(len(old_partners), ABSENT, np.int8)
    entries = (
        _Entries(*(chosen(each, new_partners != NO_ID, sides[1]) for each in now)),
        _Entries(*(chosen(each, old_partners == NO_PARTNER, sides[0]) for each in gone)),
    )
    shape = len(successors) + 2, len(model.names) + 2

    def tally(before: np.ndarray, now: np.ndarray) -> np.ndarray:
        return count_pairs(before.astype(int) % shape[0], now.astype(int) % shape[1], shape)

    counts = np.sum([spans.total(tally, *each[1:]) for each in entries], axis=0)
    names = [
        previous.names.get(old) or (model.names[new] if new >= 0 else f"segment {old}")
        for old, new in enumerate(successors)
    ]
    return Movements(counts, names, model.names, successors, notes, previous.id, entries)


def _joined(first: Cells, second: Cells) -> Source:
    """Return one column of cells after the other."""

    def read(span: slice) -> pa.ChunkedArray:
        rest = slice(max(span.start - len(first), 0), max(span.stop - len(first), 0))
        head: pa.ChunkedArray = first[span]
        return pa.chunked_array([*head.chunks, *second[rest].chunks], head.type)

    length, budget = len(first) + len(second), spans.budget_of(first, second)
    return DiskArray(budget, length, read, _ROW_BYTES) if budget else read(slice(0, length))
