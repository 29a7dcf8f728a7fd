"""Files of SPSS and Stata, whose variables and values have labels."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from steinhaus.base.errors import InputError, reading_as
from steinhaus.io.scratch import MemoryBudget
from steinhaus.tables.formatting import listed
from steinhaus.tables.read.answers import is_graded, is_no_answer
from steinhaus.tables.read.numerals import MISSING
from steinhaus.tables.read.records import read_frame
from steinhaus.tables.read.stored_types import printed
from steinhaus.tables.store.table import Sheet, folded

HEAD_BYTES = 512
_CELL_BYTES = 40  # while the library reads
_MOST_POINTS = 50
_NOT_ASKED = re.compile(
    r"(?i)^(dk|iap|nap)$|\b(missing|inapplicable|refusal|skipped|not (asked|answered|stated))\b"
)


def labelled_format(head: bytes) -> str | None:
    """Return the usual ending of a file that starts with these bytes, if it is one of ours."""
    if head.startswith((b"$FL2", b"$FL3")):
        return "sav"
    if re.match(rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01", head):
        return "dta"
    text = head.translate(None, b"\r\n")
    return "por" if b"0123456789ABCDEFGHIJ" in text and b"SPSSPORT" in text else None


def read_labelled(
    file: IO[bytes], ending: str, encoding: str | None, budget: MemoryBudget | None
) -> Sheet:
    """Read the variables under their names. The values that the file declares missing are null."""
    program = "Stata" if ending == "dta" else "SPSS"
    try:
        import pyreadstat
    except ImportError:
        raise InputError(
            f"a file of {program} needs pyreadstat; run pip install 'steinhaus[stats]'"
        ) from None
    read = getattr(pyreadstat, f"read_{ending}")
    settings = {} if ending == "por" else {"encoding": encoding}
    # Only when it is to keep the missing values does the library tell which they are.
    keeping = {} if ending == "por" else {"user_missing": True}
    with reading_as(program):
        _, about = read(file, metadataonly=True, **settings, **keeping)
        if budget:
            size = _CELL_BYTES * (about.number_rows or 0) * about.number_columns
            job = f"a file of {program} is read at once, and this one"
            budget.require(size, job, "save it as CSV or Parquet")
        file.seek(0)
        frame, _ = read(file, **settings)

    sheet = read_frame(frame)
    sheet.labels = {at: label for at, label in enumerate(about.column_labels) if label}
    labelled = about.variable_value_labels
    # Programs call all numbers "scale" until somebody says otherwise.
    has_levels = any(
        about.variable_measure.get(name) == "nominal" and frame[name].dtype.kind in "if"
        for name in labelled
    )
    blanked = []
    for at, name in enumerate(frame.columns):
        cells = sheet.columns[at]
        labels = labelled.get(name, {})
        if pa.types.is_string(cells.type) and labels:
            sheet.columns[at] = _with_labels(cells, labels)
        elif pa.types.is_floating(cells.type) or pa.types.is_integer(cells.type):
            sheet.columns[at] = _narrowed(cells, about.readstat_variable_types[name])
            measure = about.variable_measure.get(name)
            is_ordered = measure == "ordinal" or (measure == "scale" and has_levels)
            labels = _valid_labels(labels, about.missing_ranges.get(name, ()))
            if labels and _decode(sheet, at, labels, is_ordered):
                blanked.append(name)
    if blanked:
        sheet.notes.append(f'Labels such as "Refused" count as missing in {listed(blanked)}.')
    return sheet


def _narrowed(cells: pa.ChunkedArray, stored_type: str) -> pa.ChunkedArray:
    """Undo the widening to float64, which would print an ID as 1e+10 and 0.1 as 0.10000000149."""
    try:
        return cells.cast(pa.int64())
    except pa.ArrowInvalid:
        return cells.cast(pa.float32()) if stored_type == "float" else cells


def _valid_labels(
    labels: Mapping[float | str, str], missing: Sequence[Mapping[str, float]]
) -> dict[float, str]:
    """Leave out the labels of declared missing values. Those of Stata are letters."""
    return {
        code: label.strip()
        for code, label in labels.items()
        if not isinstance(code, str)
        and label.strip()
        and not any(each["lo"] <= code <= each["hi"] for each in missing)
    }


def _is_unanswered(label: str) -> bool:
    is_blank = label.lower() in MISSING - {"none", "na"} or label == "NA"
    return is_blank or is_no_answer(label) or bool(_NOT_ASKED.search(label))


def _unanswered(labels: Mapping[float, str]) -> set[float]:
    """Return the codes of no answer. "No opinion" between two answers is a point of the scale."""
    found = {code for code, label in labels.items() if _is_unanswered(label)}
    return {code for code in found if not {code - 1, code + 1} <= labels.keys() - found}


def _kind(answers: Mapping[float, str], codes: set[float], is_ordered: bool) -> str:
    """Return what a variable with these labels of answers, and these values in all, holds."""
    labels = [answers[code] for code in sorted(answers)]
    n_numerals = sum(label.split()[0] == printed(code) for code, label in answers.items())
    n_worded = sum(bool(re.search(r"[^\W\d_]", label)) for label in labels)
    # A measurement has labels on few of its values, such as the ends of a scale, or only numerals.
    if 3 * len(labels) <= 2 * len(codes) or n_numerals > len(labels) / 2 > n_worded:
        return "numbers"
    grades = list(map(is_graded, labels))
    is_scale = len(grades) > 2 and (2 * sum(grades) > len(grades) or (grades[0] and grades[-1]))
    if not (is_ordered or is_scale):
        return "categories"
    return "scale" if len(codes) <= _MOST_POINTS else "numbers"


def _decode(sheet: Sheet, at: int, labels: Mapping[float, str], is_ordered: bool) -> bool:
    """Apply a column's value labels, and return whether any cell counts as unanswered."""
    cells, unanswered = sheet.columns[at], _unanswered(labels)
    values = cells.to_numpy().astype(float)
    is_unanswered = np.isin(values, list(unanswered))
    codes = sorted({*np.unique(values[~np.isnan(values)]).tolist(), *labels})
    answers = {code: label for code, label in labels.items() if code not in unanswered}
    kind = _kind(answers, set(codes) - unanswered, is_ordered)
    if kind == "numbers":
        sheet.columns[at] = pc.if_else(is_unanswered, None, cells)
        return bool(is_unanswered.any())
    texts = {code: labels.get(code, printed(code)) for code in codes}
    uses = Counter(map(folded, texts.values()))
    for code, text in texts.items():  # codes that share a label stay apart
        texts[code] = text if uses[folded(text)] == 1 else f"{text} ({printed(code)})"
    places = pa.array(np.searchsorted(codes, values), pa.int32(), mask=np.isnan(values))
    named = pa.chunked_array([pa.DictionaryArray.from_arrays(places, list(texts.values()))])
    if kind == "categories":
        sheet.columns[at] = named
        return False
    sheet.columns[at] = named.cast(pa.string())
    sheet.scales[at] = {text: float(code) for code, text in texts.items() if code not in unanswered}
    return bool(is_unanswered.any())


def _with_labels(cells: pa.ChunkedArray, labels: Mapping[str, str]) -> pa.ChunkedArray:
    """Return a text variable's codes as categories, named by their labels."""
    places = pc.index_in(cells, pa.array(list(labels), pa.string()))
    texts = pa.array([label or code for code, label in labels.items()], pa.string())
    return pc.coalesce(texts.take(places), cells).dictionary_encode()
