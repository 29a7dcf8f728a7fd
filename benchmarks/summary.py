"""The closing rows of a table of ratios."""

from collections.abc import Mapping, Sequence

from benchmarks.harness import Table, geometric_mean, times


def add_summary(table: Table, ratios: Mapping[str, Sequence[float]]) -> None:
    """Add the geometric mean and the worst of the ratios under each named column."""
    for label, summarise in ("**geometric mean**", geometric_mean), ("**worst**", min):
        cells = {
            name: f"**{times(summarise(values))}**" for name, values in ratios.items() if values
        }
        table.add(label, *(cells.get(name, "") for name in table.header[1:]))
