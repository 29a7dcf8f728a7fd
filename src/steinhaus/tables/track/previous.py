"""An earlier result, and what its segment numbers mean in today's model."""

import contextlib
import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol, TypeAlias

import numpy as np
import scipy  # which imports its slow `optimize` only on first use

from steinhaus.base.errors import InputError, option, quoted
from steinhaus.io.scratch import MemoryBudget
from steinhaus.selection.alignment import count_pairs
from steinhaus.tables import options as shared
from steinhaus.tables.fit.labelled import LabelledTable
from steinhaus.tables.formatting import listed, percent
from steinhaus.tables.prepare.sampling import random_rows
from steinhaus.tables.read.reader import TableSource
from steinhaus.tables.store import spans
from steinhaus.tables.store.spans import Source
from steinhaus.tables.store.table import Table

PreviousSource: TypeAlias = TableSource | LabelledTable
NO_SEGMENT = -2  # what a segment becomes if today's model has nothing like it
_MAX_NUMBER = 10_000
_SAMPLED_ROWS = 20_000
_CLEARLY_BETTER = 0.1  # of the rows, which another pairing of the numbers must gain
_SAME_MODEL = 0.95  # the agreement below which a change of model explains some of the moves


class Labeller(Protocol):
    @property
    def names(self) -> list[str]: ...
    @property
    def merged(self) -> list[list[int]]: ...
    @property
    def numbers(self) -> list[int]: ...
    def label(self, table: Table) -> LabelledTable: ...


@dataclass(frozen=True, eq=False)
class Previous:
    """The rows of an earlier result, with -1 for those in no segment."""

    table: Table
    labels: Source
    names: dict[int, str]  # of the numbers that occur, as far as it gives them
    sizes: np.ndarray  # by number
    id: str


def previous_source(
    previous: PreviousSource | None, id: str | None, model: object
) -> PreviousSource | None:
    """Return the earlier result. Given only the column of IDs, it is the model's own."""
    if previous is None and id is not None:
        if not (_is_folder(model) or isinstance(model, LabelledTable)):
            raise InputError(f"{option('id')} needs an earlier result; add {option('previous')}")
        previous = model
    if previous is not None and id is None:
        raise InputError(f"add {option('id')}, the column that tells which rows are the same")
    if _is_folder(previous) and isinstance(previous, str | os.PathLike):
        rows = Path(previous) / "clustered.csv"
        if not rows.exists() and (Path(previous) / "model.npz").exists():
            raise InputError(
                f"{str(previous)!r} holds no clustered.csv; give {option('previous')} an earlier "
                "result of cluster or predict"
            )
        return rows if rows.exists() else previous
    return previous


def _is_folder(source: object) -> bool:
    return isinstance(source, str | os.PathLike) and Path(source).is_dir()


def read_previous(
    source: PreviousSource | None,
    id: str | None,
    origin: TableSource,
    table: Table,
    options: shared.ReadingOptions,
    budget: MemoryBudget | None,
) -> Previous | None:
    """Read any earlier result, and require the IDs in it and in the table read from `origin`."""
    if source is None or id is None:
        return None
    id = table[id].name
    labels: Source
    try:
        if isinstance(source, LabelledTable):
            earlier, labels = source.table, source.labels
            sizes, names = np.array(source.sizes), dict(enumerate(source.names))
        else:
            # An output has the encoding of its input, but neither its sheets nor its top rows.
            own: shared.ReadingOptions = {"encoding": options.get("encoding")}
            own["query"], own["table_name"] = options.get("query"), options.get("table_name")
            earlier = shared.read_second(source, origin, own, budget=budget)
            labels, sizes, names = _read_segments(earlier)
        earlier[id]
    except InputError as error:
        raise InputError(f"{option('previous')}: {error}") from error
    return Previous(earlier, labels, {n: t for n, t in names.items() if t and sizes[n]}, sizes, id)


