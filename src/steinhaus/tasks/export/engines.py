"""What differs between the databases. SQLGlot quotes names and text, and translates functions."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from typing import Literal

import sqlglot
from sqlglot import exp

from steinhaus.base.errors import InputError, quoted

_NUMERAL = "'^[-+]?([0-9]+[.]?[0-9]*|[.][0-9]+)(e[-+]?[0-2]?[0-9][0-9]?|e[-+]?[0-9])?$'"
_VARIABLE = r"\$(?=[({])"  # Spark and sqlcmd replace ${name} and $(name), even between quotes
_NAME_PART = re.compile(r'"(?:[^"]|"")+"(?=\.|$)|`[^`]+`(?=\.|$)|\[[^]]+\](?=\.|$)|[^.]+')
_MOST_ARGUMENTS = 100  # SQLite takes 127, and sums nest no deeper than twice this


@dataclass(frozen=True)
class Engine:
    """A database, with the SQL in its own dialect that no translation gives.

    The types of the table's columns are unknown, so every cell is first turned into text.

    Attributes
    ----------
    layout
        How the steps of a query follow each other; see `steps.py`.
    text
        A cell as text that is compared character by character, whatever the column's collation.
    number_text, date_text
        The same, if `text` would lose digits or depend on the session's format for dates.
    number
        Text in lower case as a float64, or NULL if it is not a number.
    is_text
        Whether a cell is stored as text, and so may have a decimal comma.
    """

    name: str
    layout: Literal["subquery", "joins", "struct", "exclude"]
    text: str
    number: str
    is_text: str
    number_text: str = ""
    date_text: str = ""
    join: str = "CROSS JOIN LATERAL (\n{0}\n)"  # to a subquery for each row
    fence: str = ""  # keeps the planner from copying a step's formulas into each of their uses
    row: str = ""  # all columns of `src` as one value
    least: str = "LEAST"
    greatest: str = "GREATEST"
    character: str = "CHR({0})"
    # In text, these go by their code. Python's drivers take % for the start of a parameter.
    unwritten: str = rf"[\x01-\x1f%\x7f-\xa0]|{_VARIABLE}"
    float_format: str = ""

    def call(self, template: str, *arguments: object) -> str:
        """Translate a template such as `LN({0})`, and fill it with SQL in this dialect."""
        return _translated(template, self.name).format(*arguments)

    def constant(self, value: float) -> str:
        """Return a float that is read back exactly. Without an exponent it would be a decimal."""
        digits = format(float(value), self.float_format).removesuffix(".0")
        digits += "" if "e" in digits else "e0"
        return f"({digits})" if digits.startswith("-") else digits

    def apply(self, value: str, operator: str, constant: float) -> str:
        """Return `value operator constant`, for the terms of which a model has thousands."""
        written = self.constant(constant)
        if self.name == "sqlite":  # it would compare each plain constant with all earlier ones
            written = f"IFNULL({written}, {value})"
        return f"{value} {operator} {written}"

    def double(self, value: str) -> str:
        return self.call("CAST({0} AS DOUBLE)", value)

    def string(self, text: str) -> str:
        if "\0" in text:
            raise InputError(f"SQL cannot hold the null character in {quoted(text)}; rename it")
        parts = []
        for at, part in enumerate(re.split(f"({self.unwritten})", text)):
            if at % 2:
                parts.append(self.character.format(ord(part)))
            elif part or not text:
                literal = exp.National(this=part) if self.name == "tsql" else exp.convert(part)
                parts.append(literal.sql(self.name))
        template = " || ".join(f"{{{at}}}" for at in range(len(parts)))
        return parts[0] if len(parts) == 1 else f"({self.call(template, *parts)})"

    def strings(self, texts: Iterable[str]) -> str:
        return f"({', '.join(map(self.string, texts))})"

    def identifier(self, name: str, fold_case: bool = False) -> str:
        """Quote a name. With `fold_case`, a plain one becomes what it would be without quotes."""
        unsafe = r"[\x00-\x1f]" + (f"|{_VARIABLE}" if self.name in ("spark", "tsql") else "")
        if not name or re.search(unsafe, name):
            raise InputError(f"{quoted(name)} cannot be written as a name in SQL; rename it")
        identifier = exp.to_identifier(name, quoted=False)
        if fold_case and re.fullmatch(r"[A-Za-z_][\w$]*", name, re.ASCII):
            identifier = sqlglot.Dialect.get_or_raise(self.name).normalize_identifier(identifier)
        return exp.to_identifier(identifier.name, quoted=True).sql(self.name)

    def compared(self, name: str) -> bytes:
        """Return what the database tells a quoted name by."""
        if self.name == "postgres":
            return name.encode()[:63]
        return (name if self.name == "snowflake" else name.lower()).encode()

    def table(self, name: str, fold_case: bool) -> str:
        """Quote `schema.table`. A part that is quoted already keeps its dots and its case."""
        parts = _NAME_PART.findall(name)
        if not parts or ".".join(parts) != name:
            raise InputError(f"{quoted(name)} is not a name such as customers or sales.customers")
        return ".".join(
            self.identifier(part[1:-1].replace(part[-1] * 2, part[-1]))
            if len(part) > 2 and part[0] + part[-1] in ('""', "``", "[]")
            else self.identifier(part, fold_case)
            for part in parts
        )

    def trimmed(self, text: str, characters: str, only_start: bool = False) -> str:
        """Remove any of these characters from both ends."""
        if self.name == "mysql":  # its TRIM removes a whole word
            run = f"[{characters}]+"
            pattern = f"^{run}" if only_start else f"^{run}|{run}$"
            return f"REGEXP_REPLACE({text}, {self.string(pattern)}, '')"
        function = "LTRIM" if only_start else "TRIM"
        return self.call(function + "({0}, {1})", text, self.string(characters))

    def unless_number(self, value: str, text: str) -> str:
        """Keep SQLite's numbers as they are, since it prints only 15 of their digits."""
        is_number = f"TYPEOF({value}) IN ('integer', 'real')"
        return (
            f"CASE WHEN {is_number} THEN {value} ELSE {text} END" if self.name == "sqlite" else text
        )

    def lowest(self, values: list[str]) -> str:
        """Return the least of values that are not NULL, on which the databases disagree."""
        return _nested(self.least, values)

    def highest(self, values: list[str]) -> str:
        return _nested(self.greatest, values)


