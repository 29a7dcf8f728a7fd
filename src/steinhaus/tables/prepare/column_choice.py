"""Which columns take part in the clustering."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from steinhaus.base.errors import InputError, option, quoted
from steinhaus.tables.prepare import categories
from steinhaus.tables.prepare.codes import code_notes, find_codes
from steinhaus.tables.prepare.distribution import Distribution, distribution_of
from steinhaus.tables.store import spans
from steinhaus.tables.store.table import Column, Table

_IDENTIFIER = re.compile(
    r"^(id|index level)\b|\b(id|uuid|key|no|nr|phone|telephone|zip|plz|ean|isbn|sku)$|^index$"
    r"|(number|nummer)$|^(customer|client|user|member|account|order|invoice|product|item|store"
    r"|employee|patient|student|kunden|row|case|resp|respondent|person|subject|hh)(id|no|nr)$"
)
_PHONE = re.compile(
    r"phone|telefon|\b(mobile?|cell|tel|fax|handy|msisdn|whats ?app|contact|ssn)\d?\b"
)
_MEASURE = re.compile(r"sales|revenue|price|cost|users|subscri|\bcount|total|bytes|data|traffic")
_POSTAL = re.compile(r"(\b(zip|postal|post|pin|cep|plz|npa)|postleitzahl)( ?(code|\d|plus 4))?$")
_SURVEY_DETAILS = {"progress", "duration in seconds", "finished", "q recaptcha score"}
_SURVEY_DETAILS |= {"location latitude", "location longitude", "status", "distribution channel"}
_SURVEY_DETAILS |= {"user language"}
_CODE = re.compile(
    r"code$|\b(category|channel|class|cluster|district|group|label|region|segment|status|type"
    r"|zone)$"
)
# Under these names, a few whole numbers are codes too.
_NOMINAL = re.compile(
    r"^(\w+ )?(gender|sex|geschlecht|marital|familienstand|race|ethnicity|religion|nationality"
    r"|occupation|beruf|country|bundesland|department|industry|branche)$"
)
_MOST_CODES = 20
_LEAST_CODED_ROWS = 20
_FEW_LABELS = 2
_SUBSTANTIAL = 0.25  # of the columns
_DATE = re.compile(r"\b(date|datum|timestamp)$|^date\b")
_EVENT = re.compile(r"\b(born|dob|joined|created|updated|opened|closed|since|at|on)$|^(day|when)$")
_PADDED = r"^\s*(0\d{2,}|\+\d{10,15})\s*$"
_LEAST_BY_LENGTH = np.array([0, *(10.0**zeros for zeros in range(15)), np.inf])
_AFTER_ROLLUP_ID = (["recency"], ["events"])


@dataclass
class ColumnChoice:
    """Column names, each list in the table's order."""

    used: list[str] = field(default_factory=list)
    encoded: list[str] = field(default_factory=list)  # those of `used` that count as categories
    left_out: dict[str, str] = field(default_factory=dict)  # with the reason
    codes: dict[str, list[float]] = field(default_factory=dict)  # the numbers that count as missing
    notes: list[str] = field(default_factory=list)


