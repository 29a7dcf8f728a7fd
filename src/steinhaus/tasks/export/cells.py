"""Reading a cell of any type as a number, a category or an ordered answer, as `predict` does."""

import math
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from string import digits
from typing import Final

from steinhaus.tables.prepare.answer_points import point_reader
from steinhaus.tables.prepare.answer_words import scale_words
from steinhaus.tables.prepare.bands import band_of
from steinhaus.tables.prepare.preparation import CategoryFeature
from steinhaus.tables.read.missing import stored_forms
from steinhaus.tables.read.numerals import blank_words, plain_number
from steinhaus.tables.read.stored_types import printed
from steinhaus.tables.store.table import folded
from steinhaus.tasks.export.engines import chained
from steinhaus.tasks.export.steps import Steps

#: What a cell gives that `predict` would refuse. It is above `MAX_VALUE`, as infinity is.
UNREADABLE = "1e300"
SPACES = " \t\n\r\xa0"
# A loader may store these as booleans, which print as true and false, or as 1 and 0.
_TRUTH_WORDS = {"true": ("true", "t", "yes", "y"), "false": ("false", "f", "no", "n")}
_AFFIXES = dict.fromkeys("$€£¥)", "") | {"(": "-", " %": "%", "%": "e-2"}
_NORMAL_FORMS: Final = "NFKC", "NFC", "NFD"
_MOST_NESTED = 12  # SQLite's parser has a small stack


class CellReader:
    """Each method returns a value of `steps` that is NULL where the cell is missing."""

    def __init__(self, steps: Steps, missing: Sequence[str], decimal: str) -> None:
        self.steps, self.engine = steps, steps.engine
        self.missing, self.decimal = missing, decimal

    def lowered(self, text: str) -> str:
        return f"LOWER({self.engine.trimmed(text, SPACES)})"

    def is_blank(self, text: str, more: Iterable[str] = ()) -> str:
        words = self.engine.strings(sorted({*blank_words(self.missing), *more}))
        return f"{text} IS NULL OR {text} IN {words}"

    def number(
        self, cell: str, unit: str = "", spellings: Mapping[str, float | None] | None = None
    ) -> str:
        """Return the cell's number, or `UNREADABLE`. The other arguments are a feature's."""
        engine, numeral = self.engine, self._numeral(cell, unit)
        comma = engine.call("STRPOS({0}, ',')", numeral)
        point = engine.call("STRPOS({0} || '.', '.')", numeral)
        start = engine.call("SUBSTRING({0}, 1, 2)", numeral)
        has_groups = f"{point} - {comma} IN (4, 8, 12, 16) AND {start} <> '0,'"
        plain, grouped = map(engine.number.format, [numeral, f"REPLACE({numeral}, ',', '')"])
        number = f"CASE WHEN {comma} = 0 THEN {plain} WHEN {has_groups} THEN {grouped} END"
        truth = f"CASE {numeral} WHEN 'true' THEN 1 WHEN 'false' THEN 0 ELSE {UNREADABLE} END"
        formula = f"CASE WHEN {numeral} IS NOT NULL THEN COALESCE({number}, {truth}) END"
        number = self.steps.let("number", formula)
        if spellings:
            values = {w: "NULL" if n is None else engine.constant(n) for w, n in spellings.items()}
            _, cases = self._matched(cell, values | dict.fromkeys(self.missing, "NULL"))
            number = self.steps.let("number", f"CASE {cases} ELSE {number} END")
        declared = (plain_number(word, self.decimal) for word in self.missing)
        if codes := [code for code in declared if code is not None]:
            formula = f"CASE WHEN {number} NOT IN {self.codes(codes)} THEN {number} END"
            number = self.steps.let("number", formula)
        return number

    def _numeral(self, cell: str, unit: str) -> str:
        """Return a number's text with a decimal point and without its unit, or NULL."""
        engine = self.engine
        text = self.lowered((engine.number_text or engine.text).format(cell))
        blanks = ["-nan"]
        # LOWER may know only A to Z.
        units = [unit.lower(), "".join(c.lower() if c.isascii() else c for c in unit)]
        if self.decimal == ",":
            swapped = self._replaced(text, {",": "X", ".": ",", "X": "."})
            text = f"CASE WHEN {engine.is_text.format(cell)} THEN {swapped} ELSE {text} END"
            marks = str.maketrans(".,", ",.")
            blanks += [word.translate(marks) for word in blank_words(self.missing)]
            units = [form.translate(marks) for form in units]
        affixes = {form: "" for form in units if form not in ("", "e", *_AFFIXES)} | _AFFIXES
        text = self.steps.let("text", engine.unless_number(cell, text))
        bare = engine.unless_number(text, engine.trimmed(self._replaced(text, affixes), " \xa0"))
        return self.steps.let(
            "text", f"CASE WHEN {self.is_blank(text, blanks)} THEN NULL ELSE {bare} END"
        )

    def _replaced(self, text: str, replacements: Mapping[str, str]) -> str:
        for old, new in replacements.items():
            text = f"REPLACE({text}, {self.engine.string(old)}, {self.engine.string(new)})"
        return text

    def codes(self, codes: Iterable[float]) -> str:
        return f"({', '.join(map(self.engine.constant, stored_forms(codes)))})"

    def category(self, cell: str, feature: CategoryFeature) -> str:
        """Return the category's index, which is one past the last for any other."""
        places: dict[str, str] = dict.fromkeys(["", *feature.blanks, *self.missing], "NULL")
        places |= {category: str(at) for at, category in enumerate(feature.categories)}
        other = str(len(feature.categories))
        numbers = [_as_number(category) for category in feature.categories]
        if None not in numbers:  # 2 and 2.0 are the same code
            number = self.number(cell)
            cases = " ".join(
                f"WHEN {number} = {self.engine.constant(code)} THEN {at}"
                for at, code in enumerate(numbers)
                if code is not None
            )
            formula = f"CASE {cases} WHEN {number} IS NOT NULL THEN {other} END"
            return self.steps.let("category", formula)
        _, cases = self._matched(cell, _with_booleans(places))
        return self.steps.let("category", f"CASE {cases} ELSE {other} END")

    def answer(self, cell: str, points: Mapping[str, float]) -> str:
        """Return the answer's point. A number is a point itself, or else lies in a band.

        `predict` places new wordings on the scale. The query knows the usual ones, and any other
        that may belong there is `UNREADABLE`.
        """
        constant = self.engine.constant
        places = {answer: constant(point) for answer, point in points.items()}
        usual, marks = scale_words(points)
        read = point_reader(points, self.missing)
        further = {word: constant(read(word)) for word in usual if not math.isnan(read(word))}
        text, cases = self._matched(cell, further | places | dict.fromkeys(self.missing, "NULL"))
        number = self.steps.let("number", self.engine.number.format(text))
        bands = [(band, places[a]) for a in points if (band := band_of(a)) and not band.unit]
        low, high = min(points.values()) - 1e-9, max(points.values()) + 1e-9
        ranges = [(band.low, band.high, point) for band, point in bands if band.low == band.high]
        ranges += [(low, high, number), *((band.low, band.high, point) for band, point in bands)]
        for low, high, point in dict.fromkeys(ranges):
            ends = (
                constant(end if math.isfinite(end) else math.copysign(1e300, end))
                for end in (low, high)
            )
            cases += f" WHEN {number} BETWEEN {' AND '.join(ends)} THEN {point}"
        marks = (marks if further else []) + list(digits) * any(map(band_of, points))
        has_mark = [
            self.engine.call("STRPOS({0}, {1}) > 0", text, self.engine.string(mark))
            for mark in marks
        ]
        if marks:
            cases += f" WHEN {number} IS NULL AND {chained('OR', has_mark)} THEN {UNREADABLE}"
        return self.steps.let("answer", f"CASE {cases} END")

    def _matched(self, cell: str, results: Mapping[str, str]) -> tuple[str, str]:
        """Return the cell as `folded` has it, and the cases that give each spelling's result."""
        by_form = {
            _simply_folded(form): result
            for word, result in results.items()
            for form in (word, *(unicodedata.normalize(kind, word) for kind in _NORMAL_FORMS))
        }
        text = self._folded(cell, _replacements(list(results), list(by_form)))
        forms: dict[str, list[str]] = {}
        for form, result in by_form.items():
            forms.setdefault(result, []).append(form)
        cases = [f"WHEN {text} IS NULL THEN NULL"]
        cases += [f"WHEN {text} IN {self.engine.strings(f)} THEN {r}" for r, f in forms.items()]
        return text, " ".join(cases)

    def _folded(self, cell: str, replacements: Mapping[str, str]) -> str:
        engine = self.engine
        text = engine.text.format(cell)
        for count, (old, new) in enumerate(replacements.items(), 1):
            text = self._replaced(text, {old: new})
            text = text if count % _MOST_NESTED else self.steps.let("text", text)
        text = single_spaced(f"LOWER(TRIM({text}))")
        return self.steps.let("text", engine.call("RTRIM({0}, '.')", text))


