"""Latitudes and longitudes with a hemisphere letter, or in degrees, minutes and seconds."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from steinhaus.tables.read.numerals import Parsed, parse_notation
from steinhaus.tables.store.spans import Source

_PART = r"\d\d?(?:[.,]\d+)?"
_DEGREE = "[°º˚]"
_MINUTE = "['\u2032\u2019\u00b4]"
_SECOND = f'(?:["\u2033\u201d]|{_MINUTE}{{2}})'
_ANGLE = (
    "(?i)^(?P<before>[NSEWO+\u2212-])? ?"
    r"(?P<degrees>\d{1,3}(?:[.,]\d+)?)"
    rf"(?:(?: ?(?:{_DEGREE}|deg) ?|[ :-])(?P<minutes>{_PART})"
    rf"(?:(?: ?{_MINUTE} ?|[ :-])(?P<seconds>{_PART}) ?{_SECOND}?| ?{_MINUTE})?"
    rf"| ?(?:{_DEGREE}|deg(?:rees?)?|grad))? ?(?P<after>[NSEWO])?$"
)
_HEMISPHERES = {
    "N": "north|nord|norte",
    "S": "south|süd|sud|sur|sul",
    "E": "east|ost|est|este|leste",
    "W": "west|ouest|oeste|ovest",
}
_ANY_HEMISPHERE = re.compile("|".join(_HEMISPHERES.values()), re.IGNORECASE)
_COORDINATE = re.compile(r"(?i)latitud|longitud|(?<![a-z])(lat|lon|lng|long)(?![a-z])")


def are_angles(name: str, sample: list[str]) -> bool:
    """Return whether the cells are such angles. By itself, "60 W" is rather a power.

    >>> are_angles("x", ["74°0'21.5\\"W"]), are_angles("x", ["60 W"]), are_angles("lon", ["60 W"])
    (True, False, True)
    """
    if _ANY_HEMISPHERE.search(
        " ".join(sample[:20])
    ):  # Arrow would compile patterns for each column
        sample = _with_letters(pa.array(sample, pa.string())).to_pylist()
    angles = [match for cell in sample if (match := re.match(_ANGLE, cell))]
    if 2 * len(angles) <= len(sample):
        return False
    letters = {(angle[at] or "").upper() for angle in angles for at in ("before", "after")}
    letters &= set("NSEWO")
    if any(re.search(_DEGREE, angle[0]) for angle in angles) or _COORDINATE.search(name):
        return bool(letters) or any(angle["minutes"] for angle in angles)
    has_fractions = any(not angle["degrees"].isdecimal() for angle in angles)
    is_precise = all(re.fullmatch(r"[1-9]\d*[.,]\d{4,}", angle["degrees"]) for angle in angles)
    return (has_fractions and letters in ({"N", "S"}, {"E", "W"})) or (is_precise and bool(letters))


def parse_angles(cells: Source, missing: Sequence[str]) -> Parsed:
    """Read decimal degrees, which are negative in the south and the west."""
    return parse_notation(cells, missing, _degrees)


def _with_letters(texts: pa.Array) -> pa.Array:
    texts = pc.replace_substring_regex(texts, r"\pZ+", " ")
    for letter, words in _HEMISPHERES.items():
        pattern = rf"(?i)^(?:{words})(\PL)|(\PL)(?:{words})$"
        texts = pc.replace_substring_regex(texts, pattern, rf"\2{letter}\1")
    return texts


def _degrees(texts: pa.Array) -> np.ndarray:
    fields = pc.extract_regex(_with_letters(texts), _ANGLE).flatten()
    before, *parts, after = fields
    degrees, minutes, seconds = (
        pc.replace_substring(pc.if_else(pc.equal(part, ""), "0", part), ",", ".")
        .cast(pa.float64())
        .to_numpy(zero_copy_only=False)
        for part in parts
    )
    signs = pc.binary_join_element_wise(before, after, "").fill_null("")
    is_negative = np.asarray(pc.match_substring_regex(signs, "(?i)[SW\u2212-]"))
    is_valid = (pc.utf8_length(signs).to_numpy() < 2) & (minutes <= 60) & (seconds <= 60)
    is_valid &= ~((degrees % 1 > 0) & (minutes > 0)) & ~((minutes % 1 > 0) & (seconds > 0))
    is_valid &= np.asarray(pc.not_equal(pc.utf8_upper(signs), "O"))  # Ost is east, and oeste west
    size = degrees + minutes / 60 + seconds / 3600
    return np.where(is_valid, np.where(is_negative, -size, size), np.nan)
