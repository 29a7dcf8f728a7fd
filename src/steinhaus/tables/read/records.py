"""Formats that name and type their columns: JSON Lines, arrays and data frames."""

import json
from collections.abc import Iterator
from typing import IO

import numpy as np
import pandas as pd
import pyarrow as pa

from steinhaus.base.errors import InputError
from steinhaus.io.pages import Pages
from steinhaus.io.scratch import MemoryBudget
from steinhaus.tables.read.stored_types import duration_notes, plain, printed
from steinhaus.tables.store.column_store import ColumnStore
from steinhaus.tables.store.table import Sheet

_BATCH_CELLS = 2**21
_BATCH_CHARACTERS = 2**21
_BATCH_RECORDS = 5_000
_MOST_JSON_CELLS = 2**25  # in a batch
_MOST_JSON_KEYS = 50_000
_LONGEST_OBJECT = 2**24
# The memory for each character of a JSON line that is parsed, and for each column.
_JSON_GROWTH, _COLUMN_BYTES = 12, 5_000
_ONE_ROW_A_LINE = "write one row as one object on each line"


def read_frame(frame: pd.DataFrame) -> Sheet:
    sheet = Sheet([], names=[str(name) for name in frame.columns])
    types = []
    for position, (name, series) in enumerate(frame.items()):
        sheet.columns.append(plain(cells := _arrow(series)))
        types.append((str(name), cells.type))
        if series.dtype == object and any(_is_fraction(value) for value in series):
            sheet.printed.add(position)
    sheet.notes += duration_notes(types)
    return sheet


def read_array(array: np.ndarray) -> Sheet:
    if array.ndim not in (1, 2) or array.dtype.kind == "c":
        raise InputError(
            f"the array is {array.dtype} of shape {array.shape}; "
            "save real numbers with one row per item"
        )
    sheet = read_frame(pd.DataFrame(array.astype(array.dtype.newbyteorder("="), copy=False)))
    sheet.names = list(array.dtype.names or [""] * len(sheet.columns))
    return sheet


def read_mapped(array: np.ndarray, budget: MemoryBudget | None) -> Sheet:
    """Read a memory-mapped array, a few rows at a time."""
    pages = Pages(array)
    sheet = read_array(pages.read(array[:1]) if array.ndim in (1, 2) else array)
    store = ColumnStore(budget)
    step = _BATCH_CELLS // max(len(sheet.columns), 8) + 1
    for start in range(0, len(array) if sheet.columns else 0, step):
        rows = array[start : start + step]
        columns = read_array(pages.read(rows, np.empty(rows.shape, rows.dtype, "F"))).columns
        store.add(start, ((str(at), cells) for at, cells in enumerate(columns)))
    sheet.columns = list(store.columns().values())
    return sheet


def read_json_lines(file: IO[str], budget: MemoryBudget | None) -> Sheet:
    """Read one object a line, or one array of objects. Nested keys are joined by dots."""
    store = ColumnStore(budget)
    has_fractions = set()
    keys = set[str]()
    for batch in _json_batches(file, budget):
        keys.update(*batch)
        if len(keys) > _MOST_JSON_KEYS:
            raise InputError(f"the objects have {len(keys):,} different keys; {_ONE_ROW_A_LINE}")
        if len(keys) * len(batch) > _MOST_JSON_CELLS:
            raise InputError(
                f"the objects have {len(keys):,} different keys, but each only a few; "
                "write names and IDs as values, under keys that all objects share"
            )
        if budget and len(keys) > 1000:
            budget.require(
                _COLUMN_BYTES * len(keys), f"a row of {len(keys):,} keys", _ONE_ROW_A_LINE
            )
        columns = {}
        for name, series in pd.DataFrame(batch, dtype=object).items():
            cells = _arrow(series)
            if pa.types.is_floating(cells.type):
                has_fractions.add(name)
            columns[name] = plain(cells).cast(pa.string())  # types may differ between batches
        store.add(store.length, columns.items())
    found = store.columns()
    printed = {at for at, name in enumerate(found) if name in has_fractions}
    return Sheet(list(found.values()), list(found), printed=printed)


def _json_texts(file: IO[str], budget: MemoryBudget | None) -> Iterator[tuple[int, str]]:
    """Yield each line that is not blank with its number. An array runs to the end of the file."""
    number = 0
    while line := file.readline(_LONGEST_OBJECT):
        number += 1
        pieces, size = [line], len(line)
        is_array = line.lstrip().startswith("[")
        while True:
            if budget and size > _BATCH_CHARACTERS:
                job = f"line {number} is read at once, and its start alone"
                budget.require(_JSON_GROWTH * size, job, _ONE_ROW_A_LINE)
            if not is_array or not (piece := file.read(_BATCH_CHARACTERS)):
                break
            pieces.append(piece)
            size += len(piece)
        if size == _LONGEST_OBJECT and not is_array:
            raise InputError(f"line {number} has over {size:,} characters; {_ONE_ROW_A_LINE}")
        if text := "".join(pieces).strip():
            del pieces
            yield number, text


def _json_batches(file: IO[str], budget: MemoryBudget | None) -> Iterator[list[dict[str, object]]]:
    batch: list[dict[str, object]] = []
    size = 0
    for number, text in _json_texts(file, budget):
        is_array = text.startswith("[")
        try:
            content = json.loads(text)
        except json.JSONDecodeError as error:
            raise InputError(
                f"line {number + error.lineno - 1} is not valid JSON ({error.msg}); fix that line"
            ) from None
        for record in content if is_array else [content]:
            if not isinstance(record, dict):
                raise InputError(f"line {number} is not a JSON object; write one object a line")
            batch.append(_flat(record) if is_array or text.count("{") > 1 else record)
            if len(batch) == _BATCH_RECORDS:
                yield batch
                batch, size = [], 0
        if (size := size + len(text)) > _BATCH_CHARACTERS:
            yield batch
            batch, size = [], 0
    yield batch


def _flat(record: dict[str, object], prefix: str = "") -> dict[str, object]:
    flat: dict[str, object] = {}
    for key, value in record.items():
        flat |= (
            _flat(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
        )
    return flat


def _is_fraction(value: object) -> bool:
    return isinstance(value, float) and value % 1 > 0


def _arrow(series: pd.Series) -> pa.ChunkedArray:
    if isinstance(getattr(series.dtype, "categories", None), pd.IntervalIndex):  # from `pd.cut`
        series = series.cat.rename_categories(str)
    try:
        cells = pa.array(series, from_pandas=True)
    except (pa.ArrowException, OverflowError, TypeError):  # values of several types
        cells = pa.array(series.astype(object).map(printed, na_action="ignore"), pa.string())
    return cells if isinstance(cells, pa.ChunkedArray) else pa.chunked_array([cells])
