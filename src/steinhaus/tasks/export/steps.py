"""A row's calculation as named values, and their arrangement into the steps of one SELECT.

SQL has no variables, so a value that is used twice is a column of an earlier step. Databases
differ in how such columns are kept out of the result, and apart from the table's own:

- subquery: each step selects from the one before, in a subquery that is joined to each row.
- joins: each step is joined to the row by itself. SQL Server has no WITH in a subquery, and MySQL
  would evaluate it for the first row alone.
- struct: each step selects from the one before, and passes the row on as a single value.
- exclude: each step adds columns with a long prefix, which the result leaves out.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from steinhaus.tasks.export.engines import Engine

# In a formula, a value's index stands between null characters, which no name or text can hold.
_REFERENCE = re.compile("\0(\\d+)\0")


@dataclass(frozen=True)
class _Value:
    name: str
    formula: str
    uses: set[int]
    step: int


class Steps:
    """Collects values. Only those of the first step, which use no other, may read a cell."""

    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self._prefix = "steinhaus_helper_" if engine.layout == "exclude" else ""
        self._values: list[_Value] = []
        self._counts = Counter[str]()
        # DuckDB's search for repeated terms takes quadratic time, but does not look into a CASE.
        self._always = self.let("always", "TRUE") if engine.name == "duckdb" else ""

    def cell(self, column: str) -> str:
        """Return what stands for the row's cell in a column, given its quoted name."""
        return self.let("cell", f"src.{column}") if self._always else f"src.{column}"

    def let(self, stem: str, formula: str, after: Iterable[str] = ()) -> str:
        """Name a value, and return what stands for it in other formulas.

        It goes into the first step that follows those of the values that it uses, and of `after`.
        """
        if _used(formula) and self._always:
            formula = f"CASE WHEN {self._always} THEN {formula} END"
        uses = _used(formula)
        earlier = uses | _used("".join(after))
        step = 1 + max((self._values[index].step for index in earlier), default=0)
        name = f"{self._prefix}{stem}_{self._counts[stem]}"
        self._counts[stem] += 1
        self._values.append(_Value(name, formula, uses, step))
        return f"\0{len(self._values) - 1}\0"

    def select(self, table: str, answer: str, columns: Callable[[str], list[str]]) -> str:
        """Return the query of the table's columns, and of those that follow from one integer."""
        (last,) = _used(answer)
        final = self._values[last]
        # The last step that reads each value. Those that nothing reads are left out.
        read_until = {last: final.step + 1}
        for index in range(last, -1, -1):
            for used in self._values[index].uses if index in read_until else ():
                read_until[used] = max(read_until.get(used, 0), self._values[index].step)
        needed = [(self._values[index], until) for index, until in sorted(read_until.items())]
        layout, source = self.engine.layout, f"{table} AS src"

        bodies = []
        for step in range(1, final.step + 1):
            made = [f"{self._filled(v.formula)} AS {v.name}" for v, _ in needed if v.step == step]
            kept = [value.name for value, until in needed if value.step < step < until]
            bodies.append(self._body(step, kept, made, source))

        result = self._step_name(final.step)
        if layout == "joins":
            joins = (
                f"{self.engine.join.format(body)} AS {self._step_name(step)}"
                for step, body in enumerate(bodies, 1)
            )
            outputs = ["src.*", *columns(f"{result}.{final.name}")]
            return "\n".join([_select(outputs), f"FROM {source}", *joins])
        steps = "WITH " + ", ".join(
            f"{self._step_name(step)} AS (\n{body}\n)" for step, body in enumerate(bodies, 1)
        )
        if layout == "subquery":
            subquery = f"{steps}\nSELECT {final.name} AS value FROM {result}"
            outputs = ["src.*", *columns("found.value")]
            join = f"{self.engine.join.format(subquery)} AS found"
            return f"{_select(outputs)}\nFROM {source}\n{join}"
        own = "src_row.*"
        if layout == "exclude":
            own = f"* EXCLUDE ({', '.join(value.name for value, _ in needed)})"
        return f"{steps}\n{_select([own, *columns(final.name)])}\nFROM {result}"

    def _body(self, step: int, kept: list[str], made: list[str], source: str) -> str:
        layout = self.engine.layout
        passed = {
            "joins": [],
            "subquery": kept,
            "struct": [f"{self.engine.row} AS src_row" if step == 1 else "src_row", *kept],
            "exclude": ["*"],
        }[layout]
        items = [", ".join(passed), *made] if passed else made
        lines = [_select(items or ["1 AS unused"], "  ")]
        if layout != "joins" and step > 1:
            lines.append(f"FROM {self._step_name(step - 1)}")
        elif layout in ("struct", "exclude"):
            lines.append(f"FROM {source}")
        return "\n  ".join(filter(None, [*lines, self.engine.fence]))

    def _step_name(self, step: int) -> str:
        return f"{self._prefix}step_{step}"

    def _filled(self, formula: str) -> str:
        def name(match: re.Match[str]) -> str:
            value = self._values[int(match[1])]
            is_joined = self.engine.layout == "joins"
            return f"{self._step_name(value.step)}.{value.name}" if is_joined else value.name

        return _REFERENCE.sub(name, formula)


def _used(formula: str) -> set[int]:
    return set(map(int, _REFERENCE.findall(formula)))


def _select(items: list[str], indent: str = "") -> str:
    return f"{indent}SELECT\n" + ",\n".join(f"{indent}  {item}" for item in items)
