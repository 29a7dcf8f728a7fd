"""Weka's ARFF format, dense or sparse, split into words as Weka splits it."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from steinhaus.base.errors import InputError, quoted
from steinhaus.tables.store.table import Sheet

# Commas and white space both separate words. A comment runs to the end of its line.
_WORD = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|%.*|[^\0- ,'"{}%]+|['"{}]"""
_WORDS = re.compile(_WORD)
_WORDS_OR_BLANKS = re.compile(rf"{_WORD}|(?:^|(?<=,))(?=\s*(?:,|$))")
_ESCAPE = re.compile(r"\\([0-3]?[0-7]{1,2}|u[0-9a-fA-F]{4}|.)")
_ESCAPED = dict(zip("abfnrtv", "\a\b\f\n\r\t\v", strict=True))
_NUMERIC = "numeric", "real", "integer"
# From Java's SimpleDateFormat to strptime.
_DATE_FIELDS = {"yyyy": "%Y", "yy": "%y", "MMMM": "%B", "MMM": "%b", "MM": "%m", "M": "%m"}
_DATE_FIELDS |= {"dd": "%d", "d": "%d", "HH": "%H", "H": "%H", "hh": "%I", "h": "%I", "a": "%p"}
_DATE_FIELDS |= {"mm": "%M", "m": "%M", "ss": "%S", "s": "%S", "SSS": "%f", "EEE": "%a"}
_MOST_SPARSE_CELLS = 2**28

#: The number of a line, and its text.
Lines = Iterator[tuple[int, str]]


class _Attribute(NamedTuple):
    name: str
    kind: str  # "{" for a nominal one
    details: list[str]  # its values, or the format of its dates

    @property
    def omitted(self) -> str:
        """Return what a sparse row means by leaving the attribute out, in the file's spelling."""
        return "0" if self.kind in _NUMERIC else self.details[0] if self.kind == "{" else "?"


def read_arff(text: str) -> Sheet:
    lines = enumerate(re.split(r"\r\n?|\n", text), 1)
    attributes = list(_attributes(lines))
    omitted = [attribute.omitted for attribute in attributes]
    numbers, rows = [], []
    for number, line in lines:
        if words := _words(line, number):
            rows.append(_row(words, line, number, omitted))
            numbers.append(number)
            if words[0] == "{" and len(rows) * len(omitted) > _MOST_SPARSE_CELLS:
                raise InputError(
                    f"the sparse rows stand for over {_MOST_SPARSE_CELLS:,} cells; "
                    "pass them to KMeans as a sparse matrix"
                )
    pairs = zip(attributes, zip(*rows, strict=True), strict=False)
    columns = [pa.chunked_array([_column(*pair, numbers)]) for pair in pairs]
    return Sheet(columns, names=[attribute.name for attribute in attributes])


def _invalid(number: int, fault: str) -> InputError:
    return InputError(f"the file is not valid ARFF: line {number} {fault}; fix that line")


def _words(line: str, number: int, pattern: re.Pattern[str] = _WORDS) -> list[str]:
    words = pattern.findall(line)
    if words and words[-1].startswith("%"):
        words.pop()
    if "'" in words or '"' in words:
        raise _invalid(number, "has a quote that is not closed")
    return words


def _unquoted(word: str) -> str:
    def unescaped(match: re.Match[str]) -> str:
        if (code := match[1])[0] in "01234567":
            return chr(int(code, 8))
        return chr(int(code[1:], 16)) if len(code) > 1 else _ESCAPED.get(code, code)

    return _ESCAPE.sub(unescaped, word[1:-1]) if word.startswith(("'", '"')) else word


