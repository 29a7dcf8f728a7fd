"""`steinhaus edit`."""

from pathlib import Path
from typing import Annotated

from steinhaus.console import options
from steinhaus.console.clusters import ReportFlags, cluster_lines
from steinhaus.console.options import argument, default_out, out_folder, value
from steinhaus.console.output import Printout, table_lines, working, wrote_report


def edit(
    model: Annotated[Path, argument("MODEL", "A model.npz, or the folder that holds it.")],
    table: Annotated[
        str | None, argument("TABLE", "Label this, and write the report anew.")
    ] = None,
    rename: Annotated[
        list[str] | None, value("SEGMENT=NAME", "Name a segment; may be repeated.")
    ] = None,
    merge: Annotated[
        list[str] | None, value("A,B", "Make one segment of these; may be repeated.")
    ] = None,
    out: Annotated[Path | None, out_folder("edited")] = None,
    show: Annotated[
        list[str] | None, value("COLUMN", "Print this column, such as an ID, in the report.")
    ] = None,
    *,
    client: ReportFlags,
    reading: options.ReadingFlags,
    memory: options.Memory = "auto",
    common: options.SeededFlags,
) -> Printout:
    """Rename and merge a model's segments.

    Segments go by their number or their present name. A merged one takes the lowest of its parts'
    numbers, and all others keep theirs. Writes model.npz and segments.csv, and with a table all
    that cluster writes.
    """
    out = out or default_out(model.parent if model.name == "model.npz" else model, "edited")
    with working() as progress:
        from steinhaus.tables.fit.segments import Segmented
        from steinhaus.tasks.edit.api import SEGMENTS, edit_model, edit_outputs

        result = edit_model(
            model,
            table,
            rename=rename,
            merge=merge,
            show=show,
            memory=memory,
            out=out,
            progress=progress,
            **client,
            **reading,
            **common,
        )
    if not isinstance(result, Segmented):
        names = edit_outputs(result.model, bool(client.get("excel")), out)
        lines = cluster_lines(result, value=result.value)
        return Printout(result.notes, result.summary(), lines, [wrote_report(names, out)])
    rows = [[str(number), result.names[number]] for number in result.numbers]
    summary = {"k": len(rows), "numbers": result.numbers, "names": result.names}
    ending = f"Wrote {SEGMENTS} and the model, {out / 'model.npz'}"
    return Printout([], summary, table_lines(["cluster", "name"], rows, 1), [ending])