def choose_columns(
    table: Table,
    *,
    columns: str | Sequence[str] | None = None,
    ignore: str | Sequence[str] = (),
    encode: bool | str | Sequence[str] = False,
    weights: str | None = None,
    truth: str | None = None,
    targets: Sequence[str] = (),
    is_mixed: bool = False,
    takes_lone_codes: bool = False,
    may_encode: Callable[[Column], bool] | None = None,
    by_share: bool = False,
    needed: Collection[str] = (),
) -> ColumnChoice:
    """Use the numeric columns that measure something, unless the arguments say otherwise.

    With `is_mixed`, for the Gower distance, categories and dates take part too. A search for
    outliers wants to see a single 999, so that counts as missing only with `takes_lone_codes`.
    With `by_share`, categories take part where they are a substantial part of the table. Those
    that nobody named must pass `may_encode`. The `needed` columns take part besides the others.
    """
    wanted = resolve_names(table, columns or ())
    ignored = resolve_names(table, ignore)
    encoded = set() if isinstance(encode, bool) else resolve_names(table, encode)
    reserved = dict.fromkeys(ignored, "ignored") | dict.fromkeys(targets, "target")
    if weights:
        reserved[table[weights].name] = "weights"
    if truth:
        reserved[table[truth].name] = "truth"
    if is_mixed and not encode:
        encode = True
    if clashes := sorted((wanted | encoded | set(needed)) & set(reserved)):
        others = ", ".join(map(option, ["ignore", "weights", "target"]))
        raise InputError(
            f"column {quoted(clashes[0])} cannot both take part and be given to {others} or "
            f"{option('truth')}; name it once"
        )

    def is_category(column: Column) -> bool:
        return _is_categorical(column) and (may_encode is None or may_encode(column))

    left_out = {}
    optional = []  # the categories that nobody named
    for column in table.columns:
        name = column.name
        reason = reserved.get(name)
        if reason or name in encoded:
            pass
        elif wanted and name not in wanted and name not in needed:
            reason = "not chosen"
        elif is_mixed and column.kind == "date":
            pass
        elif wanted or name in needed:
            if column.kind == "empty":
                raise InputError(
                    f"column {quoted(name)} is empty; drop it from {option('columns')}"
                )
            if column.kind != "number":
                is_plain = by_share and column.kind == "text" and is_category(column)
                if not (is_plain or (name in wanted and (encode is True or is_mixed))):
                    raise InputError(
                        f"column {quoted(name)} holds {column.kind}, which cannot be averaged; "
                        f"add {option('encode', name)} to use it as categories"
                    )
                encoded.add(name)
            elif by_share and not column.answers and _is_one_or_two(column):
                encoded.add(name)
        else:
            reason = reason_to_leave_out(column, table)
            if (encode is True or by_share) and reason in ("text", "code"):
                if is_category(column):
                    optional.append(name)
                elif encode is True and _is_categorical(column):
                    reason = "identifier"
        if reason:
            left_out[name] = reason
    n_numbers = len(table.columns) - len(left_out) - len(encoded)
    if encode is True or _are_substantial(len(optional) + len(encoded), n_numbers):
        encoded.update(optional)
    choice = ColumnChoice(
        [name for name in table.names if name in encoded or name not in left_out],
        [name for name in table.names if name in encoded],
        {name: reason for name, reason in left_out.items() if name not in encoded},
    )
    if not choice.used:
        seen = ", ".join(f"{quoted(n)}: {why}" for n, why in list(choice.left_out.items())[:5])
        raise InputError(
            f"no column of measurements was found ({seen}); name some with {option('columns')} or "
            f"{option('encode')}, or check {option('sep')} and {option('header_row')}"
        )
    measured = [table[name] for name in choice.used if name not in encoded]
    choice.codes = find_codes(measured, takes_lone_codes)
    choice.notes = code_notes([(table[name], codes) for name, codes in choice.codes.items()])
    return choice


def _are_substantial(n_categories: int, n_numbers: int) -> bool:
    """Return whether the categories are more than a label or two beside measurements."""
    if n_categories <= _FEW_LABELS:
        return n_categories > n_numbers or n_categories == n_numbers == _FEW_LABELS
    return n_categories >= _SUBSTANTIAL * (n_categories + n_numbers)


def resolve_names(table: Table, names: str | Sequence[str]) -> set[str]:
    """Return the table's spelling of the names, which may be joined by commas."""
    resolved = set()
    for text in [names] if isinstance(names, str) else map(str, names):
        try:
            resolved.add(table[text].name)
        except InputError:
            resolved |= {table[part.strip()].name for part in text.split(",") if part.strip()}
    return resolved