def single_spaced(text: str, space: str = "' '") -> str:
    """Replace each run of spaces in text that has no capitals, without regular expressions."""
    return f"REPLACE(REPLACE(REPLACE({text}, ' ', 'XY'), 'YX', ''), 'XY', {space})"


def _as_number(category: str) -> float | None:
    """Return the number of which this is the usual spelling."""
    is_numeral = re.fullmatch(r"-?\d+(\.\d+)?(e[-+]\d+)?", category, re.ASCII)
    return float(category) if is_numeral and printed(float(category)) == category else None


def _with_booleans(places: dict[str, str]) -> dict[str, str]:
    filled = {folded(word): place for word, place in places.items() if place != "NULL"}
    truths = {word: truth for truth, words in _TRUTH_WORDS.items() for word in words}
    if not filled.keys() <= truths.keys():
        return places
    booleans = {
        spelling: place
        for word, place in filled.items()
        for spelling in (truths[word], str(int(truths[word] == "true")))
    }
    return booleans | places


def _simply_folded(text: str) -> str:
    """Return what the query makes of a text. Unlike `folded`, it cannot normalise Unicode."""
    return " ".join(text.casefold().split()).rstrip(".")


def _replacements(words: list[str], forms: list[str]) -> dict[str, str]:
    """Return the spaces, and the capitals that matter here, as LOWER may know only A to Z."""
    written, joined = set("".join(words)), "\n".join(forms)
    spaces = {*SPACES, *filter(str.isspace, written)} - {" "}
    letters = {
        letter: letter.casefold()
        for letter in sorted({*_capitals(), *written})
        if not letter.isascii() and letter != letter.casefold() and letter.casefold() in joined
    }
    return dict.fromkeys(sorted(spaces), " ") | letters


@cache
def _capitals() -> list[str]:
    letters = (letter for letter in map(chr, range(0x20000)) if letter != letter.casefold())
    return [letter for letter in letters if unicodedata.is_normalized("NFKC", letter)]
