"""Whether a value, or a whole column, seems to identify people."""

import math
import re
from itertools import pairwise

import numpy as np

from steinhaus.tables.prepare.distribution import distribution_of
from steinhaus.tables.privacy.given_names import GIVEN_NAMES
from steinhaus.tables.store.table import Column

_PERSON = (
    "(first|last|full|sur|nick|given|family|user|vor|nach)?name|user|login|handle|account|person"
    "|customer|client|employee|staff|patient|student|member|owner|manager|agent|rep|salesperson"
    "|author|sender|recipient|caller|callee|driver|doctor|teacher|officer|assignee|who|kunde"
    "|benutzer|mitarbeiter|e?mail|(tele)?phone|telefon|tel|mobile|fax|address|adresse|ip|ssn|iban"
    "|passport|id|uuid|guid"
)
_PERSONAL_NAME = rf"({_PERSON})( ?(name|id|no|nr|number|nummer|code|key|ref))?( ?\d+)?"
_CATEGORY_NAME = re.compile(
    r"(\b(category|class|group|kind|status|segment|channel|region|district|zone|state|country|city"
    r"|town|land|branch|store|department|team|role|title|product|item|brand|make|model|plan|service"
    r"|event|action|process|permission|offen[cs]e|species|language|month|day|weekday|job|occupation"
    r"|education|industry|colou?r|reason|purpose|source|browser|user agent"
    r"|neighbou?rhood|suburb|borough|ward|village|municipality|locality|county|province|island"
    r"|stadt|ort)|type|code)( ?name)?$"
)
_MEASURE_NAME = re.compile(
    r"\b(amount|area|balance|budget|bytes|cost|count|distance|duration|income|mileage|miles|pay"
    r"|population|pressure|price|profit|revenue|salary|sales|size|spend|steps|sum|time|total|volume"
    r"|wage|weight)s?\b"
)
_ANSWERS = {"yes", "no", "y", "n", "true", "false", "ja", "nein", "none", "0", "1"}

_HARMLESS_DIGITS = re.compile(
    r"(?<![\d.+-])(\d{4}-\d\d(-\d\d)?|\d\d?[./-]\d\d?[./-]\d{2,4}"  # dates
    r"|(19|20)\d\d[-/](19|20)\d\d|\d+0[01]-\d{2,}(00|99)"  # ranges
    r"|\d+\.\d+|\d{1,3}([ .]?000)+)(?![.-]?\d)"  # fractions and round numbers
)
_CONTACT = re.compile(
    r"\w@\w"
    r"|\d([ ()./-]{0,2}\d){6}"  # phone and ID numbers
    r"|\b\d{1,3}(\.\d{1,3}){3}\b|\b([0-9a-f]{1,4}::?){3}"  # network addresses
    r"|\b(?=[a-f]*\d)[0-9a-f]{8,}-[0-9a-f]{4}|\b(?=[a-f]*\d)(?=\d*[a-f])[0-9a-f]{12}",  # keys
    re.IGNORECASE,
)
_SERIAL = re.compile(r"[^\W\d_]{1,12}[-_#]?\d{3,}[\w-]*|\d{5,}(?<!000)[^\W\d_]?")
_WORD = re.compile(r"[^\W\d_]+")
_JUDGED_VALUES = 200
_LONGEST_NAME = 3  # in words
_LEAST_ID = 10_000


def is_personal(value: str) -> bool:
    """Return whether a value holds an e-mail address, a phone or ID number, or a full name.

    >>> [is_personal(v) for v in ("ask a@b.org", "(212) 555-0100", "for Anna Roth", "10.0.0.7")]
    [True, True, True, True]
    >>> [is_personal(v) for v in ("2024-01-05 10:00", "20000-29999", "0.1234567", "New York")]
    [False, False, False, False]
    """
    words = _WORD.findall(value)
    has_name = any(
        first.lower() in GIVEN_NAMES and first.istitle() and second.istitle()
        for first, second in pairwise(words)
    )
    return has_name or bool(_CONTACT.search(_HARMLESS_DIGITS.sub("~", value)))


def is_identifier(column: Column, labels: list[str], counts: np.ndarray) -> bool:
    """Judge a column by its name, and by its values with their counts, the commonest first."""
    values = labels[:_JUDGED_VALUES]
    n_answers = len(_ANSWERS.intersection(map(str.lower, values)))
    if len(values) <= 3 and n_answers >= min(2, len(values)):
        return False
    if np.mean(list(map(is_personal, values))) > 0.5:
        return True
    name = _in_words(column.name)
    if re.search(rf"\b({_PERSON}) ?code$", name):
        return True
    if _CATEGORY_NAME.search(name):
        return False
    if re.search(rf"\b({_PERSONAL_NAME}|by|assigned to)$", name):
        return True
    if np.median([len(value.split()) for value in values]) > _LONGEST_NAME:
        return False  # phrases, such as the titles of offences
    return _look_like_identifiers(values) or _are_many(counts)


def rounding_step(column: Column) -> float:
    """Return the step to which a column's numbers are rounded if they may be IDs, and else 0.

    Such a column may as well measure something, so the step is small beside its spread.
    """
    if "rounding step" not in column.memo:
        column.memo["rounding step"] = _rounding_step(column)
    return float(column.memo["rounding step"])


def _rounding_step(column: Column) -> float:
    values = distribution_of(column)
    if values.low < 0 or values.high < 100 or _MEASURE_NAME.search(name := _in_words(column.name)):
        return 0
    has_name = re.fullmatch(_PERSONAL_NAME, name)
    if not has_name and values.high < _LEAST_ID:
        return 0
    if not values.all(lambda part: part % 1 == 0) or values.mean(lambda part: part % 10 == 0) > 0.5:
        return 0
    if not has_name and values.mean(lambda part: part >= _LEAST_ID) < 0.9:
        return 0
    spread = values.quantile(0.75) - values.quantile(0.25)
    return 10.0 ** math.floor(math.log10(max(spread / 10, 10)))


def _in_words(name: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", name))).lower()


def _look_like_identifiers(values: list[str]) -> bool:
    """Return whether the values are serial numbers such as U0042, or people's names."""
    if np.mean([bool(_SERIAL.fullmatch(value)) for value in values]) > 0.5:
        return True
    words = [_WORD.findall(value) for value in values]
    if np.mean([not GIVEN_NAMES.isdisjoint(map(str.lower, each)) for each in words]) >= 0.25:
        return True
    # A few such values are more often categories, such as "Home Office".
    are_full_names = [len(each) > 1 and each[0].istitle() and each[-1].istitle() for each in words]
    return len(values) > 7 and bool(np.mean(are_full_names) >= 0.9)


def _are_many(counts: np.ndarray) -> bool:
    """Return whether there are more values than rows for each, as with people but not categories.

    Values count by their perplexity, so that a tail of rare categories adds little. The commonest
    is left out, as it may be a placeholder.
    """
    shares = counts[1:] / counts[1:].sum()
    return bool(np.exp(-(shares * np.log(shares)).sum()) ** 2 > counts.sum())