def _attributes(lines: Lines) -> Iterator[_Attribute]:
    """Yield the declarations, and leave the lines at the first row."""
    for number, line in lines:
        if not (start := line.strip().lower()) or start.startswith(("%", "@relation")):
            continue
        keyword, *words = _words(line, number) or [""]
        if keyword.lower() == "@data":
            return
        if keyword.lower() != "@attribute" or len(words) < 2:
            raise _invalid(number, "is neither an @attribute with a name and a type, nor @data")
        name, kind, details = _unquoted(words[0]), words[1].lower(), words[2:]
        if kind == "{":
            if "}" not in details:
                raise _invalid(number, "does not close its list of values")
            details = details[: details.index("}")] or ["?"]
        elif kind == "relational":
            raise InputError(
                f"attribute {quoted(name)} holds a table in each row; flatten it in Weka"
            )
        elif kind not in (*_NUMERIC, "string", "date"):
            raise _invalid(number, f"has the unknown type {quoted(words[1])}")
        yield _Attribute(name, kind, details)
    raise InputError("the file is not valid ARFF: it has no line @data; export it again")


def _row(words: list[str], line: str, number: int, omitted: list[str]) -> list[str]:
    if len(words) > 3 and words[-3] == "{" and words[-1] == "}":
        if not re.fullmatch(r"1(\.0*)?", words[-2]):
            raise InputError(
                f"line {number} gives its row the weight {quoted(words[-2])}; "
                "make the weights an attribute, and name that as the column of weights"
            )
        words = words[:-3]
    if words[0] != "{":
        if len(words) < len(omitted):  # other writers leave a missing value blank
            words = _words(line, number, _WORDS_OR_BLANKS)
        if len(words) != len(omitted):
            raise _invalid(number, f"has {len(words)} values for {len(omitted)} attributes")
        return words
    if words[-1] != "}" or len(words) % 2:
        raise _invalid(number, "is not a list of indices and values in braces")
    row = omitted.copy()
    for index, word in zip(words[1:-1:2], words[2:-1:2], strict=True):
        if not index.isdecimal() or int(index) >= len(row):
            raise _invalid(number, f"has {quoted(index)}, which is no attribute's index")
        row[int(index)] = word
    return row


def _column(attribute: _Attribute, words: Sequence[str], numbers: list[int]) -> pa.Array:
    encoded = pa.array(words, pa.string()).dictionary_encode()
    spellings = encoded.dictionary.to_pylist()
    texts = [None if word in ("?", "") else _unquoted(word) for word in spellings]

    def require(are_valid: Sequence[bool], expected: str) -> None:
        for word, text, is_valid in zip(spellings, texts, are_valid, strict=True):
            if text is not None and not is_valid:
                fault = f"has {quoted(text)} for {quoted(attribute.name)}, which takes {expected}"
                raise _invalid(numbers[words.index(word)], fault)

    if attribute.kind in _NUMERIC:
        floats = list(map(_number, texts))
        require([value is not None for value in floats], "numbers")
        values = np.array(floats, float)
        is_whole = (values == np.trunc(values.clip(-(2**53), 2**53))) | np.isnan(values)
        kind = pa.int64() if attribute.kind == "integer" and is_whole.all() else pa.float64()
        return pa.array(values, from_pandas=True).cast(kind).take(encoded.indices)
    if attribute.kind == "date" and (pattern := _date_pattern(attribute.details)):
        dates = pd.to_datetime(texts, format=pattern, errors="coerce")
        require(dates.notna(), f"dates like {attribute.details[0]}")
        texts = [None if pd.isna(date) else str(date).removesuffix(" 00:00:00") for date in dates]
    cells = pa.array(texts, pa.string()).take(encoded.indices)
    if attribute.kind != "{":
        return cells
    declared = set(map(_unquoted, attribute.details))
    require([text in declared for text in texts], "only the values that it declares")
    # Declared categories stay categories, even if they are digits.
    return cells if declared <= {"0", "1"} else cells.dictionary_encode()


def _number(text: str | None) -> float | None:
    try:
        return float(text or "")
    except ValueError:
        return None


def _date_pattern(details: list[str]) -> str | None:
    """Return a declared format for strptime, or None to have the dates read as in any text."""
    declared = _unquoted(details[0]) if details else ""
    if declared.startswith("yyyy-MM-dd") or "d" not in declared:
        return None
    pattern = ""
    for part, letter in re.findall(r"('[^']*'|([A-Za-z])\2*|.)", declared):
        if letter and part not in _DATE_FIELDS:
            return None
        pattern += _DATE_FIELDS[part] if letter else part.strip("'").replace("%", "%%")
    return pattern