def _read_segments(table: Table) -> tuple[Source, np.ndarray, dict[int, str]]:
    named = [table[name] for name in ("cluster", "segment") if table.has(name)]
    added = table.results[-1] if table.results else named
    if not added or not added[0].name.lower().startswith("cluster"):
        raise InputError("it has no column 'cluster'; give a result of cluster or predict")
    numbers = added[0].numbers()
    row = spans.first(lambda part: (part < -1) | (part > _MAX_NUMBER) | (part % 1 > 0), numbers)
    if row is not None:
        raise InputError(
            f"row {table.row_numbers[row]} of {quoted(added[0].name)} has "
            f"{quoted(added[0].cells[row].as_py())}, which is no cluster's number"
        )
    labels = spans.derived(lambda part: np.nan_to_num(part, nan=-1).astype(np.intp), numbers)
    length = 1 + max(int(part.max()) for (part,) in spans.parts(labels))
    sizes = spans.total(lambda part: np.bincount(part[part >= 0], None, length), labels)
    names: dict[int, str] = {}
    if added[-1].name.lower().startswith("segment"):
        for part, cells in spans.parts(labels, added[-1].cells):
            for number, at in zip(*np.unique(part, return_index=True), strict=True):
                names.setdefault(int(number), str(cells[int(at)].as_py() or "").strip())
        names.pop(-1, None)
    return labels, sizes, names


def find_successors(previous: Previous, model: Labeller) -> tuple[np.ndarray, list[str]]:
    """Return for each earlier number today's segment or `NO_SEGMENT`, and notes on doubts."""
    live = {number: number for number in model.numbers}
    known = live | {old: new for old, new in model.merged if new in live}
    own = np.array([known.get(number, NO_SEGMENT) for number in range(len(previous.sizes))], int)
    by_name = {name: number for number, name in enumerate(model.names) if number in known}
    named = {old: by_name[name] for old, name in previous.names.items() if name in by_name}
    are_as_named = [old == new for old, new in named.items()]
    best, notes = own, []
    if (counts := _relabelled(previous, model)) is not None:
        # A segment that has vanished from this model has no successor, wherever its rows are now.
        for old, name in previous.names.items():
            if own[old] == NO_SEGMENT and model.names[old : old + 1] == [name]:
                counts[old] = 0
        best = _pairing(counts)
        gain = _agreement(counts, best) - _agreement(counts, own)
        is_own = len(named) == np.count_nonzero(previous.sizes) and all(are_as_named)
        best = own if is_own or gain <= _CLEARLY_BETTER else best
        if (agreement := _agreement(counts, best)) < _SAME_MODEL and counts.any():
            notes.append(
                f"This model would put {percent(1 - agreement)} of the previous rows into other "
                "segments than they had, so some moves come from the change of model."
            )
    elif not all(are_as_named):
        best = np.array([known.get(named.get(old, -1), NO_SEGMENT) for old in range(len(own))])
    elif len(named) < np.count_nonzero(previous.sizes):
        notes.append(
            "The previous result has neither this model's names nor its columns, so its numbers "
            "are taken on trust."
        )
    if best is not own:
        pairs = (
            f"{old} as {new if new >= 0 else 'none'}"
            for old, new in enumerate(best)
            if previous.sizes[old]
        )
        warning = "Warning: the previous result numbers its segments differently. They count so"
        notes.insert(0, f"{warning}: {listed(pairs)}.")
    return best, notes


def _relabelled(previous: Previous, model: Labeller) -> np.ndarray | None:
    """Count some earlier rows by their number and by the model's, if they have its columns."""
    rows = random_rows(previous.labels, None, _SAMPLED_ROWS, 0)
    sample = replace(previous.table.cut(lambda source: spans.picked(source, rows)), budget=None)
    with contextlib.suppress(InputError):
        shape = len(previous.sizes), len(model.names)
        return count_pairs(previous.labels[rows], model.label(sample).labels[:], shape)
    return None


def _pairing(counts: np.ndarray) -> np.ndarray:
    """Pair the numbers one to one. One that is left over follows most of its rows."""
    has_majority = 2 * counts.max(axis=1) > counts.sum(axis=1)
    successors = np.where(has_majority, counts.argmax(axis=1), NO_SEGMENT)
    old, new = scipy.optimize.linear_sum_assignment(counts, maximize=True)
    is_shared = counts[old, new] > counts[old].sum(axis=1) / 4
    successors[old[is_shared]] = new[is_shared]
    return successors


def _agreement(counts: np.ndarray, successors: np.ndarray) -> float:
    old = np.flatnonzero(successors >= 0)
    return float(counts[old, successors[old]].sum() / max(1, counts.sum()))
