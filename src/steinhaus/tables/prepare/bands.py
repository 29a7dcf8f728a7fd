"""Bands of numbers, such as "18-24", "3+" or "under 5 years"."""

import math
import re
from itertools import pairwise
from typing import NamedTuple

from steinhaus.tables.store.table import folded

_NUMBER = re.compile(r"(\d+(?:[.,' ]\d{3}(?!\d))*)(?:[.,](\d+))?( ?k\b)?")
_BETWEEN = re.compile(r"(?:between |from |von )?#(.*?)(?:[-\u2013\u2014]|to|bis|and)\D*#(.*)")
# Each end's words, with the side on which the band is open and whether it excludes its number.
_OPEN_ENDS = [
    (r">=|≥|\+|\bplus|\b(at least|mindestens|ab)\b", 1, False),
    (r"\b(or|and|oder|und) (more|over|older|above|up|higher|longer|mehr|älter|darüber)", 1, False),
    (r"<=|≤|\b(up to|at most|höchstens|bis( zu)?(?! unter))\b", -1, False),
    (r"\b(or|and|oder|und) (less|fewer|under|younger|below|weniger|jünger|darunter)", -1, False),
    (r">|\b((more|older|greater) than|over|above|(mehr|älter) als|über)\b", 1, True),
    (r"<|\b((less|fewer|younger) than|under|below|(weniger|jünger) als|(bis )?unter)\b", -1, True),
]
_DAYS = {"day": 1, "tag": 1, "week": 7, "woch": 7, "mon": 30, "year": 360, "jahr": 360}


class Band(NamedTuple):
    low: float
    high: float
    unit: str
    is_strict: bool = False  # as ">3" is, and "3+" is not

    @property
    def number(self) -> float:
        """Return the band's middle, or its first whole number if it is open."""
        if math.isinf(self.high):
            return self.low + self.is_strict
        return self.high - self.is_strict if math.isinf(self.low) else (self.low + self.high) / 2


def band_of(answer: str) -> Band | None:
    """
    >>> band_of("$10-20k")[:2], band_of("65 or older")[:2], band_of("unter 1.500 €")[:2]
    ((10000.0, 20000.0), (65.0, inf), (-inf, 1500.0))
    """
    text = re.sub(r"[$€£¥%]|\b(eur|euro|usd)\b", "", folded(answer)).strip()
    if text in ("none", "keine"):
        return Band(0, 0, "")
    found = _NUMBER.findall(text)
    numbers = [
        float(re.sub(r"\D", "", whole) + "." + part) * (1000 if k else 1)
        for whole, part, k in found
    ]
    form = _NUMBER.sub("#", text)
    if len(numbers) == 2 and (match := _BETWEEN.fullmatch(form)):
        low, high = numbers
        low *= 1000 if found[1][2] and low * 1000 < high else 1
        first, last = match[1].strip() or match[2], match[2]
        low, high = low * _unit(first)[1], high * _unit(last)[1]
        return Band(low, high, _unit(last)[0]) if low < high else None
    if len(numbers) != 1:
        return None
    side, is_strict = 0, False
    for words, *end in _OPEN_ENDS:
        if re.search(words, form):
            form, side, is_strict = re.sub(words, "", form), end[0], bool(end[1])
            break
    before, _, after = form.partition("#")
    if before.strip():
        return None
    unit, size = _unit(after)
    number = numbers[0] * size
    return Band(
        -math.inf if side < 0 else number, math.inf if side > 0 else number, unit, is_strict
    )


def _unit(words: str) -> tuple[str, int]:
    """Return a unit's stem and its size. All periods are one unit, in days."""
    words = words.strip()
    days = [size for stem, size in _DAYS.items() if words.startswith(stem)]
    return ("days", days[0]) if days else (words[:3], 1)


def band_points(answers: list[str]) -> dict[str, float] | None:
    """Return each answer's number if all are bands that do not overlap.

    Counts with an open end keep their values. Other bands are numbered from 1.

    >>> band_points(["3+", "0", "1"]), band_points(["25-34", "<18", "18-24"])
    ({'0': 0.0, '1': 1.0, '3+': 3.0}, {'<18': 1.0, '18-24': 2.0, '25-34': 3.0})
    """
    bands = {answer: band for answer in answers if (band := band_of(answer))}
    if len(bands) < len(answers):
        return None
    units = {band.unit for band in bands.values()} - {""}
    if units == {"days"}:  # "more than 7" has the unit of "7 years"
        size = max(_unit(_NUMBER.split(folded(answer))[-1])[1] for answer in answers)
        for answer, band in bands.items():
            if not band.unit:
                bands[answer] = band._replace(low=band.low * size, high=band.high * size)
    order = sorted(set(bands.values()))
    are_apart = all(first.high <= second.low for first, second in pairwise(order))
    if len(units) > 1 or not are_apart or all(band.low == band.high for band in order):
        return None
    are_counts = units != {"days"} and all(
        band.number % 1 == 0 and not 0 < band.high - band.low < math.inf for band in order
    )
    numbers = [band.number for band in order]
    if not are_counts or len(set(numbers)) < len(order):
        numbers = list(range(1, len(order) + 1))
    points = {answer: float(numbers[order.index(band)]) for answer, band in bands.items()}
    return dict(sorted(points.items(), key=lambda item: item[1]))