ENGINES = {
    engine.name: engine
    for engine in [
        Engine(
            "sqlite",
            "subquery",
            text="CAST({0} AS TEXT)",
            # The comparison converts the text only if all of it is a number.
            number="CASE WHEN CAST({0} AS REAL) = {0} THEN CAST({0} AS REAL) END",
            is_text="TYPEOF({0}) = 'text'",
            fence="LIMIT -1 OFFSET 0",
            join="LEFT JOIN json_each((\n{0}\n))",  # its only kind of lateral join
            least="MIN",
            greatest="MAX",
            character="CHAR({0})",
            float_format=".17g",  # it misreads the last bit of about one shortest form in 10,000
        ),
        Engine(
            "duckdb",
            "struct",
            text='CAST({0} AS TEXT) COLLATE "binary"',
            number="TRY_CAST({0} AS DOUBLE)",
            is_text="TYPEOF({0}) = 'VARCHAR'",
            row="STRUCT_PACK(*COLUMNS(*))",
        ),
        Engine(
            "postgres",
            "subquery",
            text='CAST({0} AS TEXT) COLLATE "C"',
            number=f"CASE WHEN {{0}} ~ {_NUMERAL} THEN CAST({{0}} AS DOUBLE PRECISION) END",
            is_text="JSON_TYPEOF(TO_JSON({0})) = 'string'",
            date_text="(TO_JSON({0}) #>> '{{}}') COLLATE \"C\"",
            fence="OFFSET 0",
        ),
        Engine(
            "mysql",
            "joins",
            text="CONVERT({0} USING utf8mb4) COLLATE utf8mb4_0900_bin",
            number=f"CASE WHEN {{0}} REGEXP {_NUMERAL} THEN CAST({{0}} AS DOUBLE) END",
            is_text="CHARSET({0}) <> 'binary'",
            character="CHAR({0} USING utf8mb4)",
            unwritten="%",
        ),
        Engine(
            "bigquery",
            "struct",
            text="COLLATE(CAST({0} AS STRING), '')",
            number="SAFE_CAST({0} AS FLOAT64)",
            is_text="TYPEOF({0}) = 'STRING'",
            row="src",
        ),
        Engine(
            "snowflake",
            "exclude",
            text="COLLATE(CAST({0} AS VARCHAR), '')",
            number="TRY_TO_DOUBLE({0})",
            is_text="IS_VARCHAR(TO_VARIANT({0}))",
            number_text="TRIM(TO_JSON(TO_VARIANT({0})), '\"')",
        ),
        Engine(
            "spark",
            "struct",
            text="CAST({0} AS STRING)",
            number="TRY_CAST({0} AS DOUBLE)",
            is_text="TYPEOF({0}) = 'string'",
            row="STRUCT(src.*)",
        ),
        Engine(
            "tsql",
            "joins",
            text="CAST({0} AS NVARCHAR(4000)) COLLATE Latin1_General_100_BIN2",
            number="TRY_CAST(NULLIF({0}, '') AS FLOAT)",
            # The text takes the column's type, and as a number it loses its zero.
            is_text="CAST(CASE WHEN 1 = 0 THEN {0} ELSE '01' END AS NVARCHAR(50)) = '01'",
            number_text="CONVERT(NVARCHAR(4000), {0}, 3) COLLATE Latin1_General_100_BIN2",
            date_text="CONVERT(NVARCHAR(4000), {0}, 126) COLLATE Latin1_General_100_BIN2",
            join="CROSS APPLY (\n{0}\n)",
            character="NCHAR({0})",
        ),
    ]
}


def chained(operator: str, terms: list[str]) -> str:
    """Join terms from left to right, and many of them in groups, as databases limit the depth.

    >>> chained("+", ["a", "b * c"]), chained("+", [])
    ('(a + b * c)', '0')
    """
    if len(terms) > _MOST_ARGUMENTS:
        return chained(operator, [chained(operator, group) for group in _groups(terms)])
    return f"({f' {operator} '.join(terms)})" if terms else "0"


def _nested(function: str, values: list[str]) -> str:
    if len(values) > _MOST_ARGUMENTS:
        return _nested(function, [_nested(function, group) for group in _groups(values)])
    return f"{function}({', '.join(values)})" if len(values) > 1 else values[0]


def _groups(terms: list[str]) -> list[list[str]]:
    return [terms[at : at + _MOST_ARGUMENTS] for at in range(0, len(terms), _MOST_ARGUMENTS)]


@cache
def _translated(template: str, dialect: str) -> str:
    """Translate once for each template, as a model may have a million terms."""
    source = re.sub(r"\{(\d+)\}", r"argument_\1", template)
    target = sqlglot.parse_one(source).sql(dialect, unsupported_level=sqlglot.ErrorLevel.RAISE)
    return re.sub(r"argument_(\d+)", r"{\1}", target)