def reason_to_leave_out(column: Column, table: Table) -> str | None:
    words = _words(column.name)
    if words in _SURVEY_DETAILS and table.has("ResponseId"):  # which Qualtrics adds to the answers
        return "survey details"
    if table.is_result(column.name):
        return "earlier result"
    if column.values is None:
        return column.kind
    values = distribution_of(column)
    if not values.count:
        return None  # no cell is a number, which using the column reports
    if values.low == values.high and not column.problem:
        return "constant"
    if column.answers:
        return None
    # Spreadsheets count days from 1900; these are the years 1927 to 2064.
    is_dated = _EVENT.search(words) or _DATE.search(words)
    if is_dated and values.low > 10_000 and values.high < 60_000:
        return "date"
    if not values.all(lambda part: np.floor(part) == part):
        return None

    if "=" in column.name:  # a count of `rollup`, whatever its category is called
        return None
    is_first = column is table.columns[0]
    if is_first and table.names[1:2] in _AFTER_ROLLUP_ID and not values.has_repeats():
        return "identifier"

    if _IDENTIFIER.search(words) and values.high > 1:
        return "identifier"
    if _CODE.search(words) or _is_one_or_two(column) or _is_nominal(words, column):
        return "code"
    if _is_phone_or_postal(words, values):
        return "identifier"
    if _DATE.search(words) or _is_compact_date(values):
        return "date"
    if _is_running(values):
        return "running number"
    return "identifier" if _has_leading_zeros(column) else None


def _is_one_or_two(column: Column) -> bool:
    """Return whether a column has just the values 1 and 2, as a coded pair of answers does."""
    values = distribution_of(column)
    has_ends = (values.low, values.high) == (1, 2) and values.count >= _LEAST_CODED_ROWS
    return has_ends and not column.problem and values.all(lambda part: part % 1 == 0)


def _is_nominal(words: str, column: Column) -> bool:
    values = distribution_of(column)
    if not _NOMINAL.search(words) or column.problem or values.high >= 1_000:
        return False
    return len(values.distinct(_MOST_CODES + 1)) <= min(_MOST_CODES, values.count / 4)


def _words(name: str) -> str:
    """
    >>> _words("CustomerID#"), _words("Wahlkreis-Nr.")
    ('customer id', 'wahlkreis nr')
    """
    return " ".join(re.findall(r"[^\W_]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", name))).lower()


def _is_phone_or_postal(words: str, values: Distribution) -> bool:
    """Judge by name and length together, as a column "Mobile" may also count visits."""
    if _PHONE.search(words) and not _MEASURE.search(words):
        return values.mean(lambda part: part >= 1e6) > 0.8
    return bool(_POSTAL.search(words)) and values.mean(lambda part: part >= 1_000) > 0.8


def _is_running(values: Distribution) -> bool:
    """Return whether the values number the rows: in order, anew in each group, or shuffled."""
    if values.count < 5:
        return False
    steps = (np.diff(part) for part, _ in values)
    ups, downs, total = np.sum([((s == 1).sum(), (s == -1).sum(), len(s)) for s in steps], 0)
    fills_range = values.count >= 20 and values.high - values.low == values.count - 1
    return bool(max(ups, downs) >= 0.9 * total > 0 or (fills_range and not values.has_repeats()))


def _is_compact_date(values: Distribution) -> bool:
    def are_days(numbers: np.ndarray) -> np.ndarray:
        month, day = numbers // 100 % 100, numbers % 100
        return (month >= 1) & (month <= 12) & (day >= 1) & (day <= 31)

    is_in_range = values.low >= 1900_01_01 and values.high <= 2100_12_31
    return values.count >= 5 and is_in_range and values.all(are_days)


def _has_leading_zeros(column: Column) -> bool:
    """Return whether a cell starts with 0, or with the plus of an international phone number."""
    if column.values is None or not pa.types.is_string(column.cells.type):
        return False

    def are_padded(cells: pa.ChunkedArray, values: np.ndarray) -> np.ndarray:
        # Only the few cells that are longer than their numbers need the pattern.
        lengths = np.asarray(pc.binary_length(cells).fill_null(0))
        is_long = (lengths > 2) & ~(values >= _LEAST_BY_LENGTH.take(lengths, mode="clip"))
        if not is_long.any():
            return is_long
        return np.asarray(pc.match_substring_regex(cells.filter(is_long), _PADDED))

    return spans.anywhere(are_padded, column.cells, column.values)


def _is_categorical(column: Column) -> bool:
    labels = categories.few_categories(column)
    if not labels or len(labels) - len(categories.blank_categories(column)) < 2:
        return False
    return bool(categories.value_counts(column)[1].mean() >= 2)
