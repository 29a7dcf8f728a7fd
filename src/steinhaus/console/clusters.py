"""The tables of clusters and outcomes that several commands print."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, TypedDict

from steinhaus.console.options import flag, value
from steinhaus.console.output import note, table_lines

if TYPE_CHECKING:
    from steinhaus.tables.explain.value import ValueShares
    from steinhaus.tables.fit.labelled import LabelledTable
    from steinhaus.tables.track.movements import Movements

_PRINTED_CLUSTERS = 40
_PRINTED_MOVES = 10


class ReportFlags(TypedDict, total=False):
    value: Annotated[str, value("COLUMN", "Lead with each cluster's share of this, as revenue.")]
    title: Annotated[str, value("TEXT", "The report's heading.")]
    excel: Annotated[bool, flag("--excel", "Also write clusters.xlsx.")]


class PreviousFlags(TypedDict, total=False):
    previous: Annotated[
        str, value("TABLE", "An earlier result or its folder: write who moved, joined and left.")
    ]
    id: Annotated[str, value("COLUMN", "The column that tells which rows are the same.")]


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
    if result.tracking and (then := result.tracking.then) is not None:
        header.insert(3, "then")
        for row in rows:
            row.insert(3, percent(then[int(row[0])]))
    yield from table_lines(header, rows, text_column=len(header) - 1)
    if result.tracking and result.tracking.movements:
        yield from _movement_lines(result.tracking.movements)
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


def _movement_lines(movements: "Movements") -> Iterator[str]:
    yield f"Since the previous result: {movements.headline()}."
    names = [*movements.previous_names, "no segment"], [*movements.names, "no segment"]
    rows = [
        [f"{count:,}", str(before), str(now), f"{names[0][before]} -> {names[1][now]}"]
        for before, now, count in movements.moves[:_PRINTED_MOVES]
    ]
    if rows:
        yield from table_lines(["rows", "from", "to", "move"], rows, text_column=3)
