"""The tables of clusters and outcomes that several commands print."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from steinhaus.console.output import note, table_lines

if TYPE_CHECKING:
    from steinhaus.tables.explain.value import ValueShares
    from steinhaus.tables.fit.model import LabelledTable

_PRINTED_CLUSTERS = 40


def cluster_lines(
    result: "LabelledTable", with_outcomes: bool = True, value: "ValueShares | None" = None
) -> Iterator[str]:
    from steinhaus.tables.formatting import percent

    sizes = result.sizes
    entries = [(str(at), sizes[at], result.names[at]) for at in result.numbers[:_PRINTED_CLUSTERS]]
    entries += [("-1", result.noise, "noise")] * bool(result.noise)
    total = max(1, sum(sizes) + result.noise)
    rows = [[number, f"{size:,}", percent(size / total), name] for number, size, name in entries]
    header = ["cluster", "rows", "share", "name"]
    if value:
        yield " ".join([value.headline(), *value.remarks])
        header[3:3] = value.header
        for row in rows:
            row[3:3] = value.cells(int(row[0]))
    yield from table_lines(header, rows, text_column=len(header) - 1)
    if result.k > _PRINTED_CLUSTERS:
        note(f"These are the first {_PRINTED_CLUSTERS} of {result.k:,} clusters.")
    for outcome in result.outcomes if with_outcomes else ():
        kind = "rate" if outcome.is_rate else "mean"
        yield f"{outcome.name}: {outcome.texts(outcome.overall)[0]} in all rows"
        printed = [at for at in outcome.ranking if at not in result.retired][:_PRINTED_CLUSTERS]
        means = {at: outcome.texts(outcome.means[at])[0] for at in printed}
        rows = [
            [str(at), f"{outcome.counts[at]:,}", mean, outcome.interval(at), result.names[at]]
            for at, mean in means.items()
        ]
        yield from table_lines(["cluster", "rows", kind, "95% interval", "name"], rows, 4)
