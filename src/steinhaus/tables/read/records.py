"""Formats that name and type their columns: JSON Lines, arrays, ARFF, data frames."""

import datetime
import json
import re
from collections.abc import Iterable, Iterator
from itertools import chain

import numpy as np
import pandas as pd
import pyarrow as pa

from steinhaus.base.errors import InputError
from steinhaus.io.pages import Pages
from steinhaus.io.scratch import MemoryBudget
from steinhaus.tables.store.column_store import ColumnStore
from steinhaus.tables.store.table import Sheet

_BATCH_CELLS = 2**21
_BATCH_CHARACTERS = 2**21
_BATCH_RECORDS = 5_000
_MOST_JSON_CELLS = 2**25  # in a batch


def printed(value: object) -> str:
    """Return a stored value as the text of a cell."""
    if isinstance(value, float):
        return repr(float(value)).removesuffix(".0")
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return str(value.date())
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    return "" if value is None else str(value)


def read_frame(frame: pd.DataFrame) -> Sheet:
    sheet = Sheet([], names=[str(name) for name in frame.columns])
    for position, (_, series) in enumerate(frame.items()):
        sheet.columns.append(plain(_arrow(series)))
        if series.dtype == object and any(_is_fraction(value) for value in series):
            sheet.printed.add(position)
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
    sheet = read_array(array[:1] if array.ndim in (1, 2) else array)
    store = ColumnStore(budget)
    step = _BATCH_CELLS // max(len(sheet.columns), 8) + 1
    pages = Pages(array)
    for start in range(0, len(array) if sheet.columns else 0, step):
        pages.check()
        rows = array[start : start + step]
        columns = read_array(np.array(rows, order="F")).columns
        store.add(start, ((str(at), cells) for at, cells in enumerate(columns)))
        pages.release(rows)
    sheet.columns = list(store.columns().values())
    return sheet


def read_arff(text: str) -> Sheet:
    import arff

    # The library lacks the date type. Dates are recognised later, as in any text column.
    date_type = r"""(?im)^(\s*@attribute\s+(?:'[^']*'|"[^"]*"|\S+)\s+)date\b.*$"""
    content = arff.loads(re.sub(date_type, r"\1string", text))
    sheet = Sheet([], names=[name for name, _ in content["attributes"]])
    columns = zip(*content["data"], strict=True)
    for (_, kind), values in zip(content["attributes"], columns, strict=False):
        cells = pa.chunked_array([values])
        if isinstance(kind, list) and not set(kind) <= {"0", "1"}:
            cells = cells.dictionary_encode()  # declared categories, even if they are digits
        sheet.columns.append(cells)
    return sheet


def read_json_lines(lines: Iterable[str], budget: MemoryBudget | None) -> Sheet:
    """Read one object a line, or one array of objects. Nested keys are joined by dots."""
    store = ColumnStore(budget)
    has_fractions = set()
    keys = set[str]()
    for batch in _json_batches(iter(lines)):
        keys.update(*batch)
        if len(keys) * len(batch) > _MOST_JSON_CELLS:
            raise InputError(
                f"the objects have {len(keys):,} different keys, but each only a few; "
                "write names and IDs as values, under keys that all objects share"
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


def _json_batches(lines: Iterator[str]) -> Iterator[list[dict[str, object]]]:
    batch: list[dict[str, object]] = []
    size = 0
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        is_array = line.lstrip().startswith("[")
        text = "".join(chain([line], lines)) if is_array else line.rstrip()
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
    try:
        cells = pa.array(series, from_pandas=True)
    except (pa.ArrowException, OverflowError, TypeError):  # values of several types
        cells = pa.array(series.astype(object).map(printed, na_action="ignore"), pa.string())
    return cells if isinstance(cells, pa.ChunkedArray) else pa.chunked_array([cells])


def plain(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Turn into ordinary text whatever is not a number, a date, a flag or a category."""
    kind = cells.type
    if pa.types.is_large_string(kind) or pa.types.is_string_view(kind):
        return cells.cast(pa.string())
    if pa.types.is_float16(kind):
        return cells.cast(pa.float32())
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    simple = (pa.types.is_string, pa.types.is_large_string, pa.types.is_primitive)
    if pa.types.is_decimal(kind) or any(test(kind) for test in simple):
        return cells
    return pa.chunked_array([list(map(printed, cells.to_pylist()))], pa.string())
